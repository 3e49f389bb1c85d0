//! The `arith` dialect on scalars.

use patchflux_dsl::Type;

use super::term::Term;
use crate::graph::Index;
use crate::mlir::Element;
use crate::mlir::formula::bounds;
use crate::mlir::text::Operation;

/// The results of the operation `name`, if it is supported. It has at least one of `operands`.
pub(super) fn apply<'t>(name: &str, operation: &Operation, operands: &[Term<'t>]) -> Option<Vec<Term<'t>>> {
    let (a, b) = (operands[0], operands[1.min(operands.len() - 1)]);
    let (from, to) = (operation.operand_types[0].element(), operation.results[0].ty.element());
    let (bits, is_signed) = (from.bits(), !name.contains("ui"));
    let result = match name {
        "addf" => a + b,
        "subf" => a - b,
        "mulf" => a * b,
        "divf" => a / b,
        "negf" => -a,
        "remf" => a.remainder(b),
        "maximumf" | "minimumf" => extreme(a, b, name == "maximumf"),
        "maxnumf" | "minnumf" => a.ne(a).select(b, b.ne(b).select(a, extreme(a, b, name == "maxnumf"))),
        "cmpf" => compare_reals(operation.integer("predicate"), a, b)?.as_integer(),
        "cmpi" => compare_integers(operation.integer("predicate"), a, b)?.as_integer(),
        "select" => a.as_mask().select(b, operands[2]),

        "addi" => (a + b).wrapped(bits),
        "subi" => (a - b).wrapped(bits),
        "muli" => (a * b).wrapped(bits),
        "andi" => a & b,
        "ori" => a | b,
        "xori" => a ^ b,
        "shli" => a.shifted(b, |value, count| value << count).wrapped(bits),
        "shrsi" => a.shifted(b, |value, count| value >> count),
        "shrui" => a.low(bits).shifted(b, Term::lowered).wrapped(bits),
        "maxsi" => a.lt(b).select(b, a),
        "minsi" => a.lt(b).select(a, b),
        "maxui" => a.unsigned_order().lt(b.unsigned_order()).select(b, a),
        "minui" => a.unsigned_order().lt(b.unsigned_order()).select(a, b),
        _ if is_division(name) => divide(name, [a, b].map(|x| x.widened(bits, is_signed)), bits).narrowed(to),
        "addui_extended" => {
            let sum = (a + b).wrapped(bits);
            return Some(vec![sum, sum.unsigned_order().lt(a.unsigned_order()).as_integer()]);
        }
        "mulsi_extended" | "mului_extended" => {
            let [a, b] = [a, b].map(|factor| factor.widened(bits, is_signed));
            let (low, high) = (a * b, a.high_product(b, is_signed));
            let high = if bits < 64 { high << (64 - bits) | low.lowered(bits) } else { high };
            return Some(vec![low.narrowed(to), high.narrowed(to)]);
        }

        "extsi" | "extui" | "trunci" | "index_cast" | "index_castui" => match a.cast(to.held_as()) {
            cast if to.bits() <= bits => cast.wrapped(to.bits()),
            cast if is_signed => cast,
            cast => cast.low(bits),
        },
        "truncf" if operation.attribute("roundingmode").is_some() => return None,
        "extf" | "truncf" | "sitofp" => a.cast(to.held_as()),
        "fptosi" => a.narrowed(to),
        "uitofp" => unsigned_to_real(a, bits, to.held_as()),
        "fptoui" => real_to_unsigned(a, to),
        "bitcast" if from.held_as() == to.held_as() => a,
        "bitcast" => a.reinterpreted(),
        _ => return None,
    };
    Some(vec![result])
}

pub(super) fn is_division(name: &str) -> bool {
    ["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"].contains(&name)
}

