//! Viscous fluxes by centred differences, and the step that they allow.

use patchflux_dsl::{Expr, Real, with_variables};

use super::spectral_radius::row_bounds;
use super::{Differences, Side};
use crate::cell::{complete, mapped};
use crate::equations::{State, System};

/// The derivatives of the primitive variables at a cell's centre.
pub(super) fn gradient(Side { cell, state }: &Side, differences: Differences) -> Vec<Vec<Expr>> {
    (0..cell.dimensions()).map(|axis| mapped(&state.primitive, |w| differences.first(cell, w, axis))).collect()
}

/// The viscous flux through a cell's upper face, to second order.
pub(super) fn compact_flux(system: &dyn System, centre: &Side, axis: usize) -> Option<Vec<Expr>> {
    let (mean, differences) = (|value: Expr| 0.5 * (value + value.at(axis, 1)), Differences::default());
    let [_, face] = centre.cell.faces(axis).map(|face| face.with_coefficients(mapped(face.coefficients(), mean)));
    let mut gradient: Vec<_> = gradient(centre, differences).iter().map(|along| mapped(along, mean)).collect();
    gradient[axis] = mapped(&centre.state.primitive, |w| differences.up(&face, w, axis));
    let state = State::of_primitive(system, &face, mapped(&centre.state.primitive, mean));
    Some(complete("viscous flux", system.viscous_flux(&face, &state, &gradient, axis)?, state.conserved.len()))
}

/// The same for point values, such that the difference between two faces is the derivative to sixth order.
pub(super) fn wide_flux(system: &dyn System, centre: &Side, axis: usize) -> Option<Vec<Expr>> {
    let gradient = gradient(centre, Differences::of_order(6).ok()?);
    let at_centre = system.viscous_flux(&centre.cell, &centre.state, &gradient, axis)?;
    let at_face = |flux: Expr| {
        let pair = |(n, weight): (i32, f64)| weight / 60.0 * (flux.at(axis, n) + flux.at(axis, 1 - n));
        if flux.is_zero() { flux } else { [(3, 1.0), (2, -8.0), (1, 37.0)].map(pair).into_iter().sum() }
    };
    Some(mapped(&complete("viscous flux", at_centre, centre.state.conserved.len()), at_face))
}

/// A bound on the diffusion coefficients along `axis`, if there is a viscous flux.
pub(crate) fn diffusivity(system: &dyn System, Side { cell, state }: &Side, axis: usize) -> Option<Expr> {
    let count = state.conserved.len();
    let mut gradient = vec![vec![Expr::from(0.0); count]; cell.dimensions()];
    system.viscous_flux(cell, state, &gradient, axis)?;
    if let Some(bound) = system.diffusivity(cell, state, axis) {
        return Some(bound);
    }
    // The flux's derivative by the conserved variables' slopes, taken where those are zero.
    let columns = with_variables(&gradient[axis].clone(), |slopes| {
        gradient[axis] =
            with_variables(&state.conserved, |q| q.along(&system.to_primitive(cell, q.values()), slopes.values()));
        let flux =
            complete("viscous flux", system.viscous_flux(cell, state, &gradient, axis).unwrap_or_default(), count);
        (0..count).flat_map(|variable| slopes.partial(&flux, variable)).collect()
    });
    // The transposed matrix has the same eigenvalues.
    row_bounds(&columns.chunks(count).map(Vec::from).collect::<Vec<_>>()).into_iter().reduce(Real::max)
}
