//! Stiff sources, at the step size of the flux.

use approx::assert_relative_eq;
use patchflux::dsl::solve;
use patchflux::prelude::*;
use patchflux_tests::fields::field;

use crate::orders::{assert_order, iterated, study};
use crate::solved;

/// Jin and Xin's relaxation, whose limit is Burgers' equation.
const RELAXATION: &str = r#"
equations.name = "conservation-law"
equations.variables = ["u", "v"]
equations.flux.x = ["v", "4*u"]
equations.speed.x = 2
equations.stiff_source = [0, "(u^2/2 - v)/epsilon"]
parameters.epsilon = 1
domain = { lower = [0], upper = [1], cells = [8] }
boundary.all = "periodic"
initial = { u = "1 + 0.3*sin(2*pi*x)", v = "u^2/2" }
time.end = 0.2
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn relaxation_is_second_order_however_stiff() {
    let unhurried = study(RELAXATION, &[], &[200, 400, 800]).grids[2].steps;
    for epsilon in ["1", "1e-2", "1e-6", "1e-12", "1e-30"] {
        for start in ["initial.v=u^2/2", "initial.v=0"] {
            // Steps that adapt resolve a transient, which adds to their number and hides the order.
            let epsilon = &*format!("parameters.epsilon={epsilon}");
            let adapted = solved(RELAXATION, &[epsilon, start, "domain.cells=[800]"]).steps();
            assert!(adapted <= unhurried + if start.ends_with('0') { 200 } else { 1 }, "{epsilon}, {start}: {adapted}");
            let study = study(RELAXATION, &[epsilon, start, "time.dt=0.4*dx"], &[200, 400, 800]);
            let orders = ["u", "v"].map(|name| study.order(name).unwrap().l1);
            assert!(orders.iter().all(|order| (order - 2.0).abs() < 0.2), "{epsilon}, {start}\n{study}");
            assert!(study.grids[2].steps <= unhurried + 1 && study.grids[2].fallbacks.halvings == 0, "{epsilon}");
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_stiff_limit_is_the_equilibrium_law() {
    let root = iterated("s", "1 + 0.3*sin(2*pi*(x - @*t))");
    assert_order(2.0, RELAXATION, &["parameters.epsilon=1e-14", &root, "exact={ u = 's', v = 's^2/2' }"], [400, 800]);
}

/// Robertson's reactions, whose rates span nine decades. The values at t = 40 are those of Hairer and Wanner's book.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn nonlinear_kinetics_take_steps_far_longer_than_their_fastest_time() {
    let text = r#"
        equations.name = "conservation-law"
        equations.variables = ["a", "b", "c"]
        equations.flux.x = ["a", "b", "c"]
        equations.speed.x = 1
        equations.stiff_source = ["1e4*b*c - 0.04*a", "0.04*a - 1e4*b*c - 3e7*b^2", "3e7*b^2"]
        domain = { lower = [0], upper = [1], cells = [8] }
        boundary.all = "periodic"
        initial = { a = 1, b = 0, c = 0 }
        time.end = 40
    "#;
    let mut simulation = solved(text, &[]);
    let [a, b, c] = ["a", "b", "c"].map(|name| field(&mut simulation, name)[3]);
    assert_relative_eq!(a, 0.7158270687, max_relative = 1e-5);
    assert_relative_eq!(b, 9.185534765e-6, max_relative = 1e-4);
    assert!((a + b + c - 1.0).abs() < 1e-12 && simulation.steps() < 440, "{} steps", simulation.steps());
}

/// No entry on this matrix's diagonal is a usable pivot.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_dense_solve_pivots() {
    let update = |_: &Cell, [zero, b, c]: [Expr; 3]| {
        let rows =
            [[0.0, 2.0, 1.0], [3.0, 0.0, 1.0], [4.0, 1.0, 0.0]].map(|row| row.map(|entry| entry + zero).to_vec());
        solve(&rows, &[zero + 7.0, b, c]).try_into().unwrap()
    };
    let (mesh, stencil) = (Mesh::new(&[0.0], &[1.0], &[8]).unwrap(), Stencil::new(["a", "b", "c"], update));
    let problem = Problem::from_stencil(mesh, stencil, |_| [0.0, 6.0, 6.0].map(Expr::from));
    let mut simulation = problem.on(BackendKind::Cpu).build().unwrap();
    simulation.step().unwrap();
    for (name, exact) in [("a", 1.0), ("b", 2.0), ("c", 3.0)] {
        assert_relative_eq!(field(&mut simulation, name)[5], exact, epsilon = 1e-14);
    }
}

const REACTION: &str = r#"
equations = { name = "conservation-law", variables = ["u"], flux.x = ["u"], speed.x = 1, stiff_source = ["k*u*(1 - u)"] }
parameters.k = 1
domain = { lower = [0], upper = [1], cells = [50] }
boundary.all = "periodic"
initial.u = 0.01
time.end = 0.2
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn fast_growth_ends_on_the_stable_equilibrium() {
    for rate in ["parameters.k=1e3", "parameters.k=1e6", "parameters.k=1e8"] {
        assert_relative_eq!(field(&mut solved(REACTION, &[rate]), "u")[7], 1.0, epsilon = 1e-9);
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn fast_decay_stays_positive_at_the_step_of_the_flux() {
    let decay = ["equations.stiff_source=['-k*u']", "equations.admissible=u >= 0", "initial.u=1"];
    for rate in ["parameters.k=1e4", "parameters.k=1e12"] {
        let mut simulation = solved(REACTION, &[&decay[..], &[rate]].concat());
        assert!(field(&mut simulation, "u").iter().all(|u| (0.0..1e-12).contains(u)), "{rate}");
        assert_eq!((simulation.steps(), simulation.fallbacks().halvings), (13, 0), "{rate}");
    }
}
