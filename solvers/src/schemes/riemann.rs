//! Approximate Riemann solvers. To add one, add a variant and an arm of [`Flux::through_upper_face`].

use patchflux_dsl::{Condition, Expr, Real, reject};

use super::{larger, smaller};
use crate::Cell;
use crate::equations::{State, System};

/// How the flux through a face follows from the states on its two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flux {
    /// The mean flux, damped at the larger of the two wave speeds.
    Rusanov,
    /// One state between the slowest and the fastest wave.
    Hll,
    /// HLL with the contact wave restored, for systems that have one.
    Hllc,
}

impl Flux {
    /// What [`Flux::through_upper_face`] must still be multiplied by. That is done once for all faces of a cell.
    pub(super) fn weight(self) -> f64 {
        if self == Self::Rusanov { 0.5 } else { 1.0 }
    }

    /// The flux through a cell's upper face, given the cell's own states at its lower and upper face.
    pub(super) fn through_upper_face(
        self,
        system: &dyn System,
        cell: &Cell,
        [lower, upper]: &[State; 2],
        axis: usize,
    ) -> Vec<Expr> {
        // The right side is the next cell's lower face, with that cell's coefficients.
        let [lower_face, upper_face] = cell.faces(axis);
        let next = |value: Expr| value.at(axis, 1);
        let fluxes = system.flux(&upper_face, upper, axis).into_iter().zip(system.flux(&lower_face, lower, axis));
        let jumps = upper.conserved.iter().zip(&lower.conserved).map(|(&left, &right)| next(right) - left);
        let sides = fluxes.zip(jumps).map(|((left, right), jump)| (left, next(right), jump));
        match self {
            Self::Rusanov => {
                let left = system.max_speed(&upper_face, upper, axis);
                let speed = larger(left, next(system.max_speed(&lower_face, lower, axis)));
                sides.map(|(left, right, jump)| left + right - speed * jump).collect()
            }
            Self::Hll => {
                let left = system.wave_speeds(&upper_face, upper, axis);
                let right = system.wave_speeds(&lower_face, lower, axis).map(next);
                let slowest = smaller(0.0.into(), smaller(left[0], right[0]));
                let fastest = larger(0.0.into(), larger(left[1], right[1]));
                // Where no wave moves, the two sides weigh the same.
                let (still, scale) = (fastest.equals(slowest), 1.0 / (fastest - slowest));
                let weights = [fastest, -slowest].map(|speed| still.select(0.5, speed * scale));
                let damping = still.select(0.0, slowest * fastest * scale);
                sides.map(|(left, right, jump)| weights[0] * left + weights[1] * right + damping * jump).collect()
            }
            Self::Hllc => system.contact_flux(upper, &lower.at(axis, 1), axis).unwrap_or_else(|| {
                vec![reject("these equations have no `hllc` flux; choose `hll` or `rusanov`"); upper.conserved.len()]
            }),
        }
    }
}
