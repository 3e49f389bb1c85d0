//! A view of a map over boxes as one graph of values, whose edges carry offsets between cells.
//!
//! Passes that move work between maps read this view, change it, and write it back.

mod read;
mod unshift;
mod write;

use std::sync::Arc;

use patchflux_dsl::tree::Storage;
use patchflux_dsl::{Function, Offset, Op, Reach, ReductionKind, Source, Type, Value};
use smallvec::SmallVec;

use crate::graph::{Combine, Container, Control, Memlet, Sdfg, axes_in};

/// A vertex's value at an offset from the current cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Edge {
    pub vertex: usize,
    pub offset: Offset,
}

/// One component of an array, in each cell or in one of each cell's children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub array: Container,
    pub component: i64,
    pub child: Option<usize>,
}

impl Field {
    /// What `memlet` names, and at which offset.
    fn of(memlet: &Memlet, dimensions: usize) -> Option<(Self, Offset)> {
        let own = memlet.as_field(dimensions).map(|(component, offset)| (component, None, offset));
        let finer = || memlet.as_child(dimensions).map(|(component, child, offset)| (component, Some(child), offset));
        own.or_else(finer)
            .map(|(component, child, offset)| (Self { array: memlet.container, component, child }, offset))
    }

    fn at(self, dimensions: usize, offset: Offset) -> Memlet {
        match self.child {
            Some(child) => Memlet::child(self.array, self.component, child, dimensions, offset),
            None => Memlet::field(self.array, self.component, dimensions, offset),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Constant(Value),
    Scalar(Container),
    /// The cell's number along an axis of the whole grid.
    Position(usize),
    Field(Field),
    Op(Op),
    /// A library node.
    Call(Function),
    /// One unknown of a library node that solves for all of them.
    Solve(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Vertex {
    pub kind: Kind,
    pub arguments: SmallVec<[Edge; 3]>,
    pub ty: Type,
    /// A bit for each axis along which it is evaluated.
    pub axes: u8,
    pub storage: Option<Storage>,
    pub source: Option<Arc<Source>>,
}

impl Vertex {
    /// Whether it is simply read wherever it is needed.
    pub fn is_leaf(&self) -> bool {
        self.arguments.is_empty()
    }
}

/// Where a value goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Field(Field),
    Combine(Container, Combine),
    /// A library node.
    Reduce(Container, ReductionKind),
}

/// The values, each after its arguments, and where they go. Every read sees the data from before any write.
#[derive(Clone, Debug)]
pub(crate) struct Stencil {
    pub dimensions: usize,
    pub vertices: Vec<Vertex>,
    pub sinks: Vec<(Target, Edge)>,
}

/// `offset` along `axes`, and zero along the others.
pub(crate) fn restrict(offset: Offset, axes: u8) -> Offset {
    axes_in(axes).fold(Offset::ZERO, |sum, axis| sum + Offset::along(axis, offset[axis]))
}

impl Stencil {
    pub fn new(dimensions: usize) -> Self {
        Self { dimensions, vertices: Vec::new(), sinks: Vec::new() }
    }

    pub fn all_axes(&self) -> u8 {
        (1 << self.dimensions) - 1
    }

    /// Whether it uses the children of its cells.
    pub fn has_children(&self) -> bool {
        self.vertices.iter().any(|vertex| matches!(vertex.kind, Kind::Field(Field { child: Some(_), .. })))
            || self.sinks.iter().any(|(target, _)| matches!(target, Target::Field(Field { child: Some(_), .. })))
    }

    /// Adds a vertex. An operation is evaluated in every cell until invariant motion says otherwise.
    pub fn add(&mut self, kind: Kind, arguments: SmallVec<[Edge; 3]>, ty: Type, source: Option<Arc<Source>>) -> Edge {
        let axes = match kind {
            Kind::Constant(_) | Kind::Scalar(_) => 0,
            Kind::Position(axis) => 1 << axis,
            _ => self.all_axes(),
        };
        self.vertices.push(Vertex { kind, arguments, ty, axes, storage: None, source });
        Edge { vertex: self.vertices.len() - 1, offset: Offset::ZERO }
    }

    /// `edge`, seen from a cell that lies `offset` before the one that it was written for.
    pub fn shifted(&self, edge: Edge, offset: Offset) -> Edge {
        Edge { offset: restrict(edge.offset + offset, self.vertices[edge.vertex].axes), ..edge }
    }

    /// For each vertex, a bit for each axis along which its value can change.
    pub fn variation(&self) -> Vec<u8> {
        let mut variation: Vec<u8> = Vec::with_capacity(self.vertices.len());
        for vertex in &self.vertices {
            let own = if vertex.is_leaf() { vertex.axes } else { 0 };
            variation.push(vertex.arguments.iter().fold(own, |axes, edge| axes | variation[edge.vertex]));
        }
        variation
    }

    /// For each vertex, the box of offsets at which one cell's sinks need it; `None` if they never do.
    pub fn reaches(&self) -> Vec<Option<Reach>> {
        let mut reaches: Vec<Option<Reach>> = vec![None; self.vertices.len()];
        let need = |reaches: &mut [Option<Reach>], edge: Edge, from: Reach| {
            let [lower, upper] = [from.lower, from.upper].map(|corner| self.shifted(edge, corner).offset);
            let known = &mut reaches[edge.vertex];
            *known = Some(known.map_or(Reach { lower, upper }, |known| known.union(Reach { lower, upper })));
        };
        self.sinks.iter().for_each(|&(_, edge)| need(&mut reaches, edge, Reach::default()));
        for (place, vertex) in self.vertices.iter().enumerate().rev() {
            let Some(reach) = reaches[place] else { continue };
            vertex.arguments.iter().for_each(|&edge| need(&mut reaches, edge, reach));
        }
        reaches
    }

    /// Replaces each map over boxes that has such a view by what `rewrite` makes of it.
    pub fn rewrite_all(graph: &mut Sdfg, mut rewrite: impl FnMut(&mut Sdfg, Stencil) -> Vec<Control>) {
        for control in std::mem::take(&mut graph.body) {
            let view = if let Control::Boxes(boxes) = &control { Self::read(graph, boxes) } else { None };
            let replacement = view.map_or_else(|| vec![control], |stencil| rewrite(graph, stencil));
            graph.body.extend(replacement);
        }
    }
}

pub(crate) use read::map_shape;
