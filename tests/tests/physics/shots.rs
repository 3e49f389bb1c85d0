//! Point sources, receivers, absorbing layers and free surfaces.

use std::f64::consts::PI;

use patchflux::case::Catalogue;
use patchflux::{Options, Precision, Samples, Schedule, Simulation, Sweep, Until, ricker};
use patchflux_tests::fields::field;

use crate::{case, largest, solved, solved_in};

const SHOT: &str = r#"
equations.name = "wave"
coefficients.velocity = 2000
domain = { lower = [0, 0, 0], upper = [900, 700, 700], cells = [90, 70, 70] }
boundary.all = "absorbing"
source = [{ at = [253.7, 348.1, 302.9], wavelet = { ricker = 10 } }]
receivers = [{ from = [401.3, 222.2, 333.3], to = [687.9, 480.4, 270.6], count = 7 }]
time = { end = 0.6, cfl = 0.5 }
"#;

/// The largest error of any trace of the first set of receivers, for that trace's own peak.
fn error(samples: &Samples, count: usize, exact: impl Fn(usize, usize) -> f64) -> f64 {
    let steps = || 0..samples.times.len();
    assert_eq!(samples.receivers[0].len(), count * steps().len());
    largest((0..count).map(|trace| {
        let error = largest(steps().map(|step| samples.receivers[0][step * count + trace] - exact(step, trace)));
        error / largest(steps().map(|step| exact(step, trace)))
    }))
}

/// What the receiver with this number gets of a source at `height`.
fn spherical_wave(height: f64, trace: usize, time: f64) -> f64 {
    let (from, to, source) = ([401.3, 222.2, 333.3], [687.9, 480.4, 270.6], [253.7, 348.1, height]);
    let along = |axis: usize| from[axis] + (to[axis] - from[axis]) * trace as f64 / 6.0 - source[axis];
    let distance = (0..3).map(|axis| along(axis).powi(2)).sum::<f64>().sqrt();
    ricker(10.0, time - 0.15 - distance / 2000.0) / (4.0 * PI * distance)
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_shot_in_a_uniform_medium_matches_the_analytic_traces() {
    for precision in [Precision::F64, Precision::F32] {
        let samples = solved_in(&case(SHOT, &[]), precision).take_samples();
        let error = error(&samples, 7, |step, trace| spherical_wave(302.9, trace, samples.times[step]));
        assert!(error < 0.01, "{error} in {precision}");
    }
}

/// The source lies nearer to the surface than a cell is wide.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_free_surface_adds_a_negative_image_and_a_wall_a_positive_one() {
    for (side, sign) in [("boundary.z_lower=free", -1.0), ("boundary.z_lower=wall", 1.0)] {
        let source = "source=[{ at = [253.7, 348.1, 7.3], wavelet = { ricker = 10 } }]";
        let samples = solved(SHOT, &[side, source, "time.cfl=0.3"]).take_samples();
        let exact = |time, trace| spherical_wave(7.3, trace, time) + sign * spherical_wave(-7.3, trace, time);
        let error = error(&samples, 7, |step, trace| exact(samples.times[step], trace));
        assert!(error < 0.01, "{error} with {side}");
    }
}

