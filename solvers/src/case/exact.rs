//! `[exact]`.

use std::sync::Arc;

use super::Checked;
use super::equations::Equations;
use super::formulas::{Group, Role};
use super::item::{Item, Value};
use crate::{Exact, Formulas, Problem};

const MANUFACTURED: &str = "manufactured";

/// The table's formulas, by their variables.
fn formulas(table: &Item) -> Checked<impl Iterator<Item = &(String, Item)>> {
    Ok(table.entries()?.iter().filter(|(name, _)| name != MANUFACTURED))
}

/// The solution to compare with. If it is manufactured, its source joins those of `problem`.
pub fn read(table: &Item, equations: &Equations, problem: &mut Problem) -> Checked<Exact> {
    let known = problem.output_names();
    table.allow(&known.iter().map(String::as_str).chain([MANUFACTURED]).collect::<Vec<_>>())?;
    let names: Vec<String> = formulas(table)?.map(|(name, _)| name.clone()).collect();
    if names.is_empty() {
        return Err(table.error(format!("[exact] needs a formula for at least one of {}", known.join(", "))));
    }
    if let Some(flag) = table.get(MANUFACTURED)
        && flag.boolean()?
    {
        let solution = whole_state(table, equations, "a manufactured solution")?;
        let source = problem.source_for(solution).map_err(|why| flag.key_error(why))?;
        problem.sources.push(source);
    }
    let group = group(table, equations, &names)?;
    Ok(Exact::of_lists(names, Arc::new(move |cell| group.trace(cell, &[]))))
}

fn group(table: &Item, equations: &Equations, names: &[String]) -> Checked<Group> {
    let formulas = names.iter().map(|name| table.require(name)?.formula()).collect::<Checked<_>>()?;
    Group::new(&equations.vocabulary, Role::Boundary, names, formulas)
}

/// The primitive variables, for a `purpose` that needs them all. The evolved ones may be given in their place.
pub fn whole_state(table: &Item, equations: &Equations, purpose: &str) -> Checked<Formulas> {
    let (method, gives) = (&equations.method, |name: &String| table.get(name).is_some());
    let (primitives, evolved) = (method.initial_names(), method.evolved_names());
    if method.reported(evolved.clone()).iter().all(gives) && !method.reported(primitives.clone()).iter().all(gives) {
        let given: Vec<String> = evolved.iter().filter(|name| gives(name)).cloned().collect();
        let group = group(table, equations, &given)?;
        return Ok(Arc::new(move |cell| {
            let values = group.trace(cell, &[]);
            let value = |name| given.iter().position(|own| own == name).map_or(0.0.into(), |place| values[place]);
            cell.problem().state(cell, evolved.iter().map(value).collect()).primitive
        }));
    }
    // A velocity that is left out is zero, which its momentum need not be.
    if let Some((primitive, evolved)) = primitives.iter().zip(&evolved).find(|(w, q)| gives(q) && !gives(w)) {
        let message = format!("{purpose} needs all evolved variables or the primitive ones; give `{primitive}` too");
        return Err(table.require(evolved)?.key_error(message));
    }
    let is_part =
        |name: &String| primitives.contains(name) || name == "eta" && primitives[0] == "h" && !gives(&primitives[0]);
    let parts = formulas(table)?.filter(|(name, _)| is_part(name)).map(|(name, item)| {
        item.formula()?;
        let value = if let Value::Number(number) = item.value {
            Value::Number(number)
        } else {
            Value::Text(item.text()?.into())
        };
        Ok((name.clone(), with_value(item, value)))
    });
    let state = with_value(table, Value::Table(parts.collect::<Checked<_>>()?));
    equations.state(&state, Role::Boundary).map_err(|mut error| {
        if error.place == table.place() {
            error.message += &format!(", and {purpose} needs every variable");
        }
        error
    })
}

fn with_value(item: &Item, value: Value) -> Item {
    Item {
        key: item.key.clone(),
        value,
        origin: item.origin.clone(),
        key_offset: item.key_offset,
        span: item.span.clone(),
    }
}
