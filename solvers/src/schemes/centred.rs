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

/// Twice what flows out of a cell, for each variable and in units of the spacing in x. There is none if a flux or a
/// speed differs between a cell's two faces, since nothing cancels then.
pub(crate) fn outflows(system: &dyn System, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
    let along = |axis| Inflow::along(system, cell, state, axis);
    let inflows: Vec<Inflow> = (0..cell.dimensions()).map(along).collect::<Option<_>>()?;
    let (plane, across) = inflows.split_at(inflows.len().min(2));
    let speeds: Expr = inflows.iter().map(|inflow| inflow.speeds).sum();
    let outflow = |(variable, &q): (usize, &Expr)| {
        // x and y are added as equals, which keeps a solution's symmetry between them to the bit.
        let in_plane = plane.iter().map(|inflow| inflow.added_to(None, variable, q)).sum();
        speeds * q - across.iter().fold(in_plane, |sum, inflow| inflow.added_to(Some(sum), variable, q))
    };
    Some(state.conserved.iter().enumerate().map(outflow).collect())
}

/// What flows in from the two neighbours along one axis.
struct Inflow {
    axis: usize,
    /// For each variable, the weights of the two neighbours' values, and the difference of their other fluxes.
    terms: Vec<([Expr; 2], Option<Expr>)>,
    /// The sum of the speeds at the two faces.
    speeds: Expr,
}

impl Inflow {
    fn along(system: &dyn System, cell: &Cell, state: &State, axis: usize) -> Option<Self> {
        let [lower, upper] =
            cell.faces(axis).map(|face| (system.flux(&face, state, axis), system.max_speed(&face, state, axis)));
        (lower.1.is(upper.1) && lower.0.iter().zip(&upper.0).all(|(a, b)| a.is(*b))).then_some(())?;
        let (fluxes, speed) = (complete("flux", upper.0, state.conserved.len()), upper.1);
        let (before, after) = (|value: Expr| value.at(axis, -1), |value: Expr| value.at(axis, 1));
        let (aspect, upper_speed) = (cell.aspect(axis), larger(speed, after(speed)));
        let lower_speed = before(upper_speed);

        // A momentum is a density times its velocity, even where it is not written so.
        let split =
            |(&flux, &q): (&Expr, &Expr)| flux.split(q).unwrap_or(Split { coefficient: Some(flux / q), rest: None });
        let splits: Vec<Split> = fluxes.iter().zip(&state.conserved).map(split).collect();
        let velocities = || splits.iter().filter_map(|split| split.coefficient);
        let is_shared = |velocity: &Expr| velocities().filter(|other| other.is(*velocity)).nth(1).is_some();
        let term = |(&flux, split): (&Expr, &Split)| {
            let (weights, rest) = match split.coefficient.filter(is_shared) {
                Some(velocity) => ([lower_speed + before(velocity), upper_speed - after(velocity)], split.rest),
                None => ([lower_speed, upper_speed], Some(flux)),
            };
            (weights.map(|weight| aspect * weight), rest.map(|rest| aspect * (before(rest) - after(rest))))
        };
        let terms = fluxes.iter().zip(&splits).map(term).collect();
        Some(Self { axis, terms, speeds: aspect * (lower_speed + upper_speed) })
    }

    fn added_to(&self, sum: Option<Expr>, variable: usize, q: Expr) -> Expr {
        let ([below, above], rest) = self.terms[variable];
        let from_below = match sum.into_iter().chain(rest).reduce(|sum, rest| sum + rest) {
            Some(sum) => below.mul_add(q.at(self.axis, -1), sum),
            None => below * q.at(self.axis, -1),
        };
        above.mul_add(q.at(self.axis, 1), from_below)
    }
}
