//! The syntax tree: a graph without cycles in which equal expressions are one node.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Function, Offset, Op, Source, Type, Value};

/// A node's place in its [`Tree`]. A node's arguments come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The place as an index into side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One expression. Real numbers have type `F64` here, and get their precision when they are lowered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A number that is known when the program is traced.
    Literal(Value),
    /// An entry of [`Program::scalars`](crate::Program::scalars).
    Scalar(usize),
    /// A field's value at the current cell.
    Field {
        /// An entry of [`Program::arrays`](crate::Program::arrays).
        array: usize,
        /// Which of that array's fields.
        component: usize,
    },
    /// The current cell's number along an axis of the whole grid.
    Index(usize),
    /// Another expression, evaluated at another cell.
    Shift(NodeId, Offset),
    /// An exact operation.
    Op(Op, Vec<NodeId>),
    /// A transcendental function.
    Call(Function, Vec<NodeId>),
    /// One unknown of a linear system: the rows of its square matrix, and then its right-hand side.
    Solve(usize, Vec<NodeId>),
}

impl Node {
    /// The nodes that this one reads.
    pub fn arguments(&self) -> &[NodeId] {
        match self {
            Self::Shift(node, _) => std::slice::from_ref(node),
            Self::Op(_, arguments) | Self::Call(_, arguments) | Self::Solve(_, arguments) => arguments,
            _ => &[],
        }
    }

    /// The same node on other arguments.
    pub fn with_arguments(&self, mut replace: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Shift(node, offset) => Self::Shift(replace(*node), *offset),
            Self::Op(op, arguments) => Self::Op(*op, arguments.iter().copied().map(replace).collect()),
            Self::Call(function, arguments) => Self::Call(*function, arguments.iter().copied().map(replace).collect()),
            Self::Solve(unknown, arguments) => Self::Solve(*unknown, arguments.iter().copied().map(replace).collect()),
            leaf => leaf.clone(),
        }
    }
}

/// How a value that several cells need reaches them. It changes no bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    /// It is computed once and kept.
    Stored,
    /// Each cell computes it again.
    Recomputed,
}

#[derive(Clone, Debug)]
struct Entry {
    storage: Option<Storage>,
    node: Node,
    ty: Type,
    uniform: bool,
    source: Source,
}

/// The nodes of one program.
///
/// ```
/// use patchflux_dsl::{Op, Program, Type, tree::Node};
///
/// let square = Program::trace::<1>("square", |p| {
///     let u = p.input("u");
///     p.output("next", (u + 1.0) * (u + 1.0));
/// })?;
/// let (tree, root) = (&square.tree, square.roots().next().unwrap());
/// assert!(matches!(tree[root], Node::Op(Op::Mul, _)) && tree.ty(root) == Type::F64 && !tree.is_uniform(root));
/// // The two sums are one node, which comes before their product.
/// let factors = tree[root].arguments();
/// assert!(factors[0] == factors[1] && factors[0].index() < root.index());
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Tree {
    entries: Vec<Entry>,
    known: FxHashMap<Node, NodeId>,
}

impl Tree {
    /// The node equal to `node`, which is added if it is new.
    ///
    /// # Panics
    /// If an operation gets arguments of the wrong type, which [`Expr`](crate::Expr)'s own types rule out.
    pub fn add(&mut self, mut node: Node, source: &Source) -> NodeId {
        if let Node::Shift(inner, offset) = &mut node {
            if let Node::Shift(innermost, first) = self[*inner] {
                (*inner, *offset) = (innermost, first + *offset);
            }
            if *offset == Offset::ZERO || self.is_uniform(*inner) {
                return *inner;
            }
        }
        if let Some(&known) = self.known.get(&node) {
            return known;
        }
        let ty = match &node {
            Node::Literal(value) => value.ty,
            Node::Scalar(_) | Node::Field { .. } | Node::Call(..) | Node::Solve(..) => Type::F64,
            Node::Index(_) => Type::I32,
            Node::Shift(inner, _) => self.ty(*inner),
            Node::Op(op, arguments) => {
                let types: Vec<Type> = arguments.iter().map(|&argument| self.ty(argument)).collect();
                op.result_type(&types).unwrap_or_else(|| panic!("{source}: `{op}` does not take {types:?}"))
            }
        };
        let uniform = !matches!(node, Node::Field { .. } | Node::Index(_))
            && node.arguments().iter().all(|&argument| self.is_uniform(argument));
        let id = NodeId(self.entries.len() as u32);
        self.known.insert(node.clone(), id);
        self.entries.push(Entry { storage: None, node, ty, uniform, source: source.clone() });
        id
    }

    /// Every node, arguments first.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + use<> {
        (0..self.entries.len() as u32).map(NodeId)
    }

    /// The type of a node's value.
    pub fn ty(&self, id: NodeId) -> Type {
        self.entries[id.index()].ty
    }

    /// Whether a node has the same value in every cell.
    pub fn is_uniform(&self, id: NodeId) -> bool {
        self.entries[id.index()].uniform
    }

    /// Sets how a node's value reaches other cells, at any shift.
    pub fn mark(&mut self, id: NodeId, storage: Storage) {
        let id = if let Node::Shift(inner, _) = self[id] { inner } else { id };
        self.entries[id.index()].storage = Some(storage);
    }

    /// What a node has been marked with.
    pub fn storage(&self, id: NodeId) -> Option<Storage> {
        self.entries[id.index()].storage
    }

    /// Where a node was first written.
    pub fn source(&self, id: NodeId) -> &Source {
        &self.entries[id.index()].source
    }
}

impl std::ops::Index<NodeId> for Tree {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.entries[id.index()].node
    }
}
