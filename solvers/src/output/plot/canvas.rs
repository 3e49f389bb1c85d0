//! Pixels, and the shapes and text that are drawn on them.

use std::io::{self, Write};
use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, ScaleFont, point};
use tiny_skia::{LineCap, LineJoin, Paint, Path, Pixmap, Stroke, Transform};

/// Red, green and blue.
pub(super) type Colour = [u8; 3];

/// A colour and its opacity.
pub(super) type Pixel = [u8; 4];

pub(super) fn opaque([red, green, blue]: Colour) -> Pixel {
    [red, green, blue, u8::MAX]
}

pub(super) const INK: Colour = [40, 44, 52];

static FONT: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the embedded font is valid"));

/// A rectangle of whole pixels. Rows count downwards.
#[derive(Clone, Copy)]
pub(super) struct Area {
    pub left: usize,
    pub top: usize,
    pub width: usize,
    pub height: usize,
}

impl Area {
    /// The position at a fraction of the way to the right.
    pub fn x(self, fraction: f32) -> f32 {
        self.left as f32 + fraction * self.width as f32
    }

    /// The position at a fraction of the way up.
    pub fn y(self, fraction: f32) -> f32 {
        self.top as f32 + (1.0 - fraction) * self.height as f32
    }
}

/// Where text lies relative to its position.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
    /// Centred, and turned to read upwards.
    Upwards,
}

/// An opaque picture.
pub(super) struct Canvas {
    pixmap: Pixmap,
}

impl Canvas {
    /// A white picture.
    pub fn new(width: usize, height: usize) -> Self {
        let mut pixmap = Pixmap::new(width as u32, height as u32).expect("a plot's size is small and not zero");
        pixmap.data_mut().fill(u8::MAX);
        Self { pixmap }
    }

    /// Hands each row of `area` to `fill`, with its number from the bottom. What lies beyond the picture is left out.
    pub fn paint(&mut self, area: Area, mut fill: impl FnMut(usize, &mut [Pixel])) {
        let width = self.pixmap.width() as usize;
        let (pixels, columns) =
            (self.pixmap.data_mut().as_chunks_mut().0, area.left.min(width)..width.min(area.left + area.width));
        for row in 0..area.height {
            if let Some(line) = pixels.chunks_mut(width).nth(area.top + area.height - 1 - row) {
                fill(row, &mut line[columns.clone()]);
            }
        }
    }

    /// Fills the pixels that hold two corners and all between, which keeps thin lines crisp.
    pub fn rule(&mut self, [left, right]: [f32; 2], [top, bottom]: [f32; 2], colour: Colour) {
        let [left, right, top, bottom] = [left, right, top, bottom].map(|position| position as usize);
        self.paint(Area { left, top, width: right - left + 1, height: bottom - top + 1 }, |_, line| {
            line.fill(opaque(colour))
        });
    }

    /// Draws a smooth line with round ends.
    pub fn stroke(&mut self, path: &Path, width: f32, [red, green, blue]: Colour) {
        let mut paint = Paint::default();
        paint.set_color_rgba8(red, green, blue, u8::MAX);
        let stroke = Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
        self.pixmap.stroke_path(path, &paint, &stroke, Transform::identity(), None);
    }

    /// Draws one line of text, `size` pixels high, whose middle passes through `(x, y)`.
    pub fn text(&mut self, text: &str, size: f32, (x, y): (f32, f32), anchor: Anchor) {
        let font = FONT.as_scaled(size);
        let width = Self::text_width(text, size);
        let mut pen = match anchor {
            Anchor::Start => 0.0,
            Anchor::Middle | Anchor::Upwards => -0.5 * width,
            Anchor::End => -width,
        };
        for character in text.chars() {
            let id = font.glyph_id(character);
            let glyph = id.with_scale_and_position(size, point(pen, (0.33 * size).round()));
            pen += font.h_advance(id);
            let Some(outline) = font.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|column, row, coverage| {
                let (along, down) = (corner.x + column as f32, corner.y + row as f32);
                let (x, y) = if anchor == Anchor::Upwards { (x + down, y - along) } else { (x + along, y + down) };
                if let Some(pixel) = self.pixel(x as usize, y as usize).filter(|_| x >= 0.0 && y >= 0.0) {
                    for (channel, ink) in pixel.iter_mut().zip(INK) {
                        *channel = (f32::from(*channel) + coverage * (f32::from(ink) - f32::from(*channel))) as u8;
                    }
                }
            });
        }
    }

    pub fn text_width(text: &str, size: f32) -> f32 {
        let font = FONT.as_scaled(size);
        text.chars().map(|character| font.h_advance(font.glyph_id(character))).sum()
    }

    fn pixel(&mut self, column: usize, row: usize) -> Option<&mut Colour> {
        let width = self.pixmap.width() as usize;
        self.pixmap.data_mut().get_mut(4 * (row * width + column)..).filter(|_| column < width)?.first_chunk_mut()
    }

    pub fn write_png(&self, file: impl Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(file, self.pixmap.width(), self.pixmap.height());
        encoder.set_color(png::ColorType::Rgba);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixmap.data())?;
        Ok(writer.finish()?)
    }
}
