//! Runs in `f32`: what is worked out in `f64`, and when a run says that it needs more.

use std::f64::consts::PI;
use std::fs;

use serde_json::Value;

use super::{Desk, assert_mentions, finish, reply, text};

/// A field that was written in `f32`.
fn single(desk: &Desk, name: &str) -> Vec<f32> {
    npyz::NpyFile::new(fs::File::open(desk.path(&format!("out/final/{name}.npy"))).unwrap())
        .unwrap()
        .into_vec()
        .unwrap()
}

/// Runs in `f32` with some `options`, and gives the summary. Its warnings must be those on standard error.
#[track_caller]
fn run_on(desk: &Desk, options: &str) -> Value {
    let arguments = format!("run case.toml --json --precision f32 --threads 1 --out out --force {options}");
    let output = finish(desk.command(&arguments).args(["--set", "output.formats=['npy']"]), 0);
    let summary = reply(&output);
    let printed: Vec<&str> = text(&output.stderr).lines().filter_map(|line| line.strip_prefix("warning: ")).collect();
    assert_eq!(summary["warnings"], Value::from(printed));
    summary
}

/// Each value must be the nearest one to the `exact` value of the cell with its number, or as near.
#[track_caller]
fn assert_rounded_once(found: &[f32], exact: impl Fn(usize) -> f64) {
    for (cell, &found) in found.iter().enumerate() {
        let (exact, spacing) = (exact(cell), f64::from(found.abs().next_up() - found.abs()));
        assert!((f64::from(found) - exact).abs() <= 0.5 * spacing + 1e-9, "cell {cell} has {found}, not {exact}");
    }
}

const HUMP: &str = r#"
equations = { name = "shallow-water", gravity = 9.81 }
domain = { lower = [556440, 5394932], upper = [556460, 5394952], cells = [100, 100] }
boundary.all = "wall"
initial.h = "1 + 0.1*exp(-((x - 556450)^2 + (y - 5394942)^2))"
time.end = 1e-9
"#;

const SLOPE: &str = r#"
equations = { name = "shallow-water", gravity = 9.81 }
domain = { lower = [5200000], upper = [5200020], cells = [200] }
boundary.all = "wall"
coefficients.bed = "0.1*(x - 5200000)"
initial.eta = 3
time.steps = 1
output.variables = ["bed", "eta", "u"]
"#;

#[test]
fn initial_data_and_coefficients_at_map_coordinates_are_rounded_once() {
    let desk = Desk::with(HUMP);
    run_on(&desk, "--backend reference");
    let square = |cell: usize| (0.2 * (cell as f64 + 0.5) - 10.0).powi(2);
    assert_rounded_once(&single(&desk, "h"), |cell| 1.0 + 0.1 * (-square(cell % 100) - square(cell / 100)).exp());

    let desk = Desk::with(SLOPE);
    run_on(&desk, "--backend reference");
    assert_rounded_once(&single(&desk, "bed"), |cell| 0.01 * (cell as f64 + 0.5));
    assert!(single(&desk, "eta").iter().all(|eta| (eta - 3.0).abs() < 3e-7));
}

#[test]
fn a_lake_at_map_coordinates_stays_at_rest() {
    let desk = Desk::with(SLOPE);
    for refine in ["", "--set refine={levels=1,where='x>5200007'} --set domain.cells=[64]"] {
        let summary =
            run_on(&desk, &format!("--backend reference --set initial.eta=1.1 --set time.steps=200 {refine}"));
        assert_eq!(summary["warnings"], Value::Array(Vec::new()));
        assert!(single(&desk, "u").iter().all(|u| u.abs() < 2e-5), "{refine}");
    }
}

/// Each field takes a formula of positions, times and parameters by another way.
const FAR_AND_LATE: &str = r#"
parameters = { east = 5200000.123, period = 0.7 }
domain = { lower = [5200000, -3], upper = [5200004, 0], cells = [40, 3] }
boundary = { all = "wall", x_lower.value = { a = 0, b = 0, edge = "cos(2*pi*t/period) + x - east", point = 0 } }
initial = { a = 0, b = 0, edge = 0, point = 0 }
source = [{ at = [5200002.05, -1.5], variable = "point", wavelet = "sin(2*pi*t)/10" }]
time = { steps = 2, dt = 10000.37 }

