//! Solves one problem on several grids, and measures how fast its error falls.

mod exact;
mod grid;
mod manufactured;
mod report;

pub use self::exact::Exact;
use self::grid::Field;
pub use self::grid::Norms;
pub use self::report::{Convergence, GridRun, VariableErrors};
use crate::digits::brief;
use crate::schemes::Reconstruction;
use crate::{Error, Mesh, Method, Options, Problem, Simulation, Until};

/// Solves `problem` with each number of `cells` along x, and the other axes in proportion, and measures its errors.
///
/// The coarsest grid runs `until` a time or a number of steps, and the others to the time that it has reached. Without
/// an `exact` solution the finest grid takes its place, for [`Options::outputs`] or else the default variables.
///
/// ```
/// use patchflux::dsl::Real;
/// use patchflux::{BackendKind, Boundary, Exact, Mesh, Options, Problem, Until, converge, equations::Advection};
///
/// let mesh = Mesh::new(&[0.0], &[std::f64::consts::TAU], &[16])?;
/// let problem = Problem::from_system(mesh, Advection::new(&[1.0], 0.0), |cell| (cell.position(0) - cell.time()).sin())
///     .boundary(Boundary::Periodic);
///
/// let options = Options { backend: BackendKind::Reference, ..Options::default() };
/// let study = converge(&problem, Until::time(1.0), Some(&Exact::from_initial(&problem)), &[32, 64], &options)?;
/// assert!(study.order("q")?.l1 > 1.8, "{study}");
/// # Ok::<(), patchflux::Error>(())
/// ```
pub fn converge(
    problem: &Problem,
    mut until: Until,
    exact: Option<&Exact>,
    cells: &[usize],
    options: &Options,
) -> Result<Convergence, Error> {
    let meshes = meshes(&problem.mesh, cells, exact.is_some())?;
    exact.map_or(Ok(()), |exact| exact.validate(problem))?;
    let names = match exact {
        Some(exact) => exact.names().into(),
        None if options.outputs.is_empty() => problem.default_output_names(),
        None => options.outputs.clone(),
    };
    let (mut grids, mut errors, mut fields) = (Vec::new(), Vec::new(), Vec::new());
    let (coarsest, mut leapfrog) = (meshes[0].cells()[0] as f64, None);
    for mesh in meshes {
        let options = Options { outputs: names.clone(), times: until.time.into_iter().collect(), ..options.clone() };
        let mut simulation = Simulation::new(&Problem { mesh, leapfrog, ..problem.clone() }, &options)?;
        // A limit that is the same on every grid would keep the error in time from falling.
        leapfrog = simulation.solved_problem().leapfrog;
        simulation.refine_forcing(simulation.solved_problem().mesh.cells()[0] as f64 / coarsest);
        simulation.advance_to(until)?;
        simulation.conclude()?;
        until = Until::time(simulation.time());
        grids.push(GridRun::of(&simulation));
        match exact {
            Some(exact) => errors.push(exact.errors(&mut simulation)?),
            None => {
                fields.push(names.iter().map(|name| Field::of(&mut simulation, name)).collect::<Result<Vec<_>, _>>()?)
            }
        }
    }

    let counts: Vec<f64> = grids.iter().map(|grid| grid.cells[0] as f64).collect();
    let variable = |(variable, name): (usize, String)| {
        let Some(finest) = fields.last() else {
            let errors: Vec<Norms> = errors.iter().map(|grid| grid[variable].1).collect();
            return VariableErrors { name, orders: orders(&errors, &counts, order_of_errors), errors };
        };
        let distance = |coarse: &[Field], fine: &[Field]| coarse[variable].distance_from(&fine[variable], problem);
        // The finest grid's own error would raise the last orders. It does not enter the changes from grid to grid.
        let changes: Vec<Norms> = fields.windows(2).map(|pair| distance(&pair[0], &pair[1])).collect();
        let errors = fields[..changes.len()].iter().map(|grid| distance(grid, finest)).collect();
        VariableErrors { name, errors, orders: orders(&changes, &counts, order_of_changes) }
    };
    let time = until.time.unwrap_or_default();
    Ok(Convergence {
        time,
        is_exact: exact.is_some(),
        variables: names.into_iter().enumerate().map(variable).collect(),
        warnings: warnings(problem, &grids, time),
        grids,
    })
}

