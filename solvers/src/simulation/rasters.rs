//! The store that lends the problem's rasters to the set-up.

use patchflux_dsl::{Footprint, Offset};
use patchflux_sdfg::graph::Record;

use super::blueprint::Blueprint;
use super::engine::{Engine, Moment};
use super::job::Pass;
use super::tracer::Tracer;
use super::writing::upload;
use crate::data::{RASTERS, Raster};
use crate::mesh::tree::span_of;
use crate::{Error, Mesh, Problem};

impl Problem {
    /// Each raster's values at some `cells` of `mesh`.
    pub(crate) fn sample_rasters(&self, mesh: &Mesh, cells: &[Offset]) -> Result<Vec<Vec<f64>>, Error> {
        let sample = |(key, own): &(String, Raster)| own.values(mesh, cells).map_err(|why| self.refusal(key, why));
        self.rasters.iter().map(sample).collect()
    }

    /// Refuses rasters that leave a part of the domain without data.
    pub(super) fn check_rasters(&self) -> Result<(), Error> {
        self.rasters.iter().try_for_each(|(key, own)| own.check(&self.mesh).map_err(|why| self.refusal(key, why)))
    }
}

impl Blueprint {
    /// Gives the rasters the ghosts that the set-up reads, by the same rule as the coefficients.
    pub(super) fn plan_rasters(&mut self, tracer: &Tracer, footprints: &[Footprint]) -> Result<(), Error> {
        let store = tracer.store_of(RASTERS);
        self.stores[store].variables = (0..self.kernels.raster_fields).collect();
        let jobs = self.ghost_jobs(tracer, store, store, footprints[store])?;
        self.raster_ghosts = jobs.into_iter().map(|job| Pass { jobs: vec![job], span: [0.0; 2] }).collect();
        Ok(())
    }
}

impl Engine {
    /// Samples the rasters in some `boxes` of their store.
    pub fn upload_rasters(&self, boxes: &[Record]) -> Result<(), Error> {
        let (problem, spans) = (&self.problem, boxes.iter().map(span_of).collect::<Vec<_>>());
        for (field, (key, raster)) in problem.rasters.iter().enumerate().filter(|_| !boxes.is_empty()) {
            let mut values = raster.values_in(&problem.mesh, &spans).map_err(|why| problem.refusal(key, why))?;
            let put = |field: usize, values: &[Vec<f64>]| {
                let parts =
                    boxes.iter().zip(&spans).zip(values).map(|((&own, &span), all)| (own, field, span, &all[..]));
                upload(self.buffer(self.blueprint.store_named(RASTERS), 0), parts)
            };
            put(field, &values)?;
            if self.blueprint.kernels.raster_fields > problem.rasters.len() {
                values.iter_mut().flatten().for_each(|value| *value -= f64::from(*value as f32));
                put(field + problem.rasters.len(), &values)?;
            }
        }
        Ok(())
    }

    /// Runs `set_up` while the rasters' store holds them, and then frees that.
    pub fn with_rasters<T>(&mut self, set_up: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.problem.rasters.is_empty() {
            return set_up(self);
        }
        let store = self.blueprint.store_named(RASTERS);
        self.upload_rasters(&self.blueprint.cover.patches())?;
        if !self.blueprint.raster_ghosts.is_empty() {
            self.prepare_once(&self.blueprint.raster_ghosts, 0)?.run(|_| Moment { start: 0.0, end: 0.0, dt: 0.0 })?;
        }
        let outcome = set_up(self)?;
        self.buffers[store] = self.backend.allocate(&self.blueprint.kernels.layout(0))?;
        Ok(outcome)
    }
}
