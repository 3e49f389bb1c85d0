//! Plane waves of a pressure and a velocity between cells of different impedance, for acoustics and elasticity.
//!
//! Slopes are limited wave by wave, and each difference between cells is weighed as the face between them transmits
//! it. A face then damps at least the energy that the slopes beside it add, whatever the two media are.

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::{Change, State, System};
use crate::Cell;
use crate::schemes::{Crossing, Face, Shape, Side, weno};

/// The largest ratio of two neighbours' impedances across which values are interpolated to fifth order.
const SMOOTH_RATIO: f64 = 1.2;

/// The variables that the waves of one speed along an axis carry, in a cell.
pub(super) struct Waves {
    /// The place of the pressure or the traction.
    pub stress: usize,
    /// Whether that is a traction, which is a pressure negated.
    pub is_traction: bool,
    /// The place of the velocity.
    pub velocity: usize,
    pub impedance: Expr,
    /// Whether they are shear waves, for which a fluid has no impedance.
    pub is_shear: bool,
}

impl Waves {
    /// The `jumps` in the stress and the velocity at a face, over the sum of its two sides' `impedances`.
    fn shares(&self, jumps: [Expr; 2], impedances: [Expr; 2]) -> [Expr; 2] {
        let sum = impedances[0] + impedances[1];
        let scale = if self.is_shear { sum.gt(0.0).select(1.0 / sum, 0.0) } else { 1.0 / sum };
        jumps.map(|jump| jump * scale)
    }

    /// The strengths of the waves that go up and down the axis at a face, if its [`Waves::shares`] are weighed by one
    /// side's `impedance`. A strength is the velocity that a wave carries.
    fn strengths(&self, [stress, velocity]: [Expr; 2], impedance: Expr) -> [Expr; 2] {
        let both = [impedance.mul_add(velocity, stress), impedance.mul_add(velocity, -stress)];
        if self.is_traction { [both[1], both[0]] } else { both }
    }

    /// The changes in the stress and the velocity that waves of these strengths make in a medium of this `impedance`.
    fn changes(&self, [up, down]: [Expr; 2], impedance: Expr) -> [(usize, Expr); 2] {
        let difference = if self.is_traction { down.minus(up) } else { up.minus(down) };
        [(self.stress, impedance * difference), (self.velocity, up.plus(down))]
    }

    /// The limited changes from a cell's centre to its upper face.
    fn half_slopes(&self, centre: &Side, &Shape { half_slope, axis, .. }: &Shape) -> [(usize, Expr); 2] {
        let (impedances, values) = ([self.impedance, self.impedance.at(axis, 1)], &centre.state.primitive);
        let jumps = [self.stress, self.velocity].map(|place| values[place].at(axis, 1) - values[place]);
        let shares = self.shares(jumps, impedances).map(Real::recomputed);
        let [backward, forward] = impedances.map(|neighbour| self.strengths(shares, neighbour).map(Real::recomputed));
        let limited = [0, 1].map(|wave| half_slope(backward[wave].at(axis, -1), forward[wave]));
        self.changes(limited, self.impedance).map(|(place, half)| (place, half.stored()))
    }
}

/// The exact solution at a face: a wave into each side, which leave the stress and the velocity equal on both.
pub(super) fn crossing(system: &dyn System, face: &Face, waves: impl Fn(&Cell) -> Vec<Waves>) -> Option<Crossing> {
    let [left, right] = face.sides();
    let (jump, mut changes) = (left.change_to(&right).conserved, [&left, &right].map(|side| side.change_to(side)));
    for (own, beyond) in waves(&left.cell).iter().zip(waves(&right.cell)) {
        let (jumps, impedances) = ([jump[own.stress], jump[own.velocity]], [own.impedance, beyond.impedance]);
        // Both cells read the shares, so each face is solved once.
        let shares = own.shares(jumps, impedances).map(Real::stored);
        let ([up, _], [_, down]) = (own.strengths(shares, impedances[0]), own.strengths(shares, impedances[1]));
        for (side, strengths) in [[0.0.into(), down], [-up, 0.0.into()]].into_iter().enumerate() {
            for (place, change) in own.changes(strengths, impedances[side]) {
                changes[side].conserved[place] = change;
            }
        }
    }
    let product = |side: &Side, change| system.nonconservative(&side.cell, &side.state, change, face.axis());
    Some(Crossing { leaving: product(&left, &changes[0])?, entering: product(&right, &changes[1])? })
}

/// Whether the medium differs across a `face`, unless it is uniform. Damping that knows no impedance feeds waves there.
pub(super) fn is_interface(system: &dyn System, face: &Face) -> Option<Mask> {
    let sides = system.coefficients().into_iter().map(|(name, _)| face.each(|side| side.cell.coefficient(&name)));
    sides.filter(|[left, right]| !left.is(*right)).map(|[left, right]| !left.equals(right)).reduce(|any, own| any | own)
}

/// [`System::primitive_rates`] of a system that is all non-conservative product, with one set of variables.
pub(super) fn rates(system: &dyn System, cell: &Cell, w: &[Expr], dw: &[Expr], axis: usize) -> Option<Vec<Expr>> {
    let centre = Side { cell: cell.clone(), state: State::of_fields(w.into()) };
    system.nonconservative(cell, &centre.state, &Change { conserved: dw.into(), ..centre.change_to(&centre) }, axis)
}

/// Whether no impedance jumps within two cells along `axis`.
fn is_smooth(waves: &[Waves], axis: usize) -> Mask {
    let at_upper_face = waves.iter().fold(Mask::from(true), |all, &Waves { impedance: own, .. }| {
        all & own.le(SMOOTH_RATIO * own.at(axis, 1)) & own.at(axis, 1).le(SMOOTH_RATIO * own)
    });
    [-2, -1, 1].into_iter().fold(at_upper_face, |all, cells| all & at_upper_face.at(axis, cells))
}

/// A cell's two faces. Each cell is of one material, so that an interface stays sharp.
pub(super) fn faces<'a>(system: &dyn System, centre: &Side<'a>, shape: &Shape, waves: &[Waves]) -> [Side<'a>; 2] {
    let slopes: Vec<_> = waves.iter().flat_map(|own| own.half_slopes(centre, shape)).collect();
    let of_variable = |value: Expr| {
        let slope = slopes.iter().find(|(place, _)| centre.state.primitive[*place].is(value));
        let Some(&(_, half)) = slope else { return (shape.faces)(value) };
        let linear = [value - half, value + half];
        if shape.reach == 1 {
            return linear;
        }
        let (is_smooth, wide) = (is_smooth(waves, shape.axis), (shape.faces)(value));
        [0, 1].map(|side| is_smooth.select(wide[side], linear[side]))
    };
    centre.faces(system, &of_variable, &|coefficient| [coefficient; 2], shape.axis)
}

/// What raises the crossing of a cell's upper face to fifth order, where the medium is smooth.
pub(super) fn corrections(system: &dyn System, centre: &Side, axis: usize, waves: &[Waves]) -> Crossing {
    let (Crossing { leaving, entering }, is_smooth) = (weno::corrections(system, centre, axis), is_smooth(waves, axis));
    let if_smooth = |own: Expr| if own.is_zero() { own } else { (is_smooth & is_smooth.at(axis, 1)).select(own, 0.0) };
    let [leaving, entering] = [leaving, entering].map(|list| list.into_iter().map(if_smooth).collect());
    Crossing { leaving, entering }
}
