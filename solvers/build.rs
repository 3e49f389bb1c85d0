//! Records where this package came from, for the crates that `patchflux new` creates, and takes over
//! `cfg(has_cxx)` for the tests from the build script of `patchflux-codegen-cpp`.

use std::path::PathBuf;
use std::{env, fs, io};

#[path = "src/scaffold/source.rs"]
mod source;

fn main() -> io::Result<()> {
    println!("cargo::rustc-check-cfg=cfg(has_cxx)");
    if env::var_os("DEP_PATCHFLUX_CXX_FOUND").is_some() {
        println!("cargo::rustc-cfg=has_cxx");
    }
    let [folder, out] =
        ["CARGO_MANIFEST_DIR", "OUT_DIR"].map(|name| PathBuf::from(env::var_os(name).unwrap_or_default()));
    // The whole path, so that this runs again when the package is moved.
    println!("cargo::rerun-if-changed={}", folder.join("Cargo.toml").display());
    fs::write(out.join("dependency.rs"), format!("&{:?}", source::dependency(&folder, env!("CARGO_PKG_VERSION"))))
}
