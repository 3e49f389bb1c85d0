//! A step that is taken stage by stage, so that each can be judged and mended before the next one runs.
//!
//! Most steps run without a look, and their guards only watch. A step comes here if one of those has failed, or may
//! well fail. So the fall-back to first order costs nothing while no cell needs it, and is not even compiled.

use patchflux_sdfg::graph::Record;
use patchflux_sdfg::runtime::Stop;

use super::blueprint::Blueprint;
use super::engine::{Engine, Moment, Placed};
use super::job::{Pass, Subject};
use super::kernels::Cells;
use super::stepping::{Passes, Stepper};
use super::tracer::Tracer;
use crate::time::{Held, Pace, Stages, Steps};
use crate::{Breakdown, Error};

/// How often a step is halved before the solution is given up.
const HALVINGS: u32 = 12;
/// The same for a step that no wave has limited, and that may be as long as the run.
const BLIND_HALVINGS: u32 = 40;
/// A step that was too long is cut to no less than this share, since its result may mean nothing.
const LEAST_SHARE: f64 = 0.1;
/// The step after one that had to be shortened is at most this much longer.
const GROWTH: f64 = 2.0;
/// A source may begin with a layer that is far briefer than a step. So the first step is made of parts that
/// start at 2 to the minus this power of it, and double.
pub(super) const RAMP: u32 = 10;
/// If the step adapts, it ends early after so many parts. A decay that is over within it needs about 400.
pub(super) const MOST_PARTS: u32 = 1024;

/// What a run has had to mend.
///
/// ```
/// let sod = patchflux::case::load("sod".as_ref(), &["domain.cells=[40]".into()])?;
/// let mut simulation = sod.problem.on(patchflux::BackendKind::Reference).build()?;
/// simulation.advance_to(patchflux::Until::time(0.2))?;
/// // A mild shock needs no help.
/// assert_eq!((simulation.fallbacks().cells, simulation.fallbacks().halvings), (0, 0));
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Fallbacks {
    /// The cells that dropped to first order, summed over the stages.
    #[serde(rename = "fallback_cells")]
    pub cells: u64,
    /// The times that a step was taken again at half its size.
    #[serde(rename = "halved_steps")]
    pub halvings: u64,
}

/// How an attempt at a step ended.
enum Outcome {
    Done,
    /// Its result shows that it was too long.
    TooLong,
    Failed(Box<Placed>, Vec<Record>),
}

impl Blueprint {
    /// Adds the pass that guards the state, and finds its crossing rate.
    pub(super) fn plan_survey(&mut self, tracer: &Tracer) -> Result<(), Error> {
        let program = tracer.on_state("survey", 1, |cell, state| {
            Held::stored(cell, &[(&tracer.stores[0], state.conserved.clone())]).watch(cell, true);
        })?;
        let call = self.kernels.program(program, Cells::Interior, |name| tracer.store_of(name))?;
        self.survey = Some(Pass { jobs: vec![self.on_patches(call, Subject::Input)], span: [0.0; 2] });
        Ok(())
    }
}

impl Stepper {
    /// Whether the next step, of `dt` from a state with this crossing `rate`, is made of parts that double.
    pub(super) fn ramps(&self, engine: &Engine, rate: f64, dt: f64) -> bool {
        engine.blueprint.control.ramps && self.clock.steps == 0 && !self.is_blind(rate, dt)
    }

    /// Whether a step of `dt` adapts, but is far shorter than a state with this crossing `rate` allows.
    pub(super) fn is_blind(&self, rate: f64, dt: f64) -> bool {
        matches!(self.clock.pace, Pace::Cfl(cfl) if rate * dt < 0.5 * cfl)
    }

    /// Keeps the next step from being much longer than one of `dt`, which has had to be shortened.
    pub(super) fn limit_growth(&mut self, dt: f64) {
        if let Pace::Cfl(cfl) = self.clock.pace {
            self.rate = self.rate.max(cfl / (GROWTH * dt));
        }
    }

    /// Takes the first of `steps`. One that adapts may come out shorter, and any other is split where it must be.
    pub(super) fn step_with_care(&mut self, engine: &mut Engine, mut steps: Steps) -> Result<(), Error> {
        let whole = |clock: &crate::time::Clock, steps| Moment {
            start: clock.time,
            end: clock.time_after(steps, 1),
            dt: steps.dt,
        };
        let ramps = self.ramps(engine, self.rate, steps.dt);
        let mut pending = vec![(whole(&self.clock, steps), 0)];
        for _ in 0..if ramps { RAMP } else { 0 } {
            let halves = pending.pop().map(|(moment, _)| moment.halves());
            pending.extend(halves.into_iter().flatten().rev().map(|half| (half, 0)));
        }
        let cfl = if let Pace::Cfl(cfl) = self.clock.pace { Some(cfl) } else { None };
        let (first, halvings, mut parts) = (steps.dt, self.fallbacks.halvings, 0);
        self.is_wary = false;
        while let Some((moment, halved)) = pending.pop() {
            let is_too_long = ramps && cfl.is_some_and(|cfl| self.rate * moment.dt > cfl);
            let Some((shorter, halved)) = self.try_step(engine, moment, halved, is_too_long)? else {
                parts += 1;
                if cfl.is_some() && parts == MOST_PARTS && !pending.is_empty() {
                    steps = Steps::shortened_to(moment.end - self.clock.time);
                    break;
                }
                continue;
            };
            if cfl.is_some() && !ramps {
                steps = Steps::shortened_to(shorter);
                pending.push((whole(&self.clock, steps), halved));
            } else {
                pending.extend(moment.halves().into_iter().rev().map(|half| (half, halved)));
            }
        }
        // After a failure the next step starts afresh, or else steps would creep up to a breakdown for ever.
        if steps.dt < first && self.fallbacks.halvings == halvings {
            self.limit_growth(steps.dt);
        }
        self.clock.advance(steps, 1);
        engine.record([self.clock.time].into_iter(), steps.dt)
    }

