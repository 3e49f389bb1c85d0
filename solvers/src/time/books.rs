//! The stores that add up what crosses the boundaries.
//!
//! Fluxes between cells cancel. So a total changes only through the boundaries if the variable has no source, and only
//! through sources if every axis is periodic. Just the variables with both are measured.

use std::collections::BTreeSet;

use patchflux_dsl::Expr;

use super::Store;
use crate::schemes::{Ledger, Stage, shares};
use crate::{Boundary, Cell, Problem};

/// Which of the variables with both are measured. Each costs a step the memory traffic of one more field.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Bookkeeping {
    #[default]
    None,
    /// All but the components of vectors.
    Scalars,
    All,
}

/// What can change a variable's total.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Nothing,
    Boundary,
    Sources,
    /// With the field of [`Books::store`] that holds the boundary's part.
    Both(usize),
    /// Both, in parts that are not known.
    Unmeasured,
}

/// Each stage adds to one store's sums and writes the next, so that a stage or a step can be taken again.
#[derive(Clone, Default)]
pub(crate) struct Books {
    /// For each variable. A stencil has no fluxes to tell from sources, and so has none.
    pub causes: Vec<Cause>,
    /// The store that holds the sums between steps, if any are taken.
    pub store: Option<usize>,
    /// For each stage that has a share in the step, that share and the store that it adds to.
    links: Vec<Option<(f64, usize)>>,
}

impl Books {
    /// The books of a step of `stages` in which the `sourced` variables have sources. It adds to a recipe's lists.
    pub(super) fn new(
        problem: &Problem,
        keeping: Bookkeeping,
        stages: &[Stage],
        sourced: &BTreeSet<usize>,
        stores: &mut Vec<Store>,
        rotation: &mut Vec<usize>,
    ) -> Self {
        let sides = &problem.boundaries[..problem.mesh.dimensions()];
        let (is_open, mut measured) = (sides.iter().any(|[side, _]| !matches!(side, Boundary::Periodic)), Vec::new());
        let (auxiliaries, odd_axes) = (problem.method.auxiliaries(), problem.odd_axes());
        let is_wanted = |variable: usize| match keeping {
            Bookkeeping::None => false,
            Bookkeeping::Scalars if odd_axes[variable] != 0 => false,
            _ => !auxiliaries.contains(&variable),
        };
        let names = problem.evolved_names();
        let is_fed = |variable: usize| problem.points.sources.iter().any(|source| source.variable == names[variable]);
        let cause = |variable| match (is_open, sourced.contains(&variable) || is_fed(variable)) {
            (false, false) => Cause::Nothing,
            (true, false) => Cause::Boundary,
            (false, true) => Cause::Sources,
            (true, true) if !is_wanted(variable) => Cause::Unmeasured,
            (true, true) => {
                measured.push(variable);
                Cause::Both(measured.len() - 1)
            }
        };
        let causes = (0..stores[0].variables.len()).map(cause).collect();
        if measured.is_empty() {
            return Self { causes, ..Self::default() };
        }
        let mut add_store = || {
            stores.push(Store {
                name: format!("crossed{}", stores.len()),
                variables: measured.clone(),
                primitive: false,
            });
            stores.len() - 1
        };
        let first = add_store();
        let links =
            shares(stages).into_iter().map(|share| (share.abs() > 1e-14).then(|| (share, add_store() - 1))).collect();
        rotation.extend(first..stores.len());
        rotation.swap(first, stores.len() - 1);
        Self { causes, store: Some(first), links }
    }

    /// Adds the part of stage `number`.
    pub(super) fn keep(&self, cell: &Cell, number: usize, stores: &[Store], ledger: &Ledger) {
        let Some(&Some((share, store))) = self.links.get(number) else { return };
        let sums = stores[store].read(cell.trace()).into_iter().zip(&stores[store].variables);
        let sums: Vec<Expr> = sums.map(|(sum, &own)| sum + share * cell.dt() * ledger.inflow(cell, own)).collect();
        stores[store + 1].write(cell.trace(), &sums);
    }
}
