//! A variable over two axes, in colour.

use super::axes::{self, ABOVE, BELOW, LEFT, Side};
use super::canvas::{Area, Canvas, Colour};
use super::scale::Scale;
use super::{Axis, share};

/// The bounds of a map's sides, in pixels. A domain too thin to fit them is stretched.
const LONG_SIDE: f64 = 640.0;
const SHORT_SIDE: f64 = 200.0;
/// Narrow maps are centred in this width, to leave room for the title.
const LEAST_WIDTH: usize = 320;
const BAR_GAP: usize = 28;
const BAR_WIDTH: usize = 20;
const NOT_FINITE: Colour = [190, 190, 190];

pub(super) fn draw(title: &str, name: &str, [across, up]: [&Axis; 2], value: impl Fn(usize, usize) -> f64) -> Canvas {
    // Even sizes suit video encoders.
    let side = |ratio: f64| 2 * (0.5 * (LONG_SIDE * ratio).clamp(SHORT_SIDE, LONG_SIDE)).round() as usize;
    let (width, height) = (side(across.length / up.length), side(up.length / across.length));
    let margin = LEFT + LEAST_WIDTH.saturating_sub(width) / 2;
    let area = Area { left: margin, top: ABOVE, width, height };
    let bar = Area { left: margin + width + BAR_GAP, width: BAR_WIDTH, ..area };
    let mut canvas = Canvas::new(bar.left + bar.width + margin, ABOVE + height + BELOW);

    let value = &value;
    let scale = Scale::covering((0..up.cells).flat_map(|j| (0..across.cells).map(move |i| value(i, j))));
    let palette: [Colour; 256] = std::array::from_fn(|level| colorous::VIRIDIS.eval_rational(level, 256).as_array());
    let colour = |fraction: f64| palette[((256.0 * fraction) as usize).min(255)];
    let columns: Vec<_> = (0..width).map(|column| share(column, width, across.cells)).collect();
    let rows: Vec<_> = (0..height).map(|row| share(row, height, up.cells)).collect();
    canvas.paint(area, |column, row| {
        // A pixel shows the mean of the cells that it covers, which keeps fine patterns from aliasing.
        let (columns, rows) = (&columns[column], &rows[row]);
        let cells = rows.clone().flat_map(|j| columns.clone().map(move |i| value(i, j)));
        let sum: f64 = cells.map(|value| f64::from(scale.fraction(value))).sum();
        if sum.is_finite() { colour(sum / (columns.len() * rows.len()) as f64) } else { NOT_FINITE }
    });
    canvas.paint(bar, |_, row| colour((row as f64 + 0.5) / height as f64));

    axes::border(&mut canvas, area);
    axes::level_axis(&mut canvas, area, &axes::level_ticks(area, across.scale, across.name));
    axes::upright_axis(&mut canvas, area, &axes::upright_ticks(area, up.scale, up.name), Side::Left);
    axes::border(&mut canvas, bar);
    axes::upright_axis(&mut canvas, bar, &axes::upright_ticks(bar, scale, name), Side::Right);
    axes::title(&mut canvas, area, title);
    canvas
}
