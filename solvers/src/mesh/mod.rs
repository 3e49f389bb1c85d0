//! A box of equal cells, cut into equal patches. It knows no physics and no devices.

mod coordinates;
mod cover;
mod cutting;
mod ghosts;
mod joining;
pub(crate) mod tree;

use std::array::from_fn;

use patchflux_dsl::{AXIS_NAMES, MAX_DIMENSIONS};
use patchflux_sdfg::graph::Record;

pub use coordinates::Coordinates;
pub(crate) use coordinates::DEGREE;
pub(crate) use cover::{Cover, Home, Moves, Place, Remote, curve_order, is_bare};
pub(crate) use ghosts::{Exchange, Side, Sides};
pub(crate) use joining::Joined;

use crate::Error;

/// The most cells along one axis.
const MAX_CELLS_ALONG_AXIS: usize = 1 << 30;
/// The most patches in a mesh.
pub(crate) const MAX_PATCHES: usize = 1 << 20;

/// A uniform grid in 1D to 3D. Every list of coordinates has x first.
///
/// ```
/// let mesh = patchflux::Mesh::new(&[0.0, -1.0], &[5.0, 1.0], &[10, 8])?.with_patch(&[4, 4])?;
/// assert_eq!((mesh.dimensions(), mesh.lower()[1], mesh.upper()[1]), (2, -1.0, 1.0));
/// assert_eq!((mesh.cells()[0], mesh.cell_count(), mesh.patch()[0], mesh.patch_count()), (10, 80, 4, 6));
/// assert_eq!((mesh.spacing(0), mesh.centre(0, 0), mesh.volume(0)), (0.5, 0.25, 0.125));
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Mesh {
    lower: Vec<f64>,
    upper: Vec<f64>,
    cells: Vec<usize>,
    patch: Vec<usize>,
    coordinates: Coordinates,
    /// Whether the patch was chosen.
    is_cut: bool,
    level: Option<usize>,
}

impl Mesh {
    /// The box from `lower` to `upper`, as one patch of `cells`.
    pub fn new(lower: &[f64], upper: &[f64], cells: &[usize]) -> Result<Self, Error> {
        let refuse = |message| Err(Error::Input(message));
        if !(1..=MAX_DIMENSIONS).contains(&cells.len()) {
            return refuse(format!("`cells` needs 1 to {MAX_DIMENSIONS} entries, but has {}", cells.len()));
        }
        if lower.len() != cells.len() || upper.len() != cells.len() {
            let (lower, upper, cells) = (lower.len(), upper.len(), cells.len());
            return refuse(format!(
                "`lower`, `upper` and `cells` need one entry an axis, but have {lower}, {upper} and {cells}"
            ));
        }
        let mesh = Self {
            lower: lower.into(),
            upper: upper.into(),
            cells: cells.into(),
            patch: cells.into(),
            coordinates: Coordinates::Cartesian,
            is_cut: false,
            level: None,
        };
        for (axis, name) in AXIS_NAMES.iter().enumerate().take(cells.len()) {
            let (lower, upper, cells) = (lower[axis], upper[axis], cells[axis]);
            if !(1..=MAX_CELLS_ALONG_AXIS).contains(&cells) {
                return refuse(format!("`cells` in {name} is {cells}, but must be 1 to {MAX_CELLS_ALONG_AXIS}"));
            }
            if !(lower < upper && (upper - lower).is_finite()) {
                return refuse(format!(
                    "{name} runs from {lower:?} to {upper:?}, but `lower` must be below `upper` and both finite"
                ));
            }
            if !mesh.spacing(axis).is_normal() || mesh.spacing(axis) < f64::EPSILON * lower.abs().max(upper.abs()) {
                return refuse(format!(
                    "{cells} cells from {lower:?} to {upper:?} in {name} are too small to tell apart"
                ));
            }
        }
        if cells.iter().map(|&count| count as f64).product::<f64>() > 2f64.powi(48) {
            return refuse(format!("{cells:?} cells need more memory than any machine has"));
        }
        Ok(mesh)
    }

    /// The same grid, cut into patches of `patch` cells. Those at the upper edges may be partly filled.
    pub fn with_patch(mut self, patch: &[usize]) -> Result<Self, Error> {
        if patch.len() != self.dimensions() || patch.contains(&0) {
            let count = self.dimensions();
            return Err(Error::Input(format!("`patch` needs {count} entries of at least 1, but is {patch:?}")));
        }
        self.patch = patch.iter().zip(&self.cells).map(|(&patch, &cells)| patch.min(cells)).collect();
        self.is_cut = true;
        match self.patch_count() {
            count if count <= MAX_PATCHES => Ok(self),
            count => Err(Error::Input(format!(
                "patches of {patch:?} cells would number {count}, and the limit is {MAX_PATCHES}; make `patch` larger"
            ))),
        }
    }

    /// The same domain with other numbers of `cells`, and the same patches if it has several.
    pub(crate) fn with_cells(&self, cells: &[usize]) -> Result<Self, Error> {
        let mesh = Self::new(self.lower(), self.upper(), cells)?.with_coordinates(self.coordinates())?;
        if self.patch_count() > 1 { mesh.with_patch(self.patch()) } else { Ok(mesh) }
    }

