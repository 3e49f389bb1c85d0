//! The face between two cells, as a Riemann solver sees it.

use patchflux_dsl::{Condition, Expr, Mask};

use crate::Cell;
use crate::cell::{complete, mapped, zipped};
use crate::equations::{Change, Requirement, State, System};

/// A state, and the place and the coefficients that go with it.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::schemes::Side;
///
/// let burgers = patchflux::equations::Typed::<_, 1>(Burgers::<1>::new(0.0));
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[4.0], &[4])?, burgers.0.clone(), |c| c.position(0).powi(2));
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
///
/// // The largest jump at a face, if each cell's value were constant.
/// let jump = simulation.maximum_of(|cell, state| {
///     let centre = Side { cell: cell.clone(), state: state.clone() };
///     let [lower, upper] = centre.faces(&burgers, &|value| [value; 2], &|value| [value; 2], 0);
///     upper.change_to(&lower.at(0, 1)).conserved[0]
/// })?;
/// assert_eq!(jump, 3.5 * 3.5 - 2.5 * 2.5);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Side<'a> {
    /// The place, the time and the coefficients.
    pub cell: Cell<'a>,
    /// The variables.
    pub state: State,
}

impl<'a> Side<'a> {
    /// The same, `cells` away along `axis`.
    pub fn at(&self, axis: usize, cells: i32) -> Self {
        if cells == 0 {
            self.clone()
        } else {
            Self { cell: self.cell.at(axis, cells), state: self.state.at(axis, cells) }
        }
    }

    /// A cell's lower and upper face along `axis`, from how its primitive variables and coefficients are reconstructed.
    pub fn faces(
        &self,
        system: &(impl System + ?Sized),
        of_primitive: &dyn Fn(Expr) -> [Expr; 2],
        of_coefficient: &dyn Fn(Expr) -> [Expr; 2],
        axis: usize,
    ) -> [Self; 2] {
        let cells = self.cell.faces(axis);
        [0, 1].map(|side| {
            let cell = cells[side].with_coefficients(mapped(self.cell.coefficients(), |c| of_coefficient(c)[side]));
            let primitive = mapped(&self.state.primitive, |w| of_primitive(w)[side]);
            Self { state: State::of_primitive(system, &cell, primitive), cell }
        })
    }

    /// What changes from here to `other`, over no distance.
    pub fn change_to(&self, other: &Self) -> Change<'a> {
        let difference = |from, to| zipped(from, to, |from, to| if from.is(to) { 0.0.into() } else { to - from });
        let cell = self.cell.with_coefficients(difference(self.cell.coefficients(), other.cell.coefficients()));
        Change { conserved: difference(&self.state.conserved, &other.state.conserved), cell, distance: 0.0.into() }
    }

    /// This side where `mask` holds, and the values of `other` elsewhere.
    pub(super) fn or(&self, other: &Self, mask: Mask) -> Self {
        let pick = |own: Expr, other| if own.is(other) { own } else { mask.select(own, other) };
        let coefficients = zipped(self.cell.coefficients(), other.cell.coefficients(), pick);
        Self { cell: self.cell.with_coefficients(coefficients), state: self.state.or(&other.state, mask) }
    }

    /// This side where it is admissible, and the values of `other` elsewhere. A primitive variable that is out of its
    /// own bounds is replaced alone.
    pub(super) fn if_admissible_or(&self, other: &Self, system: &dyn System) -> Self {
        let (mut own, mut joint) = (self.clone(), Vec::new());
        for rule in system.requirements(&self.cell, &self.state) {
            match self.state.primitive.iter().position(|w| rule.is_bound && w.is(rule.value)) {
                Some(place) => own.state.primitive[place] = rule.holds.select(rule.value, other.state.primitive[place]),
                None => joint.push(rule),
            }
        }
        let Self { cell, state } = if joint.is_empty() { own } else { own.or(other, Requirement::all(&joint)) };
        Self { state: State::of_primitive(system, &cell, state.primitive), cell }
    }
}

/// What passes through a face in a unit of time and area, for each variable.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::schemes::{Crossing, Face};
///
/// /// A wind of speed 1, whose own Riemann solver takes the state on the left.
/// struct Wind;
///
/// impl System for Wind {
/// #   fn variables(&self) -> Vec<String> { vec!["q".into()] }
/// #   fn flux(&self, _: &Cell, state: &State, _: usize) -> Vec<Expr> { state.conserved.clone() }
/// #   fn max_speed(&self, _: &Cell, _: &State, _: usize) -> Expr { 1.0.into() }
///     // ...
///     fn sharpest_flux(&self) -> Flux {
///         Flux::Exact
///     }
///     fn own_flux(&self, face: &Face) -> Option<Crossing> {
///         let [left, _] = face.fluxes(self);
///         Some(Crossing::of(left))
///     }
/// }
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[4.0], &[4])?, Wind, |cell| cell.position(0).floor());
/// let mut simulation = problem.boundary(Boundary::Periodic).dt(1.0).on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert_eq!(simulation.field("q")?.into_f64(), [3.0, 0.0, 1.0, 2.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Crossing {
    /// What the cell on the left loses.
    pub leaving: Vec<Expr>,
    /// What the cell on the right gains. It is the same, but for non-conservative products.
    pub entering: Vec<Expr>,
}

