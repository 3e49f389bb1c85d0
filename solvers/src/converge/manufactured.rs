//! The source that makes any smooth state a solution (P. J. Roache, J. Fluids Eng. 124, 2002).

use std::sync::Arc;

use patchflux_dsl::{Expr, Variables, with_variables};

use crate::cell::{complete, mapped, zipped};
use crate::equations::{Change, State, System};
use crate::{Cell, Error, Formulas, Method, Problem, StateFormulas};

impl Problem {
    /// Adds the source that makes the formulas of [`Problem::initial`], read at any [`Cell::time`], a solution.
    ///
    /// It is derived from the equations' tree, and allows for the sources that have been added so far.
    ///
    /// ```
    /// use patchflux::dsl::Real;
    /// use patchflux::{BackendKind, Boundary, Exact, Mesh, Options, Problem, Until, converge, equations::Burgers};
    ///
    /// let mesh = Mesh::new(&[0.0], &[std::f64::consts::TAU], &[16])?;
    /// let problem = Problem::from_law(mesh, Burgers::<1>::new(0.1), |cell| 2.0 + (cell.position(0) + cell.time()).sin());
    /// let problem = problem.boundary(Boundary::Periodic).manufactured()?;
    ///
    /// let options = Options { backend: BackendKind::Reference, ..Options::default() };
    /// let study = converge(&problem, Until::time(0.2), Some(&Exact::from_initial(&problem)), &[32, 64], &options)?;
    /// assert!(study.order("u")?.l1 > 1.8);
    /// # Ok::<(), patchflux::Error>(())
    /// ```
    pub fn manufactured(mut self) -> Result<Self, Error> {
        let source = self.source_for(self.initial.clone()).map_err(|why| self.refusal("equations", why))?;
        self.sources.push(source);
        Ok(self)
    }

    /// The source that makes these primitive variables a `solution`, or why there is none.
    pub(crate) fn source_for(&self, solution: Formulas) -> Result<StateFormulas, &'static str> {
        let Method::FiniteVolume(system, _) = self.method.clone() else {
            return Err(
                "a stencil is an update and no differential equation, so no source can be manufactured for it; \
                        write the source into the update",
            );
        };
        let added = [&self.sources[..], &self.stiff_sources].concat();
        Ok(Arc::new(move |cell, _| {
            with_variables(&[cell.positions(), vec![cell.time()]].concat(), |variables| {
                let (position, time) = variables.values().split_at(cell.dimensions());
                let cell = cell.with_position(position.into()).with_time(time[0]).with_coefficient_formulas();
                let primitive = complete("manufactured solution", solution(&cell), system.variables().len());
                residual(&*system, &added, &cell, &State::of_primitive(&*system, &cell, primitive), variables)
            })
        }))
    }
}

/// The left side of the equations less the right one. The `variables` are the coordinates and then the time.
fn residual(
    system: &dyn System,
    added: &[StateFormulas],
    cell: &Cell,
    state: &State,
    variables: &Variables,
) -> Vec<Expr> {
    let count = state.conserved.len();
    let or_zero =
        |what, list: Option<Vec<Expr>>| complete(what, list.unwrap_or_else(|| vec![0.0.into(); count]), count);
    let gradient: Vec<_> = (0..cell.dimensions()).map(|axis| variables.partial(&state.primitive, axis)).collect();

    let mut terms = vec![variables.partial(&state.conserved, cell.dimensions())];
    for axis in 0..cell.dimensions() {
        let viscous = or_zero("viscous flux", system.viscous_flux(cell, state, &gradient, axis));
        let flux = zipped(&complete("flux", system.flux(cell, state, axis), count), &viscous, Expr::minus);
        let by_length =
            |values: &[Expr]| mapped(&variables.partial(values, axis), |own| own.times(cell.per_length(axis)));
        terms.push(by_length(&flux));

        let change = Change {
            conserved: by_length(&state.conserved),
            cell: cell.with_coefficients(by_length(cell.coefficients())),
            distance: 1.0.into(),
        };
        terms.push(or_zero("non-conservative product", system.nonconservative(cell, state, &change, axis)));

        if let Some(spreading) = cell.spreading().filter(|_| axis == cell.coordinates().curved_axis()) {
            let hoop = or_zero("hoop stress", system.hoop_stress(cell, state, &gradient));
            terms.push(zipped(&flux, &hoop, |flux, hoop| flux.minus(hoop).times(spreading)));
        }
    }
    let own = [system.source(cell, state), system.stiff_source(cell, state)];
    let sources = own.into_iter().chain(added.iter().map(|source| Some(source(cell, state))));
    terms.extend(sources.map(|source| mapped(&or_zero("source", source), |rate| Expr::from(0.0).minus(rate))));
    terms.into_iter().reduce(|sum, term| zipped(&sum, &term, Expr::plus)).unwrap_or_default()
}
