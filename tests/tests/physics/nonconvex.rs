//! A scalar flux with an inflection.

use patchflux_tests::fields::{field, mean_difference, positions};

use crate::{largest, solved};

/// Buckley and Leverett's water flood. No wave moves at either of its two first values.
const FLOOD: &str = r#"
equations = { name = "conservation-law", variables = ["s"], flux.x = ["s^2/D"], speed.x = "slope" }
define = { D = "s^2 + (1 - s)^2/2", slope = "s*(1 - s)/D^2" }
domain = { lower = [0], upper = [1], cells = [1600] }
boundary = { x_lower.value.s = 1, x_upper = "outflow" }
initial.s = 0
time.end = 0.4
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_shock_has_welges_height() {
    let slope = |s: f64| s * (1.0 - s) / (s * s + 0.5 * (1.0 - s).powi(2)).powi(2);
    // The tangent from the origin touches the flux here, and a fan leads from there to 1.
    let fan = || (0..=4000).map(|part| 3f64.sqrt().recip() + (1.0 - 3f64.sqrt().recip()) * f64::from(part) / 4000.0);
    let exact =
        |x: f64| if x > 0.4 * slope(3f64.sqrt().recip()) { 0.0 } else { fan().find(|&s| 0.4 * slope(s) <= x).unwrap() };
    for setting in
        ["time.cfl=0.8", "equations.speed.x=2.1", "equations.speed.x=['slope', 'slope']", "scheme.limiter=mc"]
    {
        let mut simulation = solved(FLOOD, &[setting]);
        let (s, x) = (field(&mut simulation, "s"), positions(simulation.mesh(), 0));
        let error = mean_difference(&s, &x.into_iter().map(exact).collect::<Vec<_>>());
        assert!(error < 1.5e-3 && largest(s.iter().map(|s| s - 0.5)) <= 0.5 + 1e-12, "{setting}: {error}");
    }
}
