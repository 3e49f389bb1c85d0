//! A whole problem: what is solved, where, from which state, and how.

use std::collections::BTreeMap;
use std::sync::Arc;

use patchflux_dsl::{Expr, MAX_DIMENSIONS, Source};

use crate::equations::{Components, Law, Stencil, System, Typed};
use crate::schemes::Scheme;
use crate::{Cell, Error, Formula, Formulas, Mesh};

/// What the ghost cells beyond one side of the grid hold. Axes are filled in order, so the later one wins at corners.
#[derive(Clone, Default)]
pub enum Boundary {
    /// The cells at the opposite side, which must be periodic too.
    Periodic,
    /// The edge cell, repeated.
    #[default]
    Outflow,
    /// The mirror image, with vectors' normal components negated.
    Wall,
    /// The variables of [`Problem::initial`], at the ghost cell's own centre and the stage's time.
    Value(Formulas),
}

impl Boundary {
    /// A [`Boundary::Value`] from a closure.
    pub fn value<V: Components>(values: impl Fn(&Cell) -> V + Send + Sync + 'static) -> Self {
        Self::Value(formulas(values))
    }
}

/// How one step follows from the last.
#[derive(Clone)]
pub enum Method {
    /// Finite volumes for a system of conservation laws.
    FiniteVolume(Arc<dyn System>, Scheme),
    /// An explicit formula for each field's next value.
    Stencil(Stencil),
}

/// How long a step is.
#[derive(Clone, Default)]
pub enum StepSize {
    /// The scheme's own CFL number for finite volumes, and 1 for a stencil.
    #[default]
    Default,
    /// This number over the largest sum, in any cell, of wave speed over spacing along each axis.
    Cfl(f64),
    /// A formula of spacings and parameters.
    Fixed(Formula),
}

/// Everything that decides a simulation's result.
#[derive(Clone)]
pub struct Problem {
    /// The grid.
    pub mesh: Mesh,
    /// The equations and their scheme.
    pub method: Method,
    /// For each axis, the lower and the upper side.
    pub boundaries: [[Boundary; 2]; MAX_DIMENSIONS],
    /// Named fields that do not evolve.
    pub coefficients: Vec<(String, Formula)>,
    /// The state at time 0, in the order of [`Problem::initial_names`].
    pub initial: Formulas,
    /// The size of a step.
    pub step: StepSize,
    /// Where settings were written, by their dotted case-file key, for messages. A key falls back to its table.
    pub places: BTreeMap<String, Source>,
}

impl Problem {
    /// A problem with outflow boundaries, no coefficients and the default step size.
    #[track_caller]
    pub fn new(mesh: Mesh, method: Method, initial: Formulas) -> Self {
        let (boundaries, coefficients, step) = Default::default();
        let places = BTreeMap::from([(String::new(), Source::caller())]);
        Self { mesh, method, boundaries, coefficients, initial, step, places }
    }

    /// `law` by the default finite-volume scheme, from `initial` primitive variables.
    #[track_caller]
    pub fn from_law<const D: usize, L>(
        mesh: Mesh,
        law: L,
        initial: impl Fn(&Cell) -> L::State<Expr> + Send + Sync + 'static,
    ) -> Self
    where
        L: Law<D, State<Expr>: Components>,
    {
        Self::new(mesh, Method::FiniteVolume(Arc::new(Typed::<L, D>(law)), Scheme::default()), formulas(initial))
    }

    /// `stencil`, from the `initial` values of its fields.
    #[track_caller]
    pub fn from_stencil<V: Components>(
        mesh: Mesh,
        stencil: Stencil,
        initial: impl Fn(&Cell) -> V + Send + Sync + 'static,
    ) -> Self {
        Self::new(mesh, Method::Stencil(stencil), formulas(initial))
    }

    /// Puts `boundary` on every side.
    pub fn boundary(self, boundary: Boundary) -> Self {
        (0..MAX_DIMENSIONS).fold(self, |problem, axis| problem.sides(axis, boundary.clone(), boundary.clone()))
    }

    /// Sets the two sides of one axis. An axis that the mesh lacks has no effect.
    pub fn sides(mut self, axis: usize, lower: Boundary, upper: Boundary) -> Self {
        if let Some(sides) = self.boundaries.get_mut(axis) {
            *sides = [lower, upper];
        }
        self
    }

    /// Chooses the finite-volume scheme. A stencil has none.
    pub fn scheme(mut self, scheme: Scheme) -> Self {
        if let Method::FiniteVolume(_, current) = &mut self.method {
            *current = scheme;
        }
        self
    }

    /// Adds a field that does not evolve, for [`Cell::coefficient`].
    pub fn coefficient(mut self, name: &str, formula: impl Fn(&Cell) -> Expr + Send + Sync + 'static) -> Self {
        self.coefficients.push((name.into(), Arc::new(formula)));
        self
    }

    /// Sizes each step by a CFL number.
    pub fn cfl(self, cfl: f64) -> Self {
        Self { step: StepSize::Cfl(cfl), ..self }
    }

    /// Fixes the step size.
    pub fn dt(self, dt: f64) -> Self {
        Self { step: StepSize::Fixed(Arc::new(move |_| dt.into())), ..self }
    }

    /// The variables that are stepped.
    pub fn evolved_names(&self) -> Vec<String> {
        match &self.method {
            Method::FiniteVolume(system, _) => system.variables(),
            Method::Stencil(stencil) => stencil.fields.clone(),
        }
    }

    /// The variables of the initial state and of [`Boundary::Value`].
    pub fn initial_names(&self) -> Vec<String> {
        match &self.method {
            Method::FiniteVolume(system, _) => system.primitives(),
            Method::Stencil(stencil) => stencil.fields.clone(),
        }
    }

    /// The variables that are written if none is named.
    pub fn default_output_names(&self) -> Vec<String> {
        self.initial_names()
    }

    /// Every variable that can be written: primitive ones, evolved ones and coefficients.
    pub fn output_names(&self) -> Vec<String> {
        let mut names = self.initial_names();
        for name in self.evolved_names().into_iter().chain(self.coefficients.iter().map(|(name, _)| name.clone())) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// For each vector, the places of its components among the variables, x first.
    pub(crate) fn vectors(&self) -> Vec<Vec<usize>> {
        match &self.method {
            Method::FiniteVolume(system, _) => system.vectors(),
            Method::Stencil(stencil) => stencil.vectors.clone(),
        }
    }

    /// An error about the setting with this dotted key, which names the place where it was written.
    pub fn refusal(&self, key: &str, message: impl std::fmt::Display) -> Error {
        let mut keys = key.rmatch_indices('.').map(|(dot, _)| &key[..dot]).chain([""]);
        Error::Input(match self.places.get(key).or_else(|| keys.find_map(|key| self.places.get(key))) {
            Some(place) => format!("{place}: {message}"),
            None => message.to_string(),
        })
    }
}

fn formulas<V: Components>(values: impl Fn(&Cell) -> V + Send + Sync + 'static) -> Formulas {
    Arc::new(move |cell| values(cell).into_list())
}
