//! Finds out whether a run in `f32` is losing its steps' changes to rounding.
//!
//! A look works out a step in `f64` for a few cells, and sees what share of its changes rounding takes away. That alone
//! is no fault, since it happens in every steady state. So the losses are added up over the steps, though for no longer
//! than the equations take to undo a disturbance, and the sum is compared with how much the variable varies.
//!
//! Where a coefficient gives a variable most of its range, as a bed does a depth, that would miss a low wave on top. Its
//! height is then found from the other variables.

mod loss;
mod trial;

use patchflux_dsl::{AXIS_NAMES, Precision};

use self::loss::{LINE_CELLS, Look, Loss, TOLERANCE, spacing};
use self::trial::{HostStage, Trial};
use super::refined::Level;
use super::{Simulation, Statistics};
use crate::cell::{NEXT_TIME, TIME};
use crate::digits::brief;
use crate::{Error, Method};

/// In spacings of a variable's values, the height below which rounding spoils a tenth or more of a wave.
const LOW_WAVE: f64 = 100.0;
/// In spacings of a variable's values: the least loss that counts.
const LEAST_LOSS: f64 = 4.0;
/// The same if the variable's range has arisen in the run, and so may be only noise.
const LEAST_LOSS_BESIDE_NOISE: f64 = 256.0;
/// The step of the first look. Every length of sweep divides it.
const FIRST_LOOK: u64 = 48;
/// So many cells from 0, or steps, `f32` has positions or times to a five-hundredth of one.
const FARTHEST: f64 = 16384.0;

/// Tells when a run in `f32` loses so much of its steps' changes to rounding that it needs `f64`.
///
/// [`run`](crate::run::run) has one. A program that steps a [`Simulation`] itself makes one before the first step, and
/// lets it look now and then: best at doubling numbers of steps, and at the end. Looking changes no bit.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::RoundingWatch;
///
/// // Numbers near 300 lie 3e-5 apart in `f32`, so this never warms.
/// let warming = Stencil::new(["u"], |cell, [u]| [u + 1e-5 * cell.dt()]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[4])?, warming, |_| Expr::from(300.0));
/// let mut simulation = problem.dt(1.0).on(BackendKind::Reference).precision(Precision::F32).build()?;
/// let mut watch = RoundingWatch::new(&simulation)?;
/// simulation.advance_to(Until::steps(1000))?;
/// assert!(watch.look(&simulation)?.is_some_and(|warning| warning.contains("f64")));
/// # Ok::<(), Error>(())
/// ```
pub struct RoundingWatch {
    /// For each evolved variable. There is none in `f64`, or once a warning has been given.
    variables: Vec<Variable>,
    /// For each level that has been looked at.
    stages: Vec<Option<HostStage>>,
    /// The step of the last look.
    looked_at: u64,
}

#[derive(Clone, Copy, Default)]
struct Variable {
    /// Its least and its greatest value so far, unless it is only an older copy of another.
    range: Option<[f64; 2]>,
    first_width: f64,
    /// The error that rounding is estimated to have caused.
    lost: f64,
    /// The height of its highest wave so far.
    highest_wave: f64,
    /// What a step has lost of a wave that stood out from the noise.
    wave_loss: Option<Loss>,
}

impl Variable {
    fn width(&self) -> f64 {
        self.range.map_or(0.0, |[least, greatest]| greatest - least)
    }

    fn magnitude(&self) -> f64 {
        self.range.map_or(0.0, |[least, greatest]| greatest.max(-least))
    }

    /// The loss that is worth a warning.
    fn allowance(&self) -> f64 {
        let least = if 2.0 * self.first_width >= self.width() { LEAST_LOSS } else { LEAST_LOSS_BESIDE_NOISE };
        f64::max(TOLERANCE * self.width(), least * spacing(self.magnitude()))
    }

    /// Whether it has had no wave yet that is high enough for `f32`.
    fn has_only_low_waves(&self) -> bool {
        self.highest_wave < LOW_WAVE * spacing(self.magnitude())
    }

