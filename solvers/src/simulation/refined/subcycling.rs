//! The time loop of a refined mesh. Each step of a level is followed by those of the next, which catch up with it.

use std::time::Instant;

use super::links::Routine;
use super::pace::steps_across;
use super::{Fresh, Simulation};
use crate::simulation::careful::{MOST_PARTS, RAMP};
use crate::simulation::engine::Moment;
use crate::time::{Pace, Steps, Until};
use crate::{Error, Flow};

/// Of so many steps of a level, one is timed launch by launch.
const TIMED_ONE_IN: u64 = 64;

impl Simulation {
    pub(in crate::simulation) fn advance_refined(
        &mut self,
        until: Until,
        progress: &mut dyn FnMut(u64, f64) -> Flow,
    ) -> Result<(), Error> {
        self.stepper().check_target(self.engine(), until)?;
        while self.stepper().clock.next(until, 1.0).is_some() {
            self.open_regions(self.base_step());
            self.regrid_if_due(0, self.time())?;
            self.adaptation.outgrown.clone().map_or(Ok(()), Err)?;
            self.fill_all_ghosts()?;
            let clock = self.stepper().clock.clone();
            let rate = if let Pace::Cfl(cfl) = clock.pace { cfl / self.base_step() } else { 1.0 };
            let base = &mut self.levels[0];
            let Some(mut steps) = base.stepper.next_steps(&base.engine, until, rate)? else { break };
            if steps.count > 0 {
                let ramps = base.stepper.ramps(&base.engine, rate, steps.dt);
                self.adaptation.is_in_step = true;
                let dt =
                    self.cross(0, Moment { start: clock.time, end: clock.time_after(steps, 1), dt: steps.dt }, ramps)?;
                self.adaptation.is_in_step = false;
                steps = if dt < steps.dt { Steps::shortened_to(dt) } else { steps };
            }
            self.levels[0].stepper.clock.advance(steps, steps.count.min(1));
            self.keep_time();
            self.fill_all_ghosts()?;
            self.record_levels(steps.dt)?;
            let base = &self.levels[0];
            self.watch.iter_mut().try_for_each(|watch| watch.between_steps(&base.engine, &base.stepper))?;
            if progress(self.steps(), self.time()) == Flow::Stop {
                break;
            }
        }
        Ok(())
    }

    /// Between base steps, all levels have the base's time and count.
    pub(super) fn keep_time(&mut self) {
        let now = (self.steps(), self.time());
        self.levels.iter_mut().for_each(|level| (level.stepper.clock.steps, level.stepper.clock.time) = now);
    }

    /// Takes a level and all finer ones through `span`, in as many steps as that needs, and gives the time that has passed.
    /// A base step that adapts may come out shorter. One that `ramps` is made of parts that double.
    fn cross(&mut self, level: usize, span: Moment, ramps: bool) -> Result<f64, Error> {
        let may_end_early = level == 0 && self.stepper().clock.pace.adapts();
        let mut parts_left = if ramps { MOST_PARTS } else { 1 };
        // What is left is counted apart from the time, so that the steps add up to the parent's however late it is.
        let (mut time, mut left, mut cap, mut halved) = (span.start, span.dt, f64::INFINITY, 0);
        while left > 0.0 {
            if level > 0 || time > span.start {
                self.regrid_if_due(level, time)?;
            }
            self.fill_ghosts(level, time)?;
            if self.exists(level + 1) {
                self.fill_window_starts(level + 1, time)?;
            }
            let ramp = if ramps { (span.dt - left).max(span.dt / f64::from(1 << RAMP)) } else { f64::INFINITY };
            let steps = steps_across(left, self.longest_step(level).min(cap).min(ramp));
            let dt = left / steps;
            let moment = Moment { start: time, end: if steps == 1.0 { span.end } else { time + dt }, dt };
            if let Some(shorter) = self.try_level(level, moment, halved)? {
                (cap, halved) = shorter;
                continue;
            }
            if cap.is_finite() && halved == 0 {
                self.levels[level].stepper.limit_growth(dt);
            }
            self.perform(level, Routine::Deduct, time)?;
            if self.exists(level + 1) {
                self.perform(level + 1, Routine::Charge, time)?;
                self.levels[level + 1].stepper.within = [moment.start, moment.end];
                self.cross(level + 1, moment, false)?;
                self.hand_down(level + 1, moment.end, true)?;
            }
            parts_left = parts_left.saturating_sub(1);
            if may_end_early && parts_left == 0 && steps > 1.0 {
                return Ok(if ramps { moment.end - span.start } else { dt });
            }
            (time, left, cap, halved) = (moment.end, left - dt, 2.0 * cap, 0);
        }
        Ok(span.dt)
    }

    /// Takes one step of one level, or else gives a shorter size to try and how often it has been halved by then.
    fn try_level(&mut self, level: usize, moment: Moment, halved: u32) -> Result<Option<(f64, u32)>, Error> {
        let has_stages = self.engine().blueprint.step.len() > 1;
        if level > 0 && has_stages {
            self.fill_window_ends(level)?;
        }
        // A finer level that takes this step in one never sees its result's ghosts before it changes that result.
        let is_matched = self.exists(level + 1) && steps_across(moment.dt, self.longest_step(level + 1)) == 1.0;
        let leaves_ghosts = is_matched && !has_stages && !self.engine().problem.has_bed();
        // The features that the next level follows move with the waves there.
        let crossed = match self.stepper().clock.pace {
            Pace::Cfl(cfl) if self.exists(level + 1) => 0.5 * cfl * moment.dt / self.longest_step(level + 1),
            Pace::Cfl(cfl) => cfl * moment.dt / self.longest_step(level),
            Pace::Fixed(_) => 1.0,
        };
        let (started, aside) = (Instant::now(), self.seconds_aside());
        let own = &mut self.levels[level];
        own.stepper.leaves_ghosts = leaves_ghosts;
        own.stepper.profile = (!leaves_ghosts && own.steps.is_multiple_of(TIMED_ONE_IN)).then(Vec::new);
        let shorter = own.stepper.try_step(&mut own.engine, moment, halved, false)?;
        if let Some(profile) = own.stepper.profile.take() {
            let seconds = |of_stages: bool| -> f64 {
                profile.iter().filter(|timed| timed.is_stage || !of_stages).map(|timed| timed.seconds).sum()
            };
            own.kernel_share = Some(seconds(true) / seconds(false)).filter(|share| share.is_finite()).unwrap_or(1.0);
            own.stepper.forget_sequences();
        }
        if shorter.is_none() {
            (own.steps, own.fresh) = (
                own.steps + u64::from(!leaves_ghosts),
                Fresh { copies: !leaves_ghosts, fringe: false, boundaries: false, ..own.fresh },
            );
            self.adaptation.cell_updates += own.cover().cell_count() as u64;
            self.note_travel(level, crossed);
        }
        let seconds = started.elapsed().as_secs_f64() - (self.seconds_aside() - aside);
        self.adaptation.kernel_seconds +=
            if leaves_ghosts { seconds } else { self.levels[level].kernel_share * seconds };
        Ok(shorter)
    }

    /// The time so far in compiling and in communication, which are reported on their own.
    pub(super) fn seconds_aside(&self) -> f64 {
        self.compile_seconds() + self.ranks().communication().seconds
    }
}
