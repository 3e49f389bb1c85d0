//! Finds the ghosts that can be filled once a box is done.

use std::array::from_fn;

use rustc_hash::FxHashMap;

use super::{Call, Work};
use crate::graph::Record;

/// A stage's ghost boxes, by the patch that they come from.
pub(super) struct Ghosts<'a> {
    stage: &'a [Work<'a>],
    /// The number of the stage's first work.
    first: usize,
    /// Each ghost box with its work's place in the stage, in the order of their sources among the stage's boxes.
    sorted: Vec<(&'a Record, usize)>,
    /// For each of those boxes, where its ghosts start, and then where the last one's end.
    starts: Vec<usize>,
}

impl<'a> Ghosts<'a> {
    /// The ghosts of `stage`, whose works are numbered from `first`. They use the start of the scratch.
    pub fn new(stage: &'a [Work<'a>], first: usize) -> Self {
        let all =
            || (1..).zip(&stage[1..]).flat_map(|(work, ghosts)| ghosts.boxes.iter().map(move |record| (record, work)));
        let Some(any) = all().next() else { return Self { stage, first, sorted: Vec::new(), starts: Vec::new() } };
        let places: FxHashMap<i32, u32> = stage[0].boxes.iter().map(|record| record.patch).zip(0..).collect();
        let sources: Vec<u32> = all().map(|(record, _)| places[&record.source]).collect();
        // A counting sort, which keeps the order of one source's ghosts.
        let mut starts = vec![0; stage[0].boxes.len() + 2];
        sources.iter().for_each(|&source| starts[source as usize + 2] += 1);
        (1..starts.len()).for_each(|place| starts[place] += starts[place - 1]);
        let mut sorted = vec![any; sources.len()];
        for (ghosts, source) in all().zip(sources) {
            let next = &mut starts[source as usize + 1];
            sorted[*next] = ghosts;
            *next += 1;
        }
        Self { stage, first, sorted, starts }
    }

    /// The scratch that any of a stage's ghosts need.
    pub fn scratch_bytes(stage: &[Work]) -> usize {
        stage[1..].iter().map(|work| work.tiling.scratch_bytes).max().unwrap_or(0)
    }

    /// Adds the calls for the ghosts whose nearest cell of the stage's box at this `place` lies in `done`.
    pub fn follow(&self, place: usize, done: &Record, calls: &mut Vec<Call>) {
        let (patch, Some(&[start, end])) = (&self.stage[0].boxes[place], self.starts.get(place..place + 2)) else {
            return;
        };
        let is_whole = (done.lower, done.upper) == (patch.lower, patch.upper);
        for &(record, work) in &self.sorted[start..end] {
            let (tile, call) =
                (self.stage[work].tiling.tile, |record| Call { record, work: self.first + work, scratch: 0 });
            if is_whole && record.fits(tile) {
                calls.push(call(*record));
                continue;
            }
            let lower = from_fn(|axis| match done.lower[axis] {
                edge if edge == patch.lower[axis] => record.lower[axis],
                edge => record.lower[axis].max(edge - record.shift[axis]),
            });
            let upper = from_fn(|axis| match done.upper[axis] {
                edge if edge == patch.upper[axis] => record.upper[axis],
                edge => record.upper[axis].min(edge - record.shift[axis]),
            });
            let part = Record { lower, upper, ..*record };
            if part.cells() > 0 {
                calls.extend(part.tiles(tile).map(call));
            }
        }
    }
}
