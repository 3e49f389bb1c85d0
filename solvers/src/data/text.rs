//! Lines of numbers, however they were saved.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use memchr::{memchr2, memchr2_iter};
use rayon::prelude::*;

use super::file::refusal;
use crate::Error;

/// The bytes that one task parses.
const CHUNK_BYTES: usize = 1 << 17;
/// The chunks that each thread parses before their numbers are gathered, while those are still in cache.
const CHUNKS_PER_THREAD: usize = 8;
/// The most that is looked at of a title or a header, and that a message shows of a word.
const HEADING_BYTES: usize = 4096;
const SHOWN_BYTES: usize = 40;

pub(super) const DECIMAL_COMMA: &str = "write numbers with a decimal point, and with no comma between thousands";

/// A byte offset, and what is wrong there.
type Flaw = (usize, String);

/// A text file. It stays bytes, since a title in any 8-bit encoding does no harm.
pub(super) struct Text<'a> {
    pub name: &'a str,
    pub bytes: Cow<'a, [u8]>,
}

/// A line before the first row of numbers.
pub(super) struct Heading {
    pub offset: usize,
    pub is_comment: bool,
    pub has_comma: bool,
    /// Its cells or words that are no numbers, in lower case and without units in brackets.
    pub words: Vec<String>,
    pub numbers: Vec<f64>,
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Control characters are blanks too, but for the zeros that a damaged file holds.
fn is_separator(byte: u8) -> bool {
    matches!(byte, 1..=b' ' | b',' | b';' | b'"' | b'\'')
}

/// A spreadsheet's failed cell starts none.
fn starts_comment(rest: &[u8]) -> bool {
    const FAILURES: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];
    matches!(rest, [b'#' | b'%' | b'!', ..] | [b'/', b'/', ..])
        && !FAILURES.iter().any(|failure| rest.starts_with(failure.as_bytes()))
}

/// A comment ends none, or `5%` and `1.#INF` would be numbers.
fn ends_word(rest: &[u8]) -> bool {
    rest.first().is_none_or(|&byte| is_separator(byte))
}

fn line_length(rest: &[u8]) -> usize {
    memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())
}

/// A whole word as a number, with Fortran's exponent or a typeset minus sign.
fn number(word: &[u8]) -> Option<f64> {
    let word = str::from_utf8(word).ok()?.trim();
    word.replace(['d', 'D'], "e").replace('\u{2212}', "-").parse().ok()
}

/// The number that `rest` starts with and its length, if the quick parser has not found one.
#[cold]
fn unusual_number(rest: &[u8]) -> Result<(f64, usize), String> {
    let word = &rest[..(0..rest.len()).find(|&end| ends_word(&rest[end..])).unwrap_or(rest.len())];
    let shown = || String::from_utf8_lossy(&word[..word.len().min(SHOWN_BYTES)]).escape_debug().to_string();
    match number(word) {
        Some(value) if value.is_infinite() => Err(format!("`{}` is not a finite number", shown())),
        Some(value) => Ok((value, word.len())),
        None => Err(format!("`{}` is not a number", shown())),
    }
}

/// Appends the numbers of the line that `bytes` start with, and gives its length with the byte that ends it.
fn scan_line(bytes: &[u8], numbers: &mut Vec<f64>) -> Result<usize, String> {
    let (first, mut at) = (numbers.len(), 0);
    // A line in which commas part only some of the numbers, or lie within quotes, has them inside its numbers.
    let (mut is_quoted, mut commas, mut has_comma, mut is_ambiguous) = (false, 0, false, false);
    let mut delimiters = 0;
    while let Some(&byte) = bytes.get(at).filter(|&&byte| !is_line_end(byte)) {
        if is_separator(byte) {
            has_comma |= byte == b',';
            delimiters += usize::from(matches!(byte, b',' | b';'));
            is_ambiguous |= byte == b',' && is_quoted;
            is_quoted ^= byte == b'"';
            at += 1;
        } else if starts_comment(&bytes[at..]) {
            at += line_length(&bytes[at..]);
        } else {
            let (value, length) = match fast_float2::parse_partial::<f64, _>(&bytes[at..]) {
                Ok((value, length)) if value.is_finite() && ends_word(&bytes[at + length..]) => (value, length),
                _ => unusual_number(&bytes[at..])?,
            };
            if std::mem::take(&mut delimiters) > 1 && numbers.len() > first {
                return Err("a cell is empty".into());
            }
            commas += usize::from(std::mem::take(&mut has_comma) && numbers.len() > first);
            numbers.push(value);
            at += length;
        }
    }
    let count = numbers.len() - first;
    if count > 0 && is_ambiguous || commas > 0 && commas + 1 < count {
        return Err(format!("a comma here may lie inside a number or between two; {DECIMAL_COMMA}"));
    }
    Ok(at + 1)
}

impl Heading {
    fn new(line: &[u8], offset: usize) -> Self {
        // Half a number would pass for a word.
        let cut = (0..=HEADING_BYTES.min(line.len())).rfind(|&end| ends_word(&line[end..]));
        let line = line[..cut.unwrap_or(HEADING_BYTES)].trim_ascii();
        let is_comment = starts_comment(line);
        let end = (1..line.len())
            .find(|&end| !is_comment && is_separator(line[end - 1]) && starts_comment(&line[end..]))
            .unwrap_or(line.len());
        let line = String::from_utf8_lossy(&line[..end]).to_lowercase();
        let mut depth = 0;
        let plain = line.trim_start_matches(['#', '%', '!', '/']).chars().filter(|character| {
            depth += i32::from("([".contains(*character)) - i32::from(")]".contains(*character));
            depth <= 0 && !")]".contains(*character)
        });
        let plain: String = plain.collect();
        let parts = plain.split(|c: char| u8::try_from(c).is_ok_and(is_separator) || "=:".contains(c));
        let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
        let numbers: Vec<f64> = parts.iter().filter_map(|part| number(part.as_bytes())).collect();
        let words: Vec<String> =
            parts.iter().filter(|part| number(part.as_bytes()).is_none()).map(|&word| word.into()).collect();
        Self { offset, is_comment, has_comma: line.contains(','), words, numbers }
    }

