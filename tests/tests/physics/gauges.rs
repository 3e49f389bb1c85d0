//! Gauges, running maxima and arrival times, against the fields after each step.

use patchflux::{Precision, Until};
use patchflux_tests::fields::field;

use crate::{case, largest, solved, start_in};

/// The first gauge lies where four patches meet, and the second beyond the last centre.
const FLOOD: &str = r#"
equations = { name = "shallow-water", gravity = 9.81 }
domain = { lower = [0, 0], upper = [4, 3], cells = [40, 30], patch = [16, 12] }
boundary = { x = "wall", y = "periodic" }
coefficients.bed = "max(0, x - 3)*(1 + 0.2*sin(2*pi*y/3))"
define.shear = "dy(u)"
initial = { eta = "if(x < 1.7, 1, 0)", u = "9*sign(x - 0.5)", v = "sin(x)" }
gauge = [{ name = "corner", at = [1.575, 1.21] }, { name = "edge", at = [0.01, 0] }]
output = { variables = ["eta", "shear", "u"], maximum = ["h"], arrival.wet = "h > 0.7" }
time.steps = 60
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn they_are_what_the_fields_say_step_by_step() {
    let mut fallbacks = 0;
    for scheme in ["scheme.integrator=muscl-hancock", "scheme.integrator=vl2", "scheme.reconstruction=weno5"] {
        let case = case(FLOOD, &[scheme]);
        let options = patchflux::Options { outputs: case.plan.variables.clone(), ..Default::default() };
        let mut at_once = patchflux::Simulation::new(&case.problem, &options).unwrap();
        at_once.advance_to(Until::steps(60)).unwrap();
        let (samples, mut stepped) = (at_once.take_samples(), start_in(&case, Precision::F64));
        assert_eq!((samples.times.len(), samples.variables), (61, vec!["eta".into(), "u".into()]));
        fallbacks += at_once.fallbacks().cells;

        let (mut deepest, mut arrival) = (vec![0.0_f64; 1200], vec![f64::NAN; 1200]);
        for (step, (&time, row)) in samples.times.iter().zip(samples.gauges.chunks(4)).enumerate() {
            stepped.advance_to(Until::steps(step as u64)).unwrap();
            let [eta, u] = ["eta", "u"].map(|name| {
                let values = field(&mut stepped, name);
                let between = |y: usize| 0.75 * values[40 * y + 15] + 0.25 * values[40 * y + 16];
                [0.4 * between(11) + 0.6 * between(12), 0.5 * (values[0] + values[40 * 29])]
            });
            let error = largest(row.iter().zip([eta[0], u[0], eta[1], u[1]]).map(|(found, wanted)| found - wanted));
            assert!(time == stepped.time() && error < 1e-13, "{scheme} at step {step}: {error}");
            for (cell, h) in field(&mut stepped, "h").into_iter().enumerate() {
                deepest[cell] = deepest[cell].max(h);
                arrival[cell] = arrival[cell].min(if h > 0.7 { time } else { f64::NAN });
            }
        }
        assert_eq!(field(&mut at_once, "h_max"), deepest, "{scheme}");
        assert_eq!(format!("{:?}", field(&mut at_once, "wet_arrival")), format!("{arrival:?}"), "{scheme}");
        assert!(arrival.iter().any(|time| time.is_nan()) && arrival.iter().any(|&time| time > 0.0));
    }
    assert!(fallbacks > 0);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_gauge_beside_the_shore_reads_the_sea_level() {
    let case = case(FLOOD, &["initial={ eta = 0.01 }", "coefficients.bed=x - 1.6"]);
    let options = patchflux::Options { outputs: vec!["eta".into()], ..Default::default() };
    let mut simulation = patchflux::Simulation::new(&case.problem, &options).unwrap();
    simulation.advance_to(Until::steps(9)).unwrap();
    let levels = simulation.take_samples().gauges;
    assert!(levels.len() == 20 && largest(levels.iter().map(|eta| eta - 0.01)) < 1e-14, "{levels:?}");
}

/// Linear interpolation is exact for these fields, but only from the places where they lie.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_gauge_takes_each_staggered_field_from_its_own_places() {
    let text = r#"
        equations.name = "maxwell"
        domain = { lower = [0, 0], upper = [1, 1], cells = [10, 10] }
        boundary.all = "outflow"
        initial = { ex = "x + 2*y", ey = "3*x + y", ez = "x - y", hx = "y", hy = "x", hz = "x + y" }
        gauge = [{ name = "a", at = [0.33, 0.58] }]
        time.steps = 0
    "#;
    let found = solved(text, &[]).take_samples().gauges;
    let exact = [1.49, 1.57, -0.25, 0.58, 0.33, 0.91];
    assert!(found.len() == 6 && largest(found.iter().zip(exact).map(|(a, b)| a - b)) < 1e-14, "{found:?}");
}
