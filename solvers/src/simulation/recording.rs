//! Gauges and receivers.
//!
//! After each step, jobs copy the cells round each point to that step's slot in one array. They follow the step tile by
//! tile, as ghosts do, so steps still share a sweep or a device's queue. The host then interpolates all slots at once.

use patchflux_dsl::{Centring, Condition, Offset, Program, Sampler};
use patchflux_sdfg::graph::{Layout, Record};

use super::blueprint::{Blueprint, Extra};
use super::engine::Engine;
use super::fields::Reader;
use super::job::{Job, Subject};
use super::taps::{Interpolation, Tap};
use super::tracer::Tracer;
use super::{Simulation, validate};
use crate::Error;
use crate::data::Series;
use crate::sampling::Scalars;

/// The most steps that are recorded at a time, and the fewest if the slots would take more than so many values.
const SLOTS: [usize; 2] = [64, 8];
const VALUES: usize = 1 << 21;

/// What the gauges and the receivers have recorded, at the start and after each step.
///
/// ```
/// # use patchflux::prelude::*;
/// let ramp = |cell: &Cell| cell.position(0) - cell.time();
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[1.0], &[20])?, Advection::new(&[1.0], 0.0), ramp);
/// let mut simulation = problem.boundary(Boundary::value(ramp)).gauge("pier", &[0.61]).on(BackendKind::Reference).build()?;
/// simulation.advance_to(Until::steps(5))?;
/// let samples = simulation.take_samples();
/// assert_eq!((samples.times.len(), &samples.variables[..]), (6, &["q".to_string()][..]));
/// assert!(samples.times.iter().zip(&samples.gauges).all(|(time, q)| (q - (0.61 - time)).abs() < 1e-14));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Samples {
    /// The times.
    pub times: Vec<f64>,
    /// What a gauge records: the output variables, but for running maxima, arrival times and any that read neighbours.
    pub variables: Vec<String>,
    /// For each time, each gauge and each of those variables, the value.
    pub gauges: Vec<f64>,
    /// For each set of receivers: for each time and each receiver, the value.
    pub receivers: Vec<Vec<f64>>,
}

/// Some fields round some points. In a slot, each point has a cube for each field.
struct Gather {
    /// Each a store and a field of it, with a store's fields together.
    fields: Vec<(usize, usize)>,
    taps: Vec<Tap>,
    width: usize,
    cube: usize,
    /// Its first value's place in a slot.
    first: usize,
}

/// What makes the gauges' variables of the first [`Gather`].
struct Gauges {
    sampler: Sampler,
    /// For each of the sampler's arrays, its first field among the gathered ones.
    arrays: Vec<usize>,
    /// Each gathered cell, and the place of its first field in a slot.
    cells: Vec<Offset>,
    places: Vec<usize>,
    /// For each gauge and variable, some of those cells and their weights.
    sums: Vec<Vec<(usize, f64)>>,
}

pub(super) struct Recorder {
    gathers: Vec<Gather>,
    gauges: Option<Gauges>,
    store: usize,
    /// The values in a slot.
    stride: usize,
    pub slots: usize,
    samples: Samples,
}

impl Recorder {
    fn add(&mut self, fields: Vec<(usize, usize)>, taps: Vec<Tap>, width: usize, dimensions: usize) -> &Gather {
        let (first, cube) = (self.stride, width.pow(dimensions as u32));
        self.stride += taps.len() * fields.len() * cube;
        self.gathers.push(Gather { fields, taps, width, cube, first });
        &self.gathers[self.gathers.len() - 1]
    }

    fn take(&mut self) -> Samples {
        let (variables, receivers) = (self.samples.variables.clone(), vec![Vec::new(); self.samples.receivers.len()]);
        std::mem::replace(&mut self.samples, Samples { variables, receivers, ..Samples::default() })
    }

