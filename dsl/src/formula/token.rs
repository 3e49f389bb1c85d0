//! Splitting a formula's text into numbers, words and symbols.

use std::fmt;

use super::Fault;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    /// A name, a function, or one of `and`, `or` and `not`: the position decides.
    Word(&'a str),
    Symbol(&'static str),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(value) => write!(f, "`{value}`"),
            Self::Word(text) | Self::Symbol(text) => write!(f, "`{text}`"),
            Self::End => f.write_str("the end of the formula"),
        }
    }
}

/// Each symbol comes before those that it starts with.
const SYMBOLS: [&str; 16] = ["<=", ">=", "==", "!=", "<", ">", "+", "-", "*", "/", "^", "(", ")", "[", "]", ","];

/// What other languages and word processors write, and what to write here.
const FOREIGN: [(&[&str], &str); 12] = [
    (&["**"], "`^`"),
    (&["&&", "&"], "`and`"),
    (&["||", "|"], "`or`, or `abs(a)`"),
    (&["<>", "~=", "/=", "≠"], "`!=`"),
    (&["=<", "≤"], "`<=`"),
    (&["=>", "≥"], "`>=`"),
    (&["="], "`==`"),
    (&["!", "~"], "`not`"),
    (&["?"], "`if(condition, a, b)`"),
    (&["%"], "`a - b*floor(a/b)`"),
    (&["−", "–"], "`-`"),
    (&["×", "·"], "`*`"),
];

pub fn starts_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

pub fn continues_name(character: char) -> bool {
    starts_name(character) || character.is_ascii_digit()
}

/// The tokens with their byte offsets. The last is [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<(Token<'_>, usize)>, Fault> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let offset = text.len() - rest.len();
        let (token, length) = if first.is_ascii_digit() || first == '.' {
            number(rest)
        } else if starts_name(first) {
            let length = run(rest, continues_name);
            Ok((Token::Word(&rest[..length]), length))
        } else {
            symbol(rest, first)
        }
        .map_err(|message| (offset, message))?;
        tokens.push((token, offset));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, text.trim_end().len()));
    Ok(tokens)
}

/// The length of the start of `text` whose characters all `belong`.
fn run(text: &str, belong: impl Fn(char) -> bool) -> usize {
    text.len() - text.trim_start_matches(belong).len()
}

fn number(text: &str) -> Result<(Token<'_>, usize), String> {
    let mantissa = run(text, |c| c.is_ascii_digit() || c == '.');
    let exponent = text[mantissa..].strip_prefix(['e', 'E', 'd', 'D']).map(|e| e.strip_prefix(['+', '-']).unwrap_or(e));
    let length = match exponent.map(|digits| (digits, run(digits, |c| c.is_ascii_digit()))) {
        Some((digits, count @ 1..)) => text.len() - digits.len() + count,
        _ => mantissa,
    };
    let written = &text[..length];
    match written.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok((Token::Number(value), length)),
        Ok(_) => Err(format!("`{written}` is too large a number")),
        Err(_) => Err(format!("`{written}` is not a number; numbers look like 2, 0.5 or 1.5e-3")),
    }
}

fn symbol(text: &str, first: char) -> Result<(Token<'_>, usize), String> {
    let own = SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol));
    let mut foreign = FOREIGN.iter().flat_map(|(spellings, ours)| spellings.iter().map(move |theirs| (theirs, ours)));
    match (foreign.find(|(theirs, _)| text.starts_with(*theirs) && theirs.len() > own.map_or(0, str::len)), own) {
        (Some((theirs, ours)), _) => Err(format!("formulas have no `{theirs}`; write {ours}")),
        (None, Some(symbol)) => Ok((Token::Symbol(symbol), symbol.len())),
        (None, None) => Err(format!("a formula cannot contain `{}`", first.escape_debug())),
    }
}
