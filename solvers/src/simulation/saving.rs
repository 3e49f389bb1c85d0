//! All that decides a simulation's later bits, in a form that depends on no patch size and no backend.

use std::ops::Range;

use patchflux_sdfg::graph::{Layout, Record};
use serde::{Deserialize, Serialize};

use super::blueprint::Extra;
use super::engine::Moment;
use super::job::{Pass, Subject};
use super::pacing::Leg;
use super::portions::{Piece, deal, rounds};
use super::refined::SavedMesh;
use super::runs::for_runs;
use super::watch::Watch;
use super::{Fallbacks, Simulation};
use crate::Error;
use crate::mesh::tree::{Span, cells_in, number_in, span_of};
use crate::points::TRACKED;

/// A store that a checkpoint keeps.
pub(crate) struct Kept {
    /// For each of its fields, the name in the file. Stored checkpoints rely on these.
    pub names: Vec<String>,
    /// The values in each field, on all ranks.
    pub cells: usize,
    level: usize,
    store: usize,
    /// This rank's cells that hold its values.
    boxes: Vec<Record>,
    /// The cells of the grid in whose order they are written. A finer level has none, and goes patch by patch.
    span: Option<Span>,
}

/// What the time loop carries from one step to the next, beside the fields.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    pub steps: u64,
    pub time: f64,
    /// The size of a whole step, unless it adapts.
    pub dt: Option<f64>,
    anchor: (f64, u64),
    last_step: Moment,
    rate: f64,
    least_rate: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    carried: Vec<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    resolved: Vec<f64>,
    is_wary: bool,
    /// Whether the explicit sources have turned stiff since the start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_stiffened: bool,
    leg: Option<Leg>,
    #[serde(flatten)]
    fallbacks: Fallbacks,
    step_seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mesh: Option<SavedMesh>,
}

impl Simulation {
    /// The stores that a checkpoint keeps. The set-up makes the others again, or each step does.
    pub(crate) fn kept(&self) -> Vec<Kept> {
        let (problem, mut all) = (&self.engine().problem, Vec::new());
        for (level, blueprint) in self.levels.iter().map(|level| &level.engine.blueprint).enumerate() {
            let prefix = if level == 0 { String::new() } else { format!("level{level}.") };
            let on_patches = |kind: &str, store: usize, names: Vec<String>| Kept {
                names: blueprint.stores[store]
                    .variables
                    .iter()
                    .map(|&own| format!("{prefix}{kind}.{}", names[own]))
                    .collect(),
                cells: blueprint.cover.cell_count(),
                level,
                store,
                boxes: blueprint.cover.patches(),
                span: (level == 0).then(|| problem.mesh.span()),
            };
            all.extend((0..blueprint.state_stores).map(|store| on_patches("state", store, problem.evolved_names())));
            all.extend(blueprint.books.store.map(|store| on_patches("crossed", store, problem.evolved_names())));
            all.push(on_patches("tracked", blueprint.store_named(TRACKED), problem.tracked_names()));
            for (store, Extra { name, layout, kept }) in (blueprint.stores.len()..).zip(&blueprint.extras) {
                let names = (0..layout.extents()[1].upper).map(|field| format!("{name}.{field}")).collect();
                all.extend(kept.clone().map(|(span, boxes)| Kept {
                    names,
                    cells: cells_in(span),
                    level,
                    store,
                    boxes,
                    span: Some(span),
                }));
            }
        }
        all
    }

    /// Hands a store's fields to `write`, in rounds in which each rank has the next part.
    pub(crate) fn save(&self, kept: &Kept, write: &mut impl FnMut(&[u8])) -> Result<(), Error> {
        for field in 0..kept.names.len() {
            let Some(span) = kept.span else {
                write(self.values_in(&vec![(kept.store, field); kept.level + 1], kept.level, &kept.boxes)?.bytes());
                continue;
            };
            let piece = [Piece {
                buffer: self.engine().buffer(kept.store, 0),
                field,
                boxes: kept.boxes.clone(),
                scale: [1; 3],
            }];
            for ranges in rounds(kept.cells, self.ranks().count()) {
                write(deal(self.ranks(), &piece, span, &ranges, self.precision())?.bytes());
            }
        }
        Ok(())
    }

