//! Where an array's elements lie in memory.

use patchflux_dsl::Type;
use serde::{Deserialize, Serialize};

use super::{Index, Record, Turn};

/// The bytes of a cache line, and of the widest vector.
pub const LINE_BYTES: usize = 64;

/// A box with rows of up to so many cells is *narrow*: it would leave most of a vector empty.
pub const NARROW_CELLS: i32 = 2;

/// How many cells beyond its subscripts a loop may load along a row. It never uses or stores those values.
pub(crate) const ROW_SLACK: i64 = 512;
/// The same in rows and in planes.
pub(crate) const PLANE_SLACK: i64 = 4;

/// The place of x among a field's subscripts.
pub const X: usize = 2;

/// One subscript's range, and the elements between its neighbouring values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Extent {
    /// The lowest subscript.
    pub lower: i64,
    /// One past the highest.
    pub upper: i64,
    /// The step in memory.
    pub stride: i64,
}

/// A strided array, with a margin at both ends into which vector loops may load.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    ty: Type,
    extents: Vec<Extent>,
    origin: i64,
    length: i64,
    period: Option<i64>,
}

/// For each set of a first-level cache, the lines in it that a loop is using.
#[derive(Clone, Copy)]
struct CacheSets([usize; 64]);

impl CacheSets {
    /// The part of a row that is in use at one time.
    fn after_row(lines: usize) -> Self {
        Self(std::array::from_fn(|set| usize::from(set < lines.min(16))))
    }

    /// Makes `count` copies, at least `lines` apart. Gives the distance that fills the sets most evenly.
    fn repeat(&mut self, count: usize, lines: usize) -> usize {
        let sets = self.0.len();
        let copied = |pitch: usize| {
            Self(std::array::from_fn(|set| (0..count.min(sets)).map(|copy| self.0[(set + copy * pitch) % sets]).sum()))
        };
        let crowding = |&pitch: &usize| copied(pitch).0.iter().map(|lines| lines * lines).sum::<usize>();
        // The padding stays below a sixteenth.
        let pitch = (lines..=lines + (lines / 16).min(sets)).min_by_key(crowding).unwrap_or(lines);
        *self = copied(pitch);
        pitch
    }
}

impl Layout {
    /// A pool of patches with ghosts in place, subscripted `[patch, component, x, y, z]`.
    ///
    /// A row's first interior cell starts a cache line, and its lower ghosts end the line before. Components take
    /// turns by row, so that one pointer serves them all. Pitches are padded to spread neighbouring rows over the cache.
    pub fn field(ty: Type, patches: usize, components: usize, cells: &[usize], ghosts: &[usize]) -> Self {
        let line = LINE_BYTES / ty.bytes();
        let row_lines = (cells[0] + 2 * ghosts[0]).div_ceil(line);
        let mut sets = CacheSets::after_row(row_lines);
        let rows = components * ghosts.get(1).map_or(1, |ghosts| 2 * ghosts + 1);
        let pitch = (line * sets.repeat(rows, row_lines)) as i64;
        let mut axes = Vec::new();
        let (mut stride, mut origin, mut margin) = (1, 0, ROW_SLACK);
        for (axis, (&cells, &ghosts)) in cells.iter().zip(ghosts).enumerate() {
            axes.push(Extent { lower: -(ghosts as i64), upper: (cells + ghosts) as i64, stride });
            if axis == 0 {
                stride = pitch * components as i64;
                margin += ghosts.next_multiple_of(line) as i64;
            } else {
                origin += ghosts as i64 * stride;
                margin += PLANE_SLACK * stride;
                let lines = stride as usize / line * (cells + 2 * ghosts);
                stride = (line * sets.repeat(PLANE_SLACK as usize, lines)) as i64;
            }
        }
        let count = |count: usize, stride| Extent { lower: 0, upper: count as i64, stride };
        let extents = [count(patches, stride), count(components, pitch)].into_iter().chain(axes).collect();
        Self { ty, extents, origin: margin + origin, length: 2 * margin + stride * patches as i64, period: None }
    }

    /// The same for fields that exist only in one `part` of each patch.
    pub fn part_of_field(ty: Type, patches: usize, components: usize, part: &Record, dimensions: usize) -> Self {
        let mut first = part.lower;
        first[0] -= first[0].rem_euclid((LINE_BYTES / ty.bytes()) as i32);
        let cells: Vec<usize> = (0..dimensions).map(|axis| (part.upper[axis] - first[axis]) as usize).collect();
        let mut layout = Self::field(ty, patches, components, &cells, &vec![0; dimensions]);
        for (extent, first) in layout.extents[X..].iter_mut().zip(first.map(i64::from)) {
            (extent.lower, extent.upper) = (first, first + extent.upper);
            layout.origin -= first * extent.stride;
        }
        layout
    }

    /// The same storage, with components that take turns by plane in 3D. Each is then read in long runs, which
    /// hardware fetches ahead by itself.
    pub fn by_plane(mut self) -> Self {
        if let [_, component, _, y, z] = &mut self.extents[..] {
            self.origin += y.lower * (y.stride - component.stride);
            let (line, plane) = ((LINE_BYTES / self.ty.bytes()) as i64, z.stride / component.upper.max(1));
            (y.stride, component.stride) = (component.stride, plane / line * line);
        }
        self
    }

