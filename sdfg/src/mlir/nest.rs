//! Loop nests, which are what operations on tensors are translated into, and the order in which they run.

use std::sync::Arc;

use patchflux_dsl::Source;
use rustc_hash::FxHashMap;

use super::formula::{Access, Formula};
use crate::library::Kind;

/// Writes each root of a formula to an element, for each value of some loops' indices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Nest {
    pub sizes: Vec<i64>,
    /// For each loop, whether its turns may meet the same element, and so must keep their order.
    pub is_ordered: Vec<bool>,
    pub formula: Formula,
    pub writes: Vec<Access>,
    /// The library node that it is, with its two factors, if it is a sum of products.
    pub product: Option<(Kind, [Access; 2])>,
    pub source: Arc<Source>,
}

impl Nest {
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.formula.reads().chain(&self.writes)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    /// The nest with this number.
    Nest(usize),
    /// Some steps, round and round until so many have been taken.
    Cycle(Vec<Step>, u64),
}

impl Step {
    /// The numbers of its nests.
    pub fn nests(&self) -> Vec<usize> {
        match self {
            Self::Nest(number) => vec![*number],
            Self::Cycle(steps, _) => steps.iter().flat_map(Self::nests).collect(),
        }
    }
}

/// The nests that have been translated but have not run.
#[derive(Default)]
pub(super) struct Queue {
    pub nests: Vec<Nest>,
    pub steps: Vec<Step>,
    numbers: FxHashMap<Nest, usize>,
}

impl Queue {
    pub fn push(&mut self, nest: Nest) {
        let number = *self.numbers.entry(nest).or_insert_with_key(|nest| {
            self.nests.push(nest.clone());
            self.nests.len() - 1
        });
        self.steps.push(Step::Nest(number));
    }

    /// Has the steps from `first` on taken so many `times` in all. There is nothing if that is too many to count.
    pub fn repeat(&mut self, first: usize, times: u64) -> Option<()> {
        let total = times.checked_mul((self.steps.len() - first) as u64).filter(|&total| total < 1 << 62)?;
        if total > 0 {
            let steps = self.steps.split_off(first);
            self.steps.push(Step::Cycle(steps, total));
        }
        Some(())
    }

    /// Lets each cycle take in the steps before and after it that follow its pattern, so that sweeps cover those too.
    pub fn widen_cycles(&mut self) {
        for mut step in std::mem::take(&mut self.steps) {
            if let Step::Cycle(steps, total) = &mut step {
                while self.steps.pop_if(|before| Some(&*before) == steps.last()).is_some() {
                    steps.rotate_right(1);
                    *total += 1;
                }
            }
            match self.steps.last_mut() {
                Some(Step::Cycle(steps, total)) if steps[(*total % steps.len() as u64) as usize] == step => *total += 1,
                _ => self.steps.push(step),
            }
        }
    }
}
