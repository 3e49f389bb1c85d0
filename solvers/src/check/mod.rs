//! Looks for mistakes in a problem without running it to its end, and says what the run will take.

mod dispersion;
mod forecast;
mod report;
mod wavelets;

pub use self::report::Checkup;
use crate::digits::brief;
use crate::judge::{Findings, Judge, given, made_up};
use crate::sampling::Scalars;
use crate::simulation::{Effort, Setup};
use crate::time::{Leapfrog, Pace, ROUNDING};
use crate::{BackendKind, Error, Options, Problem, Simulation, Until};

/// The most cells in a trial, and the cell updates that it may take: in the interpreter, and in compiled kernels.
const TRIAL_SIZES: [(usize, usize); 2] = [(1 << 14, 1 << 16), (1 << 22, 1 << 25)];
/// The fewest and the most steps of a trial.
const TRIAL_STEPS: [usize; 2] = [4, 1 << 15];
/// Every cell is looked at.
const THOROUGH: Effort = Effort { cells: usize::MAX, entries: 1 << 13 };

/// Checks everything about `problem` short of running it `until` its end. It writes no file, and a fault is an error.
///
/// A few real steps are timed, on a coarser grid if the problem is large. At the states that those pass through, at
/// the boundaries' values, and at mixtures and perturbations of them all, the stated speeds must bound the eigenvalues
/// of `∂F/∂q + B`, those must be real, and the conversions must invert each other.
///
/// ```
/// use patchflux::prelude::*;
///
/// struct Traffic;
///
/// impl Law<1> for Traffic {
///     type State<R: Real> = R;
///
///     fn variables(&self) -> Vec<&str> {
///         vec!["cars"]
///     }
///     fn flux<R: Real>(&self, cars: R, _: &Point<R>, _axis: usize) -> R {
///         cars * (1.0 - cars)
///     }
///     // The cars' own speed, which is not that of a jam.
///     fn max_speed<R: Real>(&self, cars: R, _: &Point<R>, _axis: usize) -> R {
///         1.0 - cars
///     }
/// }
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[50])?, Traffic, |cell| cell.position(0));
/// let options = Options { backend: BackendKind::Reference, ..Options::default() };
/// let fault = patchflux::check(&problem, Until::time(1.0), &options).unwrap_err();
/// assert!(fault.to_string().contains("the speed along x is too small"));
/// # Ok::<(), Error>(())
/// ```
pub fn check(problem: &Problem, until: Until, options: &Options) -> Result<Checkup, Error> {
    until.check_bounded()?;
    let times = options.times.iter().copied().chain(until.time).collect();
    // The trial is looked at far more closely than a run looks at itself.
    let options = Options { times, is_unchecked: true, ranks: Default::default(), ..options.clone() };
    let whole = Setup::new(problem, &options)?;
    let (memory_bytes, pace) = (whole.bytes(), Pace::of(problem)?);
    let (most_cells, work) = TRIAL_SIZES[usize::from(options.backend != BackendKind::Reference)];

    let mesh = forecast::shrunk(&problem.mesh, most_cells)?;
    let (trial_cells, is_shrunk) = (mesh.cells().to_vec(), mesh.cells() != problem.mesh.cells());
    let steps = (work / mesh.cell_count()).clamp(TRIAL_STEPS[0], TRIAL_STEPS[1]) as u64;
    let mut small = forecast::moved_to(problem, mesh);
    if let Pace::Fixed(dt) = pace {
        small = small.dt(dt);
    }
    let setup = if is_shrunk || problem.refinement.is_some() { Setup::new(&small, &options) } else { Ok(whole) };
    let trial = setup.and_then(|own| Trial::run(own.start()?, until, steps)).map_err(|error| match error {
        Error::Input(_) | Error::Breakdown(_) if is_shrunk => {
            Error::Input(format!("{error} (in a trial on {trial_cells:?} cells)"))
        }
        Error::Breakdown(breakdown) => problem.refusal("time", breakdown),
        other => other,
    })?;

    let Trial { simulation, start, findings, seconds_per_update } = trial;
    let (refinement, courant) = match pace {
        Pace::Cfl(cfl) if let Some(trial) = simulation.solved_problem().leapfrog => {
            let rate = trial.rate * if is_shrunk { forecast::refinement(problem, &small, start)? } else { 1.0 };
            let whole =
                Leapfrog::new(problem, rate, trial.frequency, options.times.iter().copied().fold(0.0, f64::max))?;
            ((rate / whole.share) / (trial.rate / trial.share), Some(cfl * whole.share))
        }
        Pace::Cfl(cfl) if is_shrunk => (forecast::refinement(problem, &small, start)?, Some(cfl)),
        Pace::Cfl(cfl) => (1.0, Some(cfl)),
        Pace::Fixed(_) => (1.0, forecast::courant(problem, start)?),
    };
    let steps_left = |end: f64| ((end - simulation.time()) / simulation.whole_step() - ROUNDING).ceil().max(0.0);
    let steps = until.time.map(|end| (refinement * (simulation.steps() as f64 + steps_left(end))).round() as u64);
    let steps = steps.into_iter().chain(until.steps).min().unwrap_or_default();
    Ok(Checkup {
        cells: problem.mesh.cells().into(),
        levels: problem.finer_levels(),
        memory_bytes,
        dt: Some(start.dt / refinement).filter(|dt| dt.is_finite()),
        adapts: simulation.fixed_step().is_none(),
        courant,
        steps,
        step_seconds: seconds_per_update.map_or(0.0, |own| own * steps as f64 * problem.mesh.cell_count() as f64),
        compile_seconds: simulation.compile_seconds(),
        mcups: seconds_per_update.map_or(0.0, |own| 1e-6 / own),
        backend: simulation.backend_name().into(),
        trial_cells,
        trial_steps: simulation.steps(),
        states: findings.as_ref().map_or(0, |findings| findings.judged),
        tightness: findings.as_ref().filter(|findings| findings.judged > 0).map(|findings| findings.tightness),
        warnings: [
            warnings(findings, courant),
            problem.series_warnings(until.time.unwrap_or(simulation.time())),
            point_warnings(problem, Scalars { dt: start.dt / refinement, ..start }, until)?,
        ]
        .concat(),
    })
}

