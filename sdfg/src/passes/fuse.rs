//! Map fusion, and the choice of which values to keep in transients and which to compute again.
//!
//! Maps of the same axes and halo become one, and what passes between them becomes an edge of its block.

use patchflux_dsl::tree::Storage;
use patchflux_dsl::{MAX_DIMENSIONS, Offset, Op};

use super::Pipeline;
use crate::Error;
use crate::graph::{Control, NARROW_CELLS, Sdfg};
use crate::stencil::{Edge, Kind, Stencil};

/// In operations, for a value that is needed along its row, for one that stays in the first cache, and for any other.
const STORAGE_COST: [f64; 3] = [2.5, 4.0, 10.0];
/// No value that takes more operations than this is computed twice, which bounds the growth of the graph.
const MOST_RECOMPUTED: usize = 16;

pub(super) fn run(graph: &mut Sdfg, pipeline: &Pipeline) -> Result<(), Error> {
    if pipeline.schedule.fuse {
        let is_far = graph.shape.dimensions == 3 || graph.shape.dimensions == 2 && !graph.has_short_rows();
        let [near, across] = [STORAGE_COST[0], STORAGE_COST[1 + usize::from(is_far)]];
        let storage_cost = pipeline.schedule.storage_cost.unwrap_or([near, across, across]);
        Stencil::rewrite_all(graph, |graph, stencil| {
            vec![unmarched(graph, &stencil).unwrap_or_else(|| stencil.write_fused(&stored(&stencil, storage_cost)))]
        });
    }
    Ok(())
}

/// One map for what cannot march: children lie two cells apart, and a narrow box fills vectors only down its columns.
fn unmarched(graph: &Sdfg, stencil: &Stencil) -> Option<Control> {
    let [width, height, _] = graph.shape.largest;
    let is_narrow = width <= NARROW_CELLS && height >= 4 * width && !graph.shape.whole_rows && graph.period().is_none();
    let mut control = (is_narrow || stencil.has_children()).then(|| stencil.write_for_lone_cells())??;
    for inner in control.bodies_mut().into_iter().flatten() {
        if let (Control::Map(map), true) = (inner, is_narrow) {
            map.ranges.rotate_right(1);
        }
    }
    Some(control)
}

/// Has each cell work out for itself all that it needs of other cells.
pub(super) fn recompute(graph: &mut Sdfg, _: &Pipeline) -> Result<(), Error> {
    Stencil::rewrite_all(graph, |_, stencil| {
        vec![stencil.write_for_lone_cells().unwrap_or_else(|| stencil.write_separately())]
    });
    Ok(())
}

/// An operation's share of a core's time, in additions.
pub(super) fn cost(op: Op) -> f64 {
    match op {
        Op::Div => 10.0,
        Op::Sqrt => 18.0,
        Op::Min | Op::Max => 2.0,
        _ => 1.0,
    }
}

/// Decides from the fields upwards, so that each value knows what it could be computed from.
pub(super) fn stored(stencil: &Stencil, storage_cost: [f64; MAX_DIMENSIONS]) -> Vec<bool> {
    let mut stored = vec![false; stencil.vertices.len()];
    let mut users = vec![0; stored.len()];
    stencil.vertices.iter().flat_map(|vertex| &vertex.arguments).for_each(|edge| users[edge.vertex] += 1);
    for (place, uses) in stencil.instances(&vec![true; stored.len()]).iter().enumerate() {
        let vertex = &stencil.vertices[place];
        let Some(home) = stencil.home(place, uses).filter(|&home| !vertex.is_leaf() && uses[..] != [home]) else {
            continue;
        };
        if let Some(storage) = vertex.storage {
            stored[place] = storage == Storage::Stored;
            continue;
        }
        let ((axes, _), computed_at) = home;
        let is_invariant = uses.iter().any(|((user_axes, _), _)| *user_axes != axes);
        let outermost_delay =
            (0..MAX_DIMENSIONS).rfind(|&axis| uses.iter().any(|(_, offset)| offset[axis] != computed_at[axis]));
        let limit = if is_invariant { 0.0 } else { storage_cost[outermost_delay.unwrap_or(0)] };
        let repeats = (uses.len() - 1).max(1) as f64;
        let price = |again: &Recomputation| {
            repeats * again.cost + again.quotients.iter().map(|&slow| limit / f64::from(users[slow])).sum::<f64>()
        };
        match recomputation(stencil, &stored, place).filter(|again| price(again) <= limit) {
            Some(again) => again.quotients.into_iter().for_each(|slow| stored[slow] = true),
            None => stored[place] = true,
        }
    }
    stored
}

/// One more evaluation of a vertex.
struct Recomputation {
    /// What it costs beyond loading the vertex.
    cost: f64,
    /// The quotients and roots that must be stored in its place. One reciprocal may stand in for three velocities.
    quotients: Vec<usize>,
}

/// What evaluating a vertex again takes, unless that is too much to count.
fn recomputation(stencil: &Stencil, stored: &[bool], vertex: usize) -> Option<Recomputation> {
    const LOAD: f64 = 0.25;
    let mut needed = vec![Edge { vertex, offset: Offset::ZERO }];
    let (mut visited, mut operations, mut again) = (0, 0, Recomputation { cost: -LOAD, quotients: Vec::new() });
    while let Some(&Edge { vertex: place, offset }) = needed.get(visited) {
        visited += 1;
        let vertex = &stencil.vertices[place];
        match vertex.kind {
            Kind::Op(Op::Div | Op::Sqrt) if !stored[place] && visited > 1 && vertex.storage.is_none() => {
                again.cost += LOAD;
                again.quotients.push(place);
            }
            Kind::Op(op) if !stored[place] => {
                again.cost += cost(op);
                operations += 1;
                for argument in vertex.arguments.iter().map(|&edge| stencil.shifted(edge, offset)) {
                    if !needed.contains(&argument) {
                        needed.push(argument);
                    }
                }
            }
            _ if vertex.axes != 0 => again.cost += LOAD,
            _ => {}
        }
        if operations > MOST_RECOMPUTED {
            return None;
        }
    }
    Some(again)
}
