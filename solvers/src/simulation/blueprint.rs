//! Everything about a run that is known before a backend is: its stores, graphs and tables, and their order.

use std::collections::BTreeMap;
use std::sync::Arc;

use patchflux_dsl::{Footprint, Offset, Program, ReductionKind};
use patchflux_sdfg::graph::{Layout, Record};
use rustc_hash::FxHashMap;

use super::job::{Job, Pass, Subject};
use super::kernels::{Call, Cells, Kernels, Supply};
use super::medium::Medium;
use super::mending::Mending;
use super::observation::{OBSERVED, Observation};
use super::pacing::Pacing;
use super::recording::Recorder;
use super::refined::Link;
use super::tables::{Role, Tables};
use super::taps::Tap;
use super::tracer::{Tracer, store_named};
use super::validate;
use crate::cell::{COEFFICIENTS, Cell};
use crate::data::RASTERS;
use crate::mesh::Cover;
use crate::mesh::MAX_PATCHES;
use crate::mesh::tree::Span;
use crate::points::TRACKED;
use crate::time::{
    Bookkeeping, Books, Clock, Control, Flexibility, Forcing, Held, Leapfrog, Pace, Recipe, Rims, Stages, Store,
    TROUBLE,
};
use crate::{BackendKind, Error, Method, Options, Problem, Ranks};

/// The cells of a level that kernels are tuned for.
const POOL_CELLS: usize = 1 << 15;

/// An array that is no field on the whole grid. These are numbered after the stores.
pub(super) struct Extra {
    pub name: String,
    pub layout: Layout,
    /// If its values last from step to step: the cells that hold them, and this rank's boxes of those.
    pub kept: Option<(Span, Vec<Record>)>,
}

pub(crate) struct Blueprint {
    pub kernels: Kernels,
    /// The recipe's stores; then coefficients, observed variables, marks of trouble, tracked fields and rasters.
    pub(super) stores: Vec<Store>,
    pub(super) extras: Vec<Extra>,
    pub(super) recorder: Option<Recorder>,
    /// What has yet to decide the step size.
    pub(super) medium: Option<Medium>,
    pub(super) state_stores: usize,
    pub(super) rotation: Vec<usize>,
    pub(super) control: Control,
    pub(super) forcing: Forcing,
    pub(super) books: Books,
    pub(super) bookkeeping: Bookkeeping,
    pub(super) clock: Clock,
    /// The last of these makes the initial state.
    pub(super) setup: Vec<Pass>,
    /// What comes before those, once the rasters are in their store.
    pub(super) raster_ghosts: Vec<Pass>,
    pub(super) step: Vec<Pass>,
    /// The same on a device, if the step size adapts.
    pub(super) pacing: Option<Pacing>,
    /// What guards the last state, if a step leaves that to the next one.
    pub(super) last_check: Option<Pass>,
    pub(super) ranks: Ranks,
    pub(super) cover: Arc<Cover>,
    pub(super) tables: Tables,
    /// For each store, the ghosts that are filled.
    pub(super) footprints: Vec<Footprint>,
    /// On a refined mesh, what the level does beside its stages, and each point source's cells and their cube's width.
    pub(super) link: Link,
    pub(super) source_taps: Vec<(Tap, usize)>,
    /// What works out the output variables that have been asked for so far.
    pub(super) observations: Vec<Observation>,
    /// The same for their reductions.
    pub(super) reductions: FxHashMap<String, FxHashMap<ReductionKind, Call>>,
    /// What traces the programs that take a failed stage again, if it can be.
    pub(super) retries: Option<Stages>,
    /// Their passes, for the stages that have failed so far.
    pub(super) mendings: BTreeMap<usize, Mending>,
    /// What finds the state's crossing rate, once a fixed step has to be judged.
    pub(super) survey: Option<Pass>,
    /// What finds that and the sources' fastest decay, if the run looks at those now and then.
    pub(super) stiffness: Option<Pass>,
    writes_output: bool,
}