/// Two media meet in the layers, and the receivers run along one of those, where waves graze it.
const LAYERED: &str = r#"
equations.name = "wave"
parameters = { margin = 20, frequency = 0.05 }
coefficients.velocity = "if(y < 61, 1, 0.6)"
domain = { lower = ["-margin", "-margin"], upper = ["100 + margin", "100 + margin"], cells = ["100 + 2*margin", "100 + 2*margin"] }
boundary.all = "absorbing"
source = [{ at = [8.2, 13.4], wavelet = { ricker = "frequency" } }]
receivers = [{ from = [1, 0], to = [100, 100], count = 20 }, { name = "edge", from = [0, 0], to = [100, 0], count = 20 }]
time = { end = 400, dt = 0.4 }
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn twenty_cells_of_layer_are_as_good_as_a_domain_without_echoes() {
    for frequency in ["parameters.frequency=0.07", "parameters.frequency=0.02"] {
        let [mut near, mut far] = ["parameters.margin=20", "parameters.margin=240"]
            .map(|own| solved(LAYERED, &[frequency, own]).take_samples());
        while !near.receivers.is_empty() {
            let error = error(&near, 20, |step, trace| far.receivers[0][step * 20 + trace]);
            assert!(error < 1e-3, "{error} with {frequency}");
            near.receivers.remove(0);
            far.receivers.remove(0);
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn layers_stay_quiet_long_after_the_waves_have_left() {
    for precision in [Precision::F64, Precision::F32] {
        let mut simulation = solved_in(&case(LAYERED, &["time.end=40000", "receivers=[]"]), precision);
        let left = largest(field(&mut simulation, "u"));
        assert!(left < 1e-6, "{left} in {precision}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn sweeps_threads_and_patches_change_no_sample() {
    let outcome = |patch: &str, threads, sweep| {
        let settings =
            [patch, "boundary.y=periodic", "boundary.z_lower=free", "gauge=[{ name = 'a', at = [300, 1, 5] }]"];
        let schedule = Schedule { sweep, ..Schedule::default() };
        let options = Options { threads: Some(threads), schedule, ..Options::default() };
        let mut simulation = Simulation::new(&case(SHOT, &settings).problem, &options).unwrap();
        simulation.advance_to(Until::steps(70)).unwrap();
        (field(&mut simulation, "u"), simulation.take_samples())
    };
    let (whole, skewed) = ("domain.patch=[90, 70, 70]", Sweep { stages: 4, tile: [i32::MAX, 16, 2] });
    let plain = outcome(whole, 1, Some(Sweep::SINGLE));
    assert!(plain.1.times.len() == 71 && largest(plain.1.receivers[0].clone()) > 0.0);
    for (patch, threads, sweep) in
        [(whole, 1, Some(skewed)), (whole, 2, Some(skewed)), ("domain.patch=[26, 35, 15]", 2, None)]
    {
        assert!(outcome(patch, threads, sweep) == plain, "{patch} on {threads} threads with {sweep:?}");
    }
}

/// A source of pressure at the rate `w` sends `w/(2c)` each way, and a free end sends it back negated.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn first_order_systems_take_sources_and_free_surfaces_too() {
    let frame = r#"
        domain = { lower = [0], upper = [4], cells = [1600] }
        boundary = { x_lower = "free", x_upper = "outflow" }
        time.end = 2
    "#;
    for (name, medium) in [
        ("p", ["equations.name=acoustics", "coefficients={ density = 3, sound_speed = 2 }"]),
        ("sxx", ["equations.name=elasticity", "coefficients={ density = 3, lambda = 4, mu = 4 }"]),
    ] {
        let source = format!("source=[{{ at = [1.0003], variable = '{name}', wavelet = 'exp(-(10*t - 4)^2)' }}]");
        let receiver = format!("receivers=[{{ from = [1.5], to = [1.5], count = 1, variable = '{name}' }}]");
        let samples =
            solved(frame, &[medium[0], medium[1], &source, &receiver, &format!("initial.{name}=0")]).take_samples();
        let pulse =
            |step: usize, distance: f64| (-(10.0 * (samples.times[step] - distance / 2.0) - 4.0).powi(2)).exp() / 4.0;
        let error = error(&samples, 1, |step, _| pulse(step, 0.4997) - pulse(step, 2.5003));
        assert!(error < 0.01, "{error} in `{name}`");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_wave_that_starts_at_rest_is_second_order_in_time_and_eighth_in_space() {
    let text = r#"
        equations.name = "wave"
        coefficients.velocity = 2
        domain = { lower = [0, 0], upper = [1, 0.5], cells = [10, 10] }
        boundary.all = "free"
        initial.u = "sin(3*pi*x)*sin(4*pi*y)"
        exact.u = "sin(3*pi*x)*sin(4*pi*y)*cos(10*pi*t)"
        time.end = 0.125
    "#;
    crate::orders::assert_order(2.0, text, &[], [80, 160]);
    crate::orders::assert_order(8.0, text, &["time.dt=dx^4"], [16, 24]);
}

#[test]
fn a_shot_that_cannot_be_is_refused() {
    for (setting, words) in [
        (
            "source=[{ at = [100, 348, 302], wavelet = 1 }]",
            "between the absorbing layers, where x runs from 200 to 700",
        ),
        ("gauge=[{ name = 'a', at = [300, 300] }]", "needs a coordinate for each axis"),
        ("gauge=[{ name = 'a', at = [300, 300, 300] }, { name = 'a', at = [300, 300, 310] }]", "two gauges"),
        ("receivers=[{ from = [300, 300, 300], to = [300, 300, 300], count = 1, variable = 'p' }]", "unknown variable"),
        ("boundary.y={ absorbing = 35 }", "all of its 70 cells in y"),
        ("time={ end = 0.6, dt = 0.003 }", "unstable"),
        ("coefficients.velocity=x - 100", "nowhere negative"),
        ("coefficients.velocity=sqrt(x - 100)", "be finite"),
    ] {
        let options = Options { backend: patchflux::BackendKind::Reference, ..Options::default() };
        let case = Catalogue::default().parse("shot", SHOT, &[setting.into()]);
        let error = case.and_then(|case| Simulation::new(&case.problem, &options)).err().expect(setting).to_string();
        assert!(error.contains(words), "{error}");
    }
}
