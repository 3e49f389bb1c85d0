//! The one list of operations, with their types and their meaning.
//!
//! To add an operation, add it here and spell it in `codegen-cpp/src/prelude.hpp`, `codegen-cpp/src/mlir/operations.rs`,
//! `sdfg/src/loops/scalar.rs` and `codegen-gpu/src/wgsl.rs`.

use std::fmt;

use num_traits::{AsPrimitive, Float, PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingSub};
use serde::{Deserialize, Serialize};

use crate::{Type, Value};

/// An operation whose every bit IEEE 754 or two's complement fixes. Integers wrap.
///
/// ```
/// use patchflux_dsl::{Op, Type, Value};
///
/// assert_eq!(Op::Lt.result_type(&[Type::F64; 2]), Some(Type::Bool));
/// assert_eq!(Op::Sqrt.apply(&[Value::new(Type::F32, 9.0)]).map(Value::to_f64), Some(3.0));
/// assert!(Op::Add.commutes() && !Op::Sub.commutes());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Op {
    /// `-a`
    Neg,
    /// `|a|` of a real.
    Abs,
    /// The square root.
    Sqrt,
    /// The largest whole real not above `a`.
    Floor,
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b` of reals.
    Div,
    /// `a * b + c`, rounded once.
    Fma,
    /// `a * b - c`, rounded once.
    Fms,
    /// `c - a * b`, rounded once.
    Fnma,
    /// The smaller of two reals, and NaN if either is.
    Min,
    /// The larger of two reals, and NaN if either is.
    Max,
    /// `if a < b { a } else { b }`: one instruction, but a NaN in `a` is lost.
    PickLess,
    /// `if a > b { a } else { b }`: one instruction, but a NaN in `a` is lost.
    PickGreater,
    /// `a < b`
    Lt,
    /// `a <= b`
    Le,
    /// `a == b`
    Eq,
    /// `a != b`
    Ne,
    /// `a & b` of masks or integers.
    And,
    /// `a | b` of masks or integers.
    Or,
    /// `a ^ b` of masks or integers.
    Xor,
    /// `!a` of a mask or an integer.
    Not,
    /// An integer's bits moved up by a count below its width.
    ShiftLeft(u8),
    /// An integer's bits moved down by a count below its width, keeping its sign.
    ShiftRight(u8),
    /// `if a { b } else { c }`. Both arms are evaluated.
    Select,
    /// A number as another type. A real is truncated to an integer; NaN or overflow gives the lowest integer.
    Cast(Type),
    /// The same bits as another type of the same size.
    Bitcast(Type),
    /// The same real. A device's compiler must not regroup arithmetic across it.
    Fence,
}

impl Op {
    /// The result's type, or `None` if the operation does not take these arguments.
    pub fn result_type(self, arguments: &[Type]) -> Option<Type> {
        use Op::*;
        let (valid, result) = match (self, arguments) {
            (Neg, &[a]) => (a != Type::Bool, a),
            (Abs | Sqrt | Floor | Fence, &[a]) => (a.is_real(), a),
            (Add | Sub | Mul, &[a, b]) => (a == b && a != Type::Bool, a),
            (Div | Min | Max | PickLess | PickGreater, &[a, b]) => (a == b && a.is_real(), a),
            (Fma | Fms | Fnma, &[a, b, c]) => (a == b && a == c && a.is_real(), a),
            (Lt | Le | Eq | Ne, &[a, b]) => (a == b && a != Type::Bool, Type::Bool),
            (And | Or | Xor, &[a, b]) => (a == b && !a.is_real(), a),
            (Not, &[a]) => (!a.is_real(), a),
            (ShiftLeft(count) | ShiftRight(count), &[a]) => (a.is_integer() && usize::from(count) < 8 * a.bytes(), a),
            (Select, &[Type::Bool, a, b]) => (a == b, a),
            (Cast(to), &[a]) => (a != Type::Bool && to != Type::Bool, to),
            (Bitcast(to), &[a]) => (a != Type::Bool && a.bytes() == to.bytes(), to),
            _ => return None,
        };
        valid.then_some(result)
    }

    /// Whether swapping the first two arguments changes no result, apart from a NaN's payload.
    pub fn commutes(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | Fma | Fms | Fnma | Eq | Ne | And | Or | Xor)
    }

    /// The result, or `None` if the operation does not take these arguments.
    pub fn apply(self, arguments: &[Value]) -> Option<Value> {
        let argument = |i: usize| arguments.get(i).or(arguments.first());
        let [a, b, c] = [argument(0)?, argument(1)?, argument(2)?];
        let ty = self.result_type([a.ty, b.ty, c.ty].get(..arguments.len())?)?;
        let mut bits = [0];
        self.apply_all(a.ty, [&[a.bits], &[b.bits], &[c.bits]], &mut bits);
        Some(Value { ty, bits: bits[0] })
    }

    /// Applies the operation down columns of [`Value::bits`], of which the first has type `ty`.
    ///
    /// The types must be ones that [`Op::result_type`] accepts. Columns that the operation does not take are ignored.
    pub fn apply_all(self, ty: Type, columns: [&[u64]; 3], out: &mut [u64]) {
        let rows = Rows { columns, out };
        match (self, ty) {
            (Op::Select, _) => rows.ternary(|a: bool, b: i64, c: i64| if a { b } else { c }),
            (Op::Bitcast(_) | Op::Fence, _) => rows.unary(|a: i64| a),
            (Op::Not, Type::Bool) => rows.unary(|a: bool| !a),
            (_, Type::F32) => self.on_reals::<f32>(rows),
            (_, Type::F64) => self.on_reals::<f64>(rows),
            (_, Type::I32) => self.on_integers::<i32>(rows),
            (_, Type::I64 | Type::Bool) => self.on_integers::<i64>(rows),
        }
    }

    fn on_reals<T: Number + Float>(self, rows: Rows) {
        let fits = |a: T, bits: i32| AsPrimitive::<f64>::as_(a).abs() < 2f64.powi(bits - 1);
        match self {
            Op::Neg => rows.unary(|a: T| -a),
            Op::Abs => rows.unary(T::abs),
            Op::Sqrt => rows.unary(T::sqrt),
            Op::Floor => rows.unary(T::floor),
            Op::Add => rows.binary(|a: T, b| a + b),
            Op::Sub => rows.binary(|a: T, b| a - b),
            Op::Mul => rows.binary(|a: T, b| a * b),
            Op::Div => rows.binary(|a: T, b| a / b),
            Op::Fma => rows.ternary(T::mul_add),
            Op::Fms => rows.ternary(|a: T, b, c: T| a.mul_add(b, -c)),
            Op::Fnma => rows.ternary(|a: T, b, c| (-a).mul_add(b, c)),
            Op::Min => rows.binary(|a: T, b| if a < b || a.is_nan() { a } else { b }),
            Op::Max => rows.binary(|a: T, b| if a > b || a.is_nan() { a } else { b }),
            Op::PickLess => rows.binary(|a: T, b| if a < b { a } else { b }),
            Op::PickGreater => rows.binary(|a: T, b| if a > b { a } else { b }),
            Op::Cast(Type::I32) => rows.unary(|a: T| if fits(a, 32) { a.as_() } else { i32::MIN }),
            Op::Cast(Type::I64) => rows.unary(|a: T| if fits(a, 64) { a.as_() } else { i64::MIN }),
            _ => self.on_numbers::<T>(rows),
        }
    }

    fn on_integers<T: Number + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg>(self, rows: Rows) {
        match self {
            Op::Neg => rows.unary(|a: T| a.wrapping_neg()),
            Op::Add => rows.binary(|a: T, b| a.wrapping_add(&b)),
            Op::Sub => rows.binary(|a: T, b| a.wrapping_sub(&b)),
            Op::Mul => rows.binary(|a: T, b| a.wrapping_mul(&b)),
            Op::And => rows.binary(|a: T, b| a & b),
            Op::Or => rows.binary(|a: T, b| a | b),
            Op::Xor => rows.binary(|a: T, b| a ^ b),
            Op::Not => rows.unary(|a: T| !a),
            Op::ShiftLeft(count) => rows.unary(|a: T| a << usize::from(count)),
            Op::ShiftRight(count) => rows.unary(|a: T| a >> usize::from(count)),
            _ => self.on_numbers::<T>(rows),
        }
    }

    fn on_numbers<T: Number>(self, rows: Rows) {
        match self {
            Op::Lt => rows.binary(|a: T, b| a < b),
            Op::Le => rows.binary(|a: T, b| a <= b),
            Op::Eq => rows.binary(|a: T, b| a == b),
            Op::Ne => rows.binary(|a: T, b| a != b),
            Op::Cast(Type::I32) => rows.unary::<T, i32>(T::as_),
            Op::Cast(Type::I64) => rows.unary::<T, i64>(T::as_),
            Op::Cast(Type::F32) => rows.unary::<T, f32>(T::as_),
            Op::Cast(Type::F64) => rows.unary::<T, f64>(T::as_),
            _ => unreachable!("`{self}` was applied to a type that `result_type` refuses"),
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Op::PickLess => f.write_str("pick_less"),
            Op::PickGreater => f.write_str("pick_greater"),
            Op::ShiftLeft(count) => write!(f, "shift_left<{count}>"),
            Op::ShiftRight(count) => write!(f, "shift_right<{count}>"),
            Op::Cast(to) => write!(f, "cast<{to}>"),
            Op::Bitcast(to) => write!(f, "bitcast<{to}>"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// A transcendental function. Compilers expand it into [`Op`]s, so its last bit may differ from the host's.
///
/// ```
/// assert_eq!(patchflux_dsl::Function::Pow.apply(2.0, 10.0), 1024.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Function {
    Exp,
    /// The natural logarithm.
    Log,
    Sin,
    Cos,
    Tan,
    Tanh,
    /// The angle of the point `(b, a)`.
    Atan2,
    /// `a` to the power `b`.
    Pow,
}

