//! Sound in a fluid at rest, whose density ρ and sound speed c may vary and jump:
//!
//! ```text
//! ∂p/∂t + ρc² ∇·u = 0      ∂u/∂t + ∇p/ρ = 0
//! ```
//!
//! R. J. LeVeque, *Finite Volume Methods for Hyperbolic Problems*, chapters 9 and 21.

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::impedance::{Waves, corrections, crossing, faces, is_interface, rates};
use super::typed::owned;
use super::{Change, Gradient, State, System};
use crate::Cell;
use crate::schemes::{Crossing, Face, Flux, Shape, Side};

/// Linear acoustics for `p u v w`, with the coefficients `density` and `sound_speed`.
///
/// ```
/// # use patchflux::prelude::*;
/// // Water is struck at one end: a wave with `p = ρ c u` enters it.
/// let mesh = Mesh::new(&[0.0], &[1.0], &[40])?;
/// let problem = Problem::from_system(mesh, Acoustics::new(1), |_| [0.0, -1.0].map(Expr::from))
///     .coefficient("density", |_| 1000.0.into())
///     .coefficient("sound_speed", |_| 1500.0.into())
///     .sides(0, Boundary::Wall, Boundary::Outflow);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::steps(20))?;
/// assert!((simulation.field("p")?.into_f64()[0] / 1.5e6 - 1.0).abs() < 1e-3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Acoustics {
    dimensions: usize,
}

impl Acoustics {
    /// The equations in so many dimensions.
    pub fn new(dimensions: usize) -> Self {
        Self { dimensions }
    }
}

fn impedance(cell: &Cell) -> Expr {
    cell.coefficient("density") * cell.coefficient("sound_speed")
}

fn stiffness(cell: &Cell) -> Expr {
    impedance(cell) * cell.coefficient("sound_speed")
}

fn waves(cell: &Cell, axis: usize) -> Vec<Waves> {
    vec![Waves { stress: 0, is_traction: false, velocity: 1 + axis, impedance: impedance(cell), is_shear: false }]
}

impl System for Acoustics {
    fn dimensions(&self) -> Option<usize> {
        Some(self.dimensions)
    }

    fn variables(&self) -> Vec<String> {
        owned(["p", "u", "v", "w"].into_iter().take(1 + self.dimensions))
    }

    fn coefficients(&self) -> Vec<(String, bool)> {
        vec![("density".into(), true), ("sound_speed".into(), true)]
    }

    fn vectors(&self) -> Vec<Vec<usize>> {
        vec![(1..=self.dimensions).collect()]
    }

    /// With no pressure along it, nothing moves along the surface either.
    fn tractions(&self, axis: usize) -> Option<Vec<usize>> {
        Some((0..=self.dimensions).filter(|&variable| variable != 1 + axis).collect())
    }

    fn hoists_uniform_coefficients(&self) -> bool {
        true
    }

    fn flux(&self, _: &Cell, state: &State, _: usize) -> Vec<Expr> {
        vec![0.0.into(); state.conserved.len()]
    }

    fn max_speed(&self, cell: &Cell, _: &State, _: usize) -> Expr {
        // A medium that makes no sense gives NaN, which is reported with its cell.
        (impedance(cell).gt(0.0) & cell.coefficient("density").gt(0.0))
            .select(cell.coefficient("sound_speed"), f64::NAN)
    }

    fn primitive_rates(&self, cell: &Cell, w: &[Expr], dw: &[Expr], axis: usize) -> Option<Vec<Expr>> {
        rates(self, cell, w, dw, axis)
    }

    fn nonconservative(&self, cell: &Cell, state: &State, change: &Change, axis: usize) -> Option<Vec<Expr>> {
        let mut product = self.flux(cell, state, axis);
        product[0] = stiffness(cell) * change.conserved[1 + axis];
        product[1 + axis] = change.conserved[0] * (1.0 / cell.coefficient("density"));
        Some(product)
    }

    fn hoop_stress(&self, cell: &Cell, state: &State, _: &Gradient) -> Option<Vec<Expr>> {
        let mut stress = self.flux(cell, state, 0);
        stress[0] = -(stiffness(cell) * state.conserved[1]);
        Some(stress)
    }

    fn sharpest_flux(&self) -> Flux {
        Flux::Exact
    }

    fn own_flux(&self, face: &Face) -> Option<Crossing> {
        crossing(self, face, |cell| waves(cell, face.axis()))
    }

    fn needs_own_flux(&self, face: &Face) -> Option<Mask> {
        is_interface(self, face)
    }

    fn reconstruct<'a>(&self, centre: &Side<'a>, shape: &Shape) -> [Side<'a>; 2] {
        faces(self, centre, shape, &waves(&centre.cell, shape.axis))
    }

    fn corrections(&self, centre: &Side, axis: usize) -> Crossing {
        corrections(self, centre, axis, &waves(&centre.cell, axis))
    }
}
