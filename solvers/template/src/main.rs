fn main() -> std::process::ExitCode {
    patchflux::cli::main_with(&CRATE_NAME::catalogue())
}
