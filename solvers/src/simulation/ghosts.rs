//! The jobs that fill a store's ghosts.

use std::array::from_fn;

use patchflux_dsl::{AXIS_NAMES, Expr, Footprint, Program, ReductionKind, reject};
use patchflux_sdfg::graph::{NARROW_CELLS, Record};

use super::blueprint::Blueprint;
use super::job::{Job, Subject};
use super::kernels::Cells;
use super::parcels::Cargo;
use super::tables::{Role, Tables};
use super::tracer::Tracer;
use crate::cell::{COEFFICIENTS, Cell, NEXT_TIME, STEP, complete};
use crate::equations::State;
use crate::mesh::{Exchange, Moves, Side, Sides};
use crate::symmetry::negated;
use crate::time::{CROSSING_RATE, Held, Store};
use crate::{Boundary, Error, Method, Problem};

/// The case-file key that set one side's boundary.
fn key(problem: &Problem, axis: usize, side: usize, kind: &str) -> String {
    let keys = [format!("{}_{}", AXIS_NAMES[axis], ["lower", "upper"][side]), AXIS_NAMES[axis].into(), "all".into()]
        .map(|key| format!("boundary.{key}"));
    format!("{}.{kind}", keys.iter().find(|key| problem.places.contains_key(*key)).unwrap_or(&keys[0]))
}

fn sides(problem: &Problem, evolves: bool) -> Sides {
    from_fn(|axis| {
        problem.boundaries[axis].each_ref().map(|boundary| match boundary {
            Boundary::Periodic => Side::Wrap,
            Boundary::Wall | Boundary::Mirror(_) | Boundary::Absorbing(_) | Boundary::Incoming { .. } => Side::Mirror,
            Boundary::Value(_) if evolves => Side::Given,
            Boundary::Value(_) | Boundary::Outflow => Side::Repeat,
        })
    })
}

/// Each axis with each of its sides.
fn all_sides(problem: &Problem) -> impl Iterator<Item = (usize, usize)> + use<> {
    (0..problem.mesh.dimensions()).flat_map(|axis| [(axis, 0), (axis, 1)])
}

/// How many reflections lie between the domain and a ghost that is `depth` cells beyond one side. There are several
/// where the domain is thinner than that, and lies between two mirrors.
fn reflections(problem: &Problem, axis: usize, side: usize, depth: i32) -> usize {
    let is_mirror = |side: usize| sides(problem, true)[axis][side] == Side::Mirror;
    let count = (depth.max(1) as usize).div_ceil(problem.mesh.cells()[axis]);
    if is_mirror(side) && is_mirror(1 - side) { count } else { 1 }
}

/// Those of `ghosts` that hold a mirror image beyond one side. If a `count` is given, it is that of their reflections.
fn images<'a>(
    problem: &Problem,
    ghosts: impl IntoIterator<Item = &'a Record>,
    axis: usize,
    side: usize,
    count: Option<usize>,
) -> Vec<Record> {
    let is_image = |ghosts: &&Record| {
        let first = ghosts.origin[axis] + ghosts.lower[axis];
        let depth = [-first, first + 1 - problem.mesh.cells()[axis] as i32][side];
        let is_flipped = ghosts.flips >> axis & 1 == 1;
        depth > 0
            && count.map_or(is_flipped, |count| {
                reflections(problem, axis, side, depth) == count && is_flipped == (count % 2 == 1)
            })
    };
    ghosts.into_iter().filter(is_image).copied().collect()
}

impl Blueprint {
    fn exchange(&self, problem: &Problem, evolves: bool, footprint: Footprint) -> Result<Exchange, Error> {
        self.cover.exchange(sides(problem, evolves), footprint).map_err(|axis| {
            let (name, cells, reach) = (AXIS_NAMES[axis], problem.mesh.cells()[axis], footprint.reach.radius()[axis]);
            let message =
                format!("a wall that faces a `value` boundary needs {reach} cells in {name}, but there are {cells}");
            problem.refusal("domain.cells", message)
        })
    }

