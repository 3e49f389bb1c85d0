//! The frequencies of formulas of time, such as those of point sources.

use std::array::from_fn;
use std::f64::consts::PI;

use patchflux_dsl::{Expr, Offset, Program, Sampler};

use crate::equations::State;
use crate::sampling::Scalars;
use crate::time::boundary_values;
use crate::{Cell, Error, Method, Problem};

/// A wavelet is looked at so many times in a step.
const LOOKS_A_STEP: f64 = 2.0;
/// The looks that all wavelets share: to be read whole, and else to be searched for a pulse.
const BUDGETS: [u64; 2] = [1 << 19, 1 << 23];
/// The looks of a search's first round. Each later one has twice as many.
const FIRST_ROUND: u64 = 64;

/// A formula of time, and the cell in which it is read.
pub(crate) struct Wavelet {
    sampler: Sampler,
    cell: Offset,
}

/// A wavelet's values at evenly spaced times.
struct Signal<'a> {
    problem: &'a Problem,
    wavelet: &'a Wavelet,
    start: Scalars,
    /// The number of the last look in the run.
    last: u64,
}

impl<'a> Signal<'a> {
    fn gap(&self) -> f64 {
        self.start.dt / LOOKS_A_STEP
    }

    /// Its values at every `stride`th look from `first` to `last`, as far as the run goes.
    fn values(&self, [first, last]: [u64; 2], stride: u64) -> Vec<f64> {
        let count = last.min(self.last).checked_sub(first).map_or(0, |span| span / stride + 1);
        let scalar = |scalar, look: usize| {
            let now = Scalars { time: (first + look as u64 * stride) as f64 * self.gap(), ..self.start };
            now.of(&self.wavelet.sampler, scalar, &self.problem.series)
        };
        self.wavelet.sampler.sample_with(&vec![self.wavelet.cell; count as usize], scalar, |_, _| f64::NAN)
    }

    /// The look among those at which it is farthest from `level`, unless it is at that level in all.
    fn farthest(&self, level: f64, span: [u64; 2], stride: u64) -> Option<u64> {
        let distances = (0..).zip(self.values(span, stride)).map(|(number, value)| (number, (value - level).abs()));
        let (number, _) = distances.filter(|(_, distance)| *distance > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(span[0] + number * stride)
    }

    /// The look at a pulse's peak. The search takes ever shorter strides until it meets a tail, and then climbs that.
    fn peak(&self, budget: u64) -> Option<u64> {
        let (level, mut stride) = (self.values([0, 0], 1)[0], (self.last / FIRST_ROUND).next_power_of_two());
        let mut peak = self.farthest(level, [0, self.last], stride);
        while peak.is_none() && stride > 1 && self.last / stride < budget / 2 {
            peak = self.farthest(level, [stride / 2, self.last], stride);
            stride /= 2;
        }
        while stride > 1 {
            let span = [peak?.saturating_sub(stride), peak? + stride];
            stride = stride.div_ceil(8);
            peak = self.farthest(level, span, stride);
        }
        peak
    }

    /// Twice the root mean square of the frequencies in a span. For Ricker's, that is where a tenth of the peak is left.
    fn highest_frequency(&self, span: [u64; 2]) -> f64 {
        let values = self.values(span, 1);
        let change: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
        // A wave's change between two looks goes with twice the sine of half the angle between them.
        let sine = 0.5 * (change / values.iter().map(|value| value * value).sum::<f64>()).sqrt();
        2.0 * sine.asin() / (PI * self.gap())
    }
}

impl Problem {
    /// The formulas of the point sources, and for a stencil those at the middle of each side, if they read the time.
    pub(crate) fn wavelets(&self) -> Result<Vec<Wavelet>, Error> {
        let (cells, mut wavelets) = (self.mesh.cells(), Vec::new());
        let mut add = |cell: Offset, formula: &dyn Fn(&Cell) -> Option<Expr>| {
            let program = Program::trace_in(cells.len(), "wavelet", |trace| {
                trace.output("value", formula(&Cell::from_formulas(self, trace)).unwrap_or(0.0.into()));
            })?;
            let reads_time = program.scalars.iter().any(|own| own.value.is_none() && program.reads_scalar(&own.name));
            wavelets.extend(reads_time.then(|| Wavelet { sampler: Sampler::new(program), cell }));
            Ok::<_, Error>(())
        };
        self.points.sources.iter().try_for_each(|source| add(Offset::ZERO, &|cell| Some((source.wavelet)(cell))))?;
        let fields = if let Method::Stencil(stencil) = &self.method { stencil.fields.len() } else { 0 };
        for (axis, &count) in cells.iter().enumerate() {
            for (boundary, layer) in self.boundaries[axis].iter().zip([-1, count as i32]) {
                let mut middle = Offset(from_fn(|other| cells.get(other).map_or(0, |&own| own as i32 / 2)));
                middle.0[axis] = layer;
                let given = |cell: &Cell| boundary_values(boundary, cell, &State::of_fields(vec![0.0.into(); fields]));
                (0..fields).try_for_each(|field| add(middle, &|cell| given(cell).get(field).copied()))?;
            }
        }
        Ok(wavelets)
    }

    /// The highest frequency of any of the `wavelets`, in a run of so many `steps`. In a long run, only so many steps
    /// `around` the peak of each are read.
    pub(crate) fn highest_frequency(&self, wavelets: &[Wavelet], start: Scalars, steps: f64, around: f64) -> f64 {
        let (last, reach) =
            ((LOOKS_A_STEP * steps).min(1e15) as u64, (LOOKS_A_STEP * around).clamp(64.0, 4096.0) as u64);
        let [whole, searched] = BUDGETS.map(|looks| (looks / wavelets.len().max(1) as u64).max(2 * reach));
        wavelets.iter().fold(0.0, |highest: f64, wavelet| {
            let signal = Signal { problem: self, wavelet, start, last };
            let near = |peak: u64| [peak.saturating_sub(reach), peak + reach];
            let span = if last <= whole { Some([0, last]) } else { signal.peak(searched).map(near) };
            span.map_or(highest, |span| highest.max(signal.highest_frequency(span)))
        })
    }
}
