//! Timing for the benchmarks.

use std::path::Path;

use patchflux::{Error, Options, Problem, Simulation, Until, case};

/// A case file under `tests`, and the keys that are changed in it, with spaces between them.
pub type Setting<'a> = (&'a str, &'a str);

/// The problem of a setting.
pub fn load((path, settings): Setting) -> Result<Problem, Error> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    Ok(case::load(path.as_os_str(), &settings.split_whitespace().map(String::from).collect::<Vec<_>>())?.problem)
}

/// For each problem, its most million cell updates a second on one thread, over some `rounds` of its number of
/// steps. The problems take turns, because a shared machine's speed drifts.
pub fn best_rates<const N: usize>(problems: [(&Problem, u64); N], rounds: u64) -> Result<[f64; N], Error> {
    let options = Options { threads: Some(1), ..Options::default() };
    let simulations = problems.iter().map(|(problem, _)| Simulation::new(problem, &options));
    let (mut simulations, mut best) = (simulations.collect::<Result<Vec<_>, _>>()?, [0.0; N]);
    for round in 1..=rounds {
        for ((simulation, (problem, steps)), best) in simulations.iter_mut().zip(problems).zip(&mut best) {
            let before = simulation.step_seconds();
            simulation.advance_to(Until::steps(round * steps))?;
            let updates = steps as f64 * problem.mesh.cell_count() as f64;
            *best = f64::max(*best, updates / (simulation.step_seconds() - before) / 1e6);
        }
    }
    Ok(best)
}
