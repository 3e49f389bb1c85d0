//! The compiled Euler solver against exact solutions and conservation laws.
//!
//! States are parameters and resolutions share a grid where they can, since each new shape or scheme is compiled.

use std::array::from_fn;
use std::f64::consts::TAU;

use patchflux::dsl::{Condition, Expr, Param, Real};
use patchflux::equations::Euler;
use patchflux::schemes::{Flux, Integrator, Limiter, Reconstruction, Scheme};
use patchflux::{Boundary, Mesh, Options, Precision, Problem, Simulation, Until};
use patchflux_tests::fields::{field, mean_difference, positions};
use patchflux_tests::riemann::{GAMMA, Gas, ShockTube, TORO};

const VELOCITIES: [&str; 3] = ["u", "v", "w"];
const FLUXES: [Flux; 3] = [Flux::Rusanov, Flux::Hll, Flux::Hllc];
const TUBE_CELLS: usize = 800;

fn start_with(problem: &Problem, precision: Precision, threads: usize) -> Simulation {
    Simulation::new(problem, &Options { threads: Some(threads), precision, ..Options::default() }).unwrap()
}

fn start(problem: &Problem) -> Simulation {
    start_with(problem, Precision::F64, 1)
}

fn advance(simulation: &mut Simulation, time: f64) -> Result<(), patchflux::Error> {
    simulation.advance_to(Until::time(time))
}

/// `tube` along `axis` of a grid that is thin and periodic otherwise, with `drift` added to its velocity.
fn tube_problem<const D: usize>(tube: ShockTube, axis: usize, drift: f64) -> Problem {
    let (mut lower, mut upper, mut cells) = ([-0.5; D], [0.5; D], [3; D]);
    lower[axis] += (drift * tube.end).min(0.0);
    upper[axis] += (drift * tube.end).max(0.0);
    cells[axis] = TUBE_CELLS;
    let problem = Problem::from_law(Mesh::new(&lower, &upper, &cells).unwrap(), Euler::<D>::new(GAMMA), move |cell| {
        let either = |name: &str, pick: &dyn Fn(Gas) -> f64| -> Expr {
            let side = |side, gas| Param::new(&format!("{side}_{name}"), pick(gas)).get::<Expr>();
            cell.position(axis).lt(0.0).select(side("left", tube.left), side("right", tube.right))
        };
        let mut velocity = [Expr::from(0.0); D];
        velocity[axis] = either("velocity", &|gas| gas.velocity + drift);
        (either("density", &|gas| gas.density), velocity, either("pressure", &|gas| gas.pressure))
    });
    problem.boundary(Boundary::Periodic).sides(axis, Boundary::Outflow, Boundary::Outflow)
}

