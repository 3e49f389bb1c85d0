//! The patches of a mesh that exist, and the rank that holds each.

use std::array::from_fn;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use patchflux_dsl::MAX_DIMENSIONS;
use patchflux_sdfg::graph::Record;
use rustc_hash::FxHashMap;

use super::{Mesh, product};

/// A patch's number along each axis.
pub(crate) type Place = [usize; MAX_DIMENSIONS];

/// Where a patch is held. Only its own rank knows its slot in the pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Home {
    pub rank: usize,
    pub slot: i32,
}

/// Some of a mesh's patches. Every rank knows them all, and holds one stretch of the list.
#[derive(Clone)]
pub(crate) struct Cover {
    pub mesh: Mesh,
    pub places: Vec<Place>,
    pub homes: Vec<Home>,
    numbers: FxHashMap<Place, usize>,
    /// This rank, and the number of ranks.
    pub ranks: [usize; 2],
    own: Range<usize>,
    cells: usize,
}

/// Morton's order, in which each patch's children lie together.
pub(crate) fn curve_order(a: &Place, b: &Place) -> Ordering {
    let axis = (0..MAX_DIMENSIONS).max_by_key(|&axis| (a[axis] ^ b[axis]).checked_ilog2()).unwrap_or(0);
    a[axis].cmp(&b[axis])
}

/// Whether no patch of the `finer` level covers one child's `part` of the patch at `place`.
pub(crate) fn is_bare(finer: Option<&Cover>, place: Place, part: &Record) -> bool {
    finer
        .is_none_or(|finer| finer.number(from_fn(|axis| 2 * place[axis] + usize::from(part.lower[axis] > 0))).is_none())
}

impl Cover {
    pub fn empty(mesh: &Mesh, ranks: [usize; 2]) -> Self {
        let (places, homes, numbers, own, cells) = Default::default();
        Self { mesh: mesh.clone(), places, homes, numbers, ranks, own, cells }
    }

    /// All patches: along the curve if that matters, and otherwise with x fastest.
    pub fn whole(mesh: &Mesh, ranks: [usize; 2]) -> Self {
        let mut places: Vec<Place> = product(mesh.patches_along()).collect();
        if ranks[1] > 1 || mesh.level().is_some() {
            places.sort_by(curve_order);
        }
        Self::empty(mesh, ranks).followed_by(places)
    }

    /// Shares out `places` so that each rank has about as many cells. A patch that stays here keeps its slot.
    pub fn followed_by(&self, places: Vec<Place>) -> Self {
        let [rank, ranks] = self.ranks;
        let cells = |place: &Place| self.mesh.interior(*place).cells() as u128;
        let (total, mut before) = (places.iter().map(cells).sum::<u128>(), 0);
        let mut homes: Vec<Home> = Vec::with_capacity(places.len());
        for own in places.iter().map(cells) {
            homes.push(Home { rank: ((2 * before + own) * ranks as u128 / (2 * total)) as usize, slot: 0 });
            before += own;
        }
        let own = homes.partition_point(|home| home.rank < rank)..homes.partition_point(|home| home.rank <= rank);

        let kept: Vec<Option<i32>> = places[own.clone()].iter().map(|&place| self.own_slot(place)).collect();
        let mut is_taken = vec![false; self.slots().max(own.len())];
        kept.iter().flatten().for_each(|&slot| is_taken[slot as usize] = true);
        let mut free = (0..).zip(is_taken).filter(|(_, is_taken)| !is_taken).map(|(slot, _)| slot);
        for (home, kept) in homes[own.clone()].iter_mut().zip(kept) {
            home.slot = kept.or_else(|| free.next()).expect("there are as many slots as patches");
        }
        let numbers = places.iter().copied().zip(0..).collect();
        Self { mesh: self.mesh.clone(), places, homes, numbers, ranks: self.ranks, own, cells: total as usize }
    }

    /// The size of the pool that this rank needs.
    pub fn slots(&self) -> usize {
        self.homes[self.own.clone()].iter().map(|home| home.slot as usize + 1).max().unwrap_or(0)
    }