    /// Takes a step that has been `halved` so often, unless it `is_too_long`. If that fails in a way that a shorter
    /// one may not, it gives the size to try and the halvings by then.
    pub(super) fn try_step(
        &mut self,
        engine: &mut Engine,
        moment: Moment,
        halved: u32,
        is_too_long: bool,
    ) -> Result<Option<(f64, u32)>, Error> {
        self.check_progress(engine, moment)?;
        let (rate, carried) = (self.rate, self.carried.clone());
        let outcome = if is_too_long { Outcome::TooLong } else { self.attempt(engine, moment)? };
        let shorter = match outcome {
            Outcome::Done => {
                engine.turn_by(1);
                self.last = moment;
                return Ok(None);
            }
            Outcome::Failed(failed, boxes) => {
                let falls_back = engine.blueprint.can_repeat() && matches!(failed.job.subject, Subject::Stored(_));
                let is_blind =
                    engine.blueprint.control.is_driven && self.is_blind(rate, moment.dt * f64::from(halved).exp2());
                let most = if is_blind { BLIND_HALVINGS } else { HALVINGS };
                if !(falls_back && halved < most && self.is_stable(engine, moment)?) {
                    let fault = Box::new(engine.diagnose(&failed, &boxes, moment, f64::INFINITY)?);
                    return Err(Error::Breakdown(Breakdown { fault, step: self.clock.steps + 1, time: moment.start }));
                }
                self.fallbacks.halvings += 1;
                (0.5 * moment.dt, halved + 1)
            }
            // The new rate grew with the step, so the right size lies between the old one and what that rate allows.
            Outcome::TooLong => {
                let cfl = if let Pace::Cfl(cfl) = self.clock.pace { cfl } else { 1.0 };
                ((moment.dt * cfl / self.rate).sqrt().max(LEAST_SHARE * moment.dt), halved)
            }
        };
        (self.rate, self.carried) = (rate, carried);
        Ok(Some(shorter))
    }

    /// Runs each stage. The state stays as it was, unless the last one overwrites it.
    fn attempt(&mut self, engine: &mut Engine, moment: Moment) -> Result<Outcome, Error> {
        let mut troubled = 0;
        for number in 0..engine.blueprint.step.len() {
            let passes = if self.leaves_ghosts { Passes::Bare(number) } else { Passes::Plain([number, number + 1]) };
            let mut failure = self.run_once(engine, passes, moment)?;
            let is_mendable =
                failure.as_ref().is_some_and(|(failed, _)| matches!(failed.job.subject, Subject::Stored(_)));
            if let Some(stages) = engine.blueprint.retries.clone().filter(|_| is_mendable) {
                self.is_wary = true;
                if self.is_stable(engine, moment)? {
                    failure = self.mend(engine, &stages, number, moment, &mut troubled)?;
                }
            }
            if let Some((failed, boxes)) = failure {
                return Ok(Outcome::Failed(failed.into(), boxes));
            }
        }
        if self.was_too_long(engine, moment.dt, self.rate) {
            return Ok(Outcome::TooLong);
        }
        self.fallbacks.cells += troubled;
        Ok(Outcome::Done)
    }

    /// Whether the step was of a size that can be stable at all.
    fn is_stable(&mut self, engine: &mut Engine, moment: Moment) -> Result<bool, Error> {
        let limit = engine.blueprint.retries.as_ref().map_or(1.0, Stages::stable_courant);
        let Pace::Fixed(dt) = self.clock.pace else {
            return Ok(matches!(self.clock.pace, Pace::Cfl(cfl) if cfl <= limit));
        };
        if engine.blueprint.survey.is_none() {
            engine.extend(Blueprint::plan_survey)?;
        }
        let survey = self.prepared(engine, Passes::Survey.once())?;
        Ok(survey.run(|_| moment)?.is_none() && survey.rate(|_| true) * dt <= limit)
    }

    /// Runs one pass, and gives the launch that failed and its boxes, if one did.
    pub(super) fn run_once(
        &mut self,
        engine: &Engine,
        passes: Passes,
        moment: Moment,
    ) -> Result<Option<(Placed, Vec<Record>)>, Error> {
        let (prepared, stop) = self.launch(engine, passes.once(), |_| moment)?;
        let (failure, rate) =
            (stop.map(|Stop { launch, boxes }| (prepared.launches[launch].clone(), boxes)), prepared.rate(|_| true));
        if failure.is_none() {
            if let Some(carried) = prepared.carried(0).map(Vec::from) {
                self.carried = carried;
            }
            self.rate = rate.max(self.least_rate);
        }
        Ok(failure)
    }
}
