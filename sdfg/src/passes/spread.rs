//! Fusion for a device, where each thread has one column of cells and marches along the outermost axis.
//!
//! A value that is needed in later planes waits in a queue of registers. One that is needed in other columns is
//! computed again, passed through work-group memory or, if neither fits, stored by a kernel of its own.

use std::collections::{BTreeMap, BTreeSet};

use patchflux_dsl::{MAX_DIMENSIONS, Offset, Op, Type};
use serde::{Deserialize, Serialize};

use super::{Pipeline, fuse};
use crate::Error;
use crate::graph::{BoxShape, Boxes, Container, Control, Layout, Memlet, Node, Role, Sdfg, X};
use crate::hardware::{Device, GROUP_THREADS};
use crate::stencil::Stencil;

/// How a device's threads come by the values of other columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sharing {
    /// Each computes them again.
    Recomputed,
    /// Through work-group memory. Groups overlap by the halo.
    Tiles,
    /// Through arrays, with a kernel for each map.
    Arrays,
}

/// The most values in a thread's queues. More would leave a GPU too few threads to hide its memory's delay.
const MOST_QUEUED: usize = 48;
/// The most operations in a kernel whose threads a CPU's driver vectorises. A larger one takes it minutes to compile.
const MOST_VECTORISED: usize = 1000;
/// The widest halo that leaves most of a group's threads a cell of their own, in a row and in a plane.
const WIDEST_HALO: [i32; 2] = [16, 4];
/// In additions: the cost of a value's trip to or from memory.
const MEMORY_COST: f64 = 45.0;

pub(super) fn run(graph: &mut Sdfg, pipeline: &Pipeline) -> Result<(), Error> {
    let device = pipeline.device.as_ref().expect("only a device's pipeline has this pass");
    Stencil::rewrite_all(graph, |graph, mut stencil| {
        let all_axes = stencil.all_axes();
        stencil.vertices.iter_mut().filter(|vertex| !vertex.is_leaf()).for_each(|vertex| vertex.axes = all_axes);
        let (dimensions, wanted) = (stencil.dimensions, pipeline.schedule.sharing);
        let mut choices = Vec::new();
        let fused = |stencil: &Stencil, storage_cost, keeps_masks| {
            fused(stencil, pipeline.schedule.storage_cost.unwrap_or(storage_cost), keeps_masks)
        };

        let marched = if dimensions > 1 { 1 << (dimensions - 1) } else { 0 };
        // Where planes are written out, the compiler finds their common loads by itself.
        let recomputed = [(marched, !device.vectorises_threads), (marched, false), (0, false)].into_iter().find_map(
            |(kept, queues)| {
                let boxes = fused(&stencil.unshifted(kept, queues)?, [2.0; MAX_DIMENSIONS], true);
                (Transients::of(&boxes, dimensions).queued() <= MOST_QUEUED).then_some(boxes)
            },
        );
        let size = |boxes: &Boxes| -> usize {
            boxes.body.iter().flat_map(Control::maps).map(|map| map.block.operations()).sum()
        };
        let recomputed =
            recomputed.filter(|boxes| !device.vectorises_threads || wanted.is_some() || size(boxes) <= MOST_VECTORISED);
        choices.extend(recomputed.map(|boxes| (Sharing::Recomputed, cost(&boxes), boxes)));

        // A CPU has no faster memory for a group, and pays dearly for barriers.
        if !device.is_cpu || wanted == Some(Sharing::Tiles) {
            let boxes =
                fused(&stencil, std::array::from_fn(|axis| if marched >> axis == 1 { 2.0 } else { 6.0 }), false);
            let price = Transients::of(&boxes, dimensions).tiled_cost(&boxes, graph.shape, device);
            choices.extend(price.map(|price| (Sharing::Tiles, price, boxes)));
        }

        let boxes = fused(&stencil, [2.0 * MEMORY_COST; MAX_DIMENSIONS], false);
        let reads = boxes.body.iter().flat_map(Control::maps).flat_map(|map| map.block.reads());
        let loads = reads.filter(|memlet| matches!(memlet.container, Container::Local(_))).count() as f64;
        choices.push((Sharing::Arrays, cost(&boxes) + loads + 2.0 * MEMORY_COST * boxes.locals.len() as f64, boxes));

        let rank = |(sharing, price, _): &(Sharing, f64, Boxes)| if Some(*sharing) == wanted { -1.0 } else { *price };
        match choices.into_iter().min_by(|a, b| rank(a).total_cmp(&rank(b))).expect("arrays always serve") {
            (Sharing::Arrays, _, boxes) => apart(graph, boxes),
            (.., boxes) => vec![Control::Boxes(boxes)],
        }
    });
    Ok(())
}

fn fused(stencil: &Stencil, storage_cost: [f64; MAX_DIMENSIONS], keeps_masks: bool) -> Boxes {
    let mut stored = fuse::stored(stencil, storage_cost);
    for (is_stored, vertex) in stored.iter_mut().zip(&stencil.vertices) {
        *is_stored &= keeps_masks || vertex.ty != Type::Bool;
    }
    let Control::Boxes(boxes) = stencil.write_fused(&stored) else { unreachable!("a stencil is a map over boxes") };
    boxes
}

