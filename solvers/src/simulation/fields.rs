//! Reading fields, and their totals, back to the host.

use std::sync::Arc;

use bytemuck::Pod;
use num_traits::AsPrimitive;
use patchflux_dsl::{Offset, Precision, Type};
use patchflux_sdfg::graph::{Layout, Record};
use patchflux_sdfg::runtime::Buffer;
use rayon::prelude::*;

use super::{Simulation, validate};
use crate::mesh::padded;
use crate::{Coordinates, Error, Mesh};

/// The values that are worked on side by side.
const LANES: usize = 8;

/// One variable over the whole grid, x fastest, in the run's precision.
///
/// ```
/// # use patchflux::prelude::*;
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[2])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
/// let values = problem.on(BackendKind::Reference).precision(Precision::F32).build()?.field("u")?;
/// assert_eq!(values, patchflux::Values::F32(vec![0.25, 0.75]));
/// assert_eq!(values.into_f64(), [0.25, 0.75]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// From a run in single precision.
    F32(Vec<f32>),
    /// From a run in double precision.
    F64(Vec<f64>),
}

impl Values {
    /// The same numbers as `f64`.
    pub fn into_f64(self) -> Vec<f64> {
        match self {
            Self::F32(values) => values.into_iter().map(f64::from).collect(),
            Self::F64(values) => values,
        }
    }
}

/// Sums over the grid of one evolved variable. They are taken in `f64` and in the grid's order, whatever the run's
/// precision, patches and threads.
///
/// ```
/// # use patchflux::prelude::*;
/// let problem = Problem::from_law(Mesh::new(&[-1.0], &[1.0], &[2])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
/// let u = &problem.on(BackendKind::Reference).build()?.statistics()?[0];
/// assert_eq!((u.name.as_str(), u.total, u.magnitude, u.rms), ("u", 0.0, 1.0, 0.5));
/// assert_eq!([u.min, u.max], [-0.5, 0.5]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    /// The variable.
    pub name: String,
    /// Its integral.
    pub total: f64,
    /// The integral of its absolute value.
    pub magnitude: f64,
    /// Its root mean square.
    pub rms: f64,
    /// Its smallest value.
    pub min: f64,
    /// Its largest value.
    pub max: f64,
}

/// A buffer's contents, while they are lent to the host.
pub(super) struct Reader<'a> {
    layout: &'a Layout,
    bytes: &'a [u8],
}

impl Reader<'_> {
    pub fn with<T: Default>(buffer: &Arc<dyn Buffer>, mut read: impl FnMut(&Reader) -> T) -> Result<T, Error> {
        let mut result = T::default();
        buffer.read(&mut |bytes| result = read(&Reader { layout: buffer.layout(), bytes }))?;
        Ok(result)
    }

    /// Appends one field's values in the first row of a box.
    pub fn extend<T: Copy + 'static>(&self, row: &Record, field: usize, values: &mut Vec<T>)
    where
        f32: AsPrimitive<T>,
        f64: AsPrimitive<T>,
    {
        fn converted<Stored: Pod + AsPrimitive<T>, T: Copy + 'static>(
            bytes: &[u8],
            first: usize,
            count: usize,
            to: &mut Vec<T>,
        ) {
            to.extend(bytemuck::cast_slice::<u8, Stored>(bytes)[first..][..count].iter().map(|value| value.as_()));
        }
        let [x, y, z] = row.lower.map(i64::from);
        let (first, count) = (self.layout.position(&[row.patch.into(), field as i64, x, y, z]), row.extent(0) as usize);
        match self.layout.ty() {
            Type::F32 => converted::<f32, T>(self.bytes, first, count, values),
            _ => converted::<f64, T>(self.bytes, first, count, values),
        }
    }

    /// Appends one field's values in a range of the whole grid's cells, counted with x fastest.
    pub fn gather<T: Copy + 'static>(
        &self,
        mesh: &Mesh,
        field: usize,
        mut cells: std::ops::Range<usize>,
        values: &mut Vec<T>,
    ) where
        f32: AsPrimitive<T>,
        f64: AsPrimitive<T>,
    {
        while !cells.is_empty() {
            let row = row_from(mesh, mesh.cell_numbered(cells.start));
            let count = cells.len().min(row.extent(0) as usize);
            self.extend(&row.along(0, row.lower[0], row.lower[0] + count as i32), field, values);
            cells.start += count;
        }
    }

    /// One field's value in a cell, or in a ghost beyond the grid's edge.
    pub fn at(&self, mesh: &Mesh, field: usize, cell: Offset) -> f64 {
        let (row, mut value) = (row_from(mesh, cell), Vec::new());
        self.extend(&row.along(0, row.lower[0], row.lower[0] + 1), field, &mut value);
        value[0]
    }

    fn whole<T: Copy + 'static>(&self, mesh: &Mesh, field: usize, mut values: Vec<T>) -> Vec<T>
    where
        f32: AsPrimitive<T>,
        f64: AsPrimitive<T>,
    {
        values.clear();
        values.reserve_exact(mesh.cell_count());
        self.gather(mesh, field, 0..mesh.cell_count(), &mut values);
        values
    }

    /// The sums of one field's values, magnitudes and squares, after scaling each value. The first two are
    /// weighed by volume, in units of the first cell's. The smallest and the largest value follow, as they are.
    pub fn sums(&self, mesh: &Mesh, field: usize, scale: f64) -> [f64; 5] {
        const BLOCK: usize = 4096;
        let volume = mesh.relative_volumes();
        let block_sums = |values: &mut Vec<f64>, block: usize| {
            values.clear();
            self.gather(mesh, field, block * BLOCK..mesh.cell_count().min((block + 1) * BLOCK), values);
            let scaled = |value: f64| value * scale;
            let squares = pairwise(values, &|v| scaled(v).powi(2));
            let [min, max] = extremes(values);
            if mesh.coordinates() != Coordinates::Cartesian {
                values.iter_mut().zip(block * BLOCK..).for_each(|(value, cell)| *value *= volume(cell));
            }
            [pairwise(values, &scaled), pairwise(values, &|v| scaled(v).abs()), squares, min, max]
        };
        let blocks = (0..mesh.cell_count().div_ceil(BLOCK)).into_par_iter().with_min_len(64);
        let blocks: Vec<[f64; 5]> = blocks.map_init(Vec::new, block_sums).collect();
        let [sum, magnitude, squares] = [0, 1, 2].map(|which| pairwise(&blocks, &|sums| sums[which]));
        let [min, max] = extremes(&blocks.iter().flat_map(|sums| [sums[3], sums[4]]).collect::<Vec<_>>());
        [sum, magnitude, squares, min, max]
    }
}

