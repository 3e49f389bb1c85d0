//! Stages as a list of dispatches that the host queues in one go.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use patchflux_dsl::{Type, Value};
use rustc_hash::FxHashMap;

use super::backend::Compiled;
use super::buffer::{DeviceBuffer, Queue, lock};
use super::plan::{ENTRANCE, Frame, Planned, Planner, foreign};
use super::{Dispatch, Launcher, View, tiles};
use crate::Error;
use crate::loops::Routine;
use crate::loops::threads::Data;
use crate::plan::Sweep;
use crate::runtime::{Scalars, Sequence, Stage, Stop};

pub(super) struct Queued<L: Launcher> {
    queue: Arc<Queue<L>>,
    frames: Vec<Frame<L>>,
    dispatches: Vec<L::Bound>,
    real: Type,
    /// The real scalars, and the host's copy of them.
    scalars: Arc<L::Memory>,
    image: Vec<u8>,
    /// The scalars in `f64`, if the real ones are `f32` and a launch has such parameters.
    wide_scalars: Option<Arc<L::Memory>>,
    written: Vec<Arc<DeviceBuffer<L>>>,
    /// The seconds that each launch has taken, if that is being measured.
    seconds: Vec<f64>,
}

impl<L: Launcher> Queued<L> {
    pub fn new(queue: &Arc<Queue<L>>, stages: &[Stage], mut sweep: Sweep) -> Result<Self, Error> {
        stages.iter().try_for_each(Stage::check)?;
        let first = stages.first().ok_or(Error::Invalid("a sequence needs a stage".into()))?.work.kernel.graph();
        let real = first.precision.real();
        if stages.iter().flat_map(Stage::launches).any(|launch| launch.kernel.graph().precision != first.precision) {
            return Err(Error::Invalid("a device's sequence has one precision".into()));
        }
        if sweep == Sweep::SINGLE {
            let kernel = (&*stages[0].work.kernel as &dyn Any).downcast_ref::<Compiled<L>>();
            sweep = tiles::candidates(&kernel.ok_or_else(|| foreign("kernel"))?.device, stages)[0];
        }
        let (frames, planned, calls, written, shares) = Default::default();
        let mut planner = Planner { queue, sweep, frames, planned, calls, written, shares };
        stages.iter().flat_map(Stage::launches).try_for_each(|launch| planner.add(launch))?;
        let Planner { frames, planned, mut calls, written, shares, .. } = planner;

        calls.push(0);
        let (launcher, calls) = (&queue.launcher, queue.table(&calls)?);
        let slots = frames.last().map_or(ENTRANCE, |frame| frame.flag) + 1;
        let scalars = Arc::new(launcher.allocate(slots * real.bytes())?);
        let mut by_type = FxHashMap::from_iter([(real, scalars.clone())]);
        let mut dispatches = Vec::new();
        for Planned { frame, routine, views: known, call, groups, shape } in planned {
            let kernel = &frames[frame].kernel;
            let Routine { bindings, integers, .. } = kernel.program.routines().nth(routine).expect("it was planned");
            let skipped = if kernel.device.binding_bytes.is_some() { call } else { 0 };
            let mut views = Vec::new();
            for (view, binding) in known.into_iter().zip(bindings) {
                let (ty, bytes) = (binding.ty, binding.ty.bytes());
                if matches!(binding.data, Data::Scalars) && !by_type.contains_key(&ty) {
                    by_type.insert(ty, Arc::new(launcher.allocate(slots * bytes)?));
                }
                views.push(match (view, &binding.data) {
                    (Some(view), _) => view,
                    (None, Data::Calls) => {
                        View { memory: calls.clone(), bytes: 4 * skipped..4 * (call + integers.len()) }
                    }
                    (None, Data::Shares) => {
                        View { memory: queue.shares(ty, shares * bytes)?, bytes: 0..shares * bytes }
                    }
                    (None, _) => View { memory: by_type[&ty].clone(), bytes: 0..slots * bytes },
                });
            }
            let (routine, call) = (kernel.first + routine, (call - skipped) as i32);
            dispatches.push(launcher.bind(&kernel.code, Dispatch { routine, views, call, groups, shape })?);
        }
        let image = vec![0; slots * real.bytes()];
        let has_wide = |frame: &Frame<L>| frame.parameters.iter().any(|&own| frame.kernel.graph.is_wide_parameter(own));
        let wide_scalars = by_type.remove(&Type::F64).filter(|_| frames.iter().any(has_wide));
        let (queue, seconds) = (queue.clone(), Vec::new());
        Ok(Self { queue, frames, dispatches, real, scalars, image, wide_scalars, written, seconds })
    }

