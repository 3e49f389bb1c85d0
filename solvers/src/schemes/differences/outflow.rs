//! Differences that read nothing beyond an outflow side.
//!
//! A difference of high order is one of second order, and a symmetric filter that exchanges values between pairs of
//! cells. Here the pairs that reach a side's outermost cells are left out. The order then falls to 2 at the side, and
//! the filter stays symmetric, so that a wave equation keeps its energy.

use patchflux_dsl::{Condition, Expr, Mask, Real};

use super::Differences;
use crate::Cell;

fn has_outflow(cell: &Cell, axis: usize) -> [bool; 2] {
    [0, 1].map(|side| cell.is_at_outflow(axis, side).is_some())
}

impl Differences {
    /// The values that are taken on each side. See [`Differences::up_inside`].
    pub fn reach(self) -> i32 {
        self.reach
    }

    /// The filtered `value`. `weight` gives that of the pairs at some distance, for differences of some order.
    fn filtered(self, cell: &Cell, value: Expr, axis: usize, weight: impl Fn(Self, i32) -> f64) -> Expr {
        let is_open = has_outflow(cell, axis);
        // Three differences in a row must not reach the outflow side's image in a wall.
        let room = if is_open == [true; 2] { usize::MAX } else { (cell.cells(axis).saturating_sub(2) / 3).max(1) };
        let own = Self { reach: room.min(self.reach as usize) as i32 };
        (1..own.reach).fold(value, |sum, distance| {
            let least = [1.0, f64::from(2 + distance)];
            let is_inside = (0..2)
                .filter(|&side| is_open[side])
                .fold(Mask::from(true), |all, side| all & cell.cells_from_side(axis, side).ge(least[side]));
            let exchange = is_inside.select(value.at(axis, distance) - value, 0.0);
            sum + weight(own, distance) * (exchange - exchange.at(axis, -distance))
        })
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
        if has_outflow(cell, axis) == [false; 2] {
            return self.up(cell, value, axis);
        }
        self.filtered(cell, Self::default().up(cell, value, axis), axis, Self::staggered_weight)
    }

    /// The same as [`Differences::up_inside`] for [`Differences::down`]. It has no meaning on a lower outflow side.
    pub fn down_inside(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        if has_outflow(cell, axis) == [false; 2] {
            return self.down(cell, value, axis);
        }
        Self::default().down(cell, self.filtered(cell, value, axis, Self::staggered_weight), axis)
    }

    /// The same as [`Differences::up_inside`] for [`Differences::second`]. The slope is taken to be 0 at the centres of
    /// an outflow side's outermost cells.
    pub fn second_inside(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        if has_outflow(cell, axis) == [false; 2] {
            return self.second(cell, value, axis);
        }
        let above = self.filtered(cell, Self::default().up(cell, value, axis), axis, Self::second_weight);
        let below = above.at(axis, -1);
        let at_side = |bend: Expr, side: usize| {
            cell.is_at_outflow(axis, side).map_or(bend, |is_at| is_at.select([2.0 * above, -2.0 * below][side], bend))
        };
        (0..2).fold(above - below, at_side) * (1.0 / cell.spacing(axis))
    }
}
