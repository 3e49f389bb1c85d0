//! The Euler equations of an ideal gas, and with viscosity μ those of Navier and Stokes:
//!
//! ```text
//! ∂ρ/∂t + ∇·(ρu) = 0      ∂(ρu)/∂t + ∇·(ρu⊗u + pI) = ∇·τ + ρg      ∂E/∂t + ∇·((E + p)u) = ∇·(τu + k∇(p/ρ)) + ρu·g
//! E = p/(γ - 1) + ρ|u|²/2      τ = μ (∇u + ∇uᵀ - ⅔ (∇·u) I)      k = γμ/((γ - 1) Pr)
//! ```
//!
//! E. F. Toro, *Riemann Solvers and Numerical Methods for Fluid Dynamics*, chapters 1, 3 and 10.

use std::array::from_fn;

use patchflux_dsl::{Condition, Param, Real};

use super::{Law, Point, dot};
use crate::schemes::{Flux, larger, smaller};

/// An ideal gas. Its conserved variables are `rho mx my mz energy`, and its primitive ones `rho u v w p`.
///
/// ```
/// # use patchflux::prelude::*;
/// let air = Euler::<1>::new(1.4).with_gravity([-10.0]).with_viscosity(1e-3, 0.72);
/// let at_rest = |_: &Cell| (1.0.into(), [0.0.into()], 1.0.into());
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, air, at_rest).boundary(Boundary::Periodic);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
///
/// // With no floor, the gas falls freely.
/// simulation.advance_to(Until::time(0.1))?;
/// assert!((simulation.maximum("u")? + 1.0).abs() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Euler<const D: usize> {
    gamma: Param,
    gravity: Option<[Param; D]>,
    /// The dynamic viscosity, and the Prandtl number.
    viscosity: Option<[Param; 2]>,
}

type Gas<R, const D: usize> = (R, [R; D], R);

impl<const D: usize> Euler<D> {
    /// A gas whose ratio of specific heats is `gamma`, above 1.
    pub fn new(gamma: f64) -> Self {
        Self { gamma: Param::new("gamma", gamma), gravity: None, viscosity: None }
    }

    /// The same gas under a uniform acceleration.
    pub fn with_gravity(self, gravity: [f64; D]) -> Self {
        let pulls = gravity.iter().any(|&component| component != 0.0);
        Self { gravity: pulls.then(|| from_fn(|axis| Param::new(&format!("gravity{axis}"), gravity[axis]))), ..self }
    }

    /// The same gas with a dynamic viscosity, and the heat conduction that the Prandtl number gives.
    pub fn with_viscosity(self, viscosity: f64, prandtl: f64) -> Self {
        let parameters = [Param::new("viscosity", viscosity), Param::new("prandtl", prandtl)];
        Self { viscosity: (viscosity != 0.0).then_some(parameters), ..self }
    }

