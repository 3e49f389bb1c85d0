//! Finds the ghosts that can be filled once a box is done.

use std::array::from_fn;

use rustc_hash::FxHashMap;

use super::{Call, Work};
use crate::graph::{Record, Tiling};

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
    /// The ghosts of `stage`, whose works are numbered from `first`. Most use the start of the scratch.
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

    /// The scratch that one box's ghosts keep from call to call, so that their marches can resume.
    pub fn kept_bytes(&self) -> usize {
        let of_box = |ends: &[usize]| self.sorted[ends[0]..ends[1]].iter().map(|&(_, work)| self.kept(work)).sum();
        self.starts.windows(2).map(of_box).max().unwrap_or(0)
    }

    fn kept(&self, work: usize) -> usize {
        if self.stage[work].resumes { self.stage[work].tiling.scratch_bytes } else { 0 }
    }

    /// Adds the calls for the ghosts whose nearest cell of the stage's box at this `place` lies in `done`.
    /// Their [`Ghosts::kept_bytes`] start at the byte `kept`, and hold for as long as the marches on `done` resume.
    pub fn follow(&self, place: usize, done: &Record, mut kept: usize, calls: &mut Vec<Call>) {
        let (patch, Some(&[start, end])) = (&self.stage[0].boxes[place], self.starts.get(place..place + 2)) else {
            return;
        };
        let is_whole = (done.lower, done.upper) == (patch.lower, patch.upper);
        for &(record, work) in &self.sorted[start..end] {
            let Work { tiling: Tiling { tile, .. }, resumes, dimensions, .. } = self.stage[work];
            let scratch = if resumes { kept } else { 0 };
            let call = |record| Call { record, work: self.first + work, scratch };
            kept += self.kept(work);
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
                let goes_on = done.resume == 1 && lower[dimensions - 1] > record.lower[dimensions - 1];
                let resume = (resumes && goes_on && (0..dimensions - 1).all(|a| part.extent(a) <= tile[a])).into();
                calls.extend(part.tiles(tile).map(|record| call(Record { resume, ..record })));
            }
        }
    }
}
