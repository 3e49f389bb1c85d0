//! Sweeps of several stages on a rank whose one patch is a slab of the grid.
//!
//! Each stage first leaves out one more ghost width at both faces of the slab, so that a sweep needs nothing from other
//! ranks. The rims that are left then follow stage by stage, with their messages between them.

use patchflux_sdfg::graph::Record;
use patchflux_sdfg::runtime::Launch;

use super::job::Job;
use super::kernels::Kernels;
use super::tables::Role;

#[derive(Clone, Copy)]
pub(super) struct Slab {
    axis: usize,
    layers: i32,
    ghosts: i32,
}

impl Slab {
    /// The slab that all `passes` work on, if they do.
    pub fn of(kernels: &Kernels, passes: &[Vec<(Job, Launch)>]) -> Option<Self> {
        let (mesh, &[patch]) = (&kernels.mesh, &passes.first()?[0].1.boxes[..]) else { return None };
        let (axis, are_stages) =
            (mesh.dimensions() - 1, passes.iter().all(|pass| pass[0].0.role == Some(Role::Patches)));
        let slab = Self { axis, layers: patch.upper[axis], ghosts: kernels.ghosts[axis].max(1) as i32 };
        (are_stages && mesh.is_cut_into_slabs()).then_some(slab)
    }

    /// The most stages whose rims do not meet.
    pub fn deepest(self) -> usize {
        (self.layers / (2 * self.ghosts)).max(1) as usize
    }

    /// The layers that this `stage` of a sweep takes in it.
    pub fn core(self, stage: usize) -> [i32; 2] {
        let rim = stage as i32 * self.ghosts;
        [rim, self.layers - rim]
    }

    /// Those that it leaves.
    pub fn rims(self, stage: usize) -> [[i32; 2]; 2] {
        let [lower, upper] = self.core(stage);
        [[0, lower], [upper, self.layers]]
    }

    /// The part of a launch that can be done once these `layers` are.
    pub fn within(self, layers: [i32; 2], launch: Launch) -> Launch {
        let (axis, all) = (self.axis, [0, self.layers]);
        let part = |record: &Record| {
            let edge = |end: usize| (layers[end] != all[end]).then(|| layers[end] - record.shift[axis]);
            let lower = edge(0).map_or(record.lower[axis], |edge| edge.max(record.lower[axis]));
            let upper = edge(1).map_or(record.upper[axis], |edge| edge.min(record.upper[axis]));
            (lower < upper && layers[0] < layers[1]).then(|| record.along(axis, lower, upper))
        };
        Launch { boxes: launch.boxes.iter().filter_map(part).collect(), ..launch }
    }
}
