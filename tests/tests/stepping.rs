//! Time stepping with every kind of boundary: against plain Rust, and to the bit under any schedule.

use std::array::from_fn;
use std::sync::Arc;

use patchflux::dsl::{Condition, Expr, Param, Real};
use patchflux::equations::{Euler, Stencil};
use patchflux::schemes::{Flux, Integrator, Reconstruction, Scheme};
use patchflux::{BackendKind, Boundary, Breakdown, Error, Mesh, Options, Problem, Schedule, Simulation, Sweep, Until};
use patchflux_tests::fields::field;
use patchflux_tests::harness::{first_difference, seeds};
use patchflux_tests::random::{self, generator, one_of};
use rand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Periodic,
    Outflow,
    Wall,
    Value,
}

/// `u` becomes a weighted sum of its neighbours and its older self. It is the x component of a vector.
#[derive(Clone, Debug)]
struct Setting {
    cells: Vec<usize>,
    patch: Vec<usize>,
    sides: Vec<[Side; 2]>,
    terms: Vec<([i32; 3], f64)>,
    /// Whether boundary values change with time.
    is_driven: bool,
}

const MEMORY: f64 = 0.25;

fn ramp<R: Real>(position: [R; 3]) -> R {
    1.0 + 2.0 * position[0] + 3.0 * position[1] + 5.0 * position[2]
}

fn random_sides(random: &mut impl Rng, dimensions: usize) -> Vec<[Side; 2]> {
    let both = |_| match random.random_bool(0.4) {
        true => [Side::Periodic; 2],
        false => from_fn(|_| one_of(random, &[Side::Outflow, Side::Wall, Side::Value])),
    };
    (0..dimensions).map(both).collect()
}

fn with_sides(problem: Problem, sides: &[[Side; 2]], value: &Boundary) -> Problem {
    sides.iter().enumerate().fold(problem, |problem, (axis, sides)| {
        let [lower, upper] = sides.map(|side| match side {
            Side::Periodic => Boundary::Periodic,
            Side::Outflow => Boundary::Outflow,
            Side::Wall => Boundary::Wall,
            Side::Value => value.clone(),
        });
        problem.sides(axis, lower, upper)
    })
}

impl Setting {
    fn random(seed: u64, most: [[usize; 3]; 3]) -> Self {
        let (random, dimensions) = (&mut generator(seed), 1 + seed as usize % 3);
        let radius = 1 + seed as i32 / 3 % 4;
        let count = |&most: &usize| random.random_range(4.max(most / 2)..=most);
        let mut cells: Vec<usize> = most[dimensions - 1][..dimensions].iter().map(count).collect();
        let mut offset = || from_fn(|axis| if axis < dimensions { random.random_range(-radius..=radius) } else { 0 });
        let corners = [-radius, radius].map(|cells| from_fn(|axis| if axis < dimensions { cells } else { 0 }));
        let offsets: Vec<[i32; 3]> = (0..4).map(|_| offset()).chain(corners).collect();
        let terms = offsets.into_iter().map(|offset| (offset, random.random_range(0.05..0.2))).collect();
        let (mut sides, is_driven) = (random_sides(random, dimensions), random.random());
        // Rows that can be rings.
        if seed % 4 == 1 {
            (cells[0], sides[0]) = (cells[0].next_multiple_of(8), [Side::Periodic; 2]);
        }
        Self { patch: cells.clone(), cells, sides, terms, is_driven }
    }

    fn problem(&self) -> Problem {
        let (dimensions, terms, pace) = (self.cells.len(), self.terms.clone(), f64::from(self.is_driven));
        let upper: Vec<f64> = self.cells.iter().map(|&cells| cells as f64).collect();
        let mesh = Mesh::new(&vec![0.0; dimensions], &upper, &self.cells).unwrap().with_patch(&self.patch).unwrap();
        let update = move |_: &patchflux::Cell, old: &[Expr]| {
            let neighbours = terms.iter().map(|(offset, weight)| *weight * old[0].shifted(&offset[..dimensions]));
            vec![neighbours.sum::<Expr>() + MEMORY * old[1], old[0]]
        };
        let stencil =
            Stencil { fields: vec!["u".into(), "older".into()], vectors: vec![vec![0]], update: Arc::new(update) };
        let given = move |cell: &patchflux::Cell| {
            let value = ramp(from_fn(|axis| if axis < dimensions { cell.position(axis) } else { 0.5.into() }));
            (if pace > 0.0 { value + cell.time() } else { value }, Expr::from(0.0))
        };
        with_sides(Problem::from_stencil(mesh, stencil, given), &self.sides, &Boundary::value(given))
    }

