//! What the commands print, and their exit statuses.

use approx::assert_relative_eq;
use serde_json::{Value, json};

use crate::{CLOCK, Desk, assert_mentions, finish, reply, text};

#[test]
fn the_summary_holds_the_runs_figures_and_is_saved_with_the_case() {
    let desk = Desk::with(CLOCK);
    let summary = desk.run("--out out --threads 1 --set initial.u=1 --set domain.patch=[3]", 0);
    let expected = json!({
        "steps": 6, "time": 0.3, "cell_updates": 48,
        "backend": "reference", "precision": "f64", "threads": 1, "ranks": 1, "patches": 3,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&summary[key], value, "{key}");
    }
    let number = |pointer| summary.pointer(pointer).unwrap().as_f64().unwrap();
    let rate = 48e-6 / number("/step_seconds");
    for (pointer, value) in
        [("/totals/u/0", 2.0), ("/totals/u/1", 2.6), ("/drift/u", 0.6 / 2.6), ("/rms/u", 1.3), ("/mcups", rate)]
    {
        assert_relative_eq!(number(pointer), value, max_relative = 1e-14);
    }
    assert!(number("/compile_seconds") > 0.0);

    let mut saved: serde_json::Map<String, Value> = serde_json::from_str(&desk.read("out/summary.json")).unwrap();
    assert_eq!(saved.remove("version").unwrap(), env!("CARGO_PKG_VERSION"));
    assert_eq!(saved.remove("case").unwrap()["initial"]["u"], 1);
    assert_eq!(Value::Object(saved), summary);
}

#[test]
fn off_a_terminal_a_run_prints_only_its_report() {
    let output = finish(&mut Desk::with(CLOCK).command("run case.toml --backend reference"), 0);
    assert_eq!(text(&output.stderr), "");
    for words in ["t = 0.3 in 6 steps", "reference", "drift", "runs/case-001"] {
        assert!(text(&output.stdout).contains(words), "{}", text(&output.stdout));
    }
}

#[test]
fn failures_have_their_status_and_are_json_too() {
    let desk = Desk::with(CLOCK);
    for (arguments, status, words) in [
        ("run missing.toml", 2, "missing.toml"),
        ("run case.toml --threads 0", 2, "--threads"),
        ("run case.toml --backend cpuu", 2, "'cpu'"),
        ("run case.toml --resume", 2, "--out"),
        ("emit case.toml --after fuze", 2, "did you mean `fuse`?"),
        ("emit case.toml --after fuse --to cpp", 2, "only the forms"),
        ("emit case.toml --to c --kernel stage9", 2, "`update`"),
        ("emit case.toml --to exahype", 2, "no stencils"),
        ("emit missing.json --to dot", 2, "missing.json"),
        ("mlir missing.mlir", 2, "missing.mlir"),
        ("examples sodd", 2, "'sod'"),
    ] {
        let output = finish(&mut desk.command(&format!("{arguments} --json")), status);
        assert_mentions(&reply(&output), words);
        assert_eq!(reply(&output)["exit_status"], status);
        assert!(text(&output.stderr).contains(words), "{arguments}");
        assert_eq!(text(&finish(&mut desk.command(arguments), status).stdout), "");
    }
    assert_eq!(desk.list("."), ["case.toml"]);
}

#[test]
fn without_a_compiler_the_interpreter_runs_unless_cpu_was_asked_for() {
    let desk = Desk::with(CLOCK);
    let without_compiler =
        |arguments, status| finish(desk.command(arguments).env_remove("CXX").env("PATH", desk.path("empty")), status);

    let output = without_compiler("run case.toml --json", 0);
    assert_eq!(reply(&output)["backend"], "reference");
    let notice = text(&output.stderr);
    assert!(notice.lines().count() == 1 && notice.contains("interpreter") && notice.contains("install"), "{notice}");

    assert_mentions(&reply(&without_compiler("run case.toml --json --backend cpu", 4)), "install");
    assert!(text(&without_compiler("emit case.toml --to cpp", 0).stdout).contains("extern \"C\""));
}

#[test]
fn a_printed_example_is_a_case_that_runs() {
    let desk = Desk::with("");
    let list = reply(&finish(&mut desk.command("examples --json"), 0));
    assert!(list["examples"].as_array().unwrap().iter().any(|example| example["name"] == "sod"));

    let copy = Desk::with(text(&finish(&mut desk.command("examples sod"), 0).stdout));
    let original = finish(&mut desk.command("run sod --json --backend reference --set domain.cells=[16]"), 0);
    assert_eq!(copy.run("--set domain.cells=[16]", 0)["rms"], reply(&original)["rms"]);
}

#[test]
fn each_form_is_printed_and_shows_the_formula() {
    let desk = Desk::with(&CLOCK.replace("u + dt", "u + dt * t"));
    let forms = ["tree", "sdfg", "cpp"].map(|form| {
        let arguments = format!("emit case.toml --to {form}");
        let printed = finish(&mut desk.command(&arguments), 0).stdout;
        let changed =
            reply(&finish(&mut desk.command(&format!(r#"{arguments} --json --set equations.update.u="u""#)), 0));
        assert!(changed["text"].as_str().unwrap().trim().len() < text(&printed).trim().len(), "{form}");
        printed
    });
    assert!(forms[0] != forms[1] && forms[1] != forms[2]);
    assert_eq!(desk.list("."), ["case.toml"]);
}

#[test]
fn saved_graphs_give_the_same_code_and_exports_take_the_cases_name() {
    let desk = Desk::with(CLOCK);
    let printed = |arguments: &str| text(&finish(&mut desk.command(&format!("emit {arguments}")), 0).stdout).to_owned();
    std::fs::write(desk.path("saved.json"), printed("case.toml --to json")).unwrap();
    for options in ["--to json", "--to cpp", "--to dot", "--after share --kernel update"] {
        assert_eq!(printed(&format!("saved.json {options}")), printed(&format!("case.toml {options}")));
    }
    std::fs::write(desk.path("late.json"), printed("case.toml --to json --after outline")).unwrap();
    assert_mentions(
        &reply(&finish(&mut desk.command("emit late.json --to cpp --json"), 2)),
        "late.json: these graphs are",
    );

    assert!(printed("case.toml --to header").contains("int case_update_run("));
    assert!(printed("sod --to exahype --backend openmp --name tube").contains("namespace patchflux::tube"));
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let desk = Desk::with(CLOCK);
    for (arguments, status) in [("examples sod", 0), ("--help", 0), ("run missing.toml --json", 2)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        finish(desk.command(arguments).stdout(writer.try_clone().unwrap()).stderr(writer), status);
    }
}
