//! The time loop.

use std::collections::hash_map::Entry;
use std::time::Instant;

use patchflux_sdfg::plan::{Sweep, Tuner};
use patchflux_sdfg::runtime::Stop;
use rustc_hash::FxHashMap;

use super::blueprint::Subject;
use super::engine::{Engine, Moment, Prepared};
use super::profile::{self, Timed};
use crate::time::{Clock, Forcing, Pace, Steps, Until};
use crate::{Breakdown, Error};

/// A first stage after which waves cross this many times the cells that the step allowed for is taken again.
const OVERSHOOT: f64 = 2.5;
/// The fewest steps of a run whose forcing reads the time. Slow waves would let a step pass right over it.
const TIMED_STEPS: f64 = 100.0;

/// What is run as one sequence.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stretch {
    /// The first of a step's passes, and one past the last.
    passes: [usize; 2],
    steps: usize,
    sweep: Sweep,
    /// Whether the blueprint's last check follows, while the state is still in cache.
    is_checked: bool,
}

pub(super) struct Stepper {
    pub clock: Clock,
    /// The largest crossing rate in the current state, ghosts included.
    rate: f64,
    /// The largest in the ghosts that never change.
    constant_rate: f64,
    /// What the rate is raised to: that, or what keeps up with forcing that reads the time.
    least_rate: f64,
    /// The time at which the last step began.
    last_start: f64,
    period: usize,
    pub tuner: Tuner,
    pub profile: Option<Vec<Timed>>,
    /// By the turn of the buffers that they start on.
    prepared: FxHashMap<(usize, Stretch), Prepared>,
}

impl Stretch {
    fn prepare(self, engine: &Engine) -> Result<Prepared, Error> {
        let Self { passes: [first, end], steps, mut sweep, is_checked } = self;
        let passes = (0..steps).flat_map(|step| engine.blueprint.step[first..end].iter().map(move |pass| (step, pass)));
        let check = engine.blueprint.last_check.iter().filter(|_| is_checked).map(|pass| (steps, pass));
        sweep.stages += usize::from(is_checked && sweep.stages > 1);
        engine.prepare(0, passes.chain(check), sweep)
    }
}

impl Stepper {
    /// Makes the initial state.
    pub fn start(engine: &mut Engine) -> Result<Self, Error> {
        let clock = engine.blueprint.clock.clone();
        let moment = Moment { start: 0.0, end: 0.0, dt: if let Pace::Fixed(dt) = clock.pace { dt } else { 0.0 } };
        let mut setup = engine.prepare_once(&engine.blueprint.setup, 0)?;
        if let Some(Stop { launch, boxes }) = setup.run(|_| moment)? {
            let placed = &setup.launches[launch];
            let fault = engine.diagnose(placed, &boxes, moment, f64::INFINITY)?;
            let key = if let Subject::Given(_, key) = &placed.job.subject { key } else { "coefficients" };
            let what = if key.starts_with("boundary") { "on the boundary" } else { "at the start" };
            return Err(engine.problem.refusal(&format!("{key}.{}", fault.variable), format!("{what}, {fault}")));
        }
        let (rate, constant_rate) = (setup.rate(|_| true), setup.rate(|job| job.is_constant));
        let stages: Vec<_> = engine.blueprint.step.iter().map(|pass| engine.stage(pass, 0)).collect();
        // A step that adapts must see the one before it done.
        let tuner = engine.backend.tuner(&stages, if clock.pace.adapts() { stages.len() } else { usize::MAX });
        let stepper = Self {
            clock,
            rate,
            constant_rate,
            least_rate: constant_rate,
            last_start: 0.0,
            period: engine.period(),
            tuner,
            profile: None,
            prepared: FxHashMap::default(),
        };
        if engine.blueprint.forcing == Forcing::Steady && rate == 0.0 {
            return Err(stepper.standstill(engine));
        }
        Ok(stepper)
    }

    fn standstill(&self, engine: &Engine) -> Error {
        let message = format!("no wave moves at t = {}, so `cfl` gives no step size; set `dt`", self.clock.time);
        engine.problem.refusal("time", message)
    }

