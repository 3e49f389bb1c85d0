//! CSV tables.

use std::io::{self, Write};

use patchflux_dsl::AXIS_NAMES;
use serde::Serialize;

use crate::{Mesh, Values};

/// Printed with the fewest digits that read back to the same bits in its own precision.
#[derive(Serialize)]
#[serde(untagged)]
enum Number {
    F32(f32),
    F64(f64),
    Level(usize),
}

/// Writes one row a cell, x fastest.
pub(super) fn write(
    mut file: impl Write,
    mesh: &Mesh,
    time: f64,
    names: &[String],
    fields: &[Values],
) -> io::Result<()> {
    write_header(&mut file, mesh, names)?;
    write_rows(file, mesh, time, (0..mesh.cell_count()).map(|number| mesh.cell_numbered(number).0), fields)
}

pub(super) fn write_header(file: impl Write, mesh: &Mesh, names: &[String]) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    let place = AXIS_NAMES[..mesh.dimensions()].iter().copied().chain(mesh.level().map(|_| "level"));
    writer.write_record(["t"].into_iter().chain(place).chain(names.iter().map(String::as_str)))?;
    writer.flush()
}

/// For each of `cells`: the time, its centre, on a refined mesh its level, and each variable.
pub(super) fn write_rows(
    file: impl Write,
    mesh: &Mesh,
    time: f64,
    cells: impl Iterator<Item = [i32; 3]>,
    fields: &[Values],
) -> io::Result<()> {
    let (mut writer, mut row) = (csv::WriterBuilder::new().has_headers(false).from_writer(file), Vec::new());
    for (number, cell) in cells.enumerate() {
        row.clear();
        row.push(Number::F64(time));
        row.extend((0..mesh.dimensions()).map(|axis| Number::F64(mesh.centre(axis, cell[axis].into()))));
        row.extend(mesh.level().map(Number::Level));
        row.extend(fields.iter().map(|field| match field {
            Values::F32(values) => Number::F32(values[number]),
            Values::F64(values) => Number::F64(values[number]),
        }));
        writer.serialize(&row)?;
    }
    writer.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_run_along_x_first_and_names_are_quoted() {
        let mesh = Mesh::new(&[0.0, 10.0], &[1.0, 14.0], &[2, 2]).unwrap();
        let mut text = Vec::new();
        write(&mut text, &mesh, 0.5, &["a,\"b\"".into()], &[Values::F32(vec![0.1, 2.0, -3.0, 1e-30])]).unwrap();
        assert_eq!(
            String::from_utf8(text).unwrap(),
            "t,x,y,\"a,\"\"b\"\"\"\n0.5,0.25,11.0,0.1\n0.5,0.75,11.0,2.0\n0.5,0.25,13.0,-3.0\n0.5,0.75,13.0,1e-30\n"
        );
    }
}
