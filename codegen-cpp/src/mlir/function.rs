//! A function of the loop IR as a `func.func`. Variables that change become the results of `scf.for` and `scf.if`.
//!
//! It takes its captures, with arrays as flat memrefs, and then a box and scratch memory unless it is serial.
//! It returns the scalars that it changes.

use std::collections::HashMap;

use patchflux_dsl::{Op, Type, Value};
use patchflux_sdfg::graph::{Atom, Column, Index, Passing, Sdfg, Symbol};
use patchflux_sdfg::loops::{Address, Base, Expression, Function, STRIP, Statement, Test, Variable};

use super::writer::{Writer, location, quoted, scalar};

/// The name of a graph's function.
pub(super) fn symbol(graph: &Sdfg, kernel: usize, function: usize) -> String {
    format!("kernel{kernel}_{}_closure{function}", graph.label())
}

/// The functions of the module's kernel with this number. Users' names reach the text only with locations.
pub(crate) fn kernel(graph: &Sdfg, number: usize, functions: &[Function], lanes: i64, has_locations: bool) -> String {
    let print = |(place, function)| {
        let (values, memories, returned) = Default::default();
        let printer =
            Printer { graph, function, has_locations, writer: Writer::new(lanes), values, memories, returned };
        printer.print(&symbol(graph, number, place))
    };
    functions.iter().enumerate().map(print).collect()
}

/// What has a value at some place in a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name {
    Variable(Variable),
    /// A pointer, as a subscript into its memory.
    Pointer(usize),
    Symbol(Symbol),
}

struct Printer<'a> {
    graph: &'a Sdfg,
    function: &'a Function,
    has_locations: bool,
    writer: Writer,
    values: HashMap<Name, String>,
    /// For each pointer, its memref and the type of that one's elements.
    memories: HashMap<usize, (String, Type)>,
    returned: Vec<(String, Type)>,
}

