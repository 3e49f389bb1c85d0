//! What a time step is made of, whatever runs it.
//!
//! A step is a list of stages. Each runs one program over every patch, and then fills the ghosts of what it wrote.
//! The same program guards the new values and, if the step size adapts, finds the fastest wave. After the last stage
//! the stores swap buffers, so that no field is ever copied.

mod checks;
mod clock;
mod finite_volume;
mod stencil;

use patchflux_dsl::{Centring, Expr, Program, Trace};

pub(crate) use checks::{CROSSING_RATE, Held};
pub use clock::Until;
pub(crate) use clock::{Clock, Pace, Steps};

use crate::{Error, Method, Problem};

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
    /// After a step, each store takes the buffer of the store with this number.
    pub rotation: Vec<usize>,
    /// Whether the one stage guards the state that it reads, and not the one that it writes. It has that state's
    /// primitive variables at hand, so this is much cheaper, but the last state needs a check of its own.
    pub guards_input: bool,
    /// Whether a step of another length than the rest is as accurate.
    pub can_shorten: bool,
    /// Whether sources or time can speed the waves up, so that the first stage must be judged before the others run.
    pub is_driven: bool,
}

impl Recipe {
    pub fn new(problem: &Problem, adapts: bool) -> Result<Self, Error> {
        match &problem.method {
            Method::FiniteVolume(system, scheme) => finite_volume::recipe(problem, &**system, scheme, adapts),
            Method::Stencil(stencil) => stencil::recipe(problem, stencil),
        }
    }
}
