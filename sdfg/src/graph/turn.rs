//! Grids whose rows in memory run along another axis than x.

use patchflux_dsl::MAX_DIMENSIONS;

use super::Record;

/// Swaps x with this axis. Vectors run along a graph's x, so a grid that is thin there is best turned.
///
/// A turn undoes itself, and the default changes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Turn(pub usize);

impl Turn {
    /// The axis that takes the place of `axis`.
    pub fn axis(self, axis: usize) -> usize {
        self.of::<_, [usize; MAX_DIMENSIONS]>([0, 1, 2])[axis]
    }

    /// Something with an entry for each axis.
    pub fn of<T, Entries: AsMut<[T]>>(self, mut entries: Entries) -> Entries {
        entries.as_mut().swap(0, self.0);
        entries
    }

    /// A box. Its `flips` stay, since only the graph that reads them knows what they count.
    pub fn record(self, record: &Record) -> Record {
        let Record { lower, upper, origin, shift, .. } = *record;
        let [lower, upper, origin, shift] = [lower, upper, origin, shift].map(|cell| self.of(cell));
        Record { lower, upper, origin, shift, ..*record }
    }
}
