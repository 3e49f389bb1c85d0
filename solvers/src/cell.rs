//! What a formula can see of the cell that it is evaluated in.

use std::sync::Arc;

use patchflux_dsl::{AXIS_NAMES, Centring, Expr, MAX_DIMENSIONS, Mask, Param, Real, Trace, reject};

use crate::equations::State;
use crate::sides::Outflows;
use crate::{Boundary, Coordinates, Problem};

/// One value in each cell.
///
/// ```
/// # use patchflux::prelude::*;
/// let step: patchflux::Formula = std::sync::Arc::new(|cell| 0.5 * cell.spacing(0));
/// let mut problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |_| 1.0.into());
/// problem.step = patchflux::StepSize::Fixed(step);
/// assert_eq!(problem.on(BackendKind::Reference).build()?.fixed_step(), Some(0.125));
/// # Ok::<(), Error>(())
/// ```
pub type Formula = Arc<dyn Fn(&Cell) -> Expr + Send + Sync>;

/// Several values in each cell, one for each variable.
///
/// ```
/// # use patchflux::prelude::*;
/// let initial: patchflux::Formulas = std::sync::Arc::new(|cell| vec![cell.position(0), 0.0.into()]);
/// let water = Method::from_system(ShallowWater::new(1, 9.81, 0.0));
/// let problem = Problem::new(Mesh::new(&[0.0], &[1.0], &[4])?, water, initial);
/// assert_eq!(problem.on(BackendKind::Reference).build()?.integral("h")?, 0.5);
/// # Ok::<(), Error>(())
/// ```
pub type Formulas = Arc<dyn Fn(&Cell) -> Vec<Expr> + Send + Sync>;

/// One value in each cell that depends on the solution there.
///
/// ```
/// # use patchflux::prelude::*;
/// let energy: patchflux::StateFormula = std::sync::Arc::new(|_, state| 0.5 * state.conserved[0].powi(2));
/// let mut problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |_| 4.0.into());
/// problem.derived.push(("energy".into(), energy));
/// assert_eq!(problem.on(BackendKind::Reference).build()?.integral("energy")?, 8.0);
/// # Ok::<(), Error>(())
/// ```
pub type StateFormula = Arc<dyn Fn(&Cell, &State) -> Expr + Send + Sync>;

/// A value for each variable that depends on the solution.
///
/// ```
/// # use patchflux::prelude::*;
/// let push: patchflux::StateFormulas = std::sync::Arc::new(|_, state| vec![1.0.into(); state.conserved.len()]);
/// let mut problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |_| 1.0.into());
/// problem.sources.push(push);
/// let mut simulation = problem.dt(0.125).on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert_eq!(simulation.maximum("u")?, 1.125);
/// # Ok::<(), Error>(())
/// ```
pub type StateFormulas = Arc<dyn Fn(&Cell, &State) -> Vec<Expr> + Send + Sync>;

/// The scalar that holds the time of the state that a program reads.
pub(crate) const TIME: &str = "t";
/// The scalar that holds the time of the state that a program writes.
pub(crate) const NEXT_TIME: &str = "t_next";
/// The scalar that holds the step size.
pub(crate) const STEP: &str = "dt";
/// The scalar that holds the gap between 1 and the next number of the run's precision.
pub(crate) const EPSILON: &str = "epsilon";
/// The array that holds the coefficients.
pub(crate) const COEFFICIENTS: &str = "coefficients";

/// What follows an axis's name in that of the parameter from which positions are counted.
const LOWER: &str = "lower";

/// Whether a scalar is the grid's lower corner along an axis, or a time.
pub(crate) fn is_place_or_time(scalar: &str) -> bool {
    let is_corner = scalar.split_once('_').is_some_and(|(axis, what)| AXIS_NAMES.contains(&axis) && what == LOWER);
    is_corner || [TIME, NEXT_TIME].contains(&scalar)
}

