//! Point sources, as delta functions on the grid.
//!
//! A few in a finite-volume system are one more source, which each stage takes in like any other. That costs every cell
//! an operation for each. So more than that, like those of a stencil, are added to a step's result in their own cells.

use std::sync::Arc;

use patchflux_dsl::{Condition, Expr, Param, Program, Real};

use super::blueprint::Blueprint;
use super::job::Job;
use super::kernels::Cells;
use super::tables::Role;
use super::taps::Interpolation;
use super::tracer::Tracer;
use crate::points::PointSource;
use crate::{Boundary, Cell, Error, Method, Problem};

/// The most point sources that a stage takes in itself.
const MOST_SPREAD: usize = 32;

impl PointSource {
    fn variable(&self, problem: &Problem) -> usize {
        problem.evolved_place(&self.variable).expect("the problem was validated")
    }

    /// `strength` times its delta function. The weights are parameters, whose names hold its `number`.
    fn spread(&self, cell: &Cell, strength: Expr, number: usize) -> Expr {
        let problem = cell.problem();
        let interpolation = Interpolation::accurate(problem, self.variable(problem));
        let tap = interpolation.tap(problem, &self.at);
        let delta = |axis: usize| {
            let [mut index, cells] = cell.count(axis);
            // A stage works out the sources in its ghosts too.
            if problem.points.are_spread && matches!(problem.boundaries[axis][0], Boundary::Periodic) {
                index -= cells * (index / cells).floor();
            }
            let term = |place: usize| {
                let (own, weight) = tap.0[axis].get(place).copied().unwrap_or_default();
                let [own, weight] = [("cell", own as f64), ("weight", weight / problem.mesh.spacing(axis))]
                    .map(|(what, value)| Param::new(&format!("tap{number}_{what}{axis}_{place}"), value).get::<Expr>());
                index.equals(own).select(weight, 0.0)
            };
            (0..interpolation.width).map(term).sum::<Expr>()
        };
        // Along x comes last, since the rest is the same in a whole row.
        (0..cell.dimensions()).rev().fold(strength, |product, axis| product * delta(axis))
    }
}

/// What all point sources add to each variable's rate of change.
fn rates(cell: &Cell) -> Vec<Expr> {
    let (problem, mut rates) = (cell.problem(), vec![Expr::from(0.0); cell.problem().evolved_names().len()]);
    for (number, source) in problem.points.sources.iter().enumerate() {
        let rate = &mut rates[source.variable(problem)];
        *rate = rate.plus(source.spread(cell, (source.wavelet)(cell), number));
    }
    rates
}

impl Problem {
    /// Makes a few point sources one of the problem's sources. Wavelets whose parameters share a name cannot be.
    pub(super) fn spread_point_sources(&mut self) {
        let fits =
            || Program::trace_in(self.mesh.dimensions(), "rates", |trace| _ = rates(&Cell::new(self, trace))).is_ok();
        if (1..=MOST_SPREAD).contains(&self.points.sources.len()) && fits() {
            self.sources.push(Arc::new(|cell, _| rates(cell)));
            self.points.are_spread = true;
        }
    }
}

impl Blueprint {
    /// The job that adds a `source` to a step's result. All sources with one kind of wavelet share a kernel.
    pub(super) fn plan_point_source(&mut self, tracer: &Tracer, source: &PointSource) -> Result<Job, Error> {
        let (problem, variable) = (tracer.problem, source.variable(tracer.problem));
        let (program, result) = self.addition(tracer, "point_source", variable, |cell| {
            let strength = match (&problem.method, problem.method.wave()) {
                (_, Some(wave)) => wave.gain(cell) * (source.wavelet)(cell),
                (Method::FiniteVolume(..), _) => {
                    cell.dt() * (source.wavelet)(&cell.with_time(cell.time() + 0.5 * cell.dt()))
                }
                // This is half a step's worth at each end of a step, which is second order.
                _ => cell.dt() * (source.wavelet)(&cell.afterwards()),
            };
            source.spread(cell, strength, 0)
        })?;
        let store_of = |name: &str| if name == super::additions::RESULT { result } else { tracer.store_of(name) };
        let (call, interpolation) =
            (self.kernels.program(program, Cells::Any, store_of)?, Interpolation::accurate(problem, variable));
        let tap = interpolation.tap(problem, &source.at);
        let job = match self.is_refined() {
            true => {
                self.source_taps.push((tap, interpolation.width));
                Job::of(call, Role::Source(self.source_taps.len() - 1))
            }
            false => Job::new(call, tap.boxes(&self.cover, interpolation.width)),
        };
        Ok(Job { averages_series: matches!(problem.method, Method::FiniteVolume(..)), ..job })
    }
}
