//! Finite differences of any even order.

mod outflow;

use patchflux_dsl::{Expr, MAX_GHOST_WIDTH, Real};

use crate::{Cell, Error};

/// Centred and staggered differences of one order.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::schemes::Differences;
///
/// // Fourth-order differences are exact for `u = x⁴`. Cell 4 lies at x = 2.
/// let fourth = Differences::of_order(4)?;
/// let derivatives = Stencil::new(["u", "first", "second", "laplacian", "up", "down"], move |cell, [u, ..]| {
///     let (first, second) = (fourth.first(cell, u, 0), fourth.second(cell, u, 0));
///     [u, first, second, fourth.laplacian(cell, u), fourth.up(cell, u, 0), fourth.down(cell, u, 0)]
/// });
/// let problem = Problem::from_stencil(Mesh::new(&[-2.5], &[5.5], &[8])?, derivatives, |c| [c.position(0).powi(4); 6]);
/// let mut simulation = problem.on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// for (name, exact) in [("first", 32.0), ("second", 48.0), ("laplacian", 48.0), ("up", 62.5), ("down", 13.5)] {
///     assert!((simulation.field(name)?.into_f64()[4] - exact).abs() < 1e-12);
/// }
/// assert!((fourth.staggered_gain() - 7.0 / 6.0).abs() < 1e-15);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Differences {
    /// The values that are taken on each side.
    reach: i32,
}

impl Default for Differences {
    fn default() -> Self {
        Self { reach: 1 }
    }
}

impl Differences {
    /// Differences whose error falls as this power of the spacing.
    pub fn of_order(order: usize) -> Result<Self, Error> {
        if !order.is_multiple_of(2) || !(1..=MAX_GHOST_WIDTH).contains(&(order / 2)) {
            return Err(Error::Input(format!("the order must be even and 2 to {}, not {order}", 2 * MAX_GHOST_WIDTH)));
        }
        Ok(Self { reach: order as i32 / 2 })
    }

    /// For the pairs of values at `n - inset` cells on either side: `n`, that distance, and the weight with which the
    /// pair's own estimate enters the extrapolation to no distance, as Lagrange's polynomial in its square gives it.
    fn pairs(self, inset: f64) -> impl Iterator<Item = (i32, f64, f64)> {
        let square = move |n: i32| (f64::from(n) - inset).powi(2);
        (1..=self.reach).rev().map(move |n| {
            let others = (1..=self.reach).filter(|&other| other != n);
            (n, f64::from(n) - inset, others.map(|other| square(other) / (square(other) - square(n))).product())
        })
    }

    /// The share of its speed that second differences leave to a wave whose phase turns by `angle` from cell to cell.
    pub(crate) fn phase_speed(self, angle: f64) -> f64 {
        let term =
            |(_, distance, weight): (i32, f64, f64)| weight * (2.0 * (0.5 * distance * angle).sin() / distance).powi(2);
        self.pairs(0.0).map(term).sum::<f64>().sqrt() / angle
    }

    /// The first derivative along `axis`.
    #[track_caller]
    pub fn first(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        let term = |(n, distance, weight)| weight / (2.0 * distance) * (value.at(axis, n) - value.at(axis, -n));
        self.pairs(0.0).map(term).sum::<Expr>() * (1.0 / cell.spacing(axis))
    }

    /// The second derivative along `axis`.
    #[track_caller]
    pub fn second(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        self.bend(value, &[axis]) * cell.spacing(axis).powi(-2)
    }

    /// The sum of the second derivatives along some axes of spacing 1.
    fn bend(self, value: Expr, axes: &[usize]) -> Expr {
        let weights = || self.pairs(0.0).map(|(n, distance, weight)| (n, weight / (distance * distance)));
        let ring = |n: i32| axes.iter().map(|&axis| value.at(axis, n) + value.at(axis, -n)).sum::<Expr>();
        let around: Expr = weights().map(|(n, weight)| weight * ring(n)).sum();
        around - 2.0 * axes.len() as f64 * weights().map(|(_, weight)| weight).sum::<f64>() * value
    }

    /// The sum of the second derivatives.
    pub fn laplacian(self, cell: &Cell, value: Expr) -> Expr {
        self.scaled_sum(cell, value, 0..cell.dimensions()) * cell.spacing(0).powi(-2)
    }

    /// The same along some `axes`, times the square of the spacing in x. Axes of that spacing share their weights.
    fn scaled_sum(self, cell: &Cell, value: Expr, axes: impl IntoIterator<Item = usize>) -> Expr {
        let (square, others): (Vec<usize>, _) = axes.into_iter().partition(|&axis| cell.aspect(axis).is(1.0.into()));
        let add = |sum: Expr, axis: usize| sum.plus(cell.aspect(axis).powi(2) * self.bend(value, &[axis]));
        others.into_iter().fold(if square.is_empty() { 0.0.into() } else { self.bend(value, &square) }, add)
    }

    /// How much more [`Differences::second`] makes of the shortest wave than it does at second order.
    pub(crate) fn second_gain(self) -> f64 {
        self.pairs(0.0).filter(|(n, ..)| n % 2 == 1).map(|(_, distance, weight)| weight / (distance * distance)).sum()
    }

    /// The first derivative half a cell further up `axis`: at the centres, for values on the lower faces.
    #[track_caller]
    pub fn up(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        let term = |(n, distance, weight)| weight / (2.0 * distance) * (value.at(axis, n) - value.at(axis, 1 - n));
        self.pairs(0.5).map(term).sum::<Expr>() * (1.0 / cell.spacing(axis))
    }

    /// The first derivative half a cell further down `axis`: on the lower faces, for values at the centres.
    #[track_caller]
    pub fn down(self, cell: &Cell, value: Expr, axis: usize) -> Expr {
        self.up(cell, value, axis).at(axis, -1)
    }

    /// How much more [`Differences::up`] makes of the shortest wave than it does at second order.
    /// An explicit step must be shorter by this factor.
    pub fn staggered_gain(self) -> f64 {
        self.pairs(0.5).map(|(_, distance, weight)| (weight / (2.0 * distance)).abs()).sum()
    }
}
