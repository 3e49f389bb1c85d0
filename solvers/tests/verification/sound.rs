//! Equations that are right must raise no alarm, however awkward their states are.

use patchflux::case::{self, Case, EXAMPLES};
use patchflux::{Method, Options, Precision};

use crate::{SCALAR, TUBE, case, options, solve};

#[track_caller]
fn assert_sound(case: &Case) {
    for precision in [Precision::F64, Precision::F32] {
        let options = Options { precision, ..options() };
        let outcome = solve(case, &options).and_then(|_| case.check(&options));
        let checkup = outcome.unwrap_or_else(|error| panic!("{error}\nin {precision}: {}", case.resolved));
        assert!(checkup.warnings.is_empty(), "{:?}\n{}", checkup.warnings, case.resolved);
        assert_eq!(checkup.states > 0, matches!(case.problem.method, Method::FiniteVolume(..)), "{}", case.resolved);
    }
}

#[test]
fn the_bundled_examples() {
    for example in EXAMPLES {
        let load = |overrides: &[String]| case::load(example.name.as_ref(), overrides).unwrap();
        let cells = ["[100]", "[45, 20]", "[8, 8, 8]"][load(&[]).problem.mesh.dimensions() - 1];
        let mut overrides = vec![format!("domain.cells={cells}"), "time.steps=16".into()];
        overrides.extend(example.text.contains("\"absorbing\"").then(|| "boundary.all={ absorbing = 5 }".into()));
        // So few cells resolve only long waves.
        let shot = "source=[{ at = [1200, 15], wavelet = { ricker = 0.5, delay = 0 } }]";
        overrides.extend(example.text.contains("ricker").then(|| shot.into()));
        assert_sound(&load(&overrides));
    }
}

/// A run does not look at some of these, so this is what vouches for them.
#[test]
fn the_library_at_states_of_many_sizes() {
    let frame = r#"
        define = { a = "sin(91*x)", b = "sin(57*x + 1)", c = "sin(33*x + 2)", d = "max(0, sin(17*x))" }
        boundary.all = "wall"
        time.steps = 1
    "#;
    let [line, plane, cube] = [
        "{ lower = [0], upper = [1], cells = [300] }",
        "{ lower = [0, 0], upper = [1, 1], cells = [150, 2] }",
        "{ lower = [0, 0, 0], upper = [1, 1, 1], cells = [75, 2, 2] }",
    ];
    let plasma = "rho = 'exp(3*a)', u = '5*b*d', w = 'c', p = 'exp(2*c)', bx = '3*a*d', by = 'b*d', bz = 'c*d'";
    for (domain, equations, coefficients, initial) in [
        (
            cube,
            "'euler', gamma = 1.4, tracers = ['dye']",
            "",
            "rho = 'exp(5*a)', u = 'b*d', v = 'c', p = 'exp(3*b)', dye = 'd'",
        ),
        (line, "'euler', gamma = 1.6667", "", "rho = '1e-24*exp(a)', u = '1e7*b*d', p = '1e-12*exp(c)'"),
        (line, "'mhd', gamma = 1.6667", "", plasma),
        (cube, "'mhd', gamma = 1.6667, tracers = ['dye']", "", &format!("{plasma}, dye = 'd'")),
        (plane, "'mhd', gamma = 2", "", "rho = 1, p = 0.5, bx = 1, u = 'd'"),
        (plane, "'mhd', gamma = 2", "", "rho = '1e-20', p = '1e-10*exp(a)', by = '1e-5*b*d', u = '1e5*c'"),
        (
            plane,
            "'shallow-water', gravity = 9.81, manning = 0.03, tracers = ['dye']",
            "bed = '4e3*a'",
            "eta = 'b', u = 'c', v = 1, dye = 1",
        ),
        (line, "'shallow-water', gravity = 9.81", "bed = 1e3", "h = 'd^12', u = '3*c'"),
        (cube, "'acoustics'", "density = '1e3*exp(3*a)', sound_speed = '1.5e3*exp(b)'", "p = '1e5*c'"),
        (cube, "'elasticity'", "density = '3e3*exp(a)', lambda = '3e10*exp(b)', mu = '3e10*d'", "u = 'c'"),
        (plane, "'advection', velocity = [0, -2]", "u = 'a*d'", "q = 'b'"),
        (plane, "'burgers'", "", "u = 'a*d'"),
    ] {
        let tables = format!("domain = {domain}\nequations = {{ name = {equations} }}\ninitial = {{ {initial} }}");
        assert_sound(&case(&format!("{frame}\n{tables}\ncoefficients = {{ {coefficients} }}"), &[]));
    }
}

