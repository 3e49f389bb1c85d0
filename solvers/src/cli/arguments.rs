//! The commands and their options.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use patchflux_dsl::Precision;

use crate::run::Destination;
use crate::{BackendKind, Form};

const PRECISIONS: &[(&str, Precision)] = &[("f32", Precision::F32), ("f64", Precision::F64)];

/// Solve PDEs on grids with generated, vectorised code.
#[derive(Parser)]
#[command(name = "patchflux", version)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object on standard output, and nothing else
    #[arg(long, global = true)]
    pub json: bool,
}

impl Arguments {
    /// This process's arguments.
    pub fn of_process() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&Self::command_line().try_get_matches()?)
    }

    /// The commands, for the name that the program was started with.
    pub fn command_line() -> clap::Command {
        let path = std::env::args_os().next().unwrap_or_default();
        let name = Path::new(&path).file_stem().map_or("patchflux".into(), |name| name.to_string_lossy());
        super::help::with_examples(Self::command().bin_name(&*name), &name)
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run a case file, or a bundled example by name
    Run(RunArguments),
    /// Look for mistakes in a case and its equations, and show the memory, steps and time that a run will take
    Check(CaseArguments),
    /// Solve a case on several grids, and show its errors and their order
    Converge(ConvergeArguments),
    /// List the bundled examples, or print one to start from
    Examples {
        /// The example to print
        #[arg(value_parser = PossibleValuesParser::new(crate::case::EXAMPLES.iter().map(|example| example.name)))]
        name: Option<String>,
    },
    /// Print a case's kernels as syntax trees, graphs or a backend's code, or export one for another code
    Emit(EmitArguments),
    /// Time a case's first steps, and show each kernel's schedule, work and distance from this machine's limits
    Explain(CaseArguments),
    /// List each backend's devices, or what it lacks and how to install that
    Devices,
    /// Create a solver crate that builds, runs and passes its own accuracy test
    New {
        /// The new folder, which gives the crate its name
        name: PathBuf,
    },
    /// Run an MLIR function on tensors, and write its results as 0.npy, 1.npy, ...
    Mlir(MlirArguments),
    /// Print the JSON Schema by which editors complete and check case files
    Schema,
    /// Print the script with which a shell completes these commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Show the kernel cache's folder, size and limit
    Cache {
        /// Remove all its entries first
        #[arg(long)]
        clear: bool,
    },
}

#[derive(Args)]
pub(super) struct MlirArguments {
    /// A file of MLIR's text
    pub file: PathBuf,
    /// A .npy file for each of the function's arguments, in order; may be repeated
    #[arg(long, value_name = "A.npy", num_args = 1..)]
    pub input: Vec<PathBuf>,
    /// The function [default: main, or the only one that no other calls]
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    #[command(flatten)]
    pub runner: RunnerArguments,
    #[command(flatten)]
    pub folder: FolderArguments,
}

#[derive(Args)]
pub(super) struct RunArguments {
    #[command(flatten)]
    pub case: CaseArguments,
    #[command(flatten)]
    pub folder: FolderArguments,
    /// Go on with a speed that is too small, complex eigenvalues or conversions that do not invert
    #[arg(long)]
    pub unchecked: bool,
    /// Go on from the checkpoint in the folder of --out, or start again if it has none
    #[arg(long, requires = "out", conflicts_with = "force")]
    pub resume: bool,
    /// Write a checkpoint and stop after this long, as in 3600, 1h30m or 01:30:00
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub wall_time: Option<Duration>,
    /// The wall time between checkpoints [default: 3m, or more if they take long to write]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub checkpoint_every: Option<Duration>,
}

#[derive(Args)]
pub(super) struct ConvergeArguments {
    #[command(flatten)]
    pub case: CaseArguments,
    /// Each grid's cells along x; the other axes follow in proportion
    #[arg(long, value_name = "N,N,...", value_delimiter = ',', default_value = "32,64,128")]
    pub cells: Vec<usize>,
    #[command(flatten)]
    pub folder: FolderArguments,
}

#[derive(Args)]
#[command(mut_arg("case", |case| case.help("A case file, a bundled example, or a .json file of graphs")))]
pub(super) struct EmitArguments {
    #[command(flatten)]
    pub case: CaseArguments,
    /// What to print [default with --after: sdfg]
    #[arg(long, value_name = "FORM", value_parser = choice(&Form::ALL), required_unless_present = "after")]
    pub to: Option<Form>,
    /// Show the graphs after this pass; `lower` is before the first
    #[arg(long, value_name = "PASS")]
    pub after: Option<String>,
    /// Print only this kernel [default: all, or the first for c, header and dace]
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// What exported names start with [default: the case's name]
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Args)]
pub(super) struct FolderArguments {
    /// The folder for the results [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace the results of an earlier run in that folder; other files stay
    #[arg(long)]
    pub force: bool,
}

impl FolderArguments {
    pub fn destination(self, name: &str) -> Destination {
        match self.out {
            None => Destination::Numbered(name.into()),
            Some(path) if self.force => Destination::Replace(path),
            Some(path) => Destination::Folder(path),
        }
    }
}

#[derive(Args)]
pub(super) struct CaseArguments {
    /// A case file, or the name of a bundled example
    pub case: OsString,
    /// Change a key of the case, as in --set 'domain.cells=[64,64]'; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    pub runner: RunnerArguments,
    /// The type of real numbers
    #[arg(long, default_value = "f64", value_parser = choice(PRECISIONS))]
    pub precision: Precision,
}

#[derive(Args)]
pub(super) struct RunnerArguments {
    /// What runs the kernels [default: cpu, or reference if there is no C++ compiler]
    #[arg(long, value_parser = choice(&BackendKind::ALL))]
    pub backend: Option<BackendKind>,
    /// The backend's device, by its number under `devices` or by part of its name [default: the first GPU]
    #[arg(long)]
    pub device: Option<String>,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

/// Reads one of an option's named values.
fn choice<T: Copy + Send + Sync>(values: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().map(|&(name, _)| name))
        .map(move |given| values.iter().find(|(name, _)| *name == given).expect("clap takes only these names").1)
}

/// Seconds, a time with units, or hours, minutes and seconds as schedulers write them.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = match (text.parse(), &text.split(':').collect::<Vec<_>>()[..]) {
        (Ok(seconds), _) => Duration::try_from_secs_f64(seconds).ok(),
        (_, [hours, minutes, seconds]) => humantime::parse_duration(&format!("{hours}h {minutes}m {seconds}s")).ok(),
        // To `humantime` that is months.
        _ if text.contains('M') => None,
        _ => humantime::parse_duration(text).ok(),
    };
    parsed.ok_or("give seconds, a time with units as in 1h30m, or HH:MM:SS")
}