    /// The rate of stretching round an angle, and two thirds of the velocity's divergence.
    fn stretching<R: Real>(velocity: [R; D], gradient: &[Gas<R, D>; D], at: &Point<R>) -> [R; 2] {
        let along: R = (0..D).map(|axis| gradient[axis].1[axis]).sum();
        let round: R = at.position[0].equals(0.0).select(gradient[0].1[0], velocity[0] / at.position[0]);
        [round, 2.0 / 3.0 * if at.angles == 0 { along } else { along + at.angles as f64 * round }]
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

impl<const D: usize> Law<D> for Euler<D> {
    type State<R: Real> = Gas<R, D>;

    const SHARPEST_FLUX: Flux = Flux::Hllc;
    const IS_VERIFIED: bool = true;

    fn variables(&self) -> Vec<&str> {
        ["rho", "mx", "my", "mz"].into_iter().take(1 + D).chain(["energy"]).collect()
    }

    fn primitives(&self) -> Vec<&str> {
        ["rho", "u", "v", "w"].into_iter().take(1 + D).chain(["p"]).collect()
    }

    fn positive(&self) -> Vec<&str> {
        vec!["rho", "p"]
    }

    fn to_primitive<R: Real>(&self, (density, momentum, energy): Gas<R, D>, _: &Point<R>) -> Gas<R, D> {
        let velocity = momentum.map(|component| component * (1.0 / density));
        (density, velocity, (self.gamma.get::<R>() - 1.0) * (energy - 0.5 * dot(&momentum, &velocity)))
    }

    fn to_conserved<R: Real>(&self, (density, velocity, pressure): Gas<R, D>, _: &Point<R>) -> Gas<R, D> {
        let momentum = velocity.map(|component| density * component);
        (density, momentum, pressure * self.heat_capacity::<R>() + 0.5 * dot(&momentum, &velocity))
    }

    fn flux<R: Real>(&self, q: Gas<R, D>, at: &Point<R>, axis: usize) -> Gas<R, D> {
        self.flux_given([q, self.to_primitive(q, at)], at, axis)
    }

    fn flux_given<R: Real>(&self, state: [Gas<R, D>; 2], _: &Point<R>, axis: usize) -> Gas<R, D> {
        let [(density, momentum, energy), (_, velocity, pressure)] = state;
        let mut stress = momentum.map(|component| component * velocity[axis]);
        stress[axis] += pressure;
        (density * velocity[axis], stress, (energy + pressure) * velocity[axis])
    }

    fn max_speed<R: Real>(&self, q: Gas<R, D>, at: &Point<R>, axis: usize) -> R {
        self.max_speed_given([q, self.to_primitive(q, at)], at, axis)
    }

    fn max_speed_given<R: Real>(&self, [_, w]: [Gas<R, D>; 2], _: &Point<R>, axis: usize) -> R {
        w.1[axis].abs() + self.sound_speed(w)
    }

    fn wave_speeds<R: Real>(&self, [_, w]: [Gas<R, D>; 2], _: &Point<R>, axis: usize) -> [R; 2] {
        [w.1[axis] - self.sound_speed(w), w.1[axis] + self.sound_speed(w)]
    }

    fn primitive_rates<R: Real>(&self, w: Gas<R, D>, dw: Gas<R, D>, _: &Point<R>, axis: usize) -> Option<Gas<R, D>> {
        let ((density, velocity, pressure), speed) = (w, w.1[axis]);
        let mut acceleration = dw.1.map(|change| velocity[axis] * change);
        acceleration[axis] = dw.2.mul_add(1.0 / density, acceleration[axis]);
        let stiffness = self.gamma.get::<R>() * pressure;
        Some((speed.mul_add(dw.0, density * dw.1[axis]), acceleration, speed.mul_add(dw.2, stiffness * dw.1[axis])))
    }

    fn source<R: Real>(&self, (density, momentum, _): Gas<R, D>, _: &Point<R>) -> Option<Gas<R, D>> {
        let gravity: [R; D] = self.gravity.as_ref()?.each_ref().map(Param::get);
        Some((0.0.into(), gravity.map(|component| density * component), dot(&momentum, &gravity)))
    }

    fn viscous_flux<R: Real>(
        &self,
        (density, velocity, pressure): Gas<R, D>,
        gradient: [Gas<R, D>; D],
        at: &Point<R>,
        axis: usize,
    ) -> Option<Gas<R, D>> {
        let [viscosity, prandtl]: [R; 2] = self.viscosity.as_ref()?.each_ref().map(Param::get);
        let mut strain: [R; D] = from_fn(|other| gradient[axis].1[other] + gradient[other].1[axis]);
        strain[axis] -= Self::stretching(velocity, &gradient, at)[1];
        let stress = strain.map(|strain| viscosity * strain);
        let warming = (gradient[axis].2 - pressure * (1.0 / density) * gradient[axis].0) * (1.0 / density);
        let conductivity = self.gamma.get::<R>() * self.heat_capacity::<R>() * viscosity / prandtl;
        Some((0.0.into(), stress, dot(&stress, &velocity) + conductivity * warming))
    }

    fn diffusivity<R: Real>(&self, (density, ..): Gas<R, D>, _: &Point<R>) -> Option<R> {
        let [viscosity, prandtl]: [R; 2] = self.viscosity.as_ref()?.each_ref().map(Param::get);
        Some((self.gamma.get::<R>() / prandtl).max(4.0 / 3.0) * viscosity * (1.0 / density))
    }

    fn hoop_stress<R: Real>(&self, w: Gas<R, D>, gradient: [Gas<R, D>; D], at: &Point<R>) -> Option<Gas<R, D>> {
        let (zero, [round, expansion]) = (R::from(0.0), Self::stretching(w.1, &gradient, at));
        let stress = self.viscosity.as_ref().map_or(w.2, |[mu, _]| w.2 - mu.get::<R>() * (2.0 * round - expansion));
        Some((zero, from_fn(|axis| if axis == 0 { stress } else { zero }), zero))
    }

    fn derived_names(&self) -> Vec<&str> {
        vec!["mach"]
    }

    fn derived<R: Real>(&self, w: Gas<R, D>, _: &Point<R>) -> Vec<R> {
        vec![dot(&w.1, &w.1).sqrt() / self.sound_speed(w)]
    }

    /// HLLC with Davis's wave speeds. With `s` the outer wave on the face's side of the contact `s*`,
    /// `F = k (s q - F(q)) + (1 + k) p* (0, n, s*)` and `k = s*/(s - s*)`. Limiting `s` to that side of zero
    /// makes this the upwind flux in supersonic flow too, so only one side's flux is ever formed.
    fn own_flux<R: Real>(&self, sides: [Gas<R, D>; 2], at: &Point<R>, axis: usize) -> Option<Gas<R, D>> {
        let [left, right] = sides;
        let [left_waves, right_waves] = sides.map(|w| self.wave_speeds([self.to_conserved(w, at), w], at, axis));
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
        Some((mass, momentum, work + mass * (0.5 * dot(&velocity, &velocity))))
    }
}
