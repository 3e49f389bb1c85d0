//! A blueprint on a backend: compiled kernels, buffers, and passes that are ready to run.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use patchflux_sdfg::graph::{Record, Sdfg};
use patchflux_sdfg::runtime::{Backend, Buffer, Kernel, Launch, Scalars, Sequence, Stage, Stop};

use super::blueprint::Blueprint;
use super::job::{Job, Pass, Subject};
use super::kernels::Supply;
use super::pacing::{Paced, Pacing};
use super::relay::Relay;
use super::tracer::Tracer;
use crate::data::Series;
use crate::{Error, Problem, Sweep};

/// A job's stores from this number on are those of the level below.
pub(super) const PARENT: usize = 1 << 20;

/// Pools that grow get up to so much more than they need, or a quarter if that is more.
const SPARE_BYTES: usize = 256 << 20;

/// A backend, and what it has compiled for all levels.
pub(super) struct Workshop {
    pub backend: Arc<dyn Backend>,
    known: Mutex<Vec<(Sdfg, Arc<dyn Kernel>)>>,
}

impl Workshop {
    pub fn new(backend: Box<dyn Backend>) -> Arc<Self> {
        Arc::new(Self { backend: backend.into(), known: Mutex::default() })
    }

    /// A kernel for each graph. Those that are new are compiled together.
    pub fn compile<'a>(&self, graphs: impl Iterator<Item = &'a Sdfg>) -> Result<Vec<Arc<dyn Kernel>>, Error> {
        let (known, mut new) = (&mut *self.known.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
        let place = |graph: &Sdfg| {
            let place = known.iter().map(|(own, _)| own).chain(&new).position(|own| own.same_work(graph));
            place.unwrap_or_else(|| {
                new.push(graph.clone());
                known.len() + new.len() - 1
            })
        };
        let places: Vec<usize> = graphs.map(place).collect();
        known.extend(new.clone().into_iter().zip(self.backend.compile(new)?));
        Ok(places.into_iter().map(|place| known[place].1.clone()).collect())
    }
}

pub(super) struct Engine {
    pub problem: Problem,
    pub blueprint: Blueprint,
    pub backend: Arc<dyn Backend>,
    workshop: Arc<Workshop>,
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
    /// The times around the current step of the level below.
    pub within: [f64; 2],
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
    fn supply(&self, supply: Supply, moment: Moment, series: &[(String, Series)], within: [f64; 2]) -> Option<f64> {
        let time = |fraction: f64| if fraction == 1.0 { moment.end } else { moment.start + fraction * moment.dt };
        match supply {
            Supply::Constant(value) => Some(value),
            Supply::Time => Some(time(self.span[0])),
            Supply::NextTime => Some(time(self.span[1])),
            Supply::Step => Some(moment.dt),
            Supply::Series(scalar) => {
                let mean = self.job.averages_series.then(|| scalar.mean(series, [moment.start, moment.end])).flatten();
                Some(mean.unwrap_or_else(|| scalar.value(series, self.span.map(time))))
            }
            Supply::Share => Some(((time(self.span[1]) - within[0]) / (within[1] - within[0])).clamp(0.0, 1.0)),
            Supply::Paced(_) | Supply::Fastest | Supply::Carried(_) => None,
        }
    }
}

impl Engine {
    /// Compiles and allocates.
    pub fn new(problem: Problem, blueprint: Blueprint, workshop: Arc<Workshop>) -> Result<Self, Error> {
        let (backend, slots) = (workshop.backend.clone(), blueprint.cover.slots().max(1));
        let layouts = blueprint.stores.iter().map(|store| blueprint.kernels.layout_of(store).with_patches(slots));
        let layouts = layouts.chain(blueprint.extras.iter().map(|extra| extra.layout.clone()));
        let buffers = layouts.map(|layout| backend.allocate(&layout)).collect::<Result<_, _>>();
        let buffers = buffers.map_err(|error| problem.refusal("domain.cells", error))?;
        let (period, kernels) = (period(&blueprint.rotation), Vec::new());
        let mut engine =
            Self { problem, blueprint, backend, workshop, kernels, buffers, turn: 0, period, compile_seconds: 0.0 };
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
        self.kernels.extend(self.workshop.compile(self.blueprint.kernels.graphs[self.kernels.len()..].iter())?);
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
        self.buffers.push(self.backend.allocate(&self.blueprint.kernels.layout(fields).with_patches(self.slots()))?);
        Ok(self.buffers.len() - 1)
    }

    /// The patches that each pool has room for.
    fn slots(&self) -> usize {
        self.buffers[0].layout().extents()[0].upper as usize
    }

