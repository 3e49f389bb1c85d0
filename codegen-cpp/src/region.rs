//! OpenMP's parallel region, as a lender of threads.

use std::ffi::{c_int, c_void};

use crate::{Toolchain, ToolchainError};

pub(crate) const SOURCE: &str = include_str!("region.cpp");

/// What does the share with some number.
pub(crate) type Job<'a> = &'a (dyn Fn(usize) + Sync);

type Member = unsafe extern "C" fn(*const c_void, c_int);

/// The function of `region.cpp`.
#[derive(Clone, Copy)]
pub(crate) struct Region(unsafe extern "C" fn(c_int, Member, *const c_void));

impl Region {
    pub fn new(toolchain: &Toolchain) -> Result<Self, ToolchainError> {
        let library = toolchain.with(&["-fopenmp"], &[]).build_for_good(SOURCE).map_err(|error| {
            error.or_missing("the C++ compiler has no OpenMP; use g++, or for Clang `apt install libomp-dev`")
        })?;
        // SAFETY: `region.cpp` defines this name with this signature, and stays loaded.
        unsafe { library.function("patchflux_region") }.map(Self)
    }

    /// Runs `job` on at most some `threads`, with each one's number. The caller's is 0.
    pub fn run(self, threads: usize, job: Job) {
        unsafe extern "C" fn member(job: *const c_void, thread: c_int) {
            // SAFETY: this is the job below, whose region has not ended yet.
            unsafe { (*job.cast::<Job>())(thread as usize) }
        }
        // SAFETY: the region ends before `job` does.
        unsafe { (self.0)(threads as c_int, member, (&raw const job).cast()) }
    }
}
