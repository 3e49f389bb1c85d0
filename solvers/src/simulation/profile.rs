//! The time that each kernel of a step takes.

use std::sync::Arc;

use patchflux_sdfg::graph::Record;
use patchflux_sdfg::runtime::{Kernel, Stop};

use super::Simulation;
use super::engine::{Engine, Moment, Prepared};
use super::job::Subject;
use super::tables::Role;
use crate::{Error, Sweep};

/// One kernel's launches so far.
pub(crate) struct Timed {
    pub kernel: Arc<dyn Kernel>,
    pub cells: usize,
    /// Whether it makes a stage's result, and not its ghosts.
    pub is_stage: bool,
    /// Summed over the threads.
    pub seconds: f64,
}

/// Runs `prepared`, and adds its launches to the profile if there is one.
pub(super) fn run(
    profile: &mut Option<Vec<Timed>>,
    engine: &Engine,
    prepared: &mut Prepared,
    moment: impl Fn(usize) -> Moment,
) -> Result<Option<Stop>, Error> {
    let Some(profile) = profile else { return prepared.run(moment) };
    prepared.sequence.launch_seconds();
    let stop = prepared.run(moment)?;
    let times =
        prepared.sequence.launch_seconds().into_iter().take(stop.as_ref().map_or(usize::MAX, |stop| stop.launch));
    for (placed, seconds) in prepared.launches.iter().zip(times) {
        // The check of the last state is no part of a step.
        if matches!(placed.job.subject, Subject::Input) && placed.span == [0.0; 2] {
            continue;
        }
        let (kernel, cells) =
            (&engine.kernels[placed.job.call.graph], placed.job.boxes.iter().map(Record::cells).sum());
        match profile.iter_mut().find(|known| Arc::ptr_eq(&known.kernel, kernel)) {
            Some(known) => (known.cells, known.seconds) = (known.cells + cells, known.seconds + seconds),
            None => profile.push(Timed {
                kernel: kernel.clone(),
                cells,
                is_stage: placed.job.role == Some(Role::Patches),
                seconds,
            }),
        }
    }
    Ok(stop)
}

impl Simulation {
    /// Times every launch from now on, and keeps to the current sweep.
    pub(crate) fn start_profile(&mut self) {
        self.levels[0].stepper.profile = Some(Vec::new());
    }

    pub(crate) fn into_profile(mut self) -> Vec<Timed> {
        self.levels[0].stepper.profile.take().unwrap_or_default()
    }

    /// The current sweep, with its tile along the mesh's own axes.
    pub(crate) fn sweep(&self) -> Sweep {
        let sweep = self.stepper().tuner.sweep();
        Sweep { tile: self.engine().blueprint.kernels.turn.of(sweep.tile), ..sweep }
    }

    /// The memory that the fields take.
    pub(crate) fn bytes(&self) -> usize {
        self.engine().blueprint.bytes()
    }
}
