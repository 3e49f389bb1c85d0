//! Software pipelining: each iteration starts the next one's chain of divisions before it finishes its own.
//!
//! A long chain fills a core's scheduler with work that waits. Two halves of different iterations wait side by side.

use patchflux_dsl::{Op, Value};
use rustc_hash::FxHashMap;

use super::function::Lowering;
use super::{Address, Expression, Statement, Test, Variable};
use crate::graph::{Index, Symbol};

/// The cycles of the longest chain that a core overlaps with the next iteration by itself.
const LONGEST_CHAIN: usize = 90;
/// Beyond these cycles, the overlap is worth more than the values that it drives out of the registers.
const SPILLING_CHAIN: usize = 150;
/// A longer iteration has enough other work, and is not worth printing twice.
const MOST_STATEMENTS: usize = 400;

/// An iteration, cut in two.
pub(super) struct Halves<'a> {
    statements: &'a [Statement],
    is_early: Vec<bool>,
    /// The values that the early half hands to the late one.
    crossing: Vec<Variable>,
}

/// Whether the late half does it again rather than keep its value in a register.
fn is_repeated(statement: &Statement) -> bool {
    matches!(statement, Statement::Let(_, Expression::Load(_)))
}

impl<'a> Halves<'a> {
    /// The cut after the division that is nearest to the middle of the longest chain, if that is worth making.
    pub fn of(statements: &'a [Statement], lowering: &Lowering) -> Option<Self> {
        let wanted = lowering.pipeline.schedule.pipeline;
        let is_plain = |statement: &Statement| {
            !matches!(statement, Statement::If(..) | Statement::Scatter(..) | Statement::Let(_, Expression::Gather(..)))
        };
        (wanted != Some(false) && statements.len() <= MOST_STATEMENTS && statements.iter().all(is_plain))
            .then_some(())?;
        let setters: FxHashMap<Variable, usize> =
            statements.iter().enumerate().filter_map(|(place, statement)| Some((statement.sets()?, place))).collect();
        // A variable that is carried from the last iteration is set by a later statement.
        let needs = |statement: &Statement| statement.takes().iter().filter_map(|v| setters.get(v).copied()).collect();
        let needs: Vec<Vec<usize>> = statements.iter().map(needs).collect();
        let mut users = vec![Vec::new(); statements.len()];
        let mut done_at = vec![0; statements.len()];
        for (place, needs) in needs.iter().enumerate() {
            needs.iter().for_each(|&need| users[need].push(place));
            done_at[place] = needs.iter().map(|&need| done_at[need]).max().unwrap_or(0) + statements[place].latency();
        }
        let (chain, slow) =
            (*done_at.iter().max()?, (0..statements.len()).filter(|&place| statements[place].divides()));
        let middle = slow.clone().map(|place| done_at[place]).min_by_key(|&cycles| cycles.abs_diff(chain / 2))?;

        let (mut is_early, mut pending) = (vec![false; statements.len()], Vec::new());
        pending.extend(slow.filter(|&place| done_at[place] <= middle));
        while let Some(place) = pending.pop() {
            if !std::mem::replace(&mut is_early[place], true) {
                pending.extend(&needs[place]);
            }
        }
        // Whatever takes the place of an operand in a register, and is done as soon, comes along.
        for (place, needs) in needs.iter().enumerate() {
            let is_ready = |&need: &usize| need < place && (is_early[need] || is_repeated(&statements[need]));
            let is_last_use = |&need: &usize| {
                !is_repeated(&statements[need]) && users[need].iter().all(|&user| user == place || is_early[user])
            };
            let is_cheap = matches!(statements[place], Statement::Let(..)) && done_at[place] <= middle + 6;
            let is_test = matches!(statements[place], Statement::Let(_, Expression::Apply(Op::Lt | Op::Le, _)));
            if is_cheap && needs.iter().all(is_ready) && (is_test || needs.iter().any(is_last_use)) {
                needs.iter().chain([&place]).for_each(|&place| is_early[place] = true);
            }
        }

        let mut crossing = Vec::new();
        for (place, statement) in statements.iter().enumerate().filter(|&(place, _)| is_early[place]) {
            if users[place].iter().any(|&user| !is_early[user]) && !is_repeated(statement) {
                // A carried variable would be an iteration ahead of its late users.
                let Statement::Let(variable, _) = statement else { return None };
                crossing.push(*variable);
            }
        }
        let room = lowering.pipeline.machine.vector_registers / if chain > SPILLING_CHAIN { 1 } else { 2 };
        wanted.unwrap_or(chain > LONGEST_CHAIN && crossing.len() <= room).then_some(Self {
            statements,
            is_early,
            crossing,
        })
    }

