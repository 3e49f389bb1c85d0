//! A reconstruction that keeps a stratified gas at rest.
//!
//! In each cell, the density and the pressure follow an isothermal column in balance with the cell's own force, and only
//! the departure from that has a limited slope (compare R. Käppeli and S. Mishra, J. Comput. Phys. 259, 2014). With `S`
//! the force and `P` the pressure, the column's faces are
//!
//! ```text
//! w (a coth a ± a)        a = S Δx / 2P
//! ```
//!
//! Their pressures differ by `S Δx` exactly, so a state with no jumps between the faces is steady. An isothermal
//! atmosphere is such a state. A variable that is nearer to level than to the column, as in free fall, has
//! the plain reconstruction.

use patchflux_dsl::{Condition, Expr, Mask, Real, with_variables};

use super::transport::{Transport, areas};
use super::walls::is_beside_side;
use super::{Reconstruction, Side, larger, smaller, weno};
use crate::equations::System;
use crate::symmetry::Gas;
use crate::{Boundary, Cell};

/// The number of faces inside a wall whose fifth-order stencil reads a ghost.
const NEAR_WALL: f64 = 2.0;

/// The gas, if a force stratifies it along `axis`.
pub(super) fn stratified<'a>(cell: &Cell<'a>, axis: usize) -> Option<&'a Gas> {
    cell.problem().gas().filter(|gas| !gas.stratified[axis].is_empty())
}

/// The sides along `axis` whose ghosts are images. Those are not in balance, since the force has no image.
fn mirrored_sides(cell: &Cell, axis: usize) -> impl Iterator<Item = usize> {
    (0..2).filter(move |&side| matches!(cell.problem().boundaries[axis][side], Boundary::Wall | Boundary::Mirror(_)))
}

/// The `jumps` at a cell's two faces. A stratified gas goes on at a wall as it does further in, up to a jump of `limit`.
pub(super) fn continued(cell: &Cell, axis: usize, jumps: [Expr; 2], limit: Expr) -> [Expr; 2] {
    let mut continued = jumps;
    for side in mirrored_sides(cell, axis).filter(|_| stratified(cell, axis).is_some()) {
        let on_wall = if limit.is_zero() { limit } else { larger(-limit, smaller(limit, jumps[1 - side])) };
        continued[side] = is_beside_side(cell, axis, side).select(on_wall, jumps[side]);
    }
    continued
}

/// Keeps the force from moving the ghosts beyond a wall in a half step, since the viscous flux reads them afterwards.
pub(super) fn hold_ghosts(cell: &Cell, losses: &mut [Expr]) {
    for (axis, gas) in (0..cell.dimensions()).filter_map(|axis| Some((axis, stratified(cell, axis)?))) {
        let ([index, cells], loss) = (cell.count(axis), &mut losses[gas.momentum[axis]]);
        for side in mirrored_sides(cell, axis) {
            *loss = if side == 0 { index.lt(0.0) } else { index.ge(cells) }.select(0.0, *loss);
        }
    }
}

/// The isothermal column through a cell, whose faces are `w (1 + bend ± rise)`.
pub(super) struct Column<'a, 'b> {
    centre: &'b Side<'a>,
    gas: &'a Gas,
    axis: usize,
    /// The part of the pressure that grows with the density. A magnetic pressure does not.
    pressure: Expr,
    rise: Expr,
    bend: Expr,
}

impl<'a, 'b> Column<'a, 'b> {
    pub fn through(system: &dyn System, centre: &'b Side<'a>, axis: usize) -> Option<Self> {
        let (cell, primitive) = (&centre.cell, &centre.state.primitive);
        let gas = stratified(cell, axis)?;
        let growth = |(place, &w): (usize, &Expr)| if gas.stratified[axis].contains(&place) { w } else { 0.0.into() };
        let rates: Vec<Expr> = primitive.iter().enumerate().map(growth).collect();
        let pressure =
            with_variables(primitive, |w| w.along(&[gas.pressure_at_rest(system, cell, w.values(), axis)], &rates))[0];
        let rise = 0.5 * cell.spacing(axis) * gas.force_at_rest(system, cell, primitive, axis) / pressure;
        // This part of the series lies above `a coth a - 1`, so both faces are positive for any `a`.
        let square = rise * rise;
        let bend = square * square.mul_add(square.mul_add(2.0 / 945.0, -1.0 / 45.0), 1.0 / 3.0);
        Some(Self { centre, gas, axis, pressure, rise, bend })
    }

    /// The places of the stratified variables that the pressure depends on.
    fn of_pressure(&self) -> impl Iterator<Item = usize> {
        self.gas.stratified[self.axis].iter().copied().filter(|place| self.gas.pressure[self.axis].contains(place))
    }

