//! The stiff source, solved for in each cell by Newton's method with a Jacobian that is derived from its tree.

use patchflux_dsl::{Condition, Expr, Mask, Precision, Real, solve, with_variables};

use super::local_error::has_overrun;
use super::sources::finite;
use super::spectral_radius::row_bounds;
use super::{Estimates, LocalError, Relative, Side, larger, smaller, stiff_source};
use crate::Cell;
use crate::cell::{complete, mapped};
use crate::equations::{State, System};

/// From the last stage's state, these take a smooth solution's error below rounding. Harder cells are launched again.
const ITERATIONS: usize = 4;
/// The share of a variable's size by which the source's change in a step may differ from stage to stage.
const TOLERANCE: f64 = 2.5e-3;
/// What has decayed to this share of its range is no longer followed closely, so the steps grow again.
const DECAYED: f64 = 1e-6;
/// After so many lifetimes that share starts to rise, up to the second figure. Noise in what has long relaxed would
/// otherwise hold the steps at a lifetime.
const LIFETIMES: f64 = 20.0;
const LONG_DECAYED: f64 = 1e-3;
/// The errors of a turn add up, so after this many radians without damping the tolerance tightens in proportion.
const RADIANS: f64 = 12.0;

/// Where Newton's method has ended.
pub(super) struct Solution {
    pub conserved: Vec<Expr>,
    pub has_converged: Mask,
    /// The variables that the source changes, and their rows of `I - dt ∂R/∂q` in the last iteration.
    unknowns: Vec<usize>,
    matrix: Vec<Vec<Expr>>,
}

/// What the last stage of a step knows of the rest.
pub(super) struct Course<'a> {
    pub start: &'a [Expr],
    /// The time of that state, and that of the stage before as a share of the step.
    pub time: Expr,
    pub between: f64,
    /// What the solve of that stage added, if there was one. It took the source for the same share of the step.
    pub before: Option<Vec<Expr>>,
    pub share: f64,
    /// What all earlier solves add to the result.
    pub solved: Vec<Expr>,
    /// What the other terms would change in a whole step.
    pub explicit: Vec<Expr>,
}

/// The equation `q = known + dt R(q)`.
pub(super) struct Implicit<'a> {
    pub system: &'a dyn System,
    pub cell: Cell<'a>,
    pub known: &'a [Expr],
    pub dt: Expr,
}

