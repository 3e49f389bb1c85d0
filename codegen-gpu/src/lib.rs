//! patchflux's OpenCL and wgpu backends. Their languages are always printed; each launcher is behind a feature.

#[cfg(feature = "opencl")]
pub mod opencl;
pub mod opencl_c;
#[cfg(feature = "wgpu")]
pub mod wgpu;
pub mod wgsl;
