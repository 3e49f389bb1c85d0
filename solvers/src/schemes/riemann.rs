//! Riemann solvers. To add one, implement [`RiemannSolver`].

use std::fmt;

use patchflux_dsl::{Condition, Expr, Real, reject};

use super::{Crossing, Face, larger, nonconvex, smaller};
use crate::cell::complete;
use crate::equations::System;

/// A Riemann solver of another crate's, for [`Flux::Custom`].
///
/// ```
/// use patchflux::dsl::Expr;
/// use patchflux::equations::System;
/// use patchflux::schemes::{Face, Flux, RiemannSolver, Scheme};
///
/// /// The mean flux, damped as if every wave had one given speed.
/// struct LaxFriedrichs(f64);
///
/// impl RiemannSolver for LaxFriedrichs {
///     fn name(&self) -> &str {
///         "lax-friedrichs"
///     }
///     fn flux(&self, system: &dyn System, face: &Face) -> Vec<Expr> {
///         let ([left, right], jump) = (face.fluxes(system), face.jump(system));
///         (0..jump.len()).map(|n| 0.5 * (left[n] + right[n] - self.0 * jump[n])).collect()
///     }
/// }
/// let scheme = Scheme { flux: Some(Flux::Custom(&LaxFriedrichs(2.0))), ..Scheme::default() };
/// assert_eq!(scheme.flux.unwrap().name(), "lax-friedrichs");
/// ```
pub trait RiemannSolver: Sync {
    /// What case files and summaries call it.
    fn name(&self) -> &str;

    /// The flux through `face`. The scheme gives each side half of any non-conservative product.
    fn flux(&self, system: &dyn System, face: &Face) -> Vec<Expr>;
}

/// How the flux through a face follows from the states on its two sides.
///
/// ```
/// # use patchflux::prelude::*;
/// // The Riemann solver must suit the equations.
/// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Burgers::<1>::new(0.0), |_| 1.0.into());
/// let with = |flux| problem.clone().scheme(Scheme { flux: Some(flux), ..Scheme::default() });
/// let usable = Flux::ALL.into_iter().filter(|&flux| with(flux).on(BackendKind::Reference).build().is_ok());
/// assert_eq!(usable.map(|flux| flux.name()).collect::<Vec<_>>(), ["rusanov", "hll", "exact"]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy)]
pub enum Flux {
    /// The mean flux, damped at the larger of the two wave speeds.
    Rusanov,
    /// One state between the slowest and the fastest wave.
    Hll,
    /// HLL with the contact wave restored: for the Euler equations and shallow water.
    Hllc,
    /// HLL with the contact and the Alfvén waves restored: for MHD.
    Hlld,
    /// The exact solution: for Burgers' equation, acoustics and elasticity.
    Exact,
    /// A solver of your own.
    Custom(&'static dyn RiemannSolver),
}

impl Flux {
    /// The library's solvers.
    pub const ALL: [Self; 5] = [Self::Rusanov, Self::Hll, Self::Hllc, Self::Hlld, Self::Exact];

    /// What case files call it.
    pub fn name(&self) -> &'static str {
        match *self {
            Self::Rusanov => "rusanov",
            Self::Hll => "hll",
            Self::Hllc => "hllc",
            Self::Hlld => "hlld",
            Self::Exact => "exact",
            Self::Custom(solver) => solver.name(),
        }
    }

    /// Why `system` cannot use this solver, if it cannot.
    pub(crate) fn objection(self, system: &dyn System) -> Option<String> {
        let (is_general, own) = (matches!(self, Self::Rusanov | Self::Hll | Self::Custom(_)), system.sharpest_flux());
        let third = if matches!(own, Self::Rusanov | Self::Hll) { String::new() } else { format!(", `{own:?}`") };
        (!is_general && self != own)
            .then(|| format!("these equations have no `{self:?}` flux; use `rusanov`{third} or `hll`"))
    }

    pub(super) fn through(self, system: &dyn System, face: &Face) -> Crossing {
        let solve = |face: &Face| {
            let (chosen, own) = (self.solve(system, face), system.sharpest_flux());
            match system.needs_own_flux(face).filter(|_| self != own) {
                Some(needs) => own.solve(system, face).zipped(&chosen, |own, chosen| needs.select(own, chosen)),
                None => chosen,
            }
        };
        match system.balance(face) {
            Some((face, extra)) => solve(&face.balanced()).zipped(&extra, Expr::plus),
            None => solve(face),
        }
    }

    fn solve(self, system: &dyn System, face: &Face) -> Crossing {
        let ([left, right], jump, axis) = (face.fluxes(system), face.jump(system), face.axis());
        let (variables, halves) = (0..jump.len(), [0.5.into(); 2]);
        let shock = || nonconvex::shock_speed(system, face).into_iter();
        match self {
            Self::Rusanov => {
                let [from_left, from_right] = face.each(|side| system.max_speed(&side.cell, &side.state, axis));
                let speed = shock().map(Real::abs).fold(larger(from_left, from_right), larger);
                let flux = variables.map(|n| 0.5 * left[n].plus(right[n]).minus(speed * jump[n]));
                face.sharing_products(system, flux.collect(), halves)
            }
            Self::Hll => {
                let [from_left, from_right] =
                    face.lists(|side| system.wave_speeds(&side.cell, &side.state, axis).into());
                let slowest = smaller(0.0.into(), shock().fold(smaller(from_left[0], from_right[0]), smaller));
                let fastest = larger(0.0.into(), shock().fold(larger(from_left[1], from_right[1]), larger));
                // Where no wave moves, the two sides weigh the same.
                let (still, scale) = (fastest.equals(slowest), 1.0 / (fastest - slowest));
                let weights: [Expr; 2] = [fastest, -slowest].map(|speed| still.select(0.5, speed * scale));
                let damping = still.select(0.0, slowest * fastest * scale);
                let mean = |n: usize| weights[0].times(left[n]).plus(weights[1].times(right[n]));
                let flux = variables.map(|n| mean(n).plus(damping * jump[n]));
                face.sharing_products(system, flux.collect(), [weights[1], weights[0]])
            }
            Self::Custom(solver) => {
                face.sharing_products(system, complete("flux", solver.flux(system, face), jump.len()), halves)
            }
            _ => system.own_flux(face).filter(|_| self.objection(system).is_none()).unwrap_or_else(|| {
                let missing = || format!("these equations name `{self:?}` as their flux, but have no `own_flux`");
                Crossing::of(vec![reject(self.objection(system).unwrap_or_else(missing)); jump.len()])
            }),
        }
    }
}

super::named!(Flux);
