//! The time loop.

use std::collections::hash_map::Entry;
use std::time::Instant;

use patchflux_dsl::Value;
use patchflux_sdfg::plan::{Sweep, Tuner};
use patchflux_sdfg::runtime::Stop;
use rustc_hash::FxHashMap;

use super::blueprint::Subject;
use super::engine::{Engine, Moment, Prepared};
use super::pacing::{Paced, Tick};
use super::profile::{self, Timed};
use crate::time::{Clock, Forcing, Pace, Steps, Until};
use crate::{Breakdown, Error};

/// A first stage after which waves cross this many times the cells that the step allowed for is taken again.
pub(super) const OVERSHOOT: f64 = 2.5;
/// The fewest steps of a run whose forcing reads the time. Slow waves would let a step pass right over it.
const TIMED_STEPS: f64 = 100.0;
/// A step on so few cells takes little longer than gathering the threads does, so several run as one sequence.
const BRIEF_CELLS: usize = 1 << 16;
const BRIEF_STEPS: u64 = 8;

/// What is run as one sequence.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stretch {
    /// The first of a step's passes, and one past the last; or `None` for whole steps that a device paces.
    passes: Option<[usize; 2]>,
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
        let Self { passes, steps, mut sweep, is_checked } = self;
        let pacing = engine.blueprint.pacing.as_ref().filter(|_| passes.is_none());
        let [first, end] = passes.unwrap_or([0, engine.blueprint.step.len()]);
        let passes = pacing.map_or(&engine.blueprint.step[first..end], |pacing| &pacing.step);
        let passes = (0..steps).flat_map(|step| passes.iter().map(move |pass| (step, pass)));
        let check = engine.blueprint.last_check.iter().filter(|_| is_checked).map(|pass| (steps, pass));
        sweep.stages += usize::from(is_checked && sweep.stages > 1);
        engine.prepare(0, passes.chain(check), sweep, pacing)
    }
}

