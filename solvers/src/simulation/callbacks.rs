//! A run that pauses for the caller's code.

use super::Simulation;
use crate::time::ROUNDING;
use crate::{Error, Until};

/// Whether a run goes on after a [`Callback`].
///
/// ```
/// # use patchflux::prelude::*;
/// # let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
/// # let mut simulation = problem.on(BackendKind::Reference).build()?;
/// let drained = Callback::every_steps(1, |now| Ok(Flow::stop_if(now.integral("u")? < 0.25)));
/// assert_eq!(simulation.run(Until::time(100.0), [drained])?, Flow::Stop);
/// assert!(simulation.time() < 2.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// It goes on.
    Continue,
    /// It ends, once the other callbacks that are due have been called.
    Stop,
}

impl Flow {
    /// [`Flow::Stop`] if `condition` holds.
    pub fn stop_if(condition: bool) -> Self {
        if condition { Self::Stop } else { Self::Continue }
    }
}

#[derive(Clone, Copy)]
enum Interval {
    Steps(u64),
    Time(f64),
}

type Action<'a> = Box<dyn FnMut(&mut Simulation) -> Result<Flow, Error> + 'a>;

/// Code that [`Simulation::run`] calls between steps. It may read and write fields, and stop the run.
///
/// Intervals count from step 0 and time 0, and there is no call before the first step.
///
/// ```
/// # use patchflux::prelude::*;
/// # let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
/// # let mut simulation = problem.on(BackendKind::Reference).build()?;
/// let mut times = Vec::new();
/// let record = Callback::every_time(0.25, |now| {
///     times.push(now.time());
///     Ok(Flow::Continue)
/// });
/// simulation.run(Until::time(0.8), [record])?;
/// assert_eq!(times, [0.25, 0.5, 0.75]);
/// # Ok::<(), Error>(())
/// ```
pub struct Callback<'a> {
    interval: Interval,
    action: Action<'a>,
}

impl<'a> Callback<'a> {
    /// Calls `action` after each multiple of so many steps. The pauses change no step.
    pub fn every_steps(steps: u64, action: impl FnMut(&mut Simulation) -> Result<Flow, Error> + 'a) -> Self {
        Self { interval: Interval::Steps(steps), action: Box::new(action) }
    }

    /// Calls `action` at each multiple of so much time. Steps are shortened to hit those.
    pub fn every_time(time: f64, action: impl FnMut(&mut Simulation) -> Result<Flow, Error> + 'a) -> Self {
        Self { interval: Interval::Time(time), action: Box::new(action) }
    }
}

impl Interval {
    /// The next multiple. A time that misses one only by rounding counts as on it.
    fn next(self, now: &Simulation) -> Result<Until, Error> {
        let refuse = |message| Err(Error::Input(message));
        match self {
            Self::Steps(0) => refuse("a callback's interval must be at least 1 step, but is 0".into()),
            Self::Steps(steps) => Ok(Until::steps((now.steps() / steps + 1).saturating_mul(steps))),
            Self::Time(time) if !(time > 0.0 && time.is_finite()) => {
                refuse(format!("a callback's interval must be a positive time, but is {time}"))
            }
            Self::Time(time) => match (((now.time() + self.slack(now)) / time).floor() + 1.0) * time {
                next if next > now.time() && next.is_finite() => Ok(Until::time(next)),
                _ => refuse(format!("a callback's interval of {time:?} is lost in rounding at t = {}", now.time())),
            },
        }
    }

    /// How far from a multiple a time may lie and still be it, as 0.3 is three times 0.1.
    fn slack(self, now: &Simulation) -> f64 {
        if let Self::Time(time) = self { ROUNDING * time + 4.0 * f64::EPSILON * now.time() } else { 0.0 }
    }
}

impl Simulation {
    /// Steps to `until`, and calls each callback when it is due, in order. The result is [`Flow::Stop`] if one of them
    /// ended the run. With [`Until::default`], only they do.
    ///
    /// A callback's error ends the run too, and leaves the simulation as it is. See [`Callback`] for an example.
    pub fn run<'a>(&mut self, until: Until, callbacks: impl IntoIterator<Item = Callback<'a>>) -> Result<Flow, Error> {
        until.time.map_or(Ok(()), |time| self.stepper().clock.check_reachable(&self.engine().problem, time))?;
        let callbacks = &mut callbacks.into_iter().collect::<Vec<_>>()[..];
        self.check_sound()?;
        while !self.has_reached(until, 0.0) {
            let dues = callbacks.iter().map(|own| own.interval.next(self)).collect::<Result<Vec<_>, _>>()?;
            // The end wins over a multiple that lies within rounding of it, so that no sliver of a step is left.
            let is_early =
                |time: f64, own: &Callback| until.time.is_none_or(|end| time + own.interval.slack(self) < end);
            let times = dues.iter().zip(&*callbacks).filter_map(|(due, own)| due.time.filter(|&t| is_early(t, own)));
            self.advance_to(Until {
                time: times.chain(until.time).reduce(f64::min),
                steps: dues.iter().filter_map(|due| due.steps).chain(until.steps).min(),
            })?;

            // Decided first, since a callback may take steps itself.
            let is_due = |(own, due): &(&mut Callback, Until)| self.has_reached(*due, own.interval.slack(self));
            let mut flow = Flow::Continue;
            for (callback, _) in callbacks.iter_mut().zip(dues).filter(is_due).collect::<Vec<_>>() {
                flow = Flow::stop_if((callback.action)(self)? == Flow::Stop || flow == Flow::Stop);
            }
            if flow == Flow::Stop {
                return Ok(flow);
            }
        }
        Ok(Flow::Continue)
    }

    pub(super) fn has_reached(&self, until: Until, slack: f64) -> bool {
        until.time.is_some_and(|time| self.time() + slack >= time) || until.steps.is_some_and(|n| self.steps() >= n)
    }
}
