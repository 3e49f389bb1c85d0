//! The rows of the tables that drive launches.

use std::fmt;
use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use patchflux_dsl::{AXIS_NAMES, MAX_DIMENSIONS};
use serde::{Deserialize, Serialize};

use super::json::axis;

/// A box of cells in one patch: a whole patch, a tile of it, or some of its ghosts. Generated code reads it as is.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Record {
    /// The patch that the box lies in.
    pub patch: i32,
    /// Its first cell, counted from the patch's first interior cell.
    pub lower: [i32; MAX_DIMENSIONS],
    /// One past its last cell. An axis that the grid lacks runs from 0 to 1.
    pub upper: [i32; MAX_DIMENSIONS],
    /// The number, in the whole grid, of the patch's first interior cell.
    pub origin: [i32; MAX_DIMENSIONS],
    /// The patch that a copy reads.
    pub source: i32,
    /// From a cell of the box to the cell of `source` that it copies.
    pub shift: [i32; MAX_DIMENSIONS],
    /// A bit for each axis in which the copy is a mirror image.
    pub flips: i32,
    /// 1 if the box continues the last one along the outermost axis, so that its scratch still holds.
    pub resume: i32,
}

impl Record {
    /// The cells along `axis`.
    pub fn extent(&self, axis: usize) -> i32 {
        self.upper[axis] - self.lower[axis]
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        (0..MAX_DIMENSIONS).map(|axis| self.extent(axis).max(0) as usize).product()
    }

    /// The same box, from `lower` to `upper` along `axis`.
    pub fn along(mut self, axis: usize, lower: i32, upper: i32) -> Self {
        (self.lower[axis], self.upper[axis]) = (lower, upper);
        self
    }

    /// The box cut along `axis` into pieces of at most `size` cells.
    pub fn cut(self, axis: usize, size: i32) -> impl Iterator<Item = Self> {
        let starts = (self.lower[axis]..self.upper[axis]).step_by(size as usize);
        starts.map(move |start| self.along(axis, start, start.saturating_add(size).min(self.upper[axis])))
    }

    /// The box cut into tiles of at most `shape` cells.
    pub fn tiles(self, shape: [i32; MAX_DIMENSIONS]) -> impl Iterator<Item = Self> {
        self.cut(2, shape[2]).flat_map(move |slab| slab.cut(1, shape[1])).flat_map(move |bar| bar.cut(0, shape[0]))
    }

    /// Whether it is no larger than a tile of this `shape`.
    pub fn fits(&self, shape: [i32; MAX_DIMENSIONS]) -> bool {
        (0..MAX_DIMENSIONS).all(|axis| self.extent(axis) <= shape[axis])
    }

    /// One entry.
    pub fn get(&self, column: Column) -> i64 {
        bytemuck::cast_ref::<_, [i32; Column::COUNT]>(self)[column.place()].into()
    }
}

/// An entry of the current [`Record`], under its field's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Column {
    Patch,
    Lower(#[serde(deserialize_with = "axis")] usize),
    Upper(#[serde(deserialize_with = "axis")] usize),
    Origin(#[serde(deserialize_with = "axis")] usize),
    Source,
    Shift(#[serde(deserialize_with = "axis")] usize),
    Flips,
    Resume,
}

impl Column {
    const COUNT: usize = size_of::<Record>() / size_of::<i32>();

    /// The entries of a record that lie before it.
    fn place(self) -> usize {
        let (bytes, axis) = match self {
            Self::Patch => (offset_of!(Record, patch), 0),
            Self::Lower(axis) => (offset_of!(Record, lower), axis),
            Self::Upper(axis) => (offset_of!(Record, upper), axis),
            Self::Origin(axis) => (offset_of!(Record, origin), axis),
            Self::Source => (offset_of!(Record, source), 0),
            Self::Shift(axis) => (offset_of!(Record, shift), axis),
            Self::Flips => (offset_of!(Record, flips), 0),
            Self::Resume => (offset_of!(Record, resume), 0),
        };
        bytes / size_of::<i32>() + axis
    }

    /// Its entry in each of some `records`.
    pub(crate) fn values(self, records: &[Record]) -> impl Iterator<Item = i64> {
        let place = self.place();
        bytemuck::cast_slice::<_, [i32; Self::COUNT]>(records).iter().map(move |entries| entries[place].into())
    }

    /// Every column, in the order of a [`Record`]'s memory.
    pub fn all() -> impl Iterator<Item = Self> {
        let axes = |column: fn(usize) -> Self| (0..MAX_DIMENSIONS).map(column);
        let place = [Self::Patch].into_iter().chain(axes(Self::Lower)).chain(axes(Self::Upper));
        place
            .chain(axes(Self::Origin))
            .chain([Self::Source])
            .chain(axes(Self::Shift))
            .chain([Self::Flips, Self::Resume])
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Lower(axis) => write!(f, "lower_{}", AXIS_NAMES[axis]),
            Self::Upper(axis) => write!(f, "upper_{}", AXIS_NAMES[axis]),
            Self::Origin(axis) => write!(f, "origin_{}", AXIS_NAMES[axis]),
            Self::Shift(axis) => write!(f, "shift_{}", AXIS_NAMES[axis]),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}
