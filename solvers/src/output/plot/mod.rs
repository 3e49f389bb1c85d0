//! PNG plots: a line in 1D, a map in 2D, and a map of the middle slice in 3D; and errors against cells.

mod axes;
mod canvas;
mod errors;
mod land;
mod line;
mod map;
mod record;
mod scale;

use std::io::{self, Write};
use std::ops::Range;

use canvas::Canvas;
pub(super) use land::Land;
use patchflux_dsl::AXIS_NAMES;
use scale::Scale;

pub(crate) use self::errors::ErrorCurves;
use crate::digits::brief;
use crate::mesh::padded;
use crate::mesh::tree::Span;
use crate::{Mesh, Values};

/// The land in a map, and whether the variable remembers where water has been, as a running maximum does.
type Shore<'a> = (&'a Land, bool);

/// A finer patch's level, and its corners as shares of the domain.
pub(super) type Outline = (usize, [[f64; 3]; 2]);

/// What a plot shows.
pub(super) struct View<'a> {
    pub mesh: &'a Mesh,
    /// If the values are only those of its [`section`], their number along each axis.
    pub section: Option<[usize; 3]>,
    pub outlines: Vec<Outline>,
}

impl<'a> View<'a> {
    pub fn of(mesh: &'a Mesh) -> Self {
        Self { mesh, section: None, outlines: Vec::new() }
    }
}

/// The axis across which a 3D mesh is cut. That with the fewest cells shows the most.
fn normal(mesh: &Mesh) -> Option<usize> {
    (0..3).rev().filter(|_| mesh.dimensions() == 3).min_by_key(|&axis| mesh.cells()[axis])
}

/// The cells that a plot shows.
pub(super) fn section(mesh: &Mesh) -> Span {
    let [mut lower, mut upper] = mesh.span();
    if let Some(axis) = normal(mesh) {
        (lower[axis], upper[axis]) = (upper[axis] / 2, upper[axis] / 2 + 1);
    }
    [lower, upper]
}

/// One of the mesh's axes.
struct Axis {
    name: &'static str,
    scale: Scale,
    length: f64,
    cells: usize,
    /// The distance in the values between neighbours along it.
    stride: usize,
    number: usize,
}

impl Axis {
    fn new(&View { mesh, section, .. }: &View, axis: usize) -> Self {
        let cells = section.unwrap_or(padded(mesh.cells()));
        let (lower, upper) = (mesh.lower()[axis], mesh.upper()[axis]);
        let coordinates = mesh.coordinates();
        // Shapes are true at the middle latitude.
        let is_shrunk = coordinates.is_lonlat() && axis == 0;
        let shrinking = if is_shrunk { coordinates.area(mesh.lower()[1].midpoint(mesh.upper()[1])) } else { 1.0 };
        Self {
            name: if coordinates.is_lonlat() { ["longitude", "latitude"][axis] } else { AXIS_NAMES[axis] },
            scale: Scale::new(lower, upper),
            length: shrinking * (upper - lower),
            cells: cells[axis],
            stride: cells[..axis].iter().product(),
            number: axis,
        }
    }
}

pub(super) fn write(
    file: impl Write,
    view: &View,
    time: f64,
    name: &str,
    values: &Values,
    shore: Option<Shore>,
) -> io::Result<()> {
    let canvas = match values {
        Values::F32(values) => draw(view, time, name, values, shore),
        Values::F64(values) => draw(view, time, name, values, shore),
    };
    canvas.write_png(file)
}

pub(super) fn write_errors(file: impl Write, time: f64, cells: &[usize], variable: &ErrorCurves) -> io::Result<()> {
    errors::draw(&format!("Error in {} at t = {}", variable.name, brief(time)), cells, variable).write_png(file)
}

pub(super) fn write_record(file: impl Write, name: &str, variable: &str, rows: &[f64], count: usize) -> io::Result<()> {
    record::draw(name, variable, rows, count).write_png(file)
}

fn draw<T: Copy + Into<f64>>(view: &View, time: f64, name: &str, values: &[T], shore: Option<Shore>) -> Canvas {
    let (mesh, mut title) = (view.mesh, format!("{name} at t = {}", brief(time)));
    let mut axes: Vec<Axis> = (0..mesh.dimensions()).map(|axis| Axis::new(view, axis)).collect();
    let mut first = 0;
    if let Some(normal) = normal(mesh) {
        let Axis { name, cells, stride, .. } = axes.remove(normal);
        title += &format!(", {name} = {}", brief(mesh.centre(normal, section(mesh)[0][normal].into())));
        first = cells / 2 * stride;
    }
    match &axes[..] {
        [across, up] => {
            let value = |i: usize, j: usize| values[first + i * across.stride + j * up.stride].into();
            map::draw(&title, name, [across, up], value, shore, &view.outlines)
        }
        _ => line::draw(&title, name, &axes[0], |cell| values[cell].into(), &view.outlines),
    }
}

