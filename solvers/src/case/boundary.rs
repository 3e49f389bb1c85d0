//! `[boundary]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use patchflux_dsl::{AXIS_NAMES, MAX_DIMENSIONS};

use super::equations::Equations;
use super::formulas::{Role, signal};
use super::item::{Item, Value};
use super::{Catalogue, Checked};
use crate::symmetry::negated;
use crate::{Boundary, Method};

/// The thickness of an absorbing layer, unless it is given.
const LAYER_CELLS: usize = 20;

pub const KEYS_BY_AXIS: [[&str; 3]; MAX_DIMENSIONS] =
    [["x", "x_lower", "x_upper"], ["y", "y_lower", "y_upper"], ["z", "z_lower", "z_upper"]];

pub fn read(table: &Item, equations: &Equations, catalogue: &Catalogue) -> Checked<[[Boundary; 2]; MAX_DIMENSIONS]> {
    let (present, absent) = KEYS_BY_AXIS.split_at(equations.vocabulary.dimensions);
    if let Some(item) = absent.as_flattened().iter().find_map(|key| table.get(key)) {
        return Err(item.key_error(format!("there is no `{}` in a {}D domain", item.key, present.len())));
    }
    table.allow(&[&["all"], present.as_flattened()].concat())?;

    let mut boundaries: [[Boundary; 2]; MAX_DIMENSIONS] = Default::default();
    for (axis, &[both, lower, upper]) in present.iter().enumerate() {
        let side = |side: usize, own: &str| {
            let read = |item| one(item, axis, side, equations, catalogue);
            let given = table.entries()?.iter().map(|(key, item)| Ok((&**key, (item, read(item)?))));
            let mut given: BTreeMap<&str, (&Item, Boundary)> = given.collect::<Checked<_>>()?;
            let missing = || table.error(format!("the side `{own}` has no boundary; give `{own}`, `{both}` or `all`"));
            [own, both, "all"].iter().find_map(|&key| given.remove(key)).ok_or_else(missing)
        };
        match [side(0, lower)?, side(1, upper)?] {
            [(_, Boundary::Periodic), (item, other)] | [(item, other), (_, Boundary::Periodic)]
                if !matches!(other, Boundary::Periodic) =>
            {
                let (axis, key) = (AXIS_NAMES[axis], &item.key);
                return Err(
                    item.error(format!("{axis} is periodic on one side only; make `{key}` periodic, or neither"))
                );
            }
            sides => boundaries[axis] = sides.map(|(_, boundary)| boundary),
        }
    }
    Ok(boundaries)
}

fn one(item: &Item, axis: usize, side: usize, equations: &Equations, catalogue: &Catalogue) -> Checked<Boundary> {
    match &item.value {
        Value::Text(text) if !["value", "dirichlet"].contains(&&*text.to_lowercase()) => {
            let listed = catalogue.boundaries.iter().map(|(name, boundary)| (&**name, boundary.clone()));
            let own = [
                ("no-slip", no_slip(&equations.method, axis, side)),
                ("free", free_surface(&equations.method, axis)),
                ("absorbing", Some(Boundary::Absorbing(LAYER_CELLS))),
            ];
            let choices: Vec<_> = listed.chain(own.into_iter().filter_map(|(name, own)| Some((name, own?)))).collect();
            item.choice(&choices).map_err(|mut error| {
                error.message += "; a given value is written `{ value = { NAME = formula } }`";
                error
            })
        }
        Value::Table(_) if item.get("absorbing").is_some() => {
            item.allow(&["absorbing"])?;
            Ok(Boundary::Absorbing(
                equations.vocabulary.count(item.require("absorbing")?, 1)?.min(u32::MAX.into()) as usize
            ))
        }
        Value::Table(_) if let Some(wave) = item.get("incoming") => {
            item.allow(&["incoming"])?;
            wave.allow(&["eta", "level"])?;
            let level = wave.get("level").map_or(Ok(0.0), |level| equations.vocabulary.number(level))?;
            Ok(Boundary::Incoming { level, eta: signal(&equations.vocabulary, wave.require("eta")?)? })
        }
        Value::Table(_) => {
            item.allow(&["value", "mirror", "absorbing", "incoming"])?;
            item.exclude(["value", "mirror"])?;
            let Some(table) = item.get("mirror") else {
                return Ok(Boundary::Value(equations.state(item.require("value")?, Role::Boundary)?));
            };
            let names = equations.method.initial_names();
            table.allow(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
            let (places, formulas): (Vec<usize>, Vec<_>) =
                names.iter().enumerate().filter_map(|(place, name)| Some((place, table.get(name)?.formula()))).unzip();
            let changed = equations.on_state(Role::State, formulas.into_iter().collect::<Checked<_>>()?)?;
            Ok(Boundary::Mirror(Arc::new(move |cell, inside| {
                let mut values = inside.primitive.clone();
                places.iter().zip(changed(cell, inside)).for_each(|(&place, value)| values[place] = value);
                values
            })))
        }
        _ => Err(item.mismatch(r#""periodic", "outflow", "wall" or { value = { NAME = formula } }"#)),
    }
}

/// A wall on one side that negates the whole velocity. Unless the system is a gas, that is its first vector.
fn no_slip(method: &Method, axis: usize, side: usize) -> Option<Boundary> {
    let Method::FiniteVolume(system, _) = method else { return None };
    let first = system.vectors().into_iter().next()?;
    Some(Boundary::Mirror(Arc::new(move |cell, inside| {
        let problem = cell.problem();
        let derived = problem.walls(axis).map(|walls| walls.line_tied[side].as_ref().unwrap_or(&walls.odd.primitive));
        let mut odd = derived.cloned().unwrap_or_else(|| problem.odd_primitives(axis));
        problem.gas().map_or(&first, |gas| &gas.velocity).iter().for_each(|&place| odd[place] = true);
        negated(&inside.primitive, &odd)
    })))
}

/// A surface across `axis` that no force acts on.
fn free_surface(method: &Method, axis: usize) -> Option<Boundary> {
    match method {
        Method::FiniteVolume(system, _) => system.tractions(axis).map(negating),
        Method::Stencil(stencil) => stencil.wave.as_ref().map(|_| negating(vec![0, 1])),
    }
}

/// The mirror image, with some variables negated.
fn negating(odd: Vec<usize>) -> Boundary {
    Boundary::Mirror(Arc::new(move |_, inside| {
        (0..).zip(&inside.primitive).map(|(variable, &w)| if odd.contains(&variable) { -w } else { w }).collect()
    }))
}
