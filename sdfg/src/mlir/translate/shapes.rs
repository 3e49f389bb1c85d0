//! Operations that make a tensor, measure one, or give its elements another shape.

use super::tensor::Tensor;
use super::{Datum, Results, Translator, allowed};
use crate::Error;
use crate::graph::Index;
use crate::mlir::formula::{axes, integer};
use crate::mlir::text::{Attribute, Operation, ValueType};
use crate::mlir::{Array, Element};

/// What stands in a list of sizes or offsets for the next operand.
const DYNAMIC: i64 = i64::MIN;

/// The integers of an attribute, with `operands` in place of the dynamic ones.
pub(super) fn mixed(operation: &Operation, name: &str, operands: &mut impl Iterator<Item = Datum>) -> Vec<i64> {
    let resolved = |number| if number == DYNAMIC { operands.next().map_or(0, |given| given.integer()) } else { number };
    operation.integers(name).into_iter().map(resolved).collect()
}

/// The shape of the first result, with `operands` for its dynamic sizes.
fn result_shape(operation: &Operation, operands: &[Datum]) -> Result<Vec<i64>, Error> {
    let (sizes, mut dynamic) = (operation.results[0].ty.sizes(), operands.iter().map(Datum::integer));
    allowed(operation, sizes.iter().filter_map(|size| size.or_else(|| dynamic.next())).collect())
}

impl<'a> Translator<'a> {
    pub(super) fn constant(&mut self, operation: &'a Operation, _: Vec<Datum>) -> Results {
        Ok(vec![match (operation.attribute("value"), &operation.results[0].ty) {
            (Some(&Attribute::Number(value)), ValueType::Scalar(_)) => value.into(),
            (Some(&Attribute::Number(value)), ty) => {
                Tensor::filled(ty.element(), result_shape(operation, &[])?, value).into()
            }
            (Some(Attribute::Elements(array)), _) => self.buffers.upload(array.clone()).into(),
            _ => return Err(operation.refusal("its value is no number")),
        }])
    }

    pub(super) fn generate(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        // An allocation may name a tensor to copy.
        if let Some(copy @ Datum::Tensor(_)) = operands.first() {
            return Ok(vec![copy.clone()]);
        }
        let (element, is_splat) = (operation.results[0].ty.element(), operation.name == "tensor.splat");
        let shape = result_shape(operation, &operands[usize::from(is_splat)..])?;
        let tensor = match is_splat {
            true => Tensor::filled(element, shape, operands[0].literal()),
            false => self.generated(operation, shape)?,
        };
        Ok(vec![tensor.into()])
    }

    /// The tensor whose elements the region of `operation` gives from their subscripts, if it has one.
    pub(super) fn generated(&mut self, operation: &'a Operation, shape: Vec<i64>) -> Result<Tensor, Error> {
        let element = operation.results[0].ty.element();
        if operation.regions.is_empty() || shape.contains(&0) {
            return Ok(Tensor::undefined(element, shape));
        }
        let roots = self.record(operation, &shape, &[])?;
        Ok(self.buffers.defer(element, shape, self.tape.formula(&roots)))
    }

    pub(super) fn gather_elements(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        let (element, shape) = (operation.results[0].ty.element(), result_shape(operation, &[])?);
        if let [only] = &operands[..] {
            return Ok(vec![Tensor::filled(element, shape, only.literal()).into()]);
        }
        let shape: Vec<usize> = shape.into_iter().map(|size| size as usize).collect();
        let array = Array::of_bits(element, &shape, operands.iter().map(|operand| operand.literal().bits))?;
        Ok(vec![self.buffers.upload(array).into()])
    }

    pub(super) fn measure(&mut self, operation: &'a Operation, mut operands: Vec<Datum>) -> Results {
        let shape = operands.remove(0).tensor().shape;
        let size = match operands.first().map(|along| self.tape.term(along.scalar()).literal()) {
            None => Some(shape.len() as i64),
            Some(along) => along.and_then(|along| shape.get(integer(along) as usize).copied()),
        };
        let size = size.ok_or_else(|| operation.refusal(format!("it names no one axis of the shape {shape:?}")))?;
        Ok(vec![Element::Index.value(size as u64).into()])
    }

