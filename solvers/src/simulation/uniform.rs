//! Coefficients that are the same in every cell. A step takes them as parameters, until one of them is written.

use patchflux_dsl::Program;

use super::Simulation;
use super::blueprint::Blueprint;
use super::kernels::Cells;
use super::pacing::Pacing;
use super::tracer::Tracer;
use crate::time::{Pace, Recipe};
use crate::{Cell, Error, Method, Problem};

impl Problem {
    /// The same problem with its uniform coefficients, if its system asks for them.
    pub(super) fn with_uniform_coefficients(&self) -> Self {
        let mut problem = self.clone();
        if matches!(&self.method, Method::FiniteVolume(system, _) if system.hoists_uniform_coefficients()) {
            for (name, formula) in &self.coefficients {
                let program = Program::trace_in(self.mesh.dimensions(), "coefficients", |trace| {
                    trace.output("value", formula(&Cell::without_coefficients(self, trace).with_rasters()));
                });
                // The set-up's own programs report a formula that fails.
                let value = program.ok().and_then(|own| own.evaluate(own.roots().next()?, |_| None));
                problem.uniform.extend(value.filter(|value| value.is_finite()).map(|value| (name.clone(), value)));
            }
        }
        problem
    }
}

impl Blueprint {
    /// Traces the step's stages again. Their stores and their ghosts stay as they are.
    fn plan_stages_again(&mut self, tracer: &Tracer) -> Result<(), Error> {
        let Recipe { stages, .. } =
            Recipe::new(tracer.problem, tracer.adapts, self.kernels.precision, self.bookkeeping)?;
        for (pass, (program, _)) in self.step.iter_mut().zip(stages) {
            pass.jobs[0].call = self.kernels.program(program, Cells::Interior, |name| tracer.store_of(name))?;
        }
        if let (Some(pacing), Pace::Cfl(cfl)) = (&mut self.pacing, self.clock.pace) {
            *pacing = Pacing::new(&mut self.kernels, &self.step, cfl, self.control);
        }
        Ok(())
    }
}

impl Simulation {
    /// Has the steps read the coefficients among `names` from their array.
    pub(super) fn let_vary(&mut self, names: &[&str]) -> Result<(), Error> {
        let level = &mut self.levels[0];
        let (uniform, count) = (level.engine.problem.uniform.clone(), level.engine.problem.uniform.len());
        level.engine.problem.uniform.retain(|(name, _)| !names.contains(&name.as_str()));
        if level.engine.problem.uniform.len() == count {
            return Ok(());
        }
        level.stepper.forget_sequences();
        level.engine.extend(Blueprint::plan_stages_again).inspect_err(|_| level.engine.problem.uniform = uniform)
    }
}
