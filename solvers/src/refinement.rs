//! Where and when a problem's mesh is refined.

use std::sync::Arc;

use patchflux_dsl::{AXIS_NAMES, Mask, Precision};
use serde::Serialize;

use crate::equations::State;
use crate::schemes::Reconstruction;
use crate::{Cell, Error, Method, Problem};

/// The most levels above the base grid.
const MOST_LEVELS: usize = 16;
/// Beyond so many cells along an axis, single precision cannot tell their centres apart.
const MOST_SINGLE_CELLS: usize = 1 << 22;

/// A condition on a cell and its state.
pub(crate) type Criterion = Arc<dyn Fn(&Cell, &State) -> Mask + Send + Sync>;

/// Levels of patches above a problem's mesh, each twice as fine as the one below.
///
/// ```
/// use patchflux::Refinement;
/// use patchflux::prelude::*;
///
/// let step = |cell: &Cell| cell.position(0).lt(0.25).select(1.0, 0.0);
/// let at_jumps = Refinement::new(2).wherever(|_, state| (state.at(0, 1).conserved[0] - state.conserved[0]).lt(-0.1));
/// let mesh = Mesh::new(&[0.0], &[1.0], &[32])?.with_patch(&[8])?;
/// let problem = Problem::from_law(mesh, Burgers::<1>::new(0.0), step).refine(at_jumps);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::time(0.5))?;
///
/// // Fields are sampled on the finest grid, of which only the part round the shock exists.
/// let u = simulation.field("u")?.into_f64();
/// assert!(u.len() == 128 && u[62] > 0.9 && u[65] < 0.1);
/// assert!(simulation.levels()[2].cells < 64);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Refinement {
    /// How many levels there may be.
    pub levels: usize,
    /// Whether each level takes steps of its own size. Otherwise all take the shortest.
    pub subcycles: bool,
    /// Whether coarse cells take the fluxes of their finer neighbours. Without that, totals drift.
    pub refluxes: bool,
    /// The bytes that one rank's patches may take. The default is half of what is free.
    pub memory: Option<usize>,
    /// The boxes that are refined whatever the solution does.
    pub regions: Vec<Region>,
    pub(crate) criterion: Option<Criterion>,
}

/// A box that has at least some level for some time.
///
/// ```
/// use patchflux::prelude::*;
/// use patchflux::{Refinement, Region};
///
/// let harbour = Region::new(&[0.5], &[0.6]).level(1).during(0.25, 0.5);
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[32])?, Burgers::<1>::new(0.0), |_| 1.0.into());
/// let mut simulation = problem.refine(Refinement::new(3).region(harbour)).on(BackendKind::Reference).build()?;
/// let mut patches_at = |time| simulation.advance_to(Until::time(time)).map(|()| simulation.levels()[1].patches);
/// assert_eq!([patches_at(0.2)?, patches_at(0.3)?, patches_at(0.6)?], [0, 1, 0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Region {
    pub(crate) lower: Vec<f64>,
    pub(crate) upper: Vec<f64>,
    pub(crate) level: Option<usize>,
    pub(crate) times: [f64; 2],
}

impl Region {
    /// The box between two corners, at the finest level and at all times.
    pub fn new(lower: &[f64], upper: &[f64]) -> Self {
        Self { lower: lower.into(), upper: upper.into(), level: None, times: [0.0, f64::MAX] }
    }

    /// The same at this level or a finer one.
    pub fn level(self, level: usize) -> Self {
        Self { level: Some(level), ..self }
    }

    /// The same from the time `start` to the time `end`.
    pub fn during(self, start: f64, end: f64) -> Self {
        Self { times: [start, end], ..self }
    }