    fn get(&self, slot: usize) -> f64 {
        let mut bits = [0; 8];
        bits[..self.real.bytes()].copy_from_slice(&self.image[slot * self.real.bytes()..][..self.real.bytes()]);
        Value { ty: self.real, bits: u64::from_le_bytes(bits) }.to_f64()
    }

    /// Runs the dispatches on scalars that are zero but for `given`, and fetches what they leave.
    fn launch(&mut self, given: Vec<(usize, f64)>) -> Result<(), Error> {
        let (queue, bytes) = (&self.queue, self.real.bytes());
        self.image.fill(0);
        for (slot, value) in given {
            self.image[slot * bytes..][..bytes]
                .copy_from_slice(&Value::new(self.real, value).bits.to_le_bytes()[..bytes]);
        }
        let _turn = lock(&queue.turn);
        self.written.iter().for_each(|buffer| *lock(&buffer.copy) = None);
        queue.write(&self.scalars, &self.image)?;
        lock(&queue.traffic).launches += self.dispatches.len() as u64;
        let all = 0..self.dispatches.len();
        let timed = self.frames.iter().map(|frame| frame.dispatches.clone()).zip(self.seconds.iter_mut().map(Some));
        let mut stretches: Vec<_> = timed.collect();
        stretches.extend(stretches.is_empty().then_some((all, None)));
        for (dispatches, seconds) in stretches {
            let started = Instant::now();
            // SAFETY: `Stage::check` has shown that the boxes, and so their tiles, stay inside the arrays. Each window
            // covers its tiles' subscripts, and every other view was sized for the integers that were planned.
            unsafe { queue.launcher.submit(&self.dispatches[dispatches]) }?;
            queue.read(&self.scalars, &mut self.image)?;
            seconds.into_iter().for_each(|seconds| *seconds += started.elapsed().as_secs_f64());
        }
        Ok(())
    }
}

impl<L: Launcher> Sequence for Queued<L> {
    fn run(&mut self, scalars: &mut [Scalars]) -> Result<Option<Stop>, Error> {
        Scalars::check(scalars, self.frames.iter().map(|frame| (frame.parameters.len(), frame.results.len())))?;
        let (mut given, mut wide) = (Vec::new(), Vec::new());
        for (frame, scalars) in self.frames.iter().zip(&*scalars) {
            let own = frame.flag - frame.slots.len();
            let parameters = frame.parameters.iter().copied().zip(scalars.parameters.iter().copied());
            let presets = frame.kernel.program.presets.iter().map(|(global, value)| (*global, value.to_f64()));
            for (global, value) in parameters.chain(presets) {
                let is_wide = frame.kernel.graph.is_wide_parameter(global);
                wide.extend(is_wide.then_some((own + global, value)));
                // A kernel adds the two, and a negative zero changes no number.
                given.push((own + global, if is_wide { -0.0 } else { value }));
            }
        }
        if let Some(memory) = &self.wide_scalars {
            let mut image = vec![0.0_f64; self.image.len() / self.real.bytes()];
            wide.into_iter().for_each(|(slot, value)| image[slot] = value);
            let _turn = lock(&self.queue.turn);
            self.queue.write(memory, bytemuck::cast_slice(&image))?;
        }
        self.launch(given)?;

        for (launch, (frame, scalars)) in self.frames.iter().zip(scalars).enumerate() {
            let has_failed = self.get(frame.flag) != 0.0;
            for (global, result) in frame.results.iter().zip(&mut scalars.results) {
                *result =
                    if has_failed && frame.guards.contains(global) { f64::NAN } else { self.get(frame.slots[*global]) };
            }
            if has_failed {
                return Ok(Some(Stop { launch, boxes: frame.boxes.to_vec() }));
            }
        }
        Ok(None)
    }

    fn rehearse(&mut self) -> Result<(), Error> {
        self.launch(vec![(ENTRANCE, 1.0)])
    }

    fn launch_seconds(&mut self) -> Vec<f64> {
        let mut seconds = std::mem::replace(&mut self.seconds, vec![0.0; self.frames.len()]);
        seconds.resize(self.frames.len(), 0.0);
        seconds
    }
}