    /// Enlarges the pools if the cover needs that, by enough that this is rare.
    pub fn make_room(&mut self) -> Result<(), Error> {
        let Blueprint { cover, stores, extras, link, .. } = &self.blueprint;
        let (needed, extras) = (cover.slots(), stores.len()..stores.len() + extras.len());
        if needed <= self.slots() {
            return Ok(());
        }
        // On the host, room takes no memory until it is used, and each move to a new pool takes fresh pages.
        let is_free = self.backend.device().is_none();
        let ample = if is_free { (7 * needed).min(SPARE_BYTES / self.blueprint.patch_bytes()) } else { 0 };
        let slots = needed + ample.max(needed / 4) + 4;
        for (store, buffer) in self.buffers.iter_mut().enumerate().filter(|(store, _)| !extras.contains(store)) {
            let mut kept = Vec::new();
            if link.lasting.contains(&store) {
                buffer.read(&mut |bytes| kept = bytes.to_vec())?;
            }
            *buffer = self.backend.allocate(&buffer.layout().with_patches(slots))?;
            if !kept.is_empty() {
                buffer.access(&mut |bytes| bytes[..kept.len()].copy_from_slice(&kept))?;
            }
        }
        Ok(())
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

    /// A job with its boxes, on the buffers that it has `later` steps from now.
    fn launch(&self, job: &Job, later: usize, parent: Option<&Self>) -> (Job, Launch) {
        let job = self.blueprint.tables.fill_in(job);
        let buffer = |&store: &usize| match parent.zip(store.checked_sub(PARENT)) {
            Some((parent, store)) => parent.buffer(store, 0).clone(),
            None => self.buffer(store, later).clone(),
        };
        let launch = Launch {
            kernel: self.kernels[job.call.graph].clone(),
            buffers: job.call.stores.iter().map(buffer).collect(),
            boxes: match job.subject {
                Subject::Slots(size) => {
                    job.boxes.iter().map(|own| Record { flips: own.flips + (later * size) as i32, ..*own }).collect()
                }
                _ => job.boxes.clone(),
            },
            links: Vec::new(),
        };
        (job, launch)
    }

    /// A pass on the current buffers.
    pub fn stage(&self, pass: &Pass) -> Stage {
        stage(pass.jobs.iter().map(|job| self.launch(job, 0, None)).collect())
    }

    /// `passes` that may use the stores of the level below.
    pub fn prepare_beside(&self, parent: Option<&Self>, passes: &[Pass]) -> Result<Prepared, Error> {
        self.prepare_with(parent, 0, passes.iter().map(|pass| (0, pass)), Sweep::SINGLE, None)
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
        self.prepare_with(None, later, passes, sweep, pacing)
    }

    fn prepare_with<'a>(
        &self,
        parent: Option<&Self>,
        later: usize,
        passes: impl Iterator<Item = (usize, &'a Pass)>,
        sweep: Sweep,
        pacing: Option<&Pacing>,
    ) -> Result<Prepared, Error> {
        let (mut stages, mut launches) = (Vec::new(), Vec::new());
        for (number, (step, pass)) in passes.enumerate() {
            let mut stage: Vec<_> = pass.jobs.iter().map(|job| self.launch(job, later + step, parent)).collect();
            for (job, launch) in &mut stage {
                launches.push(Placed { job: job.clone(), step, pass: number, span: pass.span });
                launch.links = pacing.map_or(Vec::new(), |pacing| pacing.links(&launches));
            }
            stages.push(stage);
        }
        let scalars = stages.iter().flatten().map(|(_, launch)| Scalars::of(launch.kernel.graph())).collect();
        let Blueprint { kernels, ranks, .. } = &self.blueprint;
        let sequence = match self.blueprint.is_divided() {
            true => Box::new(Relay::new(&*self.backend, kernels, ranks, &stages, sweep)?),
            false => self.backend.prepare(&stages.into_iter().map(stage).collect::<Vec<_>>(), sweep)?,
        };
        Ok(Prepared { sequence, scalars, launches, series: self.problem.series.clone(), within: [0.0, f64::INFINITY] })
    }
}

/// The first launch, with the others following it.
fn stage(launches: Vec<(Job, Launch)>) -> Stage {
    let mut ghosts: Vec<Launch> = launches.into_iter().map(|(_, launch)| launch).collect();
    Stage { work: ghosts.remove(0), ghosts }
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
                *parameter = placed.supply(supply, moment, &self.series, self.within).unwrap_or(*parameter);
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

    /// Gives the first step the results that are `carried` from the one before.
    pub fn carry(&mut self, carried: &[f64]) {
        for (placed, scalars) in self.launches.iter().zip(&mut self.scalars).filter(|_| !carried.is_empty()) {
            for (parameter, supply) in scalars.parameters.iter_mut().zip(&placed.job.call.parameters) {
                if let &Supply::Carried(result) = supply {
                    *parameter = carried.get(result).copied().unwrap_or(0.0);
                }
            }
        }
    }

    /// The results that one of the steps leaves to the next, if it has such.
    pub fn carried(&self, step: usize) -> Option<&[f64]> {
        let carries = |placed: &Placed| placed.job.call.parameters.iter().any(|own| matches!(own, Supply::Carried(_)));
        let mut launches = self.launches.iter().zip(&self.scalars);
        launches.find(|(placed, _)| placed.step == step && carries(placed)).map(|(_, scalars)| &scalars.results[..])
    }

    /// The largest crossing rate that the last pass found, among the jobs that pass `test`.
    pub fn rate(&self, test: impl Fn(&Job) -> bool) -> f64 {
        let last = self.launches.iter().rfind(|p| !matches!(p.job.subject, Subject::Pace)).map(|placed| placed.pass);
        self.rate_among(|placed| Some(placed.pass) == last && test(&placed.job))
    }

    /// The same in any pass.
    pub fn largest_rate(&self) -> f64 {
        self.rate_among(|_| true)
    }

    fn rate_among(&self, test: impl Fn(&Placed) -> bool) -> f64 {
        let found = self.launches.iter().zip(&self.scalars).filter(|(placed, _)| test(placed));
        found.filter_map(|(placed, scalars)| Some(scalars.results[placed.job.call.rate?])).fold(0.0, f64::max)
    }
}
