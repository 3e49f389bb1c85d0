//! The tables that say where every ghost cell's value comes from.
//!
//! Each ghost is traced straight back to an interior cell, or to a ghost that a boundary gives, however many patches
//! and reflections lie between. So corners need no second round, and a halo may be wider than a patch.

use std::array::from_fn;

use patchflux_dsl::{Footprint, MAX_DIMENSIONS};
use patchflux_sdfg::graph::Record;

use super::Mesh;

/// What lies beyond one side of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Wrap,
    Repeat,
    Mirror,
    Given,
}

/// The ghost boxes of one field. The given ones are filled first.
#[derive(Default)]
pub(crate) struct Exchange {
    /// For each axis and side, those that its boundary gives.
    pub given: [[Vec<Record>; 2]; MAX_DIMENSIONS],
    /// Those that copy other cells, or their mirror image.
    pub copies: Vec<Record>,
}

/// Neighbouring layers of a patch, along one axis, that come from neighbouring layers of one patch.
#[derive(Clone, Copy, Default, PartialEq)]
struct Run {
    lower: i32,
    upper: i32,
    is_ghost: bool,
    /// The side whose boundary gives these layers.
    given: Option<usize>,
    /// The source patch's place along the axis.
    source: usize,
    shift: i32,
    flips: bool,
    /// Whether the source lies at another coordinate, even on a periodic axis.
    moves: bool,
}

impl Mesh {
    /// The ghosts that `footprint` reaches from the interior, or the axis on which a mirror reaches a given boundary.
    pub(crate) fn exchange(&self, sides: [[Side; 2]; MAX_DIMENSIONS], footprint: Footprint) -> Result<Exchange, usize> {
        let mut runs: [Vec<Vec<Run>>; MAX_DIMENSIONS] = Default::default();
        for (axis, count) in self.patches_along().into_iter().enumerate() {
            runs[axis] = (0..count)
                .map(|place| self.runs(axis, place, sides[axis], footprint).ok_or(axis))
                .collect::<Result<_, _>>()?;
        }
        let mut exchange = Exchange::default();
        for place in product(runs.each_ref().map(Vec::len)) {
            let runs: [&[Run]; MAX_DIMENSIONS] = from_fn(|axis| &runs[axis][place[axis]][..]);
            for choice in product(runs.map(<[Run]>::len)) {
                let runs: [Run; MAX_DIMENSIONS] = from_fn(|axis| runs[axis][choice[axis]]);
                let crossed: u8 = (0..MAX_DIMENSIONS).map(|axis| u8::from(runs[axis].is_ghost) << axis).sum();
                if crossed != 0 && footprint.crosses(crossed) {
                    self.add_box(&mut exchange, place, runs);
                }
            }
        }
        Ok(exchange)
    }

    fn add_box(&self, exchange: &mut Exchange, place: [usize; MAX_DIMENSIONS], mut runs: [Run; MAX_DIMENSIONS]) {
        let ghosts =
            Record { lower: runs.map(|run| run.lower), upper: runs.map(|run| run.upper), ..self.interior(place) };
        // The latest axis wins: a given value stands unless a later axis mirrors or repeats it.
        if let Some((axis, side)) = (0..MAX_DIMENSIONS).rev().find_map(|axis| Some((axis, runs[axis].given?))) {
            if runs[axis + 1..].iter().all(|run| !run.moves) {
                return exchange.given[axis][side].push(ghosts);
            }
            (0..=axis).for_each(|earlier| runs[earlier] = Run { source: place[earlier], ..Run::default() });
        }
        let flips = (0..MAX_DIMENSIONS).map(|axis| i32::from(runs[axis].flips) << axis).sum();
        let source = self.interior(runs.map(|run| run.source)).patch;
        exchange.copies.push(Record { source, shift: runs.map(|run| run.shift), flips, ..ghosts });
    }

    /// The runs of the patches at `place` along `axis`.
    fn runs(&self, axis: usize, place: usize, sides: [Side; 2], footprint: Footprint) -> Option<Vec<Run>> {
        let interior = self.interior(from_fn(|other| if other == axis { place } else { 0 }));
        let (origin, extent) = (interior.origin[axis], interior.upper[axis]);
        let [cells, size] = [&self.cells, &self.patch].map(|counts| super::padded(counts)[axis] as i32);
        let mut runs = vec![Run { upper: extent, source: place, ..Run::default() }];
        for layer in (footprint.reach.lower[axis]..0).chain(extent..extent + footprint.reach.upper[axis]) {
            let mut run = Run { lower: layer, upper: layer + 1, is_ghost: true, ..Run::default() };
            let mut cell = origin + layer;
            while !(0..cells).contains(&cell) && run.given.is_none() {
                let side = usize::from(cell > 0);
                match sides[side] {
                    Side::Wrap => cell = cell.rem_euclid(cells),
                    Side::Repeat => (cell, run.moves) = (cell.clamp(0, cells - 1), true),
                    Side::Mirror => {
                        (cell, run.moves, run.flips) = ([-1, cells - 1 + cells][side] - cell, true, !run.flips)
                    }
                    Side::Given if run.moves => return None,
                    Side::Given => run.given = Some(side),
                }
            }
            if run.given.is_none() {
                (run.source, run.shift) = ((cell / size) as usize, cell % size - layer);
            }
            match runs.last_mut() {
                Some(last) if Run { lower: last.upper, upper: last.upper + 1, ..*last } == run => last.upper += 1,
                _ => runs.push(run),
            }
        }
        Some(runs)
    }
}

/// Every triple of numbers below `counts`, the first fastest.
fn product(counts: [usize; MAX_DIMENSIONS]) -> impl Iterator<Item = [usize; MAX_DIMENSIONS]> {
    (0..counts[2]).flat_map(move |z| (0..counts[1]).flat_map(move |y| (0..counts[0]).map(move |x| [x, y, z])))
}
