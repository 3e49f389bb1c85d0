//! The cells round a point, and their weights in an interpolation to it.

use std::array::from_fn;
use std::collections::BTreeMap;

use patchflux_dsl::{MAX_DIMENSIONS, Offset, Program};
use patchflux_sdfg::graph::Record;

use crate::equations::State;
use crate::mesh::{Cover, padded};
use crate::schemes::Reconstruction;
use crate::{Boundary, Cell, Method, Problem};

/// How one variable is interpolated.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Interpolation {
    /// The cells that it takes along each axis.
    pub width: usize,
    staggered_axes: u8,
    /// For each side that mirrors the variable, the image's sign.
    signs: [[Option<f64>; 2]; MAX_DIMENSIONS],
}

/// For each axis, some cells in rising order, and their weights.
pub(super) struct Tap(pub [Vec<(usize, f64)>; MAX_DIMENSIONS]);

impl Interpolation {
    /// Between the nearest two cells, and level beyond the last. It makes no new extrema.
    pub fn linear(problem: &Problem, name: &str) -> Self {
        Self { width: 2, staggered_axes: problem.staggered_axes(name), signs: Default::default() }
    }

    /// Of the scheme's own order, for an evolved variable.
    pub fn accurate(problem: &Problem, variable: usize) -> Self {
        let linear = Self::linear(problem, &problem.evolved_names()[variable]);
        let width = match &problem.method {
            Method::Stencil(_) => 8,
            Method::FiniteVolume(_, scheme) if scheme.reconstruction == Reconstruction::Weno5 => 6,
            Method::FiniteVolume(..) => 2,
        };
        let sign = |axis: usize, side: usize| match &problem.boundaries[axis][side] {
            _ if linear.staggered_axes >> axis & 1 == 1 => None,
            Boundary::Wall => Some(if problem.odd_axes()[variable] >> axis & 1 == 1 { -1.0 } else { 1.0 }),
            Boundary::Mirror(image) => {
                let mut sign = None;
                _ = Program::trace_in(problem.mesh.dimensions(), "image", |trace| {
                    let inside = trace.inputs("inside", problem.evolved_names().len(), Default::default());
                    let image = image(&Cell::new(problem, trace), &State::of_fields(inside.clone()));
                    let signed = [(1.0, inside[variable]), (-1.0, -inside[variable])];
                    sign = signed.into_iter().find(|(_, own)| image.get(variable).is_some_and(|image| image.is(*own)));
                });
                sign.map(|(sign, _)| sign)
            }
            _ => None,
        };
        Self { width, signs: from_fn(|axis| [0, 1].map(|side| sign(axis, side))), ..linear }
    }

    /// Lagrange's polynomial through the cells round `at`, which must lie in the domain.
    pub fn tap(&self, problem: &Problem, at: &[f64]) -> Tap {
        let mesh = &problem.mesh;
        let along = |axis: usize| {
            let (cells, wraps) = (mesh.cells()[axis] as i64, matches!(problem.boundaries[axis][0], Boundary::Periodic));
            let centring = if self.staggered_axes >> axis & 1 == 1 { 0.0 } else { 0.5 };
            let mut place = (at[axis] - mesh.lower()[axis]) / mesh.spacing(axis) - centring;
            let [lowest, highest] = [(0, 0, -cells), (1, cells - 1, cells)]
                .map(|(side, edge, beyond)| edge + if wraps || self.signs[axis][side].is_some() { beyond } else { 0 });
            let width = (self.width as i64).min(highest + 1 - lowest);
            if width <= 2 {
                place = place.clamp(lowest as f64, highest as f64);
            }
            let first = (place.floor() as i64 + 1 - width / 2).clamp(lowest, highest + 1 - width);
            let mut weights = BTreeMap::new();
            for cell in first..first + width {
                let others = (first..first + width).filter(|&other| other != cell);
                let weight: f64 = others.map(|other| (place - other as f64) / (cell - other) as f64).product();
                let (cell, sign) = match cell {
                    _ if wraps || (0..cells).contains(&cell) => (cell.rem_euclid(cells), None),
                    ..0 => (-1 - cell, self.signs[axis][0]),
                    _ => (2 * cells - 1 - cell, self.signs[axis][1]),
                };
                *weights.entry(cell as usize).or_insert(0.0) += sign.unwrap_or(1.0) * weight;
            }
            weights.into_iter().filter(|(_, weight)| *weight != 0.0).collect()
        };
        Tap(from_fn(|axis| if axis < mesh.dimensions() { along(axis) } else { vec![(0, 1.0)] }))
    }
}

