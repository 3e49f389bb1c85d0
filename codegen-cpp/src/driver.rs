//! Runs prepared stages: serial closures on the calling thread, and the others as rayon tasks.
//!
//! Everything is laid out when a sequence is prepared, so running it allocates nothing.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use patchflux_dsl::Value;
use patchflux_sdfg::Error;
use patchflux_sdfg::graph::{Combine, Passing, Role};
use patchflux_sdfg::plan::{Call, Phase, Plan, Sweep, Work};
use patchflux_sdfg::runtime::{HostBuffer, Launch, Pages, Scalars, Sequence, Stage, Stop};

use crate::compiled::{Closure, Compiled, Entry, Shared};
use crate::team::Share;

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
    /// The seconds spent in each launch, if they are being measured.
    seconds: Vec<f64>,
    /// The seconds that its last share took.
    busy: f64,
}

/// A worker, which its thread locks during a phase.
#[derive(Default)]
struct Post(Mutex<Worker>);

impl Post {
    fn worker(&mut self) -> &mut Worker {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Driver {
    shared: Arc<Shared>,
    frames: Vec<Frame>,
    actions: Vec<Action>,
    workers: Vec<Post>,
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

/// The work of each of the stages' launches, if all are serial set-up and then one map over boxes. Only then can ghosts,
/// and later stages, follow each tile.
pub(crate) fn works(stages: &[Stage]) -> Option<Vec<Vec<Work<'_>>>> {
    fn work(launch: &Launch) -> Option<Work<'_>> {
        let (last, others) = (&*launch.kernel as &dyn Any).downcast_ref::<Compiled>()?.closures.split_last()?;
        last.work.filter(|_| others.iter().all(|closure| closure.work.is_none())).map(|work| work.over(&launch.boxes))
    }
    stages.first()?;
    stages.iter().map(|stage| stage.launches().map(work).collect()).collect()
}

impl Driver {
    pub fn new(shared: &Arc<Shared>, stages: &[Stage], sweep: Sweep) -> Result<Self, Error> {
        stages.iter().try_for_each(Stage::check)?;
        let launches = stages.iter().flat_map(Stage::launches);
        let frames = launches.map(|launch| Frame::new(shared, launch)).collect::<Result<_, _>>()?;
        let threads = shared.threads;
        let workers = (0..threads).map(|_| Post::default()).collect();
        let mut driver = Self { shared: shared.clone(), frames, actions: Vec::new(), workers };

        if let Some(stages) = works(stages) {
            let sweep = sweep.on(&stages);
            let mut first = 0;
            for group in stages.chunks(stages.len().div_ceil(stages.len().div_ceil(sweep.stages))) {
                let launches = first..first + group.iter().map(Vec::len).sum::<usize>();
                first = launches.end;
                let mut parts = Vec::new();
                for launch in launches {
                    let closure = driver.frames[launch].kernel.closures.len() - 1;
                    (0..closure).for_each(|closure| driver.add_serial(Part { launch, closure }));
                    parts.push(Part { launch, closure });
                }
                driver.add_parallel(&parts, Plan::new(group, sweep, threads))?;
            }
            return Ok(driver);
        }
        for (number, launch) in stages.iter().flat_map(Stage::launches).enumerate() {
            for closure in 0..driver.frames[number].kernel.closures.len() {
                let part = Part { launch: number, closure };
                match driver.frames[number].kernel.closures[closure].work.map(|work| work.over(&launch.boxes)) {
                    Some(work) => driver.add_parallel(&[part], Plan::new(&[vec![work]], Sweep::SINGLE, threads))?,
                    None => driver.add_serial(part),
                }
            }
        }
        Ok(driver)
    }

    fn reserve(&mut self, words: usize) {
        for worker in self.workers.iter_mut().map(Post::worker) {
            // The spare words keep the next worker's off these cache lines.
            worker.words.resize(worker.words.len().max(words + 16), 0);
        }
    }

    fn add_serial(&mut self, part: Part) {
        self.reserve(self.frames[part.launch].kernel.closures[part.closure].captures.len());
        self.actions.push(Action::Serial(part));
    }

