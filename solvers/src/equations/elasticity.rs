//! Small motions of an isotropic solid, whose density ρ and Lamé parameters λ and μ may vary and jump:
//!
//! ```text
//! ∂u/∂t = ∇·σ/ρ      ∂σ/∂t = λ (∇·u) I + μ (∇u + ∇uᵀ)
//! ```
//!
//! Below three dimensions there is no strain along the missing axes.
//! R. J. LeVeque, *Finite Volume Methods for Hyperbolic Problems*, chapter 22.

use patchflux_dsl::{AXIS_NAMES, Expr, Mask, Real};

use super::impedance::{Waves, corrections, crossing, faces, is_interface, rates};
use super::typed::owned;
use super::{Change, State, System};
use crate::Cell;
use crate::schemes::{Crossing, Face, Flux, Shape, Side};

/// Linear elasticity for the velocity `u v w` and the stresses `sxx sxy sxz syy syz szz`, as far as there are axes,
/// with the coefficients `density`, `lambda` and `mu`.
///
/// ```
/// # use patchflux::prelude::*;
/// // A rod hits a wall. Pressure waves move at `c = √((λ + 2μ)/ρ) = 2`, and leave the stress `ρ c u` behind.
/// let mesh = Mesh::new(&[0.0], &[1.0], &[40])?;
/// let problem = Problem::from_system(mesh, Elasticity::new(1), |_| [-0.1, 0.0].map(Expr::from))
///     .coefficient("density", |_| 1.0.into())
///     .coefficient("lambda", |_| 2.0.into())
///     .coefficient("mu", |_| 1.0.into())
///     .sides(0, Boundary::Wall, Boundary::Outflow);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(0.25))?;
/// assert!((simulation.field("sxx")?.into_f64()[0] + 0.2).abs() < 1e-4);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Elasticity {
    dimensions: usize,
}

impl Elasticity {
    /// The equations in so many dimensions.
    pub fn new(dimensions: usize) -> Self {
        Self { dimensions }
    }

    /// The two axes of each stress, in order.
    fn stresses(&self) -> impl Iterator<Item = [usize; 2]> {
        (0..self.dimensions.min(3)).flat_map(|row| (row..self.dimensions.min(3)).map(move |column| [row, column]))
    }

    fn stress(&self, a: usize, b: usize) -> usize {
        self.dimensions + self.stresses().take_while(|&axes| axes != [a.min(b), a.max(b)]).count()
    }

    /// The pressure waves and the shear waves along `axis`.
    fn waves(&self, cell: &Cell, axis: usize) -> Vec<Waves> {
        let moving = |velocity| Waves {
            stress: self.stress(axis, velocity),
            is_traction: true,
            velocity,
            impedance: (cell.coefficient("density") * modulus(cell, velocity == axis)).sqrt(),
            is_shear: velocity != axis,
        };
        (0..self.dimensions).map(moving).collect()
    }
}

/// The modulus of a pressure wave or of a shear wave.
fn modulus(cell: &Cell, is_pressure: bool) -> Expr {
    let mu = cell.coefficient("mu");
    if is_pressure { cell.coefficient("lambda") + 2.0 * mu } else { mu }
}

impl System for Elasticity {
    fn dimensions(&self) -> Option<usize> {
        Some(self.dimensions)
    }

    fn variables(&self) -> Vec<String> {
        let stresses = self.stresses().map(|[a, b]| format!("s{}{}", AXIS_NAMES[a], AXIS_NAMES[b]));
        owned(["u", "v", "w"].into_iter().take(self.dimensions)).into_iter().chain(stresses).collect()
    }

    fn coefficients(&self) -> Vec<(String, bool)> {
        ["density", "lambda", "mu"].map(|name| (name.into(), true)).into()
    }

    /// The velocity, and the rows of the stress.
    fn vectors(&self) -> Vec<Vec<usize>> {
        let row = |a| (0..self.dimensions).map(|b| self.stress(a, b)).collect();
        [(0..self.dimensions).collect()].into_iter().chain((0..self.dimensions).map(row)).collect()
    }

    fn odd_axes(&self) -> Vec<u8> {
        (0..self.dimensions).map(|axis| 1 << axis).chain(self.stresses().map(|[a, b]| 1 << a ^ 1 << b)).collect()
    }

    fn tractions(&self, axis: usize) -> Option<Vec<usize>> {
        Some((0..self.dimensions).map(|other| self.stress(axis, other)).collect())
    }

    fn hoists_uniform_coefficients(&self) -> bool {
        true
    }

    fn flux(&self, _: &Cell, state: &State, _: usize) -> Vec<Expr> {
        vec![0.0.into(); state.conserved.len()]
    }

    fn max_speed(&self, cell: &Cell, _: &State, _: usize) -> Expr {
        (modulus(cell, true).max(modulus(cell, false)) * (1.0 / cell.coefficient("density"))).sqrt()
    }

    fn primitive_rates(&self, cell: &Cell, w: &[Expr], dw: &[Expr], axis: usize) -> Option<Vec<Expr>> {
        rates(self, cell, w, dw, axis)
    }

    fn nonconservative(&self, cell: &Cell, state: &State, change: &Change, axis: usize) -> Option<Vec<Expr>> {
        let (mut product, change) = (self.flux(cell, state, axis), &change.conserved);
        for other in 0..self.dimensions {
            product[other] = change[self.stress(axis, other)] * (-1.0 / cell.coefficient("density"));
            product[self.stress(other, other)] = -cell.coefficient("lambda") * change[axis];
            product[self.stress(axis, other)] = -modulus(cell, other == axis) * change[other];
        }
        Some(product)
    }

    fn sharpest_flux(&self) -> Flux {
        Flux::Exact
    }

    fn own_flux(&self, face: &Face) -> Option<Crossing> {
        crossing(self, face, |cell| self.waves(cell, face.axis()))
    }

    fn needs_own_flux(&self, face: &Face) -> Option<Mask> {
        is_interface(self, face)
    }

    fn reconstruct<'a>(&self, centre: &Side<'a>, shape: &Shape) -> [Side<'a>; 2] {
        faces(self, centre, shape, &self.waves(&centre.cell, shape.axis))
    }

    fn corrections(&self, centre: &Side, axis: usize) -> Crossing {
        corrections(self, centre, axis, &self.waves(&centre.cell, axis))
    }
}
