//! How far below its stable step a wave must stay to keep its phase.
//!
//! Leapfrog makes a wave of angular frequency ω too fast by a share `(ω dt)²/24`, and that error adds up over a run.
//! Differences of high order leave a far smaller one.

use std::f64::consts::PI;

use patchflux_dsl::{Condition, Expr, Mask, Precision, Program, Real, ReductionKind};

use crate::sampling::Scalars;
use crate::{Cell, Error, Problem};

/// The radians by which a wave's phase may be off at the end, at the default CFL number.
const TOLERANCE: f64 = 0.01;
/// The angular frequency that stands for a wavelet, over its highest frequency. It is exact for Ricker's.
const TYPICAL: f64 = 1.16 * PI;
/// The least share of the stable step.
const LEAST_SHARE: f64 = 0.125;
/// Shares are rounded to so many in an octave, so that the rounding of a sum cannot change the step.
const GRADES: f64 = 8.0;

/// What decides a wave's step.
#[derive(Clone, Copy)]
pub(crate) struct Leapfrog {
    /// The number of longest stable steps in a unit of time.
    pub rate: f64,
    /// The angular frequency of the initial state, or 0.
    pub frequency: f64,
    /// The step over that which the CFL number gives.
    pub share: f64,
}

impl Leapfrog {
    /// The step for a run up to `end`. Its error stays within the tolerance, or else below that of the differences.
    pub fn new(problem: &Problem, rate: f64, frequency: f64, end: f64) -> Result<Self, Error> {
        let (Some(wave), Some(cfl)) = (problem.method.wave(), problem.method.default_cfl()) else {
            return Ok(Self { rate, frequency, share: 1.0 });
        };
        let (dt, spacings) = (cfl / rate, || (0..problem.mesh.dimensions()).map(|axis| problem.mesh.spacing(axis)));
        let start = Scalars::new(0.0, dt, Precision::F64);
        let forced = TYPICAL * problem.highest_frequency(&problem.wavelets()?, start, end / dt, f64::INFINITY);
        let longest = |frequency: f64| {
            let angle = frequency * spacings().fold(0.0, f64::max) / (rate * wave.reach(spacings()));
            let allowed = (TOLERANCE / (frequency * end)).max(1.0 - wave.differences.phase_speed(angle.min(PI)));
            (24.0 * allowed).sqrt() / frequency
        };
        // A frequency that is 0 or not a number sets no limit.
        let share = ([frequency, forced].map(longest).into_iter().fold(dt, f64::min) / dt).max(LEAST_SHARE);
        Ok(Self { rate, frequency, share: ((GRADES * share.log2()).round() / GRADES).exp2() })
    }

    /// The program that sums the squares of the initial state's accelerations and slopes, unless that state is zero.
    pub fn spectrum(problem: &Problem) -> Result<Option<Program>, Error> {
        let Some(wave) = problem.method.wave() else { return Ok(None) };
        let program = Program::trace_in(problem.mesh.dimensions(), "spectrum", |trace| {
            let cell = Cell::from_formulas(problem, trace).afterwards();
            // A state that starts flat has its shape in the older level.
            let Some(u) = (problem.initial)(&cell).into_iter().find(|level| !level.is_zero()) else { return };
            let (mut bend, mut slopes, mut is_inside) = (Expr::from(0.0), Expr::from(0.0), Mask::from(true));
            for axis in (0..cell.dimensions()).filter(|&axis| cell.cells(axis) > 2) {
                let slope = (u.at(axis, 1) - u) / cell.spacing(axis);
                let before = slope.at(axis, -1);
                bend += (slope - before) / cell.spacing(axis);
                slopes += 0.5 * (slope * slope + before * before);
                is_inside = (0..2).fold(is_inside, |all, side| all & cell.cells_from_side(axis, side).gt(0.0));
            }
            for (name, square) in [("bends", ((wave.velocity)(&cell) * bend).powi(2)), ("slopes", slopes)] {
                trace.reduce(name, ReductionKind::Sum, is_inside.select(square, 0.0));
            }
        })?;
        Ok(Some(program).filter(|own| !own.reductions.is_empty()))
    }

    /// The root mean square of the angular frequencies, weighed by energy, from the `sums` of that program.
    pub fn frequency(sums: &[f64]) -> f64 {
        (sums[0] / sums[1]).sqrt()
    }
}
