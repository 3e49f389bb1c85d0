//! The values at a cell's faces, from those of its neighbours.

use std::fmt;

use patchflux_dsl::{Condition, Expr, Precision, Real, Split};

use super::{larger, smaller};

/// The shape of the solution inside a cell.
///
/// ```
/// # use patchflux::prelude::*;
/// let first_order = Scheme { reconstruction: Reconstruction::Constant, ..Scheme::default() };
/// assert_eq!(first_order.reconstruction.name(), "constant");
/// assert_eq!(Reconstruction::ALL.map(|own| own.name()), ["constant", "linear", "weno5"]);
/// ```
#[derive(Clone, Copy, Default)]
pub enum Reconstruction {
    /// First order.
    Constant,
    /// Limited slopes of the primitive variables: second order.
    #[default]
    Linear,
    /// Fifth order. Values are then those at the cells' centres, and not their means.
    Weno5,
}

impl Reconstruction {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Constant, Self::Linear, Self::Weno5];

    /// What case files call it.
    pub fn name(&self) -> &'static str {
        ["constant", "linear", "weno5"][*self as usize]
    }
}

/// A reconstruction along one axis.
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::schemes::{Shape, Side};
///
/// /// A wind of speed 1 whose cells take no slope where `q` is small.
/// struct Cautious;
///
/// impl System for Cautious {
/// #   fn variables(&self) -> Vec<String> { vec!["q".into()] }
/// #   fn flux(&self, _: &Cell, state: &State, _: usize) -> Vec<Expr> { state.conserved.clone() }
/// #   fn max_speed(&self, _: &Cell, _: &State, _: usize) -> Expr { 1.0.into() }
///     // ...
///     fn reconstruct<'a>(&self, centre: &Side<'a>, shape: &Shape) -> [Side<'a>; 2] {
///         let faces = |q: Expr| (shape.faces)(q).map(|face| q.lt(10.0).select(q, face));
///         centre.faces(self, &faces, shape.faces, shape.axis)
///     }
/// }
/// let problem = Problem::from_system(Mesh::new(&[0.0], &[4.0], &[4])?, Cautious, |cell| cell.position(0).floor());
/// let mut simulation = problem.dt(0.5).on(BackendKind::Reference).build()?;
/// simulation.step()?;
/// assert_eq!(simulation.field("q")?.into_f64(), [0.0, 0.5, 1.5, 2.5]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    /// Any value at a cell's lower and upper face.
    pub faces: &'a dyn Fn(Expr) -> [Expr; 2],
    /// The change from a cell's centre to its upper face that the limiter allows, from the changes to the cell and from it.
    pub half_slope: &'a dyn Fn(Expr, Expr) -> Expr,
    /// The axis.
    pub axis: usize,
    /// The cells that it reads on either side.
    pub reach: i32,
}

/// A limiter of another crate's, for [`Limiter::Custom`].
///
/// ```
/// use patchflux::dsl::{Condition, Expr, Real};
/// use patchflux::schemes::{Limiter, Scheme, SlopeLimiter};
///
/// struct VanAlbada;
///
/// impl SlopeLimiter for VanAlbada {
///     fn name(&self) -> &str {
///         "van-albada"
///     }
///     fn slope(&self, a: Expr, b: Expr) -> Expr {
///         (a * b).gt(0.0).select(a * b * (a + b) / (a * a + b * b), 0.0)
///     }
/// }
/// let scheme = Scheme { limiter: Limiter::Custom(&VanAlbada), ..Scheme::default() };
/// assert_eq!(scheme.limiter.name(), "van-albada");
/// ```
pub trait SlopeLimiter: Sync {
    /// What case files and summaries call it.
    fn name(&self) -> &str;

    /// The change across a cell, from the changes to it and from it.
    fn slope(&self, backward: Expr, forward: Expr) -> Expr;
}

/// How a slope follows from the differences to the two neighbours. The library's give zero at an extremum.
///
/// ```
/// # use patchflux::prelude::*;
/// let robust = Scheme { limiter: Limiter::Minmod, ..Scheme::default() };
/// assert_eq!(robust.limiter.name(), "minmod");
/// assert_eq!(Limiter::ALL.map(|own| own.name()), ["minmod", "van-leer", "mc"]);
/// ```
#[derive(Clone, Copy, Default)]
pub enum Limiter {
    /// The smaller difference: the most diffusive.
    Minmod,
    /// Their harmonic mean.
    #[default]
    VanLeer,
    /// Monotonised central: their mean, up to twice the smaller one.
    Mc,
    /// A limiter of your own.
    Custom(&'static dyn SlopeLimiter),
}

impl Limiter {
    /// The library's limiters.
    pub const ALL: [Self; 3] = [Self::Minmod, Self::VanLeer, Self::Mc];

    /// What case files call it.
    pub fn name(&self) -> &'static str {
        match *self {
            Self::Minmod => "minmod",
            Self::VanLeer => "van-leer",
            Self::Mc => "mc",
            Self::Custom(limiter) => limiter.name(),
        }
    }

    /// The values at a cell's lower and upper face along `axis`.
    pub(super) fn faces(self, value: Expr, axis: usize, precision: Precision) -> [Expr; 2] {
        let half_slope = self.half_slope(value - value.at(axis, -1), value.at(axis, 1) - value, precision);
        [value - half_slope, value + half_slope]
    }

    /// Half the change across a cell, from the changes to it and from it.
    pub(super) fn half_slope(self, backward: Expr, forward: Expr, precision: Precision) -> Expr {
        let nearest_zero = |lowest, highest| larger(lowest, smaller(highest, Expr::from(0.0)));
        let (lowest, highest) = (smaller(backward, forward), larger(backward, forward));
        match self {
            Self::Minmod => 0.5 * nearest_zero(lowest, highest),
            // The product of two differences leaves the range of `f32` in common units, such as 1e-24 g/cm³.
            Self::VanLeer if precision == Precision::F32 => {
                let (least, sum) = (nearest_zero(lowest, highest), backward + forward);
                least.equals(0.0).select(0.0, least - least * (least / sum))
            }
            Self::VanLeer => (backward * forward).gt(0.0).select(backward * forward / (backward + forward), 0.0),
            Self::Mc => {
                let central = 0.25 * (backward + forward);
                nearest_zero(smaller(lowest, central), larger(highest, central))
            }
            Self::Custom(limiter) => 0.5 * limiter.slope(backward, forward),
        }
    }
}

/// What was added to `centre` to make a face's value, if that is how it was made.
pub(crate) fn added(face: Expr, centre: Expr) -> Option<Expr> {
    let Split { coefficient: None, rest } = face.split(centre)? else { return None };
    Some(rest.unwrap_or(0.0.into()))
}

/// How far a face's value lies from the centre's. Where it was made by adding that, the sum need not be kept.
pub(super) fn offset(face: Expr, centre: Expr) -> Expr {
    added(face, centre).unwrap_or_else(|| face - centre)
}

super::named!(Reconstruction, Limiter);