/// The index that the result of the operation `name` equals, for the elements of `sizes`.
pub(super) fn as_index(name: &str, operands: &[Term], result: Element, sizes: &[i64]) -> Option<Index> {
    let (a, b) = (operands[0].index()?, operands.last()?.index()?);
    let divisor = || b.as_constant().filter(|&divisor| divisor > 0 && bounds(&a, sizes)[0] >= 0);
    let index = match name {
        "index_cast" | "extsi" | "trunci" => a,
        "addi" => a + b,
        "subi" => a - b,
        "muli" if let Some(factor) = a.as_constant() => b * factor,
        "muli" => a * b.as_constant()?,
        "divsi" | "divui" | "floordivsi" => a.clone().quotient(divisor()?),
        "remsi" | "remui" => a.clone().remainder(divisor()?),
        _ => return None,
    };
    let limit = 1 << (result.bits().min(32) - 1);
    bounds(&index, sizes).iter().all(|end| (-limit..limit).contains(end)).then_some(index)
}

/// The larger or the smaller, where NaN wins and -0 is below 0.
fn extreme<'t>(a: Term<'t>, b: Term<'t>, is_larger: bool) -> Term<'t> {
    let [first, second] = [a, b].map(Term::reinterpreted);
    let (tie, winner) = if is_larger { (first & second, a.max(b)) } else { (first | second, a.min(b)) };
    a.eq(b).select(tie.reinterpreted(), winner)
}

/// MLIR's predicates are false, six ordered comparisons, `ord`, the same six unordered, `uno` and true.
fn compare_reals<'t>(predicate: i64, a: Term<'t>, b: Term<'t>) -> Option<Term<'t>> {
    Some(match predicate {
        0 => a.like(0.0).ne(0.0),
        1 => a.eq(b),
        2 => a.gt(b),
        3 => a.ge(b),
        4 => a.lt(b),
        5 => a.le(b),
        6 => a.lt(b) | a.gt(b),
        7 => a.eq(a) & b.eq(b),
        8..=15 => !compare_reals([6, 5, 4, 3, 2, 1, 7, 0][predicate as usize - 8], a, b)?,
        _ => return None,
    })
}

fn compare_integers<'t>(predicate: i64, a: Term<'t>, b: Term<'t>) -> Option<Term<'t>> {
    Some(match predicate {
        0 => a.eq(b),
        1 => a.ne(b),
        2 => a.lt(b),
        3 => a.le(b),
        4 => a.gt(b),
        5 => a.ge(b),
        6..=9 => compare_integers(predicate - 4, a.unsigned_order(), b.unsigned_order())?,
        _ => return None,
    })
}

fn divide<'t>(name: &str, [a, b]: [Term<'t>; 2], bits: u8) -> Term<'t> {
    let quotient = if name.ends_with("si") { a.signed_quotient(b, bits) } else { a.unsigned_quotient(b, bits) };
    let remainder = a - quotient * b;
    let (is_inexact, is_negative) = (remainder.ne(0), (a ^ b).lt(0));
    match name {
        "remsi" | "remui" => remainder,
        "ceildivui" => is_inexact.select(quotient + 1, quotient),
        "ceildivsi" => (is_inexact & !is_negative).select(quotient + 1, quotient),
        "floordivsi" => (is_inexact & is_negative).select(quotient - 1, quotient),
        _ => quotient,
    }
}

fn unsigned_to_real(a: Term<'_>, bits: u8, real: Type) -> Term<'_> {
    match bits {
        ..32 => a.low(bits).cast(real),
        32..64 => a.widened(bits, false).cast(real),
        // Halved, with the lost bit kept for the rounding.
        _ => a.lt(0).select((a.lowered(1) | a & 1).cast(real) * 2.0, a.cast(real)),
    }
}

fn real_to_unsigned(a: Term<'_>, to: Element) -> Term<'_> {
    let half = 2f64.powi(8 * to.held_as().bytes() as i32 - 1);
    a.lt(half).select(a.narrowed(to), (a - half).narrowed(to).unsigned_order())
}
