//! How waves pass between levels, each of which samples the medium for itself.
//!
//! A *medium* is made of the coefficients by which a linear non-conservative product couples one variable to others, as
//! a stiffness couples a pressure to a velocity. The same values hold far more energy in one medium than in another. So
//! a cell takes its values from cells of a like medium, and ghosts have the medium of the coarse cell that they lie in.

use patchflux_dsl::{Centring, Condition, Expr, Program, Real, with_variables};

use super::family::{Children, Family};
use super::tolls::product;
use super::{larger, smaller};
use crate::cell::{mapped, zipped};
use crate::equations::{State, System};
use crate::{Cell, Error, Problem};

/// Two media are fully alike if no coupling differs by more than this factor.
const ALIKE_RATIO: f64 = 2.0;

/// The entries of the non-conservative product's matrices that lie off the diagonal, row by row.
fn rows(system: &dyn System, cell: &Cell, conserved: &[Expr]) -> Vec<Vec<Expr>> {
    let (state, count) = (State::of_conserved(system, cell, conserved.into()), conserved.len());
    let mut rows = vec![Vec::new(); count];
    for (axis, column) in (0..cell.dimensions()).flat_map(|axis| (0..count).map(move |column| (axis, column))) {
        let unit: Vec<Expr> = (0..count).map(|place| f64::from(place == column).into()).collect();
        let entries = with_variables(conserved, |change| {
            let all = [change.values(), &vec![0.0.into(); cell.coefficients().len()]].concat();
            change.along(&product(system, cell, &state, &all, axis), &unit)
        });
        (0..count).filter(|&row| row != column).for_each(|row| rows[row].push(entries[row]));
    }
    rows
}

/// For each variable that a medium couples to others, how strongly it does so in `cell`. Only the form of the
/// `conserved` variables matters.
pub(super) fn couplings(system: &dyn System, cell: &Cell, conserved: &[Expr]) -> Vec<Expr> {
    let elsewhere = |values: &[Expr]| mapped(values, |value| value.at(0, 1));
    let in_other_medium = rows(system, &cell.with_coefficients(elsewhere(cell.coefficients())), conserved);
    let in_other_state = rows(system, cell, &elsewhere(conserved));
    let coupling = |(row, entries): (usize, Vec<Expr>)| {
        let counts = |&n: &usize| !entries[n].is(in_other_medium[row][n]) && entries[n].is(in_other_state[row][n]);
        (0..entries.len()).filter(counts).map(|n| entries[n].abs()).reduce(Expr::plus)
    };
    rows(system, cell, conserved).into_iter().enumerate().filter_map(coupling).collect()
}

impl Problem {
    /// Whether some of its coefficients are a medium for `system`.
    pub(crate) fn has_medium(&self, system: &dyn System) -> Result<bool, Error> {
        let mut has_medium = false;
        Program::trace_in(self.mesh.dimensions(), "medium", |trace| {
            let conserved = trace.inputs("state", system.variables().len(), Centring::Cell);
            has_medium = !couplings(system, &Cell::new(self, trace), &conserved).is_empty();
        })?;
        Ok(has_medium)
    }
}

/// How alike two cells' media are, from their couplings: 1 for like ones, and in proportion less beyond that.
pub(super) fn likeness(first: &[Expr], second: &[Expr]) -> Expr {
    let each = zipped(first, second, |a, b| {
        let (least, most) = (ALIKE_RATIO * smaller(a, b), larger(a, b));
        least.lt(most).select(least / most, 1.0)
    });
    each.into_iter().reduce(smaller).unwrap_or(1.0.into())
}

/// A weighted mean, from the weighted `sum` and the `total` of the weights. What that lacks of 1 goes to `otherwise`.
fn blended(sum: Expr, total: Expr, otherwise: Expr) -> Expr {
    total.lt(1.0).select(sum + (1.0 - total) * otherwise, sum / total)
}

/// What is left of a child's `initial` values in its `parent`, such as a pressure at rest. Equal values stay equal.
fn background(initial: &[Expr], parent: &[Expr]) -> Vec<Expr> {
    mapped(initial, |own| {
        let bounds = zipped(initial, parent, |other, bound| other.equals(own).select(bound, own));
        let (least, most) = (bounds.iter().copied().fold(own, smaller), bounds.iter().copied().fold(own, larger));
        larger(least, smaller(most, 0.0.into()))
    })
}

impl Family<'_> {
    /// The same family with the parent's medium in all children.
    pub(super) fn in_parent_medium(&self, conserved: &[Expr]) -> Self {
        let (coefficients, own) = (self.parent.coefficients(), couplings(self.system, &self.parent, conserved));
        let mut children: Vec<Vec<Expr>> = self.children.iter().map(|child| child.coefficients().into()).collect();
        for (place, &value) in coefficients.iter().enumerate() {
            let mut changed = coefficients.to_vec();
            changed[place] = value.at(0, -1);
            let other = couplings(self.system, &self.parent.with_coefficients(changed), conserved);
            if own.iter().zip(other).any(|(own, other)| !own.is(other)) {
                children.iter_mut().for_each(|child| child[place] = value);
            }
        }
        Self { children: self.each(|n| self.children[n].with_coefficients(children[n].clone())), ..self.clone() }
    }

    /// New `children` in their own media. One that is unlike its `parent` takes the values of like coarse cells beside
    /// it, or else starts with no wave.
    pub fn in_own_media(&self, children: &Children, parent: &[Expr], initial: &Children) -> Children {
        let (dimensions, coarse) = (self.parent.dimensions(), couplings(self.system, &self.parent, parent));
        self.each(|child| {
            let own = couplings(self.system, &self.children[child], parent);
            let beside = |values: &[Expr], axes: usize| {
                let step = |axis: usize| (axes >> axis & 1) as i32 * [-1, 1][child >> axis & 1];
                mapped(values, |value| value.shifted(&(0..dimensions).map(step).collect::<Vec<_>>()))
            };
            let (mut sums, mut total) = (vec![Expr::from(0.0); parent.len()], Expr::from(0.0));
            for axes in 1..self.children.len() {
                let weight = likeness(&own, &beside(&coarse, axes));
                sums = zipped(&sums, &beside(parent, axes), |sum, value| sum.plus(weight * value));
                total = total.plus(weight);
            }
            let near = zipped(&sums, &background(&initial[child], parent), |sum, rest| blended(sum, total, rest));
            let weight = likeness(&own, &coarse);
            zipped(&children[child], &near, |value, near| blended(weight * value, weight, near))
        })
    }

    /// The mean of the `children` that are like their parent, which keeps its `old` values if none is.
    pub(super) fn restricted_in_medium(&self, children: &Children, old: &[Expr]) -> Vec<Expr> {
        let (coarse, count) = (couplings(self.system, &self.parent, old), self.children.len() as f64);
        let weights = self.each(|child| likeness(&couplings(self.system, &self.children[child], old), &coarse));
        let total = count * self.mean(|child| weights[child]);
        let sum = |variable: usize| count * self.mean(|child| weights[child] * children[child][variable]);
        (0..old.len()).map(|variable| blended(sum(variable), total, old[variable])).collect()
    }
}
