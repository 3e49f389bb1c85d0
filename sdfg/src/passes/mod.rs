//! The passes from a lowered graph to one that a backend prints. To add one, add a file and a line of [`PASSES`].

mod arithmetic;
mod fuse;
mod invariant;
mod march;
mod options;
mod outline;
mod privatise;
mod reuse;
mod scratch;
mod share;
mod split;
mod spread;
mod sums;

pub(crate) use arithmetic::fix_arithmetic;
pub use options::{Schedule, Sweep};
pub(crate) use reuse::rows;
pub use spread::Sharing;
pub(crate) use spread::Transients;

use crate::Error;
use crate::graph::Sdfg;
use crate::hardware::{Device, Machine};
use crate::library::Registry;

type Pass = fn(&mut Sdfg, &Pipeline) -> Result<(), Error>;

const PASSES: [(&str, Pass); 9] = [
    // First, so that the passes below see inside the polynomials too.
    ("expand", expand),
    ("share", share::run),
    // Before fusion, which puts only maps of the same axes together.
    ("invariant", invariant::run),
    ("fuse", fuse::run),
    ("split", split::run),
    ("march", march::run),
    // After the march, whose order decides how long each row of a transient lives.
    ("scratch", scratch::run),
    ("privatise", privatise::run),
    ("outline", outline::run),
];

/// The same for a device, whose threads take the place of rows and tiles.
const DEVICE_PASSES: [(&str, Pass); 5] = [PASSES[0], PASSES[1], PASSES[2], ("spread", spread::run), PASSES[8]];

fn expand(graph: &mut Sdfg, pipeline: &Pipeline) -> Result<(), Error> {
    if pipeline.device.as_ref().is_some_and(|device| !device.has_f64) {
        graph.narrow();
    }
    // Expansions hold the bits of their own type, so a graph cannot be narrowed after this.
    graph.is_mixed = false;
    let mut registry = pipeline.registry.clone();
    registry.needs_fences = pipeline.device.as_ref().is_some_and(|device| device.regroups);
    registry.is_on_device = pipeline.device.is_some();
    registry.expand(graph)
}

/// The passes, and all that they depend on. No choice of `machine` or `schedule` changes a bit of any result.
#[derive(Clone, Default)]
pub struct Pipeline {
    /// The processor to plan for.
    pub machine: Machine,
    /// The device to plan for in its place.
    pub device: Option<Device>,
    /// Choices that override the cost models.
    pub schedule: Schedule,
    /// The implementations of library nodes.
    pub registry: Registry,
}

impl Pipeline {
    /// Runs every pass. The graph is verified after the first and the last, and in a debug build after each.
    pub fn run(&self, graph: &mut Sdfg) -> Result<(), Error> {
        self.run_and_watch(graph, |_, _| {})
    }

    /// The same, showing `watch` each pass's name and result.
    pub fn run_and_watch(&self, graph: &mut Sdfg, watch: impl FnMut(&str, &Sdfg)) -> Result<(), Error> {
        self.run_list(self.list(), graph, watch)
    }

    /// The passes' names, in order.
    pub fn passes(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.list().iter().map(|(name, _)| *name)
    }

    /// Runs the passes up to and including the one called `last`.
    pub fn run_through(&self, last: &str, graph: &mut Sdfg) -> Result<(), Error> {
        let place = self.passes().position(|name| name == last);
        let place = place.ok_or_else(|| Error::Invalid(format!("no pass is called `{last}`")))?;
        self.run_list(&self.list()[..=place], graph, |_, _| {})
    }

    /// Leaves each map over boxes with one block and no transient, unless that would take far more operations.
    pub fn run_for_lone_cells(&self, graph: &mut Sdfg) -> Result<(), Error> {
        self.run_list(&[PASSES[0], PASSES[1], ("recompute", fuse::recompute)], graph, |_, _| {})
    }

    fn list(&self) -> &'static [(&'static str, Pass)] {
        if self.device.is_some() { &DEVICE_PASSES } else { &PASSES }
    }

    fn run_list(
        &self,
        passes: &[(&str, Pass)],
        graph: &mut Sdfg,
        mut watch: impl FnMut(&str, &Sdfg),
    ) -> Result<(), Error> {
        graph.verify()?;
        for (place, (name, pass)) in passes.iter().enumerate() {
            pass(graph, self)?;
            // Verifying takes as long as a pass, and only expanders are not the compiler's own.
            if cfg!(debug_assertions) || [0, passes.len() - 1].contains(&place) {
                graph.verify().map_err(|error| Error::Invalid(format!("after the pass `{name}`, {error}")))?;
            }
            watch(name, graph);
        }
        Ok(())
    }

    /// The cells in one vector.
    pub fn lanes(&self, graph: &Sdfg) -> i64 {
        (self.machine.vector_bytes / graph.precision.real().bytes()) as i64
    }
}
