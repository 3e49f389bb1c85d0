//! The choices that can override the cost models.

use patchflux_dsl::MAX_DIMENSIONS;
use serde::{Deserialize, Serialize};

use super::Sharing;
use crate::graph::Prefetch;

/// Choices of how to compute a kernel. Each `None` is left to a cost model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schedule {
    /// Whether equal expressions, at any shift, are computed once.
    pub share: bool,
    /// Whether values are computed at the outermost level at which they are constant.
    pub hoist: bool,
    /// Whether maps of the same shape become one.
    pub fuse: bool,
    /// How many operations storing a value is taken to cost, if it is needed along x, y and z.
    pub storage_cost: Option<[f64; MAX_DIMENSIONS]>,
    /// The most operations for which unlike maps share a loop along a row.
    pub loop_operations: Option<usize>,
    /// The most cells of a tile along x and y.
    pub tile: [Option<i32>; 2],
    /// How many planes (rows, in 2D) one loop works on, if the kernel has no transients.
    pub jam: Option<i64>,
    /// Whether a loop starts the next vector's divisions before it finishes the current one.
    pub pipeline: Option<bool>,
    /// The cycles that an operation may wait for a division before later ones are moved ahead of it.
    pub patience: Option<usize>,
    /// Whether a neighbour along x is shuffled from two aligned loads, and not loaded unaligned.
    pub shuffle: Option<bool>,
    /// Whether loads for such shuffles are kept in registers for the next vector.
    pub carry: Option<bool>,
    /// Whether a transient that is read in other rows and planes keeps whole planes.
    pub whole_planes: Option<bool>,
    /// Which rows the loops fetch ahead.
    pub prefetch: Option<Prefetch>,
    /// Whether arrays that are only written are stored past the caches.
    pub stream: Option<bool>,
    /// In 3D, the cells along x in which each plane is worked through, where the kernel allows it.
    pub strip: Option<i32>,
    /// On a device, how threads come by the values of other columns, where that way fits the device.
    pub sharing: Option<Sharing>,
    /// How many stages a tile is taken through at once, where the mesh allows it. On a device, the stages that are
    /// queued at once, and a group's width, height and the planes that it marches through.
    pub sweep: Option<Sweep>,
}

impl Default for Schedule {
    fn default() -> Self {
        Self {
            share: true,
            hoist: true,
            fuse: true,
            storage_cost: None,
            loop_operations: None,
            tile: [None; 2],
            jam: None,
            pipeline: None,
            patience: None,
            shuffle: None,
            carry: None,
            whole_planes: None,
            prefetch: None,
            stream: None,
            strip: None,
            sharing: None,
            sweep: None,
        }
    }
}

/// How stages are taken together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sweep {
    /// The most stages in one sweep. With 1, each stage has a sweep of its own and `tile` has no effect.
    pub stages: usize,
    /// The cells that one stage works on before the next takes its turn.
    pub tile: [i32; MAX_DIMENSIONS],
}

impl Sweep {
    /// Each stage on its own.
    pub const SINGLE: Self = Self { stages: 1, tile: [i32::MAX; MAX_DIMENSIONS] };
}
