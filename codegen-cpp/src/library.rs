//! Loading compiled code into the process.

use std::ffi::c_void;
use std::path::Path;

use crate::ToolchainError;

/// Compiled code, loaded until this is dropped.
#[derive(Debug)]
pub struct Library {
    code: libloading::Library,
    cached: bool,
}

impl Library {
    /// `path` is a library that the toolchain built, in a folder that only this user can write.
    pub(crate) fn load(path: &Path, cached: bool) -> Result<Self, ToolchainError> {
        // Binding every name now makes a missing one an error here, not a crash in the first call.
        #[cfg(unix)]
        // SAFETY: loading runs the library's initialisers, and generated code has none.
        let code = unsafe { libloading::os::unix::Library::open(Some(path), libloading::os::unix::RTLD_NOW) }
            .map(libloading::Library::from);
        #[cfg(not(unix))]
        // SAFETY: as above.
        let code = unsafe { libloading::Library::new(path) };
        Ok(Self { code: code.map_err(unloadable)?, cached })
    }

    /// The address of an `extern "C"` name. It is valid for as long as the library lives.
    pub fn symbol(&self, name: &str) -> Result<*const c_void, ToolchainError> {
        // SAFETY: every symbol is an address, and nothing is read through it here.
        let symbol = unsafe { self.code.get::<*const c_void>(name.as_bytes()) };
        Ok(*symbol.map_err(unloadable)?)
    }

    /// Whether the code came from the cache, with no compilation.
    pub fn was_cached(&self) -> bool {
        self.cached
    }
}

fn unloadable(error: libloading::Error) -> ToolchainError {
    ToolchainError::Failed(format!("compiled code could not be loaded: {error}"))
}
