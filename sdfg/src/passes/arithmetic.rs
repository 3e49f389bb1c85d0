//! Fixes a tree's arithmetic before anything is scheduled, so that no schedule and no backend has a say in it.
//!
//! `x * 0` is not folded, because that would hide a NaN. Three rules change a value, and otherwise brackets stay:
//!
//! - A product and a sum become a fused multiply-add, which saves a rounding.
//! - A division becomes a product with a reciprocal that others share, which adds one. The quotient is then within
//!   1.5 units in the last place, as long as the reciprocal is a normal number too.
//! - A sum from left to right of one value's neighbours is [regrouped](super::sums), within the same error bound.

use patchflux_dsl::tree::{Node, NodeId, Tree};
use patchflux_dsl::{Op, Program, Source, Type, Value};
use rustc_hash::FxHashSet;

use super::sums::Neighbours;

pub(crate) fn fix_arithmetic(program: &Program) -> Program {
    let mut tree = Tree::default();
    let mut fixed: Vec<NodeId> = Vec::new();
    let (is_needed, mut needed) = (needed_beyond_sums(program), FxHashSet::default());
    let mut is_continued = vec![false; is_needed.len()];
    for id in program.tree.ids() {
        if let Node::Op(Op::Add, arguments) = &program.tree[id] {
            is_continued[arguments[0].index()] |= is_neighbour(&program.tree, arguments[1], arguments[0]);
        }
    }
    for (id, by_reciprocal) in program.tree.ids().zip(by_reciprocal(program)) {
        let source = program.tree.source(id);
        let sum = if is_continued[id.index()] { None } else { Neighbours::of(&program.tree, id) };
        let regrouped = sum.and_then(|sum| sum.regrouped(&mut tree, |value| fixed[value.index()], source));
        let mut rules = Rules { tree: &mut tree, needed: &needed, source };
        fixed.push(match program.tree[id].with_arguments(|argument| fixed[argument.index()]) {
            _ if let Some(sum) = regrouped => sum,
            Node::Op(_, arguments) if by_reciprocal && rules.literal(arguments[1]).is_none() => {
                let one = rules.tree.add(Node::Literal(Value::new(Type::F64, 1.0)), rules.source);
                let reciprocal = rules.apply(Op::Div, &[one, arguments[1]]);
                rules.apply(Op::Mul, &[arguments[0], reciprocal])
            }
            Node::Op(op, arguments) => rules.apply(op, &arguments),
            other => rules.tree.add(other, rules.source),
        });
        if let Some(storage) = program.tree.storage(id) {
            tree.mark(fixed[id.index()], storage);
        }
        needed.extend(is_needed[id.index()].then_some(fixed[id.index()]));
    }
    let mut program = Program { tree, ..program.clone() };
    program.replace_roots(|root| fixed[root.index()]);
    program
}

/// Whether `term` is a shift of the same value as the last term of `sum`.
fn is_neighbour(tree: &Tree, term: NodeId, sum: NodeId) -> bool {
    let unshifted = |id| if let Node::Shift(value, _) = tree[id] { value } else { id };
    matches!(&tree[sum], Node::Op(Op::Add, arguments) if unshifted(arguments[1]) == unshifted(term))
}

/// For each node, whether anything but a sum or a difference uses it.
fn needed_beyond_sums(program: &Program) -> Vec<bool> {
    let (tree, used) = (&program.tree, program.footprints());
    let users =
        tree.ids().filter(|id| used[id.index()].is_some() && !matches!(tree[*id], Node::Op(Op::Add | Op::Sub, _)));
    let mut needed = vec![false; used.len()];
    users
        .flat_map(|id| tree[id].arguments().iter().copied())
        .chain(program.roots())
        .for_each(|id| needed[id.index()] = true);
    needed
}

