//! [`Real`], over which physics is written once, for tracing and for plain `f64` alike.

use std::fmt::Debug;
use std::iter::Sum;
use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, DivAssign, Mul, MulAssign, Neg, Not, Sub, SubAssign};
use std::sync::Arc;

use crate::tree::{Node, Storage};
use crate::{Expr, Function, Mask, Op, Type, Value, expr, trace};

/// Lets a supertrait of [`Real`] put a bound on `f64`, so that `2.0 * x` needs no `where` clause in users' code.
mod bounds {
    use super::{Add, Div, Mul, Sub};

    pub trait Implies<T> {
        type Is;
    }
    impl<S, T> Implies<T> for S {
        type Is = T;
    }
    pub trait Is<T>: Implies<T, Is = T> {}
    impl<S, T> Is<T> for S {}

    pub trait Arith<T, R>: Add<T, Output = R> + Sub<T, Output = R> + Mul<T, Output = R> + Div<T, Output = R> {}
    impl<S, T, R> Arith<T, R> for S where
        S: Add<T, Output = R> + Sub<T, Output = R> + Mul<T, Output = R> + Div<T, Output = R>
    {
    }
}
use bounds::{Arith, Is};

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($other:ident)?) = $via:ident($what:expr);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name(self $(, $other: impl Into<Self>)?) -> Self {
            Self::$via($what, &[self $(, $other.into())?])
        }
    )*};
}

/// A real number: an [`Expr`] while tracing, or an `f64`.
///
/// ```
/// use patchflux_dsl::{Condition, Real};
///
/// fn velocity<R: Real>(depth: R, discharge: R) -> R {
///     depth.gt(1e-8).select(discharge / depth, 0.0)
/// }
/// assert_eq!(velocity(2.0, 3.0), 1.5);
/// assert_eq!(velocity(0.0, 3.0), 0.0);
/// ```
pub trait Real:
    Copy
    + Debug
    + 'static
    + From<f64>
    + Neg<Output = Self>
    + Arith<Self, Self>
    + Arith<f64, Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + Sum
    + Is<f64, Is: Arith<Self, Self> + Arith<f64, f64>>
{
    /// What comparisons give.
    type Mask: Condition<Self>;

    #[doc(hidden)]
    fn operate(op: Op, arguments: &[Self]) -> Self;
    #[doc(hidden)]
    fn call(function: Function, arguments: &[Self]) -> Self;
    #[doc(hidden)]
    fn compare(op: Op, a: Self, b: Self) -> Self::Mask;
    #[doc(hidden)]
    fn parameter(parameter: &Param) -> Self;
    #[doc(hidden)]
    fn marked(self, _storage: Storage) -> Self {
        self
    }

    /// The same value, computed once and kept for the cells that need it, whatever the cost model would choose.
    ///
    /// ```
    /// use patchflux_dsl::{Program, Real, tree::Storage};
    ///
    /// let program = Program::trace::<1>("roots", |p| {
    ///     let u = p.input("u").here();
    ///     let (root, double) = (u.sqrt().stored(), (2.0 * u).recomputed());
    ///     p.output("next", root.at(0, 1) - root + double.at(0, 1));
    /// })?;
    /// let marks: Vec<_> = program.tree.ids().filter_map(|node| program.tree.storage(node)).collect();
    /// assert!(marks.contains(&Storage::Stored) && marks.contains(&Storage::Recomputed));
    /// # Ok::<(), patchflux_dsl::Error>(())
    /// ```
    #[track_caller]
    fn stored(self) -> Self {
        self.marked(Storage::Stored)
    }

    /// The same value, computed again by each cell that needs it, whatever the cost model would choose.
    #[track_caller]
    fn recomputed(self) -> Self {
        self.marked(Storage::Recomputed)
    }

    operations! {
        /// The absolute value.
        abs() = operate(Op::Abs);
        /// The square root.
        sqrt() = operate(Op::Sqrt);
        /// The largest whole number not above this one.
        floor() = operate(Op::Floor);
        /// The smaller of the two, and NaN if either is.
        min(other) = operate(Op::Min);
        /// The larger of the two, and NaN if either is.
        max(other) = operate(Op::Max);
        /// `e` to this power.
        exp() = call(Function::Exp);
        /// The natural logarithm.
        ln() = call(Function::Log);
        /// The sine.
        sin() = call(Function::Sin);
        /// The cosine.
        cos() = call(Function::Cos);
        /// The tangent.
        tan() = call(Function::Tan);
        /// The hyperbolic tangent.
        tanh() = call(Function::Tanh);
        /// The angle of the point `(x, self)`.
        atan2(x) = call(Function::Atan2);
        /// This number to a real power.
        powf(exponent) = call(Function::Pow);
    }

    /// `self * factor + addend`, rounded once. The compiler forms most of these itself, but not from two products.
    #[track_caller]
    fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
        Self::operate(Op::Fma, &[self, factor.into(), addend.into()])
    }

    /// This number to a whole power, by multiplication.
    ///
    /// ```
    /// use patchflux_dsl::Real;
    ///
    /// fn polar<R: Real>(x: R, y: R) -> [R; 2] {
    ///     [x.mul_add(x, y.powi(2)).sqrt(), y.atan2(x)]
    /// }
    /// assert_eq!(polar(0.0, 2.0), [2.0, std::f64::consts::FRAC_PI_2]);
    /// ```
    #[track_caller]
    fn powi(self, exponent: i32) -> Self {
        let count = exponent.unsigned_abs();
        let Some(top) = count.checked_ilog2() else { return Self::from(1.0) };
        let mut power = self;
        for bit in (0..top).rev() {
            power *= power;
            if count >> bit & 1 == 1 {
                power *= self;
            }
        }
        if exponent < 0 { Self::from(1.0) / power } else { power }
    }

    /// 1 above zero and -1 below. Zero and NaN stay as they are.
    ///
    /// ```
    /// use patchflux_dsl::Real;
    ///
    /// assert_eq!([-3.0, 0.0, 0.5].map(Real::sign), [-1.0, 0.0, 1.0]);
    /// ```
    #[track_caller]
    fn sign(self) -> Self {
        self.gt(0.0).select(1.0, self.lt(0.0).select(-1.0, self))
    }

    /// `self < other`
    ///
    /// ```
    /// use patchflux_dsl::Real;
    ///
    /// fn comparisons<R: Real>(a: R, b: R) -> [R::Mask; 6] {
    ///     [a.lt(b), a.le(b), a.gt(b), a.ge(b), a.equals(b), a.differs(b)]
    /// }
    /// assert_eq!(comparisons(1.0, 2.0), [true, true, false, false, false, true]);
    /// ```
    #[track_caller]
    fn lt(self, other: impl Into<Self>) -> Self::Mask {
        Self::compare(Op::Lt, self, other.into())
    }

    /// `self <= other`
    #[track_caller]
    fn le(self, other: impl Into<Self>) -> Self::Mask {
        Self::compare(Op::Le, self, other.into())
    }

    /// `self > other`
    #[track_caller]
    fn gt(self, other: impl Into<Self>) -> Self::Mask {
        Self::compare(Op::Lt, other.into(), self)
    }

    /// `self >= other`
    #[track_caller]
    fn ge(self, other: impl Into<Self>) -> Self::Mask {
        Self::compare(Op::Le, other.into(), self)
    }

    /// `self == other`
    #[track_caller]
    fn equals(self, other: impl Into<Self>) -> Self::Mask {
        Self::compare(Op::Eq, self, other.into())
    }

    /// `self != other`
    #[track_caller]
    fn differs(self, other: impl Into<Self>) -> Self::Mask {
        Self::compare(Op::Ne, self, other.into())
    }
}

