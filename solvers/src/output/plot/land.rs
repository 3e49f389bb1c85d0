//! The land in a map of shallow water: where it is, and what it looks like.

use std::ops::Range;

use super::canvas::Colour;
use super::scale::Scale;

/// Thinner water than this share of the deepest is a film on land, unless it is deeper than [`DEEPEST_FILM`].
const FILM: f64 = 1e-3;
const DEEPEST_FILM: f64 = 0.01;
/// The lowest and the highest land. Neither is like a colour of the water.
const TINTS: [Colour; 2] = [[232, 220, 192], [150, 112, 84]];
/// How much lighter or darker the steepest slopes are.
const RELIEF: f64 = 0.3;

/// The cells of a 2D mesh, with x fastest.
pub(in crate::output) struct Land {
    width: usize,
    bed: Vec<f64>,
    is_dry: Vec<bool>,
    /// The cells that no water has reached yet, as far as is known.
    is_untouched: Vec<bool>,
    heights: Scale,
    steepest: f64,
}

impl Land {
    /// The land in rows of `width` cells, for the present `depth` and, if it is known, the `greatest` so far.
    pub fn new(width: usize, bed: Vec<f64>, depth: &[f64], greatest: Option<&[f64]>) -> Self {
        let film = (FILM * depth.iter().copied().fold(0.0, f64::max)).min(DEEPEST_FILM);
        let [is_dry, is_untouched]: [Vec<bool>; 2] =
            [depth, greatest.unwrap_or(depth)].map(|depth| depth.iter().map(|&depth| depth <= film).collect());
        let dry = || (0..bed.len()).filter(|&cell| is_dry[cell]);
        let heights = Scale::covering(dry().map(|cell| bed[cell]));
        let steepest = dry().map(|cell| facing(&bed, width, cell).abs()).fold(f64::MIN_POSITIVE, f64::max);
        Self { width, bed, is_dry, is_untouched, heights, steepest }
    }

    /// Whether a cell shows land in a map of the present, or in one that `remembers` where the water has been.
    pub(super) fn covers(&self, i: usize, j: usize, remembers: bool) -> bool {
        (if remembers { &self.is_untouched } else { &self.is_dry })[i + self.width * j]
    }

    /// The colour of some cells: tinted by height, and lit from the north-west.
    pub(super) fn colour(&self, columns: &Range<usize>, rows: &Range<usize>) -> Colour {
        let mean = |value: &dyn Fn(usize) -> f64| {
            let cells = rows.clone().flat_map(|j| columns.clone().map(move |i| i + self.width * j));
            (cells.map(value).sum::<f64>() / (columns.len() * rows.len()) as f64).clamp(-1.0, 1.0)
        };
        let height = mean(&|cell| self.heights.fraction(self.bed[cell]).max(0.0).into());
        let light = 1.0 + RELIEF * mean(&|cell| facing(&self.bed, self.width, cell) / self.steepest);
        let [low, high] = TINTS.map(|tint| tint.map(f64::from));
        std::array::from_fn(|channel| (light * (low[channel] + height * (high[channel] - low[channel]))) as u8)
    }
}

/// How far the bed falls towards the north-west.
fn facing(bed: &[f64], width: usize, cell: usize) -> f64 {
    let west = if cell.is_multiple_of(width) { cell } else { cell - 1 };
    2.0 * bed[cell] - bed[west] - bed.get(cell + width).unwrap_or(&bed[cell])
}
