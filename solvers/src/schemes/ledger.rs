//! Tells what a stage lets through the domain's boundaries from what it adds inside.

use std::cell::RefCell;
use std::collections::BTreeSet;

use patchflux_dsl::{Condition, Expr, Param, Real};

use super::transport::areas;
use super::{Crossing, Earlier, Side, Stage};
use crate::{Boundary, Cell};

/// Notes on a stage's terms, taken while it is traced. Only [`Ledger::inflow`] adds to a program.
#[derive(Default)]
pub(crate) struct Ledger(RefCell<Notes>);

#[derive(Default)]
struct Notes {
    /// For each axis, the fluxes through a cell's lower and upper face.
    fluxes: Vec<[Vec<Expr>; 2]>,
    /// For each axis, what crosses the upper face, and the conserved variables and the coefficients at both faces.
    faces: Vec<(Crossing, [Vec<Expr>; 2])>,
    /// In their place, twice what a cell loses, if a scheme works that out with no faces.
    outflows: Vec<Expr>,
    sourced: BTreeSet<usize>,
}

impl Ledger {
    /// Forgets a predictor's terms, which change no total.
    pub(super) fn clear(&self) {
        self.0.take();
    }

    /// Takes the axes in order.
    pub(super) fn note_fluxes(&self, fluxes: &[Vec<Expr>; 2]) {
        self.0.borrow_mut().fluxes.push(fluxes.clone());
    }

    /// Takes the axes in order too.
    pub(super) fn note_faces(&self, crossing: &Crossing, faces: &[Side; 2]) {
        self.note_changes(&crossing.leaving, &crossing.entering);
        let values = faces.each_ref().map(|Side { cell, state }| [&state.conserved, cell.coefficients()].concat());
        self.0.borrow_mut().faces.push((crossing.clone(), values));
    }

    /// The fluxes and the values at a cell's lower and upper face along `axis`, as its neighbours there have them.
    pub(super) fn beyond_faces(&self, axis: usize) -> [Vec<[Expr; 2]>; 2] {
        let Notes { fluxes, faces, .. } = &*self.0.borrow();
        let ([lower, upper], (Crossing { leaving, entering }, values)) = (&fluxes[axis], &faces[axis]);
        let flux = |own: usize| match leaving[own].is(entering[own]) {
            true => [lower[own], upper[own]],
            false => {
                let product = leaving[own] - entering[own];
                [lower[own] + product.at(axis, -1), upper[own] - product]
            }
        };
        let values = values[0].iter().zip(&values[1]).map(|(lower, upper)| [upper.at(axis, -1), lower.at(axis, 1)]);
        [(0..lower.len()).map(flux).collect(), values.collect()]
    }

    pub(super) fn note_outflows(&self, twice: &[Expr]) {
        self.0.borrow_mut().outflows = twice.into();
    }

    /// Notes terms that no neighbour makes up for.
    pub(super) fn note_sources(&self, terms: &[Expr]) {
        self.note_changes(terms, &vec![0.0.into(); terms.len()]);
    }

    /// The same for whatever lies between two lists.
    pub(super) fn note_changes(&self, before: &[Expr], after: &[Expr]) {
        let differs = |&variable: &usize| !before[variable].is(after[variable]);
        self.0.borrow_mut().sourced.extend((0..before.len()).filter(differs));
    }

    /// The variables that have such terms.
    pub fn sourced(&self) -> BTreeSet<usize> {
        self.0.borrow().sourced.clone()
    }

    /// A rate in each cell whose integral is that at which a variable enters the domain.
    pub fn inflow(&self, cell: &Cell, variable: usize) -> Expr {
        let Notes { fluxes, outflows, .. } = &*self.0.borrow();
        let along = |(axis, [lower, upper]): (usize, &[Vec<Expr>; 2])| {
            let ([index, cells], areas) = (cell.count(axis), areas(cell, axis).unwrap_or([1.0.into(); 2]));
            let weight = |side: usize, at: Expr| index.equals(at).select(areas[side].times(cell.aspect(axis)), 0.0);
            // A product that feeds only sums is fused with them, and keeping the books must not change that rounding.
            let upper = upper[variable] + Param::new("zero", 0.0).get::<Expr>();
            weight(0, 0.0.into()).times(lower[variable]) - weight(1, cells - 1.0) * upper
        };
        let is_open = |(axis, _): &(usize, _)| !matches!(cell.problem().boundaries[*axis][0], Boundary::Periodic);
        let faceless = if fluxes.is_empty() { -0.5 * outflows[variable] } else { 0.0.into() };
        fluxes.iter().enumerate().filter(is_open).map(along).fold(faceless, Expr::plus) * (1.0 / cell.spacing(0))
    }
}

/// The share that each stage's rate has in the whole step.
pub(crate) fn shares(stages: &[Stage]) -> Vec<f64> {
    let mut results: Vec<Vec<f64>> = Vec::new();
    for (number, stage) in stages.iter().enumerate() {
        let mut own = vec![0.0; stages.len()];
        own[number] = stage.advance;
        for &(Earlier::Result(earlier) | Earlier::Known(earlier), weight) in &stage.carried {
            own.iter_mut().zip(&results[earlier]).for_each(|(own, share)| *own += weight * share);
        }
        results.push(own);
    }
    results.pop().unwrap_or_default()
}
