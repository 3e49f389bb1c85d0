//! The loop IR: loops, lets, loads and stores on vectors or in threads, with every tile, ring and subscript resolved.
//!
//! A backend is a [`Dialect`] of the one printer, plus a launcher.

mod function;
mod march;
mod order;
mod overlap;
mod prefetch;
mod print;
mod row;
mod scalar;
pub(crate) mod threads;
mod variables;

use std::sync::Arc;

use patchflux_dsl::{Op, Source, Type, Value};

pub use function::functions;
pub use print::{Dialect, operator, print};
pub use scalar::ScalarC;
pub use threads::{Binding, Routine};

use crate::graph::{Atom, Capture, Combine, Index, Symbol, Tiling};

/// The start and the end of the current strip. A march lies in no loop that could have bound these.
pub const STRIP: [Symbol; 2] = [Symbol::other(0), Symbol::other(1)];

/// One closure of a graph.
#[derive(Clone, Debug)]
pub struct Function {
    /// The entries of its argument record.
    pub captures: Vec<Capture>,
    /// How its boxes are to be cut, or `None` if it is serial and takes no box.
    pub tiling: Option<Tiling>,
    /// The length of every box's rows, if they all start at 0 and that is known.
    pub row: Option<i64>,
    /// The type of each [`Variable`]. All are vectors; one that stands for a scalar has it in every lane.
    pub types: Vec<Type>,
    /// For each, the place in the user's text that it came from.
    pub sources: Vec<Option<Arc<Source>>>,
    /// What it does.
    pub body: Vec<Statement>,
}

/// An entry of [`Function::types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(pub usize);

/// Memory that a function is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// An entry of its argument record.
    Capture(usize),
    /// Its worker's scratch.
    Scratch,
    /// An array in its group's memory.
    Group(usize),
}

/// An element at some distance from a [`Statement::Pointer`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The pointer's number.
    pub pointer: usize,
    /// The distance, in elements.
    pub offset: Index,
}

/// What a variable is set to.
#[derive(Clone, Debug)]
pub enum Expression {
    /// A literal.
    Constant(Value),
    /// Another variable.
    Copy(Variable),
    /// An operation, lane by lane.
    Apply(Op, Vec<Variable>),
    /// An index in the first lane, which grows by a step from lane to lane.
    Ramp(Index, i64),
    /// Neighbouring elements, which need no alignment.
    Load(Address),
    /// Elements that lie some way apart, of which at most a positive number are read.
    Gather(Address, i64, Index),
    /// One element, in every lane.
    Broadcast(Address),
    /// A scalar of the argument record.
    Captured(usize),
    /// The vector that starts some lanes into the first of two and runs on into the second.
    Window(Variable, Variable, i64),
    /// Every other lane of two vectors, from the first lane or from the second.
    Alternate(Variable, Variable, i64),
    /// A variable's lanes, moved round by some places.
    Rotate(Variable, i64),
    /// For a thread, one element.
    Element(Base, Index),
    /// For a thread, an index's value.
    Integer(Index),
}

/// What a thread's index is set to.
#[derive(Clone, Debug)]
pub enum Definition {
    /// Another.
    Index(Index),
    /// The product of two.
    Product(Index, Index),
    /// The quotient of two that are not negative.
    Quotient(Index, Index),
    /// An element that holds a whole number.
    Element(Base, Index),
}

/// One step of a function.
#[derive(Clone, Debug)]
pub enum Statement {
    /// Declares a variable, for the rest of the enclosing body.
    Let(Variable, Expression),
    /// Gives a declared variable a new value.
    Assign(Variable, Expression),
    /// Declares the pointer with this number: to elements of a type, some of those into a base.
    Pointer(usize, Type, Base, Index),
    /// Moves the pointer with this number on by some elements.
    Advance(usize, Index),
    /// Stores a whole, aligned vector past the caches.
    Stream(Address, Variable),
    /// Stores a variable's lanes, or at most a positive number of them.
    Store(Address, Variable, Option<Index>),
    /// Stores at most a positive number of a variable's lanes, some way apart.
    Scatter(Address, i64, Variable, Index),
    /// Writes a variable's first lane to the argument record.
    Return(usize, Variable),
    /// Asks for an element's cache line, in the cache of this level.
    Prefetch(Address, u8),
    /// A loop from a first index, by a step, while below a limit.
    Loop(Symbol, Index, i64, Index, Vec<Statement>),
    /// A loop over pieces of a range, at most some long. It binds two symbols to each piece's start and end.
    Strips(Index, i64, Index, Vec<Statement>),
    /// Asks that the next loop, which runs this many times, is written out.
    Unroll(i64),
    /// The first body if the test holds, and the second if not.
    If(Test, Vec<Statement>, Vec<Statement>),
    /// A body whose declarations end with it.
    Scope(Vec<Statement>),
    /// What each of a group's threads does. Unless there is only one, they change no variable outside, but for setting
    /// bits in the one that is given.
    Threads(Vec<Statement>, Option<Variable>),
    /// For a thread, declares a symbol or a column, for the rest of the enclosing body.
    Define(Atom, Definition),
    /// For a thread, stores one element.
    Put(Base, Index, Variable),
    /// Waits for the group's other threads, and for what they have stored in its memory.
    Barrier,
}

/// What a [`Statement::If`] asks.
#[derive(Clone, Debug)]
pub enum Test {
    /// Whether none of these is negative.
    NotNegative(Vec<Index>),
    /// Whether a mask's first lane holds.
    Mask(Variable),
    /// Whether a thread's mask holds.
    Holds(Variable),
}

impl Combine {
    fn expression(self, held: Variable, value: Variable, zero: impl FnOnce() -> Variable) -> Expression {
        let (op, arguments) = self.operation(held, value, zero);
        Expression::Apply(op, arguments.into_vec())
    }
}
