//! Every equation and scheme shows its design order. Only solutions that say so are manufactured, since the source
//! would make up for a wrong term.

use patchflux::{Convergence, Options};

use crate::case;

const SECOND: &str = "scheme.reconstruction=linear";
/// With steps that shrink as h^(5/3), the third order in time keeps up with the fifth in space.
const FIFTH: [&str; 2] = ["scheme.reconstruction=weno5", "time.dt=stride*dx^(5/3)"];

#[track_caller]
pub fn study(text: &str, settings: &[&str], cells: &[usize]) -> Convergence {
    let options = Options { threads: Some(1), ..Options::default() };
    case(text, settings).converge(cells, &options).unwrap_or_else(|error| panic!("{error}\nwith {settings:?}"))
}

/// The mean error of each variable that has an exact solution falls at `order`, to within 0.2.
/// It may be up to 0.6 more, as what a limiter does to the extrema fades faster than the rest.
#[track_caller]
pub fn assert_order(order: f64, text: &str, settings: &[&str], cells: [usize; 2]) {
    let study = study(text, settings, &cells);
    let is_right = |found: f64| (order - 0.2..order + 0.6).contains(&found);
    assert!(study.variables.iter().all(|variable| is_right(variable.orders[0].l1)), "{settings:?}\n{study}");
}

/// The periodic unit box.
fn unit(dimensions: usize) -> String {
    let [lower, upper, cells] = [0, 1, 8].map(|value| vec![value; dimensions]);
    format!("domain={{ lower = {lower:?}, upper = {upper:?}, cells = {cells:?} }}")
}

const ADVECTION: &str = r#"
equations = { name = "advection", velocity = [1], diffusivity = "kappa" }
parameters = { kappa = 0, stride = 2 }
domain = { lower = [0], upper = [1], cells = [8] }
boundary.all = "periodic"
exact.q = "exp(-4*pi^2*kappa*t)*sin(2*pi*(x - t))"
time.end = 0.3
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn advection_and_diffusion() {
    assert_order(1.0, ADVECTION, &["scheme={ reconstruction = 'constant', integrator = 'euler' }"], [200, 400]);
    for integrator in ["vl2", "muscl-hancock", "ssprk2", "ssprk3", "rk4"] {
        let integrator = format!("scheme.integrator={integrator}");
        assert_order(2.0, ADVECTION, &[&integrator], [800, 1600]);
        // Under `cfl`, diffusion would change the Courant number from grid to grid.
        assert_order(2.0, ADVECTION, &[&integrator, "parameters.kappa=0.002", "time.dt=dx/10"], [800, 1600]);
    }
    assert_order(5.0, ADVECTION, &FIFTH, [40, 80]);
    assert_order(5.0, ADVECTION, &[FIFTH[0], "time.dt=2*dx^2", "parameters.kappa=0.001"], [40, 80]);
    let oblique = [&unit(3), "equations.velocity=[1, -0.5, 0.3]", "exact.q=sin(2*pi*(x + y + z - 0.8*t))"];
    assert_order(2.0, ADVECTION, &oblique, [48, 96]);
    assert_order(5.0, ADVECTION, &[&oblique[..], &FIFTH, &["parameters.stride=1"]].concat(), [20, 40]);
}

