//! The stages of a finite-volume step.

use std::collections::BTreeSet;
use std::sync::Arc;

use patchflux_dsl::{Centring, Condition, Expr, Param, Precision, Program, Real, ReductionKind, Trace};

use super::control::rate_for_errors;
use super::{Bookkeeping, Books, Control, Flexibility, Forcing, Held, Recipe, Store};
use crate::cell::{Cell, zipped};
use crate::equations::System;
use crate::schemes::{
    Earlier, Ledger, Reconstruction, Retry, Scheme, Side, Stage, Tolls, Update, crossing_rate, larger, nonconvex,
    shares, sources, stiff_source,
};
use crate::{Error, Problem};

/// The array that marks the cells in which a stage's result was not admissible.
pub(crate) const TROUBLE: &str = "trouble";

/// The array that marks the cells of a level that no finer one covers, if a source is stiff.
pub(crate) const UNCOVERED: &str = "uncovered";

/// The arrays in which the stages add up a step's tolls, by turns. The sum ends in the first.
pub(crate) const TOLLS: [&str; 2] = ["tolls", "earlier_tolls"];

/// The stages of a step and their stores.
///
/// Each stage but the last writes a store of its own. The last overwrites the state, unless it reads the state's
/// neighbours or may have to be taken again. It then writes one more store, and the two swap.
#[derive(Clone)]
pub(crate) struct Stages {
    system: Arc<dyn System>,
    scheme: Scheme,
    precision: Precision,
    stages: Vec<Stage>,
    /// The state, each stage's result, and then what each but the last knew before its implicit solve.
    stores: Vec<Store>,
    in_place: bool,
    adapts: bool,
    /// Whether waves may lie between two states that the range of the values at the start does not hold.
    looks_between: bool,
    books: Books,
    tolls: Tolls,
    /// Whether troubled cells drop to first order, and steps are halved.
    pub falls_back: bool,
    pub is_stiff: bool,
    /// Whether a retry changes only the troubled cells and those beside them, and leaves the rest to a review.
    pub mends_in_place: bool,
}

/// What tracing a system once shows of it.
#[derive(Default)]
struct Traits {
    has_source: bool,
    is_stiff: bool,
    has_rules: bool,
    reads_neighbours: bool,
}

