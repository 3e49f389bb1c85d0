//! Fields whose cells lie on several levels or ranks, in an order that depends on neither.

use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

use patchflux_dsl::Precision;
use patchflux_sdfg::graph::{Record, X};
use patchflux_sdfg::runtime::Buffer;

use super::fields::Reader;
use super::{Simulation, Values};
use crate::mesh::Joined;
use crate::mesh::tree::{Span, cells_in, number_in};
use crate::{Error, Ranks};

/// A portion has a multiple of so many cells.
const LEAST_PORTION: usize = 4096;
/// The most cells that one rank takes at a time.
pub(super) const PORTION: usize = 1 << 22;

/// For each level, a store and a field of it.
pub(crate) type Located = Vec<(usize, usize)>;

/// Some boxes of one field, each of whose cells stands for `scale` along each axis.
pub(super) struct Piece<'a> {
    pub buffer: &'a Arc<dyn Buffer>,
    pub field: usize,
    pub boxes: Vec<Record>,
    pub scale: [i32; 3],
}

/// Rounds in which the ranks take turns through so many `cells`. Each has a range for each rank.
pub(crate) fn rounds(cells: usize, ranks: usize) -> impl Iterator<Item = Vec<Range<usize>>> {
    let size = cells.div_ceil(ranks).next_multiple_of(LEAST_PORTION).clamp(LEAST_PORTION, PORTION);
    let range = move |first: usize| first.min(cells)..(first + size).min(cells);
    (0..cells).step_by(size * ranks).map(move |first| (0..ranks).map(|rank| range(first + rank * size)).collect())
}

/// Gives each rank its range of the cells of `span`, from the `pieces` of all. The ranges must not fall.
pub(super) fn deal(
    ranks: &Ranks,
    pieces: &[Piece],
    span: Span,
    ranges: &[Range<usize>],
    precision: Precision,
) -> Result<Values, Error> {
    let (own, size) = (ranges[ranks.rank()].clone(), precision.real().bytes());
    let mut values = Values::zeros(precision, own.len());
    let mut place = |first: usize, bytes: &[u8]| {
        values.bytes_mut()[(first - own.start) * size..][..bytes.len()].copy_from_slice(bytes);
    };
    let (mut parts, mut row) = (vec![Vec::new(); ranges.len()], Vec::new());
    for Piece { buffer, field, boxes, scale } in pieces {
        buffer.read(&mut |bytes| {
            for record in boxes {
                let scaled = |cell: [i32; 3], axis: usize| (record.origin[axis] + cell[axis]) * scale[axis];
                let lower: [i32; 3] = from_fn(|axis| scaled(record.lower, axis).max(span[0][axis]));
                let upper: [i32; 3] = from_fn(|axis| scaled(record.upper, axis).min(span[1][axis]));
                let is_wanted = (0..3).all(|axis| lower[axis] < upper[axis])
                    && number_in(span, lower) < ranges[ranges.len() - 1].end
                    && number_in(span, upper.map(|end| end - 1)) >= ranges[0].start;
                if !is_wanted {
                    continue;
                }
                let width = (upper[0] - lower[0]) as usize;
                for (y, z) in (lower[2]..upper[2]).flat_map(|z| (lower[1]..upper[1]).map(move |y| (y, z))) {
                    let first = number_in(span, [lower[0], y, z]);
                    let takers = ranges.iter().enumerate().skip(ranges.partition_point(|range| range.end <= first));
                    for (rank, range) in takers.take_while(|(_, range)| range.start < first + width) {
                        let taken = range.start.max(first)..range.end.min(first + width);
                        let x = lower[0] + (taken.start - first) as i32;
                        let [left, y, z] = [0, 1, 2].map(|axis| [x, y, z][axis] / scale[axis] - record.origin[axis]);
                        let at = buffer.layout().position(&[record.patch, *field as i32, left, y, z].map(i64::from));
                        let stride = buffer.layout().extents()[X].stride as usize;
                        let taken_bytes = if (scale[0], stride) == (1, 1) {
                            &bytes[at * size..][..taken.len() * size]
                        } else {
                            let repeat = if size == 4 { repeat::<4> } else { repeat::<8> };
                            repeat(&bytes[at * size..], stride, x..x + taken.len() as i32, scale[0], &mut row);
                            &row[..]
                        };
                        if rank == ranks.rank() {
                            place(taken.start, taken_bytes);
                        } else {
                            parts[rank].extend(bytemuck::bytes_of(&[taken.start, taken_bytes.len()]));
                            parts[rank].extend(taken_bytes);
                        }
                    }
                }
            }
        })?;
    }
    for (_, message) in ranks.deal(parts) {
        let mut unread = &message[..];
        while let Some(header) = unread.split_off(..size_of::<[usize; 2]>()) {
            let [first, length]: [usize; 2] = bytemuck::pod_read_unaligned(header);
            place(first, unread.split_off(..length).expect("a row follows its header"));
        }
    }
    Ok(values)
}

