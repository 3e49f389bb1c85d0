//! The order in which a CPU's threads take the tiles of one stage or of several, as tables of calls.
//!
//! A thread takes a tile through all its maps, and fills the ghosts that copy from it while it is still in cache.
//! Where memory would set the pace, it takes the tile through several stages too.

mod ghosts;
mod model;
mod phase;
mod stage;
mod sweep;
mod tuner;
mod work;

pub use phase::Phase;
pub use tuner::Tuner;
pub use work::Work;

use crate::graph::Record;
pub use crate::passes::Sweep;

/// One call of a closure.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The box.
    pub record: Record,
    /// Which [`Work`] it is of, counted through all stages.
    pub work: usize,
    /// The bytes of its thread's scratch that lie before its own.
    pub scratch: usize,
}

/// Phases that follow one another, each with a list of calls for every thread that takes part.
///
/// No call depends on one of a later [`Work`], so those can be left out once a guard has failed.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The phases, in order.
    pub phases: Vec<Phase>,
    /// The scratch that each thread needs.
    pub scratch_bytes: usize,
}

impl Plan {
    /// The plan for `stages`, each a work followed by those that fill its ghosts (see
    /// [`Stage`](crate::runtime::Stage)). There may be as many as [`Sweep::on`] has allowed.
    pub fn new(stages: &[Vec<Work>], sweep: Sweep, threads: usize) -> Self {
        let threads = model::useful_threads(stages, threads);
        match stages {
            [only] => stage::plan(only, threads),
            _ => sweep::plan(stages, sweep, threads),
        }
    }

    /// The most threads that take part in a phase.
    pub fn threads(&self) -> usize {
        self.phases.iter().map(Phase::shares).max().unwrap_or(1)
    }
}
