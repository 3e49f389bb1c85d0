//! One number from all cells, worked out where the fields are.

use patchflux_dsl::{Array, Centring, Expr, Footprint, MAX_DIMENSIONS, Program, ReductionKind};
use patchflux_sdfg::graph::X;
use patchflux_sdfg::library::shared_sum;

use super::blueprint::Blueprint;
use super::engine::Engine;
use super::job::{Job, Pass};
use super::kernels::{Call, Cells};
use super::refined::Level;
use super::relay::{identity, joined};
use super::stepping::BRIEF_CELLS;
use super::tracer::Tracer;
use super::{Simulation, validate};
use crate::equations::State;
use crate::{Cell, Error};

/// The array that holds the terms of a sum over several ranks.
const TERMS: &str = "terms";

impl Simulation {
    /// The integral over the domain of one of [`Problem::output_names`](crate::Problem::output_names). In curved
    /// coordinates the angles go all the way round.
    ///
    /// Reductions run on the backend, in the run's precision. Each is compiled at its first use. No number of
    /// threads, patches or ranks changes a bit of the result.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// assert_eq!(simulation.integral("u")?, 0.5);
    /// assert_eq!([simulation.minimum("u")?, simulation.maximum("u")?], [0.125, 0.875]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn integral(&mut self, name: &str) -> Result<f64, Error> {
        self.reduce_output(ReductionKind::Sum, name)
    }

    /// The smallest value of an output variable in any cell.
    pub fn minimum(&mut self, name: &str) -> Result<f64, Error> {
        self.reduce_output(ReductionKind::Minimum, name)
    }

    /// The largest value of an output variable in any cell.
    pub fn maximum(&mut self, name: &str) -> Result<f64, Error> {
        self.reduce_output(ReductionKind::Maximum, name)
    }

    /// The integral of a formula of the cell and its state.
    ///
    /// The same formula is compiled only once, so a number that changes from call to call should be a
    /// [`Param`](crate::dsl::Param). It may read the neighbours that the scheme or a
    /// [derived variable](crate::Problem::derive) reads, and is refused if it reads others.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |cell| cell.position(0));
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// assert_eq!(simulation.integral_of(|cell, state| state.conserved[0] / cell.position(0))?, 1.0);
    /// assert_eq!(simulation.maximum_of(|_, state| state.at(0, 1).conserved[0] - state.conserved[0])?, 0.25);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn integral_of(&mut self, value: impl Fn(&Cell, &State) -> Expr) -> Result<f64, Error> {
        self.reduce(ReductionKind::Sum, None, &value)
    }

    /// The smallest value of such a formula, or NaN if it is NaN in any cell.
    pub fn minimum_of(&mut self, value: impl Fn(&Cell, &State) -> Expr) -> Result<f64, Error> {
        self.reduce(ReductionKind::Minimum, None, &value)
    }

    /// The largest value of such a formula, or NaN if it is NaN in any cell.
    pub fn maximum_of(&mut self, value: impl Fn(&Cell, &State) -> Expr) -> Result<f64, Error> {
        self.reduce(ReductionKind::Maximum, None, &value)
    }

    fn reduce_output(&mut self, kind: ReductionKind, name: &str) -> Result<f64, Error> {
        self.reduce(kind, Some(name), &|cell, state| cell.problem().outputs(&[name.into()], cell, state)[0])
    }

    /// A `value` that has a `name` is traced only once.
    fn reduce(
        &mut self,
        kind: ReductionKind,
        name: Option<&str>,
        value: &dyn Fn(&Cell, &State) -> Expr,
    ) -> Result<f64, Error> {
        self.check_sound()?;
        let mut total = identity(kind);
        for level in 0..self.levels.len() {
            if level > 0 && self.levels[level].engine.blueprint.cover.cell_count() == 0 {
                continue;
            }
            let call = self.levels[level].engine.reduction(kind, name, value)?;
            let volume =
                if kind == ReductionKind::Sum { self.levels[level].engine.problem.mesh.box_volume() } else { 1.0 };
            if self.engine().blueprint.writes_terms(kind) {
                total += volume * self.sum_over_ranks(level, call)?;
                continue;
            }
            let (key, stepper) = ((call.graph, self.levels[level].engine.turn), &mut self.levels[level].stepper);
            let known =
                stepper.reductions.remove(&key).filter(|known| known.launches[0].job.call.stores == call.stores);
            let mut prepared = match known {
                Some(known) => known,
                None => {
                    let jobs = vec![Job::new(call.clone(), self.bare_boxes(level, true).concat())];
                    self.levels[level].engine.prepare_once(&[Pass { jobs, span: [0.0; 2] }], 0)?
                }
            };
            let Level { engine, stepper, .. } = &mut self.levels[level];
            prepared.launches[0].job.call = call;
            prepared.run(|_| stepper.now())?;
            total = joined(kind, total, volume * prepared.scalars[0].results[0]);
            // A sum's plan holds a whole field, and on a large grid planning takes no time that matters.
            if engine.problem.mesh.cell_count() <= BRIEF_CELLS && !engine.blueprint.is_refined() {
                stepper.reductions.insert(key, prepared);
            }
        }
        Ok(total)
    }

    /// The sum over all ranks of the terms that `call` writes on a level. No rank rounds its own part.
    fn sum_over_ranks(&mut self, level: usize, mut call: Call) -> Result<f64, Error> {
        let (boxes, store) = (self.bare_boxes(level, true).concat(), self.levels[level].engine.buffers.len());
        let added = self.levels[level].engine.add_store(1);
        let terms = self.ranks().agree(added).and_then(|_| {
            let Level { engine, stepper, .. } = &self.levels[level];
            *call.stores.last_mut().expect("the terms are the last array") = store;
            let pass = Pass { jobs: vec![Job::new(call, boxes.clone())], span: [0.0; 2] };
            engine.prepare_once(&[pass], 0)?.run(|_| stepper.now())?;
            self.values_in(&vec![(store, 0); self.levels.len()], level, &boxes)
        });
        self.levels[level].engine.buffers.truncate(store);
        Ok(shared_sum(&terms?.into_f64(), self.precision(), |own| self.ranks().gather_equal(own)))
    }
}

