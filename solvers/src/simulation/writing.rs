//! Writing fields between steps.
//!
//! The new values go to a store of their own. The set-up then runs again, with kernels that read that store in the
//! place of its formulas, so the ghosts, the guards and the crossing rate follow as they did at the start.

use std::sync::Arc;

use bytemuck::Pod;
use num_traits::AsPrimitive;
use patchflux_dsl::{Centring, Condition, Expr, Precision, Real, Type};
use patchflux_sdfg::graph::Record;
use patchflux_sdfg::runtime::{Buffer, Stop};

use super::Simulation;
use super::blueprint::Blueprint;
use super::engine::{Engine, Moment};
use super::job::{Pass, Subject};
use super::kernels::Cells;
use super::runs::for_runs;
use super::tracer::Tracer;
use super::watch::Watch;
use crate::cell::{Cell, zipped};
use crate::equations::State;
use crate::mesh::tree::{Span, number_in, span_of};
use crate::time::Held;
use crate::{Error, Fault, Method, Problem};

/// The array of the new values. If they are primitive, its last field marks the cells in which any has changed.
const GIVEN: &str = "given";

/// What is written: for each variable and each coefficient, its field in [`GIVEN`] if it has one.
struct Targets {
    variables: Vec<Option<usize>>,
    coefficients: Vec<Option<usize>>,
    are_primitive: bool,
    /// The number of fields in [`GIVEN`].
    fields: usize,
}

impl Targets {
    fn of(problem: &Problem, names: &[&str]) -> Result<Self, Error> {
        let coefficients: Vec<String> = problem.coefficients.iter().map(|(name, _)| name.clone()).collect();
        let sets = [problem.evolved_names(), problem.initial_names()];
        let is_outside = |set: &[String], name: &str| !set.iter().chain(&coefficients).any(|known| known == name);
        let [primitive, evolved] = sets.each_ref().map(|set| names.iter().find(|name| is_outside(set, name)));
        let refuse = |message| Err(Error::Input(message));
        if let Some(name) = names.iter().find(|name| sets.iter().all(|set| is_outside(set, name))) {
            let mut known = problem.output_names();
            known.retain(|name| !sets.iter().all(|set| is_outside(set, name)));
            return refuse(format!("`{name}` cannot be written; these can: {}", known.join(", ")));
        }
        if let Some((_, name)) = names.iter().enumerate().find(|(place, name)| names[..*place].contains(name)) {
            return refuse(format!("`{name}` is written twice"));
        }
        if let (Some(primitive), Some(evolved)) = (primitive, evolved) {
            return refuse(format!("`{primitive}` is primitive and `{evolved}` is evolved; write one kind at a time"));
        }
        let are_primitive = primitive.is_some();
        let places = |set: &[String]| set.iter().map(|known| names.iter().position(|name| name == known)).collect();
        Ok(Self {
            variables: places(&sets[usize::from(are_primitive)]),
            coefficients: places(&coefficients),
            are_primitive,
            fields: names.len() + usize::from(are_primitive),
        })
    }

    fn has_coefficients(&self) -> bool {
        self.coefficients.iter().any(Option::is_some)
    }

    fn read(&self, cell: &Cell) -> Vec<Expr> {
        cell.trace().inputs(GIVEN, self.fields, Centring::Cell)
    }

    /// The evolved variables that take the place of the `old` state's.
    fn evolved(&self, cell: &Cell, old: &State) -> Vec<Expr> {
        let given = self.read(cell);
        match &cell.problem().method {
            Method::FiniteVolume(system, _) if self.are_primitive => {
                let new = State::of_primitive(&**system, cell, replaced(&old.primitive, &self.variables, &given));
                // Converting there and back rounds, which a cell that keeps its values is spared.
                let has_changed = given[self.fields - 1].gt(0.0);
                zipped(&new.conserved, &old.conserved, |new, old| has_changed.select(new, old))
            }
            _ => replaced(&old.conserved, &self.variables, &given),
        }
    }
}

fn replaced(old: &[Expr], places: &[Option<usize>], given: &[Expr]) -> Vec<Expr> {
    old.iter().zip(places).map(|(&old, place)| place.map_or(old, |place| given[place])).collect()
}

fn overwrite(cell: &Cell, old: &[Expr], new: &[Expr]) {
    old.iter().zip(new).for_each(|(&old, &new)| cell.trace().overwrite(old, new));
}

impl Blueprint {
    /// The set-up's passes for the ghosts that never change, unless the coefficients do.
    fn constant_ghosts(&self) -> Vec<Pass> {
        self.setup.iter().filter(|pass| pass.jobs[0].is_constant).cloned().collect()
    }

