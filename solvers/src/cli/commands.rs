//! What each command does.

use std::cell::OnceCell;
use std::fmt::Display;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use patchflux_sdfg::cache::{Cache, Usage};
use serde_json::{Value, json};

use super::arguments::{
    Arguments, CaseArguments, Command, ConvergeArguments, EmitArguments, RunArguments, RunnerArguments,
};
use super::{SMALLER_STEP, help, note, signals};
use crate::case::{Case, Catalogue, EXAMPLES};
use crate::digits::brief;
use crate::output::Layout;
use crate::run::{Destination, Frame, Run};
use crate::{BackendKind, Emission, Error, Form, Options, Ranks};

/// A command's result, for people and for programs.
pub(super) struct Reply {
    pub text: String,
    pub json: Value,
}

impl Reply {
    fn of_text(text: String) -> Self {
        Self { json: json!({ "text": text }), text }
    }
}

/// Only `run` has work for any rank but the first. It names its `folder` once it has one.
pub(super) fn execute(
    command: Command,
    catalogue: &Catalogue,
    ranks: &Ranks,
    started: Instant,
    folder: &OnceCell<String>,
) -> Result<Option<Reply>, Error> {
    Ok(Some(match command {
        Command::Run(arguments) => run(ranks, arguments, catalogue, started, folder)?,
        _ if !ranks.is_first() => return Ok(None),
        Command::Check(case) => check(case, catalogue)?,
        Command::Converge(arguments) => converge(arguments, catalogue)?,
        Command::Examples { name } => examples(name.as_deref()),
        Command::Emit(arguments) => emit(arguments, catalogue)?,
        Command::Explain(case) => explain(case, catalogue)?,
        Command::Devices => devices(),
        Command::New { name } => new(&name)?,
        Command::Schema => Reply { text: format!("{:#}", catalogue.schema()), json: catalogue.schema() },
        Command::Completions { shell } => Reply::of_text(help::completions(shell, Arguments::command_line())),
        Command::Cache { clear } => cache(clear)?,
        Command::Mlir(arguments) => super::mlir::run(arguments)?,
    }))
}

impl RunnerArguments {
    fn options(&self) -> Options {
        let (device, threads) = (self.device.clone(), self.threads.map(NonZeroUsize::get));
        Options { backend: self.backend.unwrap_or(BackendKind::Cpu), device, threads, ..Options::default() }
    }

    /// The same, in the interpreter if no backend was chosen and there is no compiler.
    pub fn options_to_run(&self) -> Options {
        let mut options = self.options();
        if self.backend.is_none()
            && let Err(missing @ Error::Unavailable(_)) = BackendKind::Cpu.devices()
        {
            note(format_args!("warning: using the slow interpreter: {missing}"));
            options.backend = BackendKind::Reference;
        }
        options
    }
}

fn options(arguments: &CaseArguments) -> Options {
    Options { precision: arguments.precision, ..arguments.runner.options() }
}

fn load(arguments: CaseArguments, catalogue: &Catalogue) -> Result<(Case, Options), Error> {
    Ok((catalogue.load(&arguments.case, &arguments.set)?, options(&arguments)))
}

fn load_to_run(arguments: CaseArguments, catalogue: &Catalogue) -> Result<(Case, Options), Error> {
    let case = catalogue.load(&arguments.case, &arguments.set)?;
    Ok((case, Options { precision: arguments.precision, ..arguments.runner.options_to_run() }))
}

fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
}

fn run(
    ranks: &Ranks,
    arguments: RunArguments,
    catalogue: &Catalogue,
    started: Instant,
    folder: &OnceCell<String>,
) -> Result<Reply, Error> {
    signals::survive_file_limit()?;
    let (mut case, options) = ranks.agree(load_to_run(arguments.case, catalogue))?;
    case.plan.wall_time = arguments.wall_time.map(|limit| limit.saturating_sub(started.elapsed()));
    case.plan.checkpoint_interval = arguments.checkpoint_every;
    let options = Options { is_unchecked: arguments.unchecked, ranks: ranks.clone(), ..options };
    let destination = match arguments.folder.destination(&case.name) {
        Destination::Folder(path) if arguments.resume => Destination::Resume(path),
        destination => destination,
    };
    let mut run = Run::prepare(&case.problem, &case.plan, &options, &destination, Some(&case.resolved))?;
    // Until here a signal ends the process, and nothing is lost.
    signals::stop_on_signals(&case.plan.stop)?;
    run.report_warnings_to(warn);
    if let Some(Frame { step, time }) = run.resumes_from() {
        note(format_args!("Resuming from step {step}, t = {}", brief(time)));
    }
    folder.get_or_init(|| run.folder().display().to_string());
    let summary = run.execute(case.exact.as_ref())?;
    if let Some(variable) = summary.variables.iter().find(|variable| variable.has_exploded) {
        let (name, rms) = (&variable.name, variable.rms);
        note(format_args!("warning: `{name}` has grown to an rms of {rms:.1e}; {SMALLER_STEP}"));
    }
    Ok(Reply { text: summary.to_string(), json: json!(summary) })
}

