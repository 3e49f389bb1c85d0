//! The cost model that decides how many stages a sweep takes, in what tiles, and on how many threads.

use patchflux_dsl::MAX_DIMENSIONS;
use serde::{Deserialize, Serialize};

use super::Work;
use super::sweep::{Axis, axes};
use crate::Pipeline;
use crate::graph::LINE_BYTES;

/// Below this many cycles for each, handing work to another thread costs more than it saves.
const SMALLEST_SHARE: f64 = 12_000.0;
/// The cycles for moving one line to a core: from its second cache, from the third, and from memory.
const LINE_CYCLES: [f64; 3] = [1.0, 2.2, 6.5];
/// The cycles for entering and leaving a closure.
const CALL_CYCLES: f64 = 150.0;
/// The cycles that all threads lose at the end of a phase.
const BARRIER_CYCLES: f64 = 4000.0;

/// How stages are taken together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sweep {
    /// The most stages in one sweep. With 1, each stage has a sweep of its own and `tile` has no effect.
    pub stages: usize,
    /// The cells that one stage works on before the next takes its turn.
    pub tile: [i32; MAX_DIMENSIONS],
}

pub(super) fn useful_threads(stages: &[Vec<Work>], threads: usize) -> usize {
    let cycles = |main: &Work| (main.cells() * main.real_bytes / LINE_BYTES) as f64 * main.cycles;
    threads.min((stages.iter().map(|stage| cycles(&stage[0])).sum::<f64>() / SMALLEST_SHARE) as usize).max(1)
}

impl Sweep {
    /// Each stage on its own.
    pub const SINGLE: Self = Self { stages: 1, tile: [i32::MAX; MAX_DIMENSIONS] };

    /// The schedule's sweep, as far as `stages` and their repetitions allow it, or else the model's best.
    pub fn choose(stages: &[Vec<Work>], pipeline: &Pipeline, threads: usize) -> Self {
        match (pipeline.schedule.sweep, axes(stages)) {
            (_, None) => Self::SINGLE,
            (Some(wanted), Some(axes)) => wanted.allowed(stages, &axes),
            (None, Some(_)) => Self::candidates(stages, pipeline, threads)[0],
        }
    }

    /// The sweeps that `stages` allow, the model's best first.
    pub fn candidates(stages: &[Vec<Work>], pipeline: &Pipeline, threads: usize) -> Vec<Self> {
        let Some(axes) = axes(stages) else { return vec![Self::SINGLE] };
        let (main, mut sweeps) = (&stages[0][0], vec![Self::SINGLE]);
        let outermost = main.dimensions - 1;
        for count in [2, 3, 4, 6, 8, 12, 16] {
            for size in [8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 2048, 4096, i32::MAX] {
                for layers in [1, 2, 4, 8, 16] {
                    let mut tile = [i32::MAX; MAX_DIMENSIONS];
                    tile[outermost] = layers * main.tiling.jam;
                    tile[outermost.saturating_sub(1)] = size;
                    sweeps.push(Self { stages: count, tile }.allowed(stages, &axes));
                }
            }
        }
        let cost = |sweep: &Self| sweep.cycles(stages, &axes, pipeline, threads);
        let mut costed: Vec<(f64, Self)> = sweeps.into_iter().map(|sweep| (cost(&sweep), sweep)).collect();
        costed.sort_by(|a, b| a.0.total_cmp(&b.0));
        costed.dedup_by_key(|(_, sweep)| *sweep);
        costed.into_iter().map(|(_, sweep)| sweep).collect()
    }

