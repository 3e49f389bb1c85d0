//! A coarse cell and its children on the next level, and how a state passes between them.

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::hydrostatic::continued;
use super::media::{couplings, likeness};
use super::{larger, smaller};
use crate::cell::{complete, mapped, zipped};
use crate::equations::{Advance, Requirement, State, System};
use crate::{Cell, Coordinates};

/// For each child, x fastest, its conserved variables.
pub(crate) type Children = Vec<Vec<Expr>>;

/// A coarse cell that cannot take all that it is owed tries these shares. The first is for rounding.
const SHARES: [f64; 5] = [1.0 - 1.0 / 1048576.0, 0.875, 0.625, 0.3125, 0.0];

#[derive(Clone)]
pub(crate) struct Family<'a> {
    pub system: &'a dyn System,
    pub parent: Cell<'a>,
    pub children: Vec<Cell<'a>>,
    /// Along the curved axis, the lower and the upper children's share of the volume.
    pub(super) halves: Option<[Expr; 2]>,
}

/// What refluxing makes of a face between a family and the coarse cell outside.
pub(crate) struct Settlement {
    pub outer: Vec<Expr>,
    pub children: Children,
    /// What neither could take, times the volume.
    pub left: Vec<Expr>,
}

fn is_admissible(system: &dyn System, cell: &Cell, conserved: &[Expr]) -> Mask {
    Requirement::all(&system.requirements(cell, &State::of_conserved(system, cell, conserved.into())))
}

pub(super) fn either(mask: Mask, a: &[Expr], b: &[Expr]) -> Vec<Expr> {
    zipped(a, b, |a, b| if a.is(b) { a } else { mask.select(a, b) })
}

/// Pairs opposite corners first, so that no mirror image and no swap of x and y changes the rounding.
fn sum(terms: &[Expr]) -> Expr {
    let pairs: Vec<Expr> = (0..terms.len() / 2).map(|own| terms[own].plus(terms[terms.len() - 1 - own])).collect();
    if let [only] = pairs[..] { only } else { sum(&pairs) }
}

impl<'a> Family<'a> {
    /// `coefficients` has those of one child after another.
    pub fn new(system: &'a dyn System, parent: Cell<'a>, coefficients: &[Expr]) -> Self {
        let (dimensions, count, coordinates) = (parent.dimensions(), parent.coefficients().len(), parent.coordinates());
        let position = |axis: usize, side: usize| parent.position(axis) + [-0.25, 0.25][side] * parent.spacing(axis);
        let child = |child: usize| {
            let cell = parent.with_position((0..dimensions).map(|axis| position(axis, child >> axis & 1)).collect());
            cell.with_coefficients(coefficients[child * count..][..count].into())
        };
        let halves = (coordinates != Coordinates::Cartesian).then(|| {
            let axis = coordinates.curved_axis();
            let volumes = [0, 1].map(|side| coordinates.mean_area(position(axis, side), 0.5 * parent.spacing(axis)));
            volumes.map(|volume| volume / (volumes[0] + volumes[1]))
        });
        Self { system, children: (0..1 << dimensions).map(child).collect(), parent, halves }
    }

    pub(super) fn each<T>(&self, value: impl FnMut(usize) -> T) -> Vec<T> {
        (0..self.children.len()).map(value).collect()
    }

    /// The mean of a value over the children, by volume.
    pub(super) fn mean(&self, value: impl Fn(usize) -> Expr) -> Expr {
        let (axis, share) = (self.parent.coordinates().curved_axis(), 1.0 / self.children.len() as f64);
        match self.halves {
            Some(halves) => 2.0 * share * sum(&self.each(|child| halves[child >> axis & 1] * value(child))),
            None => share * sum(&self.each(value)),
        }
    }

    /// How far each child lies from `value`, by limited slopes. The mean is zero, and no child passes all neighbours.
    pub(super) fn offsets(&self, value: Expr) -> Vec<Expr> {
        self.offsets_in_medium(value, &[])
    }

    /// The same where the parent has these `couplings`. A difference to a cell of an unlike medium counts for less.
    fn offsets_in_medium(&self, value: Expr, couplings: &[Expr]) -> Vec<Expr> {
        let dimensions = self.parent.dimensions();
        let along = |axis: usize| {
            let weight = |cells: i32| likeness(couplings, &mapped(couplings, |own| own.at(axis, cells)));
            let backward = weight(-1).times(value - value.at(axis, -1));
            let forward = weight(1).times(value.at(axis, 1) - value);
            let [backward, forward] = continued(&self.parent, axis, [backward, forward], 0.5 * value.abs());
            let (central, bound) = (0.125 * (backward + forward), 1.0 / dimensions.max(2) as f64);
            let lowest = smaller(bound * smaller(backward, forward), central);
            let highest = larger(bound * larger(backward, forward), central);
            let quarter = larger(lowest, smaller(highest, Expr::from(0.0)));
            match self.halves.filter(|_| axis == self.parent.coordinates().curved_axis()) {
                Some([lower, upper]) => [-2.0 * quarter * upper, 2.0 * quarter * lower],
                None => [-quarter, quarter],
            }
        };
        let axes: Vec<[Expr; 2]> = (0..dimensions).map(along).collect();
        self.each(|child| (0..dimensions).map(|axis| axes[axis][child >> axis & 1]).sum())
    }

    fn are_admissible(&self, children: &Children) -> Mask {
        let each = self.children.iter().zip(children).map(|(cell, own)| is_admissible(self.system, cell, own));
        each.reduce(|a, b| a & b).unwrap_or(true.into())
    }

    /// The same family with the coefficients that its children have as ghosts, if the parent's state is `parent`.
    pub fn as_ghosts(&self, parent: &[Expr]) -> Self {
        if self.parent.problem().has_bed() { self.without_hollows() } else { self.in_parent_medium(parent) }
    }

