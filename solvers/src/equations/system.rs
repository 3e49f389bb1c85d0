//! A hyperbolic system as the schemes see it: lists of traced values.

use patchflux_dsl::{Expr, Mask, Real};

use super::{Advance, Change, Gradient, Requirement, State};
use crate::Cell;
use crate::schemes::{Crossing, Face, Flux, Shape, Side, added, weno};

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

    /// Whether a step should take each coefficient whose formula is a constant as a parameter, and not from its array.
    /// All that follows from such coefficients alone is then worked out once. Their differences must have no part in
    /// [`System::nonconservative`].
    fn hoists_uniform_coefficients(&self) -> bool {
        false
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

    /// Whether a face needs that solver whichever one is chosen, as an interface between two media does.
    fn needs_own_flux(&self, _face: &Face) -> Option<Mask> {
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
        let mut change = Change { distance: share * centre.cell.spacing(axis), ..faces[0].change_to(faces[1]) };
        // The difference of two offsets from the centre takes less work than that of the faces themselves.
        for (place, &middle) in centre.state.conserved.iter().enumerate() {
            if let [Some(lower), Some(upper)] = faces.map(|face| added(face.state.conserved[place], middle)) {
                change.conserved[place] = if lower.is(-upper) { upper + upper } else { upper.minus(lower) };
            }
        }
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
