//! The `math` dialect on scalars, from the graph's operations and its eight transcendentals.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E};

use patchflux_dsl::{Function, Op, Type};

use super::term::Term;
use crate::mlir::text::Operation;

/// Beyond this, `x * x + 1` is `x * x` in either precision, and the square is still finite.
const LARGE: f64 = 1e9;

/// The result of the operation `name`, if it is supported. It has at least one of `operands`.
pub(super) fn apply<'t>(name: &str, operation: &Operation, operands: &[Term<'t>]) -> Option<Term<'t>> {
    let (x, y) = (operands[0], operands[1.min(operands.len() - 1)]);
    let element = operation.operand_types[operands.len() - 1].element();
    let (bits, unsigned) = (element.bits(), || x.widened(element.bits(), false));
    Some(match name {
        "absf" => x.abs(),
        "copysign" => x.with_sign_of(y),
        "fma" => x.apply(Op::Fma, &operands[1..]),
        "sqrt" => x.sqrt(),
        "rsqrt" => x.like(1.0) / x.sqrt(),
        "cbrt" => cube_root(x.abs()).with_sign_of(x),
        "floor" => x.floor(),
        "ceil" => -(-x).floor(),
        "trunc" => x.abs().floor().with_sign_of(x),
        "round" | "roundeven" => rounded(x.abs(), name == "roundeven").with_sign_of(x),

        "exp" => x.exp(),
        "exp2" => x.like(2.0).pow(x),
        "expm1" => x.exp_m1(),
        "log" => x.log(),
        "log2" => logarithm(x, 2.0, LOG2_E),
        "log10" => logarithm(x, 10.0, LOG10_E),
        "log1p" => x.log_1p(),
        "powf" => x.pow(y),
        "fpowi" => y.lt(0).select(x.like(1.0) / x.power(y, bits), x.power(y, bits)),
        "erf" => error_function(x.abs()).with_sign_of(x),

        "sin" => x.call(Function::Sin, &[]),
        "cos" => x.call(Function::Cos, &[]),
        "tan" => x.call(Function::Tan, &[]),
        "asin" => x.call(Function::Atan2, &[((-x + 1.0) * (x + 1.0)).sqrt()]),
        "acos" => ((-x + 1.0) * (x + 1.0)).sqrt().call(Function::Atan2, &[x]),
        "atan" => x.call(Function::Atan2, &[x.like(1.0)]),
        "atan2" => x.call(Function::Atan2, &[y]),
        "tanh" => x.call(Function::Tanh, &[]),
        "sinh" | "cosh" => {
            // The exponential itself overflows a little before these do.
            let (grown, root) = (x.abs().exp_m1(), (x.abs() * 0.5).exp());
            let (is_small, large) = (x.abs().lt(40.0), root * 0.5 * root);
            match name {
                "sinh" => is_small.select((grown + grown / (grown + 1.0)) * 0.5, large).with_sign_of(x),
                _ => is_small.select((x.exp() + (-x).exp()) * 0.5, large),
            }
        }
        "asinh" => {
            let small = (x.abs() + x * x / ((x * x + 1.0).sqrt() + 1.0)).log_1p();
            x.abs().gt(LARGE).select(x.abs().log() + LN_2, small).with_sign_of(x)
        }
        "acosh" => x.gt(LARGE).select(x.log() + LN_2, (x - 1.0 + (x - 1.0).sqrt() * (x + 1.0).sqrt()).log_1p()),
        "atanh" => ((x.abs() * 2.0 / (-x.abs() + 1.0)).log_1p() * 0.5).with_sign_of(x),

        "absi" => x.magnitude().wrapped(bits),
        "ipowi" => (y.ge(0) | x.magnitude().eq(1)).select(x.power(y, bits), 0).wrapped(bits),
        "ctpop" => unsigned().population().narrowed(element),
        "cttz" => (!unsigned() & (unsigned() - 1)).low(bits).population().narrowed(element),
        "ctlz" => {
            let smeared = (0..6).fold(unsigned(), |value, step| value | value.lowered(1 << step));
            (-smeared.population() + i64::from(bits)).narrowed(element)
        }
        _ => return None,
    })
}

