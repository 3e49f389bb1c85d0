//! A variable along one axis.

use tiny_skia::PathBuilder;

use super::axes::{self, ABOVE, BELOW, LEFT, Side};
use super::canvas::{Area, Canvas, Colour};
use super::scale::{Scale, Ticks};
use super::{Axis, Outline, share};

pub(super) const AREA: Area = Area { left: LEFT, top: ABOVE, width: 744, height: 436 };
const RIGHT: usize = 44;
const GRID: Colour = [229, 232, 237];
pub(super) const LINE: Colour = [31, 104, 178];
const PATCH: Colour = [214, 140, 60];
const PATCH_HEIGHT: f32 = 5.0;
/// Up to this many cells, each is marked with a dot.
const MAX_DOTS: usize = 64;

pub(super) fn draw(title: &str, name: &str, axis: &Axis, value: impl Fn(usize) -> f64, outlines: &[Outline]) -> Canvas {
    let scale = Scale::covering((0..axis.cells).map(&value)).padded();
    let ticks = [axes::level_ticks(AREA, axis.scale, axis.name), axes::upright_ticks(AREA, scale, name)];
    framed(title, &ticks, |canvas| {
        // The patches are rows of boxes along the bottom, a row for each level.
        for &(level, corners) in outlines {
            let [left, right] = corners.map(|corner| AREA.x(corner[0] as f32));
            let [top, bottom] = [level, level - 1].map(|level| AREA.y(0.0) - PATCH_HEIGHT * level as f32);
            canvas.rule([left, right], [top; 2], PATCH);
            [left, right].into_iter().for_each(|x| canvas.rule([x; 2], [top, bottom], PATCH));
        }
        stroke(canvas, trace(axis, scale, value), LINE);
    })
}

/// The line through the values, and their dots.
fn trace(axis: &Axis, scale: Scale, value: impl Fn(usize) -> f64) -> [PathBuilder; 2] {
    let (mut line, mut dots) = (PathBuilder::new(), PathBuilder::new());
    let columns = axis.cells.min(AREA.width);
    let mut is_joined = false;
    for column in 0..columns {
        // Where cells share a column of pixels, their extremes stand for them, so that no spike is lost.
        let finite = share(column, columns, axis.cells).filter(|&cell| value(cell).is_finite());
        let by_value = |a: &usize, b: &usize| value(*a).total_cmp(&value(*b));
        let Some((low, high)) = finite.clone().min_by(by_value).zip(finite.max_by(by_value)) else {
            is_joined = false;
            continue;
        };
        for cell in [low.min(high), low.max(high)] {
            let (x, y) = (AREA.x((cell as f32 + 0.5) / axis.cells as f32), AREA.y(scale.fraction(value(cell))));
            if !std::mem::replace(&mut is_joined, true) {
                line.move_to(x, y);
            }
            line.line_to(x, y);
            if axis.cells <= MAX_DOTS {
                dots.move_to(x, y);
                dots.line_to(x, y);
            }
        }
    }
    [line, dots]
}

/// Draws a line and its dots.
pub(super) fn stroke(canvas: &mut Canvas, paths: [PathBuilder; 2], colour: Colour) {
    for (path, width) in paths.into_iter().zip([2.2, 7.0]) {
        if let Some(path) = path.finish() {
            canvas.stroke(&path, width, colour);
        }
    }
}

/// What `content` draws in [`AREA`], on a grid and between axes.
pub(super) fn framed(title: &str, [level, upright]: &[Ticks; 2], content: impl FnOnce(&mut Canvas)) -> Canvas {
    let mut canvas = Canvas::new(LEFT + AREA.width + RIGHT, ABOVE + AREA.height + BELOW);
    for (fraction, _) in &level.marks {
        canvas.rule([AREA.x(*fraction); 2], [AREA.y(1.0), AREA.y(0.0)], GRID);
    }
    for (fraction, _) in &upright.marks {
        canvas.rule([AREA.x(0.0), AREA.x(1.0)], [AREA.y(*fraction); 2], GRID);
    }
    content(&mut canvas);
    axes::border(&mut canvas, AREA);
    axes::level_axis(&mut canvas, AREA, level);
    axes::upright_axis(&mut canvas, AREA, upright, Side::Left);
    axes::title(&mut canvas, AREA, title);
    canvas
}
