//! Interval arithmetic: bounds on an operation's result, from bounds on its arguments.
//!
//! R. E. Moore, R. B. Kearfott and M. J. Cloud, *Introduction to Interval Analysis*, chapters 2 and 5.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use patchflux_dsl::{Function, Op};

/// The numbers from `lower` to `upper`. A truth value is 0 or 1, or both if it is not known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interval {
    pub lower: f64,
    pub upper: f64,
}

impl From<f64> for Interval {
    fn from(value: f64) -> Self {
        Self::spanning([value])
    }
}

impl Interval {
    const ALL: Self = Self { lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    /// The smallest interval that holds all `values`. A NaN could be anything.
    pub fn spanning<const N: usize>(values: [f64; N]) -> Self {
        if values.iter().any(|value| value.is_nan()) {
            return Self::ALL;
        }
        let (lower, upper) =
            (values.into_iter().fold(values[0], f64::min), values.into_iter().fold(values[0], f64::max));
        Self { lower, upper }
    }

    pub fn width(self) -> f64 {
        if self.lower == self.upper { 0.0 } else { self.upper - self.lower }
    }

    pub fn middle(self) -> f64 {
        0.5 * self.lower + 0.5 * self.upper
    }

    /// The absolute values.
    pub fn abs(self) -> Self {
        Self { lower: self.lower.max(-self.upper).max(0.0), upper: self.upper.max(-self.lower) }
    }

    /// The image under a function that only rises or only falls.
    fn through(self, function: impl Fn(f64) -> f64) -> Self {
        Self::spanning([function(self.lower), function(self.upper)])
    }

    /// The image under a function that only rises or only falls with each argument.
    fn at_corners(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let (Self { lower: a, upper: b }, Self { lower: c, upper: d }) = (self, other);
        Self::spanning([function(a, c), function(a, d), function(b, c), function(b, d)])
    }

    /// A sum is widened by its rounding, so that what is left of two terms that cancel is not taken for a signal.
    pub fn plus(self, other: Self) -> Self {
        let rounding = |a: f64, b: f64| f64::EPSILON * a.abs().min(b.abs());
        Self::spanning([
            self.lower + other.lower - rounding(self.lower, other.lower),
            self.upper + other.upper + rounding(self.upper, other.upper),
        ])
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.through(|value| -value))
    }

