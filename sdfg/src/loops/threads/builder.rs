//! Writes one routine: its bindings and integers, and blocks as one thread runs them.

use std::collections::BTreeMap;

use patchflux_dsl::{Op, Type, Value};
use rustc_hash::FxHashMap;

use super::{Binding, Data, Integer, Routine, Spread};
use crate::Error;
use crate::graph::{
    Atom, Block, Combine, Container, Control, Index, Local, Memlet, Node, Role, Scope, Sdfg, Symbol, accesses,
};
use crate::hardware::Device;
use crate::loops::function::counted;
use crate::loops::variables::Variables;
use crate::loops::{Base, Definition, Expression, Statement, Test, Variable};

pub(super) struct Builder<'a> {
    pub graph: &'a Sdfg,
    pub device: &'a Device,
    pub locals: &'a [Local],
    pub routine: Routine,
    /// Their header is the same for all of a group's threads.
    pub variables: Variables,
    /// The variables that each thread starts with.
    privates: Vec<Statement>,
    /// Integers that are negative if a guard has failed: in the group, and in this thread.
    failed: Option<[Variable; 2]>,
    /// 1 if an earlier launch has failed, so that this one must leave everything as it is, and otherwise 0.
    pub closed: Symbol,
    /// What a read of each transient's element gives, and the variable that a write of it sets.
    pub transients: FxHashMap<Memlet, Expression>,
    /// Whether this thread's scalars are shares of the launch's.
    pub is_parallel: bool,
    /// The variable that holds each scalar of the launch.
    scalars: BTreeMap<usize, Variable>,
    /// This thread's share of each of the routine's reductions.
    shares: Vec<Variable>,
    named: Vec<Symbol>,
    symbols: usize,
}

impl<'a> Builder<'a> {
    pub fn new(graph: &'a Sdfg, device: &'a Device) -> Self {
        let (group_arrays, types, body, integers, reductions) = Default::default();
        let bindings = vec![Binding { ty: Type::I32, is_written: false, data: Data::Calls }];
        let (label, spread) = (graph.label(), Spread::Serial);
        let routine = Routine { label, bindings, group_arrays, types, body, integers, spread, reductions };
        let (locals, variables, privates, failed, transients, is_parallel, scalars, shares, named) = Default::default();
        let (closed, symbols) = (Symbol::CALL, 1000);
        let mut builder = Self {
            graph,
            device,
            locals,
            routine,
            variables,
            privates,
            failed,
            closed,
            transients,
            is_parallel,
            scalars,
            shares,
            named,
            symbols,
        };
        let (flags, gate) = (builder.bind(Data::Scalars, graph.precision.real()), builder.integer(Integer::Gate));
        builder.closed = builder.symbol();
        builder.variables.header.push(Statement::Define(builder.closed.into(), Definition::Element(flags, gate)));
        builder
    }

    pub fn symbol(&mut self) -> Symbol {
        self.symbols += 1;
        Symbol::other(self.symbols - 1)
    }

    pub fn bind(&mut self, data: Data, ty: Type) -> Base {
        let is_written = !matches!(data, Data::Tiles | Data::Array(..));
        let bindings = &mut self.routine.bindings;
        Base::Capture(bindings.iter().position(|known| (&known.data, known.ty) == (&data, ty)).unwrap_or_else(|| {
            bindings.push(Binding { ty, is_written, data });
            bindings.len() - 1
        }))
    }

    pub fn integer(&mut self, integer: Integer) -> Index {
        let place = self.routine.integers.iter().position(|known| *known == integer).unwrap_or_else(|| {
            let (symbol, place) = (self.symbol(), self.named.len());
            let element = Definition::Element(Base::Capture(0), Index::from(Symbol::CALL) + place as i64);
            self.variables.header.push(Statement::Define(symbol.into(), element));
            self.named.push(symbol);
            self.routine.integers.push(integer);
            place
        });
        self.named[place].into()
    }

    /// A variable that each thread changes for itself.
    pub fn private(&mut self, value: Value) -> Variable {
        self.variables.emit(&mut self.privates, value.ty, Expression::Constant(value))
    }

    /// Where a scalar of the launch lies. Masks are kept as integers.
    pub fn slot(&mut self, global: usize) -> (Base, Index) {
        let ty = self.graph.globals[global].ty;
        (self.bind(Data::Scalars, if ty == Type::Bool { Type::I32 } else { ty }), self.integer(Integer::Slot(global)))
    }

