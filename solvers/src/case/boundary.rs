//! `[boundary]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use patchflux_dsl::{AXIS_NAMES, MAX_DIMENSIONS};

use super::Checked;
use super::equations::Equations;
use super::formulas::Role;
use super::item::{Item, Value};
use super::vocabulary::Vocabulary;
use crate::Boundary;

const KEYS_BY_AXIS: [[&str; 3]; MAX_DIMENSIONS] =
    [["x", "x_lower", "x_upper"], ["y", "y_lower", "y_upper"], ["z", "z_lower", "z_upper"]];

pub fn read(
    table: &Item,
    equations: &Equations,
    vocabulary: &Arc<Vocabulary>,
) -> Checked<[[Boundary; 2]; MAX_DIMENSIONS]> {
    let (present, absent) = KEYS_BY_AXIS.split_at(vocabulary.dimensions);
    if let Some(item) = absent.as_flattened().iter().find_map(|key| table.get(key)) {
        return Err(item.key_error(format!("there is no `{}` in a {}D domain", item.key, present.len())));
    }
    table.allow(&[&["all"], present.as_flattened()].concat(), &[])?;
    let given = table.entries()?.iter().map(|(key, item)| Ok((&**key, (item, one(item, equations, vocabulary)?))));
    let given: BTreeMap<&str, (&Item, Boundary)> = given.collect::<Checked<_>>()?;

    let mut boundaries: [[Boundary; 2]; MAX_DIMENSIONS] = Default::default();
    for (axis, &[both, lower, upper]) in present.iter().enumerate() {
        let side = |own: &str| {
            let missing = || table.error(format!("the side `{own}` has no boundary; give `{own}`, `{both}` or `all`"));
            [own, both, "all"].iter().find_map(|&key| given.get(key)).ok_or_else(missing)
        };
        match [side(lower)?, side(upper)?] {
            [(_, Boundary::Periodic), (item, other)] | [(item, other), (_, Boundary::Periodic)]
                if !matches!(other, Boundary::Periodic) =>
            {
                let (axis, key) = (AXIS_NAMES[axis], &item.key);
                return Err(
                    item.error(format!("{axis} is periodic on one side only; make `{key}` periodic, or neither"))
                );
            }
            sides => boundaries[axis] = sides.map(|(_, boundary)| boundary.clone()),
        }
    }
    Ok(boundaries)
}

fn one(item: &Item, equations: &Equations, vocabulary: &Arc<Vocabulary>) -> Checked<Boundary> {
    match &item.value {
        Value::Text(text) if !["value", "dirichlet"].contains(&&*text.to_lowercase()) => {
            let choices = [("periodic", Boundary::Periodic), ("outflow", Boundary::Outflow), ("wall", Boundary::Wall)];
            item.choice(&choices, &[]).map_err(|mut error| {
                error.message += "; a given value is written `{ value = { NAME = formula } }`";
                error
            })
        }
        Value::Table(_) => {
            item.allow(&["value"], &["incoming"])?;
            Ok(Boundary::Value(equations.state(item.require("value")?, Role::Boundary, vocabulary)?))
        }
        _ => Err(item.mismatch(r#""periodic", "outflow", "wall" or { value = { NAME = formula } }"#)),
    }
}
