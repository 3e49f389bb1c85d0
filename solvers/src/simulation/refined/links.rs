//! The stores and the passes that tie a level to the one below, and that fill a new patch.

use std::ops::Range;

use patchflux_dsl::{Centring, Condition, Expr, Program, Real, ReductionKind, Trace};
use rustc_hash::FxHashMap;

use super::graphs::End;
use crate::cell::{COEFFICIENTS, Cell, TIME, zipped};
use crate::data::RASTERS;
use crate::equations::{State, System};
use crate::points::TRACKED;
use crate::schemes::{Children, Family, Tolls, crossing_rate};
use crate::simulation::blueprint::Blueprint;
use crate::simulation::engine::PARENT;
use crate::simulation::job::{Job, Pass, Subject};
use crate::simulation::kernels::{CHILDREN, Call, Cells, Shape};
use crate::simulation::parcels::Cargo;
use crate::simulation::tables::Role;
use crate::simulation::tracer::Tracer;
use crate::time::{CROSSING_RATE, Held, TOLLS, UNCOVERED};
use crate::{Error, Method, Problem};

/// The scalar that holds how far through its parent's step a program's result lies, from 0 to 1.
pub(in crate::simulation) const SHARE: &str = "parent_share";
/// The array that marks the cells to refine.
pub(super) const FLAGS: &str = "flags";

/// A window's state at the start and at the end of the parent's step, its coefficients and its tracked fields.
const START: &str = "window_start";
const END: &str = "window_end";
const GROUND: &str = "window_coefficients";
const TRACKS: &str = "window_tracked";
/// For each of a window's cells, the coefficients of all its children, as they were sampled.
const CHILD_GROUND: &str = "children_coefficients";
/// At the level's edge, the state of the coarse cell beyond, and by how much that has been overpaid.
const OUTER: &str = "outer";
const EXCESS: &str = "excess";
/// There too, what neither side could take.
pub(super) const LOST: &str = "lost";

/// Some passes that run together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Routine {
    /// The state's ghosts: from the same level, from the one below, and at the boundaries.
    Copies,
    Fringe,
    Boundaries,
    /// Fills the windows before and after the parent's step.
    BeforeParent,
    AfterParent,
    /// Takes the parent's tolls, and then from those a step's own.
    Charge,
    Deduct,
    /// Corrects the coarse cells along one axis, where those can take it.
    Reflux(usize),
    /// Shares what they cannot take with the children.
    GiveBack(usize),
    Return(usize),
    Restrict,
    Flag,
    /// Marks the cells that no finer level covers.
    MarkUncovered,
    /// Leaves the tracked fields to the parent.
    Bequeath,
    Migrate,
    /// The coefficients of the patches that have arrived.
    Furnish,
    /// The bed or the medium in all ghosts, which differs beyond the level's edge.
    Embank,
    /// The state of new patches, from the formulas or from the parent.
    Initial,
    Prolong,
}

#[derive(Default)]
pub(in crate::simulation) struct Link {
    pub(super) routines: FxHashMap<Routine, Vec<Pass>>,
    tolls: Tolls,
    /// Whether the criterion reads the time, so that no wave speed bounds how fast it moves.
    pub(super) reads_time: bool,
    /// Whether a restriction reads the parent's own values.
    pub(super) reads_parent: bool,
    /// The stores that the next step does not make again.
    pub lasting: Vec<usize>,
}

impl Problem {
    /// Whether it is water over a bed, which each level samples for itself.
    pub(crate) fn has_bed(&self) -> bool {
        self.method.water().is_some() && self.coefficients.iter().any(|(name, _)| name == "bed")
    }
}

impl Link {
    /// The stores of a level of `problem`: each a name, its fields and its shape.
    pub fn stores(problem: &Problem, tolls: &Tolls, toll_stores: usize) -> Vec<(&'static str, usize, Shape)> {
        let (dimensions, variables, coefficients) =
            (problem.mesh.dimensions(), problem.evolved_names().len(), problem.coefficients.len());
        let (children, tolls) = (1 << dimensions, dimensions * tolls.width());
        let mut stores = vec![(FLAGS, 1, Shape::Bare), (UNCOVERED, problem.analysis().is_stiff.into(), Shape::Bare)];
        stores.extend(TOLLS[..toll_stores].iter().map(|&name| (name, tolls, Shape::Bare)));
        let windows = [
            (START, variables, Shape::Window),
            (END, variables, Shape::Window),
            (GROUND, coefficients, Shape::Window),
            (CHILD_GROUND, children * coefficients, Shape::Window),
            (TRACKS, problem.points.trackers.len(), Shape::Window),
            (OUTER, variables, Shape::BareWindow),
            (LOST, variables, Shape::BareWindow),
            (EXCESS, tolls, Shape::BareWindow),
        ];
        stores.extend(windows.into_iter().filter(|_| problem.mesh.level() > Some(0)));
        stores
    }
}

