//! A refined frame for ParaView: an image for each patch, and the overlapping AMR set (`.vthb`) that lists them.

use std::io::{self, Write};

use patchflux_sdfg::graph::Record;

use super::pending::PendingFile;
use super::{Folder, layout, vtk};
use crate::mesh::Cover;
use crate::mesh::tree::span_of;
use crate::simulation::Located;
use crate::{Error, Simulation};

/// Writes this rank's patches. The first rank lists all.
pub(super) fn write(
    folder: &Folder,
    frame: usize,
    simulation: &Simulation,
    names: &[String],
    fields: &[Located],
) -> Result<(), Error> {
    let (ranks, covers) =
        (simulation.ranks(), simulation.covers().filter(|own| !own.places.is_empty()).collect::<Vec<_>>());
    let files =
        |(level, cover): (usize, &&Cover)| (0..cover.places.len()).map(move |patch| layout::patch(frame, level, patch));
    ranks.agree(folder.reserve_all(covers.iter().enumerate().flat_map(files)))?;
    let write_patch = |level: usize, number: usize, patch: Record| {
        let values =
            fields.iter().map(|field| simulation.values_in(field, level, &[patch])).collect::<Result<Vec<_>, _>>()?;
        let mut pending = PendingFile::create(folder.path().join(layout::patch(frame, level, number)), true)?;
        pending.append(|file| {
            vtk::write_header(file, &covers[level].mesh, span_of(&patch), names, simulation.precision())?;
            values.iter().try_for_each(|values| vtk::write_values(file, values))?;
            file.write_all(vtk::FOOTER)
        })?;
        pending.commit()
    };
    ranks.agree(covers.iter().enumerate().try_for_each(|(level, cover)| {
        let mut own = cover.all().enumerate().filter(|(_, (_, home, _))| cover.is_own(*home));
        own.try_for_each(|(number, (.., patch))| write_patch(level, number, patch))
    }))?;
    ranks.agree(folder.write(&layout::vtk(frame, true), |file| write_set(file, frame, &covers)))
}

fn write_set(file: &mut impl Write, frame: usize, covers: &[&Cover]) -> io::Result<()> {
    let base = &covers[0].mesh;
    let origin = vtk::per_axis(base, |axis| format!("{:?}", base.lower()[axis]), "0");
    vtk::write_opening(file, "vtkOverlappingAMR", "1.1")?;
    let plane = if base.dimensions() == 3 { "XYZ" } else { "XY" };
    writeln!(file, r#"  <vtkOverlappingAMR origin="{origin}" grid_description="{plane}">"#)?;
    for (level, cover) in covers.iter().enumerate() {
        writeln!(file, r#"    <Block level="{level}" spacing="{}">"#, vtk::spacing(&cover.mesh))?;
        for (number, (.., patch)) in cover.all().enumerate() {
            let [lower, upper] = vtk::cells_shown(&cover.mesh, span_of(&patch));
            let cells = [0, 1, 2].map(|axis| format!("{} {}", lower[axis], upper[axis] - 1)).join(" ");
            let name = layout::patch(frame, level, number);
            let name = name.split_once('/').map_or(&*name, |(_, beside)| beside);
            writeln!(file, r#"      <DataSet index="{number}" amr_box="{cells}" file="{name}"/>"#)?;
        }
        writeln!(file, "    </Block>")?;
    }
    writeln!(file, "  </vtkOverlappingAMR>\n</VTKFile>")
}
