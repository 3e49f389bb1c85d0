//! Seeded random formulas, against an evaluator that shares no code with the parser.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::harness::{trace, value};

const PARAMETERS: [(&str, f64); 4] = [("a", 0.75), ("min", -1.5), ("e", 2.25), ("zero", 0.0)];

/// Text with the fewest brackets that the documented precedence allows, and its value.
struct Sample<T> {
    text: String,
    /// How tightly its outermost operator binds: from 0 for `or` to 8 for an atom.
    tightness: u8,
    value: T,
}

impl<T> Sample<T> {
    fn within(&self, tightness: u8) -> String {
        if self.tightness < tightness { format!("({})", self.text) } else { self.text.clone() }
    }
}

fn number(random: &mut ChaCha8Rng, depth: u32) -> Sample<f64> {
    if depth == 0 || random.random_ratio(1, 8) {
        let literals = [("2", 2.0), (".5", 0.5), ("3.", 3.0), ("1.25E+1", 12.5), ("1e-2", 0.01)];
        let &(text, value) = [&PARAMETERS[..], &literals].concat().choose(random).unwrap();
        return Sample { text: text.into(), tightness: 8, value };
    }
    let (left, right) = (number(random, depth - 1), number(random, depth - 1));
    let (a, b) = (left.value, right.value);
    let gap = ["", " ", "\n\t"].choose(random).unwrap();
    let infix = |symbol, own: u8, value| {
        (format!("{}{gap}{symbol}{gap}{}", left.within(own), right.within(own + 1)), own, value)
    };
    let either_nan = a.is_nan() || b.is_nan();
    let (text, tightness, value) = match random.random_range(0..12) {
        0 | 1 => infix("+", 4, a + b),
        2 | 3 => infix("-", 4, a - b),
        4 => infix("*", 5, a * b),
        5 => infix("/", 5, a / b),
        6 => (format!("-{}", left.within(6)), 6, -a),
        7 => {
            let powers = [("2", a * a), ("3", a * a * a), ("-1", 1.0 / a), ("a", a.powf(0.75))];
            let nested = [("-a^2", a.powf(-0.5625)), ("e^a", a.powf(2.25f64.powf(0.75)))];
            let &(exponent, value) = [&powers[..], &nested].concat().choose(random).unwrap();
            (format!("{}^{exponent}", left.within(8)), 7, value)
        }
        8 => {
            let sign = if a == 0.0 { a } else { a.signum() };
            let exact = [("abs", a.abs()), ("sqrt", a.sqrt()), ("floor", a.floor()), ("sign", sign)];
            let periodic = [("sin", a.sin()), ("cos", a.cos()), ("tan", a.tan())];
            let others = [("exp", a.exp()), ("log", a.ln()), ("tanh", a.tanh())];
            let &(name, value) = [&exact[..], &periodic, &others].concat().choose(random).unwrap();
            (format!("{name}({})", left.text), 8, value)
        }
        9 => {
            let functions = [("min", if a < b { a } else { b }), ("max", if a > b { a } else { b })];
            let &(name, value) = [&functions[..], &[("atan2", a.atan2(b))]].concat().choose(random).unwrap();
            (format!("{name}({},{gap}{})", left.text, right.text), 8, if either_nan { f64::NAN } else { value })
        }
        _ => {
            let test = condition(random, depth - 1);
            (format!("if({}, {}, {})", test.text, left.text, right.text), 8, if test.value { a } else { b })
        }
    };
    Sample { text, tightness, value }
}

fn condition(random: &mut ChaCha8Rng, depth: u32) -> Sample<bool> {
    if depth == 0 || random.random_ratio(1, 3) {
        let (left, right) = (number(random, depth.min(1)), number(random, depth.min(1)));
        let (a, b) = (left.value, right.value);
        let comparisons = [("<", a < b), ("<=", a <= b), (">", a > b), (">=", a >= b), ("==", a == b), ("!=", a != b)];
        let &(symbol, value) = comparisons.choose(random).unwrap();
        return Sample { text: format!("{}{symbol}{}", left.text, right.text), tightness: 3, value };
    }
    let (a, b) = (condition(random, depth - 1), condition(random, depth - 1));
    let (text, tightness, value) = match random.random_range(0..4) {
        0 => (format!("{} or {}", a.text, b.within(1)), 0, a.value || b.value),
        1 => (format!("{} and {}", a.within(1), b.within(2)), 1, a.value && b.value),
        2 => (format!("not {}", a.within(2)), 2, !a.value),
        _ => {
            let test = condition(random, 0);
            (format!("if({}, {}, {})", test.text, a.text, b.text), 8, if test.value { a.value } else { b.value })
        }
    };
    Sample { text, tightness, value }
}

#[test]
fn random_formulas_have_the_bits_that_rust_gives() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut finite = 0;
    for _ in 0..4000 {
        let Sample { text, value: expected, .. } = number(&mut random, 4);
        let actual = value(&trace(&text, &[], &PARAMETERS).unwrap_or_else(|error| panic!("{text}: {error}")));
        let same = actual.to_bits() == expected.to_bits() || (actual.is_nan() && expected.is_nan());
        assert!(same, "{text}: {actual} instead of {expected}");
        finite += usize::from(expected.is_finite());
    }
    assert!(finite > 2500, "only {finite} samples say anything about the value");
}

#[test]
fn random_text_is_traced_or_refused_within_its_length() {
    let pieces = [
        "u", "v", "1", "2.5", "1e", ".", "e", "pi", "+", "-", "*", "/", "^", "(", ")", "[", "]", ",", "<", "=", " ",
        " not ", " and ", " or ", "if(", "min(", "abs(", "[1,0]", "é", "−", "\0",
    ];
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let mut accepted = 0;
    for _ in 0..30_000 {
        let text: String = (0..random.random_range(1..8)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        match trace(&text, &[], &[]) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(text.is_char_boundary(error.place.column as usize - 1), "{text}: {error}"),
        }
    }
    assert!(accepted > 500, "only {accepted} texts were formulas");
}
