//! States beside those that the cells hold: what formulas give, mixtures and perturbations.

use fastrand::Rng;
use nalgebra::DVector;
use patchflux_dsl::Offset;

use super::probe::{Reading, evaluate, sampler};
use super::{Judge, Origin, Sample};
use crate::cell::complete;
use crate::equations::State;
use crate::sampling::Scalars;
use crate::{Boundary, Error, Formulas, Method, Problem};

/// The largest relative change in a perturbed variable.
const PERTURBATION: f64 = 0.2;
/// The times at which each ghost's formula is tried.
const TIMES: usize = 16;

/// The states that the initial formulas give in the cells of `start`, and those of the boundaries in its ghosts,
/// at times up to the `end`.
pub(crate) fn given(problem: &Problem, start: &[Sample], end: f64, scalars: Scalars) -> Result<Vec<Sample>, Error> {
    let cells = problem.mesh.cells();
    let side_of = |cell: Offset| {
        let axis = (0..cells.len()).find(|&axis| !(0..cells[axis] as i32).contains(&cell[axis]))?;
        Some((axis, usize::from(cell[axis] >= 0)))
    };
    let beyond = |side| start.iter().filter(move |sample| side_of(sample.cell) == side);
    let mut samples = converted(problem, &problem.initial, beyond(None).cloned().collect(), scalars)?;
    let mut random = Rng::with_seed(0);
    for (axis, side) in (0..cells.len()).flat_map(|axis| [(axis, 0), (axis, 1)]) {
        let Boundary::Value(formulas) = &problem.boundaries[axis][side] else { continue };
        let times = if end > 0.0 { TIMES } else { 1 };
        let ghosts = beyond(Some((axis, side))).flat_map(|ghost| (0..times).map(move |number| (ghost, number)));
        let later = |(ghost, number): (&Sample, usize)| Sample {
            time: end * (number as f64 + random.f64()) / times as f64,
            ..ghost.clone()
        };
        samples.extend(converted(problem, formulas, ghosts.map(later).collect(), scalars)?);
    }
    Ok(samples)
}

/// `samples` with the states that `formulas` give at their places.
fn converted(
    problem: &Problem,
    formulas: &Formulas,
    mut samples: Vec<Sample>,
    scalars: Scalars,
) -> Result<Vec<Sample>, Error> {
    let Method::FiniteVolume(system, _) = &problem.method else { return Ok(Vec::new()) };
    let sampler = sampler(problem, |cell, conserved, _| {
        let cell = &cell.clone().with_rasters();
        let state = State::of_primitive(&**system, cell, complete("given state", formulas(cell), conserved.len()));
        [state.primitive, state.conserved].concat()
    })?;
    let rasters =
        problem.sample_rasters(&problem.mesh, &samples.iter().map(|sample| sample.cell).collect::<Vec<_>>())?;
    let results = evaluate(&sampler, &samples, 1, scalars, (&problem.series, &rasters));
    for (mut values, sample) in results.into_iter().zip(&mut samples) {
        sample.conserved = values.split_off(values.len() / 2);
        sample.given = Some(values);
    }
    Ok(samples)
}

/// So many mixtures of the `real` states, and as many perturbations. The same states always give the same ones.
pub(crate) fn made_up(judge: &Judge, real: &[Sample], count: usize, scalars: Scalars) -> Vec<Sample> {
    let mut random = Rng::with_seed(0);
    let picked: Vec<Sample> = (0..count).filter_map(|_| random.choice(real)).cloned().collect();
    let mut samples = Vec::new();
    for (sample, reading) in picked.iter().zip(judge.probe.read(&picked, scalars)) {
        samples.push(mixed(sample, &real[random.usize(..real.len())], 0.05 + 0.9 * random.f64()));
        samples.push(perturbed(sample, &reading, &mut random));
    }
    samples
}

fn mixed(own: &Sample, other: &Sample, share: f64) -> Sample {
    let mix = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a + share * (b - a)).collect();
    let coefficients = mix(&own.coefficients, &other.coefficients);
    Sample { coefficients, ..own.varied(Origin::Mixed, mix(&own.conserved, &other.conserved)) }
}

/// Each variable keeps its sign. One that is zero has no size of its own, so it takes what the others' changes would
/// stir up in it while a wave passes. That sets a gas at rest moving at a share of its sound speed, in any units.
fn perturbed(sample: &Sample, reading: &Reading, random: &mut Rng) -> Sample {
    let state = DVector::from_column_slice(&sample.conserved);
    let change = state.map(|value| value * PERTURBATION * (2.0 * random.f64() - 1.0));
    let waves = &reading.axes[random.usize(..reading.axes.len())];
    let stirred = (&waves.matrix * &change / waves.bound).map(|value| if value.is_finite() { value } else { 0.0 });
    let moved = (0..state.len()).map(|variable| match state[variable] {
        0.0 => stirred[variable],
        value => value + change[variable],
    });
    sample.varied(Origin::Perturbed, moved.collect())
}
