//! Lays a nest's loops out over a box, with the subscripts that its buffers' layouts take.

use std::cmp::Reverse;

use patchflux_dsl::{MAX_DIMENSIONS, Offset};

use super::storage::Storage;
use crate::graph::{Column, Container, Index, Layout, Memlet, Range, Record, Symbol, box_range};
use crate::library::Kind;
use crate::mlir::formula::{Access, Formula, axes, axis, compose, split};
use crate::mlir::nest::Nest;

/// The furthest that a stencil reads from its cell. Wider nests gain nothing from transients.
const WIDEST_STENCIL: i64 = 8;
/// Shorter rows than this are not worth their padding, or a vector.
const SHORTEST_ROW: i64 = 4;

/// All that a kernel depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    /// Of each array.
    pub layouts: Vec<Layout>,
    /// The box's cells along each of its axes, x first.
    pub cells: Vec<i32>,
    /// Set if its arrays are fields that are read near the cell, and true if its rows start at the fields' first cell.
    pub stencil: Option<bool>,
    /// Outermost first.
    pub ranges: Vec<Range>,
    /// How many of the last ranges may run in any order.
    pub unordered: usize,
    pub formula: Formula<Memlet>,
    pub writes: Vec<Memlet>,
    pub product: Option<(Kind, [Memlet; 2])>,
}

/// For each access of a nest, how far it lies from the loops' indices, if all its buffers have those as their axes.
fn shifts<'a>(nest: &'a Nest, storage: &Storage) -> Option<Vec<(&'a Access, Vec<i64>)>> {
    let is_grid = (1..=MAX_DIMENSIONS).contains(&nest.sizes.len()) && nest.sizes.last() >= Some(&SHORTEST_ROW);
    (is_grid && !nest.is_ordered.contains(&true)).then_some(())?;
    let shift = |access: &'a Access| {
        let shape = Some(&storage.get(access.buffer).shape).filter(|shape| shape.len() == nest.sizes.len())?;
        let subscripts = split(&access.place, &nest.sizes, shape)?.into_iter().zip(axes(&nest.sizes));
        Some((access, subscripts.map(|(subscript, own)| (subscript - own).as_constant()).collect::<Option<_>>()?))
    };
    nest.accesses().map(shift).collect()
}

/// Makes fields of the buffers that stencils use, if they have no memory yet. Rows are aligned where they are written,
/// or else in the middle of where they are read.
pub(super) fn choose_anchors(nests: &[Nest], storage: &mut Storage) {
    let (mut read, mut written) = (Vec::new(), Vec::new());
    for (nest, shifts) in nests.iter().filter_map(|nest| Some((nest, shifts(nest, storage)?))) {
        let (reads, writes) = shifts.split_at(shifts.len() - nest.writes.len());
        let mut is_stencil = false;
        let anchor = |(access, _): &(&Access, _)| {
            let own = || reads.iter().filter(|(other, _)| other.buffer == access.buffer).map(|(_, shift)| shift);
            let middle = |along: usize| {
                let (low, high) = own().fold((i64::MAX, 0), |ends, by| (ends.0.min(by[along]), ends.1.max(by[along])));
                is_stencil |= (1..=2 * WIDEST_STENCIL).contains(&(high - low));
                low.midpoint(high)
            };
            (access.buffer, (0..nest.sizes.len()).map(middle).collect::<Vec<i64>>())
        };
        let anchors: Vec<_> = reads.iter().map(anchor).collect();
        if is_stencil {
            read.extend(anchors);
            written.extend(writes.iter().map(|(access, shift)| (access.buffer, shift.clone())));
        }
    }
    for (buffer, anchor) in read.into_iter().chain(written) {
        if storage.get(buffer).is_open() && anchor.iter().all(|&ghosts| ghosts <= WIDEST_STENCIL) {
            storage.get_mut(buffer).anchor = Some(anchor);
        }
    }
}

