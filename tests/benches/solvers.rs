//! The library's solvers, each beside its yardstick: `cargo bench -p patchflux-tests --bench solvers [-- WORD]`.

use patchflux::Error;
use patchflux_tests::timing::{Setting, best_rates, load};

const HYDRO_2D: Setting = ("peers/cases/hydro2d.toml", "");
const HYDRO_3D: Setting = ("peers/cases/hydro3d.toml", "");
const MHD: &str = "benches/solvers/mhd3d.toml";
const SHORE: &str = "benches/solvers/shore.toml";

const ROWS: [(&str, Setting, Setting); 9] = [
    ("mhd 3D, default scheme", (MHD, ""), HYDRO_3D),
    ("mhd 3D, vl2", (MHD, "scheme.integrator=vl2"), HYDRO_3D),
    ("weno5 3D", (HYDRO_3D.0, "scheme={reconstruction='weno5'}"), HYDRO_3D),
    ("shore 2D, default scheme", (SHORE, ""), HYDRO_2D),
    ("shore 2D, vl2", (SHORE, "scheme.integrator=vl2"), HYDRO_2D),
    ("euler 2D, default scheme", (HYDRO_2D.0, "scheme={}"), HYDRO_2D),
    ("euler 3D, default scheme", (HYDRO_3D.0, "scheme={}"), HYDRO_3D),
    ("fall-back 2D, on and off", (HYDRO_2D.0, "scheme={}"), (HYDRO_2D.0, "scheme={fallback=false}")),
    ("fall-back 3D, on and off", (HYDRO_3D.0, "scheme={}"), (HYDRO_3D.0, "scheme={fallback=false}")),
];

fn main() -> Result<(), Error> {
    let word = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("million cell updates a second    rate  yardstick  ratio");
    for (name, solver, yardstick) in ROWS.into_iter().filter(|(name, ..)| name.contains(&word)) {
        let [solver, yardstick] = [load(solver)?, load(yardstick)?];
        let steps = if solver.mesh.dimensions() == 2 { 4 } else { 1 };
        let [rate, standard] = best_rates([(&solver, steps), (&yardstick, steps)], 16)?;
        println!("{name:30} {rate:6.1} {standard:10.1} {:6.2}", rate / standard);
    }
    Ok(())
}
