//! Reading fields back to the host.

use std::array::from_fn;
use std::ops::Range;
use std::slice::from_mut;
use std::sync::Arc;

use bytemuck::Pod;
use num_traits::AsPrimitive;
use patchflux_dsl::{Offset, Precision, Type};
use patchflux_sdfg::graph::{Layout, Record};
use patchflux_sdfg::runtime::Buffer;

use super::portions::Located;
use super::refined::Level;
use super::runs::for_runs;
use super::{Simulation, validate};
use crate::Error;
use crate::mesh::{Cover, padded};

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
    pub(crate) fn zeros(precision: Precision, count: usize) -> Self {
        if precision == Precision::F32 { Self::F32(vec![0.0; count]) } else { Self::F64(vec![0.0; count]) }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::F32(values) => bytemuck::cast_slice(values),
            Self::F64(values) => bytemuck::cast_slice(values),
        }
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::F32(values) => bytemuck::cast_slice_mut(values),
            Self::F64(values) => bytemuck::cast_slice_mut(values),
        }
    }

    /// The same numbers as `f64`.
    pub fn into_f64(self) -> Vec<f64> {
        match self {
            Self::F32(values) => values.into_iter().map(f64::from).collect(),
            Self::F64(values) => values,
        }
    }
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

    /// Appends one field's values in a box, with x fastest.
    pub fn extend<T: Copy + 'static>(&self, record: &Record, field: usize, values: &mut Vec<T>)
    where
        f32: AsPrimitive<T>,
        f64: AsPrimitive<T>,
    {
        self.extend_each(record, field, from_mut(values));
    }

    /// The same for a field for each of some `lists`, from the `first` on. Their rows lie side by side.
    fn extend_each<T: Copy + 'static>(&self, record: &Record, first: usize, lists: &mut [Vec<T>])
    where
        f32: AsPrimitive<T>,
        f64: AsPrimitive<T>,
    {
        fn converted<Stored: Pod + AsPrimitive<T>, T: Copy + 'static>(bytes: &[u8], to: &mut Vec<T>) {
            to.extend(bytemuck::cast_slice::<u8, Stored>(bytes).iter().map(|value| value.as_()));
        }
        for_runs(
            self.layout,
            (record.patch, record.lower),
            record,
            first..first + lists.len(),
            |field, row| match self.layout.ty() {
                Type::F32 => converted::<f32, T>(&self.bytes[row], &mut lists[field - first]),
                _ => converted::<f64, T>(&self.bytes[row], &mut lists[field - first]),
            },
        );
    }

    /// Appends to each of `lists` a field, from the `first` on, in a range of the whole grid's cells, counted with x
    /// fastest. Those that this rank does not hold are 0.
    pub fn gather<T: Copy + 'static>(&self, cover: &Cover, first: usize, mut cells: Range<usize>, lists: &mut [Vec<T>])
    where
        f32: AsPrimitive<T>,
        f64: AsPrimitive<T>,
    {
        while !cells.is_empty() {
            let (row, is_own) = row_from(cover, cover.mesh.cell_numbered(cells.start));
            let count = cells.len().min(row.extent(0) as usize);
            match is_own {
                true => self.extend_each(&row.along(0, row.lower[0], row.lower[0] + count as i32), first, lists),
                false => lists.iter_mut().for_each(|values| values.resize(values.len() + count, 0f32.as_())),
            }
            cells.start += count;
        }
    }

    /// One field's value in a cell, or in a ghost beyond the grid's edge. It is 0 if this rank does not hold that.
    pub fn at(&self, cover: &Cover, field: usize, cell: Offset) -> f64 {
        let ((row, is_own), mut value) = (row_from(cover, cell), Vec::new());
        if is_own {
            self.extend(&row.along(0, row.lower[0], row.lower[0] + 1), field, &mut value);
        }
        value.first().copied().unwrap_or(0.0)
    }

    fn whole<T: Copy + 'static>(&self, cover: &Cover, field: usize, mut values: Vec<T>) -> Vec<T>
    where
        f32: AsPrimitive<T>,
        f64: AsPrimitive<T>,
    {
        values.clear();
        values.reserve_exact(cover.cell_count());
        self.gather(cover, field, 0..cover.cell_count(), from_mut(&mut values));
        values
    }
}

/// The row that starts at `cell` in the patch nearest to it, and whether this rank holds that.
fn row_from(cover: &Cover, cell: Offset) -> (Record, bool) {
    let (size, cells) = (padded(cover.mesh.patch()), padded(cover.mesh.cells()));
    let place = from_fn(|axis| (cell[axis].max(0) as usize).min(cells[axis] - 1) / size[axis]);
    let own = cover.interior(place);
    let patch = own.unwrap_or_else(|| cover.mesh.interior(place));
    let lower: [i32; 3] = from_fn(|axis| cell[axis] - patch.origin[axis]);
    (Record { lower, upper: [patch.upper[0], lower[1] + 1, lower[2] + 1], ..patch }, own.is_some())
}

impl Simulation {
    /// The current values of one of [`Problem::output_names`](crate::Problem::output_names), on [`Simulation::mesh`].
    ///
    /// Where a refined mesh is coarser, each value repeats. Every rank gets the whole field.
    pub fn field(&mut self, name: &str) -> Result<Values, Error> {
        self.field_in(name, None)
    }

    /// The same in the memory of `spent` values. Fresh pages would take longer than the copying does.
    pub(crate) fn field_in(&mut self, name: &str, mut spent: Option<Values>) -> Result<Values, Error> {
        if self.is_divided() {
            return self.field_on(name, self.levels.len() - 1);
        }
        let ((store, field), precision, engine) = (self.locate(name)?[0], self.precision(), self.engine());
        let values = Reader::with(engine.buffer(store, 0), |reader| {
            let cover = &engine.blueprint.cover;
            Some(match (spent.take(), precision) {
                (Some(Values::F32(spent)), Precision::F32) => Values::F32(reader.whole(cover, field, spent)),
                (Some(Values::F64(spent)), Precision::F64) => Values::F64(reader.whole(cover, field, spent)),
                (_, Precision::F32) => Values::F32(reader.whole(cover, field, Vec::new())),
                (_, Precision::F64) => Values::F64(reader.whole(cover, field, Vec::new())),
            })
        });
        Ok(values?.expect("a buffer that is read lends its bytes"))
    }

    /// A whole field on the grid of one level.
    pub(crate) fn field_on(&mut self, name: &str, level: usize) -> Result<Values, Error> {
        let (field, problem, ranks) = (self.locate(name)?, &self.levels[level].engine.problem, self.ranks());
        let cells = problem.mesh.cell_count();
        ranks.agree(validate::memory(problem, cells * self.precision().real().bytes(), ranks))?;
        self.sampled(&field, level, problem.mesh.span(), &vec![0..cells; ranks.count()])
    }

    /// Brings an output variable up to date, and says where it is.
    pub(crate) fn locate(&mut self, name: &str) -> Result<Located, Error> {
        self.check_sound()?;
        let problem = &self.engine().problem;
        validate::output_name(problem, name)?;
        let held = (problem.evolved_place(name), problem.coefficients.iter().position(|(known, _)| known == name));
        let place = |Level { engine, stepper, .. }: &mut Level| match held {
            (Some(variable), _) => Ok(engine.blueprint.place_of(variable)),
            (None, Some(coefficient)) => Ok((engine.blueprint.coefficient_store(), coefficient)),
            (None, None) => engine.observe(name, stepper.now()),
        };
        self.levels.iter_mut().map(place).collect()
    }
}
