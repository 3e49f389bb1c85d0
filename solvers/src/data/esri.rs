//! ESRI ASCII grids, and GeoClaw's forms of them: a header of keys, and then the rows from north to south.

use rayon::prelude::*;

use super::grid::{Grid, Places};
use super::text::{DECIMAL_COMMA, Heading, Text};
use crate::Error;

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Count(usize),
    /// With the first value's distance from it, in cells.
    Origin(usize, f64),
    Width(usize),
    Widths,
    NoData,
}

fn key(heading: &Heading) -> Option<Key> {
    Some(match heading.words.first().filter(|_| !heading.is_comment && !heading.numbers.is_empty())?.as_str() {
        "ncols" | "mx" => Key::Count(0),
        "nrows" | "my" => Key::Count(1),
        "xllcorner" => Key::Origin(0, 0.5),
        "yllcorner" => Key::Origin(1, 0.5),
        "xllcenter" | "xllcentre" | "xlower" => Key::Origin(0, 0.0),
        "yllcenter" | "yllcentre" | "ylower" => Key::Origin(1, 0.0),
        "dx" => Key::Width(0),
        "dy" => Key::Width(1),
        "cellsize" => Key::Widths,
        "nodata_value" | "nodata" | "nodataval" => Key::NoData,
        _ => return None,
    })
}

/// Whether the line gives a number of columns or rows, as no table's does.
pub(super) fn is_size(heading: &Heading) -> bool {
    matches!(key(heading), Some(Key::Count(_)))
}

#[derive(Default)]
struct Header {
    counts: [Option<(f64, usize)>; 2],
    origins: [Option<(f64, f64)>; 2],
    widths: [Option<f64>; 2],
    no_data: Option<f64>,
}

impl Header {
    /// Takes one line, or says what is wrong with it.
    fn take(&mut self, key: Key, heading: &Heading) -> Result<(), String> {
        let name = &heading.words[0];
        let (value, second) = match (key, &heading.numbers[..]) {
            (_, &[value]) => (value, value),
            _ if heading.has_comma => return Err(format!("`{name}` takes one number; {DECIMAL_COMMA}")),
            (Key::Widths, &[dx, dy]) => (dx, dy),
            _ => return Err(format!("`{name}` takes one number")),
        };
        let (holds, expected) = match key {
            Key::Count(_) => (value >= 1.0 && value.fract() == 0.0, "a whole number from 1"),
            Key::Origin(..) => (value.is_finite(), "finite"),
            Key::Width(_) | Key::Widths => (value > 0.0 && second > 0.0 && (value + second).is_finite(), "above 0"),
            Key::NoData => (true, ""),
        };
        let is_repeated = match key {
            Key::Count(axis) => self.counts[axis].replace((value, heading.offset)).is_some(),
            Key::Origin(axis, inset) => self.origins[axis].replace((value, inset)).is_some(),
            Key::Width(axis) => self.widths[axis].replace(value).is_some(),
            Key::Widths => std::mem::replace(&mut self.widths, [Some(value), Some(second)]) != [None; 2],
            Key::NoData => self.no_data.replace(value).is_some(),
        };
        match (holds, is_repeated) {
            (false, _) => Err(format!("`{name}` must be {expected}, not {}", value.min(second))),
            (_, true) => Err(format!("an earlier line has already given what `{name}` gives")),
            _ => Ok(()),
        }
    }
}

