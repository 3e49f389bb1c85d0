//! A quantity that a given flow carries, and that may diffuse:
//!
//! ```text
//! ∂q/∂t + ∇·(a q) = κ ∇²q
//! ```
//!
//! R. J. LeVeque, *Finite Volume Methods for Hyperbolic Problems*, chapters 9 and 20.

use patchflux_dsl::{Expr, Param, Real};

use super::typed::owned;
use super::{Gradient, State, System};
use crate::Cell;
use crate::schemes::Flux;

const VELOCITY: [&str; 3] = ["u", "v", "w"];

/// The advection of `q`. A coefficient called `u`, `v` or `w` takes the place of that component of the velocity.
///
/// ```
/// # use patchflux::prelude::*;
/// let mesh = Mesh::new(&[0.0], &[1.0], &[50])?;
/// let hill = |cell: &Cell| (-200.0 * (cell.position(0) - 0.25).powi(2)).exp();
/// let problem = Problem::from_system(mesh, Advection::new(&[2.0], 0.0), hill);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(0.2))?;
/// let moment = simulation.integral_of(|cell, state| cell.position(0) * state.conserved[0])?;
/// assert!((moment / simulation.integral("q")? - 0.65).abs() < 1e-3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Advection {
    velocity: Vec<Param>,
    diffusivity: Option<Param>,
}

impl Advection {
    /// A flow with one component of `velocity` for each axis, and a `diffusivity` that may be 0.
    pub fn new(velocity: &[f64], diffusivity: f64) -> Self {
        let component = |(axis, &value)| Param::new(&format!("velocity{axis}"), value);
        Self {
            velocity: velocity.iter().enumerate().map(component).collect(),
            diffusivity: (diffusivity != 0.0).then(|| Param::new("diffusivity", diffusivity)),
        }
    }

    fn velocity(&self, cell: &Cell, axis: usize) -> Expr {
        cell.coefficient_or(VELOCITY[axis], self.velocity[axis].get::<Expr>())
    }
}

impl System for Advection {
    fn dimensions(&self) -> Option<usize> {
        Some(self.velocity.len())
    }

    fn variables(&self) -> Vec<String> {
        owned(["q"])
    }

    fn coefficients(&self) -> Vec<(String, bool)> {
        VELOCITY.iter().take(self.velocity.len()).map(|&name| (name.into(), false)).collect()
    }

    fn flux(&self, cell: &Cell, state: &State, axis: usize) -> Vec<Expr> {
        vec![self.velocity(cell, axis) * state.conserved[0]]
    }

    fn max_speed(&self, cell: &Cell, _: &State, axis: usize) -> Expr {
        self.velocity(cell, axis).abs()
    }

    fn wave_speeds(&self, cell: &Cell, _: &State, axis: usize) -> [Expr; 2] {
        [self.velocity(cell, axis); 2]
    }

    fn viscous_flux(&self, _: &Cell, _: &State, gradient: &Gradient, axis: usize) -> Option<Vec<Expr>> {
        Some(vec![self.diffusivity.as_ref()?.get::<Expr>() * gradient[axis][0]])
    }

    /// A flow that varies may also squeeze `q`.
    fn passive(&self, cell: &Cell) -> Vec<usize> {
        let is_uniform = |axis| self.velocity(cell, axis).is(self.velocity[axis].get());
        if (0..self.velocity.len()).all(is_uniform) { vec![0] } else { Vec::new() }
    }

    /// With one wave, that is the upwind flux.
    fn sharpest_flux(&self) -> Flux {
        Flux::Hll
    }
}
