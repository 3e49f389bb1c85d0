//! A variable over two axes, in colour.

use std::iter::repeat_n;
use std::ops::Range;

use super::axes::{self, ABOVE, BELOW, LEFT, Side};
use super::canvas::{Area, Canvas, Colour, INK, opaque};
use super::scale::Scale;
use super::{Axis, Outline, Shore, share};

/// The bounds of a map's sides, in pixels. A domain too thin to fit them is stretched.
const LONG_SIDE: f64 = 640.0;
const SHORT_SIDE: f64 = 200.0;
/// Narrow maps are centred in this width, to leave room for the title.
const LEAST_WIDTH: usize = 320;
const BAR_GAP: usize = 28;
const BAR_WIDTH: usize = 20;
const NOT_FINITE: Colour = [190, 190, 190];
/// How much of white a patch's outline has, so that the colours show through.
const OUTLINE_TINT: f32 = 0.3;

/// For each pixel of a map of this `size` over two `axes`, whether an outline passes there.
fn outline_pixels(outlines: &[Outline], axes: [usize; 2], size @ [width, height]: [usize; 2]) -> Vec<bool> {
    let mut pixels = vec![false; width * height];
    for (_, corners) in outlines {
        let pixel =
            |corner: [f64; 3], along: usize| ((corner[axes[along]] * size[along] as f64) as usize).min(size[along] - 1);
        let [[left, bottom], [right, top]] = corners.map(|corner| [0, 1].map(|along| pixel(corner, along)));
        let level = (left..=right).flat_map(|column| [(column, bottom), (column, top)]);
        let upright = (bottom..=top).flat_map(|row| [(left, row), (right, row)]);
        level.chain(upright).for_each(|(column, row)| pixels[column + width * row] = true);
    }
    pixels
}

pub(super) fn draw(
    title: &str,
    name: &str,
    [across, up]: [&Axis; 2],
    value: impl Fn(usize, usize) -> f64,
    shore: Option<Shore>,
    outlines: &[Outline],
) -> Canvas {
    // Even sizes suit video encoders.
    let side = |ratio: f64| 2 * (0.5 * (LONG_SIDE * ratio).clamp(SHORT_SIDE, LONG_SIDE)).round() as usize;
    let (width, height) = (side(across.length / up.length), side(up.length / across.length));
    let margin = LEFT + LEAST_WIDTH.saturating_sub(width) / 2;
    let area = Area { left: margin, top: ABOVE, width, height };
    let bar = Area { left: margin + width + BAR_GAP, width: BAR_WIDTH, ..area };
    let mut canvas = Canvas::new(bar.left + bar.width + margin, ABOVE + height + BELOW);

    let is_shown = |i, j| shore.is_none_or(|(land, remembers)| !land.covers(i, j, remembers));
    let scale = Scale::covering(
        (0..up.cells)
            .flat_map(|j| (0..across.cells).map(move |i| (i, j)))
            .filter(|&(i, j)| is_shown(i, j))
            .map(|(i, j)| value(i, j)),
    );
    let palette: [Colour; 256] = std::array::from_fn(|level| colorous::VIRIDIS.eval_rational(level, 256).as_array());
    let colour = |fraction: f64| palette[usize::from((256.0 * fraction) as u8)];
    let columns: Vec<_> = (0..width).map(|column| share(column, width, across.cells)).collect();
    let rows: Vec<_> = (0..height).map(|row| share(row, height, up.cells)).collect();
    let middle = |cells: &Range<usize>| cells.start + cells.len() / 2;
    let fill = |columns: &Range<usize>, rows: &Range<usize>| {
        if let Some((land, _)) = shore.filter(|_| !is_shown(middle(columns), middle(rows))) {
            return land.colour(columns, rows);
        }
        // A pixel shows the mean of the cells that it covers, which keeps fine patterns from aliasing.
        let (mut sum, mut count) = (0.0, 0.0);
        for j in rows.clone() {
            for i in columns.clone().filter(|&i| is_shown(i, j)) {
                (sum, count) = (sum + f64::from(scale.fraction(value(i, j))), count + 1.0);
            }
        }
        if sum.is_finite() { colour(sum / count) } else { NOT_FINITE }
    };
    // On a coarse grid, many pixels show one cell.
    let (runs, mut fills): (Vec<_>, _) = (columns.chunk_by(PartialEq::eq).collect(), Vec::new());
    canvas.paint(area, |row, line| {
        if row == 0 || rows[row] != rows[row - 1] {
            fills.clear();
            runs.iter().for_each(|run| fills.extend(repeat_n(opaque(fill(&run[0], &rows[row])), run.len())));
        }
        line.copy_from_slice(&fills);
        if let Some((land, _)) = shore {
            let is_dry = |column: usize, row: usize| {
                land.covers(middle(&columns[column.min(width - 1)]), middle(&rows[row.min(height - 1)]), false)
            };
            let is_coast =
                |&column: &usize| [is_dry(column + 1, row), is_dry(column, row + 1)] != [is_dry(column, row); 2];
            (0..width).filter(is_coast).for_each(|column| line[column] = opaque(INK));
        }
    });
    if !outlines.is_empty() {
        let is_outline = outline_pixels(outlines, [across.number, up.number], [width, height]);
        canvas.paint(area, |row, line| {
            for (pixel, _) in line.iter_mut().zip(&is_outline[width * row..]).filter(|(_, is_outline)| **is_outline) {
                *pixel = pixel.map(|own| own + ((255 - own) as f32 * OUTLINE_TINT) as u8);
            }
        });
    }
    canvas.paint(bar, |row, line| line.fill(opaque(colour((row as f64 + 0.5) / height as f64))));

    axes::border(&mut canvas, area);
    axes::level_axis(&mut canvas, area, &axes::level_ticks(area, across.scale, across.name));
    axes::upright_axis(&mut canvas, area, &axes::upright_ticks(area, up.scale, up.name), Side::Left);
    axes::border(&mut canvas, bar);
    axes::upright_axis(&mut canvas, bar, &axes::upright_ticks(bar, scale, name), Side::Right);
    axes::title(&mut canvas, area, title);
    canvas
}
