//! The equations, schemes and boundaries that a case file can name.

use std::sync::Arc;

use patchflux_dsl::Param;

use super::Checked;
use super::item::Item;
use super::vocabulary::{Declared, Vocabulary};
use crate::equations::{Acoustics, Advection, Burgers, Elasticity, Euler, Mhd, ShallowWater, Wave, maxwell};
use crate::schemes::{Differences, Flux, Integrator, Limiter, RiemannSolver, SlopeLimiter, Tableau};
use crate::{Boundary, Method};

/// A mistake in a case file, with its place.
///
/// ```
/// # use patchflux::prelude::*;
/// let catalogue = Catalogue::default().equations("isothermal", &["gamma"], |given| match given.number("gamma")? {
///     1.0 => Ok(Method::from_system(ShallowWater::new(1, 1.0, 0.0))),
///     _ => Err(given.mistake("gamma", "this gas needs `gamma = 1`")),
/// });
/// let refusal = catalogue.load("sod".as_ref(), &["equations.name=isothermal".into()]).err().unwrap();
/// assert!(refusal.to_string().contains("needs `gamma = 1`"));
/// # Ok::<(), Error>(())
/// ```
pub type Mistake = patchflux_dsl::Error;

pub(super) type Build = Arc<dyn Fn(&mut Constants) -> Result<Method, Mistake> + Send + Sync>;

/// What a case file can name. The default holds the library's, and a crate adds its own.
///
/// ```
/// # use patchflux::prelude::*;
/// let catalogue = Catalogue::default().equations("polytrope", &["index"], |constants| {
///     Ok(Method::from_law(Euler::<1>::new(1.0 + 1.0 / constants.positive("index")?)))
/// });
/// let text = r#"
///     equations = { name = "polytrope", index = 2 }
///     domain = { lower = [0], upper = [1], cells = [4] }
///     boundary.all = "wall"
///     initial = { rho = 1, p = 1 }
///     time.end = 1
/// "#;
/// let mut simulation = catalogue.parse("star", text, &[])?.problem.on(BackendKind::Reference).build()?;
/// assert_eq!(simulation.integral("energy")?, 2.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Catalogue {
    /// Each with its keys.
    pub(super) equations: Vec<(String, (Vec<String>, Build))>,
    pub(super) limiters: Vec<Limiter>,
    pub(super) fluxes: Vec<Flux>,
    pub(super) integrators: Vec<Integrator>,
    pub(super) boundaries: Vec<(String, Boundary)>,
}

impl Catalogue {
    /// Adds equations, which `build` makes from the `keys` of `[equations]`. They take the place of any of that name.
    pub fn equations(
        mut self,
        name: &str,
        keys: &[&str],
        build: impl Fn(&mut Constants) -> Result<Method, Mistake> + Send + Sync + 'static,
    ) -> Self {
        self.equations.retain(|(known, _)| known != name);
        self.equations.push((name.into(), (keys.iter().map(|&key| key.into()).collect(), Arc::new(build))));
        self
    }

