//! NumPy arrays.

use std::io::{self, Write};

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use crate::{Mesh, Values};

/// Writes one array with an axis a dimension, x last.
pub(super) fn write(file: impl Write, mesh: &Mesh, values: &Values) -> io::Result<()> {
    let shape: Vec<u64> = mesh.cells().iter().rev().map(|&cells| cells as u64).collect();
    match values {
        Values::F32(values) => write_array(file, &shape, values.iter().copied()),
        Values::F64(values) => write_array(file, &shape, values.iter().copied()),
    }
}

pub(crate) fn write_array<T: AutoSerialize>(
    file: impl Write,
    shape: &[u64],
    values: impl Iterator<Item = T>,
) -> io::Result<()> {
    let mut writer = WriteOptions::new().default_dtype().shape(shape).writer(file).begin_nd()?;
    writer.extend(values)?;
    writer.finish()
}