fn check_tubes<const D: usize>(axis: usize, precision: Precision) {
    type Pick = fn(Gas) -> f64;
    let variables: [(&str, Pick); 3] =
        [("rho", |gas| gas.density), (VELOCITIES[axis], |gas| gas.velocity), ("p", |gas| gas.pressure)];
    for (number, tube) in (1..).zip(TORO) {
        let exact = tube.solution();
        let problem = tube_problem::<D>(tube, axis, 0.0);
        let positions = positions(&problem.mesh, axis);
        let errors_at = |simulation: &mut Simulation, time: f64| {
            advance(simulation, time).unwrap();
            variables.map(|(name, pick)| {
                let expected: Vec<f64> = positions.iter().map(|x| pick(exact.at(x / time))).collect();
                mean_difference(&field(simulation, name), &expected) * tube.end / time
            })
        };
        // The solution depends on x / t alone, so an earlier time is a coarser grid.
        let heun = Scheme { integrator: Integrator::Ssprk2, ..Scheme::default() };
        let mut simulation = start_with(&problem.clone().scheme(heun), precision, 1);
        let [coarse, fine] = [tube.end / 4.0, tube.end].map(|time| errors_at(&mut simulation, time));
        let mut by_default = start_with(&problem, precision, 1);
        let usual = errors_at(&mut by_default, tube.end);

        for (variable, (name, pick)) in variables.into_iter().enumerate() {
            let what = format!("`{name}` of problem {number} along axis {axis} in {D}D");
            // Shocks and fans converge at first order, contacts at two thirds, and speeds in a near vacuum slowly.
            let order = (coarse[variable] / fine[variable]).log(4.0);
            assert!(order > if (number, variable) == (2, 1) { 0.3 } else { 0.66 }, "{what} has order {order}");
            assert!(usual[variable] < fine[variable], "{what} is worse by default: {usual:?}, {fine:?}");
            // The error is what moving every wave by this many cells would cause.
            let states = [tube.left, exact.star[0], exact.star[1], tube.right].map(pick);
            let variation: f64 = states.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum();
            let shift = fine[variable] / variation * TUBE_CELLS as f64;
            assert!(shift < 2.5, "{what} is {shift} cells off");

            let values = field(&mut simulation, name);
            for star in exact.star {
                let plateau = |&cell: &usize| exact.at(positions[cell] / tube.end) == star;
                let mut found: Vec<f64> = (0..values.len()).filter(plateau).map(|cell| values[cell]).collect();
                found.sort_by(f64::total_cmp);
                let median = found[found.len() / 2];
                assert!((median - pick(star)).abs() < 2e-3 * variation, "{what} is {median}, not {}", pick(star));
            }
        }
        for other in (0..D).filter(|&other| other != axis) {
            assert!(field(&mut by_default, VELOCITIES[other]).iter().all(|&velocity| velocity == 0.0));
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn riemann_problems_match_the_exact_solution_along_every_axis() {
    check_tubes::<1>(0, Precision::F64);
    (0..2).for_each(|axis| check_tubes::<2>(axis, Precision::F64));
    (0..3).for_each(|axis| check_tubes::<3>(axis, Precision::F64));
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn riemann_problems_match_in_single_precision() {
    check_tubes::<1>(0, Precision::F32);
    check_tubes::<3>(1, Precision::F32);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn riemann_problems_stay_positive_in_moving_frames() {
    let mut failures = Vec::new();
    for (number, tube) in (1..).zip(TORO) {
        // In the contact's own frame, cold gas rushes at a slow shock.
        for drift in (-10..=10).map(|step| 2.5 * f64::from(step)).chain([-tube.solution().star[0].velocity]) {
            let mut simulation = start(&tube_problem::<1>(tube, 0, drift));
            if let Err(error) = advance(&mut simulation, tube.end) {
                failures.push(format!("problem {number}, moving at {drift}: {error}"));
                continue;
            }
            for name in ["rho", "p"] {
                assert!(field(&mut simulation, name).iter().all(|&value| value > 0.0), "problem {number} at {drift}");
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The density, speed and pressure at `phase` of a sound wave of finite size, whose sound speed at rest is 1. Only one
/// Riemann invariant varies, so each state moves at its own `speed + sound`, until the wave breaks at 1.3 periods.
fn simple_wave<R: Real>(phase: R) -> [R; 4] {
    let speed = 0.1 * (TAU * phase).sin();
    let sound = 1.0 + 0.5 * (GAMMA - 1.0) * speed;
    let density = sound.powf(2.0 / (GAMMA - 1.0));
    [density, speed, density * sound * sound / GAMMA, sound]
}

/// The order at which the density's L1 error falls, for a simple wave along the grid's diagonal, when a wavelength
/// goes from half of `cells` to all of them.
fn observed_order<const D: usize>(scheme: Scheme, cells: usize) -> f64 {
    const PERIODS: f64 = 0.4;
    let diagonal = (D as f64).sqrt();
    let [coarse, fine] = [2.0, 1.0].map(|wavelengths| {
        let mesh = Mesh::new(&[0.0; D], &[wavelengths; D], &[cells; D]).unwrap();
        let problem = Problem::from_law(mesh.clone(), Euler::<D>::new(GAMMA), move |cell| {
            let [density, speed, pressure, _] = simple_wave::<Expr>((0..D).map(|axis| cell.position(axis)).sum());
            (density, [speed / diagonal; D], pressure)
        });
        let mut simulation = start(&problem.boundary(Boundary::Periodic).scheme(scheme));
        advance(&mut simulation, PERIODS / diagonal).unwrap();

        let positions: [_; D] = from_fn(|axis| positions(&mesh, axis));
        let exact_density = |cell: usize| {
            let phase: f64 = positions.iter().map(|along| along[cell]).sum();
            // Each round of tracing the characteristic back cuts the error to a third.
            let trace_back = |[_, speed, _, sound]: [f64; 4], _| simple_wave(phase - (speed + sound) * PERIODS);
            (0..16).fold(simple_wave(phase), trace_back)[0]
        };
        mean_difference(&field(&mut simulation, "rho"), &(0..mesh.cell_count()).map(exact_density).collect::<Vec<_>>())
    });
    (coarse / fine).log2()
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn linear_reconstruction_is_second_order() {
    for integrator in [Integrator::Vl2, Integrator::Ssprk2, Integrator::Ssprk3] {
        for limiter in [Limiter::Minmod, Limiter::VanLeer, Limiter::Mc] {
            for flux in FLUXES {
                let scheme = Scheme { integrator, limiter, flux: Some(flux), ..Scheme::default() };
                // Limiters flatten the extrema, which costs a little of the order.
                let order = observed_order::<1>(scheme, 512);
                assert!(order > 1.8, "{scheme:?} has order {order}");
            }
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_default_scheme_is_second_order_for_oblique_waves() {
    let orders = [observed_order::<2>(Scheme::default(), 128), observed_order::<3>(Scheme::default(), 64)];
    assert!(orders.iter().all(|&order| order > 1.8), "{orders:?}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn constant_reconstruction_and_forward_euler_are_first_order() {
    let forward = Scheme { integrator: Integrator::Euler, ..Scheme::default() };
    for scheme in FLUXES.map(|flux| Scheme { reconstruction: Reconstruction::Constant, flux: Some(flux), ..forward }) {
        let order = observed_order::<1>(scheme, 512);
        assert!((0.9..1.1).contains(&order), "{scheme:?} has order {order}");
    }
}

/// An off-centre explosion in a shearing gas, with no symmetry to hide a mistake.
fn blast<const D: usize>(cells: [usize; D], patch: [usize; D]) -> Problem {
    let mesh = Mesh::new(&[0.0; D], &[1.0; D], &cells).unwrap().with_patch(&patch).unwrap();
    Problem::from_law(mesh, Euler::<D>::new(GAMMA), |cell| {
        let offset: [Expr; D] = from_fn(|axis| cell.position(axis) - (0.3 + 0.15 * axis as f64));
        let distance = offset.iter().map(|&along| along * along).sum::<Expr>().sqrt();
        (1.0 + distance, from_fn(|axis| 0.3 + offset[(axis + 1) % D]), distance.lt(0.25).select(10.0, 1.0))
    })
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn totals_hold_in_a_closed_box() {
    let by = |integrator, flux| Scheme { integrator, flux: Some(flux), ..Scheme::default() };
    let problems = [
        blast([203], [64]).scheme(by(Integrator::Ssprk3, Flux::Rusanov)),
        blast([45, 38], [16, 20]).scheme(by(Integrator::Vl2, Flux::Hll)),
        blast([21, 18, 13], [12, 18, 5]),
    ];
    for problem in problems {
        for (boundary, keeps_momentum) in [(Boundary::Periodic, true), (Boundary::Wall, false)] {
            let mut simulation = start(&problem.clone().boundary(boundary));
            let initial = simulation.statistics().unwrap();
            advance(&mut simulation, 2.0).unwrap();
            for (before, after) in initial.iter().zip(simulation.statistics().unwrap()) {
                let drift = (after.total - before.total).abs() / before.magnitude;
                let what = format!("`{}` in {}D", before.name, problem.mesh.dimensions());
                assert!((after.rms / before.rms - 1.0).abs() > 1e-3, "{what} did not move");
                assert!(
                    drift <= 1e-13 || (before.name.starts_with('m') && !keeps_momentum),
                    "{what} drifts by {drift}"
                );
            }
        }
    }
}

fn check_same_bits<const D: usize>(precision: Precision, cells: [usize; D], patches: &[[usize; D]]) {
    let outcome = |patch, threads| {
        let problem = blast(cells, patch).sides(0, Boundary::Wall, Boundary::Outflow);
        let problem =
            problem.sides(1, Boundary::Periodic, Boundary::Periodic).sides(2, Boundary::Outflow, Boundary::Wall);
        let mut simulation = start_with(&problem, precision, threads);
        advance(&mut simulation, 0.3).unwrap();
        let mut bits = |name: &String| field(&mut simulation, name).into_iter().map(f64::to_bits).collect::<Vec<_>>();
        let fields: Vec<_> = problem.default_output_names().iter().map(&mut bits).collect();
        let sums: Vec<_> =
            simulation.statistics().unwrap().iter().map(|sums| [sums.total, sums.rms].map(f64::to_bits)).collect();
        (fields, sums)
    };
    let (fields, sums) = outcome(cells, 1);
    for &patch in [cells].iter().chain(patches) {
        for threads in [1, 2, 5] {
            let found = outcome(patch, threads);
            assert!(found.0 == fields, "patches of {patch:?} on {threads} threads change the fields");
            assert_eq!(found.1, sums, "patches of {patch:?} on {threads} threads change the sums");
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn threads_and_patches_change_no_bit() {
    check_same_bits(Precision::F64, [201], &[[67], [8]]);
    // The last patches are one cell wide, which is less than the stencil reaches.
    check_same_bits(Precision::F64, [49, 37], &[[16, 12], [5, 37]]);
    check_same_bits(Precision::F32, [49, 37], &[[19, 7]]);
    check_same_bits(Precision::F64, [21, 18, 13], &[[7, 9, 13], [10, 5, 4]]);
}
