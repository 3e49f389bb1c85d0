//! The half step of MUSCL-Hancock, which each cell takes from its own faces alone.
//!
//! E. F. Toro, *Riemann Solvers and Numerical Methods for Fluid Dynamics*, chapter 14.

use patchflux_dsl::{Condition, Expr, Mask, Real, with_variables};

use super::hydrostatic::{fields_across, hold_ghosts, stratified};
use super::reconstruction::offset;
use super::transport::{Faces, Transport};
use super::walls::first_ghost;
use super::{Reconstruction, Side, Update, larger, smaller};
use crate::cell::{complete, mapped, zipped};
use crate::equations::State;
use crate::{Boundary, Cell};

/// `face`, kept between the values in a cell and its neighbours. The slopes along the face could take it beyond them.
fn within_range(face: Expr, centre: Expr, cell: &Cell) -> Expr {
    let around = || (0..cell.dimensions()).flat_map(|axis| [centre.at(axis, -1), centre.at(axis, 1)]);
    larger(around().fold(centre, smaller), smaller(around().fold(centre, larger), face))
}

/// Whether a cell is the first ghost beyond a `side`, and what the boundary gives that at a later `time`, if it changes.
/// The ghost's own half step knows nothing of that change, so what comes in would lag.
fn given_later(cell: &Cell, time: Expr, axis: usize, side: usize) -> Option<(Mask, Vec<Expr>)> {
    let Boundary::Value(formulas) = &cell.boundaries(axis)[side] else { return None };
    let ghost = first_ghost(cell, axis, side);
    let [now, later] = [formulas(&ghost), formulas(&ghost.with_time(time))];
    let later = complete("list of boundary values", later, cell.problem().evolved_names().len());
    now.iter()
        .zip(&later)
        .any(|(now, later)| !now.is(*later))
        .then(|| (cell.cells_from_side(axis, side).equals(-1.0), later))
}

impl<'a> Update<'a> {
    /// Advances the `faces` by half a step, and gives the centre at that time.
    pub(super) fn predict(&self, transport: &Transport, faces: &mut Faces<'a>) -> Side<'a> {
        let (system, now, dt) = (self.system, &self.last, 0.5 * self.last.cell.dt());
        let cell = now.cell.with_time(now.cell.time() + dt);
        let state = match self.primitive_losses(transport, faces, dt) {
            Some(losses) => State::of_primitive(system, &cell, zipped(&now.state.primitive, &losses, Expr::minus)),
            None => {
                let mut losses = self.losses(now, &transport.own_outflows(now, faces), 1.0, dt);
                hold_ghosts(&now.cell, &mut losses);
                let conserved = self.settled(now, zipped(&now.state.conserved, &losses, Expr::minus), dt, true);
                State::of_conserved(system, &cell, conserved)
            }
        };
        let half = Side { cell, state }.if_admissible_or(now, system);
        let passive = if now.cell.problem().sources.is_empty() { system.passive(&now.cell) } else { Vec::new() };
        let sides =
            faces.iter_mut().enumerate().flat_map(|(axis, [lower, upper])| [(axis, 1, lower), (axis, 0, upper)]);
        for (axis, side, face) in sides {
            let cell = face.cell.with_time(half.cell.time());
            let offsets = zipped(&face.state.primitive, &now.state.primitive, offset);
            let mut primitive = zipped(&half.state.primitive, &offsets, Expr::plus);
            for &variable in &passive {
                primitive[variable] = within_range(primitive[variable], now.state.primitive[variable], &cell);
            }
            if let Some((is_ghost, given)) = given_later(&now.cell, half.cell.time(), axis, side) {
                let given = zipped(&given, &offsets, Expr::plus);
                primitive = zipped(&given, &primitive, |given, own| is_ghost.select(given, own));
            }
            let state = State::of_primitive(system, &cell, primitive);
            *face = Side { cell, state }.if_admissible_or(&half, system);
        }
        half
    }

    /// What `dt` takes from the primitive variables, if the system has that short cut and it covers everything.
    fn primitive_losses(&self, transport: &Transport, faces: &Faces, dt: Expr) -> Option<Vec<Expr>> {
        let (system, now @ Side { cell, state }) = (self.system, &self.last);
        let count = state.primitive.len();
        (transport.reconstruction == Reconstruction::Linear).then_some(())?;
        let along = |axis: usize| {
            // A limited slope is the same towards both faces, but a stratified variable is curved.
            let [lower, upper] = faces[axis].each_ref().map(|face| &face.state.primitive);
            let mut slopes = zipped(upper, &state.primitive, offset);
            let scalars = stratified(cell, axis).into_iter().flat_map(|gas| gas.stratified[axis].clone());
            for place in scalars.chain(fields_across(cell, axis)) {
                slopes[place] = 0.5 * (upper[place] - lower[place]);
            }
            let rates = system.primitive_rates(cell, &state.primitive, &slopes, axis)?;
            transport.is_plain(now, axis).then(|| complete("list of primitive rates", rates, count))
        };
        let rates: Vec<Vec<Expr>> = (0..cell.dimensions()).map(along).collect::<Option<_>>()?;
        let ratio = 2.0 * dt / cell.spacing(0);
        let transported = mapped(&transport.summed(now, |axis| rates[axis].clone()), |rate| ratio.times(rate));
        let by_sources = self.losses(now, &vec![0.0.into(); count], 1.0, dt);
        let by_sources =
            with_variables(&state.conserved, |q| q.along(&system.to_primitive(cell, q.values()), &by_sources));
        Some(zipped(&transported, &by_sources, Expr::plus))
    }
}
