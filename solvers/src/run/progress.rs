//! The progress bar, which shows only when standard error is a terminal.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::digits::brief;
use crate::{Simulation, Until};

const LENGTH: u64 = 1_000_000;
const REFRESH: Duration = Duration::from_millis(100);

pub(super) struct Progress {
    bar: ProgressBar,
    end: Until,
    /// The cells that a step advances, unless that changes.
    cells: Option<f64>,
    /// The steps that were taken before the run resumed.
    earlier_steps: u64,
    started: Instant,
    next_refresh: Duration,
}

impl Progress {
    pub fn new(end: Until, simulation: &Simulation) -> Self {
        let style = ProgressStyle::with_template("{bar:24.cyan/blue} {percent:>3}%, {eta} left, {wide_msg}")
            .expect("the template is valid");
        let bar = if simulation.ranks().is_first() { ProgressBar::new(LENGTH) } else { ProgressBar::hidden() };
        let (cells, earlier_steps) =
            ((!simulation.is_refined()).then(|| simulation.mesh().cell_count() as f64), simulation.steps());
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, end, cells, earlier_steps, started: Instant::now(), next_refresh: REFRESH }
    }

    pub fn update(&mut self, steps: u64, time: f64, now: Instant) {
        let elapsed = now - self.started;
        if elapsed < self.next_refresh {
            return;
        }
        let is_first = std::mem::replace(&mut self.next_refresh, elapsed + REFRESH) == REFRESH;
        let by_time = self.end.time.map_or(0.0, |end| time / end);
        let by_steps = self.end.steps.map_or(0.0, |end| steps as f64 / end as f64);
        let rate = self.cells.map(|cells| cells * (steps - self.earlier_steps) as f64 / elapsed.as_secs_f64() / 1e6);
        let pace = rate.map_or(format!("step {steps}"), |rate| format!("{rate:.1} M cells/s"));
        self.bar.set_message(format!("{pace}, t = {}", brief(time)));
        self.bar.set_position((by_time.max(by_steps) * LENGTH as f64) as u64);
        if is_first {
            // What an earlier run did says nothing of the speed.
            self.bar.reset_eta();
        }
    }
}
