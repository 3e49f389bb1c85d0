//! A hyperbolic system as the schemes see it: lists of traced values.

use patchflux_dsl::{Condition, Expr, Mask, Real};

use crate::Cell;
use crate::cell::{complete, mapped, zipped};
use crate::schemes::{Crossing, Face, Flux, Shape, Side, weno};

/// One state in both sets of variables. Whatever goes unused costs nothing.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::equations::Typed;
///
/// let gas = Typed::<_, 1>(Euler::<1>::new(1.5));
/// let ramp = |cell: &Cell| (1.0.into(), [0.0.into()], cell.position(0));
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[4.0], &[4])?, gas.0.clone(), ramp);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
///
/// // The energy of the next cell's gas, or of this cell's if its pressure is higher.
/// let energy = simulation.minimum_of(|cell, state| {
///     let next = State::of_conserved(&gas, cell, state.at(0, 1).conserved);
///     let higher = state.or(&next, state.primitive[2].gt(next.primitive[2]));
///     State::of_primitive(&gas, cell, higher.primitive).conserved[2]
/// })?;
/// assert_eq!(energy, 3.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The variables that are stepped.
    pub conserved: Vec<Expr>,
    /// The variables that are reconstructed.
    pub primitive: Vec<Expr>,
}

impl State {
    /// The state of `system` with these conserved variables.
    pub fn of_conserved(system: &(impl System + ?Sized), cell: &Cell, conserved: Vec<Expr>) -> Self {
        Self {
            primitive: complete("primitive state", system.to_primitive(cell, &conserved), conserved.len()),
            conserved,
        }
    }

    /// The state of `system` with these primitive variables.
    pub fn of_primitive(system: &(impl System + ?Sized), cell: &Cell, primitive: Vec<Expr>) -> Self {
        Self {
            conserved: complete("conserved state", system.to_conserved(cell, &primitive), primitive.len()),
            primitive,
        }
    }

    /// The state whose two sets of variables are the same, as a stencil's fields are.
    pub fn of_fields(fields: Vec<Expr>) -> Self {
        Self { conserved: fields.clone(), primitive: fields }
    }

    /// The state `cells` away along `axis`.
    pub fn at(&self, axis: usize, cells: i32) -> Self {
        let shift = |values| mapped(values, |value| value.at(axis, cells));
        Self { conserved: shift(&self.conserved), primitive: shift(&self.primitive) }
    }

    /// This state where `mask` holds, and `other` elsewhere.
    pub fn or(&self, other: &Self, mask: Mask) -> Self {
        let select = |own, other| zipped(own, other, |own, other| mask.select(own, other));
        Self {
            conserved: select(&self.conserved, &other.conserved),
            primitive: select(&self.primitive, &other.primitive),
        }
    }
}

/// A rule that every state must meet, beyond being finite.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::equations::Requirement;
///
/// struct Smoke;
///
/// impl System for Smoke {
/// #   fn variables(&self) -> Vec<String> { vec!["soot".into()] }
/// #   fn flux(&self, _: &Cell, state: &State, _: usize) -> Vec<Expr> { state.conserved.clone() }
/// #   fn max_speed(&self, _: &Cell, _: &State, _: usize) -> Expr { 1.0.into() }
///     // ...
///     fn requirements(&self, _: &Cell, state: &State) -> Vec<Requirement> {
///         vec![Requirement::positive("soot", state.conserved[0])]
///     }
/// }
/// let problem = Problem::from_system(Mesh::new(&[-1.0], &[1.0], &[4])?, Smoke, |cell| cell.position(0));
/// let refusal = problem.on(BackendKind::Reference).build().err().unwrap();
/// assert!(refusal.to_string().contains("must be positive"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Requirement {
    /// The variable to name if the rule is broken.
    pub variable: String,
    /// That variable's value.
    pub value: Expr,
    /// The rule, as it follows "it must": `be positive`.
    pub rule: String,
    /// Whether it is met.
    pub holds: Mask,
    /// Whether it depends on nothing but `value`.
    pub is_bound: bool,
}

impl Requirement {
    /// The rule that `variable` stays above zero.
    pub fn positive(variable: &str, value: Expr) -> Self {
        Self { variable: variable.into(), value, rule: "be positive".into(), holds: value.gt(0.0), is_bound: true }
    }

