//! What shows, in one cell, that a step was too long for its sources.

use patchflux_dsl::{Condition, Expr, Mask, Real, Variables, with_variables};

use super::smaller;

/// The share of a variable's range so far by which the sources' rates in a step may bend, times the step.
const BEND_TOLERANCE: f64 = 5e-3;
/// A source stands in a variable's way where it gives up this share of the step's change.
const GIVEN_UP: f64 = 0.9;
/// A source has a pole if it is so many times larger where a divisor is zero. `sin(u)/u` has none.
const POLE: f64 = 100.0;

/// An estimate of the error that a step has made in one variable of a cell, and how large that may be.
pub(crate) struct LocalError {
    pub variable: usize,
    pub estimate: Expr,
    /// What rounding alone makes of the estimate.
    pub rounding: Expr,
    /// The size of the explicit terms' change, if the estimate grows with it where the source balances them.
    pub balanced: Expr,
    /// What the cell's own values allow, if they have a say.
    pub relative: Option<Relative>,
    /// The share of the variable's range so far that is allowed beside that.
    pub share: Expr,
}

/// A tolerance relative to a variable's size in the cell.
#[derive(Clone, Copy)]
pub(crate) struct Relative {
    pub tolerance: Expr,
    /// Its distance from zero, which counts only up to its range so far, since it may be mostly an offset.
    pub size: Expr,
    /// Its rate of change over its frequency, which is the size of a value that passes through zero.
    pub swing: Expr,
}

impl LocalError {
    /// The error of rates that leave a straight line by `estimate` over the step, as those do that switch.
    pub(super) fn of_bend(variable: usize, estimate: Expr, rounding: Expr) -> Self {
        Self { variable, estimate, rounding, balanced: 0.0.into(), relative: None, share: BEND_TOLERANCE.into() }
    }
}

/// What a step's sources may have got wrong.
#[derive(Default)]
pub(crate) struct Estimates {
    pub errors: Vec<LocalError>,
    /// Where the step has passed over a value at which a source would have stopped it, if a source can.
    pub has_overrun: Option<Mask>,
}

/// Whether a step of `dt` from `old` to `new`, to which the `sources` have `added` so much, took a variable past a value
/// at which its source dies out. `-s/(K + s)` is much the same on both sides of zero, so no stage need show that.
///
/// A narrow feature of a formula lies where the argument of a nonlinear operation changes sign. The source is tried at
/// the first such value on the way. Nor may the fluxes take a variable past a pole of its source.
pub(super) fn has_overrun(
    sources: impl Fn(&[Expr]) -> Vec<Expr>,
    [old, new]: [&[Expr]; 2],
    added: &[Expr],
    dt: Expr,
) -> Option<Mask> {
    let overruns = |variable: usize| {
        let source = |value: Expr| sources(&[&new[..variable], &[value], &new[variable + 1..]].concat())[variable];
        let (start, end) = (old[variable], new[variable]);
        // Whether one of some `values` changes sign on the way, and the source where the first does.
        let at_zero = |values: fn(&Variables, Expr) -> Vec<Expr>| {
            let [before, after] = [start, end].map(|at| with_variables(&[at], |q| values(q, source(q.values()[0]))));
            let zero = |(a, b): (Expr, Expr)| (a.gt(0.0) & b.lt(0.0) | a.lt(0.0) & b.gt(0.0)).select(a / (a - b), 1.0);
            let share = before.into_iter().zip(after).map(zero).reduce(smaller)?;
            Some((share.lt(1.0), source(start + share * (end - start))))
        };
        let ((crosses, there), forwards, last) =
            (at_zero(Variables::nonlinear_arguments)?, (end - start).sign(), source(end));
        let dies_out = (forwards * (added[variable] - dt * there)).gt(GIVEN_UP * (end - start).abs());
        // One that pushes back at the end has only made the step overshoot an equilibrium.
        let is_stopped = crosses & dies_out & (forwards * (last - there)).gt(0.0);
        let has_pole =
            at_zero(Variables::linear_divisors).map(|(crosses, there)| crosses & there.abs().gt(POLE * last.abs()));
        Some(has_pole.map_or(is_stopped, |has_pole| is_stopped | has_pole))
    };
    (0..new.len()).filter_map(overruns).reduce(|any, own| any | own)
}