impl Engine {
    fn reduction(
        &mut self,
        kind: ReductionKind,
        name: Option<&str>,
        value: &dyn Fn(&Cell, &State) -> Expr,
    ) -> Result<Call, Error> {
        if let Some(known) = name.and_then(|name| self.blueprint.reductions.get(name)?.get(&kind)) {
            return Ok(known.clone());
        }
        name.map_or(Ok(()), |name| validate::output_name(&self.problem, name))?;
        let call = self.extend(|blueprint, tracer| {
            let mut program = tracer.on_state("reduce", blueprint.state_stores, |cell, state| {
                let value = value(cell, state);
                let weighed = if kind == ReductionKind::Sum { value.times(cell.relative_volume()) } else { value };
                cell.trace().reduce("result", kind, weighed);
            })?;
            blueprint.check_neighbours(tracer, &program)?;
            let cells = if blueprint.is_refined() { Cells::Any } else { Cells::Interior };
            if let Some(sum) = program.reductions.pop_if(|_| blueprint.writes_terms(kind)) {
                let (values, source) = (vec![Some(sum.value)], program.tree.source(sum.value).clone());
                program.arrays.push(Array { name: TERMS.into(), centring: Centring::Cell, values, source });
            }
            // The terms get a store when they are summed.
            blueprint.kernels.program(program, cells, |name| if name == TERMS { 0 } else { tracer.store_of(name) })
        })?;
        if let Some(name) = name {
            self.blueprint.reductions.entry(name.into()).or_default().insert(kind, call.clone());
        }
        Ok(call)
    }
}

impl Blueprint {
    /// Whether a reduction's kernel only writes its terms, for the host to join with those of other ranks.
    fn writes_terms(&self, kind: ReductionKind) -> bool {
        kind == ReductionKind::Sum && !self.ranks.is_alone()
    }

    /// Refuses a program that reads ghosts which nothing fills.
    fn check_neighbours(&self, tracer: &Tracer, program: &Program) -> Result<(), Error> {
        for (array, fields) in program.arrays.iter().zip(program.field_footprints()) {
            let read = fields.into_iter().fold(Footprint::default(), Footprint::union);
            let (needed, filled) = (self.kernels.stored(read), self.footprints[tracer.store_of(&array.name)]);
            let stored_axes = needed.reach.span().axes();
            let lacks_corner = |axes: u8| axes & !stored_axes == 0 && needed.crosses(axes) && !filled.crosses(axes);
            // Rows that count round have no ghosts, but still a limit.
            let fits_rows = read.reach.radius()[0] as i64 <= -self.kernels.layout(1).extents()[X].lower;
            let fits = fits_rows && filled.reach.union(needed.reach) == filled.reach;
            if !fits || (1..1 << MAX_DIMENSIONS).any(lacks_corner) {
                let [lower, upper] = [read.reach.lower, read.reach.upper].map(|to| to.0[..program.dimensions].to_vec());
                return Err(Error::Input(format!(
                    "{}: this reduction reads neighbours from {lower:?} to {upper:?}, and the scheme keeps no ghosts \
                     for some of those; add its formula to the problem with `derive`, and it will",
                    program.tree.source(program.reductions[0].value)
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::prelude::*;

    #[test]
    fn each_reduction_and_each_kind_of_write_is_compiled_once() -> Result<(), Error> {
        let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |_| 1.0.into());
        let mut simulation = problem.on(BackendKind::Reference).build()?;
        let (kernels, buffers) = (simulation.engine().kernels.len(), simulation.engine().buffers.len());
        for value in [2.0, 3.0, 4.0] {
            simulation.step()?;
            simulation.set_field("u", &[value; 4])?;
            let scale = Param::new("scale", value);
            assert_eq!(simulation.integral_of(|_, state| state.conserved[0] * scale.get::<Expr>())?, value * value);
            assert_eq!((simulation.engine().kernels.len(), simulation.engine().buffers.len()), (kernels + 2, buffers));
        }
        Ok(())
    }
}
