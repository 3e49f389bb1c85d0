//! How shallow water passes between levels, each of which has a bed of its own.
//!
//! The surface is kept, and not the depth, so a lake stays at rest. Over a flat bed that keeps the mass too.
//!
//! A finer bed may have hollows, such as a narrow channel, that lie below the *sill*: the lowest coarse bed nearby. The
//! coarse level holds no water for those, so at a level's edge they are walled off up to the sill.

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::family::{Children, Family, either};
use super::{larger, smaller};
use crate::Cell;
use crate::equations::{State, bed, film};

/// So small a share of the film that no face lets through is rounding.
const NOISE: f64 = 1e-4;

impl<'a> Family<'a> {
    fn is_wet(&self, cell: &Cell, conserved: &[Expr]) -> Mask {
        self.system.water().map_or(true.into(), |water| water.is_wet(cell, &State::of_fields(conserved.into())))
    }

    /// `value` joined over the cell and all that touch it.
    fn around<T: Copy>(&self, value: T, shift: fn(T, usize, i32) -> T, join: fn(T, T) -> T) -> T {
        let along = |own: T, axis: usize| join(join(shift(own, axis, -1), shift(own, axis, 1)), own);
        (0..self.parent.dimensions()).fold(value, along)
    }

    /// How far the parent's bed lies above a child's.
    fn drop_to(&self, child: usize) -> Expr {
        bed(&self.parent).minus(bed(&self.children[child]))
    }

    fn sill(&self) -> Expr {
        self.around(bed(&self.parent), Expr::at, smaller)
    }

    /// The same family with its hollows walled off.
    pub fn without_hollows(&self) -> Self {
        let raised = |child: &Cell<'a>| child.with_coefficient("bed", larger(bed(child), self.sill()));
        Self { children: self.children.iter().map(raised).collect(), ..self.clone() }
    }

    /// New `children`, with the water that their hollows held in the `initial` state, unless they have more.
    pub fn with_hollows_filled(&self, children: &Children, initial: &Children) -> Children {
        self.each(|child| {
            let (depth, room) = (initial[child][0], self.sill() - bed(&self.children[child]));
            either(depth.gt(children[child][0]) & depth.le(room), &initial[child], &children[child])
        })
    }

    pub(super) fn prolonged_water(&self, parent: &[Expr]) -> Children {
        let (depth, is_wet) = (parent[0], self.is_wet(&self.parent, parent));
        let surface = depth.plus(bed(&self.parent));
        let tilts = self.offsets(surface);
        // Water fills a hollow that only the finer bed has up to the lowest surface near it. So a lake reaches its
        // finer shore, and a film on a slope makes no puddles.
        let (level, is_near_water) =
            (self.around(surface, Expr::at, smaller), self.around(is_wet, Mask::at, |a, b| a | b));
        let depths = self.each(|child| {
            let tilted = smaller(depth.plus(self.drop_to(child)) + tilts[child], self.children.len() as f64 * depth);
            let (tilted, floor) = (larger(tilted, 0.0.into()), bed(&self.children[child]));
            if floor.is_zero() { tilted } else { larger(tilted, is_near_water.select(level - floor, 0.0)) }
        });

        let (mass, near) = (self.mean(|child| depths[child]), self.around(depth, Expr::at, Expr::plus));
        let carried = |&amount: &Expr| {
            let from_near = near.gt(0.0).select(self.around(amount, Expr::at, Expr::plus) / near, 0.0);
            let own = depth.gt(0.0).select(amount / depth, 0.0);
            let (ratio, offsets) = (depth.gt(0.0).select(own, from_near), self.offsets(own));
            let bias = self.mean(|child| depths[child] * offsets[child]) / mass;
            self.each(|child| depths[child] * (ratio + (is_wet & mass.gt(0.0)).select(offsets[child] - bias, 0.0)))
        };
        let others: Vec<Vec<Expr>> = parent[1..].iter().map(carried).collect();
        self.each(|child| [depths[child]].into_iter().chain(others.iter().map(|own| own[child])).collect())
    }

    /// The `new` depth of a coarse cell that had `old`. Dry land beside a lake takes no rounding errors.
    pub(super) fn without_noise(&self, cell: &Cell, old: Expr, new: Expr) -> Expr {
        if self.system.water().is_none() || bed(cell).is_zero() {
            return new;
        }
        (old.equals(0.0) & new.abs().lt(NOISE * film(cell))).select(0.0, new)
    }

    /// The parent, from the `means` of its `children`.
    pub(super) fn restricted_water(&self, children: &Children, means: &[Expr], old: &[Expr]) -> Vec<Expr> {
        if bed(&self.parent).is_zero() {
            return means.into();
        }
        let height = |child: usize| children[child][0] - self.drop_to(child);
        let if_wet =
            |child: usize, value: Expr| self.is_wet(&self.children[child], &children[child]).select(value, 0.0);
        let (wet, wet_height) =
            (self.mean(|child| if_wet(child, 1.0.into())), self.mean(|own| if_wet(own, height(own))));
        // Dry land stands above the surface, and only a lake that was there before may be deeper than the children.
        let surface = smaller(self.mean(height), wet.gt(0.0).select(wet_height / wet, f64::INFINITY));
        let depth = larger(smaller(surface, larger(self.children.len() as f64 * means[0], old[0])), 0.0.into());
        let carried = |(&mean, &before): (&Expr, &Expr)| {
            depth * means[0].gt(0.0).select(mean / means[0], old[0].gt(0.0).select(before / old[0], 0.0))
        };
        [depth].into_iter().chain(means[1..].iter().zip(&old[1..]).map(carried)).collect()
    }
}
