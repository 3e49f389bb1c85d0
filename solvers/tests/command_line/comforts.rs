//! Help, completions and the kernel cache's command.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::{CLOCK, Desk, assert_mentions, finish, reply, text};

/// A shell in the desk's folder, which has `patchflux` on its path and a kernel cache of its own.
fn shell(desk: &Desk, program: &str, script: &str) -> String {
    let own = Path::new(env!("CARGO_BIN_EXE_patchflux")).with_file_name("");
    let path = env::join_paths([own].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let mut command = Command::new(program);
    command
        .args(["-c", script])
        .current_dir(desk.path("."))
        .env("PATH", path)
        .env("PATCHFLUX_CACHE", desk.path("cache"));
    // Looking for SYCL's devices would compile for seconds.
    text(&finish(command.env_remove("SYCLCXX"), 0).stdout).into()
}

#[test]
#[cfg(unix)]
#[ignore = "needs a C++ compiler, mlir-opt, and python3 with numpy"]
fn every_example_in_the_help_runs() {
    let desk = crate::mlir::desk_with_function();
    let section = |help: &str, title: &str| -> Vec<String> {
        let lines = help.lines().skip_while(|line| *line != title).skip(1);
        lines.take_while(|line| !line.is_empty()).map(|line| line.trim().to_owned()).collect()
    };
    let overview = shell(&desk, "sh", "patchflux --help");
    let mut lines = section(&overview, "Examples:");
    for command in section(&overview, "Commands:").iter().filter_map(|line| line.split(' ').next()) {
        let examples = section(&shell(&desk, "sh", &format!("patchflux help {command}")), "Examples:");
        assert!(command == "help" || !examples.is_empty(), "`{command}` has no example");
        lines.extend(examples);
    }
    assert!(lines.len() > 20, "{lines:?}");
    lines.iter().for_each(|line| drop(shell(&desk, "sh", line)));
    assert_eq!(shell(&desk, "sh", "patchflux --version"), format!("patchflux {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
#[cfg(target_os = "linux")]
fn bash_completes_commands_and_their_values() {
    let offered = |words: &[&str]| {
        let (last, line) = (words.len() - 1, words.join(" "));
        let call = format!("_patchflux patchflux {} {}", words[last], words[last - 1]);
        let script = format!(
            "source <(patchflux completions bash); COMP_WORDS=({line}); COMP_CWORD={last}; {call}; echo ${{COMPREPLY[*]}}"
        );
        shell(&Desk::with(""), "bash", &script)
    };
    assert_eq!(offered(&["patchflux", "conv"]), "converge\n");
    assert_eq!(offered(&["patchflux", "emit", "--to", "exa"]), "exahype\n");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn the_cache_is_shown_bounded_and_cleared() {
    let desk = Desk::with(CLOCK);
    let with_limit = |arguments: &str, limit: &str, status| {
        let mut command = desk.command(&format!("{arguments} --json"));
        reply(&finish(command.env("PATCHFLUX_CACHE", desk.path("cache")).env("PATCHFLUX_CACHE_MB", limit), status))
    };
    with_limit("run case.toml --backend cpu", "", 0);
    let full = with_limit("cache", "", 0);
    assert!(full["entries"].as_u64() > Some(1) && full["bytes"].as_u64() > Some(40_000), "{full}");
    assert_eq!(full["limit_bytes"], 500_000_000);

    with_limit("run case.toml --backend cpu --precision f32", "0.04", 0);
    assert!(with_limit("cache", "", 0)["bytes"].as_u64() <= Some(40_000));

    let notes = Path::new(full["folder"].as_str().unwrap()).join("notes.key");
    fs::write(&notes, "mine").unwrap();
    let cleared = with_limit("cache --clear", "", 0);
    assert!(cleared["entries"] == 0 && cleared["bytes"] == 0 && notes.is_file(), "{cleared}");
}

#[test]
fn a_malformed_limit_of_the_cache_is_refused() {
    let desk = Desk::with(CLOCK);
    for (arguments, limit) in [("cache", "lots"), ("run case.toml", "1GB"), ("check case.toml", "-1")] {
        let output = finish(desk.command(&format!("{arguments} --json")).env("PATCHFLUX_CACHE_MB", limit), 2);
        assert_mentions(&reply(&output), "PATCHFLUX_CACHE_MB must be a number of megabytes");
        assert!(!text(&output.stderr).contains("warning"));
    }
    assert_eq!(desk.list("."), ["case.toml"]);
}
