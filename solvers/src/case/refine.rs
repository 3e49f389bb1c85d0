//! `[refine]` and its regions.

use super::Checked;
use super::equations::Equations;
use super::formulas::Rule;
use super::item::Item;
use super::vocabulary::Vocabulary;
use crate::{Problem, Refinement, Region};

pub fn read(table: &Item, equations: &Equations, problem: Problem) -> Checked<Problem> {
    let vocabulary = &equations.vocabulary;
    table.allow(&["levels", "where", "subcycle", "reflux", "memory", "region"])?;
    let mut refinement = Refinement::new(vocabulary.count(table.require("levels")?, 0)? as usize);
    let switch = |key| table.get(key).map_or(Ok(true), Item::boolean);
    (refinement.subcycles, refinement.refluxes) = (switch("subcycle")?, switch("reflux")?);
    if let Some(item) = table.get("memory") {
        refinement.memory =
            Some((1e9 * vocabulary.number_that(item, "a number of GB above 0", |own| own > 0.0)?) as usize);
    }
    if let Some(item) = table.get("where") {
        let names = vocabulary.variables();
        let rule = Rule::new(vocabulary, &names, item.formula()?)?;
        refinement = refinement
            .wherever(move |cell, state| rule.trace(cell, &names, &cell.problem().outputs(&names, cell, state)));
    }
    for item in table.get("region").map_or(&[][..], Item::list) {
        let region = region(item, vocabulary)?;
        if let Some(why) = region.objection(&problem, refinement.levels).filter(|_| refinement.levels > 0) {
            return Err(item.error(why));
        }
        refinement.regions.push(region);
    }
    Ok(problem.refine(refinement))
}

fn region(table: &Item, vocabulary: &Vocabulary) -> Checked<Region> {
    table.allow(&["lower", "upper", "level", "start", "end"])?;
    let corner = |key| table.require(key)?.list().iter().map(|own| vocabulary.number(own)).collect::<Checked<Vec<_>>>();
    let time = |key, default| table.get(key).map_or(Ok(default), |own| vocabulary.number(own));
    let region = Region::new(&corner("lower")?, &corner("upper")?).during(time("start", 0.0)?, time("end", f64::MAX)?);
    Ok(match table.get("level") {
        Some(item) => region.level(vocabulary.count(item, 1)? as usize),
        None => region,
    })
}