    /// Children whose mean is `parent`, and that are admissible if it is.
    pub fn prolonged(&self, parent: &[Expr]) -> Children {
        if self.system.water().is_some() {
            return self.without_new_extrema(parent, self.prolonged_water(parent));
        }
        let couplings = couplings(self.system, &self.parent, parent);
        let offsets: Vec<Vec<Expr>> = parent.iter().map(|&value| self.offsets_in_medium(value, &couplings)).collect();
        let sloping = self.each(|child| parent.iter().zip(&offsets).map(|(&q, own)| q + own[child]).collect());
        if self
            .system
            .requirements(&self.parent, &State::of_conserved(self.system, &self.parent, parent.into()))
            .is_empty()
        {
            return self.without_new_extrema(parent, sloping);
        }
        let holds = self.are_admissible(&sloping);
        self.without_new_extrema(parent, self.each(|child| either(holds, &sloping[child], parent)))
    }

    /// A tracer and its carrier are limited apart. Where their ratio then leaves its range, it is made level.
    fn without_new_extrema(&self, parent: &[Expr], mut children: Children) -> Children {
        for tracer in self.system.passive(&self.parent).into_iter().filter(|&variable| variable > 0) {
            let ratio = parent[0].differs(0.0).select(parent[tracer] / parent[0], 0.0);
            let around = || (0..self.parent.dimensions()).flat_map(|axis| [ratio.at(axis, -1), ratio.at(axis, 1)]);
            let (least, most) = (around().fold(ratio, smaller), around().fold(ratio, larger));
            let is_inside = |own: &Vec<Expr>| own[tracer].ge(least * own[0]) & own[tracer].le(most * own[0]);
            let stays = children.iter().map(is_inside).fold(true.into(), |a: Mask, b| a & b) | parent[0].equals(0.0);
            children.iter_mut().for_each(|own| own[tracer] = stays.select(own[tracer], ratio * own[0]));
        }
        children
    }

    /// The parent of `children`, which would otherwise be `old`.
    pub fn restricted(&self, children: &Children, old: &[Expr]) -> Vec<Expr> {
        if !couplings(self.system, &self.parent, old).is_empty() {
            return self.restricted_in_medium(children, old);
        }
        let means: Vec<Expr> = (0..old.len()).map(|variable| self.mean(|child| children[child][variable])).collect();
        if self.system.water().is_some() { self.restricted_water(children, &means, old) } else { means }
    }

    /// The coarse cell beyond the family's outer face along `axis`.
    pub fn outer_cell(&self, axis: usize) -> Cell<'a> {
        let (is_upper, [below, above]) = (self.parent.is_upper(axis), [-1, 1].map(|cells| self.parent.at(axis, cells)));
        let outer = self.parent.with_position(either(is_upper, &above.positions(), &below.positions()));
        outer.with_coefficients(either(is_upper, above.coefficients(), below.coefficients()))
    }

    /// The `outer` cell with a `share` of what it is `owed`, and whether that is admissible.
    pub fn paid(&self, cell: &Cell, outer: &State, owed: &[Expr], share: f64) -> (Vec<Expr>, Mask) {
        let scale = share / cell.relative_volume();
        let mut conserved = zipped(&outer.conserved, owed, |q, owed| q.plus(scale.times(owed)));
        conserved[0] = self.without_noise(cell, outer.conserved[0], conserved[0]);
        self.settled(cell, outer, conserved)
    }

    /// The `new` variables of a cell that was `old`, as the system would leave them, and whether they are admissible.
    fn settled(&self, cell: &Cell, old: &State, new: Vec<Expr>) -> (Vec<Expr>, Mask) {
        let advance = Advance { read: old, last: old, conserved: &new, dt: 0.0.into(), is_guess: false };
        let settled = self.system.settle(cell, &advance).unwrap_or_else(|| new.clone());
        let settled = complete("settled state", settled, new.len());
        let holds = is_admissible(self.system, cell, &settled);
        (settled, holds)
    }

    /// Gives the outer cell the largest share that keeps it and the `children`, which take the rest, admissible.
    pub fn shared(&self, cell: &Cell, outer: &State, owed: &[Expr], children: &Children) -> Settlement {
        // Each child takes its part by its mass, so that a nearly empty one is spared.
        let mass = self.mean(|child| children[child][0]);
        let is_mass = children.iter().fold(mass.gt(0.0), |all, own| all & own[0].ge(0.0));
        let parts = self.each(|child| is_mass.select(children[child][0] / mass, 1.0) / self.parent.relative_volume());
        let unpaid = |share: f64| mapped(owed, |owed| (1.0 - share) * owed);
        let mut best = Settlement { outer: outer.conserved.clone(), children: children.clone(), left: owed.into() };
        // From the worst choice to the best: first those in which the rest is lost.
        for gives_back in [false, true] {
            for share in SHARES.into_iter().rev() {
                let (new, mut holds) = self.paid(cell, outer, owed, share);
                let (mut given, mut left) = (children.clone(), unpaid(share));
                if gives_back {
                    for ((own, cell), &part) in given.iter_mut().zip(&self.children).zip(&parts) {
                        let old = State::of_conserved(self.system, cell, own.clone());
                        let (new, stays) = self.settled(cell, &old, zipped(own, &left, |q, rest| q + part * rest));
                        (*own, holds) = (new, holds & stays);
                    }
                    left = vec![0.0.into(); owed.len()];
                }
                best = Settlement {
                    outer: either(holds, &new, &best.outer),
                    children: self.each(|child| either(holds, &given[child], &best.children[child])),
                    left: either(holds, &left, &best.left),
                };
            }
        }
        best
    }
}
