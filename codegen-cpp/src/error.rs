//! Why there is no compiled code.

use std::io;

use patchflux_sdfg::Error;

/// Why there is no compiled code.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ToolchainError {
    /// There is no compiler that runs. The message is one line, and says what to do.
    #[error("{0}")]
    Unavailable(String),
    /// Compiling or loading failed. The message holds the compiler's or the loader's own.
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for ToolchainError {
    fn from(error: io::Error) -> Self {
        Self::Failed(format!("cannot compile in the temporary folder: {error}"))
    }
}

impl ToolchainError {
    /// For code that is known to be right, so that a failure to build it means that something is `missing`.
    pub fn or_missing(self, missing: &str) -> Self {
        let message = self.to_string();
        let cause = message.lines().skip(1).find(|line| line.contains("error")).unwrap_or(&message);
        Self::Unavailable(format!("{missing} ({})", cause.trim()))
    }
}

impl From<ToolchainError> for Error {
    fn from(error: ToolchainError) -> Self {
        match error {
            ToolchainError::Unavailable(message) => Self::Unavailable(message),
            other => Self::Failed(other.to_string()),
        }
    }
}
