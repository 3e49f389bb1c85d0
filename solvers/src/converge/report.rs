//! What a study of convergence reports: a table, JSON and plots.

use std::fmt;
use std::path::PathBuf;

use patchflux_dsl::suggest;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Norms;
use crate::digits::brief;
use crate::output::{Destination, ErrorCurves, Folder, Layout, write_errors};
use crate::{Error, Fallbacks, Simulation};

/// The errors and orders that [`converge`](crate::converge) has measured. It prints as a table.
///
/// ```
/// use patchflux::run::Destination;
/// use patchflux::{BackendKind, Options, case};
///
/// let case = case::load("sod".as_ref(), &[])?;
/// let study = case.converge(&[20, 40, 80], &Options { backend: BackendKind::Reference, ..Options::default() })?;
/// assert!(study.order("rho")?.l1 < 1.5 && study.error("rho")?.l1 < 0.02, "{study}");
///
/// let folder = tempfile::tempdir()?;
/// assert!(study.write(&Destination::Folder(folder.path().into()))?.join("convergence/rho.png").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Convergence {
    /// The time at which the grids were compared.
    pub time: f64,
    /// Whether the errors are against an exact solution, and not against the finest grid.
    #[serde(rename = "exact")]
    pub is_exact: bool,
    /// The grids, the coarsest first.
    pub grids: Vec<GridRun>,
    /// The variables that were compared.
    #[serde(serialize_with = "by_name")]
    pub variables: Vec<VariableErrors>,
    /// What makes the figures doubtful.
    pub warnings: Vec<String>,
}

/// One grid of a [`Convergence`].
///
/// ```
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
/// let grids = patchflux::case::load("sod".as_ref(), &[])?.converge(&[10, 20, 40], &options)?.grids;
/// assert!(grids[2].cells == [40] && grids[2].steps > grids[1].steps);
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GridRun {
    /// The cells along each axis.
    pub cells: Vec<usize>,
    /// The steps taken.
    pub steps: u64,
    /// The size of a whole step, unless it adapts.
    pub dt: Option<f64>,
    /// The wall time of the time loop.
    pub step_seconds: f64,
    /// How often the scheme had to fall back.
    #[serde(flatten)]
    pub fallbacks: Fallbacks,
}

/// One variable of a [`Convergence`].
///
/// ```
/// # let options = patchflux::Options { backend: patchflux::BackendKind::Reference, ..Default::default() };
/// let study = patchflux::case::load("sod".as_ref(), &[])?.converge(&[10, 20, 40], &options)?;
/// let density = &study.variables[0];
/// assert!(density.name == "rho" && density.errors[1].l1 < density.errors[0].l1);
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VariableErrors {
    /// Its name.
    pub name: String,
    /// The error on each grid, but for the finest if that is the reference.
    pub errors: Vec<Norms>,
    /// The order from each of those grids to the next. It is NaN where an error is zero.
    pub orders: Vec<Norms>,
}

impl GridRun {
    pub(super) fn of(simulation: &Simulation) -> Self {
        Self {
            cells: simulation.solved_problem().mesh.cells().into(),
            steps: simulation.steps(),
            dt: simulation.fixed_step(),
            step_seconds: simulation.step_seconds(),
            fallbacks: simulation.fallbacks(),
        }
    }
}

impl Convergence {
    /// The observed order of the variable `name` on the finest grids.
    pub fn order(&self, name: &str) -> Result<Norms, Error> {
        self.last_of(name, |variable| &variable.orders)
    }

    /// Its error on the finest grid that has one.
    pub fn error(&self, name: &str) -> Result<Norms, Error> {
        self.last_of(name, |variable| &variable.errors)
    }

    fn last_of(&self, name: &str, list: fn(&VariableErrors) -> &Vec<Norms>) -> Result<Norms, Error> {
        let found = self.variables.iter().find(|variable| variable.name == name);
        found.and_then(|variable| list(variable).last().copied()).ok_or_else(|| {
            let hint = suggest(name, self.variables.iter().map(|variable| &*variable.name));
            Error::Input(format!("`{name}` was not compared; {hint}"))
        })
    }

    /// Writes `summary.json` and a log-log plot of each variable's errors, and gives the folder.
    pub fn write(&self, destination: &Destination) -> Result<PathBuf, Error> {
        let names: Vec<String> = self.variables.iter().map(|variable| variable.name.clone()).collect();
        let folder = destination.claim(&Layout::of_convergence(&names)?)?;
        self.plot(&folder)?;
        folder.write_summary(json!(self), None)?;
        Ok(folder.path().into())
    }

    pub(crate) fn plot(&self, folder: &Folder) -> Result<(), Error> {
        let cells: Vec<usize> = self.grids.iter().map(|grid| grid.cells[0]).collect();
        self.variables.iter().try_for_each(|VariableErrors { name, errors, orders }| {
            let errors = errors.iter().map(|norms| norms.named()).collect();
            let orders = orders.last().map(|norms| norms.named());
            write_errors(folder, self.time, &cells, &ErrorCurves { name, errors, orders })
        })
    }
}

fn by_name<S: Serializer>(variables: &[VariableErrors], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(variables.iter().map(|VariableErrors { name, errors, orders }| {
        (name, json!({ "errors": errors, "orders": orders, "order": orders.last() }))
    }))
}

impl fmt::Display for Convergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = |grid: &GridRun| grid.cells.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let finest = self.grids.last().map(label).unwrap_or_default();
        let reference = if self.is_exact { "the exact solution".into() } else { format!("the grid of {finest} cells") };
        write!(f, "Errors at t = {} against {reference}", brief(self.time))?;
        let width = self.variables.iter().map(|variable| variable.name.chars().count()).fold(finest.len(), usize::max);
        for VariableErrors { name, errors, orders } in &self.variables {
            write!(f, "\n\n  {name:width$}")?;
            errors
                .iter()
                .take(1)
                .flat_map(|norms| norms.named())
                .try_for_each(|(norm, _)| write!(f, " {norm:>11}  order"))?;
            for (number, (grid, errors)) in self.grids.iter().zip(errors).enumerate() {
                write!(f, "\n  {:>width$}", label(grid))?;
                for (norm, (_, error)) in errors.named().into_iter().enumerate() {
                    let order = number.checked_sub(1).and_then(|pair| orders.get(pair)).map(|own| own.named()[norm].1);
                    let order =
                        order.filter(|order| order.is_finite()).map_or("-".into(), |order| format!("{order:.2}"));
                    write!(f, " {error:>11.3e} {order:>6}")?;
                }
            }
        }
        Ok(())
    }
}
