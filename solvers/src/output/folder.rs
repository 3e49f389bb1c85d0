//! The folder that a run writes to.
//!
//! A manifest lists every file that patchflux made there. Nothing else is ever replaced or removed.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::journal::{Journal, append_whole};
use super::layout::{CHECKPOINT, Layout, SUBFOLDERS, SUMMARY, in_first_frame};
use super::pending::{PARTIAL, PendingFile, Sink, sync_folder, write_failure};
use super::room::{check_room, create_numbered, remove, remove_file, unwritable};
use crate::Error;

/// A name a line, and one line of JSON for the run's set-up.
const MANIFEST: &str = ".patchflux-files";

/// A folder that this run alone writes to. Its clones are for the run's other threads.
#[derive(Clone)]
pub(crate) struct Folder {
    path: PathBuf,
    /// Only the first rank has it.
    manifest: Option<Arc<Mutex<Manifest>>>,
}

struct Manifest {
    /// Open for appending, and locked while the run lasts.
    file: File,
    listed: HashSet<String>,
    setup: Option<Value>,
    /// The files that the system may not have put on the disk yet.
    unsynced: HashSet<String>,
    /// The journals, each with the length that it is opened with.
    journals: BTreeMap<String, u64>,
}

impl Folder {
    /// Makes `parent/NAME-NNN`, numbered after those that are there.
    pub fn numbered(parent: &Path, name: &str, layout: &Layout) -> Result<Self, Error> {
        let path = create_numbered(parent, name).map_err(|cause| unwritable(parent, &cause))?;
        Self::claim(&path, false, layout)
    }

    /// Takes over `path`, and with `force` removes an earlier run's results. A refusal removes nothing.
    pub fn claim(path: &Path, force: bool, layout: &Layout) -> Result<Self, Error> {
        let unwritable = |cause| unwritable(path, &cause);
        fs::create_dir_all(path).map_err(unwritable)?;
        if !path.join(MANIFEST).exists() {
            // Checked before the manifest is made too, so that a refusal leaves none behind.
            check_room(path, &HashSet::new(), layout)?;
        }
        let folder = Self::lock(path)?;
        if !force && folder.holds_results() {
            return Err(Error::Input(format!(
                "{} already holds results; choose another folder, go on with --resume, or replace them with --force",
                path.display()
            )));
        }
        let earlier = std::mem::take(&mut folder.manifest().listed);
        check_room(path, &earlier, layout)?;
        remove(path, &earlier).and_then(|()| folder.manifest().file.set_len(0)).map_err(unwritable)?;
        Ok(folder)
    }

    /// Takes over `path` as it is, if it holds results or a checkpoint. [`Folder::go_on`] comes before any write.
    pub fn reopen(path: &Path) -> Result<Option<Self>, Error> {
        let [has_manifest, has_checkpoint] = [MANIFEST, CHECKPOINT].map(|name| path.join(name).exists());
        let folder = (has_manifest || has_checkpoint).then(|| Self::lock(path)).transpose()?;
        Ok(folder.filter(|folder| has_checkpoint || folder.holds_results()))
    }

    /// Goes on after the checkpoint that has these lengths of `journals`, or from the start.
    pub fn go_on(&self, layout: &Layout, journals: Option<&BTreeMap<String, u64>>) -> Result<(), Error> {
        let (manifest, unwritable) = (&mut *self.manifest(), |cause| unwritable(&self.path, &cause));
        for (name, &length) in journals.into_iter().flatten() {
            let path = self.path.join(name);
            match path.metadata() {
                Ok(file) if file.len() < length => {
                    return Err(Error::Input(format!(
                        "{} has lost rows since the checkpoint; move it away, and the run goes on with a new one",
                        path.display()
                    )));
                }
                Ok(_) => drop(manifest.journals.insert(name.clone(), length)),
                // The array would be made anew, from the later rows alone.
                Err(_) if name.starts_with("receivers/") && path.with_extension("npy").exists() => {
                    return Err(Error::Input(format!(
                        "{} is missing; bring it back, or move that folder away to record only the steps to come",
                        path.display()
                    )));
                }
                Err(_) => {}
            }
        }
        // A checkpoint may have been brought here on its own.
        journals.map_or(Ok(()), |_| manifest.list(CHECKPOINT)).map_err(unwritable)?;
        check_room(&self.path, &manifest.listed, layout)?;
        manifest.unsynced.clone_from(&manifest.listed);
        manifest
            .listed
            .iter()
            .try_for_each(|name| remove_file(&self.path, &format!("{name}{PARTIAL}")))
            .map_err(unwritable)
    }

