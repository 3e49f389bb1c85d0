//! One stage on its own, over any number of patches.

use super::ghosts::Ghosts;
use super::{Call, Phase, Plan, Work};
use crate::graph::{LINE_BYTES, Record};

/// About this many bytes are written before their ghosts are filled.
const CHUNK_BYTES: usize = 32 << 10;
/// The same among several patches, whose ghosts go to lines that no cache holds, and are best filled many at a time.
const PATCH_CHUNK_BYTES: usize = 256 << 10;
/// A thread's share has about this many pieces or more, so that it can be balanced finely.
const PIECES: usize = 16;

pub(super) fn plan(stage: &[Work], threads: usize) -> Plan {
    let (main, ghosts, scratch) = (&stage[0], Ghosts::new(stage, 0), Ghosts::scratch_bytes(stage));
    let (outermost, kept) = (main.dimensions - 1, scratch + main.tiling.scratch_bytes);
    let written_bytes = main.written_fields.max(1) * main.real_bytes;
    let most = if main.boxes.len() > 1 { PATCH_CHUNK_BYTES } else { CHUNK_BYTES };
    let chunk_bytes = match (threads, stage.len() > 1 && outermost > 0) {
        (1, true) => most,
        (1, false) => i32::MAX as usize,
        _ => (main.cells * written_bytes / threads / PIECES).clamp(CHUNK_BYTES / 4, most),
    };
    let step = if outermost == 0 { LINE_BYTES / 4 } else { main.tiling.jam as usize };
    let mut calls = Vec::with_capacity(stage.iter().map(|work| work.boxes.len()).sum::<usize>() + threads);
    let mut edges = vec![0];
    share_out(main, threads, |thread, place, mut part| {
        if main.tiling.fetches_patch {
            part.source = main.boxes.get(place + 1).unwrap_or(&part).patch;
        }
        edges.resize(thread + 1, calls.len());
        let mut add = |record: Record| {
            calls.push(Call { record, work: 0, scratch });
            ghosts.follow(place, &record, kept, &mut calls);
        };
        if part.fits(main.tiling.tile) && part.cells() * written_bytes <= chunk_bytes {
            return add(part);
        }
        for tile in part.tiles(main.tiling.tile) {
            let layer_bytes = tile.cells() / tile.extent(outermost) as usize * written_bytes;
            let layers = (chunk_bytes / layer_bytes).max(1).next_multiple_of(step) as i32;
            for (number, chunk) in tile.cut(outermost, layers).enumerate() {
                add(Record { resume: (number > 0 && outermost > 0).into(), ..chunk });
            }
        }
    });
    edges.push(calls.len());
    Plan { phases: vec![Phase::elastic(calls, edges)], scratch_bytes: kept + ghosts.kept_bytes() }
}

/// Gives each thread in turn neighbouring parts of the boxes, with about as many cells as the others'. `visit` is
/// told the thread, the box's place in its table, and the part.
fn share_out(work: &Work, threads: usize, mut visit: impl FnMut(usize, usize, Record)) {
    let cells_before = |thread: usize| work.cells * thread / threads;
    let (mut before, mut thread, mut end) = (0, 0, cells_before(1));
    for (place, whole) in work.boxes.iter().enumerate() {
        let (start, cells) = (before, whole.cells());
        before += cells;
        if before <= end {
            visit(thread, place, *whole);
            continue;
        }
        // Along the outermost axis that is long enough for parts to be even.
        let is_long = |&axis: &usize| whole.extent(axis) as usize >= 8 * threads;
        let longest = || (0..work.dimensions).max_by_key(|&axis| whole.extent(axis)).unwrap_or(0);
        let axis = (0..work.dimensions).rfind(is_long).unwrap_or_else(longest);
        let (extent, step) = (whole.extent(axis) as usize, if axis == 0 { LINE_BYTES / 4 } else { 1 });
        let can_cut = axis > 0 || !work.tiling.whole_rows;
        let mut lower = whole.lower[axis];
        loop {
            let layers = end.saturating_sub(start) / (cells / extent);
            let layers = if can_cut { layers.next_multiple_of(step) } else { (2 * layers / extent).min(1) * extent };
            let upper = whole.lower[axis] + layers.min(extent) as i32;
            if lower < upper {
                visit(thread, place, whole.along(axis, lower, upper));
            }
            if before <= end {
                break;
            }
            (lower, thread, end) = (upper, thread + 1, cells_before(thread + 2));
        }
    }
}
