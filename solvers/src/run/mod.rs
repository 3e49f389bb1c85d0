//! Runs a problem from start to end and writes its results.

mod driver;
mod frames;
mod plan;
mod progress;
mod summary;

pub(crate) use driver::Run;
pub use driver::{Destination, run};
pub use plan::{Format, Frames, RunPlan};
pub(crate) use summary::failure_json;
pub use summary::{Frame, Summary, VariableSummary};
