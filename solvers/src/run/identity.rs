//! What must stay the same for a run to be resumed.

use std::collections::BTreeMap;

use patchflux_dsl::Program;
use serde_json::{Value, json};

use super::{Frames, RunPlan};
use crate::points::{PointSource, Points};
use crate::simulation::Blueprint;
use crate::time::Pace;
use crate::{Boundary, Cell, Error, Options, Problem, Refinement};

/// The keys of a case that change no result. `output.times` is compared by its values.
const FREE: [[&str; 2]; 6] = [
    ["domain", "patch"],
    ["time", "end"],
    ["time", "steps"],
    ["output", "checkpoint"],
    ["output", "times"],
    ["refine", "memory"],
];

/// A run's set-up: its resolved `case`, or what can be told of a problem that has none.
pub(super) fn describe(
    problem: &Problem,
    plan: &RunPlan,
    options: &Options,
    case: Option<&Value>,
) -> Result<Value, Error> {
    let mut setup = case.cloned().map_or_else(|| without_case(problem, plan, options), Ok)?;
    for [table, key] in FREE {
        setup.get_mut(table).and_then(Value::as_object_mut).and_then(|table| table.shift_remove(key));
    }
    setup["output"]["times"] = if let Frames::At(times) = &plan.frames { json!(times) } else { json!([]) };
    if problem.refinement.is_some() {
        // There it decides which cells are refined.
        setup["domain"]["patch"] = json!(problem.cut_for(options)?.mesh.patch());
    }
    // The carbuncle fix has a key of its own here, since its default is not the same in every release.
    if let Some(mixing) = setup.pointer_mut("/scheme/mixing") {
        *mixing = json!({ "on": mixing });
    }
    setup["precision"] = json!(options.precision);
    setup["release"] = json!(env!("CARGO_PKG_VERSION"));
    Ok(setup)
}

/// Closures are known by a checksum of the programs that they trace.
fn without_case(problem: &Problem, plan: &RunPlan, options: &Options) -> Result<Value, Error> {
    let (mut formulas, mut parameters) = (BTreeMap::<_, crc32fast::Hasher>::new(), BTreeMap::new());
    // Ranks have kernels that one process lacks.
    let blueprint = Blueprint::new(problem, &Options { ranks: Default::default(), ..options.clone() })?;
    let has_rims = blueprint.kernels.programs.iter().any(|program| program.name.starts_with("rim"));
    for program in &blueprint.kernels.programs {
        let part = match program.name.trim_end_matches(char::is_numeric) {
            // The bulk's program depends on the patches, and those of the rims hold all its formulas.
            "update" if has_rims => continue,
            "stage" | "update" | "rim" => "equations",
            "boundary" | "mirror" => "boundary",
            part @ ("initial" | "coefficients" | "absorb" | "point_source" | "flag") => part,
            _ => continue,
        };
        let sum = formulas.entry(part).or_default();
        // Each line ends with the place that wrote it.
        for line in program.to_string().lines() {
            sum.update(line.split(" # ").next().unwrap_or(line).as_bytes());
        }
        parameters.extend(program.scalars.iter().filter_map(|scalar| Some((&scalar.name, scalar.value?))));
    }
    let formulas: BTreeMap<_, _> = formulas.into_iter().map(|(part, sum)| (part, sum.finalize())).collect();
    let (mesh, sides) = (&problem.mesh, problem.boundaries[..problem.mesh.dimensions()].iter().flatten());
    let Points { sources, gauges, receivers, .. } = &problem.points;
    let source = |PointSource { variable, at, wavelet }: &PointSource| -> Result<Value, Error> {
        let program = Program::trace_in(mesh.dimensions(), "wavelet", |trace| {
            trace.output("wavelet", wavelet(&Cell::new(problem, trace)));
        })?;
        let values: Vec<_> = program.scalars.iter().map(|scalar| scalar.value).collect();
        Ok(json!({ "variable": variable, "at": at, "parameters": values }))
    };
    let receivers: Vec<_> = receivers.iter().map(|set| (&set.name, &set.variable, &set.at)).collect();
    let every = if let Frames::Every(every) = plan.frames { Some(every) } else { None };
    Ok(json!({
        "domain": {
            "lower": mesh.lower(),
            "upper": mesh.upper(),
            "cells": mesh.cells(),
            "coordinates": format!("{:?}", mesh.coordinates()),
        },
        "variables": problem.evolved_names(),
        "parameters": parameters,
        "source": sources.iter().map(source).collect::<Result<Value, _>>()?,
        "gauge": gauges,
        "receivers": receivers,
        "boundary": sides.map(kind).collect::<Vec<_>>(),
        "time": match Pace::of(problem)? {
            Pace::Fixed(dt) => json!({ "dt": dt }),
            Pace::Cfl(cfl) => json!({ "cfl": cfl }),
        },
        "output": { "formats": plan.formats, "variables": options.outputs, "every": every, "totals": plan.totals },
        "refine": problem.refinement.as_ref().map(|Refinement { levels, subcycles, refluxes, regions, .. }| {
            json!({ "levels": levels, "subcycle": subcycles, "reflux": refluxes, "region": regions })
        }),
        "formulas": formulas,
        "data": problem.data_fingerprints(),
    }))
}

