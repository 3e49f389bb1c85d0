//! The slowest wave of a linear system.

use nalgebra::DMatrix;
use nalgebra::linalg::{Schur, balancing::balance_parlett_reinsch};

use super::Sample;
use super::probe::Probe;
use crate::equations::System;
use crate::sampling::Scalars;
use crate::{Error, Problem};

/// A square of a speed that is this small beside the largest is rounding, and stands for something that stays put.
const STILL: f64 = 1e-9;

/// The least speed along `axis` at some `samples`, if the system is linear and its waves run both ways.
pub(crate) fn slowest_wave(
    problem: &Problem,
    system: &dyn System,
    samples: &[Sample],
    scalars: Scalars,
    axis: usize,
) -> Result<Option<f64>, Error> {
    let probe = Probe::new(problem, system)?;
    if probe.speed_follows_state.contains(&true) {
        return Ok(None);
    }
    Ok(probe.read(samples, scalars).iter().filter_map(|own| slowest(&own.axes[axis].matrix)).reduce(f64::min))
}

/// The iteration can stall on eigenvalues that come in opposite pairs, so it is given their squares.
fn slowest(matrix: &DMatrix<f64>) -> Option<f64> {
    let mut squared = Some(matrix * matrix).filter(|own| own.iter().all(|entry| entry.abs() < 1e140))?;
    balance_parlett_reinsch(&mut squared);
    let squares = Schur::try_new(squared, 1e-14, 1000)?.complex_eigenvalues().map(|square| square.re);
    let largest = squares.max();
    let runs_both_ways = matrix.trace().powi(2) < STILL * largest;
    squares.iter().filter(|&&own| runs_both_ways && own > STILL * largest).map(|own| own.sqrt()).reduce(f64::min)
}
