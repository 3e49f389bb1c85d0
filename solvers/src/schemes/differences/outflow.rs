//! Differences that read nothing beyond an outflow side.
//!
//! A difference of high order is one of second order, and a symmetric filter that exchanges values between pairs of
//! cells. Here the pairs that reach a side's outermost cells are left out. The order then falls to 2 at the side, and
//! the filter stays symmetric, so that a wave equation keeps its energy.

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::Differences;
use crate::Cell;

/// Whether a cell lies among the outermost `depths` at the lower or the upper side, if it may.
fn is_near(cell: &Cell, axis: usize, depths: [i32; 2]) -> Option<Mask> {
    (0..2).filter_map(|side| cell.is_near_outflow(axis, side, depths[side] as usize)).reduce(|a, b| a | b)
}

impl Differences {
    /// The values that are taken on each side. See [`Differences::up_inside`].
    pub fn reach(self) -> i32 {
        self.reach
    }

    /// These differences, of no higher order than the grid has room for along `axis`.
    fn fitted(self, cell: &Cell, axis: usize) -> Self {
        // Three differences in a row must not reach the outflow side's image in a wall.
        let has_image = cell.has_outflow(axis, 0) != cell.has_outflow(axis, 1);
        let room = if has_image { (cell.cells(axis).saturating_sub(2) / 3).max(1) } else { usize::MAX };
        Self { reach: room.min(self.reach as usize) as i32 }
    }

    /// The weight of the neighbour at each offset in the filter, if the cell may feel an outflow side. `weight` gives
    /// that of the pairs at some distance, for differences of some order.
    fn filter(self, cell: &Cell, axis: usize, weight: fn(Self, i32) -> f64) -> Option<Vec<(i32, Expr)>> {
        is_near(cell, axis, [1; 2])?;
        let pair = |distance: i32| {
            let own = is_near(cell, axis, [1, 2 + distance])?.select(0.0, weight(self, distance));
            Some([(distance, own), (-distance, own.at(axis, -distance))])
        };
        Some((1..self.reach).filter_map(pair).flatten().collect())
    }

    /// The `value` after the filter for staggered differences, if the cell may feel an outflow side.
    fn filtered(self, cell: &Cell, value: Expr, axis: usize) -> Option<Expr> {
        let exchange = |sum, (offset, weight): (i32, Expr)| sum + weight * (value.at(axis, offset) - value);
        Some(self.filter(cell, axis, Self::staggered_weight)?.into_iter().fold(value, exchange))
    }

    fn staggered_weight(self, distance: i32) -> f64 {
        self.pairs(0.5).filter(|&(n, ..)| n > distance).map(|(_, own, weight)| weight / (2.0 * own)).sum()
    }

    fn second_weight(self, distance: i32) -> f64 {
        let term = |(n, own, weight): (i32, f64, f64)| f64::from((n - distance).max(0)) * weight / (own * own);
        self.pairs(0.0).map(term).sum()
    }

    /// [`Differences::up`], whose order falls to 2 towards an outflow side. In the last cell before an upper one it has
    /// no meaning.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let fourth = patchflux::schemes::Differences::of_order(4)?;
    /// assert_eq!(fourth.reach(), 2);
    /// let derivatives = Stencil::new(["u", "up", "down", "second"], move |cell, [u, ..]| {
    ///     [u, fourth.up_inside(cell, u, 0), fourth.down_inside(cell, u, 0), fourth.second_inside(cell, u, 0)]
    /// });
    /// let problem = Problem::from_stencil(Mesh::new(&[-0.5], &[9.5], &[10])?, derivatives, |c| [c.position(0).powi(4); 4]);
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.step()?;
    /// for (name, exact) in [("up", 364.5), ("down", 171.5), ("second", 192.0)] {
    ///     assert!((simulation.field(name)?.into_f64()[4] - exact).abs() < 1e-10);
    /// }
    /// assert_eq!(simulation.field("up")?.into_f64()[0], 1.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn up_inside(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        let own = self.fitted(cell, axis);
        own.filtered(cell, Self::default().up(cell, value, axis), axis).unwrap_or_else(|| own.up(cell, value, axis))
    }

    /// The same as [`Differences::up_inside`] for [`Differences::down`]. It has no meaning on a lower outflow side.
    pub fn down_inside(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        let own = self.fitted(cell, axis);
        match own.filtered(cell, value, axis) {
            Some(filtered) => Self::default().down(cell, filtered, axis),
            None => own.down(cell, value, axis),
        }
    }

    /// The same as [`Differences::up_inside`] for [`Differences::second`]. The slope is taken to be 0 at the centres of
    /// an outflow side's outermost cells.
    pub fn second_inside(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        let own = self.fitted(cell, axis);
        let Some(mut filter) = own.filter(cell, axis, Self::second_weight) else {
            return own.second(cell, value, axis);
        };
        filter.push((0, filter.iter().fold(1.0.into(), |rest: Expr, &(_, weight)| rest - weight)));
        // The weights depend on the place along the axis alone, so a cell takes just one product for each neighbour.
        let mut weights = vec![Expr::from(0.0); 2 * own.reach as usize + 1];
        for (side, face, sign) in [(0, 0, 1.0), (1, -1, -1.0)] {
            let at = |side: usize, share: f64, inside: Expr| {
                cell.is_at_outflow(axis, side).map_or(inside, |is_at| is_at.select(share, inside))
            };
            let share = at(side, 2.0, at(1 - side, 0.0, 1.0.into())) * (sign * cell.spacing(axis).powi(-2));
            for &(offset, weight) in &filter {
                let (place, slope) = ((own.reach + face + offset) as usize, share * weight.at(axis, face));
                (weights[place], weights[place + 1]) = (weights[place].minus(slope), weights[place + 1].plus(slope));
            }
        }
        let add = |sum, (offset, weight): (i32, &Expr)| weight.mul_add(value.at(axis, offset), sum);
        (1 - own.reach..).zip(&weights[1..]).fold(weights[0] * value.at(axis, -own.reach), add)
    }

    /// The sum of [`Differences::second_inside`] over the axes, times the square of the spacing in x.
    pub(crate) fn scaled_laplacian_inside(self, cell: &Cell, value: Expr) -> Expr {
        let (plain, others): (Vec<usize>, _) = (0..cell.dimensions())
            .partition(|&axis| self.fitted(cell, axis) == self && is_near(cell, axis, [1; 2]).is_none());
        let others = others.into_iter().map(|axis| self.second_inside(cell, value, axis)).reduce(Expr::plus);
        let others = others.map_or(0.0.into(), |sum| cell.spacing(0).powi(2) * sum);
        if plain.is_empty() { others } else { self.scaled_sum(cell, value, plain).plus(others) }
    }
}
