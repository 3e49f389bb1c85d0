//! VTK's XML formats: an image (`.vti`) for each frame, and the collection (`.pvd`) that lists them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use patchflux_dsl::Precision;

use super::{Folder, Frame, layout};
use crate::mesh::tree::{Span, cells_in};
use crate::{Error, Mesh, Values};

const BYTE_ORDER: &str = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };

/// The least time between two lists. Replacing one takes longer than writing a small frame does.
pub(super) const LISTING_GAP: Duration = Duration::from_millis(250);

/// What follows an image's values.
pub(super) const FOOTER: &[u8] = b"\n  </AppendedData>\n</VTKFile>\n";

pub(super) fn write_opening(file: &mut impl Write, kind: &str, version: &str) -> io::Result<()> {
    writeln!(file, r#"<?xml version="1.0"?>"#)?;
    writeln!(file, r#"<VTKFile type="{kind}" version="{version}" byte_order="{BYTE_ORDER}" header_type="UInt64">"#)
}

/// Three numbers, with a stand-in for each axis that `mesh` lacks.
pub(super) fn per_axis(mesh: &Mesh, present: impl Fn(usize) -> String, absent: &str) -> String {
    [0, 1, 2].map(|axis| if axis < mesh.dimensions() { present(axis) } else { absent.to_owned() }).join(" ")
}

/// VTK has no refined lines, so there y is one square cell thick.
pub(super) fn spacing(mesh: &Mesh) -> String {
    let absent = if mesh.level().is_some() { format!("{:?}", mesh.spacing(0)) } else { "1".into() };
    per_axis(mesh, |axis| format!("{:?}", mesh.spacing(axis)), &absent)
}

/// `span`, with no cells along the axes that VTK does not see.
pub(super) fn cells_shown(mesh: &Mesh, [lower, mut upper]: Span) -> Span {
    upper[mesh.dimensions().max(2 * mesh.level().iter().len())..].fill(0);
    [lower, upper]
}

/// Begins an image of some cells of `mesh`. The values of each of the `variables` follow, and then the [`FOOTER`].
pub(super) fn write_header(
    file: &mut impl Write,
    mesh: &Mesh,
    span: Span,
    variables: &[String],
    precision: Precision,
) -> io::Result<()> {
    let [lower, upper] = cells_shown(mesh, span);
    let extent = [0, 1, 2].map(|axis| format!("0 {}", upper[axis] - lower[axis])).join(" ");
    let origin =
        per_axis(mesh, |axis| format!("{:?}", mesh.lower()[axis] + f64::from(lower[axis]) * mesh.spacing(axis)), "0");
    let kind = if precision == Precision::F32 { "Float32" } else { "Float64" };
    let block = size_of::<u64>() + precision.real().bytes() * cells_in(span);

    write_opening(file, "ImageData", "1.0")?;
    writeln!(file, r#"  <ImageData WholeExtent="{extent}" Origin="{origin}" Spacing="{}">"#, spacing(mesh))?;
    writeln!(file, r#"    <Piece Extent="{extent}">"#)?;
    writeln!(file, r#"      <CellData Scalars="{}">"#, escape(variables.first().map_or("", String::as_str)))?;
    for (index, name) in variables.iter().enumerate() {
        let (name, offset) = (escape(name), index * block);
        writeln!(file, r#"        <DataArray type="{kind}" Name="{name}" format="appended" offset="{offset}"/>"#)?;
    }
    write!(file, "      </CellData>\n    </Piece>\n  </ImageData>\n  <AppendedData encoding=\"raw\">\n_")
}

pub(super) fn write_values(file: &mut impl Write, values: &Values) -> io::Result<()> {
    file.write_all(&(values.bytes().len() as u64).to_ne_bytes())?;
    file.write_all(values.bytes())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The list of whole frames.
pub(super) struct Series {
    /// Their times, by their numbers.
    times: BTreeMap<usize, f64>,
    /// Whether the list on disk differs, and when it was written.
    is_stale: bool,
    listed: Option<Instant>,
    is_refined: bool,
}

impl Series {
    /// Those of an earlier run's `frames` that are still there.
    pub fn of(folder: &Folder, frames: &[Frame], is_refined: bool) -> Self {
        let times = frames.iter().map(|frame| frame.time).enumerate();
        let times: BTreeMap<_, _> =
            times.filter(|&(frame, _)| folder.path().join(layout::vtk(frame, is_refined)).exists()).collect();
        // The list on disk may name later frames.
        Self { is_stale: !times.is_empty(), listed: None, times, is_refined }
    }

    /// Takes in a whole frame.
    pub fn add(&mut self, frame: usize, time: f64) {
        self.times.insert(frame, time);
        self.is_stale = true;
    }

    /// [`Series::flush`], unless that has just been done.
    pub fn update(&mut self, folder: &Folder) -> Result<(), Error> {
        if self.listed.is_some_and(|listed| listed.elapsed() < LISTING_GAP) { Ok(()) } else { self.flush(folder) }
    }

    /// Brings the list on disk up to date.
    pub fn flush(&mut self, folder: &Folder) -> Result<(), Error> {
        if !std::mem::take(&mut self.is_stale) {
            return Ok(());
        }
        self.listed = Some(Instant::now());
        folder.write(layout::SERIES, |file| {
            writeln!(file, r#"<?xml version="1.0"?>"#)?;
            writeln!(file, r#"<VTKFile type="Collection" version="1.0" byte_order="{BYTE_ORDER}">"#)?;
            writeln!(file, "  <Collection>")?;
            for (&frame, time) in &self.times {
                writeln!(file, r#"    <DataSet timestep="{time:?}" file="{}"/>"#, layout::vtk(frame, self.is_refined))?;
            }
            writeln!(file, "  </Collection>\n</VTKFile>")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_keeps_every_digit_and_escapes_names() {
        let mesh = Mesh::new(&[0.1 + 0.2], &[4.0], &[3]).unwrap();
        let mut header = Vec::new();
        write_header(&mut header, &mesh, mesh.span(), &["u".into(), "<a&\"b\">".into()], Precision::F32).unwrap();
        let header = String::from_utf8(header).unwrap();
        assert!(header.contains(r#"WholeExtent="0 3 0 0 0 0" Origin="0.30000000000000004 0 0""#), "{header}");
        assert!(header.contains(r#"Name="&lt;a&amp;&quot;b&quot;&gt;" format="appended" offset="20""#), "{header}");
    }
}
