//! The loop that steps to whatever is due next: a frame, a row of totals, a checkpoint or the end.

use std::iter::Peekable;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::checkpoint::{self, Record};
use super::frames::FrameTimes;
use super::progress::Progress;
use super::resume::{Earlier, later_end, refusal};
use super::stop::Alarms;
use super::summary::failure_json;
use super::totals::Totals;
use super::{Destination, Format, Frame, RunPlan, Summary, identity};
use crate::check::point_warnings;
use crate::digits::shortened;
use crate::output::{Folder, FrameWriter, Layout, Records};
use crate::{Error, Exact, Flow, Options, Precision, Problem, RoundingWatch, Simulation, Until};

/// The longest that the loop leaves to the stepper, unless one batch of steps takes longer.
const PAUSE_AFTER: Duration = Duration::from_millis(500);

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
    Run::prepare(problem, plan, options, destination, None)?.execute(None)
}

/// A run that has passed every check and holds its folder.
pub(crate) struct Run<'a> {
    plan: RunPlan,
    case: Option<&'a Value>,
    setup: Value,
    simulation: Simulation,
    precision: Precision,
    inner_times: Peekable<FrameTimes>,
    frames: Vec<Frame>,
    totals: Totals,
    records: Records,
    alarms: Alarms,
    /// The step after which the alarms call for a checkpoint.
    checkpoint_at: Option<u64>,
    has_checkpoint: bool,
    rounding: RoundingWatch,
    warnings: Vec<String>,
    /// What is told of new warnings, and how many it has been told of.
    listener: (fn(&[String]), usize),
    writer: FrameWriter,
    folder: Folder,
}

impl<'a> Run<'a> {
    /// The resolved `case`, if there is one, goes into the summary, and says whether a run may be resumed.
    pub fn prepare(
        problem: &Problem,
        plan: &RunPlan,
        options: &Options,
        destination: &Destination,
        case: Option<&'a Value>,
    ) -> Result<Self, Error> {
        let (alarms, inner_times) = (Alarms::set(plan), plan.inner_times(problem)?.peekable());
        let mut options = plan.options(problem, options)?;
        let layout = Layout::new(&plan.formats, &options.outputs)?.with_records(problem)?;
        let setup = identity::describe(problem, plan, &options, case)?;
        options.ranks.check_alike(&setup)?;
        let resumed = if let Destination::Resume(path) = destination { Some(path) } else { None };
        let earlier = resumed.map_or(Ok(None), |path| Earlier::find(path, &layout, &setup, plan, &options.ranks))?;
        let (folder, checkpoint) = earlier.map_or((None, None), |own| (Some(own.folder), own.checkpoint));

        // Steps that must all be alike may have shrunk to hit the earlier end.
        let dt = checkpoint
            .as_ref()
            .and_then(|checkpoint| checkpoint.record().progress.dt)
            .filter(|_| problem.refinement.is_none());
        let (mut plan, mut notes) = (plan.clone(), Vec::new());
        if let (Some(dt), Some(end)) = (dt, &mut plan.end)
            && let Some(whole) = later_end(problem, dt, *end)?
        {
            notes.push(format!("all steps are {} long, so the run ends at t = {}", shortened(dt), shortened(whole)));
            options.times.iter_mut().filter(|time| **time == *end).for_each(|time| *time = whole);
            *end = whole;
        }
        let mut simulation = Simulation::new(&dt.into_iter().fold(problem.clone(), Problem::dt), &options)?;
        if let (Some(path), Some(dt)) = (resumed, dt.filter(|&dt| simulation.fixed_step() != Some(dt))) {
            let why = format!("all its steps must be {dt} long, and the new output times lie between those");
            return Err(refusal(path, &why));
        }
        // Both go by the initial state, in a run that resumes too.
        let doubts = options.ranks.agree(point_warnings(problem, simulation.scalars(), plan.until()))?;
        let rounding = RoundingWatch::new(&simulation)?;
        let record = checkpoint.map(|own| own.restore(&mut simulation)).transpose()?;
        let unsaved = resumed.filter(|_| record.is_none()).map(|path| path.display());
        let warnings = unsaved.map(|path| format!("{path} holds no checkpoint, so the run starts again from step 0"));

        // Last, so that bad input neither removes earlier results nor leaves an empty folder.
        let folder = folder.map_or_else(|| destination.claim_for(&layout, &options.ranks), Ok)?;
        folder.note_setup(&setup)?;
        let (frames, baseline) = record.map_or((Vec::new(), None), |record| (record.frames, Some(record.baseline)));
        let (formats, precision) = (plan.formats.clone(), options.precision);
        Ok(Self {
            case,
            setup,
            precision,
            inner_times,
            alarms,
            checkpoint_at: None,
            has_checkpoint: baseline.is_some(),
            warnings: warnings
                .into_iter()
                .chain(notes)
                .chain(plan.end.into_iter().flat_map(|end| problem.series_warnings(end)))
                .chain(doubts)
                .collect(),
            listener: (|_| {}, 0),
            rounding,
            totals: Totals::start(&folder, &simulation, plan.totals, baseline)?,
            records: Records::start(&folder, problem)?,
            writer: FrameWriter::start(&folder, formats, options.outputs, &simulation, &frames)?,
            plan,
            frames,
            simulation,
            folder,
        })
    }