    /// The passes that take the `targets` from the store `given`.
    fn plan_writing(&mut self, tracer: &Tracer, targets: &Targets, given: usize) -> Result<Vec<Pass>, Error> {
        let in_place_of = |blueprint: &mut Self, number: usize, program, subject| {
            let store_of = |name: &str| if name == GIVEN { given } else { tracer.store_of(name) };
            let call = blueprint.kernels.program(program, Cells::Interior, store_of)?;
            let mut pass = blueprint.setup[number].clone();
            pass.jobs[0] = blueprint.on_patches(call, subject);
            Ok::<_, Error>(pass)
        };
        let mut passes = Vec::new();
        if targets.has_coefficients() {
            let program = tracer.trace("write_coefficients", "coefficients", |trace| {
                let cell = Cell::new(tracer.problem, trace);
                let old = cell.coefficients();
                overwrite(&cell, old, &replaced(old, &targets.coefficients, &targets.read(&cell)));
            })?;
            passes.push(in_place_of(self, 0, program, Subject::Nothing)?);
            passes.extend(self.constant_ghosts());
        }
        let stores = &tracer.stores[..self.state_stores];
        let program = tracer.on_state("write_state", stores.len(), |cell, old| {
            let new = targets.evolved(cell, old);
            overwrite(cell, &old.conserved, &new);
            let held = stores.iter().map(|store| (store, store.variables.iter().map(|&own| new[own]).collect()));
            Held::stored(cell, &held.collect::<Vec<_>>()).watch(cell, tracer.adapts);
        })?;
        let subject = Subject::Stored((0..stores.len()).map(|store| (store, store)).collect());
        passes.push(in_place_of(self, self.setup.len() - 1, program, subject)?);
        Ok(passes)
    }
}

/// Fills some boxes, each in one field and from the values of a span of the grid.
pub(super) fn upload<'a>(
    buffer: &Arc<dyn Buffer>,
    mut parts: impl Iterator<Item = (Record, usize, Span, &'a [f64])>,
) -> Result<(), Error> {
    fn convert<Stored: Pod>(unread: &mut &[f64], run: &mut [u8])
    where
        f64: AsPrimitive<Stored>,
    {
        let run: &mut [Stored] = bytemuck::cast_slice_mut(run);
        let values = unread.split_off(..run.len()).expect("the values span the box");
        run.iter_mut().zip(values).for_each(|(stored, value)| *stored = value.as_());
    }
    let layout = buffer.layout();
    Ok(buffer.access(&mut |bytes| {
        for (record, field, span, values) in &mut parts {
            for row in record.tiles([i32::MAX, 1, 1]) {
                let mut unread = &values[number_in(span, span_of(&row)[0])..];
                for_runs(layout, (row.patch, row.lower), &row, field..field + 1, |_, run| match layout.ty() {
                    Type::F32 => convert::<f32>(&mut unread, &mut bytes[run]),
                    _ => convert::<f64>(&mut unread, &mut bytes[run]),
                });
            }
        }
    })?)
}

fn refusal(fault: &Fault) -> Error {
    Error::Input(format!("nothing was written, since with these values {fault}"))
}

impl Engine {
    /// Writes `values`, and gives the crossing rate everywhere and that in the ghosts that never change.
    fn write(&mut self, targets: &Targets, values: &[&[f64]], now: Moment) -> Result<[f64; 2], Error> {
        let given = self.add_store(targets.fields)?;
        let (patches, span) = (self.blueprint.cover.patches(), self.problem.mesh.span());
        let fields = |&patch| values.iter().enumerate().map(move |(field, &values)| (patch, field, span, values));
        upload(self.buffer(given, 0), patches.iter().flat_map(fields))?;
        let passes = self.extend(|blueprint, tracer| blueprint.plan_writing(tracer, targets, given))?;
        let mut prepared = self.prepare_once(&passes, 0)?;
        match prepared.run(|_| now)? {
            None => Ok([prepared.rate(|_| true), prepared.rate(|job| job.is_constant)]),
            Some(Stop { launch, boxes }) => {
                Err(refusal(&self.diagnose(&prepared.launches[launch], &boxes, now, f64::INFINITY)?))
            }
        }
    }

    /// The contents of the stores that a write changes.
    fn back_up(&self, targets: &Targets) -> Result<Vec<(usize, Vec<u8>)>, Error> {
        let coefficients = targets.has_coefficients().then_some(self.blueprint.coefficient_store());
        let copy = |store| {
            let mut copy = Vec::new();
            self.buffer(store, 0).read(&mut |bytes| copy = bytes.to_vec())?;
            Ok((store, copy))
        };
        (0..self.blueprint.state_stores).chain(coefficients).map(copy).collect()
    }

