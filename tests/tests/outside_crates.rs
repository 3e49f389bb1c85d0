//! Crates outside the workspace: the one that `new` creates, and the example in its place.

use std::fs;
use std::path::Path;
use std::process::Command;

fn cargo(folder: &Path, arguments: &[&str]) -> String {
    // With the workspace's lock file and target folder, the other packages are neither fetched nor all built again.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut command = Command::new(env!("CARGO"));
    let output = command.arg("--offline").args(arguments).current_dir(folder).env("CARGO_TARGET_DIR", target);
    let output = output.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && !text.contains("warning"), "cargo {arguments:?}: {text}");
    text
}

#[test]
#[ignore = "builds patchflux again, which takes minutes"]
fn a_new_crate_builds_runs_and_passes_its_tests() {
    let (repository, parent) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), tempfile::tempdir().unwrap());
    fs::write(parent.path().join("Cargo.toml"), "[workspace]\n").unwrap();
    let folder = parent.path().join("my-solver");
    patchflux::scaffold::create(&folder).unwrap();
    fs::copy(repository.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();

    assert_eq!(cargo(&folder, &["test"]).matches("test result: ok. 1 passed").count(), 2);
    let readme = fs::read_to_string(folder.join("README.md")).unwrap();
    for command in readme.lines().filter_map(|line| line.strip_prefix("cargo ")?.split('#').next()) {
        cargo(&folder, &command.split_whitespace().collect::<Vec<_>>());
    }
    assert!(folder.join("runs/case-001/final/density.npy").is_file());

    let example = fs::read_to_string(repository.join("solvers/examples/two_layers.rs")).unwrap();
    assert!(example.lines().count() < 100);
    fs::write(folder.join("src/main.rs"), example).unwrap();
    cargo(&folder, &["run"]);
    assert!(folder.join("runs/two-layers-001/summary.json").is_file());
}
