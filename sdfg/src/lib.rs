//! patchflux's dataflow graph, its passes, its loop IR and its interpreter.

pub mod cache;
pub mod math;