fn prepared<'a>(
    known: &'a mut FxHashMap<(usize, Stretch), Prepared>,
    engine: &Engine,
    stretch: Stretch,
) -> Result<&'a mut Prepared, Error> {
    Ok(match known.entry((engine.turn, stretch)) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert(stretch.prepare(engine)?),
    })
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
        if engine.backend.device().is_some() {
            let (started, is_checked) = (Instant::now(), engine.blueprint.last_check.is_some());
            Stretch { passes: None, steps: 1, sweep: tuner.sweep(), is_checked }
                .prepare(engine)?
                .sequence
                .rehearse()?;
            engine.compile_seconds += started.elapsed().as_secs_f64();
        }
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
                if engine.blueprint.pacing.is_some() && self.queue(engine, until, steps.dt)? {
                    progress(self.clock.steps, self.clock.time);
                    continue;
                }
                if is_driven {
                    (steps, first_pass) = (self.first_stage(engine, steps, cfl)?, 1);
                }
            }
            // Batches of about one size, so that the last is not a short one.
            let sweep = self.tuner.sweep();
            let is_brief = engine.problem.mesh.cell_count() <= BRIEF_CELLS && sweep == Sweep::SINGLE;
            let batch = if is_brief { BRIEF_STEPS } else { (sweep.stages / passes).max(1) as u64 };
            let taken = steps.count.div_ceil(steps.count.div_ceil(batch).max(1)) as usize;
            let mut after = self.clock.clone();
            after.advance(steps, taken as u64);
            if first_pass < passes && taken > 0 {
                let is_checked = engine.blueprint.last_check.is_some() && after.next(until, self.rate).is_none();
                let stretch = Stretch { passes: Some([first_pass, passes]), steps: taken, sweep, is_checked };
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
            self.run(
                engine,
                Stretch { passes: Some([0, 1]), steps: 1, sweep: Sweep::SINGLE, is_checked: false },
                steps,
            )?;
            if self.rate * steps.dt <= OVERSHOOT * cfl {
                return Ok(steps);
            }
            // The new rate grew with the step, so the right size lies between the old one and what that rate allows.
            steps = Steps::shortened_to((steps.dt * cfl / self.rate).sqrt());
        }
    }

    /// Lets the device take adapting steps towards `until`, the first about `dt` long. False if it took none.
    fn queue(&mut self, engine: &mut Engine, until: Until, dt: f64) -> Result<bool, Error> {
        let (sweep, start) = (self.tuner.sweep(), self.clock.time);
        let remaining = until.time.map_or(f64::INFINITY, |time| time - start);
        // Few lengths, so that few sequences are prepared. Steps past the target cost little.
        let likely = (1.1 * remaining / dt + 1.0).min(1e9) as usize;
        let steps_left = until.steps.map_or(usize::MAX, |steps| (steps - self.clock.steps) as usize);
        let steps = likely.next_power_of_two().min(sweep.stages / engine.blueprint.step.len()).min(steps_left);
        if start + dt <= start || steps == 0 {
            return Ok(false);
        }
        let prepared = prepared(&mut self.prepared, engine, Stretch { passes: None, steps, sweep, is_checked: false })?;
        prepared.pace(|input| match input {
            Paced::Rate(_) => self.rate,
            Paced::LeastRate => self.least_rate,
            // What rounding takes from the start, or all these steps' times would be off alike.
            Paced::Elapsed => start - Value::new(engine.blueprint.kernels.precision.real(), start).to_f64(),
            Paced::Remaining => remaining,
        });
        let started = Instant::now();
        let stop = profile::run(&mut self.profile, engine, prepared, |_| Moment { start, end: start, dt })?;
        let failed = stop.as_ref().map(|stop| &prepared.launches[stop.launch]);
        let taken = failed.map_or(steps, |placed| placed.step);

        let pacing = engine.blueprint.pacing.as_ref().expect("only a device queues steps");
        let ticks: Vec<Tick> = pacing.ticks(prepared).take(taken + 1).collect();
        for &Tick { dt, lands, .. } in &ticks[..taken] {
            self.last_start = self.clock.time;
            self.clock.advance(Steps::one(dt, until.time.filter(|&time| lands || self.clock.time + dt >= time)), 1);
        }
        match (stop, failed) {
            (Some(Stop { boxes, .. }), Some(placed)) if !matches!(placed.job.subject, Subject::Pace) => {
                let (time, dt) = (self.clock.time, ticks[taken].dt);
                let fault =
                    engine.diagnose(placed, &boxes, Moment { start: time, end: time + dt, dt }, f64::INFINITY)?;
                return Err(Error::Breakdown(Breakdown { fault: Box::new(fault), step: self.clock.steps + 1, time }));
            }
            (Some(_), _) => self.rate = ticks[taken].rate,
            (None, _) => self.rate = prepared.rate(|_| true).max(self.least_rate),
        }
        if taken == steps && self.profile.is_none() {
            self.tuner.record(taken as u64, started.elapsed().as_secs_f64());
        }
        engine.turn = (engine.turn + taken) % self.period;
        Ok(taken > 0)
    }

    /// Gives the seconds that the stretch took once it was prepared, if the tuner wants them.
    fn run(&mut self, engine: &mut Engine, stretch: Stretch, steps: Steps) -> Result<Option<f64>, Error> {
        let prepared = prepared(&mut self.prepared, engine, stretch)?;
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
        let started = (!self.tuner.is_settled() && self.profile.is_none()).then(Instant::now);
        if let Some(Stop { launch, boxes }) = profile::run(&mut self.profile, engine, prepared, moment)? {
            let placed = &prepared.launches[launch];
            let step = placed.step + usize::from(!matches!(placed.job.subject, Subject::Input));
            return Err(broken(step, engine.diagnose(placed, &boxes, moment(placed.step), f64::INFINITY)?));
        }
        self.rate = prepared.rate(|_| true).max(self.least_rate);
        Ok(started.map(|started| started.elapsed().as_secs_f64()))
    }
}
