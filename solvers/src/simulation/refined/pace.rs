//! The size of each level's steps.
//!
//! A level takes as few steps as its own waves allow. Where those are slower than on the level below, as near a shore
//! or round a blast's hot centre, that may be one for each of its parent's.

use super::Simulation;
use crate::time::{Pace, ROUNDING};

/// A base step leaves the finer levels' waves this much room to speed up before they need one more step.
const MARGIN: f64 = 0.97;

/// The number of equal steps, of at most `longest`, that cross `span`.
pub(super) fn steps_across(span: f64, longest: f64) -> f64 {
    (span / longest - ROUNDING).ceil().max(1.0)
}

/// The cell updates for `span`, on levels with these longest steps and cells.
fn cost(levels: &[(f64, f64)], span: f64) -> f64 {
    let Some((&(longest, cells), finer)) = levels.split_first() else { return 0.0 };
    let steps = steps_across(span, longest);
    steps * (cells + cost(finer, span / steps))
}

/// The base step that costs least for its length.
fn cheapest(levels: &[(f64, f64)]) -> f64 {
    let longest = levels[0].0;
    let fitting =
        (1..levels.len()).flat_map(|level| (0..=level).map(move |n| MARGIN * levels[level].0 * (1 << n) as f64));
    let rated = [longest].into_iter().chain(fitting.filter(|&dt| dt < longest)).map(|dt| (cost(levels, dt) / dt, dt));
    rated.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(longest, |(_, dt)| dt)
}

impl Simulation {
    /// The longest step on `level`. No wave on a finer one may cross more of this level's cells than its own waves do.
    pub(super) fn longest_step(&self, level: usize) -> f64 {
        let stepper = &self.levels[level].stepper;
        let ratio = if self.refinement().subcycles { 2.0 } else { 1.0 };
        match stepper.clock.pace {
            Pace::Fixed(dt) => dt,
            Pace::Cfl(cfl) if self.exists(level + 1) => {
                f64::min(cfl / stepper.rate, ratio * self.longest_step(level + 1))
            }
            Pace::Cfl(cfl) => cfl / stepper.rate,
        }
    }

    /// The next whole step of the base level. It is infinite if it adapts and no wave moves.
    pub(super) fn base_step(&self) -> f64 {
        let longest = self.longest_step(0);
        if !(longest.is_finite() && self.refinement().subcycles && self.stepper().clock.pace.adapts()) {
            return longest;
        }
        let existing = (0..self.levels.len()).take_while(|&level| self.exists(level));
        let sized = |level: usize| (self.longest_step(level), self.levels[level].cover().cell_count() as f64);
        cheapest(&existing.map(sized).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_step_shrinks_only_to_spare_a_larger_level_a_step() {
        assert_eq!(cheapest(&[(1.0, 100.0), (0.9, 1000.0)]), MARGIN * 0.9);
        assert_eq!(cheapest(&[(1.0, 1000.0), (0.9, 10.0)]), 1.0);
        assert_eq!(cheapest(&[(1.0, 100.0), (0.5, 1000.0), (0.25, 5000.0)]), 1.0);
        assert_eq!(cost(&[(1.0, 100.0), (0.5, 1000.0), (0.6, 5000.0)], 1.0), 100.0 + 2.0 * 1000.0 + 2.0 * 5000.0);
    }
}
