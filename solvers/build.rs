//! Records where this package came from, for the crates that `patchflux new` creates.

use std::path::PathBuf;
use std::{env, fs, io};

#[path = "src/scaffold/source.rs"]
mod source;

fn main() -> io::Result<()> {
    let [folder, out] =
        ["CARGO_MANIFEST_DIR", "OUT_DIR"].map(|name| PathBuf::from(env::var_os(name).unwrap_or_default()));
    // The whole path, so that this runs again when the package is moved.
    println!("cargo::rerun-if-changed={}", folder.join("Cargo.toml").display());
    fs::write(out.join("dependency.rs"), format!("&{:?}", source::dependency(&folder, env!("CARGO_PKG_VERSION"))))
}
