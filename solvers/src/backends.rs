//! The one file that names the backends.

use patchflux_codegen_cpp::{Cpu, Toolchain};
use patchflux_sdfg::runtime::Backend;
use patchflux_sdfg::{Interpreter, Pipeline};

use crate::simulation::Blueprint;
use crate::{Error, Options, Problem};

/// More threads than any machine has cores for.
const MAX_THREADS: usize = 4096;

/// What runs the kernels. One that is asked for runs or fails; it never gives way to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendKind {
    /// Vectorised C++ from the system's compiler, on threads.
    #[default]
    Cpu,
    /// The interpreter, which needs no compiler and defines every result.
    Reference,
}

/// Whether [`BackendKind::Cpu`] can run here. The error says what to install.
pub fn cpu_available() -> Result<(), Error> {
    Toolchain::find().map(drop).map_err(|error| patchflux_sdfg::Error::from(error).into())
}

pub(crate) fn start(options: &Options) -> Result<Box<dyn Backend>, Error> {
    let threads = options.thread_count();
    if !(1..=MAX_THREADS).contains(&threads) {
        return Err(Error::Input(format!("the number of threads must be 1 to {MAX_THREADS}, but is {threads}")));
    }
    Ok(match options.backend {
        BackendKind::Reference => Box::new(Interpreter::new(options.registry.clone())),
        BackendKind::Cpu => {
            let mut cpu = Cpu::new(threads)?;
            cpu.pipeline = Pipeline { machine: cpu.pipeline.machine, ..pipeline(options) };
            Box::new(cpu)
        }
    })
}

fn pipeline(options: &Options) -> Pipeline {
    Pipeline { schedule: options.schedule, registry: options.registry.clone(), ..Pipeline::default() }
}

/// A printed form of a problem's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The syntax trees, as they were traced.
    Tree,
    /// The graphs, after the passes for this machine.
    Sdfg,
    /// The C++ that the `cpu` backend compiles, with a namespace for each kernel.
    Cpp,
}

/// Prints every kernel that a simulation of `problem` would run, those of a step first. It needs no compiler.
pub fn emit(problem: &Problem, options: &Options, form: Form) -> Result<String, Error> {
    let blueprint = Blueprint::new(problem, options)?;
    if form == Form::Tree {
        return Ok(blueprint.kernels.programs.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    }
    let pipeline =
        Pipeline { machine: patchflux_codegen_cpp::machine(Toolchain::find().ok().as_ref()), ..pipeline(options) };
    let mut graphs = blueprint.kernels.graphs;
    graphs.iter_mut().try_for_each(|graph| pipeline.run(graph))?;
    Ok(match form {
        Form::Cpp => patchflux_codegen_cpp::print(&graphs, &pipeline)?,
        _ => graphs.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
    })
}
