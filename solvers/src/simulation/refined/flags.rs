//! The patches that the criterion, the regions and the point sources ask for.

use std::array::from_fn;

use patchflux_sdfg::graph::Record;

use super::Simulation;
use super::links::{FLAGS, Routine};
use crate::mesh::tree::{Places, Span, Tier, grown};
use crate::simulation::fields::Reader;
use crate::simulation::tables::Role;
use crate::{Error, Mesh, Region};

/// A source may stir things up where no wave moves, so a step counts as crossing at least this share of a cell.
const LEAST_TRAVEL: f64 = 0.25;
/// Round a point source, so many base cells have the finest level. Then no coarser one's share of it counts.
const SOURCE_REACH: f64 = 1.5;

/// The cells of `mesh` that meet the box between two corners.
fn cells_between(mesh: &Mesh, corners: [&[f64]; 2]) -> Span {
    let cell = |end: usize, axis: usize| (corners[end][axis] - mesh.lower()[axis]) / mesh.spacing(axis);
    let lower: [i32; 3] =
        from_fn(|axis| if axis < mesh.dimensions() { (cell(0, axis) + 1e-6).floor() as i32 } else { 0 });
    let upper = |axis: usize| if axis < mesh.dimensions() { (cell(1, axis) - 1e-6).ceil() as i32 } else { 1 };
    [lower, from_fn(|axis| upper(axis).max(lower[axis] + 1))]
}

impl Simulation {
    /// The cells round a flagged one that are refined too. A level is laid out again before a wave can cross them.
    pub(super) fn buffer_cells(&self) -> i32 {
        (self.mesh().patch().iter().copied().max().unwrap_or(0) as i32 / 8 + 1).clamp(2, 8)
    }

    /// Counts a step of `level` in which a wave may have `crossed` so many cells.
    pub(super) fn note_travel(&mut self, level: usize, crossed: f64) {
        let crossed = match (&self.refinement().criterion, self.engine().blueprint.link.reads_time) {
            (None, _) => 0.0,
            (_, true) => self.buffer_cells().into(),
            (_, false) => crossed.max(LEAST_TRAVEL),
        };
        self.levels[level].travel += crossed;
    }

    /// Puts the regions in force that a base step of `dt` from now meets. A change calls for a new mesh.
    pub(super) fn open_regions(&mut self, dt: f64) {
        let is_met = |Region { times: [start, end], .. }: &Region| {
            (*start <= self.time() || *start < self.time() + dt) && self.time() <= *end
        };
        let active: Vec<bool> = self.refinement().regions.iter().map(is_met).collect();
        if active != self.adaptation.active {
            (self.adaptation.active, self.levels[0].travel) = (active, self.buffer_cells().into());
        }
    }

    /// Boxes round the cells of `level` in which the criterion holds, on all ranks.
    fn flagged(&mut self, level: usize, time: f64) -> Result<Vec<Span>, Error> {
        self.fill_ghosts(level, time)?;
        if self.perform(level, Routine::Flag, time)?.is_none() {
            return Ok(Vec::new());
        }
        let engine = &self.levels[level].engine;
        let half = engine.problem.mesh.half_patch();
        let spans = Reader::with(engine.buffer(engine.blueprint.store_named(FLAGS), 0), |reader| {
            let mut flags: Vec<f32> = Vec::new();
            let mut hull = |corner: Record| {
                flags.clear();
                reader.extend(&corner, 0, &mut flags);
                let (width, height) = (corner.extent(0) as usize, corner.extent(1));
                let in_row = |(row, flags): (i32, &[f32])| {
                    let ends =
                        [flags.iter().position(|&own| own > 0.0)?, flags.iter().rposition(|&own| own > 0.0)? + 1];
                    let cell = |end: i32| [ends[end as usize] as i32, row % height + end, row / height + end];
                    Some([0, 1].map(|end| from_fn(|axis| corner.origin[axis] + corner.lower[axis] + cell(end)[axis])))
                };
                let joined = |a: Span, b: Span| [from_fn(|n| a[0][n].min(b[0][n])), from_fn(|n| a[1][n].max(b[1][n]))];
                (0..).zip(flags.chunks(width)).filter_map(in_row).reduce(joined)
            };
            let patches = engine.blueprint.tables.boxes(Role::Patches);
            patches.iter().flat_map(|patch| patch.tiles(half)).filter_map(&mut hull).collect::<Vec<Span>>()
        })?;
        Ok(self.ranks().gather(spans))
    }

    /// The fixed boxes, each with its level.
    fn fixed_spans(&self) -> Vec<(usize, Span)> {
        let (refinement, base, finest) = (self.refinement(), &self.engine().problem.mesh, self.mesh());
        let regions = refinement.regions.iter().zip(&self.adaptation.active).filter(|(_, is_active)| **is_active);
        let of_region = |(Region { lower, upper, level, .. }, _): (&Region, _)| {
            let (level, axes) = (level.unwrap_or(refinement.levels), 0..base.dimensions());
            let inside = |corner: &[f64]| -> Vec<f64> {
                axes.clone().map(|axis| corner[axis].clamp(base.lower()[axis], base.upper()[axis])).collect()
            };
            (level, cells_between(&self.levels[level].engine.problem.mesh, [&inside(lower), &inside(upper)]))
        };
        let of_source = |at: &Vec<f64>| {
            let corner = |side: f64| -> Vec<f64> {
                at.iter().enumerate().map(|(axis, at)| at + side * SOURCE_REACH * base.spacing(axis)).collect()
            };
            (refinement.levels, cells_between(finest, [&corner(-1.0), &corner(1.0)]))
        };
        regions
            .map(of_region)
            .chain(self.engine().problem.points.sources.iter().map(|own| of_source(&own.at)))
            .collect()
    }

    /// For each level above `fixed`, what is asked for there, or else the size of a region that has over `most` patches.
    pub(super) fn wanted(
        &mut self,
        tiers: &[Tier],
        fixed: usize,
        time: f64,
        most: usize,
    ) -> Result<Result<Vec<Places>, usize>, Error> {
        let (buffer, mut wanted) = (self.buffer_cells(), vec![Places::default(); tiers.len()]);
        for level in fixed..tiers.len() - 1 {
            if !self.exists(level) {
                break;
            }
            let spans = self.flagged(level, time)?;
            let within = |margin: i32| -> Places {
                spans.iter().flat_map(|&span| tiers[level + 1].within(grown(span, margin, 2))).collect()
            };
            wanted[level + 1].extend(within(buffer));
            // This level stays while the next is laid out twice, and must have room for it wherever that goes.
            if level > fixed {
                wanted[level].extend(within(2 * buffer).into_iter().flat_map(|child| tiers[level].under(child)));
            }
        }
        for (level, span) in self.fixed_spans().into_iter().filter(|(level, _)| *level > fixed) {
            match tiers[level].count_within(span) {
                count if count > most => return Ok(Err(count)),
                _ => wanted[level].extend(tiers[level].within(span)),
            }
        }
        Ok(Ok(wanted))
    }
}
