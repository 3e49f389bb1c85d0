//! The checkpoint's file. `docs/long-runs.md` describes it, and every later release must read each of its versions.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Frame;
use super::totals::Baseline;
use crate::output::{CHECKPOINT, Folder};
use crate::simulation::Progress;
use crate::{Error, Simulation};

const MAGIC: &str = "patchflux checkpoint ";
const VERSION: u32 = 1;
const BUFFER_BYTES: usize = 1 << 18;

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
    fields: Vec<(String, u64)>,
}

/// Takes the checksum of what passes through.
struct Summing<W>(W, crc32fast::Hasher);

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Replaces the folder's checkpoint, once the new one is on the disk.
pub(super) fn write(folder: &Folder, record: Record, simulation: &Simulation) -> Result<(), Error> {
    let kept = simulation.kept();
    let fields = kept.iter().flat_map(|store| store.names.iter().map(|name| (name.clone(), store.cells()))).collect();
    let (header, mut pending, mut failure) = (Header { record, fields }, folder.create(CHECKPOINT)?, Ok(()));
    pending.append(|file| {
        let mut file = Summing(file, crc32fast::Hasher::new());
        writeln!(file, "{MAGIC}{VERSION}\n{}", serde_json::to_string(&header)?)?;
        for store in &kept {
            match simulation.save(store, &mut file) {
                Ok(written) => written?,
                Err(error) => failure = Err(error),
            }
        }
        file.0.write_all(&file.1.finalize().to_le_bytes())
    })?;
    failure?;
    pending.commit_to_disk()
}

/// A file whose checksum holds.
pub(super) struct Checkpoint {
    header: Header,
    path: PathBuf,
    file: File,
    /// Where the values begin.
    start: u64,
}

impl Checkpoint {
    /// The checkpoint in `folder`, if it has one.
    pub fn find(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(CHECKPOINT);
        match File::open(&path).and_then(|file| Self::read(file, &path)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|cause| unreadable(&path, &cause)),
        }
    }

    fn read(file: File, path: &Path) -> io::Result<Self> {
        let (mut reader, mut first) = (BufReader::with_capacity(BUFFER_BYTES, &file), Vec::new());
        reader.by_ref().take(64).read_until(b'\n', &mut first)?;
        let version = str::from_utf8(&first).ok().and_then(|line| line.strip_prefix(MAGIC)?.strip_suffix('\n'));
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

        let (mut sum, mut stored) = (Summing(io::sink(), crc32fast::Hasher::new()), [0; 4]);
        reader.rewind()?;
        io::copy(&mut reader.by_ref().take(file.metadata()?.len().saturating_sub(stored.len() as u64)), &mut sum)?;
        reader.read_exact(&mut stored)?;
        if sum.1.finalize().to_le_bytes() != stored {
            return Err(io::Error::other("it is truncated or corrupt, since its checksum does not match"));
        }

        let mut line = Vec::new();
        reader.seek(SeekFrom::Start(first.len() as u64))?;
        reader.read_until(b'\n', &mut line)?;
        let (header, start) = (serde_json::from_slice(&line)?, (first.len() + line.len()) as u64);
        Ok(Self { header, path: path.into(), file, start })
    }

    pub fn record(&self) -> &Record {
        &self.header.record
    }

    /// Brings a new `simulation`, whose values take so many `bytes`, to where the run had come.
    pub fn restore(self, simulation: &mut Simulation, bytes: usize) -> Result<Record, Error> {
        let Header { record, fields } = self.header;
        for kept in simulation.kept() {
            let open = |name: &str| {
                let place = fields.iter().position(|(known, count)| known == name && *count == kept.cells());
                let place = place.ok_or_else(|| io::Error::other(format!("it lacks this run's `{name}`")))?;
                let before = fields[..place].iter().map(|(_, count)| count.saturating_mul(bytes as u64));
                (&self.file).seek(SeekFrom::Start(before.fold(self.start, u64::saturating_add)))?;
                Ok(BufReader::with_capacity(BUFFER_BYTES, &self.file))
            };
            simulation.load(&kept, open)?.map_err(|cause| unreadable(&self.path, &cause))?;
        }
        simulation.go_on_from(&record.progress).map(|()| record)
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::Input(format!("cannot resume from {}: {cause}; restore a copy, or start again with --force", path.display()))
}
