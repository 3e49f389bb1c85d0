//! What a run reports when it ends.

use std::fmt;
use std::path::{Path, PathBuf};

use patchflux_dsl::Precision;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::totals::{Baseline, Exact};
use crate::backends::Traffic;
use crate::digits::brief;
use crate::output::Frame;
use crate::{Communication, Error, Fallbacks, LevelSize, Norms, Simulation, Statistics};

/// The figures of a run, from its very start if it has resumed. It prints as a short report.
///
/// ```
/// # let overrides = ["domain.cells=[40]", "time.end=0.05", "output.formats=[]"].map(String::from);
/// # let (case, folder) = (patchflux::case::load("sod".as_ref(), &overrides)?, tempfile::tempdir()?);
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
/// # let destination = patchflux::run::Destination::Folder(folder.path().into());
/// let summary = case.run(&options, &destination)?;
/// assert_eq!((summary.time, summary.cell_updates), (0.05, 40 * summary.steps));
/// assert!(summary.to_string().contains("reference"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Whether it stopped before its end, with a checkpoint.
    #[serde(rename = "stopped")]
    pub is_stopped: bool,
    /// The steps taken.
    pub steps: u64,
    /// The simulation time reached.
    pub time: f64,
    /// The size of a whole step, unless it adapts.
    pub dt: Option<f64>,
    /// The cells advanced, summed over the steps.
    pub cell_updates: u64,
    /// The wall time of the time loop, without set-up, compilation and output.
    pub step_seconds: f64,
    /// The wall time of tracing, the passes and the backend's compiler.
    pub compile_seconds: f64,
    /// Million cell updates a second.
    pub mcups: f64,
    /// How often the scheme had to fall back.
    #[serde(flatten)]
    pub fallbacks: Fallbacks,
    /// The evolved variables.
    #[serde(flatten, serialize_with = "by_name")]
    pub variables: Vec<VariableSummary>,
    /// For each variable of a case's exact solution, the final error.
    #[serde(serialize_with = "as_table", skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<(String, Norms)>,
    /// What makes the results doubtful.
    pub warnings: Vec<String>,
    /// The backend that ran.
    pub backend: String,
    /// Its device, if it has devices.
    pub device: Option<String>,
    /// What passed between the host and that device in the time loop.
    pub traffic: Option<Traffic>,
    /// The precision that it ran in.
    pub precision: Precision,
    /// The threads that it ran on.
    pub threads: usize,
    /// The processes that took part.
    pub ranks: usize,
    /// The number of patches at the end.
    pub patches: usize,
    /// On a refined mesh, the size of each level at the end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<LevelSize>,
    /// There too, what the time loop's seconds went to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<Seconds>,
    /// There too, what regridding has added to each total. Only water over a bed that each level samples has any.
    #[serde(serialize_with = "as_table", skip_serializing_if = "Vec::is_empty")]
    pub regridding: Vec<(String, f64)>,
    /// With several ranks, what the first has said to the others in the time loop, since it last started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub communication: Option<Communication>,
    /// The frames, in the order of their files' numbers.
    pub frames: Vec<Frame>,
    /// The folder that holds the results.
    #[serde(serialize_with = "as_text")]
    pub folder: PathBuf,
}

/// The parts of a refined run's [`Summary::step_seconds`], on the first rank.
///
/// ```
/// # let overrides = ["domain.cells=[40]", "time.end=0.05", "output.formats=[]", r#"refine={ levels = 1, where = "x > 0.5" }"#];
/// # let (case, folder) = (patchflux::case::load("sod".as_ref(), &overrides.map(String::from))?, tempfile::tempdir()?);
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
/// # let destination = patchflux::run::Destination::Folder(folder.path().into());
/// let summary = case.run(&options, &destination)?;
/// assert!(summary.seconds.is_some_and(|seconds| seconds.kernels < summary.step_seconds && seconds.communication == 0.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Seconds {
    /// In the stages' own kernels.
    pub kernels: f64,
    /// In filling ghosts, and in all else that passes between patches and levels.
    pub ghosts: f64,
    /// In laying levels out, and filling their new patches.
    pub regridding: f64,
    /// In sending to other ranks and waiting for them.
    pub communication: f64,
}

