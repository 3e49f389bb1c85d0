//! Has `mlir-opt` verify a text, spell out its named operations, and print it in one syntax.

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

use crate::Error;
use crate::mlir::{TOOL_PACKAGE, TOOL_SUFFIXES};

/// What `mlir-opt` calls the text.
pub(super) const STANDARD_INPUT: &str = "<stdin>";

/// The deepest nesting of brackets. Its parser recurses on them, as ours does.
const MAX_NESTING: usize = 100;
/// The most of its complaint that is passed on. That quotes a line, which may hold all of a model's weights.
const MAX_COMPLAINT: usize = 1000;

const OPTIONS: [&str; 6] = [
    "--allow-unregistered-dialect",
    "--lower-affine",
    "--convert-elementwise-to-linalg",
    "--linalg-generalize-named-ops",
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
];

pub(super) fn generic_form(name: &str, text: &str) -> Result<String, Error> {
    if let Some(line) = too_deep(text) {
        return Err(Error::Invalid(format!("{name}:{line}: brackets are nested more than {MAX_NESTING} deep")));
    }
    let output =
        TOOL_SUFFIXES.iter().find_map(|suffix| filter(&format!("mlir-opt{suffix}"), text).ok()).ok_or_else(|| {
            Error::Unavailable(format!("reading MLIR needs `mlir-opt`; install it with `apt install {TOOL_PACKAGE}`"))
        })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(Error::Invalid(match complaint.split_once("error: ").filter(|_| output.status.code().is_some()) {
        Some((place, cause)) => {
            // A front end's locations name its own files.
            let place = if place.contains(STANDARD_INPUT) { place.into() } else { format!("{name}: {place}") };
            let cause: Vec<&str> = cause.lines().take_while(|line| !line.contains("note: ")).collect();
            (place + &cause.join("\n")).replace(STANDARD_INPUT, name).chars().take(MAX_COMPLAINT).collect()
        }
        None => format!("{name}: `mlir-opt` failed on this text ({})", output.status),
    }))
}

fn filter(program: &str, text: &str) -> io::Result<Output> {
    let mut command = Command::new(program);
    let mut process =
        command.args(OPTIONS).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // It reads everything before it writes. If it stops early, its status tells why.
    process.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    process.wait_with_output()
}

/// The line at which brackets outside strings and comments pass the limit.
fn too_deep(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (number, line) in text.lines().enumerate() {
        let (mut is_quoted, mut before) = (false, 0);
        for byte in line.bytes() {
            match (before, byte) {
                (b'\\', _) => {}
                (_, b'"') => is_quoted = !is_quoted,
                _ if is_quoted => {}
                (b'/', b'/') => break,
                (b'-', b'>') => {}
                (_, b'(' | b'[' | b'{' | b'<') => depth += 1,
                (_, b')' | b']' | b'}' | b'>') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > MAX_NESTING {
                return Some(number + 1);
            }
            before = if before == b'\\' { 0 } else { byte };
        }
    }
    None
}
