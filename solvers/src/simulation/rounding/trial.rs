//! A step's changes in a few short lines of cells, worked out on the host in `f64`.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};

use fastrand::Rng;
use patchflux_dsl::{Centring, MAX_DIMENSIONS, Offset, Program, Sampler};

use crate::mesh::padded;
use crate::mesh::tree::span_of;
use crate::sampling::Scalars;
use crate::simulation::engine::Engine;
use crate::{Cell, Error, Method};

/// The cells among which lines are placed.
const CANDIDATES: usize = 2048;
/// The lines that are placed anywhere, and the most that are placed by their values.
const LINES: [usize; 2] = [4, 20];
/// A variable gets lines where it has reached these shares of its range.
const SHARES: [f64; 5] = [0.5, 1.0, 0.0, 0.75, 0.25];
/// The direction of the long wave that a step is disturbed with. No ordinary flow is at right angles to it.
const DIRECTION: [f64; MAX_DIMENSIONS] = [1.0, 0.62, 0.38];

/// A level's first stage, ready for the host.
pub(super) struct HostStage {
    sampler: Sampler,
    /// The store for each of its arrays.
    stores: Vec<usize>,
    /// For each variable, the place of its new value among the results, unless it only takes another's old value.
    results: Vec<Option<usize>>,
    /// If those are primitive: what makes conserved variables of them and of the coefficients.
    conversion: Option<Sampler>,
    /// The share of a step that it takes.
    reach: f64,
}

/// One variable's means along a line.
#[derive(Clone, Copy, Default)]
pub(super) struct Means {
    pub value: f64,
    pub change: f64,
    /// The part of the change that rounding the new value to `f32` takes away.
    pub loss: f64,
}

/// Some cells along a diagonal, so that it crosses whatever varies along one axis only. A mean over them keeps what is
/// smooth, and drops most of the noise of earlier rounding.
pub(super) struct Line {
    cells: Vec<Offset>,
    /// For each cell, the values that the stage reads, then the state, and then the coefficients.
    inputs: Vec<f64>,
}

/// A level's current state in `f32`, on all ranks.
pub(super) struct Trial<'a> {
    pub engine: &'a Engine,
    pub stage: &'a HostStage,
    pub scalars: Scalars,
}

impl HostStage {
    pub fn of(engine: &Engine) -> Result<Option<Self>, Error> {
        let (problem, blueprint) = (&engine.problem, &engine.blueprint);
        let (pass, is_whole_step) = (&blueprint.step[0], blueprint.step.len() == 1);
        let call = &pass.jobs[0].call;
        let Some(program) = blueprint.kernels.program_of(call) else { return Ok(None) };
        let (mut results, mut first, mut is_primitive) = (vec![None; problem.evolved_names().len()], 0, false);
        for (array, &store) in program.arrays.iter().zip(&call.stores) {
            // The result of a whole step becomes the state. That of a first stage follows the state among the stores.
            let meaning = match is_whole_step {
                true => blueprint.rotation[..blueprint.state_stores].iter().position(|&old| old == store),
                false => (store == blueprint.state_stores).then_some(store),
            };
            let written = array.values.iter().flatten().count();
            if let Some(store) = meaning.filter(|_| written > 0).map(|store| &blueprint.stores[store]) {
                store.variables.iter().zip(first..).for_each(|(&variable, place)| results[variable] = Some(place));
                is_primitive = store.primitive;
            }
            first += written;
        }
        let conversion = match &problem.method {
            Method::FiniteVolume(system, _) if is_primitive => {
                Some(Sampler::new(Program::trace_in(problem.mesh.dimensions(), "conserved", |trace| {
                    let primitive = trace.inputs("primitive", results.len(), Centring::Cell);
                    let conserved = system.to_conserved(&Cell::new(problem, trace), &primitive);
                    trace.outputs("conserved", &conserved, Centring::Cell);
                })?))
            }
            _ => None,
        };
        let reach = if pass.span[1] > 0.0 { pass.span[1] } else { 1.0 };
        let (sampler, stores) = (Sampler::with_neighbours(program.clone()), call.stores.clone());
        Ok(Some(Self { sampler, stores, results, conversion, reach }))
    }
}

