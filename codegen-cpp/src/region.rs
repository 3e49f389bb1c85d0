//! OpenMP's threads in place of rayon's: the same phases, inside one parallel region.

use std::ffi::{c_int, c_void};

use crate::team::{Job, Share};
use crate::{Toolchain, ToolchainError};

pub(crate) const SOURCE: &str = include_str!("region.cpp");

type Lead<'a> = &'a mut dyn FnMut(*mut c_void);

/// The two functions of `region.cpp`.
pub(crate) struct Region {
    enter: unsafe extern "C" fn(c_int, unsafe extern "C" fn(*mut c_void, *mut c_void), *mut c_void),
    phase: unsafe extern "C" fn(*mut c_void, unsafe extern "C" fn(*const c_void, c_int), *const c_void, c_int),
}

impl Region {
    pub fn new(toolchain: &Toolchain) -> Result<Self, ToolchainError> {
        let library = toolchain.with(&["-fopenmp"], &[]).build_for_good(SOURCE).map_err(|error| {
            error.or_missing("the C++ compiler has no OpenMP; use g++, or for Clang `apt install libomp-dev`")
        })?;
        // SAFETY: `region.cpp` defines these names with these signatures, and stays loaded.
        unsafe {
            Ok(Self { enter: library.function("patchflux_region")?, phase: library.function("patchflux_phase")? })
        }
    }

    /// Runs `body` as the leader of some `threads`.
    pub fn lead(&self, threads: usize, body: &mut dyn FnMut(Share)) {
        unsafe extern "C" fn work(job: *const c_void, share: c_int) {
            // SAFETY: this is the job below, whose phase has not returned yet.
            unsafe { (*job.cast::<Job>())(share as usize) }
        }
        unsafe extern "C" fn start(lead: *mut c_void, team: *mut c_void) {
            // SAFETY: this is the closure below, and only the region's first thread, the caller's own, is given it.
            unsafe { (*lead.cast::<Lead>())(team) }
        }
        let mut lead: Lead = &mut |team| {
            body(&mut |shares, job| match shares {
                1 => job(0),
                // SAFETY: the team is that of the region that this thread leads.
                _ => unsafe { (self.phase)(team, work, (&raw const job).cast(), shares as c_int) },
            })
        };
        // SAFETY: the region ends before `lead` does.
        unsafe { (self.enter)(threads as c_int, start, (&raw mut lead).cast()) }
    }
}
