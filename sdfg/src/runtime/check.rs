//! The checks that make it safe to hand a launch's memory to generated code.

use std::sync::Arc;

use patchflux_dsl::MAX_DIMENSIONS;
use rustc_hash::FxHashSet;

use super::{Launch, Scalars, Stage};
use crate::Error;
use crate::graph::{BoxShape, Layout, Record};

impl Stage {
    /// Checks that every launch has the buffers that its kernel was made for, and boxes that stay inside them.
    pub fn check(&self) -> Result<(), Error> {
        for launch in self.launches() {
            let graph = launch.kernel.graph();
            launch.check().map_err(|reason| Error::Invalid(format!("cannot launch `{}`: {reason}", graph.name)))?;
        }
        if self.ghosts.is_empty() {
            return Ok(());
        }
        let patches: FxHashSet<i32> = self.work.boxes.iter().map(|record| record.patch).collect();
        let has_source = |record: &Record| patches.len() == self.work.boxes.len() && patches.contains(&record.source);
        match self.ghosts.iter().flat_map(|launch| launch.boxes.iter()).find(|record| !has_source(record)) {
            Some(record) => Err(Error::Invalid(format!("the ghosts {record:?} come from no one box of their stage"))),
            None => Ok(()),
        }
    }
}

impl Launch {
    fn check(&self) -> Result<(), String> {
        let (graph, usage) = (self.kernel.graph(), self.kernel.usage());
        let arrays = &usage.arrays;
        if arrays.len() != self.buffers.len() {
            return Err(format!("it takes {} arrays, not {}", arrays.len(), self.buffers.len()));
        }
        let workspaces: Vec<Option<Layout>> = (0..graph.globals.len()).map(|global| self.workspace(global)).collect();
        let mut layouts: Vec<Option<&Layout>> = workspaces.iter().map(Option::as_ref).collect();
        for (&global, buffer) in arrays.iter().zip(&self.buffers) {
            layouts[global] = Some(buffer.layout());
            if !graph.globals[global].layout().is_some_and(|expected| expected.addresses(buffer.layout())) {
                return Err(format!(
                    "`{}` has another layout than the kernel was made for",
                    graph.globals[global].name
                ));
            }
        }

        for (&global, buffer) in arrays.iter().zip(&self.buffers) {
            let is_shared = self.buffers.iter().filter(|other| Arc::ptr_eq(other, buffer)).count() > 1;
            if is_shared && usage.written.contains(&global) {
                return Err(format!("`{}` is written, but its buffer is given twice", graph.globals[global].name));
            }
        }

        if let Some(record) = self.boxes.iter().find(|record| !graph.shape.admits(record)) {
            return Err(format!("{record:?} is no box of the shape {:?}", graph.shape));
        }
        for period in layouts.iter().filter_map(|layout| (*layout)?.period()) {
            let leaves = |record: &&Record| record.lower[0] < 0 || i64::from(record.upper[0]) > period;
            if let Some(record) = self.boxes.iter().find(leaves) {
                return Err(format!("{record:?} leaves a ring of {period} cells"));
            }
        }
        usage.stays_inside(&layouts, &self.boxes)
    }
}

impl BoxShape {
    fn admits(&self, record: &Record) -> bool {
        let fits = |axis: usize| match i64::from(record.upper[axis]) - i64::from(record.lower[axis]) {
            _ if axis >= self.dimensions => (record.lower[axis], record.upper[axis]) == (0, 1),
            extent => (1..=self.largest[axis].into()).contains(&extent),
        };
        let is_whole_row = (record.lower[0], record.upper[0]) == (0, self.largest[0]);
        (0..MAX_DIMENSIONS).all(fits) && record.resume == 0 && (is_whole_row || !self.whole_rows)
    }
}

impl Scalars {
    /// Checks that `scalars` has an entry for each launch, with its `counts` of parameters and results.
    pub fn check(scalars: &[Self], counts: impl Iterator<Item = (usize, usize)>) -> Result<(), Error> {
        if scalars.iter().map(|own| (own.parameters.len(), own.results.len())).eq(counts) {
            return Ok(());
        }
        Err(Error::Invalid("the scalars do not match the sequence's launches".into()))
    }
}
