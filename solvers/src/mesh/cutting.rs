//! The patches that a mesh needs to be refined, or to be shared among ranks.

use patchflux_sdfg::graph::{LINE_BYTES, Record, Turn};

use super::Mesh;

/// For 1D to 3D, the cells along a refined patch that nobody has chosen.
const USUAL_PATCH: [usize; 3] = [32, 16, 16];
/// A refined patch's cells are a multiple of this, so that each of its halves holds pairs of cells.
const PATCH_MULTIPLE: usize = 4;
/// An axis is cut only into parts of so many cells, while an inner one can be.
const THINNEST_PART: usize = 16;
/// A rank with this many layers for each of three patches has one to work on while the others' ghosts travel.
const THICK_PART: usize = 64;
/// Rows run along another axis only if that fills vectors this much better, since the host then reads them slowly.
const TURN_GAIN: f64 = 1.3;
const SHORTEST_TURNED_ROW: usize = 64;

impl Mesh {
    /// The same grid as level 0 of a refined mesh.
    pub(crate) fn for_refinement(&self) -> Self {
        let usual = USUAL_PATCH[self.dimensions() - 1];
        let size = |&cells: &usize| if self.is_cut { cells } else { cells.min(usual) }.next_multiple_of(PATCH_MULTIPLE);
        let patch = self.patch.iter().map(size).collect();
        Self { patch, is_cut: true, level: self.level.or(Some(0)), ..self.clone() }
    }

    /// The grid of another level of the same refined mesh.
    pub(crate) fn on_level(&self, level: usize) -> Self {
        let Some(own) = self.level else { return self.clone() };
        Self {
            cells: self.cells.iter().map(|cells| cells >> own << level).collect(),
            level: Some(level),
            ..self.clone()
        }
    }

    /// A uniform mesh with the same cells and patches.
    pub(crate) fn unrefined(&self) -> Self {
        Self { level: None, ..self.clone() }
    }

    /// Which level of a refined mesh it is, if it is one.
    pub(crate) fn level(&self) -> Option<usize> {
        self.level
    }

    /// The cells along each axis of the part of a patch that one child covers.
    pub(crate) fn half_patch(&self) -> [i32; 3] {
        super::padded(&self.patch).map(|cells| cells.div_ceil(2) as i32)
    }

    /// A box with so many more `cells` on every side.
    pub(crate) fn widened(&self, record: &Record, cells: i32) -> Record {
        let wider = |own: Record, axis: usize| own.along(axis, own.lower[axis] - cells, own.upper[axis] + cells);
        (0..self.dimensions()).fold(*record, wider)
    }

    /// Whether no patch, on any level, is only partly filled along x.
    pub(crate) fn has_whole_rows(&self) -> bool {
        (self.cells[0] >> self.level.unwrap_or(0)).is_multiple_of(self.patch[0])
    }

    /// The axis that vectors should run along, for values of so many `bytes`.
    pub(crate) fn turn(&self, bytes: usize) -> Turn {
        // The share of a row's vectors that its cells fill, if its halos and its ends cost one more.
        let lanes = LINE_BYTES / bytes;
        let filled = |axis: usize| self.patch[axis] as f64 / (self.patch[axis].next_multiple_of(lanes) + lanes) as f64;
        let long = (1..self.dimensions()).rev().filter(|&axis| self.patch[axis] >= SHORTEST_TURNED_ROW);
        let best = long.max_by(|&a, &b| filled(a).total_cmp(&filled(b)));
        Turn(best.filter(|&best| self.level.is_none() && filled(best) > TURN_GAIN * filled(0)).unwrap_or(0))
    }

    /// Whether it is uniform, and only its outermost axis is cut, which is not x.
    pub(crate) fn is_cut_into_slabs(&self) -> bool {
        let outermost = self.dimensions() - 1;
        outermost > 0 && self.level.is_none() && self.patch[..outermost] == self.cells[..outermost]
    }

    /// The same grid with patches for so many `ranks`, unless it has some. Rows stay as long as they can. With
    /// `fixed_steps`, a rank that has one slab can take several in a sweep.
    pub(crate) fn for_ranks(&self, ranks: usize, fixed_steps: bool) -> Self {
        if ranks == 1 || self.patch_count() > 1 {
            return self.clone();
        }
        let (outermost, mut parts, mut left) = (self.dimensions() - 1, vec![1; self.dimensions()], ranks);
        if fixed_steps && outermost > 0 && self.cells[outermost] >= THICK_PART / 2 * ranks {
            (parts[outermost], left) = (ranks, 1);
        }
        while left > 1 {
            let factor = (2..=left).find(|factor| left % factor == 0).unwrap_or(left);
            let thickness = |&axis: &usize| self.cells[axis] / (parts[axis] * factor);
            let is_roomy = |axis: &usize| thickness(axis) >= THINNEST_PART;
            // In 3D, y and z take turns, which keeps the surfaces small.
            let outer = (1..=outermost).filter(is_roomy).max_by_key(thickness);
            let axis = outer.or_else(|| (0..=outermost).max_by_key(thickness)).unwrap_or(0);
            (parts[axis], left) = (parts[axis] * factor, left / factor);
        }
        if !fixed_steps && outermost > 0 && parts[outermost] == ranks && self.cells[outermost] >= 3 * THICK_PART * ranks
        {
            parts[outermost] *= 3;
        }
        let patch = self.cells.iter().zip(parts).map(|(cells, parts)| cells.div_ceil(parts)).collect();
        Self { patch, is_cut: true, ..self.clone() }
    }
}