fn extremes(values: &[f64]) -> [f64; 2] {
    let (mut low, mut high) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    for chunk in values.chunks(LANES) {
        for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(chunk) {
            (*low, *high) = (if value < *low { value } else { *low }, if value > *high { value } else { *high });
        }
    }
    [low.into_iter().fold(f64::INFINITY, f64::min), high.into_iter().fold(f64::NEG_INFINITY, f64::max)]
}

/// The part of the patch nearest to `cell` that starts there.
fn row_from(mesh: &Mesh, cell: Offset) -> Record {
    let (size, cells) = (padded(mesh.patch()), padded(mesh.cells()));
    let patch =
        mesh.interior(std::array::from_fn(|axis| (cell[axis].max(0) as usize).min(cells[axis] - 1) / size[axis]));
    Record { lower: std::array::from_fn(|axis| cell[axis] - patch.origin[axis]), ..patch }
}

/// A sum whose error grows with the logarithm of the number of terms.
fn pairwise<T: Copy>(items: &[T], term: &impl Fn(T) -> f64) -> f64 {
    if items.len() > 16 * LANES {
        let (first, second) = items.split_at((items.len() / 2).next_multiple_of(LANES));
        return pairwise(first, term) + pairwise(second, term);
    }
    let (whole, rest) = items.as_chunks::<LANES>();
    let lanes =
        whole.iter().fold([0.0; LANES], |sums, chunk| std::array::from_fn(|lane| sums[lane] + term(chunk[lane])));
    lanes.into_iter().chain(rest.iter().map(|&item| term(item))).sum()
}

impl Simulation {
    /// The current values of one of [`Problem::output_names`](crate::Problem::output_names).
    pub fn field(&mut self, name: &str) -> Result<Values, Error> {
        self.field_in(name, None)
    }

    /// The same in the memory of `spent` values. Fresh pages would take longer than the copying does.
    pub(crate) fn field_in(&mut self, name: &str, mut spent: Option<Values>) -> Result<Values, Error> {
        self.check_sound()?;
        let problem = &self.engine.problem;
        validate::output_name(problem, name)?;
        let evolved = problem.evolved_names().iter().position(|known| known == name);
        let (store, field) = match (evolved, problem.coefficients.iter().position(|(known, _)| known == name)) {
            (Some(variable), _) => self.engine.blueprint.place_of(variable),
            (None, Some(coefficient)) => (self.engine.blueprint.coefficient_store(), coefficient),
            (None, None) => self.engine.observe(name, self.stepper.now())?,
        };
        let (buffer, mesh) = (self.engine.buffer(store, 0), self.mesh());
        let values = Reader::with(buffer, |reader| {
            Some(match (spent.take(), self.engine.blueprint.kernels.precision) {
                (Some(Values::F32(spent)), Precision::F32) => Values::F32(reader.whole(mesh, field, spent)),
                (Some(Values::F64(spent)), Precision::F64) => Values::F64(reader.whole(mesh, field, spent)),
                (_, Precision::F32) => Values::F32(reader.whole(mesh, field, Vec::new())),
                (_, Precision::F64) => Values::F64(reader.whole(mesh, field, Vec::new())),
            })
        });
        Ok(values?.expect("a buffer that is read lends its bytes"))
    }

    /// The current sums of each evolved variable.
    pub fn statistics(&self) -> Result<Vec<Statistics>, Error> {
        self.check_sound()?;
        let mesh = self.mesh();
        let volume = mesh.volume(0);
        let statistics = |(variable, name)| {
            let (store, field) = self.engine.blueprint.place_of(variable);
            let ([sum, magnitude, squares, min, max], scale) = Reader::with(self.engine.buffer(store, 0), |reader| {
                // Squares leave the range of `f64` long before the values do.
                let sums = reader.sums(mesh, field, 1.0);
                let scale = match sums[1] {
                    1e120.. => 2f64.powi(-700),
                    f64::MIN_POSITIVE..1e-120 => 2f64.powi(700),
                    _ => return (sums, 1.0),
                };
                (reader.sums(mesh, field, scale), scale)
            })?;
            let rms = (squares / mesh.cell_count() as f64).sqrt() / scale;
            Ok(Statistics { name, total: sum * volume / scale, magnitude: magnitude * volume / scale, rms, min, max })
        };
        let (names, auxiliaries) = (self.engine.problem.evolved_names(), self.engine.problem.method.auxiliaries());
        names.into_iter().enumerate().filter(|(variable, _)| !auxiliaries.contains(variable)).map(statistics).collect()
    }
}
