//! The case files that come with the program.

/// A bundled case file, which runs by its name.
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
pub const EXAMPLES: &[Example] = examples! {
    "sod": "1D Euler: Sod's shock tube",
    "riemann2d": "2D Euler: four shocks meet and drive a jet",
    "kelvin-helmholtz": "2D Euler: a shear layer rolls up",
    "blast3d": "3D Euler: a blast wave in a closed box",
    "burgers": "1D conservation law from formulas: a sine wave steepens into a shock",
    "heat": "2D stencil: two modes of the heat equation decay",
    "wave": "2D stencil: a pulse is focused by a lens",
};
