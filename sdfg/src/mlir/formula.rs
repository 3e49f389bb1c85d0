//! What is computed for each element of a tensor, in terms of its subscripts.

use patchflux_dsl::{Function, Op, Type, Value};
use smallvec::SmallVec;

use crate::graph::{Atom, Index, Symbol};

/// The subscript along a tensor's axis with this number, or the index of that loop of a nest.
pub(super) fn axis(number: usize) -> Symbol {
    Symbol::other(number)
}

/// The subscripts of the current element. Along an axis with one element that is 0, so that equal places compare equal.
pub(super) fn axes(shape: &[i64]) -> Vec<Index> {
    shape.iter().enumerate().map(|(number, &size)| if size == 1 { 0.into() } else { axis(number).into() }).collect()
}

/// `index`, with `subscripts` in place of its axes.
pub(super) fn compose(index: &Index, subscripts: &[Index]) -> Index {
    index.substitute(&|atom| match atom {
        Atom::Symbol(symbol) => subscripts.get(symbol.0.checked_sub(axis(0).0)?).cloned(),
        _ => None,
    })
}

/// The lowest and the highest value of `index` over the elements of `shape`.
pub(super) fn bounds(index: &Index, shape: &[i64]) -> [i64; 2] {
    index.bounds(&|symbol| [0, shape[symbol.0 - axis(0).0] - 1], &|_| 0)
}

/// How far `index` moves with each of the first `rank` axes, if it does so evenly.
pub(super) fn strides(index: &Index, rank: usize) -> Option<Vec<i64>> {
    (0..rank).map(|number| index.stride(axis(number))).collect()
}

/// The current element's place in C order.
pub(super) fn dense(shape: &[i64]) -> Index {
    axes(shape).into_iter().zip(shape).fold(0.into(), |place, (subscript, &size)| place * size + subscript)
}

/// The subscripts in `shape` of the element at `place` in C order, where `place` depends on the axes of `sizes`.
/// There are none if they would need a division.
pub(super) fn split(place: &Index, sizes: &[i64], shape: &[i64]) -> Option<Vec<Index>> {
    let (mut subscripts, own) = (divided(&place.constant.into(), shape), strides(&dense(shape), shape.len())?);
    for (number, stride) in strides(place, sizes.len())?.into_iter().enumerate().filter(|(_, stride)| *stride != 0) {
        let along = own.iter().position(|&own| own != 0 && stride % own == 0)?;
        subscripts[along] = subscripts[along].clone() + Index::from(axis(number)) * (stride / own[along]);
    }
    first_outside(&subscripts, sizes, shape).is_none().then_some(subscripts)
}

/// The same by division.
pub(super) fn divided(place: &Index, shape: &[i64]) -> Vec<Index> {
    let subscript = |along: usize| place.clone().quotient(shape[along + 1..].iter().product()).remainder(shape[along]);
    (0..shape.len()).map(subscript).collect()
}

/// The first axis of `shape` that its subscript leaves for some element of `sizes`.
pub(super) fn first_outside(subscripts: &[Index], sizes: &[i64], shape: &[i64]) -> Option<usize> {
    let leaves = |(subscript, &size)| matches!(bounds(subscript, sizes), [low, high] if low < 0 || high >= size);
    subscripts.iter().zip(shape).position(leaves).filter(|_| !sizes.contains(&0))
}

/// An integer's value.
pub(super) fn integer(value: Value) -> i64 {
    if value.ty == Type::I32 { (value.bits as i32).into() } else { value.bits as i64 }
}

/// An element of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub buffer: usize,
    /// Its place in C order.
    pub place: Index,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node<A = Access> {
    Literal(Value),
    /// An index's value, as an `I64`.
    Position(Index),
    Read(Type, A),
    /// An operation on the nodes at earlier places.
    Op(Op, SmallVec<[usize; 3]>),
    Call(Function, SmallVec<[usize; 3]>),
}

/// Some values and all that they need, each after its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Formula<A = Access> {
    pub nodes: Vec<Node<A>>,
    pub roots: Vec<usize>,
}

impl<A> Formula<A> {
    pub fn leaf(node: Node<A>) -> Self {
        Self { nodes: vec![node], roots: vec![0] }
    }

    pub fn reads(&self) -> impl Iterator<Item = &A> {
        self.nodes.iter().filter_map(|node| if let Node::Read(_, access) = node { Some(access) } else { None })
    }

    pub fn reads_mut(&mut self) -> impl Iterator<Item = &mut A> {
        self.nodes.iter_mut().filter_map(|node| if let Node::Read(_, access) = node { Some(access) } else { None })
    }

    pub fn literals_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.nodes.iter_mut().filter_map(|node| if let Node::Literal(value) = node { Some(value) } else { None })
    }

    pub fn positions(&self) -> impl Iterator<Item = &Index> {
        self.nodes.iter().filter_map(|node| if let Node::Position(index) = node { Some(index) } else { None })
    }

    /// The same on other accesses and positions.
    pub fn map<B>(&self, mut access: impl FnMut(&A) -> B, position: impl Fn(&Index) -> Index) -> Formula<B> {
        let nodes = self.nodes.iter().map(|node| match node {
            Node::Literal(value) => Node::Literal(*value),
            Node::Position(index) => Node::Position(position(index)),
            Node::Read(ty, own) => Node::Read(*ty, access(own)),
            Node::Op(op, arguments) => Node::Op(*op, arguments.clone()),
            Node::Call(function, arguments) => Node::Call(*function, arguments.clone()),
        });
        Formula { nodes: nodes.collect(), roots: self.roots.clone() }
    }
}

impl Access {
    pub fn at(&self, subscripts: &[Index]) -> Self {
        Self { place: compose(&self.place, subscripts), ..*self }
    }
}

impl Formula {
    /// The same for the element at `subscripts`.
    pub fn at(&self, subscripts: &[Index]) -> Self {
        self.map(|access| access.at(subscripts), |index| compose(index, subscripts))
    }
}
