//! Devices under other conditions than this machine's: a GPU's schedules, small windows, faults and failures.

use std::sync::Arc;

use patchflux::{Form, Options, Precision, Schedule, Sharing, Simulation, Until, emit};
use patchflux_codegen_cpp::target::Target;
use patchflux_codegen_gpu::wgpu::{Adapters, Wgpu};
use patchflux_codegen_sycl::{Sycl, make_room};
use patchflux_sdfg::Error;
use patchflux_sdfg::device::{Device, Dispatch, Launcher, Module, OnDevice};
use patchflux_sdfg::runtime::Backend;
use patchflux_tests::harness::run;
use patchflux_tests::random::Trial;

use crate::Arithmetic::{self, Exact, Rounded};
use crate::programs::{faults, shares_rightly};
use crate::runs::example;

/// A launcher that takes its device for another, and may spoil the text that it is given.
struct Altered<L> {
    launcher: L,
    device: Device,
    edit: fn(&str) -> String,
}

impl<L: Launcher> Launcher for Altered<L> {
    type Memory = L::Memory;
    type Code = L::Code;
    type Bound = L::Bound;

    fn name(&self) -> &'static str {
        self.launcher.name()
    }

    fn device(&self) -> &Device {
        &self.device
    }

    fn print(&self, module: &Module, device: &Device) -> Result<String, Error> {
        self.launcher.print(module, device).map(|text| (self.edit)(&text))
    }

    fn build(&self, text: &str, entries: &[String]) -> Result<L::Code, Error> {
        self.launcher.build(text, entries)
    }

    fn allocate(&self, bytes: usize) -> Result<L::Memory, Error> {
        self.launcher.allocate(bytes)
    }

    fn write(&self, memory: &L::Memory, bytes: &[u8]) -> Result<(), Error> {
        self.launcher.write(memory, bytes)
    }

    fn read(&self, memory: &L::Memory, bytes: &mut [u8]) -> Result<(), Error> {
        self.launcher.read(memory, bytes)
    }

    fn bind(&self, code: &Arc<L::Code>, dispatch: Dispatch<L::Memory>) -> Result<L::Bound, Error> {
        assert!(
            dispatch.views.iter().all(|view| self.device.binding_bytes.is_none_or(|most| view.bytes.len() <= most))
        );
        self.launcher.bind(code, dispatch)
    }

    unsafe fn submit(&self, dispatches: &[L::Bound]) -> Result<(), Error> {
        // SAFETY: the caller's promise holds, and no edit touches a subscript.
        unsafe { self.launcher.submit(dispatches) }
    }
}

fn altered<L: Launcher>(
    launcher: L,
    alter: impl Fn(Device) -> Device,
    edit: fn(&str) -> String,
) -> OnDevice<Altered<L>> {
    OnDevice::new(Altered { device: alter(launcher.device().clone()), launcher, edit })
}

fn as_gpu(device: Device) -> Device {
    Device { is_cpu: false, vectorises_threads: false, group_threads: 256, ..device }
}

fn wgpu() -> Wgpu {
    make_room();
    Adapters::find().unwrap().open(0).unwrap()
}

fn target() -> Target {
    make_room();
    Target::find().unwrap()
}

#[track_caller]
fn assert_right(backend: &dyn Backend, arithmetic: Arithmetic, seeds: std::ops::Range<u64>) {
    assert_eq!(faults(backend, arithmetic, seeds), []);
}

