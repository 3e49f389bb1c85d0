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
//! the plain reconstruction. A magnetic field across the column is either level, or has a pressure that follows it too.

use patchflux_dsl::{Condition, Expr, Mask, Real, with_variables};

use super::transport::{Transport, areas};
use super::walls::is_beside_side;
use super::{Reconstruction, Side, larger, smaller, weno};
use crate::cell::mapped;
use crate::symmetry::Gas;
use crate::{Boundary, Cell};

/// The number of faces inside a wall whose fifth-order stencil reads a ghost.
const NEAR_WALL: f64 = 2.0;

/// The gas, if a force stratifies it along `axis`.
pub(super) fn stratified<'a>(cell: &Cell<'a>, axis: usize) -> Option<&'a Gas> {
    cell.problem().gas().filter(|gas| !gas.stratified[axis].is_empty())
}

/// The places of the components of a field that lies across a stratified gas's `axis`, and adds to its pressure.
pub(super) fn fields_across<'a>(cell: &Cell<'a>, axis: usize) -> impl Iterator<Item = usize> + 'a {
    let (problem, all) = (cell.problem(), stratified(cell, axis).into_iter().flat_map(move |gas| &gas.fields[axis]));
    all.copied().filter(move |&place| problem.walls(axis).is_some_and(|walls| !walls.odd.primitive[place]))
}

/// The sides along `axis` whose ghosts are images or copies. Those are not in balance, since the force has no image.
fn unbalanced_sides(cell: &Cell, axis: usize) -> impl Iterator<Item = usize> {
    let sides = &cell.problem().boundaries[axis];
    (0..2).filter(move |&side| matches!(sides[side], Boundary::Wall | Boundary::Mirror(_) | Boundary::Outflow))
}

/// The `jumps` at a cell's two faces. A stratified gas goes on at a wall as it does further in, up to a jump of `limit`.
/// At an outflow side it has no jump, since what comes in there must not follow a slope that lies downwind.
pub(super) fn continued(cell: &Cell, axis: usize, jumps: [Expr; 2], limit: Expr) -> [Expr; 2] {
    let mut continued = jumps;
    for side in unbalanced_sides(cell, axis).filter(|_| stratified(cell, axis).is_some()) {
        let is_level = limit.is_zero() || matches!(cell.problem().boundaries[axis][side], Boundary::Outflow);
        let beyond = if is_level { 0.0.into() } else { larger(-limit, smaller(limit, jumps[1 - side])) };
        continued[side] = is_beside_side(cell, axis, side).select(beyond, jumps[side]);
    }
    continued
}

/// Half of what a coefficient rises across a cell. A potential keeps its slope beside a side, where the ghosts have none.
fn half_rise(transport: &Transport, cell: &Cell, value: Expr, axis: usize) -> Expr {
    let own = [value - value.at(axis, -1), value.at(axis, 1) - value];
    let mut jumps = own;
    for side in unbalanced_sides(cell, axis) {
        jumps[side] = is_beside_side(cell, axis, side).select(own[1 - side], own[side]);
    }
    transport.limiter.half_slope(jumps[0], jumps[1], transport.precision)
}

/// Keeps the force from moving the ghosts beyond a wall in a half step, since the viscous flux reads them afterwards.
pub(super) fn hold_ghosts(cell: &Cell, losses: &mut [Expr]) {
    for (axis, gas) in (0..cell.dimensions()).filter_map(|axis| Some((axis, stratified(cell, axis)?))) {
        let ([index, cells], loss) = (cell.count(axis), &mut losses[gas.momentum[axis]]);
        for side in unbalanced_sides(cell, axis) {
            *loss = if side == 0 { index.lt(0.0) } else { index.ge(cells) }.select(0.0, *loss);
        }
    }
}

/// The isothermal column through a cell, whose faces are `w (1 + bend ± rise)`.
pub(super) struct Column<'a, 'b> {
    centre: &'b Side<'a>,
    gas: &'a Gas,
    axis: usize,
    /// The part of the pressure that grows with the density.
    pressure: Expr,
    rise: Expr,
    bend: Expr,
    /// The components of a field across the column, and where their square grows with the density.
    fields: Vec<(usize, Mask)>,
}

