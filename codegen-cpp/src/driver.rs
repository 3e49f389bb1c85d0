//! Runs prepared stages: serial closures on the calling thread, and the others as rayon tasks.
//!
//! Everything is laid out when a sequence is prepared, so running it allocates nothing.

use std::any::Any;
use std::sync::{Arc, PoisonError};

use patchflux_dsl::Value;
use patchflux_sdfg::Error;
use patchflux_sdfg::graph::{Combine, LINE_BYTES, Passing, Role};
use patchflux_sdfg::runtime::{Call, HostBuffer, Launch, Pages, Plan, Scalars, Sequence, Stage, Stop, Work};

use crate::backend::{Closure, Compiled, Entry, Shared};

/// A launch, with a word for each of its graph's globals: an array's address, or a scalar's bits.
struct Frame {
    kernel: Arc<Compiled>,
    words: Vec<u64>,
    parameters: Vec<usize>,
    results: Vec<usize>,
    /// Keeps the addresses valid.
    _buffers: Vec<Option<Arc<HostBuffer>>>,
}

/// One closure of one launch.
#[derive(Clone, Copy)]
struct Part {
    launch: usize,
    closure: usize,
}

/// A closure over boxes, and where a worker keeps what it needs.
struct Task {
    part: Part,
    entry: Entry,
    /// Its argument record, in a worker's words.
    record: std::ops::Range<usize>,
    /// Its scratch, in bytes from the start of a worker's.
    scratch: usize,
    /// The words of its record that guards are joined to, each with the bits that only a NaN has set.
    guards: Vec<(usize, u64)>,
}

enum Action {
    Serial(Part),
    Parallel(Vec<Task>, Plan),
}

/// One thread's own state, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Worker {
    words: Vec<u64>,
    /// The calls in which a guard failed.
    failed: Vec<Call>,
}

pub(crate) struct Driver {
    shared: Arc<Shared>,
    frames: Vec<Frame>,
    actions: Vec<Action>,
    workers: Vec<Worker>,
}

impl Frame {
    fn new(shared: &Shared, launch: &Launch) -> Result<Self, Error> {
        let kernel: Arc<dyn Any + Send + Sync> = launch.kernel.clone();
        let kernel: Arc<Compiled> =
            kernel.downcast().map_err(|_| Error::Invalid("a kernel is another backend's".into()))?;
        let buffers = shared.memory.bind(launch)?;
        let address = |buffer: &Arc<HostBuffer>| buffer.address().expose_provenance() as u64;
        let words = buffers.iter().map(|buffer| buffer.as_ref().map_or(0, address)).collect();
        let [parameters, results] =
            [Role::Parameter, Role::Result].map(|wanted| kernel.graph.globals_where(|role| *role == wanted));
        Ok(Self { kernel, words, parameters, results, _buffers: buffers })
    }

    fn value(&self, global: usize, bits: u64) -> Value {
        Value::from_bits(self.kernel.graph.globals[global].ty, bits as i64)
    }

    /// Fills a closure's argument record.
    fn capture(&self, closure: usize, record: &mut [u64]) {
        for (word, capture) in record.iter_mut().zip(&self.kernel.closures[closure].captures) {
            *word = match capture.passing {
                Passing::Partial(combine) => combine.identity(self.kernel.graph.globals[capture.global].ty).bits,
                _ => self.words[capture.global],
            };
        }
    }

    /// Takes in what a closure has left in its argument record.
    fn collect(&mut self, closure: usize, record: &[u64]) {
        for (&word, capture) in record.iter().zip(&self.kernel.closures[closure].captures) {
            let value = |bits| self.value(capture.global, bits);
            self.words[capture.global] = match capture.passing {
                Passing::Partial(combine) => combine.apply(value(self.words[capture.global]), value(word)).bits,
                Passing::Updated => value(word).bits,
                Passing::Pointer | Passing::Value => continue,
            };
        }
    }
}