#[derive(Clone, Copy)]
enum Time {
    Scalar(&'static str),
    Given(Expr),
}

/// The place and time at which a formula is evaluated. Shifting a value moves the place with it.
///
/// ```
/// # use patchflux::prelude::*;
/// let clock = Stencil::new(["end"], |cell, _| [cell.time() + cell.dt()]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[8.0], &[4])?, clock, |_| Expr::from(0.0))
///     .coefficient("height", |cell| 10.0 * cell.position(0))
///     .derive("ahead", |cell, _| cell.at(0, 1).coefficient("height"));
/// let mut simulation = problem.dt(0.5).on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::steps(2))?;
/// assert_eq!(simulation.maximum("end")?, 1.0);
/// assert_eq!(simulation.field("ahead")?.into_f64(), [30.0, 50.0, 70.0, 70.0]);
///
/// let mut largest = |value: fn(&Cell) -> Expr| simulation.maximum_of(|cell, _| value(cell));
/// assert_eq!(largest(|cell| cell.positions()[0])?, 7.0);
/// assert_eq!(largest(|cell| cell.faces(0)[1].position(0))?, 8.0);
/// assert_eq!(largest(|cell| cell.spacing(0).powi((cell.dimensions() + cell.coordinates().angles()) as i32))?, 2.0);
/// assert_eq!(largest(|cell| cell.coefficients()[0] + cell.coefficient_or("snow", 1.0))?, 71.0);
/// assert_eq!(largest(|cell| cell.epsilon())?, f64::EPSILON);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Cell<'a> {
    problem: &'a Problem,
    trace: &'a Trace,
    coefficients: Vec<Expr>,
    /// Only the set-up has them.
    pub(crate) rasters: Vec<Expr>,
    pub(crate) outflows: Outflows<'a>,
    time: Time,
    /// The coordinates, unless they follow from the cell's number.
    position: Option<Vec<Expr>>,
    /// How far from the centre the place lies, in cells.
    within: [f64; MAX_DIMENSIONS],
}

impl<'a> Cell<'a> {
    /// A cell whose coefficients are read from their array.
    pub(crate) fn new(problem: &'a Problem, trace: &'a Trace) -> Self {
        let coefficients = match problem.coefficients.len() {
            0 => Vec::new(),
            count => trace.inputs(COEFFICIENTS, count, Centring::Cell),
        };
        Self { coefficients, ..Self::without_coefficients(problem, trace) }
    }

    pub(crate) fn without_coefficients(problem: &'a Problem, trace: &'a Trace) -> Self {
        let (coefficients, rasters, outflows, position, within) = Default::default();
        Self { problem, trace, coefficients, rasters, outflows, time: Time::Scalar(TIME), position, within }
    }

    /// The same cell at the time of the state that the program writes.
    pub(crate) fn afterwards(&self) -> Self {
        Self { time: Time::Scalar(NEXT_TIME), ..self.clone() }
    }

    pub(crate) fn with_time(&self, time: Expr) -> Self {
        Self { time: Time::Given(time), ..self.clone() }
    }

    pub(crate) fn feeling(&self, outflows: Outflows<'a>) -> Self {
        Self { outflows, ..self.clone() }
    }

    pub(crate) fn with_position(&self, position: Vec<Expr>) -> Self {
        Self { position: Some(position), ..self.clone() }
    }

    /// The same cell with other values for all the problem's coefficients.
    pub(crate) fn with_coefficients(&self, coefficients: Vec<Expr>) -> Self {
        Self { coefficients, ..self.clone() }
    }

    /// The same cell with another value for one of them.
    pub(crate) fn with_coefficient(&self, name: &str, value: Expr) -> Self {
        let mut cell = self.clone();
        self.place_of(name).into_iter().for_each(|place| cell.coefficients[place] = value);
        cell
    }

    /// The same cell with parameters for the problem's uniform coefficients.
    pub(crate) fn hoisted(self) -> Self {
        let hoist = |cell: Self, (name, value): &(String, f64)| {
            cell.with_coefficient(name, Param::new(&format!("{COEFFICIENTS}_{name}"), *value).get())
        };
        self.problem.uniform.iter().fold(self, hoist)
    }

    /// The same cell, with its position moved to its lower and its upper face.
    pub fn faces(&self, axis: usize) -> [Self; 2] {
        [-0.5, 0.5].map(|side| {
            let mut face = self.clone();
            face.within[axis] = side;
            face
        })
    }

    /// The same cell, with its position on the lower face of each axis that has a bit in `axes`.
    pub(crate) fn staggered(&self, axes: u8) -> Self {
        Self { within: std::array::from_fn(|axis| -0.5 * f64::from(axes >> axis & 1)), ..self.clone() }
    }

    /// The cell `cells` away along `axis`.
    pub fn at(&self, axis: usize, cells: i32) -> Self {
        let shift = |values: &[Expr]| values.iter().map(|value| value.at(axis, cells)).collect();
        let moved = self.with_position(shift(&self.positions())).with_coefficients(shift(&self.coefficients));
        Self { rasters: shift(&self.rasters), ..moved }
    }

