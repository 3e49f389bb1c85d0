//! The Euler equations of an ideal gas:
//!
//! ```text
//! ∂ρ/∂t + ∇·(ρu) = 0      ∂(ρu)/∂t + ∇·(ρu⊗u + pI) = 0      ∂E/∂t + ∇·((E + p)u) = 0
//! E = p/(γ - 1) + ρ|u|²/2
//! ```
//!
//! E. F. Toro, *Riemann Solvers and Numerical Methods for Fluid Dynamics*, chapters 3 and 10.

use std::array::from_fn;

use patchflux_dsl::{Condition, Param, Real};

use super::Law;
use crate::schemes::{Flux, larger, smaller};

/// An ideal gas. Its conserved variables are `rho mx my mz energy`, and its primitive ones `rho u v w p`.
#[derive(Clone, Debug)]
pub struct Euler<const D: usize> {
    gamma: Param,
}

type Gas<R, const D: usize> = (R, [R; D], R);

impl<const D: usize> Euler<D> {
    /// A gas whose ratio of specific heats is `gamma`, above 1.
    pub fn new(gamma: f64) -> Self {
        Self { gamma: Param::new("gamma", gamma) }
    }

    fn sound_speed<R: Real>(&self, (density, _, pressure): Gas<R, D>) -> R {
        // The reciprocal is the one that `to_primitive` has formed already.
        (pressure * (self.gamma.get::<R>() * (1.0 / density))).sqrt()
    }

    /// The internal energy in a unit of pressure.
    fn heat_capacity<R: Real>(&self) -> R {
        1.0 / (self.gamma.get::<R>() - 1.0)
    }
}

fn dot<R: Real, const D: usize>(a: [R; D], b: [R; D]) -> R {
    (0..D).map(|axis| a[axis] * b[axis]).sum()
}

impl<const D: usize> Law<D> for Euler<D> {
    type State<R: Real> = Gas<R, D>;

    const SHARPEST_FLUX: Flux = Flux::Hllc;

    fn variables(&self) -> Vec<&str> {
        ["rho", "mx", "my", "mz"].into_iter().take(1 + D).chain(["energy"]).collect()
    }

    fn primitives(&self) -> Vec<&str> {
        ["rho", "u", "v", "w"].into_iter().take(1 + D).chain(["p"]).collect()
    }

    fn positive(&self) -> Vec<&str> {
        vec!["rho", "p"]
    }

    fn to_primitive<R: Real>(&self, (density, momentum, energy): Gas<R, D>) -> Gas<R, D> {
        let velocity = momentum.map(|component| component * (1.0 / density));
        (density, velocity, (self.gamma.get::<R>() - 1.0) * (energy - 0.5 * dot(momentum, velocity)))
    }

    fn to_conserved<R: Real>(&self, (density, velocity, pressure): Gas<R, D>) -> Gas<R, D> {
        let momentum = velocity.map(|component| density * component);
        (density, momentum, pressure * self.heat_capacity::<R>() + 0.5 * dot(momentum, velocity))
    }

    fn flux<R: Real>(&self, q: Gas<R, D>, axis: usize) -> Gas<R, D> {
        self.flux_given(q, self.to_primitive(q), axis)
    }

    fn flux_given<R: Real>(&self, q: Gas<R, D>, (_, velocity, pressure): Gas<R, D>, axis: usize) -> Gas<R, D> {
        let (density, momentum, energy) = q;
        let mut stress = momentum.map(|component| component * velocity[axis]);
        stress[axis] += pressure;
        (density * velocity[axis], stress, (energy + pressure) * velocity[axis])
    }

    fn max_speed<R: Real>(&self, q: Gas<R, D>, axis: usize) -> R {
        self.max_speed_given(q, self.to_primitive(q), axis)
    }

    fn max_speed_given<R: Real>(&self, _: Gas<R, D>, w: Gas<R, D>, axis: usize) -> R {
        w.1[axis].abs() + self.sound_speed(w)
    }

    fn wave_speeds<R: Real>(&self, _: Gas<R, D>, w: Gas<R, D>, axis: usize) -> [R; 2] {
        [w.1[axis] - self.sound_speed(w), w.1[axis] + self.sound_speed(w)]
    }

    /// HLLC with Davis's wave speeds. With `s` the outer wave on the face's side of the contact `s*`,
    /// `F = k (s q - F(q)) + (1 + k) p* (0, n, s*)` and `k = s*/(s - s*)`. Limiting `s` to that side of zero
    /// makes this the upwind flux in supersonic flow too, so only one side's flux is ever formed.
    fn contact_flux<R: Real>(&self, sides: [Gas<R, D>; 2], axis: usize) -> Option<Gas<R, D>> {
        let [left, right] = sides;
        let [left_waves, right_waves] = sides.map(|w| self.wave_speeds(self.to_conserved(w), w, axis));
        let outer = [smaller(left_waves[0], right_waves[0]), larger(left_waves[1], right_waves[1])];

        // Across each outer wave, p* = offset + swallowed s*. The contact is where the two lines meet.
        let swallowed: [R; 2] = from_fn(|side| sides[side].0 * (outer[side] - sides[side].1[axis]));
        let offset: [R; 2] = from_fn(|side| sides[side].2 - swallowed[side] * sides[side].1[axis]);
        let (rise, run) = (offset[0] - offset[1], swallowed[1] - swallowed[0]);

        // `run` is positive, so the side is known before either division ends.
        let upwind = offset[0].ge(offset[1]);
        let wave: R = upwind.select(smaller(R::from(0.0), outer[0]), larger(R::from(0.0), outer[1]));
        let density: R = upwind.select(left.0, right.0);
        let velocity: [R; D] = from_fn(|component| upwind.select(left.1[component], right.1[component]));
        let pressure: R = upwind.select(left.2, right.2);
        let (contact, k) = (rise / run, rise / (wave * run - rise));

        let closing = wave - velocity[axis];
        let star_pressure = pressure + density * closing * (contact - velocity[axis]);
        let (mass, side_force, star_force) = (k * (density * closing), k * pressure, star_pressure + k * star_pressure);
        let mut momentum = velocity.map(|component| mass * component);
        momentum[axis] += star_force - side_force;
        let work = side_force * (closing * self.heat_capacity::<R>() - velocity[axis]) + star_force * contact;
        Some((mass, momentum, work + mass * (0.5 * dot(velocity, velocity))))
    }
}
