//! The backend of any launcher: runs the passes for its device, and has the routines compiled together.

use std::any::Any;
use std::sync::{Arc, Mutex};

use patchflux_dsl::Type;

use super::buffer::{DeviceBuffer, Queue, lock};
use super::sequence::Queued;
use super::tiles::{Tables, candidates};
use super::{Device, Launcher, Module, Traffic};
use crate::cache::{Cache, Key};
use crate::graph::{Layout, Sdfg};
use crate::loops::threads::{Program, Spread};
use crate::plan::{Sweep, Tuner};
use crate::runtime::{Backend, Buffer, Kernel, Sequence, Stage, Usage};
use crate::{Error, Pipeline};

/// A backend that keeps its arrays on a device.
pub struct OnDevice<L: Launcher> {
    queue: Arc<Queue<L>>,
    /// The passes. A caller may change the schedule, add expanders, and lower the device's limits.
    pub pipeline: Pipeline,
}

pub(super) struct Compiled<L: Launcher> {
    pub graph: Sdfg,
    pub usage: Usage,
    pub device: Device,
    pub program: Program,
    pub code: Arc<L::Code>,
    /// The place of its first routine in the module.
    pub first: usize,
    /// For each of the graph's globals, its largest buffer so far if it is a workspace.
    pub workspaces: Mutex<Vec<Option<Arc<DeviceBuffer<L>>>>>,
    pub tables: Mutex<Tables<L::Memory>>,
    /// Stands for the module's text and the device.
    key: Key,
}

impl<L: Launcher> Kernel for Compiled<L> {
    fn graph(&self) -> &Sdfg {
        &self.graph
    }

    fn usage(&self) -> &Usage {
        &self.usage
    }

    fn schedule(&self) -> Option<String> {
        let describe = |step: &crate::loops::threads::Step| match (step.routine.spread, step.routine.group_arrays.len())
        {
            (Spread::Serial, _) => "one thread".into(),
            (Spread::Cells, _) => "a thread a cell".into(),
            (Spread::Columns { .. }, 0) => "a thread a column".into(),
            (Spread::Columns { .. }, values) => format!("a thread a column, {values} values in group memory"),
        };
        Some(self.program.steps.iter().map(describe).collect::<Vec<String>>().join("; then "))
    }
}

/// The routines of graphs that the passes for `device` have been run on.
pub fn routines(graphs: &[Sdfg], device: &Device) -> Result<Module, Error> {
    Ok(programs(graphs, device)?.1)
}

fn programs(graphs: &[Sdfg], device: &Device) -> Result<(Vec<Program>, Module), Error> {
    let programs = graphs.iter().map(|graph| Program::of(graph, device)).collect::<Result<Vec<_>, _>>()?;
    let mut layouts = graphs.iter().flat_map(|graph| &graph.globals).filter_map(|global| global.layout());
    // A vectoriser would have to prove that narrow subscripts do not wrap.
    let has_long_indices = layouts.any(Layout::is_long) || device.vectorises_threads;
    let routines = programs.iter().flat_map(Program::routines).cloned().collect();
    Ok((programs, Module { routines, has_long_indices }))
}

impl<L: Launcher> OnDevice<L> {
    /// The backend of a launcher.
    pub fn new(launcher: L) -> Self {
        let pipeline = Pipeline { device: Some(launcher.device().clone()), ..Pipeline::default() };
        Self { queue: Arc::new(Queue::new(launcher)), pipeline }
    }

    fn planned_for(&self) -> &Device {
        self.pipeline.device.as_ref().unwrap_or(self.queue.launcher.device())
    }
}

impl<L: Launcher> Backend for OnDevice<L> {
    fn name(&self) -> &'static str {
        self.queue.launcher.name()
    }

    fn threads(&self) -> usize {
        Some(self.planned_for()).filter(|device| device.is_cpu).and_then(|device| device.units).unwrap_or(1)
    }

    fn device(&self) -> Option<&Device> {
        Some(self.planned_for())
    }

    fn traffic(&self) -> Traffic {
        *lock(&self.queue.traffic)
    }

    fn compile(&self, mut graphs: Vec<Sdfg>) -> Result<Vec<Arc<dyn Kernel>>, Error> {
        if graphs.is_empty() {
            return Ok(Vec::new());
        }
        let (launcher, device) = (&self.queue.launcher, self.planned_for());
        let pipeline = Pipeline { device: Some(device.clone()), ..self.pipeline.clone() };
        graphs.iter_mut().try_for_each(|graph| pipeline.run(graph))?;
        let (programs, module) = programs(&graphs, device)?;
        if !device.has_f64 && module.routines.iter().any(|routine| routine.uses(Type::F64)) {
            let name = &device.name;
            return Err(Error::Unavailable(format!("the device `{name}` has no f64; use `--precision f32`")));
        }
        if let Some(routine) = module.routines.iter().find(|routine| routine.bindings.len() > device.most_bindings) {
            let (name, most, label, needed) =
                (&device.name, device.most_bindings, &routine.label, routine.bindings.len());
            return Err(Error::Unavailable(format!(
                "the device `{name}` binds {most} arrays, but `{label}` has {needed}"
            )));
        }
        let entries: Vec<String> = (0..module.routines.len()).map(|routine| module.entry(routine)).collect();
        let text = launcher.print(&module, device)?;
        let (code, key) = (Arc::new(launcher.build(&text, &entries)?), Key::new([&text, &device.name]));

        let mut routines = 0;
        let kernel = |(graph, program): (Sdfg, Program)| {
            let (first, workspaces) = (routines, Mutex::new(vec![None; graph.globals.len()]));
            routines += program.routines().count();
            let (usage, device, code, tables) = (Usage::of(&graph), device.clone(), code.clone(), Mutex::default());
            Arc::new(Compiled::<L> { graph, usage, device, program, code, first, workspaces, tables, key })
                as Arc<dyn Kernel>
        };
        Ok(graphs.into_iter().zip(programs).map(kernel).collect())
    }

    fn allocate(&self, layout: &Layout) -> Result<Arc<dyn Buffer>, Error> {
        Ok(DeviceBuffer::new(&self.queue, layout))
    }

    fn prepare(&self, stages: &[Stage], sweep: Sweep) -> Result<Box<dyn Sequence>, Error> {
        Ok(Box::new(Queued::new(&self.queue, stages, sweep)?))
    }

    fn tuner(&self, stages: &[Stage], _: usize) -> Tuner {
        let (device, work) = (self.planned_for(), &stages[0].work);
        let Some(kernel) = (&*work.kernel as &dyn Any).downcast_ref::<Compiled<L>>() else { return Tuner::default() };
        let sweeps = self.pipeline.schedule.sweep.map_or_else(|| candidates(device, stages), |wanted| vec![wanted]);
        let key = kernel.key.with(format!("{:?} {}", work.boxes.first(), work.boxes.len()));
        // Some drivers compile again for each shape of group, which only a longer run earns back.
        Tuner::new(sweeps, Cache::for_user().ok().map(|cache| (cache, key))).after(if device.is_cpu {
            8.0
        } else {
            1.0
        })
    }
}
