//! A whole problem: what is solved, where, from which state, and how.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use patchflux_dsl::{Expr, MAX_DIMENSIONS, Source};

use crate::cell::complete;
use crate::data::{Raster, Series};
use crate::equations::{Components, Law, State, Stencil, System};
use crate::points::Points;
use crate::schemes::Scheme;
use crate::symmetry::{Gas, Symmetry, Walls};
use crate::time::Leapfrog;
use crate::{Cell, Error, Formula, Formulas, Mesh, Method, Refinement, StateFormula, StateFormulas};

/// What the ghost cells beyond one side of the grid hold. Axes are filled in order, so the later one wins at corners.
///
/// ```
/// # use patchflux::prelude::*;
/// // Each cell takes its left neighbour's value, so the first one shows the ghost.
/// let shift = Stencil::new(["u"], |_, [u]| [u.at(0, -1)]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[4.0], &[4])?, shift, |cell| cell.position(0));
/// let ghost = |boundary| {
///     let mut simulation = problem.clone().boundary(boundary).on(BackendKind::Reference).build()?;
///     simulation.step()?;
///     Ok::<_, Error>(simulation.field("u")?.into_f64()[0])
/// };
/// assert_eq!(ghost(Boundary::Periodic)?, 3.5);
/// assert_eq!(ghost(Boundary::Outflow)?, 0.5);
/// assert_eq!(ghost(Boundary::value(|cell| 10.0 * cell.position(0)))?, -5.0);
/// assert_eq!(ghost(Boundary::mirror(|_, u: Expr| -u))?, -0.5);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub enum Boundary {
    /// The cells at the opposite side, which must be periodic too.
    Periodic,
    /// The edge cell, repeated.
    #[default]
    Outflow,
    /// The mirror image, with vectors' normal components negated. No scalar of a system passes it.
    ///
    /// The flux tells which variables those are. A wall that the initial magnetic field crosses keeps that field, and
    /// negates the whole velocity.
    Wall,
    /// The variables of [`Problem::initial`], at the ghost cell's own centre and the stage's time.
    Value(Formulas),
    /// The same variables, as a function of the state that lies as far inside as the ghost lies outside.
    Mirror(StateFormulas),
    /// For a [`Wave`](crate::equations::Wave): so many of the grid's outermost cells absorb what enters them.
    Absorbing(usize),
    /// For shallow water: a wave comes in at right angles, and waves from inside leave. See [`Boundary::incoming`].
    Incoming {
        /// The elevation of the still surface that the wave runs on.
        level: f64,
        /// That of the wave's own surface, without what comes back, at the ghost cell's centre and the stage's time.
        eta: Formula,
    },
}

impl Boundary {
    /// A [`Boundary::Value`] from a closure.
    pub fn value<V: Components>(values: impl Fn(&Cell) -> V + Send + Sync + 'static) -> Self {
        Self::Value(formulas(values))
    }

    /// A [`Boundary::Mirror`] from a closure on the primitive variables inside.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// // A wall that moves along x at speed 1, and drags the gas with it.
    /// let lid = Boundary::mirror(|_, (rho, [u, v], p): (Expr, [Expr; 2], Expr)| (rho, [2.0 - u, -v], p));
    /// let (mesh, gas) = (Mesh::new(&[0.0; 2], &[1.0; 2], &[4; 2])?, Euler::<2>::new(1.4).with_viscosity(0.1, 0.72));
    /// let cavity = Problem::from_law(mesh, gas, |_| (1.0.into(), [0.0.into(); 2], 1.0.into()));
    /// let mut simulation = cavity.sides(1, Boundary::Wall, lid).on(BackendKind::Reference).build()?;
    /// simulation.step()?;
    /// assert!(simulation.integral("mx")? > 0.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn mirror<V: Components>(image: impl Fn(&Cell, V) -> V + Send + Sync + 'static) -> Self {
        Self::Mirror(Arc::new(move |cell, inside| {
            let inside = complete("boundary's state", inside.primitive.clone(), V::COUNT);
            image(cell, V::from_list(&inside)).into_list()
        }))
    }
}

/// How long a step is.
///
/// ```
/// # use patchflux::prelude::*;
/// let mut problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |_| 2.0.into());
/// problem.step = patchflux::StepSize::Cfl(0.5);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert_eq!(simulation.time(), 0.5 * 0.25 / 2.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub enum StepSize {
    /// [`Method::default_cfl`], or else steps of 1.
    #[default]
    Default,
    /// This number over the largest sum, in any cell, of wave speed over spacing along each axis.
    Cfl(f64),
    /// A formula of spacings and parameters.
    Fixed(Formula),
}

