//! The jobs of a stage that has [`Rims`]. Those follow the bulk tile by tile, as ghosts do, so steps still share a sweep.

use std::array::from_fn;

use patchflux_dsl::{Footprint, Program};
use patchflux_sdfg::graph::Record;

use super::blueprint::Blueprint;
use super::job::{Job, Subject};
use super::kernels::Cells;
use super::tracer::Tracer;
use crate::Error;
use crate::mesh::tree::Span;
use crate::time::Rims;

/// The part of a `patch` that lies in a span of the grid.
fn part_of(patch: Record, span: Span) -> Option<Record> {
    let [lower, upper] = span.map(|cell| from_fn(|axis| (cell[axis] - patch.origin[axis]).clamp(0, patch.upper[axis])));
    Some(Record { lower, upper, ..patch }).filter(|part| part.cells() > 0)
}

impl Rims {
    /// Widens each store's `footprints` by the ghosts that the rims need filled. Gives all that they read, whether they
    /// need it or not.
    pub(super) fn widen(&self, tracer: &Tracer, footprints: &mut [Footprint]) -> Footprint {
        let (mesh, mut widest) = (&tracer.problem.mesh, Footprint::default());
        for (program, _) in &self.parts {
            for (array, fields) in program.arrays.iter().zip(program.field_footprints()) {
                let mut own = fields.into_iter().fold(Footprint::default(), Footprint::union);
                widest = widest.union(own);
                // Along an axis that is not cut into patches, all ghosts lie beyond the grid.
                for axis in (0..mesh.dimensions()).filter(|&axis| mesh.patch()[axis] >= mesh.cells()[axis]) {
                    own.reach.lower.0[axis] = own.reach.lower[axis].max(self.overhang.lower[axis]);
                    own.reach.upper.0[axis] = own.reach.upper[axis].min(self.overhang.upper[axis]);
                }
                let store = tracer.store_of(&array.name);
                footprints[store] = footprints[store].union(own);
            }
        }
        widest
    }
}

impl Blueprint {
    /// The job of the `program` for the bulk, and then those for the `rims`.
    pub(super) fn plan_rims(
        &mut self,
        tracer: &Tracer,
        program: Program,
        Rims { bulk, parts, .. }: Rims,
        subject: &Subject,
    ) -> Result<Vec<Job>, Error> {
        // One of several patches may have no bulk, and its rims and ghosts would then have nothing to follow.
        let first = if tracer.problem.mesh.patch_count() == 1 && !self.is_divided() {
            self.on_spans(tracer, program, &[bulk])?
        } else {
            let call = self.kernels.program(program, Cells::Interior, |name| tracer.store_of(name))?;
            self.on_patches(call, Subject::Nothing)
        };
        let others = parts.into_iter().map(|(program, spans)| self.on_spans(tracer, program, &spans));
        [Ok(first)].into_iter().chain(others).map(|job| Ok(Job { subject: subject.clone(), ..job? })).collect()
    }

    fn on_spans(&mut self, tracer: &Tracer, program: Program, spans: &[Span]) -> Result<Job, Error> {
        let parts = |patch| spans.iter().filter_map(move |&span| part_of(patch, span));
        let (all, row) = (|| self.cover.all().flat_map(|(.., patch)| parts(patch)), self.kernels.turn.0);
        let upper = from_fn(|axis| all().map(|part| part.extent(axis)).fold(1, i32::max));
        let has_whole_rows = spans.iter().all(|span| span[1][row] - span[0][row] == tracer.problem.mesh.span()[1][row]);
        let cells = if has_whole_rows { Cells::Interior } else { Cells::Within(Record { upper, ..Record::default() }) };
        let call = self.kernels.program(program, cells, |name| tracer.store_of(name))?;
        Ok(Job::new(call, self.cover.patches().into_iter().flat_map(parts).collect::<Vec<_>>()))
    }
}
