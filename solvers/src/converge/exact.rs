//! A known solution, and a simulation's distance from it.

use std::sync::Arc;

use patchflux_dsl::{Expr, Offset, Program, Sampler, suggest};
use rayon::prelude::*;

use super::Norms;
use super::grid::Field;
use crate::cell::complete;
use crate::error::shortened;
use crate::{Cell, Error, Formulas, Problem, Simulation};

/// The cells whose exact values one task works out.
const BLOCK: usize = 4096;

/// One of several variables, at a position and a time.
type Function = Arc<dyn Fn(usize, &[f64], f64) -> f64 + Send + Sync>;

#[derive(Clone)]
enum Solution {
    Formulas(Formulas),
    Function(Function),
}

/// The exact values, in space and time, of some of [`Problem::output_names`].
///
/// ```
/// use patchflux::dsl::Real;
/// use patchflux::{BackendKind, Exact, Mesh, Options, Problem, Simulation, Until, equations::Burgers};
///
/// let mesh = Mesh::new(&[-1.0], &[1.0], &[40])?;
/// let problem = Problem::from_law(mesh, Burgers::<1>::new(0.0), |cell| cell.position(0).sign());
/// let mut simulation = Simulation::new(&problem, &Options { backend: BackendKind::Reference, ..Options::default() })?;
/// simulation.advance_to(Until::time(0.5))?;
///
/// let fan = Exact::function(["u"], |x, t| [(x[0] / t).clamp(-1.0, 1.0)]);
/// let (name, error) = &fan.errors(&mut simulation)?[0];
/// assert!(name == "u" && error.l1 < 0.03);
/// # Ok::<(), patchflux::Error>(())
/// ```
#[derive(Clone)]
pub struct Exact {
    names: Vec<String>,
    solution: Solution,
}

impl Exact {
    /// Formulas for the variables `names`, which may read the cell's position, time and coefficients.
    ///
    /// ```
    /// use patchflux::Exact;
    /// use patchflux::dsl::Real;
    ///
    /// let wave = Exact::formulas(["u"], |cell| [(cell.position(0) - cell.time()).sin()]);
    /// assert_eq!(wave.names(), ["u"]);
    /// ```
    pub fn formulas<const N: usize>(
        names: [&str; N],
        values: impl Fn(&Cell) -> [Expr; N] + Send + Sync + 'static,
    ) -> Self {
        Self::of_lists(names.map(String::from).into(), Arc::new(move |cell| values(cell).into()))
    }

    /// Any function of the position, x first, and the time. It suits a solution that needs iteration.
    pub fn function<const N: usize>(
        names: [&str; N],
        values: impl Fn(&[f64], f64) -> [f64; N] + Send + Sync + 'static,
    ) -> Self {
        let function = Arc::new(move |variable: usize, position: &[f64], time| values(position, time)[variable]);
        Self { names: names.map(String::from).into(), solution: Solution::Function(function) }
    }

    /// The formulas of [`Problem::initial`], read at any [`Cell::time`]. See [`converge`](crate::converge) for an example.
    pub fn from_initial(problem: &Problem) -> Self {
        let (method, initial) = (problem.method.clone(), problem.initial.clone());
        Self::of_lists(problem.default_output_names(), Arc::new(move |cell| method.reported(initial(cell))))
    }

    pub(crate) fn of_lists(names: Vec<String>, formulas: Formulas) -> Self {
        Self { names, solution: Solution::Formulas(formulas) }
    }

    /// The variables that it gives.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// For each of its variables, the norms of the simulation's error at the time that it has reached.
    ///
    /// Values are compared where they lie: at the cells' centres, or at a staggered field's own places.
    pub fn errors(&self, simulation: &mut Simulation) -> Result<Vec<(String, Norms)>, Error> {
        self.validate(simulation.solved_problem())?;
        let error = |(variable, name): (usize, &String)| {
            let mut field = Field::of(simulation, name)?;
            self.subtract(variable, &mut field, simulation)?;
            Ok((name.clone(), field.norms()))
        };
        self.names.iter().enumerate().map(error).collect()
    }

    /// Refuses names that `problem` lacks.
    pub(crate) fn validate(&self, problem: &Problem) -> Result<(), Error> {
        let known = problem.output_names();
        match self.names.iter().find(|name| !known.contains(name)) {
            _ if self.names.is_empty() => Err(problem.refusal("exact", "the exact solution gives no variable")),
            Some(name) => {
                let hint = suggest(name, known.iter().map(String::as_str));
                Err(problem
                    .refusal("exact", format!("the exact solution gives `{name}`, which is no variable; {hint}")))
            }
            None => Ok(()),
        }
    }

    fn subtract(&self, variable: usize, field: &mut Field, simulation: &Simulation) -> Result<(), Error> {
        let (problem, scalars, places) = (simulation.solved_problem(), simulation.scalars(), &field.places);
        let at: Box<dyn Fn(usize, Vec<Offset>) -> Vec<f64> + Sync> = match &self.solution {
            Solution::Function(function) => Box::new(move |_, cells| {
                cells.into_iter().map(|cell| function(variable, &places.position(cell), scalars.time)).collect()
            }),
            Solution::Formulas(formulas) => {
                let program = Program::trace_in(problem.mesh.dimensions(), "exact", |trace| {
                    let cell = Cell::from_formulas(problem, trace).staggered(places.staggered_axes);
                    trace.output("exact", complete("exact solution", formulas(&cell), self.names.len())[variable]);
                })?;
                if program.ghost_width() != [0; 3] {
                    return Err(problem.refusal("exact", "an exact solution cannot read data at other cells"));
                }
                let (sampler, rasters) = (Sampler::new(program), problem.sample_rasters(None)?);
                Box::new(move |first, cells| {
                    let supplied = |name: &str| scalars.get(name, &problem.series);
                    sampler.sample(&cells, supplied, |_, raster, place| rasters[raster][first + place]).concat()
                })
            }
        };
        field.values.par_chunks_mut(BLOCK).enumerate().for_each(|(block, values)| {
            let cells = (block * BLOCK..).take(values.len()).map(|number| places.mesh.cell_numbered(number));
            let exact = at(block * BLOCK, cells.collect());
            values.iter_mut().zip(exact).for_each(|(value, exact)| *value -= exact);
        });
        let Some(number) = field.values.iter().position(|error| !error.is_finite()) else { return Ok(()) };
        let position: Vec<f64> =
            places.position(places.mesh.cell_numbered(number)).into_iter().map(shortened).collect();
        let (name, time) = (&self.names[variable], shortened(scalars.time));
        let message =
            format!("the exact `{name}`, or its error, is not finite at position {position:?} and t = {time:?}");
        Err(problem.refusal(&format!("exact.{name}"), message))
    }
}