    /// The same grid, with other meanings for its axes.
    pub fn with_coordinates(self, coordinates: Coordinates) -> Result<Self, Error> {
        match coordinates.objection(&self) {
            Some(why) => Err(Error::Input(why)),
            None => Ok(Self { coordinates, ..self }),
        }
    }

    /// What the axes stand for.
    pub fn coordinates(&self) -> Coordinates {
        self.coordinates
    }

    /// The volume of the cells with the number `index` along x, or that of the latitude. Angles go all the way round.
    pub fn volume(&self, index: usize) -> f64 {
        let axis = self.coordinates.curved_axis();
        self.box_volume() * self.coordinates.volume(self.centre(axis, index as i64), self.spacing(axis))
    }

    /// The volume of the cell with some number among a field's values, in units of the first cell's.
    pub(crate) fn relative_volumes(&self) -> impl Fn(usize) -> f64 + Sync + use<> {
        let axis = self.coordinates.curved_axis();
        let count = if self.coordinates == Coordinates::Cartesian { 1 } else { self.cells[axis] };
        let volumes: Vec<f64> = (0..count).map(|index| self.volume(index) / self.volume(0)).collect();
        let stride: usize = self.cells[..axis].iter().product();
        move |number| volumes[number / stride % count]
    }

    /// The product of a cell's widths.
    pub(crate) fn box_volume(&self) -> f64 {
        (0..self.dimensions()).map(|axis| self.spacing(axis)).product()
    }

    /// The number of axes.
    pub fn dimensions(&self) -> usize {
        self.cells.len()
    }

    /// The box's lower corner.
    pub fn lower(&self) -> &[f64] {
        &self.lower
    }

    /// The box's upper corner.
    pub fn upper(&self) -> &[f64] {
        &self.upper
    }

    /// The cells along each axis.
    pub fn cells(&self) -> &[usize] {
        &self.cells
    }

    /// A full patch's cells along each axis.
    pub fn patch(&self) -> &[usize] {
        &self.patch
    }

    /// A cell's width along `axis`.
    pub fn spacing(&self, axis: usize) -> f64 {
        (self.upper[axis] - self.lower[axis]) / self.cells[axis] as f64
    }

    /// The coordinate of the centre of cell number `index` along `axis`.
    pub fn centre(&self, axis: usize, index: i64) -> f64 {
        self.lower[axis] + (index as f64 + 0.5) * self.spacing(axis)
    }

    /// Each cell's centre, in the order of a field's values. Coordinates that the grid lacks are 0.
    ///
    /// ```
    /// let mesh = patchflux::Mesh::new(&[0.0, 0.0], &[2.0, 20.0], &[2, 2])?;
    /// let values: Vec<f64> = mesh.positions().map(|[x, y, _]| x + y).collect();
    /// assert_eq!(values, [5.5, 6.5, 15.5, 16.5]);
    /// # Ok::<(), patchflux::Error>(())
    /// ```
    pub fn positions(&self) -> impl ExactSizeIterator<Item = [f64; MAX_DIMENSIONS]> {
        (0..self.cell_count()).map(|number| self.position(number))
    }

    /// The centre of the cell with this `number` among a field's values.
    pub(crate) fn position(&self, number: usize) -> [f64; MAX_DIMENSIONS] {
        let indices = self.indices(number);
        from_fn(|axis| if axis < self.dimensions() { self.centre(axis, indices[axis]) } else { 0.0 })
    }

    /// The same cell's number along each axis.
    pub(crate) fn indices(&self, number: usize) -> [i64; MAX_DIMENSIONS] {
        let [width, height, _] = padded(&self.cells);
        [number % width, number / width % height, number / width / height].map(|index| index as i64)
    }

    /// All its cells.
    pub(crate) fn span(&self) -> tree::Span {
        [[0; MAX_DIMENSIONS], padded(&self.cells).map(|cells| cells as i32)]
    }

    /// The number of cells.
    pub fn cell_count(&self) -> usize {
        self.cells.iter().product()
    }

    /// The number of patches.
    pub fn patch_count(&self) -> usize {
        self.patches_along().iter().product()
    }

    /// The interior of the patch at `place`, as if it had the first slot of a pool.
    pub(crate) fn interior(&self, place: Place) -> Record {
        let (size, cells) = (padded(&self.patch), padded(&self.cells));
        let origin: [usize; MAX_DIMENSIONS] = from_fn(|axis| place[axis] * size[axis]);
        let upper = from_fn(|axis| size[axis].min(cells[axis] - origin[axis]) as i32);
        Record { upper, origin: origin.map(|cell| cell as i32), ..Record::default() }
    }

    pub(crate) fn patches_along(&self) -> [usize; MAX_DIMENSIONS] {
        from_fn(|axis| self.cells.get(axis).map_or(1, |cells| cells.div_ceil(self.patch[axis])))
    }
}

/// Counts of cells, with 1 for each axis that the grid lacks.
pub(crate) fn padded(counts: &[usize]) -> [usize; MAX_DIMENSIONS] {
    from_fn(|axis| counts.get(axis).copied().unwrap_or(1))
}

/// Every triple of numbers below `counts`, the first fastest.
pub(crate) fn product(counts: [usize; MAX_DIMENSIONS]) -> impl Iterator<Item = [usize; MAX_DIMENSIONS]> + Clone {
    (0..counts[2]).flat_map(move |z| (0..counts[1]).flat_map(move |y| (0..counts[0]).map(move |x| [x, y, z])))
}
