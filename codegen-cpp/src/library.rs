//! Loading compiled code into the process.

use std::path::Path;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use crate::ToolchainError;

static LOADING: RwLock<()> = RwLock::new(());

/// Keeps other threads from loading a library. LLVM's OpenMP runtime loads a device's code while it holds a lock that
/// a library takes as it is loaded, so each thread would wait for the other.
pub(crate) fn hold_up_loading() -> RwLockReadGuard<'static, ()> {
    LOADING.read().unwrap_or_else(PoisonError::into_inner)
}

/// Compiled code, loaded until this is dropped.
#[derive(Debug)]
pub struct Library {
    code: libloading::Library,
    cached: bool,
}

impl Library {
    /// `path` is a library that the toolchain built, in a folder that only this user can write.
    pub(crate) fn load(path: &Path, cached: bool) -> Result<Self, ToolchainError> {
        let _alone = LOADING.write().unwrap_or_else(PoisonError::into_inner);
        // Binding every name now makes a missing one an error here, not a crash in the first call.
        #[cfg(unix)]
        // SAFETY: loading runs the library's initialisers, which at most register generated kernels.
        let code = unsafe { libloading::os::unix::Library::open(Some(path), libloading::os::unix::RTLD_NOW) }
            .map(libloading::Library::from);
        #[cfg(not(unix))]
        // SAFETY: as above.
        let code = unsafe { libloading::Library::new(path) };
        Ok(Self { code: code.map_err(unloadable)?, cached })
    }

    /// An `extern "C"` function.
    ///
    /// # Safety
    ///
    /// `F` must be its type, and it must not be called once the library is dropped.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, ToolchainError> {
        // SAFETY: the caller vouches for the type.
        Ok(*unsafe { self.code.get::<F>(name.as_bytes()) }.map_err(unloadable)?)
    }

    /// Whether the code came from the cache, with no compilation.
    pub fn was_cached(&self) -> bool {
        self.cached
    }
}

fn unloadable(error: libloading::Error) -> ToolchainError {
    ToolchainError::Failed(format!("compiled code could not be loaded: {error}"))
}
