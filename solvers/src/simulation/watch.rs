//! Tries the equations at a few of a run's own states, now and then, so that a wrong speed is not a wrong answer.

use super::Simulation;
use super::engine::Engine;
use super::picking::Effort;
use super::stepping::Stepper;
use crate::judge::{Findings, Judge, given, rate_within};
use crate::{Error, Method, Until};

/// The cells that the first look scans, and the fewest and the most that a later one does.
const FIRST_SCAN: usize = 1 << 18;
const LATER_SCANS: [usize; 2] = [1 << 12, 1 << 20];
/// A look scans one cell for so many updates since the last.
const UPDATES_PER_CELL: usize = 1 << 11;
/// [`Effort::entries`] of the first look, and of later ones.
const ENTRIES: [usize; 2] = [1024, 256];
/// The fewest steps between looks.
const LEAST_GAP: u64 = 8;
/// Gaps stop doubling at about this many cell updates.
const LONGEST_GAP: u64 = 1 << 30;
/// The fewest steps that pay for copying the state from a device.
const DEVICE_GAP: u64 = 1024;

pub(super) struct Watch {
    judge: Judge,
    /// The step of the last look, unless that has failed or the fields have been written since.
    passed: Option<u64>,
}

impl Watch {
    /// The watch that a problem needs, if it needs one, after its first look.
    pub fn start(engine: &Engine, stepper: &Stepper) -> Result<Option<Self>, Error> {
        let problem = &engine.problem;
        let is_verified = matches!(&problem.method, Method::FiniteVolume(system, _) if system.is_verified());
        let Some(judge) = (if is_verified { None } else { Judge::of(problem)? }) else { return Ok(None) };
        let scalars = engine.scalars(stepper);
        let mut samples = engine.samples(stepper, Effort { cells: FIRST_SCAN, entries: ENTRIES[0] })?;
        if problem.initial_names() != problem.evolved_names() {
            samples.extend(given(problem, &samples, 0.0, scalars)?);
        }
        judge.examine(problem, &samples, scalars, &mut Findings::default())?;
        Ok(Some(Self { judge, passed: Some(0) }))
    }

    pub fn forget(&mut self) {
        self.passed = None;
    }

    /// Looks if so many steps have been taken since the last time, for a `gap` that depends on that one's step.
    fn look(&mut self, engine: &Engine, stepper: &Stepper, gap: impl Fn(u64) -> u64) -> Result<(), Error> {
        let (steps, cells) = (stepper.clock.steps, engine.problem.mesh.cell_count());
        let effort = match self.passed {
            None => Effort { cells: FIRST_SCAN, entries: ENTRIES[0] },
            Some(last) if steps - last < gap(last).max(1) => return Ok(()),
            Some(last) => {
                let paid_for = cells.saturating_mul((steps - last) as usize) / UPDATES_PER_CELL;
                Effort { cells: paid_for.clamp(LATER_SCANS[0], LATER_SCANS[1]), entries: ENTRIES[1] }
            }
        };
        self.forget();
        let samples = engine.samples(stepper, effort)?;
        self.judge.examine(&engine.problem, &samples, engine.scalars(stepper), &mut Findings::default())?;
        self.passed = Some(steps);
        Ok(())
    }

    /// Before stepping, only a state that has not passed is looked at.
    pub fn before_steps(&mut self, engine: &Engine, stepper: &Stepper) -> Result<(), Error> {
        self.look(engine, stepper, |_| u64::MAX)
    }

    /// The gaps double. A device is never waited for.
    pub fn between_steps(&mut self, engine: &Engine, stepper: &Stepper) -> Result<(), Error> {
        if engine.backend.device().is_some() {
            return Ok(());
        }
        let longest = (LONGEST_GAP / engine.problem.mesh.cell_count() as u64).max(LEAST_GAP);
        self.look(engine, stepper, |last| last.clamp(LEAST_GAP, longest))
    }

    /// The state that stepping has stopped at is likely to be used, above all if it was asked for by its time.
    pub fn after_steps(&mut self, engine: &Engine, stepper: &Stepper, until: Until) -> Result<(), Error> {
        self.look(engine, stepper, |last| match (engine.backend.device(), until.time) {
            (None, _) => last / 4,
            (Some(_), Some(_)) => last,
            (Some(_), None) => last.max(DEVICE_GAP),
        })
    }
}

impl Simulation {
    /// Keeps the steps of a scalar law short enough for all the values that lie between those at the start.
    pub(super) fn allow_for_range(&mut self) -> Result<(), Error> {
        let problem = &self.engine().problem;
        let is_scalar = matches!(&problem.method, Method::FiniteVolume(system, _) if system.variables().len() == 1);
        if is_scalar && self.stepper().clock.pace.adapts() {
            let samples = self.samples(Effort { cells: FIRST_SCAN, entries: ENTRIES[1] })?;
            let least = rate_within(problem, &samples, self.scalars())?;
            for (level, stepper) in self.levels.iter_mut().map(|level| &mut level.stepper).enumerate() {
                [&mut stepper.rate, &mut stepper.constant_rate, &mut stepper.least_rate]
                    .into_iter()
                    .for_each(|rate| *rate = rate.max(least * (1 << level) as f64));
            }
        }
        Ok(())
    }

    /// Looks at the current state as a run's last, unless that has been done.
    pub(crate) fn conclude(&mut self) -> Result<(), Error> {
        let base = &self.levels[0];
        self.watch.as_mut().map_or(Ok(()), |watch| watch.look(&base.engine, &base.stepper, |_| 1))
    }
}