    fn scalar(&mut self, global: usize) -> Variable {
        self.scalars.get(&global).copied().unwrap_or_else(|| {
            let (ty, (base, slot)) = (self.graph.globals[global].ty, self.slot(global));
            let (real, mut value) = (self.graph.precision.real(), Expression::Element(base, slot.clone()));
            // The host gives a wide parameter among the scalars of its own type, but a link gives it among the reals.
            if self.graph.is_wide_parameter(global) {
                let reals = self.bind(Data::Scalars, real);
                let linked = self.variables.declare(real, Expression::Element(reals, slot));
                let parts = [value, Expression::Apply(Op::Cast(ty), vec![linked])];
                value = Expression::Apply(Op::Add, parts.map(|part| self.variables.declare(ty, part)).into());
            }
            if ty == Type::Bool {
                let operands =
                    vec![self.variables.declare(Type::I32, value), self.variables.constant(Value::new(Type::I32, 0.0))];
                value = Expression::Apply(Op::Ne, operands);
            }
            let variable = self.variables.declare(ty, value);
            self.scalars.insert(global, variable);
            variable
        })
    }

    /// Works out the uniforms of a serial `prologue` in this thread. Its results are set by the host.
    pub fn inline(&mut self, prologue: &[Control]) -> Result<(), Error> {
        let mut written = Vec::new();
        accesses(prologue, &mut |access| written.extend(access.writes.then_some(access.memlet.container)));
        for container in written {
            let Container::Global(global) = container else { continue };
            let ty = self.graph.globals[global].ty;
            let variable = self.variables.declare(ty, Expression::Constant(Value::new(ty, 0.0)));
            self.scalars.insert(global, variable);
        }
        let body = self.body(prologue)?;
        self.variables.header.extend(body);
        self.scalars.retain(|&global, _| self.graph.globals[global].role != Role::Result);
        Ok(())
    }

    /// The routine of one thread that runs `body`.
    pub fn serial(mut self, body: &[Control]) -> Result<Routine, Error> {
        let mut statements = self.body(body)?;
        for (global, mut variable) in self.scalars.clone() {
            if self.graph.globals[global].ty == Type::Bool {
                let [one, zero] = [1.0, 0.0].map(|number| self.variables.constant(Value::new(Type::I32, number)));
                variable = self.variables.emit(
                    &mut statements,
                    Type::I32,
                    Expression::Apply(Op::Select, vec![variable, one, zero]),
                );
            }
            if self.graph.globals[global].role != Role::Parameter {
                let (base, slot) = self.slot(global);
                statements.push(Statement::Put(base, slot, variable));
            }
        }
        let is_open = Test::NotNegative(vec![Index::from(self.closed) * -1]);
        Ok(self.finish(vec![Statement::If(is_open, statements, Vec::new())], None))
    }

    /// The routine whose threads do `work`, or the `shortcut` if its test holds for their group, and then hand in
    /// their shares and their guards' verdict.
    pub fn finish(mut self, work: Vec<Statement>, shortcut: Option<(Test, Vec<Statement>)>) -> Routine {
        let mut handing_in = Vec::new();
        for (number, share) in self.shares.clone().into_iter().enumerate() {
            let shares = self.bind(Data::Shares, self.variables.types[share.0]);
            let (rows, first) = (self.symbol(), self.symbol());
            let row = Definition::Product(Symbol::GROUP.into(), Symbol::HEIGHT.into());
            let start = Definition::Product(Index::from(rows) + Symbol::LANE_Y, Symbol::WIDTH.into());
            handing_in.extend([Statement::Define(rows.into(), row), Statement::Define(first.into(), start)]);
            handing_in.push(Statement::Put(shares, self.integer(Integer::To(number)) + first + Symbol::LANE_X, share));
        }
        let (failed, or) =
            (self.failed.map(|[all, _]| all), |both: [Variable; 2]| Expression::Apply(Op::Or, both.into()));
        handing_in.extend(self.failed.map(|both| Statement::Assign(both[0], or(both))));
        let in_threads = |work| Statement::Threads([self.privates.clone(), work, handing_in.clone()].concat(), failed);
        let mut body = vec![match shortcut {
            Some((test, shortcut)) => Statement::If(test, vec![in_threads(shortcut)], vec![in_threads(work)]),
            None => in_threads(work),
        }];
        if let Some(failed) = failed {
            let (real, zero) =
                (self.graph.precision.real(), self.variables.constant(Value::new(self.graph.precision.bits(), 0.0)));
            let (flags, flag) = (self.bind(Data::Flags, real), self.integer(Integer::Flag));
            let raise = Statement::Put(flags, flag, self.variables.constant(Value::new(real, 1.0)));
            let has_failed = self.variables.emit(&mut body, Type::Bool, Expression::Apply(Op::Lt, vec![failed, zero]));
            body.push(Statement::If(Test::Holds(has_failed), vec![raise], Vec::new()));
        }
        Routine { body: [self.variables.header, body].concat(), types: self.variables.types, ..self.routine }
    }

