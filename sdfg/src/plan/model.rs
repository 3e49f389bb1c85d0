//! The cost model that decides how many stages a sweep takes, in what tiles, and on how many threads.

use patchflux_dsl::MAX_DIMENSIONS;

use super::Work;
use super::sweep::{Axis, axes};
use crate::graph::LINE_BYTES;
use crate::{Pipeline, Sweep};

/// Below this many cycles for each, handing work to another thread costs more than it saves.
const SMALLEST_SHARE: f64 = 8000.0;
/// The cycles that a core loses for one line that is not in its first cache, its second, and its third.
const MISS_CYCLES: [f64; 3] = [0.35, 1.2, 5.0];
/// The cycles for entering and leaving a closure, and for its entry in a plan.
const CALL_CYCLES: f64 = 200.0;
/// The cycles that a box takes however few its cells, most of them in waiting for lines.
const TINY_BOX_CYCLES: f64 = 200.0;
/// The cycles that all threads lose at the end of a phase.
const BARRIER_CYCLES: f64 = 1500.0;

/// How much slower than its best the model may rate a sweep that is still tried.
const WORTH_TRYING: f64 = 1.3;
const MOST_CANDIDATES: usize = 6;

pub(super) fn useful_threads(stages: &[Vec<Work>], threads: usize) -> usize {
    let cycles = |main: &Work| {
        (main.cells * main.real_bytes / LINE_BYTES) as f64 * main.cycles + main.boxes.len() as f64 * TINY_BOX_CYCLES
    };
    threads.min((stages.iter().map(|stage| cycles(&stage[0])).sum::<f64>() / SMALLEST_SHARE) as usize).max(1)
}

