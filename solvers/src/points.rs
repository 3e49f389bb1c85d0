//! What acts on the solution at single points, and what watches it while it is stepped.

use std::f64::consts::PI;
use std::sync::Arc;

use patchflux_dsl::{AXIS_NAMES, Centring, Condition, Expr, Mask, Real};

use crate::digits::shortened;
use crate::equations::State;
use crate::{Boundary, Cell, Formula, Problem};

/// The array that holds the running maxima and the arrival times.
pub(crate) const TRACKED: &str = "tracked";

/// Adds `wavelet` times a delta function to the rate of change of one evolved variable.
#[derive(Clone)]
pub(crate) struct PointSource {
    pub variable: String,
    pub at: Vec<f64>,
    pub wavelet: Formula,
}

/// Points at which one evolved variable is recorded, as accurately as the scheme has it.
#[derive(Clone)]
pub(crate) struct Receivers {
    pub name: String,
    pub variable: String,
    pub at: Vec<Vec<f64>>,
}

/// A tracked field's new value, from the solution and from its old one, which is NaN at the start.
type Tracker = Arc<dyn Fn(&Cell, &State, Expr) -> Expr + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Points {
    pub sources: Vec<PointSource>,
    /// Whether they have been made one of the problem's sources, which the stages take in.
    pub are_spread: bool,
    pub gauges: Vec<(String, Vec<f64>)>,
    pub receivers: Vec<Receivers>,
    pub trackers: Vec<(String, Tracker)>,
}

impl Points {
    /// The sources that are added to each step's result.
    pub fn added_afterwards(&self) -> &[PointSource] {
        if self.are_spread { &[] } else { &self.sources }
    }
}

/// Ricker's wavelet with this peak `frequency`, which is 1 at the time 0.
///
/// ```
/// assert_eq!(patchflux::ricker(25.0, 0.0), 1.0);
/// assert!(patchflux::ricker(25.0, 0.06_f64).abs() < 1e-7);
/// ```
pub fn ricker<R: Real>(frequency: R, time: R) -> R {
    let square = (PI * frequency * time).powi(2);
    (1.0 - 2.0 * square) * (-square).exp()
}

impl Problem {
    /// Adds `wavelet` times a delta function to the rate of change of the evolved `variable`, or for a
    /// [`Wave`](crate::equations::Wave) to its Laplacian. See there for an example.
    pub fn point_source(
        mut self,
        variable: &str,
        at: &[f64],
        wavelet: impl Fn(&Cell) -> Expr + Send + Sync + 'static,
    ) -> Self {
        self.points.sources.push(PointSource { variable: variable.into(), at: at.into(), wavelet: Arc::new(wavelet) });
        self
    }

    /// Records the output variables at a point after every step, interpolated linearly. See
    /// [`Samples`](crate::Samples) for an example.
    pub fn gauge(mut self, name: &str, at: &[f64]) -> Self {
        self.points.gauges.push((name.into(), at.into()));
        self
    }

    /// Records the evolved `variable` at some points after every step. See [`Wave`](crate::equations::Wave) for an
    /// example.
    pub fn receivers(mut self, name: &str, variable: &str, at: &[impl AsRef<[f64]>]) -> Self {
        let at = at.iter().map(|point| point.as_ref().into()).collect();
        self.points.receivers.push(Receivers { name: name.into(), variable: variable.into(), at });
        self
    }

