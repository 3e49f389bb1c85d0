//! What crosses the faces at which a level may end, and what a coarse cell is owed for it.
//!
//! A level ends only between pairs of cells. So along each axis a cell keeps one *toll*: what its neighbour outside the
//! pair gains from their face in a step. A non-conservative product has no flux, so for that the toll also holds the
//! neighbour's values at the face. The product of their change makes the correction exact for a linear system.

use patchflux_dsl::{Centring, Condition, Expr, Mask, Program, Real};

use super::Ledger;
use super::transport::areas;
use crate::cell::{complete, zipped};
use crate::equations::{Change, State, System};
use crate::{Cell, Error, Problem};

/// What a toll is made of.
#[derive(Clone, Default)]
pub(crate) struct Tolls {
    /// The variables whose fluxes it holds.
    fluxes: Vec<usize>,
    /// Those of the conserved variables, and then of the coefficients, whose values follow.
    values: Vec<usize>,
}

impl Cell<'_> {
    /// Whether it is the upper one of its pair along `axis`.
    pub(crate) fn is_upper(&self, axis: usize) -> Mask {
        let [index, _] = self.count(axis);
        index.gt(2.0 * (0.5 * index).floor())
    }

    /// Its volume over the product of its spacings.
    pub(crate) fn relative_volume(&self) -> Expr {
        let axis = self.coordinates().curved_axis();
        self.coordinates().volume(self.position(axis), self.spacing(axis))
    }
}

/// The non-conservative product of a `change` in the conserved variables and then in the coefficients.
pub(super) fn product(system: &dyn System, cell: &Cell, state: &State, change: &[Expr], axis: usize) -> Vec<Expr> {
    let (conserved, coefficients) = change.split_at(state.conserved.len());
    let cell_change = cell.with_coefficients(coefficients.into());
    let change = Change { conserved: conserved.into(), cell: cell_change, distance: 0.0.into() };
    let product = system.nonconservative(cell, state, &change, axis).unwrap_or(vec![0.0.into(); conserved.len()]);
    complete("non-conservative product", product, conserved.len())
}

impl Tolls {
    pub fn of(problem: &Problem, system: &dyn System) -> Result<Self, Error> {
        let (count, mut tolls) = (system.variables().len(), Self::default());
        Program::trace_in(problem.mesh.dimensions(), "tolls", |trace| {
            let cell = Cell::new(problem, trace);
            let state = State::of_conserved(system, &cell, trace.inputs("state", count, Centring::Cell));
            let change = trace.inputs("change", count + problem.coefficients.len(), Centring::Cell);
            let products = |change: &[Expr]| -> Vec<Expr> {
                (0..cell.dimensions()).flat_map(|axis| product(system, &cell, &state, change, axis)).collect()
            };
            let all = products(&change);
            let matters = |&value: &usize| {
                let mut other = change.clone();
                other[value] = -other[value];
                products(&other).iter().zip(&all).any(|(a, b)| !a.is(*b))
            };
            let is_conserved = |&variable: &usize| all.iter().skip(variable).step_by(count).all(|own| own.is_zero());
            // The levels' beds differ, so over a bed they do not agree on the pressure of a lake at rest.
            tolls = match system.water() {
                Some(_) => Self { fluxes: (0..count).filter(is_conserved).collect(), values: Vec::new() },
                None => Self { fluxes: (0..count).collect(), values: (0..change.len()).filter(matters).collect() },
            };
        })?;
        Ok(tolls)
    }

    /// The entries for one axis.
    pub fn width(&self) -> usize {
        self.fluxes.len() + self.values.len()
    }

    /// The tolls of all axes for a time `dt`, of the stage that `ledger` has seen. They are weighed by volume.
    pub fn paid(&self, cell: &Cell, ledger: &Ledger, dt: Expr) -> Vec<Expr> {
        let along = |axis: usize| {
            let (is_upper, [below, above]) = (cell.is_upper(axis), areas(cell, axis).unwrap_or([1.0.into(); 2]));
            let weight = (dt / cell.spacing(0)).times(cell.aspect(axis)).times(cell.relative_volume());
            let weight = is_upper.select(weight.times(above), -weight.times(below));
            let [fluxes, values] = ledger.beyond_faces(axis);
            let entries = self.fluxes.iter().map(|&own| fluxes[own]).chain(self.values.iter().map(|&own| values[own]));
            entries.map(|[lower, upper]| weight * is_upper.select(upper, lower)).collect::<Vec<_>>()
        };
        (0..cell.dimensions()).flat_map(along).collect()
    }

    /// What a coarse `cell` lacks, times its volume, if it has been paid `excess` more along `axis` than it should.
    pub fn owed(&self, system: &dyn System, cell: &Cell, state: &State, excess: &[Expr], axis: usize) -> Vec<Expr> {
        let (fluxes, values) = excess.split_at(self.fluxes.len());
        let spread = |places: &[usize], entries: &[Expr], count: usize| {
            let mut all = vec![Expr::from(0.0); count];
            places.iter().zip(entries).for_each(|(&place, &entry)| all[place] = -entry);
            all
        };
        let count = state.conserved.len();
        let owed = spread(&self.fluxes, fluxes, count);
        if values.is_empty() {
            return owed;
        }
        let change = spread(&self.values, values, count + cell.coefficients().len());
        zipped(&owed, &product(system, cell, state, &change, axis), Expr::plus)
    }
}
