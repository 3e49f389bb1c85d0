//! Time skewing: several stages in one sweep over a patch, each a stencil's radius behind the one before.
//!
//! Along each axis, the cells of all stages are cut into *zones*. A zone that shrinks by the radius at each stage
//! needs nothing from outside, so threads take those first. The wedges between them then grow by the radius at each
//! stage. A periodic axis is a ring, with one more wedge where its ends meet. No cell is computed twice.
//!
//! The stages' box may itself shrink at both ends of the outermost axis. The caller then has those wedges to do.

use std::array::from_fn;

use patchflux_dsl::MAX_DIMENSIONS;

use super::ghosts::Ghosts;
use super::{Call, Phase, Plan, Sweep, Work};
use crate::graph::{LINE_BYTES, Record};

/// What is the same for every stage along one axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub cells: i32,
    /// The cells by which each stage lags the one before.
    pub lag: i32,
    pub wraps: bool,
    /// The first stage's first cell, and whether each later stage leaves out a lag more at both ends.
    pub first: i32,
    pub shrinks: bool,
    /// The most cells that a call may be given.
    pub limit: i32,
}

/// The axes of `stages`, if they all work on one box, and no ghost comes from afar but by wrapping.
pub(super) fn axes(stages: &[Vec<Work>]) -> Option<[Axis; MAX_DIMENSIONS]> {
    let (&[patch], outermost) = (stages[0][0].boxes, stages[0][0].dimensions - 1) else { return None };
    let mut axes: [Axis; MAX_DIMENSIONS] = from_fn(|axis| {
        let cells = patch.extent(axis);
        Axis { cells, lag: 0, wraps: false, first: patch.lower[axis], shrinks: false, limit: cells }
    });
    let (lower, upper) = (patch.lower[outermost], patch.upper[outermost]);
    let retreat = stages.get(1).and_then(|next| next[0].boxes.first()).map_or(0, |next| next.lower[outermost] - lower);
    (retreat >= 0 && (retreat == 0 || outermost > 0)).then_some(())?;
    for (number, main) in (0..).zip(stages.iter().map(|stage| &stage[0])) {
        (main.boxes == [patch.along(outermost, lower + number * retreat, upper - number * retreat)]).then_some(())?;
        axes[0].wraps |= main.wraps;
        for (number, axis) in axes.iter_mut().enumerate() {
            axis.lag = axis.lag.max(main.radius?[number] as i32);
            axis.limit =
                axis.limit.min(if main.tiling.scratch_bytes > 0 { main.tiling.tile[number] } else { i32::MAX });
        }
    }
    // What follows a stage may finish cells that it has left out, and read further than it does.
    for radius in stages.iter().flat_map(|stage| &stage[1..]).filter_map(|work| work.radius) {
        axes.iter_mut().zip(radius).for_each(|(axis, cells)| axis.lag = axis.lag.max(cells as i32));
    }
    for ghost in stages.iter().flat_map(|stage| &stage[1..]).flat_map(|work| work.boxes) {
        for (number, axis) in axes.iter_mut().enumerate() {
            let (shift, ends) = (ghost.shift[number], [axis.first, axis.first + axis.cells - 1]);
            let nearest = |cell: i32| cell.clamp(ends[0], ends[1]);
            let is_near = |cell: i32| (nearest(cell + shift) - nearest(cell)).abs() <= axis.lag;
            if !(is_near(ghost.lower[number]) && is_near(ghost.upper[number] - 1)) {
                (shift.abs() == axis.cells).then_some(())?;
                axis.wraps = true;
            }
        }
    }
    if retreat > 0 {
        (retreat >= axes[outermost].lag && !axes[outermost].wraps).then_some(())?;
        (axes[outermost].lag, axes[outermost].shrinks) = (retreat, true);
    }
    // Boxes start on whole vectors.
    axes[0].lag = (axes[0].lag as usize).next_multiple_of(LINE_BYTES / stages[0][0].real_bytes) as i32;
    Some(axes)
}

impl Axis {
    /// How many shrinking zones have room for the wedges of `stages` between them.
    pub fn most_zones(&self, stages: usize) -> usize {
        (self.cells / (2 * stages as i32 * self.lag + self.lag).max(1)) as usize
    }