/// Every choice of one entry from each list, with the first changing fastest.
fn combinations<T: Copy>([x, y, z]: &[Vec<T>; MAX_DIMENSIONS]) -> impl Iterator<Item = [T; MAX_DIMENSIONS]> {
    z.iter().flat_map(move |&z| y.iter().flat_map(move |&y| x.iter().map(move |&x| [x, y, z])))
}

impl Tap {
    /// Each cell, its weight, and its place in a cube of this `width`.
    pub fn cells(&self, width: usize) -> Vec<(Offset, f64, usize)> {
        let numbered = self.0.each_ref().map(|along| along.iter().enumerate().collect());
        let cell = |own: [(usize, &(usize, f64)); MAX_DIMENSIONS]| {
            let place = own.iter().rev().fold(0, |place, (number, _)| place * width + number);
            (Offset(own.map(|(_, (cell, _))| *cell as i32)), own.iter().map(|(_, (_, weight))| weight).product(), place)
        };
        combinations(&numbered).map(cell).collect()
    }

    /// The weighted sum of a cube of this `width`.
    pub fn sum(&self, cube: &[f64], width: usize) -> f64 {
        let weighed = |axis: usize, value: &dyn Fn(usize) -> f64| -> f64 {
            self.0[axis].iter().enumerate().map(|(number, (_, weight))| weight * value(number)).sum()
        };
        let row = |first: usize| self.0[0].iter().zip(&cube[first..]).map(|((_, weight), &v)| weight * v).sum();
        weighed(2, &|z| weighed(1, &|y| row(width * (y + width * z))))
    }

    /// This rank's boxes that hold the cells. In each, a cell's place in the cube is `flips + x + width (y + width z)`.
    pub fn boxes(&self, cover: &Cover, width: usize) -> Vec<Record> {
        let patch = padded(cover.mesh.patch());
        // Runs of neighbours in one patch: the first one's number in the list, its cell, and the count.
        let runs: [Vec<[usize; 3]>; MAX_DIMENSIONS] = from_fn(|axis| {
            let numbered: Vec<_> = self.0[axis].iter().map(|(cell, _)| *cell).enumerate().collect();
            let runs = numbered.chunk_by(|(_, a), (_, b)| a + 1 == *b && b % patch[axis] != 0);
            runs.map(|run| [run[0].0, run[0].1, run.len()]).collect()
        });
        let record = |runs: [[usize; 3]; MAX_DIMENSIONS]| {
            let whole = cover.interior(from_fn(|axis| runs[axis][1] / patch[axis]))?;
            let lower: [i32; MAX_DIMENSIONS] = from_fn(|axis| (runs[axis][1] % patch[axis]) as i32);
            let flips =
                (0..MAX_DIMENSIONS).rev().fold(0, |sum, axis| sum * width as i32 + runs[axis][0] as i32 - lower[axis]);
            Some(Record { lower, upper: from_fn(|axis| lower[axis] + runs[axis][2] as i32), flips, ..whole })
        };
        combinations(&runs).filter_map(record).collect()
    }

    /// Whether `cover` has all the cells.
    pub fn lies_in(&self, cover: &Cover) -> bool {
        let patch = padded(cover.mesh.patch());
        combinations(&self.0).all(|own| cover.number(from_fn(|axis| own[axis].0 / patch[axis])).is_some())
    }
}
