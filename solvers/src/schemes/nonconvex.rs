//! Fluxes that may have an inflection, as Buckley and Leverett's does.
//!
//! Waves between two states can then be faster than at either, and sharp slopes lead to a shock that breaks the entropy
//! condition (A. Kurganov, G. Petrova and B. Popov, SIAM J. Sci. Comput. 29, 2007). In a system, each variable's flux is
//! taken as a function of that variable alone. Where a flux is convex, nothing here changes a result by more than rounding.

use patchflux_dsl::{Condition, Expr, Mask, Offset, Precision, Real, Sampler, with_variables};

use super::{Face, Side, larger};
use crate::cell::complete;
use crate::equations::{Requirement, State, System};
use crate::sampling::Scalars;
use crate::{Cell, Error, Problem};

/// A variable is tried at sizes from 10 to the minus this power up to 10 to this power, and at so many in a decade.
const DECADES: i32 = 9;
const TRIALS: i32 = 8;

fn flux(system: &dyn System, cell: &Cell, q: &[Expr], axis: usize) -> Vec<Expr> {
    complete("flux", system.flux(cell, &State::of_conserved(system, cell, q.into()), axis), q.len())
}

/// The derivative of some `order` of each of some `variables`' fluxes by that variable.
fn derivatives(system: &dyn System, centre: &Side, axis: usize, variables: &[usize], order: usize) -> Vec<Expr> {
    with_variables(&centre.state.conserved, |q| {
        let flux = flux(system, &centre.cell, q.values(), axis);
        let derivative = |&own: &usize| (0..order).fold(flux[own], |value, _| q.partial(&[value], own)[0]);
        variables.iter().map(derivative).collect()
    })
}

/// Whether some `speeds` rise to over twice what lies on both sides, or fall to under half.
fn has_hump(speeds: &[f64]) -> bool {
    let stands_out = |speeds: Vec<f64>| {
        let least = |part: &[f64]| part.iter().copied().fold(f64::INFINITY, f64::min);
        (0..speeds.len()).any(|own| speeds[own] > 2.0 * least(&speeds[..own]).max(least(&speeds[own + 1..])))
    };
    let keeps_sign = speeds.iter().all(|&speed| speed > 0.0) || speeds.iter().all(|&speed| speed < 0.0);
    stands_out(speeds.iter().map(|speed| speed.abs()).collect())
        || keeps_sign && stands_out(speeds.iter().map(|speed| 1.0 / speed.abs()).collect())
}

/// The variables that need this care along `axis`. That is a scalar law's if its flux is more than quadratic. In a system
/// it costs more, so there the flux's slope must also be seen to rise and fall again.
pub(crate) fn variables(problem: &Problem, system: &dyn System, axis: usize) -> Result<Vec<usize>, Error> {
    let mut candidates: Vec<usize> = (0..system.variables().len()).filter(|_| !system.is_verified()).collect();
    let sampler = Sampler::new(problem.on_state(system, |centre @ Side { cell, state }| {
        let mut third = derivatives(system, centre, axis, &candidates, 3).into_iter();
        candidates.retain(|_| third.next().is_some_and(|own| !own.is_zero()));
        let (flux, speed) = (flux(system, cell, &state.conserved, axis), system.max_speed(cell, state, axis));
        let is_admissible = Requirement::all(&system.requirements(cell, state)) & speed.lt(f64::INFINITY);
        // A slope that is all rounding, as that of `rho*u` by `rho`, is left out with the states that cannot be.
        let counted = |(&own, slope): (&usize, Expr)| {
            (is_admissible & (slope * state.conserved[own]).abs().gt(1e-6 * flux[own].abs())).select(slope, f64::NAN)
        };
        candidates.iter().zip(derivatives(system, centre, axis, &candidates, 1)).map(counted).collect()
    })?);
    if system.variables().len() == 1 {
        return Ok(candidates);
    }
    let sizes = (-DECADES * TRIALS..=DECADES * TRIALS).map(|trial| 10f64.powf(f64::from(trial) / f64::from(TRIALS)));
    let (sizes, scalars): (Vec<f64>, _) = (sizes.collect(), Scalars::new(0.0, 1.0, Precision::F64));
    let shows_hump = |&(place, &variable): &(usize, &usize)| {
        // The other variables are small, so that fractions of a whole add up to less than it.
        let field = |array: usize, field: usize, trial: usize| match array {
            0 if field == variable => sizes[trial],
            0 => 0.01 * sizes[trial].min(1.0),
            _ => 0.5,
        };
        let slopes = sampler.sample(&vec![Offset::ZERO; sizes.len()], |name| scalars.get(name, &problem.series), field);
        has_hump(&slopes.iter().map(|slopes| slopes[place]).filter(|slope| slope.is_finite()).collect::<Vec<_>>())
    };
    Ok(candidates.iter().enumerate().filter(shows_hump).map(|(_, &variable)| variable).collect())
}

