//! Invariant motion: each value is computed at the outermost level at which it is constant.
//!
//! What depends on no cell moves out of the map over boxes, and is computed once a launch. What depends on only some
//! coordinates keeps only those axes, and is computed once a plane, row or column of a tile.

use super::Pipeline;
use crate::Error;
use crate::graph::{BlockBuilder, Control, Memlet, NodeId, Role, Sdfg};
use crate::stencil::{Kind, Stencil};

pub(super) fn run(graph: &mut Sdfg, pipeline: &Pipeline) -> Result<(), Error> {
    if pipeline.schedule.hoist {
        Stencil::rewrite_all(graph, hoist);
    }
    Ok(())
}

fn hoist(graph: &mut Sdfg, mut stencil: Stencil) -> Vec<Control> {
    let variation = stencil.variation();
    let mut needed_in_cells = vec![false; variation.len()];
    let varying = stencil.vertices.iter().zip(&variation).filter(|(_, axes)| **axes != 0);
    for edge in varying.flat_map(|(vertex, _)| &vertex.arguments).chain(stencil.sinks.iter().map(|(_, edge)| edge)) {
        needed_in_cells[edge.vertex] = true;
    }

    let globals = graph.globals.len();
    let mut once = BlockBuilder::default();
    let mut values: Vec<Option<NodeId>> = Vec::with_capacity(variation.len());
    for ((vertex, axes), needed) in stencil.vertices.iter_mut().zip(variation).zip(needed_in_cells) {
        vertex.axes = axes;
        once.source = vertex.source.clone();
        values.push(match vertex.kind {
            Kind::Constant(value) => Some(once.constant(value)),
            Kind::Scalar(scalar) => Some(once.read(Memlet::scalar(scalar))),
            Kind::Op(op) if axes == 0 => {
                let arguments: Vec<NodeId> = vertex.arguments.iter().filter_map(|edge| values[edge.vertex]).collect();
                let value = once.apply(op, &arguments);
                if needed {
                    let uniform = graph.declare(&format!("uniform{}", graph.globals.len()), vertex.ty, Role::Uniform);
                    once.write(Memlet::scalar(uniform), value, None);
                    vertex.kind = Kind::Scalar(uniform);
                    vertex.arguments.clear();
                }
                Some(value)
            }
            _ => None,
        });
    }
    let hoisted = (graph.globals.len() > globals).then(|| once.once());
    hoisted.into_iter().chain([stencil.write_separately()]).collect()
}
