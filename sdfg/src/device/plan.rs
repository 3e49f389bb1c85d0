//! Turns launches into dispatches: where each one's scalars lie, its tiles, its windows and its integers.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::backend::Compiled;
use super::buffer::{DeviceBuffer, Queue, lock};
use super::tiles::{self, Part, Table};
use super::{Launcher, View};
use crate::Error;
use crate::graph::{Layout, Record, Role};
use crate::loops::Routine;
use crate::loops::threads::{Data, Integer, RADIX, Spread};
use crate::plan::Sweep;
use crate::runtime::{Buffer, Launch};

/// Each call's integers start at a multiple of this, as a window does.
const CALL_ALIGNMENT: usize = 64;
/// The threads in a group of a fold.
const FOLD_THREADS: usize = 64;
/// The slot of the flag before the first launch.
pub(super) const ENTRANCE: usize = 0;

/// Where a launch's scalars lie among the sequence's.
pub(super) struct Frame<L: Launcher> {
    pub kernel: Arc<Compiled<L>>,
    pub boxes: Arc<[Record]>,
    /// For each of the graph's globals.
    pub slots: Vec<usize>,
    /// The globals that are its parameters, its results, and those of them that are guards.
    pub parameters: Vec<usize>,
    pub results: Vec<usize>,
    pub guards: Vec<usize>,
    /// The flag that it looks at before it starts.
    pub gate: usize,
    /// The flag that it raises. It comes after its other slots.
    pub flag: usize,
    pub dispatches: Range<usize>,
}

/// A dispatch, before the memory that the whole sequence shares is made.
pub(super) struct Planned<L: Launcher> {
    pub frame: usize,
    /// Its routine's place among its kernel's.
    pub routine: usize,
    /// Its views, where they are known already.
    pub views: Vec<Option<View<L::Memory>>>,
    pub call: usize,
    pub groups: usize,
    pub shape: [i32; 2],
}

pub(super) struct Planner<'a, L: Launcher> {
    pub queue: &'a Arc<Queue<L>>,
    pub sweep: Sweep,
    pub frames: Vec<Frame<L>>,
    pub planned: Vec<Planned<L>>,
    pub calls: Vec<i32>,
    pub written: Vec<Arc<DeviceBuffer<L>>>,
    /// The most elements that shares of reductions take.
    pub shares: usize,
}

/// What one dispatch works on.
#[derive(Default)]
struct Job<'a> {
    part: Option<&'a Part>,
    /// Where its shares go, and how far apart those of two reductions lie.
    to: [usize; 2],
    from: Range<usize>,
    groups: usize,
    shape: [i32; 2],
}

pub(super) fn foreign(what: &str) -> Error {
    Error::Invalid(format!("a {what} is another backend's"))
}

