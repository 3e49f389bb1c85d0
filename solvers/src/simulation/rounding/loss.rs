//! What a step loses of one variable's change, and for how long such losses add up.

use patchflux_dsl::Offset;

use super::trial::{Line, Means, Trial};
use crate::Error;
use crate::digits::brief;

/// The share of a step's change, and of a variable's range, that may be lost.
pub(super) const TOLERANCE: f64 = 0.005;
/// The cells in a line. The longer ones tell a smaller change from noise, if it is smooth enough.
pub(super) const LINE_CELLS: [usize; 3] = [16, 64, 256];

/// The gap between numbers of `f32` near `value`.
pub(super) fn spacing(value: f64) -> f64 {
    let magnitude = (value as f32).abs();
    f64::from(magnitude.next_up() - magnitude)
}

/// A step along some short lines of one level.
pub(super) struct Look<'a> {
    trial: Trial<'a>,
    centres: Vec<Offset>,
    /// Each line, with each variable's means along it.
    lines: Vec<(Line, Vec<Means>)>,
}

/// What becomes of one variable's change.
#[derive(Clone, Copy)]
pub(super) struct Loss {
    /// The part of it that is lost, over all lines.
    pub share: f64,
    /// Those of the line where it is largest. The rest is for that line too.
    pub means: Means,
    /// The steps in which the equations undo a disturbance as long as the domain, or carry it across.
    pub lifetime: f64,
}

impl<'a> Look<'a> {
    pub fn new(trial: Trial<'a>, seed: u64) -> Result<Self, Error> {
        let mut look = Self { centres: trial.centres(seed)?, trial, lines: Vec::new() };
        look.lines = look.lines_of(LINE_CELLS[0])?;
        Ok(look)
    }

    fn lines_of(&self, cells: usize) -> Result<Vec<(Line, Vec<Means>)>, Error> {
        let lines = self.trial.lines(&self.centres, cells)?.into_iter().map(|line| (self.trial.means(&line), line));
        Ok(lines.map(|(means, line)| (line, means)).collect())
    }

    /// A variable's loss, unless that is tolerable. Each variable is disturbed by its entry of `sizes`.
    pub fn loss(&self, variable: usize, sizes: &[f64]) -> Option<Loss> {
        let sum = |term: fn(Means) -> f64| self.lines.iter().map(|(_, all)| term(all[variable])).sum::<f64>();
        // Errors of rounding that have nothing to do with the changes drop out of this.
        let share = (sum(|own| own.loss * own.change) / sum(|own| own.change * own.change)).abs();
        let (line, means) = busiest(&self.lines, variable).filter(|_| share >= TOLERANCE)?;
        let responses = self.trial.responses(line, sizes);
        let rates =
            (0..means.len()).map(|other| (responses[other][variable] * responses[variable][other]).abs().sqrt());
        Some(Loss { share, means: means[variable], lifetime: 1.0 / rates.fold(0.0, f64::max) })
    }

    /// For each variable, the height of the wave in it that another variable's size stands for, as a discharge stands
    /// for a rise of the surface. It is 0 if no two variables make a wave.
    pub fn wave_heights(&self, sizes: &[f64]) -> Vec<f64> {
        let mut heights = vec![0.0; sizes.len()];
        for other in 0..sizes.len() {
            let size = |(_, means): &&(Line, Vec<Means>)| means[other].value.abs();
            let Some(largest) = self.lines.iter().max_by(|a, b| size(a).total_cmp(&size(b))) else { break };
            let responses = self.trial.responses(&largest.0, sizes);
            for (variable, height) in heights.iter_mut().enumerate().filter(|(variable, _)| *variable != other) {
                let impedance = (responses[variable][other] / responses[other][variable]).abs().sqrt();
                *height = if impedance.is_normal() { f64::max(*height, size(&largest) / impedance) } else { *height };
            }
        }
        heights
    }

    /// A variable's largest mean change along lines of these `lengths`, less what its earlier rounding could explain.
    pub fn smooth_change(&self, variable: usize, lengths: &[usize]) -> Result<f64, Error> {
        let mut largest = 0.0_f64;
        for &cells in lengths {
            let longer = (cells != LINE_CELLS[0]).then(|| self.lines_of(cells)).transpose()?;
            let Some((line, means)) = busiest(longer.as_ref().unwrap_or(&self.lines), variable) else { break };
            let Means { value, change, .. } = means[variable];
            largest = largest.max(change.abs() - self.trial.noise(line, variable, change, 0.5 * spacing(value)));
            if largest > 0.5 * change.abs() {
                break;
            }
        }
        Ok(largest)
    }
}

/// The line along which a variable changes most.
fn busiest(lines: &[(Line, Vec<Means>)], variable: usize) -> Option<&(Line, Vec<Means>)> {
    lines.iter().max_by(|(_, a), (_, b)| a[variable].change.abs().total_cmp(&b[variable].change.abs()))
}

impl Loss {
    /// What to say of it, for a variable with this `name`.
    pub fn warning(&self, name: &str) -> String {
        let Means { value, change, .. } = self.means;
        format!(
            "the changes to `{name}` are being lost to rounding: a step changes it by about {:.1e}, but in f32 the \
             numbers near {} lie {:.1e} apart; use f64",
            change.abs(),
            brief(value),
            spacing(value),
        )
    }
}
