//! What is needed to evaluate formulas on the host, at a few cells.

use patchflux_dsl::{Expr, Offset, Precision, Program, Sampler, Trace};

use crate::cell::{EPSILON, STEP};
use crate::data::{Series, SeriesScalar};
use crate::mesh::padded;
use crate::{Cell, Error, Mesh, Problem};

/// The places at which a formula is sampled.
const PLACES: usize = 4096;

/// The scalars that a program is supplied with between steps.
#[derive(Clone, Copy)]
pub(crate) struct Scalars {
    pub time: f64,
    pub dt: f64,
    pub epsilon: f64,
}

impl Scalars {
    pub fn new(time: f64, dt: f64, precision: Precision) -> Self {
        Self { time, dt, epsilon: if precision == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON } }
    }

    pub fn get(self, name: &str, series: &[(String, Series)]) -> Option<f64> {
        Some(match name {
            EPSILON => self.epsilon,
            STEP => self.dt,
            _ => SeriesScalar::named(name).map_or(self.time, |scalar| scalar.value(series, [self.time; 2])),
        })
    }

    /// The value of the scalar with this `number` in a sampler's program.
    pub fn of(self, sampler: &Sampler, number: usize, series: &[(String, Series)]) -> f64 {
        self.get(&sampler.program().scalars[number].name, series).unwrap_or(f64::NAN)
    }
}

impl<'a> Cell<'a> {
    /// A cell whose coefficients are their formulas, so that it reads no array but that of the rasters.
    pub(crate) fn from_formulas(problem: &'a Problem, trace: &'a Trace) -> Self {
        Self::without_coefficients(problem, trace).with_rasters().with_coefficient_formulas()
    }

    /// The same place, with the coefficients' formulas there.
    pub(crate) fn with_coefficient_formulas(&self) -> Self {
        let bare = self.with_coefficients(Vec::new());
        self.with_coefficients(self.problem().coefficients.iter().map(|(_, formula)| formula(&bare)).collect())
    }
}

impl Problem {
    /// The initial values of a `formula` at the mesh's [places](Mesh::places).
    pub(crate) fn sampled(&self, scalars: Scalars, formula: impl Fn(&Cell) -> Expr) -> Result<Vec<f64>, Error> {
        let (mesh, cells) = (&self.mesh, self.mesh.places());
        let program = Program::trace_in(mesh.dimensions(), "sampled", |trace| {
            trace.output("value", formula(&Cell::from_formulas(self, trace)));
        })?;
        let scalars = Scalars { time: 0.0, ..scalars };
        let (rasters, supplied) = (self.sample_rasters(mesh, &cells)?, |name: &str| scalars.get(name, &self.series));
        Ok(Sampler::new(program).sample(&cells, supplied, |_, raster, place| rasters[raster][place]).concat())
    }
}

impl Mesh {
    /// Some cells, at places that are the same on every grid.
    pub(crate) fn places(&self) -> Vec<Offset> {
        let mut random = fastrand::Rng::with_seed(0);
        let mut index = |axis| self.cells().get(axis).map_or(0, |&cells| (random.f64() * cells as f64) as i32);
        (0..PLACES).map(|_| Offset(std::array::from_fn(&mut index))).collect()
    }

    /// The cell with this `number`, counted with x fastest.
    pub(crate) fn cell_numbered(&self, number: usize) -> Offset {
        let [width, height, _] = padded(self.cells());
        Offset([number % width, number / width % height, number / width / height].map(|index| index as i32))
    }
}
