//! Operators that record [`Op`]s, so that the expansions read as formulas.

use std::cell::RefCell;

use patchflux_dsl::{Op, Precision, Type, Value};
use smallvec::SmallVec;

use super::Emit;
use super::format::Format;

/// The steps of one expansion, in order.
pub struct Tape {
    precision: Precision,
    steps: RefCell<Vec<Step>>,
}

enum Step {
    Argument(usize),
    Constant(Value),
    Apply(Op, SmallVec<[usize; 3]>),
    /// A step of Horner's rule.
    Horner([usize; 3]),
}

impl Tape {
    pub fn new(precision: Precision) -> Self {
        Self { precision, steps: RefCell::default() }
    }

    pub fn argument(&self, position: usize) -> Term<'_> {
        self.record(Step::Argument(position))
    }

    fn record(&self, step: Step) -> Term<'_> {
        let mut steps = self.steps.borrow_mut();
        steps.push(step);
        Term { tape: self, index: steps.len() - 1 }
    }
}

/// A real, an integer or a mask on a tape.
#[derive(Clone, Copy)]
pub struct Term<'t> {
    tape: &'t Tape,
    index: usize,
}

/// A term, or a literal: an `f64` becomes a real and an `i64` an integer, both of the tape's precision.
pub trait Operand<'t> {
    fn on(self, tape: &'t Tape) -> Term<'t>;
}

impl<'t> Operand<'t> for Term<'t> {
    fn on(self, _: &'t Tape) -> Term<'t> {
        self
    }
}

impl<'t> Operand<'t> for f64 {
    fn on(self, tape: &'t Tape) -> Term<'t> {
        tape.record(Step::Constant(Value::new(tape.precision.real(), self)))
    }
}

impl<'t> Operand<'t> for i64 {
    fn on(self, tape: &'t Tape) -> Term<'t> {
        tape.record(Step::Constant(Value::from_bits(tape.precision.bits(), self)))
    }
}

impl<'t> Term<'t> {
    /// Sends the steps up to this one to `emit`.
    pub fn replay<E: Emit>(self, emit: &mut E, arguments: &[E::Value]) -> E::Value {
        let mut values: Vec<E::Value> = Vec::with_capacity(self.index + 1);
        let mut types: Vec<Type> = Vec::with_capacity(self.index + 1);
        for step in &self.tape.steps.borrow()[..=self.index] {
            let real = self.tape.precision.real();
            let ty = match step {
                Step::Constant(value) => value.ty,
                Step::Apply(op, inputs) => op
                    .result_type(&inputs.iter().map(|&input| types[input]).collect::<Vec<_>>())
                    .expect("the types fit"),
                Step::Argument(_) | Step::Horner(_) => real,
            };
            types.push(ty);
            values.push(match step {
                Step::Argument(position) => arguments[*position],
                Step::Constant(value) => emit.constant(*value),
                Step::Horner(inputs) => emit.round(Op::Fma, &inputs.map(|input| values[input])),
                Step::Apply(op @ (Op::Add | Op::Sub | Op::Mul), inputs) if ty == real => {
                    emit.round(*op, &[values[inputs[0]], values[inputs[1]]])
                }
                Step::Apply(op, inputs) => {
                    emit.apply(*op, &inputs.iter().map(|&input| values[input]).collect::<SmallVec<[_; 3]>>())
                }
            });
        }
        values[self.index]
    }

    pub fn format(self) -> &'static Format {
        Format::of(self.tape.precision)
    }

    /// `number` on this term's tape.
    pub fn literal(self, number: f64) -> Self {
        number.on(self.tape)
    }

    /// The bits of `number` in this term's precision.
    pub fn bits_of(self, number: f64) -> i64 {
        Value::new(self.tape.precision.real(), number).bits as i64
    }

    fn apply(self, op: Op, others: &[Self]) -> Self {
        let inputs = [self].iter().chain(others).map(|term| term.index).collect();
        self.tape.record(Step::Apply(op, inputs))
    }

    pub fn abs(self) -> Self {
        self.apply(Op::Abs, &[])
    }

    pub fn is_whole(self) -> Self {
        self.apply(Op::Floor, &[]).eq(self)
    }

    pub fn bits(self) -> Self {
        self.apply(Op::Bitcast(self.tape.precision.bits()), &[])
    }

    /// The real that has these bits.
    pub fn real(self) -> Self {
        self.apply(Op::Bitcast(self.tape.precision.real()), &[])
    }

    pub fn fma(self, factor: impl Operand<'t>, addend: impl Operand<'t>) -> Self {
        self.apply(Op::Fma, &[factor.on(self.tape), addend.on(self.tape)])
    }

    pub fn select(self, yes: impl Operand<'t>, no: impl Operand<'t>) -> Self {
        self.apply(Op::Select, &[yes.on(self.tape), no.on(self.tape)])
    }

    pub fn lt(self, other: impl Operand<'t>) -> Self {
        self.apply(Op::Lt, &[other.on(self.tape)])
    }

    pub fn le(self, other: impl Operand<'t>) -> Self {
        self.apply(Op::Le, &[other.on(self.tape)])
    }

    pub fn eq(self, other: impl Operand<'t>) -> Self {
        self.apply(Op::Eq, &[other.on(self.tape)])
    }

    /// A NaN stays.
    pub fn at_most(self, limit: f64) -> Self {
        self.literal(limit).apply(Op::PickLess, &[self])
    }

    /// The nearest number within `limit` of zero. A NaN stays.
    pub fn within(self, limit: f64) -> Self {
        self.literal(-limit).apply(Op::PickGreater, &[self.at_most(limit)])
    }

    /// This real, negated if the integer `bits` has its top bit set.
    pub fn flip_sign(self, bits: Self) -> Self {
        (self.bits() ^ (bits & self.bits_of(-0.0))).real()
    }

    fn like(self, operand: impl Operand<'t>) -> Self {
        operand.on(self.tape)
    }

    /// The polynomial with these coefficients, lowest first, by Horner's rule.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let (&highest, lower) = coefficients.split_last().expect("no table is empty");
        lower.iter().rev().fold(self.literal(highest), |sum, &coefficient| {
            let coefficient = self.literal(coefficient);
            self.tape.record(Step::Horner([sum.index, self.index, coefficient.index]))
        })
    }

    /// The rounded product, and what rounding took from it.
    pub fn exact_product(self, other: Self) -> (Self, Self) {
        let product = self * other;
        (product, self.fma(other, -product))
    }

    /// The rounded sum, and what rounding took from it. `self` must be a multiple of `other`'s last bit, as it is
    /// when it is zero or the larger of the two.
    pub fn exact_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        (sum, (self - sum) + other)
    }
}

/// Rust's operators for the `Term` and `Operand` in scope. A term has `apply`, and `like` to make a term of an operand.
macro_rules! operators {
    () => {
        operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
        operators!(Neg neg() Op::Neg);
        operators!(Not not() Op::Not);
        operators!(Shl shl(count: u8) Op::ShiftLeft(count));
        operators!(Shr shr(count: u8) Op::ShiftRight(count));
    };
    ($trait:ident $method:ident($($count:ident: $ty:ty)?) $op:expr) => {
        impl std::ops::$trait$(<$ty>)? for Term<'_> {
            type Output = Self;
            fn $method(self $(, $count: $ty)?) -> Self {
                self.apply($op, &[])
            }
        }
    };
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'t, T: Operand<'t>> std::ops::$trait<T> for Term<'t> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.apply(Op::$op, &[self.like(other)])
            }
        }
    )*};
}

pub(crate) use operators;

operators!();
