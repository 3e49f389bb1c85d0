//! The one file that names the backends.

mod options;

use patchflux_codegen_cpp::target::{self, Target};
use patchflux_codegen_cpp::{Cpu, Toolchain};
use patchflux_codegen_gpu::{opencl_c, wgsl};
use patchflux_codegen_sycl::Sycl;
use patchflux_sdfg::device::{self, Launcher, OnDevice};
use patchflux_sdfg::graph::Sdfg;
use patchflux_sdfg::runtime::Backend;
use patchflux_sdfg::{Interpreter, Pipeline, cache};

/// ```
/// use patchflux::backends::Device;
///
/// let devices = [Device::typical("first GPU", false), Device::typical("second GPU", false)];
/// assert_eq!(Device::choose(&devices, Some("second"))?, 1);
/// # Ok::<(), patchflux::Error>(())
/// ```
pub use patchflux_sdfg::device::Device;
/// ```
/// use patchflux::backends::Traffic;
///
/// let (before, mut between) = (Traffic { launches: 2, ..Traffic::default() }, Traffic::default());
/// between.add_between(before, Traffic { launches: 7, ..before });
/// assert_eq!(between.launches, 5);
/// ```
pub use patchflux_sdfg::device::Traffic;

pub use self::options::Options;
use crate::Error;

/// More threads than any machine has cores for.
const MAX_THREADS: usize = 4096;

/// What runs the kernels. One that is asked for runs or fails; it never gives way to another.
///
/// ```
/// use patchflux::BackendKind;
///
/// let (_, interpreter) = BackendKind::ALL.into_iter().find(|(name, _)| *name == "reference").unwrap();
/// assert!(!interpreter.has_devices() && interpreter.devices()?.is_empty());
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendKind {
    /// Vectorised C++ from the system's compiler, on threads.
    #[default]
    Cpu,
    /// The interpreter, which needs no compiler and defines every result.
    Reference,
    /// The same C++, on OpenMP's threads.
    OpenMp,
    /// OpenMP's offloading, compiled by Clang.
    OpenMpTarget,
    /// SYCL 2020, compiled by the compiler in `SYCLCXX`.
    Sycl,
    /// OpenCL, with the feature `opencl`.
    OpenCl,
    /// Vulkan, Metal or DX12, with the default feature `wgpu`.
    Wgpu,
    /// The loops of `Cpu` as MLIR, which `mlir-opt` lowers and Clang compiles.
    Mlir,
}

type Opener = Box<dyn Fn(usize, Pipeline) -> Result<Box<dyn Backend>, Error>>;

fn opener<L: Launcher>(open: impl Fn(usize) -> Result<L, patchflux_sdfg::Error> + 'static) -> Opener {
    Box::new(move |place, pipeline| {
        let mut backend = OnDevice::new(open(place)?);
        backend.pipeline = Pipeline { device: backend.pipeline.device, ..pipeline };
        Ok(Box::new(backend))
    })
}

impl BackendKind {
    /// Each backend, after the name that `--backend` takes.
    pub const ALL: [(&str, Self); 8] = [
        ("cpu", Self::Cpu),
        ("reference", Self::Reference),
        ("openmp", Self::OpenMp),
        ("openmp-target", Self::OpenMpTarget),
        ("sycl", Self::Sycl),
        ("opencl", Self::OpenCl),
        ("wgpu", Self::Wgpu),
        ("mlir", Self::Mlir),
    ];

    /// Whether it keeps the fields in a device's memory.
    pub fn has_devices(self) -> bool {
        !matches!(self, Self::Cpu | Self::Reference | Self::OpenMp | Self::Mlir)
    }

    /// Its devices, in the order in which [`Options::device`] counts them. One that runs on the host has none.
    /// If it cannot run here, the error says what to install.
    pub fn devices(self) -> Result<Vec<Device>, Error> {
        match self {
            _ if self.has_devices() => Ok(self.find()?.0),
            _ => start(&Options { backend: self, threads: Some(1), ..Options::default() }).map(|_| Vec::new()),
        }
    }

    fn find(self) -> Result<(Vec<Device>, Opener), patchflux_sdfg::Error> {
        patchflux_codegen_sycl::make_room();
        Ok(match self {
            Self::OpenMpTarget => Target::find().map(|found| (found.devices(), opener(move |n| found.open(n))))?,
            Self::Sycl => Sycl::find().map(|found| (found.devices(), opener(move |n| found.open(n))))?,
            #[cfg(feature = "opencl")]
            Self::OpenCl => {
                let found = patchflux_codegen_gpu::opencl::Drivers::find()?;
                (found.devices(), opener(move |n| found.open(n)))
            }
            #[cfg(feature = "wgpu")]
            Self::Wgpu => {
                let found = patchflux_codegen_gpu::wgpu::Adapters::find()?;
                (found.devices(), opener(move |n| found.open(n)))
            }
            _ => {
                let how = match self {
                    Self::OpenCl => "`--features opencl`, which needs `apt install ocl-icd-opencl-dev`",
                    _ => "`--features wgpu`",
                };
                let message = format!("this patchflux was built without that backend; build it with {how}");
                return Err(patchflux_sdfg::Error::Unavailable(message));
            }
        })
    }
}

