//! As much of Markdown as the manual uses.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Whether `word` is meant as a path in one of the repository's folders.
pub fn is_in_repository(word: &str) -> bool {
    let is_ours = |folder| !["", ".", "..", "target", "runs"].contains(&folder) && root().join(folder).is_dir();
    word.split_once('/').is_some_and(|(folder, _)| is_ours(folder))
}

pub struct Page {
    pub path: PathBuf,
    text: String,
}

pub enum Piece<'a> {
    Prose(&'a str),
    /// Code within a line.
    Span(&'a str),
    /// A fenced block's language and text.
    Block(&'a str, &'a str),
}

impl Page {
    /// The README, and then the others.
    pub fn all() -> Vec<Self> {
        let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let docs = docs.filter(|path| path.extension().is_some_and(|kind| kind == "md"));
        [root().join("README.md")].into_iter().chain(docs).map(Self::read).collect()
    }

    pub fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let mut pieces = Vec::new();
        for (number, part) in self.text.split("```").enumerate() {
            if number % 2 == 1 {
                let (language, text) = part.split_once('\n').unwrap();
                pieces.push(Piece::Block(language, text));
            } else {
                let kinds = [Piece::Prose, Piece::Span].into_iter().cycle();
                pieces.extend(part.split('`').zip(kinds).map(|(text, kind)| kind(text)));
            }
        }
        pieces
    }

    /// Every span and every line of a script, since any may be a command. The tutorial's are for a crate of its own.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.pieces().into_iter().filter(|_| !self.path.ends_with("tutorial.md")).flat_map(|piece| match piece {
            Piece::Span(text) | Piece::Block("sh", text) => text.lines(),
            _ => "".lines(),
        })
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        let prose = self.pieces().into_iter().map(|piece| if let Piece::Prose(text) = piece { text } else { "" });
        prose.flat_map(|text| text.split("](").skip(1)).map(|rest| rest.split_once(')').unwrap().0)
    }

    /// Whether GitHub gives a heading this name.
    pub fn has_anchor(&self, anchor: &str) -> bool {
        let lines = self.text.split("```").step_by(2).flat_map(str::lines);
        lines.filter(|line| line.starts_with('#')).any(|heading| {
            let name = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            name.replace(|own: char| !own.is_alphanumeric() && !"-_".contains(own), "") == anchor
        })
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.strip_prefix(root()).unwrap().display().fmt(f)
    }
}