    fn whole(&self) -> Zone {
        Zone { ends: [0, self.cells], slopes: [0; 2] }
    }

    /// `count` zones that need nothing from each other, and the wedges between them.
    fn zones(&self, count: usize, multiple: i32) -> (Vec<Zone>, Vec<Zone>) {
        let edge = |zone: usize| match (self.cells as usize * zone / count) as i32 {
            _ if zone == count => self.cells,
            cell => cell / multiple * multiple,
        };
        let slope = |zone: usize| if self.wraps || self.shrinks || !zone.is_multiple_of(count) { self.lag } else { 0 };
        let shrinking =
            (0..count).map(|zone| Zone { ends: [edge(zone), edge(zone + 1)], slopes: [slope(zone), -slope(zone + 1)] });
        let wedges = (1..=count)
            .filter(|&zone| slope(zone) != 0 && (zone < count || self.wraps))
            .map(|zone| Zone { ends: [edge(zone); 2], slopes: [-self.lag, self.lag] });
        (shrinking.collect(), wedges.collect())
    }
}

/// For each stage, a range of cells along one axis. It may run past the upper end of a ring.
#[derive(Clone, Copy)]
struct Zone {
    ends: [i32; 2],
    /// How far each end moves at each stage.
    slopes: [i32; 2],
}

/// For each stage, the cells of one tile along one axis.
type Slab = Vec<[i32; 2]>;

struct Planner<'a> {
    axes: [Axis; MAX_DIMENSIONS],
    tile: [i32; MAX_DIMENSIONS],
    patch: Record,
    outermost: usize,
    /// For each stage: its first work's number, its ghosts, and where its scratch starts and how long a part of it is.
    stages: Vec<(usize, Ghosts<'a>, [usize; 2])>,
    works: &'a [Vec<Work<'a>>],
}

/// A tile that runs over a ring's end is two boxes on that axis, and each needs scratch of its own for its march.
const BOXES_IN_A_TILE: usize = 4;

pub(super) fn plan<'a>(works: &'a [Vec<Work<'a>>], sweep: Sweep, threads: usize) -> Plan {
    let axes = axes(works).expect("only stages that have axes are swept together");
    let (mut first, mut scratch_bytes) = (0, works.iter().map(|stage| Ghosts::scratch_bytes(stage)).max().unwrap_or(0));
    let (patch, outermost) = (works[0][0].boxes[0], works[0][0].dimensions - 1);
    let is_split =
        |axis: usize| axis < outermost && axes[axis].wraps && (axis == 1 || sweep.tile[axis] < axes[axis].cells);
    // Boxes are numbered by the piece of x that they lie in, and then by that of y.
    let boxes =
        if outermost == 2 && is_split(0) { BOXES_IN_A_TILE } else { 1 + usize::from(is_split(0) || is_split(1)) };
    let mut stages = Vec::new();
    for stage in works {
        let ghosts = Ghosts::new(stage, first);
        let bytes = stage[0].tiling.scratch_bytes + ghosts.kept_bytes();
        stages.push((first, ghosts, [scratch_bytes, bytes]));
        (first, scratch_bytes) = (first + stage.len(), scratch_bytes + boxes * bytes);
    }
    let planner = Planner { axes, tile: sweep.tile, patch, outermost, stages, works };

    let split =
        |axis: usize| axes[axis].zones(threads.min(axes[axis].most_zones(works.len())).max(1), planner.multiple(axis));
    let with = |axis: usize, zone: Zone, mut zones: [Option<Zone>; MAX_DIMENSIONS]| {
        zones[axis] = Some(zone);
        zones
    };
    let (shrinking, wedges) = split(outermost);
    let alone = |zones: &[Zone]| zones.iter().map(|&zone| planner.calls(&[with(outermost, zone, [None; 3])])).collect();
    let mut phases: Vec<Vec<Vec<Call>>> = vec![alone(&shrinking)];
    // With fewer wedges than threads, each wedge is shared out along y in the same way.
    if wedges.len() < shrinking.len() && outermost == 2 && axes[1].most_zones(works.len()) > 1 {
        let (across, between) = split(1);
        for zones in [across, between] {
            let part = |&zone: &Zone| wedges.iter().map(|&wedge| [None, Some(zone), Some(wedge)]).collect::<Vec<_>>();
            phases.push(zones.iter().map(|zone| planner.calls(&part(zone))).collect());
        }
    } else {
        phases.push(alone(&wedges));
    }
    Plan { phases: phases.into_iter().filter(|phase| !phase.is_empty()).map(Phase::rigid).collect(), scratch_bytes }
}

