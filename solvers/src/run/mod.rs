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
pub use driver::run;
pub use plan::{Frames, RunPlan};
pub use stop::Stop;
pub(crate) use summary::failure_json;
pub use summary::{Seconds, Summary, VariableSummary};

pub use crate::output::{Destination, Format, Frame};
