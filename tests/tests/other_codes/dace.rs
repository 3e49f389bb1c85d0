//! DaCe runs exported steps to the interpreter's answers.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use patchflux::{BackendKind, Form, Options, Problem, Simulation, emit};
use patchflux_tests::fields::field;
use patchflux_tests::hosts::{host, output_of};
use serde_json::{Value, json};

use crate::example;

/// Compares five steps, whose ghosts NumPy's `padding` fills. Gives DaCe's reply, and the size of a sixth step.
fn assert_agrees(problem: &Problem, padding: &str) -> (Value, f64) {
    let options = Options { backend: BackendKind::Reference, ..Options::default() };
    let mut simulation = Simulation::new(problem, &options).unwrap();
    let fields = |simulation: &mut Simulation| -> Vec<f64> {
        problem.evolved_names().iter().flat_map(|name| field(simulation, name)).collect()
    };
    let step = |simulation: &mut Simulation| {
        let before = simulation.time();
        simulation.step().unwrap();
        simulation.time() - before
    };
    let initial = fields(&mut simulation);
    let steps: Vec<f64> = (0..5).map(|_| step(&mut simulation)).collect();

    let folder = tempfile::tempdir().unwrap();
    let job = json!({ "fields": initial, "cells": problem.mesh.cells(), "padding": padding, "dt": steps });
    fs::write(folder.path().join("job.json"), job.to_string()).unwrap();
    fs::write(folder.path().join("step.sdfg"), emit(problem, &Options::default(), Form::Dace).unwrap()).unwrap();
    // DaCe looks for its CMake on the path.
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/dace/bin");
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs.clone()].into_iter().chain(env::split_paths(&path))).unwrap();
    let mut python = Command::new(programs.join("python"));
    python
        .current_dir(&folder)
        .env("PATH", path)
        .env("DACE_CONFIG", folder.path().join("dace.conf"))
        .env("OMP_NUM_THREADS", "2");
    let reply: Value =
        serde_json::from_str(&output_of(python.arg(host("step_in_dace.py")).args(["step.sdfg", "job.json"]))).unwrap();

    let (found, expected) = (reply["fields"].as_array().unwrap(), fields(&mut simulation));
    assert!(found.len() == expected.len() && expected != initial);
    for (found, expected) in found.iter().zip(expected) {
        assert!((found.as_f64().unwrap() - expected).abs() < 1e-14, "{found} is not {expected}");
    }
    assert!(reply["results"]["guard"] == 0.0 && reply["broken"].as_array().unwrap().contains(&json!("guard")));
    (reply, step(&mut simulation))
}

#[test]
#[ignore = "needs DaCe in target/dace, as .ci/run installs it"]
fn dace_runs_heat_with_a_source() {
    let update = "equations.update.u=u + dt*(kappa*laplacian + exp(-u)*sin(3*x)*y)";
    assert_agrees(&example("heat", &["domain.cells=[23, 14]", update]), "symmetric");
}

#[test]
#[ignore = "needs DaCe in target/dace, as .ci/run installs it"]
fn dace_runs_euler_and_finds_the_next_step() {
    let initial =
        "initial={ rho = '1 + 0.2*sin(2*pi*(x + y + z))', u = 0.3, v = -0.2, w = 0.1, p = '1 + 0.1*cos(2*pi*x)' }";
    let domain = "domain={ lower = [0, 0, 0], upper = [1, 1, 1], cells = [11, 7, 6] }";
    let (reply, next) = assert_agrees(
        &example(
            "blast3d",
            &[
                domain,
                initial,
                "boundary={ all = 'periodic' }",
                "scheme={}",
                "time={ steps = 9, cfl = 0.7 }",
                "output={}",
            ],
        ),
        "wrap",
    );
    assert!((reply["results"]["crossing_rate"].as_f64().unwrap() * next - 0.7).abs() < 1e-14, "{}", reply["results"]);
}
