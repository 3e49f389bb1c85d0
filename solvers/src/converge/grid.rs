//! One variable on one grid: its norms, and its values at another grid's places.

use patchflux_dsl::Offset;
use serde::Serialize;

use crate::schemes::Reconstruction;
use crate::simulation::pairwise;
use crate::{Boundary, Error, Mesh, Method, Problem, Simulation};

/// One number for each norm: the size of an error, or the order at which that falls.
///
/// ```
/// let orders = patchflux::Norms { l1: 2.01, l2: 1.9, max: 1.4 };
/// assert_eq!(orders.named()[2], ("max", 1.4));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Norms {
    /// The mean of the absolute value, weighed by volume.
    pub l1: f64,
    /// The root mean square, weighed by volume.
    pub l2: f64,
    /// The largest absolute value.
    pub max: f64,
}

impl Norms {
    /// Each with the name that reports give it.
    pub fn named(self) -> [(&'static str, f64); 3] {
        [("L1", self.l1), ("L2", self.l2), ("max", self.max)]
    }

    pub(super) fn zipped(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self { l1: combine(self.l1, other.l1), l2: combine(self.l2, other.l2), max: combine(self.max, other.max) }
    }
}

/// The largest of some `errors`; in units of that, the sums of their sizes and squares by weight; and the sum of `weights`.
/// In such units no square leaves the range of `f64`.
pub(super) fn spread(errors: &[f64], weights: &[f64]) -> [f64; 4] {
    let max = errors.iter().fold(0.0, |max: f64, error| max.max(error.abs()));
    let terms = || errors.iter().map(|error| (error / max.max(f64::MIN_POSITIVE)).abs()).zip(weights);
    let sum = |power| terms().map(|(error, weight)| weight * error.powi(power)).sum();
    [max, sum(1), sum(2), weights.iter().sum()]
}

/// The norms of errors whose parts have these [`spread`]s.
pub(super) fn norms(parts: &[[f64; 4]]) -> Norms {
    let (max, weight) = (parts.iter().fold(0.0, |max: f64, part| max.max(part[0])), pairwise(parts, &|part| part[3]));
    let unit = max.max(f64::MIN_POSITIVE);
    let mean = |power: usize| pairwise(parts, &|part| part[power] * (part[0] / unit).powi(power as i32)) / weight;
    Norms { l1: unit * mean(1), l2: unit * mean(2).sqrt(), max }
}

/// Where a variable's values lie.
#[derive(Clone)]
pub(super) struct Places {
    pub mesh: Mesh,
    pub staggered_axes: u8,
}

impl Places {
    /// How far into its cell a value lies along `axis`.
    fn within(&self, axis: usize) -> f64 {
        if self.staggered_axes >> axis & 1 == 1 { 0.0 } else { 0.5 }
    }

    pub fn position(&self, cell: Offset) -> Vec<f64> {
        let along =
            |axis| self.mesh.lower()[axis] + (f64::from(cell[axis]) + self.within(axis)) * self.mesh.spacing(axis);
        (0..self.mesh.dimensions()).map(along).collect()
    }
}

pub(super) struct Field {
    pub places: Places,
    /// With x fastest.
    pub values: Vec<f64>,
}

impl Field {
    /// A refined mesh gives its base level, which holds the means of the finer ones.
    pub fn of(simulation: &mut Simulation, name: &str) -> Result<Self, Error> {
        let problem = simulation.solved_problem();
        let places = Places { mesh: problem.mesh.clone(), staggered_axes: problem.staggered_axes(name) };
        Ok(Self { places, values: simulation.field_on(name, 0)?.into_f64() })
    }

    pub fn norms(&self) -> Norms {
        let volume = self.places.mesh.relative_volumes();
        norms(&[spread(&self.values, &(0..self.values.len()).map(volume).collect::<Vec<_>>())])
    }

    /// The norms of its difference from a `finer` field, which is interpolated to its places.
    ///
    /// Initial states are point values, so every scheme's results are such up to its own order. A mean over the finer
    /// cells would differ from them at second order.
    pub fn distance_from(&self, finer: &Self, problem: &Problem) -> Norms {
        let width = match &problem.method {
            Method::FiniteVolume(_, scheme) if scheme.reconstruction == Reconstruction::Weno5 => 8,
            Method::FiniteVolume(..) => 4,
            Method::Stencil(_) => 10,
        };
        let (mut values, mut stride) = (finer.values.clone(), 1);
        for (axis, (&from, &to)) in finer.places.mesh.cells().iter().zip(self.places.mesh.cells()).enumerate() {
            let (within, wraps) = (self.places.within(axis), matches!(problem.boundaries[axis][0], Boundary::Periodic));
            let place = |index: usize| (index as f64 + within) * from as f64 / to as f64 - within;
            let stencils: Vec<_> = (0..to).map(|index| lagrange(place(index), from, width, wraps)).collect();
            let interpolated = |number: usize| {
                let (inner, index, outer) = (number % stride, number / stride % to, number / stride / to);
                stencils[index]
                    .iter()
                    .map(|(cell, weight)| weight * values[inner + stride * (cell + from * outer)])
                    .sum()
            };
            values = (0..values.len() / from * to).map(interpolated).collect();
            stride *= to;
        }
        values.iter_mut().zip(&self.values).for_each(|(value, own)| *value -= own);
        Self { places: self.places.clone(), values }.norms()
    }
}

/// Up to `width` of so many `cells` round `place`, with the weights of the polynomial through them.
fn lagrange(place: f64, cells: usize, width: usize, wraps: bool) -> Vec<(usize, f64)> {
    let (cells, width) = (cells as i64, if wraps { width } else { width.min(cells) } as i64);
    let centred = place.floor() as i64 + 1 - width / 2;
    let first = if wraps { centred } else { centred.clamp(0, cells - width) };
    let weight = |own: i64| -> f64 {
        let others = (first..first + width).filter(|&other| other != own);
        others.map(|other| (place - other as f64) / (own - other) as f64).product()
    };
    (first..first + width).map(|cell| (cell.rem_euclid(cells) as usize, weight(cell))).collect()
}