    /// Whether so many `steps` could lose that much, if each lost all that it can.
    fn is_at_risk(&self, steps: f64) -> bool {
        self.magnitude() > 0.0 && 0.5 * spacing(self.magnitude()) * steps > self.allowance()
    }
}

impl RoundingWatch {
    /// A watch that starts from the simulation's current state.
    pub fn new(simulation: &Simulation) -> Result<Self, Error> {
        let mut watch = Self { variables: Vec::new(), stages: Vec::new(), looked_at: simulation.steps() };
        if simulation.precision() == Precision::F32 {
            watch.variables = vec![Variable::default(); simulation.solved_problem().evolved_names().len()];
            watch.note(simulation, &simulation.statistics()?);
            watch.variables.iter_mut().for_each(|variable| variable.first_width = variable.width());
        }
        Ok(watch)
    }

    /// Looks at the current state, and gives a warning the first time that one is due. All ranks must call it together.
    pub fn look(&mut self, simulation: &Simulation) -> Result<Option<String>, Error> {
        match self.is_active() {
            true => self.look_if_due(simulation, &simulation.statistics()?, true),
            false => Ok(None),
        }
    }

    /// Whether it may still give a warning.
    pub(crate) fn is_active(&self) -> bool {
        !self.variables.is_empty()
    }

    fn next_look(&self) -> u64 {
        self.looked_at.saturating_mul(2).max(FIRST_LOOK)
    }

    /// The step of its next look, if that is before so many `steps`, and something that was given at the start could be
    /// lost by then. A device, which has to copy its state for a look, gets only one.
    pub(crate) fn wanted_look(&self, simulation: &Simulation, steps: u64) -> Option<u64> {
        let is_at_risk =
            |own: &Variable| own.first_width > 0.0 && (may_hide_wave(simulation, own) || own.is_at_risk(steps as f64));
        let next = if simulation.device().is_some() { 2 * FIRST_LOOK } else { self.next_look() };
        (self.looked_at < next && next < steps && self.variables.iter().any(is_at_risk)).then_some(next)
    }

    /// Takes in the `statistics` of the current state. It looks if the steps have doubled, or if this may be the
    /// last state.
    pub(crate) fn look_if_due(
        &mut self,
        simulation: &Simulation,
        statistics: &[Statistics],
        is_last: bool,
    ) -> Result<Option<String>, Error> {
        self.note(simulation, statistics);
        let (steps, mut warning) = (simulation.steps(), simulation.lack_of_f64());
        if warning.is_none() && steps > self.looked_at && (is_last || steps >= self.next_look()) {
            let finest_steps = steps as f64 * f64::from(1 << (simulation.levels.len() - 1));
            if self.variables.iter().any(|own| own.is_at_risk(finest_steps) || may_hide_wave(simulation, own)) {
                warning = self.weigh_losses(simulation)?;
            }
            self.looked_at = steps;
        }
        // Only at the end is it known that a wave has stayed low.
        if warning.is_none() && is_last {
            let mut named = self.variables.iter().zip(simulation.solved_problem().evolved_names());
            warning =
                named.find_map(|(own, name)| Some(own.wave_loss.filter(|_| own.has_only_low_waves())?.warning(&name)));
        }
        if warning.is_some() {
            self.variables.clear();
        }
        Ok(warning)
    }

    fn note(&mut self, simulation: &Simulation, statistics: &[Statistics]) {
        for Statistics { name, min, max, .. } in statistics {
            if let Some(own) =
                simulation.solved_problem().evolved_place(name).and_then(|own| self.variables.get_mut(own))
            {
                own.range = Some(own.range.map_or([*min, *max], |[least, most]| [least.min(*min), most.max(*max)]));
            }
        }
    }

