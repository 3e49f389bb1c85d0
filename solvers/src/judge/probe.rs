//! A system's speeds, conversions and Jacobians at single states, from its tree and on the host.

use nalgebra::DMatrix;
use patchflux_dsl::{Centring, Condition, Expr, Offset, Program, Sampler, with_variables};

use super::Sample;
use crate::cell::{complete, zipped};
use crate::data::Series;
use crate::equations::{Change, Requirement, State, System};
use crate::sampling::Scalars;
use crate::{Cell, Error, Problem};

pub(super) struct Probe {
    values: Sampler,
    /// Derivatives in one direction. All directions share this tree, so that it does not grow with their number.
    slopes: Sampler,
    count: usize,
    series: Vec<(String, Series)>,
    /// For each axis, whether the stated speed depends on the state.
    pub speed_follows_state: Vec<bool>,
}

/// What the system makes of one state `q`, whose primitive variables are `w`.
pub(super) struct Reading {
    pub is_admissible: bool,
    pub primitive: Vec<f64>,
    /// `q` again, from `w`.
    pub returned: Vec<f64>,
    /// `∂w/∂q` and `∂q/∂w`.
    pub conversions: [DMatrix<f64>; 2],
    pub axes: Vec<Waves>,
}

pub(super) struct Waves {
    /// `∂F/∂q + B`.
    pub matrix: DMatrix<f64>,
    pub bound: f64,
    pub pair: [f64; 2],
}

/// Traces what `body` makes of a [`Sample`]'s cell and conserved variables, and of a direction.
pub(super) fn sampler(
    problem: &Problem,
    body: impl FnOnce(&Cell, &[Expr], &[Expr]) -> Vec<Expr>,
) -> Result<Sampler, Error> {
    let count = problem.evolved_names().len();
    Ok(Sampler::new(Program::trace_in(problem.mesh.dimensions(), "probe", |trace| {
        let sizes = [("conserved", count), ("direction", count), ("place", 1 + problem.coefficients.len())];
        let [conserved, direction, place] = sizes.map(|(name, size)| trace.inputs(name, size, Centring::Cell));
        let cell = Cell::without_coefficients(problem, trace).with_time(place[0]).with_coefficients(place[1..].into());
        trace.outputs("results", &body(&cell, &conserved, &direction), Centring::Cell);
    })?))
}

/// The results of a [`sampler`] for each sample, in each of the first so many `directions`. One whose body reads the
/// rasters needs each one's values for the samples.
pub(super) fn evaluate(
    sampler: &Sampler,
    samples: &[Sample],
    directions: usize,
    scalars: Scalars,
    (series, rasters): (&[(String, Series)], &[Vec<f64>]),
) -> Vec<Vec<f64>> {
    let mut results = Vec::new();
    // A series is a scalar, so it is right for samples of one time only.
    for samples in samples.chunk_by(|a, b| series.is_empty() || a.time == b.time) {
        let (first, scalars) = (results.len() / directions, Scalars { time: samples[0].time, ..scalars });
        let cells: Vec<Offset> =
            samples.iter().flat_map(|sample| std::iter::repeat_n(sample.cell, directions)).collect();
        let field = |array, component: usize, row: usize| match (array, &samples[row / directions]) {
            (0, sample) => sample.conserved[component],
            (1, _) => f64::from(component == row % directions),
            (2, sample) => component.checked_sub(1).map_or(sample.time, |coefficient| sample.coefficients[coefficient]),
            _ => rasters[component][first + row / directions],
        };
        results.extend(sampler.sample(&cells, |name| scalars.get(name, series), field));
    }
    results
}

impl Probe {
    pub fn new(problem: &Problem, system: &dyn System) -> Result<Self, Error> {
        let (count, axes, mut speed_follows_state) =
            (system.variables().len(), 0..problem.mesh.dimensions(), Vec::new());
        let values = sampler(problem, |cell, conserved, direction| {
            with_variables(conserved, |q| {
                let state = State::of_conserved(system, cell, q.values().into());
                let is_admissible = Requirement::all(&system.requirements(cell, &state)).select(1.0, 0.0);
                let returned = State::of_primitive(system, cell, state.primitive.clone()).conserved;
                let mut results = [vec![is_admissible], state.primitive.clone(), returned].concat();
                for axis in axes.clone() {
                    let [slowest, fastest] = system.wave_speeds(cell, &state, axis);
                    let speeds = [system.max_speed(cell, &state, axis), slowest, fastest];
                    speed_follows_state.push(q.along(&speeds, direction).iter().any(|slope| !slope.is_zero()));
                    results.extend(speeds);
                }
                results
            })
        })?;
        let slopes = sampler(problem, |cell, conserved, direction| {
            let state = |conserved: &[Expr]| State::of_conserved(system, cell, conserved.into());
            let zeros = |count| vec![Expr::from(0.0); count];
            let change = Change {
                conserved: direction.into(),
                cell: cell.with_coefficients(zeros(cell.coefficients().len())),
                distance: 0.0.into(),
            };
            let slope = |at: &[Expr], of: &dyn Fn(&[Expr]) -> Vec<Expr>| {
                with_variables(at, |variables| variables.along(&of(variables.values()), direction))
            };
            let here = state(conserved);
            let mut results = slope(conserved, &|q| state(q).primitive);
            results.extend(slope(&here.primitive, &|w| State::of_primitive(system, cell, w.into()).conserved));
            for axis in axes {
                let flux = slope(conserved, &|q| complete("flux", system.flux(cell, &state(q), axis), count));
                let product = system.nonconservative(cell, &here, &change, axis).unwrap_or_else(|| zeros(count));
                results.extend(zipped(&flux, &complete("non-conservative product", product, count), Expr::plus));
            }
            results
        })?;
        Ok(Self { values, slopes, count, series: problem.series.clone(), speed_follows_state })
    }

    pub fn read(&self, samples: &[Sample], scalars: Scalars) -> Vec<Reading> {
        let count = self.count;
        let reading = |(values, slopes): (Vec<f64>, &[Vec<f64>])| {
            let matrix =
                |number: usize| DMatrix::from_fn(count, count, |row, column| slopes[column][number * count + row]);
            let waves = |(axis, speeds): (usize, &[f64])| Waves {
                matrix: matrix(2 + axis),
                bound: speeds[0],
                pair: [speeds[1], speeds[2]],
            };
            Reading {
                is_admissible: values[0] == 1.0 && values.iter().all(|value| value.is_finite()),
                primitive: values[1..][..count].into(),
                returned: values[1 + count..][..count].into(),
                conversions: [0, 1].map(matrix),
                axes: values[1 + 2 * count..].chunks(3).enumerate().map(waves).collect(),
            }
        };
        let evaluate = |sampler, directions| evaluate(sampler, samples, directions, scalars, (&self.series, &[]));
        let slopes = evaluate(&self.slopes, count);
        evaluate(&self.values, 1).into_iter().zip(slopes.chunks(count)).map(reading).collect()
    }
}
