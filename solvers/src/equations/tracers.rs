//! Passive scalars, which go wherever a system's first variable goes:
//!
//! ```text
//! ∂(ρc)/∂t + ∇·(c F) = 0      where ρ is that variable and F its flux
//! ```
//!
//! A face passes the upwind concentration with the density's own flux, so a concentration that is uniform stays so
//! (B. Larrouturou, J. Comput. Phys. 95, 1991).

use std::sync::Arc;

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::{Advance, Change, Gradient, Requirement, State, System};
use crate::Cell;
use crate::cell::mapped;
use crate::schemes::{Crossing, Face, Flux, Shape, Side, smaller, weno};

/// The share of a cell's density below which its neighbour counts as empty.
const THINNEST: f64 = 0.1;

/// A system with passive scalars after its own variables.
///
/// A tracer `c` is a primitive variable. Its conserved one is named after the carrier, as in `rho_c`.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::equations::WithTracers;
///
/// let salty = WithTracers::new(std::sync::Arc::new(ShallowWater::new(1, 9.81, 0.0)), &["salt"]);
/// assert_eq!(salty.variables(), ["h", "hu", "h_salt"]);
///
/// let sloshing = |cell: &Cell| [1.0 + cell.position(0), 0.0.into(), 0.035.into()];
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[8])?, salty, sloshing).boundary(Boundary::Wall);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::steps(5))?;
/// assert!((simulation.maximum("salt")? - 0.035).abs() < 1e-14);
/// # Ok::<(), Error>(())
/// ```
pub struct WithTracers {
    carrier: Arc<dyn System>,
    count: usize,
    names: Vec<String>,
}

impl WithTracers {
    /// `carrier` with tracers of these `names`.
    pub fn new(carrier: Arc<dyn System>, names: &[impl AsRef<str>]) -> Self {
        Self { count: carrier.variables().len(), carrier, names: names.iter().map(|n| n.as_ref().into()).collect() }
    }

    fn own(&self, state: &State) -> State {
        State { conserved: state.conserved[..self.count].into(), primitive: state.primitive[..self.count].into() }
    }

    fn own_side<'a>(&self, side: &Side<'a>) -> Side<'a> {
        Side { cell: side.cell.clone(), state: self.own(&side.state) }
    }

    fn own_face<'a>(&self, face: &Face<'a>) -> Face<'a> {
        face.with_sides(face.sides().map(|side| self.own_side(&side)))
    }

    fn own_gradient(&self, gradient: &Gradient) -> Vec<Vec<Expr>> {
        gradient.iter().map(|along| along[..self.count].into()).collect()
    }

    fn tracers<'a>(&self, state: &'a State) -> &'a [Expr] {
        &state.primitive[self.count..]
    }

    /// A list for the carrier, and its first entry times each concentration.
    fn carried(&self, list: Vec<Expr>, concentrations: &[Expr]) -> Vec<Expr> {
        let first = list.first().copied().unwrap_or(0.0.into());
        [list, mapped(concentrations, |concentration| first.times(concentration))].concat()
    }

    fn padded(&self, list: Vec<Expr>) -> Vec<Expr> {
        [list, vec![0.0.into(); self.names.len()]].concat()
    }

    /// Whether a cell's concentrations may vary across it. In a cell that can all but empty in a step, what stays
    /// behind would have to make up for any difference in what leaves.
    fn bears_slopes(&self, centre: &Side, axis: usize, reach: i32) -> Mask {
        let density = centre.state.conserved[0].abs();
        let least = (1..=reach).flat_map(|n| [density.at(axis, -n), density.at(axis, n)]).fold(density, smaller);
        self.is_deep(centre, axis) & least.gt(THINNEST * density)
    }

    fn joined<'a>(&self, Side { cell, state }: Side<'a>, concentrations: &[Expr]) -> Side<'a> {
        let conserved = self.carried(state.conserved, concentrations);
        Side { cell, state: State { conserved, primitive: [&state.primitive, concentrations].concat() } }
    }
}

// A method that is left to its default would hide the carrier's own.
#[deny(clippy::missing_trait_methods)]
impl System for WithTracers {
    fn dimensions(&self) -> Option<usize> {
        self.carrier.dimensions()
    }