    /// Adds a choice for `scheme.limiter`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// struct Centred;
    ///
    /// impl patchflux::schemes::SlopeLimiter for Centred {
    ///     fn name(&self) -> &str {
    ///         "centred"
    ///     }
    ///     fn slope(&self, backward: Expr, forward: Expr) -> Expr {
    ///         0.5 * (backward + forward)
    ///     }
    /// }
    /// let case = Catalogue::default().limiter(&Centred).load("sod".as_ref(), &["scheme.limiter=centred".into()])?;
    /// assert_eq!(case.resolved["scheme"]["limiter"], "centred");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn limiter(mut self, limiter: &'static dyn SlopeLimiter) -> Self {
        self.limiters.insert(0, Limiter::Custom(limiter));
        self
    }

    /// Adds a choice for `scheme.flux`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// struct Leftmost;
    ///
    /// impl patchflux::schemes::RiemannSolver for Leftmost {
    ///     fn name(&self) -> &str {
    ///         "leftmost"
    ///     }
    ///     fn flux(&self, system: &dyn System, face: &patchflux::schemes::Face) -> Vec<Expr> {
    ///         let [left, _] = face.fluxes(system);
    ///         left
    ///     }
    /// }
    /// let case = Catalogue::default().flux(&Leftmost).load("sod".as_ref(), &["scheme.flux=leftmost".into()])?;
    /// assert_eq!(case.resolved["scheme"]["flux"], "leftmost");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn flux(mut self, solver: &'static dyn RiemannSolver) -> Self {
        self.fluxes.insert(0, Flux::Custom(solver));
        self
    }

    /// Adds a choice for `scheme.integrator`.
    ///
    /// ```
    /// use patchflux::{case::Catalogue, schemes::Tableau};
    ///
    /// let catalogue = Catalogue::default().integrator(&Tableau { name: "midpoint", rows: &[&[0.5], &[0.0, 1.0]] });
    /// let case = catalogue.load("sod".as_ref(), &["scheme.integrator=midpoint".into()])?;
    /// assert_eq!(case.resolved["scheme"]["integrator"], "midpoint");
    /// # Ok::<(), patchflux::Error>(())
    /// ```
    pub fn integrator(mut self, tableau: &'static Tableau) -> Self {
        self.integrators.insert(0, Integrator::Custom(tableau));
        self
    }

    /// Adds a choice for the sides in `[boundary]`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let piston = Boundary::mirror(|_, [rho, u, p]: [Expr; 3]| [rho, 1.0 - u, p]);
    /// let catalogue = Catalogue::default().boundary("piston", piston);
    /// let case = catalogue.load("sod".as_ref(), &["boundary.x_lower=piston".into()])?;
    /// assert!(matches!(case.problem.boundaries[0][0], Boundary::Mirror(_)));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn boundary(mut self, name: &str, boundary: Boundary) -> Self {
        self.boundaries.insert(0, (name.into(), boundary));
        self
    }
}

/// The method that a function, generic over the number of axes, makes.
macro_rules! by_dimensions {
    ($function:ident, $constants:ident) => {
        [$function::<1>, $function::<2>, $function::<3>][$constants.dimensions() - 1]($constants)
    };
}

fn euler<const D: usize>(constants: &mut Constants) -> Checked<Method> {
    let (gas, gravity) = (Euler::<D>::new(constants.gamma()?), constants.vector("gravity")?);
    let prandtl = constants.number_that("prandtl", Some(0.72), "above 0", |prandtl| prandtl > 0.0)?;
    let gas = gas.with_gravity(std::array::from_fn(|axis| gravity[axis]));
    Ok(Method::from_law(gas.with_viscosity(constants.amount("viscosity")?, prandtl)))
}

fn burgers<const D: usize>(constants: &mut Constants) -> Checked<Method> {
    Ok(Method::from_law(Burgers::<D>::new(constants.amount("viscosity")?)))
}

impl Default for Catalogue {
    fn default() -> Self {
        let boundaries = [("periodic", Boundary::Periodic), ("outflow", Boundary::Outflow), ("wall", Boundary::Wall)];
        Self {
            equations: Vec::new(),
            limiters: Limiter::ALL.into(),
            fluxes: Flux::ALL.into(),
            integrators: Integrator::ALL.into(),
            boundaries: boundaries.map(|(name, boundary)| (name.into(), boundary)).into(),
        }
        .equations("euler", &["gamma", "gravity", "viscosity", "prandtl"], |given| by_dimensions!(euler, given))
        .equations("mhd", &["gamma"], |given| Ok(Method::from_system(Mhd::new(given.gamma()?))))
        .equations("shallow-water", &["gravity", "manning"], |given| {
            Ok(Method::from_system(ShallowWater::new(
                given.dimensions(),
                given.positive("gravity")?,
                given.amount("manning")?,
            )))
        })
        .equations("advection", &["velocity", "diffusivity"], |given| {
            Ok(Method::from_system(Advection::new(&given.vector("velocity")?, given.amount("diffusivity")?)))
        })
        .equations("burgers", &["viscosity"], |given| by_dimensions!(burgers, given))
        .equations("acoustics", &[], |given| Ok(Method::from_system(Acoustics::new(given.dimensions()))))
        .equations("elasticity", &[], |given| Ok(Method::from_system(Elasticity::new(given.dimensions()))))
        .equations("maxwell", &["order"], |given| Ok(Method::Stencil(maxwell(given.differences()))))
        .equations("wave", &["order"], |given| {
            let eighth = Differences::of_order(8).ok().filter(|_| given.table.get("order").is_none());
            Ok(Method::Stencil(Wave::new(eighth.unwrap_or(given.differences())).stencil()))
        })
    }
}

