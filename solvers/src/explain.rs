//! Where a step's time goes, and how far each kernel is from what this machine can do.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use patchflux_dsl::{Expr, Param, Real};
use patchflux_sdfg::Facts;
use serde::Serialize;

use crate::equations::Stencil;
use crate::simulation::Timed;
use crate::{BackendKind, Boundary, Cell, Error, Mesh, Method, Options, Problem, Schedule, Simulation, Sweep, Until};

/// How long the problem's own steps are timed for, and each of the machine's limits.
const SECONDS: [f64; 2] = [0.6, 0.15];

/// The kernels of a step, measured.
///
/// ```
/// # use patchflux::prelude::*;
/// # if BackendKind::Cpu.devices().is_err() { return Ok(()); } // There is no C++ compiler.
/// # let halving = Stencil::new(["u"], |_, [u]| [0.5 * u]);
/// # let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[64])?, halving, |cell| cell.position(0));
/// let explanation = patchflux::explain(&problem, &Options::default(), Until::steps(8))?;
/// assert!(explanation.mcups > 0.0 && explanation.to_string().contains(&explanation.kernels[0].name));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The steps that were timed.
    pub steps: u64,
    /// Million cell updates a second.
    pub mcups: f64,
    /// The threads that were at hand.
    pub threads: usize,
    /// The device, if the backend has devices.
    pub device: Option<String>,
    /// On a device, the most threads across and down a group, and the most planes that each marches through.
    pub group: Option<[i32; 3]>,
    /// How many stages a tile is taken through at once.
    pub stages_per_sweep: usize,
    /// The cells that each of those works on in its turn.
    pub sweep_tile: Vec<usize>,
    /// This machine's limits.
    pub roofline: Roofline,
    /// The kernels, in the order of their first use.
    pub kernels: Vec<KernelReport>,
}

/// What generated code reaches on this machine, with the run's threads and precision.
///
/// ```
/// # use patchflux::prelude::*;
/// # if BackendKind::Cpu.devices().is_err() { return Ok(()); } // There is no C++ compiler.
/// # let halving = Stencil::new(["u"], |_, [u]| [0.5 * u]);
/// # let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[64])?, halving, |cell| cell.position(0));
/// let limits = patchflux::explain(&problem, &Options::default(), Until::steps(8))?.roofline;
/// assert!(limits.gflops > 0.0 && limits.gigabytes_per_second > 0.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Roofline {
    /// Billion operations a second, in independent multiply-adds.
    pub gflops: f64,
    /// Gigabytes read and written a second, in arrays as large as the run's fields.
    pub gigabytes_per_second: f64,
}

/// One kernel of a step.
///
/// ```
/// # use patchflux::prelude::*;
/// # if BackendKind::Cpu.devices().is_err() { return Ok(()); } // There is no C++ compiler.
/// # let halving = Stencil::new(["u"], |_, [u]| [0.5 * u]);
/// # let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[64])?, halving, |cell| cell.position(0));
/// let kernels = patchflux::explain(&problem, &Options::default(), Until::steps(8))?.kernels;
/// assert!((kernels.iter().map(|kernel| kernel.share).sum::<f64>() - 1.0).abs() < 1e-9);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelReport {
    /// Its name, as `emit` prints it.
    pub name: String,
    /// Its schedule and its work.
    #[serde(flatten)]
    pub facts: Facts,
    /// Its share of the time that threads spend in kernels.
    pub share: f64,
    /// Billion operations a second.
    pub gflops: f64,
    /// The least time that its operations or its bytes need, over the time that it takes. The stages of a sweep
    /// share one trip to memory.
    pub of_roofline: f64,
}

/// Times the first steps of `problem`, no further than `end`, and measures this machine's limits. It writes no file.
///
/// ```
/// # use patchflux::prelude::*;
/// # if BackendKind::Cpu.devices().is_err() { return Ok(()); } // There is no C++ compiler.
/// let halving = Stencil::new(["u"], |_, [u]| [0.5 * u]);
/// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[64])?, halving, |cell| cell.position(0));
/// let explanation = patchflux::explain(&problem, &Options::default(), Until::steps(8))?;
/// assert_eq!((explanation.steps, explanation.kernels[0].facts.bytes), (8, 16));
/// # Ok::<(), Error>(())
/// ```
pub fn explain(problem: &Problem, options: &Options, end: Until) -> Result<Explanation, Error> {
    if options.backend == BackendKind::Reference {
        return Err(Error::Input("the interpreter has no schedules to explain; choose the backend `cpu`".into()));
    }
    // Every level has the same kernels.
    let problem = &Problem { mesh: problem.cut_for(options)?.mesh.unrefined(), refinement: None, ..problem.clone() };
    let mut simulation = Simulation::new(problem, options)?;
    simulation.start_profile();
    let batch = simulation.sweep().stages as u64;
    let updates_per_second = fastest(&mut simulation, batch, end, SECONDS[0])?;
    let (steps, threads, sweep, bytes) =
        (simulation.steps(), simulation.threads(), simulation.sweep(), simulation.bytes());
    let device = simulation.device().map(ToString::to_string);
    let group = device.as_ref().map(|_| sweep.tile);
    // A device's stages are only queued together.
    let sweep = if options.backend.has_devices() { Sweep::SINGLE } else { sweep };
    let profile = simulation.into_profile();
    let roofline = Roofline::measure(options, bytes)?;

    let busy: f64 = profile.iter().map(|kernel| kernel.seconds).sum();
    let seconds = (steps * problem.mesh.cell_count() as u64) as f64 / updates_per_second;
    let report = |kernel: &Timed| {
        let (mut facts, share) = (Facts::of(kernel.kernel.graph()), kernel.seconds / busy);
        facts.schedule = kernel.kernel.schedule().unwrap_or(facts.schedule);
        let billion_cells_per_second = kernel.cells as f64 / (share * seconds) / 1e9;
        let gflops = facts.flops as f64 * billion_cells_per_second;
        let traffic = facts.bytes as f64 * billion_cells_per_second / sweep.stages as f64;
        let of_roofline = f64::max(gflops / roofline.gflops, traffic / roofline.gigabytes_per_second);
        KernelReport { name: kernel.kernel.graph().name.clone(), facts, share, gflops, of_roofline }
    };
    let sweep_tile =
        problem.mesh.patch().iter().zip(sweep.tile).map(|(&cells, most)| cells.min(most as usize)).collect();
    let (mcups, kernels) = (updates_per_second / 1e6, profile.iter().map(report).collect());
    Ok(Explanation {
        steps,
        mcups,
        threads,
        device,
        group,
        stages_per_sweep: sweep.stages,
        sweep_tile,
        roofline,
        kernels,
    })
}

