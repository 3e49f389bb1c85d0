//! A known solution, and a simulation's distance from it.

use std::sync::Arc;

use patchflux_dsl::{Expr, Offset, Program, Sampler, suggest};

use super::Norms;
use super::grid::{Places, norms, spread};
use crate::cell::complete;
use crate::digits::shortened;
use crate::simulation::Block;
use crate::{Cell, Error, Formulas, Problem, Simulation};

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
    /// Values are compared where they lie: at the cells' centres, or at a staggered field's own places. On a refined
    /// mesh, each place counts with its finest cell.
    pub fn errors(&self, simulation: &mut Simulation) -> Result<Vec<(String, Norms)>, Error> {
        self.validate(simulation.solved_problem())?;
        let error = |(variable, name): (usize, &String)| Ok((name.clone(), self.error(variable, simulation)?));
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

    /// The program of one variable on one level's grid, unless it is a function.
    fn sampler(&self, variable: usize, problem: &Problem) -> Result<Option<Sampler>, Error> {
        let Solution::Formulas(formulas) = &self.solution else { return Ok(None) };
        let program = Program::trace_in(problem.mesh.dimensions(), "exact", |trace| {
            let cell = Cell::from_formulas(problem, trace).staggered(problem.staggered_axes(&self.names[variable]));
            trace.output("exact", complete("exact solution", formulas(&cell), self.names.len())[variable]);
        })?;
        if program.ghost_width() != [0; 3] {
            return Err(problem.refusal("exact", "an exact solution cannot read data at other cells"));
        }
        Ok(Some(Sampler::new(program)))
    }

    fn error(&self, variable: usize, simulation: &mut Simulation) -> Result<Norms, Error> {
        let name = &self.names[variable];
        let (field, problem, scalars) = (simulation.locate(name)?, simulation.solved_problem(), simulation.scalars());
        let samplers = (0..field.len()).map(|level| self.sampler(variable, &problem.on_level(level)));
        let samplers = samplers.collect::<Result<Vec<_>, _>>()?;
        problem.sample_rasters(&problem.mesh, &[])?;
        // For each block, its errors' spread, and the position of the first that is not finite.
        let blocks = simulation
            .blocks(&[field], |mut block: Block| {
                let places = Places { mesh: block.mesh.clone(), staggered_axes: problem.staggered_axes(name) };
                let cells: Vec<Offset> = block.cells().collect();
                let exact = match (&self.solution, &samplers[block.mesh.level().unwrap_or(0)]) {
                    (Solution::Function(function), _) => {
                        cells.iter().map(|&cell| function(variable, &places.position(cell), scalars.time)).collect()
                    }
                    (_, sampler) => {
                        let rasters = problem.sample_rasters(block.mesh, &cells).unwrap_or_default();
                        let raster =
                            |_, raster: usize, place: usize| rasters.get(raster).map_or(f64::NAN, |own| own[place]);
                        let supplied = |name: &str| scalars.get(name, &problem.series);
                        sampler
                            .iter()
                            .flat_map(|sampler| sampler.sample(&cells, supplied, raster))
                            .flatten()
                            .collect::<Vec<_>>()
                    }
                };
                let errors: Vec<f64> = block.values.iter().zip(exact).map(|(value, exact)| value - exact).collect();
                let mut position = [f64::NAN; 4];
                if let Some(first) = errors.iter().position(|error| !error.is_finite()) {
                    position[..block.mesh.dimensions()].copy_from_slice(&places.position(cells[first]));
                }
                block.values.fill(block.size());
                block.weigh();
                [spread(&errors, block.values), position]
            })?
            .concat();
        let Some([_, position]) = blocks.iter().find(|[_, position]| !position[0].is_nan()) else {
            return Ok(norms(&blocks.iter().map(|[spread, _]| *spread).collect::<Vec<_>>()));
        };
        let position: Vec<f64> = position[..problem.mesh.dimensions()].iter().copied().map(shortened).collect();
        let time = shortened(scalars.time);
        let message =
            format!("the exact `{name}`, or its error, is not finite at position {position:?} and t = {time:?}");
        Err(problem.refusal(&format!("exact.{name}"), message))
    }
}
