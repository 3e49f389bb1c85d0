//! Keeps an expansion exact under a driver that regroups sums and may round a multiply-add twice.

use patchflux_dsl::{Op, Precision, Value};

use super::Emit;

/// Puts a fence after each rounding, and builds each multiply-add whose one rounding matters from exact products.
pub struct Fenced<'a, E>(pub &'a mut E, pub Precision);

impl<E: Emit> Fenced<'_, E> {
    /// The upper half of a number's digits, and the rest.
    fn halves(&mut self, number: E::Value) -> [E::Value; 2] {
        let (real, bits) = (self.1.real(), self.1.bits());
        let mask = self.constant(Value::from_bits(bits, -1 << if self.1 == Precision::F32 { 12 } else { 27 }));
        let pattern = self.apply(Op::Bitcast(bits), &[number]);
        let upper = self.apply(Op::And, &[pattern, mask]);
        let upper = self.apply(Op::Bitcast(real), &[upper]);
        [upper, self.rounded(Op::Sub, &[number, upper])]
    }

    fn rounded(&mut self, op: Op, arguments: &[E::Value]) -> E::Value {
        let value = self.0.apply(op, arguments);
        self.0.apply(Op::Fence, &[value])
    }
}

impl<E: Emit> Emit for Fenced<'_, E> {
    type Value = E::Value;

    fn constant(&mut self, value: Value) -> E::Value {
        self.0.constant(value)
    }

    fn apply(&mut self, op: Op, arguments: &[E::Value]) -> E::Value {
        let (Op::Fma, &[a, b, addend]) = (op, arguments) else { return self.0.apply(op, arguments) };
        let ([a_high, a_low], [b_high, b_low]) = (self.halves(a), self.halves(b));
        let product = self.rounded(Op::Mul, &[a, b]);
        let mut error = self.0.apply(Op::Neg, &[product]);
        for [a, b] in [[a_high, b_high], [a_high, b_low], [a_low, b_high], [a_low, b_low]] {
            error = self.rounded(Op::Fma, &[a, b, error]);
        }
        let sum = self.rounded(Op::Add, &[product, addend]);
        self.rounded(Op::Add, &[sum, error])
    }

    fn round(&mut self, op: Op, arguments: &[E::Value]) -> E::Value {
        self.rounded(op, arguments)
    }
}
