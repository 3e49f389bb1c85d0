//! The scalar wave equation in a medium whose velocity c may vary:
//!
//! ```text
//! ∂²u/∂t² = c² (∇²u + s)
//! ```
//!
//! It is stepped by leapfrog. An absorbing layer is a perfectly matched one: across it, each derivative `∂` becomes
//! `F ∂`, with the filter `F = 1 - σ G` in time and `G = 1/(∂/∂t + σ + α)`. The product rule gives
//! `F ∂ F ∂u = F F (∂²u - σ' G ∂u)`, so the three values that the filters remember are read in their own cell only.
//!
//! At the centres of an outflow side's outermost cells, `c ∂u/∂n = -∂u/∂t`, by the trapezoidal rule. That lets a wave
//! leave at right angles, and takes energy out in any medium.

use std::sync::Arc;

use patchflux_dsl::{Condition, Expr, Real};

use super::Stencil;
use crate::schemes::Differences;
use crate::{Cell, Formula};

/// The fastest wave keeps e to the minus this of its size, on its way through a layer and back.
const ATTENUATION: f64 = 20.0;
/// α over the largest σ. Without it, a constant could drift.
const SHIFT: f64 = 0.005;

/// The wave equation for the fields `u` and `u_old`, which is one step older.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::{equations::Wave, ricker, schemes::Differences};
///
/// // On a string, a force makes a wave of its integral times c/2.
/// let wave = Wave::new(Differences::of_order(8)?).stencil();
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[100.0], &[100])?, wave, |_| [Expr::from(0.0); 2])
///     .coefficient("velocity", |_| 2.0.into())
///     .boundary(Boundary::Absorbing(20))
///     .point_source("u", &[30.3], |cell| ricker(0.1.into(), cell.time() - 15.0))
///     .receivers("line", "u", &[[50.3], [70.3]]);
/// let mut simulation = problem.on(BackendKind::Reference).times(&[40.0]).build()?;
/// simulation.advance_to(Until::time(40.0))?;
/// let samples = simulation.take_samples();
/// for (time, row) in samples.times.iter().zip(samples.receivers[0].chunks(2)) {
///     assert!((row[0] - (time - 25.0) * (-(0.1 * std::f64::consts::PI * (time - 25.0)).powi(2)).exp()).abs() < 0.03);
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Wave {
    /// The differences in space.
    pub differences: Differences,
    /// The waves' speed in a cell.
    pub velocity: Formula,
}

/// A place in an absorbing layer.
pub(crate) struct Depth {
    pub axis: usize,
    /// The share of the layer that lies behind it.
    pub share: Expr,
    /// The change in that from one cell to the next.
    pub slope: f64,
    /// The largest number of longest stable steps in a unit of time.
    pub rate: Expr,
}

fn spacings(cell: &Cell) -> impl Iterator<Item = Expr> {
    (0..cell.dimensions()).map(|axis| cell.spacing(axis))
}

impl Wave {
    /// The fields that a layer remembers.
    pub(crate) const MEMORIES: usize = 3;

    /// The equation for a medium that the coefficient `velocity` gives.
    pub fn new(differences: Differences) -> Self {
        Self { differences, velocity: Arc::new(|cell| cell.coefficient("velocity")) }
    }

    /// The stencil that steps it.
    pub fn stencil(self) -> Stencil {
        let (wave, medium) = (self.clone(), self.clone());
        let update = move |cell: &Cell, [u, old]: [Expr; 2]| match wave.damping(cell) {
            None => [wave.change(cell, u) + (2.0 * u - old), u],
            Some(damping) => [old + (wave.change(cell, u) + 2.0 * (u - old)) / (1.0 + damping), u],
        };
        let stable_step = move |cell: &Cell| {
            let velocity = (medium.velocity)(cell);
            medium.reach(spacings(cell)) / velocity.ge(0.0).select(velocity, f64::NAN)
        };
        Stencil {
            coefficients: vec!["velocity".into()],
            stable_step: Some(Arc::new(stable_step)),
            wave: Some(self),
            ..Stencil::new(["u", "u_old"], update)
        }
    }

    /// How far a wave may travel in a step, on a grid with these `spacings`.
    pub(crate) fn reach<R: Real>(&self, spacings: impl Iterator<Item = R>) -> R {
        let curvature: R = spacings.map(|spacing| spacing.powi(-2)).sum();
        1.0 / (self.differences.second_gain() * curvature).sqrt()
    }

    /// The sum of the Courant numbers across the outflow sides that a cell lies at, if the problem has such sides.
    fn damping(&self, cell: &Cell) -> Option<Expr> {
        let at_side = |(axis, side)| {
            let is_at = cell.is_at_outflow(axis, side)?;
            Some(is_at.select((self.velocity)(cell) * (cell.dt() / cell.spacing(axis)), 0.0))
        };
        (0..cell.dimensions()).flat_map(|axis| [(axis, 0), (axis, 1)]).filter_map(at_side).reduce(Expr::plus)
    }

    /// What a step makes of a term beside the Laplacian.
    pub(crate) fn gain(&self, cell: &Cell) -> Expr {
        ((self.velocity)(cell) * cell.dt()).powi(2)
    }

    /// The second difference of `u` in time.
    pub(crate) fn change(&self, cell: &Cell, u: Expr) -> Expr {
        let courant = (self.velocity)(cell) * (cell.dt() / cell.spacing(0));
        courant * courant * self.differences.scaled_laplacian_inside(cell, u)
    }

    /// What a layer adds to the next `u`. It moves `memory` on by the trapezoidal rule.
    pub(crate) fn absorbed(&self, cell: &Cell, u: Expr, memory: &mut [Expr], depth: &Depth) -> Expr {
        let (width, fastest) = (cell.spacing(depth.axis), depth.rate * self.reach(spacings(cell)));
        // σ grows as the cube of the depth, and is taken times half a step.
        let largest = ATTENUATION * depth.slope.abs() * fastest * cell.dt() / width;
        let (sigma, rise) = (largest * depth.share.powi(3), 3.0 * depth.slope * largest / width * depth.share.powi(2));
        let kept = 1.0 / (sigma + (1.0 + SHIFT * largest));
        let mut filtered = |place: usize, input: Expr| {
            let value = kept * (memory[place] + input);
            memory[place] = 2.0 * value - memory[place];
            value
        };
        let second = self.differences.second(cell, u, depth.axis);
        let mut lost = rise * filtered(0, self.differences.first(cell, u, depth.axis));
        for place in 1..Self::MEMORIES {
            lost += sigma * filtered(place, second - lost);
        }
        let change = -(self.gain(cell) * lost);
        self.damping(cell).map_or(change, |damping| change / (1.0 + damping))
    }
}
