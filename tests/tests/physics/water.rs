//! Shallow water: dam breaks, a sloshing bowl, lakes at rest and friction.

use patchflux::Precision;
use patchflux_tests::fields::{field, mean_difference, positions};

use crate::{case, largest, solved, solved_in, solved_with_drifts};

const G: f64 = 9.81;
const SCHEMES: [&str; 7] = [
    "scheme.integrator=ssprk2",
    "scheme.integrator=vl2",
    "scheme.integrator=muscl-hancock",
    "scheme.reconstruction=weno5",
    "scheme.reconstruction=constant",
    "scheme.flux=rusanov",
    "scheme={ flux = 'hll', limiter = 'mc' }",
];

const DAM: &str = r#"
equations = { name = "shallow-water", gravity = 9.81 }
parameters = { length = 10, deep = 0.005, shallow = 0.001 }
domain = { lower = [0], upper = ["length"], cells = [400] }
boundary.all = "wall"
initial.h = "if(x < length/2, deep, shallow)"
time.end = 6
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn stokers_dam_break_has_its_middle_state_and_its_bore() {
    let (depth, speed) = (0.00253936, 0.127279);
    for scheme in SCHEMES {
        let mut simulation = solved(DAM, &[scheme]);
        let [h, u] = ["h", "u"].map(|name| field(&mut simulation, name));
        let error = largest([h[220] / depth - 1.0, u[220] / speed - 1.0]);
        assert!(error < if scheme.ends_with("constant") { 5e-3 } else { 1e-3 }, "{scheme}: {error}");
        let bore = h.iter().filter(|&&h| h > (depth + 0.001) / 2.0).count() as f64 / 40.0;
        assert!((bore - (5.0 + 6.0 * depth * speed / (depth - 0.001))).abs() < 0.03, "{scheme}: {bore}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn ritters_dam_break_runs_onto_dry_land_at_any_scale() {
    for (scheme, precision) in
        SCHEMES.map(|scheme| (scheme, Precision::F64)).into_iter().chain([(SCHEMES[0], Precision::F32)])
    {
        for (deep, length) in [(1e-3, 1e-2), (5e-3, 10.0), (1e3, 1e6)] {
            let (celerity, time) = (f64::sqrt(G * deep), 0.2 * length / f64::sqrt(G * deep));
            let sizes = format!("parameters={{ length = {length}, deep = {deep}, shallow = 0 }}");
            let mut simulation = solved_in(&case(DAM, &[scheme, &sizes, &format!("time.end={time}")]), precision);
            let exact = |x: &f64| ((2.0 - (x - length / 2.0) / (celerity * time)).clamp(0.0, 3.0) / 3.0).powi(2) * deep;
            let exact: Vec<f64> = positions(simulation.mesh(), 0).iter().map(exact).collect();
            let [h, u] = ["h", "u"].map(|name| field(&mut simulation, name));
            let (error, fastest) = (mean_difference(&h, &exact) / deep, largest(u) / celerity);
            let what = format!("{scheme} at depth {deep} in {precision}: {error}, {fastest}");
            // What moving the wave by so many cells would cause.
            assert!(error < if scheme.ends_with("constant") { 3.0 } else { 1.0 } / 400.0, "{what}");
            assert!(h.iter().all(|&h| h >= 0.0) && h[399] == 0.0 && fastest < 2.1, "{what}");
        }
    }
}

/// Thacker's tilted surface, which goes round in a paraboloid.
const BOWL: &str = r#"
equations = { name = "shallow-water", gravity = 9.81, tracers = ["salt"] }
define.omega = "sqrt(2*9.81*0.1)"
domain = { lower = [-2, -2], upper = [2, 2], cells = [50, 50] }
boundary.all = "wall"
coefficients.bed = "0.1*(x^2 + y^2 - 1)"
initial = { eta = "0.05*(2*x - 0.5)", v = "0.5*omega", salt = 3 }
time.end = "2*pi/omega"
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn thackers_bowl_comes_back_after_a_period() {
    for scheme in &SCHEMES[..4] {
        let [coarse, fine] = ["domain.cells=[50, 50]", "domain.cells=[150, 150]"].map(|cells| {
            let exact = field(&mut solved(BOWL, &[cells, scheme, "time.end=0"]), "h");
            let (mut simulation, drifts) = solved_with_drifts(BOWL, &[cells, scheme]);
            let [h, salt, u] = ["h", "salt", "u"].map(|name| field(&mut simulation, name));
            assert!(drifts[0].max(drifts[3]) < 1e-13 && h.iter().all(|&h| h >= 0.0), "{scheme}: {drifts:?}");
            // The water's speed is 0.7, and its waves add 1. Only films that the shore has left behind outrun those.
            let fastest = largest(h.iter().zip(u).filter(|(h, _)| **h > 1e-3).map(|(_, u)| u));
            assert!(fastest < 1.7, "{scheme}: {fastest}");
            assert!(h.iter().zip(salt).all(|(&h, salt)| h < 1e-6 || (salt - 3.0).abs() < 1e-9), "{scheme}");
            mean_difference(&h, &exact) / mean_difference(&exact, &vec![0.0; h.len()])
        });
        // The surface has a kink at the shore.
        let order = (coarse / fine).log(3.0);
        assert!(fine < 0.03 && order > 1.5, "{scheme}: {coarse}, {fine}, order {order}");
    }
}

const LAKE: &str = r#"
equations = { name = "shallow-water", gravity = 9.81, manning = 0.02 }
domain = { lower = [0, 0], upper = [1, 1], cells = [47, 41], patch = [16, 41] }
boundary = { x = "wall", y = "outflow" }
coefficients.bed = "0.6*sin(9*x)*cos(7*y) + if(x > 0.8, 0.3, 0) + 0.05*sin(300*x*y)"
initial.eta = 0.3
time.steps = 500
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_still_lake_with_islands_stays_still() {
    for scheme in SCHEMES.into_iter().chain(["domain.coordinates=cylindrical"]) {
        for bed in [None, Some("coefficients.bed=0.6*sin(9*x)*cos(7*y)")] {
            let mut simulation = solved(LAKE, &[&[scheme], bed.as_slice()].concat());
            let [h, bed, hu, hv] = ["h", "bed", "hu", "hv"].map(|name| field(&mut simulation, name));
            let moved = largest(h.iter().zip(&bed).map(|(h, bed)| h - (0.3 - bed).max(0.0)));
            let flow = largest(hu.into_iter().chain(hv));
            assert!(h.contains(&0.0) && moved.max(flow) < 1e-13, "{scheme}: {moved}, {flow}");
            assert_eq!(simulation.fallbacks(), Default::default(), "{scheme}");
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_flood_over_rough_ground_keeps_its_water_and_its_step() {
    for scheme in SCHEMES {
        let flood = ["boundary.y=wall", "equations.manning=0", "initial.eta=if(x < 0.3, 1, -1)", "time.end=3", scheme];
        let (simulation, drifts) = solved_with_drifts(LAKE, &flood);
        // No water is faster than a fall from the surface to the lowest bed makes it, and no wave than in that depth.
        let fastest = (2.0 * G * 1.65).sqrt() + (G * 1.65).sqrt();
        let most = 3.0 * fastest * (47.0 + 41.0) / 0.8;
        assert!(drifts[0] < 1e-13 && (simulation.steps() as f64) < most, "{scheme}: {} steps", simulation.steps());
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_dry_domain_ends() {
    let mut simulation = solved(LAKE, &["initial.eta=-5", "time.end=10"]);
    assert_eq!((simulation.time(), largest(field(&mut simulation, "h"))), (10.0, 0.0));
}

const SLOPE: &str = r#"
equations = { name = "shallow-water", gravity = 9.81, manning = 0.03 }
parameters.depth = 1
domain = { lower = [0], upper = [20000], cells = [400] }
boundary.all = "outflow"
coefficients.bed = "-0.01*x"
initial.h = "depth"
time.steps = 60
"#;

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_sheet_of_any_depth_runs_at_mannings_speed() {
    // The thinnest is far shallower than the bed's fall in a cell, and friction would stop it within a step.
    for depth in [1.0, 0.05, 1e-3_f64] {
        let mut simulation = solved(SLOPE, &[&format!("parameters.depth={depth}")]);
        let (found, expected) = (field(&mut simulation, "u")[300], depth.powf(2.0 / 3.0) * 0.1 / 0.03);
        assert!((found / expected - 1.0).abs() < 0.03, "{found} is not {expected}");
    }
}

const RAIN: &str = r#"
equations = { name = "shallow-water", gravity = 9.81, manning = 0.03, source = [1e-5, 0] }
parameters.slope = 0.01
domain = { lower = [0], upper = [1000], cells = [50] }
boundary = { x_lower = "wall", x_upper = "outflow" }
coefficients.bed = "-slope*x"
initial.h = 1e-3
time.end = 40000
"#;

/// The sheet is up to a hundred times thinner than the bed's fall in a cell.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_sheet_carries_the_rain_that_falls_above_it() {
    for (slope, scheme) in
        [0.002, 0.01, 0.05_f64].into_iter().flat_map(|own| ["muscl-hancock", "ssprk2"].map(|name| (own, name)))
    {
        let mut simulation =
            solved(RAIN, &[&format!("parameters.slope={slope}"), &format!("scheme.integrator={scheme}")]);
        let [depth, discharge] = ["h", "hu"].map(|name| field(&mut simulation, name)[25]);
        let rain = 1e-5 * 510.0;
        let shares = [depth / (rain * 0.03 / slope.sqrt()).powf(0.6), discharge / rain];
        assert!(largest(shares.map(|share| share - 1.0)) < 0.02, "{scheme} on {slope}: {shares:?}");
    }
}

/// A cell that all but empties must not magnify what its concentration differs by.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_tracer_keeps_to_its_range_at_a_shore() {
    let spill = ["coefficients.bed=0", "initial.eta=if(x^2 + y^2 < 0.5, 0.1, 0)", "initial.v=2*x"];
    for scheme in &SCHEMES[..4] {
        for ground in [&[][..], &spill] {
            let mut simulation = solved(BOWL, &[ground, &[scheme, "initial.salt=3 + sin(3*x)/1000"]].concat());
            let [h, salt] = ["h", "salt"].map(|name| field(&mut simulation, name));
            let furthest = largest(h.iter().zip(salt).filter(|(h, _)| **h > 1e-14).map(|(_, salt)| salt - 3.0));
            assert!(furthest < 1.05e-3, "{scheme} on {ground:?}: {furthest}");
        }
    }
}
