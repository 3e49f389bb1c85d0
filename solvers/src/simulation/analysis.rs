//! Finds out once what a problem's sources and fluxes are like, which decides how they are stepped.

use std::borrow::Cow;

use patchflux_dsl::tree::Node;
use patchflux_dsl::{Centring, Expr, Program};

use super::stiffness::is_stiff;
use crate::cell::STEP;
use crate::equations::{State, System};
use crate::problem::Analysis;
use crate::sampling::Scalars;
use crate::schemes::{Integrator, Side, crossing_rate, decay_rate, may_switch, nonconvex, sources, stiff_source};
use crate::time::{Held, Pace};
use crate::{Cell, Error, Method, Options, Problem};

impl Problem {
    /// The same problem with its [`Analysis`].
    pub(crate) fn analysed(&self, options: &Options) -> Result<Cow<'_, Self>, Error> {
        self.analysed_with(|system| self.source_is_stiff(system, options))
    }

    /// The same, if a test tells whether the explicit sources are stiff.
    pub(super) fn analysed_with(
        &self,
        is_stiff: impl FnOnce(&dyn System) -> Result<bool, Error>,
    ) -> Result<Cow<'_, Self>, Error> {
        let (Method::FiniteVolume(system, scheme), None) = (&self.method, &self.analysis) else {
            return Ok(Cow::Borrowed(self));
        };
        let (system, mut problem) = (&**system, self.clone());
        let mut analysis = Analysis { source_follows_state: self.source_follows_state(system)?, ..Analysis::default() };
        // No implicit-explicit method here is of fourth order.
        let integrator = if scheme.integrator == Integrator::Rk4 { Integrator::Ssprk3 } else { scheme.integrator };
        let may_solve = Pace::of(self)?.adapts() && integrator.stages(true).is_ok();
        if analysis.source_follows_state && may_solve {
            self.on_state(system, |centre| {
                analysis.may_switch = may_switch(system, centre);
                analysis.may_stiffen = analysis.may_switch || !decay_rate(system, centre).is_zero();
                Vec::new()
            })?;
        }
        if analysis.may_stiffen && is_stiff(system)? {
            if let Method::FiniteVolume(_, scheme) = &mut problem.method {
                scheme.integrator = integrator;
            }
            analysis.solves_own_source = !system.is_verified();
            problem.stiff_sources.append(&mut problem.sources);
            (analysis.source_follows_state, analysis.may_stiffen) = (false, false);
        }
        problem.spread_point_sources();
        for axis in 0..self.mesh.dimensions() {
            analysis.nonconvex[axis] = nonconvex::variables(self, system, axis)?;
        }
        problem.analysis = Some(analysis.clone());
        problem.on_state(system, |centre| {
            analysis.is_stiff = stiff_source(system, centre).is_some();
            Vec::new()
        })?;
        Ok(Cow::Owned(Self { analysis: Some(analysis), ..problem }))
    }

    /// The program that works out some `values` of a state, which is its first array.
    pub(crate) fn on_state(
        &self,
        system: &dyn System,
        values: impl FnOnce(&Side) -> Vec<Expr>,
    ) -> Result<Program, Error> {
        Ok(Program::trace_in(self.mesh.dimensions(), "terms", |trace| {
            let (conserved, cell) =
                (trace.inputs("state", system.variables().len(), Centring::Cell), Cell::new(self, trace));
            let values = values(&Side { state: State::of_conserved(system, &cell, conserved), cell });
            trace.outputs("values", &values, Centring::Cell);
        })?)
    }

    /// A source that reads the step size or other cells is a scheme of the user's own, and is left as it is.
    fn source_follows_state(&self, system: &dyn System) -> Result<bool, Error> {
        let program = self.on_state(system, |centre| {
            let all = sources(system, centre);
            all[if system.is_verified() { all.len() - self.sources.len() } else { 0 }..].concat()
        })?;
        let is_state = |(id, _): &(_, _)| matches!(program.tree[*id], Node::Field { array: 0, .. });
        let read: Vec<_> =
            program.tree.ids().zip(program.footprints()).filter(is_state).filter_map(|(_, own)| own).collect();
        Ok(!read.is_empty() && read.iter().all(|own| own.is_pointwise()) && !program.reads_scalar(STEP))
    }

    /// Whether explicit steps would crawl from the start.
    fn source_is_stiff(&self, system: &dyn System, options: &Options) -> Result<bool, Error> {
        let largest = |rate: &dyn Fn(&Side) -> Expr| {
            let at_start =
                |cell: &Cell| rate(&Side { state: Held::given(&self.initial, cell).into_state(), cell: cell.clone() });
            let rates = self.sampled(Scalars::new(0.0, 0.0, options.precision), at_start)?;
            Ok::<_, Error>(rates.into_iter().fold(0.0, f64::max))
        };
        let crossing = largest(&|Side { cell, state }| crossing_rate(system, cell, state))?;
        Ok(is_stiff(largest(&|centre| decay_rate(system, centre))?, crossing, options))
    }
}
