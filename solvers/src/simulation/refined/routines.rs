//! Runs a level's routines, and keeps its ghosts up to date.

use std::collections::hash_map::Entry;

use patchflux_sdfg::runtime::Stop;

use super::links::{LOST, Routine};
use super::{Fresh, Simulation};
use crate::simulation::engine::{Moment, PARENT, Prepared};
use crate::simulation::tables::Role;
use crate::time::Pace;
use crate::{Breakdown, Error, Refinement};

impl Simulation {
    pub(super) fn refinement(&self) -> &Refinement {
        self.engine().problem.refinement.as_ref().expect("only a refined mesh has routines")
    }

    /// Whether a level has patches.
    pub(in crate::simulation) fn exists(&self, level: usize) -> bool {
        self.levels.get(level).is_some_and(|level| !level.cover().places.is_empty())
    }

    /// Runs one of a level's routines at `time`, if it has that. The crossing rates that it finds count for the level.
    pub(super) fn perform(&mut self, level: usize, routine: Routine, time: f64) -> Result<Option<&Prepared>, Error> {
        let (below, [own, ..]) = self.levels.split_at_mut(level) else {
            unreachable!("the level is one of the mesh's")
        };
        let (engine, parent) = (&mut own.engine, below.last().map(|below| &below.engine));
        let Some(passes) = engine.blueprint.link.routines.get(&routine).filter(|passes| !passes.is_empty()) else {
            return Ok(None);
        };
        let uses = |store: usize| passes.iter().flat_map(|pass| &pass.jobs).any(|job| job.call.stores.contains(&store));
        let turns = [uses(0).then_some(engine.turn), parent.filter(|_| uses(PARENT)).map(|parent| parent.turn)];
        let prepared = match own.routines.entry((routine, turns.map(Option::unwrap_or_default))) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(engine.prepare_beside(parent, passes)?),
        };
        let clock = &own.stepper.clock;
        let moment = Moment { start: time, end: time, dt: if let Pace::Fixed(dt) = clock.pace { dt } else { 0.0 } };
        prepared.within = own.stepper.within;
        let Some(Stop { launch, boxes }) = prepared.run(|_| moment)? else {
            own.stepper.rate = own.stepper.rate.max(prepared.largest_rate());
            return Ok(Some(prepared));
        };
        let failed = &prepared.launches[launch];
        let fault = engine.diagnose(failed, &boxes, moment, f64::INFINITY)?;
        self.adaptation.is_in_step = true;
        Err(match routine {
            Routine::Boundaries if time > 0.0 => {
                Error::Breakdown(Breakdown { fault: Box::new(fault), step: clock.steps + 1, time })
            }
            _ => engine.problem.bad_start(&failed.job.subject, &fault),
        })
    }

    /// Gives the state of a level its ghosts. The level below must be at the same `time`, or have stepped across it.
    pub(super) fn fill_ghosts(&mut self, level: usize, time: f64) -> Result<(), Error> {
        let Fresh { copies, fringe, boundaries, .. } = self.levels[level].fresh;
        if level > 0 && !fringe {
            self.fill_window_starts(level, time)?;
            if time > self.levels[level].stepper.within[0] {
                self.fill_window_ends(level)?;
            }
        }
        let stale = [(Routine::Copies, copies), (Routine::Fringe, fringe), (Routine::Boundaries, boundaries)];
        for (routine, _) in stale.into_iter().filter(|(_, is_fresh)| !is_fresh) {
            self.perform(level, routine, time)?;
        }
        self.levels[level].fresh = Fresh { copies: true, fringe: true, boundaries: true, ..self.levels[level].fresh };
        Ok(())
    }

    /// Gives a level's windows the state that the parent's next step starts from, unless they have that.
    pub(super) fn fill_window_starts(&mut self, level: usize, time: f64) -> Result<(), Error> {
        if !self.levels[level].fresh.start {
            self.fill_ghosts(level - 1, time)?;
            self.perform(level, Routine::BeforeParent, time)?;
            (self.levels[level].fresh.start, self.levels[level].stepper.within) = (true, [time, f64::INFINITY]);
        }
        Ok(())
    }

    /// The same for the state that the parent's step has made. The mesh is balanced, so no window has the parent's
    /// fringe, and the boundaries' crossing rate does not count until that is filled too.
    pub(super) fn fill_window_ends(&mut self, level: usize) -> Result<(), Error> {
        if !self.levels[level].fresh.end {
            let ([_, time], parent) = (self.levels[level].stepper.within, &self.levels[level - 1]);
            let (fresh, rate) = (parent.fresh, parent.stepper.rate);
            if !fresh.copies {
                self.perform(level - 1, Routine::Copies, time)?;
            }
            self.perform(level - 1, Routine::Boundaries, time)?;
            (self.levels[level - 1].fresh.copies, self.levels[level - 1].stepper.rate) = (true, rate);
            self.perform(level, Routine::AfterParent, time)?;
            self.levels[level].fresh.end = true;
        }
        Ok(())
    }

    /// Fills the ghosts of all levels, between base steps.
    pub(super) fn fill_all_ghosts(&mut self) -> Result<(), Error> {
        (0..self.levels.len())
            .try_for_each(|level| if self.exists(level) { self.fill_ghosts(level, self.time()) } else { Ok(()) })
    }

    /// Brings the level below up to date with one that has caught up with it, and with `refluxes` its neighbours too.
    pub(super) fn hand_down(&mut self, level: usize, time: f64, refluxes: bool) -> Result<(), Error> {
        if self.levels[level].engine.blueprint.link.reads_parent {
            self.fill_window_ends(level)?;
        }
        for axis in (0..self.mesh().dimensions()).filter(|_| refluxes) {
            if self.perform(level, Routine::Reflux(axis), time)?.is_some_and(|done| done.scalars[1].results[0] > 0.0) {
                self.give_back(level, axis, time)?;
            }
            self.perform(level, Routine::Return(axis), time)?;
        }
        self.perform(level, Routine::Restrict, time)?;
        let (below, own) = (self.levels[level - 1].fresh, self.levels[level].fresh);
        self.levels[level - 1].fresh = Fresh { copies: false, boundaries: false, ..below };
        self.levels[level].fresh = Fresh { copies: own.copies, ..Fresh::default() };
        Ok(())
    }

    fn give_back(&mut self, level: usize, axis: usize, time: f64) -> Result<(), Error> {
        let engine = &mut self.levels[level].engine;
        if !engine.blueprint.link.routines.contains_key(&Routine::GiveBack(axis)) {
            engine.extend(|blueprint, tracer| blueprint.plan_giving_back(tracer, axis))?;
        }
        self.levels[level].fresh.copies = false;
        if self.perform(level, Routine::GiveBack(axis), time)?.is_some_and(|done| done.scalars[0].results[0] > 0.0) {
            let blueprint = &self.levels[level].engine.blueprint;
            let (store, edges) = (blueprint.store_named(LOST), blueprint.tables.boxes(Role::Edge(axis)));
            let volume = self.levels[level - 1].engine.problem.mesh.box_volume();
            for variable in 0..self.adaptation.gained.len() {
                let lost = self.values_in(&vec![(store, variable); level + 1], level, &edges)?.into_f64();
                let lost = self.ranks().gather(lost.into_iter().filter(|&own| own != 0.0).collect());
                self.adaptation.gained[variable] -= volume * lost.iter().sum::<f64>();
            }
        }
        Ok(())
    }
}
