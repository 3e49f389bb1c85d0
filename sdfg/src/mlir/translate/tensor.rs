//! A tensor's value: a formula for its elements, which may only name those of a buffer.

use std::rc::Rc;

use patchflux_dsl::Value;

use crate::graph::Index;
use crate::mlir::Element;
use crate::mlir::formula::{Access, Formula, Node, dense, split, strides};

/// A buffer's number. The buffer is alive while one of these is.
pub(super) type Lease = Rc<usize>;

#[derive(Clone, Debug)]
pub(super) struct Tensor {
    pub element: Element,
    pub shape: Vec<i64>,
    pub formula: Formula,
    /// One for each buffer that the formula reads.
    pub leases: Vec<Lease>,
    /// Whether any elements will do in place of the formula's.
    pub is_undefined: bool,
}

impl Tensor {
    pub fn filled(element: Element, shape: Vec<i64>, value: Value) -> Self {
        Self { element, shape, formula: Formula::leaf(Node::Literal(value)), leases: Vec::new(), is_undefined: false }
    }

    pub fn undefined(element: Element, shape: Vec<i64>) -> Self {
        Self { is_undefined: true, ..Self::filled(element, shape, element.value(0)) }
    }

    /// The elements of a buffer at `place`.
    pub fn of_buffer(element: Element, shape: Vec<i64>, lease: Lease, place: Index) -> Self {
        let formula = Formula::leaf(Node::Read(element.held_as(), Access { buffer: *lease, place }));
        Self { element, shape, formula, leases: vec![lease], is_undefined: false }
    }

    pub fn count(&self) -> i64 {
        self.shape.iter().product()
    }

    /// The value of all its elements, if it is a fill.
    pub fn constant(&self) -> Option<Value> {
        if let [Node::Literal(value)] = self.formula.nodes[..] { Some(value) } else { None }
    }

    /// Where its elements lie, if it is a strided view of a buffer.
    pub fn view(&self) -> Option<&Access> {
        let [Node::Read(_, access)] = &self.formula.nodes[..] else { return None };
        strides(&access.place, self.shape.len()).map(|_| access)
    }

    /// The same, if no two of them are one.
    pub fn writable_view(&self) -> Option<&Access> {
        self.view().filter(|access| is_injective(&access.place, &self.shape))
    }

    /// Whether its elements take work each time that they are read.
    pub fn is_computed(&self) -> bool {
        self.constant().is_none() && self.view().is_none()
    }

    /// The tensor of `shape` whose current element is this one's at `subscripts`.
    pub fn reindexed(self, shape: Vec<i64>, subscripts: &[Index]) -> Self {
        match shape.contains(&0) {
            true => Self::undefined(self.element, shape),
            false => Self { formula: self.formula.at(subscripts), shape, ..self },
        }
    }

    /// The same elements in C order in another `shape`. If no formula says that simply, it comes back as the error.
    pub fn reshaped(mut self, shape: &[i64]) -> Result<Self, Self> {
        if self.constant().is_some() {
            return Ok(Self { shape: shape.into(), ..self });
        }
        if let [Node::Read(_, Access { place, .. })] = &mut self.formula.nodes[..]
            && let Some(first) = (place.clone() - dense(&self.shape)).as_constant()
        {
            *place = dense(shape) + first;
            return Ok(Self { shape: shape.into(), ..self });
        }
        match split(&dense(shape), shape, &self.shape) {
            Some(subscripts) => Ok(self.reindexed(shape.into(), &subscripts)),
            None => Err(self),
        }
    }
}

/// Whether each element of `shape` has a place of its own: each stride steps over all that the smaller ones reach.
pub(super) fn is_injective(place: &Index, shape: &[i64]) -> bool {
    let Some(strides) = strides(place, shape.len()) else { return false };
    let mut steps: Vec<(i64, i64)> = strides.iter().zip(shape).map(|(stride, &size)| (stride.abs(), size)).collect();
    steps.retain(|&(_, size)| size > 1);
    steps.sort_unstable();
    steps
        .into_iter()
        .try_fold(0, |reach, (stride, size)| (stride > reach).then(|| reach + stride * (size - 1)))
        .is_some()
}
