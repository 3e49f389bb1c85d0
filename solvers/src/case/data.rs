//! `{ file = "PATH", scale = 1.0 }`: a field in `[coefficients]` and `[initial]`, and a series elsewhere.

use std::path::Path;

use patchflux_dsl::Expr;

use super::Checked;
use super::formulas::Role;
use super::item::{Item, Value};
use super::vocabulary::Vocabulary;
use crate::data::{Raster, Series};
use crate::{Cell, Problem};

type Read = fn(&Cell, &str) -> Expr;

/// All the data that a case names. Each is called by its item's [`Item::data_name`].
#[derive(Default)]
pub struct Data {
    rasters: Vec<(String, Raster)>,
    series: Vec<(String, Series)>,
    /// Each file's path as it is written, and its content's hash.
    hashes: serde_json::Map<String, serde_json::Value>,
}

impl Item {
    /// If this stands for data, the name by which its formula reads that. No user can spell it.
    pub fn data_name(&self) -> Option<String> {
        let is_data = match self.key.split('.').collect::<Vec<_>>()[..] {
            // These tables' keys are the user's names, and one may be `file`.
            [_] | ["equations", "update" | "staggered"] | ["boundary", _, "value" | "mirror"] => false,
            _ if self.takes_field() => self.list().iter().any(|entry| matches!(entry.value, Value::Table(_))),
            _ => self.get("file").is_some(),
        };
        // The entries of a list share their key.
        is_data.then(|| if self.takes_field() { self.key.clone() } else { format!("{}@{}", self.key, self.span.start) })
    }

    fn takes_field(&self) -> bool {
        self.key.starts_with("coefficients.") || self.key.starts_with("initial.")
    }
}

impl Data {
    /// Reads every file that the case names. Scales may use the `vocabulary`'s parameters.
    pub fn read(root: &Item, vocabulary: &Vocabulary) -> Checked<Self> {
        let mut data = Self::default();
        data.gather(root, &root.origin.folder, vocabulary).map(|()| data)
    }

    fn gather(&mut self, item: &Item, folder: &Path, vocabulary: &Vocabulary) -> Checked<()> {
        let Some(name) = item.data_name() else {
            return match &item.value {
                Value::List(list) => list.iter().try_for_each(|item| self.gather(item, folder, vocabulary)),
                Value::Table(entries) => entries.iter().try_for_each(|(_, item)| self.gather(item, folder, vocabulary)),
                _ => Ok(()),
            };
        };
        if item.key.starts_with("exact.") {
            return Err(item.error("[exact] takes formulas; put the data in [coefficients], and name that here"));
        }
        let (mut merged, mut outside): (Option<Raster>, _) = (None, None);
        for entry in item.list() {
            entry.allow(if item.takes_field() { &["file", "scale", "outside"] } else { &["file", "scale"] })?;
            if let Some(value) = entry.get("outside")
                && outside.replace(vocabulary.number(value)?).is_some()
            {
                return Err(value.key_error("a field has one value `outside` all its files; give it once"));
            }
            let scale = entry.get("scale").map_or(Ok(1.0), |scale| vocabulary.number(scale))?;
            let files = entry.require("file")?;
            if files.list().is_empty() || files.list().len() > 1 && !item.takes_field() {
                return Err(files.mismatch("a path in quotes"));
            }
            for file in files.list() {
                let (written, refuse) = (file.text()?, |error: crate::Error| file.error(error.to_string()));
                if item.takes_field() {
                    let raster = Raster::read(folder.join(written)).map_err(refuse)?.scaled(scale);
                    self.hashes.extend(raster.hashes().map(|hash| (written.into(), hash.into())));
                    merged = merged.into_iter().chain([raster]).reduce(Raster::merged);
                } else {
                    let series = Series::read(folder.join(written)).map_err(refuse)?.scaled(scale);
                    self.hashes.insert(written.into(), series.hash().into());
                    self.series.push((name.clone(), series));
                }
            }
        }
        self.rasters.extend(merged.map(|raster| (name, outside.into_iter().fold(raster, Raster::outside))));
        Ok(())
    }

    /// The first role that may use the data called `name`, and how a cell reads it.
    pub fn look_up(&self, name: &str) -> Option<(Role, Read)> {
        if self.rasters.iter().any(|(known, _)| known == name) {
            return Some((Role::Coefficient, |cell, name| cell.raster(name)));
        }
        self.series.iter().any(|(known, _)| known == name).then_some((Role::Initial, |cell, name| cell.series(name)))
    }

    pub fn add_to(&self, problem: &mut Problem) {
        (problem.rasters, problem.series) = (self.rasters.clone(), self.series.clone());
    }

    /// Adds the hashes to a resolved case, so that a later run can tell that a file has changed.
    pub fn record(&self, resolved: &mut serde_json::Value) {
        if !self.hashes.is_empty() {
            resolved["data"] = self.hashes.clone().into();
        }
    }
}
