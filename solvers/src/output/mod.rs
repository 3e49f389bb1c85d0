//! Result files: one module a format, and the folder that holds them.

mod folder;
mod layout;
mod npy;
mod plot;
mod table;
mod vtk;

pub(crate) use folder::Folder;
pub(crate) use layout::Layout;
use patchflux_dsl::Precision;

use crate::run::Format;
use crate::{Error, Simulation, VariableErrors};

/// Writes a run's frames.
pub(crate) struct FrameWriter {
    formats: Vec<Format>,
    variables: Vec<String>,
    precision: Precision,
    series: vtk::Series,
}

impl FrameWriter {
    pub fn new(formats: Vec<Format>, variables: Vec<String>, precision: Precision) -> Self {
        Self { formats, variables, precision, series: vtk::Series::default() }
    }

    /// Writes the present state as frame number `frame`. Only CSV needs more than one variable in memory at a time.
    pub fn write(
        &mut self,
        folder: &mut Folder,
        simulation: &mut Simulation,
        frame: usize,
        is_last: bool,
    ) -> Result<(), Error> {
        let wants = |format| self.formats.contains(&format) && (is_last || format != Format::Npy);
        if !self.formats.iter().any(|&format| wants(format)) {
            return Ok(());
        }
        let (mesh, time) = (&simulation.mesh().clone(), simulation.time());
        let mut image = wants(Format::Vtk)
            .then(|| vtk::Image::begin(folder, frame, time, mesh, &self.variables, self.precision))
            .transpose()?;
        let mut columns = Vec::new();
        for name in &self.variables {
            let values = simulation.field(name)?;
            if let Some(image) = &mut image {
                image.push(&values)?;
            }
            if wants(Format::Npy) {
                folder.write(&layout::npy(name), |file| npy::write(file, mesh, &values))?;
            }
            if wants(Format::Png) {
                folder.write(&layout::png(name, frame), |file| plot::write(file, mesh, time, name, &values))?;
            }
            if wants(Format::Csv) {
                columns.push(values);
            }
        }
        if wants(Format::Csv) {
            folder.write(&layout::csv(frame), |file| table::write(file, mesh, time, &self.variables, &columns))?;
        }
        image.map_or(Ok(()), |image| self.series.add(folder, image))
    }

    /// Lists every frame that was written, however the run ended.
    pub fn finish(&mut self, folder: &mut Folder) -> Result<(), Error> {
        self.series.flush(folder)
    }
}

/// Plots a variable's errors at `time` on grids with so many `cells` along x.
pub(crate) fn write_errors(
    folder: &mut Folder,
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
