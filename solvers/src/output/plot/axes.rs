//! The title, border, ticks and captions around a plot.

use super::canvas::{Anchor, Area, Canvas, INK};
use super::scale::{Scale, Ticks};

/// The room that the axes need to the left of a plot and below it, and the title above it.
pub(super) const LEFT: usize = 112;
pub(super) const BELOW: usize = 68;
pub(super) const ABOVE: usize = 56;

const LABEL_SIZE: f32 = 16.0;
const CAPTION_SIZE: f32 = 19.0;
const TITLE_SIZE: f32 = 23.0;
const TICK_LENGTH: f32 = 5.0;
/// Cutting a scale into this many parts or more always gives two ticks.
const ENOUGH_PARTS: usize = 5;

/// The side of a plot that an upright axis is on.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Left,
    Right,
}

pub(super) fn title(canvas: &mut Canvas, area: Area, title: &str) {
    canvas.text(title, TITLE_SIZE, (area.x(0.5), 0.5 * ABOVE as f32), Anchor::Middle);
}

pub(super) fn border(canvas: &mut Canvas, area: Area) {
    let (across, down) = ([area.x(0.0), area.x(1.0)], [area.y(1.0), area.y(0.0)]);
    for end in 0..2 {
        canvas.rule([across[end]; 2], down, INK);
        canvas.rule(across, [down[end]; 2], INK);
    }
}

/// As many ticks as have room below `area`.
pub(super) fn level_ticks(area: Area, scale: Scale, name: &str) -> Ticks {
    let has_room = |ticks: &Ticks| {
        ticks.marks.array_windows().all(|[(left, first), (right, second)]| {
            let labels = Canvas::text_width(first, LABEL_SIZE) + Canvas::text_width(second, LABEL_SIZE);
            area.x(*right) - area.x(*left) >= 0.5 * labels + LABEL_SIZE
        })
    };
    let mut choices = (3..=(area.width / 90).max(ENOUGH_PARTS)).rev().map(|parts| scale.ticks(name, parts));
    choices.find(has_room).unwrap_or_else(|| scale.ticks(name, 2))
}

/// As many ticks as have room beside `area`.
pub(super) fn upright_ticks(area: Area, scale: Scale, name: &str) -> Ticks {
    scale.ticks(name, (area.height / 60).max(ENOUGH_PARTS))
}

pub(super) fn level_axis(canvas: &mut Canvas, area: Area, ticks: &Ticks) {
    let y = area.y(0.0);
    for (fraction, label) in &ticks.marks {
        let x = area.x(*fraction);
        canvas.rule([x; 2], [y, y + TICK_LENGTH], INK);
        canvas.text(label, LABEL_SIZE, (x, y + 18.0), Anchor::Middle);
    }
    canvas.text(&ticks.caption, CAPTION_SIZE, (area.x(0.5), y + 44.0), Anchor::Middle);
}

pub(super) fn upright_axis(canvas: &mut Canvas, area: Area, ticks: &Ticks, side: Side) {
    let (x, outwards, anchor) = match side {
        Side::Left => (area.x(0.0), -1.0, Anchor::End),
        Side::Right => (area.x(1.0), 1.0, Anchor::Start),
    };
    let tip = x + outwards * TICK_LENGTH;
    let mut widest: f32 = 0.0;
    for (fraction, label) in &ticks.marks {
        let y = area.y(*fraction);
        canvas.rule([x.min(tip), x.max(tip)], [y; 2], INK);
        canvas.text(label, LABEL_SIZE, (tip + outwards * 4.0, y), anchor);
        widest = widest.max(Canvas::text_width(label, LABEL_SIZE));
    }
    let distance = (widest + 28.0).min(LEFT as f32 - 10.0);
    canvas.text(&ticks.caption, CAPTION_SIZE, (x + outwards * distance, area.y(0.5)), Anchor::Upwards);
}
