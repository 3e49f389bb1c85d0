//! Scalars with operators. On literals they are worked out at once, and otherwise they are recorded.

use std::cell::RefCell;

use patchflux_dsl::{Function, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::Index;
use crate::math::operators;
use crate::mlir::formula::{Formula, Node, integer};

/// A scalar: known now, or different for each element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar {
    Literal(Value),
    /// A place on the tape, and its type.
    Recorded(usize, Type),
}

/// The nodes of the formula that is being written.
#[derive(Default)]
pub(super) struct Tape(RefCell<Records>);

#[derive(Default)]
struct Records {
    nodes: Vec<Node>,
    places: FxHashMap<Node, usize>,
    /// The nodes that are known to equal an index, and so can be subscripts.
    indices: FxHashMap<usize, Index>,
}

#[derive(Clone, Copy)]
pub(super) struct Term<'t> {
    tape: &'t Tape,
    pub scalar: Scalar,
}

impl Tape {
    pub fn term(&self, scalar: Scalar) -> Term<'_> {
        Term { tape: self, scalar }
    }

    pub fn literal(&self, value: Value) -> Term<'_> {
        self.term(Scalar::Literal(value))
    }

    pub fn position(&self, index: Index) -> Term<'_> {
        match index.as_constant() {
            Some(constant) => self.literal(Value::from_bits(Type::I64, constant)),
            None => self.record(Node::Position(index.clone()), Type::I64).known_as(index),
        }
    }

    pub fn length(&self) -> usize {
        self.0.borrow().nodes.len()
    }

    fn record(&self, node: Node, ty: Type) -> Term<'_> {
        self.term(Scalar::Recorded(self.place(node), ty))
    }

    fn place(&self, node: Node) -> usize {
        let Records { nodes, places, .. } = &mut *self.0.borrow_mut();
        *places.entry(node).or_insert_with_key(|node| {
            nodes.push(node.clone());
            nodes.len() - 1
        })
    }

    /// The value of a formula's first root.
    pub fn inline(&self, formula: &Formula) -> Term<'_> {
        let mut terms: Vec<Term> = Vec::new();
        for node in &formula.nodes {
            let taken = |arguments: &[usize]| arguments.iter().map(|&place| terms[place]).collect::<Vec<_>>();
            terms.push(match node {
                Node::Literal(value) => self.literal(*value),
                Node::Position(index) => self.position(index.clone()),
                Node::Read(ty, _) => self.record(node.clone(), *ty),
                Node::Op(op, arguments) => terms[arguments[0]].apply(*op, &taken(&arguments[1..])),
                Node::Call(function, arguments) => terms[arguments[0]].call(*function, &taken(&arguments[1..])),
            });
        }
        terms[formula.roots[0]]
    }

    /// The formula of `roots`, without what they do not need.
    pub fn formula(&self, roots: &[Scalar]) -> Formula {
        let roots: Vec<usize> = roots.iter().map(|&root| self.term(root).place()).collect();
        let nodes = &self.0.borrow().nodes;
        let mut is_needed = vec![false; nodes.len()];
        roots.iter().for_each(|&root| is_needed[root] = true);
        for (place, node) in nodes.iter().enumerate().rev() {
            if let (Node::Op(_, arguments) | Node::Call(_, arguments), true) = (node, is_needed[place]) {
                arguments.iter().for_each(|&argument| is_needed[argument] = true);
            }
        }
        let (mut kept, mut moved) = (Vec::new(), vec![0; nodes.len()]);
        for (place, mut node) in nodes.iter().cloned().enumerate().filter(|(place, _)| is_needed[*place]) {
            if let Node::Op(_, arguments) | Node::Call(_, arguments) = &mut node {
                arguments.iter_mut().for_each(|argument| *argument = moved[*argument]);
            }
            moved[place] = kept.len();
            kept.push(node);
        }
        Formula { nodes: kept, roots: roots.into_iter().map(|root| moved[root]).collect() }
    }
}

/// A term, or a number that takes the type of the term beside it.
pub(super) trait Operand<'t>: Copy {
    fn beside(self, other: Term<'t>) -> Term<'t>;
}

impl<'t> Operand<'t> for Term<'t> {
    fn beside(self, _: Term<'t>) -> Term<'t> {
        self
    }
}

impl<'t> Operand<'t> for f64 {
    fn beside(self, other: Term<'t>) -> Term<'t> {
        other.tape.literal(Value::new(other.ty(), self))
    }
}

impl<'t> Operand<'t> for i64 {
    fn beside(self, other: Term<'t>) -> Term<'t> {
        other.tape.literal(Value::from_bits(other.ty(), self))
    }
}

impl<'t> Term<'t> {
    pub fn ty(self) -> Type {
        match self.scalar {
            Scalar::Literal(Value { ty, .. }) | Scalar::Recorded(_, ty) => ty,
        }
    }

