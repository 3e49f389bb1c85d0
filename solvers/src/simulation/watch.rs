//! Tries the equations at a few of a run's own states, now and then, so that a wrong speed is not a wrong answer.

use super::Simulation;
use super::engine::Engine;
use super::picking::Effort;
use super::stepping::Stepper;
use crate::judge::{Findings, Judge, given, rate_within};
use crate::{Error, Method, Until};

const FIRST_LOOK: Effort = Effort { cells: 1 << 18, entries: 1024 };
/// The fewest and the most cells that a later look scans.
const LATER_SCANS: [usize; 2] = [1 << 12, 1 << 20];
/// A look scans one cell for so many updates since the last.
const UPDATES_PER_CELL: usize = 1 << 11;
/// [`Effort::entries`] of a later look.
const LATER_ENTRIES: usize = 256;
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
    pub fn forget(&mut self) {
        self.passed = None;
    }

    /// Looks if so many steps have been taken since the last time, for a `gap` that depends on that one's step.
    fn look(&mut self, engine: &Engine, stepper: &Stepper, gap: impl Fn(u64) -> u64) -> Result<(), Error> {
        let (steps, cells) = (stepper.clock.steps, engine.problem.mesh.cell_count());
        let effort = match self.passed {
            None => FIRST_LOOK,
            Some(last) if steps - last < gap(last).max(1) => return Ok(()),
            Some(last) => {
                let paid_for = cells.saturating_mul((steps - last) as usize) / UPDATES_PER_CELL;
                Effort { cells: paid_for.clamp(LATER_SCANS[0], LATER_SCANS[1]), entries: LATER_ENTRIES }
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
    /// The first look at the states. It bounds a scalar law's steps, and starts the watch if the problem needs one.
    pub(super) fn look_at_start(&mut self, is_unchecked: bool) -> Result<(), Error> {
        let problem = &self.engine().problem;
        let Method::FiniteVolume(system, _) = &problem.method else { return Ok(()) };
        let judge = if is_unchecked || system.is_verified() { None } else { Judge::of(problem)? };
        let has_range = system.variables().len() == 1 && self.stepper().clock.pace.adapts();
        if judge.is_none() && !has_range {
            return Ok(());
        }
        let mut samples = self.samples(FIRST_LOOK)?;
        if has_range {
            self.allow_for(rate_within(problem, &samples, self.scalars())?);
        }
        let Some(judge) = judge else { return Ok(()) };
        let (problem, scalars) = (&self.engine().problem, self.scalars());
        if problem.initial_names() != problem.evolved_names() {
            samples.extend(given(problem, &samples, 0.0, scalars)?);
        }
        judge.examine(problem, &samples, scalars, &mut Findings::default())?;
        self.watch = Some(Watch { judge, passed: Some(0) });
        Ok(())
    }

    /// Keeps all steps short enough for this crossing rate on the base grid.
    fn allow_for(&mut self, least: f64) {
        for (level, stepper) in self.levels.iter_mut().map(|level| &mut level.stepper).enumerate() {
            for rate in [&mut stepper.rate, &mut stepper.constant_rate, &mut stepper.least_rate] {
                *rate = rate.max(least * (1 << level) as f64);
            }
        }
    }

    /// Looks at the current state as a run's last, unless that has been done.
    pub(crate) fn conclude(&mut self) -> Result<(), Error> {
        let base = &self.levels[0];
        self.watch.as_mut().map_or(Ok(()), |watch| watch.look(&base.engine, &base.stepper, |_| 1))
    }
}
