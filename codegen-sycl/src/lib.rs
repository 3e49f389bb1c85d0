//! patchflux's SYCL backend: standard SYCL 2020, compiled by Intel's DPC++ or by AdaptiveCpp.

mod process;
mod source;

use std::ffi::{CStr, c_char};

use patchflux_codegen_cpp::offload::Offload;
use patchflux_codegen_cpp::{Library, Toolchain, command_in};
use patchflux_sdfg::Error;
use patchflux_sdfg::cache::Cache;
use patchflux_sdfg::device::Device;

pub use process::make_room;
pub use source::print;

const HOW_TO_INSTALL: &str = "install one with `micromamba create -p ~/sycl -c conda-forge dpcpp_impl_linux-64`, \
                              and set SYCLCXX=~/sycl/bin/icpx";

/// A SYCL compiler, and the devices of its runtime.
pub struct Sycl {
    toolchain: Toolchain,
    runtime: &'static Library,
    devices: Vec<Device>,
}

impl Sycl {
    /// With the compiler that `SYCLCXX` names, or else with `icpx`.
    pub fn find() -> Result<Self, Error> {
        make_room();
        let command = command_in("SYCLCXX").unwrap_or_else(|| vec!["icpx".into()]);
        let toolchain = Toolchain::new(&command, Cache::for_user())
            .map_err(|error| Error::Unavailable(format!("no SYCL compiler ({error}); {HOW_TO_INSTALL}")))?;
        let mut flags = vec!["-fno-wrapv"];
        // AdaptiveCpp's driver needs no flag. Intel's has fast arithmetic unless it is told otherwise.
        flags.extend((!command[0].ends_with("acpp")).then_some("-fsycl"));
        if toolchain.defines("__INTEL_LLVM_COMPILER") {
            flags.extend(["-fp-model=precise", "-ffp-contract=off", "-fsycl-device-code-split=per_kernel"]);
        }
        let found_at = process::libraries().map(|folder| format!("-Wl,-rpath,{}", folder.display()));
        let toolchain = toolchain.with(&flags, found_at.as_deref().as_slice());
        let missing = format!("`{}` does not compile SYCL; {HOW_TO_INSTALL}", command.join(" "));
        let runtime =
            toolchain.build_for_good(include_str!("runtime.cpp")).map_err(|error| error.or_missing(&missing))?;

        // SAFETY: `runtime.cpp` defines this function, whose text lasts until this thread's next call.
        let lines = unsafe {
            CStr::from_ptr(runtime.function::<unsafe extern "C" fn() -> *const c_char>("patchflux_devices")?())
        };
        let devices: Vec<Device> = lines.to_string_lossy().lines().filter_map(device).collect();
        if devices.is_empty() {
            let message = "SYCL finds no device. Install a driver that `sycl-ls` then lists; a program that loads C++ or \
                           OpenCL libraries of its own must start this backend first";
            return Err(Error::Unavailable(message.into()));
        }
        Ok(Self { toolchain, runtime, devices })
    }

    /// The devices that have a memory for pointers.
    pub fn devices(&self) -> Vec<Device> {
        self.devices.clone()
    }

    /// The launcher for one of [`Sycl::devices`].
    pub fn open(&self, place: usize) -> Result<Offload, Error> {
        // SAFETY: `runtime.cpp` and `print` keep to the launcher's signatures.
        unsafe {
            Offload::open("sycl", self.runtime, (place, self.devices[place].clone()), self.toolchain.clone(), print)
        }
    }
}

fn device(line: &str) -> Option<Device> {
    let mut words = line.splitn(7, ' ');
    let numbers: Vec<usize> = words.by_ref().take(6).map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let [is_cpu, has_f64, memory, units, threads, group_bytes] = numbers.try_into().ok()?;
    let typical = Device::typical(words.next()?.trim(), is_cpu == 1);
    Some(Device { has_f64: has_f64 == 1, ..typical.limited_to(memory, units, threads, group_bytes) })
}
