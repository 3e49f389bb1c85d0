//! A value in time that a table gives.

use std::path::Path;
use std::sync::Arc;

use super::file::{self, hashed};
use super::table::Table;
use super::text::Text;
use crate::digits::shortened;
use crate::{Error, Problem};

/// A value that is interpolated linearly between times. Before the first and after the last, their values hold,
/// and a run that goes there warns of it.
///
/// [`Problem::series`](crate::Problem::series) hands it to formulas.
///
/// ```
/// use patchflux::data::Series;
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("gauge.csv");
/// std::fs::write(&path, "time;height (cm)\n2;300\n0;100\n")?;
/// let height = Series::read(&path)?.scaled(0.01);
/// assert_eq!((height.span(), height.at(0.5), height.at(9.0)), ([0.0, 2.0], 1.5, 3.0));
/// assert_ne!(height.hash(), Series::parse("still", b"0 0\n1 0")?.hash());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Series {
    name: Arc<str>,
    /// Rising, and at least two.
    times: Arc<[f64]>,
    values: Arc<[f64]>,
    pub(super) scale: f64,
    hash: Arc<str>,
}

impl Series {
    /// Reads a table with two columns, the time and the value.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        Self::parse(&name, &file::read(&name, path.as_ref())?)
    }

    /// The same for a file's bytes. Messages call it by `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let ((times, values), hash) = hashed(bytes, |bytes| {
            let text = Text::new(name, bytes)?;
            let (headings, start) = text.headings();
            let table = Table::parse(&text, &headings, start)?;
            table.check_width(2..=2, "a series has two columns, the time and the value")?;
            table.check_numbers(2)?;
            match table.arrange()? {
                (mut times, values) if values.len() > 1 => Ok((times.remove(0), values)),
                _ => Err(text.refusal(start, "a series needs at least two times, and this is its only one")),
            }
        })?;
        Ok(Self { name: name.into(), times: times.into(), values: values.into(), scale: 1.0, hash: hash.into() })
    }

    /// Multiplies the values by `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        Self { scale: factor * self.scale, ..self }
    }

    /// The first and the last time.
    pub fn span(&self) -> [f64; 2] {
        [self.times[0], self.times[self.times.len() - 1]]
    }

    /// The BLAKE3 hash of the file's content, in hexadecimal.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The value at `time`.
    pub fn at(&self, time: f64) -> f64 {
        let [a, b] = self.rows_round(time);
        if self.values[a] == self.values[b] {
            return self.scale * self.values[a];
        }
        let share = (time - self.times[a]) / (self.times[b] - self.times[a]);
        self.scale * ((1.0 - share) * self.values[a] + share * self.values[b])
    }

    /// The mean rate of change between two times, or that just after them if they are one.
    pub(crate) fn slope(&self, [from, to]: [f64; 2]) -> f64 {
        let [from, to] = match self.rows_round(from) {
            rows if rows == self.rows_round(to) => rows.map(|row| self.times[row]),
            _ => [from, to],
        };
        if from == to { 0.0 } else { (self.at(to) - self.at(from)) / (to - from) }
    }

    /// The times and the values of the rows that lie strictly between two times.
    fn rows_between(&self, [from, to]: [f64; 2]) -> impl Iterator<Item = [f64; 2]> {
        let rows = self.times.partition_point(|&time| time <= from)..self.times.partition_point(|&time| time < to);
        rows.map(|row| [self.times[row], self.scale * self.values[row]])
    }

    pub(crate) fn times(&self) -> &[f64] {
        &self.times
    }

    /// The least and the greatest value between two times.
    pub(crate) fn range(&self, times: [f64; 2]) -> [f64; 2] {
        let values = self.rows_between(times).map(|[_, value]| value).chain([self.at(times[1])]);
        values.fold([self.at(times[0]); 2], |[least, greatest], value| [least.min(value), greatest.max(value)])
    }

    /// The mean value between two times, unless no row lies between them.
    pub(crate) fn mean_across_rows(&self, times @ [from, to]: [f64; 2]) -> Option<f64> {
        self.rows_between(times).next()?;
        let rows = self.rows_between(times).chain([[to, self.at(to)]]);
        let add =
            |(sum, before): (f64, [f64; 2]), row: [f64; 2]| (sum + (row[0] - before[0]) * (row[1] + before[1]), row);
        Some(0.5 * rows.fold((0.0, [from, self.at(from)]), add).0 / (to - from))
    }

    /// How far it strays from the straight line between two times, over its size there or over `most_size`.
    pub(crate) fn deviation(&self, times @ [from, to]: [f64; 2], most_size: f64) -> f64 {
        let ([first, last], [least, greatest]) = (times.map(|time| self.at(time)), self.range(times));
        let distance = |[time, value]: [f64; 2]| (value - first - (time - from) / (to - from) * (last - first)).abs();
        let farthest = self.rows_between(times).map(distance).fold(0.0, f64::max);
        if farthest == 0.0 { 0.0 } else { farthest / greatest.max(-least).min(most_size) }
    }

    /// The rows before and after `time`. Beyond an end, both are the row there.
    fn rows_round(&self, time: f64) -> [usize; 2] {
        let next = self.times.partition_point(|&known| known <= time);
        [next.saturating_sub(1), next.min(self.times.len() - 1)]
    }
}

impl Problem {
    /// What there is to say about each series that does not span a run to the time `end`.
    pub(crate) fn series_warnings(&self, end: f64) -> Vec<String> {
        let warning = |(_, series): &(String, Series)| {
            let ([first, last], end, name) = (series.span().map(shortened), shortened(end), &series.name);
            (first > 0.0 || last < end).then(|| {
                format!(
                    "{name} spans t = {first} to {last}, but the run 0 to {end}; beyond its ends, their values hold"
                )
            })
        };
        let mut warnings: Vec<String> = self.series.iter().filter_map(warning).collect();
        warnings.dedup();
        warnings
    }
}
