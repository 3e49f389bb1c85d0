//! Structured operations. `mlir-opt` has turned the named ones into `linalg.generic`.

use patchflux_dsl::{Function, Op, Value};

use super::tensor::Tensor;
use super::term::{Tape, Term};
use super::{Datum, Results, Translator};
use crate::Error;
use crate::graph::Index;
use crate::library::Kind;
use crate::mlir::formula::{Access, Formula, Node, axes, axis, compose, first_outside, strides};
use crate::mlir::nest::Nest;
use crate::mlir::text::{Attribute, Operation};

/// A factor whose rows are not contiguous is copied so that they are, if each element is then used this often.
const USES_TO_PACK: i64 = 16;

/// A tensor, and its subscripts in a nest.
type Operand = (Tensor, Vec<Index>);

impl<'a> Translator<'a> {
    pub(super) fn loop_index(&mut self, operation: &'a Operation, _: Vec<Datum>) -> Results {
        let index =
            self.sizes.as_ref().and_then(|sizes| axes(sizes).into_iter().nth(operation.integer("dim") as usize));
        Ok(vec![self.tape.position(index.ok_or_else(|| operation.refusal("it lies in no such loop"))?).into()])
    }

    pub(super) fn generic(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        let tensor = |(place, operand): (usize, Datum)| match operand {
            Datum::Tensor(tensor) => tensor,
            Datum::Scalar(_) => Tensor::filled(operation.operand_types[place].element(), Vec::new(), operand.literal()),
        };
        let mut tensors: Vec<Tensor> = operands.into_iter().enumerate().map(tensor).collect();
        let first_output = tensors.len() - operation.results.len();
        let (sizes, maps) = loops(operation, &tensors)?;
        if sizes.contains(&0) || operation.results.is_empty() {
            return Ok(tensors.drain(first_output..).map(Datum::from).collect());
        }
        let turns = sizes.iter().fold(1_i64, |turns, &size| turns.saturating_mul(size));
        let mut operands: Vec<Operand> = tensors.into_iter().zip(maps).collect();
        for (place, (tensor, _)) in operands.iter_mut().enumerate() {
            // An input that is read more than once is computed once, and an output that is not read never.
            let is_read = operation.regions[0].arguments.get(place).is_some_and(|argument| argument.uses > 0);
            let placeholder = Tensor::undefined(tensor.element, tensor.shape.clone());
            if place < first_output && !is_read {
                *tensor = placeholder;
            } else if place < first_output && turns > tensor.count() {
                *tensor = self.buffers.settle(std::mem::replace(tensor, placeholder));
            }
        }
        let inverses: Option<Vec<_>> = operands[first_output..].iter().map(|output| inverse(output, &sizes)).collect();
        let results = match inverses {
            Some(inverses) => self.element_wise(operation, &sizes, operands, &inverses)?,
            None => self.accumulate(operation, sizes, operands, turns)?,
        };
        Ok(results.into_iter().map(Datum::from).collect())
    }

    /// An operation that writes each element of its outputs once. So their old buffers are inputs at most.
    fn element_wise(
        &mut self,
        operation: &'a Operation,
        sizes: &[i64],
        operands: Vec<Operand>,
        inverses: &[Vec<Index>],
    ) -> Result<Vec<Tensor>, Error> {
        let roots = self.record(operation, sizes, &elements(&operands))?;
        let outputs = &operands[operands.len() - roots.len()..];
        let shapes: Vec<Vec<i64>> = outputs.iter().map(|(output, _)| output.shape.clone()).collect();
        let defer = |(&root, (output, _)): (_, &Operand)| {
            self.buffers.defer(output.element, sizes.into(), self.tape.formula(&[root]))
        };
        let mut results: Vec<Tensor> = roots.iter().zip(outputs).map(defer).collect();
        drop(operands);
        if results.iter().filter(|result| result.is_computed()).count() > 1 {
            results = self.buffers.store(results);
        }
        let in_own_axes = |((result, shape), inverse): ((Tensor, _), &Vec<Index>)| result.reindexed(shape, inverse);
        Ok(results.into_iter().zip(shapes).zip(inverses).map(in_own_axes).collect())
    }

