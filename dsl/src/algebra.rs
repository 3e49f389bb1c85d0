//! Looking into an expression while it is traced, so that a scheme can use its shape.

use crate::tree::Node;
use crate::{Expr, Op, reject, trace};

/// The solution, in each cell, of a small linear system with these `rows` and this `right`-hand side.
///
/// It is a library node, whose standard expansion eliminates with partial pivoting. A singular matrix gives no
/// finite solution.
///
/// ```
/// use patchflux_dsl::{Expr, Offset, Program, Sampler, solve};
///
/// let program = Program::trace::<1>("solve", |p| {
///     let row = |entries: [f64; 2]| entries.map(Expr::from).to_vec();
///     p.output("second", solve(&[row([0.0, 2.0]), row([1.0, 1.0])], &row([6.0, 4.0]))[1]);
/// })?;
/// assert_eq!(Sampler::new(program).sample(&[Offset::ZERO], |_| None, |_, _, _| 0.0), [[3.0]]);
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[track_caller]
pub fn solve(rows: &[Vec<Expr>], right: &[Expr]) -> Vec<Expr> {
    if rows.len() != right.len() || rows.iter().any(|row| row.len() != right.len()) {
        return vec![reject(format!("{0} unknowns need {0} rows of {0} entries", right.len())); right.len()];
    }
    let entries: Vec<_> = rows.iter().flatten().chain(right).map(|entry| entry.0).collect();
    (0..right.len()).map(|unknown| Expr(trace::record(&entries, |entries| Node::Solve(unknown, entries)))).collect()
}

/// `coefficient * factor + rest`
///
/// ```
/// patchflux_dsl::Program::trace::<1>("split", |p| {
///     let [a, u, b] = ["a", "u", "b"].map(|name| p.input(name).here());
///     let split = (a * u + b).split(u).unwrap();
///     assert!(split.coefficient.unwrap().is(a) && split.rest.unwrap().is(b));
///     assert!((a * u + b).is_spoilt_by(u) && !(a / u).is_spoilt_by(u));
/// })?;
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// What multiplies the factor, unless that is 1. It may depend on the factor too.
    pub coefficient: Option<Expr>,
    /// What is added, if anything is.
    pub rest: Option<Expr>,
}

impl Expr {
    /// Whether the two were built by the same operations, and so are one node.
    pub fn is(self, other: Self) -> bool {
        self.0 == other.0
    }

    /// Whether this is the literal 0.
    ///
    /// ```
    /// patchflux_dsl::Program::trace::<1>("absent", |p| {
    ///     let (u, nothing) = (p.input("u").here(), 0.0.into());
    ///     assert!(u.plus(nothing).is(u) && u.minus(nothing).is(u) && u.times(nothing).is_zero());
    ///     assert!(!(u * nothing).is_zero());
    /// })?;
    /// # Ok::<(), patchflux_dsl::Error>(())
    /// ```
    pub fn is_zero(self) -> bool {
        trace::literal(self.0) == Some(0.0)
    }

    /// `self + other`, with no operation if either is the literal 0.
    #[track_caller]
    pub fn plus(self, other: Self) -> Self {
        match (self.is_zero(), other.is_zero()) {
            (_, true) => self,
            (true, _) => other,
            _ => self + other,
        }
    }

    /// `self - other`, with no subtraction if either is the literal 0.
    #[track_caller]
    pub fn minus(self, other: Self) -> Self {
        match (self.is_zero(), other.is_zero()) {
            (_, true) => self,
            (true, _) => -other,
            _ => self - other,
        }
    }

    /// `self * other`, where the literal 0 stands for an absent term: the product is 0 even if the other is NaN.
    #[track_caller]
    pub fn times(self, other: Self) -> Self {
        match (trace::literal(self.0), trace::literal(other.0)) {
            (Some(0.0), _) | (_, Some(1.0)) => self,
            (_, Some(0.0)) | (Some(1.0), _) => other,
            _ => self * other,
        }
    }

    /// Whether this value is sure not to be finite if `other` is not: a few sums, products or numerators lead there.
    pub fn is_spoilt_by(self, other: Self) -> bool {
        self.is_spoilt_within(other, 8)
    }

    fn is_spoilt_within(self, other: Self, depth: usize) -> bool {
        let from = |operand: trace::Handle| Self(operand).is_spoilt_within(other, depth - 1);
        self.is(other)
            || match trace::binary_operation(self.0).filter(|_| depth > 0) {
                Some((Op::Add | Op::Sub | Op::Mul, [a, b])) => from(a) || from(b),
                Some((Op::Div, [numerator, _])) => from(numerator),
                _ => false,
            }
    }

    /// The same value, up to rounding, with `factor` taken out, if that stands within three sums, products or
    /// numerators of the top. The nearest place is taken.
    #[track_caller]
    pub fn split(self, factor: Self) -> Option<Split> {
        (0..=3).find_map(|depth| self.split_within(factor, depth))
    }

    fn split_within(self, factor: Self, depth: usize) -> Option<Split> {
        if self.is(factor) {
            return Some(Split { coefficient: None, rest: None });
        }
        let (op, [a, b]) = trace::binary_operation(self.0).filter(|_| depth > 0)?;
        let swapped = matches!(op, Op::Add | Op::Mul).then_some([b, a]);
        [[a, b]].into_iter().chain(swapped).map(|sides| sides.map(Expr)).find_map(|[inner, other]| {
            let Split { coefficient, rest } = inner.split_within(factor, depth - 1)?;
            let (coefficient, rest) = match op {
                Op::Add => (coefficient, Some(rest.map_or(other, |rest| rest + other))),
                Op::Sub => (coefficient, Some(rest.map_or_else(|| -other, |rest| rest - other))),
                Op::Mul => (Some(coefficient.map_or(other, |c| c * other)), rest.map(|rest| rest * other)),
                Op::Div => (Some(coefficient.unwrap_or_else(|| 1.0.into()) / other), rest.map(|rest| rest / other)),
                _ => return None,
            };
            Some(Split { coefficient, rest })
        })
    }
}