fn pass(jobs: Vec<Job>) -> Pass {
    Pass { jobs, span: [0.0; 2] }
}

/// Each job after the one before.
fn in_turn(jobs: impl IntoIterator<Item = Job>) -> Vec<Pass> {
    jobs.into_iter().map(|job| pass(vec![job])).collect()
}

fn overwrite(trace: &Trace, old: &[Expr], new: &[Expr]) {
    old.iter().zip(new).for_each(|(&old, &new)| trace.overwrite(old, new));
}

impl Tracer<'_> {
    fn read(&self, trace: &Trace, name: &str) -> Vec<Expr> {
        Some(&self.stores[self.store_of(name)])
            .filter(|own| !own.variables.is_empty())
            .map_or(Vec::new(), |own| own.read(trace))
    }

    fn system(&self) -> &dyn System {
        let Method::FiniteVolume(system, _) = &self.problem.method else { unreachable!("a stencil is not refined") };
        &**system
    }

    fn has_medium(&self) -> Result<bool, Error> {
        self.problem.has_medium(self.system())
    }

    /// The program that `body` makes of a window's cell and its children.
    fn on_family(&self, name: &str, body: impl FnOnce(&Trace, &Family)) -> Result<Program, Error> {
        let coarse = self.problem.on_level(self.problem.mesh.level().unwrap_or(1) - 1);
        Ok(Program::trace_in(coarse.mesh.dimensions(), name, |trace| {
            let cell =
                Cell::without_coefficients(&coarse, trace).afterwards().with_coefficients(self.read(trace, GROUND));
            body(trace, &Family::new(self.system(), cell, &self.read(trace, CHILD_GROUND)));
        })?)
    }

    /// The fields that a `store` of this level has in each child.
    fn children(&self, trace: &Trace, store: usize) -> Children {
        let fields = self.stores[store].variables.len();
        let all = trace.inputs(CHILDREN, fields << self.problem.mesh.dimensions(), Centring::Cell);
        all.chunks(fields).map(Vec::from).collect()
    }

    /// Marks the cells to refine, if the problem has a criterion.
    pub fn flagging(&self) -> Result<Option<Program>, Error> {
        let criterion = self.problem.refinement.as_ref().and_then(|own| own.criterion.as_ref());
        let program = |criterion: &crate::refinement::Criterion| {
            self.on_state_for("flag", "refine.where", 1, |cell, state| {
                cell.trace().output(FLAGS, criterion(cell, state).select(1.0, 0.0));
            })
        };
        criterion.map(program).transpose()
    }
}

impl Blueprint {
    fn end(&self, store: usize) -> End {
        (store, self.kernels.layout_of(&self.stores[store % PARENT]))
    }

    fn on_role(&mut self, tracer: &Tracer, program: Program, role: Role) -> Result<Job, Error> {
        self.with_children(tracer, program, 0, role)
    }

    /// The same for a program whose children are those of another `store` than the state.
    fn with_children(&mut self, tracer: &Tracer, program: Program, store: usize, role: Role) -> Result<Job, Error> {
        let cells = match (role, self.fringe_column()) {
            (Role::Patches | Role::Created, _) => Cells::Interior,
            (Role::UnderFringe(true) | Role::Edge(0), Some(column)) => Cells::Within(column),
            _ => Cells::Any,
        };
        let store_of = |name: &str| if name == CHILDREN { store } else { tracer.store_of(name) };
        Ok(Job::of(self.kernels.program(program, cells, store_of)?, role))
    }

    /// The jobs in which `program` writes the fringe of a `store`.
    fn on_fringe(&mut self, tracer: &Tracer, program: Program, store: usize) -> Result<Vec<Job>, Error> {
        let shapes = [false].into_iter().chain(self.fringe_column().map(|_| true));
        shapes
            .map(|is_column| self.with_children(tracer, program.clone(), store, Role::UnderFringe(is_column)))
            .collect()
    }

    /// Copies some `fields`, or all, from one store to another, on this rank or between ranks.
    fn moving(&mut self, [from, to]: [usize; 2], fields: Option<Range<usize>>, role: Role) -> Job {
        let fields = fields.unwrap_or(0..self.stores[to % PARENT].variables.len());
        let is_narrow = matches!(role, Role::EdgeFromParent(0) | Role::FromOuter(0) | Role::ToOuter(0));
        let call = self.kernels.transfer([from, to].map(|store| self.end(store)), fields.clone(), is_narrow);
        Job { cargo: Some(Cargo { fields, ..Cargo::default() }), ..Job::of(call, role) }
    }

