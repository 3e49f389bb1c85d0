//! The state at which a stiff source that switches holds a cell.

use patchflux_dsl::{Expr, Mask, Real};

use super::{Implicit, either};
use crate::cell::zipped;
use crate::equations::{Requirement, State};
use crate::schemes::sources::finite;

/// The halvings of the way between two iterates that lie on either side of a jump in the source.
const BISECTIONS: usize = 20;

impl Implicit<'_> {
    /// A source that pushes towards a threshold from both sides, as a thermostat or dry friction does, holds the state
    /// there. The equation then has no root, and Newton's `iterates` go back and forth.
    ///
    /// This gives two points between them, the better first, and whether each defect turns round there or is small.
    pub(super) fn round_jump(
        &self,
        iterates: &[Vec<Expr>],
        unknowns: &[usize],
        tolerance: f64,
    ) -> ([Vec<Expr>; 2], Mask) {
        let size = |n: usize| iterates.iter().map(|q| q[n].abs()).sum::<Expr>();
        let weights: Vec<Expr> = unknowns.iter().map(|&n| finite(1.0 / size(n))).collect();
        let scaled = |values: &[Expr]| zipped(values, &weights, Expr::times);
        let dot = |a: &[Expr], b: &[Expr]| zipped(&scaled(a), &scaled(b), Expr::times).into_iter().sum::<Expr>();
        let way = |from: &[Expr], to: &[Expr]| unknowns.iter().map(|&n| to[n] - from[n]).collect::<Vec<_>>();

        let mut ends = [iterates[0].clone(), iterates[1].clone()];
        for three in iterates.windows(3) {
            let turns = dot(&way(&three[0], &three[1]), &way(&three[1], &three[2])).lt(0.0);
            ends = [0, 1].map(|end| either(turns, &three[end], &ends[end]));
        }
        let direction = way(&ends[0], &ends[1]);
        for _ in 0..BISECTIONS {
            let middle = zipped(&ends[0], &ends[1], |a, b| if a.is(b) { a } else { 0.5 * (a + b) });
            let lies_ahead = dot(&self.defects(&middle, unknowns), &direction).gt(0.0);
            ends = [either(lies_ahead, &middle, &ends[0]), either(lies_ahead, &ends[1], &middle)];
        }
        let [before, after] = ends.each_ref().map(|q| scaled(&self.defects(q, unknowns)));
        let turns = |(a, b): (&Expr, &Expr)| (a.sign() * *b).le(0.0) | a.abs().le(tolerance);
        let holds = before.iter().zip(&after).map(turns).fold(Mask::from(true), |all, own| all & own);
        // The next step starts from the source on the side that is nearer to what it has taken, if it may.
        let [before, after] = [before, after].map(|own| own.into_iter().map(Real::abs).sum::<Expr>());
        let [may_start, may_end] = ends.each_ref().map(|q| {
            let state = State::of_conserved(self.system, &self.cell, q.clone());
            Requirement::all(&self.system.requirements(&self.cell, &state))
        });
        let is_first = !may_end | may_start & before.lt(after);
        ([either(is_first, &ends[0], &ends[1]), either(is_first, &ends[1], &ends[0])], holds)
    }
}
