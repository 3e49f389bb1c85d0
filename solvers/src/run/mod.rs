//! Runs a problem from start to end and writes its results.

mod plan;

pub use plan::{Format, Frames, RunPlan};
