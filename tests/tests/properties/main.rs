//! Random, ordinary set-ups under default settings, held to properties that need no exact solution.
//!
//! Each seed tries one property. `PATCHFLUX_SEEDS=0..2000` takes more of them, and a failure prints its case file.

mod draw;
mod forcing;
mod frame;
mod setup;
mod systems;

use patchflux_tests::fields::mean_difference;
use patchflux_tests::harness::seeds;

use self::setup::{Purpose, Run, Setup};
use self::systems::Kind;

const PURPOSES: u64 = 6;

type Verdict = Result<(), String>;

fn require(holds: bool, complaint: String) -> Verdict {
    holds.then_some(()).ok_or(complaint)
}

/// Tries a `property` on the set-ups of the seeds that are its `purpose`'s.
fn try_seeds(purpose: Purpose, property: fn(u64, &Setup) -> Verdict) {
    let failure = |seed: u64| {
        let setup = Setup::new(seed, purpose, false);
        let why = property(seed, &setup).err()?;
        println!(
            "seed {seed}, {:?} in {}D: {why}\n{}# {}\n",
            setup.kind, setup.frame.dimensions, setup.text, setup.refinement
        );
        Some(seed)
    };
    let failed: Vec<u64> = seeds(60).filter(|seed| seed % PURPOSES == purpose as u64).filter_map(failure).collect();
    assert!(failed.is_empty(), "the seeds {failed:?} fail");
}

/// The mean size of a state. One that has all but decayed counts as having a hundredth of its units.
fn size(state: &[f64]) -> f64 {
    mean_difference(state, &vec![0.0; state.len()]).max(0.01)
}

/// Every third seed of a property has a refined box, if its equations can have one.
fn maybe_refined(seed: u64, setup: &Setup) -> Vec<&str> {
    let may_refine = !setup.kind.is_stencil() && !setup.system.has_bed;
    (may_refine && (seed / PURPOSES).is_multiple_of(3)).then_some(&*setup.refinement).into_iter().collect()
}

/// Short steps make a one-stage scheme more diffusive, so a change alone shows no fault. It must be one for the better,
/// as judged by a run with half the spacing and the same short steps.
#[test]
fn quartering_the_step_gains_less_than_halving_the_cells() {
    try_seeds(Purpose::Steps, |_, setup| {
        let [usual, quartered] = [setup.solve(1, &[])?.state(), setup.solve(1, &["time.cfl=0.2"])?.state()];
        let change = mean_difference(&usual, &quartered) / size(&quartered);
        if change < 0.01 {
            return Ok(());
        }
        let fine = setup.solve(2, &["time.cfl=0.4"])?.state();
        let [error, of_cells] = [usual, quartered].map(|own| mean_difference(&own, &fine) / size(&fine));
        require(
            error < 1.5 * of_cells,
            format!("the step changes {change} and the cells {of_cells}, of an error of {error}"),
        )
    });
}

#[test]
fn an_equilibrium_stays() {
    try_seeds(Purpose::Equilibrium, |seed, setup| {
        let overrides = maybe_refined(seed, setup);
        let [before, after] = [setup.start(1, &overrides)?.state(), setup.solve(1, &overrides)?.state()];
        let change = before.iter().zip(&after).map(|(before, after)| (before - after).abs()).fold(0.0, f64::max);
        // A column of gas is at rest only to the scheme's order where the levels sample it differently.
        let is_stratified = setup.kind.has_mass() && before[0] != before[1] && !setup.system.has_bed;
        let most = if is_stratified { [1e-3, 1e-2][overrides.len()] } else { 1e-12 };
        require(change < most, format!("it changes by {change} with {overrides:?}"))
    });
}

#[test]
fn a_closed_box_keeps_its_mass_and_gains_no_energy() {
    try_seeds(Purpose::Passivity, |seed, setup| {
        let (mut run, mass) = (setup.start(1, &maybe_refined(seed, setup))?, &setup.system.variables[0].name);
        let before = [run.integral(mass), run.integral("E")];
        // Leapfrog keeps an energy that differs from this one by up to the square of the CFL number, and the medium
        // weighs its electric part by up to 10.
        let most = match setup.kind {
            Kind::Maxwell => 10.0 / (1.0 - 0.64),
            Kind::Wave => 1.0 / (1.0 - 0.64),
            _ => 1.001,
        };
        (1..=Run::STOPS).try_for_each(|stop| {
            run.advance(stop)?;
            let [mass, energy] = [run.integral(mass) / before[0], run.integral("E") / before[1]];
            require(
                !setup.kind.has_mass() || (mass - 1.0).abs() < 1e-12,
                format!("the mass changes by {}", mass - 1.0),
            )?;
            require(energy <= most || before[1] == 0.0, format!("the energy grows by a factor of {energy}"))
        })
    });
}

#[test]
fn what_went_in_is_the_integral_of_the_forcing() {
    try_seeds(Purpose::Intake, |seed, setup| {
        let (overrides, mass, (intake, is_series)) =
            (maybe_refined(seed, setup), &setup.system.variables[0].name, setup.intake);
        let share = (setup.solve(1, &overrides)?.integral(mass) - setup.start(1, &overrides)?.integral(mass)) / intake;
        // The rounding of the time is up to 1e-9 of the briefest pulse.
        require(
            (share - 1.0).abs() < if is_series { 1e-8 } else { 0.01 },
            format!("it takes in {share} of that, with {overrides:?}"),
        )
    });
}

#[test]
fn a_refined_run_is_not_much_worse_than_the_coarse_one() {
    try_seeds(Purpose::Refinement, |_, setup| {
        let fine = setup.solve(2, &[])?.state();
        let [coarse, refined] = [setup.solve(1, &[])?.state(), setup.solve(1, &[&setup.refinement])?.state()]
            .map(|own| mean_difference(&own, &fine) / size(&fine));
        require(
            refined < 1.5 * coarse + 0.005,
            format!("it is {refined} from the fine run, and the coarse one {coarse}"),
        )
    });
}

#[test]
fn axes_and_units_change_nothing_else() {
    try_seeds(Purpose::Symmetry, |seed, setup| {
        let turned = Setup::new(seed, Purpose::Symmetry, true);
        let energy = |setup: &Setup| {
            Ok::<_, String>(setup.solve(1, &maybe_refined(seed, setup))?.coarse("E", setup.system.energy.1))
        };
        let [first, second] = [energy(setup)?, energy(&turned)?];
        let change = mean_difference(&first, &second) / size(&first);
        // Rounding can change which steps are taken again, and so a source's error.
        let most = if setup.text.contains("source") || setup.text.contains("value") { 2e-3 } else { 1e-8 };
        require(change < most, format!("it changes by {change} in {:?}", turned.frame))
    });
}
