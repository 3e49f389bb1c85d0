//! A state at which the equations are tried, and how messages name it.

use patchflux_dsl::Offset;

use crate::Problem;
use crate::digits::brief;

/// The most values that a message lists.
const MOST_LISTED: usize = 12;

/// Where a state comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// A cell or a ghost holds it, or will.
    Real,
    /// It lies between two real states.
    Mixed,
    /// It lies near a real state.
    Perturbed,
}

#[derive(Clone)]
pub(crate) struct Sample {
    pub origin: Origin,
    pub cell: Offset,
    pub time: f64,
    pub conserved: Vec<f64>,
    pub coefficients: Vec<f64>,
    /// The primitive variables that it was converted from, if it was.
    pub given: Option<Vec<f64>>,
}

impl Sample {
    /// The same place with `conserved` variables that were made up.
    pub(super) fn varied(&self, origin: Origin, conserved: Vec<f64>) -> Self {
        Self { origin, conserved, given: None, ..self.clone() }
    }

    /// A phrase that starts with "at".
    pub(super) fn describe(&self, problem: &Problem) -> String {
        let (names, values) = match &self.given {
            Some(given) => (problem.initial_names(), given),
            None => (problem.evolved_names(), &self.conserved),
        };
        let names = names.iter().chain(problem.coefficients.iter().map(|(name, _)| name));
        let pairs = names.zip(values.iter().chain(&self.coefficients));
        let mut state: Vec<String> = pairs.map(|(name, &value)| format!("{name} = {}", brief(value))).collect();
        if state.len() > MOST_LISTED {
            state.splice(MOST_LISTED.., ["...".into()]);
        }
        let mesh = &problem.mesh;
        let cell: Vec<i64> = (0..mesh.dimensions()).map(|axis| self.cell[axis].into()).collect();
        let position: Vec<String> = (0..cell.len()).map(|axis| brief(mesh.centre(axis, cell[axis]))).collect();
        let is_inside = cell.iter().zip(mesh.cells()).all(|(&index, &cells)| (0..cells as i64).contains(&index));
        let relation = match self.origin {
            Origin::Real => "the state",
            Origin::Mixed => "a mixture of another state with that",
            Origin::Perturbed => "a perturbation of the state",
        };
        format!(
            "at {}, {relation} in {} {cell:?} at position [{}] and t = {}",
            state.join(", "),
            if is_inside { "cell" } else { "the boundary's ghost cell" },
            position.join(", "),
            brief(self.time)
        )
    }
}

/// For each place in some `lists`, the largest magnitude that is finite.
pub(super) fn magnitudes<'a>(lists: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
    lists.fold(Vec::new(), |mut largest, list| {
        largest.resize(list.len(), 0.0);
        let finite = largest.iter_mut().zip(list).filter(|(_, value)| value.is_finite());
        finite.for_each(|(largest, value)| *largest = value.abs().max(*largest));
        largest
    })
}
