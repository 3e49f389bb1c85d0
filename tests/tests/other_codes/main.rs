//! What patchflux gives to other codes, each checked by the real tool or by a host that knows only the manual.

mod c;
mod dace;
mod exahype;
mod graphs;

use patchflux::{Problem, case};

fn example(name: &str, settings: &[&str]) -> Problem {
    case::load(name.as_ref(), &settings.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap().problem
}
