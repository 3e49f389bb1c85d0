//! The statements of one turn of a loop along a row.

use patchflux_dsl::{Op, Type, Value};
use rustc_hash::FxHashMap;

use super::place::Place;
use super::{Fetch, Member, Row, Transient};
use crate::graph::{Combine, Container, Index, LINE_BYTES, Memlet, Node, NodeId, Rows, Symbol};
use crate::loops::{Address, Expression, Statement, Test, Variable, order};

/// The cycles of waiting that a core hides by itself.
const PATIENCE: usize = 8;

/// The values of the iteration that is being written.
#[derive(Default)]
struct Iteration {
    statements: Vec<Statement>,
    /// Stores that wait for the end: a test that they all share, and what is done if it holds and if not.
    last: Vec<(Test, Statement, Statement)>,
    loads: FxHashMap<Place, Variable>,
    windows: FxHashMap<(Variable, Variable, i64), Variable>,
    latest: FxHashMap<Transient, Variable>,
    /// Whether it may lie before the row's start.
    is_early: bool,
    /// The cells that are left in the row, if those may be fewer than a vector.
    remaining: Option<Index>,
}

impl Row<'_, '_> {
    pub(super) fn iteration(&mut self, early: i64, is_early: bool, remaining: Option<Index>) -> Vec<Statement> {
        let mut now = Iteration { remaining, is_early, ..Iteration::default() };
        for (number, member) in self.members.iter().enumerate().filter(|(_, member)| member.early_vectors >= early) {
            self.block(&mut now, number, member);
        }
        now.statements =
            order::interleaved(now.statements, self.lowering.pipeline.schedule.patience.unwrap_or(PATIENCE));
        if let Some((test, ..)) = now.last.first().cloned() {
            let (then, otherwise) = now.last.drain(..).map(|(_, then, otherwise)| (then, otherwise)).unzip();
            now.statements.push(Statement::If(test, then, otherwise));
        }
        let mut rotations = Vec::new();
        for (local, vectors) in &self.history {
            let newer = now.latest.get(local).into_iter().chain(vectors);
            let moves: Vec<_> = vectors.iter().copied().zip(newer.copied()).collect();
            rotations.extend(moves.into_iter().rev().filter(|_| now.latest.contains_key(local)));
        }
        for (place, vector) in self.carried.clone() {
            let ty = self.lowering.variables.types[vector.0];
            rotations.push((vector, self.load(&mut now, ty, place.moved(self.lowering.lanes))));
        }
        now.statements.extend(rotations.into_iter().map(|(to, from)| Statement::Assign(to, Expression::Copy(from))));
        now.statements
    }

    /// Reads are made where they are first needed, which keeps few registers busy.
    fn block(&mut self, now: &mut Iteration, number: usize, member: &Member) {
        let nodes = &member.block.nodes;
        let types = member.block.types(self.lowering.scope).expect("the graph is verified");
        let mut values: Vec<Option<Variable>> = vec![None; nodes.len()];
        for (place, node) in nodes.iter().enumerate() {
            self.lowering.variables.source = member.block.sources[place].clone();
            let mut value_of = |row: &mut Self, now: &mut Iteration, id: NodeId| {
                *values[id.0].get_or_insert_with(|| row.fetch(now, row.fetches[number][id.0].expect("only reads wait")))
            };
            values[place] = Some(match node {
                Node::Read(_) => continue,
                Node::Constant(value) => self.lowering.variables.constant(*value),
                Node::Index(index) => {
                    let step = self.along.and_then(|symbol| index.stride(symbol)).unwrap_or(0);
                    let ramp = Expression::Ramp(self.ahead(member, index), step);
                    self.emit(now, Type::I32, ramp)
                }
                Node::Tasklet(op, arguments) => {
                    let arguments = arguments.iter().map(|&argument| value_of(self, now, argument)).collect();
                    self.emit(now, types[place], Expression::Apply(*op, arguments))
                }
                Node::Write(memlet, value, combine) => {
                    for (read, node) in nodes.iter().enumerate() {
                        if matches!(node, Node::Read(old) if may_overlap(old, memlet)) {
                            value_of(self, now, NodeId(read));
                        }
                    }
                    let value = value_of(self, now, *value);
                    self.write(now, member, memlet, value, *combine);
                    continue;
                }
            });
        }
        self.lowering.variables.source = None;
    }

    fn emit(&mut self, now: &mut Iteration, ty: Type, value: Expression) -> Variable {
        self.lowering.variables.emit(&mut now.statements, ty, value)
    }

    fn address(&self, now: &Iteration, place: Place) -> Address {
        place.at(self.along.map_or(0.into(), Index::from), !now.is_early)
    }

    fn load(&mut self, now: &mut Iteration, ty: Type, place: Place) -> Variable {
        self.carried.get(&place).or(now.loads.get(&place)).copied().unwrap_or_else(|| {
            let vector = self.emit(now, ty, Expression::Load(self.address(now, place)));
            now.loads.insert(place, vector);
            vector
        })
    }

