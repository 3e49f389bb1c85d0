//! The three kinds of traced value, and the operators that build the tree from them.

use std::iter::Sum;
use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, DivAssign, Mul, MulAssign, Neg, Not, Sub, SubAssign};

use crate::trace::{self, Handle};
use crate::tree::Node;
use crate::{Field, Op, Type, Value};

/// A real number in each cell. Its functions come from [`Real`](crate::Real).
///
/// It has no `<` or `==`, because its value is unknown while tracing: compare with `lt` or `gt`, and `select`.
///
/// ```
/// use patchflux_dsl::{Expr, Program, Real};
///
/// let program = Program::trace::<2>("steepness", |p| {
///     let u: Expr = p.input("u").here();
///     let rise = u.at(0, 1) - u;
///     // Any expression can be shifted, not only a field.
///     p.output("steepness", rise.abs().max(rise.shifted(&[1, -1]).abs()));
/// })?;
/// assert_eq!(program.ghost_width(), [2, 1, 0]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Expr(pub(crate) Handle);

/// A truth value in each cell. It is no number: see [`Condition::select`](crate::Condition::select).
///
/// ```
/// use patchflux_dsl::{Condition, Mask, Offset, Program, Real, Sampler};
///
/// let program = Program::trace::<1>("band", |p| {
///     let u = p.input("u").here();
///     let is_inside: Mask = u.gt(0.0) & !u.gt(1.0);
///     p.output("kept", is_inside.select(u, 0.0));
/// })?;
/// let kept = Sampler::new(program).sample(&[Offset::ZERO; 3], |_| None, |_, _, cell| [-1.0, 0.5, 2.0][cell]);
/// assert_eq!(kept.concat(), [0.0, 0.5, 0.0]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Mask(pub(crate) Handle);

/// A 32-bit integer in each cell. Its arithmetic wraps.
///
/// ```
/// use patchflux_dsl::{Condition, Int, Offset, Program, Sampler};
///
/// let program = Program::trace::<1>("pairs", |p| {
///     let cell: Int = p.index(0);
///     let pair = (0.5 * cell.to_real()).to_int();
///     let is_chosen = cell.gt(0) & cell.lt(5) & (pair * 2).equals(cell);
///     p.output("pair", is_chosen.select(pair.to_real(), -1.0));
/// })?;
/// let cells = [0, 2, 3, 4].map(|cell| Offset::along(0, cell));
/// assert_eq!(Sampler::new(program).sample(&cells, |_| None, |_, _, _| 0.0).concat(), [-1.0, 1.0, -1.0, 2.0]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Int(pub(crate) Handle);

#[track_caller]
pub(crate) fn apply(op: Op, arguments: &[Handle]) -> Handle {
    trace::record(arguments, |arguments| Node::Op(op, arguments))
}

macro_rules! traced {
    ($($kind:ident from $host:ty as $ty:ident;)*) => {$(
        impl $kind {
            /// The value `cells` away along `axis`.
            #[track_caller]
            pub fn at(self, axis: usize, cells: i32) -> Self {
                Self(trace::shift(self.0, axis, cells))
            }

            /// The value at `offset`, x first. [`Field::shifted`] checks the length at compile time.
            #[track_caller]
            pub fn shifted(mut self, offset: &[i32]) -> Self {
                for (axis, &cells) in offset.iter().enumerate() {
                    self = self.at(axis, cells);
                }
                self
            }
        }

        impl From<$host> for $kind {
            #[track_caller]
            fn from(literal: $host) -> Self {
                Self(trace::record(&[], |_| Node::Literal(Value::new(Type::$ty, f64::from(literal)))))
            }
        }
    )*};
}

traced! {
    Expr from f64 as F64;
    Int from i32 as I32;
    Mask from bool as Bool;
}

impl Expr {
    /// The whole part. NaN, and a value that does not fit, give `i32::MIN`.
    #[track_caller]
    pub fn to_int(self) -> Int {
        Int(apply(Op::Cast(Type::I32), &[self.0]))
    }

