//! The time loop.

use std::collections::hash_map::Entry;
use std::time::Instant;

use patchflux_dsl::Value;
use patchflux_sdfg::plan::{Sweep, Tuner};
use patchflux_sdfg::runtime::Stop;
use rustc_hash::FxHashMap;

use super::careful::Fallbacks;
use super::engine::{Engine, Moment, Prepared};
use super::job::{Pass, Subject};
use super::pacing::{Leg, Paced, Tick};
use super::profile::{self, Timed};
use crate::time::{Clock, Forcing, Pace, ROUNDING, Steps, Until};
use crate::{Breakdown, Error, Flow};

/// A step on so few cells takes little longer than gathering the threads does, so several run as one sequence.
pub(super) const BRIEF_CELLS: usize = 1 << 16;
const BRIEF_STEPS: u64 = 8;
/// The share of the time ahead that a first step takes, if only its sources' errors can limit it.
const FIRST_SHARE: f64 = 1e-7;

/// Some of a blueprint's passes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Passes {
    /// Whole steps, with the kernels that pace them if a device does that.
    Paced,
    /// The first of a step's passes, and one past the last.
    Plain([usize; 2]),
    /// A stage that fills no ghosts.
    Bare(usize),
    /// What marks a stage's troubled cells.
    Marking(usize),
    /// A stage again, and whether leniently.
    Retry(usize, bool),
    Survey,
}

impl Passes {
    pub fn once(self) -> Stretch {
        Stretch { passes: self, steps: 1, sweep: Sweep::SINGLE, is_checked: false }
    }
}

/// What is run as one sequence.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stretch {
    passes: Passes,
    steps: usize,
    sweep: Sweep,
    /// Whether the blueprint's last check follows, while the state is still in cache.
    is_checked: bool,
}

pub(super) struct Stepper {
    pub clock: Clock,
    /// The largest crossing rate in the current state, ghosts included.
    pub rate: f64,
    /// What the rate is raised to: the largest in the ghosts that never change, or in waves that no cell holds yet.
    pub least_rate: f64,
    pub forcing: Forcing,
    /// What multiplies the steps that forcing limits. It is below 1 on the finer grids of a study.
    pub forcing_factor: f64,
    /// Whether a formula of time may have changed the waves in the last step, in a way that it had not before.
    pub has_new_waves: bool,
    /// The last step's results, if its kernel takes some of them again.
    pub carried: Vec<f64>,
    /// The times that the last step, or its last part, filled the ghosts with.
    pub last: Moment,
    pub leg: Option<Leg>,
    /// Whether the next step is likely to need mending.
    pub is_wary: bool,
    pub fallbacks: Fallbacks,
    pub tuner: Tuner,
    pub profile: Option<Vec<Timed>>,
    /// The times around the current step of the level below.
    pub within: [f64; 2],
    /// Whether a step of a refined level leaves all of its result's ghosts for later.
    pub leaves_ghosts: bool,
    /// By the turn of the buffers that they start on.
    prepared: FxHashMap<(usize, Stretch), Prepared>,
    /// By their graphs, and that turn.
    pub reductions: FxHashMap<(usize, usize), Prepared>,
}

