//! `[domain]`, `[scheme]`, `[time]` and `[output]`.

use std::sync::Arc;

use patchflux_dsl::formula::Formula;
use patchflux_dsl::{MAX_DIMENSIONS, suggest};
use serde_json::json;

use super::Checked;
use super::equations::Equations;
use super::formulas::{Group, Role};
use super::item::Item;
use super::vocabulary::Vocabulary;
use crate::equations::System;
use crate::run::{Format, Frames, RunPlan};
use crate::schemes::{Flux, Integrator, Limiter, Reconstruction, Scheme};
use crate::{Mesh, Method, Problem, StepSize};

const RECONSTRUCTIONS: [(&str, Reconstruction); 2] =
    [("constant", Reconstruction::Constant), ("linear", Reconstruction::Linear)];
const LIMITERS: [(&str, Limiter); 3] =
    [("minmod", Limiter::Minmod), ("van-leer", Limiter::VanLeer), ("mc", Limiter::Mc)];
const FLUXES: [(&str, Flux); 3] = [("rusanov", Flux::Rusanov), ("hll", Flux::Hll), ("hllc", Flux::Hllc)];
const INTEGRATORS: [(&str, Integrator); 4] = [
    ("euler", Integrator::Euler),
    ("vl2", Integrator::Vl2),
    ("ssprk2", Integrator::Ssprk2),
    ("ssprk3", Integrator::Ssprk3),
];
const FORMATS: [(&str, Format); 4] =
    [("vtk", Format::Vtk), ("png", Format::Png), ("npy", Format::Npy), ("csv", Format::Csv)];
const DEFAULT_FORMATS: [Format; 3] = [Format::Vtk, Format::Png, Format::Npy];

pub fn dimensions(domain: &Item) -> Checked<usize> {
    domain.allow(&["lower", "upper", "cells", "patch", "coordinates"], &[])?;
    let cells = domain.require("cells")?;
    match cells.list().len() {
        count @ 1..=MAX_DIMENSIONS => Ok(count),
        _ => Err(cells.mismatch("a list of 1 to 3 counts, x first")),
    }
}

pub fn mesh(domain: &Item, vocabulary: &Vocabulary) -> Checked<Mesh> {
    if let Some(item) = domain.get("coordinates") {
        item.choice(&[("cartesian", ())], &["cylindrical", "spherical", "lonlat"])?;
    }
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
    let mesh = Mesh::new(&lower, &upper, &counts("cells")?).map_err(|error| culprit.error(error.to_string()))?;
    match domain.get("patch") {
        Some(item) => mesh.with_patch(&counts("patch")?).map_err(|error| item.error(error.to_string())),
        None => Ok(mesh),
    }
}

pub fn scheme(table: Option<&Item>, system: &dyn System) -> Checked<Scheme> {
    let mut scheme = Scheme::default();
    let Some(table) = table else { return Ok(scheme) };
    table.allow(&["reconstruction", "limiter", "flux", "integrator", "fallback"], &[])?;
    if let Some(item) = table.get("reconstruction") {
        scheme.reconstruction = item.choice(&RECONSTRUCTIONS, &["weno5"])?;
    }
    if let Some(item) = table.get("limiter") {
        scheme.limiter = item.choice(&LIMITERS, &[])?;
    }
    if let Some(item) = table.get("flux") {
        scheme.flux = Some(item.choice(&FLUXES, &["hlld"])?);
        if scheme.flux == Some(Flux::Hllc) && system.sharpest_flux() != Flux::Hllc {
            return Err(item.error("`hllc` needs a contact wave, which these equations lack; use `rusanov` or `hll`"));
        }
    }
    if let Some(item) = table.get("integrator") {
        scheme.integrator = item.choice(&INTEGRATORS, &["muscl-hancock", "rk4"])?;
    }
    if let Some(item) = table.get("fallback") {
        scheme.fallback = item.boolean()?;
    }
    Ok(scheme)
}

/// The formula of the step size, unless a CFL number decides it.
pub fn fixed_step(time: &Item, equations: &Equations) -> Checked<Option<Formula>> {
    time.allow(&["end", "steps", "cfl", "dt"], &[])?;
    time.exclude(["cfl", "dt"])?;
    match (time.get("dt"), time.get("cfl")) {
        (Some(dt), _) => dt.formula().map(Some),
        (_, Some(cfl)) if equations.is_stencil() => {
            Err(cfl.key_error("a stencil has no wave speeds for `cfl` to use; give `dt`, which is 1 by default"))
        }
        _ => Ok(equations.is_stencil().then(|| Formula::number(1.0, time.place()))),
    }
}

pub fn step_size(time: &Item, vocabulary: &Arc<Vocabulary>) -> Checked<StepSize> {
    Ok(match (time.get("dt"), time.get("cfl")) {
        (Some(dt), _) => StepSize::Fixed(Group::new(vocabulary, Role::StepSize, vec![dt.formula()?])?.into_formula()),
        (_, Some(cfl)) => StepSize::Cfl(vocabulary.number_that(cfl, "above 0", |cfl| cfl > 0.0)?),
        _ => StepSize::Default,
    })
}

pub fn plan(root: &Item, problem: &Problem, vocabulary: &Vocabulary) -> Checked<RunPlan> {
    let time = root.require("time")?;
    let instant = |item| vocabulary.number_that(item, "at least 0", |time| time >= 0.0);
    let mut plan = RunPlan {
        end: time.get("end").map(instant).transpose()?,
        steps: time.get("steps").map(|item| vocabulary.count(item, 0)).transpose()?,
        frames: Frames::Ends,
        formats: DEFAULT_FORMATS.into(),
        variables: problem.default_output_names(),
    };
    if plan.end.is_none() && plan.steps.is_none() {
        return Err(time.error("[time] needs `end` or `steps`"));
    }

    let Some(output) = root.get("output") else { return Ok(plan) };
    output.allow(&["every", "times", "formats", "variables"], &["maximum", "checkpoint"])?;
    output.exclude(["every", "times"])?;
    if let Some(item) = output.get("every") {
        plan.frames = Frames::Every(vocabulary.number_that(item, "above 0", |interval| interval > 0.0)?);
    }
    if let Some(item) = output.get("times") {
        plan.frames = Frames::At(item.list().iter().map(instant).collect::<Checked<_>>()?);
    }
    if let Some(item) = output.get("formats") {
        plan.formats = distinct(item, |format| format.choice(&FORMATS, &[]))?;
    }
    if let Some(item) = output.get("variables") {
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
    fn name<T: PartialEq>(choices: &[(&'static str, T)], choice: T) -> Option<&'static str> {
        choices.iter().find(|(_, known)| *known == choice).map(|&(name, _)| name)
    }
    let mut case = root.to_json();
    case["output"]["formats"] = json!(plan.formats);
    case["output"]["variables"] = json!(plan.variables);
    if let Method::FiniteVolume(system, scheme) = &problem.method {
        case["scheme"] = json!({
            "reconstruction": name(&RECONSTRUCTIONS, scheme.reconstruction),
            "limiter": name(&LIMITERS, scheme.limiter),
            "flux": name(&FLUXES, scheme.flux.unwrap_or_else(|| system.sharpest_flux())),
            "integrator": name(&INTEGRATORS, scheme.integrator),
            "fallback": scheme.fallback,
        });
    }
    match (&problem.step, &problem.method) {
        (StepSize::Default, Method::FiniteVolume(_, scheme)) => case["time"]["cfl"] = json!(scheme.default_cfl()),
        (StepSize::Default, Method::Stencil(_)) => case["time"]["dt"] = json!(1),
        _ => {}
    }
    case
}