fn memref(ty: Type) -> String {
    format!("memref<?x{ty}>")
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// Adds what `body` gives a new value to `changed`.
fn find_changes(body: &[Statement], changed: &mut Vec<Name>) {
    for statement in body {
        let name = match statement {
            Statement::Assign(variable, _) => Name::Variable(*variable),
            Statement::Advance(pointer, _) => Name::Pointer(*pointer),
            Statement::Loop(.., inner) | Statement::Strips(.., inner) | Statement::Scope(inner) => {
                find_changes(inner, changed);
                continue;
            }
            Statement::If(_, then, otherwise) => {
                [then, otherwise].into_iter().for_each(|inner| find_changes(inner, changed));
                continue;
            }
            _ => continue,
        };
        if !changed.contains(&name) {
            changed.push(name);
        }
    }
}

impl Printer<'_> {
    fn print(mut self, name: &str) -> String {
        let mut parameters = Vec::new();
        for (place, capture) in self.function.captures.iter().enumerate() {
            let global = &self.graph.globals[capture.global];
            let ty = if capture.passing == Passing::Pointer { memref(global.ty) } else { scalar(global.ty) };
            let label = if self.has_locations { format!(" loc({})", quoted(&global.name)) } else { String::new() };
            parameters.push(format!("%capture{place}: {ty}{label}"));
        }
        if self.function.tiling.is_some() {
            parameters.push(format!("%box: {}, %scratch: memref<?xi8>", memref(Type::I32)));
            // At the top, because any store might otherwise be taken to change them.
            Column::all().for_each(|column| _ = self.column(column));
        }
        self.body(&self.function.body);
        let (values, types): (Vec<_>, Vec<_>) = self.returned.iter().map(|(v, ty)| (v.clone(), scalar(*ty))).unzip();
        let (values, types) = (listed(values), listed(types));
        self.writer.line(&if types.is_empty() { "return".into() } else { format!("return {values} : {types}") });
        format!("\n  func.func @{name}({}) -> ({types}) {{\n{}  }}\n", listed(parameters), self.writer.finish())
    }

    fn column(&mut self, column: Column) -> String {
        let entry = match (column, self.function.row) {
            (Column::Lower(0), Some(_)) => return self.writer.number(0),
            (Column::Upper(0), Some(cells)) => return self.writer.number(cells),
            _ => self.writer.number(Column::all().take_while(|other| *other != column).count() as i64),
        };
        let entry = self.writer.pure(format!("memref.load %box[{entry}] : {}", memref(Type::I32)));
        self.writer.pure(format!("arith.index_cast {entry} : i32 to index"))
    }

    /// `start`, if there is one, plus `index`. The constant comes last, so that neighbours share the rest.
    fn sum(&mut self, mut start: Option<String>, index: &Index) -> String {
        for (atom, weight) in index.terms() {
            let value = self.atom(atom);
            let term = if *weight == 1 { value } else { self.writer.with_number("muli", &value, *weight) };
            start = Some(start.map_or(term.clone(), |sum| self.writer.on_indices("addi", &sum, &term)));
        }
        match start {
            Some(sum) if index.constant == 0 => sum,
            Some(sum) => self.writer.with_number("addi", &sum, index.constant),
            None => self.writer.number(index.constant),
        }
    }

    fn index(&mut self, index: &Index) -> String {
        self.sum(None, index)
    }

    fn atom(&mut self, atom: &Atom) -> String {
        /// So many times the divisor keeps the dividend positive. Unsigned division by a constant is much the shorter.
        const BIAS: i64 = 1 << 32;
        match atom {
            Atom::Symbol(symbol) => self.values[&Name::Symbol(*symbol)].clone(),
            Atom::Column(column) => self.column(*column),
            Atom::Quotient(inner, divisor) | Atom::Remainder(inner, divisor) => {
                let dividend = self.index(&((**inner).clone() + divisor * BIAS));
                if let Atom::Remainder(..) = atom {
                    return self.writer.with_number("remui", &dividend, *divisor);
                }
                let quotient = self.writer.with_number("divui", &dividend, *divisor);
                self.writer.with_number("subi", &quotient, BIAS)
            }
        }
    }

    /// An element as operations name it, and its type in memory.
    fn element(&mut self, Address { pointer, offset }: &Address) -> (String, Type) {
        let subscript = self.sum(Some(self.values[&Name::Pointer(*pointer)].clone()), offset);
        let (memory, ty) = &self.memories[pointer];
        (format!("{memory}[{subscript}]"), *ty)
    }

    fn get(&self, variable: Variable) -> (String, Type) {
        (self.values[&Name::Variable(variable)].clone(), self.function.types[variable.0])
    }

    fn body(&mut self, body: &[Statement]) {
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Let(variable, value) | Statement::Assign(variable, value) => {
                let source = self.function.sources[variable.0].as_deref().filter(|_| self.has_locations);
                self.writer.location = source.map(location).unwrap_or_default();
                let value = self.expression(self.function.types[variable.0], value);
                self.writer.location.clear();
                self.values.insert(Name::Variable(*variable), value);
            }
            Statement::Pointer(pointer, ty, base, offset) => {
                // A mask in memory has lanes as wide as the reals'.
                let ty = if *ty == Type::Bool { self.graph.precision.bits() } else { *ty };
                let memory = match base {
                    Base::Capture(place) => format!("%capture{place}"),
                    _ => {
                        let bytes = self.function.tiling.map_or(0, |tiling| tiling.scratch_bytes);
                        let [start, length] = [0, bytes / ty.bytes()].map(|number| self.writer.number(number as i64));
                        let view = format!("memref.view %scratch[{start}][{length}] : memref<?xi8> to {}", memref(ty));
                        self.writer.pure(view)
                    }
                };
                let subscript = self.index(offset);
                self.memories.insert(*pointer, (memory, ty));
                self.values.insert(Name::Pointer(*pointer), subscript);
            }
            Statement::Advance(pointer, elements) => {
                let moved = self.sum(Some(self.values[&Name::Pointer(*pointer)].clone()), elements);
                self.values.insert(Name::Pointer(*pointer), moved);
            }
            Statement::Stream(to, value) => self.stream(to, *value),
            Statement::Store(to, value, count) => self.store(to, *value, count.as_ref()),
            Statement::Scatter(to, stride, variable, count) => {
                let ((operands, types), (value, _)) = (self.spaced(to, *stride, count), self.get(*variable));
                self.writer.line(&format!("vector.scatter {operands}, {value} : {types}"));
            }
            Statement::Return(_, variable) => {
                let (vector, ty) = self.get(*variable);
                self.returned.push((self.writer.first_lane(&vector, ty), ty));
            }
            Statement::Prefetch(at, level) => {
                let ((element, ty), locality) = (self.element(at), 4 - level);
                self.writer
                    .line(&format!("memref.prefetch {element}, read, locality<{locality}>, data : {}", memref(ty)));
            }
            Statement::Loop(symbol, first, step, limit, body) => {
                self.repeat(*symbol, [first, limit], *step, body, |_, _| {});
            }
            Statement::Strips(first, step, limit, body) => {
                self.repeat(STRIP[0], [first, limit], *step, body, |printer, limit| {
                    let end = printer.index(&(Index::from(STRIP[0]) + *step));
                    let end = printer.writer.on_indices("minsi", &end, limit);
                    printer.values.insert(Name::Symbol(STRIP[1]), end);
                });
            }
            Statement::If(test, then, otherwise) => match self.condition(test) {
                Some(condition) => self.branch(&condition, [then, otherwise]),
                None => self.body(then),
            },
            Statement::Scope(body) => self.body(body),
            // `scf.for` cannot say it, and LLVM writes short loops out by itself.
            Statement::Unroll(_) => {}
            Statement::Threads(..) | Statement::Define(..) | Statement::Put(..) | Statement::Barrier => {
                unreachable!("only a device has threads")
            }
        }
    }

    fn store(&mut self, to: &Address, variable: Variable, count: Option<&Index>) {
        let ((element, stored), (mut value, ty)) = (self.element(to), self.get(variable));
        if ty == Type::Bool {
            value = self.writer.convert("extsi", &value, ty, stored);
        }
        let (memory, vector) = (memref(stored), self.writer.vector(stored));
        let line = match count {
            None => format!("vector.store {value}, {element} : {memory}, {vector}"),
            Some(count) if count.as_constant() == Some(1) => {
                format!("memref.store {}, {element} : {memory}", self.writer.first_lane(&value, stored))
            }
            Some(count) => {
                let (mask, lanes) = (self.first_lanes(count), self.writer.vector(Type::Bool));
                format!("vector.maskedstore {element}, {mask}, {value} : {memory}, {lanes}, {vector}")
            }
        };
        self.writer.line(&line);
    }

    fn first_lanes(&mut self, count: &Index) -> String {
        let (count, lanes) = (self.index(count), self.writer.vector(Type::Bool));
        self.writer.pure(format!("vector.create_mask {count} : {lanes}"))
    }

    /// The operands of a gather or a scatter but for its vector, and the types of all.
    fn spaced(&mut self, first: &Address, stride: i64, count: &Index) -> (String, String) {
        let ((element, ty), steps, mask) = (self.element(first), self.writer.steps(stride), self.first_lanes(count));
        let vectors = listed([Type::I32, Type::Bool, ty].map(|ty| self.writer.vector(ty)));
        (format!("{element}[{steps}], {mask}"), format!("{}, {vectors}", memref(ty)))
    }

    /// Only a store that is known to be aligned passes the caches, and only a memref of its own can be said to be so.
    fn stream(&mut self, Address { pointer, offset }: &Address, variable: Variable) {
        let subscript = self.sum(Some(self.values[&Name::Pointer(*pointer)].clone()), offset);
        let ((memory, _), (value, ty), lanes) = (&self.memories[pointer], self.get(variable), self.writer.lanes);
        let (part, vector) = (format!("memref<{lanes}x{ty}, strided<[1], offset: ?>>"), self.writer.vector(ty));
        let shape = format!("offset: [{subscript}], sizes: [{lanes}], strides: [1]");
        let view =
            self.writer.value(&format!("memref.reinterpret_cast {memory} to {shape} : {} to {part}", memref(ty)));
        let first = self.writer.number(0);
        self.writer.line(&format!("memref.assume_alignment {view}, {} : {part}", lanes as usize * ty.bytes()));
        self.writer.line(&format!("vector.store {value}, {view}[{first}] {{nontemporal = true}} : {part}, {vector}"));
    }

    /// There is none if the test always holds.
    fn condition(&mut self, test: &Test) -> Option<String> {
        match test {
            Test::NotNegative(indices) => indices.iter().fold(None, |all: Option<String>, index| {
                let index = self.index(index);
                let holds = self.writer.with_number("cmpi sge,", &index, 0);
                Some(all.map_or(holds.clone(), |all| self.writer.pure(format!("arith.andi {all}, {holds} : i1"))))
            }),
            Test::Mask(mask) | Test::Holds(mask) => Some(self.writer.first_lane(&self.get(*mask).0, Type::Bool)),
        }
    }

    /// What `bodies` change and was declared before them, and the list of its types.
    fn carried(&self, bodies: &[&[Statement]]) -> (Vec<Name>, String) {
        let mut changed = Vec::new();
        bodies.iter().for_each(|body| find_changes(body, &mut changed));
        changed.retain(|name| self.values.contains_key(name));
        let ty = |name: &Name| match name {
            Name::Variable(variable) => self.writer.vector(self.function.types[variable.0]),
            _ => "index".into(),
        };
        let types = listed(changed.iter().map(ty));
        (changed, types)
    }

    /// Fills the region that has been opened, and yields what is `carried`.
    fn region(&mut self, (carried, types): &(Vec<Name>, String), fill: impl FnOnce(&mut Self)) {
        let outside = self.values.clone();
        fill(self);
        if !carried.is_empty() {
            let yielded = listed(carried.iter().map(|name| self.values[name].clone()));
            self.writer.line(&format!("scf.yield {yielded} : {types}"));
        }
        self.writer.close();
        self.values = outside;
    }

    /// Writes an operation that opens with `head`, whose regions `fill` writes and whose results are `carried`.
    fn structured(&mut self, head: &str, (carried, types): &(Vec<Name>, String), fill: impl FnOnce(&mut Self)) {
        let results: Vec<String> = carried.iter().map(|_| self.writer.name()).collect();
        self.writer.open(&match results.is_empty() {
            true => format!("{head} {{"),
            false => format!("{} = {head} -> ({types}) {{", results.join(", ")),
        });
        fill(self);
        self.writer.line("}");
        self.values.extend(carried.iter().copied().zip(results));
    }

    /// A loop, in which `enter` is given the limit before the body is written.
    fn repeat(
        &mut self,
        symbol: Symbol,
        ends: [&Index; 2],
        step: i64,
        body: &[Statement],
        enter: impl FnOnce(&mut Self, &str),
    ) {
        let ([first, limit], step) = (ends.map(|end| self.index(end)), self.writer.number(step));
        let (carried, counter) = (self.carried(&[body]), format!("%{symbol}"));
        let inner: Vec<(Name, String)> = carried.0.iter().map(|name| (*name, self.writer.name())).collect();
        let mut head = format!("scf.for {counter} = {first} to {limit} step {step}");
        if !inner.is_empty() {
            head +=
                &format!(" iter_args({})", listed(inner.iter().map(|(n, own)| format!("{own} = {}", self.values[n]))));
        }
        self.structured(&head, &carried, |printer| {
            printer.region(&carried, |printer| {
                printer.values.extend(inner.into_iter().chain([(Name::Symbol(symbol), counter)]));
                enter(printer, &limit);
                printer.body(body);
            });
        });
    }

    fn branch(&mut self, condition: &str, [then, otherwise]: [&[Statement]; 2]) {
        let carried = self.carried(&[then, otherwise]);
        self.structured(&format!("scf.if {condition}"), &carried, |printer| {
            printer.region(&carried, |printer| printer.body(then));
            if !otherwise.is_empty() || !carried.0.is_empty() {
                printer.writer.open("} else {");
                printer.region(&carried, |printer| printer.body(otherwise));
            }
        });
    }

    fn expression(&mut self, ty: Type, value: &Expression) -> String {
        match value {
            Expression::Constant(value) => self.writer.splat(*value),
            Expression::Copy(variable) => self.get(*variable).0,
            Expression::Apply(op, arguments) => {
                let (values, types): (Vec<_>, Vec<_>) = arguments.iter().map(|&argument| self.get(argument)).unzip();
                self.writer.apply(*op, types[types.len() - 1], &values.iter().map(String::as_str).collect::<Vec<_>>())
            }
            Expression::Ramp(first, step) => {
                let first = self.index(first);
                let first = self.writer.value(&format!("arith.index_cast {first} : index to i32"));
                let [first, steps] = [self.writer.broadcast(&first, ty), self.writer.steps(*step)];
                self.writer.apply(Op::Add, ty, &[&first, &steps])
            }
            Expression::Load(from) | Expression::Broadcast(from) => {
                let (element, stored) = self.element(from);
                let (memory, vector) = (memref(stored), self.writer.vector(stored));
                let loaded = if let Expression::Load(_) = value {
                    self.writer.value(&format!("vector.load {element} : {memory}, {vector}"))
                } else {
                    let one = self.writer.value(&format!("memref.load {element} : {memory}"));
                    self.writer.broadcast(&one, stored)
                };
                if ty != Type::Bool {
                    return loaded;
                }
                let zero = self.writer.splat(Value::new(stored, 0.0));
                self.writer.apply(Op::Lt, stored, &[&loaded, &zero])
            }
            Expression::Gather(from, stride, count) => {
                let ((operands, types), rest) =
                    (self.spaced(from, *stride, count), self.writer.splat(Value::new(ty, 0.0)));
                self.writer
                    .value(&format!("vector.gather {operands}, {rest} : {types} into {}", self.writer.vector(ty)))
            }
            Expression::Captured(place) => self.writer.broadcast(&format!("%capture{place}"), ty),
            Expression::Window(low, high, first) => self.shuffle([*low, *high], *first, 1),
            Expression::Alternate(low, high, first) => self.shuffle([*low, *high], *first, 2),
            Expression::Rotate(vector, first) => self.shuffle([*vector; 2], *first, 1),
            Expression::Element(..) | Expression::Integer(_) => unreachable!("only a device has threads"),
        }
    }

    fn shuffle(&mut self, vectors: [Variable; 2], first: i64, step: i64) -> String {
        let [(low, ty), (high, _)] = vectors.map(|vector| self.get(vector));
        let lanes: Vec<i64> = (0..self.writer.lanes).map(|lane| first + step * lane).collect();
        let vector = self.writer.vector(ty);
        self.writer.value(&format!("vector.shuffle {low}, {high} {lanes:?} : {vector}, {vector}"))
    }
}
