//! What a scheduled kernel does for each cell, and how.

use std::collections::BTreeSet;

use patchflux_dsl::Op;
use serde::Serialize;

use crate::graph::{Boxes, Container, Control, March, Node, Prefetch, Scope, Sdfg, accesses};
use crate::stencil::map_shape;

/// The work and the schedule of a kernel's maps over boxes.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Facts {
    /// Its schedule, in words.
    pub schedule: String,
    /// Arithmetic operations on reals for each cell. A fused multiply-add is two; halos and comparisons are left out.
    pub flops: usize,
    /// The bytes of the fields that it reads and of those that it writes, for each cell.
    pub bytes: usize,
    /// The scratch memory of one tile.
    pub scratch_bytes: usize,
}

impl Facts {
    /// The facts of a graph that the passes have been run on.
    pub fn of(graph: &Sdfg) -> Self {
        let mut facts = Self::default();
        facts.add(graph, &graph.body, None);
        let mut moved = BTreeSet::new();
        accesses(&graph.body, &mut |access| {
            let Container::Global(global) = access.memlet.container else { return };
            let Some(layout) = graph.globals[global].layout() else { return };
            let component = access.memlet.subscripts.get(1).and_then(|component| component.as_constant());
            let all = 0..layout.extents().get(1).map_or(1, |components| components.upper);
            moved.extend(component.map_or(all, |one| one..one + 1).map(|component| (global, component, access.writes)));
        });
        facts.bytes = moved.iter().map(|&(global, ..)| graph.globals[global].ty.bytes()).sum();
        facts
    }

    fn add(&mut self, graph: &Sdfg, body: &[Control], within: Option<&Boxes>) {
        for control in body {
            let scope = Scope { globals: &graph.globals, locals: within.map_or(&[], |boxes| &boxes.locals) };
            for map in control.maps().into_iter().filter(|map| map.ranges.len() >= graph.shape.dimensions) {
                let types = map.block.types(scope).unwrap_or_default();
                let real = map.block.nodes.iter().zip(types).filter(|(_, ty)| ty.is_real());
                self.flops += real.map(|(node, _)| flops(node)).sum::<usize>();
            }
            match (control, within) {
                (Control::March(march), Some(boxes)) => self.schedule = describe(graph, boxes, march),
                (Control::Map(map), Some(_)) if self.schedule.is_empty() && !map.ranges.is_empty() => {
                    self.schedule = if map_shape(map).is_some() { "row by row" } else { "plain loops" }.into();
                }
                (Control::Boxes(boxes), _) => {
                    self.scratch_bytes = self.scratch_bytes.max(boxes.tiling.map_or(0, |tiling| tiling.scratch_bytes));
                }
                _ => {}
            }
            let within = if let Control::Boxes(boxes) = control { Some(boxes) } else { within };
            control.bodies().into_iter().for_each(|inner| self.add(graph, inner, within));
        }
    }
}

fn flops(node: &Node) -> usize {
    match node {
        Node::Tasklet(Op::Fma | Op::Fms | Op::Fnma, _) => 2,
        Node::Tasklet(Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Sqrt, _) => 1,
        Node::Tasklet(Op::Min | Op::Max | Op::PickLess | Op::PickGreater, _) => 1,
        _ => 0,
    }
}

fn describe(graph: &Sdfg, boxes: &Boxes, march: &March) -> String {
    let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let dimensions = graph.shape.dimensions;
    let stored = boxes.locals.iter().filter(|local| local.slot.is_some()).count();
    let carried = boxes.locals.iter().filter(|local| local.slot.is_none() && local.axes != 0).count();
    let parts = [
        boxes.tiling.map(|tiling| format!("tiles of {:?}", &tiling.tile[..dimensions])),
        Some(count(march.loops.len(), "loop") + " a row"),
        (march.jam > 1).then(|| count(march.jam as usize, if dimensions == 3 { "plane" } else { "row" }) + " at once"),
        march.strip.map(|cells| format!("strips of {cells}")),
        graph.period().map(|_| "rows are rings".into()),
        (stored > 0).then(|| count(stored, "value") + " in scratch"),
        (carried > 0).then(|| count(carried, "value") + " carried in registers"),
        (march.prefetch != Prefetch::Off && dimensions > 1).then(|| "prefetch".into()),
        boxes.tiling.is_some_and(|tiling| tiling.streams).then(|| "streaming stores".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