    /// The jump in a primitive variable at a cell's upper face, if both cells are level.
    fn plain_jump(&self, place: usize) -> Expr {
        let value = self.centre.state.primitive[place];
        value.at(self.axis, 1) - value
    }

    /// The same if both follow their columns.
    fn jump(&self, place: usize) -> Expr {
        let [rise, bend] = [self.rise, self.bend].map(|share| self.centre.state.primitive[place] * share);
        self.plain_jump(place) + ((bend - rise).at(self.axis, 1) - (bend + rise))
    }

    /// A variable's jumps at both faces of a cell, from that at the `upper` one.
    fn both(&self, place: usize, upper: Expr) -> [Expr; 2] {
        let (gas, axis, Side { cell, state }) = (self.gas, self.axis, self.centre);
        // On a wall the pressure is in balance. No other variable is taken to be steeper there than the column.
        let is_pressure = gas.pressure[axis] == [place] && gas.fields[axis].is_empty();
        let limit = if is_pressure { 0.0.into() } else { 2.0 * (state.primitive[place] * self.rise).abs() };
        continued(cell, axis, [upper.at(axis, -1), upper], limit)
    }

    /// Whether a stratified variable is nearer to its column than to level.
    fn is_followed(&self, place: usize) -> Mask {
        let size = |upper| self.both(place, upper).into_iter().map(Real::abs).sum::<Expr>();
        size(self.jump(place)).lt(size(self.plain_jump(place)))
    }

    /// Along a radius the faces' pressures have `weights` other than 1. This takes what that makes of the column's own
    /// pressure out of what a cell `loses`.
    pub fn even_out(&self, [inner, outer]: [Expr; 2], loses: &mut [Expr]) {
        let excess = self.pressure * ((inner + outer - 2.0) * self.rise + (outer - inner) * self.bend);
        if let Some(place) = self.of_pressure().next() {
            loses[self.gas.momentum[self.axis]] -= self.is_followed(place).select(excess, 0.0);
        }
    }

    /// Whether a fifth-order scheme takes the column at a cell's upper face. It does where its own stencil would read
    /// a wall's ghosts, and where the gas is nearer to balance than its own error.
    pub fn replaces_fifth_order(&self) -> Mask {
        let (axis, Side { cell, state }) = (self.axis, self.centre);
        let is_small = |place: usize| self.jump(place).abs().lt((state.primitive[place] * self.rise.powi(5)).abs());
        let is_balanced = self.of_pressure().map(is_small).reduce(|a, b| a & b).unwrap_or(false.into());
        let is_at_rest = is_balanced.at(axis, -1) & is_balanced & is_balanced.at(axis, 1);
        let [index, cells] = cell.count(axis);
        let is_near = |side| if side == 0 { index.lt(NEAR_WALL) } else { index.ge(cells - (2.0 + NEAR_WALL)) };
        mirrored_sides(cell, axis).map(is_near).fold(is_at_rest, |a, b| a | b)
    }

    /// The faces of `value`, if that is a primitive variable with a part in the balance.
    pub fn faces(&self, transport: &Transport, value: Expr) -> Option<[Expr; 2]> {
        let (gas, axis, Side { cell, state }) = (self.gas, self.axis, self.centre);
        let (place, odd) = (state.primitive.iter().position(|own| own.is(value))?, &cell.problem().walls(axis)?.odd);
        let mut jumps = self.both(place, self.plain_jump(place));
        let [mut rise, mut bend] = [Expr::from(0.0); 2];
        if gas.stratified[axis].contains(&place) {
            let (is_followed, own) = (self.is_followed(place), self.both(place, self.jump(place)));
            jumps = [0, 1].map(|side| is_followed.select(own[side], jumps[side]));
            [rise, bend] = [self.rise, self.bend].map(|share| is_followed.select(value * share, 0.0));
        } else if odd.primitive[place] || !gas.pressure[axis].iter().chain(&gas.fields[axis]).any(|&own| own == place) {
            return None;
        }
        if transport.reconstruction != Reconstruction::Constant {
            rise = rise.plus(transport.limiter.half_slope(jumps[0], jumps[1], transport.precision));
        }
        let faces = [value.plus(bend).minus(rise), value.plus(bend).plus(rise)];
        if transport.reconstruction != Reconstruction::Weno5 || areas(cell, axis).is_some() {
            return Some(faces);
        }
        let (replaces, fifth) = (self.replaces_fifth_order(), weno::faces(value, axis, transport.precision));
        Some([replaces.at(axis, -1).select(faces[0], fifth[0]), replaces.select(faces[1], fifth[1])])
    }
}
