//! A wave's steps are all of one size, which its medium and its frequencies decide before the first is taken.

use patchflux_dsl::{Program, ReductionKind};

use super::blueprint::Blueprint;
use super::engine::{Engine, Moment};
use super::job::{Pass, Subject};
use super::kernels::{Cells, Supply};
use super::tracer::Tracer;
use crate::digits::shortened;
use crate::time::{CROSSING_RATE, Clock, Flexibility, Leapfrog, Pace};
use crate::{Cell, Error, Method};

pub(super) struct Medium {
    survey: Pass,
    /// What finds the initial state's wavenumber, unless that state is zero or the step is given.
    spectrum: Option<Pass>,
    /// The pace that was asked for, and the times that its steps must hit.
    pace: Pace,
    times: Vec<f64>,
}

impl Blueprint {
    pub(super) fn plan_medium(
        &mut self,
        tracer: &Tracer,
        spectrum: Option<Program>,
        pace: Pace,
        times: &[f64],
    ) -> Result<(), Error> {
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
        let mut planned = |program: Program| {
            let call = self.kernels.program(program, Cells::Interior, |name| tracer.store_of(name))?;
            Ok::<_, Error>(Pass { jobs: vec![self.on_patches(call, Subject::Nothing)], span: [0.0; 2] })
        };
        let (survey, spectrum) = (planned(program)?, spectrum.map(planned).transpose()?);
        self.medium = Some(Medium { survey, spectrum, pace, times: times.into() });
        Ok(())
    }
}

impl Engine {
    /// Sets the clock by the medium, if there is one.
    pub fn survey_medium(&mut self, moment: Moment) -> Result<(), Error> {
        let Some(Medium { survey, spectrum, pace, times }) = self.blueprint.medium.take() else { return Ok(()) };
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
        let mut frequency = 0.0;
        if let Some(spectrum) = spectrum {
            let mut spectrum = self.prepare_once(&[spectrum], 0)?;
            spectrum.run(|_| Moment { dt, ..moment })?;
            frequency = Leapfrog::frequency(&spectrum.scalars[0].results);
        }
        if pace.adapts() && self.problem.leapfrog.is_none() {
            let end = times.iter().copied().fold(0.0, f64::max);
            self.problem.leapfrog = Some(Leapfrog::new(&self.problem, rate, frequency, end)?);
        }
        let dt = dt * self.problem.leapfrog.filter(|_| pace.adapts()).map_or(1.0, |own| own.share);
        self.blueprint.clock = Clock::new(&self.problem, Pace::Fixed(dt), Flexibility::Uniform, &times)?;
        let jobs = self.blueprint.step.iter_mut().flat_map(|pass| &mut pass.jobs);
        let supplies = jobs.flat_map(|job| &mut job.call.parameters).filter(|supply| **supply == Supply::Fastest);
        supplies.for_each(|supply| *supply = Supply::Constant(rate));
        Ok(())
    }
}