impl Driver {
    pub fn new(shared: &Arc<Shared>, stages: &[Stage]) -> Result<Self, Error> {
        stages.iter().try_for_each(Stage::check)?;
        let launches: Vec<&Launch> = stages.iter().flat_map(Stage::launches).collect();
        let frames = launches.iter().map(|launch| Frame::new(shared, launch)).collect::<Result<_, _>>()?;
        let workers = (0..shared.pool.current_num_threads()).map(|_| Worker::default()).collect();
        let mut driver = Self { shared: shared.clone(), frames, actions: Vec::new(), workers };

        let mut first = 0;
        for stage in stages {
            let numbers = first..first + stage.launches().count();
            first = numbers.end;
            let parts_of = |launch: usize| {
                (0..driver.frames[launch].kernel.closures.len()).map(move |closure| Part { launch, closure })
            };
            let parts: Vec<Part> = numbers.clone().flat_map(parts_of).collect();
            // Ghosts can follow each tile only if every launch is serial set-up and then one map over boxes.
            let is_last = |part: &Part| part.closure + 1 == driver.frames[part.launch].kernel.closures.len();
            let (parallel, serial): (Vec<Part>, Vec<Part>) =
                parts.iter().partition(|p| driver.closure(**p).tiling.is_some());
            if parallel.len() == numbers.len() && parallel.iter().all(is_last) {
                serial.iter().try_for_each(|part| driver.add(&[*part], &launches))?;
                driver.add(&parallel, &launches)?;
            } else {
                parts.iter().try_for_each(|part| driver.add(&[*part], &launches))?;
            }
        }
        Ok(driver)
    }

    fn closure(&self, part: Part) -> &Closure {
        &self.frames[part.launch].kernel.closures[part.closure]
    }

    /// Adds the action for one serial closure, or for one over boxes and those that fill its ghosts.
    fn add(&mut self, parts: &[Part], launches: &[&Launch]) -> Result<(), Error> {
        let (mut tasks, mut works) = (Vec::new(), Vec::new());
        let (mut words, mut scratch) = (0, 0);
        for &part in parts {
            let (Closure { entry, captures, tiling }, graph) =
                (self.closure(part), &self.frames[part.launch].kernel.graph);
            words += captures.len();
            let Some(tiling) = tiling else { continue };
            let guards = captures.iter().enumerate().filter(|(_, c)| c.passing == Passing::Partial(Combine::Guard));
            let nan = |global: usize| Value::new(graph.globals[global].ty, f64::INFINITY).bits;
            let guards = guards.map(|(word, capture)| (word, nan(capture.global))).collect();
            tasks.push(Task { part, entry: *entry, record: words - captures.len()..words, scratch, guards });
            works.push(Work::of(graph, part.closure, &launches[part.launch].boxes));
            scratch += tiling.scratch_bytes.next_multiple_of(LINE_BYTES);
        }
        for worker in &mut self.workers {
            // The spare words keep the next worker's off these cache lines.
            worker.words.resize(worker.words.len().max(words + 16), 0);
        }
        let mut all_scratch = self.shared.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        if all_scratch.first().is_none_or(|pages| pages.bytes() < scratch) {
            *all_scratch = self.workers.iter().map(|_| Pages::new(scratch)).collect::<Result<_, _>>()?;
        }
        self.actions.push(match tasks.is_empty() {
            true => Action::Serial(parts[0]),
            false => Action::Parallel(tasks, Plan::for_stage(&works, self.workers.len())),
        });
        Ok(())
    }
}

