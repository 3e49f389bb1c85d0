//! What the scheduling passes add to a graph. None of it changes a result, so the interpreter ignores it.

use std::collections::BTreeSet;

use patchflux_dsl::{MAX_DIMENSIONS, Offset};
use serde::{Deserialize, Serialize};

use super::{Combine, Container, Control, Map};

/// Maps over a box, which take turns row by row, so that a transient is needed only for a few rows or planes.
///
/// It means the same as its maps one after another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct March {
    /// The loops along one row, in order, each with the maps that share it.
    pub loops: Vec<Vec<RowMap>>,
    /// How many neighbours along the outermost axis one loop works on, so that they share loads.
    pub jam: i64,
    /// In 3D, the cells along x in which each plane is worked through, so that its rows stay in the first cache.
    pub strip: Option<i32>,
    /// What the loops fetch ahead.
    pub prefetch: Prefetch,
    /// The arrays that are stored past the caches, if rows are whole. They are only written.
    pub streamed: BTreeSet<Container>,
}

/// Which of its fields' rows a loop asks for before it needs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Prefetch {
    /// None.
    Off,
    /// The next rows, into the first cache.
    Row,
    /// The same rows of the next plane, into the second cache.
    Plane,
    /// In 2D, the whole patch that comes next, into the second cache. A plan names it as each box's `source`.
    Patch,
}

/// A map in a loop along a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowMap {
    /// The work.
    pub map: Map,
    /// How far below the box it starts.
    pub halo: Offset,
    /// How many cells ahead of the loop's index it works, so that later maps find its values in registers.
    pub lead: i64,
    /// Set if it reads no other map of the march: the early vectors that others take from its registers. Whatever
    /// else it has to do before a row's start is right in memory, whenever it was done.
    pub warm_up: Option<i64>,
    /// Whether it has a `warm_up`, and its values repeat as the fields' rings do, so that it needs no halo along x.
    pub is_periodic: bool,
    /// Whether it has a `warm_up`, and all that it stores is kept for later planes, and so for the next strip.
    pub outlasts_strips: bool,
}

impl RowMap {
    /// How many vectors before its loop's start it must begin, to cover its halo.
    pub(crate) fn early_vectors(&self, lanes: i64) -> i64 {
        (self.lead + i64::from(self.halo[0]) + lanes - 1) / lanes
    }
}

/// A transient's place in a worker's scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    /// The byte at which its first row starts.
    pub start: i64,
    /// The element of a row that holds the box's first cell.
    pub first_cell: i64,
    /// The cells after which a row repeats, if it is a ring.
    pub period: Option<i64>,
    /// The bytes from one row to the next.
    pub row_bytes: i64,
    /// Which row holds what.
    pub rows: Rows,
}

/// How a transient's rows are numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rows {
    /// Every row of the tile is kept.
    Tile {
        /// The rows from one plane to the next.
        plane: i64,
    },
    /// Only the latest planes are kept, in a ring. It takes more room than a ring of rows, but fewer pointers.
    Planes {
        /// The rows from one plane to the next.
        plane: i64,
        /// The row that holds the box's first.
        first_row: i64,
        /// The planes in the ring.
        count: i64,
    },
    /// Only the latest rows are kept, in a ring.
    Ring {
        /// The rows from one plane to the next, or 0 if nothing is kept from one plane for the next.
        plane: i64,
        /// The rows in the ring.
        count: i64,
    },
}

/// What one call of a body over boxes may be given, and what it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tiling {
    /// The most cells along each axis.
    pub tile: [i32; MAX_DIMENSIONS],
    /// The most cells along x that one loop runs over.
    pub strip: i32,
    /// Whether every call takes whole rows, whose length is baked in.
    pub whole_rows: bool,
    /// How many layers of the outermost axis are best taken together.
    pub jam: i32,
    /// Whether results are stored past the caches, so that a next stage gains nothing by following at once.
    pub streams: bool,
    /// Whether a call fetches the patch that is its `source` ahead.
    pub fetches_patch: bool,
    /// The scratch memory, in whole cache lines.
    pub scratch_bytes: usize,
}

/// A body that is outlined into a function of one argument record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Closure {
    /// The record's entries, eight bytes each: all that the body uses of the launch.
    pub captures: Vec<Capture>,
    /// Either one [`Boxes`](super::Boxes), and then the function is called for each box, or serial work.
    pub body: Vec<Control>,
}

impl Closure {
    /// How its boxes are to be cut, unless it is serial.
    pub fn tiling(&self) -> Option<Tiling> {
        if let [Control::Boxes(boxes)] = &self.body[..] { boxes.tiling } else { None }
    }
}

/// One entry of a closure's argument record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    /// An entry of [`Sdfg::globals`](super::Sdfg::globals).
    pub global: usize,
    /// What the record holds of it.
    pub passing: Passing,
}

/// What an argument record holds of a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passing {
    /// An array's address.
    Pointer,
    /// A scalar's value.
    Value,
    /// A scalar's value, which the function replaces.
    Updated,
    /// One worker's share of a reduction. It starts at the identity, and the caller joins the shares.
    Partial(Combine),
}
