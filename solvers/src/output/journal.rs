//! Files that only grow, and that may be read while they do.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::pending::write_failure;
use crate::Error;

/// A file of rows, from [`Folder::journal`](super::Folder::journal). A checkpoint records its length, and a run that
/// resumes cuts it back to that. The default one has no file, and takes no rows.
#[derive(Default)]
pub(crate) struct Journal {
    file: Option<File>,
    path: PathBuf,
    length: u64,
}

impl Journal {
    /// Opens `path`, and keeps its first `length` bytes.
    pub(super) fn open(path: PathBuf, length: u64) -> Result<Self, Error> {
        let file = File::options().append(true).create(true).open(&path);
        let file = file.and_then(|file| file.set_len(length).map(|()| file));
        Ok(Self { file: Some(file.map_err(|cause| write_failure(&path, &cause))?), path, length })
    }

    /// Whether even its header is still to be written.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Adds some whole rows, or nothing if they do not fit.
    pub fn append(&mut self, rows: &[u8]) -> Result<(), Error> {
        let Some(file) = self.file.as_ref().filter(|_| !rows.is_empty()) else { return Ok(()) };
        append_whole(file, rows).map_err(|cause| write_failure(&self.path, &cause))?;
        self.length += rows.len() as u64;
        Ok(())
    }
}

/// There is no buffer, so that the system has all of `rows` at once.
pub(super) fn append_whole(mut file: &File, rows: &[u8]) -> io::Result<()> {
    let length = file.metadata()?.len();
    // The first failure is the one to report.
    file.write_all(rows).inspect_err(|_| drop(file.set_len(length)))
}
