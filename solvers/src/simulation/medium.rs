//! A wave's steps are all of one size, which the fastest cell of its medium decides before the first is taken.

use patchflux_dsl::ReductionKind;

use super::blueprint::Blueprint;
use super::engine::{Engine, Moment};
use super::job::{Pass, Subject};
use super::kernels::{Cells, Supply};
use super::tracer::Tracer;
use crate::digits::shortened;
use crate::time::{CROSSING_RATE, Clock, Flexibility, Pace};
use crate::{Cell, Error, Method};

pub(super) struct Medium {
    survey: Pass,
    /// The pace that was asked for, and the times that its steps must hit.
    pace: Pace,
    times: Vec<f64>,
}

impl Blueprint {
    pub(super) fn plan_medium(&mut self, tracer: &Tracer, pace: Pace, times: &[f64]) -> Result<(), Error> {
        let Method::Stencil(stencil) = &tracer.problem.method else { return Ok(()) };
        let (Some(step), Some(_)) = (&stencil.stable_step, &stencil.wave) else { return Ok(()) };
        let tracer = Tracer { adapts: pace.adapts(), ..*tracer };
        let program = tracer.trace("medium", "coefficients", |trace| {
            trace.reduce(
                CROSSING_RATE,
                ReductionKind::Maximum,
                1.0 / step(&Cell::from_formulas(tracer.problem, trace)),
            );
        })?;
        let call = self.kernels.program(program, Cells::Interior, |name| tracer.store_of(name))?;
        let survey = Pass { jobs: vec![self.on_patches(call, Subject::Nothing)], span: [0.0; 2] };
        self.medium = Some(Medium { survey, pace, times: times.into() });
        Ok(())
    }
}

impl Engine {
    /// Sets the clock by the medium, if there is one.
    pub fn survey_medium(&mut self, moment: Moment) -> Result<(), Error> {
        let Some(Medium { survey, pace, times }) = self.blueprint.medium.take() else { return Ok(()) };
        let mut survey = self.prepare_once(&[survey], 0)?;
        survey.run(|_| moment)?;
        let rate = survey.scalars[0].results[0];
        if !(rate > 0.0 && rate.is_finite()) {
            let message = "the velocity must be above 0 somewhere, and nowhere negative";
            return Err(self.problem.refusal("coefficients.velocity", message));
        }
        let (key, dt) = match pace {
            Pace::Cfl(cfl) => ("time.cfl", cfl / rate),
            Pace::Fixed(dt) => ("time.dt", dt),
        };
        if dt * rate > 1.0 + 1e-6 {
            let [dt, longest] = [dt, 1.0 / rate].map(shortened);
            return Err(self.problem.refusal(key, format!("steps of {dt} are unstable; this medium allows {longest}")));
        }
        self.blueprint.clock = Clock::new(&self.problem, Pace::Fixed(dt), Flexibility::Uniform, &times)?;
        let jobs = self.blueprint.step.iter_mut().flat_map(|pass| &mut pass.jobs);
        let supplies = jobs.flat_map(|job| &mut job.call.parameters).filter(|supply| **supply == Supply::Fastest);
        supplies.for_each(|supply| *supply = Supply::Constant(rate));
        Ok(())
    }
}
