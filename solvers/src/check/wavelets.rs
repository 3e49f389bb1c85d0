//! Whether a grid resolves the waves that its point sources send out, and whether a stencil's steps see them.

use super::dispersion::Resolution;
use crate::digits::brief;
use crate::equations::Stencil;
use crate::sampling::Scalars;
use crate::time::Forcing;
use crate::{Error, Method, Problem};

/// A pulse is read for so many of the shortest periods that the grid carries, on either side of its peak.
const PERIODS: f64 = 4.0;
/// Steps count as at least this share of the time in which the slowest wave crosses a cell, since shorter ones show no more.
const LEAST_GAP: f64 = 0.6;

/// What to say if a source makes waves that are too short, in a run of so many `steps`.
pub(super) fn warning(problem: &Problem, start: Scalars, steps: f64) -> Result<Option<String>, Error> {
    let has_waves = !matches!(&problem.method, Method::Stencil(Stencil { stable_step: None, .. }));
    let (mesh, wavelets) = (&problem.mesh, if has_waves { problem.wavelets()? } else { Vec::new() });
    if wavelets.is_empty() || !start.dt.is_normal() {
        return Ok(None);
    }
    let axis = (0..mesh.dimensions()).max_by(|&a, &b| mesh.spacing(a).total_cmp(&mesh.spacing(b))).unwrap_or(0);
    let Some(Resolution { slowest, needed }) = Resolution::of(problem, start, axis)? else { return Ok(None) };
    // Refinement can follow a wave.
    let finer = 0.5_f64.powi(problem.finer_levels() as i32);
    let (widest, duration) = (finer * mesh.spacing(axis), steps * start.dt);
    let start = Scalars { dt: (finer * start.dt).max(LEAST_GAP * widest / slowest), ..start };
    let around = PERIODS * needed * widest / (slowest * start.dt);
    let highest = problem.highest_frequency(&wavelets, start, (duration / start.dt).round(), around);
    let cells = slowest / (highest * widest);
    Ok((cells < needed).then(|| {
        format!(
            "a wavelet's shortest waves span {cells:.1} cells where the medium is slowest, and this order needs {needed}; \
             they will lag and ring, so use more cells, a higher order or a lower frequency"
        )
    }))
}

/// What to say if a pulse falls between two of a stencil's `steps` of `dt`, at which alone it is sampled.
pub(super) fn missed_pulse(problem: &Problem, dt: f64, steps: f64) -> Result<Option<String>, Error> {
    if !(matches!(problem.method, Method::Stencil(_)) && dt.is_normal()) {
        return Ok(None);
    }
    let missed = Forcing::of(problem, None)?.pulse_within_a_step(problem, dt, steps.min(1e15));
    Ok(missed.map(|time| {
        let [time, dt] = [time, dt].map(brief);
        format!(
            "a pulse after t = {time} is over within one step of {dt}, and is lost; use more cells or a shorter `dt`"
        )
    }))
}
