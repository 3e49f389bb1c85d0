//! Each bundled example, as it stands, gives what its physics says.

use std::f64::consts::{PI, TAU};

use patchflux::case::{self, EXAMPLES};
use patchflux::equations::Stencil;
use patchflux::{Boundary, Mesh, Options, Problem, Simulation, Until, explain};
use patchflux_tests::fields::{field, mean_difference, positions};
use patchflux_tests::riemann::TORO;

const TESTED: [&str; 18] = [
    "sod",
    "riemann2d",
    "kelvin-helmholtz",
    "blast3d",
    "double-mach",
    "rayleigh-taylor",
    "sedov",
    "refined-blast",
    "brio-wu",
    "orszag-tang",
    "dam-break",
    "tsunami",
    "elastic-layers",
    "seismic-shot",
    "cavity",
    "burgers",
    "heat",
    "wave",
];

/// The example at its start, and its end time.
fn start(name: &str) -> (Simulation, f64) {
    assert!(TESTED.contains(&name));
    let case = case::load(name.as_ref(), &[]).unwrap();
    let end = case.plan.end.unwrap();
    (Simulation::new(&case.problem, &Options { times: vec![end], ..Options::default() }).unwrap(), end)
}

fn finished(name: &str) -> Simulation {
    let (mut simulation, end) = start(name);
    simulation.advance_to(Until::time(end)).unwrap();
    simulation
}

