//! Takes a stage again: at first order round its troubled cells, and with its implicit solve taken further.

use std::array::from_fn;

use patchflux_dsl::{Footprint, Program};
use patchflux_sdfg::graph::Record;

use super::blueprint::Blueprint;
use super::engine::{Engine, Moment, Placed};
use super::fields::Reader;
use super::job::{Job, Pass, Subject};
use super::kernels::{Call, Cells};
use super::stepping::{Passes, Stepper};
use super::tables::Role;
use super::tracer::Tracer;
use crate::Error;
use crate::time::{Stages, TROUBLE};

/// How often a stage is launched again for its implicit solve. Far from its root, Newton's method gains little each time.
const RELAUNCHES: usize = 40;
/// The boxes that are taken again, with the rows' axis first. Their size changes no bit.
const BLOCK: [i32; 3] = [16, 8, 8];
/// With more than this share of the cells in such boxes, whole patches are as quick.
const MOST_IN_BLOCKS: f64 = 0.4;

/// The passes that take one stage again.
pub(super) struct Mending {
    /// Marks the troubled cells, if those may drop to first order.
    pub mark: Option<Pass>,
    /// What rewrites only the cells at and beside those. The retries then just review the result.
    repair: Option<Call>,
    /// The strict and the lenient one.
    pub retries: [Pass; 2],
}

impl Blueprint {
    fn plan_mending(&mut self, tracer: &Tracer, stages: &Stages, number: usize) -> Result<(), Error> {
        let (problem, plain) = (tracer.problem, self.step[number].clone());
        let (strict, patch) = (stages.retry(problem, number, false)?, problem.mesh.interior([0; 3]));
        let arrays = strict.arrays.iter().zip(strict.field_footprints());
        let marks = arrays.filter(|(array, _)| array.name == TROUBLE).flat_map(|(_, own)| own);
        let marks = marks.fold(Footprint::default(), Footprint::union);

        let some = if self.kernels.has_rings { Cells::Interior } else { Cells::Within(patch) };
        let mut call = |program: Program, cells| self.kernels.program(program, cells, |name| tracer.store_of(name));
        let (repair, retries) = if stages.mends_in_place {
            let (repair, review) = (call(strict, some)?, stages.review(problem, number)?);
            let review = call(review, Cells::Interior)?;
            (Some(repair), [review.clone(), review])
        } else {
            (None, [call(strict, Cells::Interior)?, call(stages.retry(problem, number, true)?, Cells::Interior)?])
        };
        let retries = retries.map(|call| {
            let jobs = [Job { call, ..plain.jobs[0].clone() }].into_iter().chain(plain.jobs[1..].to_vec());
            Pass { jobs: jobs.collect(), span: plain.span }
        });
        let mut mark = None;
        if stages.falls_back {
            let (call, store) = (call(stages.marking(problem, number)?, Cells::Interior)?, tracer.store_of(TROUBLE));
            let ghosts = self.ghost_jobs(tracer, store, store, self.kernels.stored(marks))?;
            mark =
                Some(Pass { jobs: [vec![self.on_patches(call, Subject::Nothing)], ghosts].concat(), span: plain.span });
        }
        self.mendings.insert(number, Mending { mark, repair, retries });
        Ok(())
    }

    /// Boxes that hold all of a patch's cells which are marked, or lie beside one that is.
    fn near_marks(&self, marks: &Reader, patch: &Record) -> Vec<Record> {
        let (mut size, mut seen) = (self.kernels.turn.of(BLOCK), self.cover.mesh.widened(patch, 1));
        if self.kernels.has_rings {
            (size[0], seen) = (patch.extent(0), seen.along(0, 0, patch.extent(0)));
        }
        let block = |axis: usize, cell: i32| (cell.clamp(0, patch.upper[axis] - 1) / size[axis]) as usize;
        let counts: [usize; 3] = from_fn(|axis| block(axis, i32::MAX) + 1);
        let (mut is_near, mut values) = (vec![false; counts.iter().product()], Vec::<f32>::new());
        // Without a branch, so that it takes whole vectors.
        let has_marks = |values: &[f32]| values.iter().fold(0, |any, mark| any | mark.to_bits()) != 0;
        let (width, halo) = (size[0] as usize, (seen.extent(0) - patch.extent(0)) as usize);
        for row in seen.tiles([i32::MAX, 1, 1]) {
            values.clear();
            marks.extend(&row, 0, &mut values);
            if !has_marks(&values) {
                continue;
            }
            let [_, y, z] = row.lower;
            let starts = [[y, z], [y - 1, z], [y + 1, z], [y, z - 1], [y, z + 1]]
                .map(|[y, z]| (block(2, z) * counts[1] + block(1, y)) * counts[0]);
            for x in (0..counts[0]).filter(|x| has_marks(&values[x * width..values.len().min((x + 1) * width + halo)]))
            {
                starts.iter().for_each(|start| is_near[start + x] = true);
            }
        }
        let blocks: Vec<Record> = patch.tiles(size).zip(is_near).filter_map(|(own, is)| is.then_some(own)).collect();
        let cells: usize = blocks.iter().map(Record::cells).sum();
        if cells as f64 > MOST_IN_BLOCKS * patch.cells() as f64 { vec![*patch] } else { blocks }
    }
}

impl Engine {
    /// The boxes that need repair. A device takes all cells sooner than it could send their marks.
    fn troubled_boxes(&self) -> Result<Vec<Record>, Error> {
        let (blueprint, patches) = (&self.blueprint, self.blueprint.tables.boxes(Role::Patches));
        if self.backend.device().is_some() {
            return Ok(patches.to_vec());
        }
        Reader::with(self.buffer(blueprint.store_named(TROUBLE), 0), |marks| {
            patches.iter().flat_map(|patch| blueprint.near_marks(marks, patch)).collect()
        })
    }
}

impl Stepper {
    /// Takes the stage with this `number` again, and gives the launch that fails even then and its boxes, if one does.
    pub(super) fn mend(
        &mut self,
        engine: &mut Engine,
        stages: &Stages,
        number: usize,
        moment: Moment,
        troubled: &mut u64,
    ) -> Result<Option<(Placed, Vec<Record>)>, Error> {
        if !engine.blueprint.mendings.contains_key(&number) {
            engine.extend(|blueprint, tracer| blueprint.plan_mending(tracer, stages, number))?;
        }
        if stages.falls_back {
            let marking = self.prepared(engine, Passes::Marking(number).once())?;
            marking.run(|_| moment)?;
            *troubled += marking.scalars[0].results[0] as u64;
        }
        if let Some(call) = engine.blueprint.mendings[&number].repair.clone() {
            let (jobs, span) = (
                vec![Job { averages_series: true, ..Job::new(call, engine.troubled_boxes()?) }],
                engine.blueprint.step[number].span,
            );
            engine.prepare_once(&[Pass { jobs, span }], 0)?.run(|_| moment)?;
        }
        let mut failure = None;
        for launch in 1..=if stages.is_stiff { RELAUNCHES } else { 1 } {
            failure = self.run_once(engine, Passes::Retry(number, launch == RELAUNCHES), moment)?;
            if failure.is_none() {
                break;
            }
        }
        Ok(failure)
    }
}