    pub(super) fn reshape(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        let mut operands = operands.into_iter();
        let tensor = operands.next().expect("it takes a tensor").tensor();
        let groups = operation.attribute("reassociation").map_or(&[][..], Attribute::items);
        let rank = tensor.shape.len().max(operation.results[0].ty.sizes().len()) as i64;
        if !groups.is_empty() && !operation.integers("reassociation").into_iter().eq(0..rank) {
            return Err(operation.refusal("its groups must list the axes in order"));
        }
        let merged = |shape: &[i64]| -> Vec<i64> {
            groups.iter().map(|group| group.integers().iter().map(|&along| shape[along as usize]).product()).collect()
        };
        let shape = match operation.name.as_str() {
            "tensor.collapse_shape" => merged(&tensor.shape),
            "tensor.expand_shape" => allowed(operation, mixed(operation, "static_output_shape", &mut operands))?,
            _ => {
                let sizes = self.buffers.settle(operands.next().expect("it takes a shape").tensor());
                let size = |along: i64| self.element(&sizes, &[along.into()]).map(|size| size.integer());
                allowed(operation, (0..sizes.count()).map(size).collect::<Result<_, _>>()?)?
            }
        };
        let fits = operation.name != "tensor.expand_shape" || merged(&shape) == tensor.shape;
        if !fits || shape.iter().product::<i64>() != tensor.count() {
            return Err(operation.refusal(format!("the shape {:?} cannot become {shape:?}", tensor.shape)));
        }
        Ok(vec![self.reshaped(tensor, &shape).into()])
    }

    fn reshaped(&mut self, tensor: Tensor, shape: &[i64]) -> Tensor {
        tensor.reshaped(shape).unwrap_or_else(|scattered| {
            let stored = self.buffers.store_in_order(scattered);
            stored.reshaped(shape).expect("elements in C order take any shape")
        })
    }

    /// A view of its operand, once that is padded to whole tiles.
    pub(super) fn pack(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        let mut operands = operands.into_iter();
        let [mut plain, packed] = [(); 2].map(|()| operands.next().expect("it takes two tensors").tensor());
        let padding = (operation.integers("operandSegmentSizes")[2] > 0).then(|| operands.next()).flatten();
        let Tiles { padded, subscripts, .. } = Tiles::of(operation, &plain.shape, &packed.shape)?;
        if padded != plain.shape {
            let value = padding.ok_or_else(|| operation.refusal("its tiles are not full, and it has no padding"))?;
            let (whole, corner) = (Tensor::filled(plain.element, padded, value.literal()), axes(&plain.shape));
            plain = self.place(plain, whole, &corner);
        }
        Ok(vec![plain.reindexed(packed.shape, &subscripts).into()])
    }

    pub(super) fn unpack(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        let mut operands = operands.into_iter();
        let [packed, plain] = [(); 2].map(|()| operands.next().expect("it takes two tensors").tensor());
        let Tiles { padded, order, .. } = Tiles::of(operation, &plain.shape, &packed.shape)?;
        let shape: Vec<i64> = order.iter().map(|&along| packed.shape[along]).collect();
        let mut subscripts = vec![Index::default(); order.len()];
        order.iter().zip(axes(&shape)).for_each(|(&along, subscript)| subscripts[along] = subscript);
        let whole = self.reshaped(packed.reindexed(shape, &subscripts), &padded);
        Ok(vec![whole.reindexed(plain.shape.clone(), &axes(&plain.shape)).into()])
    }
}

/// How a packed tensor's axes make up those of the plain one.
struct Tiles {
    /// The plain shape, rounded up to whole tiles.
    padded: Vec<i64>,
    /// The plain subscripts of the current packed element.
    subscripts: Vec<Index>,
    /// The packed axes, as they follow each other in the plain tensor.
    order: Vec<usize>,
}

impl Tiles {
    fn of(operation: &Operation, plain: &[i64], packed: &[i64]) -> Result<Self, Error> {
        let ([outer, inner], own) =
            (["outer_dims_perm", "inner_dims_pos"].map(|n| operation.integers(n)), axes(packed));
        let mut tiles = Self { padded: Vec::new(), subscripts: Vec::new(), order: Vec::new() };
        for along in 0..plain.len() {
            let find = |list: &[i64]| list.iter().position(|&listed| listed == along as i64);
            let parts = [Some(find(&outer).unwrap_or(along)), find(&inner).map(|place| plain.len() + place)];
            let parts = || parts.into_iter().flatten();
            tiles.padded.push(parts().map(|part| packed[part]).product());
            tiles.subscripts.push(parts().fold(0.into(), |sum: Index, part| sum * packed[part] + own[part].clone()));
            tiles.order.extend(parts());
        }
        match tiles.padded.iter().zip(plain).all(|(padded, size)| padded >= size) {
            true => Ok(tiles),
            false => Err(operation.refusal(format!("tiles of the shape {packed:?} do not cover {plain:?}"))),
        }
    }
}
