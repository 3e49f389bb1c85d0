//! The carbuncle fix: damping along the front of a strong shock in a gas.
//!
//! A flux that keeps contacts and shear sharp, as HLLC does, lets errors grow into stripes behind a shock that follows the
//! grid (J. J. Quirk, Int. J. Numer. Meth. Fluids 18, 1994). So inside such a front, neighbours along it mix a little.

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

impl Scheme {
    /// Whether it mixes along fronts if `system` is a gas, which a scalar law cannot be.
    pub(crate) fn mixes(&self, system: &dyn System) -> Option<bool> {
        let is_sharp = !matches!(self.flux.unwrap_or_else(|| system.sharpest_flux()), Flux::Rusanov | Flux::Hll);
        (system.variables().len() > 1).then(|| self.mixing.unwrap_or(is_sharp))
    }
}

impl Transport<'_> {
    /// What that adds to the flux through a cell's upper face along `axis`. In 1D there is nothing.
    pub(super) fn mixing(&self, Side { cell, state }: &Side, axis: usize) -> Option<Crossing> {
        let gas = cell.problem().gas()?;
        // Minus the speed of mixing, which is the fall in velocity over half a cell. The slopes are the scheme's own.
        let compression = |across: usize| {
            let rise = |value| offset(self.limiter.faces(value, across, self.precision)[1], value);
            let pressures = gas.pressure[across].iter().map(|&place| state.primitive[place]);
            let is_strong = pressures.map(|own| rise(own).abs().gt(STRONG * own)).reduce(|a, b| a | b)?;
            Some(is_strong.select(smaller(rise(gas.speed(state, across)), 0.0.into()), Expr::from(0.0)).stored())
        };
        let own: Expr =
            (0..cell.dimensions()).filter(|&across| across != axis).filter_map(compression).reduce(smaller)?;
        let mut strongest = larger(smaller(own, own.at(axis, 1)), -MOST_MIXED * cell.spacing(axis) / cell.dt());
        // The image in such a wall is no gas that could mix with the cell.
        for (side, boundary) in cell.problem().boundaries[axis].iter().enumerate() {
            if let Boundary::Mirror(_) = boundary {
                strongest = cell.is_before_side(axis, side).select(0.0, strongest);
            }
        }
        let mut flux = mapped(&state.conserved, |q| strongest * (q.at(axis, 1) - q));
        self.system.auxiliaries().into_iter().for_each(|place| flux[place] = 0.0.into());
        Some(Crossing::of(flux))
    }
}
