//! The checkpoint's file. `docs/long-runs.md` describes it, and every later release must read each of its versions.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Frame;
use super::totals::Baseline;
use crate::output::{CHECKPOINT, Folder, SharedFile};
use crate::simulation::Progress;
use crate::{Error, Simulation};

const MAGIC: &str = "patchflux checkpoint ";
const VERSION: u32 = 1;

/// What a run had done, apart from its fields.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// From [`describe`](super::identity::describe).
    pub setup: Value,
    pub progress: Progress,
    pub frames: Vec<Frame>,
    pub baseline: Baseline,
    /// Each journal's bytes.
    pub journals: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    record: Record,
    /// The names of the fields that follow, each with its number of values.
    fields: Vec<(String, usize)>,
}

/// Replaces the folder's checkpoint, once the new one is on the disk.
pub(super) fn write(folder: &Folder, record: Record, simulation: &Simulation) -> Result<(), Error> {
    let kept = simulation.kept();
    let fields = kept.iter().flat_map(|store| store.names.iter().map(|name| (name.clone(), store.cells))).collect();
    let header = serde_json::to_string(&Header { record, fields }).expect("a header holds only text and numbers");
    let mut file = SharedFile::create(folder, CHECKPOINT, simulation.ranks())?.with_checksum();
    file.append_once(format!("{MAGIC}{VERSION}\n{header}\n").as_bytes());
    kept.iter().try_for_each(|store| simulation.save(store, &mut |bytes| file.append(bytes)))?;
    file.seal();
    file.commit(true)
}

pub(super) struct Checkpoint {
    header: Header,
    path: PathBuf,
    bytes: Mmap,
    /// Where the values begin.
    start: usize,
}

impl Checkpoint {
    /// The checkpoint in `folder`, if it has one. One rank `verifies` its checksum, so the others read only their parts.
    pub fn find(folder: &Path, verifies: bool) -> Result<Option<Self>, Error> {
        let path = folder.join(CHECKPOINT);
        // SAFETY: the folder's lock keeps other runs away, and a checkpoint is replaced, never changed in place.
        let bytes = File::open(&path).and_then(|file| unsafe { Mmap::map(&file) });
        match bytes.and_then(|bytes| Self::read(bytes, &path, verifies)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|cause| unreadable(&path, &cause)),
        }
    }

    fn read(bytes: Mmap, path: &Path, verifies: bool) -> io::Result<Self> {
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let first = lines.next().unwrap_or_default();
        let version = str::from_utf8(first).ok().and_then(|line| line.strip_prefix(MAGIC)?.strip_suffix('\n'));
        match version.and_then(|version| version.parse::<u32>().ok()) {
            Some(VERSION) => {}
            Some(other) if other > VERSION => {
                return Err(io::Error::other(format!("its format is version {other}, which needs a later patchflux")));
            }
            _ => {
                return Err(io::Error::other(
                    "it is truncated or corrupt, since it does not begin as a checkpoint does",
                ));
            }
        }
        if verifies && bytes.split_last_chunk().is_none_or(|(rest, sum)| crc32fast::hash(rest).to_le_bytes() != *sum) {
            return Err(io::Error::other("it is truncated or corrupt, since its checksum does not match"));
        }
        let line = lines.next().unwrap_or_default();
        let (header, start) = (serde_json::from_slice(line)?, first.len() + line.len());
        Ok(Self { header, path: path.into(), bytes, start })
    }

    pub fn record(&self) -> &Record {
        &self.header.record
    }

    /// Brings a new `simulation` to where the run had come.
    pub fn restore(self, simulation: &mut Simulation) -> Result<Record, Error> {
        let (Header { record, fields }, size) = (self.header, simulation.precision().real().bytes());
        simulation.take_up_mesh(&record.progress)?;
        for kept in simulation.kept() {
            let values = |name: &String| {
                let place = fields.iter().position(|(known, count)| known == name && *count == kept.cells)?;
                let before = fields[..place].iter().map(|(_, count)| count.saturating_mul(size));
                self.bytes.get(before.fold(self.start, usize::saturating_add)..)?.get(..kept.cells * size)
            };
            let lack = |name| unreadable(&self.path, &io::Error::other(format!("it lacks this run's `{name}`")));
            let fields = kept.names.iter().map(|name| values(name).ok_or_else(|| lack(name)));
            simulation.load(&kept, &fields.collect::<Result<Vec<_>, _>>()?)?;
        }
        simulation.go_on_from(&record.progress).map(|()| record)
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::Input(format!("cannot resume from {}: {cause}; restore a copy, or start again with --force", path.display()))
}
