//! What is refused before anything is compiled or allocated.

use std::collections::HashSet;

use patchflux_dsl::AXIS_NAMES;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::backends::Device;
use crate::{Boundary, Coordinates, Error, Method, Problem};

/// The most evolved variables that a problem may have.
const MAX_VARIABLES: usize = 1024;

pub(super) fn problem(problem: &Problem) -> Result<(), Error> {
    let dimensions = problem.mesh.dimensions();
    let refuse = |key, message: String| Err(problem.refusal(key, message));
    if let Method::FiniteVolume(system, _) = &problem.method
        && let Some(own) = system.dimensions().filter(|&own| own != dimensions)
    {
        return refuse("equations", format!("the equations are {own}D, but the mesh is {dimensions}D"));
    }
    let (evolved, initial) = (problem.evolved_names(), problem.initial_names());
    if !(1..=MAX_VARIABLES).contains(&evolved.len()) {
        return refuse("equations", format!("there must be 1 to {MAX_VARIABLES} variables, not {}", evolved.len()));
    }
    if initial.len() != evolved.len() {
        return refuse("equations", format!("the primitives {initial:?} must be as many as the variables {evolved:?}"));
    }
    for names in [&evolved, &initial] {
        let mut seen = HashSet::new();
        if let Some(twice) =
            names.iter().chain(problem.coefficients.iter().map(|(name, _)| name)).find(|name| !seen.insert(*name))
        {
            return refuse("equations", format!("two variables or coefficients are called `{twice}`"));
        }
    }
    let (vectors, staggered) = match &problem.method {
        Method::FiniteVolume(system, _) => (system.vectors(), evolved.len()),
        Method::Stencil(stencil) => (Vec::new(), stencil.staggered_axes.len()),
    };
    if let Some(place) = vectors.into_iter().flatten().find(|&place| place >= evolved.len()) {
        return refuse(
            "equations.vectors",
            format!("a vector lists variable {place}, but they count from 0 to {}", evolved.len() - 1),
        );
    }
    if [problem.odd_axes().len(), staggered] != [evolved.len(); 2] {
        return refuse("equations", format!("the odd and the staggered axes need an entry for each of {evolved:?}"));
    }
    let is_curved = problem.mesh.coordinates() != Coordinates::Cartesian;
    match &problem.method {
        Method::FiniteVolume(system, scheme) => {
            let is_missing = |name: &String| problem.coefficients.iter().all(|(given, _)| given != name);
            if let Some((name, _)) = system.coefficients().iter().find(|(name, needed)| *needed && is_missing(name)) {
                return refuse("coefficients", format!("these equations need a coefficient called `{name}`"));
            }
            if let Some(why) = scheme.flux.and_then(|flux| flux.objection(&**system)) {
                return refuse("scheme.flux", why);
            }
        }
        Method::Stencil(_) if is_curved => {
            return refuse(
                "domain.coordinates",
                "curved coordinates need finite volumes, and these equations are a stencil".into(),
            );
        }
        Method::Stencil(_) if !problem.sources.is_empty() => {
            return refuse("equations", "a stencil takes no added source; make it part of the update".into());
        }
        Method::Stencil(_) => {}
    }
    if is_curved && matches!(problem.boundaries[0][0], Boundary::Periodic) {
        return refuse("boundary", "x is a radius, which cannot be periodic".into());
    }
    for (sides, axis) in problem.boundaries.iter().zip(AXIS_NAMES).take(dimensions) {
        if sides.iter().filter(|side| matches!(side, Boundary::Periodic)).count() == 1 {
            return refuse(
                "boundary",
                format!("{axis} is periodic on one side only; make both sides periodic, or neither"),
            );
        }
    }
    Ok(())
}

pub(super) fn output_name(problem: &Problem, name: &str) -> Result<(), Error> {
    let known = problem.output_names();
    if known.iter().any(|known| known == name) {
        return Ok(());
    }
    Err(problem.refusal("output.variables", format!("there is no variable `{name}`; there are {}", known.join(", "))))
}

/// The system lends more memory than it has, and would end the run without a word once that was touched.
pub(super) fn memory(problem: &Problem, needed: usize) -> Result<(), Error> {
    /// Not worth asking about.
    const LITTLE: usize = 32 << 20;
    if needed <= LITTLE || !sysinfo::IS_SUPPORTED_SYSTEM {
        return Ok(());
    }
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    let own = if cfg!(target_os = "linux") { system.available_memory() } else { system.total_memory() };
    let available = system.cgroup_limits().map_or(own, |limits| own.min(limits.total_memory));
    fit(problem, needed, "this machine", available as usize)
}

/// The fields must fit a device's memory, and a copy of the `state` the host's.
pub(super) fn device_memory(problem: &Problem, device: &Device, needed: usize, state: usize) -> Result<(), Error> {
    memory(problem, if device.is_cpu { needed.saturating_add(state) } else { state })?;
    fit(problem, needed, &format!("the device `{}`", device.name), device.memory_bytes.unwrap_or(usize::MAX))
}

fn fit(problem: &Problem, needed: usize, owner: &str, available: usize) -> Result<(), Error> {
    if needed <= available {
        return Ok(());
    }
    let [needed, available] = [needed as f64, available as f64].map(|bytes| bytes / 1e9);
    let (cells, patch) = (problem.mesh.cells(), problem.mesh.patch());
    let remedy = if cells == patch { "fewer cells" } else { "fewer cells, larger patches" };
    let message = format!(
        "{cells:?} cells need {needed:.1} GB of memory, but {owner} has {available:.1} GB free; use {remedy} or f32"
    );
    Err(problem.refusal("domain.cells", message))
}
