//! Graphs as JSON, and the checks that make one from a file safe to work on.

use patchflux_dsl::MAX_DIMENSIONS;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Atom, Control, Index, Sdfg};
use crate::Error;

const FORMAT: &str = "patchflux-sdfg";
/// Raised whenever an older file would be misread.
const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct File<Graphs> {
    format: String,
    version: u32,
    graphs: Graphs,
}

/// Some graphs, with the format's name and version.
pub fn to_json(graphs: &[Sdfg]) -> String {
    serde_json::to_string(&File { format: FORMAT.into(), version: VERSION, graphs }).expect("a graph has no odd keys")
}

/// The graphs that [`to_json`] has written, each verified.
pub fn from_json(text: &str) -> Result<Vec<Sdfg>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let malformed = |error| Error::Invalid(format!("this is no file of graphs: {error}"));
    // The version comes first, since another one's graphs may not read at all.
    let File::<serde::de::IgnoredAny> { format, version, .. } = serde_json::from_str(text).map_err(malformed)?;
    if (format.as_str(), version) != (FORMAT, VERSION) {
        let message =
            format!("this is `{format}` in version {version}, but only `{FORMAT}` in version {VERSION} is read");
        return Err(Error::Invalid(message));
    }
    let File::<Vec<Sdfg>> { graphs, .. } = serde_json::from_str(text).map_err(malformed)?;
    for graph in &graphs {
        let flaw = declaration_flaw(graph).or_else(|| flaw_in(&graph.body, graph));
        flaw.map_or_else(|| graph.verify(), |flaw| Err(Error::Invalid(format!("graph `{}`: {flaw}", graph.name))))?;
    }
    Ok(graphs)
}

/// What no constructor lets through, so that the verifier need not look.
fn declaration_flaw(graph: &Sdfg) -> Option<String> {
    let shape = graph.shape;
    if !(1..=MAX_DIMENSIONS).contains(&shape.dimensions) || shape.largest.iter().any(|&cells| cells < 1) {
        return Some(format!("no box has the shape {shape:?}"));
    }
    let mut arrays = graph.globals.iter().filter_map(|global| Some((global, global.layout()?)));
    let (global, _) = arrays.find(|(global, layout)| layout.ty() != global.ty || !layout.is_sound())?;
    Some(format!("`{}` does not fit its storage", global.name))
}

fn flaw_in(body: &[Control], graph: &Sdfg) -> Option<String> {
    body.iter().find_map(|control| match control {
        Control::Boxes(boxes) if boxes.locals.iter().any(|local| local.axes >> graph.shape.dimensions != 0) => {
            Some("a transient has an axis that the boxes lack".into())
        }
        Control::Closure(closure) if closure.captures.iter().any(|capture| capture.global >= graph.globals.len()) => {
            Some("a closure captures what is not declared".into())
        }
        _ if control.maps().iter().any(|map| map.block.nodes.len() != map.block.sources.len()) => {
            Some("a block does not have one source for each node".into())
        }
        _ => control.bodies().into_iter().find_map(|inner| flaw_in(inner, graph)),
    })
}

/// An [`Index`] as a file has it, in any order.
#[derive(Deserialize)]
pub(super) struct Sum {
    constant: i64,
    terms: Vec<(Atom, i64)>,
}

impl TryFrom<Sum> for Index {
    type Error = String;

    fn try_from(Sum { constant, terms }: Sum) -> Result<Self, String> {
        let numbers = terms.iter().map(|(_, weight)| *weight).chain([constant]);
        match numbers.into_iter().find(|number| number.unsigned_abs() > 1 << 30) {
            Some(number) => Err(format!("{number} is too large for a subscript")),
            None => Ok(terms.into_iter().fold(constant.into(), |sum, (atom, weight)| sum + Self::from(atom) * weight)),
        }
    }
}

/// Reads an axis's number.
pub(super) fn axis<'de, D: Deserializer<'de>>(reader: D) -> Result<usize, D::Error> {
    let axis = usize::deserialize(reader)?;
    if axis < MAX_DIMENSIONS { Ok(axis) } else { Err(D::Error::custom(format!("there is no axis {axis}"))) }
}
