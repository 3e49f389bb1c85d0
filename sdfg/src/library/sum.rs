//! A sum whose bits depend on no order.
//!
//! A first pass finds the largest term. A second scales every term by a power of two to below 4, cuts it into whole
//! digits and adds those as integers, which is exact. What is cut off lies 100 bits below the largest term in `f64`,
//! and 60 bits below it in `f32`.

use patchflux_dsl::{Op, Precision, Type, Value};

use super::{Expander, Library, Operand, Outcome, Region, Use};
use crate::graph::{BlockBuilder, Boxes, Combine, Control, Memlet, NodeId};

/// Leaves room in 64 bits for the digits of 2⁴⁰ cells.
const DIGIT_BITS: i32 = 20;
/// No digit is larger than this.
const BIAS: f64 = (4 << DIGIT_BITS) as f64;

/// The number of digits, and the least and the greatest magnitude that can decide their unit.
fn format_of(precision: Precision) -> (usize, [f64; 2]) {
    match precision {
        Precision::F32 => (3, [f64::from(f32::MIN_POSITIVE), f64::from(f32::MAX) / 2.0]),
        Precision::F64 => (5, [f64::MIN_POSITIVE, f64::MAX / 2.0]),
    }
}

/// The bits that a kernel's sum gives, for terms that several processes hold, of which this one has `terms`.
///
/// Every process calls it. `gather` takes some numbers of each, and gives those of all, one process after another.
///
/// ```
/// use patchflux_dsl::Precision;
/// use patchflux_sdfg::library::shared_sum;
///
/// assert_eq!(shared_sum(&[1e17, 1.0, -1e17], Precision::F64, <[i64]>::to_vec), 1.0);
/// ```
pub fn shared_sum(terms: &[f64], precision: Precision, gather: impl Fn(&[i64]) -> Vec<i64>) -> f64 {
    let (real, (count, [least, greatest])) = (precision.real(), format_of(precision));
    let widen = |[high, low]: [f64; 2], term: f64| {
        [if high > term || high.is_nan() { high } else { term }, if low < term || low.is_nan() { low } else { term }]
    };
    let extremes = gather(&terms.iter().copied().fold([0.0; 2], widen).map(|own| own.to_bits() as i64));
    let [highest, lowest] = extremes.into_iter().map(|bits| f64::from_bits(bits as u64)).fold([0.0; 2], widen);
    if !(highest.is_finite() && lowest.is_finite()) {
        return highest + lowest;
    }
    let unit = f64::from_bits(highest.max(-lowest).clamp(least, greatest).to_bits() & f64::INFINITY.to_bits());
    let (scale, base, mut digits) = (1.0 / unit, 2f64.powi(DIGIT_BITS), vec![0; count]);
    for term in terms {
        let mut rest = term * scale;
        for digit in &mut digits {
            let whole = (rest * base).round_ties_even();
            (*digit, rest) = (*digit + whole as i64, rest * base - whole);
        }
    }
    let (all, rounded) = (gather(&digits), |number: f64| Value::new(real, number).to_f64());
    let digit = |place: usize| rounded(all.iter().skip(place).step_by(count).sum::<i64>() as f64);
    rounded((0..count).rev().fold(0.0, |total, place| rounded(total + digit(place)) / base) * unit)
}

pub(super) struct FixedPoint;

impl Expander for FixedPoint {
    fn uses(&self, _: &Library) -> Vec<Use> {
        vec![Use::Read, Use::Write]
    }

