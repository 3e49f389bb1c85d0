//! The boxes that jobs run on, where those change with the mesh.

use std::sync::Arc;

use patchflux_sdfg::graph::Record;
use rustc_hash::FxHashMap;

use super::job::Job;
use crate::mesh::{Moves, Remote};

/// Which boxes a job takes. A *window* is the part of the level below that lies under a patch, with ghosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Patches,
    /// Their parts that no finer patch covers.
    Uncovered,
    /// Ghosts from the same level, and whether they are narrow.
    Copies(bool),
    /// Ghosts at walls and outflows, and whether they are those of a store that evolves.
    Mirrors(bool),
    /// By axis and side.
    Given(usize, usize),
    Images(usize, usize),
    /// The cells of a point source, by its number.
    Source(usize),
    /// Ghosts from the level below; and the cells of the window that hold them, by whether they lie in a column.
    Fringe,
    UnderFringe(bool),
    /// What those read, from the parent to the window.
    FromParent,
    /// The windows' interiors, and the same back to the parents.
    Windows,
    ToParent,
    /// For an axis: the window's layers at the level's edge, those of the parent, and the coarse cells beyond.
    Edge(usize),
    EdgeFromParent(usize),
    FromOuter(usize),
    ToOuter(usize),
    /// The patches that change their rank.
    Migrated,
    /// The patches that are new to this rank, with their ghosts in the domain; their windows; and those from the parent.
    Arrived,
    UnderArrived,
    ArrivedFromParent,
    /// The patches that are new to all ranks, and their windows' interiors.
    Created,
    UnderCreated,
}

#[derive(Clone, Default)]
pub(super) struct Tables(FxHashMap<Role, (Arc<[Record]>, Arc<Remote>)>);

impl Tables {
    pub fn set(&mut self, role: Role, moves: impl Into<Moves>) {
        let Moves { local, remote } = moves.into();
        self.0.insert(role, (local.into(), remote.into()));
    }

    pub fn boxes(&self, role: Role) -> Arc<[Record]> {
        self.0.get(&role).map(|(boxes, _)| boxes.clone()).unwrap_or_default()
    }

    /// `job` with the boxes that its role has now.
    pub fn fill_in(&self, job: &Job) -> Job {
        let mut job = job.clone();
        if let Some((boxes, remote)) = job.role.map(|role| self.0.get(&role).cloned().unwrap_or_default()) {
            job.boxes = boxes;
            job.cargo.iter_mut().for_each(|cargo| cargo.remote = remote.clone());
        }
        job
    }
}
