//! How far a run goes, and what it writes when.

use std::collections::HashSet;
use std::time::Duration;

use super::frames::{FrameTimes, MAX_FRAMES, inner_times};
use super::{Format, Stop};
use crate::time::Bookkeeping;
use crate::{Error, Options, Problem, Until};

/// How far a run goes, and what it writes when.
///
/// ```
/// use patchflux::run::{Destination, RunPlan, run};
/// # use patchflux::prelude::*;
/// # let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |_| 1.0.into());
/// # let (options, folder) = (Options { backend: BackendKind::Reference, ..Options::default() }, tempfile::tempdir()?);
///
/// let plan = RunPlan { end: Some(100.0), steps: Some(3), ..RunPlan::default() };
/// assert_eq!(run(&problem, &plan, &options, &Destination::Folder(folder.path().into()))?.steps, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunPlan {
    /// The time at which the run ends.
    pub end: Option<f64>,
    /// The number of steps after which it ends. With `end` too, it ends at whichever comes first.
    pub steps: Option<u64>,
    /// When results are written.
    pub frames: Frames,
    /// The kinds of file to write.
    pub formats: Vec<Format>,
    /// The variables to write. With none, the problem's default ones are written.
    pub variables: Vec<String>,
    /// The steps between the rows of `totals.csv`, which has one for each frame too.
    /// Only if it is given does that tell a momentum's sources from the push of the boundaries, which slows each step.
    pub totals: Option<u64>,
    /// Writes a checkpoint every so many steps, and at the end.
    pub checkpoint: Option<u64>,
    /// The most wall time between checkpoints. The default is three minutes, or more if they take long to write.
    pub checkpoint_interval: Option<Duration>,
    /// The wall time after which the run writes a checkpoint and stops.
    pub wall_time: Option<Duration>,
    /// What makes it do so at any moment.
    pub stop: Stop,
}

impl RunPlan {
    /// `options`, with the variables that this plan writes and the times that it stops at.
    pub(crate) fn options(&self, problem: &Problem, options: &Options) -> Result<Options, Error> {
        let mut outputs =
            if self.variables.is_empty() { problem.default_output_names() } else { self.variables.clone() };
        outputs.extend(problem.tracked_names());
        let (mut seen, is_wanted) = (HashSet::new(), !self.formats.is_empty() || !problem.points.gauges.is_empty());
        outputs.retain(|name| is_wanted && seen.insert(name.clone()));
        // Each frame takes at least one step.
        let reachable = self.steps.unwrap_or(u64::MAX).min(MAX_FRAMES as u64) as usize;
        let times = self.inner_times(problem)?.take(reachable).chain(self.end).collect();
        let bookkeeping = if self.totals.is_some() { Bookkeeping::All } else { Bookkeeping::Scalars };
        Ok(Options { outputs, times, bookkeeping, ..options.clone() })
    }

    pub(super) fn inner_times(&self, problem: &Problem) -> Result<FrameTimes, Error> {
        inner_times(self, |key, message| problem.refusal(key, message))
    }

    pub(crate) fn until(&self) -> Until {
        Until { time: self.end, steps: self.steps }
    }
}

/// The times at which results are written, beside the start and the end, which always are.
///
/// ```
/// use patchflux::run::Frames;
///
/// let case = patchflux::case::load("burgers".as_ref(), &["output={ times = [0.1, 0.15] }".into()])?;
/// assert_eq!(case.plan.frames, Frames::At(vec![0.1, 0.15]));
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Frames {
    /// No others.
    #[default]
    Ends,
    /// Each multiple of this interval.
    Every(f64),
    /// These times, in any order.
    At(Vec<f64>),
}