impl Function {
    /// The host's result. `b` is ignored by functions of one argument.
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Exp => a.exp(),
            Self::Log => a.ln(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tan => a.tan(),
            Self::Tanh => a.tanh(),
            Self::Atan2 => a.atan2(b),
            Self::Pow => a.powf(b),
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A type that is held in [`Value::bits`].
trait Bits: Copy {
    fn decode(bits: u64) -> Self;
    fn encode(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: $decode:expr, $encode:expr;)*) => {$(
        impl Bits for $ty {
            fn decode(bits: u64) -> Self {
                $decode(bits)
            }
            fn encode(self) -> u64 {
                $encode(self)
            }
        }
    )*};
}

bits! {
    bool: |bits| bits != 0, u64::from;
    i32: |bits| bits as i32, |value| u64::from(value as u32);
    i64: |bits| bits as i64, |value| value as u64;
    f32: |bits| f32::from_bits(bits as u32), |value: f32| u64::from(value.to_bits());
    f64: f64::from_bits, f64::to_bits;
}

trait Number: Bits + PartialOrd + AsPrimitive<i32> + AsPrimitive<i64> + AsPrimitive<f32> + AsPrimitive<f64> {}
impl<T: Bits + PartialOrd + AsPrimitive<i32> + AsPrimitive<i64> + AsPrimitive<f32> + AsPrimitive<f64>> Number for T {}

struct Rows<'a> {
    columns: [&'a [u64]; 3],
    out: &'a mut [u64],
}

impl Rows<'_> {
    fn unary<A: Bits, R: Bits>(self, meaning: impl Fn(A) -> R) {
        for (out, &a) in self.out.iter_mut().zip(self.columns[0]) {
            *out = meaning(A::decode(a)).encode();
        }
    }

    fn binary<A: Bits, R: Bits>(self, meaning: impl Fn(A, A) -> R) {
        for ((out, &a), &b) in self.out.iter_mut().zip(self.columns[0]).zip(self.columns[1]) {
            *out = meaning(A::decode(a), A::decode(b)).encode();
        }
    }

    fn ternary<A: Bits, B: Bits>(self, meaning: impl Fn(A, B, B) -> B) {
        let [first, second, third] = self.columns;
        for (((out, &a), &b), &c) in self.out.iter_mut().zip(first).zip(second).zip(third) {
            *out = meaning(A::decode(a), B::decode(b), B::decode(c)).encode();
        }
    }
}
