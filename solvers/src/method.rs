//! Equations together with the way in which they are stepped.

use std::sync::Arc;

use patchflux_dsl::Expr;

use crate::equations::{Components, Law, ShallowWater, Stencil, System, Typed, UPLIFT, Wave};
use crate::schemes::Scheme;

/// How one step follows from the last.
///
/// ```
/// # use patchflux::prelude::*;
/// assert_eq!(Method::from_law(Euler::<2>::new(1.4)).default_cfl(), Some(0.8));
/// assert!(matches!(Method::from_system(Mhd::new(2.0)), Method::FiniteVolume(_, Scheme { fallback: true, .. })));
/// assert_eq!(Method::Stencil(Stencil::new(["u"], |_, [u]| [u.at(0, -1)])).default_cfl(), None);
/// ```
#[derive(Clone)]
pub enum Method {
    /// Finite volumes for a hyperbolic system.
    FiniteVolume(Arc<dyn System>, Scheme),
    /// An explicit formula for each field's next value.
    Stencil(Stencil),
}

impl Method {
    /// `system` by the default scheme.
    pub fn from_system(system: impl System + 'static) -> Self {
        Self::FiniteVolume(Arc::new(system), Scheme::default())
    }

    /// `law` by the default scheme.
    pub fn from_law<const D: usize, L: Law<D, State<Expr>: Components>>(law: L) -> Self {
        Self::from_system(Typed::<L, D>(law))
    }

    /// The CFL number that is used if no step size is given, unless there is no speed to go by.
    pub fn default_cfl(&self) -> Option<f64> {
        match self {
            Self::FiniteVolume(_, scheme) => Some(scheme.default_cfl()),
            Self::Stencil(stencil) => stencil.stable_step.as_ref().map(|_| Scheme::default().default_cfl()),
        }
    }

    pub(crate) fn wave(&self) -> Option<&Wave> {
        if let Self::Stencil(stencil) = self { stencil.wave.as_ref() } else { None }
    }

    pub(crate) fn water(&self) -> Option<&ShallowWater> {
        if let Self::FiniteVolume(system, _) = self { system.water() } else { None }
    }

    pub(crate) fn evolved_names(&self) -> Vec<String> {
        match self {
            Self::FiniteVolume(system, _) => system.variables(),
            Self::Stencil(stencil) => stencil.fields.clone(),
        }
    }

    pub(crate) fn initial_names(&self) -> Vec<String> {
        if let Self::FiniteVolume(system, _) = self { system.primitives() } else { self.evolved_names() }
    }

    pub(crate) fn derived_names(&self) -> Vec<String> {
        if let Self::FiniteVolume(system, _) = self { system.derived_names() } else { Vec::new() }
    }

    /// The coefficients of a case that take effect without any formula reading them.
    pub(crate) fn coefficient_names(&self) -> Vec<String> {
        match self {
            Self::FiniteVolume(system, _) => {
                let own = system.coefficients().into_iter().map(|(name, _)| name);
                own.chain(system.water().map(|_| UPLIFT.into())).collect()
            }
            Self::Stencil(stencil) => stencil.coefficients.clone(),
        }
    }

    /// The places of the variables that only serve the scheme.
    pub(crate) fn auxiliaries(&self) -> Vec<usize> {
        match self {
            Self::FiniteVolume(system, _) => system.auxiliaries(),
            Self::Stencil(stencil) => stencil.wave.iter().map(|_| 1).collect(),
        }
    }

    /// A list with an entry for each variable, without those of the auxiliaries.
    pub(crate) fn reported<T>(&self, all: Vec<T>) -> Vec<T> {
        let auxiliaries = self.auxiliaries();
        all.into_iter().enumerate().filter(|(place, _)| !auxiliaries.contains(place)).map(|(_, own)| own).collect()
    }
}