impl Blueprint {
    pub fn new(problem: &Problem, options: &Options) -> Result<Self, Error> {
        validate::problem(problem)?;
        let problem = problem.analysed(options)?;
        let problem = &*problem.cut_for(options)?;
        options.outputs.iter().try_for_each(|name| validate::output_name(problem, name))?;
        let wanted = Pace::of(problem)?;
        let is_deferred = wanted.adapts() && problem.method.wave().is_some();
        let pace = if is_deferred { Pace::Fixed(1.0) } else { wanted };
        let Recipe {
            mut stores,
            state_stores,
            stages,
            rims,
            rotation,
            guards_input,
            flexibility,
            control,
            forcing,
            retries,
            books,
            tolls,
        } = Recipe::new(problem, pace.adapts(), options.precision, options.bookkeeping)?;
        let clock =
            Clock::new(problem, pace, if is_deferred { Flexibility::Any } else { flexibility }, &options.times)?;

        let observed = problem.to_observe(&options.outputs);
        let others = [
            (COEFFICIENTS, problem.coefficients.len()),
            (OBSERVED, observed.len()),
            (TROUBLE, retries.iter().len()),
            (TRACKED, problem.points.trackers.len()),
            (RASTERS, problem.rasters.len()),
        ];
        let linking = if problem.refinement.is_some() { Link::stores(problem, &tolls.0, tolls.1) } else { Vec::new() };
        let others = others.into_iter().chain(linking.iter().map(|&(name, count, _)| (name, count)));
        stores.extend(others.map(|(name, count)| Store {
            name: name.into(),
            variables: (0..count).collect(),
            primitive: false,
        }));

        let tracer = Tracer { problem, stores: &stores, adapts: pace.adapts() };
        let initial = tracer.given("initial", &problem.initial, "initial", &(0..state_stores).collect::<Vec<_>>())?;
        let coefficients = tracer.coefficients()?;
        let flagging = tracer.flagging()?;
        let spectrum = is_deferred.then(|| Leapfrog::spectrum(problem)).transpose()?.flatten();
        let optional = || flagging.iter().chain(&spectrum);
        let programs = || stages.iter().map(|(program, _)| program).chain([&initial, &coefficients]).chain(optional());
        let mut footprints = vec![Footprint::default(); stores.len()];
        for program in programs() {
            for (array, fields) in program.arrays.iter().zip(program.field_footprints()) {
                let store = tracer.store_of(&array.name);
                footprints[store] = fields.into_iter().fold(footprints[store], Footprint::union);
            }
        }
        let of_rims = rims.as_ref().map_or(Footprint::default(), |rims| rims.widen(&tracer, &mut footprints));
        let derived: Vec<String> = problem.derived.iter().map(|(name, _)| name.clone()).collect();
        let derived = tracer.observation(state_stores, &derived)?.field_footprints().concat();
        for footprint in &mut footprints[..state_stores] {
            *footprint = derived.iter().copied().fold(*footprint, Footprint::union);
        }
        // A boundary's formula may read the coefficients in any ghost cell.
        let widest = footprints.iter().copied().fold(of_rims, Footprint::union);
        footprints[rotation.len()] = widest;

        let (mesh, ranks) = (&problem.mesh, [options.ranks.rank(), options.ranks.count()]);
        let (mut ghosts, mut patches) = (widest.reach.radius(), mesh.patch_count().div_ceil(ranks[1]));
        if mesh.level().is_some() {
            // Every level's ghosts are whole coarse cells, with corners, which the slopes of a window need.
            let width = ghosts.into_iter().fold(2, usize::max).next_multiple_of(2);
            ghosts = std::array::from_fn(|axis| if axis < mesh.dimensions() { width } else { 0 });
            let corner = Offset(ghosts.map(|cells| cells as i32));
            let all = Footprint::default().shifted(corner).union(Footprint::default().shifted(-corner));
            let reaches =
                |(store, own): &(usize, &mut Footprint)| [0, rotation.len()].contains(store) || !own.is_pointwise();
            footprints.iter_mut().enumerate().filter(reaches).for_each(|(_, own)| *own = all);
            // A device's subscripts must be wide enough for any pool, but WGSL has no wide ones.
            let is_widest = options.backend.has_devices() && options.backend != BackendKind::Wgpu;
            patches =
                if is_widest { MAX_PATCHES } else { (POOL_CELLS / mesh.patch().iter().product::<usize>()).max(2) };
        }
        let mut kernels = Kernels::new(problem, options, ghosts, patches);
        kernels.shapes.extend(linking.into_iter().map(|(name, _, shape)| (name, shape)));
        let footprints: Vec<Footprint> = footprints.into_iter().map(|footprint| kernels.stored(footprint)).collect();
        let (setup, step, tables, link, source_taps, observations, mendings, extras, recorder, medium) =
            Default::default();
        let writes_output = !options.outputs.is_empty();
        let mut blueprint = Self {
            kernels,
            stores: stores.clone(),
            extras,
            recorder,
            medium,
            state_stores,
            rotation,
            control,
            forcing,
            books,
            bookkeeping: options.bookkeeping,
            clock,
            setup,
            raster_ghosts: Vec::new(),
            step,
            pacing: None,
            last_check: None,
            ranks: options.ranks.clone(),
            cover: Arc::new(Cover::empty(mesh, ranks)),
            tables,
            footprints: footprints.clone(),
            link,
            source_taps,
            observations,
            reductions: FxHashMap::default(),
            retries,
            mendings,
            survey: None,
            stiffness: None,
            writes_output,
        };
        if mesh.level() <= Some(0) {
            if mesh.patch_count() > 1 {
                // The tables of many patches are large themselves.
                options.ranks.agree(validate::memory(
                    problem,
                    4096 * mesh.patch_count().div_ceil(ranks[1]),
                    &options.ranks,
                ))?;
            }
            blueprint.cover = Arc::new(Cover::whole(mesh, ranks));
            blueprint.tables.set(Role::Patches, blueprint.cover.patches());
        }
        blueprint.plan_medium(&tracer, spectrum, wanted, &options.times)?;
        blueprint.plan_recorder(&tracer, &options.outputs)?;
        blueprint.plan_step(&tracer, stages, rims, &footprints)?;
        // Only the host knows a series, and only it looks ahead at formulas of time.
        let mut supplies = blueprint.step.iter().flat_map(|pass| &pass.jobs).flat_map(|job| &job.call.parameters);
        let needs_host = supplies.any(|supply| matches!(supply, Supply::Series(_))) || blueprint.forcing.reads_time;
        if let (Pace::Cfl(cfl), true) = (pace, options.backend.has_devices() && !needs_host && !blueprint.is_divided())
        {
            blueprint.pacing = Some(Pacing::new(&mut blueprint.kernels, &blueprint.step, cfl, control));
        }
        blueprint.plan_stiffness(&tracer)?;
        if guards_input {
            blueprint.plan_last_check(&tracer)?;
        }
        if mesh.level().is_some() {
            blueprint.plan_link(&tracer, initial, tolls.0)?;
        } else {
            blueprint.plan_setup(&tracer, initial, &footprints)?;
            blueprint.plan_rasters(&tracer, &footprints)?;
        }
        if !observed.is_empty() {
            blueprint.plan_observation(&tracer, observed, tracer.store_of(OBSERVED))?;
        }
        Ok(blueprint)
    }

