//! Data in case files, through the set-up and the steps.

use patchflux::prelude::*;
use patchflux::run::{Destination, run};
use tempfile::tempdir;

use crate::{assert_field, assert_refused, doubles, esri, load_with, plane, table};

const BAY: &str = r#"[equations]
name = "shallow-water"
gravity = 9.81
[domain]
lower = [0, 0]
upper = [4, 3]
cells = [16, 9]
[boundary]
all = "wall"
[coefficients]
depth = { file = "my data/depth.asc", scale = -0.1 }
bed = "depth + x/8"
[initial]
eta = 1
u = { file = "my data/u.xyz" }
v = "depth/100"
[time]
end = 0.05
"#;

const RIVER: &str = r#"[equations]
name = "conservation-law"
variables = ["c"]
flux.x = ["c"]
speed.x = 1
[define]
inflow = { file = "my data/inflow.txt" }
[domain]
lower = [0]
upper = [1]
cells = [20]
[boundary]
all = "outflow"
x_lower = { value = { c = { file = "my data/inflow.txt", scale = 2 } } }
[initial]
c = "2*inflow"
[time]
end = 0.5
"#;

fn bay(overrides: &[&str]) -> Result<patchflux::case::Case, Error> {
    let (depth, u) = (esri([-1.0; 2], 0.5, [12, 10], plane), table(&[0.0, 1.0, 4.0], &[0.0, 3.0], |x, _| x / 16.0));
    load_with(tempdir().unwrap().path(), BAY, &[("depth.asc", depth.as_bytes()), ("u.xyz", u.as_bytes())], overrides)
}

fn river(overrides: &[&str]) -> Result<patchflux::case::Case, Error> {
    load_with(tempdir().unwrap().path(), RIVER, &[("inflow.txt", b"t c\n0 1\n0.25 2\n1 2\n")], overrides)
}

fn field(simulation: &mut Simulation, name: &str) -> Vec<f64> {
    simulation.field(name).unwrap().into_f64()
}

/// The backends that can run here.
fn backends() -> impl Iterator<Item = BackendKind> {
    BackendKind::ALL.into_iter().map(|(_, backend)| backend).filter(|backend| backend.devices().is_ok())
}

#[test]
fn fields_reach_coefficients_and_the_initial_state_on_every_backend() -> Result<(), Error> {
    let settings = backends().map(|backend| (backend, Precision::F32, "domain.patch=[5,4]", 2e-6));
    for (backend, precision, patch, tolerance) in
        settings.chain([(BackendKind::Reference, Precision::F64, "domain.patch=[16,9]", 1e-14)])
    {
        let mut simulation = bay(&[patch])?.problem.on(backend).precision(precision).build()?;
        let mesh = simulation.mesh().clone();
        assert_field(&mesh, &field(&mut simulation, "bed"), |x, y| x / 8.0 - 0.1 * plane(x, y), tolerance);
        assert_field(&mesh, &field(&mut simulation, "u"), |x, _| x / 16.0, tolerance);
        assert_field(&mesh, &field(&mut simulation, "v"), |x, y| -0.001 * plane(x, y), tolerance);
        simulation.step()?;
        simulation.set_field("bed", &[-1.0; 144])?;
        simulation.step()?;
    }
    Ok(())
}

#[test]
fn a_coefficient_reads_data_at_other_cells_as_it_would_a_stored_one() -> Result<(), Error> {
    for patch in ["domain.patch=[16,9]", "domain.patch=[3,2]"] {
        let case = bay(&[patch, "boundary.y=periodic", "coefficients.bed='depth[-3,1]'"])?;
        let mut simulation = case.problem.on(BackendKind::Reference).build()?;
        let expected = |x: f64, y: f64| -0.1 * plane((x - 0.75).abs(), (y + 1.0 / 3.0) % 3.0);
        assert_field(&simulation.mesh().clone(), &field(&mut simulation, "bed"), expected, 1e-14);
    }
    Ok(())
}

