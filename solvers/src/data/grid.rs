//! One file's values, at the crossings of lines along each axis.

use super::text::Text;
use super::{esri, npy, table};
use crate::Error;

/// Where a grid's values lie. Each list has x first.
pub(super) enum Places {
    /// At the centres of so many cells, which span whatever domain they are used on.
    Spanning(Vec<usize>),
    /// At the centres of equal cells, whose widths follow.
    Pixels([Vec<f64>; 2], [f64; 2]),
    /// At these rising coordinates.
    Nodes(Vec<Vec<f64>>),
}

pub(super) struct Grid {
    pub places: Places,
    /// NaN marks a hole.
    pub values: Vec<f64>,
    /// The place among the values of the one with the lowest coordinates, and the distance to the next along each axis.
    pub first: isize,
    pub strides: Vec<isize>,
}

impl Grid {
    /// The content tells the format, since rasters and tables go by many extensions.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        if bytes.starts_with(npy::MAGIC) {
            return npy::parse(name, bytes);
        }
        let text = Text::new(name, bytes)?;
        let (headings, start) = text.headings();
        match headings.iter().any(esri::is_size) {
            true => esri::parse(&text, &headings, start),
            false => table::Table::parse(&text, &headings, start)?.into_grid(),
        }
    }
}

/// The strides of an array of so many values along each axis, with the first axis fastest.
pub(super) fn strides(counts: impl Iterator<Item = usize>) -> Vec<isize> {
    counts.scan(1, |stride, count| Some(std::mem::replace(stride, *stride * count as isize))).collect()
}