pub(super) fn parse(text: &Text, headings: &[Heading], start: usize) -> Result<Grid, Error> {
    let mut header = Header::default();
    // Titles may come first, but a misspelt key must not pass for one.
    for heading in headings.iter().skip_while(|heading| key(heading).is_none()).filter(|heading| !heading.is_comment) {
        let taken = match key(heading) {
            Some(key) => header.take(key, heading),
            None if heading.is_like_row(3) => Ok(text.check_row(heading.offset, "")?),
            None => Err(format!(
                "`{}` is not a number, nor a key with one; the keys are ncols, nrows, xllcorner or xllcenter, yllcorner \
                 or yllcenter, cellsize or dx and dy, and nodata_value",
                heading.words[0].escape_debug()
            )),
        };
        taken.map_err(|cause| text.refusal(heading.offset, cause))?;
    }
    let missing = |names: &str| text.refusal(start, format!("the header has ended without {names}"));
    let (columns, place) = header.counts[0].ok_or_else(|| missing("`ncols`"))?;
    let (rows, _) = header.counts[1].ok_or_else(|| missing("`nrows`"))?;
    let x = header.origins[0].ok_or_else(|| missing("`xllcorner` or `xllcenter`"))?;
    let y = header.origins[1].ok_or_else(|| missing("`yllcorner` or `yllcenter`"))?;
    let [Some(dx), Some(dy)] = header.widths else { return Err(missing("`cellsize`, or `dx` and `dy`")) };

    let length = text.bytes.len() - start;
    if columns * rows > length as f64 {
        let cause = format!("{columns} columns by {rows} rows cannot fit in the {length} bytes after the header");
        return Err(text.refusal(place, cause + "; the header is wrong, or the file is cut short"));
    }
    let [columns, rows] = [columns as usize, rows as usize];
    let mut values = text.numbers(start, None, (columns * rows).min(length / 2 + 1))?;
    check_shape(text, start, values.len(), columns, rows)?;

    // The lowest single-precision number, which is a common mark, is printed to varying lengths.
    let mark = header.no_data.unwrap_or(-9999.0);
    let tolerance = if mark.abs() > 1e30 && mark.is_finite() { 1e-5 * mark.abs() } else { 0.0 };
    values.par_iter_mut().filter(|value| (**value - mark).abs() <= tolerance).for_each(|value| *value = f64::NAN);

    let centres = [(x, dx, columns), (y, dy, rows)].map(|((origin, inset), width, count)| {
        (0..count).map(|index| origin + (index as f64 + inset) * width).collect::<Vec<f64>>()
    });
    if !centres.iter().all(|own| own.is_sorted_by(|a, b| a < b) && own[own.len() - 1].is_finite()) {
        return Err(text.refusal(place, "at this origin, cells of this size cannot be told apart"));
    }
    let (first, strides) = ((columns * (rows - 1)) as isize, vec![1, -(columns as isize)]);
    Ok(Grid { places: Places::Pixels(centres, [dx, dy]), values, first, strides })
}

/// A row may take any number of lines, so the lines only help to find a mistake.
fn check_shape(text: &Text, start: usize, found: usize, columns: usize, rows: usize) -> Result<(), Error> {
    let (needed, lines) = (columns * rows, || text.rows(start));
    let asked = format!("the header asks for {rows} rows of {columns}");
    if found == needed {
        if columns > 1 && !columns.is_multiple_of(rows) && lines().all(|(_, count)| count == rows) {
            return Err(text.refusal(start, format!("each line has {rows} values, but {asked}; are the two swapped?")));
        }
        return Ok(());
    }
    let has_whole_rows = lines().take(2).any(|(_, count)| count == columns);
    if let Some((offset, count)) = lines().find(|&(_, count)| has_whole_rows && count != columns) {
        return Err(text.refusal(offset, format!("this row has {count} values, but {asked}")));
    }
    let (mut seen, mut last) = (0, start);
    for (offset, count) in lines() {
        (seen, last) = (seen + count, offset);
        if seen > needed {
            let hint = if text.bytes[start..].contains(&b',') { format!("; {DECIMAL_COMMA}") } else { String::new() };
            return Err(text.refusal(offset, format!("the file goes on to {found} values, but {asked}{hint}")));
        }
    }
    let (row, column) = (found / columns + 1, found % columns + 1);
    Err(text.refusal(last, format!("the file ends after {found} values, before row {row}, column {column}; {asked}")))
}