    pub fn advance(
        &mut self,
        engine: &mut Engine,
        until: Until,
        progress: &mut dyn FnMut(u64, f64),
    ) -> Result<(), Error> {
        if until == Until::default() {
            return Err(Error::Input("stepping needs a time or a number of steps to stop at".into()));
        }
        until.time.map_or(Ok(()), |time| self.clock.check_reachable(&engine.problem, time))?;
        let passes = engine.blueprint.step.len();
        let is_driven = engine.blueprint.forcing != Forcing::None;
        let horizon = engine.blueprint.horizon.max(until.time.unwrap_or(0.0));
        if let (Pace::Cfl(cfl), Forcing::Timed, true) = (self.clock.pace, engine.blueprint.forcing, horizon > 0.0) {
            self.least_rate = self.constant_rate.max(cfl * TIMED_STEPS / horizon);
            self.rate = self.rate.max(self.least_rate);
        }
        while let Some(mut steps) = self.clock.next(until, self.rate) {
            let mut first_pass = 0;
            if let Pace::Cfl(cfl) = self.clock.pace {
                if self.rate == 0.0 && (is_driven || until.time.is_none()) {
                    return Err(self.standstill(engine));
                }
                if is_driven {
                    (steps, first_pass) = (self.first_stage(engine, steps, cfl)?, 1);
                }
            }
            // Batches of about one size, so that the last is not a short one.
            let sweep = self.tuner.sweep();
            let batch = (sweep.stages / passes).max(1) as u64;
            let taken = steps.count.div_ceil(steps.count.div_ceil(batch).max(1)) as usize;
            let mut after = self.clock.clone();
            after.advance(steps, taken as u64);
            if first_pass < passes && taken > 0 {
                let is_checked = engine.blueprint.last_check.is_some() && after.next(until, self.rate).is_none();
                let stretch = Stretch { passes: [first_pass, passes], steps: taken, sweep, is_checked };
                if let Some(seconds) = self.run(engine, stretch, steps)? {
                    self.tuner.record(taken as u64, seconds);
                }
            }
            self.last_start = self.clock.time_after(steps, taken.saturating_sub(1) as u64);
            self.clock = after;
            engine.turn = (engine.turn + taken) % self.period;
            progress(self.clock.steps, self.clock.time);
        }
        Ok(())
    }

    /// Runs a step's first stage, which leaves the state as it was, until the step suits the waves that it stirs up.
    fn first_stage(&mut self, engine: &mut Engine, mut steps: Steps, cfl: f64) -> Result<Steps, Error> {
        loop {
            self.run(engine, Stretch { passes: [0, 1], steps: 1, sweep: Sweep::SINGLE, is_checked: false }, steps)?;
            if self.rate * steps.dt <= OVERSHOOT * cfl {
                return Ok(steps);
            }
            // The new rate grew with the step, so the right size lies between the old one and what that rate allows.
            steps = Steps::shortened_to((steps.dt * cfl / self.rate).sqrt());
        }
    }

    /// Gives the seconds that the stretch took once it was prepared, if the tuner wants them.
    fn run(&mut self, engine: &mut Engine, stretch: Stretch, steps: Steps) -> Result<Option<f64>, Error> {
        let prepared = match self.prepared.entry((engine.turn, stretch)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(stretch.prepare(engine)?),
        };
        let clock = &self.clock;
        let time = |step: usize| clock.time_after(steps, step as u64);
        let moment = |step: usize| Moment { start: time(step), end: time(step + 1), dt: steps.dt };
        // Steps count from 1 here, and 0 is the one before these.
        let broken = |step: usize, fault| {
            let time = step.checked_sub(1).map_or(self.last_start, time);
            Error::Breakdown(Breakdown { fault: Box::new(fault), step: clock.steps + step as u64, time })
        };

        if time(1) <= time(0) && clock.pace.adapts() {
            return Err(broken(1, engine.fastest_cell(moment(0), self.rate)?));
        }
        if self.profile.is_some() {
            prepared.sequence.launch_seconds();
        }
        let started = (!self.tuner.is_settled() && self.profile.is_none()).then(Instant::now);
        if let Some(Stop { launch, boxes }) = prepared.run(moment)? {
            let placed = &prepared.launches[launch];
            let step = placed.step + usize::from(!matches!(placed.job.subject, Subject::Input));
            return Err(broken(step, engine.diagnose(placed, &boxes, moment(placed.step), f64::INFINITY)?));
        }
        if let Some(profile) = &mut self.profile {
            profile::add(profile, engine, prepared);
        }
        self.rate = prepared.rate(|_| true).max(self.least_rate);
        Ok(started.map(|started| started.elapsed().as_secs_f64()))
    }
}