/// What became of one evolved variable.
///
/// ```
/// # let overrides = ["domain.cells=[40]", "time.end=0.05", "output.formats=[]"].map(String::from);
/// # let (case, folder) = (patchflux::case::load("sod".as_ref(), &overrides)?, tempfile::tempdir()?);
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
/// # let destination = patchflux::run::Destination::Folder(folder.path().into());
/// let mass = &case.run(&options, &destination)?.variables[0];
/// assert!(mass.name == "rho" && mass.totals[0] == 0.5625 && mass.drift.abs() < 1e-12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VariableSummary {
    /// Its name.
    pub name: String,
    /// Its integral over the domain, at the start and at the end.
    pub totals: [f64; 2],
    /// The change in that integral, over the larger of the two integrals of its absolute value.
    pub drift: f64,
    /// Its final root mean square over the cells.
    pub rms: f64,
    /// Whether it has grown more than a trillionfold, which an unstable step explains more often than physics does.
    pub has_exploded: bool,
}

impl Summary {
    pub(super) fn new(
        simulation: &Simulation,
        initial: &Baseline,
        last: &[Statistics],
        precision: Precision,
        frames: Vec<Frame>,
        folder: &Path,
    ) -> Self {
        let ratio = |amount: f64, unit: f64| if unit == 0.0 { 0.0 } else { amount / unit };
        let largest = initial.magnitudes.iter().map(|magnitude| magnitude.0).fold(0.0, f64::max);
        let variable = |((total, magnitude), after): ((&Exact, &Exact), &Statistics)| VariableSummary {
            totals: [total.0, after.total],
            drift: ratio(after.total - total.0, magnitude.0.max(after.magnitude)),
            rms: after.rms,
            has_exploded: magnitude.0 > 0.0 && after.magnitude > 1e12 * largest,
            name: after.name.clone(),
        };
        let cell_updates = simulation.cell_updates();
        let ([kernels, regridding], communication) =
            (simulation.kernel_and_regrid_seconds(), simulation.step_communication());
        let ghosts = (simulation.step_seconds() - kernels - regridding - communication.seconds).max(0.0);
        let seconds = Seconds { kernels, ghosts, regridding, communication: communication.seconds };
        Self {
            is_stopped: false,
            steps: simulation.steps(),
            time: simulation.time(),
            dt: simulation.fixed_step(),
            cell_updates,
            step_seconds: simulation.step_seconds(),
            compile_seconds: simulation.compile_seconds(),
            mcups: ratio(cell_updates as f64, simulation.step_seconds()) / 1e6,
            fallbacks: simulation.fallbacks(),
            variables: initial.totals.iter().zip(&initial.magnitudes).zip(last).map(variable).collect(),
            errors: Vec::new(),
            warnings: Vec::new(),
            backend: simulation.backend_name().to_owned(),
            device: simulation.device().map(|device| device.name.clone()),
            traffic: simulation.device().map(|_| simulation.step_traffic()),
            precision,
            threads: simulation.threads(),
            ranks: simulation.ranks().count(),
            patches: simulation.levels().iter().map(|level| level.patches).sum(),
            levels: if simulation.is_refined() { simulation.levels() } else { Vec::new() },
            seconds: simulation.is_refined().then_some(seconds),
            regridding: last.iter().map(|own| own.name.clone()).zip(simulation.regridded()).collect(),
            communication: (simulation.ranks().count() > 1).then_some(communication),
            frames,
            folder: folder.to_owned(),
        }
    }
}

