//! Runs queued nests on a backend: lays their buffers out, makes a graph of each, and launches those.

mod form;
mod graph;
mod kernels;
mod storage;

use std::collections::hash_map::Entry;
use std::time::Instant;

use rustc_hash::FxHashMap;

use self::kernels::{Call, Kernels};
use self::storage::Storage;
use super::nest::{Queue, Step};
use super::{Array, Counts, Outcome};
use crate::Error;
use crate::plan::{Sweep, Tuner};
use crate::runtime::{Backend, Launch, Scalars, Stage};

/// The launches of a cycle that run as one sequence if they are not swept together, to spare threads their waking.
const UNSWEPT_LAUNCHES: usize = 8;

pub(super) struct Runner<'a> {
    backend: &'a dyn Backend,
    pub storage: Storage<'a>,
    kernels: Kernels,
    /// How often each kernel has been launched.
    launches: Vec<u64>,
    compile_seconds: f64,
    kernel_seconds: f64,
}

impl<'a> Runner<'a> {
    pub fn new(backend: &'a dyn Backend) -> Self {
        let (kernels, launches, compile_seconds, kernel_seconds) = Default::default();
        Self { backend, storage: Storage::new(backend), kernels, launches, compile_seconds, kernel_seconds }
    }

    /// Runs `queue`, and frees each of the `dead` buffers after its last use.
    pub fn run(&mut self, mut queue: Queue, dead: &[usize]) -> Result<(), Error> {
        let started = Instant::now();
        queue.widen_cycles();
        form::choose_anchors(&queue.nests, &mut self.storage);
        let calls = self.kernels.calls(&queue.nests, &mut self.storage, self.backend)?;
        self.launches.resize(self.kernels.graphs.len(), 0);
        self.compile_seconds += started.elapsed().as_secs_f64();

        // For each count of steps, the buffers that are freed once so many are done.
        let mut ends: FxHashMap<usize, usize> = dead.iter().map(|&buffer| (buffer, 0)).collect();
        for (number, step) in queue.steps.iter().enumerate() {
            for &buffer in step.nests().into_iter().flat_map(|nest| &calls[nest].buffers) {
                ends.entry(buffer).and_modify(|end| *end = number + 1);
            }
        }
        let mut freed = vec![Vec::new(); queue.steps.len() + 1];
        ends.into_iter().for_each(|(buffer, end)| freed[end].push(buffer));
        let mut freed = freed.into_iter();
        freed.next().into_iter().flatten().for_each(|buffer| self.storage.free(buffer));
        // The turns of a loop that reads its counter are no cycle, but may differ only in their scalars.
        let is_alike = |a: &Step, b: &Step| match (a, b) {
            (&Step::Nest(a), &Step::Nest(b)) => {
                (calls[a].kernel, calls[a].record) == (calls[b].kernel, calls[b].record)
            }
            _ => false,
        };
        for steps in queue.steps.chunk_by(is_alike) {
            match steps {
                [step] => self.step(step, &calls),
                _ => self.cycle(&calls_of(steps, &calls), steps.len() as u64),
            }?;
            freed.by_ref().take(steps.len()).flatten().for_each(|buffer| self.storage.free(buffer));
        }
        Ok(())
    }

    fn step(&mut self, step: &Step, calls: &[Call]) -> Result<(), Error> {
        let own = calls_of(std::slice::from_ref(step), calls);
        let Step::Cycle(steps, total) = step else { return self.cycle(&own, 1) };
        // A device's sequence has one precision.
        let precision = |call: &Call| self.kernels.graphs[call.kernel].precision;
        let is_flat = steps.iter().all(|step| matches!(step, Step::Nest(_)));
        if is_flat && own.iter().all(|call| precision(call) == precision(own[0])) {
            return self.cycle(&own, *total);
        }
        steps.iter().cycle().take(*total as usize).try_for_each(|step| self.step(step, calls))
    }

    /// Makes `calls` round and round, `total` in all, in the sweeps that the backend finds best.
    fn cycle(&mut self, calls: &[&Call], total: u64) -> Result<(), Error> {
        // The distinct stages, and for each call the place of its own.
        let (mut stages, mut known, mut own) = (Vec::<Stage>::new(), FxHashMap::default(), Vec::new());
        for Call { kernel, buffers, record, .. } in calls {
            own.push(*known.entry((kernel, buffers, bytemuck::bytes_of(record))).or_insert(stages.len()));
            if known.len() > stages.len() {
                let buffers = buffers.iter().map(|&buffer| self.storage.memory(buffer)).collect::<Result<_, _>>()?;
                let kernel = self.kernels.compiled[*kernel].clone();
                stages.push(Launch { kernel, buffers, boxes: [*record].into(), links: Vec::new() }.into());
            }
        }
        let started = Instant::now();
        let mut tuner = if total > 1 { self.backend.tuner(&stages, total as usize) } else { Tuner::default() };
        let (mut prepared, mut done) = (FxHashMap::default(), 0);
        while done < total {
            let (sweep, first, left) = (tuner.sweep(), (done % calls.len() as u64) as usize, total - done);
            // Batches of about one size, so that the last is not a short one.
            let most =
                if sweep == Sweep::SINGLE { UNSWEPT_LAUNCHES.next_multiple_of(stages.len()) } else { sweep.stages };
            let count = left.div_ceil(left.div_ceil(most as u64)) as usize;
            let places = || (first..first + count).map(|place| place % calls.len());
            let sequence = match prepared.entry((places().map(|place| own[place]).collect::<Vec<_>>(), sweep)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let batch: Vec<Stage> = new.key().0.iter().map(|&stage| stages[stage].clone()).collect();
                    new.insert(self.backend.prepare(&batch, sweep)?)
                }
            };
            let given = |place: usize| Scalars { parameters: calls[place].parameters.clone(), results: Vec::new() };
            let (mut scalars, batch_started): (Vec<_>, _) = (places().map(given).collect(), Instant::now());
            sequence.run(&mut scalars)?;
            tuner.record(count as u64, batch_started.elapsed().as_secs_f64());
            places().for_each(|place| self.launches[calls[place].kernel] += 1);
            done += count as u64;
        }
        self.kernel_seconds += started.elapsed().as_secs_f64();
        Ok(())
    }

    pub fn finish(self, results: Vec<Array>) -> Outcome {
        let Self { storage, kernels: Kernels { graphs, .. }, launches, compile_seconds, kernel_seconds, .. } = self;
        let of =
            |name: &str| graphs.iter().zip(&launches).filter(|(graph, _)| graph.name == name).map(|own| own.1).sum();
        let (Storage { allocations, frees, .. }, fills, copies) = (storage, of(graph::FILL), of(graph::COPY));
        let counts = Counts { allocations, frees, fills, copies, launches: launches.iter().sum() };
        Outcome { results, graphs, counts, compile_seconds, kernel_seconds }
    }
}

fn calls_of<'c>(steps: &[Step], calls: &'c [Call]) -> Vec<&'c Call> {
    steps.iter().flat_map(Step::nests).map(|nest| &calls[nest]).collect()
}
