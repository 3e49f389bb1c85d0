//! The rows of `rows.toml`, whose head explains their keys.

use std::path::{Path, PathBuf};

use patchflux::{BackendKind, Options, Precision};
use serde::Deserialize;
use toml::{Table, Value};

use crate::Result;
use crate::data::Data;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    pub name: String,
    pub case: Option<String>,
    pub with: String,
    pub size: usize,
    pub tenfold: Option<usize>,
    pub data: Option<Data>,
    pub command: Option<String>,
    pub calls: Option<String>,
    pub backend: Option<String>,
    pub precision: Option<String>,
    pub threads: Option<usize>,
    pub cold: bool,
}

#[derive(Deserialize)]
struct Listing {
    cases: Table,
    yardstick: Row,
    rows: Vec<Row>,
}

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/everything")
}

fn listing() -> Result<Listing> {
    Ok(toml::from_str(&std::fs::read_to_string(folder().join("rows.toml"))?)?)
}

pub fn all() -> Result<Vec<Row>> {
    Ok(listing()?.rows)
}

pub fn yardstick() -> Result<Row> {
    Ok(listing()?.yardstick)
}

impl Row {
    pub fn command(&self) -> Vec<&str> {
        self.command.as_deref().unwrap_or("run").split(' ').collect()
    }

    pub fn options(&self) -> Result<Options> {
        let name = self.backend.as_deref().unwrap_or("cpu");
        let (_, backend) = BackendKind::ALL.into_iter().find(|(own, _)| *own == name).ok_or("no such backend")?;
        let precision = if self.precision.as_deref() == Some("f32") { Precision::F32 } else { Precision::F64 };
        Ok(Options { backend, precision, threads: Some(self.threads.unwrap_or(1)), ..Options::default() })
    }

    /// [`Row::options`] for the command line.
    pub fn flags(&self) -> Vec<String> {
        let threads = Some(self.threads.unwrap_or(1).to_string());
        let flags = [("backend", &self.backend), ("precision", &self.precision), ("threads", &threads)];
        flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?))).collect()
    }

    /// The text of its case at a `size`, if it has a case.
    pub fn case(&self, size: usize) -> Result<Option<String>> {
        let Some(name) = &self.case else { return Ok(None) };
        let path = listing()?.cases.get(name).and_then(Value::as_str).map(|path| folder().join(path));
        let mut case: Table = std::fs::read_to_string(path.ok_or("no such case")?)?.parse()?;
        for dropped in ["output", "gauge", "scheme"] {
            case.remove(dropped);
        }
        case.insert("output".into(), "formats = []".parse::<Table>()?.into());
        for (key, value) in expand(&self.with, size).parse::<Table>()? {
            match (case.get_mut(&key), value) {
                (Some(Value::Table(old)), Value::Table(new)) if key != "time" && key != "boundary" => old.extend(new),
                (_, new) => drop(case.insert(key, new)),
            }
        }
        Ok(Some(toml::to_string(&case)?))
    }
}

/// Puts in the `size`, and repeats what lies between `<<` and `>>`.
fn expand(text: &str, size: usize) -> String {
    let Some((before, rest)) = text.split_once("<<") else { return text.replace("{n}", &size.to_string()) };
    let (repeated, after) = rest.split_once(">>").unwrap_or((rest, ""));
    let turn = |i: usize| repeated.replace("{i}", &i.to_string()).replace("{j}", &((i + 1) % size).to_string());
    expand(&format!("{before}{}{after}", (0..size).map(turn).collect::<String>()), size)
}
