//! All that is settled before anything is compiled or allocated.

use std::borrow::Cow;
use std::time::Instant;

use patchflux_sdfg::runtime::{Backend, Turned};

use super::engine::{Engine, Workshop};
use super::refined::Level;
use super::stepping::Stepper;
use super::stiffness::Stiffening;
use super::{Blueprint, Simulation, validate};
use crate::time::Pace;
use crate::{Error, Method, Options, Problem, backends, symmetry};

/// A problem that is valid, and fits its backend's memory.
pub(crate) struct Setup {
    /// From the base grid on.
    levels: Vec<(Problem, Blueprint)>,
    backend: Box<dyn Backend>,
    is_unchecked: bool,
    stiffening: Stiffening,
    started: Instant,
}

impl Problem {
    /// The same problem with its symmetry, and with the patches that its refinement or its ranks need.
    pub(crate) fn cut_for(&self, options: &Options) -> Result<Cow<'_, Self>, Error> {
        if let (Method::FiniteVolume(system, scheme), None) = (&self.method, &self.symmetry) {
            validate::problem(self)?;
            let resolved = symmetry::resolved(self, &**system, scheme)?;
            validate::symmetry(&resolved, &**system, scheme)?;
            return Ok(Cow::Owned(resolved.cut_for(options)?.into_owned()));
        }
        let mesh = match &self.refinement {
            _ if self.mesh.level().is_some() => return Ok(Cow::Borrowed(self)),
            Some(refinement) => refinement.validate(self, options.precision).map(|()| self.mesh.for_refinement())?,
            None => {
                let has_fixed_steps = !Pace::of(self)?.adapts() || self.method.wave().is_some();
                self.mesh.for_ranks(options.ranks.count(), has_fixed_steps)
            }
        };
        match mesh.patch_count() {
            _ if mesh == self.mesh => Ok(Cow::Borrowed(self)),
            ..=crate::mesh::MAX_PATCHES => Ok(Cow::Owned(Self { mesh, ..self.clone() })),
            count => {
                Err(self
                    .refusal("domain.cells", format!("the base grid would have {count} patches; set a larger `patch`")))
            }
        }
    }
}

impl Setup {
    pub fn new(problem: &Problem, options: &Options) -> Result<Self, Error> {
        let (started, ranks) = (Instant::now(), &options.ranks);
        validate::problem(problem)?;
        let analysed = problem.analysed(options)?;
        let stiffening = Stiffening::new(analysed.analysis().may_stiffen.then(|| (problem.clone(), options.clone())));
        let problem = &analysed.with_uniform_coefficients();
        let planned = |problem: Problem| Blueprint::new(&problem, options).map(|blueprint| (problem, blueprint));
        let mut levels: Vec<_> =
            problem.cut_for(options)?.of_levels()?.into_iter().map(planned).collect::<Result<_, _>>()?;
        let (backend, (problem, blueprint)) = (ranks.agree(backends::start(options))?, &mut levels[0]);
        // Patches change no uniform result, so they shrink until a device can see all that one cell needs.
        let window = backend.device().and_then(|device| device.binding_bytes).filter(|_| !blueprint.is_refined());
        let window = ranks.gather_equal(&[window.unwrap_or(usize::MAX)]).into_iter().fold(usize::MAX, usize::min);
        while let Some(patch) = blueprint.kernels.smaller_patch(blueprint.most_fields(), window) {
            problem.mesh = problem.mesh.clone().with_patch(&patch)?;
            *blueprint = Blueprint::new(problem, options)?;
        }
        ranks.agree(match backend.device() {
            Some(device) => validate::device_memory(problem, device, blueprint.bytes(), blueprint.state_bytes(), ranks),
            None => validate::memory(problem, blueprint.bytes(), ranks),
        })?;
        let turn = blueprint.kernels.turn;
        let backend = if turn.0 == 0 { backend } else { Box::new(Turned(backend, turn)) };
        Ok(Self { levels, backend, is_unchecked: options.is_unchecked, stiffening, started })
    }

    /// The memory that the base grid's fields will take.
    pub fn bytes(&self) -> usize {
        self.levels[0].1.bytes()
    }

    /// Compiles, allocates and makes the initial state.
    pub fn start(self) -> Result<Simulation, Error> {
        let (workshop, ranks) = (Workshop::new(self.backend), self.levels[0].1.ranks.clone());
        ranks.agree(workshop.compile(self.levels.iter().flat_map(|(_, blueprint)| &blueprint.kernels.graphs)))?;
        let compile_seconds = self.started.elapsed().as_secs_f64();
        self.levels[0].0.check_rasters()?;
        let level = |(problem, blueprint)| {
            let mut engine = ranks.agree(Engine::new(problem, blueprint, workshop.clone()))?;
            let stepper = if engine.blueprint.is_refined() {
                Stepper::new(&engine)
            } else {
                engine.with_rasters(Stepper::start)?
            };
            Ok(Level::new(engine, stepper))
        };
        let levels = self.levels.into_iter().map(level).collect::<Result<_, Error>>()?;
        let (adaptation, watch, step_seconds, step_traffic, step_communication, failure) = Default::default();
        let stiffening = self.stiffening;
        let mut simulation = Simulation {
            levels,
            adaptation,
            watch,
            stiffening,
            step_seconds,
            step_traffic,
            step_communication,
            failure,
        };
        simulation.levels[0].engine.compile_seconds += compile_seconds;
        if simulation.is_refined() {
            simulation.start_refined()?;
        }
        simulation.look_at_start(self.is_unchecked)?;
        Ok(simulation)
    }
}
