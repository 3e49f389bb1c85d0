//! Finds out once what a problem's sources and fluxes are like, which decides how they are stepped.

use std::borrow::Cow;

use patchflux_dsl::tree::Node;
use patchflux_dsl::{Centring, Expr, Program, Real};

use crate::cell::STEP;
use crate::equations::{State, System};
use crate::problem::Analysis;
use crate::sampling::Scalars;
use crate::schemes::{Side, crossing_rate, nonconvex, source_jacobian, sources, stiff_source};
use crate::time::{Held, Pace};
use crate::{Cell, Error, Method, Options, Problem};

/// A source is stiff if it decays this much faster than waves cross a cell, and so many times in a run.
const STIFF_RATIO: f64 = 4.0;
const STIFF_LIFETIMES: f64 = 200.0;

impl Problem {
    /// The same problem with its [`Analysis`].
    pub(crate) fn analysed(&self, options: &Options) -> Result<Cow<'_, Self>, Error> {
        let (Method::FiniteVolume(system, scheme), None) = (&self.method, &self.analysis) else {
            return Ok(Cow::Borrowed(self));
        };
        let (system, mut problem) = (&**system, self.clone());
        let mut analysis = Analysis { source_follows_state: self.source_follows_state(system)?, ..Analysis::default() };
        let may_solve = Pace::of(self)?.adapts() && scheme.integrator.stages(true).is_ok();
        if analysis.source_follows_state && may_solve && self.source_is_stiff(system, options)? {
            analysis.solves_own_source = !system.is_verified();
            problem.stiff_sources.append(&mut problem.sources);
            analysis.source_follows_state = false;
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
        let decay = largest(&|centre| {
            let rows = source_jacobian(system, centre).into_iter().enumerate();
            rows.fold(Expr::from(0.0), |fastest, (variable, row)| fastest.max(-row[variable]))
        })?;
        let end = options.times.iter().copied().reduce(f64::max).unwrap_or(f64::INFINITY);
        Ok(decay * end > STIFF_LIFETIMES
            && decay > STIFF_RATIO * largest(&|Side { cell, state }| crossing_rate(system, cell, state))?)
    }
}
