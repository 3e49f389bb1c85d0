//! A refined frame for ParaView: an image for each box of patches, and the overlapping AMR set (`.vthb`) that lists them.

use std::io::{self, Write};

use super::pending::PendingFile;
use super::{Folder, layout, vtk};
use crate::mesh::{Cover, Joined};
use crate::simulation::Located;
use crate::{Error, Simulation, Values};

/// Patches are joined into images of up to so many cells. A file for each would take far longer than its bytes do.
const IMAGE_CELLS: usize = 1 << 16;

/// The ranks take turns to write the images, which do not depend on them. The first rank lists all.
pub(super) fn write(
    folder: &Folder,
    frame: usize,
    simulation: &Simulation,
    names: &[String],
    fields: &[Located],
) -> Result<(), Error> {
    let (ranks, covers) = (simulation.ranks(), simulation.covers().filter(|own| !own.places.is_empty()));
    let levels: Vec<(&Cover, Vec<Joined>)> = covers.map(|cover| (cover, cover.joined(IMAGE_CELLS))).collect();
    let of_level = |level: usize| (0..levels[level].1.len()).map(move |number| (level, number));
    let images: Vec<(usize, usize)> = (0..levels.len()).flat_map(of_level).collect();
    ranks.agree(folder.reserve_all(images.iter().map(|&(level, number)| layout::patch(frame, level, number))))?;
    let write_image = |(level, number): (usize, usize), values: &[Values]| {
        let ((cover, boxes), path) = (&levels[level], folder.path().join(layout::patch(frame, level, number)));
        let mut pending = PendingFile::create(path, true)?;
        pending.append(|file| {
            vtk::write_header(file, &cover.mesh, boxes[number].span, names, simulation.precision())?;
            values.iter().try_for_each(|values| vtk::write_values(file, values))?;
            file.write_all(vtk::FOOTER)
        })?;
        pending.commit()
    };
    for round in images.chunks(ranks.count()) {
        let mut own = None;
        for (rank, &(level, number)) in round.iter().enumerate() {
            let collect = |field| simulation.collected(field, level, &levels[level].1[number], rank);
            let values = fields.iter().map(collect).collect::<Result<Vec<_>, _>>()?;
            own = own.or((rank == ranks.rank()).then_some(((level, number), values)));
        }
        ranks.agree(own.map_or(Ok(()), |(image, values)| write_image(image, &values)))?;
    }
    ranks.agree(folder.write(&layout::vtk(frame, true), |file| write_set(file, frame, &levels)))
}

fn write_set(file: &mut impl Write, frame: usize, levels: &[(&Cover, Vec<Joined>)]) -> io::Result<()> {
    let base = &levels[0].0.mesh;
    let origin = vtk::per_axis(base, |axis| format!("{:?}", base.lower()[axis]), "0");
    vtk::write_opening(file, "vtkOverlappingAMR", "1.1")?;
    let plane = if base.dimensions() == 3 { "XYZ" } else { "XY" };
    writeln!(file, r#"  <vtkOverlappingAMR origin="{origin}" grid_description="{plane}">"#)?;
    for (level, (cover, boxes)) in levels.iter().enumerate() {
        writeln!(file, r#"    <Block level="{level}" spacing="{}">"#, vtk::spacing(&cover.mesh))?;
        for (number, joined) in boxes.iter().enumerate() {
            let [lower, upper] = vtk::cells_shown(&cover.mesh, joined.span);
            let cells = [0, 1, 2].map(|axis| format!("{} {}", lower[axis], upper[axis] - 1)).join(" ");
            let name = layout::patch(frame, level, number);
            let name = name.split_once('/').map_or(&*name, |(_, beside)| beside);
            writeln!(file, r#"      <DataSet index="{number}" amr_box="{cells}" file="{name}"/>"#)?;
        }
        writeln!(file, "    </Block>")?;
    }
    writeln!(file, "  </vtkOverlappingAMR>\n</VTKFile>")
}
