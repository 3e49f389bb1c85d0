//! The `cpu`, `openmp` and `mlir` backends: run the passes, print C++ or MLIR, and have it compiled and loaded.

use std::any::Any;
use std::sync::{Arc, Mutex};

use patchflux_sdfg::cache::Key;
use patchflux_sdfg::graph::{Layout, Sdfg};
use patchflux_sdfg::plan::{Sweep, Tuner, Work};
use patchflux_sdfg::runtime::{Backend, Buffer, HostMemory, Kernel, Sequence, Stage, Usage};
use patchflux_sdfg::{Error, Machine, Pipeline, loops};
use rayon::prelude::*;

use crate::compiled::{Closure, Compiled, Shared};
use crate::region::{self, Region};
use crate::team::Team;
use crate::{Toolchain, driver, mlir, source};

/// Vectorised C++, compiled by the system's compiler and run by rayon or by OpenMP.
pub struct Cpu {
    name: &'static str,
    toolchain: Toolchain,
    /// Set if kernels are printed as MLIR, which these lower for the toolchain.
    mlir: Option<mlir::Tools>,
    /// The passes, set up for this machine. A caller may change its schedule and add expanders.
    pub pipeline: Pipeline,
    shared: Arc<Shared>,
}

impl Cpu {
    /// A backend on `threads` threads, with the compiler that [`Toolchain::find`] finds.
    pub fn new(threads: usize) -> Result<Self, Error> {
        Self::with_toolchain(Toolchain::find()?, threads)
    }

    /// A backend on `threads` threads, with a given compiler.
    pub fn with_toolchain(toolchain: Toolchain, threads: usize) -> Result<Self, Error> {
        let threads = threads.max(1);
        let team = Team::new(threads);
        let team = team.map_err(|error| Error::Failed(format!("cannot start {threads} threads: {error}")))?;
        Ok(Self::on("cpu", toolchain, threads, team))
    }

    /// The same kernels and plans on OpenMP's threads.
    pub fn with_openmp(toolchain: Toolchain, threads: usize) -> Result<Self, Error> {
        let team = Team::in_region(Region::new(&toolchain)?, threads);
        Ok(Self::on("openmp", toolchain, threads.max(1), team))
    }

    /// The same loops, plans and threads as [`Cpu::new`], through MLIR and Clang.
    pub fn with_mlir(threads: usize) -> Result<Self, Error> {
        let (tools, clang) = mlir::Tools::find()?;
        Ok(Self { name: "mlir", mlir: Some(tools), ..Self::with_toolchain(clang, threads)? })
    }

    fn on(name: &'static str, toolchain: Toolchain, threads: usize, team: Team) -> Self {
        let pipeline = Pipeline { machine: machine(Some(&toolchain)), ..Pipeline::default() };
        let shared = Arc::new(Shared { threads, memory: HostMemory::default(), crew: Mutex::new((team, Vec::new())) });
        Self { name, toolchain, mlir: None, pipeline, shared }
    }

    fn build(&self, mut graph: Sdfg) -> Result<Arc<dyn Kernel>, Error> {
        self.pipeline.run(&mut graph)?;
        let functions = loops::functions(&graph, &self.pipeline)?;
        let (library, text) = match &self.mlir {
            // Without locations, so that moving a formula compiles nothing.
            Some(tools) => {
                let text = mlir::kernel(&graph, 0, &functions, self.pipeline.lanes(&graph), false);
                (tools.build(&self.toolchain, &text, &mlir::adapters(&graph, &functions))?, text)
            }
            None => {
                let text = source::prelude(graph.precision, self.pipeline.machine.vector_bytes)
                    + &source::kernel(&graph, 0, &functions);
                (self.toolchain.build(&text)?, text)
            }
        };
        let load = |(number, function): (usize, loops::Function)| {
            // SAFETY: the text that was just compiled defines this symbol with this signature.
            let entry = unsafe { library.function(&source::symbol(0, number)) }?;
            Ok(Closure { entry, captures: function.captures, work: Work::of(&graph, number) })
        };
        let closures = functions.into_iter().enumerate().map(load).collect::<Result<_, Error>>()?;
        Ok(Arc::new(Compiled {
            usage: Usage::of(&graph),
            graph,
            closures,
            key: self.toolchain.key(&text),
            _library: library,
        }))
    }
}

/// The core that `toolchain` compiles for, or one with the narrowest vectors if there is no compiler.
pub fn machine(toolchain: Option<&Toolchain>) -> Machine {
    let modest = Machine::default();
    let caches = crate::caches::sizes();
    Machine {
        vector_bytes: toolchain.map_or(modest.vector_bytes, Toolchain::vector_bytes),
        vector_registers: toolchain.map_or(modest.vector_registers, Toolchain::vector_registers),
        level1_bytes: caches[0].unwrap_or(modest.level1_bytes),
        level2_bytes: caches[1].unwrap_or(modest.level2_bytes),
        level3_bytes: caches[2].unwrap_or(modest.level3_bytes),
    }
}

/// The C++ of graphs of one precision that `pipeline` has been run on, as one file with a namespace for each.
pub fn print(graphs: &[Sdfg], pipeline: &Pipeline) -> Result<String, Error> {
    let precision = graphs.first().map(|graph| graph.precision).unwrap_or_default();
    let mut text = source::prelude(precision, pipeline.machine.vector_bytes);
    for (number, graph) in graphs.iter().enumerate() {
        text += &source::kernel(graph, number, &loops::functions(graph, pipeline)?);
    }
    Ok(text)
}

/// The same, followed by the parallel region in which the `openmp` backend calls it.
pub fn print_openmp(graphs: &[Sdfg], pipeline: &Pipeline) -> Result<String, Error> {
    Ok(print(graphs, pipeline)? + region::SOURCE)
}

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        self.name
    }

    fn threads(&self) -> usize {
        self.shared.threads
    }

    /// On all cores, however few the run itself is given.
    fn compile(&self, graphs: Vec<Sdfg>) -> Result<Vec<Arc<dyn Kernel>>, Error> {
        // Taken in turn, so that the long ones, which callers put first, start first.
        let mut kernels: Vec<_> =
            graphs.into_iter().enumerate().par_bridge().map(|(n, g)| (n, self.build(g))).collect();
        kernels.sort_by_key(|(number, _)| *number);
        kernels.into_iter().map(|(_, kernel)| kernel).collect()
    }

    fn allocate(&self, layout: &Layout) -> Result<Arc<dyn Buffer>, Error> {
        Ok(self.shared.memory.allocate(layout)?)
    }

    fn prepare(&self, stages: &[Stage], sweep: Sweep) -> Result<Box<dyn Sequence>, Error> {
        Ok(Box::new(driver::Driver::new(&self.shared, stages, sweep)?))
    }

    fn tuner(&self, stages: &[Stage], most: usize) -> Tuner {
        let Some(works) = driver::works(stages) else { return Tuner::default() };
        let texts = stages.iter().flat_map(Stage::launches).filter_map(|launch| {
            (&*launch.kernel as &dyn Any).downcast_ref::<Compiled>().map(|kernel| format!("{:?}", kernel.key))
        });
        let setting = format!("{:?} {:?} {}", self.pipeline.machine, stages[0].work.boxes.first(), self.threads());
        let memory = self.toolchain.cache().map(|cache| (cache.clone(), Key::new(texts).with(setting)));
        Tuner::new(Sweep::candidates(&works, most, &self.pipeline, self.threads()), memory)
    }
}
