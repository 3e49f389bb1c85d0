//! The stiff source, solved for in each cell by Newton's method with a Jacobian that is derived from its tree.

use patchflux_dsl::{Condition, Expr, Mask, Precision, Real, solve, with_variables};

use crate::Cell;
use crate::cell::complete;
use crate::equations::{State, System};

/// From the last stage's state, these take a smooth solution's error below rounding. Harder cells are launched again.
const ITERATIONS: usize = 4;

/// The equation `q = known + dt R(q)`.
pub(super) struct Implicit<'a> {
    pub system: &'a dyn System,
    pub cell: Cell<'a>,
    pub known: &'a [Expr],
    pub dt: Expr,
}

impl Implicit<'_> {
    fn source(&self, q: &[Expr]) -> Vec<Expr> {
        let source = self.system.stiff_source(&self.cell, &State::of_conserved(self.system, &self.cell, q.into()));
        complete("stiff source", source.unwrap_or_default(), q.len())
    }

    /// For each of the `unknowns`, its row of `I - dt ∂R/∂q`.
    fn matrix(&self, q: &[Expr], unknowns: &[usize]) -> Vec<Vec<Expr>> {
        let columns = with_variables(q, |q| {
            let source = self.source(q.values());
            unknowns.iter().flat_map(|&unknown| q.partial(&source, unknown)).collect()
        });
        let entry = |row: usize, column: usize| {
            Expr::from(f64::from(row == column)).minus(self.dt.times(columns[column * q.len() + unknowns[row]]))
        };
        (0..unknowns.len()).map(|row| (0..unknowns.len()).map(|column| entry(row, column)).collect()).collect()
    }

    /// The solution from a `guess`, and whether it has converged. A last change below `slack` always counts as that.
    pub fn solve(&self, guess: &[Expr], precision: Precision, slack: Expr) -> (Vec<Expr>, Mask) {
        let rates = self.source(guess);
        let unknowns: Vec<usize> = (0..guess.len()).filter(|&variable| !rates[variable].is_zero()).collect();
        let mut q = self.known.to_vec();
        unknowns.iter().for_each(|&unknown| q[unknown] = guess[unknown]);
        let (first, mut has_converged) = (self.matrix(&q, &unknowns), Mask::from(true));
        for iteration in 0..ITERATIONS {
            let (matrix, rates) = (self.matrix(&q, &unknowns), self.source(&q));
            // One iteration solves a linear equation. In a system, a second restores the sums that the source keeps.
            let is_linear = iteration > 0 && matrix.concat().iter().zip(first.concat()).all(|(a, b)| a.is(b));
            if is_linear && iteration >= unknowns.len().min(2) {
                return (q.clone(), self.is_resolved(&matrix, &q));
            }
            let defects: Vec<Expr> = unknowns.iter().map(|&n| self.known[n] - q[n] + self.dt * rates[n]).collect();
            let changes = solve(&matrix, &defects);
            unknowns.iter().zip(&changes).for_each(|(&unknown, &change)| q[unknown] += change);

            // The error that is left is about the square of the last change.
            let tolerance = if precision == Precision::F32 { 1e-3 } else { 1e-6 };
            let is_small = |(row, &unknown): (usize, &usize)| {
                let terms = matrix[row].iter().zip(&unknowns).map(|(entry, &other)| entry.times(q[other]).abs());
                let size = (terms.sum::<Expr>() + self.known[unknown].abs()) / matrix[row][row].abs().max(1.0);
                changes[row].abs().le((tolerance * size).plus(slack))
            };
            has_converged = unknowns.iter().enumerate().map(is_small).fold(Mask::from(true), |all, own| all & own);
        }
        (q.clone(), has_converged & self.is_resolved(&self.matrix(&q, &unknowns), &q))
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
