//! An interval of numbers laid along an axis or a colour bar, with round ticks.

use crate::digits::shortest;

/// An interval narrower than this share of its ends is rounding noise on a constant.
const NOISE: f64 = 1e-14;
/// Ticks that need more digits are labelled by their distance from a round one.
const MAX_LABEL_DIGITS: u32 = 5;

/// A finite interval that is not empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    low: f64,
    high: f64,
}

/// The marks along a scale.
pub(super) struct Ticks {
    /// What the labels measure: the quantity's name, less an offset if they have one.
    pub caption: String,
    /// Each tick's fraction of the way along, and its label.
    pub marks: Vec<(f32, String)>,
}

impl Scale {
    /// The interval from `low` to `high`, widened if they are as good as equal.
    pub fn new(low: f64, high: f64) -> Self {
        let magnitude = low.abs().max(high.abs());
        if high - low > (NOISE * magnitude).max(f64::MIN_POSITIVE) {
            Self { low, high }
        } else {
            Self { low, high }.widened(if magnitude > 1e-300 { 0.1 * magnitude } else { 1.0 })
        }
    }

    /// The interval that holds the finite ones of `values`.
    pub fn covering(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| match value {
            _ if (low..=high).contains(&value) || !value.is_finite() => (low, high),
            _ => (low.min(value), high.max(value)),
        });
        if low <= high { Self::new(low, high) } else { Self::new(0.0, 0.0) }
    }

    /// With some room at both ends.
    pub fn padded(self) -> Self {
        self.widened(0.1 * self.half_width())
    }

    fn widened(self, margin: f64) -> Self {
        Self { low: (self.low - margin).max(f64::MIN), high: (self.high + margin).min(f64::MAX) }
    }

    /// Unlike the width, this cannot overflow.
    fn half_width(self) -> f64 {
        0.5 * self.high - 0.5 * self.low
    }

    /// How far along `value` lies: 0 at the low end and 1 at the high one.
    pub fn fraction(self, value: f64) -> f32 {
        ((0.5 * value - 0.5 * self.low) / self.half_width()) as f32
    }

    /// Ticks at multiples of 1, 2 or 5 times a power of ten, which cut the scale into at most `parts` (2 or more).
    pub fn ticks(self, name: &str, parts: usize) -> Ticks {
        let least_step = self.half_width() / (0.5 * parts as f64);
        let power = least_step.log10().floor() as i32;
        let (factor, power) = [(1, power), (2, power), (5, power)]
            .into_iter()
            .find(|&(factor, power)| decimal(factor, power) >= least_step)
            .unwrap_or((1, power + 1));
        let step = decimal(factor, power);
        let on_scale = |&digits: &i64| (-1e-4..=1.0001).contains(&self.fraction(decimal(digits, power)));
        let multiples = (self.low / step).floor() as i64..=(self.high / step).ceil() as i64;
        let ticks: Vec<i64> = multiples.map(|multiple| multiple * factor).filter(on_scale).collect();

        let trailing_zeros = |digits: i64| (1..18).take_while(|&zeros| digits % 10_i64.pow(zeros) == 0).count();
        let is_long = ticks.iter().any(|digits| digits.abs() >= 10_i64.pow(MAX_LABEL_DIGITS));
        let offset =
            ticks.iter().copied().filter(|_| is_long).max_by_key(|&digits| trailing_zeros(digits)).unwrap_or(0);
        let caption = match offset {
            0 => name.to_owned(),
            _ => format!("{name} {} {}", if offset > 0 { '−' } else { '+' }, shortest(decimal(offset.abs(), power))),
        };
        let largest = ticks.iter().map(|digits| decimal((digits - offset).abs(), power)).fold(0.0, f64::max);
        let mark = |&digits: &i64| {
            let value = decimal(digits - offset, power);
            let label = match value {
                _ if power >= -5 && largest < 1e6 => format!("{value:.*}", (-power).max(0) as usize),
                0.0 => "0".to_owned(),
                _ => format!("{value:e}"),
            };
            (self.fraction(decimal(digits, power)), label.replace('-', "−"))
        };
        Ticks { caption, marks: ticks.iter().map(mark).collect() }
    }
}

/// The number nearest to `digits` times ten to the `power`.
fn decimal(digits: i64, power: i32) -> f64 {
    format!("{digits}e{power}").parse().expect("this is a number's syntax")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64) -> String {
        let ticks = Scale::new(low, high).ticks("u", 5);
        ticks.marks.iter().fold(ticks.caption + ":", |text, (_, label)| text + " " + label)
    }

    #[test]
    fn labels_are_round_and_short() {
        assert_eq!(labels(0.0, 1.0), "u: 0.0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels(-130.0, 70.0), "u: −100 −50 0 50");
        assert_eq!(labels(0.0, 2e-15), "u: 0 5e−16 1e−15 1.5e−15 2e−15");
        assert_eq!(labels(1.0 - 1.1e-9, 1.0 + 1.1e-9), "u − 1: −1e−9 −5e−10 0 5e−10 1e−9");
        assert_eq!(labels(2.0, 2.0), "u: 1.8 1.9 2.0 2.1 2.2");
    }

    #[test]
    fn any_two_finite_numbers_make_a_usable_scale() {
        let sizes = [0.0, 5e-324, 3e-308, 1e-300, 1e-20, 1.0, 1.0 + 2e-16, 1.0 + 3e-14, 1e300, f64::MAX];
        let numbers = sizes.iter().flat_map(|&size| [size, -size]);
        for (a, b) in numbers.clone().flat_map(|a| numbers.clone().map(move |b| (a, b))) {
            let scale = Scale::covering([a, f64::NAN, b, f64::INFINITY].into_iter()).padded();
            assert!((0.0..=1.0).contains(&scale.fraction(a)), "{a:e} in {scale:?}");
            let marks = scale.ticks("u", 8).marks;
            assert!((2..=9).contains(&marks.len()), "{marks:?} for {scale:?}");
            assert!(marks.windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[0].1 != pair[1].1), "{marks:?}");
        }
    }
}
