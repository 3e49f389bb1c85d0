//! The half step of MUSCL-Hancock, which each cell takes from its own faces alone.
//!
//! E. F. Toro, *Riemann Solvers and Numerical Methods for Fluid Dynamics*, chapter 14.

use patchflux_dsl::{Condition, Expr, with_variables};

use super::reconstruction::offset;
use super::transport::{Faces, Transport, areas};
use super::{Face, Reconstruction, Side, Update, larger, smaller, sources};
use crate::cell::{complete, mapped, zipped};
use crate::equations::{State, System};
use crate::{Boundary, Cell};

/// `face`, kept between the values in a cell and its neighbours. The slopes along the face could take it beyond them.
fn within_range(face: Expr, centre: Expr, cell: &Cell) -> Expr {
    let around = || (0..cell.dimensions()).flat_map(|axis| [centre.at(axis, -1), centre.at(axis, 1)]);
    larger(around().fold(centre, smaller), smaller(around().fold(centre, larger), face))
}

impl<'a> Update<'a> {
    /// Advances the `faces` by half a step, and gives the centre at that time.
    pub(super) fn predict(&self, transport: &Transport, faces: &mut Faces<'a>) -> Side<'a> {
        let (system, now, dt) = (self.system, &self.last, 0.5 * self.last.cell.dt());
        let cell = now.cell.with_time(now.cell.time() + dt);
        let state = match self.primitive_losses(transport, faces, dt) {
            Some(losses) => State::of_primitive(system, &cell, zipped(&now.state.primitive, &losses, Expr::minus)),
            None => {
                let losses = self.losses(now, &transport.own_outflows(now, faces), 1.0, dt);
                let conserved = self.settled(now, zipped(&now.state.conserved, &losses, Expr::minus), dt, true);
                State::of_conserved(system, &cell, conserved)
            }
        };
        let half = Side { cell, state }.if_admissible_or(now, system);
        let passive = if now.cell.problem().sources.is_empty() { system.passive(&now.cell) } else { Vec::new() };
        for face in faces.iter_mut().flatten() {
            let cell = face.cell.with_time(half.cell.time());
            let offsets = zipped(&face.state.primitive, &now.state.primitive, offset);
            let mut primitive = zipped(&half.state.primitive, &offsets, Expr::plus);
            for &variable in &passive {
                primitive[variable] = within_range(primitive[variable], now.state.primitive[variable], &cell);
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
            // A limited slope is the same towards both faces.
            let slopes = zipped(&faces[axis][1].state.primitive, &state.primitive, offset);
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

/// Whether a ghost's half step may differ from the mirror image of its neighbour's, as it does under gravity.
fn is_lopsided(system: &dyn System, centre: &Side, axis: usize) -> bool {
    let [lower, upper] = centre.cell.faces(axis).map(|cell| {
        let side = Side { state: State::of_primitive(system, &cell, centre.state.primitive.clone()), cell };
        let product = system.within(&side, [&side, &centre.at(axis, 1)], 1.0, axis).unwrap_or_default();
        [system.flux(&side.cell, &side.state, axis), product, side.state.conserved].concat()
    });
    let reads_position = lower.iter().zip(upper).any(|(lower, upper)| !lower.is(upper));
    reads_position || areas(&centre.cell, axis).is_some() || !sources(system, centre).is_empty()
}

/// `face`, with its outer side made the image of the inner one again where it lies on a wall. The wall would leak.
pub(super) fn closed_at_walls<'a>(system: &dyn System, centre: &Side<'a>, face: Face<'a>) -> Face<'a> {
    let (axis, sides, problem) = (face.axis(), face.sides(), centre.cell.problem());
    let closed = [0, 1].map(|end| {
        let (Side { cell, .. }, inside) = (&sides[end], &sides[1 - end].state);
        let image = match &problem.boundaries[axis][end] {
            Boundary::Mirror(image) => complete("boundary's state", image(cell, inside), inside.primitive.len()),
            Boundary::Wall if is_lopsided(system, centre, axis) => {
                let signed = inside.primitive.iter().zip(system.odd_axes());
                signed.map(|(&w, odd_axes)| if odd_axes >> axis & 1 == 1 { -w } else { w }).collect()
            }
            _ => return None,
        };
        let is_wall = centre.cell.is_before_side(axis, end);
        let primitive = zipped(&image, &sides[end].state.primitive, |image, own| is_wall.select(image, own));
        Some(Side { state: State::of_primitive(system, cell, primitive), cell: cell.clone() })
    });
    match closed {
        [None, None] => face,
        [left, right] => face.with_sides([left.unwrap_or(sides[0].clone()), right.unwrap_or(sides[1].clone())]),
    }
}
