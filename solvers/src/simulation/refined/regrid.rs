//! Lays the finer levels out again, and fills their new patches.

use std::sync::Arc;
use std::time::Instant;

use super::links::Routine;
use super::{Fresh, Simulation};
use crate::Error;
use crate::digits::brief;
use crate::mesh::tree::{Places, Tier};
use crate::mesh::{Cover, MAX_PATCHES, Place, curve_order};
use crate::simulation::tables::Role;

/// Inside a base step no checkpoint can be written, so there the mesh may pass its memory by this factor, and a
/// limit that the user has set by as much as is free.
const GRACE: f64 = 1.3;

/// What the patches that are new to a level start from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Formulas,
    Parent,
    /// They are about to be loaded.
    Checkpoint,
}

/// The next cover of each level above a fixed one, and those of its patches that nothing asks for.
type Draft = Vec<(Cover, Vec<Place>)>;

impl Simulation {
    /// Grows the initial mesh a level at a time.
    pub(super) fn lay_out(&mut self) -> Result<(), Error> {
        self.install(0, self.levels[0].cover().clone(), 0.0, Origin::Formulas)?;
        self.open_regions(0.0);
        // A finer level may show a feature for which those below must grow, so one more round than there are levels.
        for _ in 0..self.levels.len() {
            let Some(draft) = self.draft(0, 0.0, Origin::Formulas)? else {
                return self.adaptation.outgrown.take().map_or(Ok(()), Err);
            };
            if !self.apply(0, draft, 0.0, Origin::Formulas)? {
                break;
            }
        }
        for level in (1..self.levels.len()).rev() {
            if self.exists(level) {
                self.levels[level].stepper.within = [0.0; 2];
                self.hand_down(level, 0.0, false)?;
            }
        }
        self.levels.iter_mut().for_each(|level| level.travel = 0.0);
        self.fill_all_ghosts()?;
        self.record_levels(self.stepper().now().dt)
    }

    /// Lays out the levels above the lowest one, from `first` on, whose waves could leave the buffer in one more step.
    pub(super) fn regrid_if_due(&mut self, first: usize, time: f64) -> Result<(), Error> {
        let limit = f64::from(self.buffer_cells()) - 1.0;
        let mut first = first;
        while let Some(fixed) =
            (first..self.levels.len() - 1).find(|&own| self.exists(own) && self.levels[own].travel > limit)
        {
            let (started, aside) = (Instant::now(), self.seconds_aside());
            if let Some(draft) = self.draft(fixed, time, Origin::Parent)? {
                self.apply(fixed, draft, time, Origin::Parent)?;
            }
            self.adaptation.regrid_seconds += started.elapsed().as_secs_f64() - (self.seconds_aside() - aside);
            first = fixed + 1;
        }
        Ok(())
    }

    /// The levels above `fixed` as they should be, unless that outgrows the memory.
    fn draft(&mut self, fixed: usize, time: f64, origin: Origin) -> Result<Option<Draft>, Error> {
        let tiers: Vec<Tier> = self.levels.iter().map(super::Level::tier).collect();
        let mut wanted = match self.wanted(&tiers, fixed, time, MAX_PATCHES)? {
            Ok(wanted) => wanted,
            Err(patches) => {
                return Ok(self.fits(&[vec![0; tiers.len() - 1], vec![patches]].concat(), time).then(Vec::new));
            }
        };
        let mut idle = vec![Vec::new(); tiers.len()];
        for level in (fixed + 1..tiers.len()).rev() {
            let (own, mut places) = (&self.levels[level], std::mem::take(&mut wanted[level]));
            // A patch goes only when it is unwanted twice in a row, so that one on the threshold does not flicker.
            if self.refinement().criterion.is_some() {
                let was_idle = |place: &Place| own.idle.binary_search_by(|known| curve_order(known, place)).is_ok();
                idle[level] =
                    own.cover().places.iter().filter(|&own| !places.contains(own) && !was_idle(own)).copied().collect();
                places.extend(&idle[level]);
            }
            tiers[level].close_seams(&mut places);
            let under: Places = places.iter().flat_map(|&child| tiers[level - 1].under(child)).collect();
            wanted[level - 1].extend(under);
            wanted[level] = places;
        }
        let mut draft = Draft::new();
        for level in fixed + 1..tiers.len() {
            let below = draft.last().map_or(self.levels[fixed].cover(), |(cover, _)| cover);
            let places = tiers[level - 1].balanced(below, std::mem::take(&mut wanted[level]));
            let idle = if origin == Origin::Parent { std::mem::take(&mut idle[level]) } else { Vec::new() };
            draft.push((self.levels[level].cover().followed_by(places), idle));
        }
        let covers = self.covers().take(fixed + 1).chain(draft.iter().map(|(cover, _)| cover));
        let patches: Vec<usize> = covers.map(|cover| cover.places.len()).collect();
        Ok(self.fits(&patches, time).then_some(draft))
    }

