//! Finds the ghosts that can be filled once a box is done.

use std::array::from_fn;

use patchflux_dsl::MAX_DIMENSIONS;
use rustc_hash::FxHashMap;

use super::{Call, Work};
use crate::graph::Record;

/// A stage's ghost boxes, by the patch that they come from.
pub(super) struct Ghosts {
    by_source: FxHashMap<i32, Vec<(Call, [i32; MAX_DIMENSIONS])>>,
}

impl Ghosts {
    /// The ghosts of `stage`, whose works are numbered from `first`. They use the start of the scratch.
    pub fn new(stage: &[Work], first: usize) -> Self {
        let mut by_source: FxHashMap<i32, Vec<_>> = FxHashMap::default();
        for (work, ghosts) in (first..).zip(stage).skip(1) {
            for &record in ghosts.boxes {
                by_source
                    .entry(record.source)
                    .or_default()
                    .push((Call { record, work, scratch: 0 }, ghosts.tiling.tile));
            }
        }
        Self { by_source }
    }

    /// The scratch that any of a stage's ghosts need.
    pub fn scratch_bytes(stage: &[Work]) -> usize {
        stage[1..].iter().map(|work| work.tiling.scratch_bytes).max().unwrap_or(0)
    }

    /// Adds the calls for the ghosts whose nearest cell of `patch` lies in `done`.
    pub fn follow(&self, patch: &Record, done: &Record, calls: &mut Vec<Call>) {
        for &(call @ Call { record, .. }, tile) in self.by_source.get(&patch.patch).into_iter().flatten() {
            let lower = from_fn(|axis| match done.lower[axis] {
                edge if edge == patch.lower[axis] => record.lower[axis],
                edge => record.lower[axis].max(edge - record.shift[axis]),
            });
            let upper = from_fn(|axis| match done.upper[axis] {
                edge if edge == patch.upper[axis] => record.upper[axis],
                edge => record.upper[axis].min(edge - record.shift[axis]),
            });
            let part = Record { lower, upper, ..record };
            if part.cells() > 0 {
                calls.extend(part.tiles(tile).map(|record| Call { record, ..call }));
            }
        }
    }
}