/// Steps for about some `seconds`, in stretches of whole batches, and gives the most cell updates in a second.
fn fastest(simulation: &mut Simulation, mut batch: u64, end: Until, seconds: f64) -> Result<f64, Error> {
    let (started, mut best) = (Instant::now(), 0.0);
    while started.elapsed().as_secs_f64() < seconds {
        let (before, spent) = (simulation.steps(), simulation.step_seconds());
        simulation.advance_to(Until { steps: Some((before + batch).min(end.steps.unwrap_or(u64::MAX))), ..end })?;
        let (taken, spent) = (simulation.steps() - before, simulation.step_seconds() - spent);
        if taken == 0 {
            break;
        }
        best = f64::max(best, taken as f64 * simulation.mesh().cell_count() as f64 / spent);
        batch *= if spent < seconds / 20.0 { 2 } else { 1 };
    }
    Ok(best)
}

impl Roofline {
    /// Both limits are stencils that take the same road through the compiler as any other.
    fn measure(options: &Options, bytes: usize) -> Result<Self, Error> {
        const CHAINS: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
        const LINKS: usize = 48;
        /// No cache is larger, so larger arrays would measure the same.
        const MOST_BYTES: usize = 512 << 20;
        let schedule = Schedule { sweep: Some(Sweep::SINGLE), ..Schedule::default() };
        let Options { backend, threads, precision, .. } = *options;
        let (device, schedule) =
            (options.device.clone(), if backend.has_devices() { Schedule::default() } else { schedule });
        let options = Options { backend, device, threads, precision, schedule, ..Options::default() };
        let rate = |cells: usize, stencil: Stencil| {
            let (mesh, fields) = (Mesh::new(&[0.0], &[1.0], &[cells])?, stencil.fields.len());
            let initial = Arc::new(move |_: &Cell| vec![Expr::from(1.0); fields]);
            let problem = Problem::new(mesh, Method::Stencil(stencil), initial).boundary(Boundary::Outflow);
            fastest(&mut Simulation::new(&problem, &options)?, 1, Until::default(), SECONDS[1])
        };

        let chains = Stencil::new(CHAINS, |_, values| {
            let half = Param::new("half", 0.5).get::<Expr>();
            (0..LINKS).fold(values, |values, _| values.map(|value| value.mul_add(half, half)))
        });
        let gflops = rate(if backend.has_devices() { 1 << 20 } else { 2048 * options.thread_count() }, chains)?
            * (2 * LINKS * CHAINS.len()) as f64
            / 1e9;
        let moved = 2 * precision.real().bytes();
        let copy = Stencil::new(["u"], |_, [u]| [u.at(0, 1)]);
        let gigabytes_per_second = rate(bytes.clamp(64 << 10, MOST_BYTES) / moved, copy)? * moved as f64 / 1e9;
        Ok(Self { gflops, gigabytes_per_second })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, mcups, threads, roofline: Roofline { gflops, gigabytes_per_second }, .. } = self;
        writeln!(f, "Steps timed: {steps}, at up to {mcups:.1} million cell updates a second; threads: {threads}")?;
        match self.stages_per_sweep {
            _ if let (Some(device), Some([width, height, depth])) = (&self.device, self.group) => {
                writeln!(
                    f,
                    "On {device}, in groups of at most {width} by {height} threads that march up to {depth} planes"
                )
            }
            1 => writeln!(f, "Each stage has a sweep of its own"),
            stages => writeln!(f, "A sweep takes tiles of {:?} through {stages} stages", self.sweep_tile),
        }?;
        writeln!(
            f,
            "This machine reaches {gflops:.1} Gflop/s, and {gigabytes_per_second:.1} GB/s on fields of this size\n"
        )?;
        let width = self.kernels.iter().map(|kernel| kernel.name.len()).fold(6, usize::max);
        writeln!(f, "{:width$}   share  flops/cell  bytes/cell  scratch KiB  Gflop/s  of roofline", "kernel")?;
        for KernelReport { name, facts, share, gflops, of_roofline } in &self.kernels {
            let (share, scratch, of_roofline) =
                (100.0 * share, facts.scratch_bytes.div_ceil(1024), 100.0 * of_roofline);
            let Facts { flops, bytes, .. } = facts;
            writeln!(
                f,
                "{name:width$} {share:6.1}% {flops:11} {bytes:11} {scratch:12} {gflops:8.1} {of_roofline:11.0}%"
            )?;
        }
        self.kernels.iter().try_for_each(|kernel| write!(f, "\n{}: {}", kernel.name, kernel.facts.schedule))
    }
}
