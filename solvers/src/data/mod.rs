//! Input data: fields in space ([`Raster`]) and values in time ([`Series`]). `docs/data.md` describes the formats.
//!
//! ```
//! use patchflux::prelude::*;
//!
//! let depth = Raster::parse("depth.csv", b"x,depth\n0,1\n4,3\n")?;
//! let tide = Series::parse("tide.csv", b"t,eta\n0,0\n10,0.5\n")?;
//! let sea = |cell: &Cell| (cell.series("tide") - cell.coefficient("bed"), [Expr::from(0.0)]);
//! let bay = Problem::from_system(Mesh::new(&[0.0], &[4.0], &[4])?, ShallowWater::new(1, 9.81, 0.0), sea)
//!     .raster("depth", depth)
//!     .series("tide", tide)
//!     .coefficient("bed", |cell| -cell.raster("depth"))
//!     .sides(0, Boundary::Wall, Boundary::value(sea));
//! let mut simulation = bay.on(BackendKind::Reference).build()?;
//! assert_eq!(simulation.field("bed")?.into_f64(), [-1.25, -1.75, -2.25, -2.75]);
//! simulation.advance_to(Until::time(1.0))?;
//! // Half of the tide's mean height, 0.025, has flowed in at the waves' speed of about 5.
//! assert!((simulation.integral("h")? - 8.0625).abs() < 0.01);
//! # Ok::<(), Error>(())
//! ```

mod esri;
pub(crate) mod file;
mod grid;
mod mosaic;
pub(crate) mod npy;
mod raster;
mod series;
mod table;
mod text;
mod tracing;

pub use raster::Raster;
pub use series::Series;
pub(crate) use tracing::{RASTERS, SeriesScalar};