    fn take_in(&mut self, slot: &[f64], scalars: Scalars, series: &[(String, Series)]) {
        self.samples.times.push(scalars.time);
        if let Some(Gauges { sampler, arrays, cells, places, sums }) = &self.gauges {
            let field = |array: usize, field: usize, cell: usize| {
                slot[places[cell] + (arrays[array] + field) * self.gathers[0].cube]
            };
            let values = sampler.sample(cells, |name| scalars.get(name, series), field);
            let count = self.samples.variables.len();
            let sum = |(number, terms): (usize, &Vec<(usize, f64)>)| -> f64 {
                // The surface of dry land is no sea level, so beside a shore only the water counts.
                let is_wet = |(cell, _): &&(usize, f64)| values[*cell][count] == 1.0;
                let weighed = |&(cell, weight): &(usize, f64)| weight * values[cell][number % count];
                match terms.iter().filter(is_wet).map(|(_, weight)| weight).sum::<f64>() {
                    share if share == 0.0 || terms.iter().all(|term| is_wet(&term)) => terms.iter().map(weighed).sum(),
                    share => terms.iter().filter(is_wet).map(weighed).sum::<f64>() / share,
                }
            };
            self.samples.gauges.extend(sums.iter().enumerate().map(sum));
        }
        let sets = self.gathers.iter().skip(self.gauges.iter().len());
        for (gather, values) in sets.zip(&mut self.samples.receivers) {
            let cubes = slot[gather.first..].chunks(gather.cube);
            values.extend(gather.taps.iter().zip(cubes).map(|(tap, cube)| tap.sum(cube, gather.width)));
        }
    }
}

impl Blueprint {
    /// Lays out what the problem's gauges and receivers record, if it has any. A gauge takes some of `outputs`.
    pub(super) fn plan_recorder(&mut self, tracer: &Tracer, outputs: &[String]) -> Result<(), Error> {
        let (problem, dimensions) = (tracer.problem, tracer.problem.mesh.dimensions());
        let (gathers, gauges, store, stride, slots, samples) = Default::default();
        let mut recorder = Recorder { gathers, gauges, store, stride, slots, samples };
        if !problem.points.gauges.is_empty() {
            self.plan_gauges(tracer, outputs, &mut recorder)?;
        }
        for set in &problem.points.receivers {
            let variable = problem.evolved_place(&set.variable).expect("the problem was validated");
            let interpolation = Interpolation::accurate(problem, variable);
            let taps = set.at.iter().map(|at| interpolation.tap(problem, at)).collect();
            recorder.add(vec![self.place_of(variable)], taps, interpolation.width, dimensions);
            recorder.samples.receivers.push(Vec::new());
        }
        if !recorder.gathers.is_empty() {
            let slots = (VALUES / recorder.stride.max(1)).clamp(SLOTS[1], SLOTS[0]);
            recorder.slots = if self.is_divided() { 1 } else { slots };
            validate::recorded_values(problem, recorder.slots * recorder.stride)?;
            let layout = Layout::dense(self.kernels.precision.real(), &[1, 1, recorder.slots * recorder.stride]);
            recorder.store = self.add_extra(Extra { name: "samples".into(), layout, kept: None });
            self.recorder = Some(recorder);
        }
        Ok(())
    }