    pub fn body(&mut self, body: &[Control]) -> Result<Vec<Statement>, Error> {
        let mut statements = Vec::new();
        for control in body {
            match control {
                Control::Map(map) => {
                    let block = self.block(&map.block)?;
                    statements.extend(map.ranges.iter().rev().fold(block, |inner, range| vec![counted(range, inner)]));
                }
                Control::Loop(range, body) => statements.push(counted(range, self.body(body)?)),
                &Control::Branch(Container::Global(mask), ref then, ref otherwise) => {
                    statements.push(Statement::If(
                        Test::Holds(self.scalar(mask)),
                        self.body(then)?,
                        self.body(otherwise)?,
                    ));
                }
                Control::Execution(_) => {
                    for part in control.bodies() {
                        statements.extend(self.body(part)?);
                    }
                }
                _ => return Err(self.refusal("it has not been through the passes for one")),
            }
        }
        Ok(statements)
    }

    pub fn refusal(&self, reason: &str) -> Error {
        Error::Invalid(format!("`{}` cannot run on a device: {reason}", self.graph.name))
    }

    /// Writes come last, since every read sees the data from before them.
    pub fn block(&mut self, block: &Block) -> Result<Vec<Statement>, Error> {
        let types = block.types(Scope { globals: &self.graph.globals, locals: self.locals });
        let (mut body, mut values, mut rows) = (Vec::new(), Vec::<Option<Variable>>::new(), FxHashMap::default());
        let of = |values: &[Option<Variable>], id: &crate::graph::NodeId| values[id.0].expect("no node takes a write");
        for (node, ty) in block.nodes.iter().zip(types.expect("the graph is verified")) {
            let value = match node {
                Node::Constant(value) => {
                    values.push(Some(self.variables.constant(*value)));
                    continue;
                }
                Node::Write(..) => {
                    values.push(None);
                    continue;
                }
                Node::Index(index) => Expression::Integer(index.clone()),
                Node::Tasklet(op, arguments) => {
                    Expression::Apply(*op, arguments.iter().map(|a| of(&values, a)).collect())
                }
                Node::Read(memlet) => self.locate(memlet, false, &mut body, &mut rows)?,
            };
            values.push(Some(self.variables.emit(&mut body, ty, value)));
        }
        for node in &block.nodes {
            let Node::Write(memlet, value, combine) = node else { continue };
            let mut value = of(&values, value);
            match (memlet.container, memlet.subscripts.is_empty(), *combine) {
                (Container::Global(_), true, Some(Combine::Guard)) => self.guard(&mut body, value),
                (Container::Global(global), true, Some(combine)) if self.is_parallel => {
                    let share = self.share(global, combine);
                    let joined = combine.expression(share, value, || unreachable!("guards have no shares"));
                    body.push(Statement::Assign(share, joined));
                }
                _ => {
                    let target = self.locate(memlet, true, &mut body, &mut rows)?;
                    if let Some(combine) = *combine {
                        value = self.join(&mut body, combine, target.clone(), value);
                    }
                    body.push(match target {
                        Expression::Element(base, index) => Statement::Put(base, index, value),
                        Expression::Copy(variable) => Statement::Assign(variable, Expression::Copy(value)),
                        _ => unreachable!("only elements and variables are located"),
                    });
                }
            }
        }
        Ok(body)
    }