fn listed<'a>(cell: &Cell<'a>, axis: usize) -> &'a [usize] {
    &cell.problem().analysis().nonconvex[axis]
}

/// Whether any variable needs this care along `axis`.
pub(super) fn may_bend(_: &dyn System, centre: &Side, axis: usize) -> bool {
    !listed(&centre.cell, axis).is_empty()
}

/// Whether an inflection lies between a cell's neighbours, if one can.
pub(super) fn spans_inflection(system: &dyn System, centre: &Side, axis: usize) -> Option<Mask> {
    let spans = |bend: Expr| {
        let is_convex = bend.gt(0.0);
        let [below, above] = [-1, 1].map(|cells| is_convex.at(axis, cells));
        (below | is_convex | above) & !(below & is_convex & above)
    };
    let variables = Some(listed(&centre.cell, axis)).filter(|variables| !variables.is_empty())?;
    derivatives(system, centre, axis, variables, 2).into_iter().map(spans).reduce(|a, b| a | b)
}

/// A variable's flux, when it alone has another `value` than in `q`.
fn flux_at(system: &dyn System, cell: &Cell, q: &[Expr], axis: usize, variable: usize, value: Expr) -> Expr {
    let mut q = q.to_vec();
    q[variable] = value;
    flux(system, cell, &q, axis)[variable]
}

/// The speeds of shocks between a face's sides, where those may lie outside the sides' own speeds.
pub(super) fn shock_speed(system: &dyn System, face: &Face) -> Vec<Expr> {
    let ([left, right], axis) = (face.lists(|side| side.state.conserved.clone()), face.axis());
    let speed = |&own: &usize| {
        let [from, to] = [left[own], right[own]].map(|value| flux_at(system, &face.cell(), &left, axis, own, value));
        right[own].differs(left[own]).select((to - from) / (right[own] - left[own]), 0.0)
    };
    listed(&face.cell(), axis).iter().map(speed).collect()
}

/// The crossing rate of the waves that lie between a cell's `old` conserved variables and those of its neighbours, or
/// its own `new` ones, if any may be faster than at the ends.
pub(crate) fn rate_between(system: &dyn System, cell: &Cell, [old, new]: [&[Expr]; 2]) -> Option<Expr> {
    let along = |axis: usize| {
        // The largest slope of the parabola through the fluxes at both ends and in the middle.
        let speed = |own: usize, other: Expr| {
            let (change, values) = (other - old[own], [old[own], 0.5 * (old[own] + other), other]);
            let [first, middle, last] = values.map(|value| flux_at(system, cell, old, axis, own, value));
            let steepest = ((last - first).abs() + 2.0 * ((first + last) - 2.0 * middle).abs()) / change.abs();
            change.abs().gt(cell.epsilon().sqrt() * old[own].abs().max(other.abs())).select(steepest, 0.0)
        };
        let ends = |&own: &usize| [old[own].at(axis, -1), old[own].at(axis, 1), new[own]].map(|end| speed(own, end));
        Some(listed(cell, axis).iter().flat_map(ends).reduce(larger)? / cell.width(axis))
    };
    (0..cell.dimensions()).filter_map(along).reduce(Expr::plus)
}
