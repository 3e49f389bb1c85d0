//! What a check that has found no fault reports.

use std::fmt;

use serde::Serialize;

use crate::digits::brief;

/// What [`check`](crate::check) expects of a run, and what it has tried. It prints as a short report.
///
/// ```
/// use patchflux::{BackendKind, Options, case};
///
/// let case = case::load("sod".as_ref(), &["domain.cells=[50]".into(), "time.dt=0.002".into(), "time.end=0.1".into()])?;
/// let checkup = case.check(&Options { backend: BackendKind::Reference, ..Options::default() })?;
/// assert_eq!((checkup.dt, checkup.steps), (Some(0.002), 50));
/// assert!(checkup.states > 100 && checkup.warnings.is_empty(), "{checkup}");
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checkup {
    /// The cells along each axis.
    pub cells: Vec<usize>,
    /// The finer levels that there may be. No figure here includes them.
    pub levels: usize,
    /// The memory that the fields take.
    pub memory_bytes: usize,
    /// The size of the first whole step, unless it adapts and no wave moves yet.
    pub dt: Option<f64>,
    /// Whether the step size follows the waves.
    pub adapts: bool,
    /// The Courant number at the start, unless there is no speed to go by.
    pub courant: Option<f64>,
    /// The steps to the end. Those that adapt are taken to stay as the last of the trial was.
    pub steps: u64,
    /// The expected wall time of the time loop.
    pub step_seconds: f64,
    /// The wall time that compiling took. A run finds the kernels in the cache, unless the trial's grid was shrunk.
    pub compile_seconds: f64,
    /// Million cell updates a second, in the trial.
    pub mcups: f64,
    /// The backend that ran the trial.
    pub backend: String,
    /// The trial's cells along each axis.
    pub trial_cells: Vec<usize>,
    /// The trial's steps.
    pub trial_steps: u64,
    /// The states at which the equations were tried. A stencil has none.
    pub states: usize,
    /// The largest ratio of a wave's speed to the stated bound, in the states that occur. Far below 1, steps are wasted.
    pub tightness: Option<f64>,
    /// What is no fault, but may become one.
    pub warnings: Vec<String>,
}

/// `number` to three digits, which is all that an estimate has.
fn roughly(number: f64) -> String {
    brief(format!("{number:.2e}").parse().unwrap_or(number))
}

/// `amount` in the last of the `units` that it reaches.
fn in_units(amount: f64, units: &[(f64, &str)]) -> String {
    let (size, name) = units.iter().rfind(|(size, _)| amount >= *size).unwrap_or(&units[0]);
    format!("{} {name}", roughly(amount / size))
}

impl fmt::Display for Checkup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grid = |cells: &[usize]| cells.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let memory = in_units(self.memory_bytes as f64, &[(1e3, "kB"), (1e6, "MB"), (1e9, "GB")]);
        writeln!(f, "Memory     {memory} for {} cells", grid(&self.cells))?;

        let size = self.dt.map_or("unlimited".into(), brief) + if self.adapts { " at first" } else { "" };
        let courant = self.courant.map_or(String::new(), |own| format!(", at a Courant number of {}", roughly(own)));
        writeln!(f, "Step       {size}{courant}")?;

        let time =
            in_units(self.step_seconds, &[(1e-3, "ms"), (1.0, "s"), (60.0, "min"), (3600.0, "h"), (86400.0, "days")]);
        writeln!(f, "Run        {}{} steps in about {time}", if self.adapts { "about " } else { "" }, self.steps)?;

        let (steps, cells, rate) = (self.trial_steps, grid(&self.trial_cells), roughly(self.mcups));
        writeln!(
            f,
            "Trial      {steps} steps of {cells} cells on {}: {rate} million cell updates a second",
            self.backend
        )?;

        if self.levels > 0 {
            writeln!(f, "Levels     up to {} more, which add to the memory and the time", self.levels)?;
        }
        if let Some(tightness) = self.tightness {
            writeln!(
                f,
                "Equations  tried at {} states; waves reach {:.0}% of the stated speed",
                self.states,
                100.0 * tightness
            )?;
        }
        write!(f, "\nNo fault found")
    }
}
