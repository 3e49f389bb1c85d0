//! Cuts a launch's boxes into one tile for each group, and those into as few dispatches as the device allows.

use std::ops::Range;
use std::sync::{Arc, Weak};

use patchflux_dsl::MAX_DIMENSIONS;
use rustc_hash::FxHashSet;

use super::{Device, GROUP_THREADS};
use crate::Error;
use crate::graph::{Container, Index, Record, Sdfg, accesses};
use crate::loops::threads::{Data, Spread, Step};
use crate::plan::Sweep;
use crate::runtime::{Stage, lookup, symbol_bounds};

/// A window starts at a multiple of this.
const WINDOW_ALIGNMENT: usize = 256;
/// Bounds the memory for threads' shares of reductions.
const MOST_SHARES: usize = 1 << 22;
/// A GPU needs about this many groups to be busy.
const FEWEST_GROUPS: usize = 1024;

/// How many steps are queued at once, and the shapes of group that are worth trying, the likeliest first.
pub(super) fn candidates(device: &Device, stages: &[Stage]) -> Vec<Sweep> {
    let cells: usize = stages[0].work.boxes.iter().map(Record::cells).sum();
    // Enough to hide the wait, and few enough to show progress.
    let steps = ((1 << 28) / cells.max(1)).clamp(8, 64).next_power_of_two();
    let shapes: &[[i32; 3]] = match (device.vectorises_threads, stages[0].work.kernel.graph().shape.dimensions) {
        (true, _) => &[[512, 8, 32], [128, 8, 32], [512, 2, 32]],
        (false, 1) => &[[256, 1, 1], [128, 1, 1]],
        (false, 2) => &[[128, 1, 32], [256, 1, 64], [64, 1, 16], [256, 1, 8]],
        (false, _) => &[[32, 8, 32], [64, 4, 64], [32, 4, 32], [16, 16, 32], [128, 2, 16], [32, 8, 8]],
    };
    shapes.iter().map(|&tile| Sweep { stages: steps * stages.len(), tile }).collect()
}

/// A routine's tiles for one table of boxes.
pub(super) struct Table<M> {
    pub memory: Arc<M>,
    pub shape: [i32; 2],
    pub parts: Vec<Part>,
}

/// The tables that have been uploaded, for as long as their boxes live. Each has its step, the shape that was wanted,
/// and the globals that it has windows on.
pub(super) type Tables<M> = Vec<(Weak<[Record]>, (usize, [i32; MAX_DIMENSIONS], Vec<usize>), Arc<Table<M>>)>;

/// The tiles of one dispatch.
pub(super) struct Part {
    pub tiles: Range<usize>,
    /// For each binding, the bytes that they use of it, if it is an array that is too large to be bound whole.
    pub windows: Vec<Option<Range<usize>>>,
}

/// A graph, one of its closures, and the globals whose buffers are too large to be bound whole.
type Subject<'a> = (&'a Sdfg, usize, &'a [usize]);

/// The shape of a group, each group's tile, and the dispatches.
type Cut = ([i32; 2], Vec<Record>, Vec<Part>);

pub(super) fn cut(
    (graph, closure, windowed): Subject,
    step: &Step,
    device: &Device,
    boxes: &[Record],
    wanted: [i32; MAX_DIMENSIONS],
) -> Result<Cut, Error> {
    let (shape, mut size) = shapes(graph, step, device, boxes, wanted);
    let outermost = graph.shape.dimensions - 1;
    loop {
        let mut tiles = Vec::with_capacity(boxes.len());
        boxes.iter().for_each(|&whole| add_tiles(&mut tiles, whole, step, device, size));
        if step.routine.spread == Spread::Cells && device.vectorises_threads {
            // Each core then fills the ghosts of the planes that are in its own cache.
            tiles.sort_by_key(|tile| (tile.patch, tile.lower[outermost]));
        }
        let shares = step.routine.reductions.len() * (shape[0] * shape[1]) as usize;
        let room = device.binding_bytes.map_or(MOST_SHARES, |bytes| MOST_SHARES.min(bytes / 32));
        let most_groups = device.most_groups.min((room / shares.max(1)).max(1));
        if let Some(parts) = parts((graph, closure, windowed), step, device, &tiles, most_groups) {
            return Ok((shape, tiles, parts));
        }
        let Some(axis) = (0..=outermost).rfind(|&axis| size[axis] > 1 && axis > 0) else {
            let (name, limit) = (&device.name, device.binding_bytes.unwrap_or(0) >> 20);
            return Err(Error::Unavailable(format!(
                "the device `{name}` sees {limit} MiB of an array at a time, less than the layers that one cell needs; \
                 set `domain.patch` to use smaller patches"
            )));
        };
        size[axis] /= 2;
    }
}

