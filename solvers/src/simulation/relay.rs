//! Passes on a mesh that is refined or shared among ranks, as one sequence that every rank runs.
//!
//! A stage first takes the patches that other ranks read. The rest are worked on while the messages travel. At the end
//! all ranks learn the results, and the first guard that has failed on any.

use patchflux_dsl::ReductionKind;
use patchflux_sdfg::Error;
use patchflux_sdfg::graph::Record;
use patchflux_sdfg::runtime::{Backend, Launch, Scalars, Sequence, Stage, Stop};
use rustc_hash::FxHashSet;

use super::job::Job;
use super::kernels::Kernels;
use super::parcels::Parcels;
use super::slab::Slab;
use super::tables::Role;
use crate::{Ranks, Sweep};

/// Some stages, each with the numbers that its launches have in the whole sequence.
type Stages = Vec<(Stage, Vec<usize>)>;

/// What the backend runs in one go.
struct Part {
    sequence: Box<dyn Sequence>,
    launches: Vec<usize>,
    scalars: Vec<Scalars>,
}

enum Leg {
    Run(Part),
    /// Messages, what is done meanwhile, and the number of the launch after their pass.
    Exchange(Parcels, Option<Part>, usize),
}

pub(super) struct Relay {
    legs: Vec<Leg>,
    ranks: Ranks,
    /// For each launch, how each of its results is joined.
    reductions: Vec<Vec<ReductionKind>>,
}

impl Part {
    fn of(backend: &dyn Backend, stages: Stages, sweep: Sweep) -> Result<Option<Self>, Error> {
        let (stages, launches): (Vec<Stage>, Vec<Vec<usize>>) = stages.into_iter().unzip();
        let scalars = stages.iter().flat_map(Stage::launches).map(|own| Scalars::of(own.kernel.graph())).collect();
        let sequence = (!stages.is_empty()).then(|| backend.prepare(&stages, sweep)).transpose()?;
        Ok(sequence.map(|sequence| Self { sequence, launches: launches.concat(), scalars }))
    }

    /// Joins its results to those in `all`, and its failure to `stop`. After an earlier launch's, it does nothing.
    fn run(&mut self, all: &mut [Scalars], kinds: &[Vec<ReductionKind>], stop: &mut Option<Stop>) -> Result<(), Error> {
        if stop.as_ref().is_some_and(|stop| stop.launch < self.launches[0]) {
            return Ok(());
        }
        for (own, &launch) in self.scalars.iter_mut().zip(&self.launches) {
            own.parameters.clone_from(&all[launch].parameters);
        }
        let failed = self.sequence.run(&mut self.scalars)?;
        for (own, &launch) in self.scalars.iter().zip(&self.launches) {
            for ((total, &own), &kind) in all[launch].results.iter_mut().zip(&own.results).zip(&kinds[launch]) {
                *total = joined(kind, *total, own);
            }
        }
        match (failed.map(|own| Stop { launch: self.launches[own.launch], ..own }), &mut *stop) {
            (Some(new), Some(old)) if new.launch == old.launch => old.boxes.extend(new.boxes),
            (Some(new), Some(old)) if new.launch > old.launch => {}
            (Some(new), _) => *stop = Some(new),
            (None, _) => {}
        }
        Ok(())
    }
}

pub(super) fn identity(kind: ReductionKind) -> f64 {
    match kind {
        ReductionKind::Maximum => f64::NEG_INFINITY,
        ReductionKind::Minimum => f64::INFINITY,
        ReductionKind::Sum | ReductionKind::Guard => 0.0,
    }
}

pub(super) fn joined(kind: ReductionKind, a: f64, b: f64) -> f64 {
    match kind {
        ReductionKind::Maximum if !(a + b).is_nan() || a == -b => a.max(b),
        ReductionKind::Minimum if !(a + b).is_nan() || a == -b => a.min(b),
        _ => a + b,
    }
}

