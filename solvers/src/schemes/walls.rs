//! What keeps a wall closed where the ghosts' mirror image does not.

use fastrand::Rng;
use patchflux_dsl::{Centring, Condition, Expr, Mask, Offset, Param, Precision, Program, Real, Sampler};

use super::hydrostatic::stratified;
use super::transport::areas;
use super::{Face, Scheme, Side, sources};
use crate::cell::{complete, zipped};
use crate::equations::{State, System};
use crate::sampling::Scalars;
use crate::symmetry::negated;
use crate::{Boundary, Cell, Error, Problem};

/// The number of states at which a wall is tried.
const TRIALS: usize = 64;
/// A flux below this share of its terms is rounding.
const ROUNDING: f64 = 1e-9;

/// For each variable, whether the Riemann solver passes it between some state and its image, in which the `odd`
/// primitive variables are negated. Wave speeds that differ between the two directions are enough for that.
pub(crate) fn leaking(
    problem: &Problem,
    system: &dyn System,
    scheme: &Scheme,
    odd: &[bool],
    axis: usize,
) -> Result<Vec<bool>, Error> {
    let program = Program::trace_in(problem.mesh.dimensions(), "wall", |trace| {
        let (cell, inside) = (Cell::new(problem, trace), trace.inputs("inside", odd.len(), Centring::Cell));
        let sides = [inside.clone(), negated(&inside, odd)]
            .map(|primitive| Side { cell: cell.clone(), state: State::of_primitive(system, &cell, primitive) });
        let face = Face::above(sides.clone(), axis).with_sides(sides.clone());
        let crossing = scheme.flux.unwrap_or_else(|| system.sharpest_flux()).through(system, &face);
        let speed = system.max_speed(&cell, &sides[0].state, axis);
        let scales = zipped(&face.fluxes(system)[0], &sides[0].state.conserved, |f, q| f.abs() + (speed * q).abs());
        let passed = zipped(&crossing.leaving, &crossing.entering, |leaving, entering| (leaving + entering).abs());
        trace.outputs("excess", &zipped(&passed, &scales, |flux, scale| flux - ROUNDING * scale), Centring::Cell);
    })?;
    // The sizes span two decades, so that some states are admissible whichever variables the system has.
    let size = |array: usize, field: usize, trial: usize| {
        10f64.powf(2.0 * Rng::with_seed(((field * TRIALS + trial) * 2 + array) as u64).f64() - 1.0)
    };
    let scalars = Scalars::new(0.0, 1.0, Precision::F64);
    let trials = Sampler::new(program).sample(&[Offset::ZERO; TRIALS], |name| scalars.get(name, &problem.series), size);
    Ok((0..odd.len()).map(|variable| trials.iter().any(|excess| excess[variable] > 0.0)).collect())
}

/// Whether a cell is the last one before a `side` along `axis`.
pub(super) fn is_beside_side(cell: &Cell, axis: usize, side: usize) -> Mask {
    cell.is_before_side(axis, side).at(axis, side as i32 - 1)
}

/// The same cell at the place of the first ghost beyond a `side`. A boundary's formulas are then worked out once for a
/// whole line of cells.
pub(super) fn first_ghost<'a>(cell: &Cell<'a>, axis: usize, side: usize) -> Cell<'a> {
    let (mut position, layer) = (cell.positions(), [-1, cell.cells(axis) as i64][side]);
    position[axis] = Param::new(&format!("ghost{axis}{side}"), cell.problem().mesh.centre(axis, layer)).get();
    cell.with_position(position)
}

/// The variables that would pass a wall across `axis`.
pub(super) fn leaks<'a>(cell: &Cell<'a>, axis: usize) -> &'a [usize] {
    cell.problem().walls(axis).map_or(&[], |walls| &walls.leaking)
}

/// Sets their `fluxes` through a cell's lower and upper face to zero, where that is a wall.
pub(super) fn stop_leaks(cell: &Cell, fluxes: &mut [Vec<Expr>; 2], axis: usize) {
    for side in (0..2).filter(|&side| matches!(cell.problem().boundaries[axis][side], Boundary::Wall)) {
        for &variable in leaks(cell, axis) {
            fluxes[side][variable] = is_beside_side(cell, axis, side).select(0.0, fluxes[side][variable]);
        }
    }
}

/// Whether a ghost's half step may differ from the mirror image of its neighbour's, as it does under gravity.
fn is_lopsided(system: &dyn System, centre: &Side, axis: usize) -> bool {
    let [lower, upper] = centre.cell.faces(axis).map(|cell| {
        let side = Side { state: State::of_primitive(system, &cell, centre.state.primitive.clone()), cell };
        let product = system.within(&side, [&side, &centre.at(axis, 1)], 1.0, axis).unwrap_or_default();
        [system.flux(&side.cell, &side.state, axis), product, side.state.conserved].concat()
    });
    let reads_position = lower.iter().zip(upper).any(|(lower, upper)| !lower.is(upper));
    let is_stratified = stratified(&centre.cell, axis).is_some();
    reads_position || is_stratified || areas(&centre.cell, axis).is_some() || !sources(system, centre).is_empty()
}

/// `face`, with its outer side made the image of the inner one again where it lies on a wall. The wall would leak.
/// At an outflow side a stratified gas has a copy instead, or else its weight would not be held.
pub(super) fn closed_at_walls<'a>(system: &dyn System, centre: &Side<'a>, face: Face<'a>) -> Face<'a> {
    let (axis, sides, problem) = (face.axis(), face.sides(), centre.cell.problem());
    let gas = stratified(&centre.cell, axis);
    let closed = [0, 1].map(|end| {
        let (Side { cell, .. }, inside) = (&sides[end], &sides[1 - end].state);
        let image = match &problem.boundaries[axis][end] {
            Boundary::Mirror(image) => complete("boundary's state", image(cell, inside), inside.primitive.len()),
            Boundary::Wall if is_lopsided(system, centre, axis) => {
                negated(&inside.primitive, &problem.odd_primitives(axis))
            }
            // The ghost has the wave of the step's start, and what comes in would lag.
            Boundary::Incoming { eta, .. } if !eta(cell).is(eta(&cell.afterwards())) => {
                problem.image(axis, end)?(&first_ghost(cell, axis, end), inside)
            }
            Boundary::Outflow if gas.is_some() => inside.primitive.clone(),
            _ => return None,
        };
        let is_wall = centre.cell.is_before_side(axis, end);
        let primitive = zipped(&image, &sides[end].state.primitive, |image, own| is_wall.select(image, own));
        let mut cell = cell.clone();
        if gas.is_some_and(|gas| gas.has_potential[axis]) {
            let inner = sides[1 - end].cell.coefficients();
            cell = cell.with_coefficients(zipped(inner, cell.coefficients(), |inner, own| is_wall.select(inner, own)));
        }
        Some(Side { state: State::of_primitive(system, &cell, primitive), cell })
    });
    match closed {
        [None, None] => face,
        [left, right] => face.with_sides([left.unwrap_or(sides[0].clone()), right.unwrap_or(sides[1].clone())]),
    }
}
