//! The expansions against the host's library.

use std::f64::consts::{FRAC_PI_2, SQRT_2};

use patchflux_dsl::Function::{self, *};
use patchflux_dsl::{Op, Precision, Type, Value};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::format::Format;
use super::{Emit, expand};

const PRECISIONS: [Precision; 2] = [Precision::F32, Precision::F64];
const FUNCTIONS: [Function; 8] = [Exp, Log, Sin, Cos, Tan, Tanh, Atan2, Pow];
const SAMPLES: usize = 4000;

/// Evaluates, and checks that no other precision and no conversion is used.
struct Evaluator(Precision);

impl Emit for Evaluator {
    type Value = Value;

    fn constant(&mut self, value: Value) -> Value {
        assert!([self.0.real(), self.0.bits(), Type::Bool].contains(&value.ty));
        value
    }

    fn apply(&mut self, op: Op, arguments: &[Value]) -> Value {
        assert!(!matches!(op, Op::Cast(_)));
        self.constant(op.apply(arguments).expect("the types fit"))
    }
}

fn round(precision: Precision, number: f64) -> f64 {
    Value::new(precision.real(), number).to_f64()
}

fn evaluate(function: Function, precision: Precision, a: f64, b: f64) -> f64 {
    let arguments = [a, b].map(|number| Value::new(precision.real(), number));
    expand(&mut Evaluator(precision), function, precision, &arguments).to_f64()
}

/// The distance from `|number|` to the next larger number of the precision.
fn ulp(precision: Precision, number: f64) -> f64 {
    let value = Value::new(precision.real(), number.abs());
    Value { bits: value.bits + 1, ..value }.to_f64() - value.to_f64()
}

/// The error in ulp that the module's documentation states.
fn stated_error(function: Function) -> f64 {
    match function {
        Exp | Pow => 1.0,
        Log | Sin | Cos => 1.5,
        Atan2 => 2.0,
        Tan | Tanh => 3.0,
    }
}

fn check(function: Function, precision: Precision, a: f64, b: f64) {
    let [a, b] = [a, b].map(|number| round(precision, number));
    let too_wide = matches!(function, Sin | Cos | Tan) && a.abs() > Format::of(precision).angle_limit;
    let expected = if too_wide { f64::NAN } else { function.apply(a, b) };
    let found = evaluate(function, precision, a, b);
    // In double precision the host's answer is itself rounded.
    let bound = stated_error(function) + if precision == Precision::F64 { 0.5 } else { 0.0 };
    let agrees = match round(precision, expected) {
        rounded if rounded.is_nan() => found.is_nan(),
        rounded if rounded.is_infinite() || expected == 0.0 => found.to_bits() == rounded.to_bits(),
        _ => {
            let close = (found - expected).abs() <= bound * ulp(precision, expected);
            close && found.is_finite() && found.signum() == expected.signum()
        }
    };
    assert!(agrees, "{function}({a:e}, {b:e}) in {precision} is {found:e}, not {expected:e}");
}

/// Checks `function` on seeded arguments, in both precisions.
fn sample(function: Function, arguments: impl Fn(&mut ChaCha8Rng, Precision) -> (f64, f64)) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for precision in PRECISIONS {
        for _ in 0..SAMPLES {
            let (a, b) = arguments(&mut random, precision);
            check(function, precision, a, b);
        }
    }
}

fn any_number(random: &mut ChaCha8Rng, precision: Precision) -> f64 {
    Value::from_bits(precision.real(), random.random()).to_f64()
}

/// A number between 1 and `limit`, with every order of magnitude as likely.
fn any_size(random: &mut ChaCha8Rng, limit: f64) -> f64 {
    limit.powf(random.random())
}

#[test]
fn errors_are_within_their_bounds_for_everyday_and_arbitrary_arguments() {
    for function in FUNCTIONS {
        for size in [1.0, 20.0] {
            sample(function, |random, _| (random.random_range(-size..size), random.random_range(-size..size)));
        }
        sample(function, |random, precision| (any_number(random, precision), any_number(random, precision)));
    }
}

