//! A blueprint on a backend: compiled kernels, buffers, and passes that are ready to run.

use std::sync::Arc;
use std::time::Instant;

use patchflux_sdfg::graph::Record;
use patchflux_sdfg::runtime::{Backend, Buffer, Kernel, Launch, Scalars, Sequence, Stage, Stop};

use super::blueprint::{Blueprint, Job, Pass, Subject, Tracer};
use super::kernels::Supply;
use super::pacing::{Paced, Pacing};
use crate::data::Series;
use crate::{Error, Problem, Sweep};

pub(super) struct Engine {
    pub problem: Problem,
    pub blueprint: Blueprint,
    pub backend: Arc<dyn Backend>,
    /// One for each of the blueprint's graphs that is compiled so far.
    pub kernels: Vec<Arc<dyn Kernel>>,
    /// The buffer that each store starts with.
    pub buffers: Vec<Arc<dyn Buffer>>,
    /// How many steps have rotated the buffers, modulo the number that brings them back.
    pub turn: usize,
    period: usize,
    pub compile_seconds: f64,
}

/// Passes on particular buffers.
pub(super) struct Prepared {
    pub sequence: Box<dyn Sequence>,
    pub scalars: Vec<Scalars>,
    pub launches: Vec<Placed>,
    series: Vec<(String, Series)>,
}

/// A job in a [`Prepared`].
#[derive(Clone)]
pub(super) struct Placed {
    pub job: Job,
    /// Its step, from the first of the sequence.
    pub step: usize,
    /// Its pass's place in the sequence.
    pub pass: usize,
    pub span: [f64; 2],
}

/// The times around a step.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(super) struct Moment {
    pub start: f64,
    pub end: f64,
    pub dt: f64,
}

impl Moment {
    /// The first and the second half of the step.
    pub fn halves(self) -> [Self; 2] {
        let (dt, middle) = (0.5 * self.dt, self.start + 0.5 * self.dt);
        [Self { end: middle, dt, ..self }, Self { start: middle, dt, ..self }]
    }
}

impl Placed {
    /// A job that looks at the state before a step.
    pub fn at_start(job: Job) -> Self {
        Self { job, step: 0, pass: 0, span: [0.0; 2] }
    }

    /// A parameter's value, if the times around the step decide it.
    fn supply(&self, supply: Supply, moment: Moment, series: &[(String, Series)]) -> Option<f64> {
        let time = |fraction: f64| if fraction == 1.0 { moment.end } else { moment.start + fraction * moment.dt };
        match supply {
            Supply::Constant(value) => Some(value),
            Supply::Time => Some(time(self.span[0])),
            Supply::NextTime => Some(time(self.span[1])),
            Supply::Step => Some(moment.dt),
            Supply::Series(scalar) => Some(scalar.value(series, self.span.map(time))),
            Supply::Paced(_) | Supply::Fastest => None,
        }
    }
}

impl Engine {
    /// Compiles and allocates. Tracing began at `started`.
    pub fn new(
        problem: &Problem,
        blueprint: Blueprint,
        backend: Box<dyn Backend>,
        started: Instant,
    ) -> Result<Self, Error> {
        let compile_seconds = started.elapsed().as_secs_f64();
        let layouts = blueprint.stores.iter().map(|store| blueprint.kernels.layout(store.variables.len()));
        let layouts = layouts.chain(blueprint.extras.iter().map(|extra| extra.layout.clone()));
        let buffers = layouts.map(|layout| backend.allocate(&layout)).collect::<Result<_, _>>();
        let buffers = buffers.map_err(|error| problem.refusal("domain.cells", error))?;
        let (problem, backend, kernels) = (problem.clone(), backend.into(), Vec::new());
        let period = period(&blueprint.rotation);
        let mut engine = Self { problem, blueprint, backend, kernels, buffers, turn: 0, period, compile_seconds };
        engine.compile()?;
        // This makes their memory real before any step is timed.
        for buffer in
            engine.buffers[engine.blueprint.stores.len()..].iter().filter(|_| engine.backend.device().is_none())
        {
            buffer.access(&mut |bytes| bytes.fill(0))?;
        }
        Ok(engine)
    }

