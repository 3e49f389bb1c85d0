//! Integer operations that no vector unit has, from those that all have. None of them traps.

use patchflux_dsl::Type;

use super::term::Term;
use crate::mlir::Element;

fn ones(bits: u8) -> i64 {
    (u64::MAX >> (64 - bits)) as i64
}

impl Term<'_> {
    /// Its low `bits`, with their sign extended.
    pub fn wrapped(self, bits: u8) -> Self {
        let unused = self.width() - bits;
        self << unused >> unused
    }

    /// Its low `bits`, with zeros above them.
    pub fn low(self, bits: u8) -> Self {
        if bits < self.width() { self & ones(bits) } else { self }
    }

    /// An integer of some `bits` as an `I64`.
    pub fn widened(self, bits: u8, is_signed: bool) -> Self {
        if is_signed { self.cast(Type::I64) } else { self.cast(Type::I64).low(bits) }
    }

    /// The low bits of any integer, as an `element`.
    pub fn narrowed(self, element: Element) -> Self {
        self.cast(element.held_as()).wrapped(element.bits())
    }

    /// An integer that compares as this one does without a sign.
    pub fn unsigned_order(self) -> Self {
        self ^ !ones(self.width() - 1)
    }

    /// A shift down that brings in zeros.
    pub fn lowered(self, count: u8) -> Self {
        (self >> count).low(self.width() - count)
    }

    /// A `shift` by a count that is a term, as one for each of its bits.
    pub fn shifted(self, count: Self, shift: impl Fn(Self, u8) -> Self) -> Self {
        let steps = (0..self.width().ilog2()).map(|bit| 1_u8 << bit);
        steps.fold(self, |value, step| (count & i64::from(step)).ne(0).select(shift(value, step), value))
    }

    pub fn magnitude(self) -> Self {
        self.negated_if_negative(self)
    }

    /// By bits, since lavapipe loses a selection between `-x` and `x` on its way into a division.
    fn negated_if_negative(self, other: Self) -> Self {
        let sign = other >> (other.width() - 1);
        (self ^ sign) - sign
    }

    /// The quotient of two `I64`s without a sign, which have no more than `bits`.
    pub fn unsigned_quotient(self, divisor: Self, bits: u8) -> Self {
        let estimate = |dividend: Self| dividend.cast(Type::F64) / divisor.cast(Type::F64);
        if bits <= 32 {
            return estimate(self).cast(Type::I64);
        }
        // Half the dividend has no sign bit. Each estimate is too small, and leaves the next some 49 bits fewer.
        let below = |dividend: Self| (estimate(dividend) * (1.0 - 2f64.powi(-50))).cast(Type::I64);
        let mended = |quotient: Self, dividend: Self| {
            (dividend - quotient * divisor).unsigned_order().lt(divisor.unsigned_order()).select(quotient, quotient + 1)
        };
        let half = self.lowered(1);
        let rough = below(half);
        let doubled = mended(rough + below(half - rough * divisor), half) << 1;
        mended(divisor.ge(0).select(doubled, 0), self)
    }

    /// The same with signs, rounded towards zero.
    pub fn signed_quotient(self, divisor: Self, bits: u8) -> Self {
        self.magnitude().unsigned_quotient(divisor.magnitude(), bits).negated_if_negative(self ^ divisor)
    }

    /// The upper half of the product of two `I64`s.
    pub fn high_product(self, other: Self, is_signed: bool) -> Self {
        let [[a, upper_a], [b, upper_b]] = [self, other].map(|factor| [factor.low(32), factor.lowered(32)]);
        let first = upper_a * b + (a * b).lowered(32);
        let second = a * upper_b + first.low(32);
        let unsigned = upper_a * upper_b + first.lowered(32) + second.lowered(32);
        if is_signed { unsigned - (self >> 63 & other) - (other >> 63 & self) } else { unsigned }
    }

    /// How many of an `I64`'s bits are set.
    pub fn population(self) -> Self {
        let pairs = self - (self >> 1 & 0x5555_5555_5555_5555);
        let nibbles = (pairs & 0x3333_3333_3333_3333) + (pairs >> 2 & 0x3333_3333_3333_3333);
        (((nibbles + (nibbles >> 4)) & 0x0f0f_0f0f_0f0f_0f0f) * 0x0101_0101_0101_0101) >> 56
    }

    /// A number to the power of an integer's magnitude, by squaring.
    pub fn power(self, exponent: Self, bits: u8) -> Self {
        let (mut result, mut square, exponent) = (self.like(1.0), self, exponent.magnitude());
        for bit in 0..bits {
            result = (exponent >> bit & 1).ne(0).select(result * square, result);
            square = square * square;
        }
        result
    }
}
