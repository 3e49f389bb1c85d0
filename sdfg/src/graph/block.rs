//! Dataflow: access nodes and single-operation tasklets, joined to containers by memlets.

use std::sync::Arc;

use patchflux_dsl::{Offset, Op, Source, Type, Value};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Column, Container, Index, Scope, Symbol, X, axes_in};

/// The one element of a container that an access moves.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memlet {
    /// The data.
    pub container: Container,
    /// One subscript for each of its extents.
    pub subscripts: Vec<Index>,
}

fn near(axes: u8, offset: Offset) -> impl Iterator<Item = Index> {
    axes_in(axes).map(move |axis| Index::from(Symbol(axis)) + i64::from(offset[axis]))
}

impl Memlet {
    /// A container without subscripts.
    pub fn scalar(container: Container) -> Self {
        Self { container, subscripts: Vec::new() }
    }

    /// One component of a field in the current box's patch, at `offset` from the current cell.
    pub fn field(container: Container, component: impl Into<Index>, dimensions: usize, offset: Offset) -> Self {
        let outer = [Column::Patch.into(), component.into()];
        Self { container, subscripts: outer.into_iter().chain(near((1 << dimensions) - 1, offset)).collect() }
    }

    /// The same in an array that is twice as fine. A bit of `child` picks the upper of the two cells along each axis.
    pub fn child(container: Container, component: i64, child: usize, dimensions: usize, offset: Offset) -> Self {
        let mut memlet = Self::field(container, component, dimensions, offset);
        for (axis, cell) in memlet.subscripts[X..].iter_mut().enumerate() {
            *cell = cell.clone() * 2 + (child >> axis & 1) as i64;
        }
        memlet
    }

    /// The component, the child and the offset, if this is what [`Memlet::child`] makes.
    pub(crate) fn as_child(&self, dimensions: usize) -> Option<(i64, usize, Offset)> {
        let (component, mut child, mut offset) = (self.subscripts.get(1)?.as_constant()?, 0, Offset::ZERO);
        for (axis, cell) in self.subscripts[X..].iter().enumerate().take(dimensions) {
            child |= (cell.constant.rem_euclid(2) as usize) << axis;
            offset.0[axis] = cell.constant.div_euclid(2).try_into().ok()?;
        }
        (*self == Self::child(self.container, component, child, dimensions, offset))
            .then_some((component, child, offset))
    }

    /// A transient that varies along `axes`, at `offset` from the current cell.
    pub(crate) fn local(local: usize, axes: u8, offset: Offset) -> Self {
        Self { container: Container::Local(local), subscripts: near(axes, offset).collect() }
    }

    /// The offset from the current cell, if the last subscripts are that cell's along `axes`, plus constants.
    pub(crate) fn offset(&self, axes: u8) -> Option<Offset> {
        let mut offset = Offset::ZERO;
        let mut subscripts = self.subscripts.iter().rev();
        for axis in axes_in(axes).rev() {
            offset.0[axis] = subscripts.next()?.offset_from(Symbol(axis))?.try_into().ok()?;
        }
        Some(offset)
    }

    /// Whether each value of `symbol` names another element.
    pub(crate) fn advances_with(&self, symbol: Symbol) -> bool {
        self.subscripts.iter().any(|subscript| subscript.stride(symbol).is_some_and(|stride| stride != 0))
    }

    /// The component and the offset, if this is what [`Memlet::field`] makes of a constant component.
    pub fn as_field(&self, dimensions: usize) -> Option<(i64, Offset)> {
        let [patch, component, cell @ ..] = &self.subscripts[..] else { return None };
        (cell.len() == dimensions && *patch == Column::Patch.into()).then_some(())?;
        Some((component.as_constant()?, self.offset((1 << dimensions) - 1)?))
    }
}

/// How a write joins its value to the one that is there. The order of such writes must not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combine {
    /// The sum: of integers, or of reals in a sequential loop.
    Add,
    /// The larger, or NaN if either is.
    Max,
    /// The smaller, or NaN if either is.
    Min,
    /// Zero, until a value that is not finite makes it NaN.
    Guard,
}

impl Combine {
    /// The value that changes nothing.
    pub fn identity(self, ty: Type) -> Value {
        Value::new(
            ty,
            match self {
                Self::Add | Self::Guard => 0.0,
                Self::Max => f64::NEG_INFINITY,
                Self::Min => f64::INFINITY,
            },
        )
    }

    /// The operation that joins `value` to `held`, and its arguments.
    pub fn operation<T>(self, held: T, value: T, zero: impl FnOnce() -> T) -> (Op, SmallVec<[T; 3]>) {
        match self {
            Self::Add => (Op::Add, SmallVec::from_iter([value, held])),
            Self::Max => (Op::Max, SmallVec::from_iter([value, held])),
            Self::Min => (Op::Min, SmallVec::from_iter([value, held])),
            Self::Guard => (Op::Fma, SmallVec::from_iter([value, zero(), held])),
        }
    }