#[test]
fn check_and_converge_take_data_to_other_meshes() -> Result<(), Error> {
    let options = Options { backend: BackendKind::Reference, ..Options::default() };
    let lake = bay(&["initial.u=0", "initial.v=0", "exact.h='1 - bed'"])?;
    let study = lake.converge(&[8, 16], &options)?;
    assert!(study.variables[0].errors.iter().all(|error| error.max < 1e-13));
    assert!(bay(&["domain.cells=[256,128]", "time.end=0.001"])?.check(&options)?.trial_cells[0] < 256);
    assert_refused(bay(&["domain.upper=[4,3.25]"])?.check(&options), &["case.toml:15:5", "u.xyz spans", "y = 0 to 3,"]);
    assert_refused(
        bay(&["exact={manufactured=true, h=1}"])?.check(&options),
        &["no solution can be manufactured with it"],
    );
    // The boundary's states are tried at later times too, and only the series knows them.
    let fast = river(&["equations.flux.x=['c*c/2']", "equations.speed.x=3.9", "time={end=1e6}"])?;
    assert_refused(fast.check(&options), &["the speed along x is too small", "eigenvalue 4"]);
    river(&["equations.flux.x=['c*c/2']", "equations.speed.x=4", "time={end=1e6, steps=2}"])?.check(&options).map(drop)
}

#[test]
fn a_mistake_about_data_names_its_place_in_the_case() {
    let build = |overrides: &[&str]| bay(overrides)?.problem.on(BackendKind::Reference).build();
    for (option, words) in [
        ("initial.u={file='none.npy'}", "none.npy: cannot read the data"),
        ("initial.u={file='my data'}", "not a regular file"),
        ("initial.u={file='my data/u.xyz', scael=2}", "did you mean `scale`"),
        ("initial.u={fiel='my data/u.xyz'}", "did you mean `file`"),
        ("initial.u={file=[]}", "must be a path in quotes"),
        ("initial.u={file='my data/u.xyz', scale='x'}", "can use only parameters"),
        ("exact.u={file='my data/u.xyz'}", "put the data in [coefficients]"),
        ("coefficients.bed='sqrt(depth)'", "`bed` is NaN in cell [0, 0]"),
        ("initial={h={file='my data/u.xyz', scale=-1}}", "`h` is -0.0078125 in cell [0, 0]"),
    ] {
        assert_refused(build(&[option]), &["--set", words]);
    }
    assert_refused(
        build(&["boundary.all={value={h={file='my data/u.xyz'}}}"]),
        &["u.xyz:1: the number of values in a row is 3"],
    );
    assert_refused(river(&["coefficients.k=inflow", "initial.c=k"]), &["a series is not available, as a coefficient"]);
}

#[test]
fn several_files_make_one_field_and_their_hashes_are_recorded() -> Result<(), Error> {
    let folder = tempdir().unwrap();
    let load = |height: f64, option: &str| {
        let (fine, coarse) = (esri([1.0; 2], 0.25, [4, 4], |_, _| height), doubles("1, 2", &[-3.0; 2]));
        let files = [("depth.asc", fine.as_bytes()), ("u.xyz", &coarse[..])];
        load_with(folder.path(), BAY, &files, &[option, "initial.u=0"])
    };
    let (as_paths, as_tables) = (
        "coefficients.depth={file=['my data/u.xyz', 'my data/depth.asc']}",
        "coefficients.depth=[{file='my data/depth.asc', scale=-1}, {file='my data/u.xyz'}]",
    );
    let cases = [load(-1.0, as_paths)?, load(1.0, as_tables)?];
    for case in &cases {
        let mut simulation = case.problem.clone().on(BackendKind::Reference).build()?;
        let expected = |x: f64, y: f64| if x.floor() == 1.0 && y.floor() == 1.0 { -1.0 } else { -3.0 };
        assert_field(&case.problem.mesh, &field(&mut simulation, "depth"), expected, 0.0);
    }
    let [first, second] = cases.map(|case| case.resolved["data"].clone());
    assert_eq!(first["my data/u.xyz"].as_str().map(str::len), Some(64));
    assert_eq!(first["my data/u.xyz"], second["my data/u.xyz"]);
    assert_ne!(first["my data/depth.asc"], second["my data/depth.asc"]);
    Ok(())
}

#[test]
fn a_large_file_is_dropped_while_stepping_and_must_not_change() -> Result<(), Error> {
    let (folder, values) = (tempdir().unwrap(), vec![0.5; 1 << 21]);
    let option = ["initial.c={file='my data/c.npy'}"];
    let files = [("inflow.txt", &b"0 1\n1 1"[..]), ("c.npy", &doubles("2097152,", &values))];
    let builder = load_with(folder.path(), RIVER, &files, &option)?.problem.on(BackendKind::Reference);
    builder.build()?.step()?;
    let mut again = builder.build()?;
    assert_eq!(field(&mut again, "c"), [0.5; 20]);
    again.step()?;
    std::fs::write(folder.path().join("my data/c.npy"), doubles("1,", &[1.0])).unwrap();
    assert_refused(builder.build(), &["c.npy: the file has changed"]);
    Ok(())
}

