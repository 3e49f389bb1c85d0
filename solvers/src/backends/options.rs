//! How a problem is run.

use patchflux_dsl::Precision;
use patchflux_sdfg::Schedule;
use patchflux_sdfg::library::Registry;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use super::BackendKind;
use crate::Ranks;
use crate::time::Bookkeeping;

/// How a problem is run. Only `precision`, and a backend with devices, can change a bit of the result.
///
/// ```
/// # use patchflux::prelude::*;
/// let options = Options { backend: BackendKind::Reference, outputs: vec!["v".into()], ..Options::default() };
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |_| 1.0.into());
/// // A variable that the problem lacks is refused before any step is taken.
/// assert!(Simulation::new(&problem, &options).is_err_and(|error| error.to_string().contains("`v`")));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Options {
    /// What runs the kernels.
    pub backend: BackendKind,
    /// The backend's device, by its number in [`BackendKind::devices`] or by part of its name. By default, a GPU.
    pub device: Option<String>,
    /// The most threads to use, or `None` for one on each core. A device uses all that it has.
    pub threads: Option<usize>,
    /// The processes that share the run, each with those threads or that device.
    pub ranks: Ranks,
    /// The type of the fields and of all arithmetic on them.
    pub precision: Precision,
    /// The variables that [`Simulation::field`](crate::Simulation::field) will be asked for, so that they are checked
    /// and prepared at the start.
    pub outputs: Vec<String>,
    /// The times that will be stepped to, so that they are checked at the start. A stencil with an older time level
    /// cannot take a shorter step in between, so if it uses `dt`, all its steps shrink until they hit these times.
    pub times: Vec<f64>,
    /// Choices that override the compiler's cost models.
    pub schedule: Schedule,
    /// The implementations of library nodes.
    pub registry: Registry,
    /// Whether a run goes on with a speed that is too small, complex eigenvalues or conversions that do not invert.
    /// Otherwise it looks for those at a few of its states, as [`check`](crate::check) does at many.
    pub is_unchecked: bool,
    /// What steps add up for `totals.csv`. A run sets it from its plan.
    #[doc(hidden)]
    pub bookkeeping: Bookkeeping,
}

impl Options {
    pub(crate) fn thread_count(&self) -> usize {
        let allowed = || std::thread::available_parallelism().map_or(1, usize::from);
        // Ranks that are not bound to cores of their own share all of the machine's.
        let share = || match self.ranks.on_this_machine() {
            1 => usize::MAX,
            ranks => {
                System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing())).cpus().len()
                    / ranks
            }
        };
        self.threads.unwrap_or_else(|| allowed().min(share()).max(1))
    }
}
