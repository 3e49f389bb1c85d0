//! Library nodes, which stand for an operation whose implementation is still open.

use std::fmt;
use std::sync::Arc;

use patchflux_dsl::{Function, ReductionKind, Source, Value};
use serde::{Deserialize, Serialize};

use super::{BlockBuilder, Control, Memlet, NodeId, Range};

/// What a library node does. Its operands are its inputs, then its output.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Sets each element to one value.
    Fill,
    /// Copies each element.
    Copy,
    /// Joins every element to a scalar. A sum replaces the scalar, and stands outside the map over boxes.
    Reduce(ReductionKind),
    /// Applies a transcendental function to each element.
    Math(Function),
    /// Solves a linear system for each element: from its rows and its right-hand side, to these of its unknowns.
    Solve(Vec<usize>),
    /// Adds the product of two elements to a third. Ranges that the third does not depend on are summed in order.
    Matmul,
    /// The same, where one factor is a window that slides.
    Convolution,
    /// An operation of another crate's.
    Named(String),
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Math(function) => function.fmt(f),
            Self::Reduce(kind) => f.write_str(&format!("{kind:?}").to_lowercase()),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// What a library node is applied to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operand {
    /// A literal.
    Constant(Value),
    /// An element for each combination of the node's ranges.
    Memlet(Memlet),
}

impl Operand {
    /// The operand's value in `block`.
    pub fn read(&self, block: &mut BlockBuilder) -> NodeId {
        match self {
            Self::Constant(value) => block.constant(*value),
            Self::Memlet(memlet) => block.read(memlet.clone()),
        }
    }

    /// The memlet, unless this is a literal.
    pub fn memlet(&self) -> Option<&Memlet> {
        if let Self::Memlet(memlet) = self { Some(memlet) } else { None }
    }
}

/// An operation over some ranges, whose implementation is still open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Library {
    /// The operation.
    pub kind: Kind,
    /// The symbols that the operands' subscripts run through, outermost first.
    pub ranges: Vec<Range>,
    /// The inputs, then the output.
    pub operands: Vec<Operand>,
    /// The place in the user's text that it came from.
    pub source: Option<Arc<Source>>,
}

impl Library {
    /// A node that sets each element of `target` to `value`.
    pub fn fill(target: Memlet, value: Value, ranges: Vec<Range>) -> Control {
        let operands = vec![Operand::Constant(value), Operand::Memlet(target)];
        Control::Library(Self { kind: Kind::Fill, ranges, operands, source: None })
    }

    /// A node that copies each element of `from` to `to`.
    pub fn copy(from: Memlet, to: Memlet, ranges: Vec<Range>) -> Control {
        Control::Library(Self {
            kind: Kind::Copy,
            ranges,
            operands: [from, to].map(Operand::Memlet).into(),
            source: None,
        })
    }

    pub(crate) fn memlets(&self) -> impl Iterator<Item = &Memlet> {
        self.operands.iter().filter_map(Operand::memlet)
    }
}
