//! Solve PDEs on grids with generated, vectorised code.
