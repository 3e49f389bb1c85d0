//! Reading the view from a graph.

use patchflux_dsl::{Offset, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Edge, Field, Kind, Stencil, Target};
use crate::graph::{Boxes, Column, Container, Control, Index, Map, Node, Scope, Sdfg, Symbol, box_range};

/// The axes and the halo of a map whose ranges are those of [`box_range`].
pub(crate) fn map_shape(map: &Map) -> Option<(u8, Offset)> {
    let (mut axes, mut halo) = (0, Offset::ZERO);
    for range in &map.ranges {
        let axis = range.symbol.0;
        let depth = halo.0.get_mut(axis)?;
        *depth = (Index::from(Column::Lower(axis)) - range.lower.clone()).as_constant()?.try_into().ok()?;
        axes |= 1 << axis;
    }
    (map.ranges == box_range(axes, halo) && halo.0.iter().all(|&depth| depth >= 0)).then_some((axes, halo))
}

impl Stencil {
    /// The view of `boxes`, if it holds only maps over the box whose subscripts are the cell's plus constants,
    /// or those of such a cell's child.
    pub fn read(graph: &Sdfg, boxes: &Boxes) -> Option<Self> {
        let mut stencil = Self::new(graph.shape.dimensions);
        let scope = Scope { globals: &graph.globals, locals: &boxes.locals };
        let mut locals: Vec<Option<Edge>> = vec![None; boxes.locals.len()];
        let mut leaves: FxHashMap<Kind, Edge> = FxHashMap::default();
        let mut overwritten: FxHashSet<Kind> = FxHashSet::default();

        for control in &boxes.body {
            let Control::Map(map) = control else { return None };
            let (axes, halo) = map_shape(map)?;
            let types = map.block.types(scope).ok()?;
            let first_sink = stencil.sinks.len();
            let mut values: Vec<Edge> = Vec::with_capacity(types.len());
            for ((node, ty), source) in map.block.nodes.iter().zip(types).zip(&map.block.sources) {
                let mut leaf = |kind: Kind, ty: Type, offset: Offset| {
                    let edge = *leaves.entry(kind).or_insert_with(|| stencil.add(kind, SmallVec::new(), ty, None));
                    (!overwritten.contains(&kind)).then_some(Edge { offset, ..edge })
                };
                values.push(match node {
                    Node::Constant(value) => leaf(Kind::Constant(*value), ty, Offset::ZERO)?,
                    Node::Index(index) => {
                        let along =
                            |axis| Some((axis, (index.clone() - Column::Origin(axis)).offset_from(Symbol(axis))?));
                        let (axis, cells) = (0..graph.shape.dimensions).find_map(along)?;
                        leaf(Kind::Position(axis), ty, Offset::along(axis, cells.try_into().ok()?))?
                    }
                    Node::Read(memlet) => match memlet.container {
                        Container::Local(local) => {
                            stencil.shifted(locals[local]?, memlet.offset(boxes.locals[local].axes)?)
                        }
                        scalar if memlet.subscripts.is_empty() => leaf(Kind::Scalar(scalar), ty, Offset::ZERO)?,
                        _ => {
                            let (field, offset) = Field::of(memlet, graph.shape.dimensions)?;
                            leaf(Kind::Field(field), ty, offset)?
                        }
                    },
                    Node::Tasklet(op, arguments) => {
                        let arguments = arguments.iter().map(|argument| values[argument.0]).collect();
                        let edge = stencil.add(Kind::Op(*op), arguments, ty, source.clone());
                        stencil.vertices[edge.vertex].axes = axes;
                        edge
                    }
                    Node::Write(memlet, value, combine) => {
                        let value = values[value.0];
                        let covers_box = (axes, halo) == (stencil.all_axes(), Offset::ZERO);
                        match (memlet.container, *combine) {
                            (Container::Local(local), None) if locals[local].is_none() => {
                                stencil.vertices[value.vertex].storage = boxes.locals[local].storage;
                                locals[local] = Some(stencil.shifted(value, -memlet.offset(axes)?));
                            }
                            (scalar @ Container::Global(_), Some(combine))
                                if covers_box && memlet.subscripts.is_empty() =>
                            {
                                stencil.sinks.push((Target::Combine(scalar, combine), value));
                            }
                            (Container::Global(_), None) if covers_box => {
                                let (field, Offset::ZERO) = Field::of(memlet, stencil.dimensions)? else { return None };
                                stencil.sinks.push((Target::Field(field), value));
                            }
                            _ => return None,
                        }
                        value
                    }
                });
            }
            overwritten.extend(stencil.sinks[first_sink..].iter().map(|(target, _)| match *target {
                Target::Field(field) => Kind::Field(field),
                Target::Combine(scalar, _) | Target::Reduce(scalar, _) => Kind::Scalar(scalar),
            }));
        }
        Some(stencil)
    }
}
