//! A limiter, a Riemann solver, a boundary and a tableau from another crate, in Rust and by name in a case file.

use approx::assert_relative_eq;
use patchflux::prelude::*;
use patchflux::schemes::{Face, RiemannSolver, SlopeLimiter, Tableau};
use patchflux_tests::fields::{field, mean_difference};

const BLAST: &str = r#"
    equations = { name = "euler", gamma = 1.4 }
    domain = { lower = [0], upper = [1], cells = [50] }
    boundary.all = "outflow"
    initial = { rho = "1 + x", p = "if(x < 0.3, 2, 0.5)" }
    time.end = 0.4
"#;

struct SmallerSlope;

impl SlopeLimiter for SmallerSlope {
    fn name(&self) -> &str {
        "smaller-slope"
    }
    fn slope(&self, backward: Expr, forward: Expr) -> Expr {
        0.5 * (backward.sign() + forward.sign()) * backward.abs().min(forward.abs())
    }
}

struct LocalLaxFriedrichs;

impl RiemannSolver for LocalLaxFriedrichs {
    fn name(&self) -> &str {
        "local-lax-friedrichs"
    }
    fn flux(&self, system: &dyn System, face: &Face) -> Vec<Expr> {
        let ([left, right], jump) = (face.fluxes(system), face.jump(system));
        let speeds = face.each(|side| system.max_speed(&side.cell, &side.state, face.axis()));
        (0..jump.len()).map(|n| 0.5 * (left[n] + right[n] - speeds[0].max(speeds[1]) * jump[n])).collect()
    }
}

const SHU_OSHER: Tableau =
    Tableau { name: "shu-osher", rows: &[&[1.0], &[0.25, 0.25], &[1.0 / 6.0, 1.0 / 6.0, 2.0 / 3.0]] };
const THREE_EIGHTHS: Tableau = Tableau {
    name: "three-eighths",
    rows: &[&[1.0 / 3.0], &[-1.0 / 3.0, 1.0], &[1.0, -1.0, 1.0], &[0.125, 0.375, 0.375, 0.125]],
};

fn piston(speed: f64) -> Boundary {
    Boundary::mirror(move |_, (rho, u, p): (Expr, Expr, Expr)| (rho, 2.0 * speed - u, p))
}

fn blast(setting: &str) -> Problem {
    let catalogue = Catalogue::default().limiter(&SmallerSlope).flux(&LocalLaxFriedrichs).integrator(&SHU_OSHER);
    catalogue.boundary("still-piston", piston(0.0)).parse("blast", BLAST, &[setting.into()]).unwrap().problem
}

fn solved(problem: Problem, end: f64, name: &str) -> Vec<f64> {
    let mut simulation = problem.on(BackendKind::Reference).build().unwrap();
    simulation.advance_to(Until::time(end)).unwrap();
    field(&mut simulation, name)
}

/// The choice called `own` for `key`, and the same made `in_rust`, must do what the one called `library` does.
fn assert_equals_the_library(key: &str, [own, library]: [&str; 2], in_rust: impl Fn(Problem) -> Problem) {
    let (plain, named) = (blast("time.cfl=0.8"), |name| blast(&format!("{key}={name}")));
    let [by_name, from_rust, wanted, otherwise] =
        [named(own), in_rust(plain.clone()), named(library), plain].map(|problem| solved(problem, 0.4, "rho"));
    assert_eq!(by_name, from_rust);
    assert_relative_eq!(by_name[..], wanted[..], max_relative = 1e-11);
    assert!(mean_difference(&by_name, &otherwise) > 1e-4, "the choice has no effect");
}

#[test]
fn a_limiter_can_be_added() {
    let scheme = Scheme { limiter: Limiter::Custom(&SmallerSlope), ..Scheme::default() };
    assert_equals_the_library("scheme.limiter", ["smaller-slope", "minmod"], |problem| problem.scheme(scheme));
}

#[test]
fn a_riemann_solver_can_be_added() {
    let scheme = Scheme { flux: Some(Flux::Custom(&LocalLaxFriedrichs)), ..Scheme::default() };
    assert_equals_the_library("scheme.flux", ["local-lax-friedrichs", "rusanov"], |problem| problem.scheme(scheme));
}

#[test]
fn a_tableau_can_be_added() {
    let scheme = Scheme { integrator: Integrator::Custom(&SHU_OSHER), ..Scheme::default() };
    assert_equals_the_library("scheme.integrator", ["shu-osher", "ssprk3"], |problem| problem.scheme(scheme));
}

#[test]
fn a_boundary_can_be_added() {
    assert_equals_the_library("boundary.all", ["still-piston", "wall"], |problem| problem.boundary(piston(0.0)));
}

#[test]
fn a_tableau_that_the_library_lacks_has_its_order() {
    let scheme = Scheme { integrator: Integrator::Custom(&THREE_EIGHTHS), ..Scheme::default() };
    let growth = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4]).unwrap(), Burgers::<1>::new(0.0), |_| 1.0.into())
        .source(|cell, state| state.conserved[0] * cell.time().cos())
        .scheme(scheme);
    let [coarse, fine] = [0.05, 0.025].map(|dt| solved(growth.clone().dt(dt), 2.0, "u")[0] - 2f64.sin().exp());
    assert_relative_eq!((coarse / fine).log2(), 4.0, epsilon = 0.2);
}

#[test]
fn a_moving_mirror_drives_the_shock_that_a_piston_does() {
    let (gamma, speed) = (1.4, 0.5);
    let at_rest = |_: &Cell| (1.0.into(), [0.0.into()], 1.0.into());
    let tube = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[100]).unwrap(), Euler::<1>::new(gamma), at_rest);
    let pressure = solved(tube.sides(0, piston(speed), Boundary::Outflow), 0.4, "p");
    let lead = 0.25 * (gamma + 1.0) * speed;
    let shock = lead + f64::sqrt(lead * lead + gamma);
    assert_relative_eq!(pressure[10..50], [1.0 + shock * speed; 40][..], max_relative = 2e-3);
}
