//! A bound on the size of a small matrix's eigenvalues that no choice of units changes.

use std::collections::VecDeque;

use patchflux_dsl::{Expr, Real};

/// The rows of a square matrix, each with the places of its entries that are not the literal 0.
struct Sparse<'a> {
    rows: &'a [Vec<Expr>],
    columns: Vec<Vec<usize>>,
}

impl Sparse<'_> {
    /// The entries of the shortest chain of couplings that leads from variable `from` to variable `to`.
    fn path(&self, from: usize, to: usize) -> Option<Vec<Expr>> {
        let (mut before, mut pending) = (vec![None; self.rows.len()], VecDeque::from([from]));
        while before[to].is_none() {
            let row = pending.pop_front()?;
            for &column in self.columns[row].iter().filter(|&&column| column != from) {
                if before[column].is_none() {
                    before[column] = Some(row);
                    pending.push_back(column);
                }
            }
        }
        let back = std::iter::successors(Some(to), |&column| before[column]);
        Some(back.filter_map(|column| Some(self.rows[before[column]?][column])).collect())
    }

    /// The geometric mean of the shortest cycle through an entry. An entry on no cycle changes no eigenvalue.
    fn coupling(&self, row: usize, column: usize) -> Option<Expr> {
        let back = self.path(column, row)?;
        let product = back.iter().fold(self.rows[row][column], |product, &entry| product.times(entry)).abs();
        Some(if back.len() == 1 { product.sqrt() } else { product.powf(1.0 / (back.len() + 1) as f64) })
    }
}

/// For each of the `rows`, Gershgorin's bound after the variables are scaled so that each cycle's entries are alike.
pub(super) fn row_bounds(rows: &[Vec<Expr>]) -> Vec<Expr> {
    let places = |row: &Vec<Expr>| (0..row.len()).filter(|&column| !row[column].is_zero()).collect();
    let matrix = Sparse { rows, columns: rows.iter().map(places).collect() };
    let bound = |row: usize| {
        let own = if rows[row][row].is_zero() { rows[row][row] } else { rows[row][row].abs() };
        let others = matrix.columns[row].iter().filter(|&&column| column != row);
        others.filter_map(|&column| matrix.coupling(row, column)).fold(own, Expr::plus)
    };
    (0..rows.len()).map(bound).collect()
}
