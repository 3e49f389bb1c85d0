//! A problem's step size, worked out without its grid in memory.

use patchflux_dsl::{Expr, Offset, Program, Sampler};

use crate::sampling::Scalars;
use crate::time::Held;
use crate::{Cell, Error, Mesh, Problem};

/// The places at which a formula is sampled.
const PLACES: usize = 4096;

/// `mesh` with its longer axes halved until it has at most so many `cells`.
pub(super) fn shrunk(mesh: &Mesh, cells: usize) -> Result<Mesh, Error> {
    let mut counts = mesh.cells().to_vec();
    while counts.iter().product::<usize>() > cells {
        let longest = counts.iter().copied().fold(0, usize::max);
        counts.iter_mut().filter(|count| **count > longest / 2).for_each(|count| *count = count.div_ceil(2));
    }
    mesh.with_cells(&counts)
}

/// Some cells, at places that are the same on every grid.
pub(super) fn places(mesh: &Mesh) -> Vec<Offset> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut index = |axis| mesh.cells().get(axis).map_or(0, |&cells| (random.f64() * cells as f64) as i32);
    (0..PLACES).map(|_| Offset(std::array::from_fn(&mut index))).collect()
}

/// The initial values of a `formula` at those places.
pub(super) fn sampled(problem: &Problem, scalars: Scalars, formula: impl Fn(&Cell) -> Expr) -> Result<Vec<f64>, Error> {
    let (mesh, cells) = (&problem.mesh, places(&problem.mesh));
    let program = Program::trace_in(mesh.dimensions(), "sampled", |trace| {
        trace.output("value", formula(&Cell::from_formulas(problem, trace)));
    })?;
    let scalars = Scalars { time: 0.0, ..scalars };
    let (rasters, supplied) = (problem.sample_rasters(mesh, &cells)?, |name: &str| scalars.get(name, &problem.series));
    Ok(Sampler::new(program).sample(&cells, supplied, |_, raster, place| rasters[raster][place]).concat())
}

/// The initial crossing rates there. There are none without a speed.
fn rates(problem: &Problem, scalars: Scalars) -> Result<Vec<f64>, Error> {
    sampled(problem, scalars, |cell| Held::given(&problem.initial, cell).rate(cell).unwrap_or(f64::NAN.into()))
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