/// The first cell of the box, x first, if a nest writes fields at one cell and reads fields near that.
fn stencil_corner(nest: &Nest, storage: &Storage) -> Option<Vec<i64>> {
    let from_anchor = |(access, shift): (&Access, Vec<i64>)| {
        let anchor = storage.get(access.buffer).anchor.as_ref()?;
        Some(shift.iter().zip(anchor).rev().map(|(shift, anchor)| shift - anchor).collect::<Vec<i64>>())
    };
    let cells: Vec<Vec<i64>> = shifts(nest, storage)?.into_iter().map(from_anchor).collect::<Option<_>>()?;
    let (reads, writes) = cells.split_at(cells.len() - nest.writes.len());
    let is_near = |cell: &Vec<i64>| cell.iter().zip(&writes[0]).all(|(a, b)| (a - b).abs() <= WIDEST_STENCIL);
    (reads.iter().all(is_near) && writes.iter().all(|cell| *cell == writes[0])).then(|| writes[0].clone())
}

impl Form {
    /// The form of `nest`, its box, and the buffer of each of its arrays.
    pub fn of(nest: &Nest, storage: &mut Storage) -> (Self, Record, Vec<usize>) {
        let mut buffers: Vec<usize> = Vec::new();
        for access in nest.accesses() {
            buffers.extend(Some(access.buffer).filter(|buffer| !buffers.contains(buffer)));
        }
        let layouts = buffers.iter().map(|&buffer| storage.get_mut(buffer).layout().clone()).collect();
        let memlet = |access: &Access| Memlet {
            container: Container::Global(buffers.iter().take_while(|&&buffer| buffer != access.buffer).count()),
            subscripts: storage.get(access.buffer).subscripts(&access.place, &nest.sizes),
        };
        let mut form = Self {
            layouts,
            cells: Vec::new(),
            stencil: None,
            ranges: Vec::new(),
            unordered: 0,
            formula: nest.formula.map(memlet, Index::clone),
            writes: nest.writes.iter().map(memlet).collect(),
            product: nest.product.as_ref().map(|(kind, factors)| (kind.clone(), factors.each_ref().map(memlet))),
        };
        let mut record = Record { upper: [1; MAX_DIMENSIONS], ..Record::default() };
        match stencil_corner(nest, storage) {
            Some(corner) => {
                form.as_stencil(&nest.sizes, &corner);
                corner.iter().enumerate().for_each(|(along, &cell)| record.lower[along] = cell as i32);
                record.origin = record.lower.map(|cell| -cell);
            }
            None => form.as_loops(nest),
        }
        form.cells.iter().enumerate().for_each(|(along, cells)| record.upper[along] = record.lower[along] + cells);
        (form, record, buffers)
    }

    pub fn memlets(&mut self) -> impl Iterator<Item = &mut Memlet> {
        let factors = self.product.iter_mut().flat_map(|(_, factors)| factors);
        self.formula.reads_mut().chain(&mut self.writes).chain(factors)
    }

    /// Replaces the loops' indices: in subscripts, and where their values are taken.
    fn rename(&mut self, in_subscripts: &[Index], in_values: &[Index]) {
        let subscripts = self.memlets().flat_map(|memlet| &mut memlet.subscripts);
        subscripts.for_each(|subscript| *subscript = compose(subscript, in_subscripts));
        self.formula = self.formula.map(Memlet::clone, |index| compose(index, in_values));
    }

    fn as_stencil(&mut self, sizes: &[i64], corner: &[i64]) {
        let dimensions = sizes.len();
        let indices = |first: &dyn Fn(usize) -> Index| -> Vec<Index> {
            (0..dimensions).rev().map(|along| Index::from(Symbol(along)) + first(along)).collect()
        };
        self.rename(&indices(&|along| (-corner[along]).into()), &indices(&|along| Column::Origin(along).into()));
        for memlet in self.memlets() {
            // Along an axis of one cell the subscript is a constant so far.
            let offset = |along: usize| match sizes[dimensions - 1 - along] {
                1 => memlet.subscripts[2 + along].constant - corner[along],
                _ => memlet.subscripts[2 + along].constant,
            };
            let offset = Offset(std::array::from_fn(|along| if along < dimensions { offset(along) as i32 } else { 0 }));
            *memlet = Memlet::field(memlet.container, 0, dimensions, offset);
        }
        (self.cells, self.stencil) = (sizes.iter().rev().map(|&size| size as i32).collect(), Some(corner[0] == 0));
        (self.ranges, self.unordered) = (box_range((1 << dimensions) - 1, Offset::ZERO), dimensions);
    }

