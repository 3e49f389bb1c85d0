//! Seeded stencils with every kind of boundary, and their steps in plain Rust.

use std::array::from_fn;
use std::sync::Arc;

use patchflux::dsl::{Expr, Real};
use patchflux::equations::Stencil;
use patchflux::{Boundary, Mesh, Problem};
use rand::Rng;

use crate::random::{generator, one_of};

/// A kind of boundary.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Side {
    Periodic,
    Outflow,
    Wall,
    Value,
}

/// `u` becomes a weighted sum of its neighbours and its older self. It is the x component of a vector.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The grid.
    pub cells: Vec<usize>,
    /// Its patches.
    pub patch: Vec<usize>,
    sides: Vec<[Side; 2]>,
    terms: Vec<([i32; 3], f64)>,
    /// Whether boundary values change with time.
    is_driven: bool,
}

const MEMORY: f64 = 0.25;

fn ramp<R: Real>(position: [R; 3]) -> R {
    1.0 + 2.0 * position[0] + 3.0 * position[1] + 5.0 * position[2]
}

/// The two boundaries of each axis.
pub fn random_sides(random: &mut impl Rng, dimensions: usize) -> Vec<[Side; 2]> {
    let both = |_| match random.random_bool(0.4) {
        true => [Side::Periodic; 2],
        false => from_fn(|_| one_of(random, &[Side::Outflow, Side::Wall, Side::Value])),
    };
    (0..dimensions).map(both).collect()
}

/// `problem` with these boundaries.
pub fn with_sides(problem: Problem, sides: &[[Side; 2]], value: &Boundary) -> Problem {
    sides.iter().enumerate().fold(problem, |problem, (axis, sides)| {
        let [lower, upper] = sides.map(|side| match side {
            Side::Periodic => Boundary::Periodic,
            Side::Outflow => Boundary::Outflow,
            Side::Wall => Boundary::Wall,
            Side::Value => value.clone(),
        });
        problem.sides(axis, lower, upper)
    })
}

impl Setting {
    /// One patch of at most some cells. The seeds take the dimensions and the radii in turn.
    pub fn random(seed: u64, most: [[usize; 3]; 3]) -> Self {
        let (random, dimensions) = (&mut generator(seed), 1 + seed as usize % 3);
        let radius = 1 + seed as i32 / 3 % 4;
        let count = |&most: &usize| random.random_range(4.max(most / 2)..=most);
        let mut cells: Vec<usize> = most[dimensions - 1][..dimensions].iter().map(count).collect();
        let mut offset = || from_fn(|axis| if axis < dimensions { random.random_range(-radius..=radius) } else { 0 });
        let corners = [-radius, radius].map(|cells| from_fn(|axis| if axis < dimensions { cells } else { 0 }));
        let offsets: Vec<[i32; 3]> = (0..4).map(|_| offset()).chain(corners).collect();
        let terms = offsets.into_iter().map(|offset| (offset, random.random_range(0.05..0.2))).collect();
        let (mut sides, is_driven) = (random_sides(random, dimensions), random.random());
        // Rows that can be rings.
        if seed % 4 == 1 {
            (cells[0], sides[0]) = (cells[0].next_multiple_of(8), [Side::Periodic; 2]);
        }
        Self { patch: cells.clone(), cells, sides, terms, is_driven }
    }

    /// The setting, for patchflux.
    pub fn problem(&self) -> Problem {
        let (dimensions, terms, pace) = (self.cells.len(), self.terms.clone(), f64::from(self.is_driven));
        let upper: Vec<f64> = self.cells.iter().map(|&cells| cells as f64).collect();
        let mesh = Mesh::new(&vec![0.0; dimensions], &upper, &self.cells)
            .and_then(|mesh| mesh.with_patch(&self.patch))
            .expect("the sizes are sound");
        let update = move |_: &patchflux::Cell, old: &[Expr]| {
            let neighbours = terms.iter().map(|(offset, weight)| *weight * old[0].shifted(&offset[..dimensions]));
            vec![neighbours.sum::<Expr>() + MEMORY * old[1], old[0]]
        };
        let stencil =
            Stencil { odd_axes: vec![1, 0], ..Stencil::of_lists(vec!["u".into(), "older".into()], Arc::new(update)) };
        let given = move |cell: &patchflux::Cell| {
            let value = ramp(from_fn(|axis| if axis < dimensions { cell.position(axis) } else { 0.5.into() }));
            (if pace > 0.0 { value + cell.time() } else { value }, Expr::from(0.0))
        };
        with_sides(Problem::from_stencil(mesh, stencil, given), &self.sides, &Boundary::value(given))
    }

    /// The value at any cell, by the manual's rule: the last axis that the cell lies outside of decides.
    fn value_at(&self, u: &[f64], mut cell: [i32; 3], time: f64) -> f64 {
        let count = |axis: usize| self.cells.get(axis).map_or(1, |&cells| cells as i32);
        let Some(axis) = (0..3).rfind(|&axis| !(0..count(axis)).contains(&cell[axis])) else {
            return u[(cell[0] + count(0) * (cell[1] + count(1) * cell[2])) as usize];
        };
        let (side, mut sign) = (usize::from(cell[axis] > 0), 1.0);
        match self.sides[axis][side] {
            Side::Periodic => cell[axis] = cell[axis].rem_euclid(count(axis)),
            Side::Outflow => cell[axis] = cell[axis].clamp(0, count(axis) - 1),
            Side::Wall => (cell[axis], sign) = ([-1, 2 * count(axis) - 1][side] - cell[axis], [-1.0, 1.0][axis.min(1)]),
            Side::Value => {
                let wraps = |axis: usize| self.sides.get(axis) == Some(&[Side::Periodic; 2]);
                let index = |axis: usize| if wraps(axis) { cell[axis].rem_euclid(count(axis)) } else { cell[axis] };
                return ramp(from_fn(|axis| f64::from(index(axis)) + 0.5)) + f64::from(self.is_driven) * time;
            }
        }
        sign * self.value_at(u, cell, time)
    }

    /// `u` after some steps in plain Rust.
    pub fn by_hand(&self, steps: u64) -> Vec<f64> {
        let [along_x, along_y] = [0, 1].map(|axis| self.cells.get(axis).copied().unwrap_or(1));
        let place = |number: usize| [number % along_x, number / along_x % along_y, number / along_x / along_y];
        let cells: Vec<[i32; 3]> = (0..self.cells.iter().product()).map(|n| place(n).map(|i| i as i32)).collect();
        let mut u: Vec<f64> = cells.iter().map(|cell| ramp(cell.map(|index| f64::from(index) + 0.5))).collect();
        let mut older = vec![0.0; u.len()];
        for step in 0..steps {
            let next = |(cell, older): (&[i32; 3], &f64)| {
                let term = |(offset, weight): &([i32; 3], f64)| {
                    weight * self.value_at(&u, from_fn(|axis| cell[axis] + offset[axis]), step as f64)
                };
                self.terms.iter().map(term).sum::<f64>() + MEMORY * older
            };
            let new = cells.iter().zip(&older).map(next).collect();
            older = std::mem::replace(&mut u, new);
        }
        u
    }
}
