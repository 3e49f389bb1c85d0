//! A side through which a wave enters shallow water, and through which other waves leave.
//!
//! With `u` pointing inwards and `c = √(gh)`, `u + 2c` travels in and `u - 2c` travels out. A ghost takes the first from
//! a simple wave that runs into still water, in which `u = 2(c - c₀)`, and the second from the water inside.

use std::sync::Arc;

use patchflux_dsl::{Expr, Param, Real};

use super::shallow_water::bed;
use crate::schemes::{larger, smaller};
use crate::{Boundary, Cell, Problem, StateFormulas};

impl Boundary {
    /// A [`Boundary::Incoming`] from a closure that gives the wave's surface, on a sea whose still surface is at `level`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// // A tide of 1 cm runs up a channel, and is twice as high once the wall at its end has sent it back.
    /// let tide = Boundary::incoming(1.0, |cell| 1.0 + 0.01 * (4.0 * cell.time()).tanh());
    /// let (mesh, water) = (Mesh::new(&[0.0], &[1.0], &[16])?, ShallowWater::new(1, 9.81, 0.0));
    /// let channel = Problem::from_system(mesh, water, |_| [1.0, 0.0].map(Expr::from)).sides(0, tide, Boundary::Wall);
    /// let mut simulation = channel.on(BackendKind::Reference).build()?;
    /// simulation.advance_to(Until::time(2.0))?;
    /// assert!((simulation.minimum("eta")? - 1.02).abs() < 1e-4);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn incoming(level: f64, eta: impl Fn(&Cell) -> Expr + Send + Sync + 'static) -> Self {
        Self::Incoming { level, eta: Arc::new(eta) }
    }
}

impl Problem {
    /// What the ghosts beyond one side make of the state inside, unless that is a plain copy or they do not read it.
    pub(crate) fn image(&self, axis: usize, side: usize) -> Option<StateFormulas> {
        let (level, eta, water) = match &self.boundaries[axis][side] {
            Boundary::Mirror(image) => return Some(image.clone()),
            Boundary::Incoming { level, eta } => (*level, eta.clone(), self.method.water()?.clone()),
            _ => return None,
        };
        let (level, inwards) = (Param::new(&format!("still_level{axis}{side}"), level), [1.0, -1.0][side]);
        Some(Arc::new(move |cell, inside| {
            let (mut ghost, gravity) = (inside.primitive.clone(), water.gravity());
            let [wave, still, own] = [eta(cell).minus(bed(cell)), level.get::<Expr>().minus(bed(cell)), ghost[0]]
                .map(|depth| (gravity * larger(0.0.into(), depth)).sqrt());
            // All is measured from the celerity inside, so that still water is left as it is to the bit.
            let entering = 4.0 * (wave - still) + 2.0 * (still - own);
            // Where water comes in faster than its waves, nothing travels out, and the flow is critical or the wave's own.
            let least = larger(0.0.into(), smaller((entering + 2.0 * own) / 3.0, wave));
            let rise = larger(least - own, 0.25 * (entering - inwards * ghost[1 + axis]));
            ghost[0] = larger(0.0.into(), ghost[0] + rise * (2.0 * own + rise) / gravity);
            ghost[1 + axis] = inwards * (entering - 2.0 * rise);
            ghost
        }))
    }
}
