//! The command line: results go to standard output, and everything else to standard error.

mod arguments;
mod commands;
mod help;
mod mlir;
mod signals;

use std::cell::OnceCell;
use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use arguments::Arguments;
use clap::error::ErrorKind;

use crate::case::Catalogue;
use crate::ranks::Launch;
use crate::run::failure_json;
use crate::{Error, Ranks};

/// The exit status of a run that has stopped early, with a checkpoint.
const STOPPED: u8 = 5;
const SMALLER_STEP: &str = "if the step is too large to be stable, lower `time.cfl` or `time.dt`";

/// Runs the `patchflux` command with this process's arguments.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     patchflux::cli::main()
/// }
/// ```
pub fn main() -> ExitCode {
    main_with(&Catalogue::default())
}

/// The same as [`main`], for case files that may name what `catalogue` holds. It gives a crate every command.
///
/// ```no_run
/// use patchflux::Method;
/// use patchflux::case::Catalogue;
/// use patchflux::equations::Euler;
///
/// fn main() -> std::process::ExitCode {
///     let helium = Catalogue::default().equations("helium", &[], |_| Ok(Method::from_law(Euler::<2>::new(5.0 / 3.0))));
///     patchflux::cli::main_with(&helium)
/// }
/// ```
pub fn main_with(catalogue: &Catalogue) -> ExitCode {
    let started = Instant::now();
    let (json, command) = match Arguments::of_process() {
        Ok(Arguments { command, json }) => (json, Ok(command)),
        Err(help) if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            help.exit()
        }
        Err(mistake) => (std::env::args_os().any(|argument| argument == "--json"), Err(usage_error(&mistake))),
    };
    let folder = OnceCell::new();
    let job = |ranks: &Ranks| {
        let Some(reply) = commands::execute(command?, catalogue, ranks, started, &folder)? else { return Ok(false) };
        print(&if json { format!("{:#}", reply.json) } else { reply.text })?;
        Ok(reply.json["stopped"] == true)
    };
    Ranks::launched_and(job, |outcome| match outcome {
        Ok(is_stopped) => ExitCode::from(if is_stopped { STOPPED } else { 0 }),
        Err(error) => report(&error, folder.get(), json),
    })
}

/// Tells of a failure, and of the `folder` in which a run that had started has left its frames.
fn report(error: &Error, folder: Option<&String>, json: bool) -> ExitCode {
    note(format_args!("error: {error}"));
    if let Error::Breakdown(_) = error {
        note(format_args!("hint: {SMALLER_STEP}; the command `check` looks for mistakes in the equations"));
    }
    let mut object = failure_json(error);
    if let Some(folder) = folder {
        note(format_args!("What was written until then is in {folder}"));
        object["folder"] = folder.as_str().into();
    }
    if json {
        // The first failure is the one to report.
        print(&format!("{object:#}")).ok();
    }
    ExitCode::from(error.exit_status())
}

fn usage_error(mistake: &clap::Error) -> Error {
    Error::Input(mistake.to_string().trim_start_matches("error: ").trim_end().to_owned())
}

/// Prints a result. A reader that has seen enough and closed the pipe is no failure.
fn print(text: &str) -> Result<(), Error> {
    if !is_speaker() {
        return Ok(());
    }
    match writeln!(io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Output(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Prints a line on standard error, whose own failure there is nowhere to report.
fn note(line: fmt::Arguments<'_>) {
    if is_speaker() {
        writeln!(io::stderr(), "{line}").ok();
    }
}

/// Of the processes that `mpirun` has started, only the first prints. Without MPI any may be the first to end.
fn is_speaker() -> bool {
    Launch::of_process().rank == 0 || !cfg!(feature = "mpi")
}