    /// Whether all of `rules` are met.
    pub(crate) fn all(rules: &[Self]) -> Mask {
        rules.iter().map(|rule| rule.holds).reduce(|a, b| a & b).unwrap_or(Mask::from(true))
    }
}

/// How much things change along a short path in the direction of an axis.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::equations::Change;
///
/// /// `∂q/∂t + ∂b/∂x = 0`, for a coefficient `b`.
/// struct Downhill;
///
/// impl System for Downhill {
/// #   fn variables(&self) -> Vec<String> { vec!["q".into()] }
/// #   fn flux(&self, _: &Cell, _: &State, _: usize) -> Vec<Expr> { vec![0.0.into()] }
/// #   fn max_speed(&self, _: &Cell, _: &State, _: usize) -> Expr { 1.0.into() }
///     // ...
///     fn coefficients(&self) -> Vec<(String, bool)> {
///         vec![("b".into(), true)]
///     }
///     fn nonconservative(&self, _: &Cell, _: &State, change: &Change, _: usize) -> Option<Vec<Expr>> {
///         Some(vec![change.cell.coefficient("b")])
///     }
/// }
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[16])?, Downhill, |_| Expr::from(0.0));
/// let mut simulation = problem.coefficient("b", |cell| -3.0 * cell.position(0)).on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert!((simulation.field("q")?.into_f64()[8] - 3.0 * simulation.time()).abs() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Change<'a> {
    /// The change in each conserved variable.
    pub conserved: Vec<Expr>,
    /// A cell whose coefficients are the changes in the coefficients.
    pub cell: Cell<'a>,
    /// The path's length, which is 0 across a face.
    pub distance: Expr,
}

/// What a stage has made of a cell. See [`System::settle`] for an example.
#[derive(Clone, Copy)]
pub struct Advance<'a> {
    /// The state that the stage has read.
    pub read: &'a State,
    /// The state whose rates it has taken: the same, or for `muscl-hancock` that half a step later.
    pub last: &'a State,
    /// The result.
    pub conserved: &'a [Expr],
    /// The time for which the rates were taken.
    pub dt: Expr,
    /// Whether the result only serves to find other rates, so that first order is enough.
    pub is_guess: bool,
}

/// For each axis, the derivative along it of each primitive variable.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::equations::Gradient;
///
/// struct Heat;
///
/// impl System for Heat {
/// #   fn variables(&self) -> Vec<String> { vec!["heat".into()] }
/// #   fn flux(&self, _: &Cell, _: &State, _: usize) -> Vec<Expr> { vec![0.0.into()] }
/// #   fn max_speed(&self, _: &Cell, _: &State, _: usize) -> Expr { 0.0.into() }
///     // ...
///     fn viscous_flux(&self, _: &Cell, _: &State, gradient: &Gradient, axis: usize) -> Option<Vec<Expr>> {
///         Some(vec![0.5 * gradient[axis][0]])
///     }
/// }
/// let mesh = Mesh::new(&[0.0], &[std::f64::consts::TAU], &[30])?;
/// let problem = Problem::from_system(mesh, Heat, |cell| cell.position(0).sin()).boundary(Boundary::Periodic);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(1.0))?;
/// assert!((simulation.maximum("heat")? - f64::exp(-0.5)).abs() < 5e-3);
/// # Ok::<(), Error>(())
/// ```
pub type Gradient = [Vec<Expr>];

