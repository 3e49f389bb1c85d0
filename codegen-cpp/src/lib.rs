//! patchflux's CPU backend: vectorised C++, run by rayon.