impl Implicit<'_> {
    fn source(&self, q: &[Expr]) -> Vec<Expr> {
        let side = Side { state: State::of_conserved(self.system, &self.cell, q.into()), cell: self.cell.clone() };
        complete("stiff source", stiff_source(self.system, &side).unwrap_or_default(), q.len())
    }

    /// For each of the `unknowns`, its row of `I - dt ∂R/∂q`.
    fn matrix(&self, q: &[Expr], unknowns: &[usize]) -> Vec<Vec<Expr>> {
        let columns = with_variables(q, |q| {
            let source = self.source(q.values());
            unknowns.iter().flat_map(|&unknown| q.partial(&source, unknown)).collect()
        });
        let entry = |row: usize, column: usize| {
            Expr::from(f64::from(row == column)).minus(self.dt.times(finite(columns[column * q.len() + unknowns[row]])))
        };
        (0..unknowns.len()).map(|row| (0..unknowns.len()).map(|column| entry(row, column)).collect()).collect()
    }

    /// The solution from a `guess`. A last change below `slack` always counts as converged.
    pub fn solve(&self, guess: &[Expr], precision: Precision, slack: Expr) -> Solution {
        let rates = self.source(guess);
        let unknowns: Vec<usize> = (0..guess.len()).filter(|&variable| !rates[variable].is_zero()).collect();
        let mut q = self.known.to_vec();
        unknowns.iter().for_each(|&unknown| q[unknown] = guess[unknown]);
        let (first, mut has_converged) = (self.matrix(&q, &unknowns), Mask::from(true));
        let mut matrix = Vec::new();
        for iteration in 0..ITERATIONS {
            matrix = self.matrix(&q, &unknowns);
            let rates = self.source(&q);
            // One iteration solves a linear equation. In a system, a second restores the sums that the source keeps.
            let is_linear = iteration > 0 && matrix.concat().iter().zip(first.concat()).all(|(a, b)| a.is(b));
            if is_linear && iteration >= unknowns.len().min(2) {
                return Solution { has_converged: self.is_resolved(&matrix, &q), conserved: q, unknowns, matrix };
            }
            let defects: Vec<Expr> = unknowns.iter().map(|&n| self.known[n] - q[n] + self.dt * rates[n]).collect();
            let changes = solve(&matrix, &defects);
            unknowns.iter().zip(&changes).for_each(|(&unknown, &change)| q[unknown] += change);

            // The error that is left is about the square of the last change.
            let tolerance = if precision == Precision::F32 { 1e-3 } else { 1e-6 };
            let is_small =
                |row: usize| changes[row].abs().le((tolerance * self.size(&matrix, &unknowns, &q, row)).plus(slack));
            has_converged = (0..unknowns.len()).map(is_small).fold(Mask::from(true), |all, own| all & own);
        }
        let has_converged = has_converged & self.is_resolved(&self.matrix(&q, &unknowns), &q);
        Solution { conserved: q, has_converged, unknowns, matrix }
    }

    /// What a step that ends in a `solution` may have got wrong.
    ///
    /// The estimates are the change in the source between the last two stages, and how far the earlier of them lies from
    /// the straight line between the step's ends. Dividing them twice by the matrix takes out what has relaxed
    /// (E. Hairer and G. Wanner, *Solving Ordinary Differential Equations II*, section IV.8).
    pub fn estimates(&self, solution: &Solution, course: &Course) -> Estimates {
        let (Solution { conserved: q, unknowns, matrix, .. }, dt) = (solution, self.cell.dt());
        let &Course { start, between, share, .. } = course;
        let [first, last] = [Self { cell: self.cell.with_time(course.time), ..*self }.source(start), self.source(q)]
            .map(|rates| mapped(&rates, |rate| dt.times(rate)));
        let middle = course.before.as_ref().map_or(first.clone(), |before| mapped(before, |own| (1.0 / share) * own));
        let filtered = |of: &dyn Fn(usize) -> Expr| -> Vec<Expr> {
            let once = solve(matrix, &unknowns.iter().copied().map(of).collect::<Vec<_>>());
            (0..once.len()).map(|row| once[row].abs() / larger(matrix[row][row], 1.0.into())).collect()
        };
        let changes = filtered(&|n| (1.0 / share) * (q[n] - self.known[n]) - middle[n]);
        let slope = |n: usize| if between > 0.0 { (1.0 / between) * (middle[n] - first[n]) } else { 0.0.into() };
        // A source that switches off may act for twice a step too long.
        let bends = filtered(&|n| 2.0 * slope(n).minus(last[n] - first[n]));

        let without_one = |(row, entries): (usize, &Vec<Expr>)| -> Vec<Expr> {
            (0..).zip(entries).map(|(column, &entry)| if column == row { entry - 1.0 } else { entry }).collect()
        };
        let rates: Vec<Vec<Expr>> = matrix.iter().enumerate().map(without_one).collect();
        let (turns, time) = (row_bounds(&rates), self.cell.time() / self.dt);
        let damping = (0..rates.len()).fold(1.0 / time, |most, row| larger(rates[row][row].abs(), most));
        let errors = |(row, &variable): (usize, &usize)| {
            let age = rates[row][row] * time * (1.0 / LIFETIMES);
            let decayed = smaller(DECAYED * (1.0 + age * age), LONG_DECAYED.into());
            let (balanced, rounding) =
                (course.explicit[variable].abs(), self.cell.epsilon() * self.size(matrix, unknowns, q, row));
            let relative = Relative {
                tolerance: TOLERANCE / (1.0 + (turns[row] - rates[row][row].abs()) / (RADIANS * damping)),
                size: larger(q[variable].abs(), start[variable].abs()),
                swing: share * (q[variable] - start[variable]).abs() / turns[row],
            };
            let share = matrix[row][row].lt(1.0).select(0.0, TOLERANCE * decayed);
            let change =
                LocalError { variable, estimate: changes[row], balanced, rounding, relative: Some(relative), share };
            [change, LocalError { balanced, ..LocalError::of_bend(variable, bends[row], rounding) }]
        };
        let added: Vec<Expr> = (0..q.len()).map(|n| course.solved[n] + (q[n] - self.known[n])).collect();
        Estimates {
            errors: unknowns.iter().enumerate().flat_map(errors).collect(),
            has_overrun: has_overrun(|q| self.source(q), [start, q], &added, dt),
        }
    }

    /// The size of the terms that the unknown of one `row` is made of.
    fn size(&self, matrix: &[Vec<Expr>], unknowns: &[usize], q: &[Expr], row: usize) -> Expr {
        let terms = matrix[row].iter().zip(unknowns).map(|(entry, &other)| entry.times(q[other]).abs());
        (terms.sum::<Expr>() + self.known[unknowns[row]].abs()) / matrix[row][row].abs().max(1.0)
    }

    /// Fails where something grows faster than the step can follow. An implicit step would damp it, and so settle on
    /// an equilibrium that is unstable.
    fn is_resolved(&self, matrix: &[Vec<Expr>], q: &[Expr]) -> Mask {
        let trace = matrix.iter().enumerate().fold(Expr::from(0.0), |sum, (row, entries)| sum.plus(entries[row]));
        let is_idle = q.iter().zip(self.known).fold(Mask::from(true), |all, (q, known)| all & q.equals(*known));
        trace.gt(0.0) | is_idle
    }
}

/// `previous` where all of it is finite, and `otherwise` elsewhere.
pub(super) fn finite_or(previous: &[Expr], otherwise: &[Expr]) -> Vec<Expr> {
    let is_finite = previous.iter().copied().sum::<Expr>().abs().lt(f64::INFINITY);
    crate::cell::zipped(previous, otherwise, |previous, otherwise| is_finite.select(previous, otherwise))
}
