//! What a traced tree shows of its terms: which are zero, what they read, and their parity under a reflection.

use std::collections::BTreeSet;

use patchflux_dsl::tree::{Node, NodeId};
use patchflux_dsl::{Function, Op, Program};

use super::linear::Parity;

/// The name of the input array whose fields are the unknowns.
pub(super) const VARIABLES: &str = "variables";
/// The name of an input array of one field that counts as odd.
pub(super) const ODD: &str = "odd";

/// A program, with the parity of each of its nodes.
pub(super) struct Terms {
    program: Program,
    /// `None` for a node that is zero, and so has either parity.
    parities: Vec<Option<Parity>>,
    /// What must be 0 for a node to have its parity, if its arguments have theirs.
    conditions: Vec<Vec<Parity>>,
}

impl Terms {
    pub fn new(program: Program) -> Self {
        let mut terms = Self { program, parities: Vec::new(), conditions: Vec::new() };
        for id in terms.program.tree.ids() {
            let mut conditions = Vec::new();
            let parity = terms.derive(&terms.program.tree[id], &mut conditions);
            terms.parities.push(parity);
            terms.conditions.push(conditions);
        }
        terms
    }

    /// Sums need equal parities, and products add them. Any other function needs even arguments, unless it is even or
    /// odd itself. Coefficients and positions are even.
    fn derive(&self, node: &Node, conditions: &mut Vec<Parity>) -> Option<Parity> {
        let (even, Program { tree, arrays, scalars, .. }) = (Parity::default(), &self.program);
        let of = |argument: usize| self.parities[node.arguments()[argument].index()].clone();
        let product = || Some(&of(0)? + &of(1)?);
        let mut sum = |a: Option<Parity>, b: Option<Parity>| {
            conditions.extend(a.as_ref().zip(b.as_ref()).map(|(a, b)| a + b));
            a.or(b)
        };
        match *node {
            Node::Literal(value) => (value.to_f64() != 0.0).then_some(even),
            Node::Scalar(scalar) => (scalars[scalar].value != Some(0.0)).then_some(even),
            Node::Field { array, component } if arrays[array].name == VARIABLES => Some(Parity::of_variable(component)),
            Node::Field { array, .. } => Some(Parity::constant(arrays[array].name == ODD)),
            Node::Shift(..) | Node::Op(Op::Neg, _) | Node::Call(Function::Sin | Function::Tan | Function::Tanh, _) => {
                of(0)
            }
            Node::Op(Op::Abs, _) => of(0).map(|_| even),
            Node::Call(Function::Cos, _) => Some(even),
            Node::Op(Op::Add | Op::Sub, _) => sum(of(0), of(1)),
            Node::Op(Op::Mul | Op::Div, _) => product(),
            Node::Op(Op::Fma, _) => sum(product(), of(2)),
            Node::Op(Op::Select, _) => sum(of(1), of(2)),
            Node::Op(Op::Eq | Op::Ne, _) => {
                sum(of(0), of(1));
                Some(even)
            }
            Node::Call(Function::Pow, ref arguments)
                if let Node::Literal(power) = tree[arguments[1]]
                    && power.to_f64().fract() == 0.0
                    && power.to_f64() != 0.0 =>
            {
                of(0).map(|base| if power.to_f64() % 2.0 == 0.0 { even } else { base })
            }
            Node::Op(Op::Sqrt, _) if of(0).is_none() => None,
            _ => {
                conditions.extend((0..node.arguments().len()).filter_map(of));
                Some(even)
            }
        }
    }

    /// The values of the output array of this name.
    pub fn outputs(&self, name: &str) -> Vec<NodeId> {
        let named = self.program.arrays.iter().filter(|array| array.name == name);
        named.flat_map(|array| array.values.iter().flatten().copied()).collect()
    }

    pub fn parity(&self, id: NodeId) -> Option<&Parity> {
        self.parities[id.index()].as_ref()
    }

    /// The nodes that are not zero and that `roots` are made of, without looking inside those that are `opaque`.
    fn parts(&self, roots: &[NodeId], opaque: impl Fn(&Node) -> bool) -> BTreeSet<NodeId> {
        let (mut found, mut pending) = (BTreeSet::new(), roots.to_vec());
        while let Some(id) = pending.pop() {
            let node = &self.program.tree[id];
            if self.parity(id).is_some() && found.insert(id) && !opaque(node) {
                pending.extend(node.arguments());
            }
        }
        found
    }

    /// What must be 0 for `root` to have the `parity`.
    pub fn conditions(&self, root: NodeId, parity: &Parity) -> Vec<Parity> {
        let inner = self.parts(&[root], |_| false).into_iter().flat_map(|id| self.conditions[id.index()].clone());
        inner.chain(self.parity(root).map(|own| own + parity)).collect()
    }

    /// The parities of what `roots` divide by, take a root of or take a logarithm of, with no guard. Such a value never
    /// changes its sign.
    pub fn definite(&self, roots: &[NodeId]) -> Vec<Parity> {
        let argument = |id: NodeId| match &self.program.tree[id] {
            Node::Op(Op::Div | Op::Sqrt, arguments) | Node::Call(Function::Log, arguments) => {
                self.parity(*arguments.last()?).cloned()
            }
            _ => None,
        };
        self.parts(roots, |node| matches!(node, Node::Op(Op::Select, _))).into_iter().filter_map(argument).collect()
    }

    /// The variables that `roots` depend on.
    pub fn reads(&self, roots: &[NodeId]) -> BTreeSet<usize> {
        let variable = |id: NodeId| match self.program.tree[id] {
            Node::Field { array, component } if self.program.arrays[array].name == VARIABLES => Some(component),
            _ => None,
        };
        self.parts(roots, |_| false).into_iter().filter_map(variable).collect()
    }

    pub fn reads_position(&self, root: NodeId) -> bool {
        self.parts(&[root], |_| false).into_iter().any(|id| matches!(self.program.tree[id], Node::Index(_)))
    }
}