impl<L: Launcher> Planner<'_, L> {
    pub fn add(&mut self, launch: &Launch) -> Result<(), Error> {
        let kernel: Arc<dyn Any + Send + Sync> = launch.kernel.clone();
        let kernel: Arc<Compiled<L>> = kernel.downcast().map_err(|_| foreign("kernel"))?;
        let (graph, mut arrays) = (&kernel.graph, self.workspaces(&kernel, launch));
        for (&global, buffer) in kernel.usage.arrays.iter().zip(&launch.buffers) {
            let buffer: Arc<dyn Any + Send + Sync> = buffer.clone();
            let own = buffer.downcast::<DeviceBuffer<L>>().ok().filter(|own| Arc::ptr_eq(&own.queue, self.queue));
            arrays[global] = Some(own.ok_or_else(|| foreign("buffer"))?);
        }
        let layouts = || (0..).zip(&arrays).filter_map(|(global, array)| Some((global, array.as_ref()?.layout())));
        let was_short = |global: usize| graph.globals[global].layout().is_some_and(|layout| !layout.is_long());
        if layouts().any(|(global, layout)| layout.is_long() && was_short(global)) {
            return Err(Error::Invalid(format!("`{}` was made for fewer patches", graph.name)));
        }
        let limit = kernel.device.binding_bytes.unwrap_or(usize::MAX);
        let windowed: Vec<usize> =
            layouts().filter(|(_, layout)| layout.bytes() > limit).map(|(global, _)| global).collect();
        self.written.extend(kernel.usage.written.iter().filter_map(|&global| arrays[global].clone()));
        let guards = kernel.usage.guards.iter().copied().collect();

        let first = self.frames.last().map_or(ENTRANCE, |frame| frame.flag) + 1;
        let gate = self.frames.iter().rfind(|frame| !frame.guards.is_empty()).map_or(ENTRANCE, |frame| frame.flag);
        let mut slots: Vec<usize> = (first..first + graph.globals.len()).collect();
        let [parameters, results] = [Role::Parameter, Role::Result].map(|wanted| graph.globals_where(|r| *r == wanted));
        for link in &launch.links {
            let from =
                self.frames.get(link.launch).and_then(|frame| Some(frame.slots[*frame.results.get(link.result)?]));
            let unknown = || Error::Invalid(format!("`{}` has a link to nothing before it", graph.name));
            let (&parameter, from) = parameters.get(link.parameter).zip(from).ok_or_else(unknown)?;
            slots[parameter] = from;
        }
        let (flag, dispatches, boxes) = (first + slots.len(), self.planned.len()..0, launch.boxes.clone());
        let frame = Frame { kernel: kernel.clone(), boxes, slots, parameters, results, guards, gate, flag, dispatches };
        self.frames.push(frame);

        let mut routine = 0;
        for (number, step) in kernel.program.steps.iter().enumerate() {
            if step.routine.spread == Spread::Serial {
                self.plan(routine, &step.routine, &arrays, None, Job { groups: 1, shape: [1; 2], ..Job::default() })?;
            } else if !launch.boxes.is_empty() {
                let table = self.table(&kernel, number, &launch.boxes, &windowed)?;
                for part in &table.parts {
                    let (groups, shape) = (part.tiles.len(), table.shape);
                    let threads = groups * (shape[0] * shape[1]) as usize;
                    let job = Job { part: Some(part), to: [0, threads], groups, shape, ..Job::default() };
                    self.plan(routine, &step.routine, &arrays, Some(&table), job)?;
                    for (reduction, fold) in step.folds.iter().enumerate() {
                        let shares = reduction * threads..(reduction + 1) * threads;
                        self.fold(routine + 1 + reduction, fold, shares, step.folds.len() * threads)?;
                    }
                }
            }
            routine += 1 + step.folds.len();
        }
        self.frames.last_mut().expect("it was just added").dispatches.end = self.planned.len();
        Ok(())
    }

    /// For each of the kernel's globals, a buffer that is large enough for `launch` if it is a workspace.
    fn workspaces(&self, kernel: &Compiled<L>, launch: &Launch) -> Vec<Option<Arc<DeviceBuffer<L>>>> {
        let mut workspaces = lock(&kernel.workspaces);
        for (global, known) in workspaces.iter_mut().enumerate() {
            let is_larger =
                |layout: &Layout| known.as_ref().is_none_or(|known| layout.bytes() > known.layout().bytes());
            if let Some(layout) = launch.workspace(global).filter(is_larger) {
                *known = Some(DeviceBuffer::new(self.queue, &layout));
            }
        }
        workspaces.clone()
    }

    /// The levels of the tree over the shares `from`, with the elements from `free` on for the upper ones.
    fn fold(&mut self, number: usize, fold: &Routine, mut from: Range<usize>, mut free: usize) -> Result<(), Error> {
        loop {
            let threads = from.len().div_ceil(RADIX as usize);
            let (groups, shape) = (threads.div_ceil(FOLD_THREADS), [FOLD_THREADS as i32, 1]);
            self.plan(number, fold, &[], None, Job { part: None, to: [free, 0], from, groups, shape })?;
            (from, free) = (free..free + threads, free + threads);
            self.shares = self.shares.max(free);
            if threads == 1 {
                return Ok(());
            }
        }
    }

    fn table(
        &self,
        kernel: &Compiled<L>,
        step: usize,
        boxes: &Arc<[Record]>,
        windowed: &[usize],
    ) -> Result<Arc<Table<L::Memory>>, Error> {
        let (mut tables, wanted) = (lock(&kernel.tables), self.sweep.tile);
        tables.retain(|(known, ..)| known.strong_count() > 0);
        let (weak, setting) = (Arc::downgrade(boxes), (step, wanted, windowed.to_vec()));
        if let Some((.., table)) = tables.iter().find(|known| known.0.ptr_eq(&weak) && known.1 == setting) {
            return Ok(table.clone());
        }
        let (graph, steps) = (&kernel.graph, &kernel.program.steps);
        let closure = graph.body.len() - steps.len() + step;
        let (shape, tiles, parts) =
            tiles::cut((graph, closure, windowed), &steps[step], &kernel.device, boxes, wanted)?;
        let table = Arc::new(Table { memory: self.queue.table(bytemuck::cast_slice(&tiles))?, shape, parts });
        tables.push((weak, setting, table.clone()));
        Ok(table)
    }

    fn plan(
        &mut self,
        number: usize,
        routine: &Routine,
        arrays: &[Option<Arc<DeviceBuffer<L>>>],
        table: Option<&Table<L::Memory>>,
        job: Job,
    ) -> Result<(), Error> {
        let frame = self.frames.last().expect("a dispatch belongs to a launch");
        let window = |binding: usize| job.part.and_then(|part| part.windows[binding].clone());
        let (tiles, record) = (job.part.map_or(0..0, |part| part.tiles.clone()), size_of::<Record>());
        // Four records are the 256 bytes at a multiple of which a window starts.
        let skipped_tiles = if frame.kernel.device.binding_bytes.is_some() { tiles.start / 4 * 4 } else { 0 };
        let integer = |integer: &Integer| match *integer {
            Integer::Gate => frame.gate,
            Integer::Flag => frame.flag,
            Integer::Slot(global) => frame.slots[global],
            Integer::FirstTile => tiles.start - skipped_tiles,
            Integer::Window(place) => window(place).map_or(0, |bytes| bytes.start / routine.bindings[place].ty.bytes()),
            Integer::To(reduction) => job.to[0] + reduction * job.to[1],
            Integer::From => job.from.start,
            Integer::Count => job.from.len(),
        };
        let call = self.calls.len();
        self.calls.extend(routine.integers.iter().map(integer).map(|integer| integer as i32));
        self.calls.resize(self.calls.len().next_multiple_of(CALL_ALIGNMENT), 0);

        let mut views = Vec::new();
        for (place, binding) in routine.bindings.iter().enumerate() {
            views.push(match (&binding.data, table) {
                (&Data::Array(global, _), _) => {
                    let array = arrays[global].as_ref().expect("every array is bound");
                    Some(View { memory: array.memory()?, bytes: window(place).unwrap_or(0..array.layout().bytes()) })
                }
                (Data::Tiles, Some(table)) => {
                    Some(View { memory: table.memory.clone(), bytes: skipped_tiles * record..tiles.end * record })
                }
                _ => None,
            });
        }
        let (frame, Job { groups, shape, .. }) = (self.frames.len() - 1, job);
        self.planned.push(Planned { frame, routine: number, views, call, groups, shape });
        Ok(())
    }
}
