//! The JSON Schema says what the reader does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use patchflux::case::{self, Catalogue};
use serde_json::Value;

use crate::{Desk, finish};

/// Too far from any name to be taken for a slip, so that the reader lists its choices.
const ODD: &str = "zzzzzzzzzzzz";

/// The keys of each closed table and the names of each choice, by their place without `anyOf`, `items` and the like.
fn gather(schema: &Value, place: &str, found: &mut BTreeMap<String, BTreeSet<String>>) {
    let own = schema["properties"]["name"]["anyOf"][0]["enum"][0].as_str();
    let place = own.map_or(place.into(), |name| format!("{place}({name})"));
    if let (Some(keys), true) = (schema["properties"].as_object(), schema["additionalProperties"] == false) {
        found.entry(format!("{place}.")).or_default().extend(keys.keys().cloned());
    }
    if let Some(names) = schema["enum"].as_array().filter(|names| names.len() > 1) {
        found.insert(format!("{place}="), names.iter().map(|name| name.as_str().unwrap().into()).collect());
    }
    for (name, inner) in ["properties", "definitions"].iter().filter_map(|key| schema[key].as_object()).flatten() {
        gather(inner, format!("{place}.{name}").trim_start_matches('.'), found);
    }
    schema["anyOf"].as_array().into_iter().flatten().for_each(|inner| gather(inner, &place, found));
}

/// What the reader offers in an example that has `settings`, where `?` is an unknown word.
fn offered(example: &str, settings: &[&str]) -> BTreeSet<String> {
    let settings: Vec<String> = settings.iter().map(|setting| setting.replace('?', ODD)).collect();
    let message = case::load(example.as_ref(), &settings).err().expect("an odd word is refused").to_string();
    let (_, choices) = message.split_once("the choices are").unwrap_or_else(|| panic!("{settings:?}: {message}"));
    choices.split([';', '\n']).next().unwrap().split('`').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn the_schema_has_the_keys_and_choices_that_the_reader_offers() {
    let mut found = BTreeMap::new();
    gather(&Catalogue::default().schema(), "", &mut found);
    let systems =
        found.keys().filter_map(|place| Some(place.strip_prefix("equations(")?.strip_suffix(").")?.to_owned()));
    assert_eq!(systems.collect::<BTreeSet<_>>(), offered("sod", &["equations.name=?"]));

    for (place, listed) in found {
        let in_3d = |settings: &[&str]| offered("blast3d", settings);
        let expected = match place.as_str() {
            "." => in_3d(&["?.a=1"]),
            "boundary=" => &offered("elastic-layers", &["boundary.all=?"]) | &["exact".into()].into(),
            "field." => in_3d(&["initial.rho={ ? = 1 }"]),
            "series." => in_3d(&["define.a={ file = 'a', ? = 1 }"]),
            "boundary." => &in_3d(&["boundary.?=1"]) | &in_3d(&["boundary.all={ ? = 1 }"]),
            "boundary.incoming." => in_3d(&["boundary.all={ incoming = { ? = 1 } }"]),
            "refine.region." => in_3d(&["refine={ levels = 1, region = { ? = 1 } }"]),
            "source.wavelet." => in_3d(&["source={ at = [0.1, 0.1, 0.1], wavelet = { ? = 1 } }"]),
            _ if let Some((name, key)) = place.strip_prefix("equations(").and_then(|rest| rest.split_once(").")) => {
                let law = "variables = ['q'], flux = { x = 0, y = 0, z = 0 }, speed = { x = 0, y = 0, z = 0 }";
                match key {
                    "" => in_3d(&[&format!("equations={{ name = '{name}', ? = 1 }}")]),
                    _ => in_3d(&[&format!("equations={{ name = '{name}', {law} }}"), &format!("equations.{key}?=1")]),
                }
            }
            _ if place.ends_with('=') => in_3d(&[&format!("{place}?")]),
            _ => in_3d(&[&format!("{place}?=1")]),
        };
        assert_eq!(listed, expected, "`{place}` in solvers/src/case/schema.rs");
    }
}

#[test]
#[ignore = "needs python3 with jsonschema"]
fn a_validator_accepts_every_case_here_and_finds_slips() {
    let desk = Desk::with("");
    fs::write(desk.path("schema.json"), finish(&mut desk.command("schema"), 0).stdout).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command_line/validate_cases.py");
    finish(Command::new("python3").arg(script).arg(desk.path("schema.json")), 0);
}
