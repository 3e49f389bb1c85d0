//! What a grid's axes stand for.

use std::f64::consts::PI;

use patchflux_dsl::{Condition, MAX_DIMENSIONS, Real};

use super::Mesh;

/// A degree, in radians.
pub(crate) const DEGREE: f64 = PI / 180.0;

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
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Coordinates {
    /// Straight axes, in 1D to 3D.
    #[default]
    Cartesian,
    /// x is the radius and y, if there is one, the axis. Nothing varies round the axis.
    Cylindrical,
    /// x is the radius, and the only axis.
    Spherical,
    /// x is the longitude and y the latitude, in degrees, on a globe that turns. It is for shallow water, whose
    /// velocities then point east and north.
    LonLat {
        /// The globe's radius, in the unit of the depths.
        radius: f64,
        /// The radians that it turns eastwards in a unit of time.
        rotation: f64,
    },
}

impl Coordinates {
    /// Longitude and latitude on the Earth, in metres and seconds.
    ///
    /// ```
    /// use patchflux::{Coordinates, Mesh};
    ///
    /// // Half of the Earth lies within 30 degrees of the equator.
    /// let tropics = Mesh::new(&[0.0, -30.0], &[360.0, 30.0], &[1, 7])?.with_coordinates(Coordinates::EARTH)?;
    /// let area: f64 = (0..7).map(|row| tropics.volume(row)).sum();
    /// assert!((area / (2.0 * std::f64::consts::PI * 6.371e6 * 6.371e6) - 1.0).abs() < 1e-14);
    /// # Ok::<(), patchflux::Error>(())
    /// ```
    pub const EARTH: Self = Self::LonLat { radius: 6.371e6, rotation: 7.292115e-5 };

    /// The number of angles that nothing depends on. A face's area grows as this power of the radius.
    pub fn angles(self) -> usize {
        match self {
            Self::Cartesian | Self::LonLat { .. } => 0,
            Self::Cylindrical => 1,
            Self::Spherical => 2,
        }
    }

    pub(crate) fn is_lonlat(self) -> bool {
        matches!(self, Self::LonLat { .. })
    }

    /// The axis along which volumes change, if they do. The methods below take a place and a width along it.
    pub(crate) fn curved_axis(self) -> usize {
        self.is_lonlat().into()
    }

    /// Why the box of `mesh` cannot have these coordinates, if it cannot.
    pub(super) fn objection(self, mesh: &Mesh) -> Option<String> {
        let (dimensions, lower, upper) = (mesh.dimensions(), mesh.lower(), mesh.upper());
        let (most, name) = (MAX_DIMENSIONS - self.angles(), format!("{self:?}").to_lowercase());
        Some(match self {
            Self::LonLat { .. } if dimensions != 2 => {
                format!("a lonlat grid has a longitude and a latitude, so it is 2D, not {dimensions}D")
            }
            Self::LonLat { .. } if lower[1] <= -90.0 || upper[1] >= 90.0 => format!(
                "y is the latitude, and runs from {} to {}; it must stay between -90 and 90 and off the poles, where \
                 cells have no width",
                lower[1], upper[1]
            ),
            Self::LonLat { .. } if upper[0] - lower[0] > 360.0 + 1e-9 => {
                format!("x is the longitude, and runs from {} to {}, which is over 360 degrees", lower[0], upper[0])
            }
            Self::LonLat { radius, rotation } if !(radius > 0.0 && radius.is_finite() && rotation.is_finite()) => {
                format!("a globe needs a finite radius above 0 and a finite rotation, not {radius} and {rotation}")
            }
            _ if dimensions > most => {
                format!("a {name} grid has no axes for angles, so it is at most {most}D, not {dimensions}D")
            }
            _ if self.angles() > 0 && lower[0] < 0.0 => {
                format!("x is the radius of a {name} grid, so it cannot start at {}", lower[0])
            }
            _ => return None,
        })
    }

    /// A face's area, for a unit of angle.
    pub(crate) fn area<R: Real>(self, place: R) -> R {
        if self.is_lonlat() { (DEGREE * place).cos() } else { place.powi(self.angles() as i32) }
    }

    /// The mean of that over a cell.
    pub(crate) fn mean_area<R: Real>(self, place: R, width: R) -> R {
        match self {
            Self::Spherical => place * place + width * width / 12.0,
            Self::LonLat { .. } => self.area(place) * ((0.5 * DEGREE * width).sin() / (0.5 * DEGREE * width)),
            _ => self.area(place),
        }
    }

    /// A cell's volume over the product of its widths, with the angles going all the way round.
    pub(crate) fn volume<R: Real>(self, place: R, width: R) -> R {
        match self {
            Self::Cartesian => 1.0.into(),
            Self::Cylindrical => 2.0 * PI * self.mean_area(place, width),
            Self::Spherical => 4.0 * PI * self.mean_area(place, width),
            Self::LonLat { radius, .. } => (radius * DEGREE).powi(2) * self.mean_area(place, width),
        }
    }

    /// The areas of a cell's inner and outer face, times its width and over its volume.
    pub(crate) fn areas<R: Real>(self, place: R, width: R) -> [R; 2] {
        let areas = [-0.5, 0.5].map(|side| self.area(place + side * width) / self.mean_area(place, width));
        // Only a ghost can lie on the axis.
        if self.is_lonlat() { areas } else { areas.map(|area| place.abs().lt(0.25 * width).select(1.0, area)) }
    }
}
