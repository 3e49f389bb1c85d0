//! Work on a field block by block, such as a sum. No block depends on the number of ranks.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;
use std::slice::from_mut;

use bytemuck::Pod;
use patchflux_dsl::Offset;
use patchflux_sdfg::graph::Record;
use rayon::prelude::*;

use super::Simulation;
use super::fields::Reader;
use super::portions::{Located, PORTION};
use crate::mesh::Cover;
use crate::mesh::tree::{number_in, span_of};
use crate::{Coordinates, Error, Mesh};

/// The cells of a uniform grid that are summed together.
const BLOCK: usize = 4096;
/// The fields whose blocks are read in one go, and then still lie in the second cache.
const MOST_TOGETHER: usize = 8;

/// Some cells of one level that no finer level covers, and their values.
pub(crate) struct Block<'a> {
    pub mesh: &'a Mesh,
    pub values: &'a mut [f64],
    /// The boxes that they fill, or else the first one's number in the grid.
    place: Result<&'a [Record], usize>,
}

impl<'a> Block<'a> {
    pub fn cells(&self) -> Box<dyn Iterator<Item = Offset> + 'a> {
        let (mesh, count) = (self.mesh, self.values.len());
        let cell = |own: Record| Offset(from_fn(|axis| own.origin[axis] + own.lower[axis]));
        match self.place {
            Ok(boxes) => Box::new(boxes.iter().flat_map(|own| own.tiles([1; 3])).map(cell)),
            Err(first) => Box::new((first..first + count).map(|number| mesh.cell_numbered(number))),
        }
    }

    /// The product of a cell's spacings, in units of that on the base level.
    pub fn size(&self) -> f64 {
        0.5f64.powi((self.mesh.level().unwrap_or(0) * self.mesh.dimensions()) as i32)
    }

    /// Multiplies each value by its cell's volume over that product, unless that is 1.
    pub fn weigh(&mut self) {
        let (mesh, axis, mut last) = (self.mesh, self.mesh.coordinates().curved_axis(), (-1, 0.0));
        if mesh.coordinates() != Coordinates::Cartesian {
            for (cell, value) in self.cells().zip(self.values.iter_mut()) {
                if cell[axis] != last.0 {
                    last = (
                        cell[axis],
                        mesh.coordinates().volume(mesh.centre(axis, cell[axis].into()), mesh.spacing(axis)),
                    );
                }
                *value *= last.1;
            }
        }
    }
}

/// The cells of a uniform grid's block with this `number`.
fn cells_of(mesh: &Mesh, number: usize) -> Range<usize> {
    number * BLOCK..mesh.cell_count().min((number + 1) * BLOCK)
}

/// The numbers of the blocks that this rank holds whole, and of those that it holds a part of, in order.
fn held_blocks(cover: &Cover) -> (Vec<usize>, Vec<usize>) {
    let (mesh, count) = (&cover.mesh, cover.mesh.cell_count().div_ceil(BLOCK));
    if cover.ranks[1] == 1 {
        return ((0..count).collect(), Vec::new());
    }
    let (mut held, grid) = (vec![0; count], mesh.span());
    for row in cover.own().flat_map(|(_, patch)| patch.tiles([BLOCK as i32, 1, 1])) {
        let first = number_in(grid, span_of(&row)[0]);
        let within = row.cells().min(BLOCK - first % BLOCK);
        held[first / BLOCK] += within;
        held[(first + row.cells() - 1) / BLOCK] += row.cells() - within;
    }
    (0..count).filter(|&number| held[number] > 0).partition(|&number| held[number] == cells_of(mesh, number).len())
}

impl Simulation {
    /// What `work` makes of a field in each of this rank's `patches` of a level, each of which is some boxes.
    pub(super) fn level_blocks<T: Pod + Send>(
        &self,
        field: &Located,
        level: usize,
        patches: &[Vec<Record>],
        work: impl Fn(Block) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let mesh = &self.levels[level].engine.problem.mesh;
        let mut values = self.values_in(field, level, &patches.concat())?.into_f64();
        let mut unread = &mut values[..];
        let block = |boxes| {
            let values = unread.split_off_mut(..<[Record]>::iter(boxes).map(Record::cells).sum())?;
            (!values.is_empty()).then_some(Block { mesh, values, place: Ok(boxes) })
        };
        let blocks: Vec<Block> = patches.iter().map(Vec::as_slice).filter_map(block).collect();
        Ok(self.ranks().gather(blocks.into_par_iter().with_min_len(1024).map(&work).collect()))
    }

