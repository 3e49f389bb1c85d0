//! What can go wrong in a run.

use std::fmt;

use crate::digits::shortened;

/// Why a run was refused or stopped.
///
/// ```
/// use patchflux::{Error, Mesh};
///
/// let error = Mesh::new(&[0.0], &[1.0], &[0]).unwrap_err();
/// assert!(matches!(&error, Error::Input(message) if message.contains("`cells` in x is 0")));
/// assert_eq!(error.exit_status(), 2);
/// ```
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Results could not be written.
    #[error("{0}")]
    Output(String),
    /// The problem, as it was given, cannot be run.
    #[error("{0}")]
    Input(String),
    /// The solution stopped being finite or admissible.
    #[error("{0}")]
    Breakdown(Breakdown),
    /// The backend that was asked for cannot run here.
    #[error("{0}")]
    Unavailable(String),
    /// The backend, or its compiler, failed.
    #[error("{0}")]
    Device(String),
}

impl Error {
    /// The command line's exit status for this error.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Output(_) | Self::Device(_) => 1,
            Self::Input(_) => 2,
            Self::Breakdown(_) => 3,
            Self::Unavailable(_) => 4,
        }
    }
}

impl From<patchflux_dsl::Error> for Error {
    fn from(error: patchflux_dsl::Error) -> Self {
        Self::Input(error.to_string())
    }
}

/// A value that breaks one of the equations' rules, and its place.
///
/// ```
/// # use patchflux::prelude::*;
/// let root = Stencil::new(["u"], |_, [u]| [u.sqrt()]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[4.0], &[4])?, root, |cell| 3.0 - cell.position(0));
/// let Err(Error::Breakdown(breakdown)) = problem.on(BackendKind::Reference).build()?.step() else { panic!() };
/// let patchflux::Fault { variable, value, cell, position, .. } = *breakdown.fault;
/// assert!(value.is_nan());
/// assert_eq!((variable.as_str(), cell, position), ("u", vec![3], vec![3.5]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Fault {
    /// The variable's name.
    pub variable: String,
    /// Its value.
    pub value: f64,
    /// The rule, as it follows "it must": `be positive`.
    pub rule: String,
    /// The cell's numbers, from 0 and x first. Ghost cells lie outside the grid's range.
    pub cell: Vec<i64>,
    /// The cell's centre.
    pub position: Vec<f64>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { variable, value, rule, cell, position } = self;
        let position: Vec<f64> = position.iter().copied().map(shortened).collect();
        let value = shortened(*value);
        write!(f, "`{variable}` is {value:?} in cell {cell:?} at position {position:?}, but it must {rule}")
    }
}

/// The first cell in which the solution failed, and when.
///
/// ```
/// # use patchflux::prelude::*;
/// let growth = Stencil::new(["u"], |_, [u]| [1e100 * u]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[4])?, growth, |_| Expr::from(1.0));
/// let outcome = problem.on(BackendKind::Reference).build()?.advance_to(Until::steps(10));
/// assert!(matches!(outcome, Err(Error::Breakdown(patchflux::Breakdown { step: 4, time: 3.0, .. }))));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Breakdown {
    /// What is wrong, and where.
    #[serde(flatten)]
    pub fault: Box<Fault>,
    /// The step that failed, from 1.
    pub step: u64,
    /// The time at the start of that step.
    pub time: f64,
}

impl fmt::Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { fault, step, time } = self;
        write!(f, "the solution broke down in step {step}, from time t = {:?}: {fault}", shortened(*time))
    }
}

impl From<patchflux_sdfg::Error> for Error {
    fn from(error: patchflux_sdfg::Error) -> Self {
        use patchflux_sdfg::Error::{Failed, Invalid, Memory, Unavailable};
        match error {
            Invalid(message) | Memory(message) => Self::Input(message),
            Unavailable(message) => Self::Unavailable(message),
            Failed(message) => Self::Device(message),
        }
    }
}
