//! A stratified gas at rest between walls stays at rest.

use crate::{Desk, finish, reply};

/// Ten scale heights of an isothermal gas.
const ISOTHERMAL: &str = r#"
equations = { name = "euler", gamma = "5/3", gravity = [-1] }
domain = { lower = [0], upper = [10], cells = [128] }
boundary.all = "wall"
initial = { rho = "exp(-x)", p = "exp(-x)" }
time.end = 100
"#;

/// The same for a gas of one's own, with no primitive variables and no vectors.
const OWN: &str = r#"
define = { u = "mx/rho", p = "0.4*(energy - mx*u/2)" }
domain = { lower = [0], upper = [10], cells = [128] }
boundary.all = "wall"
initial = { rho = "exp(-x)", mx = 0, energy = "2.5*exp(-x)" }
time.end = 100

[equations]
name = "conservation-law"
variables = ["rho", "mx", "energy"]
flux.x = ["mx", "mx*u + p", "(energy + p)*u"]
speed.x = "abs(u) + sqrt(1.4*p/rho)"
source = [0, "-rho", "-mx"]
"#;

/// The density at the end, and the relative change in the total energy.
fn solved(desk: &Desk, settings: &[&str]) -> (Vec<f64>, f64) {
    let mut command = desk.command("run case.toml --json --threads 1 --force --out out --set output.formats=['npy']");
    let reply = reply(&finish(command.args(settings.iter().flat_map(|setting| ["--set", setting])), 0));
    let is_open = settings.iter().any(|setting| setting.contains("outflow"));
    assert!(is_open || reply["drift"]["rho"].as_f64().unwrap().abs() < 1e-13, "{settings:?}");
    (desk.array("out/final/rho.npy"), reply["drift"]["energy"].as_f64().unwrap())
}

/// No cell's density may change by more than a thousandth, nor the energy by more than 1e-4.
#[track_caller]
fn assert_stays(case: &str, settings: &[&str]) {
    let desk = Desk::with(case);
    let (before, _) = solved(&desk, &[settings, &["time.end=1e-12"]].concat());
    let (after, energy) = solved(&desk, settings);
    let change = before.iter().zip(after).map(|(before, after)| (after / before - 1.0).abs()).fold(0.0, f64::max);
    assert!(change < 1e-3 && energy.abs() < 1e-4, "{settings:?}: {change:e}, {energy:e}");
}

const POLYTROPE: [&str; 2] = ["initial.rho=(1 - x/12)^1.5", "initial.p=4.8*(1 - x/12)^2.5"];

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_atmosphere_stays_at_rest_by_any_scheme() {
    assert_stays(ISOTHERMAL, &[]);
    assert_stays(ISOTHERMAL, &["domain.cells=[10]"]);
    assert_stays(ISOTHERMAL, &POLYTROPE);
    assert_stays(ISOTHERMAL, &["scheme={ integrator = 'vl2', flux = 'hll' }"]);
    assert_stays(ISOTHERMAL, &["scheme={ reconstruction = 'constant', integrator = 'euler', flux = 'rusanov' }"]);
    assert_stays(ISOTHERMAL, &["scheme.reconstruction=weno5", "domain.cells=[32]"]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_atmosphere_gains_no_energy_once_it_has_settled() {
    let desk = Desk::with(ISOTHERMAL);
    let energy = |end| solved(&desk, &[POLYTROPE[0], POLYTROPE[1], "domain.cells=[16]", end]).1;
    assert!((energy("time.end=16000") - energy("time.end=8000")).abs() < 1e-7);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_atmosphere_stays_at_rest_in_any_box() {
    assert_stays(ISOTHERMAL, &["boundary.all=no-slip", "equations.viscosity=1e-6"]);
    assert_stays(ISOTHERMAL, &["domain={ lower = [1], upper = [11], cells = [64], coordinates = 'spherical' }"]);
    assert_stays(ISOTHERMAL, &["refine={ levels = 1, where = 'x > 8' }"]);
    let oblique = "initial={ rho = 'exp(0.6*x - 0.8*z)', p = 'exp(0.6*x - 0.8*z)' }";
    let cuboid = "domain={ lower = [0, 0, 0], upper = [2, 1, 4], cells = [8, 2, 12] }";
    assert_stays(ISOTHERMAL, &["equations.gravity=[0.6, 0, -0.8]", oblique, cuboid]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn gravity_may_be_written_as_a_source() {
    assert_stays(OWN, &[]);
    let varying = "equations={ name = 'euler', gamma = 1.4, source = [0, '-rho*x/8', '-mx*x/8'] }";
    assert_stays(ISOTHERMAL, &[varying, "initial={ rho = 'exp(-x^2/16)', p = 'exp(-x^2/16)' }"]);
    let plasma = "equations={ name = 'mhd', gamma = 1.4, source = [0, '-rho', 0, 0, '-mx', 0, 0, 0] }";
    assert_stays(ISOTHERMAL, &[plasma, "initial.bx=0.01", "initial.by=0.02"]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn gravity_may_be_written_as_the_slope_of_a_potential() {
    let case = OWN.replace(r#"source = [0, "-rho", "-mx"]"#, "nonconservative.x = [0, 'rho*d(phi)', 'mx*d(phi)']");
    assert_stays(&case, &["coefficients.phi=x"]);
    let initial = "initial={ rho = 'exp(-phi)', mx = 0, energy = '2.5*exp(-phi)' }";
    assert_stays(&case, &["coefficients.phi=x^2/16", initial]);
}

/// Parker's atmosphere, in which the field has as much pressure as the gas.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_magnetic_field_may_hold_an_atmosphere_up() {
    let plasma = "equations={ name = 'mhd', gamma = '5/3', source = [0, '-rho', 0, 0, '-mx', 0, 0, 0] }";
    assert_stays(ISOTHERMAL, &[plasma, "initial.p=exp(-x)/2", "initial.by=exp(-x/2)"]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_atmosphere_stays_at_rest_with_open_sides() {
    for sides in ["boundary.all=outflow", "boundary={ x_lower = 'wall', x_upper = 'outflow' }"] {
        assert_stays(ISOTHERMAL, &[sides]);
    }
}
