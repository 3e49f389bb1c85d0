//! Finite-volume schemes, written in the public DSL: a reconstruction, a Riemann solver and an integrator.

mod carbuncle;
pub(crate) mod centred;
mod differences;
mod face;
mod family;
mod flooding;
mod hancock;
mod hydrostatic;
mod implicit;
mod integrator;
mod ledger;
mod local_error;
mod media;
pub(crate) mod nonconvex;
mod reconstruction;
mod riemann;
mod sources;
mod spectral_radius;
mod tolls;
mod tracking;
mod transport;
mod update;
mod viscous;
mod walls;
pub mod weno;

use patchflux_dsl::{Condition, Real};

pub use differences::Differences;
pub(crate) use face::is_balanced;
pub use face::{Crossing, Face, Side};
pub(crate) use family::{Children, Family};
pub(crate) use integrator::{Earlier, Stage};
pub use integrator::{Integrator, Tableau};
pub(crate) use ledger::{Ledger, shares};
pub(crate) use local_error::{Estimates, LocalError, Relative};
pub(crate) use reconstruction::added;
pub use reconstruction::{Limiter, Reconstruction, Shape, SlopeLimiter};
pub use riemann::{Flux, RiemannSolver};
pub(crate) use sources::{decay_rate, may_switch, source_rate, sources, stiff_source};
pub(crate) use tolls::Tolls;
pub(crate) use update::{Retry, Update, crossing_rate};
pub(crate) use walls::leaking;

/// Choices print as their names, and are equal if those are.
macro_rules! named {
    ($($choice:ty),*) => {$(
        impl fmt::Debug for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }

        impl PartialEq for $choice {
            fn eq(&self, other: &Self) -> bool {
                self.name() == other.name()
            }
        }

        impl Eq for $choice {}
    )*};
}
use named;

/// The parts of a finite-volume scheme. The default is second order and survives strong shocks.
///
/// ```
/// # use patchflux::prelude::*;
/// let sharp = Scheme { limiter: Limiter::Mc, flux: Some(Flux::Hll), ..Scheme::default() };
/// assert_eq!(sharp.default_cfl(), 0.8);
///
/// let mesh = Mesh::new(&[0.0], &[std::f64::consts::TAU], &[16])?;
/// let wave = |cell: &Cell| (cell.position(0) - cell.time()).sin();
/// let problem = Problem::from_system(mesh, Advection::new(&[1.0], 0.0), wave).boundary(Boundary::Periodic).cfl(0.2);
/// let error = |scheme| {
///     let mut simulation = problem.clone().scheme(scheme).on(BackendKind::Reference).build()?;
///     simulation.advance_to(Until::time(1.0))?;
///     simulation.maximum_of(|cell, state| (state.conserved[0] - wave(cell)).abs())
/// };
/// assert!(error(Scheme::weno5())? < 0.1 * error(sharp)?);
/// # Ok::<(), Error>(())
/// ```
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
    /// Whether the faces of a cell that would become inadmissible drop to first order. If that is not enough, the step
    /// is taken again at half the size.
    pub fallback: bool,
    /// Whether a gas mixes along the front of a strong shock, which keeps stripes (the carbuncle) from growing behind it.
    /// With `None` it does unless the flux is Rusanov or HLL, which need no such fix.
    pub mixing: Option<bool>,
}

impl Default for Scheme {
    fn default() -> Self {
        let (reconstruction, limiter, flux, integrator) = Default::default();
        Self { reconstruction, limiter, flux, integrator, fallback: true, mixing: None }
    }
}

impl Scheme {
    /// `weno5` with `ssprk3`.
    pub fn weno5() -> Self {
        Self { reconstruction: Reconstruction::Weno5, integrator: Integrator::Ssprk3, ..Self::default() }
    }

    /// The CFL number that is used if none is given.
    pub fn default_cfl(&self) -> f64 {
        // One forward Euler stage with limited slopes diminishes variation only up to a half.
        if self.integrator == Integrator::Euler && self.reconstruction != Reconstruction::Constant { 0.4 } else { 0.8 }
    }
}

/// The larger of two numbers in one instruction. Unlike [`Real::max`], it passes on a NaN in `b` only.
///
/// ```
/// use patchflux::schemes::larger;
///
/// assert_eq!([larger(1.0, 2.0), larger(f64::NAN, 2.0)], [2.0, 2.0]);
/// assert!(larger(1.0, f64::NAN).is_nan());
/// ```
#[track_caller]
pub fn larger<R: Real>(a: R, b: R) -> R {
    a.gt(b).select(a, b)
}

/// The smaller of two numbers in one instruction. Unlike [`Real::min`], it passes on a NaN in `b` only.
///
/// ```
/// use patchflux::schemes::smaller;
///
/// assert_eq!([smaller(1.0, 2.0), smaller(f64::NAN, 2.0)], [1.0, 2.0]);
/// assert!(smaller(1.0, f64::NAN).is_nan());
/// ```
#[track_caller]
pub fn smaller<R: Real>(a: R, b: R) -> R {
    a.lt(b).select(a, b)
}
