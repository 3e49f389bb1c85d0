//! Sums of products, which matrix products and convolutions both are.
//!
//! Either expansion adds each element's terms in the order of the node's ranges, and so gives the same bits.

use patchflux_dsl::Op;

use super::{Expander, Kind, Library, Operand, Outcome, Region, Use};
use crate::graph::{BlockBuilder, Control, Index, Memlet, Range, Symbol};

/// The loops of a matrix product or a convolution as they are written, with one term in the innermost.
pub struct Plain;

/// The same loops in steps of some rows and terms.
///
/// A tile of one factor stays in registers along a row. Each vector of the other serves all rows of the tile, and
/// each of the output is loaded and stored once for all its terms.
pub struct RegisterTiled {
    /// The rows of a tile, 1 to 16. A device has a thread for each instead.
    pub rows: i64,
    /// The terms of a tile, 1 to 16.
    pub terms: i64,
}

/// Sixteen factors, four sums and four loads fit 32 registers.
impl Default for RegisterTiled {
    fn default() -> Self {
        Self { rows: 4, terms: 4 }
    }
}

impl Expander for Plain {
    fn uses(&self, _: &Library) -> Vec<Use> {
        vec![Use::Read, Use::Read, Use::Both]
    }

    fn expand(&self, node: &Library, region: &mut Region) -> Outcome {
        match Product::of(node) {
            Ok(product) => region.body = product.loops(&node.ranges, &[None], &[None]),
            Err(outcome) => return outcome,
        }
        Outcome::Expanded
    }
}

impl Expander for RegisterTiled {
    fn uses(&self, node: &Library) -> Vec<Use> {
        Plain.uses(node)
    }

    fn expand(&self, node: &Library, region: &mut Region) -> Outcome {
        let mut product = match Product::of(node) {
            Ok(product) => product,
            Err(outcome) => return outcome,
        };
        let moves = |memlet: &Memlet, symbol| memlet.subscripts.iter().any(|subscript| subscript.mentions(symbol));
        let outer = &node.ranges[..node.ranges.len() - usize::from(product.along.is_some())];
        let symbols = || outer.iter().map(|range| range.symbol);
        // Best are rows that all take the same vectors.
        let shares = |row: &Symbol| {
            let is_vector = |factor: &&&Memlet| product.along.is_none_or(|along| moves(factor, along.symbol));
            product.factors.iter().filter(is_vector).any(|factor| !moves(factor, *row))
        };
        let is_strided = |row: &Symbol| product.sum.subscripts.iter().all(|subscript| subscript.stride(*row).is_some());
        let rows = symbols().filter(|&symbol| moves(product.sum, symbol)).filter(is_strided).max_by_key(shares);
        product.rows = rows.filter(|_| !region.is_on_device()).map(|symbol| (symbol, self.rows.clamp(1, 16)));
        product.terms =
            symbols().rfind(|&symbol| !moves(product.sum, symbol)).map(|symbol| (symbol, self.terms.clamp(1, 16)));
        region.body = product.loops(&node.ranges, &[None], &[None]);
        Outcome::Expanded
    }
}

struct Product<'a> {
    node: &'a Library,
    factors: [&'a Memlet; 2],
    sum: &'a Memlet,
    /// The innermost range, if its iterations are independent.
    along: Option<&'a Range>,
    /// The symbols that advance by more than one, and by how much.
    rows: Option<(Symbol, i64)>,
    terms: Option<(Symbol, i64)>,
}

/// What stands for a symbol in one copy of the innermost statement.
type Replacement = Option<(Symbol, Index)>;

impl<'a> Product<'a> {
    fn of(node: &'a Library) -> Result<Self, Outcome> {
        if !matches!(node.kind, Kind::Matmul | Kind::Convolution) {
            return Err(Outcome::NotApplicable);
        }
        let [Operand::Memlet(first), Operand::Memlet(second), Operand::Memlet(sum)] = &node.operands[..] else {
            return Err(Outcome::Unable("it takes two arrays of factors and one of sums".into()));
        };
        let along = node.ranges.last().filter(|range| sum.advances_with(range.symbol));
        Ok(Self { node, factors: [first, second], sum, along, rows: None, terms: None })
    }

    fn loops(&self, ranges: &[Range], rows: &[Replacement], terms: &[Replacement]) -> Vec<Control> {
        let Some((range, inner)) = ranges.split_first().filter(|(range, _)| Some(*range) != self.along) else {
            return vec![self.tile(rows, terms).over(ranges.into())];
        };
        let step = |tiled: Option<(Symbol, i64)>| tiled.filter(|tiled| tiled.0 == range.symbol).map(|tiled| tiled.1);
        let (is_rows, step) = (step(self.rows).is_some(), step(self.rows).or(step(self.terms)));
        let Some(step) = step else { return vec![Control::Loop(range.clone(), self.loops(inner, rows, terms))] };
        let copies = |first: Index, count: i64| {
            let copies: Vec<Replacement> = (0..count).map(|copy| Some((range.symbol, first.clone() + copy))).collect();
            if is_rows { self.loops(inner, &copies, terms) } else { self.loops(inner, rows, &copies) }
        };

        let last = self.node.ranges.iter().map(|range| range.symbol).fold(Symbol::other(0), Symbol::max);
        let (tile, length) = (Symbol(last.0 + 1 + usize::from(is_rows)), range.upper.clone() - range.lower.clone());
        let tiles = Range { symbol: tile, lower: 0.into(), upper: length.clone().quotient(step) };
        let (mut body, rest) = (Vec::new(), range.lower.clone() + tiles.upper.clone() * step);
        if tiles.upper != 0.into() {
            body.push(Control::Loop(tiles, copies(range.lower.clone() + Index::from(tile) * step, step)));
        }
        match length.remainder(step).as_constant() {
            Some(0) => {}
            Some(count) => body.extend(copies(rest, count)),
            None => body.push(Control::Loop(Range { lower: rest, ..range.clone() }, copies(range.symbol.into(), 1))),
        }
        body
    }

    fn tile(&self, rows: &[Replacement], terms: &[Replacement]) -> BlockBuilder {
        let at = |memlet: &Memlet, replacements: [&Replacement; 2]| {
            let mut memlet = memlet.clone();
            for (symbol, value) in replacements.into_iter().flatten() {
                memlet.subscripts.iter_mut().for_each(|subscript| *subscript = subscript.with(*symbol, value));
            }
            memlet
        };
        let mut block = BlockBuilder::default();
        block.source = self.node.source.clone();
        let mut sums: Vec<_> = rows.iter().map(|row| block.read(at(self.sum, [row, &None]))).collect();
        for term in terms {
            for (row, sum) in rows.iter().zip(&mut sums) {
                let factors = self.factors.map(|factor| block.read(at(factor, [row, term])));
                let product = block.apply(Op::Mul, &factors);
                *sum = block.apply(Op::Add, &[*sum, product]);
            }
        }
        rows.iter().zip(sums).for_each(|(row, sum)| block.write(at(self.sum, [row, &None]), sum, None));
        block
    }
}
