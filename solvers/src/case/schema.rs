//! A JSON Schema of case files, by which editors complete keys and mark mistakes. A test holds it to the reader.

use patchflux_dsl::AXIS_NAMES;
use serde_json::{Map, Value, json};

use super::Catalogue;
use super::boundary::KEYS_BY_AXIS;
use super::settings::{COORDINATES, FORMATS};
use crate::schemes::{Flux, Integrator, Limiter, Reconstruction};

/// A key, what it means, and the schema of its value.
type Key<'a> = (&'a str, &'a str, Value);

fn table<'a>(keys: impl IntoIterator<Item = Key<'a>>, required: &[&str]) -> Value {
    let described = |(name, meaning, mut value): Key| {
        value["description"] = meaning.into();
        (name.to_owned(), value)
    };
    let properties: Map<String, Value> = keys.into_iter().map(described).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// A table whose keys are the user's names.
fn named(value: Value) -> Value {
    json!({ "type": "object", "additionalProperties": value })
}

fn either<const N: usize>(values: [Value; N]) -> Value {
    json!({ "anyOf": &values[..] })
}

/// A list of one may be written without brackets.
fn list(entry: Value) -> Value {
    either([json!({ "type": "array", "items": entry }), entry])
}

/// Editors offer the names as they are, and accept them in either letter case.
fn choice<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    let names: Vec<&str> = names.into_iter().collect();
    let letter = |own: char| match own {
        _ if own.is_ascii_alphabetic() => format!("[{}{}]", own.to_ascii_lowercase(), own.to_ascii_uppercase()),
        _ if "^$\\.*+?()[]{}|".contains(own) => format!("\\{own}"),
        _ => own.into(),
    };
    let words: Vec<String> = names.iter().map(|name| name.chars().map(letter).collect()).collect();
    either([
        json!({ "enum": names }),
        json!({ "type": "string", "pattern": format!("^\\s*({})\\s*$", words.join("|")) }),
    ])
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn flag() -> Value {
    json!({ "type": "boolean" })
}

/// Any number may be a formula too.
fn formula() -> Value {
    json!({ "type": ["number", "string"] })
}

fn defined(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

/// A formula, or a series in its place.
fn signal() -> Value {
    either([formula(), defined("series")])
}

impl Catalogue {
    /// The JSON Schema (draft 7) of the case files that this catalogue reads. It knows keys, types and choices, but not
    /// what formulas may say, nor which variables some equations have.
    ///
    /// ```
    /// let schema = patchflux::case::Catalogue::default().schema();
    /// assert!(schema["properties"]["time"]["properties"]["cfl"].is_object());
    /// ```
    pub fn schema(&self) -> Value {
        let (field, boundary) = (either([formula(), list(defined("field"))]), defined("boundary"));
        let sides = ["all"].iter().chain(KEYS_BY_AXIS.as_flattened());
        let sides =
            sides.map(|&side| (side, "The ghost cells there, unless a narrower key is given", boundary.clone()));
        let mut exact = named(formula());
        exact["properties"]["manufactured"] = flag();
        let tables = [
            ("equations", "What is solved", self.equations_schema()),
            ("parameters", "Numbers for every formula. Changing one compiles nothing", named(formula())),
            ("define", "Named formulas, in any order", named(signal())),
            ("domain", "The box and its cells", domain()),
            ("boundary", "What lies beyond each side", table(sides, &[])),
            ("coefficients", "Fields that do not evolve", named(field.clone())),
            ("initial", "Each variable at the start", named(field)),
            ("scheme", "The finite-volume scheme", self.scheme_schema()),
            ("time", "The end and the step size", time()),
            ("refine", "Finer levels of the mesh", refine()),
            ("exact", "The solution to compare with", exact),
            ("output", "What is written, and when", output()),
            ("gauge", "A point whose values are written at every step", list(gauge())),
            ("source", "A point source", list(source())),
            ("receivers", "A line of points that record one variable", list(receivers())),
        ];
        let required = ["equations", "domain", "boundary", "time"];
        let mut schema = table(tables, &required);
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        schema["title"] = "A patchflux case".into();
        let file = [("file", "A path, from the case file", list(text())), ("scale", "A factor", formula())];
        let outside = ("outside", "The value beyond all the files", formula());
        schema["definitions"] = json!({
            "series": table(file.clone(), &["file"]),
            "field": table(file.into_iter().chain([outside]), &["file"]),
            "boundary": self.boundary_schema(),
        });
        schema
    }

    fn equations_schema(&self) -> Value {
        let per_axis = || table(AXIS_NAMES.map(|axis| (axis, "Along this axis", list(signal()))), &["x"]);
        let key = |name: &'_ str| match name {
            "variables" => ("The names of the conserved variables", list(text())),
            "primitives" => ("The names of the variables that are reconstructed", list(text())),
            "tracers" => ("The names of concentrations that go with the first variable", list(text())),
            "vectors" => ("The variables that form vectors, x first", list(list(text()))),
            "admissible" => ("Conditions that every state must meet", list(text())),
            "update" => ("Each field's next value", named(signal())),
            "staggered" => ("For a field, the axes on whose lower faces it lies", named(list(choice(AXIS_NAMES)))),
            "order" => ("The even order of the finite differences", formula()),
            "speed" => ("A bound on every wave's speed, or the slowest and the fastest", per_axis()),
            "flux" | "nonconservative" | "viscous_flux" => ("For each axis, a formula for each variable", per_axis()),
            "source" | "stiff_source" | "hoop_stress" | "to_primitive" | "to_conserved" => {
                ("A formula for each variable", list(signal()))
            }
            _ => ("A constant of these equations", list(signal())),
        };
        let system = |(name, keys): (&str, Vec<&str>)| {
            // A catalogue's own keys are numbers, whatever they are called.
            let is_own = |key: &str| {
                self.equations.iter().any(|(own, (keys, _))| own == name && keys.iter().any(|own| own == key))
            };
            let keys = keys.into_iter().map(|name| (name, key(if is_own(name) { "" } else { name })));
            let keys = keys.map(|(name, (meaning, value))| (name, meaning, value));
            table([("name", "The equations", choice([name]))].into_iter().chain(keys), &["name"])
        };
        json!({ "anyOf": super::equations::keys(self).map(system).collect::<Value>() })
    }

    fn scheme_schema(&self) -> Value {
        let reconstructions = choice(Reconstruction::ALL.iter().map(Reconstruction::name));
        let keys = [
            ("reconstruction", "The shape within a cell", reconstructions),
            ("limiter", "What limits linear slopes", choice(self.limiters.iter().map(Limiter::name))),
            ("flux", "The Riemann solver; by default the sharpest", choice(self.fluxes.iter().map(Flux::name))),
            ("integrator", "The stages of a step", choice(self.integrators.iter().map(Integrator::name))),
            ("fallback", "Whether a cell that would become inadmissible drops to first order", flag()),
            (
                "mixing",
                "Whether a gas mixes along the front of a strong shock; by default unless the flux is `rusanov` or `hll`",
                flag(),
            ),
        ];
        table(keys, &[])
    }

    fn boundary_schema(&self) -> Value {
        let names =
            self.boundaries.iter().map(|(name, _)| name.as_str()).chain(["no-slip", "free", "absorbing", "exact"]);
        let wave = [("eta", "The wave's surface", signal()), ("level", "The still surface", formula())];
        let keys = [
            ("value", "The variables in the ghost cells", named(signal())),
            ("mirror", "The variables as formulas of those at the mirrored place", named(signal())),
            ("absorbing", "The cells in an absorbing layer", formula()),
            ("incoming", "For shallow water, a wave that comes in", table(wave, &["eta"])),
        ];
        either([choice(names), table(keys, &[])])
    }
}

fn domain() -> Value {
    let keys = [
        ("lower", "The lower corner, x first", list(formula())),
        ("upper", "The upper corner", list(formula())),
        ("cells", "The cells along each of 1 to 3 axes", list(formula())),
        ("patch", "The cells in a patch", list(formula())),
        ("coordinates", "What the axes stand for", choice(COORDINATES.map(|(name, _)| name))),
        ("radius", "With lonlat, the globe's radius", formula()),
        ("rotation", "With lonlat, the globe's angular speed", formula()),
    ];
    table(keys, &["lower", "upper", "cells"])
}

fn time() -> Value {
    let keys = [
        ("end", "The time at which the run stops", formula()),
        ("steps", "The steps after which it does", formula()),
        ("cfl", "The Courant number", formula()),
        ("dt", "A fixed step, in place of cfl", formula()),
    ];
    table(keys, &[])
}

fn refine() -> Value {
    let region = [
        ("lower", "Its lower corner", list(formula())),
        ("upper", "Its upper corner", list(formula())),
        ("level", "The least level there; by default the finest", formula()),
        ("start", "The time from which it holds", formula()),
        ("end", "The time until which it does", formula()),
    ];
    let keys = [
        ("levels", "The levels above the base grid, each twice as fine", formula()),
        ("where", "The condition for refining a cell", text()),
        ("subcycle", "Whether finer levels take shorter steps", flag()),
        ("reflux", "Whether coarse cells take their finer neighbours' fluxes", flag()),
        ("memory", "The GB that one rank's patches may take", formula()),
        ("region", "A box that is refined whatever the solution does", list(table(region, &["lower", "upper"]))),
    ];
    table(keys, &["levels"])
}

fn output() -> Value {
    let keys = [
        ("every", "The time between frames", formula()),
        ("times", "The times of frames, in place of every", list(formula())),
        ("formats", "The kinds of file", list(choice(FORMATS.map(|(name, _)| name)))),
        ("variables", "The variables that are written", list(text())),
        ("maximum", "The variables whose running maximum is written too", list(text())),
        ("arrival", "Conditions whose first time is written", named(text())),
        ("checkpoint", "The steps between checkpoints", formula()),
        ("totals", "The steps between the rows of totals.csv", formula()),
    ];
    table(keys, &[])
}

fn gauge() -> Value {
    table([("name", "Its name in gauges.csv", text()), ("at", "Its position", list(formula()))], &["name", "at"])
}

fn variable() -> Key<'static> {
    ("variable", "An evolved variable; by default the first", text())
}

fn source() -> Value {
    let ricker = [
        ("ricker", "The peak frequency", formula()),
        ("delay", "The time of the peak; by default 1.5 periods", formula()),
        ("scale", "A factor", formula()),
    ];
    let wavelet = either([table(ricker, &["ricker"]), signal()]);
    table(
        [("at", "Its position", list(formula())), ("wavelet", "Its course in time", wavelet), variable()],
        &["at", "wavelet"],
    )
}

fn receivers() -> Value {
    let keys = [
        ("name", "The record's name", text()),
        ("from", "The first one's position", list(formula())),
        ("to", "The last one's", list(formula())),
        ("count", "How many there are", formula()),
        variable(),
    ];
    table(keys, &["from", "to", "count"])
}