    pub fn times(self, other: Self) -> Self {
        self.at_corners(other, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })
    }

    /// It is tighter than the product with itself, whose two factors could differ.
    pub fn squared(self) -> Self {
        self.abs().through(|value| value * value)
    }

    fn truth(is_sure: bool, is_possible: bool) -> Self {
        Self { lower: is_sure.into(), upper: is_possible.into() }
    }

    fn not(self) -> Self {
        self.through(|truth| 1.0 - truth)
    }

    /// Whether it holds `place` plus some multiple of `period`.
    fn meets(self, place: f64, period: f64) -> bool {
        ((self.lower - place) / period).ceil() <= ((self.upper - place) / period).floor()
    }

    /// The image under a sine or a cosine that is 1 at `crest`.
    fn oscillating(self, function: fn(f64) -> f64, crest: f64) -> Self {
        let ends = self.through(function);
        Self {
            lower: if self.meets(crest + PI, TAU) { -1.0 } else { ends.lower },
            upper: if self.meets(crest, TAU) { 1.0 } else { ends.upper },
        }
    }

    /// The result of `op`. Arguments that it does not take are ignored.
    pub fn of_operation(op: Op, [a, b, c]: [Self; 3]) -> Self {
        let equal = || Self::truth(a.width() == 0.0 && a == b, a.lower <= b.upper && b.lower <= a.upper);
        let are_truths = [a, b].iter().all(|own| own.lower >= 0.0 && own.upper <= 1.0);
        match op {
            Op::Neg => a.through(|value| -value),
            Op::Abs => a.abs(),
            Op::Sqrt => a.through(|value| value.max(0.0).sqrt()),
            Op::Floor => a.through(f64::floor),
            Op::Add => a.plus(b),
            Op::Sub => a.minus(b),
            Op::Mul => a.times(b),
            Op::Div if b.abs().lower > 0.0 => a.at_corners(b, |a, b| a / b),
            Op::Fma => a.times(b).plus(c),
            Op::Min => a.at_corners(b, f64::min),
            Op::Max => a.at_corners(b, f64::max),
            Op::Lt => Self::truth(a.upper < b.lower, a.lower < b.upper),
            Op::Le => Self::truth(a.upper <= b.lower, a.lower <= b.upper),
            Op::Eq => equal(),
            Op::Ne => equal().not(),
            Op::And if are_truths => a.at_corners(b, f64::min),
            Op::Or if are_truths => a.at_corners(b, f64::max),
            Op::Not => a.not(),
            Op::Select if a.lower == 1.0 => b,
            Op::Select if a.upper == 0.0 => c,
            Op::Select => Self::spanning([b.lower, b.upper, c.lower, c.upper]),
            Op::Cast(to) if to.is_real() => a,
            Op::Cast(_) => a.through(f64::trunc),
            _ => Self::ALL,
        }
    }

    /// The result of `function`, which ignores `b` if it takes one argument.
    pub fn of_function(function: Function, a: Self, b: Self) -> Self {
        match function {
            Function::Exp => a.through(f64::exp),
            Function::Log => a.through(|value| value.max(0.0).ln()),
            Function::Tanh => a.through(f64::tanh),
            Function::Sin => a.oscillating(f64::sin, FRAC_PI_2),
            Function::Cos => a.oscillating(f64::cos, 0.0),
            Function::Tan if a.meets(FRAC_PI_2, PI) => Self::ALL,
            Function::Tan => a.through(f64::tan),
            Function::Atan2 if a.abs().lower == 0.0 && b.lower <= 0.0 && a.width() > 0.0 => Self::spanning([-PI, PI]),
            Function::Atan2 => a.at_corners(b, f64::atan2),
            // A negative base has powers only for a whole exponent, and those turn round at 0.
            Function::Pow if a.lower < 0.0 && b.width() == 0.0 && b.lower.fract() == 0.0 => {
                let nearest_zero = 0.0_f64.min(a.upper);
                Self::spanning([a.lower, nearest_zero, a.upper].map(|base| base.powf(b.lower)))
            }
            Function::Pow => a.at_corners(b, |base, exponent| base.max(0.0).powf(exponent)),
        }
    }
}

#[cfg(test)]
mod tests {
    use patchflux_dsl::{Type, Value};

    use super::*;

    #[test]
    fn every_result_lies_within_its_bounds() {
        use {Function::*, Op::*};
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let ends: [[f64; 2]; 3] =
                std::array::from_fn(|_| [(); 2].map(|()| 16.0 * (random.f64() - 0.5).powi(3) * 4.0));
            let (bounds, point) = (ends.map(Interval::spanning), ends.map(|[a, b]| a + random.f64() * (b - a)));
            let holds = |bound: Interval, value: f64| value.is_nan() || (bound.lower..=bound.upper).contains(&value);
            for op in [Neg, Abs, Sqrt, Floor, Add, Sub, Mul, Div, Fma, Min, Max, Lt, Le, Eq, Ne] {
                let values = point.map(|value| Value::new(Type::F64, value));
                let value = (1..=3).find_map(|count| op.apply(&values[..count])).unwrap().to_f64();
                assert!(holds(Interval::of_operation(op, bounds), value), "{op} of {point:?} in {bounds:?}");
            }
            for function in [Exp, Log, Sin, Cos, Tan, Tanh, Atan2, Pow] {
                let bound = Interval::of_function(function, bounds[0], bounds[1]);
                assert!(holds(bound, function.apply(point[0], point[1])), "{function} of {point:?} in {bounds:?}");
            }
            assert!(holds(bounds[0].squared(), point[0] * point[0]));
        }
    }
}