    /// Tells `listener` of the warnings so far, and of each later one as it arises.
    pub fn report_warnings_to(&mut self, listener: fn(&[String])) {
        listener(&self.warnings);
        self.listener = (listener, self.warnings.len());
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Where the checkpoint that it goes on from was written, if there is one.
    pub fn resumes_from(&self) -> Option<Frame> {
        self.has_checkpoint.then(|| self.now())
    }

    /// Runs to the end or until it is stopped, and writes `summary.json`, after a failure too.
    pub fn execute(mut self, exact: Option<&Exact>) -> Result<Summary, Error> {
        let outcome = self.simulate(exact);
        let mut record = match &outcome {
            Ok(summary) => json!(summary),
            Err(error) => failure_json(error),
        };
        record["frames"] = json!(self.frames);
        let recorded = self.folder.write_summary(record, self.case);
        let (summary, (listener, told)) = (outcome.and_then(|summary| recorded.map(|()| summary))?, self.listener);
        listener(&summary.warnings[told..]);
        Ok(summary)
    }

    fn simulate(&mut self, exact: Option<&Exact>) -> Result<Summary, Error> {
        let stepped = self.step_and_write();
        let recorded =
            self.records.add(&self.simulation.take_samples()).and_then(|()| self.records.finish(self.precision));
        stepped.and(self.writer.finish()).and(recorded)?;
        let (last, frames) = (self.totals.statistics(&self.simulation)?.to_vec(), self.frames.clone());
        let mut summary =
            Summary::new(&self.simulation, &self.totals.baseline, &last, self.precision, frames, self.folder());
        (summary.is_stopped, summary.warnings) = (!self.is_over(), self.warnings.clone());
        if self.plan.end.is_none() {
            summary.warnings.extend(self.simulation.solved_problem().series_warnings(summary.time));
        }
        if summary.is_stopped {
            let is_stale = self.folder().join("final").exists() && self.plan.formats.contains(&Format::Npy);
            summary.warnings.extend(is_stale.then(|| "`final/` still holds the fields of the earlier end".into()));
            return Ok(summary);
        }
        self.folder.remove_frames(self.frames.len())?;
        match exact.map_or(Ok(Vec::new()), |exact| exact.errors(&mut self.simulation)) {
            Ok(errors) => summary.errors = errors,
            // The results are sound, whatever is wrong with the formulas to compare them with.
            Err(Error::Input(why)) => summary.warnings.push(why),
            Err(failure) => return Err(failure),
        }
        Ok(summary)
    }

    fn now(&self) -> Frame {
        Frame { step: self.simulation.steps(), time: self.simulation.time() }
    }

    fn is_over(&self) -> bool {
        let Frame { step, time } = self.now();
        self.plan.end.is_some_and(|end| time >= end) || self.plan.steps.is_some_and(|end| step >= end)
    }

    fn step_and_write(&mut self) -> Result<(), Error> {
        let first = self.now().step;
        let mut progress = Progress::new(self.plan.until(), &self.simulation);
        loop {
            let (now, is_last) = (self.now(), self.is_over());
            let passed = std::iter::from_fn(|| self.inner_times.next_if(|&time| time <= now.time)).last();
            let is_frame = is_last || now.step == 0 || passed == Some(now.time);
            if is_frame {
                self.write_frame(is_last)?;
            }

            self.records.add(&self.simulation.take_samples())?;

            let is_alarmed = self.checkpoint_at.take_if(|&mut step| step <= now.step).is_some();
            let is_counted = self.plan.checkpoint.is_some_and(|gap| is_last || now.step > first && now.step % gap == 0);
            let stops = is_alarmed && self.simulation.ranks().any(self.alarms.must_stop(Instant::now()));
            if is_alarmed || is_counted || is_last && self.has_checkpoint {
                self.write_checkpoint()?;
            }
            // After the checkpoint, so that a run which goes on beyond this end has only the rows of one that never stopped.
            let is_row = is_frame || now.step % self.totals.gap == 0;
            if is_row {
                self.totals.add_row(&mut self.simulation)?;
            }
            if is_row || stops || self.wanted_look().is_some_and(|step| step <= now.step) {
                self.watch_rounding(is_last || stops)?;
            }
            if is_last || stops {
                return Ok(());
            }
            match self.advance(&mut progress) {
                Err(why @ Error::Input(_)) if self.simulation.has_outgrown() => {
                    self.warnings.push(why.to_string());
                    return self.records.add(&self.simulation.take_samples()).and_then(|()| self.write_checkpoint());
                }
                outcome => outcome?,
            }
            self.writer.check(self.simulation.ranks())?;
        }
    }

    /// The step of a look at rounding that cannot wait for the first row of totals.
    fn wanted_look(&self) -> Option<u64> {
        self.rounding.wanted_look(&self.simulation, self.totals.gap)
    }

    fn watch_rounding(&mut self, is_last: bool) -> Result<(), Error> {
        if self.rounding.is_active() {
            let statistics = self.totals.statistics(&self.simulation)?;
            self.warnings.extend(self.rounding.look_if_due(&self.simulation, statistics, is_last)?);
            let (listener, told) = &mut self.listener;
            listener(&self.warnings[std::mem::replace(told, self.warnings.len())..]);
        }
        Ok(())
    }

    /// Steps until something is due, or for a moment of wall time.
    fn advance(&mut self, progress: &mut Progress) -> Result<(), Error> {
        let (first, started, ranks) = (self.simulation.steps(), Instant::now(), self.simulation.ranks().clone());
        let pause = started + PAUSE_AFTER;
        // Some schemes guard a state only in the next step, or when they know it to be the last.
        self.checkpoint_at =
            self.checkpoint_at.or(ranks.any(self.alarms.wants_checkpoint(started)).then_some(first + 1));
        let gaps = self.plan.checkpoint.into_iter().chain([self.totals.gap]);
        let due =
            gaps.map(|gap| (first / gap + 1).saturating_mul(gap)).chain(self.checkpoint_at).chain(self.plan.steps);
        let due = due.chain(self.wanted_look());
        let until = Until { time: self.inner_times.peek().copied().or(self.plan.end), steps: due.min() };
        self.simulation.advance_while(until, &mut |steps, time| {
            // A small grid's step takes little longer than a look at the clock.
            let now = Instant::now();
            progress.update(steps, time, now);
            Flow::stop_if(steps > first && ranks.any(now >= pause || self.alarms.wants_checkpoint(now)))
        })
    }

    fn write_frame(&mut self, is_last: bool) -> Result<(), Error> {
        if is_last {
            self.simulation.conclude()?;
        }
        // A run may resume on a frame, which may have become the last.
        let number = self.frames.len() - usize::from(self.frames.last() == Some(&self.now()));
        self.writer.write(&mut self.simulation, number, is_last)?;
        self.frames.truncate(number);
        self.frames.push(self.now());
        Ok(())
    }

    fn write_checkpoint(&mut self) -> Result<(), Error> {
        let started = Instant::now();
        self.writer.flush()?;
        let record = Record {
            setup: self.setup.clone(),
            progress: self.simulation.progress(),
            frames: self.frames.clone(),
            baseline: self.totals.baseline.clone(),
            journals: self.folder.secure()?,
        };
        checkpoint::write(&self.folder, record, &self.simulation)?;
        self.alarms.note_checkpoint(started.elapsed());
        self.has_checkpoint = true;
        Ok(())
    }
}
