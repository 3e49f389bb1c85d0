//! A problem on a backend: its buffers, its kernels, and how far it has come.

mod additions;
mod analysis;
mod blocks;
mod blueprint;
mod builder;
mod callbacks;
mod cancellation;
mod careful;
mod copies;
mod crossings;
mod diagnosis;
mod engine;
mod fields;
mod ghosts;
mod job;
mod kernels;
mod medium;
mod mending;
mod observation;
mod pacing;
mod parcels;
mod picking;
mod point_sources;
mod portions;
mod profile;
mod rasters;
mod recording;
mod reductions;
mod refined;
mod relay;
mod rims;
mod rounding;
mod runs;
mod sampling;
mod saving;
mod setup;
mod slab;
mod statistics;
mod stepping;
mod stiffness;
mod tables;
mod taps;
mod tracer;
mod uniform;
mod validate;
mod watch;
mod writing;

use std::time::Instant;

use patchflux_dsl::Precision;

pub(crate) use blocks::Block;
pub(crate) use blueprint::Blueprint;
pub use builder::Builder;
pub use callbacks::{Callback, Flow};
pub use careful::Fallbacks;
pub use fields::Values;
pub(crate) use picking::Effort;
pub(crate) use portions::{Located, rounds};
pub(crate) use profile::Timed;
pub use recording::Samples;
pub use refined::LevelSize;
pub use rounding::RoundingWatch;
pub(crate) use saving::Progress;
pub(crate) use setup::Setup;
pub use statistics::Statistics;
pub(crate) use statistics::pairwise;
pub(crate) use validate::THINNEST_LAYER;

use self::engine::Engine;
use self::refined::{Adaptation, Level};
use self::stepping::Stepper;
use self::stiffness::Stiffening;
use self::watch::Watch;
use crate::backends::{Device, Traffic};
use crate::time::{Pace, Until};
use crate::{Communication, Error, Mesh, Options, Problem, Ranks};

