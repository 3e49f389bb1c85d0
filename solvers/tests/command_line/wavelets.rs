//! What `run` and `check` say of point sources and receivers that cannot work.

use serde_json::Value;

use super::{Desk, finish, reply, text};

const STRING: &str = r#"
equations.name = "wave"
domain = { lower = [0], upper = [4000], cells = [200] }
boundary.all = "absorbing"
coefficients.velocity = 1500
source = [{ at = [1000], wavelet = { ricker = 40 } }]
receivers = [{ from = [3000], to = [3000], count = 1 }]
time.end = 1.6
output.formats = []
"#;

const SURFACE: &str = r#"
equations.name = "wave"
domain = { lower = [0, 0], upper = [1000, 600], cells = [100, 60] }
boundary = { all = "absorbing", y_lower = "free" }
coefficients.velocity = 1500
source = [{ at = [500, 0], wavelet = { ricker = 10 } }]
receivers = [{ from = [300, 0], to = [700, 0], count = 5 }]
time.end = 0.01
output.formats = []
"#;

const FLUID: [&str; 4] =
    ["equations.name=acoustics", "coefficients={density=1000,sound_speed=1500}", "boundary.all=wall", "initial.p=0"];
const ROCK: [&str; 4] = [
    "equations.name=elasticity",
    "coefficients={density=2000,lambda=9e9,mu=4.5e9}",
    "boundary.all=wall",
    "initial.u=0",
];
const GLASS: [&str; 4] = [
    "equations={name='maxwell',order=2}",
    "coefficients={permittivity='if(x<500,4,1)/3000^2'}",
    "boundary.all=wall",
    "initial.ey=0",
];

/// The warnings of a `command`, which it must print before anything else.
#[track_caller]
fn said_by(command: &str, case: &str, settings: &[&str]) -> String {
    let desk = Desk::with(case);
    let mut command = desk.command(&format!("{command} case.toml --backend reference --json"));
    let output = finish(command.args(settings.iter().flat_map(|setting| ["--set", setting])), 0);
    let printed: Vec<&str> = text(&output.stderr).lines().map_while(|line| line.strip_prefix("warning: ")).collect();
    assert_eq!(reply(&output)["warnings"], Value::from(printed.clone()));
    printed.join("\n")
}

/// The warnings of both commands, which must agree.
#[track_caller]
fn said(case: &str, settings: &[&str]) -> String {
    let warnings = said_by("run", case, settings);
    assert_eq!(warnings, said_by("check", case, settings));
    warnings
}

#[test]
fn a_run_warns_of_a_wavelet_that_the_grid_cannot_carry() {
    assert!(said(STRING, &[]).contains("a wavelet's shortest waves span 0.9 cells"));
    assert_eq!(said(STRING, &["source=[{ at = [1000], wavelet = { ricker = 5 } }]"]), "");
}

#[test]
fn systems_and_staggered_grids_are_judged_by_their_slowest_wave() {
    // The slowest wave of each runs at 1500, and so spans 1500/(√5 × 20) cells over the frequency.
    for (equations, variable, needed) in [(FLUID, "p", "18"), (ROCK, "u", "18"), (GLASS, "ey", "12.")] {
        let with = |frequency: f64| {
            let source =
                format!("source=[{{ at = [1000, 10], variable = '{variable}', wavelet.ricker = {frequency} }}]");
            let grid =
                ["domain={ lower = [0, 0], upper = [2000, 40], cells = [100, 2] }", "receivers=[]", "time.end=1"];
            said(STRING, &[&equations[..], &grid, &[&source]].concat())
        };
        let words = format!("span 8.4 cells where the medium is slowest, and this order needs {needed}");
        assert!(with(4.0).contains(&words), "{}", with(4.0));
        assert_eq!(with(1.6), "");
    }
}

#[test]
fn a_wavelet_is_found_however_late_it_starts() {
    let late = |wavelet: &str| {
        said_by("check", STRING, &[&format!("source=[{{ at = [1000], wavelet = {wavelet} }}]"), "time.end=1e5"])
    };
    // The shortest waves span 1500/(√5 × 20 × 15) cells, which is 2.24.
    assert!(late("{ ricker = 15, delay = 77777.7 }").contains("span 2.2 cells"));
    assert!(late("'if(abs(t - 61234) < 1, sin(200*t), 0)'").contains("shortest waves"));
    assert_eq!(late("{ ricker = 5, delay = 77777.7 }") + &late("{ ricker = 15, delay = 2e5 }"), "");
}

#[test]
fn a_surface_that_cancels_a_source_or_silences_receivers_is_named() {
    let both = said(SURFACE, &[]);
    assert!(
        both.contains("the source at [500.0, 0.0] lies on or very near the side `y_lower`, where `u` is 0"),
        "{both}"
    );
    assert!(both.contains("5 of the 5 receivers of `shot` will record next to nothing"), "{both}");

    let cancels = |equations: &[&str], variable: &str, at: &str| {
        let source = format!("source=[{{ at = {at}, variable = '{variable}', wavelet = 1 }}]");
        said_by("run", SURFACE, &[equations, &[&source, "receivers=[]"]].concat()).contains("cancels")
    };
    assert!(cancels(&[], "u", "[500, 0.1]") && !cancels(&[], "u", "[500, 3]"));
    assert!(cancels(&FLUID, "p", "[500, 0.1]") && !cancels(&FLUID, "v", "[500, 0]"));
    assert!(cancels(&FLUID, "u", "[1000, 300]") && !cancels(&FLUID, "p", "[1000, 300]"));
    assert!(cancels(&ROCK, "syy", "[500, 0]") && !cancels(&ROCK, "v", "[500, 0]"));
}

#[test]
fn check_foretells_the_step_of_a_shot_that_it_tries_on_fewer_cells() {
    let desk = Desk::with(
        &SURFACE.replace("[100, 60]", "[200, 120]").replace(", 0]", ", 110]").replace("0.01", "0.3\ntime.steps = 1"),
    );
    let options = "case.toml --backend reference --json";
    let checkup = reply(&finish(&mut desk.command(&format!("check {options}")), 0));
    assert_eq!(checkup["trial_cells"], serde_json::json!([100, 60]));
    let run = reply(&finish(&mut desk.command(&format!("run {options}")), 0));
    let [foretold, taken] = [&checkup, &run].map(|own| own["dt"].as_f64().unwrap());
    assert!((foretold / taken - 1.0).abs() < 0.01 && taken < 1.3e-3, "{foretold} against {taken}");
}

#[test]
fn a_pulse_that_a_stencil_cannot_follow_is_named() {
    let side = |pulse: &str| said(STRING, &["source=[]", &format!("boundary.x_lower={{ value.u = '{pulse}' }}")]);
    assert!(side("exp(-((t - 1)/0.005)^2)").contains("shortest waves"));
    assert!(side("if(abs(t - 1.0031) < 1e-5, 1, 0)").contains("is over within one step"));
    assert_eq!(side("exp(-((t - 1)/0.1)^2)"), "");

    let desk = Desk::with(&STRING.replace("ricker = 40", "file = 'pulse.txt'"));
    std::fs::write(desk.path("pulse.txt"), "0 0\n0.3001 0\n0.3002 1\n0.3003 0\n2 0\n").unwrap();
    assert!(desk.run("", 0)["warnings"][0].as_str().unwrap().contains("is over within one step"));
}
