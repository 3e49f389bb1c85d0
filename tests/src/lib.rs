//! Differential, accuracy and command-line tests of patchflux.

pub mod riemann;
