//! A problem's kernels as text: to read, or for other codes to take in.

mod patch_update;

use patchflux_codegen_cpp::export::{Export, Model};
use patchflux_dsl::{MAX_DIMENSIONS, Precision, Program, suggest};
use patchflux_sdfg::Pipeline;
use patchflux_sdfg::graph::{self, Sdfg};

use crate::cell::EPSILON;
use crate::simulation::Blueprint;
use crate::{BackendKind, Error, Options, Problem, backends};

/// What `after` calls a graph that no pass has been run on.
const LOWERED: &str = "lower";

/// A printed form of a problem's kernels.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::{Form, emit};
///
/// let root = Stencil::new(["u"], |_, [u]| [u.sqrt()]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[64])?, root, |cell| cell.position(0));
/// assert!(emit(&problem, &Options::default(), Form::OpenCl)?.contains("kernel void"));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The syntax trees, as they were traced.
    Tree,
    /// The graphs, after the passes for [`Options::backend`].
    Sdfg,
    /// The graphs before any pass, to be read back by [`Emission::of_json`].
    Json,
    /// A drawing of [`Form::Sdfg`], in Graphviz's language.
    Dot,
    /// One kernel on the whole grid, as a `.sdfg` file of DaCe 1.0.2.
    Dace,
    /// The C++ that the `cpu` backend compiles, with a namespace for each kernel.
    Cpp,
    /// The same, and the parallel region of the `openmp` backend.
    OpenMp,
    /// C++ with OpenMP's target regions.
    OpenMpTarget,
    /// SYCL.
    Sycl,
    /// OpenCL C.
    OpenCl,
    /// WGSL.
    Wgsl,
    /// MLIR's `func`, `scf`, `arith`, `math`, `memref` and `vector`, with source locations.
    Mlir,
    /// A C++ header with Rusanov's step on ExaHyPE 2's patches, for [`Options::backend`].
    ExaHype,
    /// One kernel on one patch, as C++ with a C interface.
    C,
    /// That interface.
    Header,
}

impl Form {
    /// Each form, after the name that `--to` takes.
    pub const ALL: [(&str, Self); 15] = [
        ("tree", Self::Tree),
        ("sdfg", Self::Sdfg),
        ("json", Self::Json),
        ("dot", Self::Dot),
        ("dace", Self::Dace),
        ("cpp", Self::Cpp),
        ("openmp", Self::OpenMp),
        ("openmp-target", Self::OpenMpTarget),
        ("sycl", Self::Sycl),
        ("opencl", Self::OpenCl),
        ("wgsl", Self::Wgsl),
        ("mlir", Self::Mlir),
        ("exahype", Self::ExaHype),
        ("c", Self::C),
        ("header", Self::Header),
    ];

    /// The backend whose code it is.
    fn backend(self) -> Option<BackendKind> {
        match self {
            Self::Tree | Self::Sdfg | Self::Json | Self::Dot | Self::ExaHype => None,
            Self::Cpp | Self::C | Self::Header | Self::Dace => Some(BackendKind::Cpu),
            Self::OpenMp => Some(BackendKind::OpenMp),
            Self::OpenMpTarget => Some(BackendKind::OpenMpTarget),
            Self::Sycl => Some(BackendKind::Sycl),
            Self::OpenCl => Some(BackendKind::OpenCl),
            Self::Wgsl => Some(BackendKind::Wgpu),
            Self::Mlir => Some(BackendKind::Mlir),
        }
    }

    fn is_graph(self) -> bool {
        matches!(self, Self::Sdfg | Self::Json | Self::Dot)
    }
}

/// Prints every kernel that a simulation of `problem` would run, those of a step first.
///
/// It needs no compiler. A device's kernels are those for a typical GPU, unless [`Options::device`] names one.
///
/// ```
/// # use patchflux::prelude::*;
/// let root = Stencil::new(["u"], |_, [u]| [u.at(0, -1).sqrt()]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[64])?, root, |cell| cell.position(0));
/// assert!(patchflux::emit(&problem, &Options::default(), patchflux::Form::Tree)?.contains("sqrt(state0[-1])"));
/// # Ok::<(), Error>(())
/// ```
pub fn emit(problem: &Problem, options: &Options, form: Form) -> Result<String, Error> {
    Emission::new(form).of_problem(problem, options)
}

