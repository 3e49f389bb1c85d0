//! patchflux's CPU backend: vectorised C++, run by rayon.

mod compilers;
mod library;
mod toolchain;

pub use library::Library;
pub use toolchain::{Toolchain, ToolchainError};