fn largest(values: &[f64]) -> usize {
    (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap()
}

#[test]
fn every_example_is_tested() {
    assert!(EXAMPLES.iter().all(|example| TESTED.contains(&example.name)));
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn sod_matches_the_exact_solution() {
    let mut simulation = finished("sod");
    let solution = TORO[0].solution();
    let exact: Vec<f64> =
        positions(simulation.mesh(), 0).iter().map(|x| solution.at((x - 0.5) / 0.25).density).collect();
    // What moving every wave by one cell would cause.
    assert!(mean_difference(&field(&mut simulation, "rho"), &exact) < 0.875 / 400.0);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_four_shocks_move_at_their_speeds_and_keep_their_symmetry() {
    let mut simulation = finished("riemann2d");
    let (rho, cells) = (field(&mut simulation, "rho"), simulation.mesh().cells()[0]);
    let mirrored: Vec<f64> = (0..rho.len()).map(|cell| rho[cell % cells * cells + cell / cells]).collect();
    assert!(mean_difference(&rho, &mirrored) < 1e-6);
    // Gas enters the lower edge faster than sound, so one shock stays undisturbed there. Mass gives its speed.
    let expected = 0.8 + 0.8 * (0.138 * 1.206) / (0.138 - 0.5323);
    let found = rho.iter().position(|&density| density > (0.138 + 0.5323) / 2.0).unwrap() as f64 / cells as f64;
    assert!((found - expected).abs() < 2.0 / cells as f64, "{found} is not {expected}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_shear_layer_rolls_up_and_keeps_its_totals() {
    let (mut simulation, end) = start("kelvin-helmholtz");
    let before = simulation.statistics().unwrap();
    simulation.advance_to(Until::time(end)).unwrap();
    let after = simulation.statistics().unwrap();
    assert!(before.iter().zip(&after).all(|(a, b)| (a.total - b.total).abs() < 1e-13 * b.magnitude));
    assert!(after[2].name == "my" && after[2].rms > 20.0 * before[2].rms);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_blast_is_a_sphere() {
    let (mut simulation, end) = start("blast3d");
    simulation.advance_to(Until::time(end / 2.0)).unwrap();
    let rho = field(&mut simulation, "rho");
    let shock_radius = |direction: [usize; 3]| {
        let ray: Vec<f64> = (0..32)
            .map(|step| rho[direction.iter().rev().fold(0, |cell, along| 64 * cell + 32 + step * along)])
            .collect();
        (largest(&ray) as f64 + 0.5) * (direction.iter().sum::<usize>() as f64).sqrt()
    };
    let radii = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1]].map(shock_radius);
    assert!(radii[0] > 12.0 && radii.iter().all(|radius| (radius - radii[0]).abs() < 1.5), "{radii:?}");
    simulation.advance_to(Until::time(end)).unwrap();
    assert!((simulation.statistics().unwrap()[0].total - 1.0).abs() < 1e-13);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_mach_stem_runs_ahead_of_the_incident_shock() {
    let mut simulation = finished("double-mach");
    let (rho, x) = (field(&mut simulation, "rho"), positions(simulation.mesh(), 0));
    let front = |row: usize| x[rho[640 * row..][..640].iter().rposition(|&density| density > 4.7).unwrap()];
    // The incident shock moves along x at 20/√3. Woodward and Colella's stem meets the wedge near 2.78.
    assert!((front(190) - (1.0 / 6.0 + (0.9525 + 4.0) / 3f64.sqrt())).abs() < 0.01, "{}", front(190));
    assert!((front(0) - 2.78).abs() < 0.04, "{}", front(0));
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_heavy_gas_falls_at_the_rate_of_linear_theory_and_keeps_its_mass() {
    let (mut simulation, end) = start("rayleigh-taylor");
    let before = simulation.statistics().unwrap();
    let [early, late] = [2.5, 3.5].map(|time| {
        simulation.advance_to(Until::time(time)).unwrap();
        simulation.statistics().unwrap()[1].rms
    });
    // The root of gravity, wave number and Atwood's number.
    let (rate, expected) = ((late / early).ln(), (0.1 * 4.0 * PI / 3.0).sqrt());
    assert!((rate / expected - 1.0).abs() < 0.15, "{rate} is not {expected}");
    simulation.advance_to(Until::time(end)).unwrap();
    let (after, heavy) = (simulation.statistics().unwrap(), field(&mut simulation, "heavy"));
    assert!([0, 4].iter().all(|&variable| (after[variable].total / before[variable].total - 1.0).abs() < 1e-12));
    assert!(heavy.iter().all(|&share| (-1e-9..1.0 + 1e-9).contains(&share)) && heavy[80 * 80 + 40] > 0.99);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_explosion_has_its_energy_and_its_radius() {
    let mut simulation = finished("sedov");
    let peak = positions(simulation.mesh(), 0)[largest(&field(&mut simulation, "rho"))];
    assert!(
        (peak - 1.0).abs() < 0.005 && (simulation.statistics().unwrap()[2].total - 0.851072).abs() < 1e-4,
        "{peak}"
    );
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn brio_and_wus_slow_shock_meets_its_jump_conditions() {
    let mut simulation = finished("brio-wu");
    let [rho, u, v, p, by] = ["rho", "u", "v", "p", "by"].map(|name| field(&mut simulation, name));
    let (behind, ahead) = (485, 560);
    let speed = ((behind..ahead).rfind(|&cell| rho[cell] > 0.175).unwrap() as f64 + 1.0) / 80.0 - 5.0;
    let [first, second] = [behind, ahead].map(|cell| {
        let (mass, by) = (rho[cell] * (u[cell] - speed), by[cell]);
        [
            mass,
            mass * u[cell] + p[cell] + by * by / 2.0,
            mass * v[cell] - 0.75 * by,
            (u[cell] - speed) * by - 0.75 * v[cell],
        ]
    });
    assert!(mean_difference(&first, &second) < 0.004 && rho[behind] > 1.9 * rho[ahead], "{first:?} {second:?}");
    // The compound wave's spike.
    assert!(rho[370..385].iter().any(|&density| density > rho[355] + 0.1));
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_vortex_keeps_its_totals_its_symmetry_and_little_divergence() {
    let (mut simulation, end) = start("orszag-tang");
    let before = simulation.statistics().unwrap();
    simulation.advance_to(Until::time(end)).unwrap();
    let after = simulation.statistics().unwrap();
    assert!(
        after.len() == 8 && before.iter().zip(&after).all(|(a, b)| (a.total - b.total).abs() <= 1e-12 * b.magnitude)
    );
    let [rho, divergence] = ["rho", "div_b"].map(|name| field(&mut simulation, name));
    assert!(mean_difference(&rho, &rho.iter().rev().copied().collect::<Vec<_>>()) < 1e-6);
    // Across a cell, against the field's size.
    let error = mean_difference(&divergence, &vec![0.0; rho.len()]) / 256.0 / after[5].rms;
    assert!(error < 2e-3, "{error}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_flood_keeps_its_water_and_leaves_the_large_mound_dry() {
    let mut simulation = finished("dam-break");
    let h = field(&mut simulation, "h");
    assert!((simulation.statistics().unwrap()[0].total / (16.0 * 30.0 * 1.875) - 1.0).abs() < 1e-13);
    assert!(h[75 * 375 + 237] == 0.0 && h[10 * 375 + 300] > 0.05 && h.iter().all(|&depth| depth >= 0.0));
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_tsunami_floods_the_coast_and_crosses_the_ocean_at_the_speed_of_long_waves() {
    let problem = case::load("tsunami".as_ref(), &[]).unwrap().problem;
    let mut simulation =
        Simulation::new(&problem, &Options { outputs: vec!["eta".into()], ..Options::default() }).unwrap();
    let [before, bed] = ["h", "bed"].map(|name| field(&mut simulation, name));
    simulation.advance_to(Until::time(5400.0)).unwrap();
    let (highest, samples) = (field(&mut simulation, "eta_max"), simulation.take_samples());
    assert!((0..bed.len()).any(|cell| before[cell] == 0.0 && highest[cell] > bed[cell] + 0.1));

    // The buoy lies due east of the fault, which crosses its row of cells at 143.85 degrees.
    let width = 6.371e6 * (PI / 180.0 / 30.0) * 37_f64.to_radians().cos();
    let expected: f64 = before[120 * 390..][115..330].iter().map(|depth| width / (9.81 * depth).sqrt()).sum();
    let crest = samples.times[largest(&samples.gauges.iter().step_by(2).copied().collect::<Vec<_>>())];
    assert!((crest / expected - 1.0).abs() < 0.05, "{crest} is not {expected}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_burst_spreads_at_the_speed_of_p_waves() {
    let (mut simulation, _) = start("elastic-layers");
    let [early, late] = [0.1, 0.25].map(|time| {
        simulation.advance_to(Until::time(time)).unwrap();
        largest(&field(&mut simulation, "u")[140 * 400 + 200..][..200]) as f64 * 0.005
    });
    assert!((late - early - 0.15).abs() < 0.006, "{early}, {late}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_cavity_keeps_its_energy_and_the_rod_focuses_the_pulse() {
    let (mut simulation, end) = start("cavity");
    let [before, after] = [0.0, end].map(|time| {
        simulation.advance_to(Until::time(time)).unwrap();
        let [permittivity, ex, ey, hz] = ["permittivity", "ex", "ey", "hz"].map(|name| field(&mut simulation, name));
        let energy = |cell: usize| permittivity[cell] * (ex[cell].powi(2) + ey[cell].powi(2)) + hz[cell].powi(2);
        ((0..hz.len()).map(energy).sum::<f64>(), largest(&hz) / 300, hz[largest(&hz)])
    });
    assert!((after.0 / before.0 - 1.0).abs() < 2e-3 && after.1.abs_diff(100) <= 1 && after.2 > 1.2, "{after:?}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn burgers_follows_its_characteristics_into_a_shock() {
    let mut simulation = finished("burgers");
    // Seen from the frame of the mean speed, the shock stands at 1/2, and each half keeps to its own side.
    let exact = |x: &f64| {
        let from_zero = (x - 0.5 * 0.4 + 0.5).rem_euclid(1.0) - 0.5;
        let halve = |[low, high]: [f64; 2], _| match (low + high) / 2.0 {
            foot if foot + 0.4 * (TAU * foot).sin() < from_zero.abs() => [foot, high],
            foot => [low, foot],
        };
        0.5 + from_zero.signum() * (TAU * (0..50).fold([0.0, 0.25], halve)[0]).sin()
    };
    let exact: Vec<f64> = positions(simulation.mesh(), 0).iter().map(exact).collect();
    assert!(mean_difference(&field(&mut simulation, "u"), &exact) < 1.0 / 400.0);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn heat_decays_mode_by_mode() {
    let mut simulation = finished("heat");
    let exact = |(x, y): (f64, f64)| {
        let mode = |m: f64, n: f64| (m * PI * x).cos() * (n * PI * y).cos() * (-0.01 * PI * PI * (m * m + n * n)).exp();
        1.0 + 0.5 * mode(1.0, 1.0) + 0.5 * mode(5.0, 4.0)
    };
    let [x, y] = [0, 1].map(|axis| positions(simulation.mesh(), axis));
    let exact: Vec<f64> = x.into_iter().zip(y).map(exact).collect();
    assert!(mean_difference(&field(&mut simulation, "u"), &exact) < 2e-5);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_wave_keeps_its_speed_beside_the_lens_and_focuses_behind_it() {
    let (mut simulation, _) = start("wave");
    let (x, y) = (positions(simulation.mesh(), 0), positions(simulation.mesh(), 1));
    simulation.advance_to(Until::time(0.9)).unwrap();
    let u = field(&mut simulation, "u");
    let (edge, focus) = (largest(&u[..simulation.mesh().cells()[0]]), largest(&u));
    assert!((x[edge] - 1.05).abs() < 0.005 && (u[edge] - 1.0).abs() < 0.05, "{} at {}", u[edge], x[edge]);
    assert!(y[focus].abs() < 0.01 && x[focus] < x[edge] && u[focus] > u[edge], "{} at {}", u[focus], x[focus]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn explain_counts_a_kernels_work() {
    let smooth = Stencil::new(["u"], |_, [u]| [0.5 * u + 0.25 * (u.at(0, -1) + u.at(0, 1))]);
    let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[999]).unwrap(), smooth, |cell| cell.position(0));
    let found = explain(&problem.boundary(Boundary::Wall), &Options::default(), Until::steps(10)).unwrap();
    let update = &found.kernels[0];
    assert_eq!((found.steps, &*update.name, update.facts.flops, update.facts.bytes), (10, "update", 4, 16));
    approx::assert_relative_eq!(found.kernels.iter().map(|kernel| kernel.share).sum::<f64>(), 1.0, epsilon = 1e-12);
    assert!(found.kernels.len() == 2 && update.of_roofline > 0.0);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_sea_floors_echo_comes_at_its_two_way_time() {
    let samples = finished("seismic-shot").take_samples();
    for (receiver, offset) in [(96, 0.0), (112, 200.0)] {
        // The wavelet peaks at 0.1 s, and the paths by way of the sea's surface centre the echo on a full 600 m.
        let due = 0.1 + f64::hypot(600.0, offset) / 1500.0;
        let trace =
            samples.times.iter().zip(samples.receivers[0].chunks(241)).filter(|(time, _)| (0.36..0.66).contains(*time));
        let (moment, energy) =
            trace.fold((0.0, 0.0), |(m, e), (time, row)| (m + time * row[receiver].powi(2), e + row[receiver].powi(2)));
        assert!((moment / energy - due).abs() < 0.008, "{} is not {due}", moment / energy);
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_refined_blast_has_sedovs_radius_and_keeps_its_totals() {
    let (mut simulation, end) = start("refined-blast");
    let before = simulation.statistics().unwrap();
    simulation.advance_to(Until::time(end)).unwrap();
    for (before, after) in before.iter().zip(simulation.statistics().unwrap()) {
        assert!((after.total - before.total).abs() < 1e-13 * after.magnitude, "{after:?}");
    }
    let rho = field(&mut simulation, "rho");
    for (along_x, along_y) in [(1, 0), (1, 1), (-1, 1), (0, -1)] {
        let ray: Vec<f64> =
            (0..250).map(|step| rho[(256 + step * along_x + 512 * (256 + step * along_y)) as usize]).collect();
        let radius = (largest(&ray) as f64 + 0.5) / 256.0 * f64::from(along_x).hypot(along_y.into());
        assert!((radius / 0.75 - 1.0).abs() < 0.02 && ray[largest(&ray)] > 4.0, "{radius}");
    }
    assert!(simulation.levels()[3].cells < rho.len() * 2 / 5);
}