#[test]
fn a_gas_that_is_cold_dilute_or_floored() {
    assert_sound(&case(TUBE, &["equations.speed.x=['u - c', 'u + c']"]));
    assert_sound(&case(TUBE, &["initial.u=25", "initial.p=if(x < 0.5, 0.1, 0.01)", "time={ steps = 40 }"]));
    assert_sound(&case(TUBE, &["initial.rho=1e-24", "initial.p=if(x < 0.5, 1e-9, 1e-13)", "time={ steps = 40 }"]));
    let floored = TUBE.replace("\"0.4*(e - m*m/rho/2)\"", "\"max(0.2, 0.4*(e - m*m/rho/2))\"");
    assert_sound(&case(&floored, &[]));
}

#[test]
fn weakly_hyperbolic_systems() {
    let dust = [
        "equations.variables=['rho', 'm', 'e']",
        "equations.flux.x=['m', 'm*m/rho', 'e*m/rho']",
        "equations.speed.x=['m/rho', 'm/rho']",
        "initial={ rho = '2 + sin(9*x)', m = 'if(x < 0.3, 0, if(x < 0.5, 1e-170, x - 0.5))', e = 1 }",
    ];
    assert_sound(&case(SCALAR, &dust));
    // One eigenvalue, 1, with a single eigenvector.
    let chain = ["equations.flux.x=['m', 'e', 'rho - 3*m + 3*e']", "equations.speed.x=[1, 1]"];
    assert_sound(&case(SCALAR, &[&dust[..], &chain].concat()));
}

#[test]
fn kinks_on_which_the_derivative_and_the_speed_take_different_sides() {
    for (flux, speed) in
        [("max(0, u)", "if(u > 0, 1, 0)"), ("min(u, 0)", "if(u < 0, 1, 0)"), ("abs(u)", "['sign(u)', 'sign(u)']")]
    {
        let (flux, speed) = (format!("equations.flux.x=['{flux}']"), format!("equations.speed.x={speed}"));
        assert_sound(&case(SCALAR, &[&flux, &speed, "initial.u=floor(3*x) - 1"]));
    }
}

/// A dam break onto dry land, with this formula for the velocity.
fn water(velocity: &str) -> Case {
    let water = [
        "equations.variables=['h', 'q']",
        "equations.flux.x=['q', 'q*v + 9.81*h*h/2']",
        "equations.speed.x=abs(v) + sqrt(9.81*h)",
        "equations.admissible=h >= 0",
        "initial={ h = 'if(x < 0.3, 1, 0)', q = 0 }",
        "time.end=0.08",
        &format!("define.v={velocity}"),
    ];
    case(SCALAR, &water)
}

#[test]
fn water_of_ones_own_that_runs_onto_dry_land() {
    for velocity in ["if(h > 1e-8, q/h, 0)", "q/max(h, 1e-6)", "h*q/(h*h + 1e-14)"] {
        assert_sound(&water(velocity));
    }
    // Fading the velocity out of a film does change its waves, which is worth a warning only.
    let faded = water("sqrt(2)*h*q/sqrt(h^4 + max(h^4, 1e-8))");
    assert_eq!(solve(&faded, &options()).unwrap().time(), 0.08);
    assert!(faded.check(&options()).unwrap().warnings[0].contains("too small"));
}

#[test]
fn a_constant_bound_need_only_cover_the_states_of_the_case() {
    assert_sound(&case(SCALAR, &["equations.speed.x=1"]));
    let generous = case(SCALAR, &["equations.speed.x=4"]).check(&options()).unwrap();
    assert!((generous.tightness.unwrap() - 0.25).abs() < 1e-3);
}

#[test]
fn complex_eigenvalues_at_states_that_may_never_occur_are_a_warning() {
    let edge = ["equations.variables=['u', 'v']", "equations.flux.x=['v', 'u*u/2 - u']", "initial={ u = 1.1, v = 0 }"];
    let warnings = case(SCALAR, &edge).check(&options()).unwrap().warnings;
    assert!(warnings[0].contains("not hyperbolic") && warnings[0].contains("perturbation"), "{warnings:?}");
}
