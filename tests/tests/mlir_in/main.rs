//! Imported MLIR functions: their answers against MLIR's own lowering, their buffers, and what is refused.
//!
//! `cargo test -p patchflux-tests --test mlir_in -- --include-ignored`

mod buffers;
mod programs;
mod random;
mod refusals;
mod scalars;

use patchflux::mlir::{self, Array, Element, Function, Outcome};
use patchflux::{BackendKind, Options};
use patchflux_tests::lowered::parse_type;
use rand::Rng;

/// Numbers at which operations change their ways.
const SPECIAL: [f64; 16] =
    [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 8.0, 1000.0, 1e-9, 1e-40, 1e-310, 3e9, 3e38, 1e308, f64::INFINITY, f64::NAN];

fn parse(text: &str, name: Option<&str>) -> Function {
    Function::parse("test.mlir", text, name).unwrap_or_else(|error| panic!("{error}"))
}

fn run(function: &Function, inputs: &[Array], backend: BackendKind) -> Outcome {
    let outcome = mlir::run(function, inputs, &Options { backend, ..Options::default() });
    outcome.unwrap_or_else(|error| panic!("`{}` on {backend:?}: {error}", function.name()))
}

/// An array whose elements have these low bits.
fn array(element: Element, shape: &[usize], mut bits: impl FnMut() -> u64) -> Array {
    let mask = u64::MAX >> (64 - element.bits());
    let bytes =
        (0..shape.iter().product()).flat_map(|_| (bits() & mask).to_le_bytes().into_iter().take(element.bytes()));
    Array::from_bytes(element, shape, bytes.collect()).unwrap()
}

fn real_bits(element: Element, number: f64) -> u64 {
    if element == Element::F32 { (number as f32).to_bits().into() } else { number.to_bits() }
}

/// Random inputs. Each of `words` gives an argument's dynamic shape, as `3x4`, or an integer's value, as `=5`.
fn inputs(function: &Function, words: &str, random: &mut impl Rng) -> Vec<Array> {
    let words = words.split_whitespace().chain(std::iter::repeat("_"));
    let input = |(ty, word): (&String, &str)| {
        let (sizes, element) = parse_type(ty);
        let given: Option<Vec<usize>> = word.split('x').map(|size| size.parse().ok()).collect();
        let shape = given.unwrap_or_else(|| sizes.iter().map(|size| size.unwrap()).collect());
        array(element, &shape, || match (word.strip_prefix('='), element) {
            (Some(value), _) => value.parse().unwrap(),
            (_, Element::F32 | Element::F64) => real_bits(element, random.random_range(-2.0..2.0)),
            _ => random.random(),
        })
    };
    function.argument_types().iter().zip(words).map(input).collect()
}

/// The first element that lies more than some `ulp` from the expected one. Any NaN is as good as another.
fn difference(found: &Array, expected: &Array, ulp: u64) -> Option<String> {
    if found.to_string() != expected.to_string() {
        return Some(format!("{found}, not {expected}"));
    }
    let (element, width) = (found.element(), found.element().bytes());
    let bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let real = |bits: u64| match element {
        Element::F32 => Some(f32::from_bits(bits as u32).into()),
        _ => (element == Element::F64).then(|| f64::from_bits(bits)),
    };
    let pairs = found.bytes().chunks(width).map(bits).zip(expected.bytes().chunks(width).map(bits));
    pairs.enumerate().find_map(|(place, (a, b))| match (real(a), real(b)) {
        (Some(x), Some(y)) if x.is_nan() && y.is_nan() || a.abs_diff(b) <= ulp && !x.is_nan() && !y.is_nan() => None,
        (Some(x), Some(y)) => Some(format!("element {place} is {x:e}, not {y:e}")),
        _ => (a != b).then(|| format!("element {place} is {a:#x}, not {b:#x}")),
    })
}

fn assert_agree(found: &[Array], expected: &[Array], ulp: u64, context: &str) {
    assert_eq!(found.len(), expected.len(), "{context}");
    for (number, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(difference(found, expected, ulp), None, "result {number} of {context}");
    }
}
