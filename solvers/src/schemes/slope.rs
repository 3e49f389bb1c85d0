//! The scheme's limiter, for a system that forms the differences between cells in its own way.

use patchflux_dsl::{Expr, Precision};

use super::Limiter;
use crate::{Cell, Method};

impl Cell<'_> {
    /// The change from the cell's centre to its upper face that the scheme's limiter allows, from the changes to the
    /// cell and from it.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let problem = Problem::from_law(Mesh::new(&[0.0], &[4.0], &[4])?, Burgers::<1>::new(0.0), |_| 0.0.into())
    ///     .scheme(Scheme { limiter: Limiter::Minmod, ..Scheme::default() });
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// assert_eq!(simulation.maximum_of(|cell, _| cell.half_slope(1.0.into(), 3.0.into()))?, 0.5);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn half_slope(&self, backward: Expr, forward: Expr) -> Expr {
        let limiter = match &self.problem().method {
            Method::FiniteVolume(_, scheme) => scheme.limiter,
            Method::Stencil(_) => Limiter::default(),
        };
        // The form for single precision is right in both.
        limiter.half_slope(backward, forward, Precision::F32)
    }
}
