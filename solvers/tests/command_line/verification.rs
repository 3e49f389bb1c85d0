//! `check` and `converge`, and the checks that `run` makes itself.

use crate::{CLOCK, Desk, assert_mentions, finish, reply, text};

/// Water whose speed, in line 6, is right only while it is at rest.
const DAM: &str = r#"
[equations]
name = "conservation-law"
variables = ["h", "q"]
flux.x = ["q", "q*q/h + h*h/2"]
speed.x = "sqrt(h)"
[domain]
lower = [0]
upper = [1]
cells = [40]
[boundary]
all = "wall"
[initial]
h = "if(x < 0.5, 1, 0.8)"
q = 0
[time]
end = 0.3
[output]
formats = ["npy"]
"#;

#[test]
fn a_check_reports_and_writes_nothing() {
    let desk = Desk::with(CLOCK);
    let report = reply(&finish(&mut desk.command("check case.toml --backend reference --json --set time.end=5"), 0));
    assert!(report["steps"] == 100 && report["dt"] == 0.05 && report["backend"] == "reference", "{report}");
    let printed = finish(&mut desk.command("check sod --backend reference --set domain.cells=[20]"), 0).stdout;
    assert!(
        ["Memory", "Courant number of 0.8", "100% of the stated", "No fault"]
            .iter()
            .all(|own| text(&printed).contains(own))
    );
    assert_mentions(&reply(&finish(&mut desk.command("check case.toml --json --set time.ends=1"), 2)), "`end`");
    assert_eq!(desk.list("."), ["case.toml"]);
}

#[test]
fn a_wrong_speed_is_bad_input_and_gives_no_final_result() {
    let desk = Desk::with(DAM);
    let fault = reply(&finish(&mut desk.command("check case.toml --backend reference --json"), 2));
    assert_mentions(&fault, "case.toml:6:11: the speed along x is too small");
    for time in ["end=0.3", "steps=1"] {
        assert_mentions(&desk.run(&format!("--out out --force --set time.{time}"), 2), "case.toml:6:11: the speed");
        assert!(!desk.path("out/final/h.npy").exists());
    }
    assert_eq!(desk.run("--unchecked", 0)["time"], 0.3);
    assert_eq!(desk.run("--set equations.speed.x=abs(q/h)+sqrt(h)", 0)["time"], 0.3);
}

#[test]
fn a_study_prints_orders_and_plots_them() {
    let desk = Desk::with(CLOCK);
    // Euler's method for u' = u is first order.
    let study = "converge case.toml --backend reference --json --out out --set equations.update.u=u+dt*u \
                 --set initial.u=1 --set exact.u=exp(t) --set time.dt=dx/10";
    let report = reply(&finish(&mut desk.command(&format!("{study} --cells 40,80")), 0));
    let error = |steps: i32| 0.3f64.exp() - (1.0 + 0.3 / f64::from(steps)).powi(steps);
    let order = report["variables"]["u"]["order"]["l1"].as_f64().unwrap();
    assert!((order - (error(60) / error(120)).log2()).abs() < 1e-9, "{report}");
    assert!(std::fs::read(desk.path("out/convergence/u.png")).unwrap().starts_with(b"\x89PNG"));

    for (more, words) in
        [("--cells 40,80", "--force"), ("--force --cells 40", "at least 2"), ("--cells 4,x", "--cells")]
    {
        assert_mentions(&reply(&finish(&mut desk.command(&format!("{study} {more}")), 2)), words);
    }
    assert_eq!(desk.list("out"), ["convergence", "summary.json"]);
}
