//! The tables that say where every ghost cell's value comes from.
//!
//! Each ghost is traced straight back to an interior cell, or to a ghost that a boundary gives, however many patches
//! and reflections lie between. So corners need no second round, and a halo may be wider than a patch. On a level of a
//! refined mesh that cell may not exist, so there a wall or an outflow takes the patch's own ghosts, in a second round.

use std::array::from_fn;
use std::collections::hash_map::Entry;

use patchflux_dsl::{Footprint, MAX_DIMENSIONS};
use patchflux_sdfg::graph::Record;
use rustc_hash::FxHashMap;

use super::{Cover, Home, Mesh, Moves, Place, padded, product};

/// What lies beyond one side of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Wrap,
    Repeat,
    Mirror,
    Given,
}

/// For each axis, the lower and the upper one.
pub(crate) type Sides = [[Side; 2]; MAX_DIMENSIONS];

/// One rank's ghost boxes of one field. The given ones are filled before any that read them.
#[derive(Default)]
pub(crate) struct Exchange {
    /// For each axis and side, those that its boundary gives.
    pub given: [[Vec<Record>; 2]; MAX_DIMENSIONS],
    /// Those that copy other cells, or their mirror image.
    pub copies: Moves,
    /// On a refined mesh, those that only the level below has.
    pub coarse: Vec<Record>,
    /// There too, those that mirror or repeat their own patch.
    pub mirrors: Vec<Record>,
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

impl Cover {
    /// The ghosts that `footprint` reaches from the interior, or the axis on which a mirror reaches a given boundary.
    pub fn exchange(&self, sides: Sides, footprint: Footprint) -> Result<Exchange, usize> {
        let mut runs: [FxHashMap<usize, Vec<Run>>; MAX_DIMENSIONS] = Default::default();
        let is_reached: [bool; 1 << MAX_DIMENSIONS] = from_fn(|axes| axes != 0 && footprint.crosses(axes as u8));
        let mut exchange = Exchange::default();
        for (place, home, interior) in self.all() {
            for (axis, known) in runs.iter_mut().enumerate() {
                if let Entry::Vacant(new) = known.entry(place[axis]) {
                    new.insert(self.mesh.runs(axis, place[axis], sides[axis], footprint).ok_or(axis)?);
                }
            }
            let runs: [&[Run]; MAX_DIMENSIONS] = from_fn(|axis| &runs[axis][&place[axis]][..]);
            for choice in product(runs.map(<[Run]>::len)) {
                let runs: [Run; MAX_DIMENSIONS] = from_fn(|axis| runs[axis][choice[axis]]);
                if is_reached[(0..MAX_DIMENSIONS).map(|axis| usize::from(runs[axis].is_ghost) << axis).sum::<usize>()] {
                    let ghosts =
                        Record { lower: runs.map(|run| run.lower), upper: runs.map(|run| run.upper), ..interior };
                    self.add_box(&mut exchange, (place, home), ghosts, runs);
                }
            }
        }
        Ok(exchange)
    }

    fn add_box(&self, exchange: &mut Exchange, (place, home): (Place, Home), ghosts: Record, mut runs: [Run; 3]) {
        let (is_own, stay) = (self.is_own(home), |axis: usize| Run { source: place[axis], ..Run::default() });
        // The latest axis wins: a given value stands unless a later axis mirrors or repeats it.
        if let Some((axis, side)) = (0..MAX_DIMENSIONS).rev().find_map(|axis| Some((axis, runs[axis].given?))) {
            if runs[axis + 1..].iter().all(|run| !run.moves) {
                return exchange.given[axis][side].extend(is_own.then_some(ghosts));
            }
            (0..=axis).for_each(|earlier| runs[earlier] = stay(earlier));
        }
        let flips = (0..MAX_DIMENSIONS).map(|axis| i32::from(runs[axis].flips) << axis).sum();
        if self.mesh.level().is_some() && runs.iter().any(|run| run.moves) {
            let size = padded(self.mesh.patch());
            let shift = from_fn(|axis| match runs[axis] {
                Run { moves: true, source, shift, .. } => {
                    shift + (source as i32 - place[axis] as i32) * size[axis] as i32
                }
                _ => 0,
            });
            return exchange.mirrors.extend(is_own.then_some(Record { shift, flips, ..ghosts }));
        }
        match (self.home(runs.map(|run| run.source)), exchange.coarse.last_mut()) {
            (Some(source), _) => {
                let record = Record { shift: runs.map(|run| run.shift), flips, ..ghosts };
                exchange.copies.add(self.ranks[0], source, home, record);
            }
            _ if !is_own => {}
            // Longer rows fill their vectors better.
            (None, Some(last)) if last.along(0, last.upper[0], ghosts.upper[0]) == ghosts => last.upper = ghosts.upper,
            (None, _) => exchange.coarse.push(ghosts),
        }
    }
}

impl Mesh {
    /// The runs of the patches at `place` along `axis`, from the lowest layer up.
    fn runs(&self, axis: usize, place: usize, sides: [Side; 2], footprint: Footprint) -> Option<Vec<Run>> {
        let interior = self.interior(from_fn(|other| if other == axis { place } else { 0 }));
        let (origin, extent) = (interior.origin[axis], interior.upper[axis]);
        let [cells, size] = [&self.cells, &self.patch].map(|counts| padded(counts)[axis] as i32);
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
        runs.sort_by_key(|run| run.lower);
        Some(runs)
    }
}
