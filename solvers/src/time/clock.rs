//! The time, and the size of each step.

use patchflux_dsl::Program;

use super::Flexibility;
use crate::cell::Cell;
use crate::digits::shortened;
use crate::{Error, Problem, StepSize};

/// A step that misses a target by less than this share of itself reaches it, so that no sliver is left.
pub(crate) const ROUNDING: f64 = 1e-9;

/// Where stepping stops: at a time, at a total number of steps, or at whichever comes first.
///
/// ```
/// # use patchflux::prelude::*;
/// # let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |_| 1.0.into());
/// let mut simulation = problem.dt(0.125).on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::steps(2))?;
/// simulation.advance_to(Until::time(0.3))?;
/// assert_eq!((simulation.steps(), simulation.time()), (3, 0.3));
/// simulation.advance_to(Until { time: Some(100.0), steps: Some(5) })?;
/// assert_eq!(simulation.steps(), 5);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Until {
    /// The time, which is hit exactly.
    pub time: Option<f64>,
    /// The number of steps since the start.
    pub steps: Option<u64>,
}

impl Until {
    /// Until a time.
    pub fn time(time: f64) -> Self {
        Self { time: Some(time), steps: None }
    }

    /// Until a total number of steps.
    pub fn steps(steps: u64) -> Self {
        Self { time: None, steps: Some(steps) }
    }

    pub(crate) fn check_bounded(self) -> Result<(), Error> {
        match self == Self::default() {
            true => Err(Error::Input("stepping needs a time or a number of steps to stop at".into())),
            false => Ok(()),
        }
    }
}

/// How long steps are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pace {
    Fixed(f64),
    Cfl(f64),
}

impl Pace {
    pub fn of(problem: &Problem) -> Result<Self, Error> {
        let positive = |key: &str, value: f64| match value.is_finite() && value > 0.0 {
            true => Ok(value),
            false => Err(problem.refusal(&format!("time.{key}"), format!("`{key}` must be positive, but is {value}"))),
        };
        match (&problem.step, &problem.method) {
            (StepSize::Default, method) => Ok(method.default_cfl().map_or(Self::Fixed(1.0), Self::Cfl)),
            (StepSize::Cfl(cfl), method) if method.default_cfl().is_some() => positive("cfl", *cfl).map(Self::Cfl),
            (StepSize::Cfl(_), _) => {
                Err(problem.refusal("time.cfl", "a stencil has no wave speed for `cfl` to go by; set `dt`"))
            }
            (StepSize::Fixed(formula), _) => {
                let program = Program::trace_in(problem.mesh.dimensions(), "dt", |trace| {
                    trace.output("dt", formula(&Cell::without_coefficients(problem, trace)));
                })?;
                let varies = || problem.refusal("time.dt", "`dt` may depend on spacings and parameters only");
                let value =
                    program.roots().next().and_then(|root| program.evaluate(root, |_| None)).ok_or_else(varies)?;
                positive("dt", value).map(Self::Fixed)
            }
        }
    }

    pub fn adapts(self) -> bool {
        matches!(self, Self::Cfl(_))
    }
}

/// The number of steps of `dt` in `span`, if it is whole.
fn whole_steps(span: f64, dt: f64) -> Option<f64> {
    let count = (span / dt).round();
    ((span - count * dt).abs() <= ROUNDING * dt + 4.0 * f64::EPSILON * span.abs()).then_some(count)
}

/// The longest step, from `dt` down to half of it, of which each of `times` is a whole number.
fn common_step(dt: f64, times: &[f64]) -> Option<f64> {
    /// Bounds the search. Times that are typed in decimal need far fewer.
    const CANDIDATES: usize = 10_000;
    let hits_all = |&step: &f64| times.iter().all(|&time| whole_steps(time, step).is_some());
    let first = times.iter().copied().filter(|&time| time > 0.0).reduce(f64::min).unwrap_or(dt);
    let shorter = (0..CANDIDATES).map(|more| first / ((first / dt).ceil() + more as f64));
    [dt].into_iter().chain(shorter.take_while(|&step| step >= dt / 2.0)).find(hits_all)
}

/// Counts steps and time.
#[derive(Clone, Debug)]
pub(crate) struct Clock {
    pub pace: Pace,
    pub time: f64,
    pub steps: u64,
    flexibility: Flexibility,
    /// The time and the step from which fixed steps are counted, since adding them up would drift.
    pub anchor: (f64, u64),
}