impl Crossing {
    /// A flux that conserves every variable.
    pub fn of(flux: Vec<Expr>) -> Self {
        Self { leaving: flux.clone(), entering: flux }
    }

    pub(super) fn zipped(&self, other: &Self, combine: impl Fn(Expr, Expr) -> Expr) -> Self {
        Self {
            leaving: zipped(&self.leaving, &other.leaving, &combine),
            entering: zipped(&self.entering, &other.entering, &combine),
        }
    }
}

/// The two sides of a cell's upper face.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::schemes::{Face, RiemannSolver};
///
/// /// The flux of the mean state, damped at the larger speed.
/// struct MeanState;
///
/// impl RiemannSolver for MeanState {
///     fn name(&self) -> &str {
///         "mean-state"
///     }
///     fn flux(&self, system: &dyn System, face: &Face) -> Vec<Expr> {
///         let ([left, right], jump) = (face.lists(|side| side.state.conserved.clone()), face.jump(system));
///         let mean = left.iter().zip(right).map(|(&left, right)| 0.5 * (left + right)).collect();
///         let flux = system.flux(&face.cell(), &State::of_conserved(system, &face.cell(), mean), face.axis());
///         let speeds = face.each(|side| system.max_speed(&side.cell, &side.state, face.axis()));
///         flux.iter().zip(jump).map(|(&flux, jump)| flux - 0.5 * speeds[0].max(speeds[1]) * jump).collect()
///     }
/// }
/// let step = |cell: &Cell| cell.position(0).lt(0.25).select(1.0, 0.0);
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[20])?, Burgers::<1>::new(0.0), step)
///     .scheme(Scheme { flux: Some(Flux::Custom(&MeanState)), ..Scheme::default() });
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(0.5))?;
/// // The shock has moved from x = 0.25 to 0.5.
/// let u = simulation.field("u")?.into_f64();
/// assert!(u[9] > 0.5 && u[10] < 0.5);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Face<'a> {
    sides: [Side<'a>; 2],
    /// The cells by which the right side must still be shifted. Work that is done first is shared with the left side.
    ahead: i32,
    axis: usize,
    /// Whether the non-conservative product is accounted for.
    is_balanced: bool,
}

