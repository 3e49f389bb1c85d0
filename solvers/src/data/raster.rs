//! A field that files give.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use patchflux_dsl::Offset;

use super::file::{self, hashed, refusal};
use super::grid::Grid;
use super::mosaic::{Layer, Mosaic};
use crate::mesh::tree::Span;
use crate::{Error, Mesh};

/// A file with more values than this is dropped from memory once stepping begins, and read again if need be.
const KEPT_VALUES: usize = 1 << 20;

struct Source {
    name: String,
    path: Option<PathBuf>,
    hash: String,
    grid: Mutex<Option<Arc<Grid>>>,
}

impl Source {
    fn kept(&self) -> MutexGuard<'_, Option<Arc<Grid>>> {
        self.grid.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn grid(&self) -> Result<Arc<Grid>, Error> {
        if let Some(grid) = &*self.kept() {
            return Ok(grid.clone());
        }
        let bytes = file::read(&self.name, self.path.as_deref().expect("only what has a path is dropped"))?;
        match hashed(&bytes, |bytes| Grid::parse(&self.name, bytes))? {
            (grid, hash) if hash == self.hash => Ok(self.kept().insert(Arc::new(grid)).clone()),
            _ => Err(refusal(&self.name, "the file has changed since it was first read")),
        }
    }
}

/// A field from one or more files: `.npy` arrays, ESRI ASCII grids, or tables of coordinates and values.
///
/// It is interpolated linearly to whatever mesh it is used on. [`Problem::raster`](crate::Problem::raster) hands it to
/// formulas.
///
/// ```
/// use patchflux::{Mesh, data::Raster};
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("depth.asc");
/// std::fs::write(&path, "ncols 2\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 4\n10 30\n")?;
/// let pier = Raster::parse("pier", b"6 0 -1\n8 0 -1\n6 4 -1\n8 4 -1\n")?;
/// let bed = Raster::read(&path)?.scaled(-1.0).merged(pier);
/// assert_eq!(bed.sample(&Mesh::new(&[0.0, 0.0], &[8.0, 4.0], &[4, 1])?)?, [-10.0, -15.0, -25.0, -1.0]);
/// assert!(bed.sample(&Mesh::new(&[0.0, 0.0], &[9.0, 4.0], &[4, 1])?).is_err());
/// assert_eq!(bed.hashes().count(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Raster {
    /// Each file, and its scale.
    sources: Vec<(Arc<Source>, f64)>,
    outside: Option<f64>,
}

impl Raster {
    /// Reads a file, whose content tells its format.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        Self::new(&name, std::path::absolute(path).ok(), &file::read(&name, path)?)
    }

    /// The same for a file's bytes. Messages call it by `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        Self::new(name, None, bytes)
    }

    fn new(name: &str, path: Option<PathBuf>, bytes: &[u8]) -> Result<Self, Error> {
        let (grid, hash) = hashed(bytes, |bytes| Grid::parse(name, bytes))?;
        let source = Source { name: name.into(), path, hash, grid: Some(Arc::new(grid)).into() };
        Ok(Self { sources: vec![(Arc::new(source), 1.0)], outside: None })
    }

    /// Multiplies the values by `factor`.
    pub fn scaled(mut self, factor: f64) -> Self {
        self.sources.iter_mut().for_each(|(_, scale)| *scale *= factor);
        Self { outside: self.outside.map(|value| factor * value), ..self }
    }

    /// Gives the field this `value` beyond its files. It is still an error if they have holes, or miss the domain.
    ///
    /// ```
    /// use patchflux::{Mesh, data::Raster};
    ///
    /// let uplift = Raster::parse("quake", b"1 2\n3 4\n")?.outside(0.0);
    /// assert_eq!(uplift.sample(&Mesh::new(&[0.0], &[5.0], &[5])?)?, [0.0, 2.5, 3.5, 0.0, 0.0]);
    /// assert!(uplift.sample(&Mesh::new(&[5.0], &[9.0], &[4])?).is_err());
    /// # Ok::<(), patchflux::Error>(())
    /// ```
    pub fn outside(self, value: f64) -> Self {
        Self { outside: Some(value), ..self }
    }

    /// One field from the files of both. The finest that has data at a place wins there, and of equals the first.
    pub fn merged(mut self, other: Self) -> Self {
        self.sources.extend(other.sources);
        Self { outside: self.outside.or(other.outside), ..self }
    }

    /// The BLAKE3 hash of each file's content, in hexadecimal.
    pub fn hashes(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().map(|(source, _)| source.hash.as_str())
    }

    /// The values at the cells' centres, with x fastest. It is an error if a part of the domain has no data.
    pub fn sample(&self, mesh: &Mesh) -> Result<Vec<f64>, Error> {
        self.on(mesh, |mosaic| mosaic.check().and_then(|()| mosaic.sample(mesh.span())))
    }

    /// Refuses a domain of which a part has no data.
    pub(crate) fn check(&self, mesh: &Mesh) -> Result<(), Error> {
        self.on(mesh, |mosaic| mosaic.check())
    }

    /// The values at some `cells`, or NaN where there is no data.
    pub(crate) fn values(&self, mesh: &Mesh, cells: &[Offset]) -> Result<Vec<f64>, Error> {
        let centre = |cell: &Offset| {
            std::array::from_fn(
                |axis| if axis < mesh.dimensions() { mesh.centre(axis, cell[axis].into()) } else { 0.0 },
            )
        };
        self.on(mesh, |mosaic| Ok(cells.iter().map(|cell| mosaic.at(centre(cell))).collect()))
    }

    /// The values in each of some boxes.
    pub(crate) fn values_in(&self, mesh: &Mesh, spans: &[Span]) -> Result<Vec<Vec<f64>>, Error> {
        self.on(mesh, |mosaic| spans.iter().map(|&span| mosaic.sample(span)).collect())
    }

    fn on<T>(&self, mesh: &Mesh, read: impl FnOnce(&Mosaic) -> Result<T, Error>) -> Result<T, Error> {
        let grids = self.sources.iter().map(|(source, _)| source.grid()).collect::<Result<Vec<_>, _>>()?;
        let layers =
            self.sources.iter().zip(&grids).map(|((source, scale), grid)| Layer::new(&source.name, grid, *scale, mesh));
        read(&Mosaic::new(layers.collect::<Result<_, _>>()?, self.outside, mesh))
    }

    pub(super) fn scales(&self) -> impl Iterator<Item = f64> {
        self.sources.iter().map(|&(_, scale)| scale)
    }

    /// Frees the memory of large files.
    pub(crate) fn release(&self) {
        for (source, _) in self.sources.iter().filter(|(source, _)| source.path.is_some()) {
            source.kept().take_if(|grid| grid.values.len() > KEPT_VALUES);
        }
    }
}
