//! Grids whose shape changes how they are stored, looped over or mended, and so must change no bit.

use crate::{Desk, finish, reply, text};

pub const THIN_SHOT: &str = r#"
equations.name = "wave"
domain = { lower = [0, 0], upper = [14, 150], cells = [14, 150] }
boundary = { all = { absorbing = 5 }, x_lower = "free" }
coefficients.velocity = "1 + y/200 + x/50"
source = [{ at = [6.2, 20.5], wavelet = { ricker = 0.2, delay = 3 } }]
receivers = [{ from = [3.5, 7.5], to = [8, 31.5], count = 8 }]
time = { end = 20, dt = 0.25 }
output = { every = 10, formats = ["npy", "vtk", "png", "csv"], maximum = ["u"], checkpoint = 100 }
"#;

pub const ROD: &str = r#"
equations = { name = "euler", gamma = 1.4 }
domain = { lower = [0, 0, 0], upper = [0.3, 0.5, 7], cells = [3, 5, 70] }
boundary = { x = "wall", y = "periodic", z_lower = { value = { rho = "1 + x", w = "t", p = 1 } }, z_upper = "outflow" }
initial = { rho = "1 + x*y", u = "sin(z)", v = "x", w = "if(z < 4, -6, 6)", p = "0.01 + 0.01*y" }
gauge = [{ name = "a", at = [0.12, 0.31, 3.3] }]
time = { end = 0.2 }
output = { every = 0.1, formats = ["npy", "vtk"], totals = 3, checkpoint = 100 }
"#;

const CHANNEL: &str = r#"
equations = { name = "shallow-water", gravity = 9.81 }
domain = { lower = [0, 0], upper = [4, 80], cells = [4, 80] }
boundary.all = "wall"
coefficients.bed = { file = "bed.txt" }
initial.eta = "0.5*exp(-(y - 20)^2/30)"
time = { end = 10 }
output = { every = 5, formats = ["npy"], checkpoint = 100 }
"#;

fn run(desk: &Desk, options: &str) -> serde_json::Value {
    reply(&finish(&mut desk.command(&format!("run case.toml --json --force {options}")), 0))
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_grid_that_is_thin_along_x_gives_the_interpreters_files() {
    let cases = [(THIN_SHOT, 10.0, "[7,75]"), (ROD, 0.1, "[2,3,64]"), (CHANNEL, 5.0, "[3,70]")];
    for ((case, middle, patch), precision) in cases.into_iter().zip(["f32", "f64", "f64"]) {
        let desk = Desk::with(case);
        std::fs::write(desk.path("bed.txt"), "0 0 -2\n4 0 -1\n0 80 0.1\n4 80 0.6\n").unwrap();
        desk.run(&format!("--out expected --precision {precision}"), 0);
        for options in ["--threads 2".into(), format!("--set domain.patch={patch}")] {
            run(&desk, &format!("--out out --precision {precision} {options}"));
            desk.assert_same_results("expected", "out");
        }
        run(&desk, &format!("--out out --precision {precision} --set time.end={middle}"));
        finish(&mut desk.command(&format!("run case.toml --out out --precision {precision} --resume")), 0);
        desk.assert_same_results("expected", "out");
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_thin_grid_has_its_rows_along_its_length_and_breaks_down_in_the_same_cell() {
    let desk = Desk::with(ROD);
    let graphs = text(&finish(&mut desk.command("emit case.toml --to json"), 0).stdout).to_owned();
    let graphs: serde_json::Value = serde_json::from_str(&graphs).unwrap();
    assert_eq!(graphs["graphs"][0]["shape"]["largest"], serde_json::json!([70, 5, 3]));

    let [interpreted, compiled] = ["reference", "cpu"].map(|backend| {
        let options = format!(
            "--backend {backend} --out {backend} --set scheme.fallback=false --set scheme.reconstruction=weno5"
        );
        text(&finish(&mut desk.command(&format!("run case.toml {options}")), 3).stderr).replace(backend, "")
    });
    assert!(interpreted.contains("cell"), "{interpreted}");
    assert_eq!(interpreted, compiled);
}

/// Tiny patches are mended whole, and a large one only round its troubled cells, which here lie at its edges.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn mending_a_few_boxes_is_the_same_as_mending_all() {
    let desk = Desk::with(
        r#"
equations = { name = "euler", gamma = 1.4 }
domain = { lower = [0, 0], upper = [1, 3], cells = [48, 144] }
boundary.all = "periodic"
define.jet = "exp(-(y - 1)^2*200) + exp(-y^2*200)"
initial = { rho = 1, u = "30*jet*(1 - 2*x)", v = "3*jet", p = 1e-3 }
time.steps = 25
output.formats = ["npy"]
"#,
    );
    for options in ["", "--set domain.cells=[101,144]", "--set scheme.integrator=ssprk2 --set boundary.all=wall"] {
        let whole = run(&desk, &format!("--out whole --set domain.patch=[8,4] {options}"));
        assert!(whole["fallback_cells"].as_u64() > Some(20), "{whole}");
        for patch in ["", "--set domain.patch=[48,48]"] {
            run(&desk, &format!("--out out {patch} {options}"));
            desk.assert_same_results("whole", "out");
        }
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn loops_over_many_variables_are_split_and_keep_their_bits() {
    let names: Vec<String> = (0..36).map(|number| format!("c{number}")).collect();
    let initial: String =
        names.iter().zip(1..).map(|(name, n)| format!("initial.{name} = 'sin({n}*x + y)'\n")).collect();
    let desk = Desk::with(&format!(
        r#"
equations = {{ name = "euler", gamma = 1.4, tracers = {names:?} }}
domain = {{ lower = [0, 0], upper = [2, 1], cells = [19, 7] }}
boundary = {{ x = "periodic", y = "wall" }}
initial.rho = "1 + x*y"
initial.p = "1 + 9*y^2"
{initial}time.steps = 3
output.formats = ["npy"]
"#
    ));
    // The second overwrites the state that its later loops need.
    for options in ["", "--set scheme.integrator=ssprk2 --set scheme.fallback=false"] {
        let [whole, split] = ["fuse", "split"].map(|pass| {
            let graph = finish(&mut desk.command(&format!("emit case.toml --to sdfg --after {pass} {options}")), 0);
            text(&graph.stdout).matches("map y").count()
        });
        assert!(split > whole + 5, "{whole} {split}");
        desk.run(&format!("--out expected --force {options}"), 0);
        run(&desk, &format!("--out out {options}"));
        desk.assert_same_results("expected", "out");
    }
}
