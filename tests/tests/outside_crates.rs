//! Crates outside the workspace: the one that `new` creates, the example in its place, and the tutorial's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

fn in_repository(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

/// Where a user types commands.
struct Shell {
    folder: PathBuf,
    _home: TempDir,
}

impl Shell {
    /// It starts inside another workspace, which a new crate must keep out of.
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("Cargo.toml"), "[workspace]\n").unwrap();
        Self { folder: home.path().into(), _home: home }
    }

    /// Whether `line` succeeds, and what it prints.
    fn attempt(&mut self, line: &str) -> (bool, String) {
        let words: Vec<&str> = line.split_whitespace().take_while(|&word| word != "#").collect();
        match words[..] {
            ["patchflux", "new", name] => {
                patchflux::scaffold::create(&self.folder.join(name)).unwrap();
                // With the workspace's lock file and target folder, other packages are neither fetched nor built again.
                fs::write(self.folder.join(name).join("Cargo.lock"), in_repository("Cargo.lock")).unwrap();
            }
            ["cd", name] => self.folder.push(name),
            ["cargo", ref arguments @ ..] => {
                let mut command = Command::new(env!("CARGO"));
                command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
                let output = command.arg("--offline").args(arguments).current_dir(&self.folder).output().unwrap();
                let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
                return (output.status.success(), text);
            }
            _ => panic!("`{line}` is no command that this test knows"),
        }
        (true, String::new())
    }

    fn run(&mut self, line: &str) -> String {
        let (has_succeeded, text) = self.attempt(line);
        assert!(has_succeeded && !text.contains("warning"), "{line}: {text}");
        text
    }

    /// Runs the command that opens a `transcript`, which must print the other lines. Figures may differ.
    fn replay(&mut self, transcript: &str) {
        let masked = |line: &str| {
            let words = line.split_whitespace().filter(|word| !word.contains(|own: char| own.is_ascii_digit()));
            words.collect::<Vec<_>>().join(" ")
        };
        let (line, shown) = transcript.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        let (has_succeeded, text) = self.attempt(line);
        assert_eq!(has_succeeded, !shown.contains("error:"), "{line}: {text}");
        for shown in shown.lines().filter(|&shown| shown != "...") {
            assert!(masked(&text).contains(&masked(shown)), "`{line}` does not print `{shown}`: {text}");
        }
    }
}

/// The language and the text of each fenced block.
fn blocks(markdown: &str) -> impl Iterator<Item = (&str, &str)> {
    markdown.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

#[test]
#[ignore = "builds patchflux again, which takes minutes"]
fn a_new_crate_builds_runs_and_passes_its_tests() {
    let mut shell = Shell::new();
    shell.run("patchflux new my-solver");
    shell.run("cd my-solver");
    assert_eq!(shell.run("cargo test").matches("test result: ok. 1 passed").count(), 2);
    let readme = fs::read_to_string(shell.folder.join("README.md")).unwrap();
    for line in blocks(&readme).flat_map(|(_, commands)| commands.lines()) {
        shell.run(line);
    }
    assert!(shell.folder.join("runs/case-001/final/density.npy").is_file());

    // It has no MPI, so it must not run once on each rank.
    let mut launched = Command::new(Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug/my-solver"));
    launched.args(["run", "case.toml", "--out", "both"]).current_dir(&shell.folder);
    let refused = launched.envs([("OMPI_COMM_WORLD_SIZE", "2"), ("OMPI_COMM_WORLD_RANK", "1")]).output().unwrap();
    assert!(refused.status.code() == Some(4) && String::from_utf8_lossy(&refused.stderr).contains("--features mpi"));
    assert!(!shell.folder.join("both").exists());

    let example = in_repository("solvers/examples/two_layers.rs");
    assert!(example.lines().count() < 100);
    fs::write(shell.folder.join("src/main.rs"), example).unwrap();
    shell.run("cargo run");
    assert!(shell.folder.join("runs/two-layers-001/summary.json").is_file());
}

/// A file's first line names it. A `diff` of `src/lib.rs` holds for the block after it.
#[test]
#[ignore = "builds patchflux again, which takes minutes"]
fn the_tutorial_works_as_it_is_written() {
    let (mut shell, mut printed) = (Shell::new(), String::new());
    let tutorial = in_repository("docs/tutorial.md");
    let mut blocks = blocks(&tutorial);
    while let Some((language, text)) = blocks.next() {
        let first_two: Vec<&str> = text.lines().take(2).collect();
        match language {
            "sh" => printed = text.lines().map(|line| shell.run(line)).collect(),
            "console" => shell.replay(text),
            "rust" | "toml" => fs::write(shell.folder.join(first_two[0].split_once(' ').unwrap().1), text).unwrap(),
            "diff" => {
                let path = shell.folder.join("src/lib.rs");
                let sound = fs::read_to_string(&path).unwrap();
                fs::write(&path, sound.replace(&first_two[0][1..], &first_two[1][1..])).unwrap();
                shell.replay(blocks.next().unwrap().1);
                fs::write(&path, sound).unwrap();
            }
            _ => assert_eq!(language, "text"),
        }
    }
    let tests = tutorial.matches("#[test]").count();
    assert_eq!(printed.lines().filter(|line| line.ends_with("... ok")).count(), tests, "{printed}");
}
