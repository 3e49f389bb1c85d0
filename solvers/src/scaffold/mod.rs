//! A new solver crate, as `patchflux new` creates it.

#[cfg(test)]
mod source;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::Error;

/// The keys of a dependency on this very copy of the package.
const DEPENDENCY: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/dependency.rs"));

/// Each file's path and text. Under their own names, the first two would keep the folder out of a package.
const TEMPLATE: [(&str, &str); 7] = [
    ("Cargo.toml", include_str!("../../template/manifest.toml")),
    (".gitignore", include_str!("../../template/gitignore")),
    ("README.md", include_str!("../../template/README.md")),
    ("case.toml", include_str!("../../template/case.toml")),
    ("src/lib.rs", include_str!("../../template/src/lib.rs")),
    ("src/main.rs", include_str!("../../template/src/main.rs")),
    ("tests/accuracy.rs", include_str!("../../template/tests/accuracy.rs")),
];

/// Names that a crate cannot have, and why.
const RESERVED: [(&str, &str); 4] = [
    (
        "_ Self abstract as async await become box break const continue crate do dyn else enum extern false final fn \
         for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super \
         trait true try type typeof unsafe unsized use virtual where while yield",
        "is a Rust keyword",
    ),
    ("alloc core proc_macro std test", "is one of Rust's own libraries"),
    ("build deps examples incremental", "is one of cargo's build folders"),
    ("patchflux", "is the library that the crate depends on"),
];

/// Creates a solver crate in the new `folder`, which gives it its name, and lists the files.
///
/// The crate depends on patchflux from where this build came from: a folder, a git revision or a registry.
///
/// ```
/// let parent = tempfile::tempdir()?;
/// let folder = parent.path().join("my-solver");
/// assert!(patchflux::scaffold::create(&folder)?.contains(&folder.join("Cargo.toml")));
/// assert!(patchflux::scaffold::create(&folder).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn create(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let (name, dependency) = (crate_name(folder)?, dependency(DEPENDENCY)?);
    let unwritten = |cause: io::Error| Error::Output(format!("cannot create {}: {cause}", folder.display()));
    folder.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritten)?;
    fs::create_dir(folder).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => Error::Input(format!("{} exists already; choose another name", folder.display())),
        _ => unwritten(cause),
    })?;
    let write = |(path, text): (&str, &str)| {
        // The dependency comes last, since a path may hold anything.
        let text = text
            .replace("PACKAGE_NAME", name)
            .replace("CRATE_NAME", &name.replace('-', "_"))
            .replace("RUST_VERSION", env!("CARGO_PKG_RUST_VERSION"))
            .replace("\"DEPENDENCY\"", &dependency);
        let path = folder.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&path, text).map(|()| path)
    };
    TEMPLATE.into_iter().map(write).collect::<io::Result<_>>().map_err(|cause| {
        // Half a crate would only stand in the way of the next attempt.
        fs::remove_dir_all(folder).ok();
        unwritten(cause)
    })
}

fn crate_name(folder: &Path) -> Result<&str, Error> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let identifier = name.replace('-', "_");
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && identifier.chars().all(|own| own.is_ascii_alphanumeric() || own == '_');
    let why = match RESERVED.iter().find(|(names, _)| names.split(' ').any(|reserved| reserved == identifier)) {
        Some((_, why)) => why,
        None if is_plain => return Ok(name),
        None => "must be made of ASCII letters, digits, `-` and `_`, and start with a letter or `_`",
    };
    Err(Error::Input(format!("cannot create the crate `{}`: its name {why}", folder.display())))
}

/// The `keys` as an inline table.
fn dependency(keys: &[(&str, &str)]) -> Result<String, Error> {
    if let [("path", path)] = keys
        && !Path::new(path).join("Cargo.toml").is_file()
    {
        return Err(Error::Input(format!(
            "a new crate needs the source that this patchflux was built from, but {path} is gone; install it again"
        )));
    }
    let patches = if let [("path", path)] = keys { patches(Path::new(path)) } else { String::new() };
    let mut keys = table(keys);
    // Few solvers start on a GPU, and wgpu is slow to build.
    keys.insert("default-features".into(), false.into());
    Ok(format!("{}{patches}", Value::Table(keys)))
}

fn table(keys: &[(&str, &str)]) -> Table {
    keys.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

/// An unpacked archive asks a registry for patchflux's other packages. Those that lie beside it serve instead.
fn patches(package: &Path) -> String {
    let read = || fs::read_to_string(package.join("Cargo.toml")).ok()?.parse::<Table>().ok();
    let manifest = read().filter(|_| package.join("Cargo.toml.orig").is_file()).unwrap_or_default();
    let names = manifest.get("dependencies").and_then(Value::as_table).into_iter().flat_map(Table::keys);
    let line = |name: &String| {
        let folder = package.with_file_name(format!("{name}-{}", env!("CARGO_PKG_VERSION")));
        folder.is_dir().then(|| format!("\n{name} = {}", Value::Table(table(&[("path", &folder.to_string_lossy())]))))
    };
    let lines: String = names.filter(|name| name.starts_with("patchflux-")).filter_map(line).collect();
    if lines.is_empty() { lines } else { format!("\n\n[patch.crates-io]{lines}") }
}