[equations]
name = "stencil"
update.a = "sin(2*pi*t)"
update.b = "if(x > east + 2, exp(y*(x - east)), sqrt(x - east + 1)) + floor(x - east)"
update.edge = "edge[-1, 0]"
update.point = "0"
"#;

fn assert_positions_and_times_are_exact(backend: &str) {
    let (desk, dt) = (Desk::with(FAR_AND_LATE), 10000.37);
    run_on(&desk, &format!("--backend {backend}"));
    assert_rounded_once(&single(&desk, "a"), |_| (2.0 * PI * dt).sin());
    assert_rounded_once(&single(&desk, "b"), |cell| {
        let (x, y) = (0.1 * ((cell % 40) as f64 + 0.5) - 0.123, (cell / 40) as f64 - 2.5);
        x.floor() + if x > 2.0 { (y * x).exp() } else { (x + 1.0).sqrt() }
    });
    assert_rounded_once(&single(&desk, "edge")[..1], |_| (2.0 * PI * dt / 0.7).cos() - 0.173);
    let received: f32 = single(&desk, "point").iter().sum();
    assert!((f64::from(received) / (dt * (4.0 * PI * dt).sin()) - 1.0).abs() < 1e-6, "{received}");
}

#[test]
fn updates_boundaries_and_wavelets_see_exact_positions_and_times() {
    assert_positions_and_times_are_exact("reference");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn compiled_kernels_see_exact_positions_and_times() {
    assert_positions_and_times_are_exact("cpu");
}

#[test]
#[ignore = "needs Clang with OpenMP's offloading, and mlir-opt"]
fn a_device_and_mlir_see_exact_positions_and_times() {
    ["openmp-target", "mlir"].into_iter().for_each(assert_positions_and_times_are_exact);
}

#[test]
fn sources_and_refinement_see_exact_positions() {
    let desk = Desk::with(
        r#"
equations = { name = "advection", velocity = [0], source = ["x - 5200000"] }
domain = { lower = [5200000], upper = [5200003.2], cells = [32], patch = [8] }
boundary.all = "outflow"
initial.q = "sin(x - 5200000)"
refine = { levels = 1, where = "abs(x - 5200001.25) < 0.01" }
time = { steps = 1, dt = 1 }
"#,
    );
    let summary = run_on(&desk, "--backend reference");
    assert!(summary["levels"][1]["cells"].as_u64().unwrap() > 0, "{summary}");
    let x = 0.05 * 24.5_f64;
    assert!((f64::from(single(&desk, "q")[24]) - x.sin() - x).abs() < 1e-6);
}

#[test]
fn a_file_enters_a_formula_unrounded() {
    let desk = Desk::with(
        r#"
equations = { name = "shallow-water", gravity = 9.81 }
domain = { lower = [0], upper = [4], cells = [4] }
boundary.all = "wall"
coefficients.bed = 4000
initial.eta = { file = "surface.csv" }
time.end = 1e-12
"#,
    );
    fs::write(desk.path("surface.csv"), "0,4000.00012\n4,4000.00052\n").unwrap();
    run_on(&desk, "--backend reference");
    assert_rounded_once(&single(&desk, "h"), |cell| 1.2e-4 + 1e-4 * (cell as f64 + 0.5));
}

#[test]
fn initial_values_that_f32_cannot_hold_are_refused() {
    let desk = Desk::with(
        r#"
equations = { name = "euler", gamma = 1.4 }
domain = { lower = [0], upper = [1], cells = [10] }
boundary.all = "wall"
initial = { rho = 1, p = 1 }
time.steps = 1
"#,
    );
    assert_mentions(&desk.run("--precision f32 --set initial.rho=exp(-200*x)", 2), "`rho` is 0.0 in cell [5]");
    assert_mentions(&desk.run("--precision f32 --set initial.p=exp(300*x)", 2), "`p` is inf in cell [3]");
}

const ROD: &str = r#"
equations = { name = "stencil", update.u = "u + dt*dxx(u)" }
domain = { lower = [0], upper = [1], cells = [1000] }
boundary.all = "wall"
initial.u = "300 + cos(pi*x)"
time = { end = 0.02, dt = "0.4*dx^2" }
"#;

const OCEAN: &str = r#"
equations = { name = "shallow-water", gravity = 9.81 }
domain = { lower = [0], upper = [4e6], cells = [2000] }
boundary.all = "periodic"
coefficients.bed = -5000
initial = { eta = "0.01*exp(-((x - 1e6)/1e5)^2)", u = "0.01*exp(-((x - 1e6)/1e5)^2)*sqrt(9.81/5000)" }
time.end = 9000
"#;

const LONG: &str = r#"
equations = { name = "stencil", update.u = "u + dt", update.s = "sin(2*pi*t)", update.tt = "t" }
domain = { lower = [0], upper = [1], cells = [4] }
boundary.all = "periodic"
initial = { u = 0, s = 0, tt = 0 }
time = { end = 10000, dt = 1e-3 }
"#;

const CONDUCTION: &str = r#"
equations = { name = "advection", velocity = [0, 0], diffusivity = 1 }
domain = { lower = [0, 0], upper = [0.0625, 1], cells = [16, 256] }
boundary.all = "wall"
initial.q = "300 + 0.05*cos(pi*y)"
time.steps = 2000
"#;

/// The warnings of a case with some `settings`, on compiled kernels.
fn warnings(case: &str, settings: &[&str]) -> String {
    let options: String = settings.iter().map(|setting| format!(" --set {setting}")).collect();
    run_on(&Desk::with(case), &format!("--backend cpu{options}"))["warnings"].to_string()
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_run_says_when_its_changes_are_lost_to_rounding() {
    let cases: [(&str, &[&str], &str); 9] = [
        (ROD, &[], "u"),
        (ROD, &["domain.cells=[4000]"], "u"),
        (ROD, &["domain.cells=[400]", "initial.u=300", "boundary.all={value={u='300+x/10'}}", "time.end=1"], "u"),
        (OCEAN, &[], "h"),
        (OCEAN, &["scheme.integrator=ssprk3"], "h"),
        // The range of the depth is that of the bed.
        (OCEAN, &["coefficients.bed=-5000+800*sin(2*pi*x/4e6)", "initial.u=0"], "h"),
        (LONG, &[], "u"),
        (CONDUCTION, &[], "q"),
        (CONDUCTION, &["refine={levels=1,where='y<0.3'}"], "q"),
    ];
    for (case, settings, name) in cases {
        let said = warnings(case, settings);
        let words = format!("the changes to `{name}` are being lost to rounding");
        assert!(said.matches(&words).count() == 1 && said.contains("use f64"), "{case}{settings:?}: {said}");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn steady_states_and_resolved_changes_raise_no_alarm() {
    let cases: [(&str, &[&str]); 8] = [
        (ROD, &["initial.u=cos(pi*x)"]),
        (ROD, &["domain.cells=[40]", "initial.u=1+cos(pi*x)", "time.end=50"]),
        (ROD, &["domain.cells=[100]", "initial.u=300", "boundary.all={value={u='300+100*x'}}", "time.end=20"]),
        (ROD, &["domain.cells=[200]", "initial.u=300+x", "boundary.all={value={u='300+x'}}", "time.end=2"]),
        (LONG, &["equations.update.u=u+dt*(0.1-u)", "time.end=500"]),
        (OCEAN, &["initial={eta='3*exp(-((x-1e6)/1e5)^2)'}"]),
        (OCEAN, &["initial={eta=0.1234}", "coefficients.bed=-4096+sin(2*pi*x/4e5)", "time.end=1e5"]),
        (OCEAN, &["initial={eta=0.1}", "coefficients.bed=-3000+3300*sin(x/1e5)+90*sin(x*x)", "time.end=1e5"]),
    ];
    for (case, settings) in cases {
        assert_eq!(warnings(case, settings), "[]", "{case}{settings:?}");
    }
}

#[test]
fn a_run_in_f64_or_one_that_resumes_after_it_has_settled_raises_no_alarm() {
    let desk = Desk::with(ROD);
    assert_eq!(desk.run("--set time.steps=100 --set initial.u=300+1e-4*x", 0)["warnings"], Value::Array(Vec::new()));
    let settled =
        "--precision f32 --out o --set domain.cells=[20] --set initial.u=1+cos(pi*x) --set output.checkpoint=9999";
    desk.run(&format!("{settled} --set time.end=2"), 0);
    assert_eq!(desk.run(&format!("{settled} --set time.end=5 --resume"), 0)["warnings"], Value::Array(Vec::new()));
}