/// For each node, whether it divides by a parameter, or by a value that another division needs too.
///
/// Quotients of coordinates stay exact, and so do those on the way to `floor`, a cast or `==`, where the last bit
/// could decide a whole number.
fn by_reciprocal(program: &Program) -> Vec<bool> {
    let (tree, used) = (&program.tree, program.footprints());
    let (mut reads_fields, mut must_be_exact) = (vec![false; used.len()], vec![false; used.len()]);
    for id in tree.ids() {
        let from_arguments = tree[id].arguments().iter().any(|argument| reads_fields[argument.index()]);
        reads_fields[id.index()] = from_arguments || matches!(tree[id], Node::Field { .. });
    }
    let (mut divisors, mut divisions) = (vec![None; used.len()], vec![0; used.len()]);
    for id in tree.ids().rev().filter(|id| used[id.index()].is_some()) {
        match &tree[id] {
            node if must_be_exact[id.index()]
                || matches!(node, Node::Op(Op::Floor | Op::Cast(_) | Op::Eq | Op::Ne, _)) =>
            {
                node.arguments().iter().for_each(|argument| must_be_exact[argument.index()] = true);
            }
            Node::Op(Op::Div, arguments) if reads_fields[id.index()] => {
                divisors[id.index()] = Some(arguments[1]);
                divisions[arguments[1].index()] += 1;
            }
            _ => {}
        }
    }
    let is_shared = |divisor: NodeId| tree.is_uniform(divisor) || divisions[divisor.index()] > 1;
    divisors.into_iter().map(|divisor| divisor.is_some_and(is_shared)).collect()
}

struct Rules<'a> {
    tree: &'a mut Tree,
    /// Values that are formed anyway. Fusing such a product would save nothing, and keep its factors alive.
    needed: &'a FxHashSet<NodeId>,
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
            (Op::And, &[a, b]) if self.tree.ty(a) == Type::Bool => [(a, b), (b, a)]
                .into_iter()
                .find(|&(own, _)| self.literal(own).is_some_and(|v| v.bits != 0))
                .map(|(_, other)| other),
            (Op::Abs, &[a]) => self.is_unsigned(a).then_some(a),
            (Op::Mul, &[a, b]) if is_one(a) => Some(b),
            (Op::Mul | Op::Div, &[a, b]) if is_one(b) => Some(a),
            (Op::Div, &[a, b]) => {
                let reciprocal = Node::Literal(Value::new(Type::F64, exact_reciprocal(self.literal(b)?.to_f64())?));
                let reciprocal = self.tree.add(reciprocal, self.source);
                Some(self.apply(Op::Mul, &[a, reciprocal]))
            }
            (Op::Fma, &[a, b, c]) if self.operands::<1>(a, Op::Neg).is_some() => {
                self.operands(a, Op::Neg).map(|[a]| self.apply(Op::Fnma, &[a, b, c]))
            }
            (Op::Fma, &[a, b, c]) if let Some([c]) = self.operands(c, Op::Neg) => Some(self.apply(Op::Fms, &[a, b, c])),
            (Op::Add, &[a, b]) if let Some([b]) = self.operands(b, Op::Neg) => Some(self.apply(Op::Sub, &[a, b])),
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

    /// `a ± b` as a fused multiply-add, if one side is a product.
    ///
    /// Two products are left alone unless their literal factors tell them apart. Rounding one and not the other
    /// would break `a*a + b*b`'s symmetry, and keep `F[1] - F` from being zero where the flux is uniform.
    fn contracted(&mut self, subtracts: bool, a: NodeId, b: NodeId) -> Option<NodeId> {
        let weight =
            |id| self.operands::<2>(id, Op::Mul)?.into_iter().find_map(|f| Some(self.literal(f)?.to_f64().abs()));
        let (product, addend) = match (self.is_product(a), self.is_product(b)) {
            (true, false) => (a, b),
            (false, true) => (b, a),
            (true, true) if weight(a)? < weight(b)? => (b, a),
            (true, true) if weight(a)? > weight(b)? => (a, b),
            _ => return None,
        };
        let [first, second] = self.operands(product, Op::Mul).filter(|_| !self.needed.contains(&product))?;
        let op = if !subtracts {
            Op::Fma
        } else if product == a {
            Op::Fms
        } else {
            Op::Fnma
        };
        Some(self.apply(op, &[first, second, addend]))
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

    /// Whether a value is a magnitude, or a magnitude plus a root, as wave speeds are.
    fn is_unsigned(&self, id: NodeId) -> bool {
        let is = |id, op| self.operands::<1>(id, op).is_some();
        let is_speed = |[a, b]: [NodeId; 2]| is(a, Op::Abs) && is(b, Op::Sqrt) || is(a, Op::Sqrt) && is(b, Op::Abs);
        is(id, Op::Abs) || self.operands(id, Op::Add).is_some_and(is_speed)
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
