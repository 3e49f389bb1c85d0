//! What can be wrong with a system at one state, and the words for it.

use nalgebra::Complex;
use patchflux_dsl::AXIS_NAMES;

use super::{Origin, Sample};
use crate::digits::{brief, shortened};
use crate::{Error, Problem};

#[derive(Clone, Copy)]
pub(super) enum Flaw {
    /// A variable, which is primitive if the sample's were given, comes back as another value.
    Conversion {
        variable: usize,
        is_primitive: bool,
        returned: f64,
    },
    NotHyperbolic {
        axis: usize,
        eigenvalue: Complex<f64>,
    },
    /// A wave is faster than the one bound.
    Bound {
        axis: usize,
        stated: f64,
        wave: f64,
    },
    /// A wave lies outside the slowest and the fastest speed.
    Pair {
        axis: usize,
        stated: [f64; 2],
        waves: [f64; 2],
    },
}

impl Flaw {
    /// A wrong conversion spoils the eigenvalues, and complex ones leave no speed to bound. So the lowest is the cause.
    pub fn rank(self) -> u8 {
        match self {
            Self::Conversion { .. } => 0,
            Self::NotHyperbolic { .. } => 1,
            Self::Bound { .. } | Self::Pair { .. } => 2,
        }
    }

    pub fn refusal(self, sample: &Sample, problem: &Problem) -> Error {
        let (key, claim, evidence) = match self {
            Self::Conversion { variable, is_primitive, returned } => {
                let names = if is_primitive { problem.initial_names() } else { problem.evolved_names() };
                let values = sample.given.as_ref().filter(|_| is_primitive).unwrap_or(&sample.conserved);
                // These can differ in the seventh digit only.
                let [before, after] = [values[variable], returned].map(shortened);
                (
                    "equations.to_primitive".into(),
                    "`to_primitive` and `to_conserved` do not invert each other".into(),
                    format!("`{}` is {before:?}, and comes back as {after:?}", names[variable]),
                )
            }
            Self::NotHyperbolic { axis, eigenvalue } => (
                format!("equations.flux.{}", AXIS_NAMES[axis]),
                format!("the equations are not hyperbolic along {}", AXIS_NAMES[axis]),
                format!(
                    "the flux Jacobian has the complex eigenvalues {} ± {}i",
                    brief(eigenvalue.re),
                    brief(eigenvalue.im)
                ),
            ),
            Self::Bound { axis, stated, wave } => (
                format!("equations.speed.{}", AXIS_NAMES[axis]),
                format!("the speed along {} is too small", AXIS_NAMES[axis]),
                format!("it is {}, but the flux Jacobian has the eigenvalue {}", brief(stated), brief(wave)),
            ),
            Self::Pair { axis, stated, waves } => {
                let [stated, waves] = [stated, waves].map(|pair| pair.map(brief).join(" to "));
                (
                    format!("equations.speed.{}", AXIS_NAMES[axis]),
                    format!("the slowest and the fastest speed along {} leave out a wave", AXIS_NAMES[axis]),
                    format!("they span {stated}, but the flux Jacobian's eigenvalues span {waves}"),
                )
            }
        };
        let remedy =
            if sample.origin == Origin::Real { "" } else { "; if no such state can occur, make it inadmissible" };
        problem.refusal(&key, format!("{claim}: {evidence}, {}{remedy}", sample.describe(problem)))
    }
}