    /// An operation that changes its outputs where they are.
    fn accumulate(
        &mut self,
        operation: &'a Operation,
        sizes: Vec<i64>,
        mut operands: Vec<Operand>,
        turns: i64,
    ) -> Result<Vec<Tensor>, Error> {
        let first_output = operands.len() - operation.results.len();
        for (output, map) in operands.split_off(first_output) {
            operands.push((self.buffers.own(output), map));
        }
        let is_window = |(_, map): &Operand| {
            map.iter().any(|index| (0..sizes.len()).filter(|&n| index.mentions(axis(n))).count() > 1)
        };
        let kind = if operands.iter().any(is_window) { Kind::Convolution } else { Kind::Matmul };
        let mut nest = self.nest(operation, &sizes, &operands, &kind)?;
        if nest.product.is_some() {
            let along = strides(&nest.writes[0].place, sizes.len()).and_then(|all| all.iter().position(|&n| n == 1));
            let mut is_packed = false;
            for input in operands[..first_output].iter_mut().filter(|(input, _)| turns / USES_TO_PACK >= input.count())
            {
                is_packed |= along.is_some_and(|along| self.pack_rows(input, along));
            }
            if is_packed {
                nest = self.nest(operation, &sizes, &operands, &kind)?;
            }
        }
        self.buffers.queue.push(nest);
        Ok(operands.drain(first_output..).map(|(output, _)| output).collect())
    }

    fn nest(
        &mut self,
        operation: &'a Operation,
        sizes: &[i64],
        operands: &[Operand],
        kind: &Kind,
    ) -> Result<Nest, Error> {
        let roots = self.record(operation, sizes, &elements(operands))?;
        let (formula, outputs) = (self.tape.formula(&roots), &operands[operands.len() - roots.len()..]);
        let writes: Vec<Access> = outputs.iter().filter_map(|(output, map)| Some(output.view()?.at(map))).collect();
        let is_ordered = |number| outputs.iter().any(|(_, map)| !map.contains(&axis(number).into()));
        // A library node's ranges either name an element or are summed over.
        let is_sum = (0..sizes.len()).all(|number| !is_ordered(number) || !writes[0].place.mentions(axis(number)));
        let product = factors(&formula, &writes).filter(|_| is_sum).map(|factors| (kind.clone(), factors));
        let (is_ordered, source) = ((0..sizes.len()).map(is_ordered).collect(), operation.source.clone());
        Ok(Nest { sizes: sizes.into(), is_ordered, formula, writes, product, source })
    }

    /// Copies a factor so that it is contiguous in the loop `along`, if it is not and a permutation makes it so.
    fn pack_rows(&mut self, (tensor, map): &mut Operand, along: usize) -> bool {
        let stride = tensor.view().and_then(|view| view.at(map).place.stride(axis(along)));
        let row = map.iter().position(|subscript| *subscript == axis(along).into());
        let Some(row) = row.filter(|_| !matches!(stride, Some(0 | 1) | None)) else { return false };
        let (mut shape, last) = (tensor.shape.clone(), map.len() - 1);
        shape.swap(row, last);
        map.swap(row, last);
        let mut subscripts = axes(&shape);
        subscripts.swap(row, last);
        *tensor = self.buffers.store_in_order(tensor.clone().reindexed(shape, &subscripts));
        true
    }

    /// `exp(x - max x)` over its sum, along one axis.
    pub(super) fn softmax(&mut self, operation: &'a Operation, mut operands: Vec<Datum>) -> Results {
        operands.truncate(1);
        let input = self.buffers.settle(operands.remove(0).tensor());
        if input.count() == 0 || !input.element.held_as().is_real() {
            return if input.count() == 0 { Ok(vec![input.into()]) } else { Err(operation.refusal("it takes reals")) };
        }
        let along = operation.integer("dimension") as usize;
        let largest = self.fold(&input, along, Op::Max, f64::NEG_INFINITY);
        let powers = self.combine([input, largest], |x, largest| (x - largest).call(Function::Exp, &[]));
        let powers = self.buffers.settle(powers);
        let sums = self.fold(&powers, along, Op::Add, 0.0);
        Ok(vec![self.combine([powers, sums], |power, sum| power / sum).into()])
    }

    /// For each element of `input`, all those `along` one axis joined by `op`.
    fn fold(&mut self, input: &Tensor, along: usize, op: Op, start: f64) -> Tensor {
        let (mut shape, tape) = (input.shape.clone(), Tape::default());
        shape[along] = 1;
        let start = Value::new(input.element.held_as(), start);
        let joined = self.buffers.own(Tensor::filled(input.element, shape, start));
        let root = tape.inline(&joined.formula).apply(op, &[tape.inline(&input.formula)]);
        let (formula, writes) = (tape.formula(&[root.scalar]), joined.view().into_iter().cloned().collect());
        let (sizes, source) = (input.shape.clone(), self.buffers.source.clone());
        let is_ordered = (0..sizes.len()).map(|number| number == along).collect();
        self.buffers.queue.push(Nest { sizes, is_ordered, formula, writes, product: None, source });
        Tensor { shape: input.shape.clone(), ..joined }
    }

