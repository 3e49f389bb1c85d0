//! Case files: a whole run, described in TOML. `docs/case-files.md` lists their keys.

mod boundary;
mod catalogue;
mod data;
mod document;
mod equations;
mod exact;
mod examples;
mod formulas;
mod item;
mod law;
mod origin;
mod overrides;
mod points;
mod refine;
mod schema;
mod settings;
mod vocabulary;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use patchflux_dsl::suggest;

pub use self::catalogue::{Catalogue, Constants, Mistake};
use self::equations::Draft;
pub use self::examples::{EXAMPLES, Example};
use self::formulas::{Group, Role};
use self::item::Item;
use self::origin::Origin;
use self::vocabulary::Vocabulary;
use crate::equations::UPLIFT;
use crate::output::Layout;
use crate::run::{Destination, Run, RunPlan, Summary};
use crate::{Boundary, Cell, Checkup, Convergence, Error, Exact, Method, Options, Problem};

/// The most bytes in a case file.
const MAX_FILE_BYTES: u64 = 16 << 20;

const TABLES: [&str; 15] = [
    "equations",
    "parameters",
    "define",
    "domain",
    "boundary",
    "coefficients",
    "initial",
    "scheme",
    "time",
    "refine",
    "exact",
    "output",
    "gauge",
    "source",
    "receivers",
];

/// A value, or a mistake at its place in the case.
type Checked<T> = Result<T, patchflux_dsl::Error>;

/// A case whose keys, values and formulas have been checked.
///
/// ```
/// let sod = patchflux::case::load("sod".as_ref(), &[])?;
/// assert_eq!((sod.name.as_str(), sod.plan.end), ("sod", Some(0.25)));
/// assert_eq!(sod.resolved["scheme"]["limiter"], "van-leer");
///
/// let mut simulation = sod.problem.on(patchflux::BackendKind::Reference).build()?;
/// assert_eq!(simulation.maximum("p")?, 1.0);
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone)]
pub struct Case {
    /// The example's name, or the file's without its extension.
    pub name: String,
    /// What is solved.
    pub problem: Problem,
    /// How far it runs, and what it writes.
    pub plan: RunPlan,
    /// The solution that `[exact]` gives.
    pub exact: Option<Exact>,
    /// The case's tables, with the overrides and the defaults filled in.
    pub resolved: serde_json::Value,
}

impl Case {
    /// The same as [`run`](crate::run::run), with the errors against [`Case::exact`] in the summary.
    ///
    /// ```
    /// use patchflux::run::Destination;
    /// use patchflux::{BackendKind, Options, case};
    ///
    /// let case = case::load("sod".as_ref(), &["time.end=0".into(), "exact.u=1".into()])?;
    /// let (options, folder) = (Options { backend: BackendKind::Reference, ..Options::default() }, tempfile::tempdir()?);
    /// assert_eq!(case.run(&options, &Destination::Folder(folder.path().into()))?.errors[0].1.max, 1.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run(&self, options: &Options, destination: &Destination) -> Result<Summary, Error> {
        Run::prepare(&self.problem, &self.plan, options, destination, Some(&self.resolved))?
            .execute(self.exact.as_ref())
    }

    /// The same as [`check`](crate::check), for the case's end and output. See [`Checkup`] for an example.
    pub fn check(&self, options: &Options) -> Result<Checkup, Error> {
        let options = self.plan.options(&self.problem, options)?;
        Layout::new(&self.plan.formats, &options.outputs)?.with_records(&self.problem)?;
        crate::check(&self.problem, self.plan.until(), &options)
    }

    /// The same as [`converge`](crate::converge), to the case's end. See [`Convergence`] for an example.
    pub fn converge(&self, cells: &[usize], options: &Options) -> Result<Convergence, Error> {
        let options = Options { outputs: self.compared_names().into(), ..options.clone() };
        crate::converge(&self.problem, self.plan.until(), self.exact.as_ref(), cells, &options)
    }

    /// The variables whose errors are measured.
    pub(crate) fn compared_names(&self) -> &[String] {
        self.exact.as_ref().map_or(&self.plan.variables, Exact::names)
    }
}

/// Reads a case file or, if there is no such file, the bundled example of that name.
///
/// Each override is a dotted key and a value, as in `domain.cells=[64,64]`.
///
/// ```
/// let coarse = patchflux::case::load("sod".as_ref(), &["domain.cells=[50]".into()])?;
/// assert_eq!(coarse.problem.mesh.cells(), [50]);
/// # Ok::<(), patchflux::Error>(())
/// ```
pub fn load(name_or_path: &OsStr, overrides: &[String]) -> Result<Case, Error> {
    Catalogue::default().load(name_or_path, overrides)
}

