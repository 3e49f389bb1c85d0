//! Maxwell's equations in a medium whose permittivity ε and permeability μ may vary:
//!
//! ```text
//! ε ∂E/∂t = ∇×H      μ ∂H/∂t = -∇×E
//! ```
//!
//! E lies on the cells' edges and H on their faces (K. S. Yee, IEEE Trans. Antennas Propag. 14, 1966), so that no
//! divergence arises. H takes half a step before and after E's whole one, which leaves both at the same time.

use std::array::from_fn;
use std::sync::Arc;

use patchflux_dsl::{Expr, Real};

use super::Stencil;
use crate::Cell;
use crate::schemes::Differences;

const MEDIUM: [&str; 2] = ["permittivity", "permeability"];

/// The equations for `ex ey ez hx hy hz`, second order in time and of the order of `differences` in space.
///
/// They read the coefficients `permittivity` and `permeability`, which are 1 unless the problem has them.
/// A wall is a perfect conductor.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::{equations::maxwell, schemes::Differences};
/// use std::f64::consts::PI;
///
/// // A standing wave between two conductors has changed its sign after half a period.
/// let standing = |cell: &Cell| [0.0, 1.0, 0.0, 0.0, 0.0, 0.0].map(|size| size * cell.position(0).sin());
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[PI], &[16])?, maxwell(Differences::of_order(4)?), standing);
/// let mut simulation = problem.boundary(Boundary::Wall).on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(PI))?;
/// assert!((simulation.minimum("ey")? + 1.0).abs() < 1e-2);
/// # Ok::<(), Error>(())
/// ```
pub fn maxwell(differences: Differences) -> Stencil {
    let update = move |cell: &Cell, [ex, ey, ez, hx, hy, hz]: [Expr; 6]| {
        let curl = |field: [Expr; 3], derivative: &dyn Fn(Expr, usize) -> Expr| -> [Expr; 3] {
            let term = |component: usize, axis: usize| match axis % 3 {
                axis if axis < cell.dimensions() => derivative(field[component % 3], axis),
                _ => 0.0.into(),
            };
            from_fn(|axis| term(axis + 2, axis + 1).minus(term(axis + 1, axis + 2)))
        };
        let kick = |h: [Expr; 3], e: [Expr; 3]| -> [Expr; 3] {
            let curl = curl(e, &|value, axis| differences.up(cell, value, axis));
            let rate = |axis: usize| 0.5 * cell.dt() * mean(cell, 1.0 / medium(cell)[1], 1 << axis);
            from_fn(|axis| h[axis].minus(rate(axis).times(curl[axis])))
        };
        let half = kick([hx, hy, hz], [ex, ey, ez]);
        let curl = curl(half, &|value, axis| differences.down(cell, value, axis));
        let rate = |axis: usize| cell.dt() / mean(cell, medium(cell)[0], 7 ^ 1 << axis);
        let e = from_fn(|axis| [ex, ey, ez][axis].plus(rate(axis).times(curl[axis])));
        let h = kick(half, e);
        [e[0], e[1], e[2], h[0], h[1], h[2]]
    };
    let stable_step = move |cell: &Cell| {
        let curvature: Expr = (0..cell.dimensions()).map(|axis| cell.spacing(axis).powi(-2)).sum();
        (medium(cell)[0] * medium(cell)[1] / curvature).sqrt() / differences.staggered_gain()
    };
    // On a conductor, just the components that lie on it vanish.
    let axes = vec![0b110, 0b101, 0b011, 0b001, 0b010, 0b100];
    Stencil {
        odd_axes: axes.clone(),
        staggered_axes: axes,
        coefficients: MEDIUM.map(String::from).into(),
        stable_step: Some(Arc::new(stable_step)),
        ..Stencil::new(["ex", "ey", "ez", "hx", "hy", "hz"], update)
    }
}

fn medium(cell: &Cell) -> [Expr; 2] {
    MEDIUM.map(|name| cell.coefficient_or(name, 1.0))
}

/// The mean of the cells that meet on the lower side of each of `axes`.
fn mean(cell: &Cell, value: Expr, axes: u8) -> Expr {
    let across = (0..cell.dimensions()).filter(|axis| axes >> axis & 1 == 1);
    across.fold(value, |value, axis| 0.5 * (value.at(axis, -1) + value))
}
