//! Whether a grid resolves the waves that its point sources send out.

use super::dispersion::Resolution;
use crate::sampling::Scalars;
use crate::{Error, Problem};

/// A pulse is read for so many of the shortest periods that the grid carries, on either side of its peak.
const PERIODS: f64 = 4.0;

/// What to say if a source makes waves that are too short, in a run of so many `steps`.
pub(super) fn warning(problem: &Problem, start: Scalars, steps: f64) -> Result<Option<String>, Error> {
    let (mesh, sources) = (&problem.mesh, &problem.points.sources);
    if sources.is_empty() || !start.dt.is_normal() {
        return Ok(None);
    }
    let axis = (0..mesh.dimensions()).max_by(|&a, &b| mesh.spacing(a).total_cmp(&mesh.spacing(b))).unwrap_or(0);
    let Some(Resolution { slowest, needed }) = Resolution::of(problem, start, axis)? else { return Ok(None) };
    // Refinement can follow a wave.
    let finer = 0.5_f64.powi(problem.finer_levels() as i32);
    let (widest, start) = (finer * mesh.spacing(axis), Scalars { dt: finer * start.dt, ..start });
    let around = PERIODS * needed * widest / (slowest * start.dt);
    let highest = problem.highest_frequency(&problem.wavelets(), start, steps / finer, around)?;
    let cells = slowest / (highest * widest);
    Ok((cells < needed).then(|| {
        format!(
            "a wavelet's shortest waves span {cells:.1} cells where the medium is slowest, and this order needs {needed}; \
             they will lag and ring, so use more cells, a higher order or a lower frequency"
        )
    }))
}
