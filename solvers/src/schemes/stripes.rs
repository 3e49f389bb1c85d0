//! Damping along the front of a strong shock in a gas.
//!
//! HLLC keeps contacts and shear sharp, and so lets errors grow into stripes behind a shock that follows the grid
//! (J. J. Quirk, Int. J. Numer. Meth. Fluids 18, 1994). So inside such a front, neighbours along it mix a little.

use patchflux_dsl::{Condition, Expr, Real};

use super::reconstruction::offset;
use super::transport::Transport;
use super::{Crossing, Flux, Scheme, Side, larger, smaller};
use crate::Boundary;
use crate::cell::mapped;
use crate::equations::System;

/// A shock is strong where the pressure's limited slope takes it this far from its value in half a cell.
const STRONG: f64 = 0.25;
/// The most of its difference from a neighbour that a cell takes in a step. The waves leave no more room than this.
const MOST_MIXED: f64 = 0.1;

/// The pressure's place among the primitive variables, if `system` is the library's gas.
fn pressure_of(system: &dyn System) -> Option<usize> {
    let is_library_hllc = system.is_verified() && system.sharpest_flux() == Flux::Hllc;
    system.primitives().iter().position(|name| name == "p").filter(|_| is_library_hllc && system.water().is_none())
}

impl Scheme {
    /// Whether it mixes along fronts, if `system` can at all.
    pub(crate) fn mixes(&self, system: &dyn System) -> Option<bool> {
        pressure_of(system).map(|_| self.mixing.unwrap_or(self.flux.is_none()))
    }
}

impl Transport<'_> {
    /// What that adds to the flux through a cell's upper face along `axis`. In 1D there is nothing.
    pub(super) fn mixing(&self, Side { cell, state }: &Side, axis: usize) -> Option<Crossing> {
        let pressure = state.primitive[pressure_of(self.system)?];
        // Minus the speed of mixing, which is the fall in velocity over half a cell. The slopes are the scheme's own.
        let compression = |across: usize| {
            let [jump, rise] = [pressure, state.primitive[*self.system.vectors().first()?.get(across)?]]
                .map(|value| offset(self.limiter.faces(value, across, self.precision)[1], value));
            Some(jump.abs().gt(STRONG * pressure).select(smaller(rise, 0.0.into()), 0.0))
        };
        let own: Expr =
            (0..cell.dimensions()).filter(|&across| across != axis).filter_map(compression).reduce(smaller)?;
        let own = larger(own, -MOST_MIXED * cell.spacing(axis) / cell.dt()).stored();
        let mut strongest = smaller(own, own.at(axis, 1));
        // The image in such a wall is no gas that could mix with the cell.
        for (side, boundary) in cell.problem().boundaries[axis].iter().enumerate() {
            if let Boundary::Mirror(_) = boundary {
                strongest = cell.is_before_side(axis, side).select(0.0, strongest);
            }
        }
        Some(Crossing::of(mapped(&state.conserved, |q| strongest * (q.at(axis, 1) - q))))
    }
}