/// The kinds that no formula tells apart.
fn kind(side: &Boundary) -> &'static str {
    match side {
        Boundary::Periodic => "periodic",
        Boundary::Outflow => "outflow",
        Boundary::Wall => "wall",
        _ => "a formula",
    }
}

/// How the set-up `now` differs from that of a run which has come to the time `reached`.
pub(super) fn differences(before: &Value, now: &Value, reached: f64) -> Vec<String> {
    let (is_same_release, is_traced) = (before["release"] == now["release"], now.get("formulas").is_some());
    let comparable = |setup: &Value| {
        let mut leaves = BTreeMap::new();
        flatten(String::new(), setup, &mut leaves);
        // Another release may trace the same formulas differently.
        leaves.retain(|key, _| key != "release" && (is_same_release || !key.starts_with("formulas.")));
        if let Some(Value::Array(times)) = leaves.get_mut("output.times") {
            times.retain(|time| time.as_f64().is_some_and(|time| 0.0 < time && time < reached));
        }
        leaves
    };
    let (before, now) = (comparable(before), comparable(now));
    // A scheme is resolved in full, so a key that one of the two lacks is one that its release does not have.
    let is_compared =
        |key: &&String| !key.starts_with("scheme.") || before.contains_key(*key) && now.contains_key(*key);
    let keys = before.keys().chain(now.keys().filter(|key| !before.contains_key(*key))).filter(is_compared);
    let shown = |value: Option<&Value>| value.map_or("not set".into(), Value::to_string);
    let difference = |key: &String| match key.strip_prefix("formulas.") {
        Some(part) => format!("the formulas of `{part}` have changed"),
        None if let Some(name) = key.strip_prefix("data.") => format!("the data of `{name}` has changed"),
        None => format!("`{key}` was {}, and is now {}", shown(before.get(key)), shown(now.get(key))),
    };
    // Another release's schemes may have parameters of their own.
    let is_shared = |key: &&String| before.contains_key(*key) && now.contains_key(*key);
    let keys = keys.filter(|key| is_same_release || !(is_traced && key.starts_with("parameters.")) || is_shared(key));
    keys.filter(|&key| before.get(key) != now.get(key)).map(difference).collect()
}

/// Lists the values that are no tables, by their dotted keys.
fn flatten(key: String, value: &Value, leaves: &mut BTreeMap<String, Value>) {
    let inner = |name: &str| if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
    match value {
        Value::Null => {}
        Value::Object(table) => table.iter().for_each(|(name, value)| flatten(inner(name), value, leaves)),
        _ => drop(leaves.insert(key, value.clone())),
    }
}
