//! Reading and clearing the [sums](crate::time::Books) of what has crossed the boundaries.

use super::Simulation;
use crate::Error;
use crate::time::Cause;

impl Simulation {
    /// What can change the total of each variable in [`Simulation::statistics`].
    pub(crate) fn causes(&self) -> Vec<Cause> {
        let (auxiliaries, causes) = (self.engine().problem.method.auxiliaries(), &self.engine().blueprint.books.causes);
        let variables = (0..self.engine().problem.evolved_names().len()).filter(|own| !auxiliaries.contains(own));
        variables.map(|variable| causes.get(variable).copied().unwrap_or(Cause::Unmeasured)).collect()
    }

    /// On a refined mesh, what regridding has added to each of those totals.
    pub(crate) fn regridded(&self) -> Vec<f64> {
        self.engine().problem.method.reported(self.adaptation.gained.clone())
    }

    /// For each field of [`Cause::Both`], what has entered since the sums were last cleared.
    pub(crate) fn crossings(&self) -> Result<Vec<f64>, Error> {
        let blueprint = &self.engine().blueprint;
        let Some(store) = blueprint.books.store else { return Ok(Vec::new()) };
        (0..blueprint.stores[store].variables.len()).map(|field| self.total(&vec![(store, field)])).collect()
    }

    /// A sum that grew for ever would lose its latest terms to rounding.
    pub(crate) fn clear_crossings(&mut self) -> Result<(), Error> {
        let Some(store) = self.engine().blueprint.books.store else { return Ok(()) };
        Ok(self.engine().buffer(store, 0).access(&mut |bytes| bytes.fill(0))?)
    }
}
