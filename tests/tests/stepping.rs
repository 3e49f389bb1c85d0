//! Time stepping with every kind of boundary: against plain Rust, and to the bit under any schedule.

use std::array::from_fn;

use patchflux::dsl::{Condition, Expr, Param, Real};
use patchflux::equations::{Euler, Stencil};
use patchflux::schemes::{Flux, Integrator, Reconstruction, Scheme};
use patchflux::{BackendKind, Boundary, Breakdown, Error, Mesh, Options, Problem, Schedule, Simulation, Sweep, Until};
use patchflux_tests::fields::field;
use patchflux_tests::harness::{first_difference, seeds};
use patchflux_tests::random::{self, generator, one_of};
use patchflux_tests::setting::{Setting, Side, random_sides, with_sides};
use rand::Rng;

fn fields_after(problem: &Problem, options: &Options, steps: u64) -> Vec<Vec<f64>> {
    let mut simulation = Simulation::new(problem, options).unwrap();
    simulation.advance_to(Until::steps(steps)).unwrap();
    problem.evolved_names().iter().map(|name| field(&mut simulation, name)).collect()
}

fn reference() -> Options {
    Options { backend: BackendKind::Reference, ..Options::default() }
}

fn scheduled(schedule: Schedule, threads: usize) -> Options {
    Options { schedule, threads: Some(threads), ..Options::default() }
}

fn check(setting: &Setting, options: &Options, steps: u64) -> Vec<f64> {
    let found = fields_after(&setting.problem(), options, steps).remove(0);
    let expected = setting.by_hand(steps);
    let scale = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let wrong = found.iter().zip(&expected).position(|(a, b)| a.is_nan() || (a - b).abs() > 1e-14 * scale);
    assert_eq!(wrong, None, "{setting:?} with {:?}", options.schedule);
    found
}

