//! Grids laid over a domain, the finest on top, and their values at a mesh's cells.

use std::array::from_fn;

use patchflux_dsl::{AXIS_NAMES, MAX_DIMENSIONS};
use rayon::prelude::*;

use super::file::refusal;
use super::grid::{Grid, Places};
use crate::digits::shortened;
use crate::mesh::tree::Span;
use crate::{Error, Mesh};

/// Printed coordinates are rounded, so data may fall short by these shares of its spacing and of the domain.
const SLACK: [f64; 2] = [1e-2, 1e-4];
/// A point within this share of a spacing from a value takes that value, to the bit.
const SNAP: f64 = 1e-9;

type Point = [f64; MAX_DIMENSIONS];
/// Along one axis, the value at or below a point, and the next one's weight.
type Spot = (usize, f64);

/// Where a layer's values lie along one axis.
#[derive(Clone)]
struct Axis {
    nodes: Vec<f64>,
    /// What they cover. Beyond the outermost nodes, the values there hold.
    extent: [f64; 2],
    slack: f64,
}

impl Axis {
    /// `width` is that of the cells round the nodes, if they stand for cells.
    fn new(nodes: Vec<f64>, width: Option<f64>, [lower, upper]: [f64; 2]) -> Self {
        let (first, last) = (nodes[0], nodes[nodes.len() - 1]);
        let own_width = (upper - lower) / nodes.len() as f64;
        let slack = (SLACK[0] * width.unwrap_or(own_width)).min(SLACK[1] * (upper - lower));
        // A table's points stand for cells if they are the centres of cells that make up the domain.
        let is_centred = |gap: f64| (gap - 0.5 * own_width).abs() <= slack;
        let width = width.or((is_centred(first - lower) && is_centred(upper - last)).then_some(own_width));
        let margin = 0.5 * width.unwrap_or(0.0);
        Self { nodes, extent: [first - margin, last + margin], slack }
    }

    fn reach(&self) -> [f64; 2] {
        [self.extent[0] - self.slack, self.extent[1] + self.slack]
    }

    fn spot(&self, coordinate: f64) -> Option<Spot> {
        let ([lower, upper], below) = (self.reach(), self.below(coordinate));
        let weight =
            self.nodes.get(below + 1).map_or(0.0, |next| (coordinate - self.nodes[below]) / (next - self.nodes[below]));
        (lower..=upper).contains(&coordinate).then_some(match weight {
            _ if weight > 1.0 - SNAP => (below + 1, 0.0),
            SNAP.. => (below, weight),
            _ => (below, 0.0),
        })
    }

    fn below(&self, coordinate: f64) -> usize {
        self.nodes.partition_point(|&node| node <= coordinate).saturating_sub(1)
    }
}

/// The fewest cells that are worth a thread.
const TASK_CELLS: usize = 1 << 14;

/// One file, on a domain.
pub(super) struct Layer<'a> {
    name: &'a str,
    grid: &'a Grid,
    scale: f64,
    axes: Vec<Axis>,
}

impl<'a> Layer<'a> {
    pub fn new(name: &'a str, grid: &'a Grid, scale: f64, mesh: &Mesh) -> Result<Self, Error> {
        let (own, dimensions) = (grid.strides.len(), mesh.dimensions());
        if own != dimensions {
            let what = match &grid.places {
                Places::Spanning(cells) => format!("an array of shape {:?}", cells.iter().rev().collect::<Vec<_>>()),
                Places::Pixels(..) => "an ESRI grid".into(),
                Places::Nodes(_) => format!("a table of {} columns", own + 1),
            };
            return Err(refusal(name, format!("{what} is {own}D, but the domain is {dimensions}D")));
        }
        let axis = |axis: usize| {
            let domain @ [lower, upper] = [mesh.lower()[axis], mesh.upper()[axis]];
            match &grid.places {
                Places::Spanning(cells) => {
                    let width = (upper - lower) / cells[axis] as f64;
                    let centres = (0..cells[axis]).map(|index| lower + (index as f64 + 0.5) * width);
                    Axis::new(centres.collect(), Some(width), domain)
                }
                Places::Pixels(centres, widths) => Axis::new(centres[axis].clone(), Some(widths[axis]), domain),
                Places::Nodes(nodes) => Axis::new(nodes[axis].clone(), None, domain),
            }
        };
        Ok(Self { name, grid, scale, axes: (0..own).map(axis).collect() })
    }

    /// Itself, and on a globe its images a turn to the west and to the east, where those reach into the domain.
    fn with_images(self, mesh: &Mesh) -> Vec<Self> {
        let has_longitudes = mesh.coordinates().is_lonlat() && !matches!(self.grid.places, Places::Spanning(_));
        let image = |turn: f64| {
            let Axis { nodes, extent, slack } = &self.axes[0];
            let extent @ [west, east] = extent.map(|edge| edge + turn);
            (has_longitudes && west + slack < mesh.upper()[0] && east - slack > mesh.lower()[0]).then(|| {
                let turned = Axis { nodes: nodes.iter().map(|node| node + turn).collect(), extent, slack: *slack };
                Self { axes: vec![turned, self.axes[1].clone()], ..self }
            })
        };
        let images = [-360.0, 360.0].map(image);
        [self].into_iter().chain(images.into_iter().flatten()).collect()
    }

