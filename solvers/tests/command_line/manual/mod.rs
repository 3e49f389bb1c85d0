//! The README and `docs/`. `docs/testing.md` says what is done with each part of a page.

mod page;
mod reader;

use std::path::Path;
use std::process::Command;

use rayon::prelude::*;
use serde_json::Value;

use crate::{finish, reply, text};
use page::{Page, Piece, is_in_repository, root};
use reader::Reader;

#[test]
fn links_anchors_and_paths_lead_somewhere() {
    let pages = Page::all();
    for page in &pages {
        for link in page.links().filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            assert!(path.exists(), "{page}: {link} leads to no file");
            assert!(anchor.is_empty() || Page::read(path).has_anchor(anchor), "{page}: {link} leads to no heading");
        }
        for path in page.commands().filter_map(|line| line.split(' ').next()).filter(|word| is_in_repository(word)) {
            assert!(root().join(path).exists(), "{page}: there is no {path}");
        }
    }
    for page in &pages[1..] {
        assert!(pages[0].links().any(|link| root().join(link) == page.path), "the README leaves out {page}");
    }
}

#[test]
fn cargo_has_the_packages_targets_and_features() {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata = reply(&finish(cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]), 0));
    let packages = metadata["packages"].as_array().unwrap();
    for page in Page::all() {
        for line in page.commands().filter(|line| line.starts_with("cargo ") || line.starts_with("--bench ")) {
            let words: Vec<&str> = line.split(' ').take_while(|&word| word != "--" && word != "#").collect();
            let fits = |package: &Value| {
                words.array_windows().all(|&[option, name]| match option {
                    "-p" | "--package" => package["name"] == name,
                    "--features" => name.split(',').all(|feature| package["features"][feature].is_array()),
                    "--path" => Path::new(package["manifest_path"].as_str().unwrap()).starts_with(root().join(name)),
                    "--test" | "--bench" | "--example" => (package["targets"].as_array().unwrap().iter())
                        .any(|target| target["name"] == name && target["kind"][0] == option[2..]),
                    _ => true,
                })
            };
            assert!(packages.iter().any(fits), "{page}: no package suits `{line}`");
        }
    }
}

#[test]
fn the_help_has_the_commands_and_their_options() {
    let help = |command: &str| Command::new(env!("CARGO_BIN_EXE_patchflux")).args(["help", command]).output().unwrap();
    for page in Page::all() {
        for line in page.commands() {
            let own = line.strip_prefix("patchflux ").filter(|rest| !rest.starts_with('-'));
            let mut words = own.unwrap_or(line).split(' ');
            let (command, options) = (words.next().unwrap(), words.filter(|word| word.starts_with("--")));
            // The text often leaves out the program's name, as in `emit --to cpp`.
            if own.is_some() || (line.contains(" --") && !line.starts_with('-') && help(command).status.success()) {
                let help = help(command);
                assert!(help.status.success(), "{page}: `{line}` is no command");
                for option in options {
                    assert!(text(&help.stdout).split_whitespace().any(|word| word == option), "{page}: `{line}`");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs every backend, the feature `mpi`, and DaCe in target/dace, as .ci/run installs them"]
fn every_command_and_listing_runs() {
    let doctests = std::fs::read_to_string(root().join("tests/src/lib.rs")).unwrap();
    // The tutorial builds a crate, so its test is with the others that do.
    Page::all().par_iter().filter(|page| !page.path.ends_with("tutorial.md")).for_each(|page| {
        let mut reader = Reader::of(page);
        for piece in page.pieces() {
            match piece {
                Piece::Span(line) if is_whole_command(line) => reader.run(line),
                Piece::Prose(_) | Piece::Span(_) | Piece::Block("text", _) => {}
                Piece::Block("sh", script) => reader.run(script),
                Piece::Block("console", transcript) => reader.replay(transcript),
                Piece::Block("rust" | "rust,no_run", _) => {
                    assert!(doctests.contains(&format!("/{page}\"")), "{page} is not among the doctests");
                }
                Piece::Block(_, listing) => reader.save(listing),
            }
        }
        reader.run_unused_cases();
    });
}

/// Whether it has arguments, and no placeholder such as `CASE` or `[--clear]`.
fn is_whole_command(line: &str) -> bool {
    let has_placeholder = line.contains(char::is_uppercase) || line.contains(" [");
    line.starts_with("patchflux ") && line.split(' ').count() > 2 && !has_placeholder
}
