//! Ideal magnetohydrodynamics, in units that make the magnetic pressure B²/2:
//!
//! ```text
//! ∂ρ/∂t + ∇·(ρu) = 0                          ∂(ρu)/∂t + ∇·(ρu⊗u + P I - B⊗B) = 0
//! ∂B/∂t + ∇·(u⊗B - B⊗u + ψ I) = 0             ∂E/∂t + ∇·((E + P) u - (u·B) B + ψ B) = 0
//! ∂ψ/∂t + u·∇ψ + c² ∇·B = -damping ψ          P = p + B²/2,   E = p/(γ - 1) + ρ|u|²/2 + B²/2
//! ```
//!
//! ψ carries errors in ∇·B away and damps them (A. Dedner and others, J. Comput. Phys. 175, 2002). Its speed `c` is the
//! cell's own larger of the sound and the Alfvén speed. So it never limits the step, and needs no maximum over the grid.
//! The gas carries ψ along. Otherwise a supersonic flow would resonate with ψ's waves, and errors in the field would grow.

use std::array::from_fn;

use patchflux_dsl::{Expr, Param, Real};

use super::hlld::{self, Plasma};
use super::typed::owned;
use super::{Advance, Change, Gradient, Requirement, State, System, dot};
use crate::schemes::{Crossing, Face, Flux, larger, smaller};
use crate::{Cell, Coordinates};

const PSI: usize = 8;
/// The share of ψ that is lost while its waves cross a cell.
const DAMPING: f64 = 0.2;

/// A conducting ideal gas, with three components of velocity and field in any dimension.
///
/// Its conserved variables are `rho mx my mz energy bx by bz psi`, and its primitive ones `rho u v w p bx by bz psi`.
/// In curved coordinates the components that have no axis point round the angles.
///
/// ```
/// # use patchflux::prelude::*;
/// // Brio and Wu's shock tube. The last variable is `psi`.
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[32])?, Mhd::new(2.0), |cell| {
///     let sides = |left: f64, right: f64| -> Expr { cell.position(0).lt(0.5).select(left, right) };
///     let zero = Expr::from(0.0);
///     (sides(1.0, 0.125), [zero; 3], sides(1.0, 0.1), [0.75.into(), sides(1.0, -1.0), zero], zero)
/// });
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(0.04))?;
/// // The difference in pressure between the ends has pushed for that long.
/// assert!((simulation.integral("mx")? - 0.9 * 0.04).abs() < 1e-6);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mhd {
    gamma: Param,
}

impl Mhd {
    /// A gas whose ratio of specific heats is `gamma`, above 1.
    pub fn new(gamma: f64) -> Self {
        Self { gamma: Param::new("gamma", gamma) }
    }

    fn plasma(&self, w: &[Expr]) -> Plasma<Expr> {
        let [velocity, field] = [1, 5].map(|first| from_fn(|axis| w[first + axis]));
        Plasma { gamma: self.gamma.get(), density: w[0], velocity, pressure: w[4], field }
    }

    /// The square of ψ's speed.
    fn cleaning(&self, w: &[Expr]) -> Expr {
        let plasma = self.plasma(w);
        plasma.cleaning_in(dot(&plasma.field, &plasma.field))
    }
}

/// A flux of the gas and the field, with what ψ adds to it.
fn cleaned(flux: [Expr; 8], psi: Expr, normal_field: Expr, axis: usize) -> Vec<Expr> {
    let mut flux = [&flux[..], &[0.0.into()]].concat();
    flux[4] += psi * normal_field;
    flux[5 + axis] = psi;
    flux
}

impl System for Mhd {
    fn variables(&self) -> Vec<String> {
        owned(["rho", "mx", "my", "mz", "energy", "bx", "by", "bz", "psi"])
    }

    fn primitives(&self) -> Vec<String> {
        owned(["rho", "u", "v", "w", "p", "bx", "by", "bz", "psi"])
    }

    fn auxiliaries(&self) -> Vec<usize> {
        vec![PSI]
    }

    fn vectors(&self) -> Vec<Vec<usize>> {
        vec![vec![1, 2, 3], vec![5, 6, 7]]
    }

    fn to_primitive(&self, _: &Cell, q: &[Expr]) -> Vec<Expr> {
        let velocity: [Expr; 3] = from_fn(|axis| q[1 + axis] * (1.0 / q[0]));
        let heat = q[4] - 0.5 * (dot(&q[1..4], &velocity) + dot(&q[5..8], &q[5..8]));
        [&q[..1], &velocity, &[(self.gamma.get::<Expr>() - 1.0) * heat], &q[5..]].concat()
    }

    fn to_conserved(&self, _: &Cell, w: &[Expr]) -> Vec<Expr> {
        let plasma = self.plasma(w);
        [&w[..1], &plasma.velocity.map(|component| w[0] * component), &[plasma.energy()], &w[5..]].concat()
    }

    fn flux(&self, _: &Cell, state: &State, axis: usize) -> Vec<Expr> {
        let plasma = self.plasma(&state.primitive);
        let flux = plasma.flux(state.conserved[4], plasma.normal_stress(axis), axis);
        cleaned(flux, state.primitive[PSI], plasma.field[axis], axis)
    }

    fn max_speed(&self, _: &Cell, state: &State, axis: usize) -> Expr {
        state.primitive[1 + axis].abs() + self.plasma(&state.primitive).fast_squared(axis).sqrt()
    }

    /// One of ψ's waves runs upstream, however fast the gas is.
    fn wave_speeds(&self, _: &Cell, state: &State, axis: usize) -> [Expr; 2] {
        let (u, fast) = (state.primitive[1 + axis], self.plasma(&state.primitive).fast_squared(axis).sqrt());
        [u.min(0.0) - fast, u.max(0.0) + fast]
    }