    pub fn number(&self, place: Place) -> Option<usize> {
        self.numbers.get(&place).copied()
    }

    pub fn home(&self, place: Place) -> Option<Home> {
        self.number(place).map(|number| self.homes[number])
    }

    pub fn is_own(&self, home: Home) -> bool {
        home.rank == self.ranks[0]
    }

    fn own_slot(&self, place: Place) -> Option<i32> {
        self.home(place).filter(|&home| self.is_own(home)).map(|home| home.slot)
    }

    /// Each patch's place, its home and its interior.
    pub fn all(&self) -> impl Iterator<Item = (Place, Home, Record)> + Clone {
        let entry = |(&place, &home): (&Place, &Home)| {
            (place, home, Record { patch: home.slot, source: home.slot, ..self.mesh.interior(place) })
        };
        self.places.iter().zip(&self.homes).map(entry)
    }

    /// The place and the interior of each that this rank holds.
    pub fn own(&self) -> impl Iterator<Item = (Place, Record)> + Clone {
        self.all().skip(self.own.start).take(self.own.len()).map(|(place, _, patch)| (place, patch))
    }

    pub fn patches(&self) -> Vec<Record> {
        self.own().map(|(_, patch)| patch).collect()
    }

    /// The interior of the patch at `place`, if this rank holds it.
    pub fn interior(&self, place: Place) -> Option<Record> {
        self.own_slot(place).map(|slot| Record { patch: slot, source: slot, ..self.mesh.interior(place) })
    }

    /// The cells of all ranks.
    pub fn cell_count(&self) -> usize {
        self.cells
    }

    /// The parts of one of this rank's patches that no patch of the `finer` level covers.
    pub fn uncovered(&self, place: Place, patch: Record, finer: Option<&Self>) -> Vec<Record> {
        let parts: Vec<Record> =
            patch.tiles(self.mesh.half_patch()).filter(|part| is_bare(finer, place, part)).collect();
        if parts.iter().map(Record::cells).sum::<usize>() == patch.cells() { vec![patch] } else { parts }
    }
}

/// The boxes that one rank copies from and to other ranks. Both ends list them in the same order.
#[derive(Clone, Default)]
pub(crate) struct Remote {
    pub sent: BTreeMap<usize, Vec<Record>>,
    pub received: BTreeMap<usize, Vec<Record>>,
}

/// Copies of boxes, as far as they concern one rank.
#[derive(Clone, Default)]
pub(crate) struct Moves {
    pub local: Vec<Record>,
    pub remote: Remote,
}

impl Moves {
    /// Adds a copy to the cells of `record`, if this `rank` has a part in it.
    pub fn add(&mut self, rank: usize, from: Home, to: Home, record: Record) {
        let record = Record { source: from.slot, patch: to.slot, ..record };
        match [from, to].map(|home| home.rank == rank) {
            [true, true] => self.local.push(record),
            [true, false] => self.remote.sent.entry(to.rank).or_default().push(record),
            [false, true] => self.remote.received.entry(from.rank).or_default().push(record),
            [false, false] => {}
        }
    }

    /// The copies that take the same boxes back.
    pub fn reversed(&self) -> Self {
        let back = |records: &Vec<Record>| records.iter().map(reversed).collect();
        let all_back = |lists: &BTreeMap<_, _>| lists.iter().map(|(&rank, records)| (rank, back(records))).collect();
        let remote = Remote { sent: all_back(&self.remote.received), received: all_back(&self.remote.sent) };
        Self { local: back(&self.local), remote }
    }
}

impl From<Vec<Record>> for Moves {
    fn from(local: Vec<Record>) -> Self {
        Self { local, remote: Remote::default() }
    }
}

/// The copy that goes the other way.
fn reversed(record: &Record) -> Record {
    let [lower, upper] = [record.lower, record.upper].map(|cell| from_fn(|axis| cell[axis] + record.shift[axis]));
    Record { patch: record.source, source: record.patch, lower, upper, shift: record.shift.map(|by| -by), ..*record }
}
