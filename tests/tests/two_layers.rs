//! The example of a system that the library lacks.

#[allow(dead_code, reason = "its `main` is not called")]
#[path = "../../solvers/examples/two_layers.rs"]
mod example;

use std::f64::consts::TAU;

use patchflux::prelude::*;
use patchflux::{Exact, converge};

const GRAVITY: f64 = 9.81;
const RATIO: f64 = 0.8;

fn water() -> example::TwoLayers {
    example::TwoLayers { gravity: Param::new("gravity", GRAVITY), ratio: Param::new("ratio", RATIO) }
}

fn square(cells: usize) -> Mesh {
    Mesh::new(&[0.0; 2], &[TAU; 2], &[cells; 2]).unwrap()
}

fn assert_second_order(problem: Problem, end: f64) {
    // The error of the sharper limiters falls faster on these grids.
    let problem = problem.scheme(Scheme { limiter: Limiter::Minmod, ..Scheme::default() });
    let exact = Exact::from_initial(&problem);
    let study = converge(&problem, Until::time(end), Some(&exact), &[96, 192], &Options::default()).unwrap();
    assert!(exact.names().iter().all(|name| (study.order(name).unwrap().l1 - 2.0).abs() < 0.2), "{study}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_manufactured_flow_over_a_bed_is_second_order() {
    let problem = Problem::from_law(square(8), water(), |cell| {
        let wave = |phase: f64| 0.1 * (cell.position(0) + cell.position(1) - cell.time() + phase).sin();
        ((1.0 + wave(0.0), [0.3 + wave(1.0), wave(2.0)]), (2.0 + wave(3.0), [0.2 + wave(4.0), wave(5.0)]))
    });
    let problem = problem.coefficient("bed", |cell| 0.3 * cell.position(0).sin() * cell.position(1).cos());
    assert_second_order(problem.boundary(Boundary::Periodic).manufactured().unwrap(), 0.3);
}

/// A manufactured source would hide a wrong coupling, and this speed from linear theory does not.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_internal_wave_travels_at_its_speed() {
    let (h1, h2) = (1.0, 2.0);
    let speed = f64::sqrt(0.5 * GRAVITY * (h1 + h2 - f64::sqrt((h1 - h2) * (h1 - h2) + 4.0 * RATIO * h1 * h2)));
    let problem = Problem::from_law(square(8), water(), move |cell| {
        let upper = 1e-7 * (cell.position(0) + cell.position(1) - 2f64.sqrt() * speed * cell.time()).sin();
        let lower = upper * (speed * speed / (GRAVITY * h1) - 1.0);
        let layer = |depth: f64, change: Expr| (depth + change, [speed / 2f64.sqrt() * change / depth; 2]);
        (layer(h1, upper), layer(h2, lower))
    });
    assert_second_order(problem.coefficient("bed", |_| 0.0.into()).boundary(Boundary::Periodic), 1.0);
}

#[test]
fn layers_at_rest_stay_at_rest_over_a_rough_bed() {
    let at_rest = |_: &Cell| ((0.7.into(), [0.0.into(); 2]), (1.3.into(), [0.0.into(); 2]));
    let bed = |cell: &Cell| cell.position(0).lt(3.0).select(0.8, 0.0) + 0.4 * (3.0 * cell.position(1)).sin();
    let problem = Problem::from_law(square(12), water(), at_rest).coefficient("bed", bed).boundary(Boundary::Wall);
    let mut simulation = problem.on(BackendKind::Reference).build().unwrap();
    simulation.advance_to(Until::steps(100)).unwrap();
    for (variable, level) in [0.7, 0.0, 0.0, 1.3, 0.0, 0.0].into_iter().enumerate() {
        let drift = simulation.maximum_of(|_, state| (state.primitive[variable] - level).abs()).unwrap();
        assert!(drift < 1e-13, "variable {variable} has moved by {drift:e}");
    }
}
