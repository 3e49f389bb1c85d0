//! `[domain]`, `[scheme]`, `[time]` and `[output]`.

use std::sync::Arc;

use patchflux_dsl::formula::Formula;
use patchflux_dsl::{MAX_DIMENSIONS, suggest};
use serde_json::json;

use super::equations::Equations;
use super::formulas::{Group, Role};
use super::item::Item;
use super::vocabulary::{Declared, Vocabulary};
use super::{Catalogue, Checked};
use crate::run::{Format, Frames, RunPlan};
use crate::schemes::{Flux, Integrator, Limiter, Reconstruction, Scheme};
use crate::symmetry::is_gas;
use crate::{Coordinates, Mesh, Method, Problem, StepSize};

pub const COORDINATES: [(&str, Coordinates); 4] = [
    ("cartesian", Coordinates::Cartesian),
    ("cylindrical", Coordinates::Cylindrical),
    ("spherical", Coordinates::Spherical),
    ("lonlat", Coordinates::EARTH),
];
pub const FORMATS: [(&str, Format); 4] =
    [("vtk", Format::Vtk), ("png", Format::Png), ("npy", Format::Npy), ("csv", Format::Csv)];
const DEFAULT_FORMATS: [Format; 3] = [Format::Vtk, Format::Png, Format::Npy];

pub fn dimensions(domain: &Item) -> Checked<usize> {
    domain.allow(&["lower", "upper", "cells", "patch", "coordinates", "radius", "rotation"])?;
    let cells = domain.require("cells")?;
    match cells.list().len() {
        count @ 1..=MAX_DIMENSIONS => Ok(count),
        _ => Err(cells.mismatch("a list of 1 to 3 counts, x first")),
    }
}

pub fn mesh(domain: &Item, vocabulary: &Vocabulary) -> Checked<Mesh> {
    let cells = domain.require("cells")?;
    let per_axis = |name| {
        let (item, count) = (domain.require(name)?, vocabulary.dimensions);
        let expected = || item.mismatch(&format!("a list of {count}, like `domain.cells` at {}", cells.place()));
        Some(item.list()).filter(|list| list.len() == count).ok_or_else(expected)
    };
    let numbers = |name| per_axis(name)?.iter().map(|item| vocabulary.number(item)).collect::<Checked<Vec<_>>>();
    let counts = |name| -> Checked<Vec<usize>> {
        per_axis(name)?.iter().map(|item| Ok(vocabulary.count(item, 1)?.try_into().unwrap_or(usize::MAX))).collect()
    };
    let (lower, upper) = (numbers("lower")?, numbers("upper")?);
    let is_ordered = lower.iter().zip(&upper).all(|(lower, upper)| lower < upper);
    let culprit = if is_ordered { cells } else { domain.require("upper")? };
    let mut mesh = Mesh::new(&lower, &upper, &counts("cells")?).map_err(|error| culprit.error(error.to_string()))?;
    let coordinates = coordinates(domain, vocabulary)?;
    if let Some(item) = domain.get("coordinates") {
        mesh = mesh.with_coordinates(coordinates).map_err(|error| item.error(error.to_string()))?;
    }
    match domain.get("patch") {
        Some(item) => mesh.with_patch(&counts("patch")?).map_err(|error| item.error(error.to_string())),
        None => Ok(mesh),
    }
}

fn coordinates(domain: &Item, vocabulary: &Vocabulary) -> Checked<Coordinates> {
    let named = domain.get("coordinates").map_or(Ok(Coordinates::Cartesian), |item| item.choice(&COORDINATES))?;
    let given = ["radius", "rotation"].map(|key| domain.get(key));
    match (named, given) {
        (Coordinates::LonLat { radius, rotation }, _) => Ok(Coordinates::LonLat {
            radius: given[0].map_or(Ok(radius), |item| vocabulary.number_that(item, "above 0", |own| own > 0.0))?,
            rotation: given[1].map_or(Ok(rotation), |item| vocabulary.number(item))?,
        }),
        (_, [Some(item), _] | [_, Some(item)]) => {
            Err(item.key_error(format!("`{}` is that of a globe, so it needs `coordinates = \"lonlat\"`", item.key)))
        }
        _ => Ok(named),
    }
}