    /// The same value, where the run's own precision is enough. A run in `f32` works out formulas of positions and
    /// times in `f64`, but not for the sake of this value, nor what follows from it. That is faster.
    ///
    /// ```
    /// use patchflux_dsl::Program;
    ///
    /// let program = Program::trace::<1>("third", |p| p.output("v", (p.scalar("t") / 3.0).rounded()))?;
    /// assert_eq!(program.evaluate(program.roots().next().unwrap(), |_| Some(1.0)), Some(1.0 / 3.0));
    /// # Ok::<(), patchflux_dsl::Error>(())
    /// ```
    #[track_caller]
    pub fn rounded(self) -> Self {
        Self(apply(Op::Cast(Type::F64), &[self.0]))
    }
}

impl Int {
    /// The nearest real number.
    #[track_caller]
    pub fn to_real(self) -> Expr {
        Expr(apply(Op::Cast(Type::F64), &[self.0]))
    }

    /// `self < other`
    #[track_caller]
    pub fn lt(self, other: impl Into<Int>) -> Mask {
        Mask(apply(Op::Lt, &[self.0, other.into().0]))
    }

    /// `self > other`
    #[track_caller]
    pub fn gt(self, other: impl Into<Int>) -> Mask {
        other.into().lt(self)
    }

    /// `self == other`
    #[track_caller]
    pub fn equals(self, other: impl Into<Int>) -> Mask {
        Mask(apply(Op::Eq, &[self.0, other.into().0]))
    }
}

macro_rules! binary {
    ($kind:ident: $($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Into<$kind>> $trait<T> for $kind {
            type Output = Self;
            #[track_caller]
            fn $method(self, other: T) -> Self {
                Self(apply(Op::$op, &[self.0, other.into().0]))
            }
        }
    )*};
}

binary!(Expr: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);
binary!(Int: Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or);
binary!(Mask: BitAnd bitand And, BitOr bitor Or);

macro_rules! mixed {
    ($($trait:ident $method:ident $assign_trait:ident $assign:ident),*) => {$(
        impl<T: Into<Expr>> $assign_trait<T> for Expr {
            #[track_caller]
            fn $assign(&mut self, other: T) {
                *self = self.$method(other);
            }
        }

        impl $trait<Expr> for f64 {
            type Output = Expr;
            #[track_caller]
            fn $method(self, other: Expr) -> Expr {
                Expr::from(self).$method(other)
            }
        }

        impl<const D: usize> $trait<Field<D>> for f64 {
            type Output = Expr;
            #[track_caller]
            fn $method(self, other: Field<D>) -> Expr {
                Expr::from(self).$method(other)
            }
        }

        impl<const D: usize, T: Into<Expr>> $trait<T> for Field<D> {
            type Output = Expr;
            #[track_caller]
            fn $method(self, other: T) -> Expr {
                self.here().$method(other)
            }
        }
    )*};
}

mixed!(
    Add add AddAssign add_assign,
    Sub sub SubAssign sub_assign,
    Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign
);

impl Neg for Expr {
    type Output = Self;
    #[track_caller]
    fn neg(self) -> Self {
        Self(apply(Op::Neg, &[self.0]))
    }
}

impl Neg for Int {
    type Output = Self;
    #[track_caller]
    fn neg(self) -> Self {
        Self(apply(Op::Neg, &[self.0]))
    }
}

impl<const D: usize> Neg for Field<D> {
    type Output = Expr;
    #[track_caller]
    fn neg(self) -> Expr {
        -self.here()
    }
}

impl Not for Mask {
    type Output = Self;
    #[track_caller]
    fn not(self) -> Self {
        Self(apply(Op::Not, &[self.0]))
    }
}

/// Adds from left to right, without a leading zero.
impl Sum for Expr {
    #[track_caller]
    fn sum<I: Iterator<Item = Self>>(mut terms: I) -> Self {
        let Some(mut total) = terms.next() else { return Self::from(0.0) };
        for term in terms {
            total += term;
        }
        total
    }
}
