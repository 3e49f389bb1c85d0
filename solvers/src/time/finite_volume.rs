//! The stages of a finite-volume step.

use patchflux_dsl::{Centring, Precision, Program};

use super::{Flexibility, Forcing, Held, Recipe, Store};
use crate::cell::{Cell, NEXT_TIME, TIME};
use crate::equations::System;
use crate::schemes::{Scheme, Stage, advanced};
use crate::{Boundary, Error, Problem};

/// Each stage but the last writes a store of its own, and the last overwrites the state. A lone stage reads the state's
/// neighbours, so it writes a second store, and the two swap.
pub(super) fn recipe(
    problem: &Problem,
    system: &dyn System,
    scheme: &Scheme,
    adapts: bool,
    precision: Precision,
) -> Result<Recipe, Error> {
    let stages = scheme.integrator.stages();
    let store = |name: String, primitive| Store { name, variables: (0..system.variables().len()).collect(), primitive };
    let mut stores = vec![store("state".into(), false)];
    // A stage that the next one only reconstructs from is kept in primitive variables, and is converted only once.
    stores.extend(
        (1..stages.len().max(2))
            .map(|n| store(format!("stage{n}"), stages.get(n).is_some_and(|next| next.keep == 0.0))),
    );
    let forcing = if adapts { forcing(problem, system, &stores[0])? } else { Forcing::None };

    let guards_input = stages.len() == 1 && !adapts;

    let trace_stage = |(number, stage): (usize, &Stage)| {
        let program = Program::trace_in(problem.mesh.dimensions(), &format!("stage{}", number + 1), |trace| {
            let (cell, start) = (Cell::new(problem, trace), stores[0].read(trace));
            let last = match &stores[number] {
                _ if number == 0 => system.state_of_conserved(start.clone()),
                Store { primitive: true, .. } => system.state_of_primitive(stores[number].read(trace)),
                Store { primitive: false, .. } => system.state_of_conserved(stores[number].read(trace)),
            };
            let mut new = advanced(system, scheme, precision, stage, &cell, &start, &last);
            let target = stores.get(number + 1).unwrap_or(&stores[0]);
            if target.primitive {
                new = system.state_of_conserved(new).primitive;
            }
            match number + 1 < stores.len() {
                true => target.write(trace, &new),
                false => start.iter().zip(&new).for_each(|(&old, &new)| trace.overwrite(old, new)),
            }
            if guards_input {
                return Held::stored(problem, &[(&stores[0], start)]).watch(&cell, false);
            }
            let measures_speed = adapts && number + 1 == stages.len() || forcing != Forcing::None && number == 0;
            Held::stored(problem, &[(target, new)]).watch(&cell.afterwards(), measures_speed);
        })?;
        Ok((program, stage.reaches))
    };
    let programs = stages.iter().enumerate().map(trace_stage).collect::<Result<_, Error>>()?;
    let rotation = if stages.len() == 1 { vec![1, 0] } else { (0..stores.len()).collect() };
    Ok(Recipe {
        stores,
        state_stores: 1,
        stages: programs,
        rotation,
        guards_input,
        flexibility: Flexibility::Any,
        forcing,
    })
}

/// What the waves' speeds do not tell of the step size. It is an error if that is beyond judging.
fn forcing(problem: &Problem, system: &dyn System, store: &Store) -> Result<Forcing, Error> {
    let (dimensions, mut has_source) = (problem.mesh.dimensions(), false);
    let drivers = Program::trace_in(dimensions, "drivers", |trace| {
        let (cell, state) = (Cell::new(problem, trace), system.state_of_conserved(store.read(trace)));
        let source = system.source(&cell, &state);
        has_source = source.is_some();
        let mut values: Vec<_> = (0..dimensions).flat_map(|axis| system.flux(&cell, &state, axis)).collect();
        values.extend(source.into_iter().flatten());
        for boundary in problem.boundaries[..dimensions].iter().flatten() {
            if let Boundary::Value(formulas) = boundary {
                values.extend(formulas(&cell));
            }
        }
        trace.outputs("drivers", &values, Centring::Cell);
    })?;
    let fields = drivers.arrays.iter().zip(drivers.field_footprints()).filter(|(array, _)| array.name == store.name);
    if fields.flat_map(|(_, footprints)| footprints).any(|footprint| !footprint.is_pointwise()) {
        let message = "a flux or source reads the variables in other cells, as diffusion does, so wave speeds do not \
                       give a stable step; set `dt` in place of `cfl`";
        return Err(problem.refusal("time", message));
    }
    Ok(match drivers.reads_scalar(TIME) || drivers.reads_scalar(NEXT_TIME) {
        true => Forcing::Timed,
        false if has_source => Forcing::Steady,
        false => Forcing::None,
    })
}
