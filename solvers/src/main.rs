//! The `patchflux` command.

fn main() -> std::process::ExitCode {
    patchflux::cli::main()
}
