//! One file that all ranks write, each its own parts.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crc32fast::Hasher;

use super::folder::Folder;
use super::pending::{PARTIAL, PendingFile, write_failure};
use crate::{Error, Ranks};

enum Handle {
    /// The first rank's, which gives the file its name.
    Keeper(PendingFile),
    Guest(BufWriter<File>),
}

/// A failure to write shows when the file is committed, so that no rank leaves the others waiting.
pub(crate) struct SharedFile {
    handle: Handle,
    ranks: Ranks,
    path: PathBuf,
    length: u64,
    /// Of all that has been appended, if that is wanted.
    checksum: Option<Hasher>,
    outcome: Result<(), Error>,
}

impl SharedFile {
    pub fn create(folder: &Folder, name: &str, ranks: &Ranks) -> Result<Self, Error> {
        let path = folder.path().join(name);
        let pending = ranks.agree(ranks.is_first().then(|| folder.create(name)).transpose())?;
        let guest = || {
            let file = File::options().write(true).open(folder.path().join(format!("{name}{PARTIAL}")));
            let cause = |cause| io::Error::other(format!("{cause}; all ranks must see the same folder"));
            file.map(|file| Handle::Guest(BufWriter::new(file))).map_err(|own| write_failure(&path, &cause(own)))
        };
        let handle = ranks.agree(pending.map_or_else(guest, |pending| Ok(Handle::Keeper(pending))))?;
        Ok(Self { handle, ranks: ranks.clone(), path, length: 0, checksum: None, outcome: Ok(()) })
    }

    pub fn with_checksum(self) -> Self {
        Self { checksum: Some(Hasher::new()), ..self }
    }

    /// Adds each rank's `bytes`, rank after rank.
    pub fn append(&mut self, bytes: &[u8]) {
        let own = [bytes.len() as u64, self.checksum.as_ref().map_or(0, |_| crc32fast::hash(bytes).into())];
        let mut start = self.length;
        for (rank, [length, sum]) in self.ranks.gather_equal(&[own]).into_iter().enumerate() {
            start += if rank < self.ranks.rank() { length } else { 0 };
            self.length += length;
            self.checksum.iter_mut().for_each(|all| all.combine(&Hasher::new_with_initial_len(sum as u32, length)));
        }
        if self.outcome.is_ok() && !bytes.is_empty() {
            self.outcome = match &mut self.handle {
                Handle::Keeper(pending) => pending.append(|file| write_at(file, start, bytes)),
                Handle::Guest(file) => write_at(file, start, bytes).map_err(|cause| write_failure(&self.path, &cause)),
            };
        }
    }

    /// Adds what all ranks know alike, once.
    pub fn append_once(&mut self, bytes: &[u8]) {
        self.append(if self.ranks.is_first() { bytes } else { &[] });
    }

    /// Adds the checksum of all that came before.
    pub fn seal(&mut self) {
        if let Some(checksum) = self.checksum.take() {
            self.append_once(&checksum.finalize().to_le_bytes());
        }
    }

    /// Gives the file its name once all ranks have written, and with `to_disk` such that it survives a loss of power.
    pub fn commit(self, to_disk: bool) -> Result<(), Error> {
        let (pending, closed) = match self.handle {
            Handle::Keeper(pending) => (Some(pending), Ok(())),
            Handle::Guest(mut file) => {
                (None, file.flush().and_then(|()| if to_disk { file.get_ref().sync_all() } else { Ok(()) }))
            }
        };
        self.ranks.agree(self.outcome.and(closed.map_err(|cause| write_failure(&self.path, &cause))))?;
        self.ranks
            .agree(pending.map_or(Ok(()), if to_disk { PendingFile::commit_to_disk } else { PendingFile::commit }))
    }
}

fn write_at(file: &mut (impl Write + Seek), start: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(start)).and_then(|_| file.write_all(bytes))
}