impl Term<'_> {
    fn exp(self) -> Self {
        self.call(Function::Exp, &[])
    }

    fn log(self) -> Self {
        self.call(Function::Log, &[])
    }

    fn pow(self, exponent: Self) -> Self {
        self.call(Function::Pow, &[exponent])
    }

    fn is_infinite(self) -> Self {
        self.abs().reinterpreted().eq(self.like(f64::INFINITY).reinterpreted())
    }

    fn with_sign_of(self, other: Self) -> Self {
        let sign = self.like(-0.0).reinterpreted();
        (self.reinterpreted() & !sign | other.reinterpreted() & sign).reinterpreted()
    }

    /// Kahan's way: the exponential's rounding error cancels against that of its logarithm.
    fn exp_m1(self) -> Self {
        let grown = self.exp();
        let near_zero = grown.eq(1.0).select(self, (grown - 1.0) * (self / grown.log()));
        self.abs().lt(1.0).select(near_zero, grown - 1.0)
    }

    fn log_1p(self) -> Self {
        let sum = self + 1.0;
        (sum.eq(1.0) | self.gt(0.0) & self.is_infinite()).select(self, sum.log() * (self / (sum - 1.0)))
    }

    /// C's `fmod`, which is exact. Each round takes off a multiple of the divisor that leaves few enough bits.
    pub fn remainder(self, divisor: Self) -> Self {
        let (digits, rounds, least) = match self.ty() {
            Type::F32 => (21, 14, f32::MIN_POSITIVE.into()),
            _ => (50, 43, f64::MIN_POSITIVE),
        };
        let reduced = |rest: Self, multiple: Self| {
            let left = (rest / multiple).floor().apply(Op::Fnma, &[multiple, rest]);
            left.lt(0.0).select(left + multiple, left)
        };
        let (size, exponent) = (divisor.abs(), self.like(f64::INFINITY).reinterpreted());
        let fraction = size.lt(least).select(size * 2f64.powi(digits + 4), size).reinterpreted() & !exponent;
        let rest = (0..rounds).fold(self.abs(), |rest, _| {
            let scale = (rest * 2f64.powi(-digits)).max(least).reinterpreted() & exponent;
            reduced(rest, (scale | fraction).reinterpreted().max(size))
        });
        self.abs().lt(size).select(self, reduced(rest, size).with_sign_of(self))
    }
}

/// The nearest whole number to a magnitude. A tie goes up, or to the even one.
fn rounded(size: Term<'_>, to_even: bool) -> Term<'_> {
    let (whole, rest) = (size.floor(), size - size.floor());
    let is_odd = ((whole * 0.5).floor() * 2.0).lt(whole);
    (if to_even { rest.gt(0.5) | rest.ge(0.5) & is_odd } else { rest.ge(0.5) }).select(whole + 1.0, whole)
}

/// It is exact at the powers of `base`, where its floor is often taken.
fn logarithm(x: Term<'_>, base: f64, factor: f64) -> Term<'_> {
    let estimate = x.log() * factor;
    let whole = (estimate + 0.5).floor();
    // Among subnormal numbers a power is rounded too far to tell.
    (x.like(base).pow(whole).eq(x) & (whole - estimate).abs().le(estimate.abs() * 3e-7)).select(whole, estimate)
}

/// A step of Newton's mends the rounding of the third.
fn cube_root(size: Term<'_>) -> Term<'_> {
    let root = size.pow(size.like(1.0 / 3.0));
    (size.eq(0.0) | size.is_infinite()).select(size, root - (root - size / (root * root)) / 3.0)
}

/// Near zero `2/√π exp(-x²) Σ 2ⁿ x²ⁿ⁺¹ / (2n + 1)!!`, whose terms have one sign. Beyond, Laplace's continued fraction
/// gives the distance from 1, until that rounds to nothing.
fn error_function(size: Term<'_>) -> Term<'_> {
    let (limit, terms, levels) = if size.ty() == Type::F32 { (4.0, 15, 18) } else { (6.0, 26, 80) };
    let (square, one) = (size * size, size.like(1.0));
    let slope = (-square).exp() * FRAC_2_SQRT_PI;
    let sum = (1..=terms).rfold(one, |sum, n| sum * (square * (f64::from(n) + 0.5).recip()) + 1.0);
    let (below, above) = (1..=levels).rfold((size, one), |(p, q), n| (size * p + q * (f64::from(n) / 2.0), p));
    size.ge(limit).select(one, size.lt(1.5).select(sum * slope * size, one - slope * 0.5 * above / below))
}
