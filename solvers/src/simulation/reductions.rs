//! One number from all cells, worked out where the fields are.

use patchflux_dsl::{Expr, Footprint, MAX_DIMENSIONS, Program, ReductionKind};

use super::blueprint::Blueprint;
use super::job::{Job, Pass};
use super::kernels::Cells;
use super::refined::Level;
use super::relay::{identity, joined};
use super::tracer::Tracer;
use super::{Simulation, validate};
use crate::equations::State;
use crate::{Cell, Error};

/// The place of x among a field's subscripts.
const X: usize = 2;

impl Simulation {
    /// The integral over the domain of one of [`Problem::output_names`](crate::Problem::output_names). In curved
    /// coordinates the angles go all the way round.
    ///
    /// Reductions run on the backend, in the run's precision. Each is compiled at its first use.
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
        if !self.engine().blueprint.reductions.contains_key(&(kind, name.into())) {
            validate::output_name(&self.engine().problem, name)?;
        }
        let names = [name.to_owned()];
        self.reduce(kind, Some(name), &|cell, state| cell.problem().outputs(&names, cell, state)[0])
    }

    /// A `value` that has a `name` is traced only once.
    fn reduce(
        &mut self,
        kind: ReductionKind,
        name: Option<&str>,
        value: &dyn Fn(&Cell, &State) -> Expr,
    ) -> Result<f64, Error> {
        self.check_sound()?;
        let (key, mut total) = (name.map(|name| (kind, name.to_owned())), identity(kind));
        for level in (0..self.levels.len())
            .filter(|&level| level == 0 || self.covers().nth(level).is_some_and(|own| own.cell_count() > 0))
            .collect::<Vec<_>>()
        {
            let (boxes, Level { engine, stepper, .. }) =
                (self.bare_boxes(level, true).concat(), &mut self.levels[level]);
            let plan = |blueprint: &mut Blueprint, tracer: &Tracer| {
                let program = tracer.on_state("reduce", blueprint.state_stores, |cell, state| {
                    let value = value(cell, state);
                    let weighed = if kind == ReductionKind::Sum { value.times(cell.relative_volume()) } else { value };
                    cell.trace().reduce("result", kind, weighed);
                })?;
                blueprint.check_neighbours(tracer, &program)?;
                let cells = if blueprint.is_refined() { Cells::Any } else { Cells::Interior };
                blueprint.kernels.program(program, cells, |name| tracer.store_of(name))
            };
            let known = key.as_ref().and_then(|key| engine.blueprint.reductions.get(key)).cloned();
            let call = known.map_or_else(|| engine.extend(plan), Ok)?;
            engine.blueprint.reductions.extend(key.clone().map(|key| (key, call.clone())));
            let mut prepared = engine.prepare_once(&[Pass { jobs: vec![Job::new(call, boxes)], span: [0.0; 2] }], 0)?;
            prepared.run(|_| stepper.now())?;
            let volume = if kind == ReductionKind::Sum { engine.problem.mesh.box_volume() } else { 1.0 };
            total = joined(kind, total, volume * prepared.scalars[0].results[0]);
        }
        Ok(total)
    }
}

impl Blueprint {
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
