//! What sizes a step beside the waves at its start, and when a step is taken again.
//!
//! All of it is expressed as a rate, like that at which waves cross cells: a step is the CFL number over the largest
//! rate in any cell. A step whose result has a far larger rate than it allowed for was too long.

use patchflux_dsl::{Condition, Expr, Real, ReductionKind};

use crate::equations::System;
use crate::schemes::{LocalError, Scheme, Side, larger, source_rate};
use crate::{Cell, StepSize};

/// The name of the scalar and of the result that hold a variable's largest size so far, before its number.
const MAGNITUDE: &str = "magnitude";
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
    let weight = match problem.step {
        StepSize::Fixed(_) => 1.0 / STABLE,
        _ => scheme.default_cfl() / scheme.integrator.longest_source_step(problem.analysis().is_stiff),
    };
    Some(weight * source_rate(system, centre)?)
}

/// Whether a scalar takes its value from the last step's result of the same name.
pub(crate) fn is_carried(name: &str) -> bool {
    name.starts_with(MAGNITUDE)
}

/// The rate that keeps a step's `errors` within their tolerances, if it has any. The step has made the `new` conserved
/// variables, and has moved the `old` ones at the Courant number `courant`.
pub(super) fn rate_for_errors(
    cell: &Cell,
    errors: &[LocalError],
    [old, new]: [&[Expr]; 2],
    courant: Expr,
) -> Option<Expr> {
    let ratio = |&LocalError { variable, estimate, rounding, balanced, allowed, share }: &LocalError| {
        let (name, q) = (format!("{MAGNITUDE}{variable}"), old[variable]);
        let before = cell.trace().scalar(&name);
        let magnitude = larger(new[variable].abs(), before);
        cell.trace().reduce(&name, ReductionKind::Maximum, magnitude);
        let rises = |axis: usize| (q.at(axis, 1) - q).abs() + (q - q.at(axis, -1)).abs();
        let moved = TRANSPORT * (courant * (0..cell.dimensions()).map(rises).sum::<Expr>()).plus(balanced);
        // A variable that has been zero everywhere has no size to go by yet.
        let allowed = allowed.unwrap_or_else(|| before.gt(0.0).select(0.0, f64::INFINITY));
        estimate / (allowed + share * magnitude + ROUNDINGS * rounding + moved)
    };
    // Each estimate grows as the square of the step. Where all is zero, the ratio is NaN and counts for nothing.
    let worst = errors.iter().map(ratio).fold(Expr::from(0.0), |worst, ratio| larger(ratio, worst));
    (!errors.is_empty()).then(|| Scheme::default().default_cfl() / cell.dt() * worst.sqrt())
}
