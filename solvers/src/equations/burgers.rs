//! Burgers' equation, along the grid's diagonal in several dimensions:
//!
//! ```text
//! ∂u/∂t + Σ ∂(u²/2)/∂x = ν ∇²u
//! ```
//!
//! R. J. LeVeque, *Finite Volume Methods for Hyperbolic Problems*, chapter 11.

use patchflux_dsl::{Param, Real};

use super::{Law, Point};
use crate::schemes::{Flux, larger, smaller};

/// Burgers' equation for `u`.
///
/// ```
/// # use patchflux::prelude::*;
/// // A step from 1 to 0 moves at half that speed.
/// let step = |cell: &Cell| cell.position(0).lt(0.25).select(1.0, 0.0);
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[20])?, Burgers::<1>::new(0.0), step);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(0.5))?;
/// assert!((simulation.integral("u")? - 0.5).abs() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Burgers<const D: usize> {
    viscosity: Option<Param>,
}

impl<const D: usize> Burgers<D> {
    /// The equation with this viscosity, which may be 0.
    pub fn new(viscosity: f64) -> Self {
        Self { viscosity: (viscosity != 0.0).then(|| Param::new("viscosity", viscosity)) }
    }
}

impl<const D: usize> Law<D> for Burgers<D> {
    type State<R: Real> = R;

    const SHARPEST_FLUX: Flux = Flux::Exact;

    fn variables(&self) -> Vec<&str> {
        vec!["u"]
    }

    fn flux<R: Real>(&self, u: R, _: &Point<R>, _: usize) -> R {
        0.5 * u * u
    }

    fn max_speed<R: Real>(&self, u: R, _: &Point<R>, _: usize) -> R {
        u.abs()
    }

    fn wave_speeds<R: Real>(&self, [u, _]: [R; 2], _: &Point<R>, _: usize) -> [R; 2] {
        [u, u]
    }

    fn viscous_flux<R: Real>(&self, _: R, gradient: [R; D], _: &Point<R>, axis: usize) -> Option<R> {
        Some(self.viscosity.as_ref()?.get::<R>() * gradient[axis])
    }

    /// Godunov's flux.
    fn own_flux<R: Real>(&self, [left, right]: [R; 2], at: &Point<R>, axis: usize) -> Option<R> {
        let zero = R::from(0.0);
        Some(self.flux(larger(larger(zero, left), -smaller(zero, right)), at, axis))
    }
}
