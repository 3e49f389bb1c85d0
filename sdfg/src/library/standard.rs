//! The expanders that turn a node into one map: fill, copy, the transcendentals and most reductions.

use patchflux_dsl::{Function, Op, Precision, ReductionKind, Type, Value};

use super::{Expander, Kind, Library, Operand, Outcome, Region, Use};
use crate::graph::{BlockBuilder, Combine, NodeId};
use crate::math::{self, Emit};

/// Writes to the node's last operand what `value` makes of its `inputs` others.
fn map(
    node: &Library,
    region: &mut Region,
    inputs: usize,
    combine: Option<Combine>,
    value: impl FnOnce(&mut BlockBuilder, &[NodeId]) -> NodeId,
) -> Outcome {
    let Some((arguments, [Operand::Memlet(output)])) = node.operands.split_at_checked(inputs) else {
        return Outcome::Unable(format!("it takes {inputs} inputs and an output"));
    };
    let mut block = BlockBuilder::default();
    block.source = node.source.clone();
    let arguments: Vec<NodeId> = arguments.iter().map(|argument| argument.read(&mut block)).collect();
    let value = value(&mut block, &arguments);
    block.write(output.clone(), value, combine);
    region.body.push(block.over(node.ranges.clone()));
    Outcome::Expanded
}

/// Fill and copy.
pub(super) struct Transfer;

impl Expander for Transfer {
    fn uses(&self, node: &Library) -> Vec<Use> {
        vec![if node.kind == Kind::Fill { Use::Scalar } else { Use::Read }, Use::Write]
    }

    fn expand(&self, node: &Library, region: &mut Region) -> Outcome {
        map(node, region, 1, None, |_, arguments| arguments[0])
    }
}

impl Combine {
    /// The write that makes a reduction, if its result does not depend on the order of such writes.
    pub(crate) fn of(kind: ReductionKind) -> Option<Self> {
        match kind {
            ReductionKind::Sum => None,
            ReductionKind::Maximum => Some(Self::Max),
            ReductionKind::Minimum => Some(Self::Min),
            ReductionKind::Guard => Some(Self::Guard),
        }
    }
}

/// The reductions whose order does not matter.
pub(super) struct Join;

impl Expander for Join {
    fn uses(&self, _: &Library) -> Vec<Use> {
        vec![Use::Read, Use::Both]
    }

    fn expand(&self, node: &Library, region: &mut Region) -> Outcome {
        match node.kind {
            Kind::Reduce(kind) if Combine::of(kind).is_some() => map(node, region, 1, Combine::of(kind), |_, a| a[0]),
            _ => Outcome::NotApplicable,
        }
    }
}

impl Emit for BlockBuilder {
    type Value = NodeId;

    fn constant(&mut self, value: Value) -> NodeId {
        self.constant(value)
    }

    fn apply(&mut self, op: Op, arguments: &[NodeId]) -> NodeId {
        self.apply(op, arguments)
    }
}

/// The transcendentals, as polynomials without branches.
pub(super) struct Polynomial;

impl Expander for Polynomial {
    fn uses(&self, node: &Library) -> Vec<Use> {
        node.operands.iter().skip(1).map(|_| Use::Read).chain([Use::Write]).collect()
    }

    fn expand(&self, node: &Library, region: &mut Region) -> Outcome {
        let Kind::Math(function) = node.kind else { return Outcome::NotApplicable };
        let precision = match node.operands.last().and_then(|output| region.type_of(output)) {
            Some(Type::F32) => Precision::F32,
            Some(Type::F64) => Precision::F64,
            _ => return Outcome::Unable("its output is not real".into()),
        };
        let inputs = if matches!(function, Function::Atan2 | Function::Pow) { 2 } else { 1 };
        let needs_fences = region.needs_fences();
        map(node, region, inputs, None, |block, arguments| match needs_fences {
            true => math::expand(&mut math::Fenced(block, precision), function, precision, arguments),
            false => math::expand(block, function, precision, arguments),
        })
    }
}
