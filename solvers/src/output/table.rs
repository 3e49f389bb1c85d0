//! CSV tables.

use std::io::{self, Write};

use patchflux_dsl::AXIS_NAMES;

use crate::{Mesh, Values};

/// Adds a comma, and the fewest digits that read back to the same bits in the number's own precision.
pub(super) fn push_number(text: &mut Vec<u8>, number: impl ryu::Float) {
    text.push(b',');
    text.extend_from_slice(ryu::Buffer::new().format(number).as_bytes());
}

/// Some words as a line, quoted where they must be.
pub(super) fn line<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(words).expect("memory takes any row");
    writer.into_inner().expect("memory takes any row")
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

pub(super) fn write_header(mut file: impl Write, mesh: &Mesh, names: &[String]) -> io::Result<()> {
    let place = AXIS_NAMES[..mesh.dimensions()].iter().copied().chain(mesh.level().map(|_| "level"));
    file.write_all(&line(["t"].into_iter().chain(place).chain(names.iter().map(String::as_str))))
}

/// For each of `cells`: the time, its centre, on a refined mesh its level, and each variable.
pub(super) fn write_rows(
    mut file: impl Write,
    mesh: &Mesh,
    time: f64,
    cells: impl Iterator<Item = [i32; 3]>,
    fields: &[Values],
) -> io::Result<()> {
    let mut row = ryu::Buffer::new().format(time).as_bytes().to_vec();
    // What follows x is printed once for each row of the grid.
    let (after_time, mut place, mut printed) = (row.len(), Vec::new(), None);
    for (number, cell @ [x, y, z]) in cells.enumerate() {
        if printed.replace([y, z]) != Some([y, z]) {
            place.clear();
            (1..mesh.dimensions()).for_each(|axis| push_number(&mut place, mesh.centre(axis, cell[axis].into())));
            mesh.level().into_iter().try_for_each(|level| write!(place, ",{level}"))?;
        }
        row.truncate(after_time);
        push_number(&mut row, mesh.centre(0, x.into()));
        row.extend_from_slice(&place);
        fields.iter().for_each(|field| match field {
            Values::F32(values) => push_number(&mut row, values[number]),
            Values::F64(values) => push_number(&mut row, values[number]),
        });
        row.push(b'\n');
        file.write_all(&row)?;
    }
    Ok(())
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
