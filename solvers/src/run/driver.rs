//! The loop over frames.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use patchflux_dsl::Precision;
use serde_json::{Value, json};

use super::frames::{FrameTimes, MAX_FRAMES, inner_times};
use super::progress::Progress;
use super::summary::failure_json;
use super::{Frame, RunPlan, Summary};
use crate::output::{Folder, FrameWriter, Layout};
use crate::{Error, Exact, Options, Problem, Simulation, Until};

/// The folder that a run writes to.
///
/// ```
/// use patchflux::run::Destination;
/// # let case = patchflux::case::load("sod".as_ref(), &["time.end=0".into(), "output.formats=[]".into()])?;
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
///
/// let folder = tempfile::tempdir()?;
/// case.run(&options, &Destination::Folder(folder.path().into()))?;
/// assert!(case.run(&options, &Destination::Folder(folder.path().into())).is_err());
/// case.run(&options, &Destination::Replace(folder.path().into()))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub enum Destination {
    /// A new folder under `runs/`, with this name and the next free number.
    Numbered(String),
    /// This folder, which is made if need be and must not hold results.
    Folder(PathBuf),
    /// This folder, from which the files of an earlier run are removed. Other files stay.
    Replace(PathBuf),
}

impl Destination {
    /// Refuses early what [`Destination::claim`] would, as far as that removes no result and makes no folder.
    pub(crate) fn check(&self, layout: &Layout) -> Result<(), Error> {
        match self {
            Self::Folder(path) if path.exists() => self.claim(layout).map(drop),
            _ => Ok(()),
        }
    }

    pub(crate) fn claim(&self, layout: &Layout) -> Result<Folder, Error> {
        match self {
            Self::Numbered(name) => Folder::numbered(Path::new("runs"), name, layout),
            Self::Folder(path) => Folder::claim(path, false, layout),
            Self::Replace(path) => Folder::claim(path, true, layout),
        }
    }
}

/// Runs `problem` as `plan` says and writes the results. A progress bar shows if standard error is a terminal.
///
/// Bad input is refused before the folder is touched. If the run fails later, the frames already written stay.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::run::{Destination, Format, Frames, RunPlan, run};
///
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
/// let plan = RunPlan { end: Some(1.0), frames: Frames::Every(0.5), formats: vec![Format::Npy], ..RunPlan::default() };
/// let (options, folder) = (Options { backend: BackendKind::Reference, ..Options::default() }, tempfile::tempdir()?);
/// let summary = run(&problem, &plan, &options, &Destination::Folder(folder.path().into()))?;
/// assert!(summary.folder.join("final/u.npy").is_file());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn run(problem: &Problem, plan: &RunPlan, options: &Options, destination: &Destination) -> Result<Summary, Error> {
    Run::prepare(problem, plan, options, destination)?.execute(None, None)
}

/// A run that has passed every check and holds its folder.
pub(crate) struct Run {
    simulation: Simulation,
    precision: Precision,
    end: Until,
    inner_times: FrameTimes,
    frames: Vec<Frame>,
    writer: FrameWriter,
    folder: Folder,
}

impl Run {
    pub fn prepare(
        problem: &Problem,
        plan: &RunPlan,
        options: &Options,
        destination: &Destination,
    ) -> Result<Self, Error> {
        let inner_times = plan.inner_times(problem)?;
        let options = plan.options(problem, options)?;
        let layout = Layout::new(&plan.formats, &options.outputs)?;
        let simulation = Simulation::new(problem, &options)?;
        // Last, so that bad input neither removes earlier results nor leaves an empty folder.
        let folder = destination.claim(&layout)?;
        Ok(Self {
            simulation,
            precision: options.precision,
            end: plan.until(),
            inner_times,
            frames: Vec::new(),
            writer: FrameWriter::new(plan.formats.clone(), options.outputs, options.precision),
            folder,
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs to the end, and writes `summary.json` with `case` in it, after a failure too.
    pub fn execute(mut self, exact: Option<&Exact>, case: Option<&Value>) -> Result<Summary, Error> {
        let outcome = self.simulate(exact);
        let mut record = match &outcome {
            Ok(summary) => json!(summary),
            Err(error) => failure_json(error),
        };
        record["frames"] = json!(self.frames);
        let recorded = self.folder.write_summary(record, case);
        outcome.and_then(|summary| recorded.map(|()| summary))
    }

    fn simulate(&mut self, exact: Option<&Exact>) -> Result<Summary, Error> {
        let initial = self.simulation.statistics()?;
        let stepped = self.write_frames();
        stepped.and(self.writer.finish(&mut self.folder))?;
        let statistics = [initial, self.simulation.statistics()?];
        let mut summary =
            Summary::new(&self.simulation, statistics, self.precision, self.frames.clone(), self.folder.path());
        match exact.map_or(Ok(Vec::new()), |exact| exact.errors(&mut self.simulation)) {
            Ok(errors) => summary.errors = errors,
            // The results are sound, whatever is wrong with the formulas to compare them with.
            Err(Error::Input(why)) => summary.warnings.push(why),
            Err(failure) => return Err(failure),
        }
        Ok(summary)
    }

    fn write_frames(&mut self) -> Result<(), Error> {
        let mut progress = Progress::new(self.end, self.simulation.mesh().cell_count() as u64);
        loop {
            let frame = Frame { step: self.simulation.steps(), time: self.simulation.time() };
            let is_last = self.end.time.is_some_and(|end| frame.time >= end)
                || self.end.steps.is_some_and(|end| frame.step >= end);
            if is_last {
                self.simulation.conclude()?;
            }
            self.writer.write(&mut self.folder, &mut self.simulation, self.frames.len(), is_last)?;
            self.frames.push(frame);
            if is_last {
                return Ok(());
            }
            let until = Until { time: self.inner_times.next().or(self.end.time), steps: self.end.steps };
            self.simulation.advance(until, &mut |steps, time| progress.update(steps, time))?;
        }
    }
}

impl RunPlan {
    /// `options`, with the variables that this plan writes and the times that it stops at.
    pub(crate) fn options(&self, problem: &Problem, options: &Options) -> Result<Options, Error> {
        let mut outputs =
            if self.variables.is_empty() { problem.default_output_names() } else { self.variables.clone() };
        let mut seen = HashSet::new();
        outputs.retain(|name| !self.formats.is_empty() && seen.insert(name.clone()));
        // Each frame takes at least one step.
        let reachable = self.steps.unwrap_or(u64::MAX).min(MAX_FRAMES as u64) as usize;
        let times = self.inner_times(problem)?.take(reachable).chain(self.end).collect();
        Ok(Options { outputs, times, ..options.clone() })
    }

    fn inner_times(&self, problem: &Problem) -> Result<FrameTimes, Error> {
        inner_times(self, |key, message| problem.refusal(key, message))
    }
}
