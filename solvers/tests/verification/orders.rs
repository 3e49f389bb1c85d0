//! Norms and orders, against errors that are known in closed form.

use std::f64::consts::TAU;

use approx::assert_relative_eq;
use patchflux::dsl::Real;
use patchflux::equations::Advection;
use patchflux::{Boundary, Exact, Mesh, Problem, Simulation, Until, converge};

use crate::{assert_refused, case, options, parse};

/// A field that never changes, and whose error is `dx^power` times a smooth function.
const PLANTED: &str = r#"
[equations]
name = "stencil"
update.u = "u + 0*dt"
[parameters]
power = 3
[domain]
lower = [0, 0]
upper = [1, 1]
cells = [8, 12]
[boundary]
x = "outflow"
y = "periodic"
[initial]
u = "exp(x)*sin(2*pi*y) + dx^power*(1 + x)"
[time]
end = 0.5
dt = "dx"
"#;

#[test]
fn norms_match_the_amplification_factor_of_upwind_differences() {
    let text = r#"
        equations = { name = "advection", velocity = [1] }
        domain = { lower = [0], upper = [1], cells = [10] }
        boundary.all = "periodic"
        scheme = { reconstruction = "constant", integrator = "euler" }
        time = { end = 1, dt = "dx/2" }
        exact.q = "sin(2*pi*(x - t))"
    "#;
    let study = case(text, &[]).converge(&[48, 16], &options()).unwrap();
    // At a Courant number of a half, a step damps the wave by cos(π dx) and keeps its phase.
    let loss = |cells: i32| 1.0 - (0.5 * TAU / f64::from(cells)).cos().powi(2 * cells);
    for (errors, cells) in study.variables[0].errors.iter().zip([16, 48]) {
        let half_cell = 0.5 * TAU / f64::from(cells);
        assert_relative_eq!(errors.l1, loss(cells) * 2.0 / f64::from(cells) / half_cell.sin(), max_relative = 1e-10);
        assert_relative_eq!(errors.l2, loss(cells) / 2f64.sqrt(), max_relative = 1e-10);
        assert_relative_eq!(errors.max, loss(cells) * half_cell.cos(), max_relative = 1e-10);
    }
    assert_relative_eq!(study.order("q").unwrap().l2, (loss(16) / loss(48)).log(3.0), max_relative = 1e-10);
    assert_eq!((study.grids[1].steps, study.warnings.len()), (96, 0));
    assert_refused(study.order("v"), &["`v`"]);
}

#[test]
fn norms_are_weighed_by_volume_at_any_scale() {
    for scale in [1.0, 1e200, 1e-200] {
        let mesh =
            Mesh::new(&[0.0], &[1.0], &[2]).unwrap().with_coordinates(patchflux::Coordinates::Spherical).unwrap();
        let problem = Problem::from_system(mesh, Advection::new(&[1.0], 0.0), |cell| 0.0 * cell.position(0));
        let inner = Exact::function(["q"], move |x, _| [if x[0] < 0.5 { scale } else { 0.0 }]);
        let norms = inner.errors(&mut Simulation::new(&problem, &options()).unwrap()).unwrap()[0].1;
        assert_relative_eq!(norms.l1 / scale, 0.125, max_relative = 1e-14);
        assert_relative_eq!(norms.l2 / scale, 0.125f64.sqrt(), max_relative = 1e-14);
    }
}