    /// The volume for each value, rounded so that equal resolutions compare equal.
    fn coarseness(&self) -> f64 {
        let spacing = |Axis { nodes, extent, .. }: &Axis| match nodes[..] {
            [first, .., last] => (last - first) / (nodes.len() - 1) as f64,
            _ => extent[1] - extent[0],
        };
        shortened(self.axes.iter().map(spacing).product())
    }

    /// NaN if a value that is needed is missing. If it `is_lenient`, only the nearest one is needed.
    fn blend(&self, spots: &[Spot], place: isize, is_lenient: bool) -> f64 {
        let Some((&(below, weight), inner)) = spots.split_last() else { return self.grid.values[place as usize] };
        let at = |index: usize| self.blend(inner, place + index as isize * self.grid.strides[inner.len()], is_lenient);
        if weight == 0.0 {
            return at(below);
        }
        let (a, b) = (at(below), at(below + 1));
        let [near, far] = if weight < 0.5 { [a, b] } else { [b, a] };
        if is_lenient && far.is_nan() { near } else { a + weight * (b - a) }
    }

    fn covers(&self, point: Point) -> bool {
        self.axes.iter().zip(point).all(|(axis, coordinate)| axis.spot(coordinate).is_some())
    }

    /// The first of its holes in or beside the domain for which `is_open` holds, given the nearest point inside.
    fn hole(&self, mesh: &Mesh, is_open: impl Fn(Point) -> bool + Sync) -> Option<Point> {
        let range = |axis: usize| match self.axes.get(axis) {
            Some(own) => own.below(mesh.lower()[axis])..own.nodes.len().min(own.below(mesh.upper()[axis]) + 2),
            None => 0..1,
        };
        let [columns, rows, planes] = [0, 1, 2].map(range);
        let strides: [isize; MAX_DIMENSIONS] = from_fn(|axis| self.grid.strides.get(axis).copied().unwrap_or(0));
        (0..rows.len() * planes.len()).into_par_iter().find_map_first(|row| {
            let (y, z) = (rows.start + row % rows.len(), planes.start + row / rows.len());
            let first = self.grid.first + y as isize * strides[1] + z as isize * strides[2];
            let holes =
                columns.clone().filter(|&x| self.grid.values[(first + x as isize * strides[0]) as usize].is_nan());
            let inside = |axis: usize, index: usize| {
                let own = self.axes.get(axis)?;
                Some(own.nodes[index].max(mesh.lower()[axis] + own.slack).min(mesh.upper()[axis] - own.slack))
            };
            holes.map(|x| from_fn(|axis| inside(axis, [x, y, z][axis]).unwrap_or(0.0))).find(|&point| is_open(point))
        })
    }
}

pub(super) struct Mosaic<'a> {
    /// The finest first.
    layers: Vec<Layer<'a>>,
    /// The value beyond them all.
    outside: Option<f64>,
    mesh: &'a Mesh,
}

/// `x = 1 to 2, y = 0 to 3`.
fn describe(ranges: impl Iterator<Item = [f64; 2]>) -> String {
    let along = |(range, name): ([f64; 2], &str)| match range.map(shortened) {
        [lower, upper] if lower == upper => format!("{name} = {lower}"),
        [lower, upper] => format!("{name} = {lower} to {upper}"),
    };
    ranges.zip(AXIS_NAMES).map(along).collect::<Vec<_>>().join(", ")
}

impl<'a> Mosaic<'a> {
    pub fn new(layers: Vec<Layer<'a>>, outside: Option<f64>, mesh: &'a Mesh) -> Self {
        let mut layers: Vec<_> = layers.into_iter().flat_map(|layer| layer.with_images(mesh)).collect();
        layers.sort_by(|a, b| a.coarseness().total_cmp(&b.coarseness()));
        Self { layers, outside, mesh }
    }

    /// Refuses layers that leave a part of the domain without data, whether or not a cell's centre lies there.
    pub fn check(&self) -> Result<(), Error> {
        let is_open = |point| self.at(point).is_nan();
        let lacking = self.gap().or_else(|| self.layers.iter().find_map(|layer| layer.hole(self.mesh, is_open)));
        lacking.map_or(Ok(()), |point| Err(self.lack(point)))
    }

    /// A point that lies beyond every layer. Their edges cut the domain into boxes that each covers wholly or not.
    ///
    /// With a value outside them, that counts only if all points do, as when the data is in other units.
    fn gap(&self) -> Option<Point> {
        let middles = |axis: usize| {
            let Some(&lower) = self.mesh.lower().get(axis) else { return vec![0.0] };
            let upper = self.mesh.upper()[axis];
            let edges = self.layers.iter().flat_map(|layer| layer.axes[axis].reach());
            let mut cuts: Vec<f64> = edges.filter(|edge| (lower..upper).contains(edge)).chain([lower, upper]).collect();
            cuts.sort_by(f64::total_cmp);
            cuts.dedup();
            cuts.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect()
        };
        let [xs, ys, zs] = &[0, 1, 2].map(middles);
        let mut points = zs.iter().flat_map(|&z| ys.iter().flat_map(move |&y| xs.iter().map(move |&x| [x, y, z])));
        let is_beyond = |point: &Point| !self.layers.iter().any(|layer| layer.covers(*point));
        let counts = self.outside.is_none() || points.clone().all(|point| is_beyond(&point));
        points.find(|point| counts && is_beyond(point))
    }