    /// Why `problem` cannot have it, if it cannot.
    pub(crate) fn objection(&self, problem: &Problem, levels: usize) -> Option<String> {
        let (Self { lower, upper, level, times: [start, end] }, mesh) = (self, &problem.mesh);
        if [lower.len(), upper.len()] != [mesh.dimensions(); 2] {
            return Some(format!("a region's corners need {} coordinates, not {lower:?}", mesh.dimensions()));
        }
        let along = |axis: usize| {
            let (name, from, to) = (AXIS_NAMES[axis], mesh.lower()[axis], mesh.upper()[axis]);
            match (lower[axis] <= upper[axis], lower[axis] <= to && from <= upper[axis]) {
                (false, _) => Some(format!("a region's `lower` must not be above its `upper`, but is in {name}")),
                (_, false) => Some(format!("this region misses the domain, where {name} runs from {from} to {to}")),
                _ => None,
            }
        };
        let is_ordered = start <= end;
        match level.filter(|level| !(1..=levels).contains(level)) {
            Some(level) => Some(format!("a region's `level` is {level}, but must be from 1 to `levels`, {levels}")),
            None if !is_ordered => Some(format!("a region cannot end at {end} if it starts at {start}")),
            None => (0..mesh.dimensions()).find_map(along),
        }
    }
}

impl Refinement {
    /// Up to so many `levels`, which are used nowhere yet.
    pub fn new(levels: usize) -> Self {
        Self { levels, subcycles: true, refluxes: true, memory: None, regions: Vec::new(), criterion: None }
    }

    /// Covers each cell in which `condition` holds, and a buffer round it, with the next level. It may read neighbours.
    pub fn wherever(self, condition: impl Fn(&Cell, &State) -> Mask + Send + Sync + 'static) -> Self {
        Self { criterion: Some(Arc::new(condition)), ..self }
    }

    /// Adds a fixed region.
    pub fn region(mut self, region: Region) -> Self {
        self.regions.push(region);
        self
    }

    /// Refuses what cannot be refined.
    pub(crate) fn validate(&self, problem: &Problem, precision: Precision) -> Result<(), Error> {
        let (levels, refuse) = (self.levels, |key, why: &str| Err(problem.refusal(key, why)));
        match &problem.method {
            Method::Stencil(_) => {
                return refuse("refine", "refinement needs finite volumes, and these equations are a stencil");
            }
            Method::FiniteVolume(_, scheme) if scheme.reconstruction == Reconstruction::Weno5 => {
                return refuse(
                    "refine",
                    "refinement needs cell means, and `weno5` has point values; use the reconstruction `linear`",
                );
            }
            _ if self.criterion.is_none() && self.regions.is_empty() => {
                return refuse("refine", "nothing says where to refine; give `where`, or a region");
            }
            _ if levels > MOST_LEVELS => {
                return refuse("refine.levels", &format!("there may be {MOST_LEVELS} levels, not {levels}"));
            }
            Method::FiniteVolume(..) => {}
        }
        if let Some(why) = self.regions.iter().find_map(|region| region.objection(problem, levels)) {
            return refuse("refine.region", &why);
        }
        let cells: Vec<usize> = problem.mesh.cells().iter().map(|cells| cells << levels).collect();
        match crate::Mesh::new(problem.mesh.lower(), problem.mesh.upper(), &cells) {
            Err(why) => refuse("refine.levels", &format!("the finest of {levels} levels is too fine: {why}")),
            _ if precision == Precision::F32 && cells.iter().any(|&cells| cells > MOST_SINGLE_CELLS) => refuse(
                "refine.levels",
                &format!("the finest of {levels} levels has {cells:?} cells, which f32 cannot tell apart; use f64"),
            ),
            _ => Ok(()),
        }
    }
}

impl Problem {
    /// Adds levels of finer patches, which have the size of the mesh's own. See [`Refinement`] for an example.
    pub fn refine(self, refinement: Refinement) -> Self {
        Self { refinement: Some(refinement).filter(|own| own.levels > 0), ..self }
    }

    /// The number of levels above the mesh.
    pub(crate) fn finer_levels(&self) -> usize {
        self.refinement.as_ref().map_or(0, |refinement| refinement.levels)
    }

    /// The same problem on the grid of some level.
    pub(crate) fn on_level(&self, level: usize) -> Self {
        Self { mesh: self.mesh.on_level(level), ..self.clone() }
    }
}
