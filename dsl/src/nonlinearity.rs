//! Where a traced value stops being linear in some [`Variables`], which is where its narrow features lie.

use rustc_hash::FxHashMap;

use crate::trace::{self, Handle};
use crate::tree::{Node, NodeId};
use crate::{Expr, Op, Variables};

/// An operation that is not linear in the variables.
struct Nonlinear {
    /// It is `None` for a transcendental function.
    op: Option<Op>,
    /// Each argument, and whether it is linear in the variables, if it depends on them.
    arguments: Vec<(Expr, Option<bool>)>,
}

fn distinct(values: impl Iterator<Item = Expr>) -> Vec<Expr> {
    let mut found: Vec<Expr> = Vec::new();
    for value in values {
        if !found.iter().any(|known| known.is(value)) {
            found.push(value);
        }
    }
    found
}

impl Variables {
    fn nonlinear_operations(&self, values: &[Expr]) -> Vec<Nonlinear> {
        let handles = |values: &[Expr]| values.iter().map(|value| value.0).collect::<Vec<Handle>>();
        let mut is_linear: FxHashMap<NodeId, bool> = self.values().iter().map(|own| (own.0.node(), true)).collect();
        let mut found = Vec::new();
        for (handle, node, _) in trace::between(&handles(self.values()), &handles(values)) {
            let arguments: Vec<_> =
                node.arguments().iter().map(|id| (Expr(handle.to(*id)), is_linear.get(id).copied())).collect();
            let varying: Vec<usize> = (0..arguments.len()).filter(|&place| arguments[place].1.is_some()).collect();
            let op = if let Node::Op(op, _) = node { Some(op) } else { None };
            let keeps_linear = match (op, &varying[..]) {
                (_, []) => continue,
                (Some(Op::Neg | Op::Add | Op::Sub), _) | (Some(Op::Mul), [_]) | (Some(Op::Div), [0]) => true,
                (Some(Op::Select), [first, ..]) => *first > 0,
                _ => false,
            };
            is_linear.insert(handle.node(), keeps_linear && arguments.iter().all(|(_, own)| *own != Some(false)));
            found.extend((!keeps_linear).then_some(Nonlinear { op, arguments }));
        }
        found
    }

    /// The values that are linear in the variables and that `value` takes a nonlinear function of. For a comparison,
    /// `min` or `max`, that is the difference of the two sides.
    ///
    /// ```
    /// use patchflux_dsl::{Program, Real, with_variables};
    ///
    /// let program = Program::trace::<1>("peak", |p| {
    ///     let arguments = with_variables(&[5.0.into()], |x| {
    ///         let peak = (-(x.values()[0] - 3.0).abs()).exp();
    ///         assert!(x.linear_divisors(peak).is_empty() && !x.may_jump(&[peak]));
    ///         x.nonlinear_arguments(peak)
    ///     });
    ///     assert_eq!(arguments.len(), 1);
    ///     p.output("distance", arguments[0]);
    /// })?;
    /// assert_eq!(program.roots().next().and_then(|root| program.evaluate(root, |_| None)), Some(2.0));
    /// # Ok::<(), patchflux_dsl::Error>(())
    /// ```
    pub fn nonlinear_arguments(&self, value: Expr) -> Vec<Expr> {
        let linear = |Nonlinear { op, arguments }: Nonlinear| match (op, &arguments[..]) {
            (Some(Op::Lt | Op::Le | Op::Min | Op::Max), &[(a, None | Some(true)), (b, None | Some(true))]) => {
                vec![a - b]
            }
            _ => arguments.into_iter().filter(|(_, own)| *own == Some(true)).map(|(value, _)| value).collect(),
        };
        distinct(self.nonlinear_operations(&[value]).into_iter().flat_map(linear))
    }

    /// Those of the [`Variables::nonlinear_arguments`] that `value` divides by.
    pub fn linear_divisors(&self, value: Expr) -> Vec<Expr> {
        let divisor = |Nonlinear { op, arguments }: Nonlinear| match (op, &arguments[..]) {
            (Some(Op::Div), &[_, (divisor, Some(true))]) => Some(divisor),
            _ => None,
        };
        distinct(self.nonlinear_operations(&[value]).into_iter().filter_map(divisor))
    }

    /// Whether any of `values` compares or rounds what depends on the variables. [`Variables::nonlinear_arguments`] has
    /// an example.
    pub fn may_jump(&self, values: &[Expr]) -> bool {
        self.nonlinear_operations(values).iter().any(|own| matches!(own.op, Some(Op::Lt | Op::Le | Op::Floor)))
    }
}
