//! Finite-volume schemes, written in the public DSL: a reconstruction, a Riemann solver and an integrator.

mod centred;
mod integrator;
mod reconstruction;
mod riemann;
mod update;

use patchflux_dsl::{Condition, Real};

pub use integrator::Integrator;
pub(crate) use integrator::Stage;
pub use reconstruction::{Limiter, Reconstruction};
pub use riemann::Flux;
pub(crate) use update::{advanced, crossing_rate};

/// The parts of a finite-volume scheme. The default is second order and survives strong shocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scheme {
    /// How the states at a cell's faces follow from the cell averages.
    pub reconstruction: Reconstruction,
    /// How a linear reconstruction's slopes are limited.
    pub limiter: Limiter,
    /// The Riemann solver, or `None` for the sharpest that the system has.
    pub flux: Option<Flux>,
    /// The stages of a step.
    pub integrator: Integrator,
    /// Whether a cell that would become inadmissible may drop to first order. No scheme of this version does so.
    pub fallback: bool,
}

impl Default for Scheme {
    fn default() -> Self {
        let (reconstruction, limiter, flux, integrator) = Default::default();
        Self { reconstruction, limiter, flux, integrator, fallback: true }
    }
}

impl Scheme {
    /// The CFL number that is used if none is given.
    pub fn default_cfl(&self) -> f64 {
        // One forward Euler stage with limited slopes diminishes variation only up to a half.
        if (self.integrator, self.reconstruction) == (Integrator::Euler, Reconstruction::Linear) { 0.4 } else { 0.8 }
    }
}

/// The larger of two numbers in one instruction. Unlike [`Real::max`], it passes on a NaN in `b` only.
#[track_caller]
pub fn larger<R: Real>(a: R, b: R) -> R {
    a.gt(b).select(a, b)
}

/// The smaller of two numbers in one instruction. Unlike [`Real::min`], it passes on a NaN in `b` only.
#[track_caller]
pub fn smaller<R: Real>(a: R, b: R) -> R {
    a.lt(b).select(a, b)
}
