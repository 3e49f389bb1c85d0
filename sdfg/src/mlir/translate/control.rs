//! Loops, branches and calls.

use super::buffers::State;
use super::term::Scalar;
use super::{Datum, MAX_BODY, Results, Translator};
use crate::Error;
use crate::mlir::formula::{Formula, integer};
use crate::mlir::text::Operation;

/// The turns of a loop in which it is watched for steps that repeat.
const WATCHED_TURNS: usize = 32;

/// All that a loop's next turn depends on, unless that reads its counter.
type Start = (State, Vec<Carried>);

#[derive(PartialEq)]
enum Carried {
    Scalar(Scalar),
    Tensor(Vec<i64>, Formula),
}

impl<'a> Translator<'a> {
    pub(super) fn call(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        let callee = self.functions.iter().find(|function| function.text("sym_name") == operation.text("callee"));
        let callers = std::mem::take(&mut self.values);
        let results = self.block(&callee.expect("the function has been checked").regions[0], operands);
        self.values = callers;
        results
    }

    pub(super) fn assert(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        if operands[0].integer() == 0 { Err(operation.refusal(operation.text("msg"))) } else { Ok(Vec::new()) }
    }

    /// Where the condition differs from element to element, both arms are computed.
    pub(super) fn branch(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        if let Scalar::Literal(condition) = operands[0].scalar() {
            return self.block(&operation.regions[usize::from(condition.bits == 0)], Vec::new());
        }
        // The first arm would end the values that the second needs too.
        let kept: Vec<_> = operation.outlived.iter().map(|value| (*value, self.values[value].clone())).collect();
        let then = self.block(&operation.regions[0], Vec::new())?;
        self.values.extend(kept);
        let otherwise = self.block(&operation.regions[1], Vec::new())?;
        let term = |datum: &Datum| self.tape.term(datum.scalar());
        let select = |(yes, no)| term(&operands[0]).as_mask().select(term(yes), term(no)).into();
        Ok(then.iter().zip(&otherwise).map(select).collect())
    }

    pub(super) fn for_loop(&mut self, operation: &'a Operation, mut operands: Vec<Datum>) -> Results {
        let mut carried = operands.split_off(3);
        let [Scalar::Literal(lower), Scalar::Literal(upper), Scalar::Literal(step)] =
            [0, 1, 2].map(|place| operands[place].scalar())
        else {
            return Err(operation.refusal("its bounds differ from element to element, which is not supported"));
        };
        let [lower, upper, step] = [lower, upper, step].map(|value| i128::from(integer(value)));
        if step <= 0 || operation.attribute("unsignedCmp").is_some() && lower.min(upper) < 0 {
            return Err(operation.refusal(format!("it cannot count from {lower} to {upper} in steps of {step}")));
        }
        let (body, turns) = (&operation.regions[0], ((upper - lower).max(0) as u64).div_ceil(step as u64));
        if self.sizes.is_some() && turns > MAX_BODY as u64 {
            return Err(operation.refusal(format!("one element takes more than {MAX_BODY} operations")));
        }
        let (counter, mut turn, mut starts) = (&body.arguments[0], 0, Vec::new());
        self.buffers.loops += 1;
        while turn < turns {
            carried = self.settled(carried);
            if counter.uses == 0 && self.sizes.is_none() && starts.len() < WATCHED_TURNS {
                turn += self.skip_repeats(operation, &mut starts, &carried, turns - turn)?;
            }
            if turn < turns {
                let count = counter.ty.element().value((lower + i128::from(turn) * step) as u64);
                carried = self.block(body, [count.into()].into_iter().chain(carried).collect())?;
                turn += 1;
            }
        }
        carried = self.settled(carried);
        self.buffers.leave_loop();
        Ok(carried)
    }

    /// If a turn starts as an earlier one did, the steps since then are a cycle. Queues that for as many of the turns
    /// that are `left` as it fits, and gives their number. `starts` holds the earlier turns', with their first steps.
    fn skip_repeats(
        &mut self,
        operation: &Operation,
        starts: &mut Vec<(Start, usize)>,
        carried: &[Datum],
        left: u64,
    ) -> Result<u64, Error> {
        let outline = |datum: &Datum| match datum {
            Datum::Scalar(scalar) => Carried::Scalar(*scalar),
            Datum::Tensor(tensor) => Carried::Tensor(tensor.shape.clone(), tensor.formula.clone()),
        };
        let start = (self.buffers.state(), carried.iter().map(outline).collect());
        let Some(earlier) = starts.iter().position(|(known, _)| *known == start) else {
            starts.push((start, self.buffers.queue.steps.len()));
            return Ok(0);
        };
        let period = (starts.len() - earlier) as u64;
        let repeated = self.buffers.queue.repeat(starts[earlier].1, 1 + left / period);
        starts.clear();
        repeated.map(|()| left / period * period).ok_or_else(|| operation.refusal("it would never end"))
    }

    pub(super) fn while_loop(&mut self, operation: &'a Operation, mut carried: Vec<Datum>) -> Results {
        self.buffers.loops += 1;
        loop {
            carried = self.settled(carried);
            carried = self.block(&operation.regions[0], carried)?;
            if carried.remove(0).integer() == 0 {
                self.buffers.leave_loop();
                return Ok(carried);
            }
            carried = self.block(&operation.regions[1], carried)?;
        }
    }

    /// Formulas must not grow from turn to turn.
    fn settled(&mut self, carried: Vec<Datum>) -> Vec<Datum> {
        let settled =
            |datum| if let Datum::Tensor(tensor) = datum { self.buffers.settle(tensor).into() } else { datum };
        carried.into_iter().map(settled).collect()
    }
}
