//! Equations. To add one, implement [`Law`] or [`System`] in a file of its own, as `burgers.rs` does.

mod acoustics;
mod advection;
mod burgers;
mod components;
mod elasticity;
mod euler;
mod hlld;
mod impedance;
mod incoming;
mod law;
mod maxwell;
mod mhd;
mod shallow_water;
mod state;
mod stencil;
mod system;
mod tracers;
mod typed;
mod uplift;
mod wave;

pub use acoustics::Acoustics;
pub use advection::Advection;
pub use burgers::Burgers;
pub use components::Components;
pub use elasticity::Elasticity;
pub use euler::Euler;
pub use law::{Law, Point};
pub use maxwell::maxwell;
pub use mhd::Mhd;
pub use shallow_water::ShallowWater;
pub(crate) use shallow_water::{bed, film};
pub use state::{Advance, Change, Gradient, Requirement, State};
pub use stencil::{Stencil, Update};
pub use system::System;
pub use tracers::WithTracers;
pub use typed::Typed;
pub(crate) use uplift::UPLIFT;
pub(crate) use wave::Depth;
pub use wave::Wave;

use patchflux_dsl::Real;

/// For each of so many variables, the bit of the axis that it is the component of in one of `vectors`.
pub(crate) fn odd_axes(count: usize, vectors: &[Vec<usize>]) -> Vec<u8> {
    let axis = |variable| vectors.iter().find_map(|vector| vector.iter().take(3).position(|&own| own == variable));
    (0..count).map(|variable| axis(variable).map_or(0, |axis| 1 << axis)).collect()
}

fn dot<R: Real>(a: &[R], b: &[R]) -> R {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}
