//! Every backend on this machine's default device: `cargo bench -p patchflux-tests --all-features --bench devices`.
//!
//! Words after `--` choose backends by name. A GPU gets the large grids, and a CPU ones of half the width.

mod by_hand;

use std::path::Path;

use patchflux::{BackendKind, Error, Options, Precision, Problem, Simulation, Until, case};
use patchflux_codegen_cpp::target::Target;
use patchflux_codegen_gpu::wgpu::Adapters;
use patchflux_codegen_sycl::{Sycl, make_room};
use patchflux_sdfg::device::{Device, Launcher};

use self::by_hand::Work;

const ROUNDS: u64 = 3;

fn load(name: &str, cells: usize, patch: usize) -> Result<Problem, Error> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("peers/cases/{name}.toml"));
    let dimensions = if name.ends_with("2d") { 2 } else { 3 };
    let settings =
        [("cells", cells), ("patch", patch)].map(|(key, n)| format!("domain.{key}={:?}", vec![n; dimensions]));
    Ok(case::load(path.as_os_str(), &settings)?.problem)
}

/// Takes some more `steps`, and gives their million cell updates a second.
fn rate(simulation: &mut Simulation, steps: u64) -> Result<f64, Error> {
    let before = simulation.step_seconds();
    simulation.advance_to(Until::steps(simulation.steps() + steps))?;
    Ok(steps as f64 * simulation.mesh().cell_count() as f64 / (simulation.step_seconds() - before) / 1e6)
}

fn openmp() -> Result<(), Error> {
    println!("\nopenmp                  Mcups       cpu  ratio");
    let small = [("heat3d", 64, 3200), ("wave3d", 64, 1200), ("euler2d", 128, 4800), ("euler3d", 32, 800)];
    let large = [("heat3d", 384, 32), ("wave3d", 320, 32), ("euler2d", 2048, 40), ("euler3d", 192, 20)];
    for (name, cells, steps) in small.into_iter().chain(large).chain([("hydro2d", 1024, 20), ("hydro3d", 128, 8)]) {
        let (problem, mut best) = (load(name, cells, cells)?, [0.0; 2]);
        for _ in 0..2 * ROUNDS {
            for (best, backend) in best.iter_mut().zip([BackendKind::OpenMp, BackendKind::Cpu]) {
                let mut simulation = Simulation::new(&problem, &Options { backend, ..Options::default() })?;
                *best = rate(&mut simulation, steps)?.max(*best);
            }
        }
        println!("{:20} {:8.0} {:9.0} {:6.2}", format!("{name} {cells}"), best[0], best[1], best[0] / best[1]);
    }
    Ok(())
}

fn device(backend: BackendKind, launcher: &impl Launcher) -> Result<(), Error> {
    let device = launcher.device();
    let (precision, shrink) =
        (if device.has_f64 { Precision::F64 } else { Precision::F32 }, 1 + usize::from(device.is_cpu));
    let options = Options { backend, precision, ..Options::default() };
    let bandwidth = 2e-3 * precision.real().bytes() as f64 * by_hand::fastest(launcher, Work::Copy, 480 / shrink, 8)?.0;
    println!("\n{} on {device}, in {precision}: a copy moves {bandwidth:.0} GB/s", launcher.name());

    println!("                        Mcups   by hand  ratio");
    let rows = [(Work::Heat, 64, 256), (Work::Heat, 240, 8), (Work::Euler, 32, 128), (Work::Euler, 128, 8)];
    for (work, cells, steps) in rows {
        let name = if work == Work::Heat { "heat3d" } else { "euler3d" };
        let mut simulation = Simulation::new(&load(name, cells, cells)?, &options)?;
        let ours = (0..ROUNDS).try_fold(0.0, |best, _| rate(&mut simulation, steps).map(|rate| rate.max(best)))?;
        let (theirs, rms) = by_hand::fastest(launcher, work, cells, steps)?;
        let tolerance = if device.has_f64 { 1e-10 } else { 1e-3 };
        assert!((rms / simulation.statistics()?[0].rms - 1.0).abs() < tolerance, "the kernel by hand gives {rms}");
        println!("{:20} {ours:8.0} {theirs:9.0} {:6.2}", format!("{name} {cells}"), ours / theirs);
    }

    println!("                        Mcups  of a copy");
    for (name, cells, patch, fields) in
        [("heat3d", 512, 512, 2), ("wave3d", 512, 512, 4), ("hydro3d", 256, 256, 0), ("hydro3d", 256, 16, 0)]
    {
        let mut simulation = Simulation::new(&load(name, cells / shrink, patch)?, &options)?;
        // On a GPU, long enough for tuning to end.
        let (mut best, seconds) = (0.0, if device.is_cpu { 2.0 } else { 8.0 });
        while simulation.step_seconds() < seconds {
            best = rate(&mut simulation, if device.is_cpu { 4 } else { 64 })?.max(best);
        }
        let share = best * 1e-3 * (fields * precision.real().bytes()) as f64 / bandwidth;
        let row = format!("{name} {}{}", cells / shrink, if patch < cells { " in 16s" } else { "" });
        println!("{row:20} {best:8.0} {}", if fields > 0 { format!("{:9.0}%", 100.0 * share) } else { String::new() });
    }
    Ok(())
}

fn rows(backend: BackendKind) -> Result<(), Error> {
    let place = Device::choose(&backend.devices()?, None)?;
    match backend {
        BackendKind::OpenMp => openmp(),
        BackendKind::OpenMpTarget => device(backend, &Target::find()?.open(place)?),
        BackendKind::Sycl => device(backend, &Sycl::find()?.open(place)?),
        #[cfg(feature = "opencl")]
        BackendKind::OpenCl => device(backend, &patchflux_codegen_gpu::opencl::Drivers::find()?.open(place)?),
        BackendKind::Wgpu => device(backend, &Adapters::find()?.open(place)?),
        _ => Ok(()),
    }
}

fn main() -> Result<(), Error> {
    make_room();
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, backend) in
        BackendKind::ALL.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name))
    {
        match rows(backend) {
            Err(Error::Unavailable(reason)) => println!("\n{name} is unavailable: {reason}"),
            outcome => outcome?,
        }
    }
    Ok(())
}
