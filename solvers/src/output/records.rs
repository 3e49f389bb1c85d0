//! The files of gauges and receivers, which grow with every step.

use std::fs::File;
use std::io;

use memmap2::Mmap;

use super::layout::{GAUGES, RECORD_KINDS, record};
use super::pending::write_failure;
use super::{Folder, Journal, npy, plot, table};
use crate::points::Points;
use crate::{Error, Precision, Problem, Samples};

/// Rows are written once they fill so much memory, which then serves again.
const PORTION_BYTES: usize = 1 << 18;

pub(crate) struct Records {
    folder: Folder,
    points: Points,
    gauges: Option<Journal>,
    /// Each gauge's name as its rows have it.
    labels: Vec<Vec<u8>>,
    /// For each set, rows of `f64`: a time, and a value for each receiver.
    receivers: Vec<Journal>,
}

fn label(name: &str) -> Vec<u8> {
    // A spreadsheet would take such a name for a formula.
    let mark = if name.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let mut label = table::line([format!("{mark}{name}").as_str()]);
    label.pop();
    label
}

impl Records {
    pub fn start(folder: &Folder, problem: &Problem) -> Result<Self, Error> {
        let points = problem.points.clone();
        let labels = points.gauges.iter().map(|(name, _)| label(name)).collect();
        let gauges = (!points.gauges.is_empty()).then(|| folder.journal(GAUGES)).transpose()?;
        let receivers = points.receivers.iter().map(|set| folder.journal(&record(&set.name, RECORD_KINDS[0])));
        Ok(Self { folder: folder.clone(), gauges, labels, receivers: receivers.collect::<Result<_, _>>()?, points })
    }

    pub fn add(&mut self, Samples { times, variables, gauges, receivers }: &Samples) -> Result<(), Error> {
        if let Some(journal) = &mut self.gauges {
            let header = ["gauge", "t"].into_iter().chain(variables.iter().map(String::as_str));
            let mut text = if journal.is_empty() { table::line(header) } else { Vec::new() };
            let (mut values, mut moment) = (gauges.iter(), Vec::new());
            for &time in times {
                moment.clear();
                table::push_number(&mut moment, time);
                for label in &self.labels {
                    text.extend_from_slice(label);
                    text.extend_from_slice(&moment);
                    values.by_ref().take(variables.len()).for_each(|&value| table::push_number(&mut text, value));
                    text.push(b'\n');
                }
                if text.len() > PORTION_BYTES {
                    journal.append(&text)?;
                    text.clear();
                }
            }
            journal.append(&text)?;
        }
        for ((journal, set), values) in self.receivers.iter_mut().zip(&self.points.receivers).zip(receivers) {
            let rows =
                times.iter().zip(values.chunks(set.at.len())).flat_map(|(time, row)| [time].into_iter().chain(row));
            journal.append(bytemuck::cast_slice(&rows.copied().collect::<Vec<f64>>()))?;
        }
        Ok(())
    }

    /// Writes each shot record as it stands: its array, its times and its picture.
    pub fn finish(&self, precision: Precision) -> Result<(), Error> {
        for (set, _) in self.points.receivers.iter().zip(&self.receivers).filter(|(_, journal)| !journal.is_empty()) {
            let ([journal, array, times, picture], count) =
                (RECORD_KINDS.map(|kind| record(&set.name, kind)), set.at.len());
            let path = self.folder.path().join(journal);
            // SAFETY: the folder's lock keeps other runs from the file, and this one has stopped writing to it.
            let bytes = File::open(&path).and_then(|file| unsafe { Mmap::map(&file) });
            let bytes = bytes.map_err(|cause| write_failure(&path, &cause))?;
            let rows: &[f64] = bytemuck::try_cast_slice(&bytes)
                .ok()
                .filter(|rows| rows.len().is_multiple_of(1 + count))
                .ok_or_else(|| write_failure(&path, &io::Error::other("another program has changed it")))?;
            let shape = [rows.len() / (1 + count), count].map(|size| size as u64);
            let values = || rows.chunks(1 + count).flat_map(|row| &row[1..]).copied();
            self.folder.write(&array, |file| match precision {
                Precision::F32 => npy::write_array(file, &shape, values().map(|value| value as f32)),
                Precision::F64 => npy::write_array(file, &shape, values()),
            })?;
            self.folder
                .write(&times, |file| npy::write_array(file, &shape[..1], rows.iter().copied().step_by(1 + count)))?;
            self.folder.write(&picture, |file| plot::write_record(file, &set.name, &set.variable, rows, count))?;
        }
        Ok(())
    }
}
