//! Building graphs and their blocks.

use std::sync::Arc;

use patchflux_dsl::{MAX_DIMENSIONS, Offset, Op, Precision, Source, Type, Value};
use rustc_hash::FxHashMap;

use super::{
    Block, BoxShape, Column, Combine, Container, Control, Global, Index, Layout, Map, Memlet, Node, NodeId, Range,
    Role, Sdfg, Symbol, axes_in,
};

impl Sdfg {
    /// A graph that does nothing yet.
    pub fn new(name: &str, precision: Precision, shape: BoxShape) -> Self {
        Self { name: name.into(), precision, is_mixed: false, shape, globals: Vec::new(), body: Vec::new() }
    }

    /// Declares data that lasts for a launch.
    pub fn declare(&mut self, name: &str, ty: Type, role: Role) -> Container {
        self.globals.push(Global { name: name.into(), ty, role });
        Container::Global(self.globals.len() - 1)
    }

    /// Declares an array of the caller's.
    pub fn array(&mut self, name: &str, layout: &Layout) -> Container {
        self.declare(name, layout.ty(), Role::Array(layout.clone()))
    }
}

/// The cells of the current box along `axes`, outermost first, starting `halo` below it.
pub fn box_range(axes: u8, halo: Offset) -> Vec<Range> {
    let range = |axis: usize| Range {
        symbol: Symbol(axis),
        lower: Index::from(Column::Lower(axis)) - i64::from(halo[axis]),
        upper: Column::Upper(axis).into(),
    };
    axes_in(axes).rev().map(range).collect()
}

impl Range {
    /// The number of values, if that is a constant.
    pub(crate) fn count(&self) -> Option<i64> {
        (self.upper.clone() - self.lower.clone()).as_constant()
    }

    /// The axis, if this runs through just the current box's cells along one.
    pub(crate) fn box_axis(&self) -> Option<usize> {
        Some(self.symbol.0).filter(|&axis| axis < MAX_DIMENSIONS && box_range(1 << axis, Offset::ZERO)[0] == *self)
    }
}

/// Builds a [`Block`] in which equal values are one node.
#[derive(Default)]
pub struct BlockBuilder {
    block: Block,
    known: FxHashMap<Node, NodeId>,
    /// The place that the next nodes come from.
    pub source: Option<Arc<Source>>,
}

impl BlockBuilder {
    pub(crate) fn add(&mut self, node: Node) -> NodeId {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.block.nodes.push(node.clone());
            self.block.sources.push(self.source.clone());
            NodeId(self.block.nodes.len() - 1)
        })
    }

    /// A literal.
    pub fn constant(&mut self, value: Value) -> NodeId {
        self.add(Node::Constant(value))
    }

    /// An index's value, as an `I32`.
    pub fn index(&mut self, index: Index) -> NodeId {
        self.add(Node::Index(index))
    }

    /// An element's value.
    pub fn read(&mut self, memlet: Memlet) -> NodeId {
        self.add(Node::Read(memlet))
    }

    /// An operation's result.
    pub fn apply(&mut self, op: Op, arguments: &[NodeId]) -> NodeId {
        self.add(Node::Tasklet(op, arguments.into()))
    }

    /// Replaces an element by `value`, or joins `value` to it.
    pub fn write(&mut self, memlet: Memlet, value: NodeId, combine: Option<Combine>) {
        self.block.nodes.push(Node::Write(memlet, value, combine));
        self.block.sources.push(self.source.clone());
    }

    /// The block, run for every combination of the `ranges`' values.
    pub fn over(self, ranges: Vec<Range>) -> Control {
        Control::Map(Map { ranges, block: self.block })
    }

    /// The block, run once.
    pub fn once(self) -> Control {
        self.over(Vec::new())
    }
}
