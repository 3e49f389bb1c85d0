//! What patchflux's differential and accuracy tests share.

pub mod fields;
pub mod harness;
pub mod plain;
pub mod random;
pub mod recipe;
pub mod riemann;
pub mod timing;
