//! Where this copy of the package came from, so that a new crate can depend on the same.
//!
//! The build script includes this file, since cargo's folders may be gone by the time that the binary runs.

use std::fs::read_to_string;
use std::path::Path;

/// Cargo leaves this file in each folder that it has unpacked or checked out.
const MARKER: &str = ".cargo-ok";

/// The keys of a dependency on the package whose manifest lies in `folder`.
pub fn dependency(folder: &Path, version: &str) -> Vec<(&'static str, String)> {
    if folder.join(MARKER).is_file() && folder.join("Cargo.toml.orig").is_file() {
        let index = registry_index(folder).map(|index| ("registry-index", index));
        return [("version", version.into())].into_iter().chain(index).collect();
    }
    match folder.parent().filter(|root| root.join(MARKER).is_file()).and_then(git_origin) {
        Some([url, revision]) => vec![("git", url), ("rev", revision)],
        None => vec![("path", folder.display().to_string())],
    }
}

/// A package in any registry but the default one names that registry's index for the packages published with it.
fn registry_index(folder: &Path) -> Option<String> {
    let manifest = read_to_string(folder.join("Cargo.toml")).ok()?;
    let (_, rest) = manifest.split_once("[dependencies.patchflux-dsl]")?;
    let mut table = rest.lines().take_while(|line| !line.starts_with('['));
    Some(table.find_map(|line| line.strip_prefix("registry-index = "))?.trim_matches('"').into())
}

/// The URL and the revision of `git/checkouts/NAME/REVISION`. That is a clone of `git/db/NAME`, whose record of its
/// last fetch alone has the URL.
fn git_origin(checkout: &Path) -> Option<[String; 2]> {
    let clones = checkout.parent()?;
    let database = clones.parent()?.parent()?.join("db").join(clones.file_name()?);
    let fetched = read_to_string(database.join("FETCH_HEAD")).ok()?;
    // The last column is the URL, perhaps after a name, as in `branch 'main' of URL`.
    let description = fetched.lines().next()?.rsplit('\t').next()?;
    let url = description.split_once("' of ").map_or(description, |(_, url)| url);

    let read = |name: &str| Some(read_to_string(checkout.join(".git").join(name)).ok()?.trim().to_owned());
    let head = read("HEAD")?;
    let revision = head.strip_prefix("ref: ").map_or(Some(head.clone()), read)?;
    Some([url.into(), revision])
}