    /// The jobs that give the fringe of `store`, which stands for the store `meaning`, the parent's state.
    pub(in crate::simulation) fn fringing(
        &mut self,
        tracer: &Tracer,
        [store, meaning]: [usize; 2],
    ) -> Result<Vec<Job>, Error> {
        self.on_fringe(tracer, self.prolongation(tracer, meaning, false)?, store)
    }

    /// Gives children their parent's state, as the store `meaning` holds it: in a patch that `is_new`, or in ghosts.
    fn prolongation(&self, tracer: &Tracer, meaning: usize, is_new: bool) -> Result<Program, Error> {
        let has_medium = tracer.has_medium()?;
        tracer.on_family("prolong", |trace, family| {
            let (share, system, has_bed) = (trace.scalar(SHARE), family.system, tracer.problem.has_bed());
            let between = |start: Expr, end: Expr| share.gt(0.0).select(start + share * (end - start), start);
            let parent = zipped(&tracer.read(trace, START), &tracer.read(trace, END), between);
            let family = if is_new { family } else { &family.as_ghosts(&parent) };
            let stored = |(cell, own): (&Cell, Vec<Expr>)| match self.stores[meaning].primitive {
                true => State::of_conserved(system, cell, own).primitive,
                false => own,
            };
            let children: Children = family.children.iter().zip(family.prolonged(&parent)).map(stored).collect();
            if (has_bed || has_medium) && is_new {
                let initial = tracer.children(trace, 0);
                let new = match has_bed {
                    true => family.with_hollows_filled(&children, &initial),
                    false => family.in_own_media(&children, &parent, &initial),
                };
                overwrite(trace, &initial.concat(), &new.concat());
            } else {
                trace.outputs(CHILDREN, &children.concat(), Centring::Cell);
            }
            // A wave that comes in may be faster than any on this level.
            if tracer.adapts {
                let rate = crossing_rate(system, &family.parent, &State::of_conserved(system, &family.parent, parent));
                trace.reduce(CROSSING_RATE, ReductionKind::Maximum, 2.0 * rate);
            }
        })
    }

    /// Pays the coarse cells across `axis` all that they are owed, or with `gives_back` what they can take.
    fn refluxing(&mut self, tracer: &Tracer, axis: usize, gives_back: bool) -> Result<Job, Error> {
        let tolls = &self.link.tolls;
        let program = tracer.on_family(if gives_back { "give_back" } else { "reflux" }, |trace, family| {
            let (cell, all) = (family.outer_cell(axis), tracer.read(trace, EXCESS));
            let (outer, excess) = (
                State::of_conserved(family.system, &cell, tracer.read(trace, OUTER)),
                &all[axis * tolls.width()..][..tolls.width()],
            );
            let owed = tolls.owed(family.system, &cell, &outer, excess, axis);
            let chosen = |mask: patchflux_dsl::Mask, new: &[Expr], old: &[Expr]| {
                overwrite(trace, old, &zipped(new, old, |new, old| mask.select(new, old)));
            };
            if gives_back {
                let (children, is_open) =
                    (tracer.children(trace, 0), excess.iter().map(|own| own.abs()).sum::<Expr>().gt(0.0));
                let settled = family.shared(&cell, &outer, &owed, &children);
                chosen(is_open, &settled.outer, &outer.conserved);
                chosen(is_open, &settled.children.concat(), &children.concat());
                let lost: Vec<Expr> = settled.left.iter().map(|&left| is_open.select(left, 0.0)).collect();
                trace.outputs(LOST, &lost, Centring::Cell);
                trace.reduce("lost", ReductionKind::Maximum, lost.iter().map(|own| own.abs()).sum::<Expr>());
            } else {
                let (paid, holds) = family.paid(&cell, &outer, &owed, 1.0);
                chosen(holds, &paid, &outer.conserved);
                chosen(holds, &vec![0.0.into(); excess.len()], excess);
                trace.reduce("unpaid", ReductionKind::Maximum, holds.select(0.0, 1.0));
            }
        })?;
        self.on_role(tracer, program, Role::Edge(axis))
    }

    /// Few runs need it, so it is compiled only then.
    pub(super) fn plan_giving_back(&mut self, tracer: &Tracer, axis: usize) -> Result<(), Error> {
        let job = self.refluxing(tracer, axis, true)?;
        self.link.routines.insert(Routine::GiveBack(axis), in_turn([job]));
        Ok(())
    }

