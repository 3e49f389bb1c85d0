//! Logarithms, from `x = 2ᵏ (1 + f)` and `log(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.

use std::f64::consts::FRAC_1_SQRT_2;

use super::term::Term;

pub fn log(x: Term) -> Term {
    let format = x.format();
    let [high, low] = format.ln_2;
    let (k, f) = split(x);
    let s = f / (f + 2.0);
    let square = s * s;
    // As `2s = f - sf`, the leading term can be `f`, which is exact.
    let of_fraction = s.fma(square.fma(square.polynomial(format.log), -f), f);
    x.lt(0.0).select(f64::NAN, with_limits(x, k.fma(high, k.fma(low, of_fraction))))
}

/// The logarithm of `x >= 0` as a sum of two parts, good to about 12 more bits than one holds.
pub fn precise_log(x: Term) -> (Term, Term) {
    let format = x.format();
    let (k, f) = split(x);
    let reciprocal = x.literal(1.0) / (f + 2.0);
    let s = f * reciprocal;
    let s_error = (-s).fma(f, s.fma(-2.0, f)) * reciprocal;

    // 2 atanh(s) = 2s + s³ series
    let (square, square_error) = s.exact_product(s);
    let (cube, cube_error) = square.exact_product(s);
    let cube_error = square_error.fma(s, cube_error);
    let higher_terms = square.fma(square.polynomial(format.precise_log), format.two_thirds[1]);
    let (series, series_error) = x.literal(format.two_thirds[0]).exact_sum(higher_terms);
    let (cubic, cubic_error) = cube.exact_product(series);
    let cubic_error = cube.fma(series_error, cube_error.fma(series, cubic_error));

    let [high, low] = format.ln_2;
    let (linear, linear_error) = (k * high).exact_sum(s + s);
    let (sum, sum_error) = linear.exact_sum(cubic);
    // The slope of 2 atanh(s) is 2 / (1 - s²).
    let slope = square.polynomial(&[2.0; 3]);
    let tail = k.fma(low, s_error.fma(slope, cubic_error) + (linear_error + sum_error));
    (with_limits(x, sum), tail)
}

/// `k` and `f` of a positive, finite `x`, with `1 + f` between `1 / √2` and `√2`.
fn split(x: Term) -> (Term, Term) {
    let format = x.format();
    let subnormal = x.bits().lt(1 << format.fraction_bits);
    let bits = subnormal.select(x * format.whole(), x).bits();
    // The sum carries into the exponent field just when the significand is at least √2.
    let shifted = bits + (x.bits_of(1.0) - x.bits_of(FRAC_1_SQRT_2));
    let significand = ((shifted & ((1 << format.fraction_bits) - 1)) + x.bits_of(FRAC_1_SQRT_2)).real();
    let biased = ((shifted >> format.fraction_bits) | x.bits_of(format.whole())).real();
    let offset = format.whole() + format.bias();
    (biased - subnormal.select(offset + f64::from(format.fraction_bits), offset), significand - 1.0)
}

/// `log`, put right where `x` is zero, infinite or NaN.
fn with_limits<'t>(x: Term<'t>, log: Term<'t>) -> Term<'t> {
    x.eq(0.0).select(f64::NEG_INFINITY, x.lt(f64::INFINITY).select(log, x))
}