    /// Joins two values of one type. A zero is always positive, so that not even its sign depends on the order.
    pub fn apply(self, held: Value, value: Value) -> Value {
        let zero = Value::new(held.ty, 0.0);
        let (op, arguments) = self.operation(held, value, || zero);
        op.apply(&arguments).and_then(|joined| Op::Add.apply(&[joined, zero])).expect("the verifier checks the types")
    }
}

/// A node's place in its [`Block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeId(pub usize);

/// A value, or a write of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Node {
    /// A literal.
    Constant(Value),
    /// An index's value, as an `I32`.
    Index(Index),
    /// An access node that reads.
    Read(Memlet),
    /// One operation on earlier nodes.
    Tasklet(Op, SmallVec<[NodeId; 3]>),
    /// An access node that writes an earlier node, replacing or joining what is there.
    Write(Memlet, NodeId, Option<Combine>),
}

/// Dataflow without cycles. Every read sees the data as it was before the block's writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// The nodes, each after those that it takes.
    pub nodes: Vec<Node>,
    /// For each node, the place in the user's text that it came from.
    pub sources: Vec<Option<Arc<Source>>>,
}

impl Block {
    /// Each node's type, or the first node that has none and why.
    pub(crate) fn types(&self, scope: Scope) -> Result<Vec<Type>, (usize, String)> {
        let mut types: Vec<Type> = Vec::with_capacity(self.nodes.len());
        for (place, node) in self.nodes.iter().enumerate() {
            let earlier = |id: &NodeId| match types.get(id.0) {
                Some(_) if matches!(self.nodes[id.0], Node::Write(..)) => {
                    Err(format!("it takes node {}, a write", id.0))
                }
                ty => ty.copied().ok_or_else(|| format!("it takes node {}, a later one", id.0)),
            };
            let element = |memlet: &Memlet| match (scope.describe(memlet.container), memlet.subscripts.len()) {
                (None, _) => Err(format!("{:?} is not declared here", memlet.container)),
                (Some((ty, rank)), given) if rank == given => Ok(ty),
                (Some((_, rank)), given) => Err(format!("{:?} takes {rank} subscripts, not {given}", memlet.container)),
            };
            let ty = || match node {
                Node::Constant(value) => Ok(value.ty),
                Node::Index(_) => Ok(Type::I32),
                Node::Read(memlet) => element(memlet),
                Node::Tasklet(op, arguments) => {
                    let given = arguments.iter().map(earlier).collect::<Result<SmallVec<[Type; 3]>, _>>()?;
                    op.result_type(&given).ok_or_else(|| format!("`{op}` does not take {given:?}"))
                }
                Node::Write(memlet, value, combine) => {
                    let (held, value) = (element(memlet)?, earlier(value)?);
                    let joined = combine.map_or(Some(value), |combine| {
                        let (op, arguments) = combine.operation(held, value, || held);
                        op.result_type(&arguments)
                    });
                    joined.filter(|&ty| ty == held).ok_or_else(|| format!("it cannot write {value} to {held}"))
                }
            };
            types.push(ty().map_err(|reason| (place, reason))?);
        }
        Ok(types)
    }

    /// The memlets that are read.
    pub(crate) fn reads(&self) -> impl Iterator<Item = &Memlet> {
        self.nodes.iter().filter_map(|node| if let Node::Read(memlet) = node { Some(memlet) } else { None })
    }

    /// The memlets that are written.
    pub(crate) fn writes(&self) -> impl Iterator<Item = &Memlet> {
        self.nodes.iter().filter_map(|node| if let Node::Write(memlet, ..) = node { Some(memlet) } else { None })
    }

    /// The indices whose values are taken.
    pub(crate) fn indices(&self) -> impl Iterator<Item = &Index> {
        self.nodes.iter().filter_map(|node| if let Node::Index(index) = node { Some(index) } else { None })
    }

    /// Roughly the cycles that a core takes for one vector, if the data is at hand.
    pub(crate) fn cycles(&self) -> f64 {
        let (mut issue, mut divider) = (0.0, 0.0);
        for node in &self.nodes {
            match node {
                Node::Tasklet(Op::Div, _) => divider += 4.0,
                Node::Tasklet(Op::Sqrt, _) => divider += 8.0,
                Node::Tasklet(..) | Node::Write(..) => issue += 0.4,
                Node::Read(memlet) if !memlet.subscripts.is_empty() => issue += 0.1,
                _ => {}
            }
        }
        f64::max(issue, divider)
    }

    /// Whether it has a division or a root.
    pub(crate) fn divides(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Tasklet(Op::Div | Op::Sqrt, _)))
    }

    /// The number of tasklets.
    pub(crate) fn operations(&self) -> usize {
        self.nodes.iter().filter(|node| matches!(node, Node::Tasklet(..))).count()
    }
}
