//! Refined meshes.

use std::process::Command;

use serde_json::Value;

use crate::{Desk, assert_mentions, finish, reply};

/// Dense gas drifts through a periodic box of an odd size, under a box of three levels that moves on its own.
pub const DRIFT: &str = r#"
equations = { name = "euler", gamma = 1.4, tracers = ["c", "dye"] }
domain = { lower = [0, 0], upper = [1, 1], cells = [25, 24], patch = [8, 8] }
boundary.all = "periodic"
initial = { rho = "if((x - 0.5)^2 + (y - 0.5)^2 < 0.04, 7, 0.1)", u = 1, v = 0.5, p = 1, c = 1, dye = "if(x < 0.5, 1, 0)" }
refine = { levels = 3, where = "abs(x - 0.5 - 0.49*sin(12*t)) < 0.03 and abs(y - 0.5 - 2*t) < 0.05" }
gauge = [{ name = "middle", at = [0.52, 0.55] }, { name = "corner", at = [0.01, 0.99] }]
time.end = 0.2
output = { every = 0.1, formats = ["npy", "csv", "vtk"], maximum = ["rho"], checkpoint = 1000, totals = 5 }
"#;

/// A lake with an island and a beach, under a box that sweeps across it.
pub const LAKE: &str = r#"
equations = { name = "shallow-water", gravity = 9.81, manning = 0.02 }
domain = { lower = [0, 0], upper = [1, 1], cells = [33, 30], patch = [8, 8] }
boundary.all = "wall"
coefficients.bed = "-0.5 + exp(-((x - 0.5)^2 + (y - 0.5)^2)/0.04) + 0.05*sin(13*x)*cos(11*y) + 0.6*x^4"
initial.eta = 0
refine = { levels = 2, where = "abs(x - t) < 0.05 and abs(y - 0.5) < 0.2" }
time.end = 1
output = { formats = ["npy"], variables = ["h", "hu", "hv", "eta"] }
"#;

const WAVE: &str = r#"
equations = { name = "euler", gamma = 1.4 }
domain = { lower = [0, 0], upper = [1, 1], cells = [64, 64], patch = [16, 16] }
boundary.all = "periodic"
initial = { rho = "1 + 0.2*sin(2*pi*(x + y))", u = 1, v = 0.5, p = 1 }
exact.rho = "1 + 0.2*sin(2*pi*(x + y - 1.5*t))"
refine = { levels = 1, region = [{ lower = [0.25, 0.25], upper = [0.75, 0.5] }] }
time.end = 0.4
output.formats = ["npy"]
"#;

fn run(desk: &Desk, settings: &[&str]) -> Value {
    let mut command = desk.command("run case.toml --json --out out --force");
    reply(&finish(command.args(settings.iter().flat_map(|setting| ["--set", setting])), 0))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).fold(0.0, |a, b| if b > a || b.is_nan() { b } else { a })
}

