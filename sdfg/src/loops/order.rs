//! Orders one iteration's statements so that other work stands between a division and what waits for it.
//!
//! A core retires instructions in order and looks only so far ahead. A chain of divisions and roots that is written
//! in one piece fills that window with work that is done but cannot leave.

use patchflux_dsl::Op;
use rustc_hash::FxHashMap;

use super::{Expression, Statement, Variable};

/// The statements that a core gets through in a cycle.
const WIDTH: usize = 4;
/// How far beyond a statement that waits others may be fetched from. It bounds the values that are alive at once.
const REACH: usize = 256;

impl Statement {
    /// The variable that a statement of an iteration sets.
    pub(super) fn sets(&self) -> Option<Variable> {
        if let Self::Let(variable, _) | Self::Assign(variable, _) = self { Some(*variable) } else { None }
    }

    /// The variables that it reads.
    pub(super) fn takes(&self) -> Vec<Variable> {
        match self {
            Self::Let(_, value) | Self::Assign(_, value) => match value {
                Expression::Copy(a) | Expression::Rotate(a, _) => vec![*a],
                Expression::Window(a, b, _) | Expression::Alternate(a, b, _) => vec![*a, *b],
                Expression::Apply(_, operands) => operands.clone(),
                _ => Vec::new(),
            },
            Self::Store(_, value, _) | Self::Stream(_, value) | Self::Scatter(_, _, value, _) => vec![*value],
            _ => unreachable!("an iteration only computes and stores"),
        }
    }

    /// The cycles until its value can be used.
    pub(super) fn latency(&self) -> usize {
        match self {
            Self::Let(_, Expression::Apply(Op::Div, _)) => 15,
            Self::Let(_, Expression::Apply(Op::Sqrt, _)) => 22,
            Self::Let(_, Expression::Apply(..) | Expression::Window(..)) => 3,
            _ => 0,
        }
    }

    pub(super) fn divides(&self) -> bool {
        matches!(self, Self::Let(_, Expression::Apply(Op::Div | Op::Sqrt, _)))
    }
}

/// The same statements, none before those whose values it takes. Loads keep their order, and no store moves ahead
/// of one. `patience` is the cycles that a statement may wait for its operands without giving up its turn.
pub(super) fn interleaved(statements: Vec<Statement>, patience: usize) -> Vec<Statement> {
    if !statements.iter().any(Statement::divides) {
        return statements;
    }
    // For each statement, the earlier ones that set what it reads or sets.
    let mut setters: FxHashMap<Variable, usize> = FxHashMap::default();
    let needs = |(place, statement): (usize, &Statement)| {
        let (set, read) = (statement.sets(), statement.takes());
        let needs: Vec<usize> = read.iter().chain(&set).filter_map(|variable| setters.get(variable).copied()).collect();
        setters.extend(set.map(|variable| (variable, place)));
        needs
    };
    let needs: Vec<Vec<usize>> = statements.iter().enumerate().map(needs).collect();

    let mut waiting: Vec<Option<Statement>> = statements.into_iter().map(Some).collect();
    let (mut done_at, mut ordered, mut first) = (vec![usize::MAX; waiting.len()], Vec::new(), 0);
    let mut now = 0;
    while first < waiting.len() {
        let ready_at = |place: usize| needs[place].iter().map(|&need| done_at[need]).max().unwrap_or(0);
        let mut near = (first..waiting.len().min(first + REACH)).filter(|&place| waiting[place].is_some());
        let soonest = near.clone();
        let next = near.find(|&place| ready_at(place) <= now + patience * WIDTH);
        let next = next.or_else(|| soonest.min_by_key(|&place| ready_at(place))).unwrap_or(first);
        let (ready, statement) = (ready_at(next), waiting[next].take().expect("only waiting statements are looked at"));
        let takes_a_slot = !matches!(statement, Statement::Let(_, Expression::Copy(_)));
        now = now.max(ready.saturating_sub(patience * WIDTH)) + usize::from(takes_a_slot);
        done_at[next] = now.max(ready) + statement.latency() * WIDTH;
        ordered.push(statement);
        first += waiting[first..].iter().take_while(|statement| statement.is_none()).count();
    }
    ordered
}
