//! The tables of one level, for the patches that it has now.

use std::array::from_fn;
use std::sync::Arc;

use patchflux_sdfg::graph::Record;

use crate::mesh::tree::{Tier, span_of};
use crate::mesh::{Cover, Home, Moves, Place, padded};
use crate::simulation::blueprint::Blueprint;
use crate::simulation::tables::{Role, Tables};
use crate::{Boundary, Error, Mesh, Problem};

/// The same box in the window.
fn halved(mesh: &Mesh, record: &Record) -> Record {
    let half = |cells: [i32; 3]| from_fn(|axis| if axis < mesh.dimensions() { cells[axis] / 2 } else { cells[axis] });
    Record { lower: half(record.lower), upper: half(record.upper), origin: half(record.origin), ..*record }
}

/// The boxes of a level's windows that go to and from the level below.
struct Windows<'a> {
    tier: &'a Tier,
    cover: &'a Cover,
    below: &'a Cover,
}

impl Windows<'_> {
    /// Adds the copy to `cells` of the window at `home`, from the coarse patch that holds the cell `first`, which
    /// stands for the box's own first.
    fn add(&self, moves: &mut Moves, home: Home, cells: Record, holder: Place, first: [i32; 3]) {
        let (from, origin) =
            (self.below.home(holder).expect("the mesh is balanced"), self.below.mesh.interior(holder).origin);
        let shift = from_fn(|axis| first[axis] - origin[axis] - cells.lower[axis]);
        moves.add(self.cover.ranks[0], from, home, Record { shift, ..cells });
    }

    fn add_from_parent(&self, moves: &mut Moves, place: Place, home: Home, cells: Record) {
        self.add(
            moves,
            home,
            cells,
            place.map(|along| along / 2),
            from_fn(|axis| cells.origin[axis] + cells.lower[axis]),
        );
    }

    /// Whether the domain goes on beyond a side of the patch at `place`, and the level does not.
    fn ends(&self, mut place: Place, axis: usize, side: usize) -> bool {
        let along = self.tier.mesh.patches_along()[axis];
        let next = place[axis] + along + 2 * side - 1;
        place[axis] = next % along;
        (self.tier.wraps[axis] || next / along == 1) && self.cover.number(place).is_none()
    }

    fn set_edges(&self, tables: &mut Tables, axis: usize) {
        let (mesh, coarse) = (&self.cover.mesh, &self.below.mesh);
        let (mut edges, mut tolls, mut outer) = (Vec::new(), Moves::default(), Moves::default());
        for (place, home, patch) in self.cover.all() {
            for side in (0..2).filter(|&side| self.ends(place, axis, side)) {
                let window = halved(mesh, &patch);
                let layer = [0, window.upper[axis] - 1][side];
                // The shift picks the fine layer that has the face.
                let edge = Record { shift: [side as i32; 3], ..window.along(axis, layer, layer + 1) };
                edges.extend(self.cover.is_own(home).then_some(edge));
                self.add_from_parent(&mut tolls, place, home, edge);
                let mut beyond = window.origin;
                beyond[axis] = (beyond[axis] + layer + [-1, 1][side]).rem_euclid(coarse.cells()[axis] as i32);
                let holder = from_fn(|axis| beyond[axis] as usize / padded(coarse.patch())[axis]);
                self.add(&mut outer, home, edge, holder, beyond);
            }
        }
        tables.set(Role::Edge(axis), edges);
        tables.set(Role::EdgeFromParent(axis), tolls);
        tables.set(Role::ToOuter(axis), outer.reversed());
        tables.set(Role::FromOuter(axis), outer);
    }

    /// The part of a patch's window that its ghosts are made from, if any are.
    fn needed(&self, place: Place, patch: &Record, ghosts: i32) -> Option<Record> {
        let mesh = &self.cover.mesh;
        let ghosted = mesh.widened(patch, ghosts);
        let lacks =
            self.tier.within(span_of(&ghosted)).any(|other| other != place && self.cover.number(other).is_none());
        lacks.then(|| mesh.widened(&halved(mesh, &ghosted), 1))
    }
}

impl Blueprint {
    pub(super) fn tier(&self, problem: &Problem) -> Tier {
        let (mesh, margin) = (problem.mesh.clone(), self.kernels.ghosts[0] as i32 / 2 + 1);
        let wraps =
            from_fn(|axis| axis < mesh.dimensions() && matches!(problem.boundaries[axis][0], Boundary::Periodic));
        Tier { mesh, wraps, margin }
    }

