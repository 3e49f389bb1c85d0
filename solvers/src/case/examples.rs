//! The case files that come with the program.

/// A bundled case file, which runs by its name.
///
/// ```
/// use patchflux::case::{Catalogue, EXAMPLES};
///
/// let sod = EXAMPLES.iter().find(|example| example.summary.contains("Sod")).unwrap();
/// assert_eq!(Catalogue::default().parse(sod.name, sod.text, &[])?.problem.evolved_names(), ["rho", "mx", "energy"]);
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Example {
    /// What [`load`](super::load) takes.
    pub name: &'static str,
    /// What it shows, in a line.
    pub summary: &'static str,
    /// The whole file.
    pub text: &'static str,
}

macro_rules! examples {
    ($($name:literal: $summary:literal,)*) => {
        &[$(Example {
            name: $name,
            summary: $summary,
            text: include_str!(concat!("../../examples/cases/", $name, ".toml")),
        }),*]
    };
}

/// Every bundled example.
///
/// ```
/// assert!(patchflux::case::EXAMPLES.iter().any(|example| example.name == "dam-break"));
/// ```
pub const EXAMPLES: &[Example] = examples! {
    "sod": "1D Euler: Sod's shock tube",
    "riemann2d": "2D Euler: four shocks meet and drive a jet",
    "kelvin-helmholtz": "2D Euler: a shear layer rolls up",
    "blast3d": "3D Euler: a blast wave in a closed box",
    "double-mach": "2D Euler: a Mach 10 shock runs up a wedge",
    "rayleigh-taylor": "2D Euler with gravity and a tracer: heavy gas falls through light",
    "sedov": "1D Euler in spherical coordinates: a point explosion",
    "refined-blast": "2D Euler on a refined mesh: three levels of patches follow a shock",
    "brio-wu": "1D MHD: Brio and Wu's shock tube",
    "orszag-tang": "2D MHD: a vortex breaks into shocks and current sheets",
    "dam-break": "2D shallow water: a flood runs over dry ground and round three mounds",
    "tsunami": "2D shallow water on the globe: an earthquake's wave floods a coast and passes an island",
    "elastic-layers": "2D elasticity: a burst under a free surface meets a harder layer",
    "seismic-shot": "2D waves: a shot over layered rock, and its record",
    "cavity": "2D Maxwell: a pulse in a metal box is bent by a glass rod",
    "burgers": "1D conservation law from formulas: a sine wave steepens into a shock",
    "heat": "2D stencil: two modes of the heat equation decay",
    "wave": "2D stencil: a pulse is focused by a lens",
};
