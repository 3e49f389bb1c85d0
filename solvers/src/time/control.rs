//! What sizes a step beside the waves at its start, and when a step is taken again.
//!
//! All of it is expressed as a rate, like that at which waves cross cells: a step is the CFL number over the largest
//! rate in any cell. A step whose result has a far larger rate than it allowed for was too long.

use std::collections::{BTreeMap, BTreeSet};

use patchflux_dsl::{Condition, Expr, Mask, Real, ReductionKind};

use crate::equations::System;
use crate::schemes::{Estimates, LocalError, Relative, Scheme, Side, larger, smaller, source_rate};
use crate::{Cell, StepSize};

/// The names of the scalars and of the results that hold a variable's highest value so far, and its lowest negated.
/// Its number follows. Both scalars are 0 in the first step.
const EXTREMES: [&str; 2] = ["highest", "negated_lowest"];
/// A variable's range counts as at least this share of its size.
const LEAST_RANGE: f64 = 1e-4;
/// The share of its range by which a value that swings typically departs from its mean.
const DEPARTURE: f64 = 1.0 / 3.0;
/// A variable that has been zero everywhere has no range to go by yet, so the first step passes, and so does one
/// that is below this share of the time.
const ONSET: f64 = 1e-3;
/// What an error counts as, over its tolerance, where the step has overrun a source. That about halves the step.
const OVERRUN: f64 = 16.0;
/// The errors of explicit steps add up, so after this many radians or lifetimes they shrink in proportion.
const RADIANS: f64 = 200.0;
/// A rounding error counts so many times.
const ROUNDINGS: f64 = 64.0;
/// The share of what the waves do to a variable in a step that a source's estimate may have. Its true error is far
/// smaller, and so stays below that of the grid.
const TRANSPORT: f64 = 0.15;
/// An explicit source is stable while its rate times the step is below this.
const STABLE: f64 = 2.0;

/// How the steps of one problem are judged.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Control {
    /// Whether a source, a formula of time or a flux's inflection can make waves that no cell shows before the step.
    pub is_driven: bool,
    /// Whether the state that a step starts from is still there at its end.
    pub keeps_start: bool,
    /// Whether the first step begins with very short parts, since a source may start with a brief transient.
    pub ramps: bool,
}

impl Control {
    /// The Courant number that a step's result may show, as a multiple of the one that was asked for. Waves that a jump
    /// in the state sends out are up to twice as fast as any before, and that does no harm.
    pub fn overshoot(self) -> f64 {
        match self {
            Self { keeps_start: false, .. } => f64::INFINITY,
            Self { is_driven: true, .. } => 1.25,
            _ => 2.5,
        }
    }
}

/// The rate that keeps explicit sources accurate, or for a fixed step merely stable, if they follow the state.
pub(super) fn rate_for_sources(system: &dyn System, scheme: &Scheme, centre: &Side) -> Option<Expr> {
    let problem = centre.cell.problem();
    problem.analysis().source_follows_state.then_some(())?;
    let rate = source_rate(system, centre)?;
    if let StepSize::Fixed(_) = problem.step {
        return Some((1.0 / STABLE) * rate);
    }
    let weight = scheme.default_cfl() / scheme.integrator.longest_source_step(problem.analysis().is_stiff);
    // A fourth-order step's error goes with the fourth power of its size.
    Some(weight * rate * (1.0 + rate * (centre.cell.time() * (1.0 / RADIANS))).sqrt().sqrt())
}

/// Whether a scalar takes its value from the last step's result of the same name.
pub(crate) fn is_carried(name: &str) -> bool {
    EXTREMES.iter().any(|own| name.starts_with(own))
}

/// Keeps track of a variable's extremes, in a step from `old` to `new`. Gives its range so far, but no more than its
/// size, and whether it had any before the step.
fn range(cell: &Cell, variable: usize, [old, new]: [Expr; 2]) -> (Expr, Mask) {
    let names = EXTREMES.map(|name| format!("{name}{variable}"));
    let before = names.each_ref().map(|name| cell.trace().scalar(name));
    let is_known = (before[0].abs() + before[1].abs()).gt(0.0);
    let [highest, depth] = [(0, 1.0), (1, -1.0)].map(|(side, sign): (usize, f64)| {
        let extreme = larger(sign * new, is_known.select(before[side], sign * old));
        cell.trace().reduce(&names[side], ReductionKind::Maximum, extreme);
        extreme
    });
    let size = larger(highest, depth);
    (larger(smaller(highest + depth, size), LEAST_RANGE * size), is_known)
}

/// The rate that keeps a step's `estimates` within their tolerances, if it has any. The step has made the `new` conserved
/// variables, and has moved those of the `state` at the Courant number `courant`.
pub(super) fn rate_for_errors(
    system: &dyn System,
    Side { cell, state }: &Side,
    Estimates { errors, has_overrun }: &Estimates,
    new: &[Expr],
    courant: Expr,
) -> Option<Expr> {
    let old = &state.conserved;
    let fluxes: Vec<Vec<Expr>> = (0..cell.dimensions()).map(|axis| system.flux(cell, state, axis)).collect();
    let variables: BTreeSet<usize> = errors.iter().map(|error| error.variable).collect();
    let ranges: BTreeMap<_, _> =
        variables.into_iter().map(|own| (own, range(cell, own, [old[own], new[own]]))).collect();
    let time = cell.afterwards().time();
    let is_onset = cell.dt().lt(ONSET * time) | cell.dt().ge(time);
    let ratio = |&LocalError { variable, estimate, rounding, balanced, relative, share }: &LocalError| {
        let ((range, is_known), q) = (ranges[&variable], old[variable]);
        let rises = |axis: usize| (q.at(axis, 1) - q).abs() + (q - q.at(axis, -1)).abs();
        let moved = TRANSPORT * (courant * (0..cell.dimensions()).map(rises).sum::<Expr>()).plus(balanced);
        let allowed = match relative {
            Some(Relative { tolerance, size, swing }) => tolerance * larger(swing, smaller(size, DEPARTURE * range)),
            None => (!is_known & is_onset).select(f64::INFINITY, 0.0),
        };
        // Where fluxes balance, their rounding is all that a variable holds, as with the momentum of a gas at rest.
        let carried = |axis: usize| fluxes[axis][variable].abs() * (cell.dt() / cell.spacing(axis));
        let rounding = rounding + cell.epsilon() * (0..cell.dimensions()).map(carried).sum::<Expr>();
        estimate / (allowed + share * range + ROUNDINGS * rounding + moved)
    };
    // Each estimate grows as the square of the step. Where all is zero, the ratio is NaN and counts for nothing.
    let least = has_overrun.map_or(0.0.into(), |has_overrun| has_overrun.select(OVERRUN, 0.0));
    let worst = errors.iter().map(ratio).fold(least, |worst, ratio| larger(ratio, worst));
    (!errors.is_empty()).then(|| Scheme::default().default_cfl() / cell.dt() * worst.sqrt())
}