    /// The same for each block of the whole domain, and each of some `fields`.
    pub(crate) fn blocks<T: Pod + Send>(
        &self,
        fields: &[Located],
        work: impl Fn(Block) -> T + Sync,
    ) -> Result<Vec<Vec<T>>, Error> {
        if self.is_refined() {
            let bare: Vec<_> = (0..self.levels.len()).map(|level| self.bare_boxes(level, true)).collect();
            let of_field = |field: &Located| {
                let levels = bare.iter().enumerate().map(|(level, own)| self.level_blocks(field, level, own, &work));
                Ok(levels.collect::<Result<Vec<_>, Error>>()?.concat())
            };
            return fields.iter().map(of_field).collect();
        }
        let (cover, mut all) = (&*self.engine().blueprint.cover, Vec::new());
        let (mesh, (whole, parts)) = (&cover.mesh, held_blocks(cover));
        let work = |number: usize, values: &mut [f64]| work(Block { mesh, values, place: Err(number * BLOCK) });
        let neighbours = fields.chunk_by(|a, b| (a[0].0, a[0].1 + 1) == b[0]);
        for together in neighbours.flat_map(|own| own.chunks(MOST_TOGETHER)) {
            let (store, first) = together[0][0];
            let results: Vec<Vec<T>> = Reader::with(self.engine().buffer(store, 0), |reader| {
                let block = |lists: &mut Vec<Vec<f64>>, &number: &usize| {
                    lists.iter_mut().for_each(Vec::clear);
                    reader.gather(cover, first, cells_of(mesh, number), lists);
                    lists.iter_mut().map(|values| work(number, values)).collect()
                };
                whole.par_iter().with_min_len(16).map_init(|| vec![Vec::new(); together.len()], block).collect()
            })?;
            for place in 0..together.len() {
                let mut blocks = vec![T::zeroed(); mesh.cell_count().div_ceil(BLOCK)];
                whole.iter().zip(&results).for_each(|(&number, own)| blocks[number] = own[place]);
                self.for_shared_blocks((store, first + place), &parts, |number, values| {
                    blocks[number] = work(number, values)
                })?;
                self.ranks().merge(&mut blocks);
                all.push(blocks);
            }
        }
        Ok(all)
    }

    /// Puts each block that several ranks share together on one, which visits it. This rank has a part in `parts`.
    fn for_shared_blocks(
        &self,
        (store, field): (usize, usize),
        parts: &[usize],
        mut visit: impl FnMut(usize, &mut [f64]),
    ) -> Result<(), Error> {
        let (cover, ranks) = (&*self.engine().blueprint.cover, self.ranks());
        let mut shared = ranks.gather(parts.to_vec());
        let rounds = (shared.len() * BLOCK).div_ceil(ranks.count() * PORTION);
        shared.sort_unstable();
        shared.dedup();
        for round in 0..rounds {
            // Each round's blocks lie all over the grid, so that all ranks send alike.
            let due = shared.iter().skip(round).step_by(rounds).zip((0..ranks.count()).cycle());
            let (mut sent, mut values) = (vec![Vec::new(); ranks.count()], Vec::<f64>::new());
            Reader::with(self.engine().buffer(store, 0), |reader| {
                for (&number, taker) in due.clone().filter(|(number, _)| parts.binary_search(number).is_ok()) {
                    values.clear();
                    reader.gather(cover, field, cells_of(&cover.mesh, number), from_mut(&mut values));
                    sent[taker].extend(number.to_ne_bytes());
                    sent[taker].extend(bytemuck::cast_slice::<_, u8>(&values));
                }
            })?;
            let (own, mut blocks) = (std::mem::take(&mut sent[ranks.rank()]), BTreeMap::<usize, Vec<f64>>::new());
            for message in ranks.deal(sent).into_iter().map(|(_, message)| message).chain([own]) {
                let mut unread = &message[..];
                while let Some(number) = unread.split_off(..size_of::<usize>()).map(bytemuck::pod_read_unaligned) {
                    let block = blocks.entry(number).or_insert_with(|| vec![0.0; cells_of(&cover.mesh, number).len()]);
                    let bytes: &mut [u8] = bytemuck::cast_slice_mut(block);
                    // A cell that a rank lacks has no bit set.
                    let part = unread.split_off(..bytes.len()).expect("a block follows its number");
                    bytes.iter_mut().zip(part).for_each(|(byte, other)| *byte |= other);
                }
            }
            blocks.iter_mut().for_each(|(&number, values)| visit(number, values));
        }
        Ok(())
    }
}