    /// Plans all that a level does beside its stages.
    pub(in crate::simulation) fn plan_link(
        &mut self,
        tracer: &Tracer,
        initial: Program,
        tolls: Tolls,
    ) -> Result<(), Error> {
        let (problem, coefficients, tracked) = (tracer.problem, self.coefficient_store(), tracer.store_of(TRACKED));
        let (has_coefficients, trackers) = (!problem.coefficients.is_empty(), problem.points.trackers.len());
        let lasts = |&store: &usize| [COEFFICIENTS, TRACKED, GROUND, CHILD_GROUND].contains(&&*self.stores[store].name);
        let lasting = (0..coefficients).chain((0..self.stores.len()).filter(lasts)).collect();
        let reads_parent = problem.has_bed() || tracer.has_medium()?;
        self.link = Link { tolls, lasting, reads_parent, ..Link::default() };

        let (mut routines, mut furnish) = (FxHashMap::default(), Vec::new());
        routines.insert(Routine::Copies, vec![pass(self.level_copies(problem, 0, 0))]);
        routines.insert(Routine::Boundaries, in_turn(self.level_boundaries(tracer, 0, 0)?));
        if let Some(program) = tracer.flagging()? {
            self.link.reads_time = program.reads_scalar(TIME);
            routines.insert(Routine::Flag, in_turn([self.on_role(tracer, program, Role::Patches)?]));
        }
        if problem.analysis().is_stiff {
            let mut mark = |value: f64, role: Role| {
                let write = |trace: &Trace| trace.outputs(UNCOVERED, &[value.into()], Centring::Cell);
                self.on_role(tracer, Program::trace_in(problem.mesh.dimensions(), "mark_uncovered", write)?, role)
            };
            routines.insert(Routine::MarkUncovered, in_turn([mark(0.0, Role::Patches)?, mark(1.0, Role::Uncovered)?]));
        }
        let reads_other_cells = |program: &Program| {
            let mut arrays = program.arrays.iter().zip(program.field_footprints());
            arrays.any(|(array, fields)| array.name == RASTERS && fields.iter().any(|own| !own.is_pointwise()))
        };
        if reads_other_cells(&initial) || reads_other_cells(&tracer.coefficients()?) {
            return Err(problem.refusal("refine", "on a refined mesh, no formula can read a data file at other cells"));
        }
        if has_coefficients {
            furnish.push(Job {
                subject: Subject::Coefficients,
                ..self.on_role(tracer, tracer.coefficients()?, Role::Arrived)?
            });
            furnish.extend(self.level_boundaries(tracer, coefficients, coefficients)?);
        }
        let subject = Subject::Given(problem.initial.clone(), "initial".into());
        let mut start = vec![Job { subject, ..self.on_role(tracer, initial, Role::Created)? }];
        start.extend((trackers > 0).then(|| Job::of(self.kernels.fill(tracked, trackers, f64::NAN), Role::Created)));
        routines.insert(Routine::Initial, in_turn(start));
        routines.insert(Routine::Furnish, in_turn(furnish));
        self.link.routines = routines;
        if problem.mesh.level() > Some(0) { self.plan_windows(tracer) } else { Ok(()) }
    }

