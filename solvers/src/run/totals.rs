//! The time series of each evolved variable's total and extremes, and of what has changed that total.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::output::{Folder, Journal, TOTALS};
use crate::time::Cause;
use crate::{Error, Method, Simulation, Statistics};

/// The steps between rows, for finite volumes on the host and for the rest, whose steps are cheap beside a row. Every
/// length of sweep divides them.
const GAPS: [u64; 2] = [240, 2400];
/// What follows each variable's name in the header.
const COLUMNS: [&str; 5] = ["total", "min", "max", "boundary", "sources"];

/// What the rows are counted from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Baseline {
    /// For each variable, at the start.
    pub totals: Vec<Exact>,
    pub magnitudes: Vec<Exact>,
    /// For each of [`Simulation::crossings`], what had entered when those were last cleared.
    crossed: Vec<Exact>,
}

/// A number that is stored as text, since JSON's cannot be infinite.
#[derive(Clone, Copy)]
pub(super) struct Exact(pub f64);

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:?}", self.0))
    }
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

/// Writes `totals.csv`.
pub(super) struct Totals {
    pub baseline: Baseline,
    /// The steps between rows.
    pub gap: u64,
    journal: Journal,
    /// The latest sums, with their step.
    latest: (u64, Vec<Statistics>),
}

impl Totals {
    pub fn start(
        folder: &Folder,
        simulation: &Simulation,
        gap: Option<u64>,
        baseline: Option<Baseline>,
    ) -> Result<Self, Error> {
        let statistics = simulation.statistics()?;
        let is_stencil = matches!(simulation.solved_problem().method, Method::Stencil(_));
        let each = |of: fn(&Statistics) -> f64| statistics.iter().map(|own| Exact(of(own))).collect();
        let (causes, none) = (simulation.causes(), Exact(0.0));
        let crossed = causes.iter().filter_map(|cause| matches!(cause, Cause::Both(_)).then_some(none)).collect();
        let mut totals = Self {
            baseline: baseline.unwrap_or_else(|| Baseline {
                totals: each(|own| own.total),
                magnitudes: each(|own| own.magnitude),
                crossed,
            }),
            gap: gap.unwrap_or(GAPS[usize::from(is_stencil || simulation.device().is_some())]),
            journal: folder.journal(TOTALS)?,
            latest: (simulation.steps(), statistics),
        };
        if totals.journal.is_empty() {
            let mut columns = Vec::new();
            for (own, cause) in totals.latest.1.iter().zip(causes) {
                let known = if cause == Cause::Unmeasured { 3 } else { COLUMNS.len() };
                columns.extend(COLUMNS[..known].iter().map(|column| format!("{}_{column}", own.name)));
                columns.extend(simulation.is_refined().then(|| format!("{}_regridding", own.name)));
            }
            totals.append(("step", "t", columns))?;
        }
        Ok(totals)
    }

    /// The sums of the present state.
    pub fn statistics(&mut self, simulation: &Simulation) -> Result<&[Statistics], Error> {
        if self.latest.0 != simulation.steps() {
            self.latest = (simulation.steps(), simulation.statistics()?);
        }
        Ok(&self.latest.1)
    }

    pub fn add_row(&mut self, simulation: &mut Simulation) -> Result<(), Error> {
        let recent = simulation.crossings()?;
        let crossed: Vec<Exact> =
            self.baseline.crossed.iter().zip(recent).map(|(old, new)| Exact(old.0 + new)).collect();
        let (causes, initial, mut values) = (simulation.causes(), self.baseline.totals.clone(), Vec::new());
        let mut regridded = simulation.regridded().into_iter();
        for ((own, initial), cause) in self.statistics(simulation)?.iter().zip(initial).zip(causes) {
            let regridded = regridded.next();
            let gain = own.total - initial.0 - regridded.unwrap_or(0.0);
            let parts = match cause {
                Cause::Unmeasured => None,
                Cause::Nothing => Some([0.0, 0.0]),
                Cause::Boundary => Some([gain, 0.0]),
                Cause::Sources => Some([0.0, gain]),
                Cause::Both(field) => Some([crossed[field].0, gain - crossed[field].0]),
            };
            values
                .extend([own.total, own.min, own.max].into_iter().chain(parts.into_iter().flatten()).chain(regridded));
        }
        // Only at these steps, since the frame at an earlier end must change no later rounding.
        if simulation.steps().is_multiple_of(self.gap) {
            self.baseline.crossed = crossed;
            simulation.clear_crossings()?;
        }
        self.append((simulation.steps(), simulation.time(), values))
    }

    fn append(&mut self, row: impl Serialize) -> Result<(), Error> {
        let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        writer.serialize(row).expect("a row holds only text and numbers");
        self.journal.append(&writer.into_inner().expect("memory takes any row"))
    }
}