    /// Adds a plan, whose works are `parts`.
    fn add_parallel(&mut self, parts: &[Part], plan: Plan) -> Result<(), Error> {
        let mut words = 0;
        let mut task = |&part: &Part| {
            let kernel = &self.frames[part.launch].kernel;
            let Closure { entry, captures, .. } = &kernel.closures[part.closure];
            let guards = captures.iter().enumerate().filter(|(_, c)| c.passing == Passing::Partial(Combine::Guard));
            let nan = |global: usize| Value::new(kernel.graph.globals[global].ty, f64::INFINITY).bits;
            let guards = guards.map(|(word, capture)| (word, nan(capture.global))).collect();
            words += captures.len();
            Task { part, entry: *entry, record: words - captures.len()..words, guards }
        };
        let tasks = parts.iter().map(&mut task).collect();
        self.reserve(words);
        let (_, scratch) = &mut *self.shared.crew.lock().unwrap_or_else(PoisonError::into_inner);
        if scratch.first().is_none_or(|pages| pages.bytes() < plan.scratch_bytes) {
            *scratch = self.workers.iter().map(|_| Pages::new(plan.scratch_bytes)).collect::<Result<_, _>>()?;
        }
        self.actions.push(Action::Parallel(tasks, plan));
        Ok(())
    }
}

impl Worker {
    /// Makes one share's calls. Works after one that has failed are left out, so that its results stay.
    fn run(&mut self, tasks: &[Task], phase: &Phase, share: usize, scratch: &Pages, mut last_work: usize) {
        phase.each_call(share, |call| {
            if call.work > last_work {
                return;
            }
            let (task, started) = (&tasks[call.work], (!self.seconds.is_empty()).then(Instant::now));
            let record = &mut self.words[task.record.clone()];
            // SAFETY: `Stage::check` has shown that the launch's boxes, and so the plan's parts of them, stay inside
            // its buffers, which the frame keeps alive and the memory's lock keeps to this sequence. The plan gives no
            // call more than a tile, for which this worker's own scratch is sized, and no two workers the same cell.
            unsafe { (task.entry)(record.as_mut_ptr(), &call.record, scratch.address().add(call.scratch)) };
            if let Some(started) = started {
                self.seconds[task.part.launch] += started.elapsed().as_secs_f64();
            }
            for &(word, nan) in &task.guards {
                if record[word] & nan == nan {
                    record[word] = 0;
                    last_work = call.work;
                    self.failed.push(*call);
                }
            }
        });
    }
}

impl Sequence for Driver {
    fn run(&mut self, scalars: &mut [Scalars]) -> Result<Option<Stop>, Error> {
        let Self { shared, frames, actions, workers } = self;
        Scalars::check(scalars, frames.iter().map(|frame| (frame.parameters.len(), frame.results.len())))?;
        for (frame, scalars) in frames.iter_mut().zip(&*scalars) {
            for (&global, &value) in frame.parameters.iter().zip(&scalars.parameters) {
                frame.words[global] = Value::new(frame.kernel.graph.globals[global].ty, value).bits;
            }
        }
        let _held = shared.memory.lock();
        let (team, scratch) = &mut *shared.crew.lock().unwrap_or_else(PoisonError::into_inner);
        let threads =
            actions.iter().map(|action| if let Action::Parallel(_, plan) = action { plan.threads() } else { 1 });
        let mut stop = None;
        team.lead(threads.fold(1, usize::max), &mut |share| {
            stop = actions.iter_mut().find_map(|action| action.run(share, frames, workers, scratch));
        });
        for (frame, scalars) in frames.iter().zip(scalars) {
            for (&global, result) in frame.results.iter().zip(&mut scalars.results) {
                *result = frame.value(global, frame.words[global]).to_f64();
            }
        }
        Ok(stop)
    }

    fn launch_seconds(&mut self) -> Vec<f64> {
        let mut total = vec![0.0; self.frames.len()];
        for worker in self.workers.iter_mut().map(Post::worker) {
            let seconds = std::mem::replace(&mut worker.seconds, vec![0.0; total.len()]);
            total.iter_mut().zip(seconds).for_each(|(total, seconds)| *total += seconds);
        }
        total
    }
}

impl Action {
    fn run(&mut self, share: Share, frames: &mut [Frame], workers: &mut [Post], scratch: &[Pages]) -> Option<Stop> {
        let (tasks, plan) = match *self {
            Self::Parallel(ref tasks, ref mut plan) => (tasks, plan),
            Self::Serial(Part { launch, closure }) => {
                let (frame, record) = (&mut frames[launch], &mut workers[0].worker().words);
                frame.capture(closure, record);
                // SAFETY: as in `Worker::run`; a serial closure uses no box and no scratch.
                unsafe {
                    (frame.kernel.closures[closure].entry)(record.as_mut_ptr(), std::ptr::null(), std::ptr::null_mut())
                };
                frame.collect(closure, record);
                return None;
            }
        };
        let workers = &mut workers[..plan.threads()];
        for worker in workers.iter_mut().map(Post::worker) {
            for task in tasks {
                frames[task.part.launch].capture(task.part.closure, &mut worker.words[task.record.clone()]);
            }
        }
        let mut last_work = usize::MAX;
        for phase in &mut plan.phases {
            share(phase.shares(), &|share| {
                let mut worker = workers[share].0.lock().unwrap_or_else(PoisonError::into_inner);
                let started = phase.is_elastic().then(Instant::now);
                worker.run(tasks, phase, share, &scratch[share], last_work);
                worker.busy = started.map_or(0.0, |started| started.elapsed().as_secs_f64());
            });
            phase.balance(|share| workers[share].worker().busy);
            let failed = workers.iter_mut().flat_map(|post| &post.worker().failed);
            last_work = failed.map(|call| call.work).fold(last_work, usize::min);
        }
        for worker in workers.iter_mut().map(Post::worker) {
            for task in tasks {
                frames[task.part.launch].collect(task.part.closure, &worker.words[task.record.clone()]);
            }
        }

        let task = tasks.get(last_work)?;
        let failed = workers.iter_mut().flat_map(|post| std::mem::take(&mut post.worker().failed));
        let boxes = failed.filter(|call| call.work == last_work).map(|call| call.record).collect();
        let frame = &mut frames[task.part.launch];
        for &(word, _) in &task.guards {
            let global = frame.kernel.closures[task.part.closure].captures[word].global;
            frame.words[global] = Value::new(frame.kernel.graph.globals[global].ty, f64::NAN).bits;
        }
        Some(Stop { launch: task.part.launch, boxes })
    }
}
