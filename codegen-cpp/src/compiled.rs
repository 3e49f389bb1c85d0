//! Loaded kernels, and what they run on.

use std::sync::Mutex;

use patchflux_sdfg::cache::Key;
use patchflux_sdfg::graph::{Capture, Record, Sdfg};
use patchflux_sdfg::plan::Work;
use patchflux_sdfg::runtime::{HostMemory, Kernel, Pages, Usage};

use crate::Library;
use crate::team::Team;

/// What all of a backend's sequences run on.
pub(crate) struct Shared {
    pub threads: usize,
    pub memory: HostMemory,
    /// The threads, and the scratch of each. Sequences take turns with it, so that it stays in cache.
    pub crew: Mutex<(Team, Vec<Pages>)>,
}

/// A generated function: of an argument record, a box (unless it is serial) and scratch memory.
pub(crate) type Entry = unsafe extern "C" fn(*mut u64, *const Record, *mut u8);

/// One closure of a kernel, ready to be called.
pub(crate) struct Closure {
    pub entry: Entry,
    pub captures: Vec<Capture>,
    /// What plans must know of it, unless it is serial.
    pub work: Option<Work<'static>>,
}

pub(crate) struct Compiled {
    pub graph: Sdfg,
    pub usage: Usage,
    pub closures: Vec<Closure>,
    /// Stands for its text and its compiler.
    pub key: Key,
    /// Keeps the closures' code loaded.
    pub _library: Library,
}

impl Kernel for Compiled {
    fn graph(&self) -> &Sdfg {
        &self.graph
    }

    fn usage(&self) -> &Usage {
        &self.usage
    }
}