    /// The copies in boxes that are narrow along the rows, and the others. A device's threads take boxes of any shape alike.
    fn by_width(&self, Moves { local, remote }: Moves) -> [Moves; 2] {
        let (narrow, local): (Vec<_>, _) = local
            .into_iter()
            .partition(|own| own.extent(self.kernels.turn.0) <= NARROW_CELLS && !self.kernels.is_on_device);
        [narrow.into(), Moves { local, remote }]
    }

    /// The jobs that give `store`'s buffer the ghosts that the store `meaning` needs.
    pub(super) fn ghost_jobs(
        &mut self,
        tracer: &Tracer,
        store: usize,
        meaning: usize,
        footprint: Footprint,
    ) -> Result<Vec<Job>, Error> {
        let (problem, evolves) = (tracer.problem, meaning < self.coefficient_store());
        if footprint.is_pointwise() {
            return Ok(Vec::new());
        }
        if self.is_refined() {
            return self.level_ghosts(tracer, store, meaning);
        }
        let (Exchange { given, copies, .. }, is_shared) =
            (self.exchange(problem, evolves, footprint)?, self.is_divided());

        // The given ghosts come first, then the copies, and then what turns a wall's copy into another image.
        let (mut jobs, mut turned) = (Vec::new(), Vec::new());
        for (axis, side) in all_sides(problem).filter(|_| evolves) {
            let given = &given[axis][side];
            if is_shared || !given.is_empty() {
                let job = self.given_job(tracer, [store, meaning], axis, side)?;
                jobs.extend(job.map(|job| Job { boxes: given[..].into(), ..job }));
            }
            let reach = [-footprint.reach.lower[axis], footprint.reach.upper[axis]][side];
            for count in 1..=reflections(problem, axis, side, reach) {
                let near = images(problem, &copies.local, axis, side, Some(count));
                if let Some(job) = (is_shared || !near.is_empty())
                    .then(|| self.image_job(tracer, [store, meaning], axis, side, count))
                    .transpose()?
                    .flatten()
                {
                    let far = images(problem, copies.remote.received.values().flatten(), axis, side, Some(count));
                    turned.extend(is_shared.then(|| Job { boxes: far.into(), is_late: true, ..job.clone() }));
                    turned.push(Job { boxes: near.into(), ..job });
                }
            }
        }
        for (Moves { local, remote }, is_narrow) in self.by_width(copies).into_iter().zip([true, false]) {
            if is_shared || !local.is_empty() {
                let flips = local.iter().chain(remote.received.values().flatten()).any(|record| record.flips != 0);
                let mut job = self.copy_job(problem, [store, meaning], evolves && flips, is_narrow);
                job.cargo.iter_mut().for_each(|cargo| cargo.remote = remote.clone().into());
                jobs.push(Job { boxes: local.into(), ..job });
            }
        }
        Ok([jobs, turned].concat())
    }

    /// Puts the ghosts of a refined level in `tables`, and gives those that come from the level below.
    pub(super) fn set_ghosts(&self, problem: &Problem, tables: &mut Tables) -> Result<Vec<Record>, Error> {
        let Exchange { given, copies, coarse, mirrors } = self.exchange(problem, true, self.footprints[0])?;
        for (moves, is_narrow) in self.by_width(copies).into_iter().zip([true, false]) {
            tables.set(Role::Copies(is_narrow), moves);
        }
        for (axis, side) in all_sides(problem) {
            tables.set(Role::Given(axis, side), given[axis][side].clone());
            tables.set(Role::Images(axis, side), images(problem, &mirrors, axis, side, None));
        }
        let is_alike = sides(problem, true) == sides(problem, false);
        let others =
            if is_alike { mirrors.clone() } else { self.exchange(problem, false, self.footprints[0])?.mirrors };
        tables.set(Role::Mirrors(false), others);
        tables.set(Role::Mirrors(true), mirrors);
        Ok(coarse)
    }