    fn plan_windows(&mut self, tracer: &Tracer) -> Result<(), Error> {
        let (problem, coefficients, width) = (tracer.problem, self.coefficient_store(), self.link.tolls.width());
        let [start, end, ground, tracks, outer, excess, tracked] =
            [START, END, GROUND, TRACKS, OUTER, EXCESS, TRACKED].map(|name| tracer.store_of(name));
        let mut routines = std::mem::take(&mut self.link.routines);
        let mut add = |routine: Routine, passes: Vec<Pass>| routines.entry(routine).or_default().extend(passes);

        add(Routine::Fringe, in_turn(self.fringing(tracer, [0, 0])?));
        add(Routine::BeforeParent, in_turn([self.moving([PARENT, start], None, Role::FromParent)]));
        add(Routine::AfterParent, in_turn([self.moving([PARENT, end], None, Role::FromParent)]));
        let mut charges = Vec::new();
        for axis in (0..problem.mesh.dimensions()).filter(|_| width > 0) {
            let (tolls, fields) = (tracer.store_of(TOLLS[0]), axis * width..(axis + 1) * width);
            charges.push(self.moving([PARENT + tolls, excess], Some(fields.clone()), Role::EdgeFromParent(axis)));
            let deduct: Call = self.kernels.deduct([tolls, excess].map(|store| self.end(store)), fields, axis);
            add(Routine::Deduct, in_turn([Job::of(deduct, Role::Edge(axis))]));
            let fetch = self.moving([PARENT, outer], None, Role::FromOuter(axis));
            add(Routine::Reflux(axis), in_turn([fetch, self.refluxing(tracer, axis, false)?]));
            add(Routine::Return(axis), in_turn([self.moving([outer, PARENT], None, Role::ToOuter(axis))]));
        }
        add(Routine::Charge, (width > 0).then(|| pass(charges)).into_iter().collect());
        let restrict = tracer.on_family("restrict", |trace, family| {
            let old = tracer.read(trace, END);
            overwrite(trace, &old, &family.restricted(&tracer.children(trace, 0), &old));
        })?;
        let restrict = self.on_role(tracer, restrict, Role::Windows)?;
        add(Routine::Restrict, in_turn([restrict, self.moving([end, PARENT], None, Role::ToParent)]));

        if !problem.coefficients.is_empty() {
            let copy = self.moving([PARENT + coefficients, ground], None, Role::ArrivedFromParent);
            let keep = Program::trace_in(problem.mesh.dimensions(), "keep_coefficients", |trace| {
                trace.outputs(CHILD_GROUND, &tracer.children(trace, coefficients).concat(), Centring::Cell);
            })?;
            add(Routine::Furnish, in_turn([copy, self.with_children(tracer, keep, coefficients, Role::UnderArrived)?]));
        }
        let has_medium = tracer.has_medium()?;
        if problem.has_bed() || has_medium {
            let embanked = tracer.on_family("embank", |trace, family| {
                let children = family.as_ghosts(&tracer.read(trace, START)).children;
                let all: Vec<Expr> = children.iter().flat_map(|child| child.coefficients().to_vec()).collect();
                trace.outputs(CHILDREN, &all, Centring::Cell);
            })?;
            add(Routine::Embank, vec![pass(self.level_copies(problem, coefficients, coefficients))]);
            add(Routine::Embank, in_turn(self.on_fringe(tracer, embanked, coefficients)?));
            add(Routine::Embank, in_turn(self.level_boundaries(tracer, coefficients, coefficients)?));
        }
        if has_medium {
            let initial = tracer.trace("initial", "initial", |trace| {
                let cell = Cell::new(problem, trace).with_time(0.0.into()).with_rasters();
                self.stores[0].write(trace, &Held::given(&problem.initial, &cell).values_for(&self.stores[0]));
            })?;
            add(Routine::Prolong, in_turn([self.on_role(tracer, initial, Role::Created)?]));
        }
        add(Routine::Prolong, in_turn([self.moving([PARENT, start], None, Role::ArrivedFromParent)]));
        add(
            Routine::Prolong,
            in_turn([self.on_role(tracer, self.prolongation(tracer, 0, true)?, Role::UnderCreated)?]),
        );
        let mut migrating = vec![0];
        if !problem.points.trackers.is_empty() {
            let names = problem.tracked_names();
            let inherit = tracer.on_family("inherit", |trace, family| {
                let inherited = family.inherited(&names, &tracer.read(trace, TRACKS), &tracer.read(trace, START));
                trace.outputs(CHILDREN, &inherited.concat(), Centring::Cell);
            })?;
            let pool = tracer.on_family("pool", |trace, family| {
                trace.outputs(TRACKS, &family.pooled(&names, &tracer.children(trace, tracked)), Centring::Cell);
            })?;
            let up = [
                self.moving([PARENT + tracked, tracks], None, Role::ArrivedFromParent),
                self.with_children(tracer, inherit, tracked, Role::UnderCreated)?,
            ];
            let down = [
                self.with_children(tracer, pool, tracked, Role::Windows)?,
                self.moving([tracks, PARENT + tracked], None, Role::ToParent),
            ];
            add(Routine::Prolong, in_turn(up));
            add(Routine::Bequeath, in_turn(down));
            migrating.push(tracked);
        }
        // No patch moves within a rank, so these need no kernel of their own.
        let idle = self.moving([PARENT, start], None, Role::Migrated);
        let migration = |store: usize| Job {
            call: Call { stores: vec![store], ..idle.call.clone() },
            cargo: Some(Cargo { fields: 0..self.stores[store].variables.len(), ..Cargo::default() }),
            ..idle.clone()
        };
        add(Routine::Migrate, vec![pass(migrating.into_iter().map(migration).collect())]);
        self.link.routines = routines;
        Ok(())
    }
}
