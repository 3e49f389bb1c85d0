//! What is refused before anything is compiled or allocated.

use std::collections::HashSet;

use patchflux_dsl::{AXIS_NAMES, Centring, Program};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::backends::Device;
use crate::equations::{self, State};
use crate::points::Points;
use crate::schemes::{Scheme, Side, sources};
use crate::{Boundary, Cell, Coordinates, Error, Method, Problem, Ranks};

/// The most evolved variables that a problem may have.
const MAX_VARIABLES: usize = 1024;
/// Each has a launch of its own.
const MOST_SOURCES: usize = 1000;
pub(crate) const THINNEST_LAYER: usize = 5;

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
        Method::Stencil(_) if !(problem.sources.is_empty() && problem.stiff_sources.is_empty()) => {
            return refuse("equations", "a stencil takes no added source; make it part of the update".into());
        }
        Method::Stencil(_) => {}
    }
    let (curved_axis, is_water) = (problem.mesh.coordinates().curved_axis(), problem.method.water().is_some());
    if problem.mesh.coordinates().is_lonlat() && !is_water {
        return refuse("domain.coordinates", "`lonlat` coordinates are for `shallow-water` only".into());
    }
    if is_curved && matches!(problem.boundaries[curved_axis][0], Boundary::Periodic) {
        let what = ["x is a radius", "y is a latitude"][curved_axis];
        return refuse("boundary", format!("{what}, which cannot be periodic"));
    }
    if !is_water
        && problem.boundaries[..dimensions].iter().flatten().any(|side| matches!(side, Boundary::Incoming { .. }))
    {
        return refuse("boundary", "an `incoming` wave is for `shallow-water` only".into());
    }
    for (sides, axis) in problem.boundaries.iter().zip(AXIS_NAMES).take(dimensions) {
        if sides.iter().filter(|side| matches!(side, Boundary::Periodic)).count() == 1 {
            return refuse(
                "boundary",
                format!("{axis} is periodic on one side only; make both sides periodic, or neither"),
            );
        }
    }
    layers(problem).and_then(|()| points(problem))
}

/// What only the symmetry of a problem's equations shows.
pub(super) fn symmetry(problem: &Problem, system: &dyn equations::System, scheme: &Scheme) -> Result<(), Error> {
    let is_ambiguous =
        |&axis: &usize| problem.has_wall(axis) && problem.walls(axis).is_some_and(|own| own.is_ambiguous);
    if let Some(axis) = (0..problem.mesh.dimensions()).find(is_ambiguous) {
        let message = format!(
            "a wall across {} negates the normal components of vectors, and the flux does not tell which variables those \
             are; list them in `vectors`, as in `vectors = [[\"u\"]]`, or make each an array in a law's state",
            AXIS_NAMES[axis]
        );
        return Err(problem.refusal("equations.vectors", message));
    }
    if scheme.mixing == Some(true) && problem.gas().is_none() && problem.places.contains_key("scheme.mixing") {
        return Err(problem.refusal("scheme.mixing", "only a gas mixes along a shock, and these equations are none"));
    }
    if problem.mesh.coordinates() != Coordinates::Cartesian && lacks_hoop_stress(problem, system)? {
        return Err(problem.refusal(
            "domain.coordinates",
            "curved coordinates turn vectors, and these equations do not say how; equations of your own need a \
             `hoop_stress`, which is the pressure for a radial momentum",
        ));
    }
    Ok(())
}

/// Equations that declare no vector may turn theirs by a source.
fn lacks_hoop_stress(problem: &Problem, system: &dyn equations::System) -> Result<bool, Error> {
    let (dimensions, curved_axis) = (problem.mesh.dimensions(), problem.mesh.coordinates().curved_axis());
    let Some(odd) = problem.walls(curved_axis).map(|walls| &walls.odd.conserved) else { return Ok(false) };
    let (is_declared, mut lacks) = (system.vectors().concat().iter().any(|&place| odd[place]), false);
    Program::trace_in(dimensions, "hoop_stress", |trace| {
        let cell = Cell::new(problem, trace);
        let state = State::of_conserved(system, &cell, trace.inputs("state", odd.len(), Centring::Cell));
        lacks = system.hoop_stress(&cell, &state, &vec![state.primitive.clone(); dimensions]).is_none()
            && (is_declared || odd.contains(&true) && sources(system, &Side { cell, state }).is_empty());
    })?;
    Ok(lacks)
}

fn layers(problem: &Problem) -> Result<(), Error> {
    for (axis, &cells) in problem.mesh.cells().iter().enumerate() {
        let is_absorbing = |side: &Boundary| matches!(side, Boundary::Absorbing(_));
        let ([lower, upper], name) = (problem.layers(axis), AXIS_NAMES[axis]);
        let is_thin = |side: &Boundary| matches!(side, Boundary::Absorbing(..THINNEST_LAYER));
        let why = match &problem.boundaries[axis] {
            sides if !sides.iter().any(is_absorbing) => continue,
            _ if problem.method.wave().is_none() => "only the equations `wave` have absorbing layers".into(),
            sides if sides.iter().any(is_thin) => format!("an absorbing layer needs at least {THINNEST_LAYER} cells"),
            _ if lower.saturating_add(upper) >= cells => {
                format!(
                    "absorbing layers lie inside the domain, and these would take all of its {cells} cells in {name}"
                )
            }
            _ => continue,
        };
        return Err(problem.refusal("boundary", why));
    }
    Ok(())
}

