//! The states at a cell's faces, from the averages of its neighbours.

use patchflux_dsl::{Condition, Expr, Precision, Real};

use super::{larger, smaller};
use crate::equations::{State, System};

/// The shape of the solution inside a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reconstruction {
    /// First order.
    Constant,
    /// Limited slopes of the primitive variables: second order.
    #[default]
    Linear,
}

/// How a slope follows from the differences to the two neighbours. Each gives zero at an extremum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Limiter {
    /// The smaller difference: the most diffusive.
    Minmod,
    /// Their harmonic mean.
    #[default]
    VanLeer,
    /// Monotonised central: their mean, up to twice the smaller one.
    Mc,
}

impl Limiter {
    /// The change from a cell's centre to its upper face.
    pub fn half_slope<R: Real>(self, backward: R, forward: R, precision: Precision) -> R {
        let nearest_zero = |lowest, highest| larger(lowest, smaller(highest, R::from(0.0)));
        let (lowest, highest) = (smaller(backward, forward), larger(backward, forward));
        match self {
            Self::Minmod => 0.5 * nearest_zero(lowest, highest),
            // The product of two differences leaves the range of `f32` in common units, such as 1e-24 g/cm³.
            Self::VanLeer if precision == Precision::F32 => {
                let (least, sum) = (nearest_zero(lowest, highest), backward + forward);
                least.equals(0.0).select(0.0, least - least * (least / sum))
            }
            Self::VanLeer => (backward * forward).gt(0.0).select(backward * forward / (backward + forward), 0.0),
            Self::Mc => {
                let central = 0.25 * (backward + forward);
                nearest_zero(smaller(lowest, central), larger(highest, central))
            }
        }
    }
}

impl Reconstruction {
    /// The states at the cell's lower and upper face along `axis`.
    pub(super) fn faces(
        self,
        limiter: Limiter,
        precision: Precision,
        system: &dyn System,
        state: &State,
        axis: usize,
    ) -> [State; 2] {
        match self {
            Self::Constant => [state.clone(), state.clone()],
            Self::Linear => {
                let faces = |&w: &Expr| {
                    let half_slope = limiter.half_slope(w - w.at(axis, -1), w.at(axis, 1) - w, precision);
                    (w - half_slope, w + half_slope)
                };
                let (lower, upper) = state.primitive.iter().map(faces).unzip();
                [lower, upper].map(|primitive| system.state_of_primitive(primitive))
            }
        }
    }
}