    /// The bits of the type that holds it.
    pub fn width(self) -> u8 {
        8 * self.ty().bytes() as u8
    }

    pub fn literal(self) -> Option<Value> {
        if let Scalar::Literal(value) = self.scalar { Some(value) } else { None }
    }

    /// The index that an integer is known to equal.
    pub fn index(self) -> Option<Index> {
        match self.scalar {
            Scalar::Literal(value) => i32::try_from(integer(value)).ok().map(|constant| i64::from(constant).into()),
            Scalar::Recorded(place, _) => self.tape.0.borrow().indices.get(&place).cloned(),
        }
    }

    pub fn known_as(self, index: Index) -> Self {
        if let Scalar::Recorded(place, _) = self.scalar {
            self.tape.0.borrow_mut().indices.insert(place, index);
        }
        self
    }

    /// `number` in the same type.
    pub fn like(self, number: impl Operand<'t>) -> Self {
        number.beside(self)
    }

    fn place(self) -> usize {
        match self.scalar {
            Scalar::Literal(value) => self.tape.place(Node::Literal(value)),
            Scalar::Recorded(place, _) => place,
        }
    }

    pub fn apply(self, op: Op, others: &[Self]) -> Self {
        let arguments = || [self].into_iter().chain(others.iter().copied());
        let types: SmallVec<[Type; 3]> = arguments().map(Self::ty).collect();
        let ty = op.result_type(&types).expect("`mlir-opt` has verified the types");
        let literals: Option<SmallVec<[Value; 3]>> = arguments().map(Self::literal).collect();
        match (op, self.literal(), literals.and_then(|literals| op.apply(&literals))) {
            (.., Some(value)) => self.tape.literal(value),
            (Op::Select, Some(mask), _) => others[usize::from(mask.bits == 0)],
            (Op::Cast(_) | Op::Bitcast(_), ..) if ty == self.ty() => self,
            (Op::ShiftLeft(0) | Op::ShiftRight(0), ..) => self,
            _ => self.tape.record(Node::Op(op, arguments().map(Self::place).collect()), ty),
        }
    }

    pub fn call(self, function: Function, others: &[Self]) -> Self {
        match (self.literal(), others.last().unwrap_or(&self).literal()) {
            (Some(a), Some(b)) => self.like(function.apply(a.to_f64(), b.to_f64())),
            _ => {
                let arguments = [self].into_iter().chain(others.iter().copied()).map(Self::place).collect();
                self.tape.record(Node::Call(function, arguments), self.ty())
            }
        }
    }

    pub fn cast(self, to: Type) -> Self {
        self.apply(Op::Cast(to), &[])
    }

    /// A real's bits as an integer, or the reverse.
    pub fn reinterpreted(self) -> Self {
        let to = match self.ty() {
            Type::F32 => Type::I32,
            Type::F64 => Type::I64,
            Type::I32 => Type::F32,
            _ => Type::F64,
        };
        self.apply(Op::Bitcast(to), &[])
    }

    pub fn select(self, yes: Self, no: impl Operand<'t>) -> Self {
        self.apply(Op::Select, &[yes, no.beside(yes)])
    }

    /// A mask as an `i1`.
    pub fn as_integer(self) -> Self {
        self.select(self.tape.literal(Value::from_bits(Type::I32, -1)), 0)
    }

    /// An `i1` as a mask.
    pub fn as_mask(self) -> Self {
        if let Scalar::Recorded(place, _) = self.scalar {
            let nodes = &self.tape.0.borrow().nodes;
            let is = |place: usize, number| nodes[place] == Node::Literal(Value::from_bits(Type::I32, number));
            if let Node::Op(Op::Select, arguments) = &nodes[place]
                && is(arguments[1], -1)
                && is(arguments[2], 0)
            {
                return self.tape.term(Scalar::Recorded(arguments[0], Type::Bool));
            }
        }
        self.ne(0)
    }

    pub fn gt(self, other: impl Operand<'t>) -> Self {
        other.beside(self).lt(self)
    }

    pub fn ge(self, other: impl Operand<'t>) -> Self {
        other.beside(self).le(self)
    }
}

macro_rules! methods {
    ($($unary:ident: $first:ident),*; $($binary:ident: $second:ident),*) => {
        impl<'t> Term<'t> {
            $(pub fn $unary(self) -> Self {
                self.apply(Op::$first, &[])
            })*
            $(pub fn $binary(self, other: impl Operand<'t>) -> Self {
                self.apply(Op::$second, &[other.beside(self)])
            })*
        }
    };
}

methods!(abs: Abs, sqrt: Sqrt, floor: Floor; lt: Lt, le: Le, eq: Eq, ne: Ne, min: Min, max: Max);

operators!();
