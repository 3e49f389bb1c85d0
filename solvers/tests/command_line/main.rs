//! The `patchflux` command, as users and their scripts see it.

mod atmospheres;
mod backends;
mod carbuncle;
mod comforts;
mod crates;
mod folders;
mod frames;
mod library;
#[cfg(unix)]
mod manual;
mod media;
mod mlir;
mod outflow;
mod precision;
#[cfg(unix)]
mod ranks;
mod readers;
mod records;
mod refinement;
mod replies;
mod resuming;
mod schema;
mod shapes;
mod steps;
#[cfg(unix)]
mod stopping;
mod totals;
mod verification;
mod walls;
mod wavelets;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A field that keeps time, so that it shows when it was written.
const CLOCK: &str = r#"
[equations]
name = "stencil"
update.u = "u + dt"

[domain]
lower = [0]
upper = [2]
cells = [8]

[boundary]
all = "periodic"

[initial]
u = 0

[time]
end = 0.3
dt = 0.05

[output]
every = 0.1
formats = ["vtk", "npy"]
"#;

/// A gas with all that a checkpoint must carry: steps that adapt, a source, and cells that fall back.
const GAS: &str = r#"
[equations]
name = "euler"
gamma = 1.4
source = [0, 0, "-rho", "-my"]

[domain]
lower = [0, 0]
upper = [1, 0.5]
cells = [12, 5]

[boundary]
x_lower = { value = { rho = 1.5, u = 0.5, p = 1 } }
x_upper = "outflow"
y = "wall"

[initial]
rho = 1
u = "if(x < 0.6, -6, 6)"
p = "0.01 + 0.01*y"

[scheme]
reconstruction = "weno5"

[time]
steps = 40

[output]
every = 0.05
formats = ["vtk", "npy", "csv"]
totals = 3
checkpoint = 1000
"#;

/// A working folder that holds `case.toml`.
struct Desk(TempDir);

impl Desk {
    fn with(case: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        fs::write(desk.path("case.toml"), case).unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The visible entries of a folder, sorted.
    fn list(&self, folder: &str) -> Vec<String> {
        let names = fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<String> = names.map(|name| name.into_string().unwrap()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }

    /// `patchflux` with these arguments, which are split at spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_patchflux"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env("PATCHFLUX_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels"));
        command
    }

    /// Runs the case in the interpreter, expects `status`, and gives the JSON reply.
    #[track_caller]
    fn run(&self, options: &str, status: i32) -> Value {
        reply(&finish(&mut self.command(&format!("run case.toml --backend reference --json {options}")), status))
    }

    /// The times and files in `out/solution.pvd`, which must be closed.
    fn series(&self) -> Vec<(f64, String)> {
        let text = self.read("out/solution.pvd");
        assert!(text.ends_with("</VTKFile>\n"));
        let entries = text.lines().filter(|line| line.contains("<DataSet"));
        let quoted = entries.map(|line| line.split('"').collect::<Vec<_>>());
        quoted.map(|parts| (parts[1].parse().unwrap(), parts[3].to_owned())).collect()
    }

    /// The results in a folder, without what tells how they were computed.
    fn results(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut results = BTreeMap::new();
        for name in self.list(folder) {
            let path = format!("{folder}/{name}");
            if self.path(&path).is_dir() {
                results.extend(self.results(&path).into_iter().map(|(file, bytes)| (format!("{name}/{file}"), bytes)));
            } else if name == "summary.json" {
                let summary: Value = serde_json::from_str(&self.read(&path)).unwrap();
                let keys =
                    ["steps", "time", "cell_updates", "fallback_cells", "halved_steps", "totals", "drift", "rms"];
                results.insert(name, keys.map(|key| summary[key].to_string()).join(" ").into());
            } else if name != "checkpoint.bin" {
                results.insert(name, fs::read(self.path(&path)).unwrap());
            }
        }
        results
    }

    #[track_caller]
    fn assert_same_results(&self, first: &str, second: &str) {
        let [first, second] = [first, second].map(|folder| self.results(folder));
        assert_eq!(first.keys().collect::<Vec<_>>(), second.keys().collect::<Vec<_>>());
        first.iter().for_each(|(name, bytes)| assert!(*bytes == second[name], "{name} differs"));
    }

    /// A CSV file's columns.
    fn table(&self, name: &str) -> BTreeMap<String, Vec<f64>> {
        let mut reader = csv::Reader::from_path(self.path(name)).unwrap();
        let rows: Vec<Vec<f64>> = reader.deserialize().map(Result::unwrap).collect();
        let names = reader.headers().unwrap().iter().enumerate();
        names.map(|(column, name)| (name.into(), rows.iter().map(|row| row[column]).collect())).collect()
    }

    fn array(&self, name: &str) -> Vec<f64> {
        npyz::NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap().into_vec().unwrap()
    }
}

#[track_caller]
fn finish(command: &mut Command, status: i32) -> Output {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{}", text(&output.stderr));
    output
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// Standard output, which must be one JSON object and nothing else.
#[track_caller]
fn reply(output: &Output) -> Value {
    Value::Object(serde_json::from_slice(&output.stdout).unwrap())
}

#[track_caller]
fn assert_mentions(reply: &Value, words: &str) {
    assert!(reply["error"].as_str().unwrap().contains(words), "{reply}");
}
