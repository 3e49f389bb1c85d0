//! The folder that a run writes to.
//!
//! A manifest lists every file that patchflux made there. Nothing else is ever replaced or removed.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::layout::{Layout, SUBFOLDERS, SUMMARY, file_stem};
use crate::Error;

const MANIFEST: &str = ".patchflux-files";
/// Ends a file's name until the file is whole.
const PARTIAL: &str = ".partial";

/// A folder that this run alone writes to.
pub(crate) struct Folder {
    path: PathBuf,
    /// Open for appending, and locked while the run lasts.
    manifest: File,
    written: HashSet<String>,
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
        let manifest_path = path.join(MANIFEST);
        if !manifest_path.exists() {
            // Checked before the manifest is made too, so that a refusal leaves none behind.
            check_room(path, &HashSet::new(), layout)?;
        }
        let manifest = File::options().read(true).append(true).create(true).open(manifest_path).map_err(unwritable)?;
        // Other errors mean a file system without locks, as on some clusters, where a run must still work.
        if let Err(TryLockError::WouldBlock) = manifest.try_lock() {
            return Err(Error::Input(format!("another run is writing to {}; choose another folder", path.display())));
        }

        let listing = io::read_to_string(&manifest).map_err(unwritable)?;
        let earlier: HashSet<&str> = listing.lines().filter(|name| stays_inside(name)).collect();
        if !force && earlier.iter().any(|name| path.join(name).exists()) {
            return Err(Error::Input(format!(
                "{} already holds results; choose another folder, or replace them with --force",
                path.display()
            )));
        }
        check_room(path, &earlier, layout)?;
        remove(path, &earlier).and_then(|()| manifest.set_len(0)).map_err(unwritable)?;
        Ok(Self { path: path.to_owned(), manifest, written: HashSet::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Starts the file `name`, which appears only when it is committed.
    pub fn create(&mut self, name: &str) -> Result<PendingFile, Error> {
        let path = self.path.join(name);
        let replaces = self.written.contains(name);
        match self.start(name, &path, replaces) {
            Ok(file) => Ok(PendingFile { file: BufWriter::with_capacity(1 << 16, file), path, replaces }),
            Err(cause) => Err(write_failure(&path, &cause)),
        }
    }

    /// Writes the file `name` whole or not at all.
    pub fn write(&mut self, name: &str, content: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Error> {
        let mut file = self.create(name)?;
        file.append(content)?;
        file.commit()
    }

    /// Writes `summary.json`: a command's `record`, with the `case` and the version that ran it.
    pub fn write_summary(&mut self, mut record: Value, case: Option<&Value>) -> Result<(), Error> {
        record["case"] = json!(case);
        record["version"] = json!(env!("CARGO_PKG_VERSION"));
        self.write(SUMMARY, |file| writeln!(file, "{record:#}"))
    }

    fn start(&mut self, name: &str, path: &Path, replaces: bool) -> io::Result<NamedTempFile> {
        if !replaces {
            if path.symlink_metadata().is_ok() {
                return Err(ErrorKind::AlreadyExists.into());
            }
            // Listed before it exists, so that a killed run leaves nothing unlisted.
            self.manifest.write_all(format!("{name}\n").as_bytes())?;
            self.written.insert(name.to_owned());
        }
        let parent = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(parent)?;
        // `make_in` gives the usual permissions, where a plain temporary file would be private.
        tempfile::Builder::new()
            .prefix(path.file_name().unwrap_or_default())
            .rand_bytes(0)
            .suffix(PARTIAL)
            .make_in(parent, |path| File::create_new(path))
    }
}

/// What a file's content is written to.
pub(crate) type Sink = BufWriter<NamedTempFile>;

/// A file being written. Dropping it leaves no trace.
pub(crate) struct PendingFile {
    file: Sink,
    path: PathBuf,
    replaces: bool,
}

impl PendingFile {
    pub fn append(&mut self, content: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Error> {
        content(&mut self.file).map_err(|cause| write_failure(&self.path, &cause))
    }

    /// Gives the file its real name.
    pub fn commit(self) -> Result<(), Error> {
        let file = self.file.into_inner().map_err(|failure| write_failure(&self.path, failure.error()))?;
        let renamed = if self.replaces { file.persist(&self.path) } else { file.persist_noclobber(&self.path) };
        renamed.map(drop).map_err(|failure| write_failure(&self.path, &failure.error))
    }
}

fn unwritable(folder: &Path, cause: &io::Error) -> Error {
    Error::Input(format!("cannot write to the folder {}: {cause}; choose another with --out", folder.display()))
}

fn write_failure(file: &Path, cause: &io::Error) -> Error {
    Error::Output(format!("cannot write {}: {cause}", file.display()))
}

fn stays_inside(name: &str) -> bool {
    !name.is_empty() && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

fn create_numbered(parent: &Path, name: &str) -> io::Result<PathBuf> {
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
fn check_room(root: &Path, earlier: &HashSet<&str>, layout: &Layout) -> Result<(), Error> {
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

fn remove(root: &Path, names: &HashSet<&str>) -> io::Result<()> {
    for path in names.iter().flat_map(|name| [root.join(name), root.join(format!("{name}{PARTIAL}"))]) {
        if path.is_file() {
            fs::remove_file(path)?;
        }
    }
    for prefix in SUBFOLDERS.iter().filter(|&prefix| names.iter().any(|name| name.starts_with(prefix))) {
        // This fails where the user keeps files of their own, and then the subfolder should stay.
        fs::remove_dir(root.join(prefix)).ok();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::Format;

    fn claim(path: &Path, force: bool) -> Result<Folder, Error> {
        Folder::claim(path, force, &Layout::new(&[Format::Png], &["u".into()]).unwrap())
    }

    fn put(folder: &mut Folder, name: &str) -> Result<(), Error> {
        folder.write(name, |file| file.write_all(b"result"))
    }

    #[test]
    fn a_failed_write_keeps_the_earlier_content_and_leaves_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = claim(root.path(), false).unwrap();
        put(&mut folder, "png/a").unwrap();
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
        let mut folder = claim(root.path(), false).unwrap();
        fs::write(root.path().join("summary.json"), "mine").unwrap();
        assert_eq!(put(&mut folder, "summary.json").unwrap_err().exit_status(), 1);
        drop(folder);
        assert!(claim(root.path(), true).is_err());
        assert_eq!(fs::read(root.path().join("summary.json")).unwrap(), b"mine");
    }

    #[test]
    fn force_clears_what_a_killed_run_left() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = claim(root.path(), false).unwrap();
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