    /// The same with rows that are rings: a subscript along x counts round, so no ghosts are stored there.
    ///
    /// There is none unless a row is a whole number of cache lines.
    pub fn ring_field(ty: Type, components: usize, cells: &[usize], ghosts: &[usize]) -> Option<Self> {
        let stored: Vec<usize> = [0].into_iter().chain(ghosts[1..].iter().copied()).collect();
        let mut layout = Self { period: Some(cells[0] as i64), ..Self::field(ty, 1, components, cells, &stored) };
        (layout.extents[X].lower, layout.extents[X].upper) = (-(ghosts[0] as i64), (cells[0] + ghosts[0]) as i64);
        (cells[0] * ty.bytes()).is_multiple_of(LINE_BYTES).then_some(layout)
    }

    /// The same storage, with two of a field's subscripts swapped. An array that lacks the axis stays as it is.
    pub fn turned(mut self, turn: Turn) -> Self {
        if self.extents.len() > X + turn.0 {
            turn.of(&mut self.extents[X..]);
        }
        self
    }

    /// The same pool with another number of `patches`.
    pub fn with_patches(&self, patches: usize) -> Self {
        let mut pool = self.clone();
        let outer = &mut pool.extents[0];
        pool.length += (patches as i64 - std::mem::replace(&mut outer.upper, patches as i64)) * outer.stride;
        pool
    }

    /// A dense array in C order.
    pub fn dense(ty: Type, shape: &[usize]) -> Self {
        let stride = |axis: usize| shape[axis..].iter().product::<usize>() as i64;
        let extent = |(axis, &size): (usize, &usize)| Extent { lower: 0, upper: size as i64, stride: stride(axis + 1) };
        let extents = shape.iter().enumerate().map(extent).collect();
        Self { ty, extents, origin: ROW_SLACK, length: stride(0) + 2 * ROW_SLACK, period: None }
    }

    /// The elements' type.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Each subscript's range and stride.
    pub fn extents(&self) -> &[Extent] {
        &self.extents
    }

    /// The size of the storage, margins included.
    pub fn bytes(&self) -> usize {
        self.length as usize * self.ty.bytes()
    }

    /// The size of the storage without its margins, which are never written and so take no real memory.
    pub fn used_bytes(&self) -> usize {
        self.extents.first().map_or(1, |outer| outer.upper * outer.stride) as usize * self.ty.bytes()
    }

    /// Whether it has too many elements for subscripts of 32 bits.
    pub fn is_long(&self) -> bool {
        self.length > i32::MAX.into()
    }

    /// The cells after which a row repeats, if it is a ring.
    pub fn period(&self) -> Option<i64> {
        self.period
    }

    /// An element's place in the storage. Subscripts that are left out are 0.
    pub fn position(&self, subscripts: &[i64]) -> usize {
        let term = |(place, (extent, &i)): (usize, (&Extent, &i64))| {
            extent.stride * self.period.filter(|_| place == X).map_or(i, |period| i.rem_euclid(period))
        };
        (self.origin + self.extents.iter().zip(subscripts).enumerate().map(term).sum::<i64>()) as usize
    }

    /// The same for subscripts that are expressions.
    pub(crate) fn address(&self, subscripts: &[Index]) -> Index {
        self.extents.iter().zip(subscripts).enumerate().fold(self.origin.into(), |sum, (place, (extent, i))| {
            sum + self.period.filter(|_| place == X).map_or(i.clone(), |period| i.clone().remainder(period))
                * extent.stride
        })
    }

    /// Whether every element lies in the storage, with room for a vector loop's loads on both sides.
    pub(super) fn is_sound(&self) -> bool {
        let mut ends = [i128::from(self.origin); 2];
        for (place, extent) in self.extents.iter().enumerate() {
            let (lower, upper) = self.period.filter(|_| place == X).map_or((extent.lower, extent.upper), |p| (0, p));
            let steps = [lower, upper.saturating_sub(1).max(lower)].map(|i| i128::from(i) * i128::from(extent.stride));
            ends = [0, 1].map(|end| ends[end].saturating_add(steps[end]));
        }
        let has_rings = self.period.is_none_or(|period| period > 0 && self.extents.len() > X);
        let room = i128::from(ROW_SLACK)..=i128::from(self.length) - i128::from(ROW_SLACK);
        let is_modest = |extent: &Extent| {
            let farthest = extent.lower.unsigned_abs().max(extent.upper.unsigned_abs()).max(1);
            extent.lower <= extent.upper
                && extent.stride >= 0
                && farthest.saturating_mul(extent.stride.max(1) as u64) < 1 << 56
        };
        has_rings
            && self.extents.iter().all(is_modest)
            && self.length < 1 << 56
            && ends.iter().all(|end| room.contains(end))
    }

    /// Whether code that was generated for this layout addresses `other` rightly. Only the patch count may differ.
    pub(crate) fn addresses(&self, other: &Self) -> bool {
        let outer_stride = |layout: &Self| layout.extents.first().map(|extent| extent.stride);
        (self.ty, self.origin, self.period, outer_stride(self), self.extents.get(1..))
            == (other.ty, other.origin, other.period, outer_stride(other), other.extents.get(1..))
    }
}