pub(super) fn recipe(
    problem: &Problem,
    system: &Arc<dyn System>,
    scheme: &Scheme,
    adapts: bool,
    precision: Precision,
    keeping: Bookkeeping,
) -> Result<Recipe, Error> {
    let store = |name: String, primitive| Store { name, variables: (0..system.variables().len()).collect(), primitive };
    let mut stores = vec![store("state".into(), false)];
    let traits = Traits::of(problem, &**system, adapts)?;
    let stages = scheme.integrator.stages(traits.is_stiff).map_err(|why| problem.refusal("scheme.integrator", why))?;
    let forcing = if adapts { Forcing::of(problem, Some(&**system))? } else { Forcing::default() };
    // What a wall dams piles up, as it would under a source.
    let dams = (0..problem.mesh.dimensions()).filter_map(|axis| problem.walls(axis)).any(|own| !own.leaking.is_empty());
    let (analysis, is_forced) = (problem.analysis(), traits.has_source || forcing.reads_time || dams);
    let is_nonconvex = analysis.nonconvex.iter().any(|variables| !variables.is_empty());
    let looks_between = adapts && is_nonconvex && (is_forced || stores[0].variables.len() > 1);
    let is_driven = adapts && is_forced || looks_between;
    let estimates = adapts && (traits.is_stiff || analysis.source_follows_state);
    // Fixed first-order steps have nothing to fall back to, and many of them can then share a sweep.
    let is_plain = stages.len() == 1 && scheme.reconstruction == Reconstruction::Constant && !adapts;
    let falls_back = scheme.fallback && traits.has_rules && !is_plain;
    let may_retry = falls_back || traits.is_stiff;
    let in_place = stages.len() > 1 && !may_retry && !is_driven;

    // A stage that the next one only reconstructs from is kept in primitive variables, and is converted only once.
    let is_carried = |n| stages.iter().flat_map(|stage| &stage.carried).any(|(which, _)| *which == Earlier::Result(n));
    let is_primitive = |n: usize| n + 1 < stages.len() && !is_carried(n) && !traits.is_stiff;
    stores.extend((0..stages.len() - usize::from(in_place)).map(|n| store(format!("stage{}", n + 1), is_primitive(n))));
    stores.extend((1..stages.len()).filter(|_| traits.is_stiff).map(|n| store(format!("known{n}"), false)));
    let mut rotation: Vec<usize> = (0..stores.len()).collect();
    rotation.swap(0, if in_place { 0 } else { stages.len() });

    let (system, scheme, is_stiff) = (system.clone(), *scheme, traits.is_stiff);
    let guards_input = stages.len() == 1 && !adapts && !may_retry && problem.refinement.is_none();
    let books = Books::default();
    let refluxes = problem.refinement.as_ref().is_some_and(|refinement| refinement.refluxes);
    let tolls = if refluxes { Tolls::of(problem, &*system)? } else { Tolls::default() };
    let mut plan = Stages {
        system,
        scheme,
        precision,
        stages,
        stores,
        in_place,
        adapts,
        looks_between,
        books,
        tolls,
        falls_back,
        is_stiff,
        // A review sees neither how a result was made nor what point sources have added to it.
        mends_in_place: !(is_stiff || estimates || looks_between) && problem.points.added_afterwards().is_empty(),
    };
    let mut sourced = BTreeSet::new();
    let mut programs = plan.programs(problem, guards_input, &mut sourced)?;
    let keeping = if problem.refinement.is_some() { Bookkeeping::None } else { keeping };
    plan.books = Books::new(problem, keeping, &plan.stages, &sourced, &mut plan.stores, &mut rotation);
    if plan.books.store.is_some() {
        programs = plan.programs(problem, guards_input, &mut sourced)?;
    }
    Ok(Recipe {
        stages: programs,
        rims: None,
        books: plan.books.clone(),
        stores: plan.stores.clone(),
        tolls: (plan.tolls.clone(), plan.paying().len().min(TOLLS.len())),
        state_stores: 1,
        rotation,
        guards_input,
        flexibility: Flexibility::Any,
        control: Control { is_driven, keeps_start: !in_place, ramps: is_stiff || estimates },
        forcing,
        retries: may_retry.then_some(plan),
    })
}

impl Stages {
    /// Each stage's program with the time that it reaches. The variables that have sources join `sourced`.
    fn programs(
        &self,
        problem: &Problem,
        guards_input: bool,
        sourced: &mut BTreeSet<usize>,
    ) -> Result<Vec<(Program, f64)>, Error> {
        let mut programs = Vec::new();
        for (number, stage) in self.stages.iter().enumerate() {
            let ledger = Ledger::default();
            let body =
                |trace: &Trace| self.trace(&Cell::new(problem, trace).hoisted(), number, None, guards_input, &ledger);
            let name = format!("stage{}", number + 1);
            programs.push((Program::trace_in(problem.mesh.dimensions(), &name, body)?, stage.reaches));
            sourced.extend(ledger.sourced());
        }
        Ok(programs)
    }

