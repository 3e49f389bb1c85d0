//! VTK's XML formats: an image (`.vti`) for each frame, and the collection (`.pvd`) that lists them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use patchflux_dsl::Precision;

use super::folder::{Folder, PendingFile};
use super::layout;
use crate::run::Frame;
use crate::{Error, Mesh, Values};

const BYTE_ORDER: &str = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };

/// About the size of a frame's line in the list.
const ENTRY_BYTES: usize = 64;

/// One frame's file, which takes the variables one at a time.
pub(super) struct Image {
    file: PendingFile,
    frame: usize,
    time: f64,
    bytes: usize,
}

impl Image {
    pub fn begin(
        folder: &Folder,
        frame: usize,
        time: f64,
        mesh: &Mesh,
        variables: &[String],
        precision: Precision,
    ) -> Result<Self, Error> {
        let mut file = folder.create(&layout::vtk(frame))?;
        file.append(|file| write_header(file, mesh, variables, precision))?;
        Ok(Self { file, frame, time, bytes: 0 })
    }

    /// Adds the next of the variables that `begin` was given.
    pub fn push(&mut self, values: &Values) -> Result<(), Error> {
        let bytes: &[u8] = match values {
            Values::F32(values) => bytemuck::cast_slice(values),
            Values::F64(values) => bytemuck::cast_slice(values),
        };
        self.bytes += bytes.len();
        self.file.append(|file| {
            file.write_all(&(bytes.len() as u64).to_ne_bytes())?;
            file.write_all(bytes)
        })
    }
}

fn write_header(file: &mut impl Write, mesh: &Mesh, variables: &[String], precision: Precision) -> io::Result<()> {
    let per_axis = |present: &dyn Fn(usize) -> String, absent: &str| {
        [0, 1, 2].map(|axis| if axis < mesh.dimensions() { present(axis) } else { absent.to_owned() }).join(" ")
    };
    let extent = per_axis(&|axis| format!("0 {}", mesh.cells()[axis]), "0 0");
    let origin = per_axis(&|axis| format!("{:?}", mesh.lower()[axis]), "0");
    let spacing = per_axis(&|axis| format!("{:?}", mesh.spacing(axis)), "1");
    let (kind, size) = match precision {
        Precision::F32 => ("Float32", size_of::<f32>()),
        Precision::F64 => ("Float64", size_of::<f64>()),
    };
    let block = size_of::<u64>() + size * mesh.cell_count();

    writeln!(file, r#"<?xml version="1.0"?>"#)?;
    writeln!(file, r#"<VTKFile type="ImageData" version="1.0" byte_order="{BYTE_ORDER}" header_type="UInt64">"#)?;
    writeln!(file, r#"  <ImageData WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}">"#)?;
    writeln!(file, r#"    <Piece Extent="{extent}">"#)?;
    writeln!(file, r#"      <CellData Scalars="{}">"#, escape(variables.first().map_or("", String::as_str)))?;
    for (index, name) in variables.iter().enumerate() {
        let (name, offset) = (escape(name), index * block);
        writeln!(file, r#"        <DataArray type="{kind}" Name="{name}" format="appended" offset="{offset}"/>"#)?;
    }
    write!(file, "      </CellData>\n    </Piece>\n  </ImageData>\n  <AppendedData encoding=\"raw\">\n_")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The list of whole frames.
pub(super) struct Series {
    /// Their times, by their numbers.
    times: BTreeMap<usize, f64>,
    /// The size of the frames that the list on disk lacks.
    unlisted_bytes: usize,
}

impl Series {
    /// Those of an earlier run's `frames` that are still there.
    pub fn of(folder: &Folder, frames: &[Frame]) -> Self {
        let times = frames.iter().map(|frame| frame.time).enumerate();
        let times: BTreeMap<_, _> =
            times.filter(|&(frame, _)| folder.path().join(layout::vtk(frame)).exists()).collect();
        // The list on disk may name later frames.
        Self { unlisted_bytes: times.len(), times }
    }

    /// Closes `image` and lists it.
    pub fn add(&mut self, folder: &Folder, mut image: Image) -> Result<(), Error> {
        image.file.append(|file| file.write_all(b"\n  </AppendedData>\n</VTKFile>\n"))?;
        image.file.commit()?;
        self.times.insert(image.frame, image.time);
        // A frame takes at least a disk block. Rewriting the list only once the new frames outweigh it keeps the cost
        // of very many small frames linear.
        self.unlisted_bytes += image.bytes.max(4096);
        if self.unlisted_bytes >= ENTRY_BYTES * self.times.len() { self.flush(folder) } else { Ok(()) }
    }

    /// Brings the list on disk up to date.
    pub fn flush(&mut self, folder: &Folder) -> Result<(), Error> {
        if std::mem::take(&mut self.unlisted_bytes) == 0 {
            return Ok(());
        }
        folder.write(layout::SERIES, |file| {
            writeln!(file, r#"<?xml version="1.0"?>"#)?;
            writeln!(file, r#"<VTKFile type="Collection" version="1.0" byte_order="{BYTE_ORDER}">"#)?;
            writeln!(file, "  <Collection>")?;
            for (&frame, time) in &self.times {
                writeln!(file, r#"    <DataSet timestep="{time:?}" file="{}"/>"#, layout::vtk(frame))?;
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
        write_header(&mut header, &mesh, &["u".into(), "<a&\"b\">".into()], Precision::F32).unwrap();
        let header = String::from_utf8(header).unwrap();
        assert!(header.contains(r#"WholeExtent="0 3 0 0 0 0" Origin="0.30000000000000004 0 0""#), "{header}");
        assert!(header.contains(r#"Name="&lt;a&amp;&quot;b&quot;&gt;" format="appended" offset="20""#), "{header}");
    }
}
