//! What longitude and latitude mean for a cell: its true widths, and how a flow over the globe turns.

use patchflux_dsl::{Expr, Param, Real};

use crate::mesh::DEGREE;
use crate::schemes::{larger, smaller};
use crate::{Cell, Coordinates};

/// The Coriolis force is explicit, so at a CFL number of 1 a step may turn a flow by this many radians.
const GREATEST_TURN: f64 = 0.125;

impl Cell<'_> {
    /// The globe's radius and rotation, if the cell lies on one.
    fn globe(&self) -> Option<[Expr; 2]> {
        let Coordinates::LonLat { radius, rotation } = self.coordinates() else { return None };
        Some([Param::new("globe_radius", radius).get(), Param::new("globe_rotation", rotation).get()])
    }

    /// The coordinate along which volumes change. A ghost beyond a pole takes the last latitude that a cell can have.
    ///
    /// It is rounded, since areas and volumes need no more than the run's precision, and every stage works them out.
    pub(crate) fn curved_position(&self) -> Expr {
        if !self.coordinates().is_lonlat() {
            return self.position(0).rounded();
        }
        let last = 90.0 - 0.5 * self.spacing(1);
        larger(-last, smaller(last, self.position(1).rounded()))
    }

    /// The cell's width along `axis` as a length. That is its [spacing](Cell::spacing), unless that is in degrees.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let mesh = Mesh::new(&[0.0, 59.5], &[1.0, 60.5], &[1, 1])?.with_coordinates(Coordinates::EARTH)?;
    /// let sea = Problem::from_system(mesh, ShallowWater::new(2, 9.81, 0.0), |_| [50.0, 0.0, 0.0].map(Expr::from));
    /// let mut simulation = sea.on(BackendKind::Reference).build()?;
    /// assert_eq!(simulation.maximum_of(|cell, _| cell.width(0))?.round(), 55_597.0);
    /// assert_eq!(simulation.maximum_of(|cell, _| cell.width(1))?.round(), 111_195.0);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn width(&self, axis: usize) -> Expr {
        let Some([radius, _]) = self.globe() else { return self.spacing(axis) };
        let arc = DEGREE * radius * self.spacing(axis);
        if axis == 0 { arc * self.coordinates().mean_area(self.curved_position(), self.spacing(1)) } else { arc }
    }

    /// How fast the coordinate along `axis` changes with distance.
    pub(crate) fn per_length(&self, axis: usize) -> Expr {
        let Some([radius, _]) = self.globe() else { return 1.0.into() };
        let shrinking = if axis == 0 { self.coordinates().area(self.curved_position()) } else { 1.0.into() };
        1.0 / (DEGREE * radius).times(shrinking)
    }

    /// The share by which a face across the curved axis grows in a unit of distance along that, unless it is 0.
    pub(crate) fn spreading(&self) -> Option<Expr> {
        match (self.globe(), self.coordinates().angles()) {
            (Some([radius, _]), _) => Some(-(DEGREE * self.curved_position()).tan() / radius),
            (None, angles) => (angles > 0).then(|| angles as f64 / self.curved_position()),
        }
    }

    /// On a globe, the rate at which a flow turns clockwise: by the Coriolis force, and since north itself turns as the
    /// flow goes `eastwards`.
    pub(crate) fn turning(&self, eastwards: Expr) -> Option<Expr> {
        let [_, rotation] = self.globe()?;
        Some(2.0 * rotation * (DEGREE * self.curved_position()).sin() - self.spreading()? * eastwards)
    }

    /// A `rate` of crossing cells, raised where the globe's rotation needs shorter steps than that gives.
    pub(crate) fn with_rotation(&self, rate: Expr) -> Expr {
        self.globe().map_or(rate, |[_, rotation]| larger(2.0 / GREATEST_TURN * rotation.abs(), rate))
    }
}
