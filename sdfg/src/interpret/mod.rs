//! The reference backend. It runs a graph as it stands, one map after another, and so defines what a graph means.

mod machine;

use std::any::Any;
use std::sync::Arc;

use patchflux_dsl::Value;

use crate::Error;
use crate::graph::{Layout, Role, Sdfg};
use crate::library::Registry;
use crate::plan::Sweep;
use crate::runtime::{Backend, Buffer, HostBuffer, HostMemory, Kernel, Launch, Scalars, Sequence, Stage, Stop, Usage};

/// Runs graphs on one thread, without a compiler. The only pass that it needs is the expansion of library nodes.
#[derive(Default)]
pub struct Interpreter {
    registry: Registry,
    memory: HostMemory,
}

impl Interpreter {
    /// An interpreter that expands library nodes by `registry`.
    pub fn new(registry: Registry) -> Self {
        Self { registry, memory: HostMemory::default() }
    }
}

struct Expanded(Sdfg, Usage);

impl Kernel for Expanded {
    fn graph(&self) -> &Sdfg {
        &self.0
    }

    fn usage(&self) -> &Usage {
        &self.1
    }
}

impl Backend for Interpreter {
    fn name(&self) -> &'static str {
        "reference"
    }

    fn threads(&self) -> usize {
        1
    }

    fn compile(&self, graphs: Vec<Sdfg>) -> Result<Vec<Arc<dyn Kernel>>, Error> {
        let expand = |mut graph: Sdfg| {
            graph.verify()?;
            self.registry.expand(&mut graph)?;
            graph.verify()?;
            let usage = Usage::of(&graph);
            Ok(Arc::new(Expanded(graph, usage)) as Arc<dyn Kernel>)
        };
        graphs.into_iter().map(expand).collect()
    }

    fn allocate(&self, layout: &Layout) -> Result<Arc<dyn Buffer>, Error> {
        Ok(self.memory.allocate(layout)?)
    }

    fn prepare(&self, stages: &[Stage], _: Sweep) -> Result<Box<dyn Sequence>, Error> {
        stages.iter().try_for_each(Stage::check)?;
        let bind = |launch: &Launch| match (&*launch.kernel as &dyn Any).is::<Expanded>() {
            true => Ok((launch.clone(), self.memory.bind(launch)?)),
            false => Err(Error::Invalid("a kernel is another backend's".into())),
        };
        let launches = stages.iter().flat_map(Stage::launches).map(bind).collect::<Result<_, _>>()?;
        Ok(Box::new(Launches { memory: self.memory.clone(), launches }))
    }
}

struct Launches {
    memory: HostMemory,
    launches: Vec<(Launch, Vec<Option<Arc<HostBuffer>>>)>,
}

impl Sequence for Launches {
    fn run(&mut self, scalars: &mut [Scalars]) -> Result<Option<Stop>, Error> {
        let graphs = self.launches.iter().map(|(launch, _)| launch.kernel.graph());
        Scalars::check(scalars, graphs.map(|graph| (graph.parameters().count(), graph.results().count())))?;
        let held = self.memory.lock();
        for (number, ((launch, buffers), scalars)) in self.launches.iter().zip(scalars).enumerate() {
            let graph = launch.kernel.graph();
            let arrays = buffers.iter().map(|buffer| buffer.as_ref().map_or(&[][..], |buffer| buffer.cells(&held)));
            let mut machine = machine::Machine::new(graph, arrays.collect(), &launch.boxes);
            for (global, &value) in
                graph.globals_where(|role| *role == Role::Parameter).into_iter().zip(&scalars.parameters)
            {
                machine.scalars[global] = Value::new(graph.globals[global].ty, value).bits;
            }
            machine.run(&graph.body);
            for (global, result) in
                graph.globals_where(|role| *role == Role::Result).into_iter().zip(&mut scalars.results)
            {
                *result = Value { ty: graph.globals[global].ty, bits: machine.scalars[global] }.to_f64();
            }
            if !machine.failed.is_empty() {
                return Ok(Some(Stop { launch: number, boxes: machine.failed }));
            }
        }
        Ok(None)
    }
}