    fn plan_gauges(&self, tracer: &Tracer, outputs: &[String], recorder: &mut Recorder) -> Result<(), Error> {
        let problem = tracer.problem;
        let observe = |names: &[String]| -> Result<Program, Error> {
            tracer.on_state("gauges", self.state_stores, |cell, state| {
                let counts = problem.method.water().map_or(1.0.into(), |own| own.is_wet(cell, state).select(1.0, 0.0));
                let values = [problem.outputs(names, cell, state), vec![counts]].concat();
                cell.trace().outputs("gauges", &values, Centring::Cell);
            })
        };
        let (tracked, mut names) = (problem.tracked_names(), Vec::new());
        for name in if outputs.is_empty() { problem.default_output_names() } else { outputs.into() } {
            if !tracked.contains(&name) && observe(std::slice::from_ref(&name))?.ghost_width() == [0; 3] {
                names.push(name);
            }
        }
        let program = observe(&names)?;
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for array in program.arrays.iter().filter(|array| array.name != "gauges") {
            arrays.push(fields.len());
            fields.extend((0..array.values.len()).map(|field| (tracer.store_of(&array.name), field)));
        }
        // Staggered fields take other cells, so each kind of them has a tap of its own.
        let mut kinds: Vec<Interpolation> = Vec::new();
        let kind_of = |name: &String| {
            let own = Interpolation::linear(problem, name);
            kinds.extend((!kinds.contains(&own)).then_some(own));
            kinds.iter().take_while(|&&kind| kind != own).count()
        };
        let kind_of: Vec<usize> = names.iter().map(kind_of).collect();
        let taps = problem.points.gauges.iter().flat_map(|(_, at)| kinds.iter().map(|kind| kind.tap(problem, at)));
        let gather = recorder.add(fields, taps.collect(), 2, problem.mesh.dimensions());

        let (mut cells, mut places, mut terms) = (Vec::new(), Vec::new(), Vec::new());
        for (number, tap) in gather.taps.iter().enumerate() {
            let own = tap.cells(gather.width);
            terms.push((cells.len()..).zip(own.iter().map(|(_, weight, _)| *weight)).collect::<Vec<_>>());
            cells.extend(own.iter().map(|(cell, ..)| *cell));
            places.extend(own.iter().map(|(.., place)| number * gather.fields.len() * gather.cube + place));
        }
        let sums =
            terms.chunks(kinds.len().max(1)).flat_map(|own| kind_of.iter().map(|&kind| own[kind].clone())).collect();
        recorder.gauges = Some(Gauges { sampler: Sampler::new(program), arrays, cells, places, sums });
        recorder.samples.variables = names;
        Ok(())
    }

    /// The jobs that fill a slot from the state that a step has made, or else from the current one.
    pub(super) fn recording_jobs(&mut self, follows_step: bool) -> Vec<Job> {
        let (Some(recorder), false, mut jobs) = (&self.recorder, self.is_refined(), Vec::new()) else {
            return Vec::new();
        };
        let layout = &self.extras[recorder.store - self.stores.len()].layout;
        for Gather { fields, taps, width, cube, first } in &recorder.gathers {
            let mut first = *first;
            for own in fields.chunk_by(|a, b| a.0 == b.0) {
                let placed = |(number, tap): (usize, &Tap)| {
                    let start = (first + number * fields.len() * cube) as i32;
                    let boxes = tap.boxes(&self.cover, *width).into_iter();
                    boxes.map(move |record| Record { flips: record.flips + start, ..record })
                };
                let (store, copied): (_, Vec<usize>) = (own[0].0, own.iter().map(|(_, field)| *field).collect());
                let mut call = self.kernels.gather(self.stores[store].variables.len(), &copied, *width, layout);
                call.stores =
                    vec![*self.rotation.get(store).filter(|_| follows_step).unwrap_or(&store), recorder.store];
                let boxes: Vec<Record> = taps.iter().enumerate().flat_map(placed).collect();
                jobs.push(Job { subject: Subject::Slots(recorder.stride), ..Job::new(call, boxes) });
                first += own.len() * cube;
            }
        }
        jobs.retain(|job| self.is_divided() || !job.boxes.is_empty());
        jobs
    }

    /// The most steps that one sequence may take.
    pub(super) fn most_steps(&self) -> usize {
        // If a step can be taken again, ranks must agree that it has passed before they overwrite its start.
        let is_single = self.is_refined() || !self.ranks.is_alone() && self.retries.is_some();
        if is_single { 1 } else { self.recorder.as_ref().map_or(usize::MAX, |recorder| recorder.slots) }
    }
}