    /// Whether levels with so many `patches` may be made. If they pass the memory, the run stops at a base step.
    pub(super) fn fits(&mut self, patches: &[usize], time: f64) -> bool {
        let (ranks, memory) = (self.ranks().count(), self.adaptation.memory as f64);
        let bytes =
            |(level, patches): (&super::Level, &usize)| patches.div_ceil(ranks) as f64 * level.patch_bytes as f64;
        let (needed, count) = (self.levels.iter().zip(patches).map(bytes).sum::<f64>(), patches.iter().sum::<usize>());
        let excess = (needed / memory).max(count as f64 / MAX_PATCHES as f64);
        if excess > 1.0 && self.adaptation.outgrown.is_none() {
            let [needed, memory] = [needed, memory].map(|bytes| brief(bytes / 1e9));
            let why = format!(
                "at t = {} the mesh has outgrown its memory: {count} patches need {needed} GB on a rank, and the limits \
                 are {memory} GB and {MAX_PATCHES} patches; use more ranks or machines, raise `refine.memory`, or refine less",
                brief(time)
            );
            self.adaptation.outgrown = Some(self.engine().problem.refusal("refine", why));
        }
        let spare = (GRACE * memory).max(self.adaptation.free as f64);
        excess <= 1.0 || self.adaptation.is_in_step && needed <= spare && count as f64 <= GRACE * MAX_PATCHES as f64
    }

    /// Makes a draft real, and gives whether anything has changed.
    fn apply(&mut self, fixed: usize, draft: Draft, time: f64, origin: Origin) -> Result<bool, Error> {
        let differs = |(level, (cover, _)): &(usize, &(Cover, _))| cover.places != self.levels[*level].cover().places;
        let changed: Vec<usize> = (fixed + 1..).zip(&draft).filter(differs).map(|(level, _)| level).collect();
        let is_resampled = origin == Origin::Parent && !changed.is_empty() && self.engine().problem.has_bed();
        let old: Vec<Arc<Cover>> = self.levels.iter().map(|level| level.engine.blueprint.cover.clone()).collect();
        let totals = |own: &Self, other: Vec<&Cover>| is_resampled.then(|| own.totals_apart_from(&other)).transpose();
        let before = totals(self, self.covers().take(fixed + 1).chain(draft.iter().map(|(cover, _)| cover)).collect())?;
        for &level in changed.iter().rev().filter(|_| origin == Origin::Parent) {
            self.perform(level, Routine::Bequeath, time)?;
        }
        self.levels[fixed].travel = 0.0;
        for (level, (cover, idle)) in (fixed + 1..).zip(draft) {
            // Nothing has looked at a new level's cells yet.
            let travel = if self.exists(level) { 0.0 } else { self.buffer_cells().into() };
            (self.levels[level].travel, self.levels[level].idle) = (travel, idle);
            if changed.contains(&level) || changed.contains(&(level - 1)) {
                self.install(level, cover, time, origin)?;
            } else if changed.first().is_some_and(|&first| first < level) {
                self.levels[level].fresh = Fresh { copies: self.levels[level].fresh.copies, ..Fresh::default() };
            }
        }
        let after = totals(self, old.iter().map(Arc::as_ref).collect())?;
        let changes = before.into_iter().flatten().zip(after.into_iter().flatten());
        for (gained, (before, after)) in self.adaptation.gained.iter_mut().zip(changes) {
            *gained += after - before;
        }
        Ok(!changed.is_empty())
    }

    /// Tells a level's stages which of its cells no finer level covers, if they ask.
    fn mark_uncovered(&mut self, level: usize, time: f64) -> Result<(), Error> {
        if !(self.exists(level) && self.engine().blueprint.is_stiff()) {
            return Ok(());
        }
        let boxes = self.bare_boxes(level, true).concat();
        self.levels[level].engine.blueprint.tables.set(Role::Uncovered, boxes);
        self.levels[level].routines.retain(|(routine, _), _| *routine != Routine::MarkUncovered);
        self.perform(level, Routine::MarkUncovered, time).map(drop)
    }

    /// Gives a level its new cover, once those below have theirs.
    pub(super) fn install(&mut self, level: usize, cover: Cover, time: f64, origin: Origin) -> Result<(), Error> {
        let below = level.checked_sub(1).map(|below| self.levels[below].engine.blueprint.cover.clone());
        let own = &mut self.levels[level];
        let is_new = level == 0 || origin == Origin::Checkpoint;
        if own.cover().places.is_empty() {
            own.stepper.rate = own.stepper.least_rate;
        }
        own.engine.blueprint.retable(&own.engine.problem, Arc::new(cover), below.as_deref(), is_new)?;
        (own.fresh, own.stepper.within) = (Fresh::default(), [time, f64::INFINITY]);
        own.routines.clear();
        own.stepper.forget_sequences();
        own.engine.make_room()?;
        (level.saturating_sub(1)..=level).try_for_each(|own| self.mark_uncovered(own, time))?;
        if !self.exists(level) {
            return Ok(());
        }
        self.perform(level, Routine::Migrate, time)?;
        let engine = &self.levels[level].engine;
        engine.upload_rasters(&engine.blueprint.tables.boxes(Role::Arrived))?;
        self.perform(level, Routine::Furnish, time)?;
        self.perform(level, Routine::Embank, time)?;
        match origin {
            Origin::Formulas => self.perform(level, Routine::Initial, time).map(drop),
            Origin::Parent => {
                self.fill_ghosts(level - 1, time)?;
                if self.engine().problem.has_bed() {
                    self.perform(level, Routine::Initial, 0.0)?;
                }
                self.perform(level, Routine::Prolong, time).map(drop)
            }
            Origin::Checkpoint => Ok(()),
        }
    }
}
