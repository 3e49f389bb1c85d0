//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Error;

/// Ends a file's name until the file is whole.
pub(super) const PARTIAL: &str = ".partial";

/// What a file's content is written to.
pub(crate) type Sink = BufWriter<NamedTempFile>;

/// A file being written. Dropping it leaves no trace.
pub(crate) struct PendingFile {
    file: Sink,
    path: PathBuf,
    replaces: bool,
}

impl PendingFile {
    /// Unless it `replaces` one, a file that is at `path` by the time of the commit stays.
    pub(super) fn create(path: PathBuf, replaces: bool) -> Result<Self, Error> {
        // `make_in` gives the usual permissions, where a plain temporary file would be private.
        let file = tempfile::Builder::new()
            .prefix(path.file_name().unwrap_or_default())
            .rand_bytes(0)
            .suffix(PARTIAL)
            .make_in(path.with_file_name(""), |path| File::create_new(path))
            .map_err(|cause| write_failure(&path, &cause))?;
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), path, replaces })
    }

    pub fn append(&mut self, content: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Error> {
        content(&mut self.file).map_err(|cause| write_failure(&self.path, &cause))
    }

    /// Gives the file its real name.
    pub fn commit(self) -> Result<(), Error> {
        let file = self.file.into_inner().map_err(|failure| write_failure(&self.path, failure.error()))?;
        let renamed = if self.replaces { file.persist(&self.path) } else { file.persist_noclobber(&self.path) };
        renamed.map(drop).map_err(|failure| write_failure(&self.path, &failure.error))
    }

    /// The same, such that a loss of power leaves either the earlier file or this one.
    pub fn commit_to_disk(mut self) -> Result<(), Error> {
        self.append(|file| file.flush().and_then(|()| file.get_ref().as_file().sync_all()))?;
        let folder = self.path.with_file_name("");
        self.commit().map(|()| sync_folder(&folder))
    }
}

/// Puts the names in a folder on the disk, on the systems that can be asked to.
pub(super) fn sync_folder(path: &Path) {
    File::open(path).and_then(|folder| folder.sync_all()).ok();
}

pub(super) fn write_failure(file: &Path, cause: &io::Error) -> Error {
    Error::Output(format!("cannot write {}: {cause}", file.display()))
}
