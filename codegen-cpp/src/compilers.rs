//! Which commands may be the C++ compiler. The build script includes this file too.

use std::path::Path;

/// The compilers to try, in order, when `CXX` names none.
pub(crate) const USUAL: [&str; 3] = ["c++", "g++", "clang++"];

/// The program and arguments in an environment variable, if it is set. No shell reads it; a lone path may hold spaces.
pub fn command_in(variable: &str) -> Option<Vec<String>> {
    let text = std::env::var_os(variable)?.to_string_lossy().into_owned();
    if Path::new(&text).is_file() {
        return Some(vec![text]);
    }
    let words: Vec<String> = text.split_whitespace().map(String::from).collect();
    (!words.is_empty()).then_some(words)
}
