//! The text that a setting came from, and places in it.

use std::ops::Range;
use std::path::PathBuf;

use patchflux_dsl::Source;

/// The most characters that an excerpt shows on either side of its place.
const EXCERPT_REACH: usize = 70;

/// A case file or a `--set` option.
pub struct Origin {
    label: String,
    pub text: String,
    /// What the paths of data files are relative to.
    pub folder: PathBuf,
    /// Empty for an option, which has no lines.
    line_starts: Vec<usize>,
    /// The bytes that start no character, so that finding a column does not scan its line.
    continuation_bytes: Vec<usize>,
}

impl Origin {
    pub fn file(label: String, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        let continuation_bytes = (0..text.len()).filter(|&offset| !text.is_char_boundary(offset)).collect();
        Self { label, text: text.into(), folder: PathBuf::new(), line_starts, continuation_bytes }
    }

    pub fn option(key: &str, value: &str) -> Self {
        let label = format!("--set {key}");
        Self {
            label,
            text: value.into(),
            folder: PathBuf::new(),
            line_starts: Vec::new(),
            continuation_bytes: Vec::new(),
        }
    }

    pub fn is_option(&self) -> bool {
        self.line_starts.is_empty()
    }

    /// The text as a whole.
    pub fn whole(&self) -> Source {
        Source { file: self.label.clone().into(), line: 0, column: 0 }
    }

    pub fn place(&self, offset: usize) -> Source {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let Some(&start) = self.line_starts[..line].last() else { return self.whole() };
        let characters = |end: usize| end - self.continuation_bytes.partition_point(|&byte| byte < end);
        Source { line: line as u32, column: (characters(offset) - characters(start) + 1) as u32, ..self.whole() }
    }

    /// For each byte of a TOML string's `content`, and for its end, where the string at `span` spells it.
    ///
    /// Quotes, line continuations and escaped white space are skipped. After another escape, places stop moving.
    pub fn offsets_in_string(&self, span: Range<usize>, content: &str) -> Vec<usize> {
        let mut rest = self.text.get(span.clone()).unwrap_or_default().trim_start_matches(['"', '\'']);
        let mut offsets = Vec::with_capacity(content.len() + 1);
        let mut in_step = true;
        for character in content.chars() {
            if in_step && !character.is_whitespace() {
                let found = rest.find(character);
                in_step = found.is_some();
                rest = &rest[found.unwrap_or(0)..];
            }
            offsets.resize(offsets.len() + character.len_utf8(), span.end - rest.len());
            rest = rest.strip_prefix(character).unwrap_or(rest);
        }
        offsets.push(span.end - rest.len());
        offsets
    }

    /// The line of `place` with a mark under its column, to follow a message. A place with no line has none.
    pub fn excerpt(&self, place: &Source) -> String {
        let line = (place.line as usize).checked_sub(1).and_then(|index| self.text.lines().nth(index));
        let Some(line) = line else { return String::new() };
        let before = (place.column as usize).saturating_sub(1);
        let hidden = before.saturating_sub(EXCERPT_REACH);
        let shown = line.chars().skip(hidden).take(2 * EXCERPT_REACH).map(|c| if c.is_control() { ' ' } else { c });
        format!("\n    {}\n    {}^", shown.collect::<String>(), " ".repeat(before - hidden))
    }
}
