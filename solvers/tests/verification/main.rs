//! `check` and `converge`, from Rust and in the interpreter.

mod manufactured;
mod orders;

use patchflux::case::{Case, Catalogue};
use patchflux::{BackendKind, Error, Options};

fn options() -> Options {
    Options { backend: BackendKind::Reference, threads: Some(1), ..Options::default() }
}

/// A case in a file called `case.toml`, with `--set` options.
fn parse(text: &str, overrides: &[&str]) -> Result<Case, Error> {
    Catalogue::default().parse("case.toml", text, &overrides.iter().map(|&own| own.into()).collect::<Vec<_>>())
}

#[track_caller]
fn case(text: &str, overrides: &[&str]) -> Case {
    parse(text, overrides).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, words: &[&str]) {
    let Err(Error::Input(message)) = outcome else { panic!("no refusal that mentions {words:?}") };
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
}