impl Sweep {
    /// The sweeps that are worth trying on `stages`, repeated up to `most` in all. The model's best comes first.
    ///
    /// If the schedule has a sweep, that is the only one, as far as the stages allow it.
    pub fn candidates(stages: &[Vec<Work>], most: usize, pipeline: &Pipeline, threads: usize) -> Vec<Self> {
        let Some(axes) = axes(stages) else { return vec![Self::SINGLE] };
        if let Some(wanted) = pipeline.schedule.sweep {
            return vec![wanted.allowed(stages, &axes)];
        }
        if stages.iter().any(|stage| stage[0].tiling.streams) {
            return vec![Self::SINGLE];
        }
        let (main, mut sweeps) = (&stages[0][0], vec![Self::SINGLE]);
        let outermost = main.dimensions - 1;
        // Beyond a quarter of the grid, most tiles would be cut short by its edges.
        let most = most.min((axes[outermost].cells / (4 * axes[outermost].lag).max(1)) as usize);
        for count in [2, 3, 4, 6, 8, 12, 16, 24, 48].into_iter().filter(|&count| count <= most) {
            for size in [8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096, i32::MAX] {
                for layers in [1, 2, 4, 8, 16, 32, 64] {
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
        // Close neighbours of a sweep would tell a trial nothing new.
        let mut chosen: Vec<Self> = Vec::new();
        for &(_, sweep) in costed.iter().take_while(|(cycles, _)| *cycles < WORTH_TRYING * costed[0].0) {
            if chosen.len() < MOST_CANDIDATES && !chosen.iter().any(|other| sweep.resembles(other)) {
                chosen.push(sweep);
            }
        }
        chosen
    }

    fn resembles(&self, other: &Self) -> bool {
        let doublings = |a: f64, b: f64| (a / b).log2().abs();
        let tiles = self.tile.iter().zip(other.tile).map(|(&a, b)| doublings(a.into(), b.into()));
        doublings(self.stages as f64, other.stages as f64) + tiles.sum::<f64>() < 2.0
    }

    /// This sweep, as far as `stages` allow it.
    pub fn on(self, stages: &[Vec<Work>]) -> Self {
        axes(stages).map_or(Self::SINGLE, |axes| self.allowed(stages, &axes))
    }

    /// The nearest sweep whose tiles the closures can take, and whose wedges fit round every ring that it cuts.
    fn allowed(mut self, stages: &[Vec<Work>], axes: &[Axis; MAX_DIMENSIONS]) -> Self {
        let main = &stages[0][0];
        let is_baked = stages.iter().any(|stage| stage[0].tiling.whole_rows);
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
        let (cell_bytes, scratch) =
            (mean(&|work| (work.fields * work.real_bytes) as f64), mean(&|work| work.tiling.scratch_bytes as f64));
        let line_cells = (LINE_BYTES / main.real_bytes) as f64;
        let tile = if self.stages == 1 { main.tiling.tile } else { self.tile }.map(f64::from);
        let tile_lines = tile.iter().product::<f64>() / line_cells;

        // A cache holds less than its size, and the share that is lost rises gradually.
        let missed = |bytes: f64, cache: usize| (bytes / cache as f64 - 0.4).clamp(0.0, 1.0);
        let distance = |bytes: f64| {
            // Other programs have a share in the third cache too.
            let level3 = machine.level3_bytes / (3 + threads);
            missed(bytes, machine.level2_bytes) * MISS_CYCLES[1] + missed(bytes, level3) * MISS_CYCLES[2]
        };
        let cells = main.cells as f64;
        let far = distance(cells * cell_bytes / threads as f64);
        let lines = mean(&|work| (work.fields + work.written_fields) as f64);
        let (busy, moving) = if self.stages == 1 {
            (threads, lines * far)
        } else {
            // Of what a stage reads, the stage before has just written all but a lag on each side that is cut.
            let lag = |axis: usize| if self.tile[axis] < axes[axis].cells { f64::from(axes[axis].lag) } else { 0.0 };
            let layer = (0..outermost).map(|axis| tile[axis] + lag(axis)).product::<f64>() * cell_bytes;
            let kept = |stages: f64| (tile[outermost] + stages * lag(outermost)) * layer + stages * scratch;
            let (block, front) = (distance(kept(1.0)).min(far), distance(kept(count)).min(far));
            let fresh = |axis: usize| tile[axis] / (tile[axis] + lag(axis));
            let inside = (0..outermost).map(fresh).product::<f64>() * (1.0 - 1.0 / count);
            let near = front + fresh(outermost) * (block - front);
            let reloaded = 2.0 * scratch * (tile[0] / f64::from(main.tiling.tile[0])) / LINE_BYTES as f64 / tile_lines;
            let busy = threads.min(axes[outermost].most_zones(self.stages)).max(1);
            // Wedges are worked on long after the zones beside them, in pieces, and often by another core.
            let wedges = (busy - 1 + usize::from(axes[outermost].wraps)) as f64;
            let in_wedges = wedges * count * f64::from(axes[outermost].lag) / f64::from(axes[outermost].cells);
            (busy, lines * (far + inside * (near - far) + 0.25 * in_wedges) + reloaded * front)
        };

        let arithmetic = mean(&|work| work.cycles) * LINE_BYTES as f64 / machine.vector_bytes as f64;
        // Each tile begins with some rows and vectors before it, and a sweep has one more tile on each axis.
        let extra = |axis: usize| f64::from(u8::from(self.stages > 1) * (1 + u8::from(axes[axis].wraps)));
        let tiles_per_cell = |axis: usize| match f64::from(axes[axis].cells) {
            cells if tile[axis] < cells => 1.0 / tile[axis] + extra(axis) / cells,
            cells => 1.0 / cells,
        };
        let early_rows = if outermost == 2 { mean(&|work| work.early_share) * tiles_per_cell(1) } else { 0.0 };
        let restarts = 2.0 * extra(outermost) * mean(&|work| work.early_share) * threads as f64;
        let overhead = 1.5 * line_cells * tiles_per_cell(0) + early_rows + restarts / f64::from(axes[outermost].cells);
        let row_bytes = tile[0].min(main.tiling.strip.into()) * main.real_bytes as f64;
        let rows = mean(&|work| work.rows as f64);
        let rereading = missed(rows * row_bytes, machine.level1_bytes) * MISS_CYCLES[0] * rows;
        let calls = stages[0].len() as f64 * CALL_CYCLES / tile_lines;
        // Nothing has fetched the rows that a tile's first ones read.
        let starting = if outermost == 2 { MISS_CYCLES[1] * rows * f64::from(axes[1].lag) / tile[1] } else { 0.0 };
        let computing = arithmetic * (1.0 + overhead) + (rereading + starting) / f64::from(main.tiling.jam) + calls;

        // A single stage is shared out anew as it runs, where a sweep waits for its slowest thread.
        let (phases, imbalance) =
            if self.stages == 1 { (1.0, 1.0) } else { (2.5, if threads > 1 { 1.08 } else { 1.0 }) };
        let waiting = (threads - 1) as f64 * phases * BARRIER_CYCLES * line_cells / cells / count;
        // Arithmetic hides a part of the time that the data takes.
        let hidden = 0.6 * moving.min(computing) * computing / (computing + moving);
        (computing + moving - hidden) * imbalance * threads as f64 / busy as f64 + waiting
    }
}