    /// The value at any cell, by the manual's rule: the last axis that the cell lies outside of decides.
    fn value_at(&self, u: &[f64], mut cell: [i32; 3], time: f64) -> f64 {
        let count = |axis: usize| self.cells.get(axis).map_or(1, |&cells| cells as i32);
        let Some(axis) = (0..3).rfind(|&axis| !(0..count(axis)).contains(&cell[axis])) else {
            return u[(cell[0] + count(0) * (cell[1] + count(1) * cell[2])) as usize];
        };
        let (side, mut sign) = (usize::from(cell[axis] > 0), 1.0);
        match self.sides[axis][side] {
            Side::Periodic => cell[axis] = cell[axis].rem_euclid(count(axis)),
            Side::Outflow => cell[axis] = cell[axis].clamp(0, count(axis) - 1),
            Side::Wall => (cell[axis], sign) = ([-1, 2 * count(axis) - 1][side] - cell[axis], [-1.0, 1.0][axis.min(1)]),
            Side::Value => {
                let wraps = |axis: usize| self.sides.get(axis) == Some(&[Side::Periodic; 2]);
                let index = |axis: usize| if wraps(axis) { cell[axis].rem_euclid(count(axis)) } else { cell[axis] };
                return ramp(from_fn(|axis| f64::from(index(axis)) + 0.5)) + f64::from(self.is_driven) * time;
            }
        }
        sign * self.value_at(u, cell, time)
    }

    fn by_hand(&self, steps: u64) -> Vec<f64> {
        let [along_x, along_y] = [0, 1].map(|axis| self.cells.get(axis).copied().unwrap_or(1));
        let place = |number: usize| [number % along_x, number / along_x % along_y, number / along_x / along_y];
        let cells: Vec<[i32; 3]> = (0..self.cells.iter().product()).map(|n| place(n).map(|i| i as i32)).collect();
        let mut u: Vec<f64> = cells.iter().map(|cell| ramp(cell.map(|index| f64::from(index) + 0.5))).collect();
        let mut older = vec![0.0; u.len()];
        for step in 0..steps {
            let next = |(cell, older): (&[i32; 3], &f64)| {
                let term = |(offset, weight): &([i32; 3], f64)| {
                    weight * self.value_at(&u, from_fn(|axis| cell[axis] + offset[axis]), step as f64)
                };
                self.terms.iter().map(term).sum::<f64>() + MEMORY * older
            };
            let new = cells.iter().zip(&older).map(next).collect();
            older = std::mem::replace(&mut u, new);
        }
        u
    }

    fn check(&self, options: &Options, steps: u64) -> Vec<f64> {
        let found = fields_after(&self.problem(), options, steps).remove(0);
        let expected = self.by_hand(steps);
        let scale = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let wrong = found.iter().zip(&expected).position(|(a, b)| a.is_nan() || (a - b).abs() > 1e-14 * scale);
        assert_eq!(wrong, None, "{self:?} with {:?}", options.schedule);
        found
    }
}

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

#[test]
fn every_ghost_is_right_on_patches_narrower_than_the_stencil() {
    for seed in seeds(96) {
        let mut setting = Setting::random(seed, [[12, 1, 1], [9, 8, 1], [7, 6, 5]]);
        let random = &mut generator(!seed);
        setting.patch = setting.cells.iter().map(|&cells| one_of(random, &[1, 3, 3, 5, cells])).collect();
        setting.check(&reference(), 3);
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
        let expected = setting.check(&scheduled(Schedule { sweep: Some(Sweep::SINGLE), ..schedule }, 1), 11);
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
