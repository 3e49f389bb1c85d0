//! Common subexpressions, across shifts too: `pressure[1]` is `pressure` at another cell, and no new work.

use patchflux_dsl::Offset;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Pipeline;
use crate::Error;
use crate::graph::{Sdfg, axes_in};
use crate::stencil::{Edge, Kind, Stencil, restrict};

pub(super) fn run(graph: &mut Sdfg, pipeline: &Pipeline) -> Result<(), Error> {
    if pipeline.schedule.share {
        Stencil::rewrite_all(graph, |_, stencil| vec![shared(&stencil).write_separately()]);
    }
    Ok(())
}

/// Slides each operation to where its first argument has no offset, so that shifted twins become equal.
fn shared(old: &Stencil) -> Stencil {
    let mut new = Stencil::new(old.dimensions);
    let mut known: FxHashMap<(Kind, SmallVec<[Edge; 3]>), usize> = FxHashMap::default();
    let variation = old.variation();
    let mut moved: Vec<Edge> = Vec::with_capacity(old.vertices.len());
    let follow = |moved: &[Edge], edge: Edge| {
        let (target, axes) = (moved[edge.vertex], variation[edge.vertex]);
        (Edge { offset: restrict(target.offset + edge.offset, axes), ..target }, axes)
    };

    for vertex in &old.vertices {
        let mut arguments: SmallVec<[(Edge, u8); 3]> = vertex.arguments.iter().map(|&e| follow(&moved, e)).collect();
        if matches!(vertex.kind, Kind::Op(op) if op.commutes()) {
            arguments[..2].sort_unstable();
        }
        let mut anchor = Offset::ZERO;
        for (edge, axes) in arguments.iter().rev() {
            axes_in(*axes).for_each(|axis| anchor.0[axis] = edge.offset[axis]);
        }
        let slide = |&(edge, axes): &(Edge, u8)| Edge { offset: restrict(edge.offset - anchor, axes), ..edge };
        let twin = *known
            .entry((vertex.kind, arguments.iter().map(slide).collect()))
            .or_insert_with_key(|(kind, slid)| new.add(*kind, slid.clone(), vertex.ty, vertex.source.clone()).vertex);
        new.vertices[twin].storage = vertex.storage.or(new.vertices[twin].storage);
        moved.push(Edge { vertex: twin, offset: anchor });
    }
    new.sinks = old.sinks.iter().map(|&(target, edge)| (target, follow(&moved, edge).0)).collect();
    new
}
