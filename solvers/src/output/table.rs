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
}

/// Writes one row a cell, x fastest: the time, the cell's centre, and each variable.
pub(super) fn write(file: impl Write, mesh: &Mesh, time: f64, names: &[String], fields: &[Values]) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(file);
    let axes = AXIS_NAMES[..mesh.dimensions()].iter().map(ToString::to_string);
    writer.write_record(["t".to_owned()].into_iter().chain(axes).chain(names.iter().cloned()))?;
    let mut row = Vec::new();
    for cell in 0..mesh.cell_count() {
        row.clear();
        row.push(Number::F64(time));
        let mut rest = cell;
        for (axis, cells) in mesh.cells().iter().enumerate() {
            row.push(Number::F64(mesh.centre(axis, (rest % cells) as i64)));
            rest /= cells;
        }
        row.extend(fields.iter().map(|field| match field {
            Values::F32(values) => Number::F32(values[cell]),
            Values::F64(values) => Number::F64(values[cell]),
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
