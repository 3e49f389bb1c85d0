//! Scalar laws whose flux may have an inflection, as Buckley and Leverett's does.
//!
//! Waves between two states can then be faster than at either, and sharp slopes lead to a shock that breaks the entropy
//! condition (A. Kurganov, G. Petrova and B. Popov, SIAM J. Sci. Comput. 29, 2007). Where a flux is convex, nothing here
//! changes a result by more than rounding.

use patchflux_dsl::{Condition, Expr, Mask, Real, with_variables};

use super::{Face, Side};
use crate::Cell;
use crate::cell::complete;
use crate::equations::{State, System};

/// The flux's derivative of some `order`.
fn derivative(system: &dyn System, cell: &Cell, q: &[Expr], axis: usize, order: usize) -> Vec<Expr> {
    match order {
        0 => complete("flux", system.flux(cell, &State::of_conserved(system, cell, q.into()), axis), 1),
        _ => with_variables(q, |q| q.partial(&derivative(system, cell, q.values(), axis, order - 1), 0)),
    }
}

/// Whether it is a scalar law with more than a quadratic flux along `axis`.
pub(super) fn may_bend(system: &dyn System, Side { cell, state }: &Side, axis: usize) -> bool {
    state.conserved.len() == 1 && !derivative(system, cell, &state.conserved, axis, 3)[0].is_zero()
}

/// Whether an inflection lies between a cell's neighbours, if one can.
pub(super) fn spans_inflection(system: &dyn System, centre: &Side, axis: usize) -> Option<Mask> {
    may_bend(system, centre, axis).then(|| {
        let is_convex = derivative(system, &centre.cell, &centre.state.conserved, axis, 2)[0].gt(0.0);
        let [below, above] = [-1, 1].map(|cells| is_convex.at(axis, cells));
        (below | is_convex | above) & !(below & is_convex & above)
    })
}

/// The speed of a shock between a face's sides, if that may lie outside their own speeds.
pub(super) fn shock_speed(system: &dyn System, face: &Face) -> Option<Expr> {
    let (sides, axis) = (face.sides(), face.axis());
    may_bend(system, &sides[0], axis).then(|| {
        let [left, right] = sides.each_ref().map(|side| &side.state.conserved);
        let [from, to] = [left, right].map(|q| derivative(system, &face.cell(), q, axis, 0)[0]);
        right[0].differs(left[0]).select((to - from) / (right[0] - left[0]), 0.0)
    })
}