/// `method` with the scheme that `table` chooses.
pub fn method(table: Option<&Item>, method: &Method, catalogue: &Catalogue) -> Checked<Method> {
    fn choice<T: Copy>(table: &Item, key: &str, all: &[T], name: fn(&T) -> &'static str) -> Checked<Option<T>> {
        let choices: Vec<_> = all.iter().map(|choice| (name(choice), *choice)).collect();
        table.get(key).map(|item| item.choice(&choices)).transpose()
    }
    let Some(table) = table else { return Ok(method.clone()) };
    let Method::FiniteVolume(system, usual) = method else {
        let refuse = |(_, setting): &(_, Item)| {
            Err(setting.key_error("a stencil is its own scheme, so [scheme] does not apply to it"))
        };
        return table.entries()?.first().map_or(Ok(method.clone()), refuse);
    };
    table.allow(&["reconstruction", "limiter", "flux", "integrator", "fallback", "mixing"])?;
    let reconstruction = choice(table, "reconstruction", &Reconstruction::ALL, Reconstruction::name)?;
    let usual_integrator =
        if reconstruction == Some(Reconstruction::Weno5) { Scheme::weno5() } else { *usual }.integrator;
    let scheme = Scheme {
        reconstruction: reconstruction.unwrap_or(usual.reconstruction),
        limiter: choice(table, "limiter", &catalogue.limiters, Limiter::name)?.unwrap_or(usual.limiter),
        flux: choice(table, "flux", &catalogue.fluxes, Flux::name)?.or(usual.flux),
        integrator: choice(table, "integrator", &catalogue.integrators, Integrator::name)?.unwrap_or(usual_integrator),
        fallback: table.get("fallback").map_or(Ok(usual.fallback), Item::boolean)?,
        mixing: table.get("mixing").map(Item::boolean).transpose()?.or(usual.mixing),
    };
    match scheme.flux.and_then(|flux| flux.objection(&**system)) {
        Some(why) => Err(table.get("flux").unwrap_or(table).error(why)),
        None => Ok(Method::FiniteVolume(system.clone(), scheme)),
    }
}

/// The formula of the step size, unless a CFL number decides it.
pub fn fixed_step(time: &Item, has_speed: bool) -> Checked<Option<Formula>> {
    time.allow(&["end", "steps", "cfl", "dt"])?;
    time.exclude(["cfl", "dt"])?;
    match (time.get("dt"), time.get("cfl")) {
        (Some(dt), _) => dt.formula().map(Some),
        (_, Some(cfl)) if !has_speed => {
            Err(cfl.key_error("a stencil has no wave speeds for `cfl` to use; give `dt`, which is 1 by default"))
        }
        _ => Ok((!has_speed).then(|| Formula::number(1.0, time.place()))),
    }
}

pub fn step_size(time: &Item, vocabulary: &Arc<Vocabulary>) -> Checked<StepSize> {
    Ok(match (time.get("dt"), time.get("cfl")) {
        (Some(dt), _) => {
            StepSize::Fixed(Group::new(vocabulary, Role::StepSize, &[], vec![dt.formula()?])?.into_formula())
        }
        (_, Some(cfl)) => StepSize::Cfl(vocabulary.number_that(cfl, "above 0", |cfl| cfl > 0.0)?),
        _ => StepSize::Default,
    })
}

