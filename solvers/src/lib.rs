//! Solve PDEs on grids with generated, vectorised code.

pub mod run;