    /// On a refined mesh the copies come first, then the level below, and then the boundaries, which may read both.
    fn level_ghosts(&mut self, tracer: &Tracer, store: usize, meaning: usize) -> Result<Vec<Job>, Error> {
        let mut late = match (tracer.problem.mesh.level() > Some(0), meaning < self.coefficient_store()) {
            (false, _) => Vec::new(),
            (true, true) => self.fringing(tracer, [store, meaning])?,
            (true, false) => {
                vec![Job::of(self.kernels.fill(store, self.stores[store].variables.len(), 0.0), Role::Fringe)]
            }
        };
        late.extend(self.level_boundaries(tracer, store, meaning)?);
        let copies = self.level_copies(tracer.problem, store, meaning);
        Ok(copies.into_iter().chain(late.into_iter().map(|job| Job { is_late: true, ..job })).collect())
    }

    pub(super) fn level_copies(&mut self, problem: &Problem, store: usize, meaning: usize) -> Vec<Job> {
        let widths = [true, false].into_iter().skip(self.kernels.is_on_device.into());
        let job = |is_narrow| Job {
            role: Some(Role::Copies(is_narrow)),
            ..self.copy_job(problem, [store, meaning], false, is_narrow)
        };
        widths.map(job).collect()
    }

    pub(super) fn level_boundaries(
        &mut self,
        tracer: &Tracer,
        store: usize,
        meaning: usize,
    ) -> Result<Vec<Job>, Error> {
        let (problem, evolves, mut jobs, mut turned) =
            (tracer.problem, meaning < self.coefficient_store(), Vec::new(), Vec::new());
        for (axis, side) in all_sides(problem).filter(|_| evolves) {
            let given = self.given_job(tracer, [store, meaning], axis, side)?;
            jobs.extend(given.map(|job| Job { role: Some(Role::Given(axis, side)), is_constant: false, ..job }));
            let image = self.image_job(tracer, [store, meaning], axis, side, 1)?;
            turned.extend(image.map(|job| Job { role: Some(Role::Images(axis, side)), ..job }));
        }
        if all_sides(problem)
            .any(|(axis, side)| matches!(sides(problem, evolves)[axis][side], Side::Mirror | Side::Repeat))
        {
            jobs.push(Job::of(self.copy_job(problem, [store, meaning], evolves, false).call, Role::Mirrors(evolves)));
        }
        Ok([jobs, turned].concat())
    }

    /// This and the next two have no boxes yet.
    fn copy_job(&mut self, problem: &Problem, [store, meaning]: [usize; 2], flips: bool, is_narrow: bool) -> Job {
        let Store { variables, primitive, .. } = &self.stores[meaning];
        let all = if flips { problem.odd_axes_of(*primitive) } else { Vec::new() };
        let odd_axes: Vec<u8> = variables.iter().map(|&variable| all.get(variable).copied().unwrap_or(0)).collect();
        let call = self.kernels.copy(store, &odd_axes, is_narrow);
        Job { cargo: Some(Cargo { fields: 0..odd_axes.len(), odd_axes, ..Cargo::default() }), ..Job::new(call, []) }
    }

    fn given_job(
        &mut self,
        tracer: &Tracer,
        [store, meaning]: [usize; 2],
        axis: usize,
        side: usize,
    ) -> Result<Option<Job>, Error> {
        let Boundary::Value(formulas) = &tracer.problem.boundaries[axis][side] else { return Ok(None) };
        let key = key(tracer.problem, axis, side, "value");
        let program = tracer.given("boundary", formulas, &key, &[meaning])?;
        let is_constant = !program.reads_scalar(NEXT_TIME) && !program.reads_scalar(STEP);
        let job = self.boundary_job(tracer, program, store, &key)?;
        Ok(Some(Job { subject: Subject::Given(formulas.clone(), key), is_constant, ..job }))
    }

