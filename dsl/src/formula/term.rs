//! The operators and functions of formulas, each with the DSL operation that it stands for.

use crate::{Expr, Mask, Real};

/// One step of a formula in postfix order.
#[derive(Clone, Debug)]
pub enum Term {
    Number(f64),
    /// A name and its shift, which is empty if none is written.
    Name(String, Vec<i32>),
    Negate,
    Arithmetic(Arithmetic),
    /// A power whose exponent is a plain number.
    Power(f64),
    Compare(&'static str, Comparison),
    And,
    Or,
    /// `before_sign` marks `not -a`, which could also subtract from a variable called `not`.
    Not {
        before_sign: bool,
    },
    Call(&'static str, Function),
}

impl Term {
    pub fn operand_count(&self) -> usize {
        match self {
            Self::Number(_) | Self::Name(..) => 0,
            Self::Negate | Self::Power(_) | Self::Not { .. } => 1,
            Self::Arithmetic(_) | Self::Compare(..) | Self::And | Self::Or => 2,
            Self::Call(_, function) => function.parameters().len(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

impl Arithmetic {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Power => "^",
        }
    }

    pub fn apply<R: Real>(self, a: R, b: R) -> R {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => a.powf(b),
        }
    }
}

/// `base` to a power that is known while tracing, by the cheapest operation that gives it.
pub fn power<R: Real>(base: R, exponent: f64) -> R {
    match whole(exponent) {
        Some(exponent) => base.powi(exponent),
        None if exponent == 0.5 => base.sqrt(),
        None => base.powf(exponent),
    }
}

pub fn whole(number: f64) -> Option<i32> {
    Some(number as i32).filter(|&whole| f64::from(whole) == number)
}

pub type Comparison = fn(Expr, Expr) -> Mask;

pub const COMPARISONS: [(&str, Comparison); 6] =
    [("<", Real::lt), ("<=", Real::le), (">", Real::gt), (">=", Real::ge), ("==", Real::equals), ("!=", Real::differs)];

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Unary(fn(Expr) -> Expr),
    Binary(fn(Expr, Expr) -> Expr),
    If,
    /// One of [`DERIVATIVES`].
    Derivative,
}

impl Function {
    /// Stand-ins for the arguments, to show in a message.
    pub fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Unary(_) | Self::Derivative => &["a"],
            Self::Binary(_) => &["a", "b"],
            Self::If => &["condition", "a", "b"],
        }
    }
}

pub const FUNCTIONS: [(&str, Function); 14] = [
    ("if", Function::If),
    ("abs", Function::Unary(Real::abs)),
    ("sqrt", Function::Unary(Real::sqrt)),
    ("exp", Function::Unary(Real::exp)),
    ("log", Function::Unary(Real::ln)),
    ("sin", Function::Unary(Real::sin)),
    ("cos", Function::Unary(Real::cos)),
    ("tan", Function::Unary(Real::tan)),
    ("tanh", Function::Unary(Real::tanh)),
    ("atan2", Function::Binary(Real::atan2)),
    ("min", Function::Binary(Real::min)),
    ("max", Function::Binary(Real::max)),
    ("floor", Function::Unary(Real::floor)),
    ("sign", Function::Unary(Real::sign)),
];

/// Functions whose meaning depends on what a formula is for.
pub const DERIVATIVES: [&str; 13] =
    ["d", "dx", "dy", "dz", "dxx", "dyy", "dzz", "dx_up", "dy_up", "dz_up", "dx_down", "dy_down", "dz_down"];

/// Functions that users look for, and how to write them. Several are one letter from a different function.
pub const MISSING_FUNCTIONS: [(&str, &str); 11] = [
    ("ln", "log(a)"),
    ("log10", "log(a)/log(10)"),
    ("log2", "log(a)/log(2)"),
    ("pow", "a^b"),
    ("atan", "atan2(a, 1)"),
    ("asin", "atan2(a, sqrt(1 - a^2))"),
    ("acos", "atan2(sqrt(1 - a^2), a)"),
    ("sinh", "(exp(a) - exp(-a))/2"),
    ("cosh", "(exp(a) + exp(-a))/2"),
    ("ceil", "-floor(-a)"),
    ("mod", "a - b*floor(a/b)"),
];
