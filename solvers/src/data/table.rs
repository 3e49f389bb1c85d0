//! Tables with a row for each point: its coordinates or its time, and then its value.

use patchflux_dsl::AXIS_NAMES;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::file::refusal;
use super::grid::{Grid, Places, strides};
use super::text::{DECIMAL_COMMA, Heading, Text};
use crate::Error;

/// What a header row may call the first columns, and so put them in another order.
const COLUMN_NAMES: [&[&str]; 3] =
    [&["x", "lon", "long", "longitude", "easting", "t", "time"], &["y", "lat", "latitude", "northing"], &["z"]];
/// Coordinates that differ by less than this share of their size were rounded differently, and are the same.
const ROUNDING: f64 = 1e-14;
/// Points that fill less than one in so many of their grid's places are scattered.
const SPARSEST: f64 = 16.0;

pub(super) struct Table<'a> {
    text: &'a Text<'a>,
    /// Where the first row starts.
    start: usize,
    /// The column of each coordinate, and then that of the value.
    columns: Vec<usize>,
    numbers: Vec<f64>,
}

/// The columns that a header row gives the coordinates and the value, if it names all the coordinates.
fn named_columns(heading: &Heading, width: usize) -> Option<Vec<usize>> {
    let stems = || heading.words.iter().map(|word| word.split(['_', '/']).next().unwrap_or(word));
    let column = |names: &&[&str]| stems().position(|stem| names.contains(&stem));
    let mut columns: Vec<usize> = COLUMN_NAMES.get(..width - 1)?.iter().map(column).collect::<Option<_>>()?;
    columns.extend((0..width).find(|column| !columns.contains(column)));
    (heading.words.len() == width).then_some(columns)
}

impl<'a> Table<'a> {
    pub fn parse(text: &'a Text, headings: &[Heading], start: usize) -> Result<Self, Error> {
        let first = text.rows(start).next();
        // Whatever stands above a line without numbers, such as a header row, is a title.
        let titles = headings.iter().rposition(|own| !own.is_comment && own.numbers.is_empty()).unwrap_or(0);
        for heading in headings[titles..].iter().filter(|own| own.is_like_row(first.map_or(0, |(_, width)| width))) {
            text.check_row(heading.offset, "; rows hold only numbers, and a title can start with `#`")?;
        }
        text.check_row(start, "")?;
        let (start, width) = first.ok_or_else(|| refusal(text.name, "there is no row of numbers"))?;
        let numbers = text.numbers(start, Some(width), 0)?;
        let columns = headings.iter().rev().find_map(|heading| named_columns(heading, width));
        Ok(Self { text, start, columns: columns.unwrap_or_else(|| (0..width).collect()), numbers })
    }

    /// Refuses a number of columns that is not what is `expected`.
    pub fn check_width(&self, allowed: std::ops::RangeInclusive<usize>, expected: &str) -> Result<(), Error> {
        let width = self.columns.len();
        if allowed.contains(&width) {
            return Ok(());
        }
        let may_be_split = width > *allowed.end() && self.text.bytes[self.start..].contains(&b',');
        let hint = if may_be_split { format!("; {DECIMAL_COMMA}") } else { String::new() };
        Err(self.text.refusal(self.start, format!("the number of values in a row is {width}, but {expected}{hint}")))
    }

    fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        let column = self.columns[column];
        self.numbers.chunks_exact(self.columns.len()).map(move |row| row[column])
    }

    fn offset(&self, row: usize) -> usize {
        self.text.rows(self.start).nth(row).map_or(self.start, |(offset, _)| offset)
    }

    /// Refuses NaN in the first so many columns.
    pub fn check_numbers(&self, columns: usize) -> Result<(), Error> {
        match (0..columns).filter_map(|column| self.column(column).position(f64::is_nan)).min() {
            Some(row) => Err(self.text.refusal(self.offset(row), "NaN stands where a number is needed")),
            None => Ok(()),
        }
    }

    /// A column's distinct values in rising order, and each row's place among them.
    fn nodes(&self, axis: usize) -> (Vec<f64>, Vec<u32>) {
        let (mut seen, mut numbers, mut last) = (Vec::new(), FxHashMap::default(), 0);
        let rises = self.column(axis).is_sorted_by(|a, b| a < b);
        let number = |coordinate: f64| {
            // Most tables are in order, and so need no look-up.
            let guess = [last, last + 1].into_iter().find(|&guess| seen.get(guess) == Some(&coordinate));
            let guess = guess.or(rises.then_some(seen.len()));
            last = guess.unwrap_or_else(|| *numbers.entry(coordinate.to_bits()).or_insert(seen.len()));
            seen.extend((last == seen.len()).then_some(coordinate));
            last as u32
        };
        let mut places: Vec<u32> = self.column(axis).map(number).collect();

        let mut sorted: Vec<(f64, usize)> = seen.into_iter().zip(0..).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let noise = ROUNDING * sorted[0].0.abs().max(sorted[sorted.len() - 1].0.abs());
        let (mut nodes, mut ranks) = (Vec::new(), vec![0; sorted.len()]);
        for (coordinate, number) in sorted {
            nodes.extend(nodes.last().is_none_or(|last: &f64| coordinate - last > noise).then_some(coordinate));
            ranks[number] = nodes.len() as u32 - 1;
        }
        places.iter_mut().for_each(|place| *place = ranks[*place as usize]);
        (nodes, places)
    }

    /// The coordinates along each axis, and the values with x fastest. A point that no row gives is NaN.
    pub fn arrange(&self) -> Result<(Vec<Vec<f64>>, Vec<f64>), Error> {
        let (width, rows) = (self.columns.len(), self.numbers.len() / self.columns.len());
        self.check_numbers(width - 1)?;
        let (nodes, places): (Vec<_>, Vec<_>) = (0..width - 1).into_par_iter().map(|axis| self.nodes(axis)).unzip();
        if nodes.iter().any(|own| (own[own.len() - 1] - own[0]).is_infinite()) {
            return Err(refusal(self.text.name, "the points are too far apart to measure"));
        }
        if nodes.iter().map(|own| own.len() as f64).product::<f64>() > SPARSEST * rows as f64 {
            let counts: Vec<String> =
                nodes.iter().zip(AXIS_NAMES).map(|(own, name)| format!("{} values of {name}", own.len())).collect();
            let cause = format!("the {rows} points have {}, so they lie on no grid", counts.join(" and "));
            return Err(refusal(self.text.name, cause + "; interpolate scattered points to one first"));
        }
        let strides = strides(nodes.iter().map(Vec::len));
        let place = |row: usize| -> usize {
            places.iter().zip(&strides).map(|(own, &stride)| own[row] as usize * stride as usize).sum()
        };
        let mut values = vec![f64::NAN; nodes.iter().map(Vec::len).product()];
        for (row, value) in self.column(width - 1).enumerate() {
            let known = std::mem::replace(&mut values[place(row)], value);
            if !known.is_nan() && known != value {
                let earlier = (0..row).rfind(|&other| place(other) == place(row)).unwrap_or(row);
                let line = self.text.line(self.offset(earlier));
                let cause = format!("this row has the value {value}, but line {line} has {known} at the same point");
                let cause = format!("{cause}; of the {width} columns, all but one say where that is");
                return Err(self.text.refusal(self.offset(row), cause));
            }
        }
        Ok((nodes, values))
    }

    pub fn into_grid(self) -> Result<Grid, Error> {
        self.check_width(2..=4, "a table has a column for each of 1 to 3 axes, and one for the value")?;
        let (nodes, values) = self.arrange()?;
        Ok(Grid { strides: strides(nodes.iter().map(Vec::len)), places: Places::Nodes(nodes), values, first: 0 })
    }
}
