//! Runs a row in processes of its own, and takes their cost. This program is each of them.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::Result;
use crate::rows::{self, Row};

const TURNS: usize = 3;
/// A row that has taken so many seconds gets no further turn.
const PATIENCE: f64 = 2.0;
const INTERFACE: &str = "EVERYTHING_INTERFACE";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interface {
    CommandLine,
    Rust,
}

impl Interface {
    const BOTH: [Self; 2] = [Self::CommandLine, Self::Rust];

    /// What this process is to be, if the benchmark has started it.
    pub fn of_process() -> Option<Self> {
        let name = std::env::var(INTERFACE).ok()?;
        Self::BOTH.into_iter().find(|interface| format!("{interface:?}") == name)
    }
}

/// A process's processor time, with that of those that it starts, and its own peak memory.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub bytes: f64,
}

/// The processor time that `command` takes.
pub fn seconds_of(command: &mut Command) -> Result<f64> {
    let so_far = || {
        // SAFETY: the record is plain numbers, which the call only fills in.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + 1e-6 * time.tv_usec as f64).sum::<f64>()
    };
    let (before, status) = (so_far(), command.stdin(Stdio::null()).status()?);
    if status.success() { Ok(so_far() - before) } else { Err(status.to_string().into()) }
}

/// Leaves this process's peak memory in the file `peak`, on Linux. What a parent is told includes its own.
pub fn note_peak() -> Result<()> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(fs::write("peak", kilobytes.unwrap_or("NaN"))?)
}

/// A row at one size, in a folder that holds `case.toml` and `data`. Its processes leave `reply` and `out` there.
pub struct Job<'a> {
    pub row: &'a Row,
    folder: TempDir,
}

impl<'a> Job<'a> {
    pub fn new(row: &'a Row, size: usize) -> Result<Self> {
        let job = Self { row, folder: tempfile::tempdir()? };
        if let Some(text) = row.case(size)? {
            fs::write(job.path("case.toml"), text)?;
        }
        for program in row.command().into_iter().filter(|word| word.ends_with(".mlir")) {
            fs::copy(rows::folder().join(program), job.path(program))?;
        }
        if let Some(data) = row.data {
            data.write(BufWriter::new(File::create(job.path("data"))?), size)?;
        }
        Ok(job)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The least cost through the command line and through Rust, for those that the row has.
    pub fn best_costs(&self) -> Result<[Option<Cost>; 2]> {
        let has = [self.row.calls.is_none(), self.path("case.toml").exists()];
        let (mut best, mut spent) = ([None::<Cost>; 2], 0.0);
        for turn in 0..TURNS {
            if turn > 1 && spent > PATIENCE {
                break;
            }
            // The command line goes last, since the baseline counts what it leaves.
            for index in [1, 0].into_iter().filter(|&index| has[index]) {
                let cost = self.run(Interface::BOTH[index])?;
                best[index] = best[index].filter(|best| best.seconds < cost.seconds).or(Some(cost));
                spent += cost.seconds;
            }
        }
        Ok(best)
    }

    pub fn run(&self, interface: Interface) -> Result<Cost> {
        for left in ["out", "cache"] {
            fs::remove_dir_all(self.path(left)).ok();
        }
        let mut command = Command::new(std::env::current_exe()?);
        command.current_dir(&self.folder).env(INTERFACE, format!("{interface:?}"));
        command.envs(self.row.cold.then(|| ("PATCHFLUX_CACHE", self.path("cache"))));
        command.stdout(File::create(self.path("reply"))?).stderr(File::create(self.path("errors"))?);
        match interface {
            Interface::CommandLine => command.args(self.arguments()),
            Interface::Rust => command.arg(&self.row.name),
        };
        let seconds =
            seconds_of(&mut command).map_err(|_| fs::read_to_string(self.path("errors")).unwrap_or_default())?;
        Ok(Cost { seconds, bytes: 1024.0 * fs::read_to_string(self.path("peak"))?.parse::<f64>()? })
    }

    fn arguments(&self) -> Vec<String> {
        let mut words = self.row.command();
        let has_case = self.path("case.toml").exists();
        words.extend(has_case.then_some("case.toml"));
        words.extend(["run", "converge"].contains(&words[0]).then_some("--out=out"));
        let flags = if has_case { self.row.flags() } else { Vec::new() };
        words.into_iter().chain(["--json"]).map(String::from).chain(flags).collect()
    }
}