    fn combine(&mut self, [a, b]: [Tensor; 2], join: impl for<'t> Fn(Term<'t>, Term<'t>) -> Term<'t>) -> Tensor {
        let tape = Tape::default();
        let root = join(tape.inline(&a.formula), tape.inline(&b.formula));
        self.buffers.defer(a.element, a.shape, tape.formula(&[root.scalar]))
    }
}

/// Each operand's current element.
fn elements(operands: &[Operand]) -> Vec<Formula> {
    operands.iter().map(|(tensor, map)| tensor.formula.at(map)).collect()
}

/// The size of each loop, and each operand's subscripts, which stay inside it.
fn loops(operation: &Operation, tensors: &[Tensor]) -> Result<(Vec<i64>, Vec<Vec<Index>>), Error> {
    let map = |(place, tensor): (usize, &Tensor)| match operation.attribute("indexing_maps").map(Attribute::items) {
        Some(maps) if let Attribute::Map(results) = &maps[place] => results.clone(),
        _ => (0..tensor.shape.len()).map(|number| axis(number).into()).collect::<Vec<Index>>(),
    };
    let (maps, mut sizes): (Vec<_>, _) = (tensors.iter().enumerate().map(map).collect(), Vec::new());
    let count = operation.attribute("iterator_types").map_or_else(|| maps[0].len(), |types| types.items().len());
    for number in 0..count {
        let own = |(place, map): (usize, &'_ Vec<Index>)| -> Vec<_> {
            let plain = map.iter().zip(&tensors[place].shape).filter(|(index, _)| **index == axis(number).into());
            plain.map(|(_, &size)| (place, size)).collect()
        };
        let given: Vec<(usize, i64)> = maps.iter().enumerate().flat_map(own).collect();
        let &(first, size) = given.first().ok_or_else(|| operation.refusal("no operand gives a loop its size"))?;
        if let Some(&(other, _)) = given.iter().find(|given| given.1 != size) {
            let [a, b] = [first, other].map(|place| &tensors[place].shape);
            let cause = format!("operands {first} and {other} have the shapes {a:?} and {b:?}, which do not agree");
            return Err(operation.refusal(cause));
        }
        sizes.push(size);
    }
    let maps: Vec<Vec<Index>> =
        maps.iter().map(|map| map.iter().map(|index| compose(index, &axes(&sizes))).collect()).collect();
    for (place, (map, Tensor { shape, .. })) in maps.iter().zip(tensors).enumerate() {
        if let Some(along) = first_outside(map, &sizes, shape) {
            let cause = format!("operand {place} has the shape {shape:?}, whose axis {along} is too short");
            return Err(operation.refusal(format!("{cause} for loops of {sizes:?}")));
        }
    }
    Ok((sizes, maps))
}

/// The loops' indices in terms of an output's axes, if each of its elements is met just once.
fn inverse((output, map): &Operand, sizes: &[i64]) -> Option<Vec<Index>> {
    let index = |(index, &size): (Index, &i64)| match size {
        1 => Some(index),
        _ => map.iter().position(|subscript| *subscript == index).map(|along| axis(along).into()),
    };
    let indices: Vec<Index> = axes(sizes).into_iter().zip(sizes).map(index).collect::<Option<_>>()?;
    (sizes.iter().product::<i64>() == output.count()).then_some(indices)
}

/// The factors, if `formula` adds the product of two elements to the one that it writes.
fn factors(formula: &Formula, writes: &[Access]) -> Option<[Access; 2]> {
    let operands = |place: usize, wanted| match &formula.nodes[place] {
        Node::Op(op, arguments) if *op == wanted => Some([arguments[0], arguments[1]]),
        _ => None,
    };
    let read = |place: usize| if let Node::Read(_, access) = &formula.nodes[place] { Some(access) } else { None };
    let ([sum], [a, b]) = (writes, operands(formula.roots[0], Op::Add)?) else { return None };
    let product = [(a, b), (b, a)].into_iter().find(|&(held, _)| read(held) == Some(sum))?.1;
    let [first, second] = operands(product, Op::Mul)?.map(|factor| read(factor).filter(|f| f.buffer != sum.buffer));
    Some([first?.clone(), second?.clone()])
}
