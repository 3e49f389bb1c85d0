//! Exact derivatives of traced values, taken from their tree.

use rustc_hash::FxHashMap;

use crate::trace::{self, Handle};
use crate::tree::{Node, NodeId};
use crate::{Condition, Expr, Function, Op, Real, located, solve};

/// Stand-ins for some values, by which anything that is made of them can be differentiated.
///
/// ```
/// use patchflux_dsl::{Program, with_variables};
///
/// // A rectangle of 2 by 5, whose sides grow at the rates 1 and 10.
/// let program = Program::trace::<1>("area", |p| {
///     let growth = with_variables(&[2.0.into(), 5.0.into()], |sides| {
///         sides.along(&[sides.values()[0] * sides.values()[1]], &[1.0.into(), 10.0.into()])
///     });
///     p.output("growth", growth[0]);
/// })?;
/// assert_eq!(program.roots().next().and_then(|root| program.evaluate(root, |_| None)), Some(25.0));
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
pub struct Variables(Vec<Expr>);

/// What `body` makes of [`Variables`] that have the values `at`. Only its results may be used afterwards.
///
/// ```
/// use patchflux_dsl::{Program, Real, with_variables};
///
/// let program = Program::trace::<1>("slope", |p| {
///     let slopes = with_variables(&[3.0.into()], |x| x.partial(&[x.values()[0].powi(2)], 0));
///     p.output("slope", slopes[0]);
/// })?;
/// assert_eq!(program.roots().next().and_then(|root| program.evaluate(root, |_| None)), Some(6.0));
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[track_caller]
pub fn with_variables(at: &[Expr], body: impl FnOnce(&Variables) -> Vec<Expr>) -> Vec<Expr> {
    // Equal expressions are one node, so a stand-in must differ from every other value, even from an equal variable.
    let variables = Variables(at.iter().map(|&value| value + Expr(trace::unique())).collect());
    let results = body(&variables);
    variables.carry(
        &results,
        at,
        |old, node, image| trace::copy(old.0, node.with_arguments(|id| image(id).map_or(id, |new| new.0.node()))),
        |unchanged| unchanged,
    )
}

impl Variables {
    /// The variables, in order.
    pub fn values(&self) -> &[Expr] {
        &self.0
    }

    /// The derivatives of `values` by one variable. One that [`Expr::is_zero`] is so everywhere.
    pub fn partial(&self, values: &[Expr], variable: usize) -> Vec<Expr> {
        self.along(values, &(0..self.0.len()).map(|other| f64::from(other == variable).into()).collect::<Vec<_>>())
    }

    /// How fast `values` change while the variables change at `rates`. A shift moves those rates too.
    pub fn along(&self, values: &[Expr], rates: &[Expr]) -> Vec<Expr> {
        let zero = Expr::from(0.0);
        let rule = |old: Expr, node: &Node, image: &dyn Fn(NodeId) -> Option<Expr>| {
            let (arguments, rates): (Vec<_>, Vec<_>) =
                node.arguments().iter().map(|&id| (Expr(old.0.to(id)), image(id).unwrap_or(zero))).unzip();
            if rates.iter().all(|rate| rate.is_zero()) { zero } else { chain_rule(old, node, &arguments, &rates) }.0
        };
        self.carry(values, rates, rule, |_| zero)
    }

    /// The images of `values`, if the variables have `images` and `step` makes a node's from its arguments'.
    fn carry(
        &self,
        values: &[Expr],
        images: &[Expr],
        step: impl Fn(Expr, &Node, &dyn Fn(NodeId) -> Option<Expr>) -> Handle,
        independent: impl Fn(Expr) -> Expr,
    ) -> Vec<Expr> {
        let mut known: FxHashMap<NodeId, Expr> =
            self.0.iter().map(|variable| variable.0.node()).zip(images.iter().copied()).collect();
        let handles = |values: &[Expr]| values.iter().map(|value| value.0).collect::<Vec<_>>();
        for (handle, node, source) in trace::between(&handles(&self.0), &handles(values)) {
            if node.arguments().iter().any(|id| known.contains_key(id)) {
                let image = located(source, || step(Expr(handle), &node, &|id| known.get(&id).copied()));
                known.insert(handle.node(), Expr(image));
            }
        }
        values.iter().map(|&value| known.get(&value.0.node()).copied().unwrap_or_else(|| independent(value))).collect()
    }
}

/// The rate of change of `value`, which is `node` of `arguments` that change at `rates`.
fn chain_rule(value: Expr, node: &Node, arguments: &[Expr], rates: &[Expr]) -> Expr {
    let (a, da) = (arguments[0], rates[0]);
    let (b, db) = (arguments[1.min(rates.len() - 1)], rates[1.min(rates.len() - 1)]);
    let product = || da.times(b).plus(a.times(db));
    match *node {
        Node::Shift(_, offset) => {
            (0..3).filter(|&axis| offset[axis] != 0).fold(da, |da, axis| da.at(axis, offset[axis]))
        }
        Node::Op(op, _) => match op {
            Op::Neg => -da,
            Op::Abs => da.times(a.sign()),
            Op::Sqrt => da.times(0.5 / value),
            Op::Add => da.plus(db),
            Op::Sub => da.minus(db),
            Op::Mul => product(),
            Op::Div => da.minus(value.times(db)) / b,
            Op::Fma => product().plus(rates[2]),
            Op::Min => a.lt(b).select(da, db),
            Op::Max => a.gt(b).select(da, db),
            Op::Select => crate::Mask(a.0).select(db, rates[2]),
            // Masks, whole numbers and `floor` are constant but for jumps. Only passes make the other operations.
            _ => 0.0.into(),
        },
        Node::Call(function, _) => match function {
            Function::Exp => da.times(value),
            Function::Log => da / a,
            Function::Sin => da.times(a.cos()),
            Function::Cos => -da.times(a.sin()),
            Function::Tan => da.times(1.0 + value * value),
            Function::Tanh => da.times(1.0 - value * value),
            Function::Atan2 => da.times(b).minus(a.times(db)) / (a * a + b * b),
            Function::Pow => da.times(b * a.powf(b - 1.0)).plus(db.times(value * a.ln())),
        },
        Node::Solve(unknown, _) => {
            let size = arguments.len().isqrt();
            let rows = |entries: &[Expr]| entries.chunks(size).take(size).map(Vec::from).collect::<Vec<_>>();
            let solution = solve(&rows(arguments), &arguments[size * size..]);
            let defect = |(row, &right): (Vec<Expr>, &Expr)| {
                row.iter().zip(&solution).fold(right, |defect, (&entry, &x)| defect.minus(entry.times(x)))
            };
            let defects: Vec<Expr> = rows(rates).into_iter().zip(&rates[size * size..]).map(defect).collect();
            solve(&rows(arguments), &defects)[unknown]
        }
        _ => unreachable!("a leaf has no arguments"),
    }
}
