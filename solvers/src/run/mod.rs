//! Runs a problem from start to end and writes its results.

mod checkpoint;
mod driver;
mod frames;
mod identity;
mod plan;
mod progress;
mod resume;
mod stop;
mod summary;
mod totals;

pub(crate) use driver::Run;
pub use driver::{Destination, run};
pub use plan::{Format, Frames, RunPlan};
pub use stop::Stop;
pub(crate) use summary::failure_json;
pub use summary::{Frame, Seconds, Summary, VariableSummary};
