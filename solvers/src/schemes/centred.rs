//! First-order Rusanov, written for a cell and not for its faces.
//!
//! A cell's own flux stands in both its faces' fluxes and cancels. What is left, with `s` the speed at each face, is
//!
//! ```text
//! 2 (inflow) = (s q + F)[-1] + (s q - F)[+1] - (s[-1/2] + s[+1/2]) q
//! ```
//!
//! Where fluxes are `velocity * q + rest` with one velocity, all those variables share the weights `s ± velocity`.
//! That halves the work, and no flux is stored. Totals are kept to rounding, as they are with face fluxes.

use patchflux_dsl::{Expr, Real, Split};

use super::larger;
use crate::cell::{Cell, complete};
use crate::equations::{State, System};

/// Twice what flows into a cell along one axis: `from_neighbours - speeds * q` for each variable.
pub(super) struct Inflow {
    pub from_neighbours: Vec<Expr>,
    pub speeds: Expr,
}

/// The inflow, unless the flux or the speed differs between a cell's two faces, and so nothing cancels.
pub(super) fn inflow(system: &dyn System, cell: &Cell, state: &State, axis: usize) -> Option<Inflow> {
    let [lower, upper] =
        cell.faces(axis).map(|face| (system.flux(&face, state, axis), system.max_speed(&face, state, axis)));
    (lower.1.is(upper.1) && lower.0.iter().zip(&upper.0).all(|(a, b)| a.is(*b))).then_some(())?;
    let (fluxes, speed) = (complete("flux", upper.0, state.conserved.len()), upper.1);
    let (before, after) = (|value: Expr| value.at(axis, -1), |value: Expr| value.at(axis, 1));
    let upper_speed = larger(speed, after(speed));
    let lower_speed = before(upper_speed);

    let splits: Vec<Option<Split>> = fluxes.iter().zip(&state.conserved).map(|(flux, &q)| flux.split(q)).collect();
    let velocities = || splits.iter().flatten().filter_map(|split| split.coefficient);
    let is_shared = |velocity: &Expr| velocities().filter(|other| other.is(*velocity)).nth(1).is_some();
    let from_neighbours = |((&flux, &q), split): ((&Expr, &Expr), &Option<Split>)| {
        let (weights, rest) = match split.and_then(|split| Some((split.coefficient.filter(is_shared)?, split.rest))) {
            Some((velocity, rest)) => ([lower_speed + before(velocity), upper_speed - after(velocity)], rest),
            None => ([lower_speed, upper_speed], Some(flux)),
        };
        let from_below = match rest {
            Some(rest) => weights[0].mul_add(before(q), before(rest) - after(rest)),
            None => weights[0] * before(q),
        };
        weights[1].mul_add(after(q), from_below)
    };
    let from_neighbours = fluxes.iter().zip(&state.conserved).zip(&splits).map(from_neighbours).collect();
    Some(Inflow { from_neighbours, speeds: lower_speed + upper_speed })
}
