//! Graphs as JSON and as drawings, and their loops as MLIR.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use patchflux::{BackendKind, Emission, Form, Options, backends, emit};
use patchflux_sdfg::graph::{from_json, to_dot, to_json};
use patchflux_sdfg::{Interpreter, Pipeline};
use patchflux_tests::harness::{run, seeds};
use patchflux_tests::hosts::output_of;
use patchflux_tests::random::{generator, schedule};
use patchflux_tests::verdict::{difference, for_each_trial, interpreted};
use rand::Rng;

use crate::example;

#[test]
fn a_graph_comes_back_from_json_after_every_pass_and_runs() {
    for_each_trial(seeds(12), |_, trial| {
        let mut graphs = vec![trial.graph()];
        Pipeline::default().run_and_watch(&mut trial.graph(), |_, graph| graphs.push(graph.clone())).unwrap();
        let read = from_json(&to_json(&graphs)).unwrap();
        assert!(read == graphs);
        difference(trial, &interpreted(trial), run(&Interpreter::default(), &read[0], &trial.inputs))
    });
}

fn saved(after: &str) -> String {
    let emission = Emission { kernel: Some("update".into()), after: Some(after.into()), ..Emission::new(Form::Json) };
    emission.of_problem(&example("heat", &["domain.cells=[20, 10]"]), &Options::default()).unwrap()
}

#[test]
fn a_file_that_breaks_a_rule_is_refused_with_the_reason() {
    let text = saved("fuse");
    for (from, to, words) in [
        ("\"version\":1", "\"version\":2", "version 2"),
        ("\"graphs\":[", "\"graphs\":[[", "line 1"),
        ("\"dimensions\":2", "\"dimensions\":4", "no box has the shape"),
        ("\"upper\":21", "\"upper\":2100000", "does not fit its storage"),
        ("{\"Lower\":1}", "{\"Lower\":3}", "no axis 3"),
        ("\"Tasklet\":[\"Mul\"", "\"Tasklet\":[\"And\"", "`and` does not take"),
        ("[\"Div\",[7,", "[\"Div\",[3,", "node 3, a write"),
        ("\"role\":\"Result\"", "\"role\":\"Parameter\"", "`guard` is written"),
    ] {
        let refusal = from_json(&text.replacen(from, to, 1)).expect_err(from).to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn no_changed_number_in_a_file_causes_a_panic() {
    let (random, mut refusals) = (&mut generator(0), 0);
    for (after, forms) in [("lower", &[Form::Dot, Form::Cpp, Form::Wgsl][..]), ("outline", &[Form::Dot, Form::Sdfg])] {
        let text = saved(after);
        let starts: Vec<usize> = (1..text.len())
            .filter(|&n| text[n - 1..].starts_with([':', '[', ',']) && text.as_bytes()[n].is_ascii_digit())
            .collect();
        for round in seeds(120) {
            let start = starts[random.random_range(0..starts.len())];
            let rest = text[start..].trim_start_matches(|c: char| c.is_ascii_digit());
            let number = [0, 1, 2, 3, 9, 200, -1, 2147483647, i64::MAX][random.random_range(0..9)];
            let changed = format!("{}{number}{rest}", &text[..start]);
            let printed = Emission::new(forms[round as usize % forms.len()]).of_json(&changed, &Options::default());
            refusals += usize::from(printed.is_err());
        }
    }
    assert!(refusals > 20);
}

#[test]
fn each_pass_shows_its_own_work() {
    let (problem, mut shown) = (example("sod", &[]), BTreeSet::new());
    for pass in ["lower"].into_iter().chain(Pipeline::default().passes()) {
        let emission = Emission { after: Some(pass.into()), ..Emission::new(Form::Sdfg) };
        let text = emission.of_problem(&problem, &Options::default()).unwrap();
        assert_eq!((text.contains("library "), text.contains("closure(")), (pass == "lower", pass == "outline"));
        // One gas has no map that is long enough to split.
        assert_eq!(shown.insert(text), pass != "split", "{pass}");
    }
    assert!(shown.contains(&emit(&problem, &Options::default(), Form::Sdfg).unwrap()));
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_every_tasklet_and_any_name() {
    let (folder, mut graphs) = (tempfile::tempdir().unwrap(), from_json(&saved("lower")).unwrap());
    graphs.extend(from_json(&saved("outline")).unwrap());
    graphs[1].globals[0].name = "a\"} \\N\n".into();
    fs::write(folder.path().join("graphs.dot"), to_dot(&graphs)).unwrap();
    let picture = output_of(Command::new("dot").args(["-Tsvg", "graphs.dot"]).current_dir(&folder));
    let products: usize = graphs.iter().map(|graph| graph.to_string().matches("= mul(").count()).sum();
    assert!(products > 0 && picture.matches(">mul</text>").count() == products);
    assert!(picture.contains(">a&quot;} \\N"));
}

/// The conformance suite's programs are too small for the cost models to choose strips, streams or prefetching.
#[test]
#[ignore = "needs mlir-opt, mlir-translate and Clang"]
fn mlir_gives_the_interpreters_bits_under_any_schedule() {
    for_each_trial(seeds(12), |seed, trial| {
        let options =
            Options { backend: BackendKind::Mlir, schedule: schedule(&mut generator(!seed)), ..Options::default() };
        difference(trial, &interpreted(trial), run(&*backends::start(&options).unwrap(), &trial.graph(), &trial.inputs))
    });
}

#[test]
#[ignore = "needs mlir-opt-19"]
fn mlir_opt_verifies_the_output_and_keeps_its_locations() {
    let folder = tempfile::tempdir().unwrap();
    let case = folder.path().join("a \"quoted\" é.toml");
    fs::write(&case, patchflux::case::EXAMPLES.iter().find(|example| example.name == "heat").unwrap().text).unwrap();
    let heat = patchflux::case::load(case.as_os_str(), &[]).unwrap().problem;
    let verified = |problem| {
        fs::write(folder.path().join("kernels.mlir"), emit(problem, &Options::default(), Form::Mlir).unwrap()).unwrap();
        let options = ["kernels.mlir", "--mlir-print-debuginfo", "--mlir-print-local-scope", "--mlir-print-op-generic"];
        output_of(Command::new("mlir-opt-19").args(options).current_dir(&folder))
    };
    // The first division of `laplacian` stands there.
    let is_located =
        |line: &str| line.contains("arith.divf") && line.ends_with(r#"a \22quoted\22 \C3\A9.toml":11:38)"#);
    assert!(verified(&heat).lines().any(is_located));

    let text = verified(&example("blast3d", &[]));
    let dialects =
        text.lines().filter_map(|line| Some(line.split_once('"')?.1.split_once("\"(")?.0.split_once('.')?.0));
    assert_eq!(
        dialects.collect::<BTreeSet<_>>(),
        ["arith", "builtin", "func", "math", "memref", "scf", "vector"].into()
    );
}
