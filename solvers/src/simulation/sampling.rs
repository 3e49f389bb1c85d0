//! What checks and studies ask of a running problem.

use super::Simulation;
use super::engine::Engine;
use super::stepping::Stepper;
use crate::Problem;
use crate::sampling::Scalars;
use crate::time::Pace;

impl Simulation {
    /// The problem, with the patches that it really runs on.
    pub(crate) fn solved_problem(&self) -> &Problem {
        &self.engine().problem
    }

    /// The size of the next whole step. It is infinite if it adapts and no wave moves.
    pub(crate) fn whole_step(&self) -> f64 {
        self.scalars().dt
    }

    /// Divides the longest step that forcing which reads the time allows.
    pub(crate) fn refine_forcing(&mut self, factor: f64) {
        self.levels[0].stepper.forcing_factor /= factor;
    }

    pub(crate) fn scalars(&self) -> Scalars {
        self.engine().scalars(self.stepper())
    }
}

impl Engine {
    pub fn scalars(&self, stepper: &Stepper) -> Scalars {
        let dt = match stepper.clock.pace {
            Pace::Fixed(dt) => dt,
            Pace::Cfl(cfl) => cfl / stepper.rate,
        };
        Scalars::new(stepper.clock.time, dt, self.blueprint.kernels.precision)
    }
}