/// Everything that decides a simulation's result.
///
/// ```
/// # use patchflux::prelude::*;
/// // Rain falls into a basin with a sloping floor.
/// let lake = |cell: &Cell| (1.0 - cell.coefficient("bed"), [Expr::from(0.0)]);
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[8])?, ShallowWater::new(1, 9.81, 0.0), lake)
///     .coefficient("bed", |cell| 0.5 * cell.position(0))
///     .source(|_, _| [0.25, 0.0].map(Expr::from))
///     .derive("celerity", |_, state| (9.81 * state.primitive[0]).sqrt())
///     .boundary(Boundary::Wall)
///     .scheme(Scheme { limiter: Limiter::Mc, ..Scheme::default() })
///     .cfl(0.5);
/// assert_eq!(problem.evolved_names(), ["h", "hu"]);
/// assert_eq!([problem.initial_names(), problem.default_output_names()], [["h", "u"]; 2]);
/// assert_eq!(problem.output_names(), ["h", "u", "hu", "bed", "celerity", "eta"]);
///
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(0.4))?;
/// assert!((simulation.integral("eta")? - 1.1).abs() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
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
    /// Named fields from files, for [`Cell::raster`].
    pub rasters: Vec<(String, Raster)>,
    /// Named values in time, for [`Cell::series`].
    pub series: Vec<(String, Series)>,
    /// What is added to the rates of change of a system's conserved variables, beside its own source.
    pub sources: Vec<StateFormulas>,
    /// The same for terms that may be far faster than the waves, and are solved for implicitly in each cell.
    pub stiff_sources: Vec<StateFormulas>,
    /// Further variables that can be written.
    pub derived: Vec<(String, StateFormula)>,
    /// The state at time 0, in the order of [`Problem::initial_names`].
    pub initial: Formulas,
    /// The size of a step.
    pub step: StepSize,
    /// Where settings were written, by their dotted case-file key, for messages. A key falls back to its table.
    pub places: BTreeMap<String, Source>,
    pub(crate) points: Points,
    pub(crate) refinement: Option<Refinement>,
    /// It is derived when a run is set up.
    pub(crate) symmetry: Option<Arc<Symmetry>>,
    /// The set-up fills it in.
    pub(crate) analysis: Option<Analysis>,
    /// The coefficients that a step takes as parameters, with their values. The set-up finds them.
    pub(crate) uniform: Vec<(String, f64)>,
    /// What has decided a wave's step. If it is given before the set-up, its share of the stable step is kept.
    pub(crate) leapfrog: Option<Leapfrog>,
}

/// What a finite-volume problem's sources and fluxes are like.
#[derive(Clone, Default)]
pub(crate) struct Analysis {
    /// Whether an explicit source depends on the state, and so has rates of its own that the steps must follow.
    pub source_follows_state: bool,
    /// Whether such a source may come to decay so fast that it has to be solved for.
    pub may_stiffen: bool,
    /// Whether it may switch as the state passes a threshold.
    pub may_switch: bool,
    /// Whether the system's `source` has turned out to be stiff, and is solved for like a stiff one.
    pub solves_own_source: bool,
    /// Whether any source is solved for.
    pub is_stiff: bool,
    /// For each axis, the variables whose flux may have an inflection.
    pub nonconvex: [Vec<usize>; MAX_DIMENSIONS],
}

impl Problem {
    /// A problem with outflow boundaries, no coefficients and the default step size.
    #[track_caller]
    pub fn new(mesh: Mesh, method: Method, initial: Formulas) -> Self {
        let (boundaries, coefficients, sources, derived, step) = Default::default();
        let (rasters, series, points) = Default::default();
        let places = BTreeMap::from([(String::new(), Source::caller())]);
        Self {
            mesh,
            method,
            boundaries,
            coefficients,
            rasters,
            series,
            sources,
            stiff_sources: Vec::new(),
            derived,
            initial,
            step,
            places,
            points,
            refinement: None,
            symmetry: None,
            analysis: None,
            uniform: Vec::new(),
            leapfrog: None,
        }
    }

    pub(crate) fn analysis(&self) -> &Analysis {
        static NONE: LazyLock<Analysis> = LazyLock::new(Analysis::default);
        self.analysis.as_ref().unwrap_or(&NONE)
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
        Self::new(mesh, Method::from_law(law), formulas(initial))
    }

    /// `system` by the default finite-volume scheme, from `initial` primitive variables.
    #[track_caller]
    pub fn from_system<V: Components>(
        mesh: Mesh,
        system: impl System + 'static,
        initial: impl Fn(&Cell) -> V + Send + Sync + 'static,
    ) -> Self {
        Self::new(mesh, Method::from_system(system), formulas(initial))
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

    /// Adds to the rates of change of a system's conserved variables.
    pub fn source<V: Components>(mut self, rates: impl Fn(&Cell, &State) -> V + Send + Sync + 'static) -> Self {
        self.sources.push(Arc::new(move |cell, state| rates(cell, state).into_list()));
        self
    }

    /// The same for rates that may be far faster than the waves. They are solved for implicitly in each cell.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// // A gas whose pressure relaxes to 1 in a millionth of the time that sound takes to cross it.
    /// let hot = |_: &Cell| (1.0.into(), [0.0.into()], 2.0.into());
    /// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Euler::<1>::new(1.4), hot)
    ///     .stiff_source(|_, state| [0.0.into(), 0.0.into(), 1e6 * (1.0 - state.primitive[2])]);
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.advance_to(Until::time(1.0))?;
    /// assert!((simulation.maximum("p")? - 1.0).abs() < 1e-12 && simulation.steps() < 10);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn stiff_source<V: Components>(mut self, rates: impl Fn(&Cell, &State) -> V + Send + Sync + 'static) -> Self {
        self.stiff_sources.push(Arc::new(move |cell, state| rates(cell, state).into_list()));
        self
    }

