//! `exp`, `tanh` and `pow`, all from `exp(x) = 2ⁿ exp(r)` with `|r| <= ln(2) / 2`.

use std::f64::consts::LOG2_E;

use super::logarithm::precise_log;
use super::term::Term;

/// Beyond this, `tanh` rounds to 1 in either precision.
const TANH_LIMIT: f64 = 20.0;

pub fn exp(x: Term) -> Term {
    exp_of_sum(x, None)
}

/// `(exp(2x) - 1) / (exp(2x) + 1)`, with the 1 taken off before it can swamp a small `x`.
pub fn tanh(x: Term) -> Term {
    let format = x.format();
    let (biased, r) = reduce(x.abs().at_most(TANH_LIMIT) * 2.0, None, format.bias());
    let scale = power_of_two(biased);
    let growth = (r * r).fma(r.polynomial(format.exp), r).fma(scale, scale - 1.0);
    (growth / (growth + 2.0)).flip_sign(x.bits())
}

/// `exp(y log |x|)`. The product can be in the hundreds, so it is carried in two parts.
pub fn pow<'t>(x: Term<'t>, y: Term<'t>) -> Term<'t> {
    let format = x.format();
    // The largest finite exponent acts as an infinite one does, but gives no NaN when `|x|` is 1.
    let y = y.within(format.largest);
    let (log, log_tail) = precise_log(x.abs());
    let (product, error) = y.exact_product(log);
    let tail = product.abs().lt(format.exp_limit).select(y.fma(log_tail, error), 0.0);
    let magnitude = exp_of_sum(product, Some(tail));

    let of_whole = (y * 0.5).is_whole().select(magnitude, magnitude.flip_sign(x.bits()));
    let of_fraction = (x.lt(0.0) & x.literal(f64::NEG_INFINITY).lt(x)).select(f64::NAN, magnitude);
    (x.eq(1.0) | y.eq(0.0)).select(1.0, y.is_whole().select(of_whole, of_fraction))
}

/// `exp(x + tail)` for a tiny `tail`.
fn exp_of_sum<'t>(x: Term<'t>, tail: Option<Term<'t>>) -> Term<'t> {
    let format = x.format();
    let x = x.within(format.exp_limit);
    // 2ⁿ itself may be out of range. As two factors it overflows and underflows gradually, with one rounding.
    let (twice_biased, r) = reduce(x, tail, 2.0 * format.bias());
    let half = x.fma(0.5 * LOG2_E, format.rounder() + format.bias()).bits();
    r.polynomial(format.exp).fma(r, 1.0).fma(r, 1.0) * power_of_two(half) * power_of_two(twice_biased - half)
}

/// Splits `x + tail` into `n ln(2) + r`. Returns an integer with `n + offset` in its low bits, and `r`.
fn reduce<'t>(x: Term<'t>, tail: Option<Term<'t>>, offset: f64) -> (Term<'t>, Term<'t>) {
    let format = x.format();
    let [high, low] = format.ln_2;
    let rounded = x.fma(LOG2_E, format.rounder() + offset);
    let n = rounded - (format.rounder() + offset);
    let exact = n.fma(-high, x);
    let r = match tail {
        Some(tail) => exact + n.fma(-low, tail),
        None => n.fma(-low, exact),
    };
    (rounded.bits(), r)
}

/// The power of two whose exponent field is the low bits of `biased`.
fn power_of_two(biased: Term) -> Term {
    (biased << biased.format().fraction_bits).real()
}
