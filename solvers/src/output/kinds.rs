//! The kinds of result file, and the moments that they show.

use serde::{Deserialize, Serialize};

/// A kind of result file.
///
/// ```
/// use patchflux::run::Format;
///
/// let case = patchflux::case::load("sod".as_ref(), &[r#"output.formats=["vtk", "csv"]"#.into()])?;
/// assert_eq!(case.plan.formats, [Format::Vtk, Format::Csv]);
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// A time series for ParaView.
    Vtk,
    /// A plot of each variable in each frame.
    Png,
    /// A NumPy array of each variable at the end.
    Npy,
    /// A table with one row a cell, for each frame.
    Csv,
}

/// A moment at which results were due.
///
/// ```
/// # let overrides = ["domain.cells=[40]", "time.end=0.05", "output.formats=[]"].map(String::from);
/// # let (case, folder) = (patchflux::case::load("sod".as_ref(), &overrides)?, tempfile::tempdir()?);
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
/// # let destination = patchflux::run::Destination::Folder(folder.path().into());
/// let summary = case.run(&options, &destination)?;
/// assert_eq!(summary.frames.last(), Some(&patchflux::run::Frame { step: summary.steps, time: 0.05 }));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The steps taken until then.
    pub step: u64,
    /// The simulation time.
    pub time: f64,
}
