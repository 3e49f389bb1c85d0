//! Affine maps, as subscripts in the symbols of a loop nest.

use super::cursor::{Cursor, Parsed};
use crate::graph::Index;
use crate::mlir::formula::axis;

/// The results of the map that follows `affine_map<`.
pub(super) fn results(text: &mut Cursor) -> Parsed<Vec<Index>> {
    text.expect("(")?;
    text.balanced(b"");
    [")", "->", "("].into_iter().try_for_each(|token| text.expect(token))?;
    text.list(")", sum)
}

fn sum(text: &mut Cursor) -> Parsed<Index> {
    let mut sum = product(text)?;
    while text.eat("+") || text.sees("-") {
        sum = sum + if text.eat("-") { product(text)? * -1 } else { product(text)? };
    }
    Ok(sum)
}

fn product(text: &mut Cursor) -> Parsed<Index> {
    let mut left = factor(text)?;
    while let Some(operator) = ["*", "floordiv", "ceildiv", "mod"].into_iter().find(|operator| text.eat(operator)) {
        let right = factor(text)?.as_constant().filter(|&right| operator == "*" || right > 0);
        let right = right.ok_or_else(|| text.missing("a constant factor or a positive divisor"))?;
        left = match operator {
            "*" => left * right,
            "floordiv" => left.quotient(right),
            "ceildiv" => (left + (right - 1)).quotient(right),
            _ => left.remainder(right),
        };
        // So that no product with a stride overflows.
        if left.bounds(&|_| [0, 1], &|_| 0).iter().any(|&end| i32::try_from(end).is_err()) {
            return Err(text.missing("a smaller factor"));
        }
    }
    Ok(left)
}

fn factor(text: &mut Cursor) -> Parsed<Index> {
    if text.eat("-") {
        return Ok(factor(text)? * -1);
    }
    if text.eat("(") {
        return sum(text).and_then(|inner| text.expect(")").map(|()| inner));
    }
    let word = text.word();
    let parsed = match word.strip_prefix('d') {
        Some(number) => number.parse().map(|number| axis(number).into()),
        None => word.parse::<i32>().map(|number| i64::from(number).into()),
    };
    parsed.map_err(|_| text.missing("a dimension or a number of 32 bits"))
}
