//! Frames of a mesh that is refined or shared among ranks. No rank holds more of a field than a portion or a picture.

use std::array::from_fn;

use super::frames::Content;
use super::plot::{self, View};
use super::{Folder, Format, SharedFile, layout, npy, patches, table, vtk};
use crate::mesh::tree::{Span, cells_in, span_of};
use crate::mesh::{Cover, padded};
use crate::simulation::{Located, rounds};
use crate::{Error, Mesh, Simulation, Values};

/// A picture is made from at most so many cells.
const PICTURE_CELLS: usize = 1 << 22;

/// One frame that is being written.
pub(super) struct DividedFrame<'a> {
    pub content: &'a Content,
    pub folder: &'a Folder,
    pub number: usize,
    pub is_last: bool,
}

/// Hands a field on the finest grid to `take`, in rounds in which each rank has the next portion.
fn in_portions(simulation: &Simulation, field: &Located, mut take: impl FnMut(Values)) -> Result<(), Error> {
    let mesh = simulation.mesh();
    let mut rounds = rounds(mesh.cell_count(), simulation.ranks().count());
    rounds.try_for_each(|ranges| simulation.sampled(field, field.len() - 1, mesh.span(), &ranges).map(&mut take))
}

impl DividedFrame<'_> {
    pub fn write(&self, simulation: &mut Simulation, series: &mut vtk::Series) -> Result<(), Error> {
        let mut locate =
            |names: &[String]| names.iter().map(|name| simulation.locate(name)).collect::<Result<Vec<_>, _>>();
        let (fields, ground) = (locate(&self.content.variables)?, locate(&self.content.ground)?);
        let (simulation, wants) = (&*simulation, |format| self.content.wants(format, self.is_last));
        if wants(Format::Vtk) {
            match simulation.is_refined() {
                true => patches::write(self.folder, self.number, simulation, &self.content.variables, &fields),
                false => self.write_image(simulation, &fields),
            }?;
            series.add(self.number, simulation.time());
            simulation.ranks().agree(series.update(self.folder))?;
        }
        for (name, field) in self.content.variables.iter().zip(&fields).filter(|_| wants(Format::Npy)) {
            let mut file = SharedFile::create(self.folder, &layout::npy(name), simulation.ranks())?;
            file.append_once(&npy::header(simulation.mesh(), simulation.precision()));
            in_portions(simulation, field, |values| file.append(values.bytes()))?;
            file.commit(false)?;
        }
        if wants(Format::Png) {
            self.write_pictures(simulation, &fields, &ground)?;
        }
        if wants(Format::Csv) { self.write_table(simulation, &fields) } else { Ok(()) }
    }

    fn write_image(&self, simulation: &Simulation, fields: &[Located]) -> Result<(), Error> {
        let (mesh, precision, mut header) = (simulation.mesh(), simulation.precision(), Vec::new());
        let mut file = SharedFile::create(self.folder, &layout::vtk(self.number, false), simulation.ranks())?;
        vtk::write_header(&mut header, mesh, mesh.span(), &self.content.variables, precision)
            .expect("memory takes any text");
        file.append_once(&header);
        for field in fields {
            file.append_once(&((mesh.cell_count() * precision.real().bytes()) as u64).to_ne_bytes());
            in_portions(simulation, field, |values| file.append(values.bytes()))?;
        }
        file.append_once(vtk::FOOTER);
        file.commit(false)
    }

    /// A refined mesh has a row for each cell that no finer one covers, level by level and patch by patch.
    fn write_table(&self, simulation: &Simulation, fields: &[Located]) -> Result<(), Error> {
        let (mesh, ranks, time) = (simulation.mesh(), simulation.ranks(), simulation.time());
        let (mut file, mut text) = (SharedFile::create(self.folder, &layout::csv(self.number), ranks)?, Vec::new());
        table::write_header(&mut text, mesh, &self.content.variables).expect("memory takes any text");
        file.append_once(&text);
        let mut append =
            |mesh: &Mesh, cells: &mut dyn Iterator<Item = [i32; 3]>, values: Result<Vec<Values>, Error>| {
                text.clear();
                table::write_rows(&mut text, mesh, time, cells, &values?).expect("memory takes any text");
                file.append(&text);
                Ok::<_, Error>(())
            };
        for (level, cover) in simulation.covers().enumerate().filter(|_| simulation.is_refined()) {
            let boxes = simulation.bare_boxes(level, true).concat();
            let mut cells = boxes.iter().flat_map(|own| own.tiles([1; 3])).map(|cell| span_of(&cell)[0]);
            append(
                &cover.mesh,
                &mut cells,
                fields.iter().map(|field| simulation.values_in(field, level, &boxes)).collect(),
            )?;
        }
        for ranges in rounds(mesh.cell_count(), ranks.count()).take_while(|_| !simulation.is_refined()) {
            let mut cells = ranges[ranks.rank()].clone().map(|number| mesh.cell_numbered(number).0);
            append(
                mesh,
                &mut cells,
                fields.iter().map(|field| simulation.sampled(field, 0, mesh.span(), &ranges)).collect(),
            )?;
        }
        file.commit(false)
    }

    fn write_pictures(&self, simulation: &Simulation, fields: &[Located], ground: &[Located]) -> Result<(), Error> {
        let covers: Vec<&Cover> = simulation.covers().filter(|cover| !cover.places.is_empty()).collect();
        let fits = |cover: &&Cover| cells_in(plot::section(&cover.mesh)) <= PICTURE_CELLS;
        let (level, ranks) = (covers.iter().rposition(fits).unwrap_or(0), simulation.ranks());
        let (mesh, section) = (&covers[level].mesh, plot::section(&covers[level].mesh));
        // A larger section is thinned out evenly.
        let extents: [usize; 3] = from_fn(|axis| (section[1][axis] - section[0][axis]) as usize);
        let is_few =
            |stride: &usize| extents.iter().map(|own| own.div_ceil(*stride)).product::<usize>() <= PICTURE_CELLS;
        let stride = (1..).find(is_few).unwrap_or(1);
        let shown = |field: &Located| {
            let mut all = Vec::new();
            for ranges in rounds(cells_in(section), ranks.count()) {
                let values = simulation.sampled(field, level, section, &ranges)?.into_f64();
                let is_shown = |number: usize| {
                    [number % extents[0], number / extents[0] % extents[1], number / extents[0] / extents[1]]
                        .iter()
                        .all(|own| own % stride == 0)
                };
                let numbered =
                    ranges[ranks.rank()].clone().zip(values).filter(|(number, _)| stride == 1 || is_shown(*number));
                all.extend(ranks.gather(numbered.map(|(_, value)| value).collect()));
            }
            Ok::<_, Error>(Values::F64(all))
        };
        let view = View {
            mesh,
            section: Some(extents.map(|own| own.div_ceil(stride))),
            outlines: outlines(&covers, level, section),
        };
        let land = self.content.land(
            extents[0].div_ceil(stride),
            &mut ground.iter().map(shown).collect::<Result<Vec<_>, _>>()?.into_iter(),
        );
        for (name, field) in self.content.variables.iter().zip(fields) {
            let (values, shore) =
                (shown(field)?, land.as_ref().map(|land| (land, self.content.tracked.contains(name))));
            self.folder.write(&layout::png(name, self.number), |file| {
                plot::write(file, &view, simulation.time(), name, &values, shore)
            })?;
        }
        Ok(())
    }
}

/// The finer patches that meet a `section` of one level, each with its level and its corners as shares of the domain.
fn outlines(covers: &[&Cover], level: usize, section: Span) -> Vec<plot::Outline> {
    let shares = |cover: &Cover, span: Span| -> [[f64; 3]; 2] {
        span.map(|corner| from_fn(|axis| f64::from(corner[axis]) / padded(cover.mesh.cells())[axis] as f64))
    };
    let [from, to] = shares(covers[level], section);
    let meets =
        |(_, [lower, upper]): &plot::Outline| (0..3).all(|axis| lower[axis] < to[axis] && from[axis] < upper[axis]);
    let of_level = |own: usize| covers[own].all().map(move |(.., patch)| (own, shares(covers[own], span_of(&patch))));
    (1..covers.len()).flat_map(of_level).filter(meets).collect()
}