/// The threads of a group, and the cells of its tile.
fn shapes(
    graph: &Sdfg,
    step: &Step,
    device: &Device,
    boxes: &[Record],
    wanted: [i32; MAX_DIMENSIONS],
) -> ([i32; 2], [i32; MAX_DIMENSIONS]) {
    let Spread::Columns { overlap, depth } = step.routine.spread else {
        return (
            [GROUP_THREADS.min(device.group_threads), 1],
            [GROUP_THREADS.min(device.group_threads); MAX_DIMENSIONS],
        );
    };
    let (dimensions, has_memory) = (graph.shape.dimensions, !step.routine.group_arrays.is_empty());
    let most = if has_memory { GROUP_THREADS } else { device.group_threads };
    let extent = |axis: usize| boxes.iter().map(|record| record.extent(axis)).max().unwrap_or(1) + step.extension[axis];
    // Tiles of one size, so that the last does not leave most of its threads idle.
    let even = |axis: usize, threads: i32, multiple: i32| {
        let cells = (threads - overlap[axis]).max(1) as u32;
        let cells = (extent(axis) as u32).div_ceil((extent(axis) as u32).div_ceil(cells));
        ((cells + overlap[axis] as u32).next_multiple_of(multiple as u32) as i32).min(threads)
    };
    let rows_needed = if dimensions == 3 { 2 * overlap[1] } else { 0 }.max(1);
    let width = even(0, wanted[0].max(2 * overlap[0]).clamp(1, most / rows_needed), if device.is_cpu { 8 } else { 16 });
    let rows = wanted[0].saturating_mul(wanted[1]).min(most) / width;
    let height = if dimensions == 3 { even(1, rows.max(rows_needed), 1) } else { 1 };

    let mut size = [width - overlap[0], height - overlap[1], 1];
    if dimensions > 1 {
        let groups = |size: [i32; 3]| -> usize {
            let along = |record: &Record, axis: usize| (record.extent(axis) as usize).div_ceil(size[axis] as usize);
            boxes.iter().map(|record| (0..MAX_DIMENSIONS).map(|axis| along(record, axis)).product::<usize>()).sum()
        };
        size[dimensions - 1] = depth.unwrap_or(wanted[2].clamp(1, 1 << 12));
        while depth.is_none() && !device.is_cpu && size[dimensions - 1] > 4 && groups(size) < FEWEST_GROUPS {
            size[dimensions - 1] /= 2;
        }
    }
    ([width, height], size)
}

fn add_tiles(
    tiles: &mut Vec<Record>,
    mut whole: Record,
    step: &Step,
    device: &Device,
    mut size: [i32; MAX_DIMENSIONS],
) {
    whole.lower = std::array::from_fn(|axis| whole.lower[axis] - step.extension[axis]);
    if step.routine.spread == Spread::Cells {
        let mut threads = size[0];
        for (axis, size) in size.iter_mut().enumerate() {
            *size = threads.min(whole.extent(axis)).min(*size);
            threads /= *size;
        }
    }
    if whole.fits(size) {
        tiles.push(whole);
    } else if device.is_cpu && device.binding_bytes.is_none() {
        // A core takes one group after another, and finds the last one's planes in its cache.
        tiles.extend(whole.cut(1, size[1]).flat_map(|slab| slab.tiles(size)));
    } else {
        tiles.extend(whole.tiles(size));
    }
}

/// The dispatches, unless one tile alone needs a larger window than the device has.
fn parts(
    (graph, closure, windowed): Subject,
    step: &Step,
    device: &Device,
    tiles: &[Record],
    most_groups: usize,
) -> Option<Vec<Part>> {
    let limit = device.binding_bytes.unwrap_or(usize::MAX);
    // For each binding of an array that is too large: the size of an element, and its addresses with their ranges.
    let uses = |binding: &crate::loops::Binding| {
        let Data::Array(global, ref first) = binding.data else { return None };
        let layout = graph.globals[global].layout().filter(|_| windowed.contains(&global))?;
        let mut addresses: FxHashSet<(Vec<crate::graph::Range>, Index)> = FxHashSet::default();
        accesses(&graph.body[closure..=closure], &mut |access| {
            let (memlet, ranges) = (access.memlet, access.ranges.iter().map(|&range| range.clone()));
            if memlet.container == Container::Global(global) && first.iter().all(|first| *first == memlet.subscripts[0])
            {
                addresses.insert((ranges.collect(), layout.address(&memlet.subscripts)));
            }
        });
        Some((layout.ty().bytes(), addresses))
    };
    let uses: Vec<_> = step.routine.bindings.iter().map(uses).collect();
    if uses.iter().all(Option::is_none) {
        let part = |first| Part { tiles: first..tiles.len().min(first + most_groups), windows: vec![None; uses.len()] };
        return Some((0..tiles.len()).step_by(most_groups).map(part).collect());
    }
    let window = |tile: &Record, (element, addresses): &(usize, FxHashSet<(Vec<crate::graph::Range>, Index)>)| {
        // The graph's ranges start below the box by themselves.
        let tile = Record { lower: std::array::from_fn(|axis| tile.lower[axis] + step.extension[axis]), ..*tile };
        let bounds = addresses.iter().filter_map(|(ranges, address)| {
            let symbols = symbol_bounds(ranges, &tile)?;
            Some(address.bounds(&|symbol| lookup(&symbols, symbol), &|column| tile.get(column)))
        });
        let [lowest, highest] = bounds.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
        lowest as usize * element / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT..(highest as usize + 1) * element
    };
    let fit = |windows: &[Option<Range<usize>>]| windows.iter().flatten().all(|window| window.len() <= limit);

    let mut parts: Vec<Part> = Vec::new();
    for (number, tile) in tiles.iter().enumerate() {
        let own: Vec<_> = uses.iter().map(|uses| uses.as_ref().map(|uses| window(tile, uses))).collect();
        let hull = |(a, b): (&Option<Range<usize>>, &Option<Range<usize>>)| {
            a.as_ref().zip(b.as_ref()).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end))
        };
        let last = parts.last_mut().filter(|part| part.tiles.len() < most_groups);
        match last.map(|part| (part.windows.iter().zip(&own).map(hull).collect::<Vec<_>>(), part)) {
            Some((windows, part)) if fit(&windows) => *part = Part { tiles: part.tiles.start..number + 1, windows },
            _ => parts.push(Part { tiles: number..number + 1, windows: fit(&own).then_some(own)? }),
        }
    }
    Some(parts)
}
