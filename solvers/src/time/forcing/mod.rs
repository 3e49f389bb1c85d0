//! How long a step may be, so that it passes over nothing that the formulas of time and the series do.
//!
//! In a step, each signal must stay near the straight line between its ends. A second-order scheme then takes in its
//! integral to within that tolerance. Steps end just before a jump, and one that is too brief to matter crosses it.

mod interval;
mod search;
mod signal;

use std::array::from_fn;
use std::collections::BTreeSet;

use patchflux_dsl::{Centring, Expr, Program};

use self::interval::Interval;
use self::search::Search;
use self::signal::Signal;
use crate::cell::{NEXT_TIME, TIME};
use crate::data::Series;
use crate::equations::{State, System};
use crate::schemes::{Side, sources, stiff_source};
use crate::{Boundary, Cell, Error, Problem};

/// The share of its size by which a signal may leave the straight line in a step, at the default CFL number.
const TOLERANCE: f64 = 0.01;
/// A formula counts as having at least this share of its peak, so that the far tail of a pulse shortens no step.
const LEAST_SIZE: f64 = 1e-3;
/// The share of the time that the step across a jump takes.
const BRIEFEST: f64 = 1e-14;
/// The most regions that a search cuts, for a signal of time alone and for one of place too.
const CUTS: [usize; 2] = [64, 256];
/// The operations that all signals of place may take for one cut each, before they get fewer cuts.
const FULL_SEARCH_SIZE: usize = 128;
/// The share of its peak by which a pulse within a step passes the values at both ends.
const PULSE: f64 = 0.25;
/// The most spans of steps that all signals together are searched in for such a pulse.
const MOST_SPANS: usize = 1 << 18;

/// What changes with time in a problem.
#[derive(Clone, Default)]
pub(crate) struct Forcing {
    signals: Vec<Signal>,
    /// For each signal, the time up to which its peak has been looked for, and that peak.
    peaks: Vec<[f64; 2]>,
    /// Each series that is read, and the difference between its extremes.
    series: Vec<(Series, f64)>,
    /// For each signal and then each series, the time up to which any step resolves it.
    pub resolved: Vec<f64>,
    /// Whether any formula reads the time, be it in a straight line.
    pub reads_time: bool,
    /// Whether a flux or a wave speed does.
    pub changes_waves: bool,
}

/// The formulas of a side that read more than the state inside.
pub(crate) fn boundary_values(boundary: &Boundary, cell: &Cell, state: &State) -> Vec<Expr> {
    match boundary {
        Boundary::Value(formulas) => formulas(cell),
        Boundary::Incoming { eta, .. } => vec![eta(cell)],
        Boundary::Mirror(formulas) => formulas(cell, state),
        _ => Vec::new(),
    }
}

/// The fluxes, products and wave speeds, for some slopes or other.
fn transport_terms(system: &dyn System, centre @ Side { cell, state }: &Side) -> Vec<Expr> {
    let along = |axis: usize| {
        let product = system.within(centre, [centre, &centre.at(axis, 1)], 1.0, axis);
        let viscous = system.viscous_flux(cell, state, &vec![state.primitive.clone(); cell.dimensions()], axis);
        let others = product.into_iter().chain(viscous).flatten().chain([system.max_speed(cell, state, axis)]);
        system.flux(cell, state, axis).into_iter().chain(others)
    };
    (0..cell.dimensions()).flat_map(along).collect()
}

impl Forcing {
    /// Without a `system`, it is that of the point sources and the sides.
    pub fn of(problem: &Problem, system: Option<&dyn System>) -> Result<Self, Error> {
        let (mesh, mut forcing, mut series) = (&problem.mesh, Self::default(), BTreeSet::new());
        let inside = from_fn(|axis| Interval::spanning([0.0, mesh.cells().get(axis).map_or(0.0, |&n| n as f64 - 1.0)]));
        let mut add = |cells, values: &dyn Fn(&Side) -> Vec<Expr>| {
            let program = Program::trace_in(mesh.dimensions(), "forcing", |trace| {
                let (cell, count) = (Cell::from_formulas(problem, trace), problem.evolved_names().len());
                let state = problem.state(&cell, trace.inputs("state", count, Centring::Cell));
                trace.outputs("values", &values(&Side { cell, state }), Centring::Cell);
            })?;
            let (signals, read) = signal::signals(&program, cells);
            forcing.signals.extend(signals);
            series.extend(read);
            let reads_time = program.reads_scalar(TIME) || program.reads_scalar(NEXT_TIME);
            forcing.reads_time |= reads_time;
            Ok::<_, Error>(reads_time)
        };

        let mut changes_waves = false;
        if let Some(system) = system {
            changes_waves = add(inside, &|side| transport_terms(system, side))?;
            add(inside, &|side| {
                [sources(system, side).concat(), stiff_source(system, side).unwrap_or_default()].concat()
            })?;
        }
        for source in problem.points.added_afterwards() {
            let place = |axis: usize| (source.at[axis] - mesh.lower()[axis]) / mesh.spacing(axis);
            let cell = from_fn(|axis| if axis < mesh.dimensions() { place(axis).floor() } else { 0.0 }.into());
            add(cell, &|side| vec![(source.wavelet)(&side.cell)])?;
        }
        for (axis, &cells) in mesh.cells().iter().enumerate() {
            for (boundary, layer) in problem.boundaries[axis].iter().zip([-1.0, cells as f64]) {
                let ghosts = from_fn(|other| if other == axis { layer.into() } else { inside[other] });
                add(ghosts, &|side| boundary_values(boundary, &side.cell, &side.state))?;
            }
        }

        let with_range = |number: usize| {
            let series = problem.series[number].1.clone();
            let [least, greatest] = series.range(series.span());
            (series, greatest - least)
        };
        forcing.series = series.into_iter().map(with_range).collect();
        forcing.peaks = vec![[0.0; 2]; forcing.signals.len()];
        forcing.resolved = vec![0.0; forcing.signals.len() + forcing.series.len()];
        Ok(Self { changes_waves, ..forcing })
    }

