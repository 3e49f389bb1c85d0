//! patchflux's dataflow graph: the only road from a syntax tree to any backend.
//!
//! [`lower`] turns a traced program into an [`Sdfg`](graph::Sdfg). The [`Interpreter`] runs that as it is, and is its
//! meaning. A compiling backend runs the [`Pipeline`] of passes on it, and prints the [`loops`] that result.

pub mod cache;
pub mod device;
mod error;
mod facts;
pub mod graph;
mod hardware;
mod interpret;
pub mod library;
pub mod loops;
mod lower;
pub mod math;
mod mixed;
pub mod mlir;
mod passes;
pub mod plan;
pub mod runtime;
mod stencil;

pub use error::Error;
pub use facts::Facts;
pub use graph::Prefetch;
pub use hardware::Machine;
pub use interpret::Interpreter;
pub use lower::{Signature, View, lower, lower_in, lower_mixed};
pub use mixed::Mixed;
pub use passes::{Pipeline, Schedule, Sharing, Sweep};
