//! Judges what a backend made of a random trial: against the interpreter to the bit, or against plain Rust.

use std::ops::Range;

use patchflux_dsl::{Offset, ReductionKind};
use patchflux_sdfg::graph::Record;
use patchflux_sdfg::{Error, Interpreter};

use crate::harness::{Outputs, cells_of, first_difference, position, run, same_bits};
use crate::plain::{Estimate, Plain};
use crate::random::Trial;
use crate::recipe::Step;

/// What a trial means.
pub fn interpreted(trial: &Trial) -> Outputs {
    run(&Interpreter::default(), &trial.graph(), &trial.inputs).expect("the interpreter runs every trial")
}

/// Each step that is written, with its array and component.
fn written(trial: &Trial) -> Vec<(usize, usize, usize)> {
    let recipe = &trial.recipe;
    let outputs = recipe.outputs.iter().enumerate().map(|(component, &step)| (step, recipe.inputs.len(), component));
    let overwrites = recipe.overwrites.iter().map(|&(field, step)| match recipe.steps[field].1 {
        Step::Field(array, component) => (step, array, component),
        _ => unreachable!("only fields are overwritten"),
    });
    outputs.chain(overwrites).collect()
}

/// How `actual` differs from `expected`, in the boxes or outside them.
pub fn difference(trial: &Trial, expected: &Outputs, actual: Result<Outputs, Error>) -> Result<(), String> {
    let actual = actual.map_err(|error| error.to_string())?;
    if expected.stop.is_some() != actual.stop.is_some() {
        return Err(format!("the stop is {:?}, not {:?}", actual.stop, expected.stop));
    }
    // After a failed guard, only its own boxes are promised.
    let promised: &[Record] = actual.stop.as_ref().map_or(&trial.inputs.boxes, |stop| &stop.boxes);
    for (_, array, component) in written(trial) {
        for (patch, cell) in promised.iter().flat_map(|record| cells_of(record).map(|cell| (record.patch, cell))) {
            let place = position(&trial.signature.layouts[array], patch, component, cell);
            let [wanted, found] = [expected, &actual].map(|outputs| outputs.arrays[array][place]);
            if !same_bits(wanted, found) {
                return Err(format!("array {array}[{patch}, {component}, {cell:?}] is {found:?}, not {wanted:?}"));
            }
        }
    }
    if actual.stop.is_none() && first_difference(&expected.results, &actual.results).is_some() {
        return Err(format!("the results are {:?}, not {:?}", actual.results, expected.results));
    }
    stray_store(trial, actual)
}

fn stray_store(trial: &Trial, mut outputs: Outputs) -> Result<(), String> {
    for (_, array, component) in written(trial) {
        for record in &trial.inputs.boxes {
            for cell in cells_of(record) {
                let place = position(&trial.signature.layouts[array], record.patch, component, cell);
                outputs.arrays[array][place] = trial.inputs.arrays[array][place];
            }
        }
    }
    let changed = |array: usize| Some((array, first_difference(&trial.inputs.arrays[array], &outputs.arrays[array])?));
    match (0..outputs.arrays.len()).find_map(changed) {
        Some((array, (place, ..))) => Err(format!("element {place} of array {array}, outside the boxes, has changed")),
        None => Ok(()),
    }
}

/// Runs `check` for every seed before failing, because the pattern of failures tells more than the first.
pub fn for_each_trial(seeds: Range<u64>, mut check: impl FnMut(u64, &Trial) -> Result<(), String>) {
    let failure = |seed| {
        let trial = Trial::new(seed);
        let (precision, shape) = (trial.signature.precision, trial.signature.shape);
        check(seed, &trial).err().map(|reason| format!("seed {seed}, {precision}, {shape:?}: {reason}"))
    };
    let failures: Vec<String> = seeds.filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// What a reduction must give, if each term is known.
fn reduced(kind: ReductionKind, terms: &[Estimate]) -> Estimate {
    let (values, errors) = (terms.iter().map(|term| term.value), terms.iter().map(|term| term.error));
    let (value, error) = match kind {
        ReductionKind::Sum => {
            let rounding = values.clone().map(|value| value.abs() * f64::from(f32::EPSILON));
            (values.sum(), errors.chain(rounding).sum())
        }
        ReductionKind::Maximum => (values.fold(-f64::INFINITY, patchflux_dsl::Real::max), errors.fold(0.0, f64::max)),
        ReductionKind::Minimum => (values.fold(f64::INFINITY, patchflux_dsl::Real::min), errors.fold(0.0, f64::max)),
        ReductionKind::Guard => (values.map(|value| value * 0.0).sum(), 0.0),
    };
    // A reduction's zero is positive.
    Estimate { value: value + 0.0, error: if value.is_finite() { error } else { 0.0 } }
}

/// How `outputs` differ from plain Rust's by more than it `admits`. If they do not, how many values there are, and how
/// many of those are numbers with a tight bound.
pub fn departure(
    trial: &Trial,
    outputs: Outputs,
    admits: impl Fn(Estimate, f64) -> bool,
) -> Result<[usize; 2], String> {
    let (mut values, mut telling, mut terms) = (0, 0, vec![Vec::new(); trial.recipe.reductions.len()]);
    for record in &trial.inputs.boxes {
        let mut plain = Plain::new(trial, *record);
        for (step, array, component) in written(trial) {
            for cell in cells_of(record) {
                let found =
                    outputs.arrays[array][position(&trial.signature.layouts[array], record.patch, component, cell)];
                values += 1;
                let Some(wanted) = plain.value(step, Offset(cell)) else { continue };
                telling += usize::from(wanted.error < 1e-4 * wanted.value.abs());
                if !admits(wanted, found) {
                    return Err(format!("step {step} is {found:?} at {cell:?}, not {wanted:?}"));
                }
            }
        }
        for (terms, &(_, step)) in terms.iter_mut().zip(&trial.recipe.reductions) {
            terms.extend(cells_of(record).map(|cell| plain.value(step, Offset(cell))));
        }
    }
    for ((terms, &(kind, _)), &found) in terms.into_iter().zip(&trial.recipe.reductions).zip(&outputs.results) {
        let wanted = terms.into_iter().collect::<Option<Vec<_>>>().map(|terms| reduced(kind, &terms));
        if wanted.is_some_and(|wanted| !admits(wanted, found)) {
            return Err(format!("the {kind:?} is {found:?}, not {wanted:?}"));
        }
    }
    stray_store(trial, outputs).map(|()| [values, telling])
}
