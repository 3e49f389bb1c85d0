//! Solve PDEs on grids with generated, vectorised code.
//!
//! A [`Problem`] joins a [`Mesh`], some [`equations`] and one of the [`schemes`]. A backend makes a [`Simulation`]
//! of it:
//!
//! ```
//! use patchflux::prelude::*;
//!
//! let tube = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[50])?, Euler::<1>::new(1.4), |cell| {
//!     let left = cell.position(0).lt(0.5);
//!     (left.select(1.0, 0.125), [0.0.into()], left.select(1.0, 0.1))
//! });
//! let mut simulation = tube.boundary(Boundary::Wall).on(BackendKind::Reference).build()?;
//! simulation.advance_to(Until::time(0.2))?;
//! assert!((simulation.integral("rho")? - 0.5625).abs() < 1e-12);
//! # Ok::<(), Error>(())
//! ```
//!
//! The examples run on the interpreter, which needs no C++ compiler. [`BackendKind::Cpu`] is the one for real work.
//!
//! | To | See |
//! |---|---|
//! | Write your own PDE | [`Law`](equations::Law), [`System`](equations::System), [`Stencil`](equations::Stencil) |
//! | Find mistakes in it, and measure its order of accuracy | [`check()`], [`converge()`] |
//! | Write formulas | [`Real`](dsl::Real), [`Cell`] |
//! | Start from data files | [`data`] |
//! | Refine the mesh, or use several machines | [`Refinement`], [`Ranks`] |
//! | Act during a run | [`Callback`] |
//! | Write result files | [`run::run`] |
//! | Give kernels to other codes | [`Emission`] |
//! | Run a function that is written in MLIR | [`mlir`] |
//! | Have case files and the command line | [`case::Catalogue`], [`cli::main_with`] |

pub mod backends;
pub mod case;
mod cell;
mod check;
pub mod cli;
mod converge;
pub mod data;
mod digits;
mod emit;
pub mod equations;
mod error;
mod explain;
mod globe;
mod judge;
mod mesh;
mod method;
pub mod mlir;
mod output;
mod points;
pub mod prelude;
mod problem;
mod ranks;
mod refinement;
pub mod run;
mod sampling;
pub mod scaffold;
pub mod schemes;
mod sides;
mod simulation;
mod symmetry;
mod time;
mod wavelets;

pub use backends::{BackendKind, Options};
pub use cell::{Cell, Formula, Formulas, StateFormula, StateFormulas};
pub use check::{Checkup, check};
pub use converge::{Convergence, Exact, GridRun, Norms, VariableErrors, converge};
pub use emit::{Emission, Form, emit};
pub use error::{Breakdown, Error, Fault};
pub use explain::{Explanation, KernelReport, Roofline, explain};
pub use mesh::{Coordinates, Mesh};
pub use method::Method;
pub use patchflux_dsl as dsl;
pub use patchflux_dsl::Precision;
/// ```
/// use patchflux::{Form, Options, Prefetch, Schedule, Sharing, Sweep, emit};
///
/// let problem = patchflux::case::load("heat".as_ref(), &[])?.problem;
/// let text = |schedule, form| emit(&problem, &Options { schedule, ..Options::default() }, form);
/// let plain = Schedule { sweep: Some(Sweep::SINGLE), prefetch: Some(Prefetch::Off), ..Schedule::default() };
/// assert_ne!(text(plain, Form::Cpp)?, text(Schedule { prefetch: Some(Prefetch::Row), ..plain }, Form::Cpp)?);
/// assert!(!text(Schedule { sharing: Some(Sharing::Recomputed), ..plain }, Form::OpenCl)?.contains("barrier"));
/// # Ok::<(), patchflux::Error>(())
/// ```
pub use patchflux_sdfg::Schedule;
#[doc(no_inline)]
pub use patchflux_sdfg::{Facts, library};
/// See [`Schedule`] for an example.
pub use patchflux_sdfg::{Prefetch, Sharing, Sweep};
pub use points::ricker;
pub use problem::{Boundary, Problem, StepSize};
pub use ranks::{Communication, Ranks};
pub use refinement::{Refinement, Region};
pub use simulation::{
    Builder, Callback, Fallbacks, Flow, LevelSize, RoundingWatch, Samples, Simulation, Statistics, Values,
};
pub use time::Until;
