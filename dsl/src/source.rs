//! Places in a user's Rust code or case file, and errors that point at them.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;

use serde::{Deserialize, Serialize};

/// A place in a file. Lines and columns count from one; line 0 stands for text that has no lines.
///
/// ```
/// let here = patchflux_dsl::Source::caller();
/// assert_eq!(here.to_string(), format!("{}:{}:{}", here.file, here.line, here.column));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The file's path, or what else the text came from.
    pub file: Cow<'static, str>,
    /// The line.
    pub line: u32,
    /// The column, in characters.
    pub column: u32,
}

impl Source {
    /// The Rust code that called the current function.
    #[track_caller]
    pub fn caller() -> Self {
        let location = Location::caller();
        Self { file: location.file().into(), line: location.line(), column: location.column() }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}

/// A mistake in a program or a formula.
///
/// ```
/// let beyond = patchflux_dsl::Program::trace::<1>("line", |p| p.output("next", p.input("u").at(1, 1)));
/// let error = beyond.unwrap_err();
/// assert!(error.message.contains("axis") && error.place.line > 0);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Error {
    /// Where the user wrote it.
    pub place: Source,
    /// What is wrong, and how to mend it where that is known.
    pub message: String,
}
