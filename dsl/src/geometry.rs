//! Offsets between cells, and the boxes of offsets from which ghost widths are inferred.

use std::array::from_fn;
use std::ops::{Add, Index, Neg, Sub};

use serde::{Deserialize, Serialize};

/// The most axes that a grid has.
pub const MAX_DIMENSIONS: usize = 3;

/// The axes' names, in order.
pub const AXIS_NAMES: [&str; MAX_DIMENSIONS] = ["x", "y", "z"];

/// A distance in whole cells, x first. Axes that a grid lacks hold zero.
///
/// ```
/// use patchflux_dsl::Offset;
///
/// let diagonal = Offset::along(0, 1) - Offset::along(2, 3);
/// assert_eq!((diagonal, diagonal.axes()), (Offset([1, 0, -3]), 0b101));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Offset(pub [i32; MAX_DIMENSIONS]);

impl Offset {
    /// The cell itself.
    pub const ZERO: Self = Self([0; MAX_DIMENSIONS]);

    /// `cells` along one axis.
    pub fn along(axis: usize, cells: i32) -> Self {
        Self(from_fn(|a| if a == axis { cells } else { 0 }))
    }

    /// A bit for each axis on which the offset is not zero.
    pub fn axes(self) -> u8 {
        (0..MAX_DIMENSIONS).map(|axis| u8::from(self[axis] != 0) << axis).sum()
    }
}

impl Index<usize> for Offset {
    type Output = i32;
    fn index(&self, axis: usize) -> &i32 {
        &self.0[axis]
    }
}

// Saturating, so that an absurd shift is refused as too wide and does not overflow first.
impl Add for Offset {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(from_fn(|axis| self[axis].saturating_add(other[axis])))
    }
}

impl Neg for Offset {
    type Output = Self;
    fn neg(self) -> Self {
        Self(self.0.map(i32::saturating_neg))
    }
}

impl Sub for Offset {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

/// The smallest box around a set of offsets. Both corners belong to it.
///
/// ```
/// use patchflux_dsl::{Offset, Reach};
///
/// let both = Reach::default().shifted(Offset::along(0, -2)).union(Reach::default().shifted(Offset::along(0, 1)));
/// assert_eq!((both.span(), both.radius()), (Offset::along(0, 3), [2, 0, 0]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reach {
    /// The lowest offset on each axis.
    pub lower: Offset,
    /// The highest offset on each axis.
    pub upper: Offset,
}

impl Reach {
    /// The box moved by `offset`.
    pub fn shifted(self, offset: Offset) -> Self {
        Self { lower: self.lower + offset, upper: self.upper + offset }
    }

    /// The box around both.
    pub fn union(self, other: Self) -> Self {
        Self {
            lower: Offset(from_fn(|axis| self.lower[axis].min(other.lower[axis]))),
            upper: Offset(from_fn(|axis| self.upper[axis].max(other.upper[axis]))),
        }
    }

    /// The distance from the lower corner to the upper one.
    pub fn span(self) -> Offset {
        self.upper - self.lower
    }

    /// The farthest distance from the cell itself, on each axis.
    pub fn radius(self) -> [usize; MAX_DIMENSIONS] {
        from_fn(|axis| self.lower[axis].unsigned_abs().max(self.upper[axis].unsigned_abs()) as usize)
    }
}

/// The neighbours of a cell at which a value is read. The default is the cell alone.
///
/// ```
/// use patchflux_dsl::{Footprint, Offset};
///
/// let here = Footprint::default();
/// let cross = here.shifted(Offset::along(0, 1)).union(here.shifted(Offset::along(1, 1)));
/// assert!(here.is_pointwise() && cross.crosses(0b01) && !cross.crosses(0b11));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// The box around them.
    pub reach: Reach,
    /// Bit `s` is set if one read may move along exactly the axes in the non-empty set `s`.
    directions: u8,
}

impl Footprint {
    /// The footprint of a value that this one reads at `offset`.
    pub fn shifted(self, offset: Offset) -> Self {
        let sets = (0..8).filter(|set| *set == 0 || self.directions >> set & 1 == 1);
        let directions = sets.fold(0, |all, set| all | 1 << (set | offset.axes())) & !1;
        Self { reach: self.reach.shifted(offset), directions }
    }

    /// The neighbours in either.
    pub fn union(self, other: Self) -> Self {
        Self { reach: self.reach.union(other.reach), directions: self.directions | other.directions }
    }

    /// Whether a read may leave a patch along all of `axes` (a bit each) at once: through a face, an edge or a corner.
    pub fn crosses(self, axes: u8) -> bool {
        (1..8).any(|set| self.directions >> set & 1 == 1 && set & axes == axes)
    }

    /// Whether only the cell itself is read.
    pub fn is_pointwise(self) -> bool {
        self.reach == Reach::default()
    }
}