/// Runs each list of calls on a worker of its own. If no other thread is free to take one, the caller does.
fn share(tasks: &[Task], calls: &[Vec<Call>], workers: &mut [Worker], scratch: &[Pages]) {
    if calls.len() > 1 {
        let half = calls.len() / 2;
        let (near, far) = workers.split_at_mut(half);
        rayon::join(
            || share(tasks, &calls[..half], near, scratch),
            || share(tasks, &calls[half..], far, &scratch[half..]),
        );
        return;
    }
    let Worker { words, failed } = &mut workers[0];
    for call in &calls[0] {
        let task = &tasks[call.work as usize];
        let record = &mut words[task.record.clone()];
        // SAFETY: `Stage::check` has shown that the launch's boxes, and so the plan's parts of them, stay inside its
        // buffers, which the frame keeps alive and the memory's lock keeps to this sequence. The plan gives no call
        // more than a tile, for which this worker's own scratch is sized, and no two workers the same cell to write.
        unsafe { (task.entry)(record.as_mut_ptr(), &call.record, scratch[0].address().add(task.scratch)) };
        for &(word, nan) in &task.guards {
            if record[word] & nan == nan {
                record[word] = 0;
                failed.push(*call);
            }
        }
    }
}

impl Sequence for Driver {
    fn run(&mut self, scalars: &mut [Scalars]) -> Result<Option<Stop>, Error> {
        let Self { shared, frames, actions, workers } = self;
        Scalars::check(scalars, frames.iter().map(|frame| &frame.kernel.graph))?;
        for (frame, scalars) in frames.iter_mut().zip(&*scalars) {
            for (&global, &value) in frame.parameters.iter().zip(&scalars.parameters) {
                frame.words[global] = Value::new(frame.kernel.graph.globals[global].ty, value).bits;
            }
        }
        let _held = shared.memory.lock();
        let scratch = shared.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let stop = actions.iter().find_map(|action| action.run(shared, frames, workers, &scratch));
        for (frame, scalars) in frames.iter().zip(scalars) {
            for (&global, result) in frame.results.iter().zip(&mut scalars.results) {
                *result = frame.value(global, frame.words[global]).to_f64();
            }
        }
        Ok(stop)
    }
}

impl Action {
    fn run(&self, shared: &Shared, frames: &mut [Frame], workers: &mut [Worker], scratch: &[Pages]) -> Option<Stop> {
        let (tasks, plan) = match *self {
            Self::Parallel(ref tasks, ref plan) => (tasks, plan),
            Self::Serial(Part { launch, closure }) => {
                let (frame, record) = (&mut frames[launch], &mut workers[0].words);
                frame.capture(closure, record);
                // SAFETY: as in `share`; a serial closure uses no box and no scratch.
                unsafe {
                    (frame.kernel.closures[closure].entry)(record.as_mut_ptr(), std::ptr::null(), std::ptr::null_mut())
                };
                frame.collect(closure, record);
                return None;
            }
        };
        let workers = &mut workers[..plan.threads()];
        for (task, worker) in tasks.iter().flat_map(|task| (0..plan.threads()).map(move |worker| (task, worker))) {
            frames[task.part.launch].capture(task.part.closure, &mut workers[worker].words[task.record.clone()]);
        }
        for calls in &plan.phases {
            match calls.len() {
                1 => share(tasks, calls, workers, scratch),
                _ => shared.pool.install(|| share(tasks, calls, workers, scratch)),
            }
        }
        for (task, worker) in tasks.iter().flat_map(|task| workers.iter().map(move |worker| (task, worker))) {
            frames[task.part.launch].collect(task.part.closure, &worker.words[task.record.clone()]);
        }

        let first = workers.iter().flat_map(|worker| &worker.failed).map(|call| call.work).min()?;
        let failed = workers.iter_mut().flat_map(|worker| std::mem::take(&mut worker.failed));
        let boxes = failed.filter(|call| call.work == first).map(|call| call.record).collect();
        let task = &tasks[first as usize];
        let frame = &mut frames[task.part.launch];
        for &(word, _) in &task.guards {
            let global = frame.kernel.closures[task.part.closure].captures[word].global;
            frame.words[global] = Value::new(frame.kernel.graph.globals[global].ty, f64::NAN).bits;
        }
        Some(Stop { launch: task.part.launch, boxes })
    }
}
