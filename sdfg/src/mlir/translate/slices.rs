//! Operations that take a part of a tensor, or put one in.

use super::shapes::mixed;
use super::tensor::Tensor;
use super::{Datum, Results, Translator, allowed};
use crate::Error;
use crate::graph::Index;
use crate::mlir::formula::{axes, axis, first_outside, integer};
use crate::mlir::text::Operation;

/// A slice's shape, and its current element's subscripts in `whole`. The sizes of `part` may lack axes of one element.
fn slice(
    operation: &Operation,
    whole: &[i64],
    part: &[Option<i64>],
    mut operands: impl Iterator<Item = Datum>,
) -> Result<(Vec<i64>, Vec<Index>), Error> {
    let [offsets, sizes, strides] =
        ["static_offsets", "static_sizes", "static_strides"].map(|name| mixed(operation, name, &mut operands));
    let (written, mut shape, mut subscripts) = (operation.integers("static_sizes"), Vec::new(), Vec::new());
    for (along, &length) in whole.iter().enumerate() {
        let (offset, size, stride) = (offsets[along], sizes[along], strides[along]);
        let ends = [0, i128::from(size) - 1].map(|step| i128::from(offset) + step * i128::from(stride));
        let is_inside = (size == 1 || stride != 0) && ends.iter().all(|end| (0..length.into()).contains(end));
        if size < 0 || !is_inside && !sizes.contains(&0) {
            let slice = format!("{offsets:?} {sizes:?} {strides:?}");
            return Err(operation.refusal(format!("the slice {slice} does not fit in the shape {whole:?}")));
        }
        let is_dropped = written[along] == 1 && part.get(shape.len()) != Some(&Some(1));
        subscripts.push(Index::from(axis(shape.len())) * if size > 1 && is_inside { stride } else { 0 } + offset);
        shape.extend((!is_dropped).then_some(size));
    }
    Ok((allowed(operation, shape)?, subscripts))
}

impl<'a> Translator<'a> {
    pub(super) fn extract_slice(&mut self, operation: &'a Operation, mut operands: Vec<Datum>) -> Results {
        let whole = operands.remove(0).tensor();
        let (shape, subscripts) =
            slice(operation, &whole.shape, operation.results[0].ty.sizes(), operands.into_iter())?;
        Ok(vec![whole.reindexed(shape, &subscripts).into()])
    }

    pub(super) fn insert_slice(&mut self, operation: &'a Operation, mut operands: Vec<Datum>) -> Results {
        let [part, whole] = [(); 2].map(|()| operands.remove(0).tensor());
        let (shape, subscripts) =
            slice(operation, &whole.shape, operation.operand_types[0].sizes(), operands.into_iter())?;
        if shape != part.shape {
            return Err(operation.refusal(format!("a tensor of the shape {:?} is no slice of {shape:?}", part.shape)));
        }
        Ok(vec![self.place(part, whole, &subscripts).into()])
    }

    /// `whole` with `part` at `subscripts`. If nothing of it is left, it is neither read nor copied.
    pub(super) fn place(&mut self, mut part: Tensor, whole: Tensor, subscripts: &[Index]) -> Tensor {
        if part.count() == 0 {
            return whole;
        }
        if part.count() == whole.count() && subscripts.iter().all(|subscript| subscript.constant == 0) {
            match part.reshaped(&whole.shape) {
                Ok(all) => return all,
                Err(scattered) => part = scattered,
            }
        }
        self.buffers.insert(part, whole, subscripts)
    }

    pub(super) fn pad(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        let mut operands = operands.into_iter();
        let part = operands.next().expect("it takes a tensor").tensor();
        let [low, high] = ["static_low", "static_high"].map(|name| mixed(operation, name, &mut operands));
        if low.iter().chain(&high).any(|&width| width < 0) {
            return Err(operation.refusal(format!("its padding of {low:?} and {high:?} is negative")));
        }
        let size = |along: usize| part.shape[along].saturating_add(low[along]).saturating_add(high[along]);
        let whole = self.generated(operation, allowed(operation, (0..low.len()).map(size).collect())?)?;
        let subscripts: Vec<Index> = axes(&part.shape).into_iter().zip(low).map(|(own, low)| own + low).collect();
        Ok(vec![self.place(part, whole, &subscripts).into()])
    }

    pub(super) fn concatenate(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        let (along, parts): (_, Vec<Tensor>) =
            (operation.integer("dim") as usize, operands.into_iter().map(Datum::tensor).collect());
        let length = parts.iter().map(|part| part.shape[along]).sum();
        let joined = |part: &Tensor| [&part.shape[..along], &[length], &part.shape[along + 1..]].concat();
        if let Some(other) = parts.iter().find(|part| joined(part) != joined(&parts[0])) {
            return Err(operation.refusal(format!("the shapes {:?} and {:?} do not join", parts[0].shape, other.shape)));
        }
        let (mut whole, mut start) = (Tensor::undefined(parts[0].element, allowed(operation, joined(&parts[0]))?), 0);
        for part in parts {
            let mut subscripts = axes(&part.shape);
            subscripts[along].constant = start;
            start += part.shape[along];
            whole = self.place(part, whole, &subscripts);
        }
        Ok(vec![whole.into()])
    }

    pub(super) fn extract(&mut self, operation: &'a Operation, mut operands: Vec<Datum>) -> Results {
        let tensor = operands.remove(0).tensor();
        let subscripts = self.subscripts(operation, &tensor, &operands)?;
        Ok(vec![self.element(&tensor, &subscripts)?])
    }

    pub(super) fn insert(&mut self, operation: &'a Operation, mut operands: Vec<Datum>) -> Results {
        let (value, whole) = (operands.remove(0).literal(), operands.remove(0).tensor());
        let subscripts = self.subscripts(operation, &whole, &operands)?;
        Ok(vec![self.place(Tensor::filled(whole.element, Vec::new(), value), whole, &subscripts).into()])
    }

    fn subscripts(&self, operation: &Operation, tensor: &Tensor, operands: &[Datum]) -> Result<Vec<Index>, Error> {
        let index = |operand: &Datum| {
            let term = self.tape.term(operand.scalar());
            term.literal().map(|value| integer(value).into()).or(term.index())
        };
        let subscripts: Vec<Index> = operands.iter().map(index).collect::<Option<_>>().ok_or_else(|| {
            operation.refusal("in the body for an element, its subscripts must be affine in the loops' indices")
        })?;
        match first_outside(&subscripts, self.sizes.as_deref().unwrap_or_default(), &tensor.shape) {
            Some(along) => Err(operation.refusal(format!("subscript {along} leaves the shape {:?}", tensor.shape))),
            None => Ok(subscripts),
        }
    }

    /// One element, or within a body the formula for it.
    pub(super) fn element(&mut self, tensor: &Tensor, subscripts: &[Index]) -> Result<Datum, Error> {
        if self.sizes.is_some() {
            return Ok(self.tape.inline(&tensor.formula.at(subscripts)).into());
        }
        let one = self.buffers.settle(tensor.clone().reindexed(Vec::new(), subscripts));
        let Some(view) = one.view() else { return Ok(one.constant().expect("it is a view or a fill").into()) };
        self.buffers.run()?;
        self.buffers.runner.storage.element(view, tensor.element).map(Datum::from)
    }
}
