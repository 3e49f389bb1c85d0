//! Tells a mistake in a system from rounding, from a kink and from a floor.

mod flaw;
mod probe;
mod range;
mod sample;
mod spectrum;
mod speeds;
mod variety;

use fastrand::Rng;
use nalgebra::DMatrix;

use self::flaw::Flaw;
use self::probe::{Probe, Reading, Waves};
pub(crate) use self::range::rate_within;
use self::sample::magnitudes;
pub(crate) use self::sample::{Origin, Sample};
use self::spectrum::Spectrum;
pub(crate) use self::speeds::slowest_wave;
pub(crate) use self::variety::{given, made_up};
use crate::sampling::Scalars;
use crate::{Error, Method, Problem};

/// The share of a state's fastest wave by which a speed may fall short, as a constant typed to four digits does.
const SPEED_SLACK: f64 = 1e-3;
/// The share of a value, or of the terms that it is made of, by which converting there and back may change it.
const CONVERSION_SLACK: f64 = 1e-6;
/// What is this small beside the largest of its kind, in any sample, is rounding.
const NEGLIGIBLE: f64 = 1e-9;
/// A state whose variables are all this small beside the other samples' is dry land or vacuum. Its velocity is a
/// quotient that users cut off, and its waves carry nothing.
const EMPTY: f64 = 1e-4;
/// A state whose first variable is this small beside the largest may lie where a user fades such a quotient out.
const THIN: f64 = 0.1;
/// How many states round a flawed one must be flawed too, and their relative distance from it.
const NUDGES: usize = 16;
const NUDGE: f64 = 1e-7;

pub(crate) struct Judge {
    probe: Probe,
}

/// What some samples have shown, short of a fault.
#[derive(Default)]
pub(crate) struct Findings {
    /// The states at which every eigenvalue was found.
    pub judged: usize,
    /// The largest ratio of a wave's speed to the stated bound, at real states.
    pub tightness: f64,
    /// The first flaw at a state that this case may never reach, or that carries little.
    pub doubt: Option<Error>,
}

/// The sizes that are usual among some samples.
struct Scales {
    conserved: Vec<f64>,
    primitive: Vec<f64>,
    /// For each primitive variable, whether it follows the conserved ones anywhere.
    responds: Vec<bool>,
    speed: f64,
}

impl Judge {
    /// A stencil has none.
    pub fn of(problem: &Problem) -> Result<Option<Self>, Error> {
        let Method::FiniteVolume(system, _) = &problem.method else { return Ok(None) };
        Ok(Some(Self { probe: Probe::new(problem, &**system)? }))
    }

    /// Fails with the most telling fault among `samples`, and otherwise adds to `findings`.
    pub fn examine(
        &self,
        problem: &Problem,
        samples: &[Sample],
        scalars: Scalars,
        findings: &mut Findings,
    ) -> Result<(), Error> {
        let readings = self.probe.read(samples, scalars);
        let admissible = || samples.iter().zip(&readings).filter(|(_, reading)| reading.is_admissible);
        let scales = Scales::of(admissible());
        let mut flaws = Vec::new();
        for (sample, reading) in admissible() {
            match scales.verdict(sample, reading) {
                Ok(None) => {}
                Ok(Some(tightness)) => {
                    findings.judged += 1;
                    if sample.origin == Origin::Real {
                        findings.tightness = findings.tightness.max(tightness);
                    }
                }
                Err(flaw) => flaws.push((flaw, sample)),
            }
        }
        flaws.sort_by_key(|(flaw, sample)| (sample.origin != Origin::Real, flaw.rank()));
        for (flaw, sample) in flaws {
            let is_fault = match (flaw, sample.origin) {
                (_, Origin::Real) | (Flaw::Conversion { .. }, _) => true,
                // Many systems are hyperbolic only in a region, which a run may well keep to.
                (Flaw::NotHyperbolic { .. }, _) => false,
                (Flaw::Bound { axis, .. } | Flaw::Pair { axis, .. }, origin) => {
                    match self.probe.speed_follows_state[axis] {
                        // A speed that ignores the state is meant for the range of this case's states alone.
                        false if origin == Origin::Perturbed => continue,
                        follows => follows,
                    }
                }
            };
            let is_fault = is_fault && !self.is_due_to_thinness(flaw, sample, &scales, scalars);
            if (is_fault || findings.doubt.is_none()) && self.persists(flaw, sample, &scales, scalars) {
                let refusal = flaw.refusal(sample, problem);
                if is_fault {
                    return Err(refusal);
                }
                findings.doubt = Some(refusal);
            }
        }
        Ok(())
    }

    /// Whether the states all round `sample` are flawed too. Right on a kink, the derivative and the stated speed
    /// may each take another side.
    fn persists(&self, flaw: Flaw, sample: &Sample, scales: &Scales, scalars: Scalars) -> bool {
        if let Flaw::Conversion { .. } = flaw {
            return true;
        }
        let mut random = Rng::with_seed(0);
        let nudged = |number: usize| {
            let moved = sample.conserved.iter().zip(&scales.conserved).map(|(&value, &scale)| {
                let size = if value == 0.0 { (NEGLIGIBLE * scale).max(1e-30) } else { value.abs() };
                let is_up = if number < 2 { number == 0 } else { random.bool() };
                value + size * (1.0 + random.f64()) * if is_up { NUDGE } else { -NUDGE }
            });
            sample.varied(sample.origin, moved.collect())
        };
        let around: Vec<Sample> = (0..NUDGES).map(nudged).collect();
        !self.any_is_sound(&around, scales, scalars)
    }