    fn restore(&self, backup: &[(usize, Vec<u8>)], now: Moment) -> Result<(), Error> {
        for (store, copy) in backup {
            self.buffer(*store, 0).access(&mut |bytes| bytes.copy_from_slice(copy))?;
        }
        let passes = self.blueprint.constant_ghosts();
        if backup.len() > self.blueprint.state_stores && !passes.is_empty() {
            self.prepare_once(&passes, 0)?.run(|_| now)?;
        }
        Ok(())
    }
}

impl Simulation {
    /// Writes one variable or coefficient, as [`Simulation::set_fields`] does.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let gas = |_: &Cell| (1.0.into(), [0.0.into()], 1.0.into());
    /// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[3])?, Euler::<1>::new(1.5), gas);
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.set_field("p", &[1.0, 4.0, 1.0])?;
    /// assert!(simulation.set_field("p", &[1.0, -4.0, 1.0]).is_err());
    /// assert_eq!(simulation.field("energy")?.into_f64(), [2.0, 8.0, 2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_field(&mut self, name: &str, values: &[f64]) -> Result<(), Error> {
        self.set_fields(&[(name, values)])
    }

    /// Writes evolved or primitive variables, and coefficients, each with x fastest. The time stays as it is.
    ///
    /// If any name is only that of a primitive variable, the other primitive variables keep their values. Otherwise the
    /// other evolved ones do: a gas's `rho` alone keeps the momentum, and `rho` with `u` keeps the pressure.
    /// Coefficients take effect first. Values that are not admissible are refused, and then nothing changes.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let gas = |_: &Cell| (1.0.into(), [0.0.into()], 1.0.into());
    /// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[2])?, Euler::<1>::new(1.5), gas);
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.set_fields(&[("rho", &[2.0, 4.0]), ("u", &[1.0, -1.0])])?;
    /// assert_eq!(simulation.field("mx")?.into_f64(), [2.0, -4.0]);
    /// assert_eq!(simulation.field("p")?.into_f64(), [1.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_fields(&mut self, fields: &[(&str, &[f64])]) -> Result<(), Error> {
        self.check_sound()?;
        if self.is_refined() {
            return Err(Error::Input("the fields of a refined mesh cannot be written".into()));
        }
        let (names, mut values): (Vec<&str>, Vec<&[f64]>) = fields.iter().copied().unzip();
        let targets = Targets::of(&self.engine().problem, &names)?;
        let changes = self.changes(fields)?;
        if !changes.contains(&1.0) {
            return Ok(());
        }
        fields.iter().try_for_each(|(name, values)| self.engine().problem.check_variation(name, values))?;
        self.let_vary(&names)?;
        values.extend(targets.are_primitive.then_some(&changes[..]));

        let (backup, stores, now) =
            (self.engine().back_up(&targets)?, self.engine().buffers.len(), self.stepper().now());
        let outcome = self.levels[0].engine.write(&targets, &values, now);
        self.levels[0].engine.buffers.truncate(stores);
        if outcome.is_err() {
            self.failure = self.engine().restore(&backup, now).err();
        }
        let ([rate, constant_rate], stepper) = (outcome?, &mut self.levels[0].stepper);
        // The ghosts that never change are filled again only with new coefficients.
        if targets.has_coefficients() {
            stepper.least_rate = constant_rate;
            self.stiffening.has_new_coefficients = true;
        }
        stepper.rate = rate.max(stepper.least_rate);
        self.forget_observations();
        self.watch.iter_mut().for_each(Watch::forget);
        self.allow_for_range()
    }

    /// For each cell, 1 if any of `fields` differs there from what would be read, and 0 otherwise.
    fn changes(&mut self, fields: &[(&str, &[f64])]) -> Result<Vec<f64>, Error> {
        let (mesh, is_single) = (self.mesh().clone(), self.engine().blueprint.kernels.precision == Precision::F32);
        let mut changes = vec![0.0; mesh.cell_count()];
        for &(name, values) in fields {
            if values.len() != changes.len() {
                let (cells, needed, given) = (mesh.cells(), changes.len(), values.len());
                return Err(Error::Input(format!(
                    "`{name}` needs {needed} values for {cells:?} cells, but has {given}"
                )));
            }
            for (number, (&value, old)) in values.iter().zip(self.field(name)?.into_f64()).enumerate() {
                let value = if is_single { f64::from(value as f32) } else { value };
                if !value.is_finite() {
                    let axes = ..mesh.dimensions();
                    let (cell, position) = (mesh.indices(number)[axes].into(), mesh.position(number)[axes].into());
                    return Err(refusal(&Fault {
                        variable: name.into(),
                        value,
                        rule: "be finite".into(),
                        cell,
                        position,
                    }));
                }
                if value.to_bits() != old.to_bits() {
                    changes[number] = 1.0;
                }
            }
        }
        Ok(changes)
    }
}
