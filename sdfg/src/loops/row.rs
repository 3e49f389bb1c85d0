//! Lowers the blocks that share one loop along a row, a vector at a time.
//!
//! A value that one block passes to a later one of the same row stays in registers: the last few vectors of it are
//! carried from one iteration to the next, and a neighbour is a shuffle of two of them.

use std::collections::{BTreeMap, BTreeSet};

use patchflux_dsl::{Op, Type, Value};
use rustc_hash::FxHashMap;

use super::function::{Location, Lowering};
use super::overlap::Halves;
use super::prefetch::{Stream, Turn};
use super::{Address, Base, Expression, Statement, Test, Variable, order};
use crate::graph::{
    Atom, Block, Column, Combine, Container, Index, LINE_BYTES, Memlet, Node, NodeId, Range, Rows, Symbol, X,
};

/// Up to this many operations, a loop is worth a second copy for a row's last, partial vector.
const COPIED_LOOP: usize = 200;
/// Up to this many, it has registers to spare for loads that the next iteration needs.
const SMALL_LOOP: usize = 96;
/// A row of up to this many operations is written out, which saves its loop and the moves between iterations.
const UNROLLED_OPERATIONS: usize = 400;

/// The cycles of waiting that a core hides by itself.
const PATIENCE: usize = 8;

/// A block in a loop along a row.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub block: &'a Block,
    /// The cells that it works ahead of the loop's index.
    pub lead: i64,
    /// The vectors before the row's start at which it begins.
    pub early_vectors: i64,
    /// The planes that it works ahead of the outermost index.
    pub plane: i64,
}

/// A vector of memory, as seen from the loop's index.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Place {
    pointer: usize,
    /// The elements from the pointer, or in a ring the cells from the index.
    offset: i64,
    /// The elements from the pointer to the row's start, and the period, if the row is a ring.
    ring: Option<(i64, i64)>,
}

impl Place {
    fn moved(self, cells: i64) -> Self {
        Self { offset: self.offset + cells, ..self }
    }

    /// Its address when the loop's index is `x`, which may be known to lie in the box.
    fn at(self, x: Index, is_inside: bool) -> Address {
        let offset = match self.ring {
            Some((start, _)) if is_inside && self.offset == 0 => x + start,
            Some((start, period)) => (x + self.offset).remainder(period) + start,
            None => x + self.offset,
        };
        Address { pointer: self.pointer, offset }
    }
}

/// A transient's number, and the plane of it that a member works on.
type Transient = (usize, i64);

/// How a read gets its value.
#[derive(Clone, Copy)]
enum Fetch {
    /// From a variable that does not change along the row.
    Fixed(Variable),
    /// From the registers of a transient, some cells behind its latest vector.
    Forwarded(Transient, i64),
    /// From memory, some lanes into an aligned vector.
    Loaded(Type, Place, i64),
}

pub(super) struct Row<'a, 'b> {
    lowering: &'b mut Lowering<'a>,
    members: &'b [Member<'b>],
    /// The loop's symbol, or `None` if the blocks run once, on scalars.
    along: Option<Symbol>,
    shuffles: bool,
    /// Whether the compiler is asked to write the loop out.
    is_unrolled: bool,
    /// What comes before the loop.
    preamble: Vec<Statement>,
    pointers: FxHashMap<(Base, Type, Index), usize>,
    /// For each member and each of its nodes that reads.
    fetches: Vec<Vec<Option<Fetch>>>,
    /// For each forwarded transient, its vectors of the last iterations, the latest first.
    history: BTreeMap<Transient, Vec<Variable>>,
    /// Loads that the last iteration has made already, one vector further on.
    carried: BTreeMap<Place, Variable>,
}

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

impl<'a, 'b> Row<'a, 'b> {
    /// Whether every access moves by one element with each step of `symbol`, or is a read or a share that stays put.
    pub fn can_vectorise(lowering: &Lowering, block: &Block, &Range { symbol, ref lower, .. }: &Range) -> bool {
        let stride = |memlet| match lowering.locate(memlet) {
            // Only inside the box is a ring a plain row.
            Some(Location { distance, ring: Some((cell, _)), .. }) if cell.mentions(symbol) => {
                let is_inside = (symbol, cell, lower) == (Symbol::X, Symbol::X.into(), &Column::Lower(0).into());
                (distance + symbol).stride(symbol).filter(|_| is_inside)
            }
            location => location.map_or(Some(0), |location| location.distance.stride(symbol)),
        };
        block.nodes.iter().all(|node| match node {
            Node::Index(index) => index.stride(symbol).is_some(),
            Node::Read(memlet) => matches!(stride(memlet), Some(0 | 1)),
            Node::Write(memlet, _, None) => stride(memlet) == Some(1),
            Node::Write(memlet, _, Some(_)) => lowering.partial(memlet.container).is_some(),
            Node::Constant(_) | Node::Tasklet(..) => true,
        })
    }