#[test]
fn every_ghost_is_right_on_patches_narrower_than_the_stencil() {
    for seed in seeds(96) {
        let mut setting = Setting::random(seed, [[12, 1, 1], [9, 8, 1], [7, 6, 5]]);
        let random = &mut generator(!seed);
        setting.patch = setting.cells.iter().map(|&cells| one_of(random, &[1, 3, 3, 5, cells])).collect();
        check(&setting, &reference(), 3);
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn no_sweep_and_no_thread_count_changes_a_bit_of_a_stencil() {
    for seed in seeds(24) {
        let mut setting = Setting::random(seed, [[40_000, 1, 1], [210, 190, 1], [40, 44, 60]]);
        let random = &mut generator(!seed);
        if seed % 5 == 0 {
            setting.patch = setting.cells.iter().map(|&cells| cells / 3 + 2).collect();
        }
        let schedule = random::schedule(random);
        let expected = check(&setting, &scheduled(Schedule { sweep: Some(Sweep::SINGLE), ..schedule }, 1), 11);
        for threads in [1, 2, 3] {
            let options = scheduled(Schedule { sweep: random::schedule(random).sweep, ..schedule }, threads);
            let found = fields_after(&setting.problem(), &options, 11).remove(0);
            assert_eq!(first_difference(&expected, &found), None, "{setting:?} with {:?}", options.schedule);
        }
    }
}

fn gas<const D: usize>(cells: [usize; D], sides: &[[Side; 2]]) -> Problem {
    let state = |cell: &patchflux::Cell| {
        let wave = (0..D).map(|axis| (3.0 + axis as f64) * cell.position(axis)).sum::<Expr>() + cell.time();
        let bump = wave / (1.0 + wave * wave);
        (1.0 + bump, from_fn(|axis| 0.2 * axis as f64 - bump), 1.5 - bump)
    };
    let problem = Problem::from_law(Mesh::new(&[0.0; D], &[1.0; D], &cells).unwrap(), Euler::<D>::new(1.4), state);
    with_sides(problem, sides, &Boundary::value(state))
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn no_schedule_changes_a_bit_of_finite_volumes() {
    for seed in seeds(18) {
        let random = &mut generator(seed);
        let (mut sides, extra) = (random_sides(random, 3), seed as usize / 3 % 2 * 5);
        if extra == 0 {
            sides[0] = [Side::Periodic; 2];
        }
        let scheme = Scheme {
            reconstruction: one_of(random, &[Reconstruction::Constant, Reconstruction::Linear]),
            flux: Some(one_of(random, &[Flux::Rusanov, Flux::Rusanov, Flux::Hll, Flux::Hllc])),
            integrator: [Integrator::Euler, Integrator::Vl2, Integrator::Ssprk2, Integrator::Ssprk3][seed as usize % 4],
            ..Scheme::default()
        };
        let problem = [gas([1501], &sides), gas([48 + extra, 48], &sides), gas([24 + extra, 14, 26], &sides)]
            [seed as usize % 3]
            .clone();
        let problem = if random.random_bool(0.7) { problem.dt(5e-5) } else { problem }.scheme(scheme);
        let (expected, schedule) = (fields_after(&problem, &reference(), 5).concat(), random::schedule(random));
        for threads in [1, 2] {
            let found = fields_after(&problem, &scheduled(schedule, threads), 5).concat();
            assert_eq!(first_difference(&expected, &found), None, "seed {seed}, {sides:?}, {schedule:?}");
        }
    }
}

fn breakdown(problem: &Problem, options: &Options, until: Until) -> Breakdown {
    match Simulation::new(problem, options).unwrap().advance_to(until) {
        Err(Error::Breakdown(breakdown)) => breakdown,
        other => panic!("{other:?} with {:?}", options.schedule),
    }
}

/// The interpreter, each step on its own, and eight steps in a sweep on one thread and on two.
fn ways_to_run() -> [Options; 4] {
    let sweep = |stages| Schedule { sweep: Some(Sweep { stages, tile: [i32::MAX, 8, 4] }), ..Schedule::default() };
    [reference(), scheduled(sweep(1), 2), scheduled(sweep(8), 1), scheduled(sweep(8), 2)]
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_nan_is_located_even_inside_a_sweep() {
    for (step, at) in [(1, [0, 0, 0]), (5, [7, 29, 19]), (8, [23, 3, 39]), (11, [11, 16, 20])] {
        let stencil = Stencil::new(["calm", "u"], move |cell, [calm, u]| {
            let is =
                |value: Expr, name, wanted: i64| value.floor().equals(Param::new(name, wanted as f64).get::<Expr>());
            let is_here = (0..3).map(|axis| is(cell.position(axis), ["i", "j", "k"][axis], at[axis]));
            let strikes = is_here.fold(is(cell.time(), "step", step - 1), |all, one| all & one);
            let mean = (0..3).map(|axis| u.at(axis, -1) + u.at(axis, 1)).sum::<Expr>() / 6.0;
            [calm.at(0, 1), strikes.select(f64::NAN, mean)]
        });
        let mesh = Mesh::new(&[0.0; 3], &[24.0, 30.0, 40.0], &[24, 30, 40]).unwrap();
        let problem = Problem::from_stencil(mesh, stencil, |cell| (cell.position(0), cell.position(1)));
        for options in ways_to_run() {
            let found = breakdown(&problem.clone().boundary(Boundary::Periodic), &options, Until::steps(16));
            assert_eq!((found.step as i64, found.time, &found.fault.cell[..]), (step, step as f64 - 1.0, &at[..]));
            assert_eq!(found.fault.position, at.map(|index| index as f64 + 0.5));
            assert!(found.fault.variable == "u" && found.fault.value.is_nan());
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_gas_that_breaks_down_in_the_last_step_is_reported_like_any_other() {
    let scheme =
        Scheme { reconstruction: Reconstruction::Constant, integrator: Integrator::Euler, ..Scheme::default() };
    let unstable = gas([64, 80], &[[Side::Wall; 2]; 2]).scheme(scheme).dt(0.01);
    let expected = breakdown(&unstable, &reference(), Until::steps(200));
    assert!(expected.step > 2 && expected.fault.rule == "be positive", "{expected}");
    approx::assert_relative_eq!(expected.time, 0.01 * (expected.step - 1) as f64);
    for options in ways_to_run() {
        Simulation::new(&unstable, &options).unwrap().advance_to(Until::steps(expected.step - 1)).unwrap();
        for steps in [expected.step, expected.step + 1, 200] {
            assert_eq!(breakdown(&unstable, &options, Until::steps(steps)), expected);
        }
    }
}

#[test]
fn a_maximum_never_swallows_a_nan() {
    for swapped in [false, true] {
        let stencil = Stencil::new(["u"], move |_, [u]| [if swapped { u.sqrt().max(u) } else { u.max(u.sqrt()) }]);
        let mesh = Mesh::new(&[0.0], &[8.0], &[8]).unwrap();
        let problem = Problem::from_stencil(mesh, stencil, |cell| 5.0 - cell.position(0));
        assert_eq!(breakdown(&problem, &reference(), Until::steps(1)).fault.cell, [5]);
    }
}
