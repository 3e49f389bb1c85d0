//! When results are written.

use approx::assert_relative_eq;
use serde_json::json;

use crate::{CLOCK, Desk, assert_mentions};

fn times(desk: &Desk) -> Vec<f64> {
    desk.series().into_iter().map(|(time, _)| time).collect()
}

#[test]
fn output_times_are_hit_with_no_sliver_step_at_any_scale() {
    for power in [0, -15, 9] {
        let scaled = |number: &str| format!("{number}e{power}");
        let exact = |number| scaled(number).parse::<f64>().unwrap();
        let desk = Desk::with(CLOCK);
        let run = |every, end| {
            let (dt, every, end) = (scaled("0.05"), scaled(every), scaled(end));
            desk.run(
                &format!("--out out --force --set time.dt={dt} --set output.every={every} --set time.end={end}"),
                0,
            )
        };

        assert_eq!(run("0.1", "0.3")["steps"], 6);
        assert_eq!(times(&desk), ["0", "0.1", "0.2", "0.3"].map(exact));

        let summary = run("5", "1");
        assert_eq!((&summary["steps"], &summary["time"]), (&json!(20), &json!(exact("1"))));
        assert_eq!(times(&desk), ["0", "1"].map(exact));
        assert_relative_eq!(desk.array("out/final/u.npy")[0], exact("1"), epsilon = 0.0, max_relative = 1e-14);
    }
}

#[test]
fn listed_times_shorten_the_step_that_would_pass_them() {
    let desk = Desk::with(&CLOCK.replace("every = 0.1", "times = [0.3, 0.07, 0]"));
    assert_eq!(desk.run("--out out", 0)["frames"][1], json!({ "step": 2, "time": 0.07 }));
    assert_eq!(times(&desk), [0.0, 0.07, 0.3]);
}

#[test]
fn a_number_of_steps_ends_with_one_frame_wherever_it_falls() {
    let desk = Desk::with(&CLOCK.replace("end = 0.3\ndt = 0.05", "steps = 1").replace("0.1", "2"));
    for (steps, expected) in [(0, &[0.0][..]), (4, &[0.0, 2.0, 4.0]), (5, &[0.0, 2.0, 4.0, 5.0])] {
        desk.run(&format!("--out out --force --set time.steps={steps}"), 0);
        assert_eq!(times(&desk), expected);
        assert_eq!(desk.array("out/final/u.npy"), [f64::from(steps); 8]);
    }
}

#[test]
fn a_long_series_lists_every_frame() {
    let desk = Desk::with(CLOCK);
    desk.run("--out out --set time.end=20", 0);
    assert_eq!((desk.series().len(), desk.list("out/vtk").len()), (201, 201));
}

#[test]
fn too_many_frames_are_refused_at_their_line() {
    let reply = Desk::with(&CLOCK.replace("every = 0.1", "every = 1e-9")).run("", 2);
    assert_mentions(&reply, "case.toml:22");
    assert_mentions(&reply, "more than 100000 frames");
}

#[test]
fn a_breakdown_is_located_and_keeps_the_frames_before_it() {
    let desk = Desk::with(&CLOCK.replace("u + dt", "if(t > 0.12 and x > 1.75, sqrt(-1 - u), u + dt)"));
    let reply = desk.run("--out out", 3);
    let breakdown = &reply["breakdown"];
    assert_eq!((&breakdown["variable"], &breakdown["cell"], &breakdown["step"]), (&json!("u"), &json!([7]), &json!(4)));
    assert_eq!(times(&desk), [0.0, 0.1]);
    assert_eq!(desk.list("out"), ["solution.pvd", "summary.json", "totals.csv", "vtk"]);
    assert_eq!(desk.list("out/vtk"), ["frame_00000.vti", "frame_00001.vti"]);
    assert!(desk.read("out/summary.json").contains("\"exit_status\": 3"));
}

#[test]
fn a_time_that_whole_steps_cannot_hit_is_refused_before_the_first() {
    let desk = Desk::with(&CLOCK.replace("u + dt", "u + 1"));
    assert_mentions(&desk.run("--set output.every=0.12", 2), "0.12");
    assert_eq!(desk.list("."), ["case.toml"]);
}

#[test]
fn the_height_of_dry_land_changes_no_map_of_the_water() {
    let desk = Desk::with(
        r#"
        equations = { name = "shallow-water", gravity = 9.81 }
        parameters.cliff = 8
        domain = { lower = [0, 0], upper = [1, 1], cells = [8, 4] }
        boundary.all = "wall"
        coefficients.bed = "if(x > 0.5, cliff, -1)"
        initial.eta = "x/8"
        time.steps = 2
        output = { formats = ["png"], variables = ["eta"], maximum = ["eta"], arrival.high = "eta > 0.03" }
        "#,
    );
    let [low, high] = [8, 1024].map(|cliff| {
        desk.run(&format!("--out out --force --set parameters.cliff={cliff}"), 0);
        ["eta", "eta_max", "high_arrival"]
            .map(|name| std::fs::read(desk.path(&format!("out/png/{name}_00001.png"))).unwrap())
    });
    assert!(low == high);
}