    /// A block over exactly `range`, or once.
    pub fn plain(lowering: &'b mut Lowering<'a>, members: &'b [Member<'b>], range: Option<&Range>) -> Vec<Statement> {
        let mut row = Self::new(lowering, members, range.map(|range| range.symbol), false);
        let body = match range {
            Some(range) => vec![row.segment(range, [range.lower.clone(), range.upper.clone()], 0, true, &[])],
            None => row.iteration(0, false, Some(1.into())),
        };
        [row.preamble, body].concat()
    }

    /// What a lone member does from its early start until some `vectors` before the start of `range`.
    pub fn early(
        lowering: &'b mut Lowering<'a>,
        member: &'b [Member<'b>; 1],
        range: &Range,
        vectors: i64,
    ) -> Vec<Statement> {
        let ends = [member[0].early_vectors, vectors].map(|early| range.lower.clone() - early * lowering.lanes);
        let mut row = Self::new(lowering, member, Some(Symbol::X), false);
        let body = row.segment(range, ends, member[0].early_vectors, false, &[]);
        [row.preamble, vec![body]].concat()
    }

    /// The members over `range`, each starting as early as it needs to.
    pub fn marching(
        lowering: &'b mut Lowering<'a>,
        members: &'b [Member<'b>],
        range: &Range,
        streams: &[Stream],
    ) -> Vec<Statement> {
        let (lanes, pipeline) = (lowering.lanes, lowering.pipeline);
        let is_whole_row = range.lower == Column::Lower(0).into();
        let operations: usize = members.iter().map(|member| member.block.operations()).sum();
        // At 64 bytes every unaligned load splits a cache line. At 32 half of them do, and shuffles take registers.
        let planes = 1 + members[members.len() - 1].plane as usize;
        let pays = pipeline.machine.vector_bytes >= if operations <= planes * SMALL_LOOP { 32 } else { 64 };
        let shuffles = pipeline.schedule.shuffle.unwrap_or(pays && !lowering.loads_unaligned);
        let mut row = Self::new(lowering, members, Some(Symbol::X), shuffles);
        let mut starts: Vec<i64> = members.iter().map(|member| member.early_vectors).collect();
        starts.sort_unstable_by(|a, b| b.cmp(a));
        starts.dedup();
        let at = |early: i64| range.lower.clone() - early * lanes;
        row.carry_loads(&at(starts[0]), operations);

        let has_ghosts = starts[starts.len() - 1] == 0 && is_whole_row && row.lowering.graph.period().is_none();
        let streams = &row.aim(streams, has_ghosts);
        let mut body: Vec<Statement> =
            starts.windows(2).map(|pair| row.segment(range, [at(pair[0]), at(pair[1])], pair[0], false, &[])).collect();
        let (mut start, end) = (at(starts[starts.len() - 1]), range.upper.clone());
        let leaves_scratch =
            |memlet: &Memlet| !memlet.subscripts.is_empty() == matches!(memlet.container, Container::Global(_));
        let ragged = !row.lowering.rows_fill_vectors() && members.iter().any(|m| m.block.writes().any(leaves_scratch));
        let vectors = row.lowering.baked_row().filter(|_| is_whole_row).map_or(0, |cells| cells / lanes);
        row.is_unrolled = vectors > 1 && vectors as usize * operations <= UNROLLED_OPERATIONS;
        if row.is_unrolled {
            body.push(Statement::Unroll(vectors));
        }
        if ragged && operations <= COPIED_LOOP {
            let whole = end.clone() - (end.clone() - range.lower.clone()).remainder(lanes);
            body.push(row.segment(range, [start, whole.clone()], 0, false, streams));
            start = whole;
        }
        body.push(row.segment(range, [start, end], 0, ragged, streams));
        [row.preamble, body].concat()
    }

    fn new(lowering: &'b mut Lowering<'a>, members: &'b [Member<'b>], along: Option<Symbol>, shuffles: bool) -> Self {
        let (is_unrolled, preamble, pointers, fetches, history, carried) = Default::default();
        let mut row =
            Self { lowering, members, along, shuffles, is_unrolled, preamble, pointers, fetches, history, carried };
        let mut leads: FxHashMap<Container, i64> = FxHashMap::default();
        for member in members {
            let plan = |node: &Node| if let Node::Read(m) = node { Some(row.plan(member, m, &leads)) } else { None };
            let fetches = member.block.nodes.iter().map(plan).collect();
            row.fetches.push(fetches);
            leads.extend(member.block.writes().map(|memlet| (memlet.container, member.lead)));
        }
        row
    }

    /// What each iteration asks for. Streams that turn at the tile's end have pointers of their own.
    fn aim(&mut self, streams: &[Stream], has_ghosts: bool) -> Vec<Statement> {
        let here = Member { lead: 0, plane: 0, ..self.members[0] };
        let turns = streams.iter().any(|stream| !stream.turns.is_empty());
        let shared = turns.then(|| std::mem::take(&mut self.pointers));
        let (mut requests, mut turned) = (Vec::new(), BTreeSet::new());
        for Stream { row, rows, level, turns } in streams {
            let (_, place, _) = self.place(&here, row);
            if let (Container::Global(array), true) = (row.container, turned.insert(place.pointer)) {
                let axes =
                    &self.lowering.graph.globals[array].layout().expect("a stream is of an array").extents()[X..];
                for Turn { tests, cells } in turns {
                    let elements =
                        cells.iter().zip(axes).fold(Index::default(), |sum, (n, axis)| sum + n.clone() * axis.stride);
                    let jump = vec![Statement::Advance(place.pointer, elements)];
                    self.preamble.push(Statement::If(Test::NotNegative(tests.clone()), jump, Vec::new()));
                }
            }
            let (lanes, request) = (self.lowering.lanes, |x| Statement::Prefetch(place.at(x, true), *level));
            requests.extend((0..*rows).map(|vector| request(Index::from(Symbol::X) * *rows + vector * lanes)));
            // The line before a row holds its lower ghosts, and often the upper ones of the row before.
            if has_ghosts {
                self.preamble.push(request(Index::from(Column::Lower(0)) - lanes));
                let beyond = |vector| Index::from(Column::Upper(0)) * *rows + vector * lanes;
                self.preamble.extend((0..*rows - 1).map(beyond).map(request));
            }
        }
        if let Some(shared) = shared {
            self.pointers = shared;
        }
        requests
    }

    /// Decides how a read is served, given the leads of the earlier members' writes.
    fn plan(&mut self, member: &Member, memlet: &Memlet, leads: &FxHashMap<Container, i64>) -> Fetch {
        let lanes = self.lowering.lanes;
        if let Some(&scalar) = self.lowering.scalars.get(&memlet.container) {
            let ty = self.lowering.variables.types[scalar.0];
            let mut value = self.before(ty, Expression::Copy(scalar));
            // Joining each lane to the one half the width away leaves the total in all of them.
            if let Some(combine) = self.lowering.partial(memlet.container) {
                for halvings in 1..=lanes.ilog2() {
                    let other = self.before(ty, Expression::Rotate(value, lanes >> halvings));
                    let joined =
                        combine.expression(value, other, || self.lowering.variables.constant(Value::new(ty, 0.0)));
                    value = self.before(ty, joined);
                }
            }
            return Fetch::Fixed(value);
        }
        if let (Container::Local(number), Some(lead)) = (memlet.container, leads.get(&memlet.container)) {
            let local = &self.lowering.scope.locals[number];
            if let Some(offset) = memlet.offset(local.axes).filter(|offset| offset.axes() & !1 == 0) {
                let (ty, behind) = (local.ty, lead - member.lead - i64::from(offset[0]));
                let number = (number, member.plane);
                while (self.history.entry(number).or_default().len() as i64) * lanes < behind {
                    let vector = self.before(ty, Expression::Constant(Value::new(ty, 0.0)));
                    self.history.entry(number).or_default().push(vector);
                }
                return Fetch::Forwarded(number, behind);
            }
        }
        let (ty, place, moves) = self.place(member, memlet);
        if !moves {
            return Fetch::Fixed(self.before(ty, Expression::Broadcast(place.at(0.into(), true))));
        }
        let lane = if self.shuffles || place.ring.is_some() { place.offset.rem_euclid(lanes) } else { 0 };
        Fetch::Loaded(ty, place.moved(-lane), lane)
    }

    /// Keeps the vectors that shuffles take in registers for the next iteration, if there are registers to spare.
    fn carry_loads(&mut self, start: &Index, operations: usize) {
        let (lanes, pipeline) = (self.lowering.lanes, self.lowering.pipeline);
        let shuffled = self.fetches.iter().flatten().filter_map(|fetch| match *fetch {
            Some(Fetch::Loaded(ty, place, lane)) if lane != 0 => Some((place, ty)),
            _ => None,
        });
        let shuffled: BTreeSet<(Place, Type)> = shuffled.collect();
        let held = 3 * shuffled.len() + 2 * self.history.len();
        let divides = self.members.iter().any(|member| member.block.divides());
        let has_room = held <= pipeline.machine.vector_registers && operations <= SMALL_LOOP && !divides;
        if pipeline.schedule.carry.unwrap_or(has_room) && lanes > 1 {
            for (place, ty) in shuffled {
                let vector = self.before(ty, Expression::Load(place.at(start.clone(), false)));
                self.carried.insert(place, vector);
            }
        }
    }

    fn before(&mut self, ty: Type, value: Expression) -> Variable {
        self.lowering.variables.emit(&mut self.preamble, ty, value)
    }

    /// `index` as the member sees it.
    fn ahead(&self, member: &Member, index: &Index) -> Index {
        let outermost = self.lowering.outermost();
        index.substitute(&|atom| {
            let &Atom::Symbol(symbol) = atom else { return None };
            let lead = if symbol == Symbol::X { member.lead } else { 0 };
            Some(Index::from(symbol) + lead + if symbol == outermost { member.plane } else { 0 })
        })
    }

    /// An element's type and place, and whether it moves with the loop's index.
    fn place(&mut self, member: &Member, memlet: &Memlet) -> (Type, Place, bool) {
        let location = self.lowering.locate(memlet).expect("whatever is not in registers has a slot");
        let (Location { base, ty, .. }, mut index) = (&location, self.ahead(member, &location.distance));
        let (base, ty, mut ring) = (*base, *ty, None);
        if let Some((cell, period)) = location.ring.map(|(cell, period)| (self.ahead(member, &cell), period)) {
            match self.along.and_then(|symbol| cell.offset_from(symbol)) {
                Some(cells) => ring = Some((cells, period)),
                None => index = index + cell.remainder(period),
            }
        }
        let moving = self.along.filter(|&symbol| index.mentions(symbol));
        if let Some(symbol) = moving {
            index = index - symbol;
        }
        let offset = std::mem::take(&mut index.constant);
        let pointer = *self.pointers.entry((base, ty, index)).or_insert_with_key(|(_, _, index)| {
            self.lowering.pointers += 1;
            self.preamble.push(Statement::Pointer(self.lowering.pointers, ty, base, index.clone()));
            self.lowering.pointers
        });
        let place = match ring {
            Some((cells, period)) => Place { pointer, offset: cells, ring: Some((offset, period)) },
            None => Place { pointer, offset, ring: None },
        };
        (ty, place, moving.is_some() || ring.is_some())
    }

    fn address(&self, now: &Iteration, place: Place) -> Address {
        place.at(self.along.map_or(0.into(), Index::from), !now.is_early)
    }

    /// The loop over part of `range`, with the members that have begun `early` vectors before its start.
    fn segment(
        &mut self,
        range: &Range,
        [from, to]: [Index; 2],
        early: i64,
        masked: bool,
        requests: &[Statement],
    ) -> Statement {
        let is_early = (from.clone() - range.lower.clone()).as_constant().is_some_and(|cells| cells < 0);
        let few =
            (range.upper.clone() - range.lower.clone()).as_constant().filter(|&cells| cells <= self.lowering.lanes);
        let remaining = few.map_or_else(|| range.upper.clone() - range.symbol, Index::from);
        let body = self.iteration(early, is_early, masked.then_some(remaining));
        let with_requests = |mut body: Vec<Statement>| {
            let length = body.len();
            for (number, request) in requests.iter().enumerate().rev() {
                body.insert(number * length / requests.len(), request.clone());
            }
            body
        };
        let is_long = (to.clone() - from.clone()).as_constant().is_none() && !self.is_unrolled;
        match Halves::of(&body, self.lowering).filter(|_| is_long) {
            Some(halves) => halves.overlapped(self.lowering, range.symbol, [from, to], with_requests),
            None => Statement::Loop(range.symbol, from, self.lowering.lanes, to, with_requests(body)),
        }
    }

    fn iteration(&mut self, early: i64, is_early: bool, remaining: Option<Index>) -> Vec<Statement> {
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