impl<'a> Face<'a> {
    /// The upper face of a cell that has these states at its own two faces.
    pub(super) fn above([lower, upper]: [Side<'a>; 2], axis: usize) -> Self {
        Self { sides: [upper, lower], ahead: 1, axis, is_balanced: false }
    }

    /// The same face with other sides.
    pub fn with_sides(&self, sides: [Side<'a>; 2]) -> Self {
        Self { sides, ahead: 0, ..*self }
    }

    pub(super) fn balanced(self) -> Self {
        Self { is_balanced: true, ..self }
    }

    /// The axis that crosses it.
    pub fn axis(&self) -> usize {
        self.axis
    }

    /// The left and the right side.
    pub fn sides(&self) -> [Side<'a>; 2] {
        [self.sides[0].clone(), self.sides[1].at(self.axis, self.ahead)]
    }

    /// A value on the left and on the right.
    pub fn each(&self, value: impl Fn(&Side<'a>) -> Expr) -> [Expr; 2] {
        [value(&self.sides[0]), value(&self.sides[1]).at(self.axis, self.ahead)]
    }

    /// A list of values on the left and on the right.
    pub fn lists(&self, values: impl Fn(&Side<'a>) -> Vec<Expr>) -> [Vec<Expr>; 2] {
        [values(&self.sides[0]), mapped(&values(&self.sides[1]), |value| value.at(self.axis, self.ahead))]
    }

    /// The face's place, with the mean of the two sides' coefficients.
    pub fn cell(&self) -> Cell<'a> {
        let [left, right] = self.lists(|side| side.cell.coefficients().into());
        self.sides[0].cell.with_coefficients(zipped(&left, &right, |left, right| 0.5 * (left + right)))
    }

    /// The system's flux on the left and on the right.
    pub fn fluxes(&self, system: &dyn System) -> [Vec<Expr>; 2] {
        self.lists(|side| complete("flux", system.flux(&side.cell, &side.state, self.axis), side.state.conserved.len()))
    }

    /// The jump in the conserved variables from left to right, which a solver damps. What a jump in the coefficients
    /// alone makes of it is left out, since equal primitive variables are meant to be a steady state.
    pub fn jump(&self, system: &dyn System) -> Vec<Expr> {
        let [left, right] = match converts_by_place(system, &self.sides[0]) {
            true => self.lists(|side| side.state.primitive.clone()).map(|w| system.to_conserved(&self.cell(), &w)),
            false => self.lists(|side| side.state.conserved.clone()),
        };
        zipped(&left, &right, |left, right| right - left)
    }

    /// A conservative `flux`, with the integral of the non-conservative product shared between the left and the right
    /// cell. The path is the straight one, and Gauss's two points are exact for a cubic along it.
    pub fn sharing_products(&self, system: &dyn System, flux: Vec<Expr>, shares: [Expr; 2]) -> Crossing {
        let ([left, right], middle) = (self.sides(), self.cell());
        let (change, mean) =
            (left.change_to(&right), zipped(&left.state.conserved, &right.state.conserved, Expr::plus));
        let product_at = |offset: f64| {
            let coefficients = zipped(middle.coefficients(), change.cell.coefficients(), |c, dc| c + offset * dc);
            let cell = middle.with_coefficients(coefficients);
            let conserved = zipped(&mean, &change.conserved, |sum, dq| 0.5 * sum + offset * dq);
            let product =
                system.nonconservative(&cell, &State::of_conserved(system, &cell, conserved), &change, self.axis);
            product.map(|product| complete("non-conservative product", product, flux.len()))
        };
        let offset = 0.5 / 3f64.sqrt();
        let (Some(first), Some(second), false) = (product_at(-offset), product_at(offset), self.is_balanced) else {
            return Crossing::of(flux);
        };
        let integral = zipped(&first, &second, |a, b| if a.is(b) { a } else { 0.5 * (a + b) });
        Crossing {
            leaving: zipped(&flux, &integral, |flux, integral| flux.plus(shares[0].times(integral))),
            entering: zipped(&flux, &integral, |flux, integral| flux.minus(shares[1].times(integral))),
        }
    }

    /// The crossing of a system that is all non-conservative product, if the waves leave `middle` at the face.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// use patchflux::equations::Change;
    /// use patchflux::schemes::{Crossing, Face};
    ///
    /// /// `∂q/∂t + ∂q/∂x = 0` as a product, with two ways to send all of a jump to the right.
    /// struct Wind(bool);
    ///
    /// impl System for Wind {
    /// #   fn variables(&self) -> Vec<String> { vec!["q".into()] }
    /// #   fn flux(&self, _: &Cell, _: &State, _: usize) -> Vec<Expr> { vec![0.0.into()] }
    /// #   fn max_speed(&self, _: &Cell, _: &State, _: usize) -> Expr { 1.0.into() }
    /// #   fn sharpest_flux(&self) -> Flux { Flux::Exact }
    ///     // ...
    ///     fn nonconservative(&self, _: &Cell, _: &State, change: &Change, _: usize) -> Option<Vec<Expr>> {
    ///         Some(change.conserved.clone())
    ///     }
    ///     fn own_flux(&self, face: &Face) -> Option<Crossing> {
    ///         match self.0 {
    ///             true => face.through(self, &face.sides()[0].state.conserved),
    ///             false => Some(face.sharing_products(self, vec![0.0.into()], [0.0.into(), 1.0.into()])),
    ///         }
    ///     }
    /// }
    /// for wind in [Wind(true), Wind(false)] {
    ///     let problem = Problem::from_system(Mesh::new(&[0.0], &[4.0], &[4])?, wind, |cell| cell.position(0).floor());
    ///     let mut simulation = problem.boundary(Boundary::Periodic).dt(1.0).on(BackendKind::Reference).build()?;
    ///     simulation.step()?;
    ///     assert_eq!(simulation.field("q")?.into_f64(), [3.0, 0.0, 1.0, 2.0]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub fn through(&self, system: &dyn System, middle: &[Expr]) -> Option<Crossing> {
        let [leaving, entering] = self.sides().map(|side| {
            let middle = Side { state: State::of_conserved(system, &side.cell, middle.into()), ..side.clone() };
            system.nonconservative(&side.cell, &side.state, &side.change_to(&middle), self.axis)
        });
        Some(Crossing { leaving: leaving?, entering: entering? })
    }
}

/// Whether the conserved variables depend on the coefficients or the position, and not only on the primitive ones.
pub(super) fn converts_by_place(system: &dyn System, Side { cell, state }: &Side) -> bool {
    let [here, there] = [cell.clone(), cell.at(0, 1)].map(|cell| system.to_conserved(&cell, &state.primitive));
    here.iter().zip(there).any(|(here, there)| !here.is(there))
}

/// Whether the system has a [`System::balance`] of its own.
pub(crate) fn is_balanced(system: &dyn System, side: &Side) -> bool {
    system.balance(&Face::above([side.clone(), side.clone()], 0)).is_some()
}
