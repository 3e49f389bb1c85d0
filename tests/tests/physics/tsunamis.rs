//! Waves that come in through a side, run up a beach, cross a globe, and start from a lifted seafloor.

use std::f64::consts::PI;

use patchflux::{Options, Precision, Simulation, Until};
use patchflux_tests::fields::{field, mean_difference, positions};

use crate::{case, largest, solved, solved_with_drifts, start_in};

const SCHEMES: [&str; 3] = ["scheme.integrator=muscl-hancock", "scheme.integrator=vl2", "scheme.reconstruction=weno5"];

/// The waves' speed is 1, and the still surface lies at 2.
const CHANNEL: &str = r#"
equations = { name = "shallow-water", gravity = 1, tracers = ["salt"] }
define.pulse = "2 + 0.001*exp(-(t - 4)^2)"
domain = { lower = [0, 0], upper = [10, 10], cells = [200, 3] }
boundary.all = "wall"
coefficients.bed = 1
initial = { eta = 2, salt = 3 }
time.end = 9
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_wave_comes_in_through_any_side_and_its_reflection_leaves() {
    let sides = ["x_lower", "x_upper", "y_lower", "y_upper"].into_iter().zip(SCHEMES.into_iter().cycle());
    for (number, (side, scheme)) in sides.enumerate() {
        let wave = format!("boundary.{side}={{ incoming = {{ eta = 'pulse', level = 2 }} }}");
        let cells = ["domain.cells=[200, 3]", "domain.cells=[3, 200]"][number / 2];
        let mut simulation = solved(CHANNEL, &[&wave, cells, scheme]);
        // The crest has reached the middle.
        let places = positions(simulation.mesh(), number / 2);
        let wrong = |(eta, x): (f64, f64)| (eta - 2.0) / 0.001 - (-(x - 5.0).powi(2)).exp();
        let eta = field(&mut simulation, "eta");
        let (crest, error) =
            (largest(eta.iter().map(|eta| eta - 2.0)), largest(eta.into_iter().zip(places).map(wrong)));
        assert!((crest / 0.001 - 1.0).abs() < 0.02 && error < 0.04, "{side}: {crest}, {error}");

        simulation.advance_to(Until::time(29.0)).unwrap();
        let echo = largest(field(&mut simulation, "eta").iter().map(|eta| eta - 2.0)) / 0.001;
        assert!(echo < 1e-3, "{side}: {echo}");
        assert!(largest(field(&mut simulation, "salt").iter().map(|salt| salt - 3.0)) < 1e-12, "{side}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_wave_floods_a_dry_side_as_a_broken_dam_would() {
    // A wave of depth 1 enters at twice its waves' speed, and a still sea as Ritter's does. A fan leads to the front.
    for (level, front) in [(0, 4.0), (2, 2.0)] {
        let side = format!("boundary.x_lower={{ incoming = {{ eta = 2, level = {level} }} }}");
        let mut simulation = solved(CHANNEL, &[&side, "initial.eta=0", "time.end=2"]);
        let exact = |x: &f64| ((front - x / 2.0) / 3.0).clamp(0.0, 1.0).powi(2);
        let exact: Vec<f64> = positions(simulation.mesh(), 0).iter().map(exact).collect();
        let error = mean_difference(&field(&mut simulation, "h"), &exact);
        // What moving the wave by a cell would cause.
        assert!(error < 1.0 / 200.0 && simulation.fallbacks().halvings == 0, "{level}: {error}");
    }
}

/// In units of the depth, with the crest where Synolakis puts it: 5% of its height lies over the beach's toe.
const BEACH: &str = r#"
equations = { name = "shallow-water", gravity = 1 }
parameters = { height = 0.019, run = 19.85 }
define = { k = "sqrt(3*height/4)", wave = "height*(1 - tanh(k*(x - run) - log(sqrt(20) + sqrt(19)))^2)" }
domain = { lower = [-5], upper = [115], cells = [4800] }
boundary.all = { incoming = { eta = 0 } }
coefficients.bed = "max(-1, -x/run)"
initial = { eta = "wave", u = "-wave" }
output.maximum = ["h"]
time.end = 90
"#;

/// C. E. Synolakis, J. Fluid Mech. 185, 1987. None of these waves breaks on its way up.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_solitary_wave_runs_up_a_beach_as_far_as_synolakis_says() {
    for (height, run) in [(0.019, 19.85), (0.01, 19.85), (0.04, 10.0_f64)] {
        let mut simulation = solved(BEACH, &[&format!("parameters={{ height = {height}, run = {run} }}")]);
        let [deepest, bed] = ["h_max", "bed"].map(|name| field(&mut simulation, name));
        let found = bed[deepest.iter().position(|&depth| depth > 1e-4).unwrap()];
        let law = 2.831 * run.sqrt() * f64::powf(height, 1.25);
        assert!((found / law - 1.0).abs() < 0.08, "{found} is not {law}");
    }
}

const OCEAN: &str = r#"
equations = { name = "shallow-water", gravity = 9.81, manning = 0.025, tracers = ["salt"] }
domain = { lower = [0, -50], upper = [360, 88], cells = [47, 41], patch = [16, 24], coordinates = "lonlat" }
boundary = { x = "periodic", y_lower = { incoming = { eta = 0 } }, y_upper = "wall" }
coefficients.bed = "-1500 + 2500*sin(pi*x/60)*cos(y/9) + 300*sin(x*y)"
initial = { eta = 0, salt = 35 }
time.steps = 500
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_ocean_with_islands_stays_at_rest() {
    for scheme in SCHEMES {
        let mut simulation = solved(OCEAN, &[scheme]);
        let [h, bed, hu, hv] = ["h", "bed", "hu", "hv"].map(|name| field(&mut simulation, name));
        // In units of the greatest depth and the speed of its waves.
        let depth = largest(h.iter().copied());
        let moved = largest(h.iter().zip(&bed).map(|(h, bed)| h - (-bed).max(0.0))) / depth;
        let flow = largest(hu.into_iter().chain(hv)) / (depth * (9.81 * depth).sqrt());
        assert!(h[..47].contains(&0.0) && moved.max(flow) < 1e-13, "{scheme}: {moved}, {flow}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_globe_has_its_true_areas_and_widths_and_keeps_its_water() {
    let flood = ["boundary.y_lower=wall", "initial.eta=400*sin(pi*x/180) + 5*y", "initial.salt=35 + sin(y)"];
    let (_, drifts) = solved_with_drifts(OCEAN, &flood);
    assert!(drifts[0].max(drifts[3]) < 1e-13, "{drifts:?}");

    let mut simulation = solved(OCEAN, &["coefficients.bed=-4000", "time.steps=1"]);
    let (radius, sine) = (6.371e6, |degrees: f64| degrees.to_radians().sin());
    let volume = 4000.0 * 2.0 * PI * radius * radius * (sine(88.0) + sine(50.0));
    let totals = [simulation.statistics().unwrap()[0].total, simulation.integral("h").unwrap()];
    assert!(largest(totals.map(|total| total / volume - 1.0)) < 1e-13, "{totals:?} are not {volume}");
    // The narrowest cells lie in the north.
    let (across, up) = (2.0 * PI / 47.0, f64::to_radians(138.0 / 41.0));
    let widths = [radius * across * (sine(88.0) - sine(88.0 - 138.0 / 41.0)) / up, radius * up];
    let step = 0.8 / widths.map(|width| f64::sqrt(9.81 * 4000.0) / width).iter().sum::<f64>();
    assert!((simulation.time() / step - 1.0).abs() < 1e-12, "{} is not {step}", simulation.time());
}

/// A round hump, which a lifted floor makes at 50 degrees north.
const HUMP: &str = r#"
equations = { name = "shallow-water", gravity = 9.81 }
define = { r = "pi/180", cosine = "sin(50*r)*sin(y*r) + cos(50*r)*cos(y*r)*cos(x*r)" }
domain = { lower = [-50, 22], upper = [50, 78], cells = [300, 224], coordinates = "lonlat", rotation = 0 }
boundary.all = { incoming = { eta = 0 } }
coefficients = { bed = -4000, uplift = "0.1*exp(2*(cosine - 1)/(1.5*r)^2)" }
initial.eta = 0
time.end = 14000
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_small_wave_arrives_at_the_great_circle_time() {
    let (from, arc) = (50_f64.to_radians(), 22_f64.to_radians());
    let problem = (0..8).fold(case(HUMP, &[]).problem, |problem, point| {
        let bearing = f64::from(point) * PI / 4.0;
        let north = (from.sin() * arc.cos() + from.cos() * arc.sin() * bearing.cos()).asin();
        let east = (bearing.sin() * arc.sin() * from.cos()).atan2(arc.cos() - from.sin() * north.sin());
        problem.gauge(&format!("buoy{point}"), &[east.to_degrees(), north.to_degrees()])
    });
    let mut simulation =
        Simulation::new(&problem, &Options { outputs: vec!["eta".into()], ..Options::default() }).unwrap();
    simulation.advance_to(Until::time(14000.0)).unwrap();
    let samples = simulation.take_samples();
    // Far from a hump exp(-r²/w²), the crest runs 0.39 w ahead of the signal from its centre (Poisson's formula).
    let expected = 6.371e6 * (arc - 0.39 * 1.5_f64.to_radians()) / f64::sqrt(9.81 * 4000.0);
    for point in 0..8 {
        let eta = |step: &usize| samples.gauges[8 * step + point];
        let crest = (0..samples.times.len()).max_by(|a, b| eta(a).total_cmp(&eta(b))).unwrap();
        assert!((samples.times[crest] / expected - 1.0).abs() < 0.01, "{point}: {}", samples.times[crest]);
    }
}

/// Test 2 of D. L. Williamson and others, J. Comput. Phys. 102, 1992, in a band. Its axis may be tilted on a globe at rest.
const JET: &str = r#"
equations = { name = "shallow-water", gravity = 9.80616 }
parameters = { a = 6.37122e6, spin = 7.292e-5, tilt = 0, r = "pi/180" }
define = { speed = "2*pi*a/(12*86400)", sine = "sin(y*r)*cos(tilt) - cos(x*r)*cos(y*r)*sin(tilt)" }
domain = { lower = [0, -60], upper = [360, 70], cells = [48, 26], coordinates = "lonlat", radius = "a", rotation = "spin" }
boundary = { x = "periodic", y = "exact" }
exact.h = "(2.94e4 - (a*spin*speed + speed^2/2)*sine^2)/gravity"
exact.u = "speed*(cos(y*r)*cos(tilt) + cos(x*r)*sin(y*r)*sin(tilt))"
exact.v = "-speed*sin(x*r)*sin(tilt)"
time.end = 86400
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn flows_on_a_globe_converge_at_second_order() {
    let unsteady = ["parameters.tilt=0.7", "exact.manufactured=true", "exact.h=3000 + 300*sine*cos(t/2e4)"];
    for settings in [&[][..], &["parameters.spin=0", "parameters.tilt=0.7"], &unsteady] {
        let options = Options { threads: Some(1), ..Options::default() };
        let study = case(JET, settings).converge(&[96, 192], &options).unwrap();
        let orders = ["h", "u", "v"].map(|name| study.order(name).unwrap().l1);
        assert!(orders.iter().all(|&order| order > 1.8), "{settings:?}: {orders:?}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_uplift_from_a_raster_moves_the_bed_and_the_sea_but_wets_no_land() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("quake.txt");
    std::fs::write(&path, "-2 -0.5\n2 -0.5\n").unwrap();
    let lifted = |more: &str| format!("coefficients.uplift={{ file = '{}'{more} }}", path.display());
    let mut simulation = start_in(&case(BEACH, &["initial={ eta = 0 }", &lifted(", outside = 0")]), Precision::F64);
    let [h, bed] = ["h", "bed"].map(|name| field(&mut simulation, name));
    for ((x, h), bed) in positions(simulation.mesh(), 0).into_iter().zip(h).zip(bed) {
        let (before, rise) = ((-x / 19.85).max(-1.0), if x.abs() < 2.0 { -0.5 } else { 0.0 });
        assert!(largest([bed - before - rise, h - (-before).max(0.0)]) < 1e-15, "at {x}: {h}, {bed}");
    }
    let refusal = Simulation::new(&case(BEACH, &[&lifted("")]).problem, &Options::default()).err().unwrap();
    assert!(refusal.to_string().contains("does not cover the domain"), "{refusal}");
    std::fs::write(&path, "ncols 2\nnrows 1\nxllcorner 0\nyllcorner 40\ncellsize 9\nnodata_value -9\n1 -9\n").unwrap();
    let refusal = Simulation::new(&case(HUMP, &[&lifted(", outside = 0")]).problem, &Options::default()).err().unwrap();
    assert!(refusal.to_string().contains("there is a hole"), "{refusal}");
}

#[test]
fn what_cannot_be_is_refused_with_its_cause_and_place() {
    let gas = ["equations={ name = 'euler', gamma = 1.4 }", "coefficients={}", "initial={ rho = 1, p = 1 }"];
    let flat_gas = [&gas[..], &["domain.coordinates=cartesian"]].concat();
    for (settings, cause) in [
        (&["domain.upper=[360, 90]"][..], "off the poles"),
        (&["domain.upper=[400, 60]"], "over 360 degrees"),
        (&["domain={ lower = 0, upper = 9, cells = 9, coordinates = 'lonlat' }"], "is 2D, not 1D"),
        (&["domain.radius=0"], "above 0"),
        (&["domain.coordinates=cartesian", "domain.rotation=1"], "that of a globe"),
        (&["boundary={ all = 'periodic' }"], "y is a latitude"),
        (&["boundary.y_lower={ incoming = { h = 1 } }"], "unknown key `h`"),
        (&gas, "`lonlat` coordinates are for"),
        (&flat_gas, "`incoming` wave is for"),
    ] {
        let settings: Vec<String> = settings.iter().map(ToString::to_string).collect();
        let case = patchflux::case::Catalogue::default().parse("ocean", OCEAN, &settings);
        let options = Options { backend: patchflux::BackendKind::Reference, ..Options::default() };
        let refusal = case.and_then(|case| Simulation::new(&case.problem, &options)).err().unwrap().to_string();
        assert!(
            refusal.contains(cause) && (refusal.starts_with("ocean:") || refusal.starts_with("--set")),
            "{refusal}"
        );
    }
}
