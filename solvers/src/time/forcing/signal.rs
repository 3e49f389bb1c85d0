//! The parts of a problem's formulas that change with time, but not with the solution.

use std::collections::BTreeSet;

use patchflux_dsl::tree::{Node, NodeId};
use patchflux_dsl::{Function, MAX_DIMENSIONS, Op, Program};

use super::interval::Interval;
use crate::cell::{EPSILON, NEXT_TIME, TIME};
use crate::data::{Series, SeriesScalar};

/// A range of cell numbers along each axis, and then a range of times.
pub(super) type Region = [Interval; MAX_DIMENSIONS + 1];

/// The place of the time in a [`Region`].
pub(super) const TIME_AXIS: usize = MAX_DIMENSIONS;

/// One operation of a signal. Its arguments are the places of earlier ones.
#[derive(Clone, Copy)]
enum Term {
    Constant(f64),
    /// An axis of a [`Region`].
    Coordinate(usize),
    Series(usize),
    Operation(Op, [usize; 3]),
    Call(Function, [usize; 3]),
}

/// A formula of time, and perhaps of place.
#[derive(Clone)]
pub(super) struct Signal {
    /// The last is the result.
    terms: Vec<Term>,
    /// The operations in which the time meets the place, as in `x - t`. They tell how fast a pattern moves.
    phases: Vec<usize>,
    /// The cells in which it acts. It has one along each axis that it does not depend on.
    pub cells: [Interval; MAX_DIMENSIONS],
}

/// What a node's value depends on.
#[derive(Clone, Copy, Default)]
struct Dependence {
    time: bool,
    place: bool,
    /// On a field or on the step size, which are not known ahead.
    solution: bool,
}

/// Finds the signals in a program's tree.
struct Analysis<'a> {
    program: &'a Program,
    nodes: Vec<Dependence>,
}

/// The signals in `program` as it runs on some `cells`, and the numbers of the series that it reads.
pub(super) fn signals(program: &Program, cells: [Interval; MAX_DIMENSIONS]) -> (Vec<Signal>, BTreeSet<usize>) {
    let mut analysis = Analysis { program, nodes: Vec::new() };
    program.tree.ids().for_each(|id| analysis.nodes.push(analysis.dependence(id)));
    let (mut signals, mut series, mut pending) =
        (Vec::new(), BTreeSet::new(), program.roots().collect::<BTreeSet<_>>());
    while let Some(id) = pending.pop_last() {
        if !analysis.nodes[id.index()].time {
            continue;
        }
        if analysis.is_made_of_signals(id) {
            pending.extend(program.tree[id].arguments());
            series.extend(if let Some(Term::Series(number)) = analysis.leaf(id) { Some(number) } else { None });
            continue;
        }
        // A pulse in time that lies within a moving pattern is a signal of its own too.
        let (parts, is_moving) = (analysis.parts(id), analysis.nodes[id.index()].place);
        let has_place = |part: &&NodeId| analysis.nodes[part.index()].place;
        let arguments = parts.iter().filter(has_place).flat_map(|&part| program.tree[part].arguments());
        pending.extend(arguments.filter(|argument| is_moving && !has_place(argument)));
        pending.extend(parts.iter().filter(|&&part| matches!(analysis.leaf(part), Some(Term::Series(_)))));
        signals.push(analysis.signal(&parts, cells));
    }
    (signals, series)
}

