//! Buffers in the host's memory.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memmap2::{MmapMut, MmapRaw};

use super::{Buffer, Launch};
use crate::Error;
use crate::graph::{LINE_BYTES, Layout, Role};

const HUGE_PAGE: usize = 2 << 20;
/// In a debug build so many bytes before each array cannot be read, so that a kernel that strays fails every time.
const FENCE: usize = if cfg!(all(target_os = "linux", debug_assertions)) { 1 << 20 } else { 0 };

/// Zeroed memory that starts on a cache line. It becomes real where it is first written, near that thread.
pub struct Pages {
    mapping: MmapRaw,
    start: usize,
    length: usize,
}

impl Pages {
    /// At least `bytes`, on huge pages if they are worth it and the system has them.
    pub fn new(bytes: usize) -> Result<Self, Error> {
        // Arrays that are read side by side must not all start in the same cache sets.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let stagger = if FENCE > 0 { 0 } else { MADE.fetch_add(1, Ordering::Relaxed) % 16 * 21 * LINE_BYTES };
        let alignment = if bytes >= HUGE_PAGE / 16 { HUGE_PAGE } else { LINE_BYTES };
        let refused = |error| Error::Memory(format!("cannot get {bytes} bytes of memory: {error}"));
        let mapping =
            MmapMut::map_anon((bytes + stagger).next_multiple_of(alignment) + alignment + FENCE).map_err(refused)?;
        #[cfg(target_os = "linux")]
        if alignment == HUGE_PAGE {
            // Only a hint: small pages work too.
            mapping.advise(memmap2::Advice::HugePage).ok();
        }
        let start = FENCE + mapping[FENCE..].as_ptr().align_offset(alignment) + stagger;
        // SAFETY: these are whole pages of the mapping, and nothing is meant to use them.
        #[cfg(all(target_os = "linux", debug_assertions))]
        unsafe { rustix::mm::mprotect(mapping.as_ptr().cast_mut().cast(), start, rustix::mm::MprotectFlags::empty()) }
            .ok();
        Ok(Self { mapping: mapping.into(), start, length: bytes })
    }

    /// The first byte.
    pub fn address(&self) -> *mut u8 {
        self.mapping.as_mut_ptr().wrapping_add(self.start)
    }

    /// All of it.
    pub(crate) fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: the mapping lives as long as `self`, which is borrowed alone.
        unsafe { std::slice::from_raw_parts_mut(self.address(), self.length) }
    }

    /// The number of bytes.
    pub fn bytes(&self) -> usize {
        self.length
    }
}

/// Hands out one backend's buffers, and lets one caller at a time use them.
#[derive(Clone, Default)]
pub struct HostMemory(Arc<Mutex<()>>);

/// An array that [`HostMemory`] handed out.
pub struct HostBuffer {
    layout: Layout,
    pages: Pages,
    owner: HostMemory,
}

impl HostMemory {
    /// An array of zeros.
    pub fn allocate(&self, layout: &Layout) -> Result<Arc<HostBuffer>, Error> {
        Ok(Arc::new(HostBuffer { layout: layout.clone(), pages: Pages::new(layout.bytes())?, owner: self.clone() }))
    }

    /// The right to read and write all of its buffers.
    pub fn lock(&self) -> MutexGuard<'_, ()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For each of the graph's globals, the launch's buffer or a new workspace, or `None` for a scalar.
    pub fn bind(&self, launch: &Launch) -> Result<Vec<Option<Arc<HostBuffer>>>, Error> {
        if !launch.links.is_empty() {
            return Err(Error::Invalid("only a device links one launch's scalars to another's".into()));
        }
        let mut given = launch.buffers.iter().map(|buffer| {
            let buffer: Arc<dyn Any + Send + Sync> = buffer.clone();
            buffer.downcast::<HostBuffer>().ok().filter(|buffer| Arc::ptr_eq(&buffer.owner.0, &self.0))
        });
        let globals = &launch.kernel.graph().globals;
        let bind = |global: usize| match globals[global].role {
            Role::Array(_) => {
                given.next().flatten().map(Some).ok_or(Error::Invalid("a buffer is another backend's".into()))
            }
            _ => launch.workspace(global).map(|layout| self.allocate(&layout)).transpose(),
        };
        (0..globals.len()).map(bind).collect()
    }
}

impl HostBuffer {
    /// The first byte of its storage, for use under [`HostMemory::lock`].
    pub fn address(&self) -> *mut u8 {
        self.pages.address()
    }

    /// Its storage, for as long as its owner's lock is held.
    pub(crate) fn cells<'a>(&'a self, _held: &'a MutexGuard<()>) -> &'a [std::cell::Cell<u8>] {
        // SAFETY: the mapping lives as long as `self`, every other user waits for the lock, and cells may alias.
        unsafe { std::slice::from_raw_parts(self.address().cast(), self.pages.bytes()) }
    }
}

impl Buffer for HostBuffer {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn access(&self, visit: &mut dyn FnMut(&mut [u8])) -> Result<(), Error> {
        let _held = self.owner.lock();
        // SAFETY: the mapping lives as long as `self`, and every other user waits for the lock.
        visit(unsafe { std::slice::from_raw_parts_mut(self.address(), self.pages.bytes()) });
        Ok(())
    }
}