    /// `value` joined to what is `held`, as [`Combine::apply`] does it.
    pub fn join(&mut self, body: &mut Vec<Statement>, combine: Combine, held: Expression, value: Variable) -> Variable {
        let ty = self.variables.types[value.0];
        let (held, zero) = (self.variables.emit(body, ty, held), self.variables.constant(Value::new(ty, 0.0)));
        let joined = self.variables.emit(body, ty, combine.expression(held, value, || zero));
        self.variables.emit(body, ty, Expression::Apply(Op::Add, vec![joined, zero]))
    }

    fn share(&mut self, global: usize, combine: Combine) -> Variable {
        let known = self.routine.reductions.iter().position(|&known| known == (global, combine));
        known.map(|number| self.shares[number]).unwrap_or_else(|| {
            let ty = self.graph.globals[global].ty;
            let share = self.private(combine.identity(ty));
            self.routine.reductions.push((global, combine));
            self.shares.push(share);
            share
        })
    }

    /// Looks at the bits, because some drivers take every number to be finite. Integer arithmetic alone does it, since
    /// a vectoriser gives up on a chain of masks.
    fn guard(&mut self, body: &mut Vec<Statement>, value: Variable) {
        let (real, integer) = (self.graph.precision.real(), self.graph.precision.bits());
        let [_, own] = self.failed.unwrap_or_else(|| {
            // A failure is handed on from flag to flag, so that each launch need look at only one.
            let closed = self.variables.declare(Type::I32, Expression::Integer(Index::from(self.closed) * -1));
            let all = self.variables.declare(integer, Expression::Apply(Op::Cast(integer), vec![closed]));
            let own = self.private(Value::new(integer, 0.0));
            *self.failed.insert([all, own])
        });
        let ones = Value::new(real, f64::INFINITY).bits;
        let [ones, one] =
            [ones, 1 << ones.trailing_zeros()].map(|bits| self.variables.constant(Value { ty: integer, bits }));
        let value = self.variables.emit(body, real, Expression::Apply(Op::Cast(real), vec![value]));
        let bits = self.variables.emit(body, integer, Expression::Apply(Op::Bitcast(integer), vec![value]));
        let exponent = self.variables.emit(body, integer, Expression::Apply(Op::And, vec![bits, ones]));
        // Only an exponent of all ones carries into the sign.
        let carried = self.variables.emit(body, integer, Expression::Apply(Op::Add, vec![exponent, one]));
        body.push(Statement::Assign(own, Expression::Apply(Op::Or, vec![own, carried])));
    }

    /// The variable or the element that a memlet names. `rows` holds the subscripts that `body` has named so far.
    fn locate(
        &mut self,
        memlet: &Memlet,
        writes: bool,
        body: &mut Vec<Statement>,
        rows: &mut FxHashMap<Index, Symbol>,
    ) -> Result<Expression, Error> {
        let Container::Global(global) = memlet.container else {
            return self.transients.get(memlet).cloned().ok_or_else(|| self.refusal("its transients form no stencil"));
        };
        let Some(layout) = self.graph.globals[global].layout() else {
            return Ok(Expression::Copy(self.scalar(global)));
        };
        if layout.ty() == Type::Bool {
            return Err(self.refusal("it has an array of masks"));
        }
        let has_windows = self.device.binding_bytes.is_some() && self.is_parallel;
        let patch = memlet.subscripts.first().filter(|first| has_windows && first.mentions_columns());
        let base @ Base::Capture(binding) = self.bind(Data::Array(global, patch.cloned()), layout.ty()) else {
            unreachable!("a binding is a capture")
        };
        let is_same = |known: &Binding| matches!(known.data, Data::Array(other, _) if other == global);
        let is_written = writes || self.routine.bindings.iter().any(|known| is_same(known) && known.is_written);
        self.routine.bindings.iter_mut().filter(|known| is_same(known)).for_each(|known| known.is_written = is_written);

        let mut index = layout.address(&memlet.subscripts);
        if has_windows {
            index = index - self.integer(Integer::Window(binding));
        }
        let constant = std::mem::take(&mut index.constant);
        let row = *rows.entry(index).or_insert_with_key(|index| {
            let row = self.symbol();
            body.push(Statement::Define(Atom::Symbol(row), Definition::Index(index.clone())));
            row
        });
        Ok(Expression::Element(base, Index::from(row) + constant))
    }
}