/// Fills `row` with its `cells` on a grid that is finer by `scale`, a power of two. `values` start under the first of them,
/// and lie `stride` apart.
fn repeat<const SIZE: usize>(values: &[u8], stride: usize, cells: Range<i32>, scale: i32, row: &mut Vec<u8>) {
    let (values, shift, first) = (values.as_chunks::<SIZE>().0, scale.ilog2(), cells.start);
    row.resize(cells.len() * SIZE, 0);
    for (cell, value) in cells.zip(row.as_chunks_mut().0) {
        *value = values[((cell >> shift) - (first >> shift)) as usize * stride];
    }
}

impl Simulation {
    /// This rank's patches of a level, each as the boxes that the `next` level leaves bare, if that counts.
    pub(crate) fn bare_boxes(&self, level: usize, next: bool) -> Vec<Vec<Record>> {
        let finer = self.levels.get(level + 1).filter(|_| next).map(|finer| &*finer.engine.blueprint.cover);
        let cover = &self.levels[level].engine.blueprint.cover;
        cover.own().map(|(place, patch)| cover.uncovered(place, patch, finer)).collect()
    }

    /// This rank's range of the cells in `span` of one `level`'s grid. Where that has no patch, coarser cells repeat.
    pub(crate) fn sampled(
        &self,
        field: &Located,
        level: usize,
        span: Span,
        ranges: &[Range<usize>],
    ) -> Result<Values, Error> {
        let piece = |(own, &(store, field)): (usize, &(usize, usize))| Piece {
            buffer: self.levels[own].engine.buffer(store, 0),
            field,
            boxes: self.bare_boxes(own, own < level).concat(),
            scale: from_fn(|axis| if axis < self.mesh().dimensions() { 1 << (level - own) } else { 1 }),
        };
        let pieces: Vec<Piece> = field[..=level].iter().enumerate().map(piece).collect();
        deal(self.ranks(), &pieces, span, ranges, self.precision())
    }

    /// One field's values in a box of a level, for one `rank`. The others get none.
    pub(crate) fn collected(
        &self,
        field: &Located,
        level: usize,
        joined: &Joined,
        rank: usize,
    ) -> Result<Values, Error> {
        let ((store, field), ranks, cells) = (field[level], self.ranks(), cells_in(joined.span));
        let piece = Piece {
            buffer: self.levels[level].engine.buffer(store, 0),
            field,
            boxes: joined.own.clone(),
            scale: [1; 3],
        };
        let edge = |own: usize| if own > rank { cells } else { 0 };
        let ranges: Vec<_> = (0..ranks.count()).map(|own| edge(own)..edge(own + 1)).collect();
        deal(ranks, &[piece], joined.span, &ranges, self.precision())
    }

    /// One field's values in some `boxes` of a level, one box after another.
    pub(crate) fn values_in(&self, field: &Located, level: usize, boxes: &[Record]) -> Result<Values, Error> {
        let ((store, field), precision) = (field[level], self.precision());
        let mut values = Values::zeros(precision, 0);
        Reader::with(self.levels[level].engine.buffer(store, 0), |reader| {
            boxes.iter().for_each(|own| match &mut values {
                Values::F32(values) => reader.extend(own, field, values),
                Values::F64(values) => reader.extend(own, field, values),
            });
        })?;
        Ok(values)
    }
}