impl Analysis<'_> {
    /// A node that has no arguments, unless its value is not known ahead.
    fn leaf(&self, id: NodeId) -> Option<Term> {
        match self.program.tree[id] {
            Node::Literal(value) => Some(Term::Constant(value.to_f64())),
            Node::Index(axis) => Some(Term::Coordinate(axis)),
            Node::Scalar(scalar) => match (self.program.scalars[scalar].value, &*self.program.scalars[scalar].name) {
                (Some(value), _) => Some(Term::Constant(value)),
                (_, EPSILON) => Some(Term::Constant(f64::EPSILON)),
                (_, TIME | NEXT_TIME) => Some(Term::Coordinate(TIME_AXIS)),
                // A series is traced as its value plus a slope times a delay. Here the value is taken at any time.
                (_, name) => Some(SeriesScalar::named(name)?.value_of().map_or(Term::Constant(0.0), Term::Series)),
            },
            _ => None,
        }
    }

    /// The earlier nodes must have theirs.
    fn dependence(&self, id: NodeId) -> Dependence {
        let node = &self.program.tree[id];
        let own = match self.leaf(id) {
            Some(Term::Coordinate(TIME_AXIS) | Term::Series(_)) => Dependence { time: true, ..Default::default() },
            Some(Term::Coordinate(_)) => Dependence { place: true, ..Default::default() },
            Some(_) => Dependence::default(),
            None => Dependence {
                solution: node.arguments().is_empty() || matches!(node, Node::Solve(..)),
                ..Default::default()
            },
        };
        node.arguments().iter().map(|argument| self.nodes[argument.index()]).fold(own, |a, b| Dependence {
            time: a.time || b.time,
            place: a.place || b.place,
            solution: a.solution || b.solution,
        })
    }

    /// Whether steps that resolve a node's arguments resolve it too. A sum is split, so that a small pulse on a large
    /// background is judged by its own size.
    fn is_made_of_signals(&self, id: NodeId) -> bool {
        let (own, node) = (self.nodes[id.index()], &self.program.tree[id]);
        let argument = |place: usize| self.nodes[node.arguments()[place].index()];
        let is_uniform = |place: usize| own.place && !argument(place).place;
        let is_factor = |place: usize| !argument(place).time || is_uniform(place);
        own.solution
            || match node {
                Node::Op(Op::Add | Op::Sub | Op::Neg | Op::Not, _) => true,
                Node::Op(Op::Mul | Op::Fma | Op::And | Op::Or, _) => is_factor(0) || is_factor(1),
                Node::Op(Op::Div, _) => !argument(1).time,
                Node::Op(Op::Select, _) => is_factor(0) || !(argument(1).time || argument(2).time),
                Node::Op(..) | Node::Call(..) => false,
                _ => true,
            }
    }

    /// A node and all that it is made of, arguments first.
    fn parts(&self, id: NodeId) -> Vec<NodeId> {
        let (mut pending, mut parts) = (BTreeSet::from([id]), Vec::new());
        while let Some(part) = pending.pop_last() {
            pending.extend(self.program.tree[part].arguments());
            parts.push(part);
        }
        parts.reverse();
        parts
    }

    fn signal(&self, parts: &[NodeId], mut cells: [Interval; MAX_DIMENSIONS]) -> Signal {
        let tree = &self.program.tree;
        let term = |&id: &NodeId| {
            let arguments = || {
                let argument = |place: usize| tree[id].arguments()[place.min(tree[id].arguments().len() - 1)];
                [0, 1, 2].map(|place| parts.partition_point(|&part| part < argument(place)))
            };
            self.leaf(id).unwrap_or_else(|| match tree[id] {
                Node::Op(op, _) => Term::Operation(op, arguments()),
                Node::Call(function, _) => Term::Call(function, arguments()),
                // A neighbouring cell stands for this one.
                _ => Term::Operation(Op::Max, arguments()),
            })
        };
        let is_phase = |&place: &usize| {
            let is_time = |argument: &NodeId| self.nodes[argument.index()].time && !self.nodes[argument.index()].place;
            self.nodes[parts[place].index()].place && tree[parts[place]].arguments().iter().any(is_time)
        };
        for (axis, range) in cells.iter_mut().enumerate() {
            if parts.iter().all(|&part| tree[part] != Node::Index(axis)) {
                *range = 0.0.into();
            }
        }
        Signal { terms: parts.iter().map(term).collect(), phases: (0..parts.len()).filter(is_phase).collect(), cells }
    }
}

impl Signal {
    /// The number of its operations.
    pub fn size(&self) -> usize {
        self.terms.len()
    }

    /// Whether it depends on the place.
    pub fn moves(&self) -> bool {
        !self.phases.is_empty()
    }

    /// Bounds on it in a `region`. Those on all its operations are left in `values`.
    pub fn bounds(&self, region: &Region, series: &[(String, Series)], values: &mut Vec<Interval>) -> Interval {
        values.clear();
        let is_point = region.iter().all(|range| range.width() == 0.0);
        for &term in &self.terms {
            values.push(match term {
                Term::Constant(value) => value.into(),
                Term::Coordinate(axis) => region[axis],
                Term::Series(number) => {
                    Interval::spanning(series[number].1.range([region[TIME_AXIS].lower, region[TIME_AXIS].upper]))
                }
                Term::Operation(Op::Mul, [a, b, _]) if a == b => values[a].squared(),
                // A point on a jump must lie on one side of it. With both values, it would agree with any line.
                Term::Operation(op @ (Op::Lt | Op::Le | Op::Floor), arguments) if is_point => {
                    Interval::of_operation(op, arguments.map(|own| values[own].middle().into()))
                }
                Term::Operation(op, arguments) => Interval::of_operation(op, arguments.map(|own| values[own])),
                Term::Call(function, [a, b, _]) => Interval::of_function(function, values[a], values[b]),
            });
        }
        values[values.len() - 1]
    }

    /// The phases among the `values` that [`Signal::bounds`] has left. That of a comparison is the difference.
    pub fn phases(&self, values: &[Interval]) -> Vec<f64> {
        let phase = |&place: &usize| match self.terms[place] {
            Term::Operation(Op::Lt | Op::Le | Op::Min | Op::Max, [a, b, _]) => values[a].middle() - values[b].middle(),
            _ => values[place].middle(),
        };
        self.phases.iter().map(phase).collect()
    }
}
