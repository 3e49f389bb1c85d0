//! The store that lends the problem's rasters to the set-up.

use patchflux_dsl::{Footprint, Offset};

use super::blueprint::{Blueprint, Pass, Tracer};
use super::engine::{Engine, Moment};
use super::writing::upload;
use crate::data::{RASTERS, Raster};
use crate::time::Store;
use crate::{Error, Problem};

impl Problem {
    /// Each raster's values at some `cells`, or at all.
    pub(crate) fn sample_rasters(&self, cells: Option<&[Offset]>) -> Result<Vec<Vec<f64>>, Error> {
        let sample =
            |(key, own): &(String, Raster)| own.values(&self.mesh, cells).map_err(|why| self.refusal(key, why));
        self.rasters.iter().map(sample).collect()
    }
}

impl Blueprint {
    /// Gives the rasters the ghosts that the set-up reads, by the same rule as the coefficients.
    pub(super) fn plan_rasters(&mut self, tracer: &Tracer, footprints: &[Footprint]) -> Result<(), Error> {
        let store = tracer.store_of(RASTERS);
        let jobs = self.ghost_jobs(tracer, store, store, footprints[store])?;
        self.raster_ghosts = jobs.into_iter().map(|job| Pass { jobs: vec![job], span: [0.0; 2] }).collect();
        Ok(())
    }
}

impl Engine {
    /// Runs `set_up` while the rasters' store holds them, and then frees that.
    pub fn with_rasters<T>(&mut self, set_up: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        let holds_rasters = |store: &Store| store.name == RASTERS && !store.variables.is_empty();
        let Some(store) = self.blueprint.stores.iter().position(holds_rasters) else { return set_up(self) };
        let fields = self.problem.sample_rasters(None)?;
        upload(self.buffer(store, 0), &self.problem.mesh, &fields.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        drop(fields);
        if !self.blueprint.raster_ghosts.is_empty() {
            self.prepare_once(&self.blueprint.raster_ghosts, 0)?.run(|_| Moment { start: 0.0, end: 0.0, dt: 0.0 })?;
        }
        let outcome = set_up(self)?;
        self.buffers[store] = self.backend.allocate(&self.blueprint.kernels.layout(0))?;
        Ok(outcome)
    }
}