#[test]
fn a_series_drives_a_run_as_its_formula_does() -> Result<(), Error> {
    let reference = ["euler", "vl2", "muscl-hancock", "ssprk3", "rk4"]
        .map(|integrator| (BackendKind::Reference, Precision::F64, integrator, 1e-13));
    let others = backends().map(|backend| (backend, Precision::F32, "vl2", 1e-4));
    for (backend, precision, integrator, tolerance) in reference.into_iter().chain(others) {
        // The fixed steps end on the series' kink, and many share a sweep.
        let is_fixed = ["euler", "muscl-hancock"].contains(&integrator);
        let (step, integrator) =
            (if is_fixed { "time.dt=0.0125" } else { "time.cfl=0.5" }, format!("scheme.integrator={integrator}"));
        let run = |more: &[&str]| {
            let case = river(&[&[step, &integrator, "equations.source=['inflow*x']"], more].concat())?;
            let mut simulation = case.problem.on(backend).precision(precision).build()?;
            simulation.advance_to(Until::time(0.5))?;
            Ok::<_, Error>((simulation.steps(), field(&mut simulation, "c")))
        };
        let (steps, read) = run(&[])?;
        let (same, written) = run(&["define.inflow='min(1 + 4*t, 2)'", "boundary.x_lower={value={c='2*inflow'}}"])?;
        assert!(steps.abs_diff(same) <= u64::from(backend.has_devices()) && read[0] > 3.9, "{steps} {same} {read:?}");
        assert!(read.iter().zip(written).all(|(a, b)| (a - b).abs() < tolerance), "{backend:?} {integrator}");
    }
    Ok(())
}

#[test]
fn a_run_beyond_its_series_warns() -> Result<(), Error> {
    let options = Options { backend: BackendKind::Reference, ..Options::default() };
    for (end, count) in [("time.end=1", 0), ("time.end=1.5", 1), ("time={steps=60, dt=0.025}", 1)] {
        let (case, folder) = (river(&[end, "output.formats=[]"])?, tempdir().unwrap());
        let summary = case.run(&options, &Destination::Folder(folder.path().into()))?;
        assert_eq!((summary.warnings.len(), &case.check(&options)?.warnings), (count, &summary.warnings));
        assert!(summary.warnings.iter().all(|own| own.contains("inflow.txt spans t = 0 to 1, but the run 0 to 1.5")));
    }
    Ok(())
}

#[test]
fn a_run_is_resumed_with_the_same_data_only() -> Result<(), Error> {
    let options = Options { backend: BackendKind::Reference, ..Options::default() };
    for is_from_rust in [false, true] {
        let folder = tempdir().unwrap();
        let resume = |inflow: &str, steps: &str| {
            let overrides = [steps, "output={formats=[], checkpoint=2}"];
            let case = load_with(folder.path(), RIVER, &[("inflow.txt", inflow.as_bytes())], &overrides)?;
            let out = Destination::Resume(folder.path().join("out"));
            if is_from_rust { run(&case.problem, &case.plan, &options, &out) } else { case.run(&options, &out) }
        };
        resume("0 1\n1 2", "time={steps=2}")?;
        assert_refused(resume("0 1\n1 3", "time={steps=4}"), &["the data of `", "inflow", "has changed"]);
        assert_eq!(resume("0 1\n1 2", "time={steps=4}")?.steps, 4);
    }
    Ok(())
}

#[test]
fn each_step_of_a_sweep_has_its_own_value_of_a_series() -> Result<(), Error> {
    let sum = Stencil::new(["u"], |cell, [u]| [u + cell.series("rain")]);
    let problem = Problem::from_stencil(Mesh::new(&[0.0; 2], &[1.0; 2], &[32; 2])?, sum, |_| Expr::from(0.0))
        .series("rain", Series::parse("rain", b"2 0\n12 10")?);
    let schedule =
        patchflux::Schedule { sweep: Some(patchflux::Sweep { stages: 8, tile: [32, 4, 1] }), ..Default::default() };
    for backend in backends() {
        let mut simulation = problem.clone().on(backend).precision(Precision::F32).schedule(schedule).build()?;
        simulation.advance_to(Until::steps(16))?;
        assert_eq!(field(&mut simulation, "u"), [55.0 + 30.0; 1024], "{backend:?}");
    }
    Ok(())
}
