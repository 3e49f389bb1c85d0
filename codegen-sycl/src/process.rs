//! Lets a SYCL installation's own libraries live in one process with the system's Vulkan and OpenCL drivers.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, fs, io};

use patchflux_codegen_cpp::command_in;
use patchflux_sdfg::cache::{Cache, Key};

const CPP_LIBRARY: &str = "libstdc++.so.6";

/// The `lib` folder beside that of the SYCL compiler.
pub(crate) fn libraries() -> Option<PathBuf> {
    let compiler = PathBuf::from(command_in("SYCLCXX").map_or("icpx".into(), |mut command| command.swap_remove(0)));
    let folders = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let mut places = folders.iter().map(|folder| folder.join(&compiler)).chain([compiler.clone()]);
    Some(places.find(|place| place.is_file())?.canonicalize().ok()?.ancestors().nth(2)?.join("lib"))
}

/// Call this before any device's driver is loaded. It does nothing unless a SYCL compiler brings its own libraries.
///
/// Whichever C++ library and OpenCL loader come first serve the whole process. The installation's C++ library is the
/// newer, so it is loaded now; and the loader is shown both the system's drivers and the installation's.
pub fn make_room() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let Some(libraries) = libraries() else { return };
        load_first(&libraries.join(CPP_LIBRARY));
        if let (None, Ok(folder)) = (env::var_os("OCL_ICD_VENDORS"), all_drivers(&libraries)) {
            // SAFETY: Rust's own readers of the environment take a lock, and no driver has started its threads yet.
            unsafe { env::set_var("OCL_ICD_VENDORS", folder) };
        }
    });
}

/// With two C++ libraries in one process, Intel's runtime would hang. With only an older one, it finds no device.
fn load_first(library: &Path) {
    let loaded = fs::read_to_string("/proc/self/maps");
    if loaded.is_ok_and(|maps| !maps.contains(CPP_LIBRARY)) {
        // SAFETY: this is the compiler's own runtime library, which any library that it builds would load.
        std::mem::forget(unsafe { libloading::Library::new(library) });
    }
}

/// A folder that lists the system's OpenCL drivers, and then the installation's.
fn all_drivers(libraries: &Path) -> io::Result<PathBuf> {
    let own = libraries.with_file_name("etc/OpenCL/vendors").read_dir()?;
    let entries = Path::new("/etc/OpenCL/vendors").read_dir().into_iter().flatten().chain(own);
    let mut drivers = Vec::new();
    for path in entries.flatten().map(|entry| entry.path()).filter(|path| path.extension() == Some("icd".as_ref())) {
        let driver = fs::read(path)?;
        drivers.extend((!drivers.contains(&driver)).then_some(driver));
    }
    let cache = Cache::for_user()?;
    let folder = cache.folder().join(format!("{}.drivers", Key::new(&drivers)));
    if !folder.is_dir() {
        let partial = tempfile::tempdir_in(cache.folder())?;
        drivers
            .iter()
            .enumerate()
            .try_for_each(|(n, driver)| fs::write(partial.path().join(format!("{n}.icd")), driver))?;
        // Another process may have been quicker.
        fs::rename(partial.path(), &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}