impl Engine {
    /// Takes in the first slots, for the steps that have ended at `times`.
    pub fn record(&mut self, times: impl Iterator<Item = f64>, dt: f64) -> Result<(), Error> {
        let (precision, Some(recorder)) = (self.blueprint.kernels.precision, &mut self.blueprint.recorder) else {
            return Ok(());
        };
        let (stride, mut times, mut values) = (recorder.stride as i32, times.zip(0..), Vec::new());
        Reader::with(&self.buffers[recorder.store], |reader| {
            for (time, slot) in &mut times {
                let row = Record { upper: [1; 3], ..Record::default() }.along(0, slot * stride, (slot + 1) * stride);
                values.clear();
                reader.extend(&row, 0, &mut values);
                self.blueprint.ranks.merge(&mut values);
                recorder.take_in(&values, Scalars::new(time, dt, precision), &self.problem.series);
            }
        })
    }

    /// What a refined level has at the points now, and for each whether it has all the cells round it.
    fn record_level(&mut self, time: f64, dt: f64) -> Result<(Samples, Vec<Vec<bool>>), Error> {
        let (Some(recorder), cover) = (&self.blueprint.recorder, &*self.blueprint.cover) else {
            return Ok(Default::default());
        };
        let is_held = |gather: &Gather| gather.taps.iter().map(|tap| tap.lies_in(cover)).collect();
        let held: Vec<Vec<bool>> = recorder.gathers.iter().map(is_held).collect();
        if !held.concat().contains(&true) {
            return Ok(Default::default());
        }
        let mut slot = vec![0.0; recorder.stride];
        for Gather { fields, taps, width, cube, first } in &recorder.gathers {
            for (place, &(store, field)) in fields.iter().enumerate() {
                Reader::with(self.buffer(store, 0), |reader| {
                    for (number, tap) in taps.iter().enumerate() {
                        let own = &mut slot[first + (number * fields.len() + place) * cube..];
                        tap.cells(*width).into_iter().for_each(|(cell, _, at)| own[at] = reader.at(cover, field, cell));
                    }
                })?;
            }
        }
        self.blueprint.ranks.merge(&mut slot);
        let (scalars, series) = (Scalars::new(time, dt, self.blueprint.kernels.precision), &self.problem.series);
        let samples = self.blueprint.recorder.as_mut().map(|recorder| {
            let earlier = recorder.take();
            recorder.take_in(&slot, scalars, series);
            std::mem::replace(&mut recorder.samples, earlier)
        });
        Ok((samples.unwrap_or_default(), held))
    }
}

impl Simulation {
    /// What has been recorded since this was last called. Samples are kept in memory until then.
    pub fn take_samples(&mut self) -> Samples {
        self.levels[0].engine.blueprint.recorder.as_mut().map(Recorder::take).unwrap_or_default()
    }

    /// Takes over what `other` has recorded.
    pub(super) fn take_samples_of(&mut self, other: &mut Self) {
        self.levels[0].engine.blueprint.recorder.iter_mut().for_each(|own| own.samples = other.take_samples());
    }

    /// Records each point from the finest level that has the cells round it.
    pub(super) fn record_levels(&mut self, dt: f64) -> Result<(), Error> {
        let time = self.time();
        let (mut best, _) = self.levels[0].engine.record_level(time, dt)?;
        for level in &mut self.levels[1..] {
            let (finer, held) = level.engine.record_level(time, dt)?;
            let gauges =
                Some((&mut best.gauges, &finer.gauges)).filter(|_| !level.engine.problem.points.gauges.is_empty());
            for ((best, finer), held) in
                gauges.into_iter().chain(best.receivers.iter_mut().zip(&finer.receivers)).zip(held)
            {
                let width = best.len() / held.len().max(1);
                let values = best.iter_mut().zip(finer).enumerate();
                values.filter(|(place, _)| held[place / width]).for_each(|(_, (best, finer))| *best = *finer);
            }
        }
        if let Some(Recorder { samples, .. }) = &mut self.levels[0].engine.blueprint.recorder {
            samples.times.push(time);
            samples.gauges.extend(best.gauges);
            samples.receivers.iter_mut().zip(best.receivers).for_each(|(all, new)| all.extend(new));
        }
        Ok(())
    }
}