    fn variables(&self) -> Vec<String> {
        let own = self.carrier.variables();
        let density = own.first().cloned().unwrap_or_default();
        own.into_iter().chain(self.names.iter().map(|name| format!("{density}_{name}"))).collect()
    }

    fn primitives(&self) -> Vec<String> {
        [self.carrier.primitives(), self.names.clone()].concat()
    }

    fn auxiliaries(&self) -> Vec<usize> {
        self.carrier.auxiliaries()
    }

    fn coefficients(&self) -> Vec<(String, bool)> {
        self.carrier.coefficients()
    }

    fn vectors(&self) -> Vec<Vec<usize>> {
        self.carrier.vectors()
    }

    fn odd_axes(&self) -> Vec<u8> {
        [self.carrier.odd_axes(), vec![0; self.names.len()]].concat()
    }

    fn tractions(&self, axis: usize) -> Option<Vec<usize>> {
        self.carrier.tractions(axis)
    }

    fn to_primitive(&self, cell: &Cell, q: &[Expr]) -> Vec<Expr> {
        let concentrations = mapped(&q[self.count..], |amount| q[0].differs(0.0).select(amount / q[0], 0.0));
        [self.carrier.to_primitive(cell, &q[..self.count]), concentrations].concat()
    }

    fn to_conserved(&self, cell: &Cell, w: &[Expr]) -> Vec<Expr> {
        self.carried(self.carrier.to_conserved(cell, &w[..self.count]), &w[self.count..])
    }

    fn flux(&self, cell: &Cell, state: &State, axis: usize) -> Vec<Expr> {
        self.carried(self.carrier.flux(cell, &self.own(state), axis), self.tracers(state))
    }

    fn max_speed(&self, cell: &Cell, state: &State, axis: usize) -> Expr {
        self.carrier.max_speed(cell, &self.own(state), axis)
    }

    fn wave_speeds(&self, cell: &Cell, state: &State, axis: usize) -> [Expr; 2] {
        self.carrier.wave_speeds(cell, &self.own(state), axis)
    }

    fn hoists_uniform_coefficients(&self) -> bool {
        self.carrier.hoists_uniform_coefficients()
    }

    fn primitive_rates(&self, cell: &Cell, w: &[Expr], dw: &[Expr], axis: usize) -> Option<Vec<Expr>> {
        let own = self.carrier.primitive_rates(cell, &w[..self.count], &dw[..self.count], axis)?;
        let state = State::of_primitive(&*self.carrier, cell, w[..self.count].into());
        let speed = *self.carrier.flux(cell, &state, axis).first()? / state.conserved[0];
        Some([own, mapped(&dw[self.count..], |change| speed * change)].concat())
    }

    fn nonconservative(&self, cell: &Cell, state: &State, change: &Change, axis: usize) -> Option<Vec<Expr>> {
        let change = Change { conserved: change.conserved[..self.count].into(), ..change.clone() };
        Some(self.carried(self.carrier.nonconservative(cell, &self.own(state), &change, axis)?, self.tracers(state)))
    }

    fn viscous_flux(&self, cell: &Cell, state: &State, gradient: &Gradient, axis: usize) -> Option<Vec<Expr>> {
        let own = self.carrier.viscous_flux(cell, &self.own(state), &self.own_gradient(gradient), axis)?;
        Some(self.carried(own, self.tracers(state)))
    }

    fn diffusivity(&self, cell: &Cell, state: &State, axis: usize) -> Option<Expr> {
        self.carrier.diffusivity(cell, &self.own(state), axis)
    }

