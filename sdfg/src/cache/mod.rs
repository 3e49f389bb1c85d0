//! The kernel cache on disk, which every backend shares.
//!
//! An entry is two files: the code, named by its checksum, and a pointer, named by the key, that holds the checksum.
//! Both are written by rename and a name never changes its content, so racing processes need no lock.

mod size;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use blake3::{Hash, Hasher};
pub use size::{Usage, chosen_limit};

/// A hash of everything that decides an entry's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(Hash);

impl Key {
    /// The key of these parts, in this order. Moving a boundary between parts changes it.
    pub fn new(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut hasher = Hasher::new();
        for part in parts {
            hasher.update(blake3::hash(part.as_ref()).as_bytes());
        }
        Self(hasher.finalize())
    }

    /// This key, extended by one more part.
    pub fn with(&self, part: impl AsRef<[u8]>) -> Self {
        Self::new([self.0.as_bytes(), part.as_ref()])
    }

    /// Depends on the key too, so that one entry's code never passes for another's.
    fn checksum(&self, code: &[u8]) -> Hash {
        blake3::keyed_hash(self.0.as_bytes(), code)
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// A folder of compiled code that only this user can write. It may be deleted at any time.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// The bytes that may have been added since the size was last checked.
    unchecked: Arc<AtomicU64>,
}

impl Cache {
    /// The cache under `PATCHFLUX_CACHE`, or else under the user's cache folder.
    pub fn for_user() -> io::Result<Self> {
        let chosen = std::env::var_os("PATCHFLUX_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("patchflux")));
        Self::under(&root.ok_or_else(|| io::Error::other("there is no home folder; set PATCHFLUX_CACHE"))?)
    }

    /// This user's cache under `root`, created if need be. It is refused if someone else could replace its files.
    pub fn under(root: &Path) -> io::Result<Self> {
        let limit = chosen_limit()?;
        let folder = private::create_under(root);
        let folder = folder.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", root.display())))?;
        Ok(Self { folder, limit, unchecked: Arc::new(AtomicU64::new(limit / 16)) })
    }

    /// Where the entries are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The file that holds `key`'s code, if there is one and it is whole.
    pub fn find(&self, key: &Key) -> Option<PathBuf> {
        let checksum = Hash::from_hex(fs::read(self.pointer_path(key)).ok()?).ok()?;
        let path = self.code_path(&checksum);
        (key.checksum(&fs::read(&path).ok()?) == checksum).then_some(())?;
        size::touch(&self.pointer_path(key));
        size::touch(&path);
        Some(path)
    }

    /// Stores `code` under `key`, and returns the file that holds it, unless that alone exceeds the limit.
    pub fn insert(&self, key: &Key, code: &[u8]) -> io::Result<PathBuf> {
        let checksum = key.checksum(code);
        let path = self.code_path(&checksum);
        self.write_by_rename(&path, code)?;
        self.write_by_rename(&self.pointer_path(key), checksum.to_hex().as_bytes())?;
        self.account_for(code.len() as u64)?;
        Ok(path)
    }

    fn pointer_path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{key}.key"))
    }

    fn code_path(&self, checksum: &Hash) -> PathBuf {
        self.folder.join(format!("{checksum}.code"))
    }

    fn write_by_rename(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(content)?;
        file.persist(path)?;
        Ok(())
    }
}

/// A temporary folder that only this user can enter, in which to compile.
pub fn private_temporary_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(private::MODE));
    builder.prefix("patchflux-").tempdir()
}

#[cfg(unix)]
mod private {
    use std::fs::{DirBuilder, Metadata};
    use std::io;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    use std::path::{Path, PathBuf};

    pub const MODE: u32 = 0o700;
    const GROUP_WRITES: u32 = 0o020;
    const WORLD_WRITES: u32 = 0o002;
    const STICKY: u32 = 0o1000;

    pub fn create_under(root: &Path) -> io::Result<PathBuf> {
        let user = rustix::process::geteuid().as_raw();
        let folder = root.join(format!("kernels-{user}"));
        DirBuilder::new().recursive(true).mode(MODE).create(&folder)?;
        let folder = folder.canonicalize()?;
        // Whoever can write a folder above could swap the cache between the check of an entry and its loading.
        for path in folder.ancestors() {
            let metadata = path.metadata()?;
            let private = !others_write(&metadata, user);
            let safe = if path == folder {
                metadata.uid() == user && private
            } else {
                [0, user].contains(&metadata.uid()) && (private || metadata.mode() & STICKY != 0)
            };
            if !safe {
                let reason = format!("other users can write to {}", path.display());
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
            }
        }
        Ok(folder)
    }

    /// Many systems give each user a group of their own, with the user's number, and let it write by default.
    fn others_write(metadata: &Metadata, user: u32) -> bool {
        let others = if metadata.gid() == user { WORLD_WRITES } else { WORLD_WRITES | GROUP_WRITES };
        metadata.mode() & others != 0
    }
}

#[cfg(not(unix))]
mod private {
    use std::io;
    use std::path::{Path, PathBuf};

    /// The folder inherits its access list, which under a user's profile is private.
    pub fn create_under(root: &Path) -> io::Result<PathBuf> {
        let folder = std::path::absolute(root.join("kernels"))?;
        std::fs::create_dir_all(&folder)?;
        Ok(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_tell_where_parts_end() {
        assert_ne!(Key::new(["ab", "c"]), Key::new(["a", "bc"]));
        assert_ne!(Key::new(["a"]).with("b"), Key::new(["b"]).with("a"));
    }

    #[test]
    fn an_entry_is_found_only_under_its_own_key() -> io::Result<()> {
        let root = private_temporary_folder()?;
        let cache = Cache::under(root.path())?;
        let (key, other) = (Key::new(["one"]), Key::new(["two"]));
        let path = cache.insert(&key, b"code")?;
        assert_eq!(fs::read(&path)?, b"code");
        assert_eq!(cache.find(&key), Some(path));
        assert_eq!(cache.find(&other), None);
        fs::copy(cache.pointer_path(&key), cache.pointer_path(&other))?;
        assert_eq!(cache.find(&other), None);
        Ok(())
    }

    #[test]
    fn a_damaged_entry_is_a_miss_until_it_is_stored_again() -> io::Result<()> {
        let root = private_temporary_folder()?;
        let cache = Cache::under(root.path())?;
        let key = Key::new(["one"]);
        for file in [cache.insert(&key, b"code")?, cache.pointer_path(&key)] {
            for damage in ["", "cod", "cude", "codes"] {
                fs::write(&file, damage)?;
                assert_eq!(cache.find(&key), None);
                cache.insert(&key, b"code")?;
                assert!(cache.find(&key).is_some());
            }
        }
        Ok(())
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_others_can_write_is_refused() -> io::Result<()> {
        use std::os::unix::fs::PermissionsExt;
        let set_mode = |path: &Path, mode| fs::set_permissions(path, PermissionsExt::from_mode(mode));
        let root = private_temporary_folder()?;
        let cache = Cache::under(root.path())?;
        assert_eq!(cache.folder().metadata()?.permissions().mode() & 0o777, 0o700);

        set_mode(root.path(), 0o777)?;
        assert!(Cache::under(root.path()).unwrap_err().to_string().contains("other users can write"));
        set_mode(root.path(), 0o1777)?;
        assert!(Cache::under(root.path()).is_ok(), "in a sticky folder, others cannot move what is ours");
        set_mode(cache.folder(), 0o1777)?;
        assert!(Cache::under(root.path()).is_err());
        Ok(())
    }
}