#[test]
#[ignore = "needs Clang with OpenMP's offloading, and SYCLCXX"]
fn the_schedules_for_a_gpu_are_right() {
    assert_right(&altered(target().open(0).unwrap(), as_gpu, str::to_owned), Exact, 24..30);
    assert_right(&altered(Sycl::find().unwrap().open(0).unwrap(), as_gpu, str::to_owned), Exact, 30..39);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn arrays_beyond_one_binding_are_seen_through_windows() {
    // The large grids with rows, of which one window holds half.
    for seed in [4, 14, 19, 29, 34, 44] {
        let bytes = Trial::new(seed).signature.layouts.iter().map(|layout| layout.used_bytes() / 2).max();
        let narrow = |device| Device { binding_bytes: bytes, most_groups: 7, ..device };
        assert_right(&altered(wgpu(), narrow, str::to_owned), Rounded, seed..seed + 1);
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_dropped_barrier_fails_the_suite() {
    fn without(text: &str, is_dropped: fn(&str) -> bool) -> String {
        let lines: Vec<&str> = text.lines().map(str::trim).collect();
        let kept = lines.windows(2).filter(|pair| !(pair[0].starts_with("workgroupBarrier") && is_dropped(pair[1])));
        kept.map(|pair| pair[0]).chain(["}"]).collect::<Vec<_>>().join("\n")
    }
    let before_a_read = |text: &str| without(text, |next| next.starts_with("if"));
    let after_a_plane = |text: &str| without(text, |next| !next.starts_with("if"));
    for (edit, fails) in [(str::to_owned as fn(&str) -> String, false), (before_a_read, true), (after_a_plane, true)] {
        let mut backend = altered(wgpu(), |device| device, edit);
        backend.pipeline.schedule = Schedule { sharing: Some(Sharing::Tiles), ..Schedule::default() };
        assert_eq!(!shares_rightly(&backend), fails);
    }
}

#[test]
#[ignore = "needs Clang with OpenMP's offloading"]
fn a_wrong_map_clause_fails_the_suite() {
    let mut spoilt = target();
    spoilt.runtime = spoilt.runtime.replace("map(from:", "map(to:");
    assert_ne!(faults(&OnDevice::new(spoilt.open(0).unwrap()), Exact, 0..2), []);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_device_without_f64_suggests_f32() {
    let backend = altered(wgpu(), |device| Device { has_f64: false, ..device }, str::to_owned);
    let refusal = backend.compile(vec![Trial::new(0).graph()]).err().unwrap();
    assert!(matches!(refusal, Error::Unavailable(message) if message.contains("--precision f32")));
    assert_right(&backend, Rounded, 1..2);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_lost_device_is_an_error() {
    let (launcher, trial) = (wgpu(), Trial::new(0));
    let (handle, backend) = (launcher.handle().clone(), OnDevice::new(launcher));
    assert!(run(&backend, &trial.graph(), &trial.inputs).is_ok());
    handle.destroy();
    let failure = run(&backend, &trial.graph(), &trial.inputs).unwrap_err();
    assert!(matches!(&failure, Error::Failed(message) if message.contains("failed")), "{failure}");
}

#[test]
#[ignore = "needs every backend with devices"]
fn memory_that_a_device_lacks_is_an_error() {
    fn refusal(launcher: impl Launcher) -> String {
        launcher.allocate(1 << 50).err().unwrap().to_string()
    }
    let mut refusals = vec![refusal(wgpu()), refusal(target().open(0).unwrap())];
    refusals.push(refusal(Sycl::find().unwrap().open(0).unwrap()));
    #[cfg(feature = "opencl")]
    refusals.push(refusal(patchflux_codegen_gpu::opencl::Drivers::find().unwrap().open(0).unwrap()));
    assert!(refusals.iter().all(|message| message.contains("has no room")), "{refusals:?}");
}

#[test]
fn single_precision_steps_have_no_doubles() {
    let (problem, options) =
        (example("kelvin-helmholtz", &[]), Options { precision: Precision::F32, ..Options::default() });
    for form in [Form::OpenMpTarget, Form::Sycl, Form::OpenCl, Form::Wgsl] {
        let text = emit(&problem, &options, form).unwrap();
        // Only WGSL must also set a run up without them.
        let (first, last) = (text.find("_stage1").unwrap(), text.find("_initial").unwrap());
        let text = if form == Form::Wgsl { &text } else { &text[first..last] };
        let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).collect();
        let is_double = |word: &&&str| {
            ["f64", "as_f64", "double"].contains(word) || word.contains('.') && word.parse::<f64>().is_ok()
        };
        assert_eq!(words.iter().find(is_double), None, "{form:?}");
        assert!(words.contains(&"0.5f"));
    }
}

#[test]
#[ignore = "needs every backend with devices"]
fn every_device_that_is_listed_runs() {
    for (name, backend) in patchflux::BackendKind::ALL {
        for device in 0..backend.devices().unwrap().len() {
            let options =
                Options { backend, device: Some(device.to_string()), precision: Precision::F32, ..Options::default() };
            let mut simulation = Simulation::new(&example("sod", &[]), &options).unwrap();
            simulation.advance_to(Until::time(0.1)).unwrap();
            assert!((simulation.statistics().unwrap()[1].total - 0.09).abs() < 1e-5, "{name} {device}");
        }
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn a_row_beyond_one_binding_is_cut_into_patches() {
    let options = Options { backend: patchflux::BackendKind::Wgpu, ..Options::default() };
    let mut simulation = Simulation::new(&example("sod", &["domain.cells=[6000003]"]), &options).unwrap();
    simulation.advance_to(Until::steps(1)).unwrap();
    approx::assert_relative_eq!(
        simulation.statistics().unwrap()[1].total,
        0.9 * simulation.time(),
        max_relative = 1e-9
    );
}