    fn lock(path: &Path) -> Result<Self, Error> {
        let unwritable = |cause| unwritable(path, &cause);
        let manifest = File::options().read(true).append(true).create(true).open(path.join(MANIFEST));
        let manifest = manifest.map_err(unwritable)?;
        // Other errors mean a file system without locks, as on some clusters, where a run must still work.
        if let Err(TryLockError::WouldBlock) = manifest.try_lock() {
            return Err(Error::Input(format!("another run is writing to {}; choose another folder", path.display())));
        }
        let listing = io::read_to_string(&manifest).map_err(unwritable)?;
        // A line that a kill cut short names no file.
        let listing = &listing[..listing.rfind('\n').map_or(0, |end| end + 1)];
        manifest.set_len(listing.len() as u64).map_err(unwritable)?;
        let (setups, names): (Vec<&str>, Vec<&str>) = listing.lines().partition(|line| line.starts_with('{'));
        let manifest = Manifest {
            file: manifest,
            listed: names.into_iter().filter(|name| stays_inside(name)).map(String::from).collect(),
            setup: setups.last().and_then(|line| serde_json::from_str(line).ok()),
            unsynced: HashSet::new(),
            journals: BTreeMap::new(),
        };
        Ok(Self { path: path.to_owned(), manifest: Some(Arc::new(Mutex::new(manifest))) })
    }

    /// The folder as the other ranks have it. What the first writes alone is left out there.
    pub fn for_guest(path: PathBuf) -> Self {
        Self { path, manifest: None }
    }

    fn if_kept<T: Default>(&self, action: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        if self.manifest.is_some() { action() } else { Ok(T::default()) }
    }