    pub(super) fn coefficient_store(&self) -> usize {
        self.rotation.len()
    }

    pub(super) fn is_stiff(&self) -> bool {
        self.retries.as_ref().is_some_and(|stages| stages.is_stiff)
    }

    /// Whether a step that has failed may be taken again.
    pub(super) fn can_repeat(&self) -> bool {
        self.retries.is_some() || self.control.is_driven
    }

    pub(super) fn is_refined(&self) -> bool {
        self.cover.mesh.level().is_some()
    }

    /// Whether a pass involves other levels or ranks. Then every rank has every job, with or without boxes.
    pub(super) fn is_divided(&self) -> bool {
        self.is_refined() || !self.ranks.is_alone()
    }

    pub(super) fn store_named(&self, name: &str) -> usize {
        store_named(&self.stores, name)
    }

    /// The memory that one patch's fields take, with one more for the copy that is being written out.
    pub(super) fn patch_bytes(&self) -> usize {
        let layouts = self.stores.iter().map(|store| self.kernels.layout_of(store));
        let layouts = layouts.chain(self.writes_output.then(|| self.kernels.layout(1)));
        layouts.map(|layout| layout.with_patches(1).used_bytes()).fold(0, usize::saturating_add)
    }

    /// The same for all of this rank's patches, and for the other arrays.
    pub(super) fn bytes(&self) -> usize {
        let extras = self.extras.iter().map(|extra| extra.layout.used_bytes());
        extras.fold(self.patch_bytes().saturating_mul(self.cover.slots()), usize::saturating_add)
    }

    /// The new array's number.
    pub(super) fn add_extra(&mut self, extra: Extra) -> usize {
        self.extras.push(extra);
        self.stores.len() + self.extras.len() - 1
    }

    /// The fields of the largest store.
    pub(super) fn most_fields(&self) -> usize {
        self.stores.iter().map(|store| store.variables.len()).fold(1, usize::max)
    }

    /// The memory that the state takes.
    pub(super) fn state_bytes(&self) -> usize {
        let stores = &self.stores[..self.state_stores];
        stores
            .iter()
            .map(|store| self.kernels.layout_of(store).with_patches(self.cover.slots()).used_bytes())
            .fold(0, usize::saturating_add)
    }

    pub(super) fn on_patches(&self, call: Call, subject: Subject) -> Job {
        Job { subject, ..Job::of(call, Role::Patches) }
    }