    fn fetch(&mut self, now: &mut Iteration, fetch: Fetch) -> Variable {
        let lanes = self.lowering.lanes;
        let (low, high, lane) = match fetch {
            Fetch::Fixed(variable) => return variable,
            Fetch::Alternate(ty, place, lane) => {
                let [low, high] = [0, lanes].map(|cells| self.load(now, ty, place.moved(cells)));
                return self.emit(now, ty, Expression::Alternate(low, high, lane));
            }
            Fetch::Gathered(ty, place) => {
                let count = now.remaining.clone().unwrap_or(lanes.into());
                return self.emit(now, ty, Expression::Gather(self.address(now, place), place.stride, count));
            }
            Fetch::Loaded(ty, place, 0) => return self.load(now, ty, place),
            Fetch::Loaded(ty, place, lane) => (self.load(now, ty, place), self.load(now, ty, place.moved(lanes)), lane),
            Fetch::Forwarded(local, behind) => {
                let vector =
                    |age: i64| if age == 0 { now.latest[&local] } else { self.history[&local][age as usize - 1] };
                match (behind / lanes, behind % lanes) {
                    (age, 0) => return vector(age),
                    (age, cells) => (vector(age + 1), vector(age), lanes - cells),
                }
            }
        };
        now.windows.get(&(low, high, lane)).copied().unwrap_or_else(|| {
            let window = self.emit(now, self.lowering.variables.types[low.0], Expression::Window(low, high, lane));
            now.windows.insert((low, high, lane), window);
            window
        })
    }

    fn write(
        &mut self,
        now: &mut Iteration,
        member: &Member,
        memlet: &Memlet,
        mut value: Variable,
        combine: Option<Combine>,
    ) {
        let ty = self.lowering.variables.types[value.0];
        let zero = |row: &mut Self| row.lowering.variables.constant(Value::new(ty, 0.0));
        if let Some(&scalar) = self.lowering.scalars.get(&memlet.container) {
            let scalar = if member.plane > 0 { self.lowering.share(memlet.container, member.plane) } else { scalar };
            // Lanes past the row's end must leave their shares as they are.
            if let (Some(_), Some(combine), Some(remaining)) =
                (self.lowering.partial(memlet.container), combine, now.remaining.clone())
            {
                let left = self.emit(now, Type::I32, Expression::Ramp(remaining, -1));
                let none = self.lowering.variables.constant(Value::new(Type::I32, 0.0));
                let inside = self.emit(now, Type::Bool, Expression::Apply(Op::Lt, vec![none, left]));
                let identity = self.lowering.variables.constant(combine.identity(ty));
                value = self.emit(now, ty, Expression::Apply(Op::Select, vec![inside, value, identity]));
            }
            let new =
                combine.map_or(Expression::Copy(value), |combine| combine.expression(scalar, value, || zero(self)));
            return now.statements.push(Statement::Assign(scalar, new));
        }
        let mut count = now.remaining.clone();
        if let Container::Local(number) = memlet.container {
            // A copy, because the value may be a carried load, which changes before the history does.
            let latest = self.emit(now, ty, Expression::Copy(value));
            now.latest.insert((number, member.plane), latest);
            match self.lowering.scope.locals[number].slot.map(|slot| slot.rows) {
                None => return,
                Some(Rows::Tile { .. }) => {}
                // A ring's rows have room for whole vectors.
                Some(_) => count = None,
            }
        }
        let (_, place, _) = self.place(member, memlet);
        if place.stride != 1 {
            let count = count.unwrap_or(self.lowering.lanes.into());
            return now.statements.push(Statement::Scatter(self.address(now, place), place.stride, value, count));
        }
        // A ring's newest row may replace its oldest, which a later member still needs.
        let is_replaced = |fetch: &Fetch| matches!(*fetch, Fetch::Loaded(_, loaded, 0) if loaded == place);
        if matches!(memlet.container, Container::Local(_)) && self.fetches.iter().flatten().flatten().any(is_replaced) {
            self.load(now, ty, place);
        }
        if let Some(combine) = combine {
            let held = self.emit(now, ty, Expression::Broadcast(self.address(now, place)));
            let joined = combine.expression(held, value, || zero(self));
            value = self.emit(now, ty, joined);
        }
        let store = Statement::Store(self.address(now, place), value, count);
        let streams = self.lowering.streamed.contains(&memlet.container) && ty == self.lowering.graph.precision.real();
        if streams && place.ring.is_some() {
            now.statements.push(Statement::Stream(self.address(now, place), value));
        } else if streams {
            // A row's ends stay in cache, since its ghosts are about to be copied from them.
            let (x, line) = (Index::from(Symbol::X), (LINE_BYTES / ty.bytes()) as i64);
            let last_line = (i64::from(self.lowering.graph.shape.largest[0]) - 1) / line * line;
            let inside = Test::NotNegative(vec![x.clone() - line, x * -1 + (last_line - 1)]);
            now.last.push((inside, Statement::Stream(self.address(now, place), value), store));
        } else {
            now.statements.push(store);
        }
    }
}

fn may_overlap(a: &Memlet, b: &Memlet) -> bool {
    let differ = |(a, b): (&Index, &Index)| a.as_constant().zip(b.as_constant()).is_some_and(|(a, b)| a != b);
    a.container == b.container && !a.subscripts.iter().zip(&b.subscripts).any(differ)
}
