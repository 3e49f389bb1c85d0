//! patchflux's backends that need a C++ compiler: vectorised code on rayon's or OpenMP's threads, and offloading.

mod backend;
mod caches;
mod compiled;
mod compilers;
mod driver;
mod error;
pub mod export;
mod library;
pub mod mlir;
pub mod offload;
mod region;
mod source;
pub mod target;
mod team;
mod toolchain;

pub use backend::{Cpu, machine, print, print_openmp};
pub use compilers::command_in;
pub use error::ToolchainError;
pub use library::Library;
pub use toolchain::Toolchain;