fn largest_drift(summary: &Value) -> f64 {
    largest(summary["drift"].as_object().unwrap().values().map(number))
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn totals_and_tracers_hold_under_moving_levels_unless_refluxing_is_off() {
    let desk = Desk::with(DRIFT);
    for setting in ["refine.subcycle=true", "refine.subcycle=false", "scheme.integrator=ssprk3", "time.dt=0.002"] {
        let summary = run(&desk, &[setting]);
        assert!(summary["levels"][3]["cells"].as_u64() > Some(0) && largest_drift(&summary) < 1e-13, "{summary}");
        assert!(largest(desk.array("out/final/c.npy").iter().map(|c| c - 1.0)) < 1e-13, "{setting}");
        assert!(largest(desk.array("out/final/p.npy").iter().map(|p| p - 1.0)) < 1e-2, "{setting}");
        assert!(largest(desk.array("out/final/dye.npy").iter().map(|dye| dye - 0.5)) < 0.5 + 1e-13, "{setting}");
    }
    assert!(largest_drift(&run(&desk, &["refine.reflux=false"])) > 1e-4);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_smooth_wave_keeps_second_order_through_a_level_boundary() {
    let desk = Desk::with(WAVE);
    for integrator in ["scheme.integrator=muscl-hancock", "scheme.integrator=vl2"] {
        let errors = ["domain.cells=[64,64]", "domain.cells=[128,128]"]
            .map(|cells| number(&run(&desk, &[integrator, cells])["errors"]["rho"]["l1"]));
        let uniform = number(&run(&desk, &[integrator, "refine.levels=0"])["errors"]["rho"]["l1"]);
        assert!((errors[0] / errors[1]).log2() > 1.9 && errors[0] < 1.2 * uniform, "{errors:?}, {uniform}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_lake_stays_still_and_water_that_resampling_adds_is_reported() {
    let desk = Desk::with(LAKE);
    for surface in ["initial.eta=0", "initial.eta=0.2*exp(-((x - 0.1)^2 + (y - 0.2)^2)/0.01)"] {
        let summary = run(&desk, &[surface]);
        let ([start, end], added) =
            ([0, 1].map(|n| number(&summary["totals"]["h"][n])), number(&summary["regridding"]["h"]));
        assert!(added != 0.0 && added.abs() < 2e-3 * start && (end - start - added).abs() < 1e-13 * start, "{summary}");
        let totals = desk.table("out/totals.csv");
        assert!(totals["h_regridding"].last() == Some(&added) && largest(totals["h_boundary"].clone()) < 1e-13);
        if surface.ends_with("=0") {
            let [h, hu, hv, eta] = ["h", "hu", "hv", "eta"].map(|name| desk.array(&format!("out/final/{name}.npy")));
            assert!(h.contains(&0.0) && largest(hu.into_iter().chain(hv)) < 1e-13);
            assert!(largest(eta.iter().zip(&h).filter(|(_, h)| **h > 0.0).map(|(eta, _)| *eta)) < 1e-13);
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn patches_that_come_and_go_flood_no_dry_land() {
    let desk = Desk::with(LAKE);
    for maximum in ["['h', 'eta']", "'h'"] {
        let output = format!("output={{ variables = ['bed', 'h'], maximum = {maximum}, arrival.wet = 'h > 1e-6' }}");
        run(&desk, &[&output, "refine.where=abs(x - 0.5 - 0.4*sin(9*t)) < 0.05", "time.end=0.7"]);
        let [bed, h, deepest, arrival] =
            ["bed", "h", "h_max", "wet_arrival"].map(|name| desk.array(&format!("out/final/{name}.npy")));
        assert!(largest(h.iter().zip(&deepest).map(|(now, deepest)| now - deepest)) < 1e-12);
        // The finest cells of a row through the island.
        let row = (60 * 132 + 40..60 * 132 + 92).filter(|&cell| bed[cell] != bed[cell ^ 1]);
        assert!(
            row.clone().any(|cell| h[cell] == 0.0)
                && row.clone().all(|cell| arrival[cell].is_nan() == (h[cell] == 0.0))
        );
    }
}

#[test]
fn a_channel_that_only_finer_levels_see_stays_still() {
    let desk = Desk::with(
        r#"
        equations = { name = "shallow-water", gravity = 9.81 }
        domain = { lower = [0, 0], upper = [32, 16], cells = [32, 16], patch = [8, 8] }
        boundary.all = "wall"
        coefficients.bed = "-1 + 0.1*x - 2*exp(-((y - 8)/0.5)^2)"
        initial.eta = 0
        refine = { levels = 2, region = [{ lower = [8, 0], upper = [20, 16] }] }
        time.end = 5
        output = { formats = ["npy"], variables = ["h", "hu", "hv"] }
        "#,
    );
    let inlet = "coefficients.bed=if(x < 12 or abs(y - 8) < 0.4, -1, 1)";
    let (late, moving) = (
        "refine.region=[{ lower = [8, 0], upper = [24, 16], start = 1 }]",
        "refine={ levels = 2, where = 'abs(x - 4*t) < 2' }",
    );
    for settings in [&[][..], &[inlet], &[inlet, late], &[moving], &[inlet, moving]] {
        run(&desk, settings);
        let [h, hu, hv] = ["h", "hu", "hv"].map(|name| desk.array(&format!("out/final/{name}.npy")));
        assert!(h[32 * 128 + 76] > 0.5 && largest(hu.into_iter().chain(hv)) < 1e-12, "{settings:?}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_flood_keeps_its_water_as_it_crosses_the_edges_of_levels() {
    let desk = Desk::with(&LAKE.replace("coefficients.bed", "define.unused"));
    let flood = ["initial={ h = 'if(x < 0.3 and y < 0.4, 1, 0)' }", "refine.where=abs(x - 0.55) + abs(y - 0.5) < 0.1"];
    let summary = run(&desk, &flood);
    assert!(number(&summary["drift"]["h"]).abs() < 1e-13, "{summary}");
    assert!(desk.array("out/final/h.npy").iter().all(|&h| h >= 0.0));
}

#[test]
fn other_systems_and_coordinates_keep_their_totals() {
    let cases = [
        // Written as a non-conservative product, and as a law of the user's with diffusion.
        ("name = 'acoustics'", "periodic", "cartesian", "p = 'exp(-50*(x - 0.4)^2)'", "p"),
        (
            "name = 'conservation-law', variables = ['q'], flux.x = 'q^2/2', speed.x = 'abs(q)', viscous_flux.x = '0.01*dx(q)'",
            "periodic",
            "cartesian",
            "q = '1 + sin(2*pi*x)'",
            "q",
        ),
        ("name = 'euler', gamma = 1.4", "wall", "spherical", "rho = 1, p = 'if(x < 0.3, 10, 0.1)'", "energy"),
    ];
    for (equations, boundary, coordinates, initial, total) in cases {
        let medium = if total == "p" { "coefficients = { density = 2, sound_speed = 3 }" } else { "" };
        let desk = Desk::with(&format!(
            "equations = {{ {equations} }}
            domain = {{ lower = [0], upper = [1], cells = [21], patch = [8], coordinates = '{coordinates}' }}
            boundary.all = '{boundary}'
            initial = {{ {initial} }}
            refine = {{ levels = 2, where = 'abs(x - 0.1 - 2*t) < 0.02' }}
            time.end = 0.2
            output.formats = []
            {medium}"
        ));
        let summary = desk.run("--out out", 0);
        assert!(summary["patches"].as_u64() > Some(4) && number(&summary["drift"][total]).abs() < 1e-13, "{summary}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn threads_and_restarts_change_no_bit() {
    let desk = Desk::with(DRIFT);
    let run = |options: &str| reply(&finish(&mut desk.command(&format!("run case.toml --json {options}")), 0));
    let whole = run("--out whole --threads 1");
    run("--out out --threads 3 --set time.end=0.1");
    assert_eq!(run("--out out --threads 2 --resume")["levels"], whole["levels"]);
    desk.assert_same_results("whole", "out");
    assert_mentions(&desk.run("--out out --resume --set domain.patch=[4,4]", 2), "domain.patch");
}

/// A ramp that a wind carries, with a fixed region round one of two gauges.
const RAMP: &str = r#"
equations = { name = "conservation-law", variables = ["q"], flux.x = "q", speed.x = 1 }
domain = { lower = [0], upper = [1], cells = [32], patch = [8] }
boundary.all = { value = { q = "sin(9*(x - t))" } }
initial.q = "sin(9*x)"
refine = { levels = 3, region = [{ lower = [0], upper = [0.3] }] }
gauge = [{ name = "1", at = [0.2] }, { name = "2", at = [0.8] }]
time.end = 0.25
output = { formats = ["npy", "png"], checkpoint = 100 }
"#;

#[test]
fn gauges_read_the_finest_level() {
    let desk = Desk::with(RAMP);
    desk.run("--out out", 0);
    let table = desk.table("out/gauges.csv");
    let error = |gauge: usize, x: f64| {
        largest((gauge..table["t"].len()).step_by(2).map(|row| table["q"][row] - (9.0 * (x - table["t"][row])).sin()))
    };
    // The base grid cannot even interpolate a sine to better than (9 dx)² / 8 = 1e-2.
    assert!(error(0, 0.2) < 1e-3 && error(1, 0.8) > 3e-3, "{}, {}", error(0, 0.2), error(1, 0.8));
}

#[test]
fn a_stored_refined_checkpoint_goes_on() {
    let desk = Desk::with(RAMP);
    std::fs::create_dir(desk.path("out")).unwrap();
    std::fs::write(desk.path("out/checkpoint.bin"), include_bytes!("stored/refined-1.bin")).unwrap();
    // These are the figures that the release which wrote it gives, at its 40 steps.
    let opened = desk.run("--out out --resume --set time.steps=40", 0);
    let figures = [&opened["totals"]["q"][1], &opened["rms"]["q"]].map(|figure| figure.as_f64().unwrap());
    assert!(largest([figures[0] - 0.09516571906044745, figures[1] - 0.6946855091240689].into_iter()) < 1e-15);
    // On the finest level, that release ends 1e-3 from the exact wave.
    desk.run("--out out --resume", 0);
    let finest = (0..64).map(|cell| (f64::from(cell) + 0.5) / 256.0).zip(desk.array("out/final/q.npy"));
    assert!(largest(finest.map(|(x, q)| q - (9.0 * (x - 0.25)).sin())) < 1.2e-3);
}

#[test]
#[cfg(unix)]
fn a_full_disk_leaves_the_patches_of_an_earlier_run_whole() {
    let desk = Desk::with(WAVE);
    let options = "--out out --set domain.patch=[64,64] --set time.end=0.001 --set output.formats=vtk";
    desk.run(options, 0);
    let patch = || std::fs::read(desk.path("out/vtk/frame_00000.patches/0-0.vti")).unwrap();
    let (whole, script) = (patch(), format!(r#"ulimit -f 30 && exec "$0" run case.toml --resume {options}"#));
    finish(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_patchflux")]).current_dir(desk.path("")), 1);
    assert!(patch() == whole);
}

#[test]
fn a_mesh_that_outgrows_its_memory_stops_with_a_checkpoint() {
    let desk = Desk::with(
        &RAMP.replace("levels = 3, region = [{ lower = [0], upper = [0.3] }]", "levels = 3, where = 'x < 4*t'"),
    );
    desk.run("--out whole", 0);
    let stopped = desk.run("--out out --set refine.memory=2e-5", 5);
    assert!(stopped["steps"].as_u64() > Some(0) && stopped["warnings"].to_string().contains("outgrown"), "{stopped}");
    desk.run("--out out --resume", 0);
    assert_eq!(desk.array("whole/final/q.npy"), desk.array("out/final/q.npy"));
    assert_mentions(&desk.run("--out none --set refine.memory=1e-9", 2), "outgrown");
}

#[test]
fn what_cannot_be_refined_is_refused_before_the_first_step() {
    let desk = Desk::with(RAMP);
    for (setting, words) in [
        ("scheme.reconstruction=weno5", "`weno5` has point values"),
        ("refine={levels=1}", "give `where`, or a region"),
        ("refine.levels=40", "levels"),
        ("refine.where=q", "condition"),
        ("refine.region=[{lower=[2],upper=[3]}]", "misses the domain"),
        ("refine.region=[{lower=[0],upper=[1],level=4}]", "from 1 to `levels`"),
        ("refine.region=[{lower=[0],upper=[1],start=2,end=1}]", "cannot end"),
    ] {
        assert_mentions(&desk.run(&format!("--out out --set {setting}"), 2), words);
    }
    assert_mentions(&Desk::with(crate::CLOCK).run("--set refine={levels=1,where='x>1'}", 2), "a stencil");
    assert!(!desk.path("out").exists());
}

#[test]
#[ignore = "needs python3 with numpy and vtk"]
fn vtk_reads_the_levels_back() {
    for dimensions in 1..=3 {
        let axes = &["x", "y", "z"][..dimensions];
        let per_axis = |key: &str| axes.iter().map(|axis| format!("{key}.{axis} = 0")).collect::<Vec<_>>().join(", ");
        let desk = Desk::with(&format!(
            r#"
            equations = {{ name = "conservation-law", variables = ["u"], {}, {} }}
            domain = {{ lower = {:?}, upper = {:?}, cells = {:?}, patch = {:?} }}
            boundary.all = "outflow"
            initial.u = "{}"
            refine = {{ levels = 2, where = "x > 0.9" }}
            time = {{ steps = 0, dt = 1 }}
            output.formats = ["vtk", "npy", "csv", "png"]
            "#,
            per_axis("flux"),
            per_axis("speed"),
            &[0.125, -2.0, 5.0][..dimensions],
            &[1.0, 2.0, 6.0][..dimensions],
            &[11, 3, 2][..dimensions],
            vec![4; dimensions],
            ["x", "10*y", "100*z"][..dimensions].join(" + "),
        ));
        desk.run("--out out", 0);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command_line/read_levels.py");
        finish(Command::new("python3").arg(script).arg(desk.path("out")), 0);
    }
}
