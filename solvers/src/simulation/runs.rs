//! Where the cells of a box lie in a buffer.

use std::ops::Range;

use patchflux_dsl::MAX_DIMENSIONS;
use patchflux_sdfg::graph::{Layout, Record};

/// Calls `visit` with the field and the bytes of each run of a box in `patch`, whose first cell is `lower`. A run is a
/// row along x, or on a turned grid one cell of it. They come row by row, and in each row field by field.
pub(super) fn for_runs(
    layout: &Layout,
    (patch, lower): (i32, [i32; MAX_DIMENSIONS]),
    shape: &Record,
    fields: Range<usize>,
    mut visit: impl FnMut(usize, Range<usize>),
) {
    let (size, first) =
        (layout.ty().bytes(), layout.position(&[patch, 0, lower[0], lower[1], lower[2]].map(i64::from)));
    let [by_field, by_cell, by_row, by_plane] =
        [1, 2, 3, 4].map(|n| layout.extents().get(n).map_or(0, |own| own.stride as usize));
    let [width, height, depth] = [0, 1, 2].map(|axis| shape.extent(axis) as usize);
    let (runs, length) = if by_cell == 1 { (1, width) } else { (width, 1) };
    for z in 0..depth {
        for y in 0..height {
            for field in fields.clone() {
                let row = first + z * by_plane + y * by_row + field * by_field;
                (0..runs)
                    .map(|x| (row + x * by_cell) * size)
                    .for_each(|start| visit(field, start..start + length * size));
            }
        }
    }
}
