//! Programs that look at the state between steps, and the output variables that those work out.

use patchflux_dsl::{Centring, Expr, Program};

use super::blueprint::Blueprint;
use super::engine::{Engine, Moment};
use super::job::{Job, Pass, Subject};
use super::kernels::Cells;
use super::tracer::Tracer;
use crate::cell::Cell;
use crate::equations::State;
use crate::{Error, Problem};

/// The array of the output variables that are neither evolved nor coefficients.
pub(super) const OBSERVED: &str = "observed";

/// Some output variables, and the job that writes them to a store.
pub(super) struct Observation {
    names: Vec<String>,
    store: usize,
    job: Job,
    /// Whether the store holds the values of the current state.
    is_current: bool,
}

impl Problem {
    /// Those of `names` that no store holds.
    pub(super) fn to_observe(&self, names: &[String]) -> Vec<String> {
        let (evolved, coefficients) = (self.evolved_names(), &self.coefficients);
        let is_held = |name: &String| evolved.contains(name) || coefficients.iter().any(|(known, _)| known == name);
        names.iter().filter(|name| !is_held(name)).cloned().collect()
    }
}

impl Tracer<'_> {
    /// The program that `body` makes of the state, which the first `state_stores` stores hold.
    pub(super) fn on_state(
        &self,
        name: &str,
        state_stores: usize,
        body: impl FnOnce(&Cell, &State),
    ) -> Result<Program, Error> {
        self.on_state_for(name, "output.variables", state_stores, body)
    }

    /// The same for formulas that were written under another `key`.
    pub(super) fn on_state_for(
        &self,
        name: &str,
        key: &str,
        state_stores: usize,
        body: impl FnOnce(&Cell, &State),
    ) -> Result<Program, Error> {
        self.trace(name, key, |trace| {
            let stores = self.stores[..state_stores].iter();
            let mut held: Vec<(&usize, Expr)> =
                stores.flat_map(|store| store.variables.iter().zip(store.read(trace))).collect();
            held.sort_by_key(|(variable, _)| **variable);
            let cell = Cell::new(self.problem, trace);
            body(&cell, &self.problem.state(&cell, held.into_iter().map(|(_, value)| value).collect()));
        })
    }

    pub(super) fn observation(&self, state_stores: usize, names: &[String]) -> Result<Program, Error> {
        self.on_state("observe", state_stores, |cell, state| {
            cell.trace().outputs(OBSERVED, &self.problem.observed(names, cell, state), Centring::Cell);
        })
    }
}

impl Blueprint {
    /// Adds the job that writes the variables `names` to `store`.
    pub(super) fn plan_observation(&mut self, tracer: &Tracer, names: Vec<String>, store: usize) -> Result<(), Error> {
        let program = tracer.observation(self.state_stores, &names)?;
        let store_of = |name: &str| if name == OBSERVED { store } else { tracer.store_of(name) };
        let call = self.kernels.program(program, Cells::Interior, store_of)?;
        self.observations.push(Observation {
            names,
            store,
            job: self.on_patches(call, Subject::Nothing),
            is_current: false,
        });
        Ok(())
    }
}

impl Engine {
    /// To be called whenever the state changes.
    pub fn forget_observations(&mut self) {
        self.blueprint.observations.iter_mut().for_each(|observation| observation.is_current = false);
    }

    /// Brings a variable that no store holds up to date, and gives its store and its field there.
    pub fn observe(&mut self, name: &str, now: Moment) -> Result<(usize, usize), Error> {
        let place = |observation: &Observation| observation.names.iter().position(|known| known == name);
        let known = self.blueprint.observations.iter().enumerate().find_map(|(n, own)| Some((n, place(own)?)));
        let (number, field) = known.unwrap_or((self.blueprint.observations.len(), 0));
        if known.is_none() {
            let store = self.add_store(1)?;
            self.extend(|blueprint, tracer| blueprint.plan_observation(tracer, vec![name.into()], store))?;
        }
        if !self.blueprint.observations[number].is_current {
            let pass = Pass { jobs: vec![self.blueprint.observations[number].job.clone()], span: [0.0; 2] };
            self.prepare_once(&[pass], 0)?.run(|_| now)?;
            self.blueprint.observations[number].is_current = true;
        }
        Ok((self.blueprint.observations[number].store, field))
    }
}
