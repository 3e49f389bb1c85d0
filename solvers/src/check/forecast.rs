//! A problem's step size, worked out without its grid in memory.

use crate::sampling::Scalars;
use crate::simulation::THINNEST_LAYER;
use crate::time::Held;
use crate::{Boundary, Error, Mesh, Problem};

/// `mesh` with its longer axes halved until it has at most so many `cells`.
pub(super) fn shrunk(mesh: &Mesh, cells: usize) -> Result<Mesh, Error> {
    let mut counts = mesh.cells().to_vec();
    while counts.iter().product::<usize>() > cells {
        let longest = counts.iter().copied().fold(0, usize::max);
        counts.iter_mut().filter(|count| **count > longest / 2).for_each(|count| *count = count.div_ceil(2));
    }
    mesh.with_cells(&counts)
}

/// The same problem on a coarser `mesh`, unrefined. Its absorbing layers cover no more of the domain than before.
pub(super) fn moved_to(problem: &Problem, mesh: Mesh) -> Problem {
    let mut moved = Problem { mesh, refinement: None, ..problem.clone() };
    for (axis, (cells, before)) in moved.mesh.cells().iter().zip(problem.mesh.cells()).enumerate() {
        for side in &mut moved.boundaries[axis] {
            if let Boundary::Absorbing(layer) = *side {
                let layer = layer * cells / before;
                *side = if layer < THINNEST_LAYER { Boundary::Wall } else { Boundary::Absorbing(layer) };
            }
        }
    }
    moved
}

/// The initial crossing rates there. There are none without a speed.
fn rates(problem: &Problem, scalars: Scalars) -> Result<Vec<f64>, Error> {
    problem.sampled(scalars, |cell| Held::given(&problem.initial, cell).rate(cell).unwrap_or(f64::NAN.into()))
}

/// The Courant number of a fixed step at the start, if there is a speed to go by.
pub(super) fn courant(problem: &Problem, scalars: Scalars) -> Result<Option<f64>, Error> {
    Ok(rates(problem, scalars)?
        .into_iter()
        .map(|rate| rate * scalars.dt)
        .filter(|own| own.is_finite())
        .reduce(f64::max))
}

/// How many steps that adapt the `whole` problem takes for each of the `shrunk` one's. Waves make that the ratio of
/// the spacings, and diffusion its square.
pub(super) fn refinement(whole: &Problem, shrunk: &Problem, scalars: Scalars) -> Result<f64, Error> {
    let pairs = rates(whole, scalars)?.into_iter().zip(rates(shrunk, scalars)?);
    let mut ratios: Vec<f64> = pairs.map(|(fine, coarse)| fine / coarse).filter(|ratio| ratio.is_normal()).collect();
    ratios.sort_by(f64::total_cmp);
    let spacings = (0..whole.mesh.dimensions()).map(|axis| shrunk.mesh.spacing(axis) / whole.mesh.spacing(axis));
    Ok(ratios.get(ratios.len() / 2).copied().unwrap_or_else(|| spacings.fold(1.0, f64::max)))
}
