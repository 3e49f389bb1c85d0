//! Solve PDEs on grids with generated, vectorised code.

pub mod backends;
pub mod case;
mod cell;
pub mod cli;
mod converge;
pub mod equations;
mod error;
mod explain;
mod mesh;
mod method;
mod output;
pub mod prelude;
mod problem;
pub mod run;
pub mod scaffold;
pub mod schemes;
mod simulation;
mod time;

pub use backends::{BackendKind, Form, emit};
pub use cell::{Cell, Formula, Formulas, StateFormula, StateFormulas};
pub use converge::{Convergence, Exact, GridRun, Norms, VariableErrors, converge};
pub use error::{Breakdown, Error, Fault};
pub use explain::{Explanation, KernelReport, Roofline, explain};
pub use mesh::{Coordinates, Mesh};
pub use method::Method;
pub use patchflux_dsl as dsl;
pub use patchflux_dsl::Precision;
pub use patchflux_sdfg::{Facts, Prefetch, Schedule, Sharing, Sweep, library};
pub use problem::{Boundary, Problem, StepSize};
pub use simulation::{Builder, Callback, Fallbacks, Flow, Options, Simulation, Statistics, Values};
pub use time::Until;