/// A hyperbolic system, with a number of variables that may be known only at run time:
///
/// ```text
/// ∂q/∂t + ∇·F(q) + Σ B(q) ∂q/∂x = ∇·V(q, ∇w) + S(q) + R(q)
/// ```
///
/// [`Law`](super::Law) is the typed way to write one. Every list has one entry for each variable, and an entry that
/// is the literal 0 costs nothing.
///
/// The methods that [`Law`](super::Law) has too are shown there, and the others with the types that they take.
///
/// ```
/// # use patchflux::prelude::*;
/// /// So many species in one wind, each of which decays into the next.
/// struct Chain(usize);
///
/// impl System for Chain {
///     fn variables(&self) -> Vec<String> {
///         (0..self.0).map(|species| format!("n{species}")).collect()
///     }
///     fn flux(&self, _: &Cell, state: &State, _axis: usize) -> Vec<Expr> {
///         state.conserved.clone()
///     }
///     fn max_speed(&self, _: &Cell, _: &State, _axis: usize) -> Expr {
///         1.0.into()
///     }
///     fn source(&self, _: &Cell, State { conserved: n, .. }: &State) -> Option<Vec<Expr>> {
///         Some((0..self.0).map(|own| if own == 0 { -n[0] } else { n[own - 1] - n[own] }).collect())
///     }
/// }
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[16])?, Chain(2), |_| [1.0, 0.0].map(Expr::from));
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(1.0))?;
/// assert!((simulation.maximum("n1")? - f64::exp(-1.0)).abs() < 1e-3);
/// # Ok::<(), Error>(())
/// ```
pub trait System: Send + Sync {
    /// The number of axes that the system is written for, unless it suits any.
    fn dimensions(&self) -> Option<usize> {
        None
    }

    /// The names of the conserved variables.
    fn variables(&self) -> Vec<String>;

    /// The names of the primitive variables.
    fn primitives(&self) -> Vec<String> {
        self.variables()
    }

    /// The places of the variables that only serve the scheme. They start at 0, and are reported only on request.
    fn auxiliaries(&self) -> Vec<usize> {
        Vec::new()
    }

    /// The coefficients that it reads, each with whether a problem must have it.
    fn coefficients(&self) -> Vec<(String, bool)> {
        Vec::new()
    }

    /// For each vector, the places of its components, x first. They are the same in both sets of variables.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let plasma = Mhd::new(2.0);
    /// assert_eq!(plasma.vectors(), [[1, 2, 3], [5, 6, 7]]);
    /// assert_eq!(plasma.odd_axes()[..4], [0, 0b001, 0b010, 0b100]);
    /// assert_eq!((plasma.dimensions(), plasma.auxiliaries()), (None, vec![8]));
    /// ```
    fn vectors(&self) -> Vec<Vec<usize>> {
        Vec::new()
    }

    /// For each variable, a bit for each axis whose mirror image negates it. By default, vectors' normal components.
    fn odd_axes(&self) -> Vec<u8> {
        super::odd_axes(self.variables().len(), &self.vectors())
    }

    /// The places of the variables that vanish on a free surface across `axis`, if the system has such.
    fn tractions(&self, _axis: usize) -> Option<Vec<usize>> {
        None
    }

    /// Converts to primitive variables.
    fn to_primitive(&self, _cell: &Cell, conserved: &[Expr]) -> Vec<Expr> {
        conserved.into()
    }

    /// Converts to conserved variables.
    fn to_conserved(&self, _cell: &Cell, primitive: &[Expr]) -> Vec<Expr> {
        primitive.into()
    }

    /// `F` along `axis`.
    fn flux(&self, cell: &Cell, state: &State, axis: usize) -> Vec<Expr>;

    /// A bound, not negative, on the size of every wave's speed along `axis`.
    fn max_speed(&self, cell: &Cell, state: &State, axis: usize) -> Expr;

    /// The slowest and the fastest wave's signed speed along `axis`.
    fn wave_speeds(&self, cell: &Cell, state: &State, axis: usize) -> [Expr; 2] {
        let speed = self.max_speed(cell, state, axis).abs();
        [-speed, speed]
    }

    /// `A(w) dw`, where `∂w/∂t + A ∂w/∂x = 0` is the flux and the product along `axis` in primitive variables.
    /// It is a short cut for the half step of `muscl-hancock`, which otherwise forms each face's flux.
    fn primitive_rates(&self, _cell: &Cell, _w: &[Expr], _dw: &[Expr], _axis: usize) -> Option<Vec<Expr>> {
        None
    }

    /// `B` along `axis`, applied to a `change`. It must be linear in the change.
    fn nonconservative(&self, _cell: &Cell, _state: &State, _change: &Change, _axis: usize) -> Option<Vec<Expr>> {
        None
    }

    /// `V` along `axis`.
    fn viscous_flux(&self, _cell: &Cell, _state: &State, _gradient: &Gradient, _axis: usize) -> Option<Vec<Expr>> {
        None
    }

