//! The names of a run's files, relative to its folder.

use std::collections::HashSet;
use std::fmt::Write;

use super::Format;
use crate::{Error, Problem};

pub(crate) const SUMMARY: &str = "summary.json";
pub(crate) const TOTALS: &str = "totals.csv";
pub(crate) const CHECKPOINT: &str = "checkpoint.bin";
pub(super) const SERIES: &str = "solution.pvd";
pub(super) const GAUGES: &str = "gauges.csv";
/// The endings of a shot record's files: the one that grows, the array, its times and its picture.
pub(super) const RECORD_KINDS: [&str; 4] = ["rows", "npy", "times.npy", "png"];
/// The first three hold frames.
pub(super) const SUBFOLDERS: [&str; 6] = ["vtk/", "png/", "csv/", "final/", "receivers/", "convergence/"];

/// The digits of a frame's number.
const DIGITS: usize = 5;
/// The most cells at which a refined mesh is sampled.
const MOST_SAMPLED: f64 = (1u64 << 32) as f64;
/// File systems allow 255 bytes, and a frame's number and the extensions need some.
const MAX_STEM_BYTES: usize = 200;

pub(super) fn vtk(frame: usize, is_refined: bool) -> String {
    format!("vtk/frame_{frame:0DIGITS$}.{}", if is_refined { "vthb" } else { "vti" })
}

pub(super) fn patch(frame: usize, level: usize, number: usize) -> String {
    format!("vtk/frame_{frame:0DIGITS$}.patches/{level}-{number}.vti")
}

pub(super) fn csv(frame: usize) -> String {
    format!("csv/frame_{frame:0DIGITS$}.csv")
}

pub(super) fn png(variable: &str, frame: usize) -> String {
    format!("png/{}_{frame:0DIGITS$}.png", file_stem(variable))
}

pub(super) fn npy(variable: &str) -> String {
    format!("final/{}.npy", file_stem(variable))
}

pub(super) fn record(receivers: &str, kind: &str) -> String {
    format!("receivers/{}.{kind}", file_stem(receivers))
}

pub(super) fn errors(variable: &str) -> String {
    format!("convergence/{}.png", file_stem(variable))
}

/// `name` with all but letters, digits, `_` and `-` percent-encoded, so that it is one file's name and no other's.
pub(super) fn file_stem(name: &str) -> String {
    let mut stem = String::new();
    for character in name.chars() {
        if character.is_alphanumeric() || matches!(character, '_' | '-') {
            stem.push(character);
        } else {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                write!(stem, "%{byte:02X}").expect("a string takes any text");
            }
        }
    }
    stem
}

/// The files that a run may write.
pub(crate) struct Layout {
    /// The first frame's files stand for those of all frames.
    files: HashSet<String>,
}

impl Layout {
    /// Refuses variables whose names these formats cannot hold.
    pub fn new(formats: &[Format], variables: &[String]) -> Result<Self, Error> {
        if !formats.is_empty() {
            check_names(variables)?;
        }
        let mut files = HashSet::from([SUMMARY, TOTALS, CHECKPOINT].map(String::from));
        for format in formats {
            match format {
                Format::Vtk => files.extend([SERIES.to_owned(), vtk(0, false), vtk(0, true)]),
                Format::Png => files.extend(variables.iter().map(|name| png(name, 0))),
                Format::Npy => files.extend(variables.iter().map(|name| npy(name))),
                Format::Csv => files.extend([csv(0)]),
            }
        }
        Ok(Self { files })
    }

    /// The same, and the files of the problem's gauges and receivers. It refuses arrays that would be far too large.
    pub fn with_records(mut self, problem: &Problem) -> Result<Self, Error> {
        let (levels, mesh) = (problem.finer_levels(), &problem.mesh);
        let sampled = mesh.cell_count() as f64 * 2f64.powf(levels as f64 * mesh.dimensions() as f64);
        if levels > 0 && sampled > MOST_SAMPLED && self.files.iter().any(|file| file.starts_with("final/")) {
            let why = format!(
                "`npy` samples the whole domain on the finest level, which has {sampled:.1e} cells, and the limit is \
                 {MOST_SAMPLED:.1e}; leave it out of `output.formats`"
            );
            return Err(problem.refusal("refine.levels", why));
        }
        let names: Vec<String> = problem.points.receivers.iter().map(|set| set.name.clone()).collect();
        check_names(&names)?;
        self.files.extend(names.iter().flat_map(|name| RECORD_KINDS.map(|kind| record(name, kind))));
        self.files.extend(problem.points.gauges.first().map(|_| GAUGES.into()));
        Ok(self)
    }

    /// The files of a study of convergence.
    pub fn of_convergence(variables: &[String]) -> Result<Self, Error> {
        check_names(variables)?;
        Ok(Self { files: variables.iter().map(|name| errors(name)).chain([SUMMARY.to_owned()]).collect() })
    }

    /// Some files in the folder itself, and the summary.
    pub fn of_files(names: &[String]) -> Self {
        Self { files: names.iter().cloned().chain([SUMMARY.to_owned()]).collect() }
    }

    /// The folders in use, as prefixes of their files' names.
    pub(super) fn folders(&self) -> impl Iterator<Item = &'static str> {
        let used = |prefix: &&str| self.files.iter().any(|file| file.starts_with(prefix));
        [""].into_iter().chain(SUBFOLDERS.into_iter().filter(used))
    }

    pub(super) fn includes(&self, file: &str) -> bool {
        self.files.contains(file) || in_first_frame(file).is_some_and(|(file, _)| self.files.contains(&file))
    }
}

fn check_names(variables: &[String]) -> Result<(), Error> {
    let unfit = |name: &&String| name.contains(char::is_control) || file_stem(name).len() > MAX_STEM_BYTES;
    variables.iter().find(unfit).map_or(Ok(()), |name| {
        Err(Error::Input(format!(
            "{name:?} cannot be written: a name has at most {MAX_STEM_BYTES} bytes and no control characters"
        )))
    })
}

/// The name that a frame's file has in the first frame, and the number of its own.
pub(super) fn in_first_frame(file: &str) -> Option<(String, usize)> {
    let (stem, rest) = file.rsplit_once('_').filter(|_| SUBFOLDERS[..3].iter().any(|own| file.starts_with(own)))?;
    let (number, extension) = rest.split_once('.')?;
    let is_frame = number.len() >= DIGITS && number.bytes().all(|byte| byte.is_ascii_digit());
    Some((format!("{stem}_{:0DIGITS$}.{extension}", 0), number.parse().ok().filter(|_| is_frame)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_never_becomes_a_path() {
        assert_eq!(npy("../a b"), "final/%2E%2E%2Fa%20b.npy");
        assert_eq!(npy("%2F"), "final/%252F.npy");
        assert_eq!(png("ρ_1", 12), "png/ρ_1_00012.png");
    }

    #[test]
    fn every_frame_of_the_chosen_formats_is_included() {
        let layout = Layout::new(&[Format::Png, Format::Npy], &["u".into()]).unwrap();
        for file in ["summary.json", "png/u_00417.png", "final/u.npy"] {
            assert!(layout.includes(file), "{file}");
        }
        for file in ["solution.pvd", "png/u_1.png", "png/v_00000.png", "png/u_final.png", "final/u_00001.npy"] {
            assert!(!layout.includes(file), "{file}");
        }
    }

    #[test]
    fn names_that_files_cannot_hold_are_refused() {
        for name in ["a\u{1}".to_owned(), "a".repeat(201)] {
            assert!(Layout::new(&[Format::Vtk], &[name]).is_err());
        }
    }
}