impl Trial<'_> {
    fn variables(&self) -> usize {
        self.stage.results.len()
    }

    /// For each of `cells`, its value at each of `reads`: a store, a field in it and an offset.
    ///
    /// A refined level's ghosts are out of date between steps, so there what no patch holds is NaN.
    fn gather(&self, cells: &[Offset], reads: &[(usize, usize, Offset)]) -> Result<Vec<f64>, Error> {
        let blueprint = &self.engine.blueprint;
        let (cover, size) = (&blueprint.cover, padded(blueprint.cover.mesh.patch()).map(|cells| cells as i32));
        // The place of the last patch that was needed, whether it exists, and its box if this rank holds it.
        let mut latest = ([-1; MAX_DIMENSIONS], false, None);
        let mut values = vec![0.0; cells.len() * reads.len()];
        for store in (0..blueprint.stores.len()).filter(|store| reads.iter().any(|read| read.0 == *store)) {
            let (buffer, layout) = (self.engine.buffer(store, 0), self.engine.buffer(store, 0).layout());
            buffer.read(&mut |bytes| {
                for (&cell, values) in cells.iter().zip(values.chunks_mut(reads.len())) {
                    for (&(_, field, offset), value) in reads.iter().zip(values).filter(|(read, _)| read.0 == store) {
                        let owner = if blueprint.is_refined() { cell + offset } else { cell };
                        let place = from_fn(|axis| owner[axis].div_euclid(size[axis]));
                        if place != latest.0 {
                            let unsigned = place.map(|number| number as usize);
                            latest = (place, cover.number(unsigned).is_some(), cover.interior(unsigned));
                        }
                        let (.., Some(home)) = latest else {
                            *value = if latest.1 { 0.0 } else { f64::NAN };
                            continue;
                        };
                        let [x, y, z] = from_fn(|axis| i64::from(cell[axis] + offset[axis] - home.origin[axis]));
                        let x = layout.period().map_or(x, |period| x.rem_euclid(period));
                        let at = layout.position(&[home.patch.into(), field as i64, x, y, z]);
                        *value = bytemuck::cast_slice::<u8, f32>(bytes)[at].into();
                    }
                }
            })?;
        }
        blueprint.ranks.merge(&mut values);
        Ok(values)
    }

    fn state_reads(&self) -> Vec<(usize, usize, Offset)> {
        let places = (0..self.variables()).map(|variable| self.engine.blueprint.place_of(variable));
        places.map(|(store, field)| (store, field, Offset::ZERO)).collect()
    }

    /// Cells where the variables have their extremes and values between, and so wherever something happens.
    pub fn centres(&self, seed: u64) -> Result<Vec<Offset>, Error> {
        let (blueprint, mesh, mut random) = (&self.engine.blueprint, &self.engine.problem.mesh, Rng::with_seed(seed));
        let candidate = |_| {
            let patch = blueprint.is_refined().then(|| random.choice(&blueprint.cover.places)).flatten();
            let [lower, upper] = patch.map_or(mesh.span(), |&place| span_of(&mesh.interior(place)));
            Offset(from_fn(|axis| random.i32(lower[axis]..upper[axis])))
        };
        let cells: Vec<Offset> = (0..CANDIDATES.min(4 * mesh.cell_count())).map(candidate).collect();
        let (state, count) = (self.gather(&cells, &self.state_reads())?, self.variables());
        let mut chosen = cells[..LINES[0]].to_vec();
        for (share, variable) in SHARES.into_iter().flat_map(|share| (0..count).map(move |own| (share, own))) {
            let values = || state.iter().copied().skip(variable).step_by(count);
            let [least, greatest] = [f64::min, f64::max].map(|pick| values().reduce(pick).unwrap_or(0.0));
            let distances = values().map(|value| (value - least - share * (greatest - least)).abs()).enumerate();
            let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| cells[place]);
            chosen.extend(nearest.filter(|own| !chosen.contains(own) && chosen.len() < LINES[0] + LINES[1]));
        }
        Ok(chosen)
    }

    /// A line round each of `centres` for which the level has all that it reads. It has so many `cells`, or spans a
    /// quarter of the grid.
    pub fn lines(&self, centres: &[Offset], cells: usize) -> Result<Vec<Line>, Error> {
        let (problem, blueprint, sampler) = (&self.engine.problem, &self.engine.blueprint, &self.stage.sampler);
        let stage_reads = sampler.reads().map(|(array, field, at)| (self.stage.stores[array], field, at));
        let medium = (0..problem.coefficients.len()).map(|field| (blueprint.coefficient_store(), field, Offset::ZERO));
        let reads: Vec<_> = stage_reads.chain(self.state_reads()).chain(medium).collect();

        let margin = if blueprint.is_refined() { sampler.program().ghost_width() } else { [0; MAX_DIMENSIONS] };
        let grid = padded(problem.mesh.cells());
        let margin: [i32; MAX_DIMENSIONS] = from_fn(|axis| margin[axis].min((grid[axis] - 1) / 2) as i32);
        let widths: [i32; MAX_DIMENSIONS] = from_fn(|axis| grid[axis] as i32 - 2 * margin[axis]);
        let length = (grid[self.longest_axis()] / 4).clamp(1, cells) as i32;
        let diagonal = |centre: &Offset| -> Vec<Offset> {
            let first = |axis: usize| (centre[axis] - margin[axis] - length / 2).min(widths[axis] - length).max(0);
            (0..length).map(|step| Offset(from_fn(|axis| margin[axis] + (first(axis) + step) % widths[axis]))).collect()
        };
        let lines: Vec<Vec<Offset>> = centres.iter().map(diagonal).collect();
        let inputs = self.gather(&lines.concat(), &reads)?;
        let lines = lines.into_iter().zip(inputs.chunks(length as usize * reads.len()));
        // A tracked field is NaN until it has a value, so only the state tells where cells are missing.
        let is_whole = |inputs: &[f64]| {
            inputs
                .iter()
                .zip(reads.iter().cycle())
                .all(|(value, read)| read.0 >= blueprint.state_stores || !value.is_nan())
        };
        Ok(lines
            .filter(|(_, inputs)| is_whole(inputs))
            .map(|(cells, inputs)| Line { cells, inputs: inputs.into() })
            .collect())
    }

    fn longest_axis(&self) -> usize {
        let cells = self.engine.problem.mesh.cells();
        (0..cells.len()).max_by_key(|&axis| cells[axis]).unwrap_or(0)
    }

    /// Each variable's means along a line, if the state there had `added` more of a variable at a cell.
    fn means_with(&self, line: &Line, added: impl Fn(usize, Offset) -> f64) -> Vec<Means> {
        let (HostStage { sampler, stores, results, conversion, reach }, blueprint) =
            (self.stage, &self.engine.blueprint);
        let (cells, count, series) = (&line.cells, self.variables(), &self.engine.problem.series);
        let (reads, width) = (sampler.reads().collect::<Vec<_>>(), line.inputs.len() / cells.len());
        // A sampler asks for its reads in order, each for all cells.
        let latest = std::cell::Cell::new(0);
        let field = |read @ (array, field, offset): (usize, usize, Offset), place: usize| {
            let number = (latest.get()..reads.len()).chain(0..latest.get()).find(|&number| reads[number] == read);
            latest.set(number.expect("a sampler lists what it reads"));
            let state = blueprint.stores[..blueprint.state_stores].get(stores[array]);
            let more = state.map_or(0.0, |store| added(store.variables[field], cells[place] + offset));
            line.inputs[place * width + latest.get()] + more
        };
        let roots = sampler.sample_with(cells, |own, _| self.scalars.of(sampler, own, series), field);
        let stored = |place: usize, number: usize| line.inputs[place * width + reads.len() + number];
        let result =
            |place: usize, variable: usize| Some(roots[place * roots.len() / cells.len() + results[variable]?]);
        let converted = conversion.as_ref().map(|conversion| {
            let field = |(array, field, _), place| match array {
                0 => result(place, field).unwrap_or(f64::NAN),
                _ => stored(place, count + field),
            };
            conversion.sample_with(cells, |own, _| self.scalars.of(conversion, own, series), field)
        });

        let weights: Vec<f64> =
            (0..cells.len()).map(|n| (PI * (n as f64 + 0.5) / cells.len() as f64).sin().powi(2)).collect();
        let (total, mut means) = (weights.iter().sum::<f64>(), vec![Means::default(); count]);
        for (place, weight) in weights.iter().map(|weight| weight / total).enumerate() {
            for (variable, means) in means.iter_mut().enumerate() {
                let old = stored(place, variable) + added(variable, cells[place]);
                let new = converted.as_ref().map(|all| all[place * count + variable]).or(result(place, variable));
                let change = new.map_or(0.0, |new| (new - old) / reach);
                means.value += weight * old;
                means.change += weight * change;
                means.loss += weight * (old + change - f64::from((old + change) as f32));
            }
        }
        means
    }

    pub fn means(&self, line: &Line) -> Vec<Means> {
        self.means_with(line, |_, _| 0.0)
    }

    /// How much of a variable's mean `change` along a line could come from errors of this `size` in its values. The worst
    /// are a wave as long as the line.
    pub fn noise(&self, line: &Line, variable: usize, change: f64, size: f64) -> f64 {
        let (axis, middle) = (self.longest_axis(), line.cells[line.cells.len() / 2]);
        let error = |cell: Offset| size * wave(TAU * f64::from(cell[axis] - middle[axis]) / line.cells.len() as f64);
        let disturbed = self.means_with(line, |own, cell| if self.follows(own, variable) { error(cell) } else { 0.0 });
        (disturbed[variable].change - change).abs()
    }

    /// Whether a `variable` is disturbed when another is `tried`. An older copy goes with any.
    fn follows(&self, variable: usize, tried: usize) -> bool {
        variable == tried || self.stage.results[variable].is_none()
    }

    /// How a step answers a wave as long as the domain: for a unit of each variable, the change in each variable's
    /// change. Each is tried with a wave of its own height among the `sizes`.
    pub fn responses(&self, line: &Line, sizes: &[f64]) -> Vec<Vec<f64>> {
        let (mesh, middle, undisturbed) =
            (&self.engine.problem.mesh, line.cells[line.cells.len() / 2], self.means(line));
        let length = (0..mesh.dimensions()).map(|axis| mesh.upper()[axis] - mesh.lower()[axis]).fold(0.0, f64::max);
        let shape = |cell: Offset| {
            let way = |axis: usize| DIRECTION[axis] * f64::from(cell[axis] - middle[axis]) * mesh.spacing(axis);
            wave(PI * (0..mesh.dimensions()).map(way).sum::<f64>() / length)
        };
        let response = |(tried, &size): (usize, &f64)| {
            let disturbed =
                self.means_with(line, |own, cell| if self.follows(own, tried) { size * shape(cell) } else { 0.0 });
            let answer = |(new, old): (&Means, &Means)| if size > 0.0 { (new.change - old.change) / size } else { 0.0 };
            disturbed.iter().zip(&undisturbed).map(answer).collect()
        };
        sizes.iter().enumerate().map(response).collect()
    }
}

/// A wave that has both a slope and a curvature at the angle 0, where it is 1.
fn wave(angle: f64) -> f64 {
    angle.cos() - angle.sin()
}
