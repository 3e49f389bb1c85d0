//! Hyperbolic systems with typed states, written once for tracing and for plain `f64`.

use patchflux_dsl::Real;

use crate::schemes::Flux;

/// Where and when a law is evaluated. The default is the origin at time 0, for unit tests.
///
/// ```
/// # use patchflux::prelude::*;
/// let (gas, here) = (Euler::<1>::new(1.5), Point { time: 2.0, ..Point::default() });
/// assert_eq!(gas.to_conserved((1.0, [2.0], 1.0), &here), (1.0, [2.0], 4.0));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Point<R> {
    /// The coordinates, x first. They are 0 along axes that the grid lacks.
    pub position: [R; 3],
    /// The time.
    pub time: R,
    /// The values of [`Law::coefficients`], in order.
    pub coefficients: Vec<R>,
    /// The number of [angles](crate::Coordinates::angles) that nothing depends on.
    pub angles: usize,
}

/// A hyperbolic system in `D` dimensions. Only the names, the flux and a speed are required.
///
/// ```text
/// ∂q/∂t + ∇·F(q) + Σ B(q) ∂q/∂x = ∇·V(q, ∇w) + S(q) + R(q)
/// ```
///
/// `q` is always a state in conserved variables, and `w` the same state in primitive ones.
///
/// ```
/// use patchflux::dsl::Real;
/// use patchflux::equations::{Law, Point};
///
/// struct Traffic;
///
/// impl Law<1> for Traffic {
///     type State<R: Real> = R;
///
///     fn variables(&self) -> Vec<&str> {
///         vec!["cars"]
///     }
///     fn flux<R: Real>(&self, cars: R, _: &Point<R>, _axis: usize) -> R {
///         cars * (1.0 - cars)
///     }
///     fn max_speed<R: Real>(&self, cars: R, _: &Point<R>, _axis: usize) -> R {
///         (1.0 - 2.0 * cars).abs()
///     }
/// }
/// assert_eq!(Traffic.flux(0.5, &Point::default(), 0), 0.25);
/// ```
pub trait Law<const D: usize>: Send + Sync + 'static {
    /// The variables, as a [`Components`](super::Components) tuple such as `(R, [R; D])`.
    type State<R: Real>: Copy;

    /// The Riemann solver to use if none is chosen.
    const SHARPEST_FLUX: Flux = Flux::Rusanov;

    /// See [`System::is_verified`](super::System::is_verified).
    const IS_VERIFIED: bool = false;

    /// The names of the conserved variables, in order.
    fn variables(&self) -> Vec<&str>;

    /// `F` along `axis`.
    fn flux<R: Real>(&self, q: Self::State<R>, at: &Point<R>, axis: usize) -> Self::State<R>;

    /// A bound on the size of every wave's speed along `axis`.
    fn max_speed<R: Real>(&self, q: Self::State<R>, at: &Point<R>, axis: usize) -> R;

    /// The names of the fields that do not evolve, which the problem must have. See [`Point::coefficients`].
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// /// A dye in a channel whose current varies.
    /// struct Dye;
    ///
    /// impl Law<1> for Dye {
    ///     type State<R: Real> = R;
    ///
    ///     fn variables(&self) -> Vec<&str> {
    ///         vec!["dye"]
    ///     }
    ///     fn coefficients(&self) -> Vec<&str> {
    ///         vec!["current"]
    ///     }
    ///     fn flux<R: Real>(&self, dye: R, at: &Point<R>, _: usize) -> R {
    ///         at.coefficients[0] * dye
    ///     }
    ///     fn max_speed<R: Real>(&self, _: R, at: &Point<R>, _: usize) -> R {
    ///         at.coefficients[0].abs()
    ///     }
    /// }
    /// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[8])?, Dye, |_| 1.0.into());
    /// assert!(problem.on(BackendKind::Reference).build().is_err_and(|error| error.to_string().contains("current")));
    /// assert_eq!(Dye.flux(2.0, &Point { coefficients: vec![3.0], ..Point::default() }, 0), 6.0);
    /// # Ok::<(), Error>(())
    /// ```
    fn coefficients(&self) -> Vec<&str> {
        Vec::new()
    }

    /// `S`, which is stepped explicitly.
    fn source<R: Real>(&self, _q: Self::State<R>, _at: &Point<R>) -> Option<Self::State<R>> {
        None
    }

    /// `R`, which is solved for implicitly in each cell, with a Jacobian that is derived from this text.
    ///
    /// A supply that a far faster decay balances, at the step size of the flux:
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// struct Reacting;
    ///
    /// impl Law<1> for Reacting {
    /// #   type State<R: Real> = R;
    /// #   fn variables(&self) -> Vec<&str> { vec!["c"] }
    /// #   fn flux<R: Real>(&self, c: R, _: &Point<R>, _: usize) -> R { c }
    /// #   fn max_speed<R: Real>(&self, _: R, _: &Point<R>, _: usize) -> R { 1.0.into() }
    ///     // ...
    ///     fn source<R: Real>(&self, _: R, _: &Point<R>) -> Option<R> {
    ///         Some(1.0.into())
    ///     }
    ///     fn stiff_source<R: Real>(&self, c: R, _: &Point<R>) -> Option<R> {
    ///         Some(-1e6 * c)
    ///     }
    /// }
    /// let problem = Problem::from_law(Mesh::new(&[0.0], &[1.0], &[4])?, Reacting, |_| 1.0.into());
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.advance_to(Until::steps(5))?;
    /// assert!((simulation.maximum("c")? - 1e-6).abs() < 1e-12);
    /// # Ok::<(), Error>(())
    /// ```
    fn stiff_source<R: Real>(&self, _q: Self::State<R>, _at: &Point<R>) -> Option<Self::State<R>> {
        None
    }

    /// `B` along `axis`, applied to a change `dq` in the state and a change `dc` in the coefficients.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// /// `∂q/∂t + x ∂q/∂x = 0`.
    /// struct Stretching;
    ///
    /// impl Law<1> for Stretching {
    /// #   type State<R: Real> = R;
    /// #   fn variables(&self) -> Vec<&str> { vec!["q"] }
    /// #   fn flux<R: Real>(&self, _: R, _: &Point<R>, _: usize) -> R { 0.0.into() }
    /// #   fn max_speed<R: Real>(&self, _: R, at: &Point<R>, _: usize) -> R { at.position[0].abs() }
    ///     // ...
    ///     fn nonconservative<R: Real>(&self, _: R, at: &Point<R>, dq: R, _: &[R], _: usize) -> Option<R> {
    ///         Some(at.position[0] * dq)
    ///     }
    /// }
    /// let problem = Problem::from_law(Mesh::new(&[-1.0], &[1.0], &[20])?, Stretching, |cell| cell.position(0));
    /// let mut simulation = problem.on(BackendKind::Reference).build()?;
    /// simulation.advance_to(Until::time(0.5))?;
    /// assert!((simulation.field("q")?.into_f64()[12] - 0.25 * f64::exp(-0.5)).abs() < 1e-3);
    /// # Ok::<(), Error>(())
    /// ```
    fn nonconservative<R: Real>(
        &self,
        _q: Self::State<R>,
        _at: &Point<R>,
        _dq: Self::State<R>,
        _dc: &[R],
        _axis: usize,
    ) -> Option<Self::State<R>> {
        None
    }

    /// `V` along `axis`, from the primitive variables and their derivative along each axis.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let (viscous, here) = (Burgers::<2>::new(0.5), Point::default());
    /// assert_eq!(viscous.viscous_flux(1.0, [2.0, 6.0], &here, 1), Some(3.0));
    /// ```
    fn viscous_flux<R: Real>(
        &self,
        _w: Self::State<R>,
        _gradient: [Self::State<R>; D],
        _at: &Point<R>,
        _axis: usize,
    ) -> Option<Self::State<R>> {
        None
    }

    /// A bound on every diffusion coefficient. Without one, it is derived from the viscous flux.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// // In this gas, heat spreads faster than momentum: at `γ μ / (Pr ρ)`.
    /// let gas = Euler::<1>::new(1.5).with_viscosity(0.25, 0.5);
    /// assert_eq!(gas.diffusivity((2.0, [0.0], 1.0), &Point::default()), Some(0.375));
    /// ```
    fn diffusivity<R: Real>(&self, _w: Self::State<R>, _at: &Point<R>) -> Option<R> {
        None
    }

    /// What curved coordinates add to the sources, over `angles / radius`: the pressure, for a radial momentum.
    /// A law with vectors runs in such coordinates only if it has this.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let (w, level, here) = ((1.0, [0.0], 3.0), (0.0, [0.0], 0.0), Point { angles: 2, ..Point::default() });
    /// assert_eq!(Euler::<1>::new(1.4).hoop_stress(w, [level], &here), Some((0.0, [3.0], 0.0)));
    /// ```
    fn hoop_stress<R: Real>(
        &self,
        _w: Self::State<R>,
        _gradient: [Self::State<R>; D],
        _at: &Point<R>,
    ) -> Option<Self::State<R>> {
        None
    }

    /// The names of the primitive variables, which are the ones that are given initially and reconstructed.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let (gas, here, w) = (Euler::<1>::new(2.0), Point::default(), (2.0, [3.0], 1.0));
    /// assert_eq!((gas.primitives(), gas.positive()), (vec!["rho", "u", "p"], vec!["rho", "p"]));
    /// assert_eq!(gas.to_primitive(gas.to_conserved(w, &here), &here), w);
    /// assert_eq!((gas.derived_names(), gas.derived(w, &here)), (vec!["mach"], vec![3.0]));
    /// ```
    fn primitives(&self) -> Vec<&str> {
        self.variables()
    }

    /// Converts to primitive variables.
    fn to_primitive<R: Real>(&self, q: Self::State<R>, _at: &Point<R>) -> Self::State<R> {
        q
    }

    /// Converts to conserved variables.
    fn to_conserved<R: Real>(&self, w: Self::State<R>, _at: &Point<R>) -> Self::State<R> {
        w
    }

    /// The names of the primitive or derived variables that must stay above zero.
    fn positive(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The names of further variables that can be written.
    fn derived_names(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Their values.
    fn derived<R: Real>(&self, _w: Self::State<R>, _at: &Point<R>) -> Vec<R> {
        Vec::new()
    }

    /// [`Law::flux`] where `[q, w]` are both known. Override it to save converting back.
    fn flux_given<R: Real>(&self, [q, _]: [Self::State<R>; 2], at: &Point<R>, axis: usize) -> Self::State<R> {
        self.flux(q, at, axis)
    }

    /// [`Law::max_speed`] where `[q, w]` are both known.
    fn max_speed_given<R: Real>(&self, [q, _]: [Self::State<R>; 2], at: &Point<R>, axis: usize) -> R {
        self.max_speed(q, at, axis).abs()
    }

    /// The slowest and the fastest wave's signed speed, for HLL, from `[q, w]`.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// let (gas, here, w) = (Euler::<1>::new(2.0), Point::default(), (2.0, [3.0], 1.0));
    /// let state = [gas.to_conserved(w, &here), w];
    /// assert_eq!(gas.wave_speeds(state, &here, 0), [2.0, 4.0]);
    /// assert_eq!(gas.max_speed_given(state, &here, 0), 4.0);
    /// assert_eq!(gas.flux_given(state, &here, 0), gas.flux(state[0], &here, 0));
    /// ```
    fn wave_speeds<R: Real>(&self, state: [Self::State<R>; 2], at: &Point<R>, axis: usize) -> [R; 2] {
        let speed = self.max_speed_given(state, at, axis);
        [-speed, speed]
    }

    /// `A(w) dw`, where `∂w/∂t + A ∂w/∂x = 0` is the flux and the product along `axis` in primitive variables.
    /// It is a short cut for the half step of `muscl-hancock`, which otherwise forms each face's flux.
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// // A rise in pressure accelerates a gas at rest.
    /// let (w, dw) = ((2.0, [0.0], 1.0), (0.0, [0.0], 1.0));
    /// assert_eq!(Euler::<1>::new(1.4).primitive_rates(w, dw, &Point::default(), 0), Some((0.0, [0.5], 0.0)));
    /// ```
    fn primitive_rates<R: Real>(
        &self,
        _w: Self::State<R>,
        _dw: Self::State<R>,
        _at: &Point<R>,
        _axis: usize,
    ) -> Option<Self::State<R>> {
        None
    }

    /// The law's own flux between the primitive states on the left and the right of a face.
    /// [`Law::SHARPEST_FLUX`] then gives it a name, such as [`Flux::Hllc`].
    ///
    /// ```
    /// # use patchflux::prelude::*;
    /// // Nothing crosses the middle of a rarefaction.
    /// assert_eq!(Burgers::<1>::new(0.0).own_flux([-1.0, 1.0], &Point::default(), 0), Some(0.0));
    /// ```
    fn own_flux<R: Real>(&self, _sides: [Self::State<R>; 2], _at: &Point<R>, _axis: usize) -> Option<Self::State<R>> {
        None
    }
}