    /// A bound on every diffusion coefficient along `axis`. Without one, it is derived from the viscous flux.
    fn diffusivity(&self, _cell: &Cell, _state: &State, _axis: usize) -> Option<Expr> {
        None
    }

    /// `S`, which is stepped explicitly.
    fn source(&self, _cell: &Cell, _state: &State) -> Option<Vec<Expr>> {
        None
    }

    /// `R`, which is solved for implicitly in each cell.
    fn stiff_source(&self, _cell: &Cell, _state: &State) -> Option<Vec<Expr>> {
        None
    }

    /// What curved coordinates add to the sources, over `angles / radius`: the pressure, for a radial momentum.
    /// A system with vectors runs in such coordinates only if it has this.
    fn hoop_stress(&self, _cell: &Cell, _state: &State, _gradient: &Gradient) -> Option<Vec<Expr>> {
        None
    }

    /// What makes a state admissible.
    fn requirements(&self, _cell: &Cell, _state: &State) -> Vec<Requirement> {
        Vec::new()
    }

    /// The names of further variables that can be written.
    fn derived_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Their values.
    fn derived(&self, _cell: &Cell, _state: &State) -> Vec<Expr> {
        Vec::new()
    }

    /// Whether tests show that its speeds and conversions are right at every state, so that a run need not look.
    /// [`check`](crate::check) still does.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// assert!(Mhd::new(2.0).is_verified());
    /// ```
    fn is_verified(&self) -> bool {
        false
    }

    /// The shallow water that this system is, or adds to. Only that has incoming waves, a globe and a shore in its maps.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let salty = patchflux::equations::WithTracers::new(std::sync::Arc::new(ShallowWater::new(1, 9.81, 0.0)), &["salt"]);
    /// assert!(salty.water().is_some() && Mhd::new(2.0).water().is_none());
    /// ```
    fn water(&self) -> Option<&super::ShallowWater> {
        None
    }

    /// The Riemann solver to use if none is chosen.
    fn sharpest_flux(&self) -> Flux {
        Flux::Rusanov
    }

    /// What the system's own Riemann solver makes of a face, if [`System::sharpest_flux`] is no general one.
    fn own_flux(&self, _face: &Face) -> Option<Crossing> {
        None
    }

    /// The conserved variables at the end of a stage.
    /// A system that has this applies its stiff source here.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// /// A glacier, which cannot melt further than to the ground.
    /// struct Ice;
    ///
    /// impl System for Ice {
    /// #   fn variables(&self) -> Vec<String> { vec!["depth".into()] }
    /// #   fn flux(&self, _: &Cell, state: &State, _: usize) -> Vec<Expr> { state.conserved.clone() }
    /// #   fn max_speed(&self, _: &Cell, _: &State, _: usize) -> Expr { 1.0.into() }
    ///     // ...
    ///     fn settle(&self, _: &Cell, advance: &patchflux::equations::Advance) -> Option<Vec<Expr>> {
    ///         Some(vec![(advance.conserved[0] - advance.dt).max(0.0)])
    ///     }
    /// }
    /// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[4])?, Ice, |_| Expr::from(1.0));
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.advance_to(Until::time(2.0))?;
    /// assert_eq!(simulation.field("depth")?.into_f64(), [0.0; 4]);
    /// # Ok::<(), Error>(())
    /// ```
    fn settle(&self, _cell: &Cell, _advance: &Advance) -> Option<Vec<Expr>> {
        None
    }

    /// The places of the primitive variables that only go with the flow, and so form no new extrema.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// use patchflux::{equations::WithTracers, schemes::Side};
    ///
    /// let salty = WithTracers::new(std::sync::Arc::new(ShallowWater::new(1, 9.81, 0.0)), &["salt"]);
    /// let shore = |cell: &Cell| [(2.0 - cell.position(0)).max(0.0), 0.0.into(), 0.035.into()];
    /// let problem = Problem::from_system(Mesh::new(&[0.0], &[4.0], &[4])?, salty, shore);
    /// let Method::FiniteVolume(system, _) = problem.method.clone() else { unreachable!() };
    ///
    /// // The salt's concentration, in the cells that are deep enough for a slope.
    /// let problem = problem.derive("sloping", move |cell, state| {
    ///     let is_deep = system.is_deep(&Side { cell: cell.clone(), state: state.clone() }, 0);
    ///     is_deep.select(state.primitive[*system.passive(cell).last().unwrap()], 0.0)
    /// });
    /// let sloping = problem.on(BackendKind::Reference).build()?.field("sloping")?.into_f64();
    /// assert!(sloping[0] > 0.03 && sloping[3] == 0.0);
    /// # Ok::<(), Error>(())
    /// ```
    fn passive(&self, _cell: &Cell) -> Vec<usize> {
        Vec::new()
    }

