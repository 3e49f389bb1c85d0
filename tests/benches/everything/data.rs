//! Data files for the rows that read one.

use std::io::{self, Write};

use patchflux::mlir::{Array, write_npy};
use serde::Deserialize;

use crate::Result;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Data {
    Npy,
    Esri,
    Table,
    Series,
}

fn value(x: usize, y: usize) -> f64 {
    1.0 + 0.2 * (0.01 * x as f64).sin() * (0.013 * y as f64).cos()
}

impl Data {
    /// Writes `side` times `side` values near 1, which cover the unit square or the unit of time.
    pub fn write(self, mut file: impl Write, side: usize) -> Result<()> {
        let (mut points, spacing) = ((0..side * side).map(|n| (n % side, n / side)), 1.0 / (side - 1) as f64);
        let place = |index: usize| index as f64 * spacing;
        let written: io::Result<()> = match self {
            Self::Npy => {
                let values: Vec<f64> = points.map(|(x, y)| value(x, y)).collect();
                write_npy(&mut file, &Array::new(&[side; 2], &values)?)
            }
            Self::Esri => {
                writeln!(file, "ncols {side}\nnrows {side}\nxllcenter 0\nyllcenter 0\ncellsize {spacing}")?;
                points
                    .try_for_each(|(x, y)| write!(file, "{:.5}{}", value(x, y), if x + 1 < side { ' ' } else { '\n' }))
            }
            Self::Table => {
                points.try_for_each(|(x, y)| writeln!(file, "{:.7} {:.7} {:.5}", place(x), place(y), value(x, y)))
            }
            Self::Series => points
                .try_for_each(|(x, y)| writeln!(file, "{:.9},{:.5}", place(y) + place(x) / side as f64, value(y, 0))),
        };
        Ok(written.and_then(|()| file.flush())?)
    }
}