/// A running problem.
///
/// ```
/// use patchflux::dsl::{Condition, Real};
/// use patchflux::{BackendKind, Mesh, Options, Problem, Simulation, Until, equations::Euler};
///
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[100])?, Euler::<1>::new(1.4), |cell| {
///     let left = cell.position(0).lt(0.5);
///     (left.select(1.0, 0.125), [0.0.into()], left.select(1.0, 0.1))
/// });
/// let mut simulation = Simulation::new(&problem, &Options { backend: BackendKind::Reference, ..Options::default() })?;
/// simulation.advance_to(Until::time(0.2))?;
/// assert!((simulation.field("p")?.into_f64()[60] - 0.303).abs() < 0.002);
/// # Ok::<(), patchflux::Error>(())
/// ```
pub struct Simulation {
    /// From the base grid on.
    levels: Vec<Level>,
    adaptation: Adaptation,
    watch: Option<Watch>,
    stiffening: Stiffening,
    step_seconds: f64,
    step_traffic: Traffic,
    step_communication: Communication,
    /// After a breakdown the buffers hold parts of several stages, so nothing more is done with them.
    failure: Option<Error>,
}

impl Simulation {
    /// Checks the problem, compiles its kernels and sets up the initial state.
    pub fn new(problem: &Problem, options: &Options) -> Result<Self, Error> {
        Setup::new(problem, options)?.start()
    }

    /// Takes one step. Many steps in one call of [`Simulation::advance_to`] are faster, above all on a device.
    pub fn step(&mut self) -> Result<(), Error> {
        self.advance_to(Until::steps(self.steps() + 1))
    }

    /// Steps to a time, exactly, or to a total number of steps.
    pub fn advance_to(&mut self, until: Until) -> Result<(), Error> {
        self.advance(until, &mut |_, _| {})
    }

    /// The same, often telling `progress` the number of steps and the time.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// # let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |_| 1.0.into());
    /// let mut simulation = problem.dt(0.1).on(BackendKind::Reference).build()?;
    /// let mut reported = 0;
    /// simulation.advance(Until::steps(4), &mut |steps, _time| reported = steps)?;
    /// assert_eq!((reported, simulation.steps(), simulation.time()), (4, 4, 0.4));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn advance(&mut self, until: Until, progress: &mut dyn FnMut(u64, f64)) -> Result<(), Error> {
        self.advance_while(until, &mut |steps, time| {
            progress(steps, time);
            Flow::Continue
        })
    }

    /// The same, with `progress` free to end it after any batch of steps. Going on to the same time changes no bit.
    pub(crate) fn advance_while(
        &mut self,
        until: Until,
        progress: &mut dyn FnMut(u64, f64) -> Flow,
    ) -> Result<(), Error> {
        until.check_bounded()?;
        loop {
            self.check_sound()?;
            if !self.has_reached(until, 0.0) {
                self.look_at_stiffness()?;
            }
            let (pause, mut flow) = (self.next_look_at_stiffness(), Flow::Continue);
            let steps = until.steps.into_iter().chain(pause).min();
            self.advance_as_planned(Until { steps, ..until }, &mut |steps, time| {
                flow = progress(steps, time);
                flow
            })?;
            if flow == Flow::Stop || pause != Some(self.steps()) || self.has_reached(until, 0.0) {
                return Ok(());
            }
        }
    }

    /// The same with the kernels that it has now.
    fn advance_as_planned(&mut self, until: Until, progress: &mut dyn FnMut(u64, f64) -> Flow) -> Result<(), Error> {
        let base = &self.levels[0];
        self.watch.iter_mut().try_for_each(|watch| watch.before_steps(&base.engine, &base.stepper))?;
        let (started, traffic, compiled) = (Instant::now(), base.engine.backend.traffic(), self.compile_seconds());
        let communication = self.ranks().communication();
        self.forget_observations();
        let outcome = if self.is_refined() {
            self.advance_refined(until, progress)
        } else {
            let Level { engine, stepper, .. } = &mut self.levels[0];
            engine.problem.rasters.iter().for_each(|(_, raster)| raster.release());
            stepper.advance(engine, until, &mut |engine, stepper| {
                let flow = progress(stepper.clock.steps, stepper.clock.time);
                self.watch.iter_mut().try_for_each(|watch| watch.between_steps(engine, stepper)).map(|()| flow)
            })
        };
        let base = &self.levels[0];
        self.step_seconds += started.elapsed().as_secs_f64() - (self.compile_seconds() - compiled);
        self.step_traffic.add_between(traffic, base.engine.backend.traffic());
        self.step_communication.add_between(communication, base.engine.blueprint.ranks.communication());
        // A refusal leaves the state sound, unless some levels are in the middle of a step.
        let is_sound = |error: &Error| matches!(error, Error::Input(_)) && !self.adaptation.is_in_step;
        self.failure = outcome.clone().err().filter(|error| !is_sound(error));
        outcome?;
        self.watch.iter_mut().try_for_each(|watch| watch.after_steps(&base.engine, &base.stepper, until))
    }

    /// The base level's.
    fn engine(&self) -> &Engine {
        &self.levels[0].engine
    }

    fn stepper(&self) -> &Stepper {
        &self.levels[0].stepper
    }

    fn forget_observations(&mut self) {
        self.levels.iter_mut().for_each(|level| level.engine.forget_observations());
    }

    /// Whether its cells lie on several levels or ranks.
    pub(crate) fn is_divided(&self) -> bool {
        self.engine().blueprint.is_divided()
    }

    pub(crate) fn ranks(&self) -> &Ranks {
        &self.engine().blueprint.ranks
    }

    pub(crate) fn precision(&self) -> Precision {
        self.engine().blueprint.kernels.precision
    }

    fn check_sound(&self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// The time that the state has reached.
    pub fn time(&self) -> f64 {
        self.stepper().clock.time
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.stepper().clock.steps
    }

    /// How often the scheme has had to fall back so far.
    pub fn fallbacks(&self) -> Fallbacks {
        let sum = |of: fn(Fallbacks) -> u64| self.levels.iter().map(|level| of(level.stepper.fallbacks)).sum();
        Fallbacks { cells: sum(|own| own.cells), halvings: sum(|own| own.halvings) }
    }

    /// The size of a whole step, unless it adapts. It may have shrunk to hit [`Options::times`].
    pub fn fixed_step(&self) -> Option<f64> {
        if let Pace::Fixed(dt) = self.stepper().clock.pace { Some(dt) } else { None }
    }

    /// The wall time spent stepping, with ghosts, step sizes and health checks.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// # let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |_| 1.0.into());
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.step()?;
    /// let rate = simulation.mesh().cell_count() as f64 / simulation.step_seconds();
    /// assert!(rate > 0.0 && simulation.compile_seconds() > 0.0);
    /// assert_eq!((simulation.backend_name(), simulation.threads()), ("reference", 1));
    /// assert!(simulation.device().is_none() && simulation.step_traffic().bytes_to_host == 0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn step_seconds(&self) -> f64 {
        self.step_seconds
    }

    /// The wall time spent on tracing, passes and the backend's compiler.
    pub fn compile_seconds(&self) -> f64 {
        self.levels.iter().map(|level| level.engine.compile_seconds).sum()
    }

    /// The threads that the backend has.
    pub fn threads(&self) -> usize {
        self.engine().backend.threads()
    }

    /// The name of the backend that runs it.
    pub fn backend_name(&self) -> &'static str {
        self.engine().backend.name()
    }

    /// The device that runs it, if the backend has devices.
    pub fn device(&self) -> Option<&Device> {
        self.engine().backend.device()
    }

    /// What has passed between the host and that device while stepping.
    pub fn step_traffic(&self) -> Traffic {
        self.step_traffic
    }

    /// What this rank has said to the others while stepping.
    pub(crate) fn step_communication(&self) -> Communication {
        self.step_communication
    }

    /// The cells that have been advanced, summed over the steps of all levels.
    pub(crate) fn cell_updates(&self) -> u64 {
        if self.is_refined() { self.adaptation.cell_updates } else { self.steps() * self.mesh().cell_count() as u64 }
    }

    /// On a refined mesh, the parts of [`Simulation::step_seconds`] that went to the stages' kernels and to regridding.
    pub(crate) fn kernel_and_regrid_seconds(&self) -> [f64; 2] {
        [self.adaptation.kernel_seconds, self.adaptation.regrid_seconds]
    }

    /// The grid that fields are given on. If the mesh is refined, it is that of the finest level.
    pub fn mesh(&self) -> &Mesh {
        &self.levels[self.levels.len() - 1].engine.problem.mesh
    }
}