/// The first of `launches` with the others following it, as far as they have boxes.
fn stage(launches: impl Iterator<Item = (usize, Launch)>) -> Option<(Stage, Vec<usize>)> {
    let (numbers, mut ghosts): (Vec<usize>, Vec<Launch>) = launches.filter(|(_, own)| !own.boxes.is_empty()).unzip();
    (!ghosts.is_empty()).then(|| (Stage { work: ghosts.remove(0), ghosts }, numbers))
}

/// A pass, and the number of its first launch.
#[derive(Clone, Copy)]
struct Numbered<'a>(usize, &'a [(Job, Launch)]);

impl Numbered<'_> {
    fn launches(self, is_late: bool) -> impl Iterator<Item = (usize, Launch)> {
        let wanted = (self.0..).zip(self.1).filter(move |(_, (job, _))| job.is_late == is_late);
        wanted.map(|(number, (_, launch))| (number, launch.clone()))
    }

    fn one_by_one(self, is_late: bool) -> Stages {
        self.launches(is_late).filter_map(|launch| stage([launch].into_iter())).collect()
    }

    /// The launches that need no message as one stage, each cut down to a `part`.
    fn stage(self, part: impl Fn(Launch) -> Launch) -> Stages {
        stage(self.launches(false).map(|(number, launch)| (number, part(launch)))).into_iter().collect()
    }

    fn parcels(self) -> Option<Parcels> {
        let ends = |own: &Launch| [0, own.buffers.len() - 1].map(|end| own.buffers[end].clone());
        Parcels::of(self.1.iter().filter_map(|(job, own)| Some((job.cargo.clone()?, ends(own)))).collect())
    }
}

/// Gathers stages into as few legs as their messages allow.
struct Itinerary<'a> {
    backend: &'a dyn Backend,
    legs: Vec<Leg>,
    pending: Stages,
}

impl Itinerary<'_> {
    /// Ends the current leg, and adds `stages` as one of their own.
    fn run(&mut self, stages: Stages, sweep: Sweep) -> Result<(), Error> {
        for (stages, sweep) in [(std::mem::take(&mut self.pending), Sweep::SINGLE), (stages, sweep)] {
            self.legs.extend(Part::of(self.backend, stages, sweep)?.map(Leg::Run));
        }
        Ok(())
    }

    fn exchange(&mut self, pass: Numbered, parcels: Parcels, meanwhile: Stages) -> Result<(), Error> {
        self.run(Stages::new(), Sweep::SINGLE)?;
        let meanwhile = Part::of(self.backend, meanwhile, Sweep::SINGLE)?;
        self.legs.push(Leg::Exchange(parcels, meanwhile, pass.0 + pass.1.len()));
        Ok(())
    }

    fn add_pass(&mut self, pass: Numbered) -> Result<(), Error> {
        match (pass.1[0].0.role == Some(Role::Patches), pass.parcels()) {
            (true, None) => self.pending.extend(pass.stage(|launch| launch)),
            (false, None) => self.pending.extend(pass.one_by_one(false)),
            (false, Some(parcels)) => self.exchange(pass, parcels, pass.one_by_one(false))?,
            (true, Some(parcels)) => {
                let edge: FxHashSet<i32> = parcels.sources().collect();
                let part = |is_edge: bool| {
                    let is_taken = |record: &&Record| edge.contains(&record.source) == is_edge;
                    pass.stage(|own| Launch { boxes: own.boxes.iter().filter(is_taken).copied().collect(), ..own })
                };
                self.pending.extend(part(true));
                self.exchange(pass, parcels, part(false))?;
            }
        }
        self.pending.extend(pass.one_by_one(true));
        Ok(())
    }

    fn add_sweep(&mut self, passes: &[Numbered], slab: Slab, sweep: Sweep) -> Result<(), Error> {
        let core = |(stage, pass): (usize, &Numbered)| pass.stage(|launch| slab.within(slab.core(stage), launch));
        self.run(passes.iter().enumerate().flat_map(core).collect(), sweep)?;
        for (stage, &pass) in passes.iter().enumerate() {
            // Each is a leg of its own, so that a failure in one does not hide the other's.
            for rim in slab.rims(stage) {
                self.run(pass.stage(|launch| slab.within(rim, launch)), Sweep::SINGLE)?;
            }
            pass.parcels().map(|parcels| self.exchange(pass, parcels, Stages::new())).transpose()?;
            self.pending.extend(pass.one_by_one(true));
        }
        Ok(())
    }
}

