//! Fixes a tree's arithmetic before anything is scheduled, so that no schedule and no backend has a say in it.
//!
//! Each rule looks at one node and its arguments only, so equal expressions stay equal. Brackets stay as written,
//! and `x * 0` is not folded, because that would hide a NaN. Forming fused multiply-adds is the one rule that changes
//! a value: it saves a rounding.

use patchflux_dsl::tree::{Node, NodeId, Tree};
use patchflux_dsl::{Op, Program, Source, Type, Value};

pub(crate) fn fix_arithmetic(program: &Program) -> Program {
    let mut tree = Tree::default();
    let mut fixed: Vec<NodeId> = Vec::new();
    for id in program.tree.ids() {
        let mut rules = Rules { tree: &mut tree, source: program.tree.source(id) };
        fixed.push(match program.tree[id].with_arguments(|argument| fixed[argument.index()]) {
            Node::Op(op, arguments) => rules.apply(op, &arguments),
            other => rules.tree.add(other, rules.source),
        });
    }
    let mut program = Program { tree, ..program.clone() };
    program.replace_roots(|root| fixed[root.index()]);
    program
}

struct Rules<'a> {
    tree: &'a mut Tree,
    source: &'a Source,
}

impl Rules<'_> {
    fn apply(&mut self, op: Op, arguments: &[NodeId]) -> NodeId {
        self.rewritten(op, arguments).unwrap_or_else(|| self.tree.add(Node::Op(op, arguments.into()), self.source))
    }

    fn rewritten(&mut self, op: Op, arguments: &[NodeId]) -> Option<NodeId> {
        if let Some(literals) = arguments.iter().map(|&argument| self.literal(argument)).collect::<Option<Vec<_>>>() {
            return op.apply(&literals).map(|value| self.tree.add(Node::Literal(value), self.source));
        }
        let is_one = |id| self.literal(id) == Some(Value::new(Type::F64, 1.0));
        match (op, arguments) {
            (Op::Neg, &[a]) => self.operands(a, Op::Neg).map(|[inner]| inner),
            (Op::Abs, &[a]) => self.operands::<1>(a, Op::Abs).map(|_| a),
            (Op::Mul, &[a, b]) if is_one(a) => Some(b),
            (Op::Mul | Op::Div, &[a, b]) if is_one(b) => Some(a),
            (Op::Div, &[a, b]) => {
                let reciprocal = Node::Literal(Value::new(Type::F64, exact_reciprocal(self.literal(b)?.to_f64())?));
                let reciprocal = self.tree.add(reciprocal, self.source);
                Some(self.apply(Op::Mul, &[a, reciprocal]))
            }
            (Op::Add | Op::Sub, &[a, b]) if self.tree.ty(a).is_real() => self.contracted(op == Op::Sub, a, b),
            (Op::Select, &[mask, yes, no]) => match (self.literal(mask), self.operands(mask, Op::Lt)) {
                (Some(mask), _) => Some(if mask.bits != 0 { yes } else { no }),
                (_, Some(compared)) if compared == [yes, no] => Some(self.apply(Op::PickLess, &[yes, no])),
                (_, Some(compared)) if compared == [no, yes] => Some(self.apply(Op::PickGreater, &[yes, no])),
                _ => None,
            },
            _ => None,
        }
    }

    /// `a ± b` as a fused multiply-add, if exactly one side is a product.
    ///
    /// With two products, rounding one and not the other would break `a*a + b*b`'s symmetry, and keep `F[1] - F` from
    /// being zero where the flux is uniform.
    fn contracted(&mut self, subtracts: bool, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (product, addend) = match (self.is_product(a), self.is_product(b)) {
            (true, false) => (a, b),
            (false, true) => (b, a),
            _ => return None,
        };
        let [first, second] = self.operands(product, Op::Mul)?;
        // A uniform factor is negated once, outside the loops.
        let (first, second) = if self.tree.is_uniform(second) { (second, first) } else { (first, second) };
        let first = if subtracts && product == b { self.apply(Op::Neg, &[first]) } else { first };
        let addend = if subtracts && product == a { self.apply(Op::Neg, &[addend]) } else { addend };
        Some(self.apply(Op::Fma, &[first, second, addend]))
    }

    /// Whether a value is a product that varies from cell to cell, perhaps shifted or negated.
    fn is_product(&self, mut id: NodeId) -> bool {
        loop {
            match &self.tree[id] {
                node @ (Node::Shift(..) | Node::Op(Op::Neg, _)) => id = node.arguments()[0],
                node => return matches!(node, Node::Op(Op::Mul, _)) && !self.tree.is_uniform(id),
            }
        }
    }

    fn literal(&self, id: NodeId) -> Option<Value> {
        if let Node::Literal(value) = self.tree[id] { Some(value) } else { None }
    }

    fn operands<const N: usize>(&self, id: NodeId, wanted: Op) -> Option<[NodeId; N]> {
        match &self.tree[id] {
            Node::Op(op, arguments) if *op == wanted => arguments[..].try_into().ok(),
            _ => None,
        }
    }
}

/// The reciprocal of a power of two that is a normal number in either precision.
fn exact_reciprocal(divisor: f64) -> Option<f64> {
    let is_power_of_two = divisor.to_bits() << 12 == 0;
    (is_power_of_two && (divisor as f32).is_normal() && (divisor as f32).recip().is_normal()).then(|| divisor.recip())
}
