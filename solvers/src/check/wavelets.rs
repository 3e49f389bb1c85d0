//! Whether a grid resolves the waves that its point sources send out.

use std::f64::consts::{PI, TAU};

use patchflux_dsl::{Offset, Program, Sampler};

use super::forecast::sampled;
use crate::sampling::Scalars;
use crate::{Cell, Error, Formula, Problem};

/// A wavelet is looked at so many times in a step, and in all.
const LOOKS: [u64; 2] = [2, 1 << 13];
/// The share of its speed that the shortest wave may lose.
const MOST_LAG: f64 = 0.01;

/// Twice the root mean square of the frequencies in `wavelet`. For Ricker's, that is where a tenth of the peak is left.
fn highest_frequency(problem: &Problem, wavelet: &Formula, start: Scalars, steps: u64) -> Result<f64, Error> {
    let sampler = Sampler::new(Program::trace_in(problem.mesh.dimensions(), "wavelet", |trace| {
        trace.output("value", wavelet(&Cell::from_formulas(problem, trace)));
    })?);
    let gap = start.dt / LOOKS[0] as f64;
    let value = |look: u64| {
        let now = Scalars { time: look as f64 * gap, ..start };
        sampler.sample(&[Offset::ZERO], |name| now.get(name, &problem.series), |_, _, _| f64::NAN)[0][0]
    };
    let values: Vec<f64> = (0..=steps.saturating_mul(LOOKS[0]).min(LOOKS[1])).map(value).collect();
    let change: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    Ok((change / values.iter().map(|value| value * value).sum::<f64>()).sqrt() / (PI * gap))
}

/// What to say if a source of the wave equation makes waves that are too short, in a run of so many `steps`.
pub(super) fn warning(problem: &Problem, start: Scalars, steps: u64) -> Result<Option<String>, Error> {
    let (mesh, sources) = (&problem.mesh, &problem.points.sources);
    let Some(wave) = problem.method.wave().filter(|_| !sources.is_empty()) else { return Ok(None) };
    let velocities = sampled(problem, start, &*wave.velocity)?;
    let slowest = velocities.into_iter().filter(|&velocity| velocity > 0.0).fold(f64::INFINITY, f64::min);
    let widest = (0..mesh.dimensions()).map(|axis| mesh.spacing(axis)).fold(0.0, f64::max);
    let mut highest = 0.0_f64;
    for source in sources {
        highest = highest.max(highest_frequency(problem, &source.wavelet, start, steps)?);
    }
    let cells = slowest / (highest * widest);
    let mut tenths = (20..).map(|tenths| f64::from(tenths) / 10.0);
    let needed = tenths.find(|cells| wave.differences.phase_speed(TAU / cells) >= 1.0 - MOST_LAG).unwrap_or_default();
    Ok((cells < needed).then(|| {
        format!(
            "a wavelet's shortest waves span {cells:.1} cells where the medium is slowest, and this order needs {needed}; \
             they will lag and ring, so use more cells, a higher order or a lower frequency"
        )
    }))
}