impl Relay {
    /// Each pass has its jobs with their launches.
    pub fn new(
        backend: &dyn Backend,
        kernels: &Kernels,
        ranks: &Ranks,
        passes: &[Vec<(Job, Launch)>],
        sweep: Sweep,
    ) -> Result<Self, Error> {
        let (mut reductions, mut numbered) = (Vec::new(), Vec::new());
        for pass in passes {
            numbered.push(Numbered(reductions.len(), pass));
            reductions.extend(pass.iter().map(|(job, _)| kernels.reductions(&job.call).to_vec()));
        }
        let mut itinerary = Itinerary { backend, legs: Vec::new(), pending: Stages::new() };
        match Slab::of(kernels, passes).filter(|_| sweep.stages > 1) {
            Some(slab) => {
                let sweeps = passes.len().div_ceil(sweep.stages.min(slab.deepest()));
                numbered.chunks(passes.len().div_ceil(sweeps)).try_for_each(|own| itinerary.add_sweep(own, slab, sweep))
            }
            None => numbered.into_iter().try_for_each(|pass| itinerary.add_pass(pass)),
        }?;
        itinerary.run(Stages::new(), Sweep::SINGLE)?;
        Ok(Self { legs: itinerary.legs, ranks: ranks.clone(), reductions })
    }

    fn share_results(&self, scalars: &mut [Scalars], stop: Option<Stop>) -> Option<Stop> {
        let first_failed = stop.as_ref().map_or(f64::INFINITY, |stop| stop.launch as f64);
        let own: Vec<f64> = scalars.iter().flat_map(|own| own.results.iter().copied()).chain([first_failed]).collect();
        let all = self.ranks.gather_equal(&own);
        let over_ranks = |place: usize, kind| {
            all.iter().skip(place).step_by(own.len()).fold(identity(kind), |total, &own| joined(kind, total, own))
        };
        let results = scalars.iter_mut().flat_map(|own| &mut own.results).zip(self.reductions.iter().flatten());
        results.enumerate().for_each(|(place, (result, &kind))| *result = over_ranks(place, kind));
        let launch =
            Some(over_ranks(own.len() - 1, ReductionKind::Minimum)).filter(|launch| launch.is_finite())? as usize;
        Some(stop.filter(|own| own.launch == launch).unwrap_or(Stop { launch, boxes: Vec::new() }))
    }
}

impl Sequence for Relay {
    fn run(&mut self, scalars: &mut [Scalars]) -> Result<Option<Stop>, Error> {
        for (own, kinds) in scalars.iter_mut().zip(&self.reductions) {
            own.results.iter_mut().zip(kinds).for_each(|(result, &kind)| *result = identity(kind));
        }
        let mut stop = None;
        for leg in &mut self.legs {
            let mut run = |part: &mut Part| part.run(scalars, &self.reductions, &mut stop);
            match leg {
                Leg::Run(part) => run(part)?,
                // A rank whose guard has failed still sends, or the others would wait for ever.
                Leg::Exchange(parcels, meanwhile, next) => {
                    parcels.pack()?;
                    self.ranks
                        .exchange(&parcels.sent, &mut parcels.received, || meanwhile.iter_mut().try_for_each(run))?;
                    stop.as_ref().is_none_or(|stop| stop.launch >= *next).then(|| parcels.unpack()).transpose()?;
                }
            }
        }
        let is_shared = !self.ranks.is_alone() && self.reductions.iter().any(|kinds| !kinds.is_empty());
        Ok(if is_shared { self.share_results(scalars, stop) } else { stop })
    }

    fn launch_seconds(&mut self) -> Vec<f64> {
        let mut total = vec![0.0; self.reductions.len()];
        for leg in &mut self.legs {
            if let Leg::Run(part) | Leg::Exchange(_, Some(part), _) = leg {
                part.launches
                    .iter()
                    .zip(part.sequence.launch_seconds())
                    .for_each(|(&launch, own)| total[launch] += own);
            }
        }
        total
    }
}