/// What to print, where [`emit`]'s choices will not do.
///
/// ```
/// use patchflux::dsl::Program;
/// use patchflux::{Emission, Form, Options};
///
/// let (heat, options) = (patchflux::case::load("heat".as_ref(), &[])?.problem, Options::default());
/// let fused = Emission { kernel: Some("update".into()), after: Some("fuse".into()), ..Emission::new(Form::Json) };
/// let saved = fused.of_problem(&heat, &options)?;
/// assert_eq!(Emission::new(Form::Json).of_json(&saved, &options)?, saved);
///
/// let slope = Program::trace::<1>("slope", |p| p.output("slope", p.input("u").difference(0)))?;
/// let header = Emission { name: "mine".into(), ..Emission::new(Form::Header) }.of_program(&slope, &[100], &options)?;
/// assert!(header.contains("int mine_slope_run("));
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Emission {
    /// The form.
    pub form: Form,
    /// The one kernel to print. Without it all are, or the first where a form holds only one.
    pub kernel: Option<String>,
    /// For a graph, the pass after which it is shown, or `lower` for before the first.
    pub after: Option<String>,
    /// What exported names start with.
    pub name: String,
}

impl Emission {
    /// What [`emit`] prints.
    pub fn new(form: Form) -> Self {
        Self { form, kernel: None, after: None, name: "kernel".into() }
    }

    /// Prints the kernels of a simulation, or for ExaHyPE the update of one of the mesh's patches.
    pub fn of_problem(&self, problem: &Problem, options: &Options) -> Result<String, Error> {
        let mut options = self.settled(options)?;
        if matches!(self.form, Form::C | Form::Header | Form::Dace) {
            // The arrays behind `totals.csv` would mean nothing to another code.
            options.bookkeeping = Default::default();
        }
        let options = &options;
        let kernels = Blueprint::new(problem, options)?.kernels;
        match self.form {
            Form::ExaHype => self.exahype(problem, options),
            Form::Tree => Ok(joined(&self.chosen(kernels.programs, |program| &program.name)?)),
            Form::C | Form::Header | Form::Dace => {
                // The same for every kernel, so that one's output can be the next one's input.
                let widths = || kernels.programs.iter().map(Program::ghost_width);
                let ghosts = std::array::from_fn(|axis| widths().fold(0, |most, width| width[axis].max(most)));
                let cells = if self.form == Form::Dace { problem.mesh.cells() } else { problem.mesh.patch() };
                self.exported(&self.chosen(kernels.programs, |program| &program.name)?[0], cells, ghosts, options)
            }
            _ => self.of_graphs(kernels.graphs, options),
        }
    }

    /// Exports any traced program, for a patch of so many `cells`, as [`Form::C`], [`Form::Header`] or [`Form::Dace`].
    pub fn of_program(&self, program: &Program, cells: &[usize], options: &Options) -> Result<String, Error> {
        self.exported(program, cells, [0; MAX_DIMENSIONS], &self.settled(options)?)
    }

    /// Verifies the graphs that [`Form::Json`] has saved, and prints them as graphs or as a backend's code.
    pub fn of_json(&self, text: &str, options: &Options) -> Result<String, Error> {
        if matches!(self.form, Form::Tree | Form::ExaHype | Form::C | Form::Header | Form::Dace) {
            return Err(Error::Input("that form is made from a case, not from saved graphs".into()));
        }
        self.of_graphs(graph::from_json(text)?, &self.settled(options)?)
    }

    /// `options` with the form's backend, unless something is asked for that would have no effect.
    fn settled(&self, options: &Options) -> Result<Options, Error> {
        let backend = self.form.backend().unwrap_or(options.backend);
        let mistake = if ![backend, BackendKind::default()].contains(&options.backend) {
            "that form is another backend's; leave the backend out"
        } else if self.after.is_some() && !self.form.is_graph() {
            "only the forms `sdfg`, `json` and `dot` can be shown after a pass"
        } else if self.kernel.is_some() && self.form == Form::ExaHype {
            "the form `exahype` has a kernel of its own; leave the kernel out"
        } else {
            return Ok(Options { backend, ..options.clone() });
        };
        Err(Error::Input(mistake.into()))
    }

