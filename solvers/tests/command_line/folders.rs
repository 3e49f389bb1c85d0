//! Where results go, and what is never lost.

use std::fs;

use crate::{CLOCK, Desk, assert_mentions};

#[test]
fn each_run_gets_a_new_folder() {
    let desk = Desk::with(CLOCK);
    desk.run("", 0);
    assert_eq!(desk.run("--set output.formats=[]", 0)["folder"], "runs/case-002");
    assert_eq!(desk.list("runs/case-001"), ["final", "solution.pvd", "summary.json", "totals.csv", "vtk"]);
    assert_eq!(desk.list("runs/case-002"), ["summary.json", "totals.csv"]);
}

#[test]
fn results_are_replaced_only_by_force_and_other_files_stay() {
    let desk = Desk::with(CLOCK);
    desk.run("--out out", 0);
    let first = desk.read("out/summary.json");
    assert_mentions(&desk.run("--out out", 2), "--force");
    assert_eq!(desk.read("out/summary.json"), first);

    for own in ["out/notes.txt", "out/vtk/mine.vti"] {
        fs::write(desk.path(own), "mine").unwrap();
    }
    desk.run(r#"--out out --force --set output.formats=["png","csv"] --set time.end=0.1"#, 0);
    assert_eq!(desk.list("out"), ["csv", "notes.txt", "png", "summary.json", "totals.csv", "vtk"]);
    assert_eq!(desk.list("out/vtk"), ["mine.vti"]);
    assert_eq!(desk.list("out/png"), ["u_00000.png", "u_00001.png"]);
    assert_eq!(desk.list("out/csv"), ["frame_00000.csv", "frame_00001.csv"]);
}

#[test]
fn a_users_file_with_a_results_name_is_never_replaced() {
    for own in ["summary.json", "totals.csv", "checkpoint.bin", "final/u.npy", "vtk/frame_00002.vti", "vtk"] {
        let desk = Desk::with(CLOCK);
        let path = desk.path("out").join(own);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "mine").unwrap();
        assert_mentions(&desk.run("--out out --force", 2), own);
        assert_eq!(fs::read(path).unwrap(), b"mine");
        assert_eq!(fs::read_dir(desk.path("out")).unwrap().count(), 1);
    }
}

#[test]
fn the_folder_of_the_case_itself_can_take_results() {
    let desk = Desk::with(CLOCK);
    desk.run("--out .", 0);
    desk.run("--out . --force", 0);
    assert_eq!(desk.read("case.toml"), CLOCK);
}

#[test]
fn bad_input_removes_nothing_and_makes_no_folder() {
    let desk = Desk::with(CLOCK);
    desk.run("--out out", 0);
    let first = desk.read("out/summary.json");
    for mistake in ["time.cfll=1", r#"initial.u="sqrt(-x)""#, "output.every=1e-12"] {
        desk.run(&format!("--out out --force --set {mistake}"), 2);
        desk.run(&format!("--set {mistake}"), 2);
    }
    assert_eq!(desk.read("out/summary.json"), first);
    assert_eq!(desk.list("."), ["case.toml", "out"]);
}

#[test]
fn an_unwritable_folder_is_bad_input() {
    assert_mentions(&Desk::with(CLOCK).run("--out case.toml/out", 2), "cannot write to the folder case.toml/out");
}
