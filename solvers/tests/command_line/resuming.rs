//! A run that goes on from its checkpoint.

use std::fs;

use approx::assert_relative_eq;
use serde_json::Value;

use crate::{CLOCK, Desk, GAS, assert_mentions, finish, reply, text};

/// A wave with an older time level, whose steps must all be alike, and a boundary that reads both `t` and `dt`.
const WAVE: &str = r#"
[equations]
name = "stencil"
update.u = "2*u - previous + (dt/dx)^2*(u[-1,0,0] + u[1,0,0] + u[0,-1,0] + u[0,1,0] + u[0,0,-1] + u[0,0,1] - 6*u)"
update.previous = "u"

[domain]
lower = [0, 0, 0]
upper = [1, 1, 1]
cells = [8, 5, 6]

[boundary]
x = "periodic"
y = "wall"
z = { value = { u = "sin(9*(t + dt))", previous = 0 } }

[initial]
u = "sin(2*pi*x)*y"
previous = 0

[time]
end = 1
dt = 0.03

[output]
every = 0.25
formats = ["vtk", "npy"]
totals = 4
checkpoint = 7
"#;

/// The gas, with a boundary that reads the time.
fn forced_gas() -> String {
    GAS.replace("rho = 1.5", r#"rho = "1 + 0.5*sin(20*t)""#)
}

fn run(desk: &Desk, options: &str) -> Value {
    reply(&finish(&mut desk.command(&format!("run case.toml --json {options}")), 0))
}

#[test]
fn forty_steps_equal_seventeen_and_twenty_three_in_every_file() {
    let desk = Desk::with(&GAS.replace(r#""csv""#, r#""csv", "png""#));
    let whole = desk.run("--out whole", 0);
    assert!(whole["fallback_cells"].as_u64() > Some(0), "{whole}");
    let stop = desk.run("--out out --set time.steps=17", 0)["frames"].as_array().unwrap().len() - 1;
    let first = desk.results("out");
    let mut frames = desk.run("--out out --resume --set domain.patch=[5,2]", 0)["frames"].as_array().unwrap().clone();

    // The frame that was written at the stop stays, so the later ones have higher numbers.
    assert_eq!(frames.remove(stop)["step"], 17);
    assert!(frames.len() > stop + 1 && Value::from(frames.clone()) == whole["frames"], "{whole}");
    let (whole, parts) = (desk.results("whole"), desk.results("out"));
    for (name, bytes) in whole.iter().filter(|(name, _)| *name != "solution.pvd") {
        let number = |frame: usize| format!("_{frame:05}.");
        let later = (stop..frames.len()).find(|&frame| name.contains(&number(frame)));
        let own = later.map_or(name.clone(), |frame| name.replace(&number(frame), &number(frame + 1)));
        assert!(parts[&own] == *bytes, "{name} differs");
    }
    assert!(first.iter().filter(|(name, _)| name.contains("_000")).all(|(name, bytes)| parts[name] == *bytes));
    assert_eq!(desk.series().len(), frames.len() + 1);
}

#[test]
fn a_later_end_gives_the_same_files_on_other_threads_patches_and_backends() {
    let gas = forced_gas().replace("steps = 40", "end = 0.3").replace("0.05", "0.15");
    let first_order =
        gas.replace("end = 0.3", "end = 0.3\ndt = 0.0023").replace(r#""weno5""#, "'constant'\nintegrator = 'euler'");
    for (case, end, patch) in [(&*gas, 0.15, "[5,2]"), (&first_order, 0.15, "[12,1]"), (WAVE, 0.5, "[3,2,4]")] {
        let desk = Desk::with(case);
        run(&desk, "--out whole --backend reference");
        run(&desk, &format!("--out out --threads 1 --set time.end={end}"));
        run(&desk, &format!("--out out --threads 2 --resume --set domain.patch={patch}"));
        desk.assert_same_results("whole", "out");
    }
}

#[test]
fn checkpoints_and_stops_change_no_bit() {
    let relaxing = CLOCK.replace("u + dt", "u + dt*(u[-1] - u)").replace("0.05", "0.03");
    let relaxing = relaxing.replace(r#"all = "periodic""#, r#"all = { value = { u = "t + dt" } }"#);
    for case in [GAS.replace("steps = 40", "steps = 12"), WAVE.replace("end = 1", "end = 0.5"), relaxing] {
        let desk = Desk::with(&case);
        let steps = desk.run("--out whole --precision f32", 0)["steps"].as_u64().unwrap();
        desk.run("--out often --precision f32 --checkpoint-every 0", 0);
        desk.assert_same_results("whole", "often");
        for step in 1..=steps {
            let summary =
                desk.run("--out out --precision f32 --resume --wall-time 0", if step < steps { 5 } else { 0 });
            assert_eq!((&summary["steps"], &summary["stopped"]), (&step.into(), &(step < steps).into()));
        }
        desk.assert_same_results("whole", "out");
    }
}

#[test]
#[cfg(feature = "wgpu")]
#[ignore = "needs a Vulkan driver"]
fn a_device_keeps_its_bits_through_pauses_and_hands_over_to_the_host() {
    // The device picks its own steps, unless forcing has a say in them.
    [GAS, &forced_gas()].into_iter().for_each(pause_on_a_device);
}

#[cfg(feature = "wgpu")]
fn pause_on_a_device(gas: &str) {
    let case = gas.replace("steps = 40", "end = 2").replace("0.05", "1").replace("weno5", "linear");
    let (desk, device) = (Desk::with(&case.replace("totals = 3", "totals = 1000")), "--backend wgpu --precision f32");
    let whole = run(&desk, &format!("{device} --out whole"));
    assert!(whole["steps"].as_u64() > Some(130), "{whole}");
    for folder in ["out", "host"] {
        finish(&mut desk.command(&format!("run case.toml {device} --out {folder} --wall-time 0")), 5);
    }
    run(&desk, &format!("{device} --out out --resume --set output.checkpoint=7 --set domain.patch=[5,2]"));
    desk.assert_same_results("whole", "out");
    run(&desk, "--precision f32 --out host --resume");
    let [host, device] = ["host", "whole"].map(|folder| desk.table(&format!("{folder}/csv/frame_00002.csv")));
    assert_relative_eq!(host["rho"][..], device["rho"][..], max_relative = 1e-3);
}

#[test]
fn resuming_a_finished_run_loses_nothing_with_a_checkpoint_or_without() {
    for (case, has_checkpoint) in [(WAVE, true), (CLOCK, false)] {
        let desk = Desk::with(case);
        desk.run("--out whole", 0);
        desk.run("--out out", 0);
        assert_mentions(&desk.run("--out out --resume --set time.end=0.2", 2), "beyond this run's end");
        assert_mentions(&desk.run("--out out --resume --set initial.u=1", 2), "`initial.u` was");
        desk.assert_same_results("whole", "out");
        let output = finish(&mut desk.command("run case.toml --backend reference --out out --resume"), 0);
        let notice = if has_checkpoint { "Resuming from step 36" } else { "no checkpoint, so the run starts again" };
        assert_eq!(text(&output.stderr).matches(notice).count(), 1, "{}", text(&output.stderr));
        desk.assert_same_results("whole", "out");
    }
}

#[test]
fn another_set_up_is_refused_by_name_and_changes_nothing() {
    let desk = Desk::with(WAVE);
    desk.run("--out out", 0);
    let (before, checkpoint) = (desk.results("out"), fs::read(desk.path("out/checkpoint.bin")).unwrap());
    for (change, words) in [
        ("--set domain.cells=[8,5,7]", "`domain.cells` was [8,5,6], and is now [8,5,7]"),
        ("--set domain.upper=[1,2,1]", "`domain.upper`"),
        ("--set boundary.y=outflow", r#"`boundary.y` was "wall", and is now "outflow""#),
        ("--set time.dt=0.02", "`time.dt`"),
        ("--set output.every=0.5", "`output.every`"),
        ("--precision f32", "`precision`"),
        ("--force", "--force"),
    ] {
        assert_mentions(&desk.run(&format!("--out out --resume {change}"), 2), words);
    }
    assert!(desk.results("out") == before && fs::read(desk.path("out/checkpoint.bin")).unwrap() == checkpoint);
}

#[test]
fn steps_that_must_be_alike_move_a_new_end_and_refuse_a_new_output_time() {
    let desk = Desk::with(&WAVE.replace("every = 0.25", "times = [0.25]"));
    desk.run("--out out", 0);
    let (before, longer) = (desk.results("out"), "--out out --resume --set time.end=1.1");
    assert_mentions(&desk.run(&format!("{longer} --set output.times=[0.25,1.05]"), 2), "steps");
    assert!(desk.results("out") == before);
    let summary = desk.run(longer, 0);
    assert_eq!(summary["steps"], 40);
    assert_relative_eq!(summary["time"].as_f64().unwrap(), 40.0 / 36.0, max_relative = 1e-12);
}

#[test]
fn listed_times_may_change_only_in_the_future() {
    let desk = Desk::with(&CLOCK.replace("every = 0.1", "times = [0.12]\ncheckpoint = 100"));
    desk.run("--out out", 0);
    let later = "--resume --set time.end=0.5 --set output.times";
    assert_mentions(
        &desk.run(&format!("--out out {later}=[0.2,0.3]"), 2),
        "`output.times` was [0.12], and is now [0.2]",
    );
    for folder in ["out", "whole"] {
        desk.run(&format!("--out {folder} {later}=[0.12,0.3,0.41]"), 0);
    }
    desk.assert_same_results("whole", "out");
}

#[test]
fn damaged_files_are_refused_by_name() {
    let desk = Desk::with(WAVE);
    desk.run("--out out", 0);
    let (path, before) = (desk.path("out/checkpoint.bin"), desk.results("out"));
    let whole = fs::read(&path).unwrap();
    let places = [0, 10, 22, 60, whole.len() / 2, whole.len() - 1];
    let flipped = |place: usize| [&whole[..place], &[whole[place] ^ 4], &whole[place + 1..]].concat();
    for damaged in places.into_iter().flat_map(|place| [whole[..place].to_vec(), flipped(place)]) {
        fs::write(&path, damaged).unwrap();
        assert_mentions(&desk.run("--out out --resume", 2), "out/checkpoint.bin: it is truncated or corrupt");
    }
    fs::write(&path, "patchflux checkpoint 2\n").unwrap();
    assert_mentions(&desk.run("--out out --resume", 2), "version 2, which needs a later patchflux");
    assert!(desk.results("out") == before);

    fs::write(&path, whole).unwrap();
    fs::write(desk.path("out/totals.csv"), "step").unwrap();
    assert_mentions(&desk.run("--out out --resume", 2), "out/totals.csv has lost rows");
}

/// The stored file is never to be written again: it stands for those that users have.
#[test]
fn a_checkpoint_of_version_1_resumes_on_its_own() {
    let desk = Desk::with(include_str!("stored/case.toml"));
    fs::create_dir(desk.path("out")).unwrap();
    fs::write(desk.path("out/checkpoint.bin"), include_bytes!("stored/checkpoint-1.bin")).unwrap();
    let (resumed, whole) = (desk.run("--out out --resume", 0), desk.run("--out whole", 0));
    assert_eq!((&resumed["frames"][1]["step"], &resumed["steps"]), (&5.into(), &whole["steps"]));
    assert_relative_eq!(desk.array("out/final/u.npy")[..], desk.array("whole/final/u.npy")[..], max_relative = 1e-13);
    let [resumed, whole] = ["out", "whole"].map(|folder| desk.table(&format!("{folder}/totals.csv")));
    for (name, column) in whole {
        assert_relative_eq!(resumed[&name].last().unwrap(), column.last().unwrap(), max_relative = 1e-13);
    }
}
