//! The jobs that fill a store's ghosts.

use std::array::from_fn;

use patchflux_dsl::{AXIS_NAMES, Expr, Footprint, Program, ReductionKind, reject};
use patchflux_sdfg::graph::Record;

use super::blueprint::{Blueprint, Job, Subject, Tracer};
use super::kernels::Cells;
use crate::cell::{COEFFICIENTS, Cell, NEXT_TIME, STEP, complete};
use crate::equations::State;
use crate::mesh::{Exchange, Side};
use crate::time::{CROSSING_RATE, Held, Store};
use crate::{Boundary, Error, Method, Problem, StateFormulas};

/// The case-file key that set one side's boundary.
fn key(problem: &Problem, axis: usize, side: usize, kind: &str) -> String {
    let keys = [format!("{}_{}", AXIS_NAMES[axis], ["lower", "upper"][side]), AXIS_NAMES[axis].into(), "all".into()]
        .map(|key| format!("boundary.{key}"));
    format!("{}.{kind}", keys.iter().find(|key| problem.places.contains_key(*key)).unwrap_or(&keys[0]))
}

impl Blueprint {
    /// The jobs that give `store`'s buffer the ghosts that the store `meaning` needs.
    pub(super) fn ghost_jobs(
        &mut self,
        tracer: &Tracer,
        store: usize,
        meaning: usize,
        footprint: Footprint,
    ) -> Result<Vec<Job>, Error> {
        let (problem, evolves) = (tracer.problem, meaning < self.coefficient_store());
        let sides = from_fn(|axis| {
            problem.boundaries[axis].each_ref().map(|boundary| match boundary {
                Boundary::Periodic => Side::Wrap,
                Boundary::Wall | Boundary::Mirror(_) | Boundary::Absorbing(_) | Boundary::Incoming { .. } => {
                    Side::Mirror
                }
                Boundary::Value(_) if evolves => Side::Given,
                Boundary::Value(_) | Boundary::Outflow => Side::Repeat,
            })
        });
        let Exchange { given, copies } = problem.mesh.exchange(sides, footprint).map_err(|axis| {
            let (name, cells, reach) = (AXIS_NAMES[axis], problem.mesh.cells()[axis], footprint.reach.radius()[axis]);
            let message =
                format!("a wall that faces a `value` boundary needs {reach} cells in {name}, but there are {cells}");
            problem.refusal("domain.cells", message)
        })?;

        // The given ghosts come first, then the copies, and then what turns a wall's copy into another image.
        let (mut jobs, mut images) = (Vec::new(), Vec::new());
        for (axis, side) in (0..problem.mesh.dimensions()).flat_map(|axis| [(axis, 0), (axis, 1)]).filter(|_| evolves) {
            match &problem.boundaries[axis][side] {
                Boundary::Value(formulas) if !given[axis][side].is_empty() => {
                    let key = key(problem, axis, side, "value");
                    let program = tracer.given("boundary", formulas, &key, &[meaning])?;
                    let is_constant = !program.reads_scalar(NEXT_TIME) && !program.reads_scalar(STEP);
                    let job = self.boundary_job(tracer, program, store, &given[axis][side], &key)?;
                    jobs.push(Job { subject: Subject::Given(formulas.clone(), key), is_constant, ..job });
                }
                boundary if let Some(image) = problem.image(axis, side) => {
                    let is_incoming = matches!(boundary, Boundary::Incoming { .. });
                    let is_beyond = |ghosts: &&Record| {
                        let first = ghosts.origin[axis] + ghosts.lower[axis];
                        ghosts.flips >> axis & 1 == 1 && [first < 0, first >= problem.mesh.cells()[axis] as i32][side]
                    };
                    let boxes: Vec<Record> = copies.iter().filter(is_beyond).copied().collect();
                    if !boxes.is_empty() {
                        let key = key(problem, axis, side, if is_incoming { "incoming" } else { "mirror" });
                        let store_of_meaning = &tracer.stores[meaning];
                        let program = tracer.trace("mirror", &key, |trace| {
                            let cell = Cell::new(problem, trace).afterwards();
                            let new = reflect(&cell, store_of_meaning, &image, axis);
                            // The wave may be faster than any inside.
                            if is_incoming && tracer.adapts {
                                let rate = Held::stored(&cell, &[(store_of_meaning, new)]).rate(&cell);
                                rate.into_iter()
                                    .for_each(|rate| trace.reduce(CROSSING_RATE, ReductionKind::Maximum, rate));
                            }
                        })?;
                        images.push(self.boundary_job(tracer, program, store, &boxes, &key)?);
                    }
                }
                _ => {}
            }
        }
        // A device's threads take boxes of any shape alike.
        let is_narrow = |ghosts: &Record| ghosts.extent(0) <= 2 && !self.kernels.is_on_device;
        let (narrow, wide): (Vec<_>, Vec<_>) = copies.into_iter().partition(is_narrow);
        for (copies, is_narrow) in [(narrow, true), (wide, false)].into_iter().filter(|(copies, _)| !copies.is_empty())
        {
            let all =
                if evolves && copies.iter().any(|record| record.flips != 0) { problem.odd_axes() } else { Vec::new() };
            let variables = self.stores[meaning].variables.iter();
            let odd_axes: Vec<u8> = variables.map(|&variable| all.get(variable).copied().unwrap_or(0)).collect();
            let call = self.kernels.copy(store, &odd_axes, is_narrow);
            jobs.push(Job { call, boxes: copies.into(), subject: Subject::Nothing, is_constant: false });
        }
        Ok([jobs, images].concat())
    }

    fn boundary_job(
        &mut self,
        tracer: &Tracer,
        program: Program,
        store: usize,
        boxes: &[Record],
        key: &str,
    ) -> Result<Job, Error> {
        if program.ghost_width() != [0; 3] {
            return Err(tracer.problem.refusal(key, "a boundary's value cannot read coefficients at other cells"));
        }
        let store_of = |name: &str| if name == COEFFICIENTS { tracer.store_of(name) } else { store };
        let call = self.kernels.program(program, Cells::Any, store_of)?;
        Ok(Job { call, boxes: boxes.into(), subject: Subject::Nothing, is_constant: false })
    }
}

/// Overwrites ghosts that hold a wall's image across `axis` with the `image` of the state inside, and gives that.
fn reflect(cell: &Cell, store: &Store, image: &StateFormulas, axis: usize) -> Vec<Expr> {
    let (problem, held) = (cell.problem(), store.read(cell.trace()));
    let odd_axes = problem.odd_axes();
    let with_others_at = |stand_in: f64| {
        let mut inside = vec![Expr::from(stand_in); odd_axes.len()];
        for (&variable, &value) in store.variables.iter().zip(&held) {
            inside[variable] = if odd_axes[variable] >> axis & 1 == 1 { -value } else { value };
        }
        let image = |state: State| complete("boundary's state", image(cell, &state), odd_axes.len());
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
