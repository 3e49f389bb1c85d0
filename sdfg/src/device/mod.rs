//! Everything that backends with a memory of their own share. Each adds only a dialect and a [`Launcher`].
//!
//! The scalars of a sequence's launches lie in one buffer on the device, so one launch's results can be the next one's
//! parameters, and a failed guard holds up the later ones. A run is one upload, its launches, and one download.

mod backend;
mod buffer;
mod plan;
mod sequence;
mod tiles;

use std::sync::Arc;

pub use backend::{OnDevice, routines};

use crate::Error;
pub use crate::hardware::{Device, GROUP_THREADS};
use crate::loops::Routine;
pub use crate::runtime::Traffic;

/// The routines that are compiled together. The one at place `n` has the entry point [`Module::entry`]`(n)`.
#[derive(Clone, Debug)]
pub struct Module {
    /// The routines.
    pub routines: Vec<Routine>,
    /// Whether subscripts have 64 bits, as those of an array beyond 2³¹ elements must.
    pub has_long_indices: bool,
}

impl Module {
    /// The name of a routine in the text. The prefix keeps it from binding to one of a library's.
    pub fn entry(&self, routine: usize) -> String {
        format!("patchflux{routine}_{}", self.routines[routine].label)
    }
}

/// The part of some memory that a routine is given.
pub struct View<M> {
    /// The memory.
    pub memory: Arc<M>,
    /// Its bytes that are used. They start at 0, unless the device binds windows; then at a multiple of 256.
    pub bytes: std::ops::Range<usize>,
}

/// One launch of a routine.
pub struct Dispatch<M> {
    /// The routine's place in its module.
    pub routine: usize,
    /// One for each of its bindings.
    pub views: Vec<View<M>>,
    /// The element of the first view at which its integers start. It is 0 if the device binds windows.
    pub call: i32,
    /// The number of groups.
    pub groups: usize,
    /// The threads of a group, along two axes.
    pub shape: [i32; 2],
}

/// A device's compiler, memory and queue. It does what it is given in order.
pub trait Launcher: Send + Sync + 'static {
    /// Some of the device's memory, which is freed when this is dropped.
    type Memory: Send + Sync;
    /// A compiled module.
    type Code: Send + Sync;
    /// A dispatch that is ready to be queued. It keeps its code and its memory.
    type Bound: Send;

    /// The name that `--backend` takes.
    fn name(&self) -> &'static str;

    /// The device.
    fn device(&self) -> &Device;

    /// The text of a module that was scheduled for `device`.
    fn print(&self, module: &Module, device: &Device) -> Result<String, Error>;

    /// Compiles a text that has some entry points.
    fn build(&self, text: &str, entries: &[String]) -> Result<Self::Code, Error>;

    /// Zeroed memory, of a multiple of four bytes.
    fn allocate(&self, bytes: usize) -> Result<Self::Memory, Error>;

    /// Replaces all of `memory`.
    fn write(&self, memory: &Self::Memory, bytes: &[u8]) -> Result<(), Error>;

    /// Waits for all that is queued, and copies all of `memory`.
    fn read(&self, memory: &Self::Memory, bytes: &mut [u8]) -> Result<(), Error>;

    /// Does all that can be done ahead of a dispatch.
    fn bind(&self, code: &Arc<Self::Code>, dispatch: Dispatch<Self::Memory>) -> Result<Self::Bound, Error>;

    /// Queues some dispatches.
    ///
    /// # Safety
    ///
    /// Their routines must stay inside their views, given the integers and tiles that those hold.
    unsafe fn submit(&self, dispatches: &[Self::Bound]) -> Result<(), Error>;
}