    /// The error for a `point` that has no value.
    fn lack(&self, point: Point) -> Error {
        let mesh = self.mesh;
        if let Some(layer) = self.layers.iter().find(|layer| layer.covers(point)) {
            let nearest =
                |axis: usize| layer.axes[axis].spot(point[axis]).map_or(0, |(below, w)| below + w.round() as usize);
            let cause = match &layer.grid.places {
                Places::Spanning(cells) => {
                    format!("the element {:?} is not finite", (0..cells.len()).rev().map(nearest).collect::<Vec<_>>())
                }
                Places::Pixels([_, rows], _) => {
                    format!("row {}, column {} holds the no-data value", rows.len() - nearest(1), nearest(0) + 1)
                }
                Places::Nodes(_) => "no row gives a number for that point of the table's grid".into(),
            };
            let place = describe(layer.axes.iter().enumerate().map(|(axis, own)| [own.nodes[nearest(axis)]; 2]));
            return refusal(layer.name, format!("there is a hole inside the domain, at {place}: {cause}"));
        }
        let place = describe(point.iter().take(mesh.dimensions()).map(|&coordinate| [coordinate; 2]));
        let spans =
            |layer: &Layer| format!("{} spans {}", layer.name, describe(layer.axes.iter().map(|own| own.extent)));
        let spans: Vec<String> = self.layers.iter().map(spans).collect();
        let domain = describe(mesh.lower().iter().zip(mesh.upper()).map(|(&lower, &upper)| [lower, upper]));
        Error::Input(format!(
            "the data does not cover the domain at {place}: {}, but the domain is {domain}",
            spans.join("; ")
        ))
    }

    /// The value where `spot` says, for each layer and axis, or NaN. Beside a hole, a coarser layer goes first.
    fn value(&self, spot: impl Fn(usize, usize) -> Option<Spot>) -> f64 {
        let of_layer = |number: usize, is_lenient| {
            let (layer, mut spots) = (&self.layers[number], [(0, 0.0); MAX_DIMENSIONS]);
            let spots = &mut spots[..layer.axes.len()];
            spots.iter_mut().enumerate().try_for_each(|(axis, own)| spot(number, axis).map(|found| *own = found))?;
            Some(layer.scale * layer.blend(spots, layer.grid.first, is_lenient)).filter(|value| !value.is_nan())
        };
        let first = |is_lenient| (0..self.layers.len()).find_map(|number| of_layer(number, is_lenient));
        let misses = |(number, layer): (usize, &Layer)| (0..layer.axes.len()).any(|axis| spot(number, axis).is_none());
        let outside = || self.outside.filter(|_| self.layers.iter().enumerate().all(misses));
        first(false).or_else(|| first(true)).or_else(outside).unwrap_or(f64::NAN)
    }

    /// The value at any point, or NaN.
    pub fn at(&self, point: Point) -> f64 {
        self.value(|layer, axis| self.layers[layer].axes[axis].spot(point[axis]))
    }

    /// The values at the centres of some `cells`, with x fastest. Those beyond the grid count round.
    pub fn sample(&self, [lower, upper]: Span) -> Result<Vec<f64>, Error> {
        let (mesh, [width, height, depth]) = (self.mesh, from_fn(|axis| (upper[axis] - lower[axis]) as usize));
        let centre = |axis: usize, step: usize| match mesh.cells().get(axis) {
            Some(&cells) => mesh.centre(axis, (i64::from(lower[axis]) + step as i64).rem_euclid(cells as i64)),
            None => 0.0,
        };
        let along = |(axis, own): (usize, &Axis)| -> Vec<Option<Spot>> {
            (0..[width, height, depth][axis]).map(|step| own.spot(centre(axis, step))).collect()
        };
        let spots: Vec<Vec<_>> =
            self.layers.iter().map(|layer| layer.axes.iter().enumerate().map(along).collect()).collect();
        let mut values = vec![0.0; width * height * depth];
        values.par_chunks_mut(width).with_min_len(TASK_CELLS / width).enumerate().for_each(|(row, values)| {
            let (y, z) = (row % height, row / height);
            for (x, value) in values.iter_mut().enumerate() {
                *value = self.value(|layer, axis| spots[layer][axis][[x, y, z][axis]]);
            }
        });
        match values.iter().position(|value| value.is_nan()) {
            Some(n) => {
                Err(self.lack(from_fn(|axis| centre(axis, [n % width, n / width % height, n / width / height][axis]))))
            }
            None => Ok(values),
        }
    }
}
