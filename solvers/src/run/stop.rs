//! When a run stops before its end, and when the wall clock calls for a checkpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::RunPlan;

const INTERVAL: Duration = Duration::from_secs(180);
/// The default interval is at least so many times what the last checkpoint took.
const THRIFT: u32 = 20;

/// Asks a run, from any thread, to write a checkpoint and stop. Its clones ask the same run.
///
/// ```
/// use patchflux::run::Destination;
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
///
/// let case = patchflux::case::load("sod".as_ref(), &["output.formats=[]".into()])?;
/// let (stop, folder) = (case.plan.stop.clone(), tempfile::tempdir()?);
/// stop.request();
/// let summary = case.run(&options, &Destination::Folder(folder.path().into()))?;
/// assert!(stop.is_requested() && summary.is_stopped && summary.time < 0.25);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Stop(pub(crate) Arc<AtomicBool>);

impl Stop {
    /// The run stops within a few steps.
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether it has been asked to.
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl PartialEq for Stop {
    fn eq(&self, other: &Self) -> bool {
        self.is_requested() == other.is_requested()
    }
}

/// What a run goes by that is no part of its simulation.
pub(super) struct Alarms {
    stop: Stop,
    deadline: Option<Instant>,
    interval: Option<Duration>,
    checkpoint: Option<Instant>,
}

impl Alarms {
    pub fn set(plan: &RunPlan) -> Self {
        let deadline = plan.wall_time.and_then(|limit| Instant::now().checked_add(limit));
        let mut alarms =
            Self { stop: plan.stop.clone(), deadline, interval: plan.checkpoint_interval, checkpoint: None };
        alarms.note_checkpoint(Duration::ZERO);
        alarms
    }

    pub fn must_stop(&self, now: Instant) -> bool {
        self.stop.is_requested() || self.deadline.is_some_and(|deadline| now >= deadline)
    }

    pub fn wants_checkpoint(&self, now: Instant) -> bool {
        self.must_stop(now) || self.checkpoint.is_some_and(|due| now >= due)
    }

    /// Starts the next interval, after a checkpoint that `took` so long.
    pub fn note_checkpoint(&mut self, took: Duration) {
        self.checkpoint = Instant::now().checked_add(self.interval.unwrap_or(INTERVAL.max(THRIFT * took)));
    }
}