fn check(arguments: CaseArguments, catalogue: &Catalogue) -> Result<Reply, Error> {
    let (case, options) = load_to_run(arguments, catalogue)?;
    let checkup = case.check(&options)?;
    warn(&checkup.warnings);
    Ok(Reply { text: checkup.to_string(), json: json!(checkup) })
}

fn converge(arguments: ConvergeArguments, catalogue: &Catalogue) -> Result<Reply, Error> {
    let (case, options) = load_to_run(arguments.case, catalogue)?;
    let layout = Layout::of_convergence(case.compared_names())?;
    let destination = arguments.folder.destination(&format!("{}-converge", case.name));
    // A folder that is refused must not cost the study, nor a study that fails the results that it was to replace.
    destination.check(&layout)?;
    let study = case.converge(&arguments.cells, &options)?;
    warn(&study.warnings);
    let folder = destination.claim(&layout)?;
    let (path, mut json) = (folder.path().display().to_string(), json!(study));
    json["folder"] = json!(path);
    study.plot(&folder)?;
    folder.write_summary(json.clone(), Some(&case.resolved))?;
    Ok(Reply { text: format!("{study}\n\nPlots are in {path}"), json })
}

fn new(folder: &Path) -> Result<Reply, Error> {
    let files: Vec<String> = crate::scaffold::create(folder)?.iter().map(|file| file.display().to_string()).collect();
    let folder = folder.display().to_string();
    let text = format!(
        "Created {folder}, whose equations are in src/lib.rs. In that folder:\n\n  cargo test\n  cargo run -- run case.toml"
    );
    Ok(Reply { text, json: json!({ "folder": folder, "files": files }) })
}

fn examples(name: Option<&str>) -> Reply {
    if let Some(example) = EXAMPLES.iter().find(|example| Some(example.name) == name) {
        let json = json!({ "name": example.name, "summary": example.summary, "text": example.text });
        return Reply { text: example.text.to_owned(), json };
    }
    let width = EXAMPLES.iter().map(|example| example.name.len()).max().unwrap_or(0);
    let text = EXAMPLES.iter().map(|example| format!("{:width$}  {}\n", example.name, example.summary)).collect();
    let list: Value =
        EXAMPLES.iter().map(|example| json!({ "name": example.name, "summary": example.summary })).collect();
    Reply { text, json: json!({ "examples": list }) }
}

fn emit(EmitArguments { case, to, after, kernel, name }: EmitArguments, catalogue: &Catalogue) -> Result<Reply, Error> {
    let emission = Emission { after, kernel, ..Emission::new(to.unwrap_or(Form::Sdfg)) };
    let path = Path::new(&case.case);
    let text = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        let refusal = |why: &dyn Display| Error::Input(format!("{}: {why}", path.display()));
        if !case.set.is_empty() {
            return Err(refusal(&"saved graphs have no keys to set"));
        }
        let saved = fs::read_to_string(path).map_err(|cause| refusal(&cause))?;
        emission.of_json(&saved, &options(&case)).map_err(|error| match error {
            Error::Input(message) => refusal(&message),
            other => other,
        })?
    } else {
        let (case, options) = load(case, catalogue)?;
        let options = case.plan.options(&case.problem, &options)?;
        Emission { name: name.unwrap_or(case.name), ..emission }.of_problem(&case.problem, &options)?
    };
    Ok(Reply::of_text(text))
}

fn cache(clears: bool) -> Result<Reply, Error> {
    let cache = Cache::for_user().map_err(|cause| Error::Input(format!("the kernel cache cannot be used: {cause}")))?;
    let (folder, limit) = (cache.folder().display().to_string(), cache.limit());
    let usage = if clears { cache.clear() } else { Ok(()) }.and_then(|()| cache.usage());
    let Usage { entries, bytes } = usage.map_err(|cause| Error::Output(format!("{folder}: {cause}")))?;
    let text =
        format!("{folder}\n{entries} entries, {:.1} MB of at most {} MB", bytes as f64 / 1e6, limit as f64 / 1e6);
    Ok(Reply { text, json: json!({ "folder": folder, "entries": entries, "bytes": bytes, "limit_bytes": limit }) })
}

fn devices() -> Reply {
    let (mut text, mut list) = (String::new(), Vec::new());
    for (name, backend) in BackendKind::ALL {
        let found = backend.devices();
        let lines = match &found {
            Err(missing) => vec![format!("unavailable: {missing}")],
            Ok(devices) if devices.is_empty() => vec!["ready, on the host".into()],
            Ok(devices) => devices.iter().enumerate().map(|(number, device)| format!("{number}: {device}")).collect(),
        };
        text += &format!("{name:15}{}\n", lines.join(&format!("\n{:15}", "")));
        let missing = found.as_ref().err().map(ToString::to_string);
        list.push(json!({ "name": name, "missing": missing, "devices": found.unwrap_or_default() }));
    }
    Reply { text, json: json!({ "backends": list }) }
}

fn explain(arguments: CaseArguments, catalogue: &Catalogue) -> Result<Reply, Error> {
    let (Case { problem, plan, .. }, options) = load(arguments, catalogue)?;
    let options = Options { outputs: Vec::new(), ..plan.options(&problem, &options)? };
    let explanation = crate::explain(&problem, &options, plan.until())?;
    Ok(Reply { text: explanation.to_string(), json: json!(explanation) })
}