/// The cells that part `index` of `parts` shows: those whose centres it holds, or else the one under its own centre.
fn share(index: usize, parts: usize, cells: usize) -> Range<usize> {
    if cells < parts {
        let cell = (2 * index + 1) * cells / (2 * parts);
        return cell..cell + 1;
    }
    let edge = |index: usize| (2 * index * cells + parts) / (2 * parts);
    edge(index)..edge(index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A plot, decoded again.
    struct Picture {
        width: usize,
        pixels: Vec<u8>,
    }

    impl Picture {
        fn of(cells: &[usize], value: impl Fn(usize) -> f64) -> Self {
            Self::beside(None, cells, value)
        }

        fn beside(shore: Option<Shore>, cells: &[usize], value: impl Fn(usize) -> f64) -> Self {
            let mesh = Mesh::new(&vec![0.0; cells.len()], &vec![1.0; cells.len()], cells).unwrap();
            let values = Values::F64((0..cells.iter().product()).map(value).collect());
            let mut file = Vec::new();
            write(&mut file, &View::of(&mesh), 0.5, "u", &values, shore).unwrap();
            let mut reader = png::Decoder::new(io::Cursor::new(file)).read_info().unwrap();
            let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
            let width = reader.next_frame(&mut pixels).unwrap().width as usize;
            Self { width, pixels }
        }

        /// The column and row of each pixel that has this colour.
        fn find(&self, colour: [u8; 3]) -> Vec<(usize, usize)> {
            let matches = self.pixels.chunks(4).enumerate().filter(|(_, pixel)| pixel[..3] == colour);
            matches.map(|(index, _)| (index % self.width, index / self.width)).collect()
        }
    }

    #[test]
    fn a_map_has_x_to_the_right_and_y_upwards_and_cuts_through_the_middle() {
        let brightest = colorous::VIRIDIS.eval_continuous(1.0).as_array();
        // Both mark the cell at the largest x and the smallest y.
        for (cells, marked) in [(&[2, 2][..], 1), (&[3, 3, 3], 9 + 2)] {
            let pixels = Picture::of(cells, |cell| f64::from(cell == marked)).find(brightest);
            let (column, row) = pixels[pixels.len() / 2];
            assert!(pixels.len() > 40_000 && column >= axes::LEFT + 320 && row >= axes::ABOVE + 320, "{cells:?}");
        }
    }

    #[test]
    fn land_is_left_out_of_the_colours_and_has_a_shore() {
        // Two cells of sea, one that a wave has left, and a hill.
        let land = Land::new(4, vec![-2.0, -1.0, 1.0, 50.0], &[2.0, 1.5, 1e-6, 0.0], Some(&[3.0, 2.0, 0.5, 0.0]));
        let brightest = colorous::VIRIDIS.eval_continuous(1.0).as_array();
        for (remembers, highest) in [(false, 1), (true, 2)] {
            let picture = Picture::beside(Some((&land, remembers)), &[4, 1], |cell| [0.0, 0.5, 1.0, 50.0][cell]);
            let along_the_middle = |colour| -> Vec<usize> {
                let found = picture.find(colour).into_iter().filter(|&(_, row)| row == axes::ABOVE + 300);
                found
                    .filter_map(|(column, _)| column.checked_sub(axes::LEFT).filter(|own| (2..638).contains(own)))
                    .collect()
            };
            let bright = along_the_middle(brightest);
            assert!(bright.len() > 150 && bright.iter().all(|column| column / 160 == highest), "{bright:?}");
            assert_eq!(along_the_middle(canvas::INK), [319]);
            assert!(along_the_middle(land.colour(&(3..4), &(0..1))).len() > 150);
        }
    }

    #[test]
    fn a_spike_in_one_of_a_million_cells_shows() {
        let pixels = Picture::of(&[1_000_000], |cell| f64::from(cell == 654_321)).find(line::LINE);
        assert!(pixels.iter().any(|&(_, row)| row < axes::ABOVE + 30));
    }

    #[test]
    fn a_constant_of_any_size_is_drawn_on_any_grid() {
        let middle = colorous::VIRIDIS.eval_rational(128, 256).as_array();
        for (cells, constant) in [(&[1, 1][..], 0.0), (&[5000, 1], -1e300), (&[1, 2, 900], 1e-300)] {
            assert!(Picture::of(cells, |_| constant).find(middle).len() > 400_000, "{cells:?}");
            assert!(!Picture::of(&cells[..1], |_| constant).find(line::LINE).is_empty(), "{cells:?}");
        }
        assert!(Picture::of(&[9], |_| f64::NAN).find(line::LINE).is_empty());
    }
}