    /// The force that the field's divergence exerts is left out.
    fn primitive_rates(&self, _: &Cell, w: &[Expr], dw: &[Expr], axis: usize) -> Option<Vec<Expr>> {
        let ([at, change], across) = ([w, dw].map(|w| self.plasma(w)), [(axis + 1) % 3, (axis + 2) % 3]);
        let (squeeze, tension) = (change.velocity[axis], at.field[axis] * (1.0 / at.density));
        let push =
            across.iter().fold(change.pressure, |push, &other| at.field[other].mul_add(change.field[other], push));
        let carried = |variable: usize, rest: Expr| at.velocity[axis].mul_add(dw[variable], rest);
        let mut rates = vec![carried(0, at.density * squeeze); PSI + 1];
        rates[1 + axis] = carried(1 + axis, push * (1.0 / at.density));
        rates[4] = carried(4, at.gamma * at.pressure * squeeze);
        for other in across {
            let stretch = at.field[axis].mul_add(change.velocity[other], at.velocity[other] * change.field[axis]);
            rates[1 + other] = carried(1 + other, -tension * change.field[other]);
            rates[5 + other] = carried(5 + other, at.field[other].mul_add(squeeze, -stretch));
        }
        (rates[5 + axis], rates[PSI]) = (dw[PSI], carried(PSI, self.cleaning(w) * change.field[axis]));
        Some(rates)
    }

    fn nonconservative(&self, _: &Cell, state: &State, change: &Change, axis: usize) -> Option<Vec<Expr>> {
        let (w, change) = (&state.primitive, &change.conserved);
        Some(
            [vec![0.0.into(); PSI], vec![w[1 + axis].mul_add(change[PSI], self.cleaning(w) * change[5 + axis])]]
                .concat(),
        )
    }

    /// The damping is part of the scheme, and so is no source.
    fn settle(&self, cell: &Cell, &Advance { last, conserved: advanced, dt, .. }: &Advance) -> Option<Vec<Expr>> {
        let width = (1..cell.dimensions()).fold(cell.spacing(0), |width, axis| width.min(cell.spacing(axis)));
        let loss = DAMPING * dt / width * self.cleaning(&last.primitive).sqrt() * last.conserved[PSI];
        Some([&advanced[..PSI], &[advanced[PSI] - loss]].concat())
    }

    fn hoop_stress(&self, cell: &Cell, state: &State, _: &Gradient) -> Option<Vec<Expr>> {
        let (round, share) = match cell.coordinates() {
            Coordinates::Spherical => (1..3, 0.5),
            _ => (2..3, 1.0),
        };
        let (radial, mut stress) = (self.flux(cell, state, 0), vec![Expr::from(0.0); PSI + 1]);
        for axis in round {
            stress[1] = stress[1].plus(share * self.flux(cell, state, axis)[1 + axis]);
            stress[1 + axis] = -share * radial[1 + axis];
            stress[5 + axis] = share * radial[5 + axis];
        }
        stress[5] = state.conserved[PSI];
        stress[PSI] = -(self.cleaning(&state.primitive) * state.conserved[5]);
        Some(stress)
    }

    fn requirements(&self, _: &Cell, state: &State) -> Vec<Requirement> {
        vec![Requirement::positive("rho", state.primitive[0]), Requirement::positive("p", state.primitive[4])]
    }

    fn derived_names(&self) -> Vec<String> {
        owned(["magnetic_pressure"])
    }

    fn derived(&self, _: &Cell, state: &State) -> Vec<Expr> {
        vec![0.5 * dot(&state.primitive[5..8], &state.primitive[5..8])]
    }

    fn is_verified(&self) -> bool {
        true
    }

    fn sharpest_flux(&self) -> Flux {
        Flux::Hlld
    }

    /// The normal field and ψ form a wave of their own. HLLD then sees the same normal field on both sides.
    fn own_flux(&self, face: &Face) -> Option<Crossing> {
        let (axis, sides) = (face.axis(), face.sides().map(|side| side.state.primitive));
        let fast_squared = face.each(|side| {
            let plasma = self.plasma(&side.state.primitive);
            plasma.fast_squared_in(plasma.strength_from(axis), axis)
        });
        let fast = larger(fast_squared[0], fast_squared[1]).sqrt();
        let [field, psi] = [5 + axis, PSI].map(|variable| [sides[0][variable], sides[1][variable]]);
        let (speed, fall) = (0.5 * (sides[0][1 + axis] + sides[1][1 + axis]), psi[0] - psi[1]);
        let bound = fast + speed.abs();
        let normal = 0.5 * (field[0] + field[1] + fall / bound);
        let middle_psi = 0.5 * (psi[0] + psi[1] + (field[0] - field[1]) * bound);

        let flux = hlld::flux(sides.each_ref().map(|w| self.plasma(w)), normal, fast, axis);
        let mut crossing = Crossing::of(cleaned(flux, middle_psi, normal, axis));
        let cleaning = face.each(|side| {
            let plasma = self.plasma(&side.state.primitive);
            plasma.cleaning_in(plasma.strength_from(axis))
        });
        let upwind = [smaller(0.0.into(), speed), larger(0.0.into(), speed)];
        let leaving = (-upwind[0]).mul_add(fall, cleaning[0] * (normal - field[0]));
        let entering = upwind[1].mul_add(fall, cleaning[1] * (normal - field[1]));
        // Both cells read these two, so they are worked out beside the flux and none of their terms need be stored.
        let [mean, excess] = [0.5, -0.5].map(|share| entering.mul_add(Expr::from(share), 0.5 * leaving).stored());
        (crossing.leaving[PSI], crossing.entering[PSI]) = (mean + excess, mean - excess);
        Some(crossing)
    }
}