/// A flow that turns, and so carries a hill round the centre.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn advection_in_a_given_flow() {
    let text = r#"
        equations.name = "advection"
        parameters.stride = 1
        coefficients = { u = "-y", v = "x" }
        domain = { lower = [-1, -1], upper = [1, 1], cells = [8, 8] }
        boundary.all = "outflow"
        exact.q = "exp(-60*((x - 0.3*cos(t))^2 + (y - 0.3*sin(t))^2))"
        time.end = 0.5
    "#;
    assert_order(2.0, text, &[], [200, 400]);
    assert_order(5.0, text, &FIFTH, [100, 200]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn each_integrator_in_time() {
    let text = r#"
        equations = { name = "conservation-law", variables = ["q"], flux.x = [0], speed.x = 0, source = ["-2*t*q^2"] }
        domain = { lower = [0], upper = [1], cells = [8] }
        boundary.all = "periodic"
        exact.q = "1/(1 + t^2)"
        time = { end = 2, dt = "dx" }
    "#;
    // MUSCL-Hancock takes a source at the step's middle time, which is exact here, and to fourth order in the state.
    for (order, name) in [(1, "euler"), (2, "vl2"), (4, "muscl-hancock"), (2, "ssprk2"), (3, "ssprk3"), (4, "rk4")] {
        assert_order(order.into(), text, &[&format!("scheme.integrator={name}")], [32, 64]);
    }
}

/// A setting that defines `NAME` as the fixed point of `formula`, in which `@` stands for it.
pub fn iterated(name: &str, formula: &str) -> String {
    let round = |n: usize| format!("{name}{} = '{}'", n + 1, formula.replace('@', &format!("{name}{n}")));
    format!("define={{ {name}0 = 0, {}, {name} = '{name}30' }}", (0..30).map(round).collect::<Vec<_>>().join(", "))
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn burgers_before_it_breaks_and_with_viscosity() {
    let text = r#"
        equations.name = "burgers"
        parameters.stride = 1
        domain = { lower = [0, 0], upper = [1, 1], cells = [8, 8] }
        boundary.all = "periodic"
        exact.u = "root"
        time.end = 0.05
    "#;
    let wave = iterated("root", "0.2 + 0.5*sin(2*pi*(x + y - 2*@*t))");
    assert_order(2.0, text, &[&wave], [200, 400]);
    assert_order(5.0, text, &[&wave, FIFTH[0], FIFTH[1]], [80, 160]);
    let front =
        [&unit(1), "boundary.all=exact", "equations.viscosity=0.02", "exact.u=0.5 - tanh((x - 0.4 - t/2)/0.04)"];
    assert_order(2.0, text, &front, [200, 400]);
}

/// A sound wave of finite size along the diagonal. Each state moves at its own speed.
const GAS: &str = r#"
equations = { name = "euler", gamma = 1.4 }
parameters.stride = 1
domain = { lower = [0, 0], upper = [1, 1], cells = [8, 8] }
boundary.all = "periodic"
exact = { rho = "(1 + s/5)^5", u = "s/sqrt(2)", v = "s/sqrt(2)", p = "(1 + s/5)^7/1.4" }
time.end = 0.15
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_nonlinear_sound_wave_in_several_dimensions() {
    let plane = iterated("s", "0.1*sin(2*pi*(x + y - sqrt(2)*(1 + 1.2*@)*t))");
    assert_order(2.0, GAS, &[&plane], [128, 256]);
    for flux in ["scheme.flux=hllc", "scheme.flux=rusanov"] {
        assert_order(5.0, GAS, &[&plane, FIFTH[0], FIFTH[1], flux], [48, 96]);
    }
    let space = iterated("s", "0.1*sin(2*pi*(x + y + z - sqrt(3)*(1 + 1.2*@)*t))");
    let velocity = ["u", "v", "w"].map(|name| format!("exact.{name}=s/sqrt(3)"));
    let settings = [&unit(3), &space, &velocity[0], &velocity[1], &velocity[2], FIFTH[0], FIFTH[1], "time.end=0.05"];
    assert_order(5.0, GAS, &settings, [24, 48]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_vortex_with_a_tracer_in_free_fall() {
    let text = r#"
        equations = { name = "euler", gamma = 1.4, gravity = [0.4, -1], tracers = ["dye"] }
        parameters.stride = 0.3
        define = { X = "x - t - 0.2*t^2", Y = "y + t^2/2", swirl = "2/(2*pi)*exp((1 - X^2 - Y^2)/2)", T = "1 - swirl^2/7" }
        domain = { lower = [-7.5, -7.5], upper = [7.5, 7.5], cells = [8, 8] }
        boundary.all = "periodic"
        exact = { rho = "T^2.5", u = "1 + 0.4*t - swirl*Y", v = "swirl*X - t", p = "T^3.5", dye = "swirl" }
        time.end = 0.3
    "#;
    assert_order(2.0, text, &[], [200, 400]);
    assert_order(5.0, text, &FIFTH, [120, 240]);
}

/// Couette's flow between a wall at rest and a moving one, whose friction heats the gas.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_viscous_gas_between_walls() {
    let text = r#"
        equations = { name = "euler", gamma = 1.4, viscosity = 0.05, prandtl = 0.7 }
        domain = { lower = [0, 0], upper = [1, 1], cells = [8, 1] }
        boundary = { x_lower = "no-slip", x_upper.mirror = { u = "-u", v = "4 - v", rho = "p/(2 - p/rho)" }, y = "periodic" }
        initial = { rho = "1/(1 + 0.4*(1 - x^2))", v = "2*x", p = 1 }
        exact.rho = "1/(1 + 0.7*4/(2*3.5)*(1 - x^2))"
        time.end = 2
    "#;
    assert_order(2.0, text, &[], [32, 64]);
}

/// Kirchhoff's rate holds for a weak viscosity. It is the only test of the stress along the flow.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn sound_decays_at_kirchhoffs_rate() {
    let text = r#"
        equations = { name = "euler", gamma = 1.4, viscosity = 2e-4, prandtl = 0.7 }
        define.s = "1e-7*exp(-4*pi^2*1e-4*(4/3 + 0.4/0.7)*t)*sin(2*pi*(x - t))"
        domain = { lower = [0], upper = [1], cells = [8] }
        boundary.all = "periodic"
        scheme = { reconstruction = "weno5", integrator = "rk4" }
        initial = { rho = "1 + s", u = "s", p = "1/1.4 + s" }
        exact.u = "s"
        time.end = 20
    "#;
    // The wave loses 14% of its size.
    let error = study(text, &[], &[32, 64]).error("u").unwrap().max;
    assert!(error < 1e-3 * 1e-7, "{error}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn shallow_water_over_a_bed_and_with_friction() {
    // Bernoulli's law gives the bed under which this flow is steady.
    let steady = r#"
        equations = { name = "shallow-water", gravity = 9.81 }
        parameters.stride = 0.5
        define.depth = "1 + 0.2*sin(2*pi*(x + y))"
        coefficients.bed = "-depth - 1/(9.81*depth^2)"
        domain = { lower = [0, 0], upper = [1, 1], cells = [8, 8] }
        boundary.all = "periodic"
        exact = { h = "depth", u = "1/depth", v = "1/depth" }
        time.end = 0.05
    "#;
    assert_order(2.0, steady, &[], [200, 400]);
    assert_order(5.0, steady, &FIFTH, [50, 100]);
    let slowing = [
        &unit(1),
        "equations.manning=0.5",
        "coefficients.bed=0",
        "define.depth=2",
        "initial={ h = 'depth', u = 3 }",
        "exact={ u = '3/(1 + 9.81*0.25*3*t/2^(4/3))' }",
        "time.end=1",
    ];
    assert_order(2.0, steady, &slowing, [50, 100]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_circularly_polarised_alfven_wave() {
    let text = r#"
        equations = { name = "mhd", gamma = "5/3" }
        parameters.stride = 0.8
        define = { phase = "2*pi*(x + y + sqrt(2)*t)", across = "0.3*sin(phase)/sqrt(2)", up = "0.3*cos(phase)" }
        domain = { lower = [0, 0], upper = [1, 1], cells = [8, 8] }
        boundary.all = "periodic"
        initial = { rho = 1, p = 0.3, u = "-across", v = "across", w = "up", bx = "sqrt(0.5) + u", by = "sqrt(0.5) + v", bz = "w" }
        exact = { u = "-across", w = "up", by = "sqrt(0.5) + across", bz = "up" }
        time.end = 0.2
    "#;
    assert_order(2.0, text, &[], [128, 256]);
    assert_order(5.0, text, &FIFTH, [32, 64]);
}

const SOUND: &str = r#"
equations.name = "acoustics"
parameters.stride = 0.5
coefficients = { density = 3, sound_speed = 2 }
domain = { lower = [0, 0], upper = [1, 1], cells = [8, 8] }
boundary.all = "periodic"
define.wave = "sin(2*pi*(x + y - 2*sqrt(2)*t))"
exact = { p = "6*wave", u = "wave/sqrt(2)", v = "wave/sqrt(2)" }
time.end = 0.1
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn acoustics_in_uniform_and_varying_media_and_in_a_sphere() {
    let varying = [
        "coefficients.density=3 + sin(2*pi*x)",
        "coefficients.sound_speed=2 + cos(2*pi*(x - y))/2",
        "exact.manufactured=true",
    ];
    for medium in [&[][..], &varying] {
        assert_order(2.0, SOUND, &[medium, &[SECOND]].concat(), [200, 400]);
        assert_order(5.0, SOUND, &[medium, &FIFTH].concat(), [40, 80]);
    }
    let sphere = [
        &unit(1),
        "domain.coordinates=spherical",
        "boundary={ x_lower = 'wall', x_upper = 'exact' }",
        "define.wave=sin(5*x)/x",
        "exact={ p = 'wave*cos(10*t)', u = '(wave - 5*cos(5*x))/x*sin(10*t)/30' }",
    ];
    assert_order(2.0, SOUND, &sphere, [400, 800]);
}

/// A pressure wave along x + y at speed 2, and a shear wave against it at speed 1.
const SOLID: &str = r#"
equations.name = "elasticity"
parameters.stride = 0.5
coefficients = { density = 2, lambda = 4, mu = 2 }
define = { P = "sin(2*pi*(x + y - 2*sqrt(2)*t))", S = "cos(2*pi*(x + y + sqrt(2)*t))" }
domain = { lower = [0, 0], upper = [1, 1], cells = [8, 8] }
boundary.all = "periodic"
exact = { u = "P + S", v = "P - S", sxx = "sqrt(2)*(2*S - 3*P)", sxy = "-sqrt(2)*P", syy = "-sqrt(2)*(2*S + 3*P)" }
time.end = 0.1
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn elasticity_in_uniform_and_varying_media() {
    let varying = [
        "coefficients.density=2 + sin(2*pi*x)/2",
        "coefficients.mu=2 + cos(2*pi*(x - y))/2",
        "exact.manufactured=true",
    ];
    for medium in [&[][..], &varying] {
        assert_order(2.0, SOLID, &[medium, &[SECOND]].concat(), [200, 400]);
        assert_order(5.0, SOLID, &[medium, &FIFTH].concat(), [40, 80]);
    }
}

/// A mode of a cube with conducting walls. The step shrinks so that the error in time keeps up.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn maxwell_in_a_cavity() {
    let text = r#"
        equations = { name = "maxwell", order = "n" }
        parameters.n = 2
        coefficients = { permittivity = 2, permeability = 1.5 }
        domain = { lower = [0, 0, 0], upper = ["pi", "pi", "pi"], cells = [8, 8, 8] }
        boundary.all = "wall"
        exact.ex = "cos(x)*sin(y)*sin(z)*cos(t)"
        exact.ey = "2*sin(x)*cos(y)*sin(z)*cos(t)"
        exact.ez = "-3*sin(x)*sin(y)*cos(z)*cos(t)"
        exact.hx = "5*sin(x)*cos(y)*cos(z)*sin(t)/1.5"
        exact.hy = "-4*cos(x)*sin(y)*cos(z)*sin(t)/1.5"
        exact.hz = "-cos(x)*cos(y)*sin(z)*sin(t)/1.5"
        time = { end = 1, dt = "dx^(n/2)/4" }
    "#;
    for order in [2, 4, 6] {
        assert_order(order.into(), text, &[&format!("parameters.n={order}")], [12, 24]);
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn differences_of_any_even_order() {
    let text = r#"
        equations.name = "stencil"
        equations.update = { first = "dx(f)", second = "dxx(f)", up = "dx_up(f)", down = "dx_down(f)" }
        coefficients.f = "sin(x)"
        domain = { lower = [0], upper = ["2*pi"], cells = [8] }
        boundary.all = "periodic"
        initial = { first = 0, second = 0, up = 0, down = 0 }
        exact = { first = "cos(x)", second = "-sin(x)", up = "cos(x + dx/2)", down = "cos(x - dx/2)" }
        time.steps = 1
    "#;
    for order in [2, 4, 6, 8, 10] {
        assert_order(order.into(), text, &[&format!("equations.order={order}")], [24, 36]);
    }
}