/// A cell's work in additions, if its transients are in registers.
fn cost(boxes: &Boxes) -> f64 {
    let of = |node: &Node| match node {
        Node::Tasklet(Op::Bitcast(_), _) => 0.0,
        Node::Tasklet(op, _) => fuse::cost(*op),
        Node::Read(Memlet { container: Container::Global(_), subscripts }) if !subscripts.is_empty() => 1.0,
        _ => 0.0,
    };
    boxes.body.iter().flat_map(Control::maps).flat_map(|map| &map.block.nodes).map(of).sum()
}

/// How threads read a box's transients.
pub(crate) struct Transients {
    /// For each, how many planes back it is read.
    pub lags: Vec<usize>,
    /// Each transient and lag that is read in other columns.
    pub exchanged: BTreeSet<(usize, usize)>,
    /// The widest halo along each axis.
    pub halo: Offset,
}

impl Transients {
    pub fn of(boxes: &Boxes, dimensions: usize) -> Self {
        let halo = Offset(std::array::from_fn(|axis| boxes.locals.iter().fold(0, |most, t| t.halo[axis].max(most))));
        let mut all = Self { lags: vec![0; boxes.locals.len()], exchanged: BTreeSet::new(), halo };
        for memlet in boxes.body.iter().flat_map(Control::maps).flat_map(|map| map.block.reads()) {
            if let Some((local, lag, across)) = Self::place(memlet, dimensions) {
                all.lags[local] = all.lags[local].max(lag);
                all.exchanged.extend((across != Offset::ZERO).then_some((local, lag)));
            }
        }
        all
    }

    /// The transient that a memlet names, how many planes back, and in which other column.
    pub fn place(memlet: &Memlet, dimensions: usize) -> Option<(usize, usize, Offset)> {
        let Container::Local(local) = memlet.container else { return None };
        let mut offset = memlet.offset((1 << dimensions) - 1)?;
        let lag = if dimensions > 1 { -std::mem::take(&mut offset.0[dimensions - 1]) } else { 0 };
        Some((local, lag as usize, offset))
    }

    fn queued(&self) -> usize {
        self.lags.iter().sum()
    }

    /// A cell's work in overlapping groups, if they fit the device.
    fn tiled_cost(&self, boxes: &Boxes, shape: BoxShape, device: &Device) -> Option<f64> {
        let bytes: usize = self.exchanged.iter().map(|&(local, _)| boxes.locals[local].ty.bytes()).sum();
        let (is_plane, halo) = (shape.dimensions == 3, self.halo);
        let (width, height, rows_lost) = if is_plane { (32, 8, halo[1]) } else { (128, 1, 0) };
        let fits = bytes * GROUP_THREADS as usize <= device.group_bytes
            && device.group_threads >= GROUP_THREADS
            && self.queued() <= MOST_QUEUED
            && halo[0].max(rows_lost) <= WIDEST_HALO[usize::from(is_plane)];
        let threads_a_cell = |cells: i32, threads: i32, lost: i32| {
            (f64::from(cells) / f64::from(threads - lost)).ceil() * f64::from(threads) / f64::from(cells)
        };
        let overlap =
            threads_a_cell(shape.largest[0], width, halo[0]) * threads_a_cell(shape.largest[1], height, rows_lost);
        let waiting = 2.0 * self.exchanged.len() as f64 + 10.0 * boxes.body.len() as f64;
        (fits && !self.exchanged.is_empty()).then(|| overlap * (cost(boxes) + waiting))
    }
}

/// Each map on its own, with the transients as components of workspaces.
fn apart(graph: &mut Sdfg, boxes: Boxes) -> Vec<Control> {
    let (dimensions, halo) = (graph.shape.dimensions, Transients::of(&boxes, graph.shape.dimensions).halo);
    let (mut patches, mut cells, mut ghosts) = (1, graph.shape.largest.map(i64::from), [0; MAX_DIMENSIONS]);
    for extents in graph.globals.iter().filter_map(|global| Some(global.layout()?.extents())) {
        patches = patches.max(extents[0].upper as usize);
        for (axis, extent) in extents.iter().skip(X).take(dimensions).enumerate() {
            (cells[axis], ghosts[axis]) = (cells[axis].max(extent.upper), ghosts[axis].max(-extent.lower as usize));
        }
    }
    let ghosts: Vec<usize> = (0..dimensions).map(|axis| ghosts[axis] + halo[axis] as usize).collect();
    let mut by_type: BTreeMap<Type, Vec<usize>> = BTreeMap::new();
    boxes.locals.iter().enumerate().for_each(|(number, local)| by_type.entry(local.ty).or_default().push(number));
    let mut homes = BTreeMap::new();
    for (ty, locals) in by_type {
        let layout = Layout::field(ty, patches, locals.len(), &cells.map(|n| n as usize)[..dimensions], &ghosts);
        let workspace = graph.declare(&format!("transients{}", graph.globals.len()), ty, Role::Workspace(layout));
        homes.extend(locals.into_iter().zip((0..).map(|component: i64| (workspace, component))));
    }

    let on_its_own = |mut control: Control| {
        let Control::Map(map) = &mut control else { unreachable!("a stencil holds only maps") };
        for node in &mut map.block.nodes {
            let (Node::Read(memlet) | Node::Write(memlet, ..)) = node else { continue };
            if let (Container::Local(local), Some(offset)) = (memlet.container, memlet.offset((1 << dimensions) - 1)) {
                *memlet = Memlet::field(homes[&local].0, homes[&local].1, dimensions, offset);
            }
        }
        Control::Boxes(Boxes { body: vec![control], ..Boxes::default() })
    };
    boxes.body.into_iter().map(on_its_own).collect()
}
