//! patchflux's CPU backend: vectorised C++, run by rayon.

mod backend;
mod caches;
mod compilers;
mod driver;
mod library;
mod source;
mod team;
mod toolchain;

pub use backend::{Cpu, machine, print};
pub use library::Library;
pub use toolchain::{Toolchain, ToolchainError};