impl Catalogue {
    /// The same as [`load`], for cases that may name what this catalogue holds.
    pub fn load(&self, name_or_path: &OsStr, overrides: &[String]) -> Result<Case, Error> {
        let path = Path::new(name_or_path);
        let name = path.file_stem().unwrap_or(name_or_path).to_string_lossy();
        match EXAMPLES.iter().find(|example| name_or_path == example.name && !path.is_file()) {
            Some(example) => {
                self.read(&name, Origin::file(format!("example {}", example.name), example.text), overrides)
            }
            None => {
                let mut origin = Origin::file(path.display().to_string(), &read(path)?);
                origin.folder.extend(path.parent());
                self.read(&name, origin, overrides)
            }
        }
    }

    /// The case that `text` describes. Messages call it by `name`, and its paths start from the working directory.
    pub fn parse(&self, name: &str, text: &str, overrides: &[String]) -> Result<Case, Error> {
        self.read(name, Origin::file(name.into(), text), overrides)
    }

    fn read(&self, name: &str, origin: Origin, overrides: &[String]) -> Result<Case, Error> {
        let origin = Rc::new(origin);
        let case = document::parse(&origin).and_then(|mut root| {
            let unused = overrides::apply(&mut root, overrides)?;
            let case = interpret(name.into(), &root, self)?;
            let read = case.problem.method.coefficient_names();
            let misspelt = unused.into_iter().find(|(name, _)| !read.iter().any(|known| known == name));
            misspelt.map_or(Ok(case), |(_, error)| Err(error))
        });
        case.map_err(|error| Error::Input(format!("{error}{}", origin.excerpt(&error.place))))
    }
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

fn interpret(name: String, root: &Item, catalogue: &Catalogue) -> Checked<Case> {
    root.allow(&TABLES)?;
    let domain = root.require("domain")?;
    let time = root.require("time")?;

    let mut vocabulary = Vocabulary::read(root, settings::dimensions(domain)?)?;
    let draft = Draft::read(root.require("equations")?, catalogue, &mut vocabulary)?;
    vocabulary.fixed_step = settings::fixed_step(time, draft.has_speed())?;
    vocabulary.has_equal_steps = draft.is_wave();
    vocabulary.check_definitions()?;
    let mesh = settings::mesh(domain, &vocabulary)?;
    let equations = draft.finish(Arc::new(vocabulary))?;
    let vocabulary = &equations.vocabulary;

    let method = settings::method(root.get("scheme"), &equations.method, catalogue)?;
    let initial = match (root.get("initial"), root.get("exact")) {
        (None, Some(table)) => exact::whole_state(table, &equations, "a case without [initial]")?,
        // A source may stir up a medium at rest.
        (None, None) if root.get("source").is_some() && matches!(method, Method::Stencil(_)) => {
            let fields = method.evolved_names().len();
            Arc::new(move |_: &Cell| vec![0.0.into(); fields])
        }
        _ => equations.state(root.require("initial")?, Role::Initial)?,
    };
    let mut problem = Problem::new(mesh, method, initial);
    vocabulary.data.add_to(&mut problem);
    problem.sources.extend(equations.added_source("source")?);
    problem.stiff_sources.extend(equations.added_source("stiff_source")?);
    let (sides, mut catalogue) = (root.require("boundary")?, catalogue.clone());
    if let Some(table) = root.get("exact").filter(|_| sides.mentions("exact")) {
        let solution = exact::whole_state(table, &equations, "the boundary `exact`")?;
        catalogue = catalogue.boundary("exact", Boundary::Value(solution));
    }
    problem.boundaries = boundary::read(sides, &equations, &catalogue)?;
    let read = problem.method.coefficient_names();
    for (name, item) in root.entries_of("coefficients")? {
        // A misspelt bed would be a flat one.
        if !read.is_empty() && !read.contains(name) && !root.mentions(name) {
            let hint = suggest(name, read.iter().map(String::as_str));
            return Err(item.key_error(format!("neither the equations nor a formula read `{name}`; {hint}")));
        }
        let formula = Group::new(vocabulary, Role::Coefficient, &[], vec![item.formula()?])?;
        problem.coefficients.push((name.clone(), formula.into_formula()));
    }
    let uplift = problem.coefficients.iter().position(|(name, _)| name == UPLIFT);
    if let Some(place) = uplift.filter(|_| problem.method.water().is_some()) {
        let (_, rise) = problem.coefficients.remove(place);
        problem = problem.uplift(move |cell| rise(cell));
    }
    problem.step = settings::step_size(time, vocabulary)?;
    problem.places = root.places();
    if let (None, Some(table)) = (root.get("initial"), root.get("exact")) {
        let places = table.places().into_iter();
        problem.places.extend(places.map(|(key, place)| (key.replacen("exact", "initial", 1), place)));
    }

    let plan = settings::plan(root, &mut problem, &equations)?;
    let mut problem = points::read(root, &equations, problem)?;
    if let Some(table) = root.get("refine") {
        problem = refine::read(table, &equations, problem)?;
    }
    let exact = root.get("exact").map(|table| exact::read(table, &equations, &mut problem)).transpose()?;
    let mut resolved = settings::resolved(root, &problem, &plan);
    vocabulary.data.record(&mut resolved);
    Ok(Case { name, problem, plan, exact, resolved })
}