    /// Compiles the graphs that have been added to the blueprint.
    pub fn compile(&mut self) -> Result<(), Error> {
        let started = Instant::now();
        self.kernels.extend(self.backend.compile(self.blueprint.kernels.graphs[self.kernels.len()..].to_vec())?);
        self.compile_seconds += started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Lets `plan` add to the blueprint, and compiles what it has added.
    pub fn extend<T>(&mut self, plan: impl FnOnce(&mut Blueprint, &Tracer) -> Result<T, Error>) -> Result<T, Error> {
        let (started, stores, adapts) =
            (Instant::now(), self.blueprint.stores.clone(), self.blueprint.clock.pace.adapts());
        let planned = plan(&mut self.blueprint, &Tracer { problem: &self.problem, stores: &stores, adapts })?;
        self.compile_seconds += started.elapsed().as_secs_f64();
        self.compile().map(|()| planned)
    }

    /// Adds a store that takes no part in a step, and gives its number.
    pub fn add_store(&mut self, fields: usize) -> Result<usize, Error> {
        self.buffers.push(self.backend.allocate(&self.blueprint.kernels.layout(fields))?);
        Ok(self.buffers.len() - 1)
    }

    /// A store's buffer, `later` steps from now.
    pub fn buffer(&self, store: usize, later: usize) -> &Arc<dyn Buffer> {
        let rotation = &self.blueprint.rotation;
        &self.buffers[(0..self.turn + later).fold(store, |store, _| rotation.get(store).copied().unwrap_or(store))]
    }

    /// Gives the stores the buffers that they have after so many steps.
    pub fn turn_by(&mut self, steps: usize) {
        self.turn = (self.turn + steps) % self.period;
    }

    /// A pass on the buffers that it has `later` steps from now.
    pub fn stage(&self, pass: &Pass, later: usize) -> Stage {
        let launch = |job: &Job| Launch {
            kernel: self.kernels[job.call.graph].clone(),
            buffers: job.call.stores.iter().map(|&store| self.buffer(store, later).clone()).collect(),
            boxes: match job.subject {
                Subject::Slots(size) => {
                    job.boxes.iter().map(|own| Record { flips: own.flips + (later * size) as i32, ..*own }).collect()
                }
                _ => job.boxes.clone(),
            },
            links: Vec::new(),
        };
        Stage { work: launch(&pass.jobs[0]), ghosts: pass.jobs[1..].iter().map(launch).collect() }
    }

    /// `passes`, for one run `later` steps from now.
    pub fn prepare_once(&self, passes: &[Pass], later: usize) -> Result<Prepared, Error> {
        self.prepare(later, passes.iter().map(|pass| (0, pass)), Sweep::SINGLE, None)
    }

    /// Some passes, each with its step, of which the first lies `later` steps from now.
    pub fn prepare<'a>(
        &self,
        later: usize,
        passes: impl Iterator<Item = (usize, &'a Pass)>,
        sweep: Sweep,
        pacing: Option<&Pacing>,
    ) -> Result<Prepared, Error> {
        let (mut stages, mut launches) = (Vec::new(), Vec::new());
        for (number, (step, pass)) in passes.enumerate() {
            let mut stage = self.stage(pass, later + step);
            for (job, launch) in pass.jobs.iter().zip([&mut stage.work].into_iter().chain(&mut stage.ghosts)) {
                launches.push(Placed { job: job.clone(), step, pass: number, span: pass.span });
                launch.links = pacing.map_or(Vec::new(), |pacing| pacing.links(&launches));
            }
            stages.push(stage);
        }
        let scalars =
            stages.iter().flat_map(Stage::launches).map(|launch| Scalars::of(launch.kernel.graph())).collect();
        let series = self.problem.series.clone();
        Ok(Prepared { sequence: self.backend.prepare(&stages, sweep)?, scalars, launches, series })
    }
}

/// The number of steps after which every store has its first buffer again.
fn period(rotation: &[usize]) -> usize {
    let cycle = |first| {
        1 + std::iter::successors(Some(rotation[first]), |&s| Some(rotation[s])).take_while(|&s| s != first).count()
    };
    let common =
        |period: usize, cycle: usize| (1..=cycle).map(|n| n * period).find(|n| n % cycle == 0).unwrap_or(period);
    (0..rotation.len()).map(cycle).fold(1, common)
}

impl Prepared {
    /// Runs the passes, with `moment` giving the times of each of their steps.
    pub fn run(&mut self, moment: impl Fn(usize) -> Moment) -> Result<Option<Stop>, Error> {
        for (placed, scalars) in self.launches.iter().zip(&mut self.scalars) {
            let moment = moment(placed.step);
            for (parameter, &supply) in scalars.parameters.iter_mut().zip(&placed.job.call.parameters) {
                *parameter = placed.supply(supply, moment, &self.series).unwrap_or(*parameter);
            }
        }
        Ok(self.sequence.run(&mut self.scalars)?)
    }

    /// Sets what the first of some queued steps is paced by.
    pub fn pace(&mut self, value: impl Fn(Paced) -> f64) {
        for (placed, scalars) in self.launches.iter().zip(&mut self.scalars) {
            for (parameter, supply) in scalars.parameters.iter_mut().zip(&placed.job.call.parameters) {
                if let &Supply::Paced(input) = supply {
                    *parameter = value(input);
                }
            }
        }
    }

    /// The largest crossing rate that the last pass found, among the jobs that pass `test`.
    pub fn rate(&self, test: impl Fn(&Job) -> bool) -> f64 {
        let last = self.launches.iter().rfind(|p| !matches!(p.job.subject, Subject::Pace)).map(|placed| placed.pass);
        let found = self.launches.iter().zip(&self.scalars).filter(|(p, _)| Some(p.pass) == last && test(&p.job));
        found.filter_map(|(placed, scalars)| Some(scalars.results[placed.job.call.rate?])).fold(0.0, f64::max)
    }
}
