//! The stiff source, solved for in each cell by Newton's method with a Jacobian that is derived from its tree.

mod estimates;
mod threshold;

use patchflux_dsl::{Condition, Expr, Mask, Precision, Real, solve, with_variables};

pub(super) use estimates::Course;

use super::sources::{finite, may_jump};
use super::{Side, stiff_source};
use crate::Cell;
use crate::cell::{complete, zipped};
use crate::equations::{State, System};

/// From the last stage's state, these take a smooth solution's error below rounding. Harder cells are launched again.
const ITERATIONS: usize = 4;

/// Where Newton's method has ended.
pub(super) struct Solution {
    pub conserved: Vec<Expr>,
    pub has_converged: Mask,
    /// The variables that the source changes, and their rows of `I - dt ∂R/∂q` in the last iteration.
    unknowns: Vec<usize>,
    matrix: Vec<Vec<Expr>>,
    /// Where it lies on a jump of the source, if it can, and how far from that each variable may be.
    on_jump: Option<(Mask, Vec<Expr>)>,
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

    /// What the equation lacks at `q`, for each of the `unknowns`.
    fn defects(&self, q: &[Expr], unknowns: &[usize]) -> Vec<Expr> {
        let rates = self.source(q);
        unknowns.iter().map(|&n| self.known[n] - q[n] + self.dt * rates[n]).collect()
    }

    /// The solution from a `guess`. If the stage is taken again, a last change below its `slack` counts as converged.
    pub fn solve(&self, guess: &[Expr], precision: Precision, slack: Option<Expr>) -> Solution {
        let rates = self.source(guess);
        let unknowns: Vec<usize> = (0..guess.len()).filter(|&variable| !rates[variable].is_zero()).collect();
        let may_jump = may_jump(guess, |q| self.source(q));
        let mut q = self.known.to_vec();
        unknowns.iter().for_each(|&unknown| q[unknown] = guess[unknown]);
        let (first, mut has_converged) = (self.matrix(&q, &unknowns), Mask::from(true));
        let (mut matrix, mut iterates) = (Vec::new(), vec![q.clone()]);
        // The error that is left is about the square of the last change.
        let tolerance = if precision == Precision::F32 { 1e-3 } else { 1e-6 };
        for iteration in 0..ITERATIONS {
            matrix = self.matrix(&q, &unknowns);
            // One iteration solves a linear equation. In a system, a second restores the sums that the source keeps.
            let is_linear =
                iteration > 0 && !may_jump && matrix.concat().iter().zip(first.concat()).all(|(a, b)| a.is(b));
            if is_linear && iteration >= unknowns.len().min(2) {
                let has_converged = self.is_resolved(&matrix, &q);
                return Solution { has_converged, conserved: q, unknowns, matrix, on_jump: None };
            }
            let changes = solve(&matrix, &self.defects(&q, &unknowns));
            unknowns.iter().zip(&changes).for_each(|(&unknown, &change)| q[unknown] += change);
            iterates.push(q.clone());

            let allowed = |row| slack.into_iter().fold(tolerance * self.size(&matrix, &unknowns, &q, row), Expr::plus);
            let is_small = |row: usize| changes[row].abs().le(allowed(row));
            has_converged = (0..unknowns.len()).map(is_small).fold(Mask::from(true), |all, own| all & own);
        }
        let mut has_converged = has_converged & self.is_resolved(&self.matrix(&q, &unknowns), &q);
        let on_jump = (may_jump && slack.is_some()).then(|| {
            let ([near, far], holds) = self.round_jump(&iterates, &unknowns, tolerance);
            let is_taken = holds & !has_converged;
            (q, has_converged) = (either(is_taken, &near, &q), has_converged | holds);
            (is_taken, zipped(&near, &far, |near, far| (near - far).abs()))
        });
        Solution { conserved: q, has_converged, unknowns, matrix, on_jump }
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

fn either(mask: Mask, a: &[Expr], b: &[Expr]) -> Vec<Expr> {
    zipped(a, b, |a, b| if a.is(b) { a } else { mask.select(a, b) })
}

/// `previous` where all of it is finite, and `otherwise` elsewhere.
pub(super) fn finite_or(previous: &[Expr], otherwise: &[Expr]) -> Vec<Expr> {
    let is_finite = previous.iter().copied().sum::<Expr>().abs().lt(f64::INFINITY);
    either(is_finite, previous, otherwise)
}
