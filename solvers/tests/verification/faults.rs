//! Mistakes that are put into case files on purpose.

use patchflux::{Options, Precision, Simulation, Until};

use crate::{SCALAR, TUBE, assert_refused, case, options, solve};

/// Both a check and a run must refuse the case, in either precision.
#[track_caller]
fn assert_caught(text: &str, overrides: &[&str], words: &[&str]) {
    for precision in [Precision::F64, Precision::F32] {
        let (case, options) = (case(text, overrides), Options { precision, ..options() });
        assert_refused(case.check(&options), words);
        assert_refused(solve(&case, &options), words);
    }
}

#[test]
fn a_speed_that_is_too_small() {
    let words = ["case.toml:5:", "speed along x is too small", "t = 0"];
    assert_caught(&SCALAR.replace("abs(u)", "0.99*abs(u)"), &[], &words);
    assert_caught(SCALAR, &["equations.speed.x=0.5"], &["it is 0.5", "eigenvalue 1,", "u = 1,", "cell ["]);
    for more in ["time.end=1", "time.dt=0.01", "equations.source=['1']"] {
        assert_caught(SCALAR, &["equations.speed.x=0", more], &["--set equations.speed.x", "it is 0,"]);
    }
    assert_caught(TUBE, &["define.c=sqrt(p/rho)"], &["case.toml:9:", "too small"]);
    let bubble = ["initial.rho=if(abs(x - 0.51) < 0.005, 1e-3, 1)", "initial.p=1", "equations.speed.x=2"];
    assert_caught(TUBE, &bubble, &["it is 2,", "37.4166", "cell [25]"]);
    let dilute = ["initial.rho=1e-24", "initial.p=1e-12", "define.c=0.99*sqrt(1.4*p/rho)", "time.end=1e-8"];
    assert_caught(TUBE, &dilute, &["too small", "1.18322e6"]);
}

#[test]
fn a_speed_that_is_too_small_in_one_cell_of_one_patch() {
    let plane = [
        "domain={ lower = [0, 0], upper = [100, 90], cells = [100, 90], patch = [32, 32] }",
        "equations.flux.y=['k*u*u/2']",
        "equations.speed.y=1",
        "define.spot=if(abs(x - 97.5) + abs(y - 41.5) < 0.1, 1, 0)",
    ];
    let words = ["along y", "eigenvalue 1.5", "cell [97, 41]", "position [97.5, 41.5]"];
    for spike in
        [["initial.u=if(spot > 0, 1.5, sin(x))", "coefficients.k=1"], ["initial.u=1", "coefficients.k=1 + spot/2"]]
    {
        assert_caught(SCALAR, &[&plane[..], &spike].concat(), &words);
    }
}

#[test]
fn a_speed_that_is_too_small_only_at_states_that_develop() {
    assert_caught(TUBE, &["equations.speed.x=c"], &["too small"]);
    let driven = ["initial.u=0", "equations.source=['1']", "equations.speed.x=min(abs(u), 0.19)", "time.dt=0.001"];
    assert_caught(SCALAR, &driven, &["it is 0.19", "t = 0.2"]);
    // Buckley and Leverett's waves are fastest between the two initial states, and then leave.
    let oil = ["equations.flux.x=['u*u/(u*u + (1 - u)^2)']", "equations.speed.x=1.2", "initial.u=if(x < 0.5, 1, 0)"];
    assert_caught(SCALAR, &oil, &["it is 1.2"]);
}

#[test]
fn a_speed_that_is_too_small_only_at_the_boundary() {
    let inflow = ["equations.speed.x=1", "boundary.x_upper={ value = { u = -2 } }"];
    assert_caught(SCALAR, &inflow, &["eigenvalue -2", "ghost cell [50]", "t = 0"]);
    // The trial ends long before.
    let late = ["equations.speed.x=1", "boundary.x_lower={ value = { u = 'if(t > 900, 2, 1)' } }", "time.end=1000"];
    assert_refused(case(SCALAR, &late).check(&options()), &["eigenvalue 2", "ghost cell [-1]", "t = 9"]);
}

#[test]
fn only_a_check_tries_states_that_do_not_occur() {
    let resting = case(TUBE, &["equations.speed.x=c", "initial.rho=1e-24", "initial.p=1e-12", "time={ steps = 9 }"]);
    assert_refused(resting.check(&options()), &["too small", "perturbation", "inadmissible"]);
    assert_eq!(solve(&resting, &options()).unwrap().steps(), 9);
}

#[test]
fn a_wrong_pair_of_speeds() {
    assert_caught(TUBE, &["equations.speed.x=['u', 'u + c']"], &["leave out a wave", "span 0 to 1."]);
    assert_caught(SCALAR, &["equations.speed.x=['-u', 0]"], &["leave out a wave"]);
}

#[test]
fn equations_that_are_not_hyperbolic() {
    let pair = ["equations.variables=['u', 'v']", "initial.v=0", "equations.speed.x=9"];
    let words = ["not hyperbolic along x", "0 ± 2i"];
    assert_caught(SCALAR, &[&pair[..], &["equations.flux.x=['v', '-4*u']"]].concat(), &words);
    let product = ["equations.flux.x=['v', 'u']", "equations.nonconservative.x=[0, '-5*d(u)']"];
    assert_caught(SCALAR, &[&pair[..], &product].concat(), &words);
    assert_caught(&TUBE.replace("m*u + p", "m*u - p"), &[], &["case.toml:8:", "not hyperbolic"]);
}

#[test]
fn conversions_that_do_not_invert() {
    let words = ["case.toml:6:", "do not invert"];
    assert_caught(&TUBE.replace("p/0.4", "p/0.4001"), &[], &words);
    // At rest there is no kinetic energy to forget.
    assert_caught(&TUBE.replace(" + rho*u*u/2", ""), &[], &words);
    assert_caught(&TUBE.replace("\"m/rho\"", "\"m\""), &[], &words);
    let branch = ["equations.primitives=['w']", "equations.to_primitive=['sqrt(u)']", "equations.to_conserved=['w*w']"];
    assert_caught(SCALAR, &[&branch[..], &["initial={ w = -2 }"]].concat(), &["`w` is -2.0, and comes back as 2.0"]);
}

#[test]
fn written_fields_are_looked_at_and_a_refusal_stands_until_they_are_mended() {
    let case = case(SCALAR, &["equations.speed.x=1"]);
    let mut simulation = Simulation::new(&case.problem, &options()).unwrap();
    simulation.set_field("u", &[3.0; 50]).unwrap();
    for _ in 0..2 {
        assert_refused(simulation.step(), &["eigenvalue 3"]);
    }
    simulation.set_field("u", &[0.5; 50]).unwrap();
    simulation.advance_to(Until::steps(2)).unwrap();
    assert_eq!(simulation.time(), 2.0 * 0.8 / 50.0);
}

#[test]
fn a_run_can_be_told_not_to_look() {
    let (case, unchecked) = (case(SCALAR, &["equations.speed.x=0.9"]), Options { is_unchecked: true, ..options() });
    assert_eq!(solve(&case, &unchecked).unwrap().time(), 0.2);
    assert_refused(case.check(&unchecked), &["too small"]);
}
