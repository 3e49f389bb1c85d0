//! One stage of the finite-volume update.

use patchflux_dsl::{Expr, Precision};

use super::{Flux, Reconstruction, Scheme, Stage, centred};
use crate::cell::{Cell, complete};
use crate::equations::{State, System};

/// The conserved variables after `stage`, from those at the step's `start` and from the `last` stage's state.
pub(crate) fn advanced(
    system: &dyn System,
    scheme: &Scheme,
    precision: Precision,
    stage: &Stage,
    cell: &Cell,
    start: &[Expr],
    last: &State,
) -> Vec<Expr> {
    let complete = |what, values| complete(what, values, start.len());
    let reconstruction = if stage.first_order { Reconstruction::Constant } else { scheme.reconstruction };
    let solver = scheme.flux.unwrap_or_else(|| system.sharpest_flux());
    let dt = stage.advance * cell.dt();

    let is_centred = (solver, reconstruction) == (Flux::Rusanov, Reconstruction::Constant);
    let outflows = is_centred.then(|| centred::outflows(system, cell, last)).flatten().unwrap_or_else(|| {
        let faces = |axis| reconstruction.faces(scheme.limiter, precision, system, last, axis);
        let fluxes = |axis| complete("flux", solver.through_upper_face(system, cell, &faces(axis), axis));
        let fluxes: Vec<Vec<Expr>> = (0..cell.dimensions()).map(fluxes).collect();
        // Each axis is weighed against x, which costs nothing where the cells are square.
        let net = |axis: usize, flux: Expr| cell.aspect(axis) * (flux - flux.at(axis, -1));
        (0..start.len()).map(|v| fluxes.iter().enumerate().map(|(axis, along)| net(axis, along[v])).sum()).collect()
    });
    let ratio = solver.weight() * dt / cell.spacing(0);
    let source = system.source(cell, last).map(|source| complete("source", source));

    let advance = |(variable, &start): (usize, &Expr)| {
        let mut loss = ratio * outflows[variable];
        if let Some(source) = &source {
            loss -= dt * source[variable];
        }
        if stage.keep != 0.0 {
            loss -= stage.keep * (last.conserved[variable] - start);
        }
        start - loss
    };
    start.iter().enumerate().map(advance).collect()
}

/// How many cells a unit of time lets waves cross, summed over the axes. A step is the CFL number over its maximum.
pub(crate) fn crossing_rate(system: &dyn System, cell: &Cell, state: &State) -> Expr {
    let speeds = (0..cell.dimensions()).map(|axis| cell.aspect(axis) * system.max_speed(cell, state, axis));
    speeds.sum::<Expr>() * (1.0 / cell.spacing(0))
}
