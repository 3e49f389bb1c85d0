//! What a time step is made of, whatever runs it.
//!
//! A step is a list of stages. Each runs one program over every patch, and then fills the ghosts of what it wrote.
//! The same program guards the new values and, if the step size adapts, finds the fastest wave. After the last stage
//! the stores swap buffers, so that no field is ever copied.

mod books;
mod checks;
mod clock;
mod control;
mod finite_volume;
mod forcing;
mod leapfrog;
mod rims;
mod stencil;

use patchflux_dsl::{Centring, Expr, Precision, Program, Trace};

pub(crate) use books::{Bookkeeping, Books, Cause};
pub(crate) use checks::{CROSSING_RATE, Held};
pub use clock::Until;
pub(crate) use clock::{Clock, Pace, ROUNDING, Steps};
pub(crate) use control::{Control, is_carried};
pub(crate) use finite_volume::{Stages, TOLLS, TROUBLE, UNCOVERED};
pub(crate) use forcing::{Forcing, boundary_values};
pub(crate) use leapfrog::Leapfrog;
pub(crate) use rims::Rims;

use crate::equations::{State, System};
use crate::schemes::Tolls;
use crate::{Cell, Error, Method, Problem};

/// An array of a run: some of the evolved variables, at some stage.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    /// The name by which programs declare it.
    pub name: String,
    /// The places of its fields among the problem's variables.
    pub variables: Vec<usize>,
    /// Whether it holds their primitive counterparts.
    pub primitive: bool,
}

impl Store {
    pub fn read(&self, trace: &Trace) -> Vec<Expr> {
        trace.inputs(&self.name, self.variables.len(), Centring::Cell)
    }

    /// The state of `system` that the store's `values` stand for.
    pub fn state(&self, system: &dyn System, cell: &Cell, values: Vec<Expr>) -> State {
        if self.primitive {
            State::of_primitive(system, cell, values)
        } else {
            State::of_conserved(system, cell, values)
        }
    }

    pub fn write(&self, trace: &Trace, values: &[Expr]) {
        trace.outputs(&self.name, values, Centring::Cell);
    }
}

/// The stores and programs of one step.
pub(crate) struct Recipe {
    pub stores: Vec<Store>,
    /// The first so many stores hold the state between steps.
    pub state_stores: usize,
    /// Each stage's program, and the time of its result as a fraction of the step.
    pub stages: Vec<(Program, f64)>,
    /// The cells that a stencil's one stage leaves to other programs.
    pub rims: Option<Rims>,
    /// After a step, each store takes the buffer of the store with this number.
    pub rotation: Vec<usize>,
    /// Whether the one stage guards the state that it reads, and not the one that it writes. It has that state's
    /// primitive variables at hand, so this is much cheaper, but the last state needs a check of its own.
    pub guards_input: bool,
    pub flexibility: Flexibility,
    pub control: Control,
    pub forcing: Forcing,
    /// What traces the programs that mend a stage, if a failed one can be taken again.
    pub retries: Option<Stages>,
    pub books: Books,
    /// On a refined mesh, what refluxing needs, and the number of [`TOLLS`] that the stages write it to.
    pub tolls: (Tolls, usize),
}

/// Which step sizes leave a step as accurate as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flexibility {
    /// Any, from step to step.
    Any,
    /// Any that all steps share, because an older time level or a coefficient holds the size.
    Uniform,
    /// Only the given one, because no formula would know of another.
    Rigid,
}

impl Flexibility {
    /// That of a problem whose steps are fixed.
    pub fn of(problem: &Problem) -> Result<Self, Error> {
        let Method::Stencil(stencil) = &problem.method else { return Ok(Self::Any) };
        Ok(stencil::recipe(problem, stencil, false, Precision::F64)?.flexibility)
    }
}

impl Recipe {
    pub fn new(problem: &Problem, adapts: bool, precision: Precision, keeping: Bookkeeping) -> Result<Self, Error> {
        match &problem.method {
            Method::FiniteVolume(system, scheme) => {
                finite_volume::recipe(problem, system, scheme, adapts, precision, keeping)
            }
            Method::Stencil(stencil) => stencil::recipe(problem, stencil, adapts, precision),
        }
    }
}
