//! Totals and extremes of the evolved variables, worked out on the host.

use std::slice::from_ref;

use patchflux_sdfg::graph::Record;

use super::Simulation;
use super::blocks::Block;
use super::portions::Located;
use crate::Error;
use crate::mesh::{Cover, Place, is_bare};

/// The values that are worked on side by side.
const LANES: usize = 8;

/// Sums over the grid of one evolved variable. They are taken in `f64` and in the grid's order, whatever the run's
/// precision, patches, threads and ranks. On a refined mesh, each place counts once, with its finest cell.
///
/// ```
/// # use patchflux::prelude::*;
/// let problem = Problem::from_law(Mesh::new(&[-1.0], &[1.0], &[2])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
/// let u = &problem.on(BackendKind::Reference).build()?.statistics()?[0];
/// assert_eq!((u.name.as_str(), u.total, u.magnitude, u.rms), ("u", 0.0, 1.0, 0.5));
/// assert_eq!([u.min, u.max], [-0.5, 0.5]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    /// The variable.
    pub name: String,
    /// Its integral.
    pub total: f64,
    /// The integral of its absolute value.
    pub magnitude: f64,
    /// Its root mean square.
    pub rms: f64,
    /// Its smallest value.
    pub min: f64,
    /// Its largest value.
    pub max: f64,
}

fn extremes(values: &[f64]) -> [f64; 2] {
    let (mut low, mut high) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    let mut take = |chunk: &[f64]| {
        for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(chunk) {
            (*low, *high) = (if value < *low { value } else { *low }, if value > *high { value } else { *high });
        }
    };
    // Only a chunk of a known length becomes vectors.
    let (whole, rest) = values.as_chunks::<LANES>();
    whole.iter().for_each(|chunk| take(chunk));
    take(rest);
    [low.into_iter().fold(f64::INFINITY, f64::min), high.into_iter().fold(f64::NEG_INFINITY, f64::max)]
}

/// A sum whose error grows with the logarithm of the number of terms.
pub(crate) fn pairwise<T: Copy>(items: &[T], term: &impl Fn(T) -> f64) -> f64 {
    if items.len() > 16 * LANES {
        let (first, second) = items.split_at((items.len() / 2).next_multiple_of(LANES));
        return pairwise(first, term) + pairwise(second, term);
    }
    let (whole, rest) = items.as_chunks::<LANES>();
    let lanes =
        whole.iter().fold([0.0; LANES], |sums, chunk| std::array::from_fn(|lane| sums[lane] + term(chunk[lane])));
    lanes.into_iter().chain(rest.iter().map(|&item| term(item))).sum()
}

fn block_total(mut block: Block) -> f64 {
    block.weigh();
    block.size() * pairwise(block.values, &|value| value)
}

impl Simulation {
    /// The sums of each field's values, magnitudes and squares, after scaling each value. The first two are weighed by
    /// volume, and all are in units of a base cell's spacings. The smallest and the largest value follow, as they are.
    fn sums(&self, fields: &[Located], scale: f64) -> Result<Vec<[f64; 5]>, Error> {
        let all = self.blocks(fields, |mut block: Block| {
            let (scaled, size) = (|value: f64| value * scale, block.size());
            let (squares, [min, max]) = (pairwise(block.values, &|v| scaled(v).powi(2)), extremes(block.values));
            block.weigh();
            let [sum, magnitude] = [pairwise(block.values, &scaled), pairwise(block.values, &|v| scaled(v).abs())];
            [size * sum, size * magnitude, size * squares, min, max]
        })?;
        let joined = |blocks: Vec<[f64; 5]>| {
            let [sum, magnitude, squares] = [0, 1, 2].map(|which| pairwise(&blocks, &|sums| sums[which]));
            let [min, max] = extremes(&blocks.iter().flat_map(|sums| [sums[3], sums[4]]).collect::<Vec<_>>());
            [sum, magnitude, squares, min, max]
        };
        Ok(all.into_iter().map(joined).collect())
    }

    /// The integral of a field.
    pub(super) fn total(&self, field: &Located) -> Result<f64, Error> {
        Ok(self.engine().problem.mesh.box_volume()
            * pairwise(&self.blocks(from_ref(field), block_total)?[0], &|sum| sum))
    }

    /// Each evolved variable's integral over the cells that are the finest here, and would not be on `other` levels.
    pub(super) fn totals_apart_from(&self, other: &[&Cover]) -> Result<Vec<f64>, Error> {
        let mut totals = vec![0.0; self.engine().problem.evolved_names().len()];
        let own: Vec<&Cover> = self.covers().collect();
        let differs = |level: usize| own.get(level).is_some_and(|own| own.places != other[level].places);
        for level in (0..own.len()).filter(|&level| differs(level) || differs(level + 1)) {
            let (finer, other_finer) = (own.get(level + 1).copied(), other.get(level + 1).copied());
            let apart = |(place, patch): (Place, Record)| -> Vec<Record> {
                let goes = other[level].number(place).is_none();
                let parts = patch.tiles(own[level].mesh.half_patch());
                parts
                    .filter(|part| is_bare(finer, place, part) && (goes || !is_bare(other_finer, place, part)))
                    .collect()
            };
            let patches: Vec<Vec<Record>> = own[level].own().map(apart).collect();
            for (variable, total) in totals.iter_mut().enumerate() {
                let blocks = self.level_blocks(&self.evolved(variable), level, &patches, block_total)?;
                *total += self.engine().problem.mesh.box_volume() * pairwise(&blocks, &|sum| sum);
            }
        }
        Ok(totals)
    }

    fn evolved(&self, variable: usize) -> Located {
        vec![self.engine().blueprint.place_of(variable); self.levels.len()]
    }

    /// The current sums of each evolved variable.
    pub fn statistics(&self) -> Result<Vec<Statistics>, Error> {
        self.check_sound()?;
        let problem = &self.engine().problem;
        let (volume, cells) = (problem.mesh.box_volume(), problem.mesh.cell_count() as f64);
        let variables = problem.method.reported(problem.evolved_names().into_iter().enumerate().collect());
        let fields: Vec<Located> = variables.iter().map(|&(variable, _)| self.evolved(variable)).collect();
        let statistics = |((variable, name), mut sums): (_, [f64; 5])| {
            // Squares leave the range of `f64` long before the values do.
            let (largest, mut scale) = (sums[3].abs().max(sums[4].abs()), 1.0);
            if largest > 0.0 && !(1e-120..1e120).contains(&largest) {
                scale = 2f64.powi(if largest > 1.0 { -700 } else { 700 });
                sums = self.sums(&[self.evolved(variable)], scale)?[0];
            }
            let [sum, magnitude, squares, min, max] = sums;
            let rms = (squares / cells).sqrt() / scale;
            Ok(Statistics { name, total: sum * volume / scale, magnitude: magnitude * volume / scale, rms, min, max })
        };
        variables.into_iter().zip(self.sums(&fields, 1.0)?).map(statistics).collect()
    }
}
