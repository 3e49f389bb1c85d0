//! A backend whose kernels see the grid turned, while its callers do not.

use std::any::Any;
use std::sync::Arc;

use super::{Backend, Buffer, Kernel, Launch, Scalars, Sequence, Stage, Stop, Traffic};
use crate::Error;
use crate::graph::{Layout, Sdfg, Turn};
use crate::hardware::Device;
use crate::plan::{Sweep, Tuner};

/// Turns the layouts and the boxes that pass through it. The graphs must be [turned](crate::View) already.
pub struct Turned<T>(pub T, pub Turn);

/// A buffer, and its layout as the caller sees that.
struct View(Arc<dyn Buffer>, Layout);

impl Turned<Box<dyn Backend>> {
    fn stages(&self, stages: &[Stage]) -> Vec<Stage> {
        // Any other buffer is left for the backend to refuse.
        let inner = |own: &Arc<dyn Buffer>| (&**own as &dyn Any).downcast_ref().map_or(own, |View(own, _)| own).clone();
        let launch = |own: &Launch| Launch {
            buffers: own.buffers.iter().map(inner).collect(),
            boxes: own.boxes.iter().map(|record| self.1.record(record)).collect(),
            ..own.clone()
        };
        let stage = |own: &Stage| Stage { work: launch(&own.work), ghosts: own.ghosts.iter().map(launch).collect() };
        stages.iter().map(stage).collect()
    }
}

impl Backend for Turned<Box<dyn Backend>> {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn threads(&self) -> usize {
        self.0.threads()
    }

    fn device(&self) -> Option<&Device> {
        self.0.device()
    }

    fn traffic(&self) -> Traffic {
        self.0.traffic()
    }

    fn compile(&self, graphs: Vec<Sdfg>) -> Result<Vec<Arc<dyn Kernel>>, Error> {
        self.0.compile(graphs)
    }

    fn allocate(&self, layout: &Layout) -> Result<Arc<dyn Buffer>, Error> {
        Ok(Arc::new(View(self.0.allocate(&layout.clone().turned(self.1))?, layout.clone())))
    }

    fn prepare(&self, stages: &[Stage], sweep: Sweep) -> Result<Box<dyn Sequence>, Error> {
        Ok(Box::new(Turned(self.0.prepare(&self.stages(stages), sweep)?, self.1)))
    }

    fn tuner(&self, stages: &[Stage], most: usize) -> Tuner {
        self.0.tuner(&self.stages(stages), most)
    }
}

impl Buffer for View {
    fn layout(&self) -> &Layout {
        &self.1
    }

    fn access(&self, visit: &mut dyn FnMut(&mut [u8])) -> Result<(), Error> {
        self.0.access(visit)
    }

    fn read(&self, visit: &mut dyn FnMut(&[u8])) -> Result<(), Error> {
        self.0.read(visit)
    }
}

impl Sequence for Turned<Box<dyn Sequence>> {
    fn run(&mut self, scalars: &mut [Scalars]) -> Result<Option<Stop>, Error> {
        let mut stop = self.0.run(scalars)?;
        stop.iter_mut().flat_map(|stop| &mut stop.boxes).for_each(|record| *record = self.1.record(record));
        Ok(stop)
    }

    fn rehearse(&mut self) -> Result<(), Error> {
        self.0.rehearse()
    }

    fn launch_seconds(&mut self) -> Vec<f64> {
        self.0.launch_seconds()
    }
}