    /// Fills this rank's part of a store from the bytes of its whole `fields`. [`Simulation::go_on_from`] must follow.
    pub(crate) fn load(&mut self, kept: &Kept, fields: &[&[u8]]) -> Result<(), Error> {
        let (engine, size) = (&self.levels[kept.level].engine, self.precision().real().bytes());
        let (buffer, cover) = (engine.buffer(kept.store, 0), &engine.blueprint.cover);
        let earlier = cover.all().take_while(|&(_, home, _)| !cover.is_own(home)).map(|(.., patch)| patch.cells());
        let mut next: usize = earlier.sum();
        Ok(buffer.access(&mut |bytes| {
            for row in kept.boxes.iter().flat_map(|own| own.tiles([i32::MAX, 1, 1])) {
                let first = kept.span.map_or(next, |span| number_in(span, span_of(&row)[0]));
                for (field, values) in fields.iter().enumerate() {
                    let mut unread = &values[first * size..];
                    for_runs(buffer.layout(), (row.patch, row.lower), &row, field..field + 1, |_, run| {
                        bytes[run.clone()].copy_from_slice(unread.split_off(..run.len()).expect("the field is whole"));
                    });
                }
                next += row.cells();
            }
        })?)
    }

    /// Copies all that a checkpoint keeps from a simulation that has the same patches on this rank.
    pub(super) fn load_from(&mut self, other: &Self) -> Result<(), Error> {
        let each_run = |kept: &Kept, layout: &Layout, visit: &mut dyn FnMut(Range<usize>)| {
            for own in &kept.boxes {
                for_runs(layout, (own.patch, own.lower), own, 0..kept.names.len(), |_, run| visit(run));
            }
        };
        let theirs = other.kept();
        for to in self.kept().iter().filter(|own| !own.names.is_empty()) {
            let from = theirs.iter().find(|own| own.names == to.names).expect("both keep the same stores");
            let [source, target] =
                [(other, from), (self, to)].map(|(run, kept)| run.levels[kept.level].engine.buffer(kept.store, 0));
            let mut values = Vec::new();
            source.read(&mut |bytes| each_run(from, source.layout(), &mut |run| values.extend(&bytes[run])))?;
            target.access(&mut |bytes| {
                let mut unread = &values[..];
                each_run(to, target.layout(), &mut |run| {
                    bytes[run.clone()].copy_from_slice(unread.split_off(..run.len()).expect("the boxes are alike"));
                });
            })?;
        }
        Ok(())
    }

    /// Makes the kernels and the mesh that belong to `progress`, before its stores are loaded.
    pub(crate) fn take_up_mesh(&mut self, progress: &Progress) -> Result<(), Error> {
        if let Some(stiff) = progress.has_stiffened.then(|| self.stiff_twin()).transpose()?.flatten() {
            *self = stiff;
        }
        progress.mesh.as_ref().map_or(Ok(()), |mesh| self.restore_mesh(mesh))
    }

    pub(crate) fn progress(&self) -> Progress {
        let stepper = self.stepper();
        Progress {
            steps: self.steps(),
            time: self.time(),
            dt: self.fixed_step(),
            anchor: stepper.clock.anchor,
            last_step: stepper.last,
            rate: stepper.rate,
            least_rate: stepper.least_rate,
            carried: stepper.carried.clone(),
            resolved: stepper.forcing.resolved.clone(),
            is_wary: stepper.is_wary,
            has_stiffened: self.stiffening.is_done,
            leg: stepper.leg,
            fallbacks: self.fallbacks(),
            step_seconds: self.step_seconds,
            mesh: self.is_refined().then(|| self.saved_mesh()),
        }
    }

    /// Takes up the `progress` that belongs to the loaded stores, and fills their ghosts as the last step did.
    pub(crate) fn go_on_from(&mut self, progress: &Progress) -> Result<(), Error> {
        let Progress {
            steps, time, anchor, last_step, rate, least_rate, is_wary, leg, fallbacks, step_seconds, ..
        } = *progress;
        let stepper = &mut self.levels[0].stepper;
        (stepper.clock.steps, stepper.clock.time, stepper.clock.anchor) = (steps, time, anchor);
        (stepper.last, stepper.rate, stepper.least_rate) = (last_step, rate, least_rate);
        (stepper.is_wary, stepper.leg, stepper.fallbacks, self.step_seconds) = (is_wary, leg, fallbacks, step_seconds);
        stepper.carried.clone_from(&progress.carried);
        stepper.forcing.resolved.iter_mut().zip(&progress.resolved).for_each(|(own, &saved)| *own = saved);
        self.forget_observations();
        self.take_samples();
        self.watch.iter_mut().for_each(Watch::forget);
        if let Some(mesh) = &progress.mesh {
            return self.go_on_refined(mesh);
        }

        let ghosts = self.engine().blueprint.setup.last().into_iter().flat_map(|initial| &initial.jobs[1..]);
        let ghosts = ghosts.filter(|job| !matches!(job.subject, Subject::Slots(_)));
        let passes: Vec<Pass> = ghosts.map(|job| Pass { jobs: vec![job.clone()], span: [1.0; 2] }).collect();
        if !passes.is_empty() {
            // A boundary's guard has passed these very values before.
            self.engine().prepare_once(&passes, 0)?.run(|_| last_step)?;
        }
        Ok(())
    }
}
