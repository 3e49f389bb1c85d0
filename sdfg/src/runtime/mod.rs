//! The contract between a solver and a backend, and the parts that backends on the host share.
//!
//! To add a backend, implement [`Backend`], or only a [`Launcher`](crate::device::Launcher), and name
//! it in the solver's `backends/mod.rs`.

mod check;
mod host;
mod turned;
mod usage;

use std::any::Any;
use std::sync::Arc;

use serde::Serialize;

pub use host::{HostBuffer, HostMemory, Pages};
pub use turned::Turned;
pub use usage::Usage;
pub(crate) use usage::{lookup, symbol_bounds};

use crate::Error;
use crate::graph::{Layout, Record, Role, Sdfg};
use crate::hardware::Device;
use crate::plan::{Sweep, Tuner};

/// Something that runs graphs.
pub trait Backend: Send + Sync {
    /// The name that `--backend` takes.
    fn name(&self) -> &'static str;

    /// The threads that it works with.
    fn threads(&self) -> usize;

    /// The device that it runs on, if it has a memory of its own. Only such a backend takes [`Launch::links`].
    fn device(&self) -> Option<&Device> {
        None
    }

    /// What has passed between the host and that device so far.
    fn traffic(&self) -> Traffic {
        Traffic::default()
    }

    /// A kernel for each lowered graph. They are given together so that they can be compiled at the same time.
    fn compile(&self, graphs: Vec<Sdfg>) -> Result<Vec<Arc<dyn Kernel>>, Error>;

    /// An array of zeros.
    fn allocate(&self, layout: &Layout) -> Result<Arc<dyn Buffer>, Error>;

    /// Checks `stages`, which must use this backend's kernels and buffers, and does all that can be done ahead.
    ///
    /// `sweep` says how many of them to take together, where the backend and the stages allow that.
    fn prepare(&self, stages: &[Stage], sweep: Sweep) -> Result<Box<dyn Sequence>, Error>;

    /// What finds the best sweep for `stages`, if they are repeated up to `most` stages at a time.
    fn tuner(&self, _stages: &[Stage], _most: usize) -> Tuner {
        Tuner::default()
    }
}

/// A compiled graph.
pub trait Kernel: Any + Send + Sync {
    /// The graph that it runs.
    fn graph(&self) -> &Sdfg;

    /// How that graph uses its arrays.
    fn usage(&self) -> &Usage;

    /// How it runs, in words, if its graph does not tell.
    fn schedule(&self) -> Option<String> {
        None
    }
}

/// An array in a backend's memory.
pub trait Buffer: Any + Send + Sync {
    /// Where its elements lie.
    fn layout(&self) -> &Layout;

    /// Lends its whole storage to `visit`, which must not use the backend.
    fn access(&self, visit: &mut dyn FnMut(&mut [u8])) -> Result<(), Error>;

    /// The same for a `visit` that changes nothing.
    fn read(&self, visit: &mut dyn FnMut(&[u8])) -> Result<(), Error> {
        self.access(&mut |bytes| visit(bytes))
    }
}

/// A kernel, its arrays and its table.
#[derive(Clone)]
pub struct Launch {
    /// What to run.
    pub kernel: Arc<dyn Kernel>,
    /// One buffer for each of the graph's arrays. One that is written may be given only once.
    pub buffers: Vec<Arc<dyn Buffer>>,
    /// The boxes, which must not overlap. With none, no cell is touched and each reduction gives its identity.
    pub boxes: Arc<[Record]>,
    /// The parameters that it takes from earlier launches, and not from the caller.
    pub links: Vec<Link>,
}

impl Launch {
    /// The layout that one of the graph's globals needs for this table, if it is a workspace.
    pub(crate) fn workspace(&self, global: usize) -> Option<Layout> {
        let Role::Workspace(declared) = &self.kernel.graph().globals[global].role else { return None };
        let patches = self.boxes.iter().map(|record| record.patch).fold(0, i32::max) as usize + 1;
        Some(if self.kernel.usage().pools.contains(&global) {
            declared.with_patches(patches)
        } else {
            declared.clone()
        })
    }
}

/// A parameter that is the result of an earlier launch in its sequence.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The parameter's number.
    pub parameter: usize,
    /// The earlier launch, counted through all stages.
    pub launch: usize,
    /// The number of its result.
    pub result: usize,
}

/// A launch that computes whole patches, and those that then fill the ghosts of what it wrote.
#[derive(Clone)]
pub struct Stage {
    /// The launch. If there are `ghosts`, it has one box for each patch.
    pub work: Launch,
    /// Each of their cells depends only on the cell of its `source` patch that is nearest to its shifted place, and
    /// on earlier ghosts of that same cell. So a backend may fill it as soon as that one cell is done.
    pub ghosts: Vec<Launch>,
}

impl Stage {
    /// Its launches, in order.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        [&self.work].into_iter().chain(&self.ghosts)
    }
}

impl From<Launch> for Stage {
    fn from(work: Launch) -> Self {
        Self { work, ghosts: Vec::new() }
    }
}

/// The scalars of one launch, in the order of the graph's declarations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scalars {
    /// What it is given.
    pub parameters: Vec<f64>,
    /// What it gives back.
    pub results: Vec<f64>,
}

impl Scalars {
    /// Zeros, as many as `graph` takes and gives.
    pub fn of(graph: &Sdfg) -> Self {
        Self { parameters: vec![0.0; graph.parameters().count()], results: vec![0.0; graph.results().count()] }
    }
}

/// A guard that failed. What its launch read and wrote in `boxes` is still there; all else may be from any later stage.
#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    /// The first launch that failed, counted through all stages.
    pub launch: usize,
    /// Boxes that together hold every cell in which it did.
    pub boxes: Vec<Record>,
}

/// Stages that are ready to be run again and again.
pub trait Sequence: Send {
    /// Runs them in order, with one entry of `scalars` for each launch, until a guard fails.
    fn run(&mut self, scalars: &mut [Scalars]) -> Result<Option<Stop>, Error>;

    /// Has a device's driver finish compiling, by launches that change nothing.
    fn rehearse(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// The seconds that all threads have spent in each launch since this was last asked. The first call starts the
    /// measuring. The list is empty if the backend cannot tell.
    fn launch_seconds(&mut self) -> Vec<f64> {
        Vec::new()
    }
}

/// What has passed between the host and a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Traffic {
    /// The kernels that were queued.
    pub launches: u64,
    /// How often the host has waited for the queue.
    pub waits: u64,
    /// The bytes that were copied to the device.
    pub bytes_to_device: u64,
    /// The bytes that were copied back.
    pub bytes_to_host: u64,
}

impl Traffic {
    /// Adds what has passed between two readings.
    pub fn add_between(&mut self, before: Self, after: Self) {
        self.launches += after.launches - before.launches;
        self.waits += after.waits - before.waits;
        self.bytes_to_device += after.bytes_to_device - before.bytes_to_device;
        self.bytes_to_host += after.bytes_to_host - before.bytes_to_host;
    }
}