    /// Keeps the largest value that `variable` has had in each cell, as the field `VARIABLE_max`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let step = |cell: &Cell| cell.position(0).lt(0.25).select(1.0, 0.0);
    /// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[20])?, Advection::new(&[-1.0], 0.0), step)
    ///     .maximum("q")
    ///     .arrival("ebb", |_, state| state.primitive[0].lt(0.5));
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.advance_to(Until::time(0.5))?;
    /// assert_eq!(simulation.field("q_max")?.into_f64()[..6], [1.0, 1.0, 1.0, 1.0, 1.0, 0.0]);
    /// assert!((simulation.field("ebb_arrival")?.into_f64()[0] - 0.24).abs() < 1e-12);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn maximum(mut self, variable: &str) -> Self {
        let names = [variable.to_string()];
        let larger = move |cell: &Cell, state: &State, old: Expr| {
            crate::schemes::larger(old, cell.problem().outputs(&names, cell, state)[0])
        };
        self.points.trackers.push((format!("{variable}_max"), Arc::new(larger)));
        self
    }

    /// Keeps the first step's time at which `condition` holds in each cell, as the field `NAME_arrival`. It is NaN until
    /// then.
    pub fn arrival(mut self, name: &str, condition: impl Fn(&Cell, &State) -> Mask + Send + Sync + 'static) -> Self {
        let first = move |cell: &Cell, state: &State, old: Expr| {
            (condition(cell, state) & !old.le(cell.time())).select(cell.time(), old)
        };
        self.points.trackers.push((format!("{name}_arrival"), Arc::new(first)));
        self
    }

    pub(crate) fn has_points(&self) -> bool {
        let Points { sources, gauges, receivers, .. } = &self.points;
        sources.len() + gauges.len() + receivers.len() > 0
    }

    /// The cells in the absorbing layers at the two ends of `axis`.
    pub(crate) fn layers(&self, axis: usize) -> [usize; 2] {
        self.boundaries[axis].each_ref().map(|side| if let Boundary::Absorbing(cells) = side { *cells } else { 0 })
    }

    /// Why nothing can be put `at` a place, if it cannot.
    pub(crate) fn objection_to_point(&self, at: &[f64]) -> Option<String> {
        let mesh = &self.mesh;
        if at.len() != mesh.dimensions() {
            return Some(format!(
                "a point in a {}D domain needs a coordinate for each axis, not {at:?}",
                mesh.dimensions()
            ));
        }
        (0..at.len()).find_map(|axis| {
            let [below, above] = self.layers(axis).map(|cells| cells as f64 * mesh.spacing(axis));
            let ([lower, upper], slack) =
                ([mesh.lower()[axis] + below, mesh.upper()[axis] - above], 1e-9 * mesh.spacing(axis));
            let part = if below + above > 0.0 { "between the absorbing layers" } else { "in the domain" };
            let [name, from, to] =
                [AXIS_NAMES[axis].into(), shortened(lower).to_string(), shortened(upper).to_string()];
            let is_outside = lower < upper && !(lower - slack..=upper + slack).contains(&at[axis]);
            is_outside.then(|| format!("{at:?} does not lie {part}, where {name} runs from {from} to {to}"))
        })
    }

    /// The names of the running maxima and the arrival times.
    pub(crate) fn tracked_names(&self) -> Vec<String> {
        self.points.trackers.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Each one's stored value, and what it becomes with `state`.
    pub(crate) fn tracked(&self, cell: &Cell, state: &State) -> Vec<[Expr; 2]> {
        let trackers = &self.points.trackers;
        let old =
            if trackers.is_empty() { Vec::new() } else { cell.trace().inputs(TRACKED, trackers.len(), Centring::Cell) };
        trackers.iter().zip(old).map(|((_, update), old)| [old, update(cell, state, old)]).collect()
    }

    /// The same as [`Problem::outputs`], for `names` that may be tracked ones too.
    pub(crate) fn observed(&self, names: &[String], cell: &Cell, state: &State) -> Vec<Expr> {
        let known = self.tracked_names();
        let others: Vec<String> = names.iter().filter(|name| !known.contains(name)).cloned().collect();
        let tracked = if others.len() < names.len() { self.tracked(cell, state) } else { Vec::new() };
        let mut others = self.outputs(&others, cell, state).into_iter();
        let value =
            |name| known.iter().position(|own| own == name).map(|place| tracked[place][1]).or_else(|| others.next());
        names.iter().filter_map(value).collect()
    }

    /// Takes in the `state` that a step starts from, which no retry of that step changes.
    pub(crate) fn track(&self, cell: &Cell, state: &State) {
        self.tracked(cell, state).into_iter().for_each(|[old, new]| cell.trace().overwrite(old, new));
    }
}
