//! A problem's sources, and how an explicit one that follows the state is stepped.

use patchflux_dsl::{Condition, Expr, Real, with_variables};

use super::local_error::has_overrun;
use super::spectral_radius::row_bounds;
use super::{Estimates, LocalError, Side, larger, smaller};
use crate::cell::{complete, mapped, zipped};
use crate::equations::{Advance, State, System};

/// No rate counts that is more than this over the time. A sink such as `-sqrt(h)` has an ever larger one as it empties
/// a cell, and steps that followed it would never get there.
const MOST_LIFETIMES: f64 = 1e9;

/// The explicit sources: the system's, and those that the problem adds.
pub(crate) fn sources(system: &dyn System, Side { cell, state }: &Side) -> Vec<Vec<Expr>> {
    let own = system.source(cell, state).filter(|_| !cell.problem().analysis().solves_own_source);
    let added = cell.problem().sources.iter().map(|source| source(cell, state));
    own.into_iter().chain(added).map(|source| complete("source", source, state.conserved.len())).collect()
}

fn sum(lists: impl IntoIterator<Item = Vec<Expr>>) -> Option<Vec<Expr>> {
    lists.into_iter().reduce(|sum, list| zipped(&sum, &list, Expr::plus))
}

/// The sum of the sources that are solved for. A system that settles its state applies its own stiff source there.
pub(crate) fn stiff_source(system: &dyn System, Side { cell, state }: &Side) -> Option<Vec<Expr>> {
    let advance = || Advance { read: state, last: state, conserved: &state.conserved, dt: cell.dt(), is_guess: false };
    let own = system.stiff_source(cell, state).filter(|_| system.settle(cell, &advance()).is_none());
    let solved = cell.problem().analysis().solves_own_source.then(|| system.source(cell, state)).flatten();
    let added = cell.problem().stiff_sources.iter().map(|source| source(cell, state));
    sum(own
        .into_iter()
        .chain(solved)
        .chain(added)
        .map(|source| complete("stiff source", source, state.conserved.len())))
}

/// The sum of the explicit sources in the same cell as `centre`, for other `conserved` variables.
fn rates(system: &dyn System, centre: &Side, conserved: &[Expr]) -> Vec<Expr> {
    let side = Side { state: State::of_conserved(system, &centre.cell, conserved.into()), cell: centre.cell.clone() };
    sum(sources(system, &side)).unwrap_or_else(|| vec![0.0.into(); conserved.len()])
}

/// An entry of a Jacobian, or 0 if it is not finite, as on a kink.
pub(super) fn finite(entry: Expr) -> Expr {
    if entry.is_zero() { entry } else { entry.abs().lt(f64::INFINITY).select(entry, 0.0) }
}

/// The rows of the explicit sources' Jacobian.
fn source_jacobian(system: &dyn System, centre: &Side) -> Vec<Vec<Expr>> {
    let count = centre.state.conserved.len();
    let columns = with_variables(&centre.state.conserved, |q| {
        let rates = rates(system, centre, q.values());
        (0..count).flat_map(|variable| q.partial(&rates, variable)).collect()
    });
    (0..count).map(|row| columns.iter().skip(row).step_by(count).copied().map(finite).collect()).collect()
}

/// A bound on the rates at which the explicit sources make the state grow, decay or turn, if they do.
pub(crate) fn source_rate(system: &dyn System, centre: &Side) -> Option<Expr> {
    let bounds = row_bounds(&source_jacobian(system, centre));
    let fastest = bounds.into_iter().filter(|bound| !bound.is_zero()).reduce(larger)?;
    Some(smaller(MOST_LIFETIMES / centre.cell.time(), fastest))
}

/// Whether some `sources` may jump where the `conserved` variables pass a threshold.
pub(super) fn may_jump(conserved: &[Expr], sources: impl FnOnce(&[Expr]) -> Vec<Expr>) -> bool {
    let mut jumps = false;
    with_variables(conserved, |q| {
        jumps = q.may_jump(&sources(q.values()));
        Vec::new()
    });
    jumps
}

