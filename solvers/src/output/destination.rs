//! Which folder gets the results, and what becomes of those that it holds.

use std::path::{Path, PathBuf};

use super::{Folder, Layout};
use crate::{Error, Ranks};

/// The folder that a run writes to.
///
/// ```
/// use patchflux::run::Destination;
/// # let case = patchflux::case::load("sod".as_ref(), &["time.end=0".into(), "output.formats=[]".into()])?;
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
///
/// let folder = tempfile::tempdir()?;
/// case.run(&options, &Destination::Folder(folder.path().into()))?;
/// assert!(case.run(&options, &Destination::Folder(folder.path().into())).is_err());
/// case.run(&options, &Destination::Replace(folder.path().into()))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub enum Destination {
    /// A new folder under `runs/`, with this name and the next free number.
    Numbered(String),
    /// This folder, which is made if need be and must not hold results.
    Folder(PathBuf),
    /// This folder, from which the files of an earlier run are removed. Other files stay.
    Replace(PathBuf),
    /// This folder, whose run goes on from its checkpoint, or starts again if it has none. The set-up must be the same.
    ///
    /// ```
    /// use patchflux::run::Destination;
    /// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
    ///
    /// let mut case = patchflux::case::load("sod".as_ref(), &["output={ formats = [], checkpoint = 100 }".into()])?;
    /// let folder = tempfile::tempdir()?;
    /// for steps in [3, 5] {
    ///     case.plan.steps = Some(steps);
    ///     let summary = case.run(&options, &Destination::Resume(folder.path().into()))?;
    ///     // Only the first run warns that it found no checkpoint.
    ///     assert_eq!((summary.steps, summary.warnings.is_empty()), (steps, steps == 5));
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    Resume(PathBuf),
}

impl Destination {
    /// Refuses early what [`Destination::claim`] would, as far as that removes no result and makes no folder.
    pub(crate) fn check(&self, layout: &Layout) -> Result<(), Error> {
        match self {
            Self::Folder(path) if path.exists() => self.claim(layout).map(drop),
            _ => Ok(()),
        }
    }

    /// Claims it on the first rank, which tells the others where it is.
    pub(crate) fn claim_for(&self, layout: &Layout, ranks: &Ranks) -> Result<Folder, Error> {
        let claimed = ranks.agree(ranks.is_first().then(|| self.claim(layout)).transpose())?;
        let numbered = ranks
            .first_ranks(|| claimed.iter().flat_map(|own| own.path().to_string_lossy().as_bytes().to_vec()).collect());
        Ok(claimed.unwrap_or_else(|| {
            Folder::for_guest(match self {
                Self::Numbered(_) => String::from_utf8_lossy(&numbered).as_ref().into(),
                Self::Folder(path) | Self::Replace(path) | Self::Resume(path) => path.clone(),
            })
        }))
    }

    pub(crate) fn claim(&self, layout: &Layout) -> Result<Folder, Error> {
        match self {
            Self::Numbered(name) => Folder::numbered(Path::new("runs"), name, layout),
            Self::Folder(path) | Self::Resume(path) => Folder::claim(path, false, layout),
            Self::Replace(path) => Folder::claim(path, true, layout),
        }
    }
}
