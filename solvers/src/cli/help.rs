//! The examples under `--help`, and completions for shells.

use clap::Command;
use clap_complete::Shell;

/// What to type after the program's name. The tests run each command's lines in order.
const EXAMPLES: &[&str] = &[
    "run sod",
    "run sod --set 'domain.cells=[800]' --set scheme.flux=hll --out fine",
    "run sod --precision f32 --threads 1 --json",
    "check sod",
    "converge burgers --cells 50,100,200",
    "examples",
    "examples sod > tube.toml",
    "emit heat --to cpp",
    "emit heat --after fuse --kernel update",
    "emit sod --to exahype --backend openmp > sod.hpp",
    "mlir scale.mlir --input a.npy n.npy --out results",
    "explain heat",
    "devices --json",
    "new traffic",
    "schema > case.schema.json",
    "completions bash > patchflux.bash",
    "cache",
    "cache --clear",
];

/// The same command line, with examples for the program called `name`.
pub(super) fn with_examples(command: Command, name: &str) -> Command {
    let listed =
        |lines: &[&str]| lines.iter().fold("Examples:".to_owned(), |text, line| format!("{text}\n  {name} {line}"));
    let command = command.mut_subcommands(|own| {
        let lines: Vec<&str> =
            EXAMPLES.iter().copied().filter(|line| line.split(' ').next() == Some(own.get_name())).collect();
        if lines.is_empty() { own } else { own.after_help(listed(&lines)) }
    });
    command.after_help(listed(&["run sod", "examples burgers > mine.toml", "run mine.toml", "help run"]))
}

/// The script with which `shell` completes a command line.
pub(super) fn completions(shell: Shell, mut command: Command) -> String {
    let (name, mut script) = (command.get_bin_name().unwrap_or(command.get_name()).to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, name, &mut script);
    String::from_utf8_lossy(&script).into()
}