/// The keys of `[equations]`. Formulas can use each number that is read, by its key.
///
/// ```
/// # use patchflux::prelude::*;
/// let catalogue = Catalogue::default().equations("plume", &["wind", "mixing", "peclet"], |given| {
///     let (wind, mixing) = (given.vector("wind")?, given.amount("mixing")?);
///     let peclet = given.number_that("peclet", Some(100.0), "at least 1", |number| number >= 1.0)?;
///     assert_eq!((wind.len(), given.differences()), (given.dimensions(), Default::default()));
///     Ok(Method::from_system(Advection::new(&wind, mixing + 1.0 / peclet)))
/// });
/// let text = r#"
///     equations = { name = "plume", wind = [1] }
///     domain = { lower = [0], upper = [1], cells = [4] }
///     boundary.all = "outflow"
///     initial.q = "peclet"
///     time.end = 1
/// "#;
/// let problem = catalogue.parse("plume", text, &[])?.problem;
/// assert_eq!(problem.on(BackendKind::Reference).build()?.maximum("q")?, 100.0);
/// let refusal = catalogue.parse("plume", text, &["equations.peclet=0".into()]).err().unwrap();
/// assert!(refusal.to_string().contains("at least 1"));
/// # Ok::<(), Error>(())
/// ```
pub struct Constants<'a> {
    pub(super) table: &'a Item,
    pub(super) vocabulary: &'a mut Vocabulary,
}

impl Constants<'_> {
    /// The number of the domain's axes.
    pub fn dimensions(&self) -> usize {
        self.vocabulary.dimensions
    }

    /// The finite differences that the key `order` asks for.
    pub fn differences(&self) -> Differences {
        self.vocabulary.differences
    }

    /// A number that must be given.
    pub fn number(&mut self, key: &str) -> Result<f64, Mistake> {
        self.number_that(key, None, "a number", |_| true)
    }

    /// A number above 0 that must be given.
    pub fn positive(&mut self, key: &str) -> Result<f64, Mistake> {
        self.number_that(key, None, "above 0", |number| number > 0.0)
    }

    /// A number that is not negative, and 0 unless it is given.
    pub fn amount(&mut self, key: &str) -> Result<f64, Mistake> {
        self.number_that(key, Some(0.0), "at least 0", |number| number >= 0.0)
    }

    fn gamma(&mut self) -> Checked<f64> {
        self.number_that("gamma", None, "above 1", |gamma| gamma > 1.0)
    }

    /// A number that `holds` accepts, which a message calls `expected`. Without a `default`, it must be given.
    pub fn number_that(
        &mut self,
        key: &str,
        default: Option<f64>,
        expected: &str,
        holds: impl Fn(f64) -> bool,
    ) -> Result<f64, Mistake> {
        let number = match default.filter(|_| self.table.get(key).is_none()) {
            Some(default) => default,
            None => self.vocabulary.number_that(self.table.require(key)?, expected, holds)?,
        };
        let parameter = Declared::Parameter(Param::new(&format!("constant_{key}"), number));
        self.vocabulary.offer(key, self.table.get(key).unwrap_or(self.table), parameter);
        Ok(number)
    }

    /// A number for each axis, which are 0 unless they are given.
    pub fn vector(&mut self, key: &str) -> Result<Vec<f64>, Mistake> {
        let dimensions = self.dimensions();
        match self.table.get(key) {
            None => Ok(vec![0.0; dimensions]),
            Some(item) if item.list().len() == dimensions => {
                item.list().iter().map(|own| self.vocabulary.number(own)).collect()
            }
            Some(item) => Err(item.mismatch(&format!("a list of {dimensions}, one for each axis"))),
        }
    }

    /// A mistake in the value of `key`.
    pub fn mistake(&self, key: &str, message: &str) -> Mistake {
        self.table.get(key).unwrap_or(self.table).error(message)
    }
}
