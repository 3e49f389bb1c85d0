//! Equations. To add one, implement [`Law`] in a file of its own, as `euler.rs` does.

mod components;
mod euler;
mod law;
mod stencil;
mod system;

pub use components::Components;
pub use euler::Euler;
pub use law::{Law, Point, Typed};
pub use stencil::{Stencil, Update};
pub use system::{Requirement, State, System};
