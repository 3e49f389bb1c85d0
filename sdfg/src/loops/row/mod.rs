//! Lowers the blocks that share one loop along a row, a vector at a time.
//!
//! A value that one block passes to a later one of the same row stays in registers: the last few vectors of it are
//! carried from one iteration to the next, and a neighbour is a shuffle of two of them.

mod iteration;
mod place;

use std::collections::{BTreeMap, BTreeSet};

use patchflux_dsl::{Type, Value};
use rustc_hash::FxHashMap;

use self::place::Place;
use super::function::{Location, Lowering};
use super::overlap::Halves;
use super::prefetch::{Stream, Turn};
use super::{Base, Expression, Statement, Test, Variable};
use crate::graph::{Block, Column, Container, Index, Memlet, Node, Range, Symbol, X};

/// Up to this many operations, a loop is worth a second copy for a row's last, partial vector.
const COPIED_LOOP: usize = 200;
/// Up to this many, it has registers to spare for loads that the next iteration needs.
const SMALL_LOOP: usize = 96;
/// A row of up to this many operations is written out, which saves its loop and the moves between iterations.
const UNROLLED_OPERATIONS: usize = 400;

/// MLIR's gathers count the elements between a vector's lanes in 32 bits.
const LONGEST_STRIDE: i64 = 1 << 26;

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
    /// From every other element of two vectors of memory, starting with the first or the second.
    Alternate(Type, Place, i64),
    /// From memory, lane by lane.
    Gathered(Type, Place),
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

impl<'a, 'b> Row<'a, 'b> {
    /// Whether every access moves by one element with each step of `symbol`, or is a share that stays put. A read
    /// may stay put too, or in an array move by two. Other steps through an array take a load or a store for each lane,
    /// so they need enough operations to be worth it.
    pub fn can_vectorise(lowering: &Lowering, block: &Block, &Range { symbol, ref lower, .. }: &Range) -> bool {
        let stride = |memlet: &Memlet| match lowering.locate(memlet) {
            // Only inside the box is a ring a plain row.
            Some(Location { distance, ring: Some((cell, _)), .. }) if cell.mentions(symbol) => {
                let is_inside = (symbol, cell, lower) == (Symbol::X, Symbol::X.into(), &Column::Lower(0).into());
                (distance + symbol).stride(symbol).filter(|_| is_inside)
            }
            location => location.map_or(Some(0), |location| location.distance.stride(symbol)),
        };
        let mut by_lane = 0;
        let mut moves_by = |memlet: &Memlet, strides: [i64; 2]| {
            let Some(stride) = stride(memlet) else { return false };
            let is_array = matches!(memlet.container, Container::Global(_)) && lowering.graph.period().is_none();
            let is_whole = (strides[0]..=if is_array { strides[1] } else { 1 }).contains(&stride);
            by_lane += usize::from(!is_whole);
            is_whole || is_array && (1..LONGEST_STRIDE).contains(&stride.abs())
        };
        let is_possible = block.nodes.iter().all(|node| match node {
            Node::Index(index) => index.stride(symbol).is_some(),
            Node::Read(memlet) => moves_by(memlet, [0, 2]),
            Node::Write(memlet, _, None) => moves_by(memlet, [1, 1]),
            Node::Write(memlet, _, Some(_)) => lowering.partial(memlet.container).is_some(),
            Node::Constant(_) | Node::Tasklet(..) => true,
        });
        is_possible && 2 * by_lane <= block.operations()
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
        if place.stride == 2 {
            let lane = place.offset.rem_euclid(2);
            return Fetch::Alternate(ty, place.moved(-lane), lane);
        }
        if place.stride != 1 {
            return Fetch::Gathered(ty, place);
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
}
