//! A refined mesh: one engine for each level, and what passes between them.
//!
//! Every level is stepped whole, also under finer patches. A patch meets the level below only through its *window*, a
//! small copy of the coarse cells under it. So all that passes between patches, and so between ranks, is a plain copy.

mod flags;
mod graphs;
mod links;
mod pace;
mod regrid;
mod routines;
mod saving;
mod subcycling;
mod windows;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub(super) use links::{Link, SHARE};
pub(super) use saving::SavedMesh;

use self::links::Routine;
use super::engine::{Engine, Prepared};
use super::stepping::Stepper;
use super::{Simulation, validate};
use crate::mesh::tree::Tier;
use crate::mesh::{Cover, Place};
use crate::time::Pace;
use crate::{Error, Problem};

/// One level of the mesh. A uniform mesh has no other.
pub(super) struct Level {
    pub engine: Engine,
    pub stepper: Stepper,
    /// By the turns of its own buffers and of its parent's, as far as they matter.
    routines: FxHashMap<(Routine, [usize; 2]), Prepared>,
    fresh: Fresh,
    patch_bytes: usize,
    /// The cells that a wave may have crossed here since the next level was laid out.
    travel: f64,
    /// The patches that the last regridding no longer needed.
    idle: Vec<Place>,
    /// The steps that have filled ghosts as they went.
    steps: u64,
    /// The share of a step's time that its ghosts leave to the kernels, when that was last measured.
    kernel_share: f64,
}

/// What belongs to a level's current state.
#[derive(Clone, Copy, Default)]
struct Fresh {
    copies: bool,
    fringe: bool,
    boundaries: bool,
    /// Whether the windows hold the state that the parent's step starts from, and the one that it has made.
    start: bool,
    end: bool,
}

/// What a refined run keeps beside its levels.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Adaptation {
    /// For each region, whether it is in force.
    active: Vec<bool>,
    /// For each variable, what regridding and refluxing have added to its total.
    pub gained: Vec<f64>,
    pub cell_updates: u64,
    pub kernel_seconds: f64,
    pub regrid_seconds: f64,
    /// The bytes that one rank's patches may take, and the default for that.
    #[serde(skip)]
    memory: usize,
    #[serde(skip)]
    free: usize,
    /// Whether the levels are out of step, or half laid out.
    #[serde(skip)]
    pub is_in_step: bool,
    /// Why the run cannot go on, if its mesh has outgrown that.
    #[serde(skip)]
    pub outgrown: Option<Error>,
}

/// How much of one level exists. See [`Refinement`](crate::Refinement) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LevelSize {
    /// Its patches, on all ranks.
    pub patches: usize,
    /// Their cells, with those that finer patches cover.
    pub cells: usize,
}

impl Level {
    pub fn new(engine: Engine, stepper: Stepper) -> Self {
        let (routines, fresh, idle) = Default::default();
        let patch_bytes = engine.blueprint.patch_bytes();
        Self { engine, stepper, routines, fresh, patch_bytes, travel: 0.0, idle, steps: 0, kernel_share: 1.0 }
    }

    fn tier(&self) -> Tier {
        self.engine.blueprint.tier(&self.engine.problem)
    }

    fn cover(&self) -> &Cover {
        &self.engine.blueprint.cover
    }
}

impl Problem {
    /// The problem of each level. A fixed step follows its formula there, and with subcycling is at least halved.
    pub(super) fn of_levels(&self) -> Result<Vec<Self>, Error> {
        let mut levels: Vec<Self> = (0..=self.finer_levels()).map(|level| self.on_level(level)).collect();
        let (Some(refinement), Pace::Fixed(base)) = (&self.refinement, Pace::of(self)?) else { return Ok(levels) };
        let mut longest = 2.0 * base;
        for (level, problem) in levels.iter_mut().enumerate() {
            let decides = if refinement.subcycles { level } else { refinement.levels };
            let Pace::Fixed(own) = Pace::of(&self.on_level(decides))? else { continue };
            longest = if refinement.subcycles { own.min(0.5 * longest) } else { own };
            *problem = problem.clone().dt(longest);
        }
        Ok(levels)
    }
}

impl Simulation {
    pub(crate) fn is_refined(&self) -> bool {
        self.levels.len() > 1
    }

    /// The size of each level, from the base grid on. See [`Refinement`](crate::Refinement) for an example.
    pub fn levels(&self) -> Vec<LevelSize> {
        let size = |cover: &Cover| LevelSize { patches: cover.places.len(), cells: cover.cell_count() };
        self.levels.iter().map(Level::cover).map(size).collect()
    }

    /// The patches of each level.
    pub(crate) fn covers(&self) -> impl Iterator<Item = &Cover> {
        self.levels.iter().map(Level::cover)
    }

    /// Whether the last call to step has ended early, with a sound state, since the mesh needs too much memory.
    pub(crate) fn has_outgrown(&self) -> bool {
        self.adaptation.outgrown.is_some() && self.failure.is_none()
    }

    /// Makes the initial mesh and state. Each level takes the initial formulas at its own cells.
    pub(super) fn start_refined(&mut self) -> Result<(), Error> {
        let (engine, ranks) = (self.engine(), self.ranks());
        let free = validate::free_memory(engine.backend.device(), ranks.on_this_machine()) / 2;
        let memory = engine.problem.refinement.as_ref().and_then(|own| own.memory).unwrap_or(free);
        let gained = vec![0.0; engine.problem.evolved_names().len()];
        let [memory, free] = [memory, free].map(|own| ranks.gather_equal(&[own]).into_iter().fold(own, usize::min));
        self.adaptation = Adaptation { gained, memory, free, ..Adaptation::default() };
        self.lay_out()
    }
}
