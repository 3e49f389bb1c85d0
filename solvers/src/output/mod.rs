//! Result files: one module a format, and the folder that holds them.

mod destination;
mod divided;
mod folder;
mod frames;
mod journal;
mod kinds;
mod layout;
mod npy;
mod patches;
mod pending;
mod plot;
mod records;
mod room;
mod shared;
mod table;
mod vtk;

pub use destination::Destination;
pub(crate) use folder::Folder;
pub(crate) use frames::FrameWriter;
pub(crate) use journal::Journal;
pub use kinds::{Format, Frame};
pub(crate) use layout::{CHECKPOINT, Layout, SUMMARY, TOTALS};
pub(crate) use npy::array_header;
pub(crate) use plot::ErrorCurves;
pub(crate) use records::Records;
pub(crate) use shared::SharedFile;

use crate::Error;

/// Plots a variable's errors at `time` on grids with so many `cells` along x.
pub(crate) fn write_errors(folder: &Folder, time: f64, cells: &[usize], variable: &ErrorCurves) -> Result<(), Error> {
    folder.write(&layout::errors(variable.name), |file| plot::write_errors(file, time, cells, variable))
}
