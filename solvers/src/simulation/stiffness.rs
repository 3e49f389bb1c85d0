//! Looks now and then at what holds the steps back, so that no source which has relaxed makes a run crawl.
//!
//! An explicit source may turn stiff, as when a gas ignites. The run then goes on as a simulation that solves for it.

use patchflux_dsl::ReductionKind;

use super::blueprint::Blueprint;
use super::job::{Pass, Subject};
use super::kernels::Cells;
use super::tracer::Tracer;
use super::{Setup, Simulation};
use crate::schemes::{Side, crossing_rate, decay_rate};
use crate::time::CROSSING_RATE;
use crate::{Error, Method, Options, Problem};

/// A source is stiff if it decays this much faster than waves cross a cell, and so many times in a run.
const STIFF_RATIO: f64 = 4.0;
const STIFF_LIFETIMES: f64 = 200.0;
/// The rate of decay, times the step, that a source which switches counts as having.
const CHATTER: f64 = 0.5;
/// The steps between two looks.
const GAP: u64 = 64;
/// A step that is tried in spite of a stiff source's error estimate is at most this much longer.
const LONGEST_TRIAL: f64 = 1024.0;

/// Whether a source with this rate of `decay` would make explicit steps crawl.
pub(super) fn is_stiff(decay: f64, crossing_rate: f64, options: &Options) -> bool {
    let end = options.times.iter().copied().reduce(f64::max).unwrap_or(f64::INFINITY);
    decay * end > STIFF_LIFETIMES && decay > STIFF_RATIO * crossing_rate
}

/// What a simulation needs to change over to solving for its sources.
#[derive(Default)]
pub(super) struct Stiffening {
    /// What it was made of, while it may still have to.
    origin: Option<(Problem, Options)>,
    pub has_new_coefficients: bool,
    pub is_done: bool,
}

impl Stiffening {
    pub fn new(origin: Option<(Problem, Options)>) -> Self {
        Self { origin, ..Self::default() }
    }
}

impl Blueprint {
    pub(super) fn plan_stiffness(&mut self, tracer: &Tracer) -> Result<(), Error> {
        let Method::FiniteVolume(system, _) = &tracer.problem.method else { return Ok(()) };
        if !(tracer.problem.analysis().may_stiffen || tracer.adapts && self.is_stiff() && self.is_refined()) {
            return Ok(());
        }
        let program = tracer.on_state("stiffness", 1, |cell, state| {
            let centre = Side { cell: cell.clone(), state: state.clone() };
            cell.trace().reduce("decay", ReductionKind::Maximum, decay_rate(&**system, &centre));
            cell.trace().reduce(CROSSING_RATE, ReductionKind::Maximum, crossing_rate(&**system, cell, state));
        })?;
        let call = self.kernels.program(program, Cells::Interior, |name| tracer.store_of(name))?;
        self.stiffness = Some(Pass { jobs: vec![self.on_patches(call, Subject::Nothing)], span: [0.0; 2] });
        Ok(())
    }
}

impl Simulation {
    /// The step before which the next look is due, if there is one.
    pub(super) fn next_look_at_stiffness(&self) -> Option<u64> {
        self.engine().blueprint.stiffness.as_ref().map(|_| (self.steps() / GAP + 1) * GAP)
    }

    pub(super) fn look_at_stiffness(&mut self) -> Result<(), Error> {
        let steps = self.steps();
        if steps == 0 || !steps.is_multiple_of(GAP) {
            return Ok(());
        }
        let (mut has_stiffened, existing) = (false, (0..self.levels.len()).filter(|&own| self.exists(own)).count());
        for super::Level { engine, stepper, .. } in &mut self.levels[..existing] {
            let Some(pass) = engine.blueprint.stiffness.as_ref() else { continue };
            let mut survey = engine.prepare_once(std::slice::from_ref(pass), 0)?;
            survey.run(|_| stepper.now())?;
            let (decay, crossing) = (survey.scalars[0].results[0], survey.largest_rate().max(stepper.least_rate));
            // Steps that a source makes chatter about its threshold are as short as those of a fast decay.
            let chatter = if engine.problem.analysis().may_switch { CHATTER / stepper.last.dt } else { 0.0 };
            let decay = decay.max(chatter);
            has_stiffened |= self.stiffening.origin.as_ref().is_some_and(|(_, own)| is_stiff(decay, crossing, own));
            // A finer level upsets the cells beside it in each step. The estimate then holds the step near the time
            // that they take to relax, though one that is far longer would be accurate again.
            if engine.blueprint.is_stiff() && engine.blueprint.is_refined() && steps.is_power_of_two() {
                stepper.rate = crossing.max(stepper.rate / LONGEST_TRIAL);
            }
        }
        if has_stiffened { self.stiffen() } else { Ok(()) }
    }

    /// The same problem at its start, but solving for its sources, if it may have to.
    pub(super) fn stiff_twin(&self) -> Result<Option<Self>, Error> {
        let Some((problem, options)) = &self.stiffening.origin else { return Ok(None) };
        let mut twin = Setup::new(&*problem.analysed_with(|_| Ok(true))?, options)?.start()?;
        twin.stiffening.is_done = true;
        twin.levels[0].engine.compile_seconds += self.compile_seconds();
        twin.levels[0].stepper.forcing_factor = self.stepper().forcing_factor;
        Ok(Some(twin))
    }

    fn stiffen(&mut self) -> Result<(), Error> {
        let (Some(mut twin), progress) = (self.stiff_twin()?, self.progress()) else { return Ok(()) };
        twin.take_up_mesh(&progress)?;
        twin.load_from(self)?;
        twin.go_on_from(&progress)?;
        if self.stiffening.has_new_coefficients {
            let names: Vec<String> = self.engine().problem.coefficients.iter().map(|(name, _)| name.clone()).collect();
            let values =
                names.iter().map(|name| Ok(self.field(name)?.into_f64())).collect::<Result<Vec<_>, Error>>()?;
            twin.set_fields(&names.iter().zip(&values).map(|(name, own)| (&**name, &own[..])).collect::<Vec<_>>())?;
        }
        twin.take_samples_of(self);
        // The two schemes' kernels lay their results out differently, and order their forcing differently.
        twin.levels.iter_mut().for_each(|level| level.stepper.carried.clear());
        twin.levels[0].stepper.forcing.resolved.fill(0.0);
        twin.levels[0].stepper.profile = self.levels[0].stepper.profile.take();
        (twin.step_traffic, twin.step_communication) = (self.step_traffic, self.step_communication);
        *self = twin;
        Ok(())
    }
}
