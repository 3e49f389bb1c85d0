//! Which patches each level of a refined mesh has.
//!
//! A patch covers one corner of its parent, so each child exists or not on its own. The mesh is *balanced* if its
//! parent's level has all the cells near each patch, across corners too.

use std::array::from_fn;

use patchflux_dsl::MAX_DIMENSIONS;
use patchflux_sdfg::graph::Record;
use rustc_hash::FxHashSet;

use super::{Cover, Mesh, Place, curve_order, padded, product};

/// The first cell of a box and one past its last, which may lie beyond the grid.
pub(crate) type Span = [[i32; MAX_DIMENSIONS]; 2];

pub(crate) type Places = FxHashSet<Place>;

/// One level's grid, and the axes on which it wraps.
pub(crate) struct Tier {
    pub mesh: Mesh,
    pub wraps: [bool; MAX_DIMENSIONS],
    /// The cells round a patch of the next level that its ghosts are made from.
    pub margin: i32,
}

/// The cells of the whole grid that a box holds.
pub(crate) fn span_of(record: &Record) -> Span {
    [record.lower, record.upper].map(|cell| from_fn(|axis| record.origin[axis] + cell[axis]))
}

pub(crate) fn cells_in([lower, upper]: Span) -> usize {
    (0..MAX_DIMENSIONS).map(|axis| (upper[axis] - lower[axis]) as usize).product()
}

/// A cell's number in a span, with x fastest.
pub(crate) fn number_in([lower, upper]: Span, cell: [i32; MAX_DIMENSIONS]) -> usize {
    let add = |sum, axis: usize| sum * (upper[axis] - lower[axis]) as usize + (cell[axis] - lower[axis]) as usize;
    (0..MAX_DIMENSIONS).rev().fold(0, add)
}

/// `span` with a margin of so many cells, and then on a grid that is finer by `factor`.
pub(crate) fn grown([lower, upper]: Span, margin: i32, factor: i32) -> Span {
    [lower.map(|cell| (cell - margin).saturating_mul(factor)), upper.map(|cell| (cell + margin).saturating_mul(factor))]
}

impl Tier {
    /// For each axis, the first of the patches that meet `span` and their number. They go on at 0 where it wraps.
    fn stretches(&self, [lower, upper]: Span) -> [[usize; 2]; MAX_DIMENSIONS] {
        let (cells, size, along) = (padded(self.mesh.cells()), padded(self.mesh.patch()), self.mesh.patches_along());
        from_fn(|axis| {
            let (cells, ends) = (cells[axis] as i64, [lower[axis], upper[axis] - 1].map(i64::from));
            let inside = |cell: i64| if self.wraps[axis] { cell.rem_euclid(cells) } else { cell.clamp(0, cells - 1) };
            let [first, last] = ends.map(|cell| inside(cell) as usize / size[axis]);
            let turns = if self.wraps[axis] { ends[1].div_euclid(cells) - ends[0].div_euclid(cells) } else { 0 };
            [first, (last + 1 + turns as usize * along[axis] - first).min(along[axis])]
        })
    }

    pub fn count_within(&self, span: Span) -> usize {
        self.stretches(span).iter().map(|[_, count]| count).product()
    }

    /// The patches that meet `span`.
    pub fn within(&self, span: Span) -> impl Iterator<Item = Place> + use<> {
        let (stretches, along) = (self.stretches(span), self.mesh.patches_along());
        let place = move |step: Place| from_fn(|axis| (stretches[axis][0] + step[axis]) % along[axis]);
        product(stretches.map(|[_, count]| count)).map(place)
    }

    /// The patches that one of the next finer level, at `child`, needs here.
    pub fn under(&self, child: Place) -> impl Iterator<Item = Place> + use<> {
        let (cells, half) = (padded(self.mesh.cells()), padded(self.mesh.patch()).map(|size| size.div_ceil(2)));
        let corner = |end: usize| from_fn(|axis| ((child[axis] + end) * half[axis]).min(cells[axis]) as i32);
        self.within(grown([corner(0), corner(1)], self.margin, 1))
    }

    /// Refluxing goes by pairs of coarse cells. Where an odd number of them wraps, the last has no partner, so the
    /// patches on the two sides of that seam exist together or not at all. This gives the one across from `place`.
    fn across_seams(&self, place: Place) -> impl Iterator<Item = Place> {
        let is_seam = |&axis: &usize| self.wraps[axis] && !self.mesh.cells()[axis].is_multiple_of(4);
        (0..self.mesh.dimensions()).filter(is_seam).filter_map(move |axis| {
            let (last, mut other) = (self.mesh.patches_along()[axis] - 1, place);
            other[axis] = last - place[axis];
            [0, last].contains(&place[axis]).then_some(other)
        })
    }

    pub fn close_seams(&self, places: &mut Places) {
        for _ in 0..self.mesh.dimensions() {
            places.extend(places.iter().flat_map(|&place| self.across_seams(place)).collect::<Vec<_>>());
        }
    }

    /// Those of the next finer level's `wanted` patches for which `cover` keeps the balance, along the curve.
    pub fn balanced(&self, cover: &Cover, wanted: Places) -> Vec<Place> {
        let is_held = |child: &Place| self.under(*child).all(|place| cover.number(place).is_some());
        let mut places: Vec<Place> = wanted.into_iter().filter(is_held).collect();
        places.sort_unstable_by(curve_order);
        places
    }
}