    /// Independent loops come first, in the order of the output's memory, and make the box. The last of them moves
    /// inside the ordered ones if it can be vectorised there.
    fn as_loops(&mut self, nest: &Nest) {
        let mut indices: Vec<Index> = self.memlets().flat_map(|memlet| memlet.subscripts.clone()).collect();
        indices.extend(self.formula.positions().cloned());
        let (mut sizes, mut order): (_, Vec<usize>) = (nest.sizes.clone(), (0..nest.sizes.len()).collect());
        order.retain(|&number| sizes[number] > 1);
        let step = |number: usize| nest.writes[0].place.stride(axis(number)).map(i64::abs);
        order.sort_by_key(|&number| {
            (nest.is_ordered[number], Reverse(step(number).filter(|_| !nest.is_ordered[number])))
        });
        // Two loops are one if the outer goes on where the inner ends.
        order.reverse();
        order.dedup_by(|&mut outer, &mut inner| {
            let continues = |index: &Index| match (index.stride(axis(outer)), index.stride(axis(inner))) {
                (Some(long), Some(short)) => long == short * sizes[inner],
                _ => false,
            };
            let is_short = sizes[outer] * sizes[inner] <= i32::MAX.into();
            let merges = nest.is_ordered[outer] == nest.is_ordered[inner] && is_short && indices.iter().all(continues);
            sizes[inner] *= if merges { sizes[outer] } else { 1 };
            merges
        });
        order.reverse();

        let (mut free, ordered): (Vec<usize>, Vec<usize>) = order.iter().partition(|&&number| !nest.is_ordered[number]);
        let (row, mut others) = (free.last().copied(), free[..free.len().saturating_sub(1)].to_vec());
        others.sort_by_key(|&number| Reverse(sizes[number]));
        others.truncate(MAX_DIMENSIONS - 1);
        let in_box: Vec<usize> = free.iter().rev().copied().filter(|n| Some(*n) == row || others.contains(n)).collect();
        self.cells = in_box.iter().map(|&number| sizes[number] as i32).collect();
        let range = |number: usize| match in_box.iter().position(|&own| own == number) {
            Some(along) => box_range(1 << along, Offset::ZERO).remove(0),
            None => Range { symbol: axis(number), lower: 0.into(), upper: sizes[number].into() },
        };
        let index = |number| if order.contains(&number) { range(number).symbol.into() } else { Index::default() };
        let renamed: Vec<Index> = (0..sizes.len()).map(index).collect();
        self.rename(&renamed, &renamed);

        let layouts = self.layouts.clone();
        let writes = self.writes.clone();
        let is_contiguous = |memlet: &mut Memlet| {
            let Container::Global(array) = memlet.container else { unreachable!("a nest has only arrays") };
            let stride = layouts[array].address(&memlet.subscripts).stride(Symbol::X);
            matches!(stride, Some(0 | 1)) || stride == Some(2) && !writes.contains(memlet)
        };
        let is_vector = row.is_some_and(|row| sizes[row] >= SHORTEST_ROW) && self.memlets().all(is_contiguous);
        let inside = if ordered.is_empty() { free.len() } else { usize::from(is_vector) };
        let inner = free.split_off(free.len() - inside);
        self.ranges = [free, ordered, inner].concat().into_iter().map(range).collect();
        let moves = |range: &&Range| self.writes.iter().all(|memlet| memlet.advances_with(range.symbol));
        self.unordered = self.ranges.iter().rev().take(inside).take_while(moves).count();
        if row.is_none() {
            self.cells.push(1);
            self.ranges.insert(0, box_range(1, Offset::ZERO).remove(0));
        }
    }
}
