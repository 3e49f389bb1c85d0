//! A shot record: receivers across, and time upwards.

use super::canvas::Canvas;
use super::scale::Scale;
use super::{Axis, map};

/// The most times and receivers that are shown.
const SHOWN: usize = 1000;
/// The share of the values that the colours span. The direct wave would leave every echo too faint to see.
const SPANNED: f64 = 0.98;

/// Each of `rows` is a time, and then a value for each of `count` receivers.
pub(super) fn draw(name: &str, variable: &str, rows: &[f64], count: usize) -> Canvas {
    let rows: Vec<&[f64]> = rows.chunks(1 + count).collect();
    let ([start, end], width) = ([rows[0][0], rows[rows.len() - 1][0]], count.min(SHOWN));
    // Steps need not be of one size.
    let row = |place: usize| {
        let time = start + (end - start) * (place as f64 + 0.5) / SHOWN as f64;
        let row = rows[rows.partition_point(|row| row[0] < time).min(rows.len() - 1)];
        (0..width).map(move |column| row[1 + column * count / width])
    };
    let values: Vec<f64> = (0..SHOWN).flat_map(row).collect();
    let mut sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
    let limit = *sizes.select_nth_unstable_by((SPANNED * values.len() as f64) as usize, f64::total_cmp).1;
    let limit = if limit > 0.0 { limit } else { f64::INFINITY };

    let axis = |name, scale, cells| Axis { name, scale, length: 1.0, cells, stride: 1, number: 0 };
    let axes =
        [axis("receiver", Scale::new(-0.5, count as f64 - 0.5), width), axis("t", Scale::new(start, end), SHOWN)];
    map::draw(name, variable, axes.each_ref(), |i, j| values[i + width * j].clamp(-limit, limit), None, &[])
}