    /// The longest step from `time`, up to `dt`, that resolves all forcing, and whether that took a new look ahead.
    ///
    /// Nothing after the `horizon` has a say. Where the forcing limits steps, they are `shortening` times the usual ones.
    pub fn longest_step(
        &mut self,
        problem: &Problem,
        [time, horizon]: [f64; 2],
        mut dt: f64,
        shortening: f64,
    ) -> (f64, bool) {
        let (tolerance, mut has_looked) = (TOLERANCE * shortening * shortening, false);
        for number in 0..self.resolved.len() {
            if time + dt <= self.resolved[number] {
                continue;
            }
            let window = match self.signals.get(number) {
                Some(signal) => {
                    let moving: usize = self.signals.iter().filter(|own| own.moves()).map(Signal::size).sum();
                    let fewer = (CUTS[1] * FULL_SEARCH_SIZE / moving.max(FULL_SEARCH_SIZE)).max(4);
                    let mut search = Search::new(signal, &problem.series, if signal.moves() { fewer } else { CUTS[0] });
                    if self.peaks[number][0] != horizon {
                        self.peaks[number] = [horizon, search.peak([0.0, horizon])];
                    }
                    let least_size = LEAST_SIZE * self.peaks[number][1];
                    // A kernel rounds the time of a jump differently, so no step may end right beside one.
                    let end = |dt: f64| time + dt + 0.25 * BRIEFEST * horizon;
                    let excess = |dt: f64| search.deviation([time, end(dt)], least_size, tolerance) / tolerance;
                    window(excess, [BRIEFEST * horizon, dt, horizon - time], !signal.moves())
                }
                None => {
                    let (series, range) = &self.series[number - self.signals.len()];
                    let excess = |dt: f64| series.deviation([time, time + dt], *range) / tolerance;
                    window(excess, [BRIEFEST * horizon, dt, horizon - time], true)
                }
            };
            (self.resolved[number], dt, has_looked) = (time + window, dt.min(window), true);
        }
        (dt, has_looked)
    }

    /// The start of one of so many `steps` of `dt` in which a pulse of time alone comes and goes, if one is found.
    pub fn pulse_within_a_step(&self, problem: &Problem, dt: f64, steps: f64) -> Option<f64> {
        let spans = MOST_SPANS / self.resolved.len().max(1);
        let in_signal = |signal| Search::new(signal, &problem.series, CUTS[0]).pulse_within_a_step(dt, steps, spans);
        let in_series = |(series, range): &(Series, f64)| {
            let is_beyond = |[start, end]: [f64; 2]| {
                let ([least, greatest], ends) = (series.range([start, end]), [series.at(start), series.at(end)]);
                greatest - least - (ends[1] - ends[0]).abs() > PULSE * range
            };
            series
                .times()
                .iter()
                .map(|time| (time / dt).floor())
                .filter(|step| (0.0..steps).contains(step))
                .map(|step| step * dt)
                .find(|&start| is_beyond([start, start + dt]))
        };
        self.signals
            .iter()
            .filter(|own| !own.moves())
            .find_map(in_signal)
            .or_else(|| self.series.iter().find_map(in_series))
    }
}

/// About the longest step, from `shortest` to `longest`, whose `excess` is at most 1. The search starts at `guess`.
/// If it `finds_jumps`, the step ends within `shortest` of one.
fn window(mut excess: impl FnMut(f64) -> f64, [shortest, guess, longest]: [f64; 3], finds_jumps: bool) -> f64 {
    /// An excess that is no smooth curve's, so near to a step that passes.
    const STEEP: f64 = 4.0;
    let (mut passes, mut fails, mut is_steep) = (0.0, f64::INFINITY, false);
    let mut dt = guess.min(longest);
    loop {
        match excess(dt) {
            excess if excess > 1.0 => (fails, is_steep) = (dt, finds_jumps && excess > STEEP),
            _ => passes = dt,
        }
        if passes >= longest || fails - passes <= if is_steep { 0.5 * shortest } else { (0.125 * passes).max(shortest) }
        {
            return passes.max(shortest);
        }
        dt = match (passes > 0.0, fails.is_finite()) {
            (true, true) => 0.5 * (passes + fails),
            (true, false) => longest.min(4.0 * passes),
            (false, _) => 0.25 * fails,
        };
    }
}
