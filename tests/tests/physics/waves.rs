//! Linear waves of known size: oblique to the grid, and at an interface between two media.

use patchflux_tests::fields::{field, mean_difference, positions};

use crate::{largest, solved};

/// Gardiner and Stone's waves (J. Comput. Phys. 227, 2008), of length 1 along (1, 2, 2)/3. `size` is the change in the
/// density, and `b2` and `b3` are those in the field along (-2, 1, 0)/√5 and (-2, -4, 5)/√45.
const OBLIQUE: &str = r#"
equations = { name = "mhd", gamma = "5/3" }
parameters = { c = 1, size = 0, b2 = 0, b3 = 0 }
define.s = "1e-6*sin(2*pi*(x + 2*y + 2*z)/3)"
define.along = "c*size*s"
define.v2 = "-b2*s/c/sqrt(5)"
define.v3 = "-b3*s/c/sqrt(45)"
define.f2 = "(sqrt(2) + b2*s)/sqrt(5)"
define.f3 = "(0.5 + b3*s)/sqrt(45)"
domain = { lower = [0, 0, 0], upper = [3, 1.5, 1.5], cells = [64, 32, 32] }
boundary.all = "periodic"
time.end = "1/c"

[initial]
rho = "1 + size*s"
p = "0.6 + size*s"
u = "along/3 - 2*v2 - 2*v3"
v = "2*along/3 + v2 - 4*v3"
w = "2*along/3 + 5*v3"
bx = "1/3 - 2*f2 - 2*f3"
by = "2/3 + f2 - 4*f3"
bz = "2/3 + 5*f3"
"#;

/// The root of the summed squares of each conserved variable's mean error, after one period.
fn error(names: &[&str], settings: &[&str]) -> f64 {
    let (mut start, mut end) = (solved(OBLIQUE, &[settings, &["time.end=0"]].concat()), solved(OBLIQUE, settings));
    names
        .iter()
        .map(|name| mean_difference(&field(&mut start, name), &field(&mut end, name)).powi(2))
        .sum::<f64>()
        .sqrt()
}

/// The limits are those of Athena++'s regression tests, whose grids have a refined region. On this uniform one, the
/// default limiter meets those for sound and for the fast wave, and `mc` meets all.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn oblique_waves_are_second_order_and_within_the_limits() {
    let names = ["rho", "mx", "my", "mz", "energy", "bx", "by", "bz"];
    let magnetosonic = |c: f64, size: f64| {
        let gain = size * c * c / (c * c - 1.0);
        format!("parameters={{ c = {c}, size = {size}, b2 = {}, b3 = {} }}", gain * 2f64.sqrt(), gain / 2.0)
    };
    let sound = "initial={ rho = '1 + s', p = '0.6 + s', u = 's/3', v = '2*s/3', w = '2*s/3' }";
    let (fast, slow) = (magnetosonic(2.0, 0.2f64.sqrt()), magnetosonic(0.5, 0.8f64.sqrt()));
    for (limit, limiter, names, wave) in [
        (3.7e-8, "van-leer", &names[..5], &["equations.name=euler", sound][..]),
        (4.5e-8, "van-leer", &names, &[&fast]),
        (4.0e-8, "mc", &names, &["parameters.b2=-1/3", "parameters.b3=sqrt(8)/3"]),
        (5.0e-8, "mc", &names, &[&slow]),
    ] {
        let [coarse, fine, limited] =
            ["domain.cells=[64, 32, 32]", "domain.cells=[96, 48, 48]", &format!("scheme.limiter={limiter}")]
                .map(|setting| error(names, &[wave, &[setting]].concat()));
        let order = (coarse / fine).log(1.5);
        assert!(limited < limit && (order - 2.0).abs() < 0.2, "{wave:?}: {limited:e}, order {order}");
    }
}

/// A pulse of size 1 runs from an impedance of 1 into one of 8.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_interface_reflects_and_transmits_by_its_impedances() {
    let frame = r#"
        define = { pulse = "exp(-((x + 0.5)/0.1)^2)", hard = "if(x < 0, 1, 4)", stiff = "if(x < 0, 1, 16)" }
        domain = { lower = [-1, 0], upper = [2, 1], cells = [900, 1] }
        boundary = { x = "outflow", y = "periodic" }
        time.end = 1
    "#;
    let sound = ["equations.name=acoustics", "coefficients={ density = 'hard', sound_speed = 'sqrt(stiff/hard)' }"];
    let solid = ["equations.name=elasticity", "coefficients={ density = 'hard', lambda = 3, mu = 'stiff' }"];
    for (name, medium, initial) in [
        ("p", sound, "initial={ p = 'pulse', u = 'pulse' }"),
        ("sxy", solid, "initial={ sxx = 0, sxy = 'pulse', syy = 0, v = '-pulse' }"),
    ] {
        for scheme in ["scheme.reconstruction=linear", "scheme.reconstruction=weno5"] {
            let mut simulation = solved(frame, &[medium[0], medium[1], initial, scheme]);
            let pulse = |distance: f64| (-(distance / 0.1).powi(2)).exp();
            let exact = |x: f64| if x < 0.0 { 7.0 / 9.0 * pulse(x + 0.5) } else { 16.0 / 9.0 * pulse((x - 1.0) / 2.0) };
            let (values, x) = (field(&mut simulation, name), positions(simulation.mesh(), 0));
            let error = largest(values.iter().zip(x).map(|(value, x)| value - exact(x)));
            assert!(error < 0.02, "`{name}` with {scheme} is off by {error}");
        }
    }
}