impl Planner<'_> {
    fn multiple(&self, axis: usize) -> i32 {
        if axis == 0 { (LINE_BYTES / self.works[0][0].real_bytes) as i32 } else { 1 }
    }

    /// The tiles of a zone, or of the whole axis, in an order in which each needs only those before it.
    fn slabs(&self, number: usize, zone: Option<Zone>) -> Vec<Slab> {
        let (axis, size, last) = (self.axes[number], self.tile[number], self.stages.len() as i32 - 1);
        let zones = match zone {
            Some(zone) => vec![zone],
            None if size >= axis.cells => return vec![vec![axis.whole().ends; self.stages.len()]],
            None => <[_; 2]>::from(axis.zones(1, 1)).concat(),
        };
        let cut = |Zone { ends, slopes }: Zone| {
            (ends[0]..ends[1] + last * (slopes[1] + axis.lag)).step_by(size as usize).map(move |start| {
                let range = |stage: i32| {
                    let [lower, upper] = [0, 1].map(|end| ends[end] + stage * slopes[end]);
                    [start, start + size].map(|edge| (edge - stage * axis.lag).min(upper).max(lower))
                };
                (0..=last).map(range).collect()
            })
        };
        zones.into_iter().flat_map(cut).collect()
    }

    /// One thread's calls for some regions, each a zone on some axes and everything on the others.
    fn calls(&self, regions: &[[Option<Zone>; MAX_DIMENSIONS]]) -> Vec<Call> {
        let mut calls = Vec::new();
        let mut latest: Vec<[Option<Record>; BOXES_IN_A_TILE]> = vec![Default::default(); self.stages.len()];
        for region in regions {
            // The outermost axis changes fastest, so that each stage's march goes on where it stopped.
            let order: [usize; MAX_DIMENSIONS] = from_fn(|place| (self.outermost + 1 + place) % MAX_DIMENSIONS);
            let [slow, middle, fast] = order.map(|axis| self.slabs(axis, region[axis]));
            for (a, b, c) in slow
                .iter()
                .flat_map(|a| middle.iter().flat_map(|b| fast.iter().map(move |c| (b, c))).map(move |(b, c)| (a, b, c)))
            {
                for (stage, &(work, ref ghosts, [start, bytes])) in self.stages.iter().enumerate() {
                    let [first, second, third] =
                        [(0, a), (1, b), (2, c)].map(|(place, slab)| self.pieces(order[place], slab[stage]));
                    let boxes = third.iter().flat_map(|c| {
                        (0..BOXES_IN_A_TILE).map(move |part| (part, [first[part / 2], second[part % 2], *c]))
                    });
                    for (part, ranges) in boxes.filter(|(_, ranges)| ranges.iter().all(|range| range[0] < range[1])) {
                        let mut record = (0..3).fold(self.patch, |record, place| {
                            record.along(order[place], ranges[place][0], ranges[place][1])
                        });
                        let previous = latest[stage][part].replace(record);
                        let continued = previous.map(|previous| {
                            previous.along(self.outermost, previous.upper[self.outermost], ranges[2][1])
                        });
                        record.resume = (self.outermost > 0 && continued == Some(record)).into();
                        let scratch = start + part * bytes;
                        calls.push(Call { record, work, scratch });
                        ghosts.follow(0, &record, scratch + self.works[stage][0].tiling.scratch_bytes, &mut calls);
                    }
                }
            }
        }
        calls
    }

    /// A range, as its parts before and after a ring's end.
    fn pieces(&self, axis: usize, range: [i32; 2]) -> [[i32; 2]; 2] {
        let Axis { cells, first, .. } = self.axes[axis];
        [range.map(|edge| first + edge.min(cells)), range.map(|edge| first + edge.max(cells) - cells)]
    }
}