    fn manifest(&self) -> MutexGuard<'_, Manifest> {
        self.manifest
            .as_ref()
            .expect("only the first rank keeps the folder")
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn holds_results(&self) -> bool {
        self.manifest().listed.iter().any(|name| self.path.join(name).exists())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Records what the results are of, for a run that resumes before there is a checkpoint.
    pub fn note_setup(&self, setup: &Value) -> Result<(), Error> {
        self.if_kept(|| {
            let noted = append_whole(&self.manifest().file, format!("{setup}\n").as_bytes());
            noted.map_err(|cause| write_failure(&self.path.join(MANIFEST), &cause))
        })
    }

    /// What the earlier run has recorded.
    pub fn noted_setup(&self) -> Option<Value> {
        self.manifest().setup.clone()
    }

    /// Starts the file `name`, which appears only when it is committed.
    pub fn create(&self, name: &str) -> Result<PendingFile, Error> {
        let (path, replaces) = self.reserve(name)?;
        PendingFile::create(path, replaces)
    }

    /// Writes the file `name` whole or not at all.
    pub fn write(&self, name: &str, content: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Error> {
        self.if_kept(|| {
            let mut file = self.create(name)?;
            file.append(content)?;
            file.commit()
        })
    }

    /// Makes room for many files in one new subfolder, which any rank may then write as it likes.
    pub fn reserve_all(&self, mut names: impl Iterator<Item = String>) -> Result<(), Error> {
        self.if_kept(|| names.try_for_each(|name| self.reserve(&name).map(drop)))
    }

    /// Writes `summary.json`: a command's `record`, with the `case` and the version that ran it.
    pub fn write_summary(&self, mut record: Value, case: Option<&Value>) -> Result<(), Error> {
        record["case"] = json!(case);
        record["version"] = json!(env!("CARGO_PKG_VERSION"));
        self.write(SUMMARY, |file| writeln!(file, "{record:#}"))
    }

    /// Opens the journal `name`, with the rows that it had at the checkpoint if the run resumes from one.
    pub fn journal(&self, name: &str) -> Result<Journal, Error> {
        self.if_kept(|| Journal::open(self.reserve(name)?.0, *self.manifest().journals.entry(name.into()).or_default()))
    }

    /// Puts every finished file on the disk, so that a checkpoint can rely on them, and gives the journals' lengths.
    pub fn secure(&self) -> Result<BTreeMap<String, u64>, Error> {
        self.if_kept(|| self.sync_files())
    }

    fn sync_files(&self) -> Result<BTreeMap<String, u64>, Error> {
        let manifest = &mut *self.manifest();
        let mut lengths = BTreeMap::new();
        for name in manifest.unsynced.drain().chain(manifest.journals.keys().cloned()).chain([MANIFEST.into()]) {
            let path = self.path.join(&name);
            let synced = File::options().append(true).open(&path).and_then(|file| file.sync_all().and(file.metadata()));
            match synced {
                Ok(file) => lengths.extend(manifest.journals.contains_key(&name).then_some((name, file.len()))),
                // The user may move results away, or protect them.
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {}
                Err(cause) => return Err(write_failure(&path, &cause)),
            }
        }
        SUBFOLDERS.iter().for_each(|prefix| sync_folder(&self.path.join(prefix)));
        Ok(lengths)
    }

    /// Removes the frames from number `first` on, which an earlier run wrote after its checkpoint.
    pub fn remove_frames(&self, first: usize) -> Result<(), Error> {
        let is_later = |name: &&String| in_first_frame(name).is_some_and(|(_, frame)| frame >= first);
        self.if_kept(|| {
            let later = self.manifest().listed.iter().filter(is_later).cloned().collect();
            remove(&self.path, &later).map_err(|cause| write_failure(&self.path, &cause))
        })
    }

    /// Lists `name` and makes its subfolder. Gives its path, and whether it has been listed before.
    fn reserve(&self, name: &str) -> Result<(PathBuf, bool), Error> {
        let (path, manifest) = (self.path.join(name), &mut *self.manifest());
        let was_listed = manifest.listed.contains(name);
        manifest.unsynced.insert(name.into());
        let reserved = match !was_listed && path.symlink_metadata().is_ok() {
            true => Err(ErrorKind::AlreadyExists.into()),
            // Listed before it exists, so that a killed run leaves nothing unlisted.
            false => manifest.list(name).and_then(|()| fs::create_dir_all(path.parent().unwrap_or(&self.path))),
        };
        reserved.map_err(|cause| write_failure(&path, &cause)).map(|()| (path, was_listed))
    }
}

impl Manifest {
    fn list(&mut self, name: &str) -> io::Result<()> {
        if !self.listed.contains(name) {
            append_whole(&self.file, format!("{name}\n").as_bytes())?;
            self.listed.insert(name.into());
        }
        Ok(())
    }
}

fn stays_inside(name: &str) -> bool {
    !name.is_empty() && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::Format;

    fn claim(path: &Path, force: bool) -> Result<Folder, Error> {
        Folder::claim(path, force, &Layout::new(&[Format::Png], &["u".into()]).unwrap())
    }

    fn put(folder: &Folder, name: &str) -> Result<(), Error> {
        folder.write(name, |file| file.write_all(b"result"))
    }

    #[test]
    fn a_failed_write_keeps_the_earlier_content_and_leaves_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let folder = claim(root.path(), false).unwrap();
        put(&folder, "png/a").unwrap();
        let failure = folder.write("png/a", |file| {
            file.write_all(&[0; 1 << 17])?;
            Err(ErrorKind::StorageFull.into())
        });
        assert_eq!(failure.unwrap_err().exit_status(), 1);
        assert_eq!(fs::read(root.path().join("png/a")).unwrap(), b"result");
        assert_eq!(fs::read_dir(root.path().join("png")).unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_the_user_adds_during_a_run_survives_it_and_the_next() {
        let root = tempfile::tempdir().unwrap();
        let folder = claim(root.path(), false).unwrap();
        fs::write(root.path().join("summary.json"), "mine").unwrap();
        assert_eq!(put(&folder, "summary.json").unwrap_err().exit_status(), 1);
        drop(folder);
        assert!(claim(root.path(), true).is_err());
        assert_eq!(fs::read(root.path().join("summary.json")).unwrap(), b"mine");
    }

    #[test]
    fn force_clears_what_a_killed_run_left() {
        let root = tempfile::tempdir().unwrap();
        let folder = claim(root.path(), false).unwrap();
        std::mem::forget(folder.create("png/u_00003.png").unwrap());
        drop(folder);
        assert!(root.path().join("png/u_00003.png.partial").exists());
        claim(root.path(), true).unwrap();
        assert!(!root.path().join("png").exists());
    }

    #[test]
    fn an_edited_manifest_removes_nothing_outside() {
        let root = tempfile::tempdir().unwrap();
        let (outside, inside) = (root.path().join("notes"), root.path().join("out"));
        fs::write(&outside, "mine").unwrap();
        fs::create_dir(&inside).unwrap();
        fs::write(inside.join(MANIFEST), format!("../notes\n\n{}\n", outside.display())).unwrap();
        claim(&inside, true).unwrap();
        assert!(outside.exists());
    }

    #[test]
    fn two_runs_never_share_a_folder() {
        let root = tempfile::tempdir().unwrap();
        let _first = claim(root.path(), false).unwrap();
        assert!(claim(root.path(), true).err().unwrap().to_string().contains("another run"));

        let paths: HashSet<PathBuf> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..8).map(|_| scope.spawn(|| create_numbered(root.path(), "sod"))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap().unwrap()).collect()
        });
        assert_eq!(paths, (1..=8).map(|number| root.path().join(format!("sod-00{number}"))).collect());
    }
}
