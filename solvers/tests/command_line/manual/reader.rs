//! Someone who types what a page says.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use patchflux::case::EXAMPLES;

use super::page::{Page, is_in_repository, root};
use crate::ranks::ONE_MACHINE;
use crate::{CLOCK, Desk, text};

/// `patchflux` cuts runs short, and `srun` starts one process.
const PROGRAMS: [(&str, &str); 2] = [
    ("patchflux", r#"[ "$1" = run ] && set -- "$@" --set time.steps=3; exec "$REAL_PATCHFLUX" "$@""#),
    ("srun", r#"while [ "${1#-}" != "$1" ]; do shift; done; exec "$@""#),
];

/// Stand-ins for the data files that listings name. A file's content tells its format, whatever its extension.
const DATA: [(&str, &str); 10] = [
    ("gauges/harbour mouth.csv", "t,eta\n0,0\n600,50"),
    ("coast.asc", "ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 2000\n9 8\n7 6"),
    ("harbour.xyz", "0 0 5\n900 0 5\n0 900 5\n900 900 5"),
    ("current.npy", "0 0 1\n4000 0 1\n0 3000 1\n4000 3000 1"),
    ("ocean.asc", "ncols 2\nnrows 2\nxllcorner 139\nyllcorner 30\ncellsize 8\n-900 -4000\n-900 -4000"),
    ("harbour.asc", "ncols 2\nnrows 2\nxllcorner 141\nyllcorner 38\ncellsize 0.5\n5 -20\n5 -20"),
    ("quake.xyz", "143 37 1\n144 37 2\n143 39 1\n144 39 2"),
    ("Benchmark_2_input.txt", "0 0\n22.5 0.01"),
    ("Benchmark_2_Bathymetry.txt", "0 0 0.1\n6 0 -0.1\n0 4 0.1\n6 4 -0.1"),
    (
        "model.npy",
        "0 0 0 2e3\n2e3 0 0 2e3\n0 2e3 0 2e3\n2e3 2e3 0 2e3\n0 0 1e3 3e3\n2e3 0 1e3 3e3\n0 2e3 1e3 3e3\n2e3 2e3 1e3 3e3",
    ),
];

pub struct Reader<'a> {
    page: &'a Page,
    desk: Desk,
    /// The listings that no command has named yet.
    unused: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    pub fn of(page: &'a Page) -> Self {
        let reader = Self { page, desk: Desk::with(CLOCK), unused: Vec::new() };
        for (name, script) in PROGRAMS.map(|(name, script)| (format!("bin/{name}"), script)) {
            reader.write(&name, &format!("#!/bin/sh\n{script}\n"));
            fs::set_permissions(reader.desk.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        DATA.iter().for_each(|(name, content)| reader.write(name, content));
        reader
    }

    /// Writes the file that the first line names. A listing with no name must come from a bundled example.
    pub fn save(&mut self, listing: &'a str) {
        let first = listing.lines().next().unwrap();
        if let Some(name) = first.strip_prefix("# ").or(first.strip_prefix("// ")).filter(|name| !name.contains(' ')) {
            self.write(name, listing);
            self.unused.push(name);
        } else {
            let is_excerpt = EXAMPLES.iter().any(|example| listing.lines().all(|line| example.text.contains(line)));
            assert!(is_excerpt, "{}: this names no file, and is in no example:\n{listing}", self.page);
        }
    }

    /// Runs a script, but for what would build or install.
    pub fn run(&mut self, script: &str) {
        let script = script.replace("cargo run --release -- ", "patchflux ");
        let is_slow = |line: &str| line.starts_with("cargo ") || line.split(' ').take(1).any(is_in_repository);
        let script = script.lines().filter(|line| !is_slow(line)).collect::<Vec<_>>().join("\n");
        let (has_succeeded, printed) = self.attempt(&script);
        assert!(has_succeeded, "{}: {script}\n{printed}", self.page);
    }

    /// Runs each command after a `$`, which must print the lines below it.
    pub fn replay(&mut self, transcript: &str) {
        for exchange in transcript.strip_prefix("$ ").unwrap().split("\n$ ") {
            let (line, shown) = exchange.split_once('\n').unwrap();
            let (has_succeeded, printed) = self.attempt(line);
            assert_eq!(has_succeeded, !shown.starts_with("error:"), "{}: {line}\n{printed}", self.page);
            let masked = without_figures(&printed);
            shown.split("...\n").map(without_figures).fold(masked.as_str(), |rest, part| {
                let found = rest.split_once(&part);
                found.unwrap_or_else(|| panic!("{}: `{line}` does not print `{part}`:\n{printed}", self.page)).1
            });
        }
    }

    pub fn run_unused_cases(mut self) {
        while let Some(name) = self.unused.pop() {
            assert!(name.ends_with(".toml"), "{}: no command uses {name}", self.page);
            self.run(&format!("patchflux run {name}"));
        }
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.desk.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Whether `script` succeeds, and what it prints.
    fn attempt(&mut self, script: &str) -> (bool, String) {
        self.unused.retain(|name| !script.contains(name));
        let (first, usual) = ([self.desk.path("bin"), root().join("target/dace/bin")], env::var_os("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", script]).current_dir(self.desk.path(""));
        bash.env("PATH", env::join_paths(first.into_iter().chain(env::split_paths(&usual))).unwrap());
        bash.env("REAL_PATCHFLUX", env!("CARGO_BIN_EXE_patchflux")).env("SLURM_CPUS_PER_TASK", "1").envs(ONE_MACHINE);
        bash.env("PATCHFLUX_CACHE", self.desk.path("cache")).env("DACE_CONFIG", self.desk.path("dace.conf"));
        // Looking for SYCL's devices would compile for seconds.
        let output = bash.env_remove("SYCLCXX").output().unwrap();
        (output.status.success(), [text(&output.stdout), text(&output.stderr)].concat())
    }
}

/// The words of `text` without numbers, which differ between machines, and without comments.
fn without_figures(text: &str) -> String {
    let words = text.lines().flat_map(|line| line.split_whitespace().take_while(|&word| word != "#"));
    let is_number = |word: &str| word.trim_start_matches(['-', '[', '(']).starts_with(|own: char| own.is_ascii_digit());
    words.filter(|word| !is_number(word)).collect::<Vec<_>>().join(" ").replace(|own: char| own.is_ascii_digit(), "")
}
