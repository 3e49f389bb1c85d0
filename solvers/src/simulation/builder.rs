//! The last links of the chain from equations to a simulation.

use crate::{BackendKind, Error, Options, Precision, Problem, Schedule, Simulation};

/// A problem and the [`Options`] that it will run with, from [`Problem::on`].
///
/// ```
/// use patchflux::prelude::*;
///
/// let mesh = Mesh::new(&[0.0], &[1.0], &[8])?;
/// let mut simulation = Problem::from_law(mesh, Burgers::<1>::new(0.0), |cell| cell.position(0))
///     .boundary(Boundary::Periodic)
///     .scheme(Scheme::weno5())
///     .on(BackendKind::Reference)
///     .threads(1)
///     .precision(Precision::F32)
///     .build()?;
/// assert_eq!(simulation.backend_name(), "reference");
/// assert!(matches!(simulation.field("u")?, patchflux::Values::F32(_)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing runs until `build` is called"]
pub struct Builder {
    problem: Problem,
    options: Options,
}

impl Problem {
    /// Chooses the backend. The [`Builder`] takes the other options, and makes the simulation.
    pub fn on(self, backend: BackendKind) -> Builder {
        Builder { problem: self, options: Options { backend, ..Options::default() } }
    }
}

impl Builder {
    /// Sets [`Options::device`].
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// # let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |_| 1.0.into());
    /// let on_the_host = problem.on(BackendKind::Reference).device("nvidia").build();
    /// assert!(on_the_host.is_err_and(|error| error.to_string().contains("a device needs")));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn device(mut self, device: &str) -> Self {
        self.options.device = Some(device.into());
        self
    }

    /// Sets [`Options::threads`].
    pub fn threads(mut self, threads: usize) -> Self {
        self.options.threads = Some(threads);
        self
    }

    /// Sets [`Options::precision`].
    pub fn precision(mut self, precision: Precision) -> Self {
        self.options.precision = precision;
        self
    }

    /// Sets [`Options::times`].
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let spring = Stencil::new(["u", "old"], |cell, [u, old]| [(2.0 - cell.dt().powi(2)) * u - old, u]);
    /// let problem = Problem::from_stencil(Mesh::new(&[0.0], &[1.0], &[4])?, spring, |_| [Expr::from(1.0); 2]).dt(0.3);
    /// assert_eq!(problem.on(BackendKind::Reference).times(&[1.0]).build()?.fixed_step(), Some(0.25));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn times(mut self, times: &[f64]) -> Self {
        self.options.times = times.into();
        self
    }

    /// Sets [`Options::schedule`].
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// # let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Burgers::<1>::new(0.0), |_| 1.0.into());
    /// let unfused = patchflux::Schedule { fuse: false, ..Default::default() };
    /// assert_eq!(problem.on(BackendKind::Reference).schedule(unfused).build()?.integral("u")?, 1.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.options.schedule = schedule;
        self
    }

    /// The same as [`Simulation::new`].
    pub fn build(&self) -> Result<Simulation, Error> {
        Simulation::new(&self.problem, &self.options)
    }
}
