//! `[[gauge]]`, `[[source]]` and `[[receivers]]`, and the maxima and the arrival times of `[output]`.

use std::sync::Arc;

use patchflux_dsl::{Expr, Param, suggest};

use super::Checked;
use super::equations::Equations;
use super::formulas::{Rule, signal};
use super::item::{Item, Value};
use super::vocabulary::Vocabulary;
use crate::{Formula, Problem, ricker};

/// The most receivers in a line.
const MOST_RECEIVERS: u64 = 100_000;
/// A Ricker wavelet peaks so many periods after the start, when it has been below 1e-8 of that.
const DELAY: f64 = 1.5;

pub fn read(root: &Item, equations: &Equations, mut problem: Problem) -> Checked<Problem> {
    let (vocabulary, evolved) = (&equations.vocabulary, problem.evolved_names());
    let tables = |name| root.get(name).map_or(&[][..], Item::list);
    let variable = |table: &Item| table.get("variable").map_or(Ok(evolved[0].clone()), |item| one_of(item, &evolved));
    for table in tables("gauge") {
        table.allow(&["name", "at"])?;
        let at = point(table.require("at")?, vocabulary, &problem)?;
        problem = problem.gauge(table.require("name")?.text()?, &at);
    }
    for (number, table) in tables("source").iter().enumerate() {
        table.allow(&["at", "wavelet", "variable"])?;
        let (at, wavelet) = (point(table.require("at")?, vocabulary, &problem)?, table.require("wavelet")?);
        let wavelet = self::wavelet(wavelet, number, vocabulary)?;
        problem = problem.point_source(&variable(table)?, &at, move |cell| wavelet(cell));
    }
    for table in tables("receivers") {
        table.allow(&["name", "from", "to", "count", "variable"])?;
        let [from, to] = ["from", "to"].map(|key| point(table.require(key)?, vocabulary, &problem));
        let (from, to, count) = (from?, to?, table.require("count")?);
        let count = Some(vocabulary.count(count, 1)?)
            .filter(|&count| count <= MOST_RECEIVERS)
            .ok_or_else(|| count.error(format!("a line has at most {MOST_RECEIVERS} receivers")))?;
        let between =
            |share: f64| from.iter().zip(&to).map(|(a, b)| (a + share * (b - a)).clamp(a.min(*b), a.max(*b))).collect();
        let at: Vec<Vec<f64>> = (0..count).map(|number| between(number as f64 / (count - 1).max(1) as f64)).collect();
        problem = problem.receivers(table.get("name").map_or(Ok("shot"), Item::text)?, &variable(table)?, &at);
    }

    let Some(output) = root.get("output") else { return Ok(problem) };
    for item in output.get("maximum").map_or(&[][..], Item::list) {
        let name = one_of(item, &problem.output_names())?;
        if !problem.tracked_names().contains(&format!("{name}_max")) {
            problem = problem.maximum(&name);
        }
    }
    for (name, item) in output.entries_of("arrival")? {
        let (names, rule) = (vocabulary.variables(), item.formula()?);
        let rule = Rule::new(vocabulary, &names, rule)?;
        problem = problem
            .arrival(name, move |cell, state| rule.trace(cell, &names, &cell.problem().outputs(&names, cell, state)));
    }
    Ok(problem)
}

fn one_of(item: &Item, known: &[String]) -> Checked<String> {
    let name = item.text()?;
    known.iter().find(|known| *known == name).cloned().ok_or_else(|| {
        item.error(format!("unknown variable `{name}`; {}", suggest(name, known.iter().map(String::as_str))))
    })
}

fn point(item: &Item, vocabulary: &Vocabulary, problem: &Problem) -> Checked<Vec<f64>> {
    let at = item.list().iter().map(|coordinate| vocabulary.number(coordinate)).collect::<Checked<Vec<_>>>()?;
    problem.objection_to_point(&at).map_or(Ok(at), |why| Err(item.error(why)))
}

/// The wavelet of the source with this `place` in the list.
fn wavelet(item: &Item, place: usize, vocabulary: &Arc<Vocabulary>) -> Checked<Formula> {
    let (Value::Table(_), None) = (&item.value, item.get("file")) else {
        return signal(vocabulary, item);
    };
    item.allow(&["ricker", "delay", "scale"])?;
    let frequency =
        vocabulary.number_that(item.require("ricker")?, "a frequency above 0", |frequency| frequency > 0.0)?;
    let number = |key, default| item.get(key).map_or(Ok(default), |own| vocabulary.number(own));
    let numbers =
        [("frequency", frequency), ("delay", number("delay", DELAY / frequency)?), ("scale", number("scale", 1.0)?)];
    let parameters = numbers.map(|(name, value)| Param::new(&format!("ricker{place}_{name}"), value));
    Ok(Arc::new(move |cell| {
        let [frequency, delay, scale]: [Expr; 3] = parameters.each_ref().map(Param::get);
        scale * ricker(frequency, cell.time() - delay)
    }))
}
