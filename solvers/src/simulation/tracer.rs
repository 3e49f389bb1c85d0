//! Traces the programs that write formulas' values.

use patchflux_dsl::{Centring, Program, Trace};

use crate::cell::{COEFFICIENTS, Cell, STEP};
use crate::time::{Held, Store};
use crate::{Error, Formulas, Problem};

/// The names of the programs that write the values of formulas, which read no state.
pub(super) const SET_UP: [&str; 4] = ["initial", "boundary", "coefficients", DIAGNOSE_SET_UP];
/// The name of the program that looks for the fault in one of the others.
pub(super) const DIAGNOSE_SET_UP: &str = "diagnose_set_up";

#[derive(Clone, Copy)]
pub(super) struct Tracer<'a> {
    pub problem: &'a Problem,
    pub stores: &'a [Store],
    pub adapts: bool,
}

impl Tracer<'_> {
    pub fn store_of(&self, name: &str) -> usize {
        store_named(self.stores, name)
    }

    /// A program that runs before a step's size is known.
    pub fn trace(&self, name: &str, key: &str, body: impl FnOnce(&Trace)) -> Result<Program, Error> {
        let program = Program::trace_in(self.problem.mesh.dimensions(), name, body)?;
        if self.adapts && program.reads_scalar(STEP) {
            let message = "these values, and wave speeds, can use `dt` only if it is fixed, since they decide it";
            return Err(self.problem.refusal(key, message));
        }
        Ok(program)
    }

    pub fn given(&self, name: &str, formulas: &Formulas, key: &str, stores: &[usize]) -> Result<Program, Error> {
        self.trace(name, key, |trace| {
            let cell = Cell::new(self.problem, trace).afterwards();
            let cell = if key == "initial" { cell.with_rasters() } else { cell };
            let held = Held::given(formulas, &cell);
            stores
                .iter()
                .map(|&store| &self.stores[store])
                .for_each(|store| store.write(trace, &held.values_for(store)));
            held.watch(&cell, self.adapts);
        })
    }

    pub fn coefficients(&self) -> Result<Program, Error> {
        self.trace("coefficients", "coefficients", |trace| {
            let cell = Cell::without_coefficients(self.problem, trace).with_rasters();
            let held = Held::coefficients(&cell);
            trace.outputs(COEFFICIENTS, &held.values().collect::<Vec<_>>(), Centring::Cell);
            held.watch(&cell, false);
        })
    }
}

pub(super) fn store_named(stores: &[Store], name: &str) -> usize {
    stores.iter().position(|store| store.name == name).expect("programs declare only stores")
}
