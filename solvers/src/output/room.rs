//! Finds or makes room for results, and leaves the user's files alone.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::layout::{CHECKPOINT, Layout, file_stem};
use super::pending::PARTIAL;
use crate::Error;

pub(super) fn create_numbered(parent: &Path, name: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let prefix = file_stem(&name.chars().take(20).collect::<String>()) + "-";
    let number_of = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(&prefix)?.parse::<u32>().ok();
    let mut number = u64::from(fs::read_dir(parent)?.flatten().filter_map(number_of).max().unwrap_or(0));
    loop {
        number += 1;
        let path = parent.join(format!("{prefix}{number:03}"));
        // Making a folder is atomic, so of two runs that want the same number one moves on.
        match fs::create_dir(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            made => return made.map(|()| path),
        }
    }
}

/// Checks that every file of `layout` can be written without replacing anything but `earlier` results.
pub(super) fn check_room(root: &Path, earlier: &HashSet<String>, layout: &Layout) -> Result<(), Error> {
    for prefix in layout.folders() {
        let folder = root.join(prefix.trim_end_matches('/'));
        if folder.symlink_metadata().is_err() {
            continue;
        }
        let unwritable = |cause| unwritable(&folder, &cause);
        for entry in fs::read_dir(&folder).map_err(unwritable)? {
            let entry = entry.map_err(unwritable)?;
            let name = format!("{prefix}{}", entry.file_name().display());
            let name = name.strip_suffix(PARTIAL).unwrap_or(&name);
            if layout.includes(name) && (!earlier.contains(name) || entry.path().is_dir()) {
                return Err(Error::Input(format!(
                    "{} is in the way, and patchflux has no record of writing it; move it, or choose another folder",
                    entry.path().display()
                )));
            }
        }
        tempfile::tempfile_in(&folder).map_err(unwritable)?;
    }
    Ok(())
}

pub(super) fn remove_file(root: &Path, name: &str) -> io::Result<()> {
    let path = root.join(name);
    if path.is_file() { fs::remove_file(path) } else { Ok(()) }
}

pub(super) fn remove(root: &Path, names: &HashSet<String>) -> io::Result<()> {
    // First, so that a kill leaves no checkpoint without its results.
    names.get(CHECKPOINT).map_or(Ok(()), |name| remove_file(root, name))?;
    for name in names {
        remove_file(root, name).and(remove_file(root, &format!("{name}{PARTIAL}")))?;
    }
    let folders: BTreeSet<&Path> = names.iter().flat_map(|name| Path::new(name).ancestors().skip(1)).collect();
    for prefix in folders.into_iter().rev().filter(|prefix| prefix.file_name().is_some()) {
        // This fails where the user keeps files of their own, and then the subfolder should stay.
        fs::remove_dir(root.join(prefix)).ok();
    }
    Ok(())
}

pub(super) fn unwritable(folder: &Path, cause: &io::Error) -> Error {
    Error::Input(format!("cannot write to the folder {}: {cause}; choose another with --out", folder.display()))
}