    /// The loop of `symbol` over a range. `finish` gives each of its bodies its last touches.
    pub fn overlapped(
        &self,
        lowering: &mut Lowering,
        symbol: Symbol,
        [from, to]: [Index; 2],
        finish: impl Fn(Vec<Statement>) -> Vec<Statement>,
    ) -> Statement {
        let lanes = lowering.lanes;
        let late = self.statements.iter().zip(&self.is_early).filter(|&(s, &is_early)| !is_early || is_repeated(s));
        let late: Vec<Statement> = late.map(|(statement, _)| statement.clone()).collect();
        let last = to.clone() - 1 - (to.clone() - from.clone() - 1).remainder(lanes);
        let [first, handing_over] = self.early(lowering, symbol, from.clone());
        let [next, handing_on] = self.early(lowering, symbol, Index::from(symbol) + lanes);

        let zero = |&variable: &Variable| {
            Statement::Let(variable, Expression::Constant(Value::new(lowering.variables.types[variable.0], 0.0)))
        };
        let mut body: Vec<Statement> = self.crossing.iter().map(zero).collect();
        body.extend([first, handing_over].concat());
        let steady = [finish([next, late.clone()].concat()), handing_on].concat();
        body.push(Statement::Loop(symbol, from.clone(), lanes, last.clone(), steady));
        body.push(Statement::Loop(symbol, last.clone(), lanes, last + 1, finish(late)));
        Statement::If(Test::NotNegative(vec![to - from - 1]), body, Vec::new())
    }

    /// The early half where `symbol` is `at`, in variables of its own, and the statements that hand its values on.
    fn early(&self, lowering: &mut Lowering, symbol: Symbol, at: Index) -> [Vec<Statement>; 2] {
        let (mut own, mut early) = (FxHashMap::default(), Vec::new());
        for (statement, _) in self.statements.iter().zip(&self.is_early).filter(|(_, is_early)| **is_early) {
            let (Statement::Let(variable, value) | Statement::Assign(variable, value)) = statement else {
                unreachable!("no value is made from a store")
            };
            let renamed = |variable: &Variable| *own.get(variable).unwrap_or(variable);
            let value = match value {
                Expression::Copy(a) => Expression::Copy(renamed(a)),
                Expression::Apply(op, operands) => Expression::Apply(*op, operands.iter().map(renamed).collect()),
                Expression::Alternate(low, high, lane) => Expression::Alternate(renamed(low), renamed(high), *lane),
                Expression::Window(low, high, lane) => Expression::Window(renamed(low), renamed(high), *lane),
                Expression::Ramp(first, step) => Expression::Ramp(first.with(symbol, &at), *step),
                Expression::Load(from) => Expression::Load(Address { offset: from.offset.with(symbol, &at), ..*from }),
                other => unreachable!("{other:?} is made before a loop"),
            };
            early.push(match statement {
                Statement::Let(..) => {
                    Statement::Let(*own.entry(*variable).or_insert(lowering.variables.twin(*variable)), value)
                }
                _ => Statement::Assign(*variable, value),
            });
        }
        [early, self.crossing.iter().map(|value| Statement::Assign(*value, Expression::Copy(own[value]))).collect()]
    }
}
