//! A recipe's values in plain `f64`, each with a bound on how far a compiled program may lie from it.
//!
//! Fused multiply-adds and the library's polynomials round differently from the host. So each operation may err by
//! [`ROUNDINGS`] epsilons of its result, plus twice the change that its arguments' errors can make. Where such an error
//! could cross a jump or a pole, nothing is claimed.

use std::collections::HashMap;

use patchflux_dsl::{Offset, Precision};
use patchflux_sdfg::graph::Record;

use crate::harness::{position, rounded, same_bits};
use crate::random::Trial;
use crate::recipe::Operation::{self, *};
use crate::recipe::{Sort, Step};

/// The transcendentals promise 3 ulp, and the host's own may be off by one.
pub const ROUNDINGS: f64 = 4.0;

/// A number, an integer or a mask (0 or 1).
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The plain result.
    pub value: f64,
    /// The bound.
    pub error: f64,
}

impl Estimate {
    /// Whether `number` lies within the bound.
    pub fn admits(self, number: f64) -> bool {
        same_bits(self.value, number) || (self.error > 0.0 && (self.value - number).abs() <= self.error)
    }
}

/// Evaluates a trial's steps in one of its boxes.
pub struct Plain<'a> {
    trial: &'a Trial,
    record: Record,
    known: HashMap<(usize, Offset), Option<Estimate>>,
}

impl<'a> Plain<'a> {
    /// Nothing is computed until it is asked for.
    pub fn new(trial: &'a Trial, record: Record) -> Self {
        Self { trial, record, known: HashMap::new() }
    }

    /// A step's value in a cell, unless rounding could change it altogether.
    pub fn value(&mut self, step: usize, cell: Offset) -> Option<Estimate> {
        if let Some(&known) = self.known.get(&(step, cell)) {
            return known;
        }
        let Trial { recipe, signature, inputs, .. } = self.trial;
        let exact = |value| Some(Estimate { value, error: 0.0 });
        let estimate = match recipe.steps[step] {
            (Sort::Real, Step::Literal(value) | Step::Parameter(_, value)) => rounding(value, signature.precision),
            (_, Step::Literal(value) | Step::Parameter(_, value)) => exact(value),
            (_, Step::Field(array, component)) => {
                exact(inputs.arrays[array][position(&signature.layouts[array], self.record.patch, component, cell.0)])
            }
            (_, Step::Index(axis)) => exact((self.record.origin[axis] + cell[axis]).into()),
            (_, Step::Shift(inner, offset)) => self.value(inner, cell + offset),
            (_, Step::Apply(Select, ref arguments)) => {
                let mask = self.value(arguments[0], cell);
                mask.and_then(|mask| self.value(arguments[if mask.value == 1.0 { 1 } else { 2 }], cell))
            }
            (sort, Step::Apply(operation, ref arguments)) => {
                let arguments: Option<Vec<Estimate>> = arguments.iter().map(|&step| self.value(step, cell)).collect();
                arguments.and_then(|arguments| estimate(sort, operation, &arguments, signature.precision))
            }
        };
        self.known.insert((step, cell), estimate);
        estimate
    }
}

fn rounding(value: f64, precision: Precision) -> Option<Estimate> {
    let stored = rounded(precision.real(), value);
    Some(Estimate { value, error: if same_bits(stored, value) { 0.0 } else { (stored - value).abs() } })
}

fn apply(sort: Sort, operation: Operation, arguments: &[f64]) -> f64 {
    let (a, b) = (arguments[0] as i32, arguments[arguments.len() - 1] as i32);
    match (sort, operation) {
        (Sort::Int, Neg) => a.wrapping_neg().into(),
        (Sort::Int, Add) => a.wrapping_add(b).into(),
        (Sort::Int, Sub) => a.wrapping_sub(b).into(),
        (Sort::Int, Mul) => a.wrapping_mul(b).into(),
        (_, And) => (a & b).into(),
        (_, Or) => (a | b).into(),
        (_, Not) => (1 - a).into(),
        (_, ToInt) => if arguments[0].abs() < 2f64.powi(31) { a } else { i32::MIN }.into(),
        (_, ToReal) => arguments[0],
        _ => operation.on_reals(arguments).or(operation.compare(arguments).map(f64::from)).expect("the sorts agree"),
    }
}

fn estimate(sort: Sort, operation: Operation, arguments: &[Estimate], precision: Precision) -> Option<Estimate> {
    let (epsilon, smallest, largest) = match precision {
        Precision::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into()),
        Precision::F64 => (f64::EPSILON, f64::MIN_POSITIVE, f64::MAX),
    };
    let at = |sides: [f64; 2]| {
        let moved = |(a, side): (&Estimate, f64)| if a.error > 0.0 { a.value + side * a.error } else { a.value };
        apply(sort, operation, &arguments.iter().zip(sides).map(moved).collect::<Vec<_>>())
    };
    let (value, corners) = (at([0.0; 2]), [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]].map(at));
    let is_steady = corners.iter().all(|&corner| same_bits(corner, value));

    // The corners miss what lies between them.
    let (a, b) = (arguments[0], arguments[arguments.len() - 1]);
    let is_vague = |x: Estimate| x.error > 0.01 * x.value.abs();
    let hides_a_jump = match operation {
        Equals | Differs => a.error + b.error > 0.0 && (a.value - b.value).abs() <= a.error + b.error,
        Div | Powi(_) | Atan2 => is_vague(a) || is_vague(b),
        Powf => is_vague(a) || is_vague(b) || (a.value < 0.0 && b.error > 0.0),
        Sin | Cos | Tan => a.error > 0.01 * a.value.cos().abs() || (a.value.is_finite() && a.value.abs() > 9e5),
        _ => false,
    };
    let overflows = value.abs() > largest / 2.0 && (value.is_finite() || (a.value.is_finite() && operation == Mul));
    if hides_a_jump || overflows {
        return None;
    }
    if sort != Sort::Real || !value.is_finite() || matches!(operation, Floor | Sign | ToReal) {
        return rounding(value, if sort == Sort::Real { precision } else { Precision::F64 }).filter(|_| is_steady);
    }
    let own = if matches!(operation, Neg | Abs | Min | Max) { 0.0 } else { ROUNDINGS * epsilon };
    let spread = corners.iter().map(|corner| (corner - value).abs()).fold(0.0, patchflux_dsl::Real::max);
    let error = 2.0 * spread + own * (value.abs() + spread).max(smallest);
    error.is_finite().then_some(Estimate { value, error })
}
