//! What is needed to evaluate formulas on the host, at a few cells of a running problem.

use patchflux_dsl::{Offset, Precision, Trace};

use super::Simulation;
use super::engine::Engine;
use super::stepping::Stepper;
use crate::cell::{EPSILON, STEP};
use crate::data::{Series, SeriesScalar};
use crate::mesh::padded;
use crate::time::Pace;
use crate::{Cell, Mesh, Problem};

/// The scalars that a program is supplied with between steps.
#[derive(Clone, Copy)]
pub(crate) struct Scalars {
    pub time: f64,
    pub dt: f64,
    pub epsilon: f64,
}

impl Scalars {
    pub fn new(time: f64, dt: f64, precision: Precision) -> Self {
        Self { time, dt, epsilon: if precision == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON } }
    }

    pub fn get(self, name: &str, series: &[(String, Series)]) -> Option<f64> {
        Some(match name {
            EPSILON => self.epsilon,
            STEP => self.dt,
            _ => SeriesScalar::named(name).map_or(self.time, |scalar| scalar.value(series, [self.time; 2])),
        })
    }
}

impl<'a> Cell<'a> {
    /// A cell whose coefficients are their formulas, so that it reads no array but that of the rasters.
    pub(crate) fn from_formulas(problem: &'a Problem, trace: &'a Trace) -> Self {
        Self::without_coefficients(problem, trace).with_rasters().with_coefficient_formulas()
    }

    /// The same place, with the coefficients' formulas there.
    pub(crate) fn with_coefficient_formulas(&self) -> Self {
        let bare = self.with_coefficients(Vec::new());
        self.with_coefficients(self.problem().coefficients.iter().map(|(_, formula)| formula(&bare)).collect())
    }
}

impl Mesh {
    /// The cell with this `number`, counted with x fastest.
    pub(crate) fn cell_numbered(&self, number: usize) -> Offset {
        let [width, height, _] = padded(self.cells());
        Offset([number % width, number / width % height, number / width / height].map(|index| index as i32))
    }
}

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
        self.levels[0].stepper.timed_steps *= factor;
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
