//! Measuring the cache, and keeping it below its limit by removing what has gone unused the longest.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use blake3::Hash;

use super::Cache;

const DEFAULT_MEGABYTES: f64 = 500.0;
/// What even a pointer takes on most disks.
const BLOCK_BYTES: u64 = 4096;

/// What a cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Kernels and tuners' choices.
    pub entries: usize,
    /// Their files' size, in whole blocks.
    pub bytes: u64,
}

struct Stored {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

/// The limit in bytes that `PATCHFLUX_CACHE_MB` gives.
pub fn chosen_limit() -> io::Result<u64> {
    let text = std::env::var_os("PATCHFLUX_CACHE_MB").unwrap_or_default().to_string_lossy().into_owned();
    let megabytes = if text.is_empty() { Some(DEFAULT_MEGABYTES) } else { text.trim().parse().ok() };
    megabytes.filter(|size| *size >= 0.0).map(|size| (size * 1e6) as u64).ok_or_else(|| {
        io::Error::new(
            ErrorKind::InvalidInput,
            format!("PATCHFLUX_CACHE_MB must be a number of megabytes, not {text:?}"),
        )
    })
}

/// Notes that a file has been used. If that cannot be noted, it only goes sooner.
pub(super) fn touch(path: &Path) {
    File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
}

impl Cache {
    /// The most bytes that it keeps.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// What it holds now.
    pub fn usage(&self) -> io::Result<Usage> {
        let files = self.files()?;
        let entries = files.iter().filter(|file| file.path.extension().is_some_and(|kind| kind == "code")).count();
        Ok(Usage { entries, bytes: files.iter().map(|file| file.bytes).sum() })
    }

    /// Removes every entry. Runs that have loaded some go on.
    pub fn clear(&self) -> io::Result<()> {
        self.trim_to(0)
    }

    /// Makes room, if need be, for an entry of so many `bytes` that has been added. The folder is listed only after
    /// a sixteenth of the limit has been, and is then left that far below it.
    pub(super) fn account_for(&self, bytes: u64) -> io::Result<()> {
        let (added, room) = (bytes.next_multiple_of(BLOCK_BYTES) + BLOCK_BYTES, self.limit / 16);
        if self.unchecked.fetch_add(added, Ordering::Relaxed) + added <= room {
            return Ok(());
        }
        self.unchecked.store(0, Ordering::Relaxed);
        self.trim_to(self.limit - room)
    }

    fn trim_to(&self, bytes: u64) -> io::Result<()> {
        let (mut files, mut kept) = (self.files()?, 0);
        files.sort_by_key(|file| std::cmp::Reverse(file.used));
        for file in files {
            kept += file.bytes;
            if kept > bytes {
                // Another process may be trimming too.
                fs::remove_file(&file.path)
                    .or_else(|e| if e.kind() == ErrorKind::NotFound { Ok(()) } else { Err(e) })?;
            }
        }
        Ok(())
    }

    /// Only those with names that the cache gives.
    fn files(&self) -> io::Result<Vec<Stored>> {
        let stored = |entry: io::Result<fs::DirEntry>| {
            let (entry, is_hash) = (entry.ok()?, |stem: &str| Hash::from_hex(stem).is_ok());
            let name = entry.file_name().into_string().ok()?;
            name.strip_suffix(".key").or(name.strip_suffix(".code")).filter(|stem| is_hash(stem))?;
            let metadata = entry.metadata().ok()?;
            let bytes = metadata.len().max(1).next_multiple_of(BLOCK_BYTES);
            Some(Stored { used: metadata.modified().ok()?, bytes, path: entry.path() })
        };
        Ok(fs::read_dir(&self.folder)?.filter_map(stored).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::cache::{Key, private_temporary_folder};

    #[test]
    fn the_entries_that_have_gone_unused_the_longest_make_room() -> io::Result<()> {
        let root = private_temporary_folder()?;
        let cache = Cache { limit: 100 << 10, ..Cache::under(root.path())? };
        let key = |number: u8| Key::new([[number]]);
        for number in 0..30 {
            cache.insert(&key(number), &[number; 10_000])?;
            assert!(cache.usage()?.bytes <= cache.limit && cache.find(&key(0)).is_some());
            // Some disks keep only whole seconds.
            for file in cache.files()? {
                File::open(file.path)?.set_modified(file.used - Duration::from_secs(10))?;
            }
        }
        // One of a sixth entry's two files fits too, and which one is up to the clock.
        let kept: Vec<u8> = (0..30).filter(|&number| cache.find(&key(number)).is_some()).collect();
        assert_eq!(kept, [0, 26, 27, 28, 29]);
        Ok(())
    }
}