impl<'a, 'b> Column<'a, 'b> {
    pub fn through(transport: &Transport, centre: &'b Side<'a>, axis: usize) -> Option<Self> {
        let (system, cell, primitive) = (transport.system, &centre.cell, &centre.state.primitive);
        let gas = stratified(cell, axis)?;
        let steepness = |w: Expr| (w.at(axis, 1) - w.at(axis, -1)) / w;
        let of_density = steepness(primitive[gas.stratified[axis][0]]);
        let thins = |place: usize| (place, (steepness(primitive[place]) / of_density).gt(0.25));
        let fields: Vec<_> = fields_across(cell, axis).map(thins).collect();
        let growth = |(place, &w): (usize, &Expr)| match fields.iter().find(|(own, _)| *own == place) {
            Some((_, thins)) => thins.select(0.5 * w, 0.0),
            None if gas.stratified[axis].contains(&place) => w,
            None => 0.0.into(),
        };
        let rates: Vec<Expr> = primitive.iter().enumerate().map(growth).collect();
        let pressure =
            with_variables(primitive, |w| w.along(&[gas.pressure_at_rest(system, cell, w.values(), axis)], &rates))[0];
        let mut weight = (0.5 * cell.spacing(axis)).times(gas.force_at_rest(system, cell, primitive, axis));
        if gas.has_potential[axis] {
            let rises = mapped(cell.coefficients(), |value| 2.0 * half_rise(transport, cell, value, axis));
            weight = weight.plus(0.5 * gas.pull_at_rest(system, cell, primitive, rises, axis));
        }
        let rise = weight / pressure;
        // This part of the series lies above `a coth a - 1`, so both faces are positive for any `a`.
        let square = rise * rise;
        let bend = square * square.mul_add(square.mul_add(2.0 / 945.0, -1.0 / 45.0), 1.0 / 3.0);
        Some(Self { centre, gas, axis, pressure, rise, bend, fields })
    }

    /// The rise and the bend of a primitive variable's faces, unless it is level.
    fn shape(&self, place: usize) -> Option<[Expr; 2]> {
        let value = self.centre.state.primitive[place];
        if self.gas.stratified[self.axis].contains(&place) {
            return Some([self.rise, self.bend].map(|share| value * share));
        }
        let (_, thins) = self.fields.iter().find(|(own, _)| *own == place)?;
        let [lower, upper] = [self.bend - self.rise, self.bend + self.rise].map(|share| (1.0 + share).sqrt());
        Some([0.5 * (upper - lower), 0.5 * (upper + lower) - 1.0].map(|share| thins.select(value * share, 0.0)))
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
        let [rise, bend] = self.shape(place).unwrap_or([0.0.into(); 2]);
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
        unbalanced_sides(cell, axis).map(is_near).fold(is_at_rest, |a, b| a | b)
    }

    /// The faces of `value`, if that is a primitive variable or a coefficient with a part in the balance.
    pub fn faces(&self, transport: &Transport, value: Expr) -> Option<[Expr; 2]> {
        let (gas, axis, Side { cell, state }) = (self.gas, self.axis, self.centre);
        if gas.has_potential[axis] && cell.coefficients().iter().any(|own| own.is(value)) {
            let rise = half_rise(transport, cell, value, axis);
            return Some([value - rise, value + rise]);
        }
        let (place, odd) = (state.primitive.iter().position(|own| own.is(value))?, &cell.problem().walls(axis)?.odd);
        let mut jumps = self.both(place, self.plain_jump(place));
        let [mut rise, mut bend] = [Expr::from(0.0); 2];
        if let Some(shape) = self.shape(place) {
            let (is_followed, own) = (self.is_followed(place), self.both(place, self.jump(place)));
            jumps = [0, 1].map(|side| is_followed.select(own[side], jumps[side]));
            [rise, bend] = shape.map(|part| is_followed.select(part, 0.0));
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