    fn plan_step(
        &mut self,
        tracer: &Tracer,
        stages: Vec<(Program, f64)>,
        mut rims: Option<Rims>,
        footprints: &[Footprint],
    ) -> Result<(), Error> {
        let (count, mut time) = (stages.len(), 0.0);
        for (number, (program, reaches)) in stages.into_iter().enumerate() {
            let written = program.arrays.iter().filter(|array| array.values.iter().any(Option::is_some));
            let stands_for = |store| self.rotation.iter().position(|&old| old == store).filter(|_| number + 1 == count);
            let written: Vec<(usize, usize)> = written
                .map(|array| tracer.store_of(&array.name))
                .filter(|&store| store < self.rotation.len())
                .map(|store| (store, stands_for(store).unwrap_or(store)))
                .collect();
            let subject = Subject::Stored(written.clone());
            let mut jobs = match rims.take() {
                Some(rims) => self.plan_rims(tracer, program, rims, &subject)?,
                None => {
                    let call = self.kernels.program(program, Cells::Interior, |name| tracer.store_of(name))?;
                    let averages_series = matches!(tracer.problem.method, Method::FiniteVolume(..));
                    vec![Job { averages_series, ..self.on_patches(call, subject) }]
                }
            };
            if number + 1 == count {
                jobs.extend(self.plan_additions(tracer)?);
                jobs.extend(self.recording_jobs(true));
            }
            for (store, meaning) in written {
                // The rest of a refined state's ghosts wait for the level below.
                let is_left = self.is_refined() && number + 1 == count;
                let ghosts = self.ghost_jobs(tracer, store, meaning, footprints[meaning])?.into_iter();
                jobs.extend(ghosts.filter(|job| !(job.is_constant || job.is_late && is_left)));
            }
            self.step.push(Pass { jobs, span: [time, reaches] });
            time = reaches;
        }
        Ok(())
    }

    fn plan_last_check(&mut self, tracer: &Tracer) -> Result<(), Error> {
        self.step[0].jobs[0].subject = Subject::Input;
        let program = Program::trace_in(tracer.problem.mesh.dimensions(), "check", |trace| {
            let (cell, state) = (Cell::new(tracer.problem, trace), &self.stores[0]);
            Held::stored(&cell, &[(state, state.read(trace))]).watch(&cell, false);
        })?;
        let call = self.kernels.program(program, Cells::Interior, |name| tracer.store_of(name))?;
        self.last_check = Some(Pass { jobs: vec![self.on_patches(call, Subject::Input)], span: [0.0; 2] });
        Ok(())
    }

    fn plan_setup(&mut self, tracer: &Tracer, initial: Program, footprints: &[Footprint]) -> Result<(), Error> {
        let (problem, coefficients) = (tracer.problem, self.coefficient_store());
        let mut passes: Vec<Vec<Job>> = Vec::new();
        if !problem.coefficients.is_empty() {
            let call = self.kernels.program(tracer.coefficients()?, Cells::Interior, |name| tracer.store_of(name))?;
            let ghosts = self.ghost_jobs(tracer, coefficients, coefficients, footprints[coefficients])?;
            passes.push([self.on_patches(call, Subject::Coefficients)].into_iter().chain(ghosts).collect());
        }
        let tracked = (!problem.points.trackers.is_empty()).then(|| tracer.store_of(TRACKED));
        for store in (self.state_stores..coefficients).chain(tracked) {
            let value = if self.books.store.is_some_and(|first| (first..coefficients).contains(&store)) {
                0.0
            } else {
                f64::NAN
            };
            let call = self.kernels.fill(store, self.stores[store].variables.len(), value);
            passes.push(vec![self.on_patches(call, Subject::Nothing)]);
        }
        // Ghosts that never change are written once, to every buffer that a store will ever have.
        for (meaning, &footprint) in footprints.iter().enumerate().take(coefficients) {
            let others = std::iter::successors(Some(self.rotation[meaning]), |&store| Some(self.rotation[store]));
            let others: Vec<usize> = others.take_while(|&store| store != meaning).collect();
            for store in others.into_iter().chain((meaning >= self.state_stores).then_some(meaning)) {
                let jobs = self.ghost_jobs(tracer, store, meaning, footprint)?;
                passes.extend(jobs.into_iter().filter(|job| job.is_constant).map(|job| vec![job]));
            }
        }
        let call = self.kernels.program(initial, Cells::Interior, |name| tracer.store_of(name))?;
        let mut jobs = vec![self.on_patches(call, Subject::Given(problem.initial.clone(), "initial".into()))];
        for (store, &footprint) in footprints.iter().enumerate().take(self.state_stores) {
            jobs.extend(self.ghost_jobs(tracer, store, store, footprint)?);
        }
        jobs.extend(self.recording_jobs(false));
        self.setup = passes.into_iter().chain([jobs]).map(|jobs| Pass { jobs, span: [0.0; 2] }).collect();
        Ok(())
    }
}
