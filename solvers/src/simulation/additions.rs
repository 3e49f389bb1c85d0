//! What is added to a step's result in a few cells: absorbing layers and point sources.
//!
//! Each is a job on small boxes that follows the step's own tile by tile, as ghosts do. So steps still share a sweep.

use std::array::from_fn;

use patchflux_dsl::{AXIS_NAMES, Centring, Expr, Program, Real, ReductionKind};
use patchflux_sdfg::graph::{LINE_BYTES, Record};

use super::blueprint::{Blueprint, Extra};
use super::job::Job;
use super::kernels::Cells;
use super::tracer::Tracer;
use crate::equations::{Depth, Wave};
use crate::time::{CROSSING_RATE, Held};
use crate::{Boundary, Cell, Error, Method};

const MEMORY: &str = "memory";
pub(super) const RESULT: &str = "result";

impl Blueprint {
    /// The store that holds `variable` between steps, and its field there.
    pub(super) fn place_of(&self, variable: usize) -> (usize, usize) {
        let field = |(number, store): (usize, &crate::time::Store)| {
            Some((number, store.variables.iter().position(|&held| held == variable)?))
        };
        self.stores.iter().enumerate().find_map(field).expect("the first stores hold every variable")
    }

    /// The jobs that finish the last stage's result.
    pub(super) fn plan_additions(&mut self, tracer: &Tracer) -> Result<Vec<Job>, Error> {
        let (problem, mut jobs) = (tracer.problem, Vec::new());
        for (axis, side) in (0..problem.mesh.dimensions()).flat_map(|axis| [(axis, 0), (axis, 1)]) {
            if let (&Boundary::Absorbing(cells), Some(wave)) = (&problem.boundaries[axis][side], problem.method.wave())
            {
                jobs.push(self.plan_layer(tracer, wave, [axis, side, cells])?);
            }
        }
        for source in problem.points.added_afterwards() {
            jobs.push(self.plan_point_source(tracer, source)?);
        }
        jobs.retain(|job| self.is_divided() || !job.boxes.is_empty());
        Ok(jobs)
    }

    /// The program that adds `change` to the step's result for `variable`, and the store that holds that result.
    pub(super) fn addition(
        &self,
        tracer: &Tracer,
        name: &str,
        variable: usize,
        change: impl FnOnce(&Cell) -> Expr,
    ) -> Result<(Program, usize), Error> {
        let (store, field) = self.place_of(variable);
        let program = Program::trace_in(tracer.problem.mesh.dimensions(), name, |trace| {
            let mut result = trace.inputs(RESULT, self.stores[store].variables.len(), Centring::Cell);
            let cell = Cell::new(tracer.problem, trace);
            let sum = result[field] + change(&cell);
            trace.overwrite(result[field], sum);
            // What is added may make faster waves than the stage has seen.
            if tracer.adapts && matches!(tracer.problem.method, Method::FiniteVolume(..)) {
                result[field] = sum;
                let cell = cell.afterwards();
                let rate = Held::stored(&cell, &[(&self.stores[store], result)]).rate(&cell);
                rate.into_iter().for_each(|rate| trace.reduce(CROSSING_RATE, ReductionKind::Maximum, rate));
            }
        })?;
        Ok((program, self.rotation[store]))
    }

    fn plan_layer(&mut self, tracer: &Tracer, wave: &Wave, [axis, side, cells]: [usize; 3]) -> Result<Job, Error> {
        let count = tracer.problem.mesh.cells()[axis];
        let [first, end] = [[0, cells], [count - cells, count]][side].map(|cell| cell as i32);
        let within = |patch: &Record| {
            let [lower, upper] = [first, end].map(|cell| (cell - patch.origin[axis]).clamp(0, patch.upper[axis]));
            (lower < upper).then(|| patch.along(axis, lower, upper))
        };
        let (kept, mut span) = (self.cover.patches().iter().filter_map(within).collect(), tracer.problem.mesh.span());
        (span[0][axis], span[1][axis]) = (first, end);
        // Rows of whole, aligned vectors are faster, and nothing is absorbed in the cells that this adds.
        let line = (LINE_BYTES / self.kernels.precision.real().bytes()) as i32;
        let widened = |patch: Record| {
            let (own, row) = (within(&patch)?, self.kernels.turn.0);
            let end = patch.upper[row].min((own.upper[row] + line - 1) / line * line);
            Some(own.along(row, own.lower[row] / line * line, end))
        };
        let boxes: Vec<Record> = self.cover.patches().into_iter().filter_map(widened).collect();
        let hull = |a: Record, b: Record| Record {
            lower: from_fn(|axis| a.lower[axis].min(b.lower[axis])),
            upper: from_fn(|axis| a.upper[axis].max(b.upper[axis])),
            ..a
        };
        let hull = self.cover.all().filter_map(|(.., patch)| widened(patch)).reduce(hull).expect("a layer has cells");

        let (store, field) = self.place_of(0);
        let (program, result) = self.addition(tracer, "absorb", 0, |cell| {
            let (old, [index, count]) = (cell.trace().inputs(MEMORY, Wave::MEMORIES, Centring::Cell), cell.count(axis));
            let (from_edge, slope) = [(index + 0.5, -1.0), (count - index - 0.5, 1.0)][side];
            let (share, rate) = ((1.0 - from_edge * (1.0 / cells as f64)).max(0.0), cell.trace().scalar(CROSSING_RATE));
            let (u, mut new) = (self.stores[store].read(cell.trace())[field], old.clone());
            let change = wave.absorbed(cell, u, &mut new, &Depth { axis, share, slope: slope / cells as f64, rate });
            old.into_iter().zip(new).for_each(|(old, new)| cell.trace().overwrite(old, new));
            change
        })?;
        let layout = self.kernels.layout_within(Wave::MEMORIES, &hull);
        let name = format!("layer_{}_{}", AXIS_NAMES[axis], ["lower", "upper"][side]);
        let memory = self.add_extra(Extra { name, layout: layout.clone(), kept: Some((span, kept)) });
        let call =
            self.kernels.program_with(program, Cells::Within(hull), Some((MEMORY, layout)), |name| match name {
                MEMORY => memory,
                RESULT => result,
                _ => tracer.store_of(name),
            })?;
        Ok(Job::new(call, boxes))
    }
}
