//! How formulas read data: a raster from an array that exists during the set-up, and a series from launches' scalars.

use patchflux_dsl::{Centring, Expr, reject};
use serde_json::{Value, json};

use super::{Raster, Series};
use crate::cell::{NEXT_TIME, TIME};
use crate::{Cell, Problem};

/// The array that holds the rasters' values at the cells.
pub(crate) const RASTERS: &str = "rasters";

const SLOPE: &str = "slope";
const PARTS: [&str; 3] = [TIME, NEXT_TIME, SLOPE];

/// What the host works out of one of a problem's series for each launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SeriesScalar {
    series: usize,
    /// Its value at one of the launch's two times, or the slope between them.
    part: &'static str,
}

impl SeriesScalar {
    fn trace(self, cell: &Cell) -> Expr {
        cell.trace().scalar(&format!("series{}_{}", self.series, self.part))
    }

    pub fn named(name: &str) -> Option<Self> {
        let (series, part) = name.strip_prefix("series")?.split_once('_')?;
        Some(Self { series: series.parse().ok()?, part: PARTS.into_iter().find(|&known| known == part)? })
    }

    /// The series' number, if this is its value and not its slope.
    pub fn value_of(self) -> Option<usize> {
        (self.part != SLOPE).then_some(self.series)
    }

    /// The series' mean over a `step` that has rows of it inside. Stages that all take it receive the exact integral.
    pub fn mean(self, all: &[(String, Series)], step: [f64; 2]) -> Option<f64> {
        all[self.series].1.mean_across_rows(step).map(|mean| if self.part == SLOPE { 0.0 } else { mean })
    }

    /// For a launch that reads the state at the first of `times`, and writes that at the second.
    pub fn value(self, all: &[(String, Series)], times: [f64; 2]) -> f64 {
        let (_, series) = &all[self.series];
        if self.part == SLOPE { series.slope(times) } else { series.at(times[usize::from(self.part == NEXT_TIME)]) }
    }
}

impl Problem {
    /// Adds a field for [`Cell::raster`]. It takes no memory while stepping. The [module](crate::data) has an example.
    pub fn raster(mut self, name: &str, raster: Raster) -> Self {
        self.rasters.push((name.into(), raster));
        self
    }

    /// Adds a value in time for [`Cell::series`]. The [module](crate::data) has an example.
    pub fn series(mut self, name: &str, series: Series) -> Self {
        self.series.push((name.into(), series));
        self
    }

    /// By each raster's and series' name, what differs if its data does.
    pub(crate) fn data_fingerprints(&self) -> Value {
        let files = |own: &Raster| json!(own.hashes().zip(own.scales()).collect::<Vec<_>>());
        let rasters = self.rasters.iter().map(|(name, own)| (format!("raster {name}"), files(own)));
        let series = self.series.iter().map(|(name, own)| (format!("series {name}"), json!((own.hash(), own.scale))));
        rasters.chain(series).collect()
    }
}

impl Cell<'_> {
    /// The same cell in a program of the set-up, which can read the rasters.
    pub(crate) fn with_rasters(mut self) -> Self {
        if let count @ 1.. = self.problem().rasters.len() {
            self.rasters = self.trace().inputs(RASTERS, count, Centring::Cell);
        }
        self
    }

    /// The value of one of the problem's rasters at the cell's centre, in a coefficient or in the initial state.
    ///
    /// The [module](crate::data) has an example.
    #[track_caller]
    pub fn raster(&self, name: &str) -> Expr {
        match self.problem().rasters.iter().position(|(known, _)| known == name).map(|place| self.rasters.get(place)) {
            Some(Some(&value)) => value,
            Some(None) => reject(format!(
                "the data `{name}` is known only to coefficients and the initial state; other formulas can read it \
                 through a coefficient, but no solution can be manufactured with it"
            )),
            None => reject(format!("the problem has no raster called `{name}`")),
        }
    }

    /// The value of one of the problem's series at [`Cell::time`]. The [module](crate::data) has an example.
    #[track_caller]
    pub fn series(&self, name: &str) -> Expr {
        let Some(series) = self.problem().series.iter().position(|(known, _)| known == name) else {
            return reject(format!("the problem has no series called `{name}`"));
        };
        // The second term is zero at a launch's own times, but it also shows that the value changes with time.
        let anchor = self.time_scalar();
        let [value, slope] = [anchor, SLOPE].map(|part| SeriesScalar { series, part }.trace(self));
        value + slope * (self.time() - self.trace().scalar(anchor))
    }
}