    /// Whether a cell holds enough of the first variable for slopes along `axis`. Tracers stay level where it does not.
    fn is_deep(&self, _centre: &Side, _axis: usize) -> Mask {
        true.into()
    }

    /// The states at a cell's two faces along one axis.
    ///
    /// This and the next three are for a system that must keep some steady states exactly.
    fn reconstruct<'a>(&self, centre: &Side<'a>, shape: &Shape) -> [Side<'a>; 2] {
        centre.faces(self, shape.faces, shape.faces, shape.axis)
    }

    /// The integral of the non-conservative product between two places in a cell, which lie a `share` of its width
    /// apart.
    fn within(&self, centre: &Side, faces: [&Side; 2], share: f64, axis: usize) -> Option<Vec<Expr>> {
        let change = Change { distance: share * centre.cell.spacing(axis), ..faces[0].change_to(faces[1]) };
        self.nonconservative(&centre.cell, &centre.state, &change, axis)
    }

    /// A face for the Riemann solver to take in this one's place, and what is then added to the crossing.
    /// That stands for the non-conservative product's integral across the face.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// use patchflux::equations::Change;
    /// use patchflux::schemes::{Crossing, Face, Side};
    ///
    /// /// `∂q/∂t + ∂q/∂x + ∂b/∂x = 0`, which is steady where `q + b` is level.
    /// struct Levelling;
    ///
    /// impl System for Levelling {
    /// #   fn variables(&self) -> Vec<String> { vec!["q".into()] }
    /// #   fn coefficients(&self) -> Vec<(String, bool)> { vec![("b".into(), true)] }
    /// #   fn flux(&self, _: &Cell, state: &State, _: usize) -> Vec<Expr> { state.conserved.clone() }
    /// #   fn max_speed(&self, _: &Cell, _: &State, _: usize) -> Expr { 2.0.into() }
    /// #   fn nonconservative(&self, _: &Cell, _: &State, change: &Change, _: usize) -> Option<Vec<Expr>> {
    /// #       Some(vec![change.cell.coefficient("b")])
    /// #   }
    ///     // ...
    ///     fn within(&self, _: &Side, [lower, upper]: [&Side; 2], _: f64, _: usize) -> Option<Vec<Expr>> {
    ///         Some(vec![upper.cell.coefficient("b") - lower.cell.coefficient("b")])
    ///     }
    ///     // The solver sees `q + b`, and so damps no jump in a steady state.
    ///     fn balance<'a>(&self, face: &Face<'a>) -> Option<(Face<'a>, Crossing)> {
    ///         let [leaving, entering] = face.lists(|side| vec![-side.cell.coefficient("b")]);
    ///         let level = |Side { cell, state }: Side<'a>| {
    ///             Side { state: State::of_fields(vec![state.conserved[0] + cell.coefficient("b")]), cell }
    ///         };
    ///         Some((face.with_sides(face.sides().map(level)), Crossing { leaving, entering }))
    ///     }
    /// }
    /// let problem = Problem::from_system(Mesh::new(&[0.0], &[4.0], &[4])?, Levelling, |cell| -cell.coefficient("b"));
    /// let problem = problem.coefficient("b", |cell| cell.position(0).floor());
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.advance_to(Until::steps(3))?;
    /// assert_eq!(simulation.field("q")?.into_f64(), [0.0, -1.0, -2.0, -3.0]);
    /// # Ok::<(), Error>(())
    /// ```
    fn balance<'a>(&self, _face: &Face<'a>) -> Option<(Face<'a>, Crossing)> {
        None
    }

    /// What raises the crossing of a cell's upper face to fifth order, from the values at the centres around it.
    fn corrections(&self, centre: &Side, axis: usize) -> Crossing {
        weno::corrections(self, centre, axis)
    }
}