    fn image_job(
        &mut self,
        tracer: &Tracer,
        [store, meaning]: [usize; 2],
        axis: usize,
        side: usize,
        reflections: usize,
    ) -> Result<Option<Job>, Error> {
        let (problem, meaning) = (tracer.problem, &tracer.stores[meaning]);
        let mut passed = (0..reflections).map(|number| (side + number) % 2);
        let Some(own) = passed.find(|&own| problem.image(axis, own).is_some()) else { return Ok(None) };
        let is_incoming = matches!(problem.boundaries[axis][own], Boundary::Incoming { .. });
        let key = key(problem, axis, own, if is_incoming { "incoming" } else { "mirror" });
        let program = tracer.trace("mirror", &key, |trace| {
            let cell = Cell::new(problem, trace).afterwards();
            let new = reflect(&cell, meaning, axis, side, reflections);
            // The wave may be faster than any inside.
            if tracer.adapts {
                let rate = Held::stored(&cell, &[(meaning, new)]).rate(&cell);
                rate.into_iter().for_each(|rate| trace.reduce(CROSSING_RATE, ReductionKind::Maximum, rate));
            }
        })?;
        self.boundary_job(tracer, program, store, &key).map(Some)
    }

    fn boundary_job(&mut self, tracer: &Tracer, program: Program, store: usize, key: &str) -> Result<Job, Error> {
        if program.ghost_width() != [0; 3] {
            return Err(tracer.problem.refusal(key, "a boundary's value cannot read coefficients at other cells"));
        }
        let store_of = |name: &str| if name == COEFFICIENTS { tracer.store_of(name) } else { store };
        Ok(Job::new(self.kernels.program(program, Cells::Any, store_of)?, []))
    }
}

/// The primitive variables of a ghost beyond one `side`, which is so many `reflections` away from the state `inside`.
fn image(cell: &Cell, inside: &State, axis: usize, side: usize, reflections: usize) -> Vec<Expr> {
    let (problem, mut state) = (cell.problem(), inside.clone());
    if reflections > 1 {
        // The ghost is the image of another one, which lies beyond the opposite side.
        let (mut position, mesh) = (cell.positions(), &problem.mesh);
        position[axis] = 2.0 * [mesh.lower(), mesh.upper()][side][axis] - position[axis];
        let primitive = image(&cell.with_position(position), inside, axis, 1 - side, reflections - 1);
        state = match &problem.method {
            Method::FiniteVolume(system, _) => State::of_primitive(&**system, cell, primitive),
            Method::Stencil(_) => State::of_fields(primitive),
        };
    }
    match problem.image(axis, side) {
        Some(image) => complete("boundary's state", image(cell, &state), state.primitive.len()),
        None => negated(&state.primitive, &problem.odd_primitives(axis)),
    }
}

/// Overwrites ghosts that hold a wall's image across `axis` with their own [`image`], and gives that.
fn reflect(cell: &Cell, store: &Store, axis: usize, side: usize, reflections: usize) -> Vec<Expr> {
    let (problem, held) = (cell.problem(), store.read(cell.trace()));
    let odd_axes = problem.odd_axes_of(store.primitive);
    let with_others_at = |stand_in: f64| {
        let mut inside = vec![Expr::from(stand_in); odd_axes.len()];
        for (&variable, &value) in store.variables.iter().zip(&held) {
            let is_negated = odd_axes[variable] >> axis & 1 == 1 && reflections % 2 == 1;
            inside[variable] = if is_negated { -value } else { value };
        }
        let image = |state: State| image(cell, &state, axis, side, reflections);
        match &problem.method {
            Method::FiniteVolume(system, _) if store.primitive => image(store.state(&**system, cell, inside)),
            Method::FiniteVolume(system, _) => system.to_conserved(cell, &image(store.state(&**system, cell, inside))),
            Method::Stencil(_) => image(State::of_fields(inside)),
        }
    };
    let [new, otherwise] = [0.0, 1.0].map(with_others_at);
    for (&variable, &old) in store.variables.iter().zip(&held) {
        if !new[variable].is(otherwise[variable]) {
            reject("a stencil's mirror boundary can read only the fields whose neighbours the update reads");
        }
        cell.trace().overwrite(old, new[variable]);
    }
    new
}
