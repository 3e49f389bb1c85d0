//! A small dense solve in each cell, as Gaussian elimination without branches.

use patchflux_dsl::{Op, Value};

use super::{Expander, Kind, Library, Operand, Outcome, Region, Use};
use crate::graph::{BlockBuilder, NodeId};

/// Elimination with partial pivoting. Entries that are a literal zero cost nothing until they are filled in.
pub(super) struct Elimination;

impl Expander for Elimination {
    fn uses(&self, node: &Library) -> Vec<Use> {
        let outputs = if let Kind::Solve(unknowns) = &node.kind { unknowns.len() } else { 0 };
        (0..node.operands.len()).rev().map(|left| if left < outputs { Use::Write } else { Use::Read }).collect()
    }

    fn expand(&self, node: &Library, region: &mut Region) -> Outcome {
        let Kind::Solve(unknowns) = &node.kind else { return Outcome::NotApplicable };
        let (inputs, outputs) = node.operands.split_at(node.operands.len().saturating_sub(unknowns.len()));
        let size = inputs.len().isqrt();
        let outputs: Option<Vec<_>> = outputs.iter().map(Operand::memlet).collect();
        let fits = inputs.len() == size * (size + 1) && unknowns.iter().all(|&unknown| unknown < size);
        let Some(outputs) = outputs.filter(|_| fits) else {
            return Outcome::Unable(
                "it takes a square matrix, a right-hand side and an output for each unknown".into(),
            );
        };
        let mut block = BlockBuilder::default();
        block.source = node.source.clone();
        let mut read = |operand: &Operand| match operand {
            Operand::Constant(value) if value.to_f64() == 0.0 => None,
            _ => Some(operand.read(&mut block)),
        };
        let row = |row: usize| inputs[row * size..][..size].iter().chain([&inputs[size * size + row]]);
        let rows = (0..size).map(|number| row(number).map(&mut read).collect()).collect();
        let real = node.operands.last().and_then(|own| region.type_of(own)).unwrap_or(region.precision().real());
        let solution = eliminate(&mut block, rows, |number| Value::new(real, number));
        for (&unknown, output) in unknowns.iter().zip(outputs) {
            block.write(output.clone(), solution[unknown], None);
        }
        region.body.push(block.over(node.ranges.clone()));
        Outcome::Expanded
    }
}

/// Solves the system whose `rows` each end in their right-hand side.
fn eliminate(block: &mut BlockBuilder, mut rows: Vec<Vec<Option<NodeId>>>, real: impl Fn(f64) -> Value) -> Vec<NodeId> {
    let (size, [zero, one]) = (rows.len(), [0.0, 1.0].map(|number| block.constant(real(number))));
    let mut reciprocals = Vec::new();
    for column in 0..size {
        let (above, below) = rows.split_at_mut(column + 1);
        let pivot = &mut above[column];
        for row in below.iter_mut().filter(|row| row[column].is_some()) {
            let sizes = [pivot[column], row[column]].map(|entry| block.apply(Op::Abs, &[entry.unwrap_or(zero)]));
            let swaps = block.apply(Op::Lt, &sizes);
            for (a, b) in pivot.iter_mut().zip(row).skip(column).filter(|(a, b)| a.or(**b).is_some()) {
                let (first, second) = (a.unwrap_or(zero), b.unwrap_or(zero));
                *a = Some(block.apply(Op::Select, &[swaps, second, first]));
                *b = Some(block.apply(Op::Select, &[swaps, first, second]));
            }
        }
        let reciprocal = block.apply(Op::Div, &[one, pivot[column].unwrap_or(zero)]);
        reciprocals.push(reciprocal);
        for row in below {
            let Some(entry) = row[column] else { continue };
            let factor = block.apply(Op::Mul, &[entry, reciprocal]);
            for (own, above) in row.iter_mut().zip(&*pivot).skip(column + 1) {
                *own = above.map(|above| block.apply(Op::Fnma, &[factor, above, own.unwrap_or(zero)])).or(*own);
            }
        }
    }
    let mut solution = vec![zero; size];
    for (number, row) in rows.iter().enumerate().rev() {
        let known = (number + 1..size).filter_map(|column| Some([row[column]?, solution[column]]));
        let rest = known.fold(row[size].unwrap_or(zero), |rest, [entry, x]| block.apply(Op::Fnma, &[entry, x, rest]));
        solution[number] = block.apply(Op::Mul, &[rest, reciprocals[number]]);
    }
    solution
}
