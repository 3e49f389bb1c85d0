//! Why a graph could not be built, compiled or run.

/// A failure anywhere between a syntax tree and its results.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A graph or a launch breaks a rule.
    #[error("{0}")]
    Invalid(String),
    /// The backend cannot run on this machine.
    #[error("{0}")]
    Unavailable(String),
    /// The backend, or its compiler, failed.
    #[error("{0}")]
    Failed(String),
    /// Memory could not be had.
    #[error("{0}")]
    Memory(String),
}