#[test]
fn the_finest_grid_gives_the_planted_order_for_any_ratios_and_staggering() {
    for (power, cells, staggered) in
        [(1.0, [16, 32, 64], "[]"), (2.0, [16, 20, 50], r#"["x", "y"]"#), (4.0, [24, 36, 48], r#"["y"]"#)]
    {
        let overrides = [format!("parameters.power={power}"), format!("equations.staggered.u={staggered}")];
        let study = case(PLANTED, &[&overrides[0], &overrides[1]]).converge(&cells, &options()).unwrap();
        assert!((study.order("u").unwrap().l1 - power).abs() < 0.02, "{study}");
        let [coarse, fine] = [cells[0], cells[2]].map(|count| (count as f64).powf(-power));
        let mean = if staggered.contains('x') { 1.5 - 0.5 / cells[0] as f64 } else { 1.5 };
        assert_relative_eq!(study.variables[0].errors[0].l1, mean * (coarse - fine), max_relative = 1e-3);
        assert_eq!(study.grids[2].cells, [cells[2], cells[2] * 3 / 2]);
    }
}

#[test]
fn a_staggered_field_is_compared_at_its_own_places() {
    let overrides = [r#"equations.staggered.u=["y"]"#, "exact.u=exp(x)*sin(2*pi*y)"];
    let study = case(PLANTED, &overrides).converge(&[8, 16], &options()).unwrap();
    assert_relative_eq!(study.error("u").unwrap().l1, 1.5 / 4096.0, max_relative = 1e-9);
}

#[test]
fn fifth_order_shows_without_an_exact_solution() {
    let text = r#"
        equations.name = "burgers"
        domain = { lower = [0], upper = [1], cells = [10] }
        boundary.all = "periodic"
        scheme.reconstruction = "weno5"
        initial.u = "1 + 0.2*sin(2*pi*x)"
        time = { end = 0.1, dt = "2*dx^(5/3)" }
    "#;
    let study = case(text, &[]).converge(&[40, 80, 160], &options()).unwrap();
    assert!((study.order("u").unwrap().l1 - 5.0).abs() < 0.3, "{study}");
    assert!(study.warnings.is_empty());

    // With a CFL number the error in time shows, and the warning's own formula removes it.
    let wave = ["equations={ name = 'advection', velocity = [1] }", "initial={ q = 'sin(2*pi*x)' }"];
    let study = |time: &str| case(text, &[wave[0], wave[1], time]).converge(&[40, 80, 160], &options()).unwrap();
    let adapting = study("time={ end = 0.5 }");
    assert!(adapting.order("q").unwrap().l1 < 4.5, "{adapting}");
    let advised = study(&format!("time={{ end = 0.5, dt = '{}' }}", adapting.warnings[0].rsplit('`').nth(1).unwrap()));
    assert!((advised.order("q").unwrap().l1 - 5.0).abs() < 0.2, "{advised}");
}

#[test]
fn steps_set_the_time_on_the_coarsest_grid() {
    let study = case(PLANTED, &["time.steps=3"]).converge(&[8, 16, 32], &options()).unwrap();
    assert_eq!(study.time, 0.375);
    assert_eq!(study.grids.iter().map(|grid| grid.steps).collect::<Vec<_>>(), [3, 6, 12]);

    let study = case(PLANTED, &["time.dt=0.25"]).converge(&[8, 16, 32], &options()).unwrap();
    assert!(study.warnings[0].contains("0.25 on every grid"));
}

#[test]
fn formulas_and_functions_give_the_same_errors() {
    let mesh = Mesh::new(&[0.0, 0.0], &[TAU, TAU], &[4, 2]).unwrap();
    let problem = Problem::from_system(mesh, Advection::new(&[1.0, 2.0], 0.0), |cell| {
        (cell.position(0) + cell.position(1) - 3.0 * cell.time()).sin()
    });
    let problem = problem.boundary(Boundary::Periodic);
    let error = |exact: Exact| {
        converge(&problem, Until::time(0.1), Some(&exact), &[16, 128], &options()).unwrap().error("q").unwrap().l2
    };
    let expected = error(Exact::function(["q"], |x, t| [(x[0] + x[1] - 3.0 * t).sin()]));
    assert!(expected < 2e-3);
    assert_relative_eq!(error(Exact::from_initial(&problem)), expected, max_relative = 1e-9);
}

#[test]
fn studies_that_cannot_be_made_are_refused() {
    let study = |overrides: &[&str], cells: &[usize]| parse(PLANTED, overrides)?.converge(cells, &options());
    assert_refused(study(&[], &[8, 16, 16]), &["at least 3"]);
    assert_refused(study(&["exact.u=0"], &[8]), &["at least 2"]);
    assert_refused(study(&["exact.u=0"], &[0, 8]), &["`cells` in x is 0"]);
    assert_refused(study(&["exact.v=0"], &[4, 8]), &["--set exact.v", "unknown key `v`"]);
    assert_refused(study(&["exact.manufactured=false"], &[4, 8]), &["at least one of u"]);
    assert_refused(study(&["exact.u=sqrt(x - t)"], &[4, 8]), &["--set exact.u", "not finite", "t = 0.5"]);
    assert_refused(study(&["exact.u=0", "exact.manufactured=true"], &[4, 8]), &["a stencil is an update"]);
    let stray = Exact::function(["w"], |_, _| [0.0]);
    assert_refused(converge(&case(PLANTED, &[]).problem, Until::steps(1), Some(&stray), &[4, 8], &options()), &["`w`"]);
}
