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
    let shape: Vec<usize> = mesh.cells().iter().rev().copied().collect();
    if precision == Precision::F32 { array_header::<f32>(&shape) } else { array_header::<f64>(&shape) }
}

/// The same for any array in C order.
pub(crate) fn array_header<T: AutoSerialize>(shape: &[usize]) -> Vec<u8> {
    let (shape, mut header): (Vec<u64>, _) = (shape.iter().map(|&size| size as u64).collect(), Vec::new());
    drop(WriteOptions::<T>::new().default_dtype().shape(&shape).writer(&mut header).begin_nd());
    header
}

pub(super) fn write_array<T: AutoSerialize>(
    file: impl Write,
    shape: &[u64],
    values: impl Iterator<Item = T>,
) -> io::Result<()> {
    let mut writer = WriteOptions::new().default_dtype().shape(shape).writer(file).begin_nd()?;
    writer.extend(values)?;
    writer.finish()
}
