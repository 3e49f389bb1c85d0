//! The transcendental functions as branch-free [`Op`]s, so that they vectorise and every backend gets the same bits.
//!
//! | Function | Error in ulp, in either precision |
//! |---|---|
//! | `exp`, `pow` | 1 |
//! | `log`, `sin`, `cos` | 1.5 |
//! | `atan2` | 2 |
//! | `tan`, `tanh` | 3 |
//!
//! NaN, infinities, signed zeros and subnormals follow IEEE 754, with one exception: `sin`, `cos` and `tan` are NaN
//! for angles beyond 1e14 in `f64` and 1e6 in `f32`, where neighbouring numbers are already about a degree apart or more.

mod exponential;
mod fenced;
mod format;
mod logarithm;
mod term;
#[cfg(test)]
mod tests;
mod trigonometry;

use patchflux_dsl::{Function, Op, Precision, Value};

pub(crate) use fenced::Fenced;
use term::Tape;
pub(crate) use term::operators;

/// Where an expansion's operations go.
pub trait Emit {
    /// A handle to a result.
    type Value: Copy;

    /// A literal.
    fn constant(&mut self, value: Value) -> Self::Value;

    /// The result of `op`.
    fn apply(&mut self, op: Op, arguments: &[Self::Value]) -> Self::Value;

    /// The same for an operation on reals that must be rounded here. A multiply-add among these may be rounded twice.
    fn round(&mut self, op: Op, arguments: &[Self::Value]) -> Self::Value {
        self.apply(op, arguments)
    }
}

/// Emits `function` of `arguments`, using only masks and the real and integer types of `precision`.
///
/// # Panics
///
/// If there are fewer arguments than the function takes.
pub fn expand<E: Emit>(emit: &mut E, function: Function, precision: Precision, arguments: &[E::Value]) -> E::Value {
    let tape = Tape::new(precision);
    let first = tape.argument(0);
    let result = match function {
        Function::Exp => exponential::exp(first),
        Function::Log => logarithm::log(first),
        Function::Sin => trigonometry::sin(first),
        Function::Cos => trigonometry::cos(first),
        Function::Tan => trigonometry::tan(first),
        Function::Tanh => exponential::tanh(first),
        Function::Atan2 => trigonometry::atan2(first, tape.argument(1)),
        Function::Pow => exponential::pow(first, tape.argument(1)),
    };
    result.replay(emit, arguments)
}
