//! The order in which a CPU's threads take the tiles of a stage.
//!
//! Each thread takes a tile through all its maps, and fills the ghosts that copy from it while it is still in cache.

use std::array::from_fn;

use patchflux_dsl::MAX_DIMENSIONS;
use rustc_hash::FxHashMap;

use crate::graph::{Container, Control, LINE_BYTES, Record, Sdfg, accesses};

/// Below this much work for each, in operations on cells, waking another thread costs more than it saves.
const SMALLEST_SHARE: usize = 400_000;
/// The bytes that are written before their ghosts are filled.
const CHUNK_BYTES: usize = 64 << 10;

/// One closure over a table of boxes, as the planner sees it.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    boxes: &'a [Record],
    dimensions: usize,
    /// The largest box that one call may be given.
    tile: [i32; MAX_DIMENSIONS],
    /// Whether the closure has the length of the rows baked in.
    whole_rows: bool,
    /// The nodes that are evaluated for one cell.
    cost: usize,
    /// The bytes that are written for one cell.
    written_bytes: usize,
}

impl<'a> Work<'a> {
    /// The closure with this number in a scheduled graph, over `boxes`.
    pub fn of(graph: &Sdfg, closure: usize, boxes: &'a [Record]) -> Self {
        fn nodes(body: &[Control]) -> usize {
            let own = |control: &Control| control.maps().iter().map(|map| map.block.nodes.len()).sum::<usize>();
            body.iter()
                .map(|control| own(control) + control.bodies().into_iter().map(|b| nodes(b)).sum::<usize>())
                .sum()
        }
        let body = &graph.body[closure..=closure];
        let tile = match &body[0] {
            Control::Closure(closure) => closure.tiling().map_or(graph.shape.largest, |tiling| tiling.tile),
            _ => graph.shape.largest,
        };
        let mut written_bytes = 0;
        accesses(body, &mut |access| match access.memlet.container {
            Container::Global(global) if access.writes => {
                written_bytes += graph.globals[global].layout().map_or(0, |l| l.ty().bytes())
            }
            _ => {}
        });
        let whole_rows = graph.shape.baked_row(tile).is_some();
        Self { boxes, dimensions: graph.shape.dimensions, tile, whole_rows, cost: nodes(body), written_bytes }
    }
}

/// One call of a closure.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The box.
    pub record: Record,
    /// Which [`Work`] it is of.
    pub work: u32,
}

/// Phases that follow one another, each with a list of calls for every thread that takes part.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Indexed by phase, then by thread.
    pub phases: Vec<Vec<Vec<Call>>>,
}

impl Plan {
    /// The most threads that take part in a phase.
    pub fn threads(&self) -> usize {
        self.phases.iter().map(Vec::len).max().unwrap_or(1)
    }

    /// The plan for `works[0]`, followed by the others as its ghosts (see [`Stage`](super::Stage)).
    pub fn for_stage(works: &[Work], threads: usize) -> Self {
        let (main, ghosts) = (&works[0], Ghosts::new(works));
        let cells: usize = main.boxes.iter().map(Record::cells).sum();
        let threads = threads.min(cells.saturating_mul(main.cost) / SMALLEST_SHARE).max(1);
        let outermost = main.dimensions - 1;
        let calls_of = |share: Vec<(Record, Record)>| {
            let mut calls = Vec::new();
            for (patch, part) in share {
                for tile in part.tiles(main.tile) {
                    let layer_bytes = tile.cells() / tile.extent(outermost) as usize * main.written_bytes.max(1);
                    let layers = if works.len() > 1 && outermost > 0 {
                        (CHUNK_BYTES / layer_bytes).max(1).next_multiple_of(4)
                    } else {
                        usize::MAX
                    };
                    for (number, chunk) in tile.cut(outermost, layers.min(i32::MAX as usize) as i32).enumerate() {
                        calls.push(Call { record: Record { resume: (number > 0).into(), ..chunk }, work: 0 });
                        ghosts.follow(&patch, &chunk, &mut calls);
                    }
                }
            }
            calls
        };
        Self { phases: vec![shares(main, threads).into_iter().map(calls_of).collect()] }
    }
}

/// For each thread, neighbouring parts of the boxes with about as many cells as the others', each with its box.
fn shares(work: &Work, threads: usize) -> Vec<Vec<(Record, Record)>> {
    let total: usize = work.boxes.iter().map(Record::cells).sum();
    let mut shares = vec![Vec::new(); threads];
    let mut before = 0;
    for whole in work.boxes {
        // Along the outermost axis that is long enough for parts to be even.
        let is_long = |&axis: &usize| whole.extent(axis) as usize >= 8 * threads;
        let longest = || (0..work.dimensions).max_by_key(|&axis| whole.extent(axis)).unwrap_or(0);
        let axis = (0..work.dimensions).rfind(is_long).unwrap_or_else(longest);
        let (extent, step) = (whole.extent(axis) as usize, if axis == 0 { LINE_BYTES / 4 } else { 1 });
        let can_cut = axis > 0 || !work.whole_rows;
        let edge = |thread: usize| {
            let layers = (total * thread / threads).saturating_sub(before) / (whole.cells() / extent);
            let layers = if can_cut { layers.next_multiple_of(step) } else { (2 * layers / extent).min(1) * extent };
            whole.lower[axis] + layers.min(extent) as i32
        };
        for (thread, share) in shares.iter_mut().enumerate().filter(|(thread, _)| edge(*thread) < edge(thread + 1)) {
            share.push((*whole, whole.along(axis, edge(thread), edge(thread + 1))));
        }
        before += whole.cells();
    }
    shares
}

/// A stage's ghost boxes, by the patch that they come from.
pub(super) struct Ghosts {
    by_source: FxHashMap<i32, Vec<(Call, [i32; MAX_DIMENSIONS])>>,
}

impl Ghosts {
    fn new(works: &[Work]) -> Self {
        let mut by_source: FxHashMap<i32, Vec<_>> = FxHashMap::default();
        for (work, ghosts) in (0..).zip(works).skip(1) {
            for &record in ghosts.boxes {
                by_source.entry(record.source).or_default().push((Call { record, work }, ghosts.tile));
            }
        }
        Self { by_source }
    }

    /// Adds the calls for the ghosts whose nearest cell of `patch` lies in `done`.
    fn follow(&self, patch: &Record, done: &Record, calls: &mut Vec<Call>) {
        for &(Call { record, work }, tile) in self.by_source.get(&patch.patch).into_iter().flatten() {
            let lower = from_fn(|axis| match done.lower[axis] {
                edge if edge == patch.lower[axis] => record.lower[axis],
                edge => record.lower[axis].max(edge - record.shift[axis]),
            });
            let upper = from_fn(|axis| match done.upper[axis] {
                edge if edge == patch.upper[axis] => record.upper[axis],
                edge => record.upper[axis].min(edge - record.shift[axis]),
            });
            calls.extend(Record { lower, upper, ..record }.tiles(tile).map(|record| Call { record, work }));
        }
    }
}
