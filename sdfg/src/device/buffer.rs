//! Arrays in a device's memory, and the count of what is copied.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use patchflux_dsl::Type;
use rustc_hash::FxHashMap;

use super::{Launcher, Traffic};
use crate::Error;
use crate::graph::Layout;
use crate::runtime::{Buffer, Pages};

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Some memory, and its bytes.
type Measured<M> = (Arc<M>, usize);

/// A launcher, and what all that use it share.
pub(super) struct Queue<L: Launcher> {
    pub launcher: L,
    pub traffic: Mutex<Traffic>,
    /// Held for the whole of a run, since sequences share their workspaces.
    pub turn: Mutex<()>,
    /// For each type, the latest memory for threads' shares of reductions.
    shares: Mutex<FxHashMap<Type, Measured<L::Memory>>>,
}

impl<L: Launcher> Queue<L> {
    pub fn new(launcher: L) -> Self {
        Self { launcher, traffic: Mutex::default(), turn: Mutex::default(), shares: Mutex::default() }
    }

    pub fn write(&self, memory: &L::Memory, bytes: &[u8]) -> Result<(), Error> {
        lock(&self.traffic).bytes_to_device += bytes.len() as u64;
        self.launcher.write(memory, bytes)
    }

    pub fn read(&self, memory: &L::Memory, bytes: &mut [u8]) -> Result<(), Error> {
        let mut traffic = lock(&self.traffic);
        (traffic.waits, traffic.bytes_to_host) = (traffic.waits + 1, traffic.bytes_to_host + bytes.len() as u64);
        self.launcher.read(memory, bytes)
    }

    /// New memory that holds `integers`.
    pub fn table(&self, integers: &[i32]) -> Result<Arc<L::Memory>, Error> {
        let memory = self.launcher.allocate(size_of_val(integers))?;
        self.write(&memory, bytemuck::cast_slice(integers))?;
        Ok(Arc::new(memory))
    }

    pub fn shares(&self, ty: Type, bytes: usize) -> Result<Arc<L::Memory>, Error> {
        let mut shares = lock(&self.shares);
        if shares.get(&ty).is_none_or(|(_, size)| *size < bytes) {
            shares.insert(ty, (Arc::new(self.launcher.allocate(bytes)?), bytes));
        }
        Ok(shares[&ty].0.clone())
    }
}

/// An array, which takes no memory until it is used.
pub(super) struct DeviceBuffer<L: Launcher> {
    layout: Layout,
    pub queue: Arc<Queue<L>>,
    memory: Mutex<Option<Arc<L::Memory>>>,
    /// The host's copy, until a launch changes the array.
    pub copy: Mutex<Option<Pages>>,
}

impl<L: Launcher> DeviceBuffer<L> {
    pub fn new(queue: &Arc<Queue<L>>, layout: &Layout) -> Arc<Self> {
        Arc::new(Self {
            layout: layout.clone(),
            queue: queue.clone(),
            memory: Mutex::default(),
            copy: Mutex::default(),
        })
    }

    pub fn memory(&self) -> Result<Arc<L::Memory>, Error> {
        let mut memory = lock(&self.memory);
        let known =
            memory.clone().map_or_else(|| self.queue.launcher.allocate(self.layout.bytes()).map(Arc::new), Ok)?;
        Ok(memory.insert(known).clone())
    }

    fn with_copy(&self, visit: impl FnOnce(&mut [u8]) -> Result<(), Error>) -> Result<(), Error> {
        let (_turn, mut copy) = (lock(&self.queue.turn), lock(&self.copy));
        let pages = match copy.take() {
            Some(pages) => pages,
            None => {
                let mut pages = Pages::new(self.layout.bytes())?;
                lock(&self.memory).iter().try_for_each(|memory| self.queue.read(memory, pages.as_mut_slice()))?;
                pages
            }
        };
        visit(copy.insert(pages).as_mut_slice())
    }
}

impl<L: Launcher> Buffer for DeviceBuffer<L> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn read(&self, visit: &mut dyn FnMut(&[u8])) -> Result<(), Error> {
        self.with_copy(|bytes| {
            visit(bytes);
            Ok(())
        })
    }

    fn access(&self, visit: &mut dyn FnMut(&mut [u8])) -> Result<(), Error> {
        self.with_copy(|bytes| {
            visit(bytes);
            self.queue.write(&*self.memory()?, bytes)
        })
    }
}