    /// Whether a thin state's waves are right once it is scaled up, which keeps its velocities.
    fn is_due_to_thinness(&self, flaw: Flaw, sample: &Sample, scales: &Scales, scalars: Scalars) -> bool {
        let share = sample.conserved[0] / scales.conserved[0];
        let thick = || sample.varied(sample.origin, sample.conserved.iter().map(|value| value / share).collect());
        let is_thin = sample.conserved.len() > 1 && share > 0.0 && share < THIN;
        is_thin && !matches!(flaw, Flaw::Conversion { .. }) && self.any_is_sound(&[thick()], scales, scalars)
    }

    fn any_is_sound(&self, samples: &[Sample], scales: &Scales, scalars: Scalars) -> bool {
        let is_sound = |reading: &Reading| reading.is_admissible && matches!(scales.waves(reading), Ok(Some(_)));
        self.probe.read(samples, scalars).iter().any(is_sound)
    }
}

impl Scales {
    fn of<'a>(all: impl Iterator<Item = (&'a Sample, &'a Reading)> + Clone) -> Self {
        let readings = || all.clone().map(|(_, reading)| reading);
        let conserved = magnitudes(all.clone().map(|(sample, _)| &sample.conserved[..]));
        Self {
            primitive: magnitudes(readings().map(|reading| &reading.primitive[..])),
            responds: (0..conserved.len()).map(|variable| readings().any(|own| !is_cut_off(own, variable))).collect(),
            speed: readings().flat_map(|reading| &reading.axes).fold(0.0, |speed, waves| waves.bound.max(speed)),
            conserved,
        }
    }

    /// The largest ratio of a wave's speed to the bound, unless the state cannot be judged.
    fn verdict(&self, sample: &Sample, reading: &Reading) -> Result<Option<f64>, Flaw> {
        let is_small = |(value, scale): (&f64, &f64)| value.abs() <= EMPTY * scale;
        let is_empty = sample.conserved.len() > 1 && sample.conserved.iter().zip(&self.conserved).all(is_small);
        // A floor loses what lies under it, on purpose.
        let is_floored =
            self.responds.iter().enumerate().any(|(variable, &responds)| responds && is_cut_off(reading, variable));
        if !is_empty && !is_floored {
            self.conversions(sample, reading)?;
        }
        if is_empty && self.conserved.iter().any(|&scale| scale > 0.0) { Ok(None) } else { self.waves(reading) }
    }

    fn conversions(&self, sample: &Sample, reading: &Reading) -> Result<(), Flaw> {
        let compare = |[before, between, after]: [&[f64]; 3], slopes: &DMatrix<f64>, is_primitive| {
            let scales = if is_primitive { &self.primitive } else { &self.conserved };
            let differs = |&variable: &usize| {
                // A pressure that is a small part of the energy has only that many digits.
                let terms: f64 =
                    slopes.row(variable).iter().zip(between).map(|(slope, value)| (slope * value).abs()).sum();
                let size = before[variable].abs() + if terms.is_nan() { 0.0 } else { terms };
                (after[variable] - before[variable]).abs() > CONVERSION_SLACK * size + NEGLIGIBLE * scales[variable]
            };
            let variable = (0..before.len()).find(differs);
            variable
                .map_or(Ok(()), |variable| Err(Flaw::Conversion { variable, is_primitive, returned: after[variable] }))
        };
        if let Some(given) = &sample.given {
            compare([given, &sample.conserved, &reading.primitive], &reading.conversions[0], true)?;
        }
        compare([&sample.conserved, &reading.primitive, &reading.returned], &reading.conversions[1], false)
    }

    fn waves(&self, reading: &Reading) -> Result<Option<f64>, Flaw> {
        let mut tightness = Some(0.0);
        for (axis, &Waves { ref matrix, bound, pair }) in reading.axes.iter().enumerate() {
            let Some(spectrum @ Spectrum { slowest, fastest, most_complex, uncertainty }) = Spectrum::of(matrix) else {
                tightness = None;
                continue;
            };
            // The square of a speed below the last of these is lost from the matrix.
            let slack = (SPEED_SLACK * spectrum.radius()).max(uncertainty).max(NEGLIGIBLE * self.speed).max(1e-150);
            let wave = if fastest >= -slowest { fastest } else { slowest };
            if most_complex.im > slack {
                return Err(Flaw::NotHyperbolic { axis, eigenvalue: most_complex });
            }
            if wave.abs() > bound + slack {
                return Err(Flaw::Bound { axis, stated: bound, wave });
            }
            if slowest < pair[0] - slack || fastest > pair[1] + slack {
                return Err(Flaw::Pair { axis, stated: pair, waves: [slowest, fastest] });
            }
            tightness =
                tightness.map(|largest: f64| if bound > slack { largest.max(wave.abs() / bound) } else { largest });
        }
        Ok(tightness)
    }
}

/// Whether a primitive variable does not follow the conserved ones here.
fn is_cut_off(reading: &Reading, variable: usize) -> bool {
    reading.conversions[0].row(variable).iter().all(|&slope| slope == 0.0)
}