/// The backend that `options` ask for, to run graphs on.
///
/// ```
/// use patchflux::{BackendKind, Options, backends};
///
/// let options = Options { backend: BackendKind::Reference, ..Options::default() };
/// assert_eq!(backends::start(&options)?.name(), "reference");
/// assert!(backends::start(&Options { threads: Some(0), ..options }).is_err());
/// # Ok::<(), patchflux::Error>(())
/// ```
pub fn start(options: &Options) -> Result<Box<dyn Backend>, Error> {
    let threads = options.thread_count();
    if !(1..=MAX_THREADS).contains(&threads) {
        return Err(Error::Input(format!("the number of threads must be 1 to {MAX_THREADS}, but is {threads}")));
    }
    // Backends go without a cache that cannot be used, which would hide this mistake.
    cache::chosen_limit().map_err(|mistake| Error::Input(mistake.to_string()))?;
    if options.backend.has_devices() {
        let (devices, open) = options.backend.find()?;
        return open(Device::choose(&devices, options.device.as_deref())?, pipeline(options));
    }
    if options.device.is_some() {
        let message = "this backend runs on the host; a device needs `openmp-target`, `sycl`, `opencl` or `wgpu`";
        return Err(Error::Input(message.into()));
    }
    if options.backend == BackendKind::Reference {
        return Ok(Box::new(Interpreter::new(options.registry.clone())));
    }
    if options.backend == BackendKind::OpenMp {
        patchflux_codegen_sycl::make_room();
    }
    let mut cpu = match options.backend {
        BackendKind::OpenMp => Cpu::with_openmp(Toolchain::find().map_err(patchflux_sdfg::Error::from)?, threads),
        BackendKind::Mlir => Cpu::with_mlir(threads),
        _ => Cpu::new(threads),
    }?;
    cpu.pipeline = Pipeline { machine: cpu.pipeline.machine, ..pipeline(options) };
    Ok(Box::new(cpu))
}

pub(crate) fn pipeline(options: &Options) -> Pipeline {
    Pipeline { schedule: options.schedule, registry: options.registry.clone(), ..Pipeline::default() }
}

/// The passes for a backend that need not run here: on a typical GPU, unless [`Options::device`] names one.
pub(crate) fn pipeline_to_print(options: &Options) -> Result<Pipeline, Error> {
    let gpu = Device::typical("a GPU", false);
    let device = match options.backend {
        _ if options.device.is_some() => start(options)?.device().cloned(),
        BackendKind::OpenMpTarget => Some(Device { group_bytes: 0, ..gpu }),
        // Text in `f32` must serve Metal and DX12 too.
        BackendKind::Wgpu => {
            let has_f64 = options.precision == crate::Precision::F64;
            Some(Device { binding_bytes: Some(128 << 20), regroups: true, has_f64, ..gpu })
        }
        backend => backend.has_devices().then_some(gpu),
    };
    let machine = patchflux_codegen_cpp::machine(Toolchain::find().ok().as_ref());
    Ok(Pipeline { machine, device, ..pipeline(options) })
}

/// What a backend compiles for graphs that `pipeline` has been run on.
pub(crate) fn code(backend: BackendKind, graphs: &[Sdfg], pipeline: &Pipeline) -> Result<String, Error> {
    Ok(match (backend, &pipeline.device) {
        (BackendKind::OpenMp, _) => patchflux_codegen_cpp::print_openmp(graphs, pipeline)?,
        (BackendKind::Mlir, _) => patchflux_codegen_cpp::mlir::print(graphs, pipeline)?,
        (BackendKind::OpenMpTarget, Some(on)) => target::print(&device::routines(graphs, on)?, on),
        (BackendKind::Sycl, Some(on)) => patchflux_codegen_sycl::print(&device::routines(graphs, on)?, on),
        (BackendKind::OpenCl, Some(on)) => opencl_c::print(&device::routines(graphs, on)?),
        (BackendKind::Wgpu, Some(on)) => wgsl::print(&device::routines(graphs, on)?)?,
        _ => patchflux_codegen_cpp::print(graphs, pipeline)?,
    })
}
