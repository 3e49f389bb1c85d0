//! All that is settled before anything is compiled or allocated.

use std::time::Instant;

use patchflux_sdfg::runtime::Backend;

use super::engine::Engine;
use super::stepping::Stepper;
use super::watch::Watch;
use super::{Blueprint, Options, Simulation, validate};
use crate::backends::{self, Traffic};
use crate::time::Pace;
use crate::{Error, Problem};

/// A problem that is valid, and fits its backend's memory.
pub(crate) struct Setup {
    problem: Problem,
    blueprint: Blueprint,
    backend: Box<dyn Backend>,
    is_unchecked: bool,
    started: Instant,
}

impl Setup {
    pub fn new(problem: &Problem, options: &Options) -> Result<Self, Error> {
        let started = Instant::now();
        let (mut problem, mut blueprint) = (problem.clone(), Blueprint::new(problem, options)?);
        let backend = backends::start(options)?;
        // Patches change no result, so they shrink until a device can see all that one cell needs.
        let window = backend.device().and_then(|device| device.binding_bytes).unwrap_or(usize::MAX);
        while let Some(patch) = blueprint.kernels.smaller_patch(blueprint.most_fields(), window) {
            problem.mesh = problem.mesh.with_patch(&patch)?;
            blueprint = Blueprint::new(&problem, options)?;
        }
        match backend.device() {
            Some(device) => validate::device_memory(&problem, device, blueprint.bytes(), blueprint.state_bytes()),
            None => validate::memory(&problem, blueprint.bytes()),
        }?;
        Ok(Self { problem, blueprint, backend, is_unchecked: options.is_unchecked, started })
    }

    /// The memory that the fields will take.
    pub fn bytes(&self) -> usize {
        self.blueprint.bytes()
    }

    pub fn pace(&self) -> Pace {
        self.blueprint.clock.pace
    }

    /// Compiles, allocates and makes the initial state.
    pub fn start(self) -> Result<Simulation, Error> {
        let mut engine = Engine::new(&self.problem, self.blueprint, self.backend, self.started)?;
        let mut stepper = engine.with_rasters(Stepper::start)?;
        stepper.allow_for_range(&engine)?;
        let watch = if self.is_unchecked { None } else { Watch::start(&engine, &stepper)? };
        Ok(Simulation { engine, stepper, watch, step_seconds: 0.0, step_traffic: Traffic::default(), failure: None })
    }
}