/// How a failure appears in JSON.
pub(crate) fn failure_json(error: &Error) -> Value {
    let mut object = json!({ "error": error.to_string(), "exit_status": error.exit_status() });
    if let Error::Breakdown(breakdown) = error {
        object["breakdown"] = json!(breakdown);
    }
    object
}

fn by_name<S: Serializer>(variables: &[VariableSummary], serializer: S) -> Result<S::Ok, S::Error> {
    let table = |entry: fn(&VariableSummary) -> Value| -> Value {
        variables.iter().map(|variable| (variable.name.clone(), entry(variable))).collect()
    };
    serializer.collect_map([
        ("totals", table(|variable| json!(variable.totals))),
        ("drift", table(|variable| json!(variable.drift))),
        ("rms", table(|variable| json!(variable.rms))),
    ])
}

fn as_table<S: Serializer>(entries: &[(String, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(name, value)| (name, value)))
}

/// A path need not be Unicode, which JSON must be.
fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let Self { step_seconds, compile_seconds, mcups, backend, precision, .. } = self;
        let (time, steps, threads) =
            (brief(self.time), count(self.steps, "step"), count(self.threads as u64, "thread"));
        let steps = self.dt.map_or(steps.clone(), |dt| format!("{steps} of {}", brief(dt)));
        writeln!(f, "Reached t = {time} in {steps} and {step_seconds:.3} s: {mcups:.2} million cell updates a second")?;
        let place = self.device.as_ref().unwrap_or(&threads);
        let ranks = if self.ranks > 1 { format!(" on each of {} ranks", self.ranks) } else { String::new() };
        writeln!(f, "Backend {backend}, {precision}, {place}{ranks}; compiled in {compile_seconds:.2} s")?;
        if let Some(Seconds { kernels, ghosts, regridding, communication }) = self.seconds {
            let cells: Vec<String> = self.levels.iter().map(|level| level.cells.to_string()).collect();
            writeln!(f, "Cells on each level: {}, in {} patches", cells.join(", "), self.patches)?;
            writeln!(
                f,
                "Seconds in kernels {kernels:.3}, ghosts {ghosts:.3}, regridding {regridding:.3}, communication {communication:.3}"
            )?;
        }
        if self.fallbacks != Fallbacks::default() {
            let (cells, steps) = (count(self.fallbacks.cells, "cell"), count(self.fallbacks.halvings, "step"));
            writeln!(f, "To stay admissible, {cells} fell back to first order and {steps} had to be halved")?;
        }
        writeln!(f)?;
        let names =
            self.variables.iter().map(|variable| &variable.name).chain(self.errors.iter().map(|(name, _)| name));
        let width = names.map(|name| name.chars().count()).fold(5, usize::max);
        writeln!(f, "  {:width$} {:>13} {:>13} {:>10}", "total", "initial", "final", "drift")?;
        for VariableSummary { name, totals, drift, .. } in &self.variables {
            let drift = if *drift == 0.0 { "0".to_owned() } else { format!("{drift:.1e}") };
            writeln!(f, "  {name:width$} {:>13} {:>13} {drift:>10}", brief(totals[0]), brief(totals[1]))?;
        }
        for (name, gained) in self.regridding.iter().filter(|(_, gained)| *gained != 0.0) {
            writeln!(f, "  Of the change in {name}, {} is from regridding", brief(*gained))?;
        }
        if !self.errors.is_empty() {
            writeln!(f, "\n  {:width$} {:>13} {:>13} {:>10}", "error", "L1", "L2", "max")?;
        }
        for (name, Norms { l1, l2, max }) in &self.errors {
            writeln!(f, "  {name:width$} {l1:>13.3e} {l2:>13.3e} {max:>10.3e}")?;
        }
        write!(f, "\nResults are in {}", self.folder.display())?;
        if self.is_stopped {
            write!(
                f,
                "\nThe run stopped early, with a checkpoint. To go on, add --out {} --resume",
                self.folder.display()
            )?;
        }
        Ok(())
    }
}
