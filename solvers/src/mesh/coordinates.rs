//! What a grid's axes stand for.

use std::f64::consts::PI;

use patchflux_dsl::{Condition, Real};

/// The meaning of a grid's axes.
///
/// ```
/// use patchflux::{Coordinates, Mesh};
///
/// let ball = Mesh::new(&[0.0], &[1.0], &[10])?.with_coordinates(Coordinates::Spherical)?;
/// let volume: f64 = (0..10).map(|shell| ball.volume(shell)).sum();
/// assert!((volume - 4.0 / 3.0 * std::f64::consts::PI).abs() < 1e-14);
/// assert_eq!(ball.coordinates().angles(), 2);
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coordinates {
    /// Straight axes, in 1D to 3D.
    #[default]
    Cartesian,
    /// x is the radius and y, if there is one, the axis. Nothing varies round the axis.
    Cylindrical,
    /// x is the radius, and the only axis.
    Spherical,
}

impl Coordinates {
    /// The number of angles that nothing depends on. A face's area grows as this power of the radius.
    pub fn angles(self) -> usize {
        self as usize
    }

    /// The mean of a face's area over a cell, for a unit of angle.
    fn mean_area<R: Real>(self, radius: R, width: R) -> R {
        match self {
            Self::Spherical => radius * radius + width * width / 12.0,
            _ => radius.powi(self.angles() as i32),
        }
    }

    /// A cell's volume over the product of its widths, with the angles going all the way round.
    pub(crate) fn volume<R: Real>(self, radius: R, width: R) -> R {
        match self {
            Self::Cartesian => 1.0.into(),
            Self::Cylindrical => 2.0 * PI * self.mean_area(radius, width),
            Self::Spherical => 4.0 * PI * self.mean_area(radius, width),
        }
    }

    /// The areas of a cell's inner and outer face, times its width and over its volume.
    pub(crate) fn areas<R: Real>(self, radius: R, width: R) -> [R; 2] {
        let area = |side: f64| (radius + side * width).powi(self.angles() as i32) / self.mean_area(radius, width);
        // Only a ghost can lie on the axis.
        [-0.5, 0.5].map(|side| radius.abs().lt(0.25 * width).select(1.0, area(side)))
    }
}