impl Stretch {
    fn prepare(self, engine: &Engine) -> Result<Prepared, Error> {
        let Self { passes, steps, mut sweep, is_checked } = self;
        let blueprint = &engine.blueprint;
        let pacing = blueprint.pacing.as_ref().filter(|_| passes == Passes::Paced);
        let bare;
        let passes = match passes {
            Passes::Bare(stage) => {
                let Pass { jobs, span } = &blueprint.step[stage];
                bare = [Pass { jobs: jobs.iter().filter(|job| job.cargo.is_none()).cloned().collect(), span: *span }];
                &bare[..]
            }
            Passes::Paced => pacing.map_or(&blueprint.step[..], |pacing| &pacing.step),
            Passes::Plain([first, end]) => &blueprint.step[first..end],
            Passes::Marking(stage) => blueprint.mendings[&stage].mark.as_slice(),
            Passes::Retry(stage, is_lenient) => &blueprint.mendings[&stage].retries[is_lenient.into()..][..1],
            Passes::Survey => blueprint.survey.as_slice(),
        };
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

/// The times for a program that runs between steps.
fn instant(clock: &Clock) -> Moment {
    Moment { start: clock.time, end: clock.time, dt: if let Pace::Fixed(dt) = clock.pace { dt } else { 0.0 } }
}

impl Stepper {
    pub fn now(&self) -> Moment {
        instant(&self.clock)
    }

    /// A clock at zero, for a state that has yet to be made.
    pub fn new(engine: &Engine) -> Self {
        let clock = engine.blueprint.clock.clone();
        Self {
            last: instant(&clock),
            clock,
            rate: 0.0,
            least_rate: 0.0,
            forcing: engine.blueprint.forcing.clone(),
            forcing_factor: 1.0,
            has_new_waves: false,
            carried: Vec::new(),
            leg: None,
            is_wary: engine.blueprint.control.ramps,
            fallbacks: Fallbacks::default(),
            tuner: Tuner::default(),
            profile: None,
            within: [0.0, f64::INFINITY],
            leaves_ghosts: false,
            prepared: FxHashMap::default(),
            reductions: FxHashMap::default(),
        }
    }

    /// Makes the initial state of a uniform mesh.
    pub fn start(engine: &mut Engine) -> Result<Self, Error> {
        // Its error waits, since the set-up names the cell if the cause is a coefficient that is not finite.
        let medium = engine.survey_medium(instant(&engine.blueprint.clock));
        let mut stepper = Self::new(engine);
        let (moment, mut setup) = (stepper.now(), engine.prepare_once(&engine.blueprint.setup, 0)?);
        if let Some(Stop { launch, boxes }) = setup.run(|_| moment)? {
            let placed = &setup.launches[launch];
            let fault = engine.diagnose(placed, &boxes, moment, f64::INFINITY)?;
            return Err(engine.problem.bad_start(&placed.job.subject, &fault));
        }
        medium?;
        engine.record([moment.start].into_iter(), moment.dt)?;
        (stepper.rate, stepper.least_rate) = (setup.rate(|_| true), setup.rate(|job| job.is_constant));
        let ranks = &engine.blueprint.ranks;
        if !ranks.is_alone() && (engine.backend.device().is_some() || !engine.problem.mesh.is_cut_into_slabs()) {
            return Ok(stepper);
        }
        let stages: Vec<_> = engine.blueprint.step.iter().map(|pass| engine.stage(pass)).collect();
        // A step that adapts must see the one before it done, and one that may be taken again must keep its start.
        let is_single = stepper.clock.pace.adapts() || engine.blueprint.retries.is_some();
        stepper.tuner = engine
            .backend
            .tuner(&stages, if is_single { 1 } else { engine.blueprint.most_steps() }.saturating_mul(stages.len()));
        if !ranks.is_alone() {
            // All ranks must take the same batches of steps.
            let own = ranks.first_ranks(|| serde_json::to_vec(stepper.tuner.candidates()).expect("sweeps are numbers"));
            stepper.tuner = Tuner::new(serde_json::from_slice(&own).expect("all ranks run one program"), None);
        }
        if engine.backend.device().is_some() {
            let (started, is_checked) = (Instant::now(), engine.blueprint.last_check.is_some());
            Stretch { passes: Passes::Paced, steps: 1, sweep: stepper.tuner.sweep(), is_checked }
                .prepare(engine)?
                .sequence
                .rehearse()?;
            engine.compile_seconds += started.elapsed().as_secs_f64();
        }
        Ok(stepper)
    }

    /// To be called when the boxes or the buffers change.
    pub fn forget_sequences(&mut self) {
        self.prepared.clear();
        self.reductions.clear();
    }

    /// Checks where stepping is to stop.
    pub fn check_target(&self, engine: &Engine, until: Until) -> Result<(), Error> {
        until.check_bounded()?;
        until.time.map_or(Ok(()), |time| self.clock.check_reachable(&engine.problem, time))
    }

    /// The next steps towards `until`, if any are left, for a state with this crossing `rate`.
    pub fn next_steps(&mut self, engine: &Engine, until: Until, rate: f64) -> Result<Option<Steps>, Error> {
        let (time, control) = (self.clock.time, engine.blueprint.control);
        let (Some(mut steps), Pace::Cfl(cfl)) = (self.clock.next(until, rate), self.clock.pace) else {
            return Ok(self.clock.next(until, rate));
        };
        if steps.dt.is_infinite() && !control.is_driven {
            let message = format!("no wave moves at t = {time}, so `cfl` gives no step size; set `dt`");
            return Err(engine.problem.refusal("time", message));
        }
        // With neither waves nor an end to go by, any size will do for a first try.
        let mut dt = if steps.dt.is_finite() { steps.dt } else { time.max(1.0) };
        if self.forcing.reads_time {
            let horizon = until.time.unwrap_or_else(|| (time + dt).log2().ceil().exp2());
            let factor = self.forcing_factor * cfl / engine.problem.method.default_cfl().unwrap_or(cfl);
            let (longest, has_looked) = self.forcing.longest_step(&engine.problem, [time, horizon], dt, factor);
            (dt, self.has_new_waves) = (longest, has_looked && self.forcing.changes_waves);
        }
        // A first step has no range to judge its errors by, and might be the whole run if the waves do not limit it.
        if control.ramps && self.clock.steps == 0 && self.is_blind(rate, dt) {
            dt *= FIRST_SHARE;
        }
        if dt * (1.0 + ROUNDING) < steps.dt {
            steps = Steps::shortened_to(dt);
        }
        Ok(Some(steps))
    }

    /// Whether a step of `dt` whose result has this crossing `rate` must be taken again.
    pub fn was_too_long(&self, engine: &Engine, dt: f64, rate: f64) -> bool {
        matches!(self.clock.pace, Pace::Cfl(cfl) if rate * dt > engine.blueprint.control.overshoot() * cfl)
    }

    pub fn advance(
        &mut self,
        engine: &mut Engine,
        until: Until,
        between: &mut dyn FnMut(&Engine, &Self) -> Result<Flow, Error>,
    ) -> Result<(), Error> {
        self.check_target(engine, until)?;
        let is_driven = engine.blueprint.control.is_driven;
        while let Some(steps) = self.next_steps(engine, until, self.rate)? {
            let is_queued =
                engine.blueprint.pacing.is_some() && !self.is_wary && self.queue(engine, until, steps.dt)?;
            match is_queued {
                true => {}
                false if self.is_wary || is_driven => self.step_with_care(engine, steps)?,
                false => self.batch(engine, until, steps)?,
            }
            if between(engine, self)? == Flow::Stop {
                break;
            }
        }
        Ok(())
    }

    /// Takes as many of `steps` as suit one sequence, or those before one that needs mending.
    fn batch(&mut self, engine: &mut Engine, until: Until, steps: Steps) -> Result<(), Error> {
        // Batches of about one size, so that the last is not a short one.
        let (sweep, passes, clock) = (self.tuner.sweep(), engine.blueprint.step.len(), self.clock.clone());
        let is_brief = engine.problem.mesh.cell_count() <= BRIEF_CELLS && sweep == Sweep::SINGLE;
        let batch = if is_brief { BRIEF_STEPS } else { (sweep.stages / passes).max(1) as u64 };
        let batch = batch.min(engine.blueprint.most_steps() as u64);
        let mut taken = steps.count.div_ceil(steps.count.div_ceil(batch).max(1)) as usize;
        let time = |step: usize| clock.time_after(steps, step as u64);
        let moment = |step: usize| Moment { start: time(step), end: time(step + 1), dt: steps.dt };
        if taken > 0 {
            self.check_progress(engine, moment(0))?;
            let mut after = clock.clone();
            after.advance(steps, taken as u64);
            let is_checked = engine.blueprint.last_check.is_some() && after.next(until, self.rate).is_none();
            let stretch = Stretch { passes: Passes::Plain([0, passes]), steps: taken, sweep, is_checked };
            self.prepared(engine, stretch)?;
            let started = (!self.tuner.is_settled() && self.profile.is_none()).then(Instant::now);
            match self.launch(engine, stretch, moment)? {
                (prepared, None) => {
                    let rate = prepared.rate(|_| true).max(self.least_rate);
                    if self.was_too_long(engine, steps.dt, rate) {
                        self.is_wary = true;
                        return Ok(());
                    }
                    self.rate = rate;
                    if let Some(started) = started {
                        let seconds = engine.blueprint.ranks.gather_equal(&[started.elapsed().as_secs_f64()]);
                        self.tuner.record(taken as u64, seconds.into_iter().fold(0.0, f64::max));
                    }
                }
                (prepared, Some(Stop { launch, boxes })) => {
                    let failed = prepared.launches[launch].clone();
                    if engine.blueprint.retries.is_none() {
                        // Steps count from 1 here, and 0 is the one before these.
                        let step = failed.step + usize::from(!matches!(failed.job.subject, Subject::Input));
                        let fault = Box::new(engine.diagnose(&failed, &boxes, moment(failed.step), f64::INFINITY)?);
                        let time = step.checked_sub(1).map_or(self.last.start, time);
                        return Err(Error::Breakdown(Breakdown { fault, step: clock.steps + step as u64, time }));
                    }
                    (taken, self.is_wary) = (failed.step, true);
                }
            }
        }
        engine.record((1..=taken).map(time), steps.dt)?;
        self.last = taken.checked_sub(1).map_or(self.last, moment);
        self.clock.advance(steps, taken as u64);
        engine.turn_by(taken);
        Ok(())
    }

    /// Fails if the waves have become so fast that a step no longer changes the time.
    pub fn check_progress(&self, engine: &mut Engine, moment: Moment) -> Result<(), Error> {
        if moment.end > moment.start || !self.clock.pace.adapts() {
            return Ok(());
        }
        let fault = Box::new(engine.fastest_cell(moment, self.rate)?);
        Err(Error::Breakdown(Breakdown { fault, step: self.clock.steps + 1, time: moment.start }))
    }

    /// Lets the device take adapting steps towards `until`, the first about `dt` long. False if it took none.
    fn queue(&mut self, engine: &mut Engine, until: Until, dt: f64) -> Result<bool, Error> {
        let Pace::Cfl(cfl) = self.clock.pace else { return Ok(false) };
        let (sweep, start) = (self.tuner.sweep(), self.clock.time);
        let remaining = until.time.map_or(f64::INFINITY, |time| time - start);
        // Few lengths, so that few sequences are prepared. Steps past the target cost little.
        let likely = (1.1 * remaining / dt + 1.0).min(1e9) as usize;
        let steps_left = until.steps.map_or(usize::MAX, |steps| (steps - self.clock.steps) as usize);
        let (now, most) = (self.clock.steps, (sweep.stages / engine.blueprint.step.len()) as u64);
        let goes_on = |leg: &Leg| leg.target == until.time && leg.steps[1] == now && now - leg.steps[0] < most;
        let mut leg = self.leg.filter(goes_on).unwrap_or(Leg {
            start,
            target: until.time,
            steps: [now; 2],
            // What rounding takes from the start, or all these steps' times would be off alike.
            elapsed: start - Value::new(engine.blueprint.kernels.precision.real(), start).to_f64(),
            remaining: until.time.map(|_| remaining),
        });
        let steps = likely.next_power_of_two().min((leg.steps[0] + most - now) as usize).min(steps_left);
        let steps = steps.min(engine.blueprint.most_steps());
        if start + dt <= start || steps == 0 {
            return Ok(false);
        }
        let prepared =
            prepared(&mut self.prepared, engine, Stretch { passes: Passes::Paced, steps, sweep, is_checked: false })?;
        prepared.pace(|input| match input {
            Paced::Rate(_) => self.rate,
            Paced::LeastRate => self.least_rate,
            Paced::Elapsed => leg.elapsed,
            Paced::Remaining => leg.remaining.unwrap_or(f64::INFINITY),
            Paced::LastStep => 0.0,
        });
        prepared.carry(&self.carried);
        let started = Instant::now();
        let stop =
            profile::run(&mut self.profile, engine, prepared, |_| Moment { start: leg.start, end: leg.start, dt })?;
        let failed = stop.as_ref().map(|stop| &prepared.launches[stop.launch]);
        let mut taken = failed.map_or(steps, |placed| placed.step);

        let pacing = engine.blueprint.pacing.as_ref().expect("only a device queues steps");
        let ticks: Vec<Tick> = pacing.ticks(prepared).take(taken + 1).collect();
        let rate = ticks.get(taken).map_or_else(|| prepared.rate(|_| true).max(self.least_rate), |tick| tick.rate);
        let failed = failed.filter(|placed| !matches!(placed.job.subject, Subject::Pace)).cloned();
        // The device rounds this test its own way, so a step that it has gone on from stands.
        let most = engine.blueprint.control.overshoot() * cfl;
        let is_rejected = failed.is_none() && taken > 0 && rate * ticks[taken - 1].dt > most;
        taken -= usize::from(is_rejected);
        if let Some(carried) = taken.checked_sub(1).and_then(|step| prepared.carried(step)) {
            carried.clone_into(&mut self.carried);
        }
        let mut times = Vec::new();
        for &Tick { dt, lands, end, counts: [elapsed, remaining], .. } in &ticks[..taken] {
            self.last = Moment { start: self.clock.time, end, dt };
            leg = Leg {
                steps: [leg.steps[0], leg.steps[1] + 1],
                elapsed,
                remaining: leg.target.and(Some(remaining)),
                ..leg
            };
            self.clock.advance(Steps::one(dt, until.time.filter(|&time| lands || self.clock.time + dt >= time)), 1);
            times.push(self.clock.time);
        }
        self.leg = Some(leg);
        engine.record(times.into_iter(), dt)?;
        self.rate = if is_rejected { ticks[taken].rate } else { rate };
        self.is_wary = is_rejected || failed.is_some();
        if let (Some(Stop { boxes, .. }), Some(placed), false) = (stop, failed, engine.blueprint.can_repeat()) {
            let (time, dt) = (self.clock.time, ticks[taken].dt);
            let fault = engine.diagnose(&placed, &boxes, Moment { start: time, end: time + dt, dt }, f64::INFINITY)?;
            return Err(Error::Breakdown(Breakdown { fault: Box::new(fault), step: self.clock.steps + 1, time }));
        }
        if taken == steps && self.profile.is_none() {
            self.tuner.record(taken as u64, started.elapsed().as_secs_f64());
        }
        engine.turn_by(taken);
        Ok(taken > 0)
    }

    pub fn prepared(&mut self, engine: &Engine, stretch: Stretch) -> Result<&mut Prepared, Error> {
        prepared(&mut self.prepared, engine, stretch)
    }

    /// Runs a stretch, with `moment` giving the times of each of its steps.
    pub fn launch(
        &mut self,
        engine: &Engine,
        stretch: Stretch,
        moment: impl Fn(usize) -> Moment,
    ) -> Result<(&Prepared, Option<Stop>), Error> {
        let prepared = prepared(&mut self.prepared, engine, stretch)?;
        prepared.within = self.within;
        prepared.carry(&self.carried);
        let stop = profile::run(&mut self.profile, engine, prepared, moment)?;
        Ok((prepared, stop))
    }
}
