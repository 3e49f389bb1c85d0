//! Picks a few of the current states that stand for all, the rare ones too.

use std::ops::Range;

use fastrand::Rng;
use patchflux_dsl::Offset;
use rustc_hash::FxHashSet;

use super::blueprint::Blueprint;
use super::engine::Engine;
use super::fields::Reader;
use super::{Simulation, stepping::Stepper};
use crate::judge::{Origin, Sample};
use crate::{Boundary, Error, Mesh, Problem};

/// The cells in a row that are scanned together.
const RUN: usize = 64;

/// How much work a look at the states may take.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// The cells that are scanned.
    pub cells: usize,
    /// The entries in the Jacobians of the states that are picked from them.
    pub entries: usize,
}

impl Effort {
    pub fn states(self, problem: &Problem) -> usize {
        (self.entries / problem.evolved_names().len().pow(2).max(4)).max(4)
    }
}

/// Some runs of cells, by their numbers, spread over the grid.
struct Scan(Vec<Range<usize>>);

impl Scan {
    fn new(mesh: &Mesh, cells: usize, random: &mut Rng) -> Self {
        let all = mesh.cell_count().div_ceil(RUN);
        let runs = cells.div_ceil(RUN).min(all);
        let first = |run: usize| RUN * random.usize(run * all / runs..(run + 1) * all / runs);
        Self((0..runs).map(first).map(|first| first..mesh.cell_count().min(first + RUN)).collect())
    }

    /// The cells with a field's least and greatest value, and then one from each of so many `bins` between those.
    fn typical(&self, reader: &Reader, blueprint: &Blueprint, field: usize, bins: usize) -> [Vec<usize>; 2] {
        let mut values: Vec<f64> = Vec::with_capacity(RUN * self.0.len());
        self.0
            .iter()
            .for_each(|run| reader.gather(&blueprint.cover, field, run.clone(), std::slice::from_mut(&mut values)));
        blueprint.ranks.merge(&mut values);
        let (mut least, mut greatest) = ((values[0], 0), (values[0], 0));
        for (place, &value) in values.iter().enumerate() {
            least = if value < least.0 { (value, place) } else { least };
            greatest = if value > greatest.0 { (value, place) } else { greatest };
        }
        let (scale, mut found) = (bins as f64 / (greatest.0 - least.0), vec![None; bins]);
        for (place, value) in values.iter().enumerate() {
            found[(((value - least.0) * scale) as usize).min(bins - 1)] = Some(place);
        }
        let cell = |place: usize| self.0[place / RUN].start + place % RUN;
        [vec![cell(least.1), cell(greatest.1)], found.into_iter().flatten().map(cell).collect()]
    }
}

/// Up to `count` ghosts on each side whose states are not just copies.
fn ghosts(problem: &Problem, count: usize, random: &mut Rng) -> Vec<Offset> {
    let (mesh, mut ghosts) = (&problem.mesh, Vec::new());
    for (axis, &cells) in mesh.cells().iter().enumerate() {
        for (side, index) in problem.boundaries[axis].iter().zip([-1, cells as i32]) {
            let count = if matches!(side, Boundary::Periodic | Boundary::Outflow) { 0 } else { count };
            for _ in 0..count.min(mesh.cell_count() / cells) {
                let mut ghost = mesh.cell_numbered(random.usize(..mesh.cell_count()));
                ghost.0[axis] = index;
                ghosts.push(ghost);
            }
        }
    }
    ghosts
}

impl Engine {
    /// Some of a system's current states, ghosts included. The same step always picks the same cells.
    pub fn samples(&self, stepper: &Stepper, effort: Effort) -> Result<Vec<Sample>, Error> {
        let (problem, mesh, mut random) = (&self.problem, &self.problem.mesh, Rng::with_seed(stepper.clock.steps));
        let (variables, coefficients) = (problem.evolved_names().len(), problem.coefficients.len());
        let (count, scan) = (effort.states(problem), Scan::new(mesh, effort.cells, &mut random));
        let bins = count.div_ceil(variables + coefficients);
        let typical = |reader: &Reader, fields| -> Vec<_> {
            (0..fields).map(|field| scan.typical(reader, &self.blueprint, field, bins)).collect()
        };
        let values = |reader: &Reader, fields, cell| {
            let mut values: Vec<f64> = (0..fields).map(|field| reader.at(&self.blueprint.cover, field, cell)).collect();
            self.blueprint.ranks.merge(&mut values);
            values
        };

        let medium = (coefficients > 0).then(|| self.buffer(self.blueprint.coefficient_store(), 0));
        let in_medium =
            medium.map_or(Ok(Vec::new()), |own| Reader::with(own, |reader| typical(reader, coefficients)))?;
        // One reading of the state, since a device copies all of it each time.
        let mut samples: Vec<Sample> = Reader::with(self.buffer(0, 0), |reader| {
            let fields = [typical(reader, variables), in_medium.clone()].concat();
            let [mut extremes, mut between] =
                [0, 1].map(|kind| fields.iter().flat_map(|own| own[kind].clone()).collect::<Vec<_>>());
            random.shuffle(&mut extremes);
            random.shuffle(&mut between);
            let anywhere: Vec<usize> =
                (0..count.min(mesh.cell_count())).map(|_| random.usize(..mesh.cell_count())).collect();
            let mut seen = FxHashSet::default();
            let inside =
                [extremes, between, anywhere].concat().into_iter().filter(|&cell| seen.insert(cell)).take(count);
            let cells =
                inside.map(|number| mesh.cell_numbered(number)).chain(ghosts(problem, count.div_ceil(32), &mut random));
            let sample = |cell| Sample {
                origin: Origin::Real,
                cell,
                time: stepper.clock.time,
                conserved: values(reader, variables, cell),
                coefficients: Vec::new(),
                given: None,
            };
            cells.map(sample).collect()
        })?;
        if let Some(medium) = medium {
            Reader::with(medium, |reader| {
                samples.iter_mut().for_each(|sample| sample.coefficients = values(reader, coefficients, sample.cell));
            })?;
        }
        Ok(samples)
    }
}

impl Simulation {
    pub(crate) fn samples(&self, effort: Effort) -> Result<Vec<Sample>, Error> {
        self.engine().samples(self.stepper(), effort)
    }
}