    pub(crate) fn trace(&self) -> &'a Trace {
        self.trace
    }

    pub(crate) fn problem(&self) -> &'a Problem {
        self.problem
    }

    /// The number of axes.
    pub fn dimensions(&self) -> usize {
        self.problem.mesh.dimensions()
    }

    /// What the axes stand for.
    pub fn coordinates(&self) -> Coordinates {
        self.problem.mesh.coordinates()
    }

    /// The cell's number along `axis`, from 0, and the number of cells there.
    pub(crate) fn count(&self, axis: usize) -> [Expr; 2] {
        [self.trace.index(axis).to_real(), self.of_axis(axis, "cells", self.problem.mesh.cells()[axis] as f64)]
    }

    /// Whether its upper face along `axis` lies on the grid's lower `side`, 0, or on its upper one.
    pub(crate) fn is_before_side(&self, axis: usize, side: usize) -> Mask {
        let [index, cells] = self.count(axis);
        index.equals(if side == 0 { (-1.0).into() } else { cells - 1.0 })
    }

    fn of_axis(&self, axis: usize, what: &str, value: f64) -> Expr {
        Param::new(&format!("{}_{what}", AXIS_NAMES[axis]), value).get()
    }

    /// The coordinate along `axis`. It wraps on a periodic axis.
    #[track_caller]
    pub fn position(&self, axis: usize) -> Expr {
        if axis >= self.dimensions() {
            return self.spacing(axis);
        }
        if let Some(position) = &self.position {
            return position[axis];
        }
        let [mut index, cells] = self.count(axis);
        if matches!(self.problem.boundaries[axis][0], Boundary::Periodic) {
            index -= cells * (index / cells).floor();
        }
        let lower = self.of_axis(axis, LOWER, self.problem.mesh.lower()[axis]);
        lower + (index + (0.5 + self.within[axis])) * self.spacing(axis)
    }

    /// All coordinates, x first.
    pub fn positions(&self) -> Vec<Expr> {
        (0..self.dimensions()).map(|axis| self.position(axis)).collect()
    }

    /// The cell's width along `axis`, in the unit of its coordinate.
    #[track_caller]
    pub fn spacing(&self, axis: usize) -> Expr {
        if axis >= self.dimensions() {
            return reject(format!("there is no axis {axis} in {}D; axes count from 0", self.dimensions()));
        }
        Param::new(&format!("d{}", AXIS_NAMES[axis]), self.problem.mesh.spacing(axis)).get()
    }

    /// The spacing in x over the cell's [width](Cell::width) along `axis`: the literal 1 if they are equal.
    pub(crate) fn aspect(&self, axis: usize) -> Expr {
        let mesh = &self.problem.mesh;
        let is_equal = mesh.spacing(axis) == mesh.spacing(0) && !mesh.coordinates().is_lonlat();
        if is_equal { 1.0.into() } else { self.spacing(0) / self.width(axis) }
    }

    /// The time of the current stage.
    #[track_caller]
    pub fn time(&self) -> Expr {
        match self.time {
            Time::Scalar(name) => self.trace.scalar(name),
            Time::Given(time) => time,
        }
    }

    /// The scalar that holds the time, or that a given time is counted from.
    pub(crate) fn time_scalar(&self) -> &'static str {
        if let Time::Scalar(name) = self.time { name } else { TIME }
    }

    /// The size of the current step.
    #[track_caller]
    pub fn dt(&self) -> Expr {
        self.trace.scalar(STEP)
    }

    /// The gap between 1 and the next number of the run's precision.
    #[track_caller]
    pub fn epsilon(&self) -> Expr {
        self.trace.scalar(EPSILON)
    }

    /// The values of all the problem's coefficients, in order.
    pub fn coefficients(&self) -> &[Expr] {
        &self.coefficients
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.problem.coefficients.iter().take(self.coefficients.len()).position(|(known, _)| known == name)
    }

    /// The value of one of the problem's coefficients. A coefficient's own formula cannot read the others.
    #[track_caller]
    pub fn coefficient(&self, name: &str) -> Expr {
        match self.place_of(name) {
            Some(place) => self.coefficients[place],
            None => reject(format!("no coefficient called `{name}` is available here")),
        }
    }

    /// The same, or `otherwise` if the problem has no such coefficient.
    pub fn coefficient_or(&self, name: &str, otherwise: impl Into<Expr>) -> Expr {
        self.place_of(name).map_or_else(|| otherwise.into(), |place| self.coefficients[place])
    }
}

/// `values`, or a failed trace if there are not `needed` of them.
pub(crate) fn complete(what: &str, values: Vec<Expr>, needed: usize) -> Vec<Expr> {
    match values.len() {
        given if given == needed => values,
        given => vec![reject(format!("the {what} has {given} entries for {needed} variables")); needed],
    }
}

/// `combine` of the entries of two lists, place by place.
pub(crate) fn zipped(a: &[Expr], b: &[Expr], combine: impl Fn(Expr, Expr) -> Expr) -> Vec<Expr> {
    a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
}

/// `change` of each entry of a list.
pub(crate) fn mapped(values: &[Expr], change: impl Fn(Expr) -> Expr) -> Vec<Expr> {
    values.iter().copied().map(change).collect()
}
