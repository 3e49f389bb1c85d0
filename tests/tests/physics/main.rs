//! The library's equations and schemes against exact solutions, and the faults that such schemes are known for.

#![cfg_attr(not(has_cxx), allow(unused))]

mod blasts;
mod gauges;
mod nonconvex;
mod orders;
mod positivity;
mod shots;
mod stiff;
mod tsunamis;
mod walls;
mod water;
mod waves;

use patchflux::case::{Case, Catalogue};
use patchflux::{Error, Options, Precision, Simulation, Until};

/// A case, whose lines may be dotted keys, with some of its keys changed.
fn case(text: &str, settings: &[&str]) -> Case {
    let settings: Vec<String> = settings.iter().map(ToString::to_string).collect();
    Catalogue::default().parse("test", text, &settings).unwrap_or_else(|error| panic!("{error}"))
}

fn start_in(case: &Case, precision: Precision) -> Simulation {
    let options =
        Options { threads: Some(1), precision, times: case.plan.end.into_iter().collect(), ..Options::default() };
    Simulation::new(&case.problem, &options).unwrap_or_else(|error| panic!("{error}"))
}

fn finish(case: &Case, simulation: &mut Simulation) -> Result<(), Error> {
    simulation.advance_to(Until { time: case.plan.end, steps: case.plan.steps })
}

/// The case at its end.
#[track_caller]
fn solved_in(case: &Case, precision: Precision) -> Simulation {
    let mut simulation = start_in(case, precision);
    if let Err(error) = finish(case, &mut simulation) {
        panic!("{error}\nin {}", case.resolved);
    }
    simulation
}

#[track_caller]
fn solved(text: &str, settings: &[&str]) -> Simulation {
    solved_in(&case(text, settings), Precision::F64)
}

/// The case at its end, and how far each total has drifted for its size.
#[track_caller]
fn solved_with_drifts(text: &str, settings: &[&str]) -> (Simulation, Vec<f64>) {
    let case = case(text, settings);
    let (before, simulation) =
        (start_in(&case, Precision::F64).statistics().unwrap(), solved_in(&case, Precision::F64));
    let totals = before.iter().zip(simulation.statistics().unwrap());
    let drifts = totals.map(|(a, b)| (a.total - b.total).abs() / a.magnitude.max(b.magnitude).max(1e-300)).collect();
    (simulation, drifts)
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap()
}
