//! All that decides a simulation's later bits, in a form that depends on no patch size and no backend.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use patchflux_sdfg::graph::{Layout, Record};
use serde::{Deserialize, Serialize};

use super::blueprint::{Extra, Pass, Subject};
use super::engine::Moment;
use super::pacing::Leg;
use super::watch::Watch;
use super::{Fallbacks, Simulation};
use crate::Error;
use crate::points::TRACKED;

/// A store that a checkpoint keeps.
pub(crate) struct Kept {
    /// For each of its fields, the name in the file. Stored checkpoints rely on these.
    pub names: Vec<String>,
    store: usize,
    /// The cells that hold its values. How those are cut into boxes has no effect on the file.
    boxes: Arc<[Record]>,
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
    is_wary: bool,
    leg: Option<Leg>,
    #[serde(flatten)]
    fallbacks: Fallbacks,
    step_seconds: f64,
}

impl Kept {
    /// The values in each field.
    pub fn cells(&self) -> u64 {
        self.boxes.iter().map(|own| own.cells() as u64).sum()
    }

    /// Where a field's rows lie in a buffer's bytes, in the order of the whole grid.
    fn rows(&self, layout: &Layout, field: usize) -> impl Iterator<Item = Range<usize>> {
        let entry = |number: usize, [y, z]: [i32; 2]| {
            let Record { origin, lower, .. } = self.boxes[number];
            Reverse(([origin[2] + z, origin[1] + y, origin[0] + lower[0]], number, [y, z]))
        };
        let filled = self.boxes.iter().enumerate().filter(|(_, own)| own.cells() > 0);
        let mut next: BinaryHeap<_> = filled.map(|(number, own)| entry(number, [own.lower[1], own.lower[2]])).collect();
        std::iter::from_fn(move || {
            let Reverse((_, number, [y, z])) = next.pop()?;
            let (own, size) = (&self.boxes[number], layout.ty().bytes());
            let later = if y + 1 < own.upper[1] { [y + 1, z] } else { [own.lower[1], z + 1] };
            next.extend((later[1] < own.upper[2]).then(|| entry(number, later)));
            let first = layout.position(&[own.patch, field as i32, own.lower[0], y, z].map(i64::from));
            Some(first * size..(first + own.extent(0) as usize) * size)
        })
    }
}

impl Simulation {
    /// The stores that a checkpoint keeps. The set-up makes the others again, or each step does.
    pub(crate) fn kept(&self) -> Vec<Kept> {
        let (blueprint, variables) = (&self.engine.blueprint, self.engine.problem.evolved_names());
        let on_patches = |kind: &str, store: usize| Kept {
            names: blueprint.stores[store].variables.iter().map(|&own| format!("{kind}.{}", variables[own])).collect(),
            store,
            boxes: blueprint.patches.clone(),
        };
        let tracked = blueprint.stores.iter().position(|store| store.name == TRACKED).map(|store| Kept {
            names: self.engine.problem.tracked_names().iter().map(|name| format!("tracked.{name}")).collect(),
            store,
            boxes: blueprint.patches.clone(),
        });
        let extras = (blueprint.stores.len()..).zip(&blueprint.extras).filter(|(_, extra)| !extra.kept.is_empty());
        let extras = extras.map(|(store, Extra { name, layout, kept })| Kept {
            names: (0..layout.extents()[1].upper).map(|field| format!("{name}.{field}")).collect(),
            store,
            boxes: kept[..].into(),
        });
        let others = tracked.into_iter().filter(|kept| !kept.names.is_empty()).chain(extras);
        let state = (0..blueprint.state_stores).map(|store| on_patches("state", store));
        state.chain(blueprint.books.store.map(|store| on_patches("crossed", store))).chain(others).collect()
    }

    /// Writes a store's fields one after the other, straight from its buffer.
    pub(crate) fn save(&self, kept: &Kept, file: &mut impl Write) -> Result<io::Result<()>, Error> {
        let (buffer, mut outcome) = (self.engine.buffer(kept.store, 0), Ok(()));
        buffer.read(&mut |bytes| {
            let mut rows = (0..kept.names.len()).flat_map(|field| kept.rows(buffer.layout(), field));
            outcome = rows.try_for_each(|row| file.write_all(&bytes[row]));
        })?;
        Ok(outcome)
    }

    /// Reads a store straight into its buffer, each field from what `open` gives for its name.
    /// [`Simulation::go_on_from`] must follow.
    pub(crate) fn load<R: Read>(
        &mut self,
        kept: &Kept,
        mut open: impl FnMut(&str) -> io::Result<R>,
    ) -> Result<io::Result<()>, Error> {
        let (buffer, mut outcome) = (self.engine.buffer(kept.store, 0), Ok(()));
        buffer.access(&mut |bytes| {
            outcome = kept.names.iter().enumerate().try_for_each(|(field, name)| {
                let mut file = open(name)?;
                kept.rows(buffer.layout(), field).try_for_each(|row| file.read_exact(&mut bytes[row]))
            });
        })?;
        Ok(outcome)
    }

    pub(crate) fn progress(&self) -> Progress {
        let stepper = &self.stepper;
        Progress {
            steps: self.steps(),
            time: self.time(),
            dt: self.fixed_step(),
            anchor: stepper.clock.anchor,
            last_step: stepper.last,
            rate: stepper.rate,
            least_rate: stepper.least_rate,
            is_wary: stepper.is_wary,
            leg: stepper.leg,
            fallbacks: stepper.fallbacks,
            step_seconds: self.step_seconds,
        }
    }

    /// Takes up the `progress` that belongs to the loaded stores, and fills their ghosts as the last step did.
    pub(crate) fn go_on_from(&mut self, progress: &Progress) -> Result<(), Error> {
        let Progress { steps, time, dt: _, anchor, last_step, rate, least_rate, is_wary, leg, fallbacks, step_seconds } =
            *progress;
        let stepper = &mut self.stepper;
        (stepper.clock.steps, stepper.clock.time, stepper.clock.anchor) = (steps, time, anchor);
        (stepper.last, stepper.rate, stepper.least_rate) = (last_step, rate, least_rate);
        (stepper.is_wary, stepper.leg, stepper.fallbacks, self.step_seconds) = (is_wary, leg, fallbacks, step_seconds);
        self.engine.forget_observations();
        self.take_samples();
        self.watch.iter_mut().for_each(Watch::forget);

        let ghosts = self.engine.blueprint.setup.last().into_iter().flat_map(|initial| &initial.jobs[1..]);
        let ghosts = ghosts.filter(|job| !matches!(job.subject, Subject::Slots(_)));
        let passes: Vec<Pass> = ghosts.map(|job| Pass { jobs: vec![job.clone()], span: [1.0; 2] }).collect();
        if !passes.is_empty() {
            // A boundary's guard has passed these very values before.
            self.engine.prepare_once(&passes, 0)?.run(|_| last_step)?;
        }
        Ok(())
    }
}