    /// The largest box under the fringe at a row's end, if such columns have kernels of their own. The layer at a
    /// level's edge is no wider.
    pub(super) fn fringe_column(&self) -> Option<Record> {
        let (mesh, width) = (&self.cover.mesh, self.kernels.ghosts[0] as i32 / 2);
        let column = Record { upper: mesh.half_patch(), ..Record::default() }.along(0, 0, width);
        (mesh.dimensions() > 1 && !self.kernels.is_on_device).then_some(column)
    }

    /// Takes a new `cover`, above the one `below`. With `is_new`, no patch holds anything yet.
    pub(super) fn retable(
        &mut self,
        problem: &Problem,
        cover: Arc<Cover>,
        below: Option<&Cover>,
        is_new: bool,
    ) -> Result<(), Error> {
        let (old, tier, mut tables) =
            (std::mem::replace(&mut self.cover, cover), self.tier(problem), Tables::default());
        let (cover, mesh, ghosts) = (&*self.cover, &problem.mesh, self.kernels.ghosts[0] as i32);
        let former_home = |place: Place| old.home(place).filter(|_| !is_new);
        let has_arrived = |place: Place, home: Home| former_home(place).is_none_or(|former| former.rank != home.rank);
        let in_domain = |patch: &Record| {
            let clipped = |own: Record, axis: usize| {
                let [first, end] = [0, mesh.cells()[axis] as i32].map(|cell| cell - own.origin[axis]);
                own.along(axis, own.lower[axis].max(first), own.upper[axis].min(end))
            };
            (0..mesh.dimensions()).filter(|&axis| !tier.wraps[axis]).fold(mesh.widened(patch, ghosts), clipped)
        };

        let (mut migrated, mut arrived, mut created) = (Moves::default(), Vec::new(), Vec::new());
        for (place, home, patch) in cover.all().filter(|&(place, home, _)| has_arrived(place, home)) {
            arrived.extend(cover.is_own(home).then(|| in_domain(&patch)));
            match former_home(place) {
                Some(former) => migrated.add(cover.ranks[0], former, home, patch),
                None => created.extend(cover.is_own(home).then_some(patch)),
            }
        }
        let (patches, fringe) = (cover.patches(), self.set_ghosts(problem, &mut tables)?);
        for (number, (tap, width)) in self.source_taps.iter().enumerate() {
            tables.set(Role::Source(number), tap.boxes(cover, *width));
        }
        if let Some(below) = below {
            let (windows, reads_parent) = (Windows { tier: &tier, cover, below }, self.link.reads_parent);
            let [mut from_parent, mut to_parent, mut adopted] = Default::default();
            for (place, home, patch) in cover.all() {
                let window = halved(mesh, &patch);
                if let Some(needed) = windows.needed(place, &patch, ghosts).or(reads_parent.then_some(window)) {
                    windows.add_from_parent(&mut from_parent, place, home, needed);
                }
                windows.add_from_parent(&mut to_parent, place, home, window);
                if has_arrived(place, home) {
                    windows.add_from_parent(&mut adopted, place, home, mesh.widened(&window, tier.margin));
                }
            }
            (0..mesh.dimensions()).for_each(|axis| windows.set_edges(&mut tables, axis));
            tables.set(Role::FromParent, from_parent);
            tables.set(Role::ToParent, to_parent.reversed());
            tables.set(Role::ArrivedFromParent, adopted);
        }
        let own = [
            (Role::Patches, Role::Windows, patches),
            (Role::Arrived, Role::UnderArrived, arrived),
            (Role::Created, Role::UnderCreated, created),
        ];
        for (role, under, boxes) in own {
            tables.set(under, boxes.iter().map(|own| halved(mesh, own)).collect::<Vec<_>>());
            tables.set(role, boxes);
        }
        let column = self.fringe_column();
        let is_column = |own: &Record| column.is_some_and(|most| own.extent(1) > own.extent(0) && own.fits(most.upper));
        let (columns, rows): (Vec<_>, Vec<_>) = fringe.iter().map(|own| halved(mesh, own)).partition(is_column);
        tables.set(Role::UnderFringe(true), columns);
        tables.set(Role::UnderFringe(false), rows);
        tables.set(Role::Fringe, fringe);
        tables.set(Role::Migrated, migrated);
        self.tables = tables;
        Ok(())
    }
}