/// What is doubtful about the point sources and the receivers, in a run that starts with the step of `start`.
pub(crate) fn point_warnings(problem: &Problem, start: Scalars, until: Until) -> Result<Vec<String>, Error> {
    let ends = until.time.map(|end| (end / start.dt).ceil()).into_iter().chain(until.steps.map(|steps| steps as f64));
    let steps = ends.reduce(f64::min).unwrap_or(0.0);
    let unresolved = match wavelets::warning(problem, start, steps)? {
        None => wavelets::missed_pulse(problem, start.dt, steps)?,
        warning => warning,
    };
    Ok(unresolved.into_iter().chain(problem.cancellation_warnings()).collect())
}

/// A few real steps, which have shown no fault.
struct Trial {
    simulation: Simulation,
    start: Scalars,
    /// A stencil has none.
    findings: Option<Findings>,
    /// In the fastest stretch, since the first ones run cold.
    seconds_per_update: Option<f64>,
}

impl Trial {
    /// Takes up to so many `steps`, in stretches that double, and examines the states between those.
    fn run(mut simulation: Simulation, until: Until, steps: u64) -> Result<Self, Error> {
        let (problem, start) = (simulation.solved_problem().clone(), simulation.scalars());
        let judge = Judge::of(&problem)?;
        let (mut findings, mut real, mut seconds_per_update) = (Findings::default(), Vec::new(), None);
        let last = until.steps.map_or(steps, |own| own.min(steps));
        loop {
            let (before, spent) = (simulation.steps(), simulation.step_seconds());
            if let Some(judge) = &judge {
                let mut samples = simulation.samples(THOROUGH)?;
                if before == 0 {
                    samples.extend(given(&problem, &samples, until.time.unwrap_or(0.0), start)?);
                }
                judge.examine(&problem, &samples, simulation.scalars(), &mut findings)?;
                real.extend(samples);
            }
            simulation.advance_to(Until { steps: Some((2 * before).max(1).min(last)), ..until })?;
            let updates = (simulation.steps() - before) as f64 * problem.mesh.cell_count() as f64;
            if updates == 0.0 {
                break;
            }
            let seconds = (simulation.step_seconds() - spent) / updates;
            seconds_per_update = Some(seconds.min(seconds_per_update.unwrap_or(seconds)));
        }
        if let Some(judge) = &judge {
            let made_up = made_up(judge, &real, THOROUGH.states(&problem), start);
            judge.examine(&problem, &made_up, start, &mut findings)?;
        }
        Ok(Self { simulation, start, findings: judge.map(|_| findings), seconds_per_update })
    }
}

fn warnings(findings: Option<Findings>, courant: Option<f64>) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(courant) = courant.filter(|&courant| courant > 1.0 + ROUNDING) {
        warnings.push(format!("the Courant number is {}, and most schemes are unstable above 1", brief(courant)));
    }
    if let Some(Findings { judged, doubt, .. }) = findings {
        warnings.extend(doubt.map(|doubt| doubt.to_string()));
        if judged == 0 {
            warnings.push("the flux has a finite derivative at no sampled state, so its speed is not checked".into());
        }
    }
    warnings
}