    /// With a `slack` for its implicit solve, the stage is taken again.
    fn trace(&self, cell: &Cell, number: usize, slack: Option<Expr>, guards_input: bool, ledger: &Ledger) {
        let (system, trace, count) = (&*self.system, cell.trace(), self.stages.len());
        let stage = &self.stages[number];
        let store_of = |which| match which {
            Earlier::Result(stage) => 1 + stage,
            Earlier::Known(stage) => 1 + count + stage,
        };
        let target = if self.in_place && number + 1 == count { 0 } else { number + 1 };
        let resumes = slack.is_some() && self.is_stiff;
        let (measures_speed, before) = (self.measures_speed(number), number.checked_sub(1));
        let is_read = |store| {
            [0, number].contains(&store)
                || measures_speed && self.is_stiff && before.map(|n| store_of(Earlier::Known(n))) == Some(store)
                || stage.carried.iter().any(|&(which, _)| store_of(which) == store)
                || resumes && store == target
                || resumes
                    && (0..number).any(|n| [Earlier::Result(n), Earlier::Known(n)].map(store_of).contains(&store))
        };
        let held: Vec<Vec<Expr>> = self
            .stores
            .iter()
            .enumerate()
            .map(|(n, store)| if is_read(n) { store.read(trace) } else { Vec::new() })
            .collect();

        let last = Side { cell: cell.clone(), state: self.stores[number].state(system, cell, held[number].clone()) };
        if number == 0 {
            cell.problem().track(cell, &last.state);
        }
        let is_troubled =
            slack.filter(|_| self.falls_back).map(|_| trace.inputs(TROUBLE, 1, Centring::Cell)[0].gt(0.0));
        let retry = slack.map(|slack| Retry { is_troubled, previous: held[target].clone(), slack });
        let update = Update {
            system,
            scheme: &self.scheme,
            precision: self.precision,
            stage,
            start: &held[0],
            last,
            retry,
            ledger,
            estimates: measures_speed,
        };
        let advanced = update.advance(&|which| held[store_of(which)].clone());

        let (after, store) = (cell.afterwards(), &self.stores[target]);
        let new = if store.primitive { system.to_primitive(&after, &advanced.conserved) } else { advanced.conserved };
        match is_read(target) {
            true => held[target].iter().zip(&new).for_each(|(&old, &new)| trace.overwrite(old, new)),
            false => store.write(trace, &new),
        }
        if self.is_stiff && number + 1 < count {
            self.stores[store_of(Earlier::Known(number))].write(trace, &advanced.known);
        }
        self.books.keep(cell, number, &self.stores, ledger);
        self.add_tolls(cell, number, ledger);
        if guards_input {
            return Held::stored(cell, &[(&self.stores[0], held[0].clone())]).watch(cell, false);
        }
        if let Some(own) = is_troubled.filter(|_| self.mends_in_place) {
            let beside = (0..cell.dimensions()).flat_map(|axis| [own.at(axis, -1), own.at(axis, 1)]);
            return trace.write_only_where(beside.fold(own, |any, own| any | own));
        }
        let least_rate = measures_speed.then(|| {
            let courant = cell.dt() * crossing_rate(system, &after, &store.state(system, &after, new.clone()));
            let old = &update.last.state.conserved;
            let between = self.looks_between.then(|| nonconvex::rate_between(system, cell, [old, &new])).flatten();
            let for_errors = rate_for_errors(system, &update.last, &advanced.estimates, &new, courant);
            for_errors.map(|rate| self.where_uncovered(cell, rate)).into_iter().chain(between).reduce(larger)
        });
        Held::stored(&after, &[(store, new)])
            .provided(advanced.has_converged)
            .with_least_rate(least_rate.flatten())
            .watch(&after, measures_speed);
    }

    /// A `rate`, or 0 under a finer level. The mean of its cells may lie off a stiff source's equilibrium after every
    /// step, and following that transient would make the run crawl for values that are replaced anyway.
    fn where_uncovered(&self, cell: &Cell, rate: Expr) -> Expr {
        match self.is_stiff && cell.problem().mesh.level().is_some() {
            true => cell.trace().inputs(UNCOVERED, 1, Centring::Cell)[0].gt(0.0).select(rate, 0.0),
            false => rate,
        }
    }

    fn measures_speed(&self, number: usize) -> bool {
        self.adapts && number + 1 == self.stages.len()
    }

    /// The stages that pay tolls, each with its share in the step.
    fn paying(&self) -> Vec<(usize, f64)> {
        let pays = |(_, share): &(usize, f64)| share.abs() > 1e-14 && self.tolls.width() > 0;
        shares(&self.stages).into_iter().enumerate().filter(pays).collect()
    }

