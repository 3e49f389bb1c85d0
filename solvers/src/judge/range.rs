//! The waves of a scalar law that no cell holds yet, but that a jump between two cells will send out.

use super::probe::{evaluate, sampler};
use super::{Origin, Sample};
use crate::equations::State;
use crate::sampling::Scalars;
use crate::schemes::crossing_rate;
use crate::{Error, Method, Problem};

/// The parts into which the range of values is cut.
const PARTS: usize = 64;

/// The largest crossing rate between the least and the greatest of `samples`, unless it is that of one of those.
pub(crate) fn rate_within(problem: &Problem, samples: &[Sample], scalars: Scalars) -> Result<f64, Error> {
    let by_value = |a: &&Sample, b: &&Sample| a.conserved[0].total_cmp(&b.conserved[0]);
    let ends = samples.iter().min_by(by_value).zip(samples.iter().max_by(by_value));
    let (Method::FiniteVolume(system, _), Some((least, greatest))) = (&problem.method, ends) else { return Ok(0.0) };
    let rate = sampler(problem, |cell, q, _| {
        vec![crossing_rate(&**system, cell, &State::of_conserved(&**system, cell, q.into()))]
    })?;
    let [from, to] = [least, greatest].map(|sample| sample.conserved[0]);
    let largest_at = |place: &Sample| {
        let part = |part: usize| place.varied(Origin::Mixed, vec![from + (to - from) * part as f64 / PARTS as f64]);
        let states: Vec<Sample> = (0..=PARTS).map(part).collect();
        let rates = evaluate(&rate, &states, 1, scalars, (&problem.series, &[])).concat();
        let inside = rates.iter().copied().filter(|rate| rate.is_finite()).fold(0.0, f64::max);
        if inside > 1.001 * rates[0].max(rates[PARTS]) { inside } else { 0.0 }
    };
    Ok(largest_at(least).max(largest_at(greatest)))
}