    fn expand(&self, node: &Library, region: &mut Region) -> Outcome {
        let precision = region.precision();
        let (real, bits) = (precision.real(), precision.bits());
        let [terms, Operand::Memlet(result)] = &node.operands[..] else {
            return Outcome::Unable("it takes an input and an output".into());
        };
        if region.type_of(terms) != Some(real) {
            return Outcome::Unable(format!("its terms are not {real}"));
        }
        let (digit_count, [smallest_normal, half_largest]) = format_of(precision);
        let [highest, lowest, unit] = ["highest", "lowest", "unit"].map(|name| region.scalar(name, real));
        let digits: Vec<Memlet> = (0..digit_count).map(|_| region.scalar("digit", Type::I64)).collect();
        let number = |block: &mut BlockBuilder, value: f64| block.constant(Value::new(real, value));
        let over_boxes = |block: BlockBuilder| {
            Control::Boxes(Boxes { body: vec![block.over(node.ranges.clone())], ..Boxes::default() })
        };
        let zero = |scalar: &Memlet, ty| Library::fill(scalar.clone(), Value::new(ty, 0.0), Vec::new());
        region.body.extend([zero(&highest, real), zero(&lowest, real)]);
        region.body.extend(digits.iter().map(|digit| zero(digit, Type::I64)));

        let mut block = BlockBuilder::default();
        let term = terms.read(&mut block);
        block.write(highest.clone(), term, Some(Combine::Max));
        block.write(lowest.clone(), term, Some(Combine::Min));
        region.body.push(over_boxes(block));

        // The power of two at or below the largest magnitude, such that its reciprocal is a normal number too.
        let mut block = BlockBuilder::default();
        let largest = magnitude(&mut block, &highest, &lowest);
        let [floor, ceiling] = [smallest_normal, half_largest].map(|limit| number(&mut block, limit));
        let raised = block.apply(Op::Max, &[largest, floor]);
        let clamped = block.apply(Op::Min, &[raised, ceiling]);
        let pattern = block.apply(Op::Bitcast(bits), &[clamped]);
        let exponent_mask = block.constant(Value { ty: bits, ..Value::new(real, f64::INFINITY) });
        let exponent = block.apply(Op::And, &[pattern, exponent_mask]);
        let power = block.apply(Op::Bitcast(real), &[exponent]);
        block.write(unit.clone(), power, None);
        region.body.push(block.once());

        let mut block = BlockBuilder::default();
        let [one, base] = [1.0, 2f64.powi(DIGIT_BITS)].map(|value| number(&mut block, value));
        let (term, power) = (terms.read(&mut block), block.read(unit.clone()));
        let scale = block.apply(Op::Div, &[one, power]);
        let mut rest = block.apply(Op::Mul, &[term, scale]);
        for digit in &digits {
            let raised = block.apply(Op::Mul, &[rest, base]);
            let [whole, taken] = whole_part(&mut block, raised, precision, region.needs_fences());
            block.write(digit.clone(), whole, Some(Combine::Add));
            rest = block.apply(Op::Sub, &[raised, taken]);
        }
        region.body.push(over_boxes(block));

        let mut block = BlockBuilder::default();
        let step = number(&mut block, 2f64.powi(-DIGIT_BITS));
        let mut total = number(&mut block, 0.0);
        for digit in digits.iter().rev() {
            let digit = block.read(digit.clone());
            let digit = block.apply(Op::Cast(real), &[digit]);
            let sum = block.apply(Op::Add, &[total, digit]);
            total = block.apply(Op::Mul, &[sum, step]);
        }
        let power = block.read(unit);
        let total = block.apply(Op::Mul, &[total, power]);
        // With an infinity or a NaN among the terms, the two extremes add up to what IEEE gives.
        let (largest, infinity) = (magnitude(&mut block, &highest, &lowest), number(&mut block, f64::INFINITY));
        let finite = block.apply(Op::Lt, &[largest, infinity]);
        let extremes = [highest, lowest].map(|extreme| block.read(extreme));
        let special = block.apply(Op::Add, &extremes);
        let sum = block.apply(Op::Select, &[finite, total, special]);
        block.write(result.clone(), sum, None);
        region.body.push(block.once());
        Outcome::Expanded
    }
}

/// A whole number within 1 of `value`, as an `I64` and as a real.
fn whole_part(block: &mut BlockBuilder, value: NodeId, precision: Precision, regroups: bool) -> [NodeId; 2] {
    let (real, bits) = (precision.real(), precision.bits());
    if regroups {
        let whole = block.apply(Op::Cast(Type::I32), &[value]);
        return [Type::I64, real].map(|ty| block.apply(Op::Cast(ty), &[whole]));
    }
    // Adding this rounds, and leaves the number in the low bits. It beats a cast, but a driver that regroups undoes it.
    let shifter = block.constant(Value::new(real, 1.0 / precision.epsilon() + BIAS));
    let [low_bits, bias] = [4.0 * BIAS - 1.0, BIAS].map(|number| block.constant(Value::new(bits, number)));
    let shifted = block.apply(Op::Add, &[value, shifter]);
    let pattern = block.apply(Op::Bitcast(bits), &[shifted]);
    let biased = block.apply(Op::And, &[pattern, low_bits]);
    let whole = block.apply(Op::Sub, &[biased, bias]);
    let wide = if bits == Type::I64 { whole } else { block.apply(Op::Cast(Type::I64), &[whole]) };
    [wide, block.apply(Op::Sub, &[shifted, shifter])]
}

fn magnitude(block: &mut BlockBuilder, highest: &Memlet, lowest: &Memlet) -> NodeId {
    let [highest, lowest] = [highest, lowest].map(|extreme| block.read(extreme.clone()));
    let depth = block.apply(Op::Neg, &[lowest]);
    block.apply(Op::Max, &[highest, depth])
}