    /// A stage never overwrites the sum that it adds to, so it can be taken again.
    fn add_tolls(&self, cell: &Cell, number: usize, ledger: &Ledger) {
        let paying = self.paying();
        let Some(place) = paying.iter().position(|&(stage, _)| stage == number) else { return };
        let (mut tolls, later) = (self.tolls.paid(cell, ledger, paying[place].1 * cell.dt()), paying.len() - place);
        if place > 0 {
            tolls = zipped(&cell.trace().inputs(TOLLS[later % 2], tolls.len(), Centring::Cell), &tolls, Expr::plus);
        }
        cell.trace().outputs(TOLLS[(later - 1) % 2], &tolls, Centring::Cell);
    }

    /// Marks the cells in which a stage's result is not admissible, and counts them.
    pub fn marking(&self, problem: &Problem, number: usize) -> Result<Program, Error> {
        Ok(Program::trace_in(problem.mesh.dimensions(), "mark_trouble", |trace| {
            let (cell, store) = (Cell::new(problem, trace).afterwards(), &self.stores[number + 1]);
            let mark = Held::stored(&cell, &[(store, store.read(trace))]).is_sound(&cell).select(0.0, 1.0);
            trace.output(TROUBLE, mark);
            trace.reduce("troubled", ReductionKind::Sum, mark);
        })?)
    }

    /// Guards a stage's result, and finds its crossing rate if the stage does.
    pub fn review(&self, problem: &Problem, number: usize) -> Result<Program, Error> {
        Ok(Program::trace_in(problem.mesh.dimensions(), "review", |trace| {
            let (cell, store) = (Cell::new(problem, trace).afterwards(), &self.stores[number + 1]);
            Held::stored(&cell, &[(store, store.read(trace))]).watch(&cell, self.measures_speed(number));
        })?)
    }

    /// A stage again, with first-order faces round the marked cells, and with its implicit solve taken further.
    /// Rounding can keep that from settling beside zero, so if it `is_lenient`, a change of a few epsilons passes.
    pub fn retry(&self, problem: &Problem, number: usize, is_lenient: bool) -> Result<Program, Error> {
        Ok(Program::trace_in(problem.mesh.dimensions(), &format!("retry{}", number + 1), |trace| {
            let cell = Cell::new(problem, trace);
            let slack = Param::new("slack", if is_lenient { 16.0 } else { 0.0 }).get::<Expr>() * cell.epsilon();
            self.trace(&cell, number, Some(slack), false, &Ledger::default());
        })?)
    }

    /// The largest Courant number at which a failure is worth mending. Beyond it, that would hide an unstable step.
    pub fn stable_courant(&self) -> f64 {
        if self.stages.len() > 2 { 1.4 } else { 1.0 }
    }
}

impl Traits {
    /// It is an error if the step size is beyond judging.
    fn of(problem: &Problem, system: &dyn System, adapts: bool) -> Result<Self, Error> {
        let (dimensions, mut traits) = (problem.mesh.dimensions(), Self::default());
        let terms = problem.on_state(system, |centre @ Side { cell, state }| {
            let (explicit, stiff) = (sources(system, centre).concat(), stiff_source(system, centre));
            traits.has_source = !explicit.is_empty() || stiff.is_some() || !problem.points.sources.is_empty();
            traits.is_stiff = stiff.is_some();
            traits.has_rules = !system.requirements(cell, state).is_empty();
            let fluxes = (0..dimensions).flat_map(|axis| system.flux(cell, state, axis));
            fluxes.chain(explicit).chain(stiff.unwrap_or_default()).collect()
        })?;
        traits.reads_neighbours = terms.field_footprints()[0].iter().any(|own| !own.is_pointwise());

        let refuse = |key, message| Err(problem.refusal(key, message));
        match traits {
            Self { reads_neighbours: true, is_stiff: true, .. } => refuse(
                "equations.stiff_source",
                "a stiff source is solved for cell by cell, so no flux or source beside it may read the variables in other \
                 cells; write diffusion as `viscous_flux`",
            ),
            Self { reads_neighbours: true, .. } if adapts => refuse(
                "time",
                "a flux or source reads the variables in other cells, as diffusion does, so wave speeds do not give a \
                 stable step; write diffusion as `viscous_flux`, or set `dt` in place of `cfl`",
            ),
            _ => Ok(traits),
        }
    }
}
