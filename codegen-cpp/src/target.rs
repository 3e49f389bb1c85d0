//! The `openmp-target` backend: OpenMP's offloading, compiled by Clang, with no version for the host to fall back on.

use std::env::consts::ARCH;
use std::path::Path;
use std::process::Command;

use patchflux_sdfg::Error;
use patchflux_sdfg::cache::Cache;
use patchflux_sdfg::device::{Device, Module};
use patchflux_sdfg::loops::{ScalarC, Variable};

use crate::offload::{self, ENTRY_PARAMETERS, Offload};
use crate::{Toolchain, ToolchainError};

pub(crate) const NAME: &str = "openmp-target";
const HOW_TO_INSTALL: &str = "install them with `apt install clang-19 clang-tools-19 libomp-19-dev`";

/// Clang, and the devices that it can offload to.
pub struct Target {
    toolchain: Toolchain,
    /// The C++ that manages a device's memory.
    #[doc(hidden)]
    pub runtime: String,
    /// Each device, with its number among those that the same flags reach, and those flags.
    devices: Vec<(Device, usize, Vec<String>)>,
}

/// The lines that a program prints, or none if it fails.
fn lines(program: &str, arguments: &[&str]) -> Vec<String> {
    let output = Command::new(program).args(arguments).output().ok().filter(|output| output.status.success());
    output
        .iter()
        .flat_map(|output| String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect::<Vec<_>>())
        .collect()
}

impl Target {
    /// With Debian's Clang 19, or else with `clang++`.
    pub fn find() -> Result<Self, Error> {
        let found = ["clang++-19", "clang++"].into_iter().find_map(|clang| Self::new(clang, Cache::for_user()).ok());
        found.ok_or_else(|| Error::Unavailable(format!("no Clang with OpenMP's offloading; {HOW_TO_INSTALL}")))
    }

    /// With a given Clang and kernel cache.
    pub fn new(clang: &str, cache: std::io::Result<Cache>) -> Result<Self, ToolchainError> {
        let ask = |question: &str| lines(clang, &[question]).concat();
        let libraries = Path::new(&ask("-print-resource-dir")).join("../..");
        let toolchain = Toolchain::new(&[clang], cache)?.with(
            &["-O3", "-fno-wrapv", "-fopenmp", "-fopenmp-offload-mandatory", "-w"],
            &[&format!("-Wl,-rpath,{}", libraries.display())],
        );
        // OpenMP has no barrier that a host's vector lanes could meet at, so no group has a memory.
        let device = |name: &str, is_cpu| Device { group_bytes: 0, ..Device::typical(name, is_cpu) };
        let mut devices = Vec::new();
        for lister in ["nvptx-arch", "amdgpu-arch"] {
            for (number, model) in lines(&ask(&format!("-print-prog-name={lister}")), &[]).into_iter().enumerate() {
                devices.push((device(&model, false), number, vec![format!("--offload-arch={model}")]));
            }
        }
        let triple = ask("-dumpmachine");
        let mut flags = vec![format!("-fopenmp-targets={triple}")];
        if ARCH == "x86_64" {
            flags.extend(
                [&format!("-Xopenmp-target={triple}"), "-march=native", "-mprefer-vector-width=512"].map(String::from),
            );
        }
        let units = std::thread::available_parallelism().ok().map(usize::from);
        devices.push((Device { units, ..device(&format!("{ARCH} offload device"), true) }, 0, flags));
        Ok(Self { toolchain, runtime: include_str!("target.cpp").into(), devices })
    }

    /// Its devices: the GPUs that Clang finds, and then its device on the host, which has a memory of its own too.
    pub fn devices(&self) -> Vec<Device> {
        self.devices.iter().map(|(device, ..)| device.clone()).collect()
    }

    /// The launcher for one of [`Target::devices`].
    pub fn open(&self, place: usize) -> Result<Offload, Error> {
        let (device, number, flags) = self.devices[place].clone();
        let toolchain = self.toolchain.with(&flags.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
        let missing = format!("Clang lacks the tools to offload to `{}`; {HOW_TO_INSTALL}", device.name);
        let runtime = toolchain.build_for_good(&self.runtime).map_err(|error| error.or_missing(&missing))?;
        // SAFETY: `target.cpp` and `print` keep to the launcher's signatures.
        unsafe { Offload::open(NAME, runtime, (number, device), toolchain, print) }
    }
}

const ROWS: &str = "for (idx lane_y = 0; lane_y < height; lane_y++)";
const LANES: &str = "for (idx lane_x = 0; lane_x < width; lane_x++)";

fn reduction(joined: Option<Variable>) -> String {
    joined.map_or(String::new(), |joined| format!(" reduction(|: {joined})"))
}

/// A module's C++, for a device whose groups have no memory.
pub fn print(module: &Module, device: &Device) -> String {
    let mut text = "#pragma omp begin declare target\n".to_owned();
    text += &offload::prelude(module, |ty| format!("__builtin_bit_cast({ty}, "));
    text += &offload::builtins(&offload::reals(module));
    text += "#pragma omp end declare target\n";

    // A core takes whole groups, a vector of threads at a time. On a GPU, a team is a group.
    let (over_groups, threads): (_, fn(_) -> _) = match device.is_cpu {
        true => (" parallel for", |joined| format!("{ROWS}\n#pragma omp simd{}\n{LANES}", reduction(joined))),
        false => (" thread_limit(width * height)", |joined| {
            format!("#pragma omp parallel for collapse(2){}\n{ROWS}\n{LANES}", reduction(joined))
        }),
    };
    for (number, routine) in module.routines.iter().enumerate() {
        let (entry, [parameters, arguments, unpacked]) = (module.entry(number), offload::arrays(routine));
        let body = routine.print(&ScalarC { barrier: "", threads });
        text += &format!(
            "\n#pragma omp begin declare target\n\
             static void {entry}_group({parameters}, idx call, idx group, idx width, idx height) {{\n\
             {body}}}\n\
             #pragma omp end declare target\n\n\
             extern \"C\" const char* {entry}{ENTRY_PARAMETERS} {{\n{unpacked}\
             #pragma omp target teams distribute{over_groups} device((long)queue) is_device_ptr({arguments})\n  \
             for (long group = 0; group < groups; group++) {entry}_group({arguments}, call, group, width, height);\n  \
             return nullptr;\n}}\n"
        );
    }
    text
}