/// The same for the explicit sources.
pub(crate) fn may_switch(system: &dyn System, centre: &Side) -> bool {
    may_jump(&centre.state.conserved, |q| rates(system, centre, q))
}

/// The fastest rate at which the explicit sources make a variable decay.
pub(crate) fn decay_rate(system: &dyn System, centre: &Side) -> Expr {
    let rows = source_jacobian(system, centre).into_iter().enumerate();
    let diagonal = rows.map(|(variable, row)| row[variable]).filter(|entry| !entry.is_zero());
    diagonal.fold(Expr::from(0.0), |fastest, entry| larger(-entry, fastest))
}

/// What a step from `start` to `after` may have got wrong, if the explicit sources had these `samples` in it.
///
/// Without them, the sources are tried at the `last` stage, and on the straight way between the two states.
pub(super) fn estimates(
    system: &dyn System,
    [start, last]: [&[Expr]; 2],
    after: &Side,
    samples: Option<RungeKutta>,
) -> Estimates {
    let (jacobian, Side { cell, state }) = (source_jacobian(system, after), after);
    let samples = samples.unwrap_or_else(|| {
        let middle = zipped(start, &state.conserved, |old, new| if old.is(new) { old } else { 0.5 * (old + new) });
        RungeKutta([start, &middle, last, &state.conserved].map(|q| rates(system, after, q)))
    });
    let error = |variable: usize| {
        let [a, b, c, d] = samples.of(variable)?;
        let terms = zipped(&jacobian[variable], &state.conserved, Expr::times);
        let terms = mapped(&terms, |term| if term.is_zero() { term } else { term.abs() });
        let rounding = cell.dt() * cell.epsilon() * terms.into_iter().fold(d.abs(), Expr::plus);
        Some(LocalError::of_bend(variable, cell.dt() * ((b - c).abs() + ((a + d) - (b + c)).abs()), rounding))
    };
    let added = mapped(&samples.mean(), |rate| cell.dt() * rate);
    Estimates {
        errors: (0..jacobian.len()).filter_map(error).collect(),
        has_overrun: has_overrun(|q| rates(system, after, q), [start, &state.conserved], &added, cell.dt()),
    }
}

/// The classical Runge-Kutta method for the explicit sources in one cell, while its faces pass steady fluxes.
///
/// A second-order method would need steps ten times as short to keep a long decay or many turns within 1%.
pub(super) struct RungeKutta([Vec<Expr>; 4]);

impl RungeKutta {
    /// The step from `start`, in which the faces take `losses`. The sources have the time of `centre` throughout.
    pub fn new(system: &dyn System, centre: &Side, start: &State, losses: &[Expr]) -> Self {
        let after = |share: f64, rates: &[Expr]| {
            let gains = zipped(rates, losses, |rate, loss| centre.cell.dt().times(rate).minus(loss));
            let conserved = zipped(&start.conserved, &gains, |q, gain| q.plus(gain.times(share.into())));
            // What the system settles, such as friction, acts in each part of the step too.
            let dt = share * centre.cell.dt();
            let advance = Advance { read: start, last: &centre.state, conserved: &conserved, dt, is_guess: true };
            self::rates(system, centre, system.settle(&centre.cell, &advance).as_ref().unwrap_or(&conserved))
        };
        let first = rates(system, centre, &start.conserved);
        let second = after(0.5, &first);
        let third = after(0.5, &second);
        let fourth = after(1.0, &third);
        Self([first, second, third, fourth])
    }

    fn of(&self, variable: usize) -> Option<[Expr; 4]> {
        Some(self.0.each_ref().map(|rates| rates[variable])).filter(|[a, b, c, d]| !(a.is(*b) && b.is(*c) && c.is(*d)))
    }

    /// The mean rates over the step.
    pub fn mean(&self) -> Vec<Expr> {
        let mean = |[a, b, c, d]: [Expr; 4]| (1.0 / 6.0) * ((a + d) + 2.0 * (b + c));
        (0..self.0[0].len()).map(|variable| self.of(variable).map_or(self.0[0][variable], mean)).collect()
    }
}
