//! Whether a field of the initial state crosses a side of the domain.

use std::array::from_fn;

use patchflux_dsl::{Centring, Offset, Precision, Program, Sampler};

use crate::cell::complete;
use crate::mesh::{padded, product};
use crate::sampling::Scalars;
use crate::{Cell, Error, Problem};

/// A field on a side that is below this share of its size elsewhere is rounding, or the far tail of a feature.
const NEGLIGIBLE: f64 = 1e-6;
/// The most cells along an axis at which the field's size is looked for.
const INSIDE: usize = 16;
/// The most cells along an axis at which a side is looked at, in 1D, 2D and 3D.
const ON_SIDE: [usize; 3] = [1, 1 << 16, 1 << 8];

/// The results of `sampler` at some `cells`, in one list.
fn values(problem: &Problem, sampler: &Sampler, cells: &[Offset]) -> Result<Vec<f64>, Error> {
    let (rasters, scalars) = (problem.sample_rasters(&problem.mesh, cells)?, Scalars::new(0.0, 0.0, Precision::F64));
    Ok(sampler.sample(cells, |name| scalars.get(name, &problem.series), |_, field, cell| rasters[field][cell]).concat())
}

fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().fold(0.0, |largest, value| value.abs().max(largest))
}

/// Whether one of the `normal` primitive variables is other than zero on a side. They are a part of all the `fields`.
pub(super) fn crosses(
    problem: &Problem,
    normal: &[usize],
    fields: &[usize],
    axis: usize,
    side: usize,
) -> Result<bool, Error> {
    let sampler = |places: &[usize], on_face: bool| {
        let program = Program::trace_in(problem.mesh.dimensions(), "field", |trace| {
            let centre = Cell::without_coefficients(problem, trace).with_rasters();
            let cell = if on_face { centre.faces(axis)[side].clone() } else { centre }.with_coefficient_formulas();
            let initial = complete("initial state", (problem.initial)(&cell), problem.initial_names().len());
            trace.outputs("field", &places.iter().map(|&place| initial[place]).collect::<Vec<_>>(), Centring::Cell);
        });
        program.map(Sampler::new)
    };
    let cells = padded(problem.mesh.cells());
    let spread = |most: [usize; 3]| {
        let counts: [usize; 3] = from_fn(|own| cells[own].min(most[own]));
        product(counts).map(move |cell| Offset(from_fn(|own| (cell[own] * cells[own] / counts[own]) as i32)))
    };
    let layer = |depth: usize| -> Vec<Offset> {
        let most = ON_SIDE[problem.mesh.dimensions() - 1];
        let index = Offset::along(axis, [depth, cells[axis] - 1 - depth][side] as i32);
        spread(from_fn(|own| if own == axis { 1 } else { most })).map(|cell| cell + index).collect()
    };

    let on_side = sampler(normal, true)?;
    let edge = values(problem, &on_side, &layer(0))?;
    let elsewhere =
        values(problem, &sampler(fields, false)?, &spread([INSIDE; 3]).chain(layer(0)).collect::<Vec<_>>())?;
    let mut noise = NEGLIGIBLE * largest(&elsewhere);
    // Data is known only at the cells' centres. A field that vanishes on the side changes by more than its first value.
    if !problem.rasters.is_empty() && cells[axis] > 1 {
        let inner = values(problem, &on_side, &layer(1))?;
        noise = noise.max(largest(&edge.iter().zip(inner).map(|(edge, inner)| inner - edge).collect::<Vec<_>>()));
    }
    Ok(largest(&edge) > noise)
}
