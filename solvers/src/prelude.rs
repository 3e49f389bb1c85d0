//! What most solvers need, for `use patchflux::prelude::*`.
//!
//! ```
//! use patchflux::prelude::*;
//!
//! let halving = Stencil::new(["u"], |_, [u]| [0.5 * u]);
//! let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[4])?, halving, |_| Expr::from(8.0));
//! let mut simulation = problem.on(BackendKind::Reference).build()?;
//! simulation.advance_to(Until::steps(3))?;
//! assert_eq!(simulation.maximum("u")?, 1.0);
//! # Ok::<(), Error>(())
//! ```

pub use crate::case::Catalogue;
pub use crate::data::{Raster, Series};
pub use crate::dsl::{Condition, Expr, Param, Real};
pub use crate::equations::{
    Acoustics, Advection, Burgers, Elasticity, Euler, Law, Mhd, Point, ShallowWater, State, Stencil, System,
};
pub use crate::schemes::{Flux, Integrator, Limiter, Reconstruction, Scheme};
pub use crate::{
    BackendKind, Boundary, Callback, Cell, Coordinates, Error, Flow, Mesh, Method, Options, Precision, Problem,
    Simulation, Until,
};