/// `mesh` with each of `cells` along x, the coarsest first. An axis of one cell stays so.
fn meshes(mesh: &Mesh, cells: &[usize], is_exact: bool) -> Result<Vec<Mesh>, Error> {
    let mut counts = cells.to_vec();
    counts.sort_unstable();
    counts.dedup();
    let (least, reference) = if is_exact { (2, "with") } else { (3, "without") };
    if counts.len() < least {
        return Err(Error::Input(format!(
            "an order takes at least {least} different grids {reference} an exact solution, but the cells are {cells:?}"
        )));
    }
    let scaled = |count: usize| {
        let across = |&own: &usize| match own {
            1 => 1,
            _ => ((own as f64 * count as f64 / mesh.cells()[0] as f64).round() as usize).max(1),
        };
        let cells: Vec<usize> = [count].into_iter().chain(mesh.cells()[1..].iter().map(across)).collect();
        mesh.with_cells(&cells)
    };
    counts.into_iter().map(scaled).collect()
}

/// The order between each two neighbouring `sizes`, from their ratio and the `counts` of cells from there on.
fn orders(sizes: &[Norms], counts: &[f64], order: fn(f64, &[f64]) -> f64) -> Vec<Norms> {
    let between = |(grid, pair): (usize, &[Norms])| {
        pair[0].zipped(pair[1], |coarse, fine| match coarse / fine {
            ratio if ratio.is_normal() => order(ratio, &counts[grid..]),
            _ => f64::NAN,
        })
    };
    sizes.windows(2).enumerate().map(between).collect()
}

fn order_of_errors(ratio: f64, counts: &[f64]) -> f64 {
    ratio.ln() / (counts[1] / counts[0]).ln()
}

/// The `p` for which `(h₀ᵖ - h₁ᵖ) / (h₁ᵖ - h₂ᵖ)` is `ratio`. That rises with `p`, so bisection finds it.
fn order_of_changes(ratio: f64, counts: &[f64]) -> f64 {
    let [coarser, finer] = [counts[0], counts[2]].map(|count| (counts[1] / count).ln());
    let (mut low, mut high) = (-63.0, 64.0);
    for _ in 0..60 {
        let middle = 0.5 * (low + high);
        *if -(middle * coarser).exp_m1() / (middle * finer).exp_m1() < ratio { &mut low } else { &mut high } = middle;
    }
    low
}

/// What makes the orders say less than they seem to.
fn warnings(problem: &Problem, grids: &[GridRun], time: f64) -> Vec<String> {
    let (first, last) = (&grids[0], &grids[grids.len() - 1]);
    let mut warnings = Vec::new();
    if last.steps == 0 {
        warnings.push("no step was taken, so these are the errors of the initial state".into());
    } else if let Some(dt) = first.dt.filter(|_| first.dt == last.dt) {
        warnings.push(format!(
            "the step is {} on every grid, so the error in time does not fall; write `dt` as a formula of `dx`",
            brief(dt)
        ));
    } else if matches!(&problem.method, Method::FiniteVolume(_, scheme) if scheme.reconstruction == Reconstruction::Weno5)
        && first.dt.is_none()
    {
        // The same steps as now on the coarsest grid.
        let spacing = problem.mesh.spacing(0) * problem.mesh.cells()[0] as f64 / first.cells[0] as f64;
        let factor = time / first.steps as f64 / spacing.powf(5.0 / 3.0);
        warnings.push(format!(
            "steps that follow `cfl` hold `weno5` to its integrator's order; to see the fifth, set `dt` to \
             `{factor:.1e}*dx^(5/3)`"
        ));
    }
    if grids.iter().any(|grid| grid.fallbacks.cells > 0) {
        warnings.push("cells fell back to first order to stay admissible, which lowers the order".into());
    }
    warnings
}
