//! What a system's methods take and give: states, their changes, and the rules that they must meet.

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::System;
use crate::Cell;
use crate::cell::{complete, mapped, zipped};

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
