//! Kernels for other codes, as text that needs neither Rust nor this library.

mod ahead;
mod c;
mod dace;
mod exahype;
mod launcher;
mod names;
mod shelter;

use patchflux_dsl::{MAX_DIMENSIONS, Precision, Program};
use patchflux_sdfg::graph::{BoxShape, Layout, Sdfg};
use patchflux_sdfg::{Error, Pipeline, Signature, lower};

pub use exahype::{Model, PATCH_SCALARS};

/// A program on one patch, whose sizes are baked in.
pub struct Export<'a> {
    /// What the exported names start with, as far as a name can hold it.
    pub name: &'a str,
    /// What is computed in each cell.
    pub program: &'a Program,
    /// The patch's cells along each of the program's axes.
    pub cells: &'a [usize],
    /// The layers of ghosts that every array has, unless the program needs more.
    pub ghosts: [usize; MAX_DIMENSIONS],
    /// The type of real numbers.
    pub precision: Precision,
    /// The schedule and the expanders. Its machine is not used, since the text is for any.
    pub pipeline: &'a Pipeline,
}

impl Export<'_> {
    /// The program, lowered. Its globals start with the program's arrays and scalars.
    fn graph(&self) -> Result<Sdfg, Error> {
        let (dimensions, needed) = (self.program.dimensions, self.program.ghost_width());
        let count = self.cells.iter().try_fold(1_i32, |count, &cells| count.checked_mul(cells.try_into().ok()?));
        if self.cells.len() != dimensions || count.is_none_or(|count| count == 0) {
            let (name, cells) = (&self.program.name, self.cells);
            let message = format!("`{name}` needs a patch of {dimensions} axes and 1 to 2^31 cells, not {cells:?}");
            return Err(Error::Invalid(message));
        }
        let ghosts: Vec<usize> = (0..dimensions).map(|axis| self.ghosts[axis].max(needed[axis])).collect();
        let layout = |fields: usize| Layout::field(self.precision.real(), 1, fields, self.cells, &ghosts);
        let layouts = self.program.arrays.iter().map(|array| layout(array.values.len())).collect();
        let largest = std::array::from_fn(|axis| self.cells.get(axis).map_or(1, |&cells| cells as i32));
        let shape = BoxShape { dimensions, largest, whole_rows: true };
        lower(self.program, &Signature { precision: self.precision, shape, patches: 1, layouts })
    }

    /// The C name of the type of real numbers.
    fn real(&self) -> &'static str {
        if self.precision == Precision::F32 { "float" } else { "double" }
    }

    /// A parameter's value in C.
    fn literal(&self, number: f64) -> Result<String, Error> {
        match self.precision {
            Precision::F32 if (number as f32).is_finite() => Ok(format!("{:?}f", number as f32)),
            Precision::F64 if number.is_finite() => Ok(format!("{number:?}")),
            _ => Err(Error::Invalid(format!("a parameter is {number:?}, which is no finite {}", self.precision))),
        }
    }
}
