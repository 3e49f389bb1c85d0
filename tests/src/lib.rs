//! What patchflux's differential and accuracy tests share.

pub mod fields;
pub mod harness;
pub mod hosts;
pub mod lowered;
pub mod plain;
pub mod random;
pub mod recipe;
pub mod riemann;
pub mod setting;
pub mod timing;
pub mod verdict;

#[cfg(all(doctest, has_cxx))]
#[doc = include_str!("../../docs/dsl.md")]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;
