//! The errors of a step that has solved for a stiff source.

use patchflux_dsl::{Condition, Expr, Real, solve};

use super::{Implicit, Solution, either};
use crate::cell::mapped;
use crate::schemes::local_error::has_overrun;
use crate::schemes::spectral_radius::row_bounds;
use crate::schemes::{Estimates, LocalError, Relative, larger, smaller};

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

/// What the last stage of a step knows of the rest.
pub(in crate::schemes) struct Course<'a> {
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

impl Implicit<'_> {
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
        let mut changes = filtered(&|n| (1.0 / share) * (q[n] - self.known[n]) - middle[n]);
        let slope = |n: usize| if between > 0.0 { (1.0 / between) * (middle[n] - first[n]) } else { 0.0.into() };
        // A source that switches off may act for twice a step too long.
        let mut bends = filtered(&|n| 2.0 * slope(n).minus(last[n] - first[n]));
        // What a threshold holds has no error but that with which the threshold was found.
        if let Some((is_held, widths)) = &solution.on_jump {
            changes = mapped(&changes, |change| is_held.select(0.0, change));
            bends = either(*is_held, &unknowns.iter().map(|&n| widths[n]).collect::<Vec<_>>(), &bends);
        }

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
}
