//! One stage on its own, over any number of patches.

use super::ghosts::Ghosts;
use super::{Call, Phase, Plan, Work};
use crate::graph::{LINE_BYTES, Record};

/// About this many bytes are written before their ghosts are filled.
const CHUNK_BYTES: usize = 32 << 10;
/// A thread's share has about this many pieces or more, so that it can be balanced finely.
const PIECES: usize = 16;

pub(super) fn plan(stage: &[Work], threads: usize) -> Plan {
    let (main, ghosts, scratch) = (&stage[0], Ghosts::new(stage, 0), Ghosts::scratch_bytes(stage));
    let outermost = main.dimensions - 1;
    let written_bytes = main.written_fields.max(1) * main.real_bytes;
    let chunk_bytes = match (threads, stage.len() > 1 && outermost > 0) {
        (1, true) => CHUNK_BYTES,
        (1, false) => i32::MAX as usize,
        _ => (main.cells() * written_bytes / threads / PIECES).clamp(CHUNK_BYTES / 4, CHUNK_BYTES),
    };
    let step = if outermost == 0 { LINE_BYTES / 4 } else { main.tiling.jam as usize };
    let calls_of = |share: Vec<(Record, Record)>| {
        let mut calls = Vec::new();
        for (patch, tile) in
            share.into_iter().flat_map(|(patch, part)| part.tiles(main.tiling.tile).map(move |t| (patch, t)))
        {
            let layer_bytes = tile.cells() / tile.extent(outermost) as usize * written_bytes;
            let layers = (chunk_bytes / layer_bytes).max(1).next_multiple_of(step) as i32;
            for (number, chunk) in tile.cut(outermost, layers).enumerate() {
                calls.push(Call {
                    record: Record { resume: (number > 0 && outermost > 0).into(), ..chunk },
                    work: 0,
                    scratch,
                });
                ghosts.follow(&patch, &chunk, &mut calls);
            }
        }
        calls
    };
    let phases = vec![Phase::elastic(shares(main, threads).into_iter().map(calls_of).collect())];
    Plan { phases, scratch_bytes: scratch + main.tiling.scratch_bytes }
}

/// For each thread, neighbouring parts of the boxes with about as many cells as the others', each with its box.
fn shares(work: &Work, threads: usize) -> Vec<Vec<(Record, Record)>> {
    let total = work.cells();
    let mut shares = vec![Vec::new(); threads];
    let mut before = 0;
    for whole in work.boxes {
        // Along the outermost axis that is long enough for parts to be even.
        let is_long = |&axis: &usize| whole.extent(axis) as usize >= 8 * threads;
        let longest = || (0..work.dimensions).max_by_key(|&axis| whole.extent(axis)).unwrap_or(0);
        let axis = (0..work.dimensions).rfind(is_long).unwrap_or_else(longest);
        let (extent, step) = (whole.extent(axis) as usize, if axis == 0 { LINE_BYTES / 4 } else { 1 });
        let can_cut = axis > 0 || !work.tiling.whole_rows;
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
