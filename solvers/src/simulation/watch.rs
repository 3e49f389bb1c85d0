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
/// The looks that formulas of time may prompt at any step, and the cell updates that pay for each further one.
const PROMPT_LOOKS: u64 = 64;
const PROMPT_UPDATES: u64 = 1 << 22;

pub(super) struct Watch {
    judge: Judge,
    /// The step of the last look, unless that has failed or the fields have been written since.
    passed: Option<u64>,
    /// The looks that formulas of time have prompted.
    prompted: u64,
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

    /// The gaps double, but a formula of time that changes the waves prompts a look. A device is never waited for.
    pub fn between_steps(&mut self, engine: &Engine, stepper: &Stepper) -> Result<(), Error> {
        if engine.backend.device().is_some() {
            return Ok(());
        }
        let longest = (LONGEST_GAP / engine.problem.mesh.cell_count() as u64).max(LEAST_GAP);
        // A look costs as much as many cell updates, so after the first few they are spaced out.
        let is_affordable = |last: u64| {
            self.prompted < PROMPT_LOOKS || {
                (stepper.clock.steps - last) * engine.problem.mesh.cell_count() as u64 >= PROMPT_UPDATES
            }
        };
        let is_prompted = stepper.has_new_waves && self.passed.is_some_and(is_affordable);
        self.prompted += u64::from(is_prompted);
        self.look(engine, stepper, |last| if is_prompted { 1 } else { last.clamp(LEAST_GAP, longest) })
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
    /// The first look at the states. It starts the watch if the problem needs one.
    pub(super) fn look_at_start(&mut self, is_unchecked: bool) -> Result<(), Error> {
        self.allow_for_range()?;
        let problem = &self.engine().problem;
        let Method::FiniteVolume(system, _) = &problem.method else { return Ok(()) };
        let judge = if is_unchecked || system.is_verified() { None } else { Judge::of(problem)? };
        let Some(judge) = judge else { return Ok(()) };
        let (mut samples, scalars) = (self.samples(FIRST_LOOK)?, self.scalars());
        if problem.initial_names() != problem.evolved_names() {
            samples.extend(given(problem, &samples, 0.0, scalars)?);
        }
        judge.examine(problem, &samples, scalars, &mut Findings::default())?;
        self.watch = Some(Watch { judge, passed: Some(0), prompted: 0 });
        Ok(())
    }

    /// Keeps all steps of a scalar law that is not convex short enough for every value between its present extremes.
    pub(super) fn allow_for_range(&mut self) -> Result<(), Error> {
        let problem = &self.engine().problem;
        let is_nonconvex = problem.analysis().nonconvex.iter().any(|variables| !variables.is_empty());
        if !(is_nonconvex && problem.evolved_names().len() == 1 && self.stepper().clock.pace.adapts()) {
            return Ok(());
        }
        let least = rate_within(problem, &self.samples(FIRST_LOOK)?, self.scalars())?;
        for (level, stepper) in self.levels.iter_mut().map(|level| &mut level.stepper).enumerate() {
            for rate in [&mut stepper.rate, &mut stepper.least_rate] {
                *rate = rate.max(least * (1 << level) as f64);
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