/// The definitions that are to be written join `problem`'s derived variables.
pub fn plan(root: &Item, problem: &mut Problem, equations: &Equations) -> Checked<RunPlan> {
    let (time, vocabulary) = (root.require("time")?, &equations.vocabulary);
    let instant = |item| vocabulary.number_that(item, "at least 0", |time| time >= 0.0);
    let mut plan = RunPlan {
        end: time.get("end").map(instant).transpose()?,
        steps: time.get("steps").map(|item| vocabulary.count(item, 0)).transpose()?,
        frames: Frames::Ends,
        formats: DEFAULT_FORMATS.into(),
        variables: problem.default_output_names(),
        ..RunPlan::default()
    };
    if problem.method.water().is_some() && root.get("initial").is_some_and(|table| table.get("eta").is_some()) {
        plan.variables.push("eta".into());
    }
    if plan.end.is_none() && plan.steps.is_none() {
        return Err(time.error("[time] needs `end` or `steps`"));
    }

    let Some(output) = root.get("output") else { return Ok(plan) };
    output.allow(&["every", "times", "formats", "variables", "maximum", "arrival", "checkpoint", "totals"])?;
    output.exclude(["every", "times"])?;
    let gap = |key| output.get(key).map(|item| vocabulary.count(item, 1)).transpose();
    (plan.checkpoint, plan.totals) = (gap("checkpoint")?, gap("totals")?);
    if let Some(item) = output.get("every") {
        plan.frames = Frames::Every(vocabulary.number_that(item, "above 0", |interval| interval > 0.0)?);
    }
    if let Some(item) = output.get("times") {
        plan.frames = Frames::At(item.list().iter().map(instant).collect::<Checked<_>>()?);
    }
    if let Some(item) = output.get("formats") {
        plan.formats = distinct(item, |format| format.choice(&FORMATS))?;
    }
    if let Some(item) = output.get("variables") {
        let stored = [problem.initial_names(), problem.evolved_names()].concat();
        for name in distinct(item, |variable| variable.text().map(String::from))? {
            if let (Some(Declared::Definition(formula)), false) = (vocabulary.get(&name), stored.contains(&name)) {
                let formulas = equations.on_state(Role::State, vec![formula.clone()])?;
                problem.derived.push((name, Arc::new(move |cell, state| formulas(cell, state)[0])));
            }
        }
        let known = problem.output_names();
        plan.variables = distinct(item, |variable| {
            let name = variable.text()?;
            known.iter().find(|known| *known == name).cloned().ok_or_else(|| {
                let hint = suggest(name, known.iter().map(String::as_str));
                variable.error(format!("unknown output variable `{name}`; {hint}"))
            })
        })?;
        if plan.variables.is_empty() {
            return Err(item.error("`output.variables` is empty; to write no fields, set `formats = []`"));
        }
    }
    Ok(plan)
}

/// What a list's entries stand for, each only once.
fn distinct<T: PartialEq>(list: &Item, read: impl Fn(&Item) -> Checked<T>) -> Checked<Vec<T>> {
    let mut values = Vec::new();
    for item in list.list() {
        let value = read(item)?;
        if !values.contains(&value) {
            values.push(value);
        }
    }
    Ok(values)
}

/// The case as it is written, with the defaults that it left open.
pub fn resolved(root: &Item, problem: &Problem, plan: &RunPlan) -> serde_json::Value {
    let mut case = root.to_json();
    case["output"]["formats"] = json!(plan.formats);
    case["output"]["variables"] = json!(plan.variables);
    if let Method::FiniteVolume(system, scheme) = &problem.method {
        case["scheme"] = json!({
            "reconstruction": scheme.reconstruction.name(),
            "limiter": scheme.limiter.name(),
            "flux": scheme.flux.unwrap_or_else(|| system.sharpest_flux()).name(),
            "integrator": scheme.integrator.name(),
            "fallback": scheme.fallback,
        });
        let is_gas = || is_gas(problem, &**system);
        if let Some(mixes) = scheme.mixes(&**system).filter(|_| problem.mesh.dimensions() > 1 && is_gas()) {
            case["scheme"]["mixing"] = json!(mixes);
        }
    }
    match (&problem.step, problem.method.default_cfl()) {
        (StepSize::Default, Some(cfl)) => case["time"]["cfl"] = json!(cfl),
        (StepSize::Default, None) => case["time"]["dt"] = json!(1),
        _ => {}
    }
    case
}
