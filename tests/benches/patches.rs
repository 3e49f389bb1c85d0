//! Grids that are cut into small patches, each beside the same grid in one piece:
//! `cargo bench -p patchflux-tests --bench patches [-- WORD]`.

use patchflux::Error;
use patchflux_tests::timing::{Setting, best_rates, load};

const HYDRO_2D: &str = "peers/cases/hydro2d.toml";
const HYDRO_3D: &str = "peers/cases/hydro3d.toml";
const SHORE: &str = "benches/solvers/shore.toml";

const ROWS: [(&str, Setting); 6] = [
    ("euler 128³, vl2", (HYDRO_3D, "")),
    ("euler 128³, default scheme", (HYDRO_3D, "scheme={}")),
    ("euler 512², default scheme", (HYDRO_2D, "scheme={} domain.cells=[512,512]")),
    ("euler 288², default scheme", (HYDRO_2D, "scheme={} domain.cells=[288,288]")),
    ("shore 512², default scheme", (SHORE, "domain.cells=[512,512]")),
    ("shore 288², default scheme", (SHORE, "domain.cells=[288,288]")),
];

fn main() -> Result<(), Error> {
    let word = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("million cell updates a second  one patch  patches of 32  patches of 16");
    for (name, (path, settings)) in ROWS.into_iter().filter(|(name, _)| name.contains(&word)) {
        let whole = load((path, settings))?;
        let cut = |cells: usize| {
            let patch = vec![cells.to_string(); whole.mesh.dimensions()].join(",");
            load((path, &format!("{settings} domain.patch=[{patch}]")))
        };
        let (steps, rounds) = if whole.mesh.dimensions() == 2 { (2, 100) } else { (1, 24) };
        let [one, large, small] = best_rates([(&whole, steps), (&cut(32)?, steps), (&cut(16)?, steps)], rounds)?;
        println!("{name:30} {one:9.1} {large:8.1} {:5.2} {small:8.1} {:5.2}", large / one, small / one);
    }
    Ok(())
}