    fn source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        Some(self.carried(self.carrier.source(cell, &self.own(state))?, self.tracers(state)))
    }

    fn stiff_source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        Some(self.carried(self.carrier.stiff_source(cell, &self.own(state))?, self.tracers(state)))
    }

    fn hoop_stress(&self, cell: &Cell, state: &State, gradient: &Gradient) -> Option<Vec<Expr>> {
        let own = self.carrier.hoop_stress(cell, &self.own(state), &self.own_gradient(gradient))?;
        Some(self.carried(own, self.tracers(state)))
    }

    fn requirements(&self, cell: &Cell, state: &State) -> Vec<Requirement> {
        self.carrier.requirements(cell, &self.own(state))
    }

    fn derived_names(&self) -> Vec<String> {
        self.carrier.derived_names()
    }

    fn derived(&self, cell: &Cell, state: &State) -> Vec<Expr> {
        self.carrier.derived(cell, &self.own(state))
    }

    fn is_verified(&self) -> bool {
        self.carrier.is_verified()
    }

    fn water(&self) -> Option<&super::ShallowWater> {
        self.carrier.water()
    }

    fn sharpest_flux(&self) -> Flux {
        self.carrier.sharpest_flux()
    }

    fn own_flux(&self, face: &Face) -> Option<Crossing> {
        let Crossing { leaving, entering } = self.carrier.own_flux(&self.own_face(face))?;
        let [left, right] = face.sides().map(|side| side.state);
        let upwind = left.or(&right, leaving[0].gt(0.0));
        let [leaving, entering] = [leaving, entering].map(|list| self.carried(list, self.tracers(&upwind)));
        Some(Crossing { leaving, entering })
    }

    fn needs_own_flux(&self, face: &Face) -> Option<Mask> {
        self.carrier.needs_own_flux(&self.own_face(face))
    }

    fn settle(&self, cell: &Cell, advance: &Advance) -> Option<Vec<Expr>> {
        let (conserved, tracers) = advance.conserved.split_at(self.count);
        let (read, last) = (&self.own(advance.read), &self.own(advance.last));
        Some([&self.carrier.settle(cell, &Advance { read, last, conserved, ..*advance })?, tracers].concat())
    }

    fn passive(&self, cell: &Cell) -> Vec<usize> {
        self.carrier.passive(cell).into_iter().chain(self.count..self.count + self.names.len()).collect()
    }

    fn is_deep(&self, centre: &Side, axis: usize) -> Mask {
        self.carrier.is_deep(&self.own_side(centre), axis)
    }

    fn reconstruct<'a>(&self, centre: &Side<'a>, shape: &Shape) -> [Side<'a>; 2] {
        let Shape { faces: faces_of, axis, reach, .. } = *shape;
        let is_inside = self.bears_slopes(centre, axis, reach);
        let [lower, upper] = self.carrier.reconstruct(&self.own_side(centre), shape);
        [(lower, 0), (upper, 1)].map(|(own, side)| {
            self.joined(own, &mapped(self.tracers(&centre.state), |c| is_inside.select(faces_of(c)[side], c)))
        })
    }

    fn within(&self, centre: &Side, faces: [&Side; 2], share: f64, axis: usize) -> Option<Vec<Expr>> {
        let own = self.carrier.within(
            &self.own_side(centre),
            faces.map(|face| self.own_side(face)).each_ref(),
            share,
            axis,
        )?;
        Some(self.carried(own, self.tracers(&centre.state)))
    }

    fn balance<'a>(&self, face: &Face<'a>) -> Option<(Face<'a>, Crossing)> {
        let (own, Crossing { leaving, entering }) = self.carrier.balance(&self.own_face(face))?;
        let (own, whole) = (own.sides(), face.sides());
        let sides = [0, 1].map(|side| self.joined(own[side].clone(), self.tracers(&whole[side].state)));
        let crossing = Crossing { leaving: self.padded(leaving), entering: self.padded(entering) };
        Some((face.with_sides(sides), crossing))
    }

    /// The carrier's correction at the face's concentration, and then one for what the concentration differs by.
    fn corrections(&self, centre: &Side, axis: usize) -> Crossing {
        let Crossing { leaving, entering } = self.carrier.corrections(&self.own_side(centre), axis);
        let mass = weno::around(self.flux(&centre.cell, &centre.state, axis)[0], axis);
        let is_inside = self.bears_slopes(centre, axis, 2);
        let correct = |c: Expr| {
            let (around, mean) = (weno::around(c, axis), 0.5 * (c + c.at(axis, 1)));
            let rest = weno::correction(std::array::from_fn(|cell| mass[cell] * (around[cell] - mean)));
            leaving[0] * mean + (is_inside & is_inside.at(axis, 1) & weno::is_smooth(around)).select(rest, 0.0)
        };
        let tracers = mapped(self.tracers(&centre.state), correct);
        Crossing { leaving: [&leaving[..], &tracers].concat(), entering: [entering, tracers].concat() }
    }
}
