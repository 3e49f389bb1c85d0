//! How slow a problem's waves are, and how many cells its scheme needs for a wavelength.

use std::f64::consts::TAU;

use nalgebra::{Complex, DMatrix};
use patchflux_dsl::{Centring, Expr, Program, Sampler};
use rustc_hash::FxHashSet;

use crate::cell::complete;
use crate::equations::{Stencil, System};
use crate::judge::{Origin, Sample, slowest_wave};
use crate::sampling::Scalars;
use crate::schemes::Reconstruction;
use crate::{Cell, Error, Method, Problem};

/// The share of its speed that the shortest wave may lose.
const MOST_LAG: f64 = 0.01;
/// The different media in which a system's speeds are worked out, beside those with an extreme coefficient.
const MEDIA: usize = 128;
/// A wave of so many cells has its true speed under any scheme.
const LONG_WAVE: f64 = 200.0;
/// A stencil is tried with this share of its step, which leaves only the error of its differences in space.
const SHORT_STEP: f64 = 0.03;

/// What a scheme makes of a problem's waves.
pub(super) struct Resolution {
    /// The speed of the slowest wave anywhere.
    pub slowest: f64,
    /// The cells that a wavelength needs.
    pub needed: f64,
}

impl Resolution {
    /// That along `axis`, if the equations are linear ones of waves.
    pub fn of(problem: &Problem, start: Scalars, axis: usize) -> Result<Option<Self>, Error> {
        match &problem.method {
            Method::Stencil(Stencil { wave: Some(wave), .. }) => {
                let velocities = problem.sampled(start, &*wave.velocity)?;
                let slowest = velocities.into_iter().filter(|&velocity| velocity > 0.0).fold(f64::INFINITY, f64::min);
                Ok(cells_needed(|angle| wave.differences.phase_speed(angle)).map(|needed| Self { slowest, needed }))
            }
            Method::Stencil(stencil) => Self::of_stencil(problem, stencil, start, axis),
            Method::FiniteVolume(system, scheme) => {
                // Upwinding also damps. With these, a wave loses at most 5% of its height in a wavelength too.
                let needed = match scheme.reconstruction {
                    Reconstruction::Constant => 400.0,
                    Reconstruction::Linear => 18.0,
                    Reconstruction::Weno5 => 8.0,
                };
                let samples = media(problem, &**system, start)?;
                Ok(slowest_wave(problem, &**system, &samples, start, axis)?.map(|slowest| Self { slowest, needed }))
            }
        }
    }

    /// By von Neumann's analysis, in the medium that allows the longest step.
    fn of_stencil(problem: &Problem, stencil: &Stencil, start: Scalars, axis: usize) -> Result<Option<Self>, Error> {
        let Some(stable_step) = &stencil.stable_step else { return Ok(None) };
        let steps = problem.sampled(start, &**stable_step)?;
        let finite = (0..steps.len()).filter(|&place| steps[place].is_finite());
        let Some(place) = finite.max_by(|&a, &b| steps[a].total_cmp(&steps[b])) else { return Ok(None) };
        let (medium, count) = (coefficients(problem, start)?, stencil.fields.len());
        let sampler = Sampler::with_neighbours(Program::trace_in(problem.mesh.dimensions(), "update", |trace| {
            let frozen = medium.iter().map(|values| Expr::from(values[place])).collect();
            let cell = Cell::without_coefficients(problem, trace).with_coefficients(frozen);
            let new = (stencil.update)(&cell, &trace.inputs("old", count, Centring::Cell));
            trace.outputs("new", &complete("update", new, count), Centring::Cell);
        })?);
        // The response to a unit in each value that is read, and last to none.
        let (reads, scalars) = (sampler.reads().collect::<Vec<_>>(), Scalars { dt: SHORT_STEP * start.dt, ..start });
        let responses = sampler.sample_with(
            &vec![problem.mesh.places()[place]; reads.len() + 1],
            |scalar, _| scalars.of(&sampler, scalar, &problem.series),
            |read, trial| f64::from(reads.get(trial) == Some(&read)),
        );
        let response = |trial: usize, field: usize| responses[trial * count + field];
        let speed = |angle: f64| {
            let mut change = -DMatrix::<Complex<f64>>::identity(count, count);
            for (trial, &(_, from, offset)) in reads.iter().enumerate() {
                let (sine, cosine) = (angle * f64::from(offset[axis])).sin_cos();
                for to in 0..count {
                    change[(to, from)] +=
                        Complex::new(cosine, sine) * (response(trial, to) - response(reads.len(), to));
                }
            }
            // Its eigenvalues are 0 and ±iω dt, if these are waves that run both ways at one speed.
            let squared = &change * &change;
            let turn = (-((&squared * &squared).trace() / squared.trace()).re).sqrt();
            let runs_both_ways = change.trace().re.hypot(change.trace().im) < 0.5 * turn;
            if runs_both_ways { turn / scalars.dt * problem.mesh.spacing(axis) / angle } else { f64::NAN }
        };
        let slowest = speed(TAU / LONG_WAVE);
        Ok(cells_needed(|angle| speed(angle) / slowest).map(|needed| Self { slowest, needed }))
    }
}

/// The fewest cells in a wave that keeps its speed, given the share of it that is `kept` at each angle a cell.
fn cells_needed(kept: impl Fn(f64) -> f64) -> Option<f64> {
    let mut tenths = (20..).map(|tenths| f64::from(tenths) / 10.0).take_while(|&cells| cells < LONG_WAVE);
    tenths.find(|cells| kept(TAU / cells) >= 1.0 - MOST_LAG)
}

/// Each coefficient's values at the sampled places.
fn coefficients(problem: &Problem, start: Scalars) -> Result<Vec<Vec<f64>>, Error> {
    (0..problem.coefficients.len()).map(|own| problem.sampled(start, |cell| cell.coefficients()[own])).collect()
}

/// States at rest, in some places whose media differ.
fn media(problem: &Problem, system: &dyn System, start: Scalars) -> Result<Vec<Sample>, Error> {
    let (cells, coefficients, mut seen) = (problem.mesh.places(), coefficients(problem, start)?, FxHashSet::default());
    let medium = |place: usize| coefficients.iter().map(move |values| values[place]);
    let is_new =
        |&place: &usize| coefficients.is_empty() || seen.insert(Vec::from_iter(medium(place).map(f64::to_bits)));
    let mut chosen: Vec<usize> = (0..cells.len()).filter(is_new).take(MEDIA).collect();
    for values in &coefficients {
        let (positive, order) = ((0..cells.len()).filter(|&own| values[own] > 0.0), |a: &usize, b: &usize| {
            values[*a].total_cmp(&values[*b])
        });
        chosen.extend(positive.clone().min_by(order).into_iter().chain(positive.max_by(order)));
    }
    let sample = |place: usize| Sample {
        origin: Origin::Real,
        cell: cells[place],
        time: 0.0,
        conserved: vec![0.0; system.variables().len()],
        coefficients: medium(place).collect(),
        given: None,
    };
    Ok(chosen.into_iter().map(sample).collect())
}
