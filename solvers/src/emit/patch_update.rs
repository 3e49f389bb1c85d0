//! ExaHyPE 2's Rusanov step for a problem's equations, as a program on one of its patches.

use patchflux_codegen_cpp::export::PATCH_SCALARS;
use patchflux_dsl::{Centring, Expr, Program, Real, ReductionKind, Trace};

use crate::cell::{complete, mapped, zipped};
use crate::equations::{Change, State, System};
use crate::schemes::{Side, centred, sources};
use crate::{Cell, Coordinates, Error, Mesh, Method, Problem};

/// Reads the variables and then the coefficients, writes the same, and finds the new state's largest speed.
pub(super) fn trace(problem: &Problem) -> Result<Program, Error> {
    let refusal = |key, what: &str| problem.refusal(key, format!("ExaHyPE's Rusanov step has no {what}"));
    let Method::FiniteVolume(system, _) = &problem.method else {
        return Err(refusal("equations", "stencils; export one with `--to c` and `--to header`"));
    };
    if problem.mesh.coordinates() != Coordinates::Cartesian {
        return Err(refusal("domain.coordinates", "curved coordinates"));
    }
    // Each patch brings its own widths, so these must not be taken for equal.
    let dimensions = problem.mesh.dimensions();
    let mesh = Mesh::new(&[0.0; 3][..dimensions], &[1.0, 2.0, 3.0][..dimensions], &[1; 3][..dimensions])?;
    let (patch, mut lacking) = (Problem { mesh, ..problem.clone() }, None);
    let program = Program::trace_in(dimensions, "rusanov", |trace| lacking = update(&patch, &**system, trace))?;

    let is_wide = |read: &patchflux_dsl::Footprint| {
        read.reach.radius().iter().any(|&cells| cells > 1)
            || [0b011, 0b101, 0b110].iter().any(|&axes| read.crosses(axes))
    };
    match lacking {
        Some(what) => Err(refusal("equations", what)),
        None if program.field_footprints()[0].iter().any(is_wide) => {
            Err(refusal("equations", "fluxes, speeds or sources that read other cells"))
        }
        None => Ok(program),
    }
}

/// Traces the step, and names a term of the equations that it leaves out.
fn update(problem: &Problem, system: &dyn System, trace: &Trace) -> Option<&'static str> {
    let (dimensions, unknowns) = (problem.mesh.dimensions(), system.variables().len());
    let values = trace.inputs("in", unknowns + problem.coefficients.len(), Centring::Cell);
    let (q, auxiliaries) = values.split_at(unknowns);
    let cell = Cell::without_coefficients(problem, trace).with_coefficients(auxiliaries.into());
    let corners = &PATCH_SCALARS[PATCH_SCALARS.len() - 3..];
    let place = |face: Option<usize>| {
        let within = |axis| trace.index(axis).to_real() + if face == Some(axis) { 1.0 } else { 0.5 };
        cell.with_position((0..dimensions).map(|a| trace.scalar(corners[a]) + within(a) * cell.spacing(a)).collect())
    };
    let cell = place(None);
    let centre = Side { state: State::of_conserved(system, &cell, q.into()), cell: cell.clone() };

    let mut twice = centred::outflows(system, &cell, &centre.state).expect("both faces are given the centre's place");
    for axis in 0..dimensions {
        let Some(products) = product(system, &centre, &place(Some(axis)), axis) else { continue };
        let both = mapped(&products, |upper| if upper.is_zero() { upper } else { upper.at(axis, -1) + upper });
        twice = zipped(&twice, &both, |sum, both| sum.plus(cell.aspect(axis).times(both)));
    }
    let ratio = 0.5 * cell.dt() / cell.spacing(0);
    let add_source = |new: Vec<Expr>, source: Vec<Expr>| zipped(&new, &source, |q, rate| q.plus(cell.dt().times(rate)));
    let new = sources(system, &centre).into_iter().fold(zipped(q, &twice, |q, twice| q - ratio * twice), add_source);
    trace.outputs("out", &[&new, auxiliaries].concat(), Centring::Cell);

    let after = cell.with_time(cell.time() + cell.dt());
    let state = State::of_conserved(system, &after, new);
    let speeds = (0..dimensions).map(|axis| system.max_speed(&after, &state, axis));
    trace.reduce("largest", ReductionKind::Maximum, speeds.reduce(Real::max).expect("a mesh has an axis"));

    let gradient = vec![centre.state.primitive.clone(); dimensions];
    let is_viscous = (0..dimensions).any(|axis| system.viscous_flux(&cell, &centre.state, &gradient, axis).is_some());
    let is_stiff = system.stiff_source(&cell, &centre.state).is_some() || !problem.stiff_sources.is_empty();
    let terms = [
        (is_viscous, "viscous fluxes"),
        (is_stiff, "stiff sources or friction"),
        (!problem.points.sources.is_empty(), "point sources"),
    ];
    terms.into_iter().find_map(|(has, what)| has.then_some(what))
}

/// The non-conservative product at a cell's upper `face`: of the mean state, and the jump between the two centres.
fn product(system: &dyn System, centre: &Side, face: &Cell, axis: usize) -> Option<Vec<Expr>> {
    let mean = |values| mapped(values, |value| 0.5 * (value + value.at(axis, 1)));
    let face = face.with_coefficients(mean(centre.cell.coefficients()));
    let state = State::of_conserved(system, &face, mean(&centre.state.conserved));
    let change = Change { distance: face.spacing(axis), ..centre.change_to(&centre.at(axis, 1)) };
    let products = system.nonconservative(&face, &state, &change, axis)?;
    Some(complete("non-conservative product", products, state.conserved.len()))
}