    /// Adds what has been lost since the last look, on the level that loses most.
    fn weigh_losses(&mut self, simulation: &Simulation) -> Result<Option<String>, Error> {
        let (before, steps) = (self.variables.clone(), simulation.steps());
        let span = (steps - self.looked_at) as f64 * simulation.scalars().dt;
        let sizes: Vec<f64> = before.iter().map(|own| 1e-3 * own.width().max(1e-4 * own.magnitude())).collect();
        let levels = simulation.levels.iter().take_while(|level| level.engine.blueprint.cover.cell_count() > 0);
        for (number, Level { engine, stepper, .. }) in levels.enumerate() {
            if number == self.stages.len() {
                self.stages.push(HostStage::of(engine)?);
            }
            let scalars = engine.scalars(stepper);
            let Some(stage) = self.stages[number].as_ref().filter(|_| scalars.dt.is_finite()) else { continue };
            let look = Look::new(Trial { engine, stage, scalars }, steps)?;
            let has_background = before.iter().any(|own| may_hide_wave(simulation, own));
            let heights = if has_background { look.wave_heights(&sizes) } else { vec![0.0; sizes.len()] };
            for (place, variable) in self.variables.iter_mut().enumerate().filter(|(_, own)| own.range.is_some()) {
                variable.highest_wave = variable.highest_wave.max(heights[place]);
                let Some(loss) = look.loss(place, &sizes) else { continue };
                let unit = spacing(variable.magnitude());
                if heights[place] > noise_height(steps << number) * unit {
                    variable.wave_loss = Some(loss);
                } else if heights[place] > 0.0 && variable.width() > LOW_WAVE * unit {
                    // All that moves is noise on the background.
                    continue;
                }
                let after = |change: f64| {
                    let each_step = loss.share * change;
                    f64::min(before[place].lost + each_step * span / scalars.dt, each_step * loss.lifetime)
                };
                let is_doubtful = after(loss.means.change.abs()) > variable.allowance();
                let lengths = &LINE_CELLS[..if is_doubtful { LINE_CELLS.len() } else { 1 }];
                variable.lost = variable.lost.max(after(look.smooth_change(place, lengths)?));
                if variable.lost > variable.allowance() {
                    return Ok(Some(loss.warning(&engine.problem.evolved_names()[place])));
                }
            }
        }
        Ok(None)
    }
}

/// In spacings of a variable's values, the height of the waves that rounding stirs up in so many `steps`, in a state
/// that should rest on a background. Measured in lakes, they grow as a random walk, and faster if little damps them.
fn noise_height(steps: u64) -> f64 {
    f64::max(3.0 + 0.5 * (steps as f64).sqrt(), steps as f64 / 12.0).min(0.6 * LOW_WAVE)
}

/// Whether a `variable` of a system may have a low wave on top of a range that a coefficient gives it.
fn may_hide_wave(simulation: &Simulation, variable: &Variable) -> bool {
    let problem = simulation.solved_problem();
    let is_system = matches!(&problem.method, Method::FiniteVolume(system, _) if system.variables().len() > 1);
    is_system && !problem.coefficients.is_empty() && variable.magnitude() > 0.0 && variable.has_only_low_waves()
}

impl Simulation {
    /// What to say if the device has only `f32` for positions or times that need more.
    fn lack_of_f64(&self) -> Option<String> {
        let (device, mesh) = (self.device().filter(|device| !device.has_f64)?, self.mesh());
        let farthest = |axis: usize| mesh.upper()[axis].max(-mesh.lower()[axis]);
        let reads = |scalar: &str| self.engine().blueprint.kernels.programs.iter().any(|own| own.reads_scalar(scalar));
        let (what, value) = match (0..mesh.dimensions()).find(|&axis| farthest(axis) > FARTHEST * mesh.spacing(axis)) {
            Some(axis) => (AXIS_NAMES[axis], farthest(axis)),
            None if self.steps() as f64 > FARTHEST && (reads(TIME) || reads(NEXT_TIME)) => (TIME, self.time()),
            None => return None,
        };
        Some(format!(
            "the device `{}` has no f64, so formulas see `{what}` rounded to f32, in steps of {:.1e} near {}; count it \
             from a nearer origin, or use a backend that has f64",
            device.name,
            spacing(value),
            brief(value)
        ))
    }
}