    fn chosen<T>(&self, mut kernels: Vec<T>, name: impl Fn(&T) -> &String) -> Result<Vec<T>, Error> {
        let Some(wanted) = &self.kernel else { return Ok(kernels) };
        let advice = suggest(wanted, kernels.iter().map(|kernel| name(kernel).as_str()));
        kernels.retain(|kernel| name(kernel) == wanted);
        if kernels.is_empty() {
            Err(Error::Input(format!("no kernel is called `{wanted}`; {advice}")))
        } else {
            Ok(kernels)
        }
    }

    fn of_graphs(&self, graphs: Vec<Sdfg>, options: &Options) -> Result<String, Error> {
        let (mut graphs, pipeline) = (self.chosen(graphs, |graph| &graph.name)?, backends::pipeline_to_print(options)?);
        let is_scheduled = graphs.iter().any(Sdfg::is_scheduled);
        if is_scheduled && (self.after.is_some() || !self.form.is_graph()) {
            return Err(Error::Input("these graphs are scheduled already; save them without `--after`".into()));
        }
        // JSON is for running elsewhere, so it is not yet planned for this machine.
        match self.after.as_deref().or((self.form == Form::Json || is_scheduled).then_some(LOWERED)) {
            Some(LOWERED) => {}
            Some(pass) if !pipeline.passes().any(|name| name == pass) => {
                let advice = suggest(pass, [LOWERED].into_iter().chain(pipeline.passes()));
                return Err(Error::Input(format!("this backend has no pass called `{pass}`; {advice}")));
            }
            Some(pass) => graphs.iter_mut().try_for_each(|graph| pipeline.run_through(pass, graph))?,
            None => graphs.iter_mut().try_for_each(|graph| pipeline.run(graph))?,
        }
        match self.form {
            Form::Sdfg => Ok(joined(&graphs)),
            Form::Json => Ok(graph::to_json(&graphs)),
            Form::Dot => Ok(graph::to_dot(&graphs)),
            _ => backends::code(options.backend, &graphs, &pipeline),
        }
    }

    fn exported(
        &self,
        program: &Program,
        cells: &[usize],
        ghosts: [usize; MAX_DIMENSIONS],
        options: &Options,
    ) -> Result<String, Error> {
        let (name, precision) = (&format!("{}_{}", self.name, program.name), options.precision);
        let (program, pipeline) = (&with_epsilon(program, precision), &backends::pipeline(options));
        let export = Export { name, program, cells, ghosts, precision, pipeline };
        Ok(match self.form {
            Form::Header => export.c().map(|[header, _]| header)?,
            Form::C => export.c().map(|[_, source]| source)?,
            Form::Dace => export.dace()?,
            _ => return Err(Error::Input("a program is exported as `c`, `header` or `dace`".into())),
        })
    }

    fn exahype(&self, problem: &Problem, options: &Options) -> Result<String, Error> {
        let model = match options.backend {
            BackendKind::Cpu => Model::Serial,
            BackendKind::OpenMp => Model::OpenMp,
            BackendKind::Sycl => Model::Sycl,
            _ => return Err(Error::Input("the form `exahype` is for the backend `cpu`, `openmp` or `sycl`".into())),
        };
        let (precision, cells) = (options.precision, problem.mesh.patch());
        let program = &with_epsilon(&patch_update::trace(problem)?, precision);
        let pipeline: &Pipeline = &backends::pipeline(options);
        let export = Export { name: &self.name, program, cells, ghosts: [1; MAX_DIMENSIONS], precision, pipeline };
        let auxiliaries: Vec<String> = problem.coefficients.iter().map(|(name, _)| name.clone()).collect();
        Ok(export.exahype(model, &problem.evolved_names(), &auxiliaries)?)
    }
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

/// The same program, with a value for the one scalar that follows from the precision.
fn with_epsilon(program: &Program, precision: Precision) -> Program {
    let mut program = program.clone();
    for scalar in program.scalars.iter_mut().filter(|scalar| scalar.name == EPSILON) {
        scalar.value.get_or_insert(precision.epsilon());
    }
    program
}
