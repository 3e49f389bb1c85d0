//! Refined runs beside uniform ones, and the cost of regridding: `cargo bench -p patchflux-tests --bench refinement`.

use patchflux::run::{Destination, Summary};
use patchflux::{Error, Options, case};

/// The summary of the example `refined-blast` on one thread, and its density on the finest grid.
fn blast(settings: &[String]) -> Result<(Summary, Vec<f64>), Error> {
    let case = case::load("refined-blast".as_ref(), &[&["output={ formats = ['npy'] }".into()], settings].concat())?;
    let folder = tempfile::tempdir().expect("there is room for the results");
    let options = Options { threads: Some(1), ..Options::default() };
    let summary = case.run(&options, &Destination::Folder(folder.path().into()))?;
    let (cells, mesh) = (case.problem.mesh.cells(), &case.problem.mesh);
    let finest: Vec<usize> = cells.iter().map(|cells| cells << summary.levels.len().saturating_sub(1)).collect();
    let density = patchflux::data::Raster::read(folder.path().join("final/rho.npy"))?;
    Ok((summary, density.sample(&patchflux::Mesh::new(mesh.lower(), mesh.upper(), &finest)?)?))
}

/// The mean distance of a square grid's values, each repeated as often as need be, from those of a finer one.
fn distance(coarse: &[f64], fine: &[f64]) -> f64 {
    let [few, many] = [coarse, fine].map(|values| values.len().isqrt());
    let over = |cell: usize| coarse[cell % many * few / many + few * (cell / many * few / many)];
    (0..fine.len()).map(|cell| (over(cell) - fine[cell]).abs()).sum::<f64>() / fine.len() as f64
}

fn main() -> Result<(), Error> {
    let cells = |cells: usize| format!("domain.cells=[{cells}, {cells}]");
    println!("base  levels  seconds  uniform  sooner  regridding  error over the base grid's");
    for (base, levels, width) in [(128, 3, 0.01), (100, 3, 0.03), (64, 4, 0.02)] {
        let run = |base, levels| {
            blast(&[cells(base), format!("refine.levels={levels}"), format!("parameters.width={width}")])
        };
        let [(refined, sharp), (uniform, fine), (_, blunt)] =
            [run(base, levels)?, run(base << levels, 0)?, run(base, 0)?];
        let (seconds, regridding) = (refined.step_seconds, refined.seconds.map_or(0.0, |own| own.regridding));
        println!(
            "{base:4} {levels:7} {seconds:8.2} {:8.2} {:7.2} {:10.1}% {:6.3}",
            uniform.step_seconds,
            uniform.step_seconds / seconds,
            100.0 * regridding / seconds,
            distance(&sharp, &fine) / distance(&blunt, &fine)
        );
    }

    // Stripes that move, so that every step lays the level out again and changes a share of it.
    println!("\n patches  microseconds of regridding for each");
    for base in [90, 280, 880] {
        let stripes = format!("refine={{ levels = 1, where = 'sin({base}*(x - 2*t)/10) > 0.3' }}");
        let settings =
            [cells(base), stripes, "domain.patch=[4, 4]".into(), "initial.p=1".into(), "time.steps=8".into()];
        let (summary, _) = blast(&settings)?;
        let each = summary.seconds.map_or(0.0, |own| own.regridding) / (summary.steps * summary.patches as u64) as f64;
        println!("{:8} {:6.2}", summary.patches, 1e6 * each);
    }
    Ok(())
}
