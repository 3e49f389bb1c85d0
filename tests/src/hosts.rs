//! Building and running the programs in `hosts/`, which stand for other codes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use patchflux::{BackendKind, Form, Options, Problem, emit};
use patchflux_codegen_cpp::command_in;

/// One of those files.
pub fn host(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("hosts").join(name)
}

/// The command in an environment variable, or else the `usual` program.
pub fn tool(variable: &str, usual: &str) -> Command {
    let words = command_in(variable).unwrap_or(vec![usual.into()]);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// What a command prints. It must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [printed, complaints] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{printed}\n{complaints}", output.status);
    printed
}

/// The 3D Euler equations on patches of 8³ cells.
pub fn euler_patches() -> Problem {
    let settings = ["domain.patch=[8, 8, 8]".into()];
    patchflux::case::load(host("../peers/cases/euler3d.toml").as_os_str(), &settings).expect("the case loads").problem
}

/// What `hosts/exahype.cpp` finds.
#[derive(Debug)]
pub struct Comparison {
    /// The largest difference between the kernel and the plain loop.
    pub difference: f64,
    /// The plain loop's nanoseconds a cell.
    pub plain: f64,
    /// The kernel's.
    pub exported: f64,
}

/// Builds that host with `compiler` round a problem's kernel, and runs it for some rounds on some patches.
pub fn compare_in_exahype(
    problem: &Problem,
    backend: BackendKind,
    compiler: &mut Command,
    [patches, rounds]: [usize; 2],
) -> Comparison {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let header =
        emit(problem, &Options { backend, ..Options::default() }, Form::ExaHype).expect("the problem is exported");
    fs::write(folder.path().join("kernel.hpp"), header).expect("the folder takes a file");
    let program = folder.path().join("host");
    output_of(compiler.args(["-std=c++17", "-I"]).arg(folder.path()).arg(host("exahype.cpp")).arg("-o").arg(&program));
    let printed = output_of(Command::new(program).args([patches, rounds].map(|number| number.to_string())));
    let numbers: Vec<f64> = printed.split_whitespace().map(|word| word.parse().expect("it prints numbers")).collect();
    Comparison { difference: numbers[0], plain: numbers[1], exported: numbers[2] }
}
