//! Result files: one module a format, and the folder that holds them.

mod divided;
mod folder;
mod frames;
mod journal;
mod layout;
mod npy;
mod patches;
mod plot;
mod records;
mod shared;
mod table;
mod vtk;

pub(crate) use folder::Folder;
pub(crate) use frames::FrameWriter;
pub(crate) use journal::Journal;
pub(crate) use layout::{CHECKPOINT, Layout, SUMMARY, TOTALS};
pub(crate) use npy::write_array;
pub(crate) use records::Records;
pub(crate) use shared::SharedFile;

use crate::{Error, VariableErrors};

/// Plots a variable's errors at `time` on grids with so many `cells` along x.
pub(crate) fn write_errors(
    folder: &Folder,
    time: f64,
    cells: &[usize],
    variable: &VariableErrors,
) -> Result<(), Error> {
    folder.write(&layout::errors(&variable.name), |file| plot::write_errors(file, time, cells, variable))
}

/// `number` rounded to six digits, for people to read.
pub(crate) fn brief(number: f64) -> String {
    shortest(format!("{number:.5e}").parse().unwrap_or(number))
}

/// All of `number`'s digits, with an exponent where that is shorter.
fn shortest(number: f64) -> String {
    if number == 0.0 || (1e-4..1e6).contains(&number.abs()) { number.to_string() } else { format!("{number:e}") }
}
