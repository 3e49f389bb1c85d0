//! One stage of the finite-volume update.

use patchflux_dsl::Expr;

use super::{Reconstruction, Scheme, Stage};
use crate::cell::{Cell, complete};
use crate::equations::{State, System};

/// The conserved variables after `stage`, from those at the step's `start` and from the `last` stage's state.
pub(crate) fn advanced(
    system: &dyn System,
    scheme: &Scheme,
    stage: &Stage,
    cell: &Cell,
    start: &[Expr],
    last: &State,
) -> Vec<Expr> {
    let complete = |what, values| complete(what, values, start.len());
    let reconstruction = if stage.first_order { Reconstruction::Constant } else { scheme.reconstruction };
    let solver = scheme.flux.unwrap_or_else(|| system.sharpest_flux());
    let dt = stage.advance * cell.dt();

    let outflow_along = |axis| -> Vec<Expr> {
        let faces = reconstruction.faces(scheme.limiter, system, last, axis);
        let fluxes = complete("flux", solver.through_upper_face(system, cell, &faces, axis));
        fluxes.into_iter().map(|flux| dt / cell.spacing(axis) * (flux - flux.at(axis, -1))).collect()
    };
    let outflows: Vec<Vec<Expr>> = (0..cell.dimensions()).map(outflow_along).collect();
    let source = system.source(cell, last).map(|source| complete("source", source));

    let advance = |(variable, &start): (usize, &Expr)| {
        let mut loss: Expr = outflows.iter().map(|outflow| outflow[variable]).sum();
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
    (0..cell.dimensions()).map(|axis| system.max_speed(cell, state, axis) * (1.0 / cell.spacing(axis))).sum()
}
