//! Case files: a whole run, described in TOML. `docs/case-files.md` lists their keys.

mod boundary;
mod document;
mod equations;
mod examples;
mod formulas;
mod item;
mod law;
mod origin;
mod overrides;
mod settings;
mod vocabulary;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use patchflux_dsl::suggest;

use self::equations::Equations;
pub use self::examples::{EXAMPLES, Example};
use self::formulas::{Group, Role};
use self::item::Item;
use self::origin::Origin;
use self::vocabulary::Vocabulary;
use crate::run::RunPlan;
use crate::{Error, Problem};

/// The most bytes in a case file.
const MAX_FILE_BYTES: u64 = 16 << 20;

const TABLES: [&str; 10] =
    ["equations", "parameters", "define", "domain", "boundary", "coefficients", "initial", "scheme", "time", "output"];

/// A value, or a mistake at its place in the case.
type Checked<T> = Result<T, patchflux_dsl::Error>;

/// A case whose keys, values and formulas have been checked.
#[derive(Clone)]
pub struct Case {
    /// The example's name, or the file's without its extension.
    pub name: String,
    /// What is solved.
    pub problem: Problem,
    /// How far it runs, and what it writes.
    pub plan: RunPlan,
    /// The case's tables, with the overrides and the defaults filled in.
    pub resolved: serde_json::Value,
}

/// Reads a case file or, if there is no such file, the bundled example of that name.
///
/// Each override is a dotted key and a value, as in `domain.cells=[64,64]`.
pub fn load(name_or_path: &OsStr, overrides: &[String]) -> Result<Case, Error> {
    let path = Path::new(name_or_path);
    let example = EXAMPLES.iter().find(|example| name_or_path == example.name && !path.is_file());
    let origin = Rc::new(match example {
        Some(example) => Origin::file(format!("example {}", example.name), example.text),
        None => Origin::file(path.display().to_string(), &read(path)?),
    });
    let name = path.file_stem().unwrap_or(name_or_path).to_string_lossy().into_owned();
    let case = document::parse(&origin).and_then(|mut root| {
        overrides::apply(&mut root, overrides)?;
        interpret(name, &root)
    });
    case.map_err(|error| Error::Input(format!("{error}{}", origin.excerpt(&error.place))))
}

fn read(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let cause = match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            format!("a case file holds at most {} MiB", MAX_FILE_BYTES >> 20)
        }
        Ok(_) => match String::from_utf8(bytes) {
            Ok(text) => return Ok(text),
            Err(_) => "the file is not UTF-8 text, which TOML requires; save it as UTF-8".into(),
        },
        Err(error) if error.kind() == ErrorKind::NotFound && path.extension().is_none() => {
            let hint = suggest(&path.to_string_lossy(), EXAMPLES.iter().map(|example| example.name));
            format!("there is no such file or bundled example; {hint}")
        }
        Err(error) => format!("cannot read the case file: {error}"),
    };
    Err(Error::Input(format!("{}: {cause}", path.display())))
}

fn interpret(name: String, root: &Item) -> Checked<Case> {
    root.allow(&TABLES, &["refine", "exact", "gauge"])?;
    let domain = root.require("domain")?;
    let time = root.require("time")?;

    let mut vocabulary = Vocabulary::read(root, settings::dimensions(domain)?)?;
    let equations = Equations::read(root.require("equations")?, &mut vocabulary)?;
    vocabulary.fixed_step = settings::fixed_step(time, &equations)?;
    vocabulary.check_definitions()?;
    let vocabulary = Arc::new(vocabulary);

    let mesh = settings::mesh(domain, &vocabulary)?;
    let method = equations.method(root.get("scheme"), &vocabulary)?;
    let initial = equations.state(root.require("initial")?, Role::Initial, &vocabulary)?;
    let mut problem = Problem::new(mesh, method, initial);
    problem.boundaries = boundary::read(root.require("boundary")?, &equations, &vocabulary)?;
    for (name, item) in root.entries_of("coefficients")? {
        let formula = Group::new(&vocabulary, Role::Coefficient, vec![item.formula()?])?;
        problem.coefficients.push((name.clone(), formula.into_formula()));
    }
    problem.step = settings::step_size(time, &vocabulary)?;
    problem.places = root.places();

    let plan = settings::plan(root, &problem, &vocabulary)?;
    let resolved = settings::resolved(root, &problem, &plan);
    Ok(Case { name, problem, plan, resolved })
}