fn points(problem: &Problem) -> Result<(), Error> {
    let (Points { sources, gauges, receivers, .. }, evolved) = (&problem.points, problem.evolved_names());
    let refuse = |key, message: String| Err(problem.refusal(key, message));
    let places = sources.iter().map(|own| ("source", &own.at)).chain(gauges.iter().map(|(_, at)| ("gauge", at)));
    for (key, at) in places.chain(receivers.iter().flat_map(|set| &set.at).map(|at| ("receivers", at))) {
        problem.objection_to_point(at).map_or(Ok(()), |why| refuse(key, why))?;
    }
    let variables = sources.iter().map(|own| ("source", &own.variable));
    let mut variables = variables.chain(receivers.iter().map(|set| ("receivers", &set.variable)));
    if let Some((key, name)) = variables.find(|(_, name)| !evolved.contains(name)) {
        return refuse(key, format!("there is no evolved variable `{name}`; there are {}", evolved.join(", ")));
    }
    if let Some(set) = receivers.iter().find(|set| set.at.is_empty() || set.name.is_empty()) {
        return refuse("receivers", format!("the receivers {:?} need a name and at least one point", set.name));
    }
    if sources.len() > MOST_SOURCES {
        return refuse("source", format!("there may be {MOST_SOURCES} point sources, not {}", sources.len()));
    }
    if !sources.is_empty() && problem.mesh.coordinates() != Coordinates::Cartesian {
        return refuse("source", "point sources need Cartesian coordinates".into());
    }
    if problem.method.wave().is_some() && sources.iter().any(|source| source.variable != evolved[0]) {
        return refuse("source", format!("a wave's sources act on `{}`", evolved[0]));
    }
    for (key, what, names) in [
        ("gauge", "gauges", gauges.iter().map(|(name, _)| name.clone()).collect()),
        ("receivers", "sets of receivers", receivers.iter().map(|set| set.name.clone()).collect()),
        ("output", "output variables", [problem.output_names(), problem.tracked_names()].concat()),
    ] {
        let mut seen = HashSet::new();
        if let Some(twice) = names.iter().find(|name| !seen.insert(*name)) {
            return refuse(key, format!("two {what} are called `{twice}`"));
        }
    }
    Ok(())
}

/// The slots that gauges and receivers fill are addressed with 32 bits.
pub(super) fn recorded_values(problem: &Problem, count: usize) -> Result<(), Error> {
    match count < 1 << 30 {
        true => Ok(()),
        false => Err(problem.refusal("receivers", "there are too many receivers and gauges; 250,000 fit in 3D")),
    }
}

pub(super) fn output_name(problem: &Problem, name: &str) -> Result<(), Error> {
    let known = problem.output_names();
    if known.iter().chain(&problem.tracked_names()).any(|known| known == name) {
        return Ok(());
    }
    Err(problem.refusal("output.variables", format!("there is no variable `{name}`; there are {}", known.join(", "))))
}

/// The memory that is free for each of so many `ranks` on this machine. The system lends more than it has, and would
/// end the run without a word once that was touched.
fn host_memory(ranks: usize) -> usize {
    if !sysinfo::IS_SUPPORTED_SYSTEM {
        return usize::MAX;
    }
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    let own = if cfg!(target_os = "linux") { system.available_memory() } else { system.total_memory() };
    let available = system.cgroup_limits().map_or(own, |limits| own.min(limits.total_memory)) / ranks as u64;
    #[cfg(target_os = "linux")]
    let available =
        rustix::process::getrlimit(rustix::process::Resource::As).current.map_or(available, |own| own.min(available));
    available as usize
}

/// The same on a `device`, if there is one. It may be the host, with a copy for the host of what is read.
pub(super) fn free_memory(device: Option<&Device>, ranks: usize) -> usize {
    let on_host = host_memory(ranks) / if device.is_some() { 2 } else { 1 };
    device.and_then(|device| device.memory_bytes).map_or(on_host, |own| own.min(on_host))
}

pub(super) fn memory(problem: &Problem, needed: usize, ranks: &Ranks) -> Result<(), Error> {
    /// Not worth asking about.
    const LITTLE: usize = 32 << 20;
    let owner = if ranks.is_alone() { "this machine" } else { "one rank" };
    if needed <= LITTLE { Ok(()) } else { fit(problem, needed, owner, host_memory(ranks.on_this_machine())) }
}

/// The fields must fit a device's memory, and a copy of the `state` the host's.
pub(super) fn device_memory(
    problem: &Problem,
    device: &Device,
    needed: usize,
    state: usize,
    ranks: &Ranks,
) -> Result<(), Error> {
    memory(problem, if device.is_cpu { needed.saturating_add(state) } else { state }, ranks)?;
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