/// The result of comparing two [`Real`]s: a [`Mask`] while tracing, or a `bool`.
///
/// ```
/// use patchflux_dsl::{Condition, Real};
///
/// fn minmod<R: Real>(a: R, b: R) -> R {
///     (a.gt(0.0) & b.gt(0.0)).select(a.min(b), (a.lt(0.0) & b.lt(0.0)).select(a.max(b), 0.0))
/// }
/// assert_eq!([minmod(1.0, 2.0), minmod(-1.0, 2.0)], [1.0, 0.0]);
/// ```
pub trait Condition<R>: Copy + From<bool> + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    /// `yes` where this holds, and `no` elsewhere. Both are evaluated, but a NaN in the other one does no harm.
    fn select(self, yes: impl Into<R>, no: impl Into<R>) -> R;
}

fn on_host(op: Op, arguments: &[f64]) -> Value {
    let arguments: Vec<Value> = arguments.iter().map(|&number| Value::new(Type::F64, number)).collect();
    op.apply(&arguments).expect("`Real` applies only operations on reals")
}

impl Real for f64 {
    type Mask = bool;

    fn operate(op: Op, arguments: &[Self]) -> Self {
        on_host(op, arguments).to_f64()
    }

    fn call(function: Function, arguments: &[Self]) -> Self {
        function.apply(arguments[0], arguments[arguments.len() - 1])
    }

    fn compare(op: Op, a: Self, b: Self) -> bool {
        on_host(op, &[a, b]).bits != 0
    }

    fn parameter(parameter: &Param) -> Self {
        parameter.value
    }
}

impl Condition<f64> for bool {
    fn select(self, yes: impl Into<f64>, no: impl Into<f64>) -> f64 {
        if self { yes.into() } else { no.into() }
    }
}

impl Real for Expr {
    type Mask = Mask;

    #[track_caller]
    fn operate(op: Op, arguments: &[Self]) -> Self {
        Self(expr::apply(op, &arguments.iter().map(|argument| argument.0).collect::<Vec<_>>()))
    }

    #[track_caller]
    fn call(function: Function, arguments: &[Self]) -> Self {
        let handles: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
        Self(trace::record(&handles, |arguments| Node::Call(function, arguments)))
    }

    #[track_caller]
    fn compare(op: Op, a: Self, b: Self) -> Mask {
        Mask(expr::apply(op, &[a.0, b.0]))
    }

    #[track_caller]
    fn parameter(parameter: &Param) -> Self {
        trace::scalar(&parameter.name, Some(parameter.value))
    }

    #[track_caller]
    fn marked(self, storage: Storage) -> Self {
        trace::mark(self.0, storage);
        self
    }
}

impl Condition<Expr> for Mask {
    #[track_caller]
    fn select(self, yes: impl Into<Expr>, no: impl Into<Expr>) -> Expr {
        Expr(expr::apply(Op::Select, &[self.0, yes.into().0, no.into().0]))
    }
}

/// A named number that generated code takes at run time, so that a new value compiles nothing.
///
/// ```
/// use patchflux_dsl::{Expr, Param, Program};
///
/// let gravity = Param::new("gravity", 9.81);
/// assert_eq!(gravity.get::<f64>(), 9.81);
/// let weight = Program::trace::<1>("weight", |p| p.output("weight", p.input("mass") * gravity.get::<Expr>()))?;
/// assert!(weight.reads_scalar("gravity"));
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Param {
    name: Arc<str>,
    value: f64,
}

impl Param {
    /// Within one program, a name stands for one value.
    pub fn new(name: &str, value: f64) -> Self {
        Self { name: name.into(), value }
    }

    /// The parameter as a traced scalar, or as its plain value.
    #[track_caller]
    pub fn get<R: Real>(&self) -> R {
        R::parameter(self)
    }
}
