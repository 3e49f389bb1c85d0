//! NumPy arrays.

use std::io::{self, Write};

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use crate::{Mesh, Precision, Values};

/// Writes one array with an axis a dimension, x last.
pub(super) fn write(mut file: impl Write, mesh: &Mesh, values: &Values) -> io::Result<()> {
    let precision = if matches!(values, Values::F32(_)) { Precision::F32 } else { Precision::F64 };
    file.write_all(&header(mesh, precision)).and_then(|()| file.write_all(values.bytes()))
}

/// What comes before the values of such an array.
pub(super) fn header(mesh: &Mesh, precision: Precision) -> Vec<u8> {
    fn begun<T: AutoSerialize>(shape: &[u64]) -> Vec<u8> {
        let mut header = Vec::new();
        drop(WriteOptions::<T>::new().default_dtype().shape(shape).writer(&mut header).begin_nd());
        header
    }
    let shape: Vec<u64> = mesh.cells().iter().rev().map(|&cells| cells as u64).collect();
    if precision == Precision::F32 { begun::<f32>(&shape) } else { begun::<f64>(&shape) }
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
