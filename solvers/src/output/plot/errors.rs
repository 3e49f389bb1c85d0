//! A variable's errors against the number of cells, on logarithmic axes.

use tiny_skia::PathBuilder;

use super::canvas::{Anchor, Area, Canvas, Colour, opaque};
use super::line::{self, AREA, LINE};
use super::scale::{Scale, Ticks};

/// For each norm.
const COLOURS: [Colour; 3] = [LINE, [222, 129, 36], [58, 145, 82]];
const MOST_TICKS: usize = 10;

/// A variable's errors, each after the name of its norm.
pub(crate) struct ErrorCurves<'a> {
    pub name: &'a str,
    /// For each grid.
    pub errors: Vec<[(&'a str, f64); 3]>,
    /// Between the two finest grids.
    pub orders: Option<[(&'a str, f64); 3]>,
}

pub(super) fn draw(title: &str, cells: &[usize], ErrorCurves { errors, orders, .. }: &ErrorCurves) -> Canvas {
    let cells = &cells[..errors.len().min(cells.len())];
    let across = Scale::covering(cells.iter().map(|&count| (count as f64).log10())).padded();
    let marks = cells.iter().map(|&count| (across.fraction((count as f64).log10()), count.to_string())).collect();

    let logarithms = errors.iter().flatten().map(|(_, error)| error.log10());
    let finite = logarithms.filter(|logarithm| logarithm.is_finite());
    let low = finite.clone().reduce(f64::min).unwrap_or(0.0).floor();
    let high = finite.fold(low + 1.0, f64::max).ceil();
    let up = Scale::new(low, high).padded();
    let decades = (low as i32..=high as i32).step_by(((high - low) as usize).div_ceil(MOST_TICKS));
    let decades = decades.map(|power| (up.fraction(power.into()), format!("1e{power}").replace('-', "−"))).collect();

    let ticks = [Ticks { caption: "cells along x".into(), marks }, Ticks { caption: "error".into(), marks: decades }];
    line::framed(title, &ticks, |canvas| {
        for (norm, colour) in COLOURS.into_iter().enumerate() {
            let points = cells.iter().zip(errors).map(|(&count, errors)| (count as f64, errors[norm].1));
            let (mut line, mut dots) = (PathBuilder::new(), PathBuilder::new());
            for (count, error) in points.filter(|(_, error)| error.is_normal()) {
                let (x, y) = (AREA.x(across.fraction(count.log10())), AREA.y(up.fraction(error.log10())));
                if line.is_empty() {
                    line.move_to(x, y);
                }
                line.line_to(x, y);
                dots.move_to(x, y);
                dots.line_to(x, y);
            }
            line::stroke(canvas, [line, dots], colour);

            let Some((name, order)) = orders.map(|orders| orders[norm]) else { continue };
            let label = if order.is_finite() { format!("{name}, order {order:.2}") } else { name.into() };
            let key = Area { left: AREA.left + AREA.width - 190, top: AREA.top + 22 + 24 * norm, width: 26, height: 4 };
            canvas.paint(key, |_, line| line.fill(opaque(colour)));
            canvas.text(&label, 17.0, (key.x(1.0) + 8.0, key.y(0.5)), Anchor::Start);
        }
    })
}