    /// Whether it may be a row of so many numbers with a mistake in it, and no title.
    pub fn is_like_row(&self, width: usize) -> bool {
        !self.is_comment && self.words.len() <= self.numbers.len() && self.numbers.len() + 1 >= width
    }
}

impl<'a> Text<'a> {
    pub fn new(name: &'a str, bytes: &'a [u8]) -> Result<Self, Error> {
        let bytes = match encoding_rs::Encoding::for_bom(bytes) {
            Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
                encoding.decode(bytes).0.as_bytes().to_vec().into()
            }
            mark => Cow::from(&bytes[mark.map_or(0, |(_, length)| length)..]),
        };
        if bytes.iter().take(HEADING_BYTES).any(|&byte| byte == 0) {
            return Err(refusal(name, "this is not text; a binary file must be a `.npy` array, and holds a field"));
        }
        Ok(Self { name, bytes })
    }

    /// The number, from 1, of the line that holds `offset`.
    pub fn line(&self, offset: usize) -> usize {
        let ends = memchr2_iter(b'\n', b'\r', &self.bytes[..offset]);
        1 + ends.filter(|&end| !self.bytes[end..].starts_with(b"\r\n")).count()
    }

    /// A mistake in the line that holds `offset`.
    pub fn refusal(&self, offset: usize, cause: impl Display) -> Error {
        refusal(&format!("{}:{}", self.name, self.line(offset)), cause)
    }

    /// The mistake in the line at `offset`, if it is no row of numbers.
    pub fn check_row(&self, offset: usize, hint: &str) -> Result<(), Error> {
        let scanned = scan_line(&self.bytes[offset..], &mut Vec::new());
        scanned.map(drop).map_err(|cause| self.refusal(offset, cause + hint))
    }

    /// The lines with words that come before the first with numbers only, and where that one starts.
    pub fn headings(&self) -> (Vec<Heading>, usize) {
        /// More than any header has.
        const MOST: usize = 10_000;
        let (mut headings, mut offset) = (Vec::new(), 0);
        while offset < self.bytes.len() && headings.len() < MOST {
            let line = &self.bytes[offset..][..line_length(&self.bytes[offset..])];
            let heading = Heading::new(line, offset);
            if !heading.words.is_empty() {
                headings.push(heading);
            } else if !heading.is_comment && !heading.numbers.is_empty() {
                break;
            }
            offset += line.len() + 1;
        }
        (headings, offset.min(self.bytes.len()))
    }

    /// From `offset` on, where each line with numbers starts and how many it has, up to the first mistake.
    pub fn rows(&self, mut offset: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut numbers = Vec::new();
        let lines = std::iter::from_fn(move || {
            numbers.clear();
            let start = offset;
            offset += scan_line(self.bytes.get(start..)?, &mut numbers).ok()?;
            Some((start, numbers.len()))
        });
        lines.filter(|&(_, count)| count > 0)
    }

    /// All numbers from `offset` on, of which about so many are `expected`. With a `width`, each row must have that.
    pub fn numbers(&self, mut offset: usize, width: Option<usize>, expected: usize) -> Result<Vec<f64>, Error> {
        let (bytes, mut numbers) = (&*self.bytes, Vec::with_capacity(expected));
        let mut chunks = Vec::new();
        while offset < bytes.len() {
            let end = bytes.len().min(offset + CHUNK_BYTES);
            let end = end + line_length(&bytes[end..]);
            chunks.push(std::mem::replace(&mut offset, end)..end);
        }
        let mut parts = vec![Vec::new(); CHUNKS_PER_THREAD * rayon::current_num_threads()];
        for batch in chunks.chunks(parts.len()) {
            let scan = |(chunk, part): (&Range<usize>, _)| scan_chunk(&bytes[..chunk.end], chunk.start, width, part);
            let outcomes: Vec<_> = batch.par_iter().zip(&mut parts).map(scan).collect();
            for (outcome, part) in outcomes.into_iter().zip(&parts) {
                outcome.map_err(|(offset, cause)| self.refusal(offset, cause))?;
                numbers.extend_from_slice(part);
            }
        }
        Ok(numbers)
    }
}

fn scan_chunk(bytes: &[u8], mut offset: usize, width: Option<usize>, part: &mut Vec<f64>) -> Result<(), Flaw> {
    // Neighbouring parts' lengths share a cache line.
    let mut numbers = std::mem::take(part);
    numbers.clear();
    while offset < bytes.len() {
        let before = numbers.len();
        let length = scan_line(&bytes[offset..], &mut numbers).map_err(|cause| (offset, cause))?;
        if let (Some(width), count @ 1..) = (width, numbers.len() - before)
            && count != width
        {
            return Err((offset, format!("the number of values is {count} here, but {width} in the first row")));
        }
        offset += length;
    }
    *part = numbers;
    Ok(())
}
