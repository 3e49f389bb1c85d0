//! `sin`, `cos`, `tan` and `atan2`. Each works on magnitudes and sets the sign last, so its symmetry is exact.

use std::f64::consts::FRAC_2_PI;

use super::term::Term;

pub fn sin(x: Term) -> Term {
    let angle = Reduced::new(x);
    angle.sine_after(angle.quarter_turns).flip_sign(x.bits())
}

pub fn cos(x: Term) -> Term {
    let angle = Reduced::new(x);
    angle.sine_after(angle.quarter_turns + 1)
}

pub fn tan(x: Term) -> Term {
    let Reduced { quarter_turns, sin, cos } = Reduced::new(x);
    let even = is_even(quarter_turns);
    (even.select(sin, -cos) / even.select(cos, sin)).flip_sign(x.bits())
}

/// The angle to the nearest axis, added to or taken from that axis's own.
pub fn atan2<'t>(y: Term<'t>, x: Term<'t>) -> Term<'t> {
    let format = x.format();
    let (width, height) = (x.abs(), y.abs());
    let (steep, backward) = (width.lt(height), x.bits().lt(0));
    let ratio = steep.select(width, height) / steep.select(height, width);
    // Two zeros lie on the x axis, and two infinities on a diagonal.
    let ratio = width.eq(height).select(width.eq(0.0).select(0.0, 1.0), ratio);
    let square = ratio * ratio;
    let angle = ratio.fma(square * square.polynomial(format.atan), ratio);

    let quarter_turns = steep.select(1.0, backward.select(2.0, 0.0));
    let angle = quarter_turns.fma(format.half_pi[1], (steep ^ backward).select(-angle, angle));
    quarter_turns.fma(format.half_pi[0], angle).flip_sign(y.bits())
}

/// An angle's magnitude as whole quarter turns and a remainder.
struct Reduced<'t> {
    /// An integer with the count in its low bits.
    quarter_turns: Term<'t>,
    /// Of the remainder.
    sin: Term<'t>,
    /// Of the remainder.
    cos: Term<'t>,
}

impl<'t> Reduced<'t> {
    fn new(x: Term<'t>) -> Self {
        let format = x.format();
        let magnitude = x.abs();
        let magnitude = magnitude.le(format.angle_limit).select(magnitude, f64::NAN);
        let rounded = magnitude.fma(FRAC_2_PI, format.rounder());
        let count = rounded - format.rounder();
        let [first, second, third] = format.half_pi;
        let exact = count.fma(-first, magnitude);
        let (product, product_error) = count.exact_product(x.literal(-second));
        let (remainder, sum_error) = exact.exact_sum(product);
        let tail = count.fma(-third, product_error) + sum_error;

        let square = remainder * remainder;
        let sin = remainder + (remainder * square).fma(square.polynomial(format.sin), tail);
        let cos = square.fma(square.polynomial(format.cos), 1.0);
        Self { quarter_turns: rounded.bits(), sin, cos }
    }

    /// The sine of the remainder plus these quarter turns.
    fn sine_after(&self, quarter_turns: Term<'t>) -> Term<'t> {
        let half_turn_as_sign = quarter_turns << (quarter_turns.format().sign_position() - 1);
        is_even(quarter_turns).select(self.sin, self.cos).flip_sign(half_turn_as_sign)
    }
}

fn is_even(integer: Term) -> Term {
    (integer & 1).eq(0)
}