#[test]
fn special_arguments_follow_ieee_754() {
    for precision in PRECISIONS {
        let format = Format::of(precision);
        let (tiniest, whole) = (ulp(precision, 0.0), format.whole());
        let small = [0.0, tiniest, tiniest * whole, 0.5, 1.0 - 0.5 / whole, 1.0, 1.0 + 1.0 / whole, 2.0, 2.5, 3.0];
        let large = [format.angle_limit, whole - 0.5, whole + 1.0, 2.0 * whole, format.largest, f64::INFINITY];
        let specials: Vec<f64> = small.into_iter().chain(large).chain([f64::NAN]).flat_map(|a| [a, -a]).collect();
        for function in FUNCTIONS {
            for &a in &specials {
                specials.iter().for_each(|&b| check(function, precision, a, b));
            }
        }
    }
}

#[test]
fn exp_overflows_and_underflows_gradually() {
    sample(Exp, |random, precision| (random.random_range(-1.1..1.1) * Format::of(precision).exp_limit, 0.0));
}

#[test]
fn log_is_accurate_near_one_and_for_subnormals() {
    sample(Log, |random, _| (1.0 + random.random_range(-1.0..1.0) * any_size(random, 1e-16), 0.0));
    sample(Log, |random, precision| (ulp(precision, 0.0) * any_size(random, 1e17), 0.0));
}

#[test]
fn wide_angles_are_accurate_even_beside_zeros_and_poles() {
    for function in [Sin, Cos, Tan] {
        sample(function, |random, precision| (random.random_range(0.0..1.1) * Format::of(precision).angle_limit, 0.0));
        sample(function, |random, precision| {
            (any_size(random, Format::of(precision).angle_limit).floor() * FRAC_PI_2, 0.0)
        });
    }
}

#[test]
fn pow_is_accurate_over_the_whole_range_of_its_results() {
    let with_exponent = |random: &mut ChaCha8Rng, precision, base: f64| {
        (base, random.random_range(-1.1..1.1) * Format::of(precision).exp_limit / base.ln())
    };
    sample(Pow, |random, precision| {
        let base = any_number(random, precision).abs();
        with_exponent(random, precision, base)
    });
    // The logarithm's series is at its worst for a significand of √2.
    sample(Pow, |random, precision| {
        let base = SQRT_2 * random.random_range(0.45..1.05);
        with_exponent(random, precision, base)
    });
    sample(Pow, |random, _| (random.random_range(-3.0..0.0), f64::from(random.random_range(-70..70))));
}

#[test]
fn familiar_values_are_exact() {
    for precision in PRECISIONS {
        let exact = |function, a, b, expected| {
            assert_eq!(evaluate(function, precision, a, b), round(precision, expected), "{function}({a}, {b})");
        };
        exact(Exp, 0.0, 0.0, 1.0);
        exact(Cos, 0.0, 0.0, 1.0);
        exact(Sin, FRAC_PI_2, 0.0, 1.0);
        exact(Log, 1.0, 0.0, 0.0);
        exact(Tanh, 30.0, 0.0, 1.0);
        exact(Atan2, 1.0, 0.0, FRAC_PI_2);
        exact(Atan2, 1.0, 1.0, FRAC_PI_2 / 2.0);
        exact(Atan2, 0.0, -1.0, FRAC_PI_2 * 2.0);
        exact(Pow, -1.0, 7.0, -1.0);
        exact(Pow, -1.0, f64::INFINITY, 1.0);
        exact(Pow, f64::NAN, 0.0, 1.0);
        exact(Pow, 1.0, f64::NAN, 1.0);
        for exponent in -120..120 {
            exact(Pow, 2.0, f64::from(exponent), 2f64.powi(exponent));
        }
    }
}

#[test]
fn odd_and_even_functions_are_exactly_so() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for precision in PRECISIONS {
        for (function, parity) in [(Sin, -1.0), (Cos, 1.0), (Tan, -1.0), (Tanh, -1.0), (Atan2, -1.0)] {
            for _ in 0..SAMPLES / 10 {
                let (a, b) = (random.random_range(0.0..20.0), random.random_range(-20.0..20.0));
                assert_eq!(evaluate(function, precision, -a, b), parity * evaluate(function, precision, a, b));
            }
        }
    }
}
