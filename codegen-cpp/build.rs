//! Sets `cfg(has_cxx)`, by which tests that need a C++ compiler show as ignored where there is none.
//! The library itself looks for a compiler when it runs.

use std::process::Command;

#[path = "src/compilers.rs"]
mod compilers;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_cxx)");
    println!("cargo::rerun-if-env-changed=CXX");
    let commands = match compilers::command_in("CXX") {
        Some(command) => vec![command],
        None => compilers::USUAL.map(|name| vec![name.to_owned()]).into(),
    };
    let runs = |command: &Vec<String>| {
        Command::new(&command[0]).args(&command[1..]).arg("--version").output().is_ok_and(|run| run.status.success())
    };
    if commands.iter().any(runs) {
        println!("cargo::rustc-cfg=has_cxx");
        println!("cargo::metadata=found=1");
    } else {
        // Look again once something has been installed.
        println!("cargo::rerun-if-env-changed=PATH");
        let path = std::env::var_os("PATH").unwrap_or_default();
        for folder in std::env::split_paths(&path).filter(|folder| folder.is_absolute() && folder.is_dir()) {
            println!("cargo::rerun-if-changed={}", folder.display());
        }
    }
}
