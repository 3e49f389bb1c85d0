//! What a formula can see of the cell that it is evaluated in.

use std::sync::Arc;

use patchflux_dsl::{AXIS_NAMES, Centring, Expr, Param, Real, Trace, reject};

use crate::{Boundary, Problem};

/// One value in each cell.
pub type Formula = Arc<dyn Fn(&Cell) -> Expr + Send + Sync>;

/// Several values in each cell, one for each variable.
pub type Formulas = Arc<dyn Fn(&Cell) -> Vec<Expr> + Send + Sync>;

/// The scalar that holds the time of the state that a program reads.
pub(crate) const TIME: &str = "t";
/// The scalar that holds the time of the state that a program writes.
pub(crate) const NEXT_TIME: &str = "t_next";
/// The scalar that holds the step size.
pub(crate) const STEP: &str = "dt";
/// The array that holds the coefficients.
pub(crate) const COEFFICIENTS: &str = "coefficients";

/// The place and time at which a formula is evaluated. Shifting a value moves the place with it.
#[derive(Clone)]
pub struct Cell<'a> {
    problem: &'a Problem,
    trace: &'a Trace,
    coefficients: Vec<Expr>,
    time: &'static str,
    /// The axis and side (-0.5 or 0.5) of the face that stands in for the centre.
    face: Option<(usize, f64)>,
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
        Self { problem, trace, coefficients: Vec::new(), time: TIME, face: None }
    }

    /// The same cell at the time of the state that the program writes.
    pub(crate) fn afterwards(&self) -> Self {
        Self { time: NEXT_TIME, ..self.clone() }
    }

    /// The same cell, with its position moved to its lower and its upper face.
    pub(crate) fn faces(&self, axis: usize) -> [Self; 2] {
        [-0.5, 0.5].map(|side| Self { face: Some((axis, side)), ..self.clone() })
    }

    pub(crate) fn trace(&self) -> &'a Trace {
        self.trace
    }

    /// The number of axes.
    pub fn dimensions(&self) -> usize {
        self.problem.mesh.dimensions()
    }

    /// The coordinate along `axis`. It wraps on a periodic axis.
    #[track_caller]
    pub fn position(&self, axis: usize) -> Expr {
        let mesh = &self.problem.mesh;
        let mut index = self.trace.index(axis).to_real();
        let Some(&cells) = mesh.cells().get(axis) else { return index };
        let parameter = |what: &str, value| Param::new(&format!("{}_{what}", AXIS_NAMES[axis]), value).get::<Expr>();
        if matches!(self.problem.boundaries[axis][0], Boundary::Periodic) {
            let cells = parameter("cells", cells as f64);
            index -= cells * (index / cells).floor();
        }
        let side = self.face.filter(|face| face.0 == axis).map_or(0.0, |face| face.1);
        parameter("lower", mesh.lower()[axis]) + (index + (0.5 + side)) * self.spacing(axis)
    }

    /// The cell's width along `axis`.
    #[track_caller]
    pub fn spacing(&self, axis: usize) -> Expr {
        if axis >= self.dimensions() {
            return reject(format!("there is no axis {axis} in {}D; axes count from 0", self.dimensions()));
        }
        Param::new(&format!("d{}", AXIS_NAMES[axis]), self.problem.mesh.spacing(axis)).get()
    }

    /// The cell's width along x over that along `axis`: the literal 1 if they are equal.
    pub(crate) fn aspect(&self, axis: usize) -> Expr {
        let mesh = &self.problem.mesh;
        if mesh.spacing(axis) == mesh.spacing(0) { 1.0.into() } else { self.spacing(0) / self.spacing(axis) }
    }

    /// The time of the current stage.
    #[track_caller]
    pub fn time(&self) -> Expr {
        self.trace.scalar(self.time)
    }

    /// The size of the current step.
    #[track_caller]
    pub fn dt(&self) -> Expr {
        self.trace.scalar(STEP)
    }

    /// The value of one of the problem's coefficients. A coefficient's own formula cannot read the others.
    #[track_caller]
    pub fn coefficient(&self, name: &str) -> Expr {
        let place = self.problem.coefficients.iter().position(|(known, _)| known == name);
        match place.and_then(|place| self.coefficients.get(place)) {
            Some(&value) => value,
            None => reject(format!("no coefficient called `{name}` is available here")),
        }
    }
}

/// `values`, or a failed trace if there are not `needed` of them.
pub(crate) fn complete(what: &str, values: Vec<Expr>, needed: usize) -> Vec<Expr> {
    match values.len() {
        given if given == needed => values,
        given => vec![reject(format!("the {what} has {given} entries for {needed} variables")); needed],
    }
}
