//! The time series of each evolved variable's total and extremes.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::output::{Folder, Journal, TOTALS};
use crate::{Error, Method, Simulation, Statistics};

/// The steps between rows, where those cost as much as one step and where they cost ten or more. Every length of
/// sweep divides them.
const GAPS: [u64; 2] = [240, 2400];

/// What the rows are counted from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Books {
    /// For each variable, at the start.
    pub totals: Vec<Exact>,
    pub magnitudes: Vec<Exact>,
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
    pub books: Books,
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
        books: Option<Books>,
    ) -> Result<Self, Error> {
        let statistics = simulation.statistics()?;
        let is_stencil = matches!(simulation.solved_problem().method, Method::Stencil(_));
        let each = |of: fn(&Statistics) -> f64| statistics.iter().map(|own| Exact(of(own))).collect();
        let mut totals = Self {
            books: books
                .unwrap_or_else(|| Books { totals: each(|own| own.total), magnitudes: each(|own| own.magnitude) }),
            gap: gap.unwrap_or(GAPS[usize::from(is_stencil || simulation.device().is_some())]),
            journal: folder.journal(TOTALS)?,
            latest: (simulation.steps(), statistics),
        };
        if totals.journal.is_empty() {
            let columns = |own: &Statistics| ["total", "min", "max"].map(|kind| format!("{}_{kind}", own.name));
            let columns: Vec<String> = totals.latest.1.iter().flat_map(columns).collect();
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
        let values: Vec<_> = self.statistics(simulation)?.iter().map(|own| [own.total, own.min, own.max]).collect();
        self.append((simulation.steps(), simulation.time(), values))
    }

    fn append(&mut self, row: impl Serialize) -> Result<(), Error> {
        let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        writer.serialize(row).expect("a row holds only text and numbers");
        self.journal.append(&writer.into_inner().expect("memory takes any row"))
    }
}
