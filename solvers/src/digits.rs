//! Numbers for people to read.

/// `number` to ten digits, so that messages show no rounding noise.
pub(crate) fn shortened(number: f64) -> f64 {
    format!("{number:.9e}").parse().unwrap_or(number)
}

/// `number` rounded to six digits.
pub(crate) fn brief(number: f64) -> String {
    shortest(format!("{number:.5e}").parse().unwrap_or(number))
}

/// All of `number`'s digits, with an exponent where that is shorter.
pub(crate) fn shortest(number: f64) -> String {
    if number == 0.0 || (1e-4..1e6).contains(&number.abs()) { number.to_string() } else { format!("{number:e}") }
}