    /// Adds a variable that can be written. Its formula may read neighbours, as a vorticity does.
    pub fn derive(mut self, name: &str, formula: impl Fn(&Cell, &State) -> Expr + Send + Sync + 'static) -> Self {
        self.derived.push((name.into(), Arc::new(formula)));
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
        self.method.evolved_names()
    }

    /// The place of one of those.
    pub(crate) fn evolved_place(&self, name: &str) -> Option<usize> {
        self.evolved_names().iter().position(|known| known == name)
    }

    /// A bit for each axis along which a variable lies on its cell's lower face.
    pub(crate) fn staggered_axes(&self, name: &str) -> u8 {
        match (&self.method, self.evolved_place(name)) {
            (Method::Stencil(stencil), Some(field)) => stencil.staggered_axes[field],
            _ => 0,
        }
    }

    /// The variables of the initial state and of [`Boundary::Value`].
    pub fn initial_names(&self) -> Vec<String> {
        self.method.initial_names()
    }

    /// The variables that are written if none is named.
    pub fn default_output_names(&self) -> Vec<String> {
        self.method.reported(self.initial_names())
    }

    /// Every variable that can be written: primitive ones, evolved ones, coefficients and derived ones.
    pub fn output_names(&self) -> Vec<String> {
        let own = self.coefficients.iter().map(|(name, _)| name).chain(self.derived.iter().map(|(name, _)| name));
        let mut names =
            [self.initial_names(), self.evolved_names(), own.cloned().collect(), self.method.derived_names()].concat();
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        names
    }

    /// The values of some of [`Problem::output_names`].
    pub(crate) fn outputs(&self, names: &[String], cell: &Cell, state: &State) -> Vec<Expr> {
        let named = |names: Vec<String>, values: Vec<Expr>| names.into_iter().zip(values);
        let variables: HashMap<String, Expr> = named(self.initial_names(), state.primitive.clone())
            .chain(named(self.evolved_names(), state.conserved.clone()))
            .collect();
        let of_system = |name: &String| {
            let Method::FiniteVolume(system, _) = &self.method else { return None };
            let (names, values) = (system.derived_names(), system.derived(cell, state));
            let place = names.iter().position(|known| known == name)?;
            Some(complete("list of derived values", values, names.len())[place])
        };
        let derived = |name: &String| Some(self.derived.iter().find(|(known, _)| known == name)?.1(cell, state));
        let value = |name| variables.get(name).copied().or_else(|| derived(name)).or_else(|| of_system(name));
        names.iter().map(|name| value(name).unwrap_or_else(|| cell.coefficient(name))).collect()
    }

    /// The state whose evolved variables are `evolved`.
    pub(crate) fn state(&self, cell: &Cell, evolved: Vec<Expr>) -> State {
        match &self.method {
            Method::FiniteVolume(system, _) => State::of_conserved(&**system, cell, evolved),
            Method::Stencil(_) => State::of_fields(evolved),
        }
    }

    /// For each evolved variable, a bit for each axis whose mirror image negates it.
    pub(crate) fn odd_axes(&self) -> Vec<u8> {
        self.odd_axes_of(false)
    }

    /// The same, or that of the `primitive` variables. Across an axis with a wall it is derived from the flux.
    pub(crate) fn odd_axes_of(&self, primitive: bool) -> Vec<u8> {
        let mut odd_axes = match &self.method {
            Method::FiniteVolume(system, _) => system.odd_axes(),
            Method::Stencil(stencil) => stencil.odd_axes.clone(),
        };
        for axis in (0..self.mesh.dimensions()).filter(|&axis| self.has_wall(axis)) {
            let odd = self.walls(axis).map(|own| if primitive { &own.odd.primitive } else { &own.odd.conserved });
            for (axes, &is_odd) in odd_axes.iter_mut().zip(odd.into_iter().flatten()) {
                *axes = *axes & !(1 << axis) | u8::from(is_odd) << axis;
            }
        }
        odd_axes
    }

    /// For each primitive variable, whether the mirror image across `axis` negates it.
    pub(crate) fn odd_primitives(&self, axis: usize) -> Vec<bool> {
        self.odd_axes_of(true).iter().map(|axes| axes >> axis & 1 == 1).collect()
    }

    pub(crate) fn has_wall(&self, axis: usize) -> bool {
        self.boundaries[axis].iter().any(|side| matches!(side, Boundary::Wall))
    }

    pub(crate) fn walls(&self, axis: usize) -> Option<&Walls> {
        self.symmetry.as_ref().map(|symmetry| &symmetry.walls[axis])
    }

    pub(crate) fn gas(&self) -> Option<&Gas> {
        self.symmetry.as_ref()?.gas.as_ref()
    }

    /// An error about the setting with this dotted key, which names the place where it was written.
    pub(crate) fn refusal(&self, key: &str, message: impl std::fmt::Display) -> Error {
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