/// The next steps, all of one size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Steps {
    pub dt: f64,
    pub count: u64,
    /// The time after them, if that is a target.
    lands_on: Option<f64>,
}

impl Steps {
    /// One step that is shorter than these.
    pub fn shortened_to(dt: f64) -> Self {
        Self::one(dt, None)
    }

    /// One step, which may end on a target.
    pub fn one(dt: f64, lands_on: Option<f64>) -> Self {
        Self { dt, count: 1, lands_on }
    }
}

impl Clock {
    /// A clock at zero. Steps that must all be of one size shrink to hit `times`.
    pub fn new(problem: &Problem, mut pace: Pace, flexibility: Flexibility, times: &[f64]) -> Result<Self, Error> {
        if let (Pace::Fixed(dt), Flexibility::Uniform) = (&mut pace, flexibility) {
            *dt = common_step(*dt, times).unwrap_or(*dt);
        }
        let clock = Self { pace, time: 0.0, steps: 0, flexibility, anchor: (0.0, 0) };
        times.iter().try_for_each(|&time| clock.check_reachable(problem, time))?;
        Ok(clock)
    }

    pub fn check_reachable(&self, problem: &Problem, time: f64) -> Result<(), Error> {
        match self.pace {
            _ if !time.is_finite() => Err(problem.refusal("time", format!("cannot step to the time {time}"))),
            Pace::Fixed(dt) if self.flexibility != Flexibility::Any && whole_steps(time, dt).is_none() => {
                let [before, after] = [f64::floor, f64::ceil].map(|round| shortened(round(time / dt) * dt));
                let reason = match self.flexibility {
                    Flexibility::Rigid => "an update without `dt` cannot take a shorter one",
                    _ => "an update with an older time level, or with `dt` in a coefficient, needs equal steps",
                };
                let message = format!(
                    "the output or end time {time} is no whole number of steps of {}, and {reason}; \
                     the nearest times are {before} and {after}",
                    shortened(dt)
                );
                Err(problem.refusal("time.dt", message))
            }
            _ => Ok(()),
        }
    }

    /// The steps that can be taken towards `until` without looking at the state again, if any are left.
    /// `rate` is the largest crossing rate.
    pub fn next(&self, until: Until, rate: f64) -> Option<Steps> {
        let steps_left = until.steps.map_or(u64::MAX, |steps| steps.saturating_sub(self.steps));
        let time_left = until.time.map_or(f64::INFINITY, |time| time - self.time);
        if steps_left == 0 || time_left <= 0.0 {
            return None;
        }
        let last = Steps { dt: time_left, count: 1, lands_on: until.time };
        Some(match self.pace {
            Pace::Cfl(cfl) if time_left <= cfl / rate * (1.0 + ROUNDING) => last,
            Pace::Cfl(cfl) => Steps::shortened_to(cfl / rate),
            Pace::Fixed(dt) => {
                let (since, taken) = (self.anchor.0, (self.steps - self.anchor.1) as f64);
                let whole =
                    until.time.and_then(|time| whole_steps(time - since, dt)).map(|count| (count - taken) as u64);
                match whole.filter(|&count| count > 0 || self.flexibility != Flexibility::Any) {
                    Some(count) if count <= steps_left => Steps { dt, count, lands_on: until.time },
                    None if time_left < dt => last,
                    _ => Steps { dt, count: steps_left.min((time_left / dt) as u64).max(1), lands_on: None },
                }
            }
        })
    }

    /// The time after the first `taken` of `steps`.
    pub fn time_after(&self, steps: Steps, taken: u64) -> f64 {
        match steps.lands_on {
            Some(time) if taken == steps.count => time,
            _ if taken == 0 => self.time,
            _ if self.pace == Pace::Fixed(steps.dt) => {
                self.anchor.0 + (self.steps - self.anchor.1 + taken) as f64 * steps.dt
            }
            _ => self.time + steps.dt,
        }
    }

    /// Counts the first `taken` of `steps`.
    pub fn advance(&mut self, steps: Steps, taken: u64) {
        self.time = self.time_after(steps, taken);
        self.steps += taken;
        if self.pace != Pace::Fixed(steps.dt) {
            self.anchor = (self.time, self.steps);
        }
    }
}