    /// The nearest sweep whose tiles the closures can take, and whose wedges fit round every ring that it cuts.
    fn allowed(mut self, stages: &[Vec<Work>], axes: &[Axis; MAX_DIMENSIONS]) -> Self {
        let main = &stages[0][0];
        let is_baked = stages.iter().any(|stage| stage[0].whole_rows);
        let row = (self.tile[0].max(1) as usize).next_multiple_of(LINE_BYTES / main.real_bytes);
        self.tile[0] = if is_baked { i32::MAX } else { row.min(i32::MAX as usize) as i32 };
        for (number, axis) in axes.iter().enumerate() {
            self.tile[number] = self.tile[number].clamp(1, axis.limit);
            let is_cut = number + 1 == main.dimensions || self.tile[number] < axis.cells;
            while is_cut && axis.wraps && self.stages > 1 && axis.most_zones(self.stages) == 0 {
                self.stages -= 1;
            }
        }
        // A baked row cannot be cut, even if another stage's scratch asks for that.
        if self.stages <= 1 || is_baked && self.tile[0] < axes[0].cells { Self::SINGLE } else { self }
    }

    /// An estimate of the cycles for one line of cells and one stage, times the threads.
    fn cycles(self, stages: &[Vec<Work>], axes: &[Axis; MAX_DIMENSIONS], pipeline: &Pipeline, threads: usize) -> f64 {
        let (main, machine) = (&stages[0][0], &pipeline.machine);
        let mean =
            |of: &dyn Fn(&Work) -> f64| stages.iter().map(|stage| of(&stage[0])).sum::<f64>() / stages.len() as f64;
        let (outermost, count) = (main.dimensions - 1, self.stages as f64);
        let fields = mean(&|work| work.fields as f64);
        let cell_bytes = fields * main.real_bytes as f64;
        let line_cells = (LINE_BYTES / main.real_bytes) as f64;
        let arithmetic = mean(&|work| work.cycles) * LINE_BYTES as f64 / machine.vector_bytes as f64;
        // A cache holds less than its size, and the share that is lost rises gradually.
        let line_cycles = |bytes: f64| {
            let missed = |cache: f64| (1.25 * bytes / cache - 0.75).clamp(0.0, 1.0);
            let level3 = machine.level3_bytes as f64 / 2.0 / threads as f64;
            let steps = [missed(machine.level2_bytes as f64), missed(level3)];
            LINE_CYCLES[0]
                + (0..2).map(|level| steps[level] * (LINE_CYCLES[level + 1] - LINE_CYCLES[level])).sum::<f64>()
        };
        let cells = main.cells() as f64;
        let far = line_cycles(cells * cell_bytes / threads as f64);

        let (tile, busy, near) = if self.stages == 1 {
            (main.tiling.tile, threads, far)
        } else {
            let extent = |axis: usize| match self.tile[axis] {
                size if size >= axes[axis].cells => f64::from(axes[axis].cells),
                size => f64::from(size) + (count + 1.0) * f64::from(axes[axis].lag),
            };
            let front = (0..MAX_DIMENSIONS).map(extent).product::<f64>() * cell_bytes;
            let near = line_cycles(front + count * mean(&|work| work.tiling.scratch_bytes as f64)).min(far);
            let refetched: f64 = (0..outermost).map(|axis| extent(axis) / f64::from(self.tile[axis])).product();
            (
                self.tile,
                threads.min(axes[outermost].most_zones(self.stages)).max(1),
                near + (far - near) * refetched / count,
            )
        };
        let tile_lines = tile.iter().map(|&size| f64::from(size)).product::<f64>() / line_cells;
        let early_rows = if outermost == 2 { mean(&|work| work.early_share) / f64::from(tile[1]) } else { 0.0 };
        let calls = mean(&|_| 1.0) * stages[0].len() as f64 * CALL_CYCLES / tile_lines;
        let short_rows = 1.0 + 2.0 * line_cells / f64::from(tile[0]);
        let (computing, moving) = (arithmetic * (short_rows + early_rows) + calls, fields * near);
        let phases = if self.stages == 1 { 1.0 } else { 2.5 };
        let waiting =
            if threads > 1 { phases * BARRIER_CYCLES * threads as f64 * line_cells / cells / count } else { 0.0 };
        // The two overlap, but never fully.
        (computing.max(moving) + 0.3 * computing.min(moving)) * threads as f64 / busy as f64 + waiting
    }
}
