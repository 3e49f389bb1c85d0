//! Hyperbolic systems with typed states, written once for tracing and for plain `f64`.

use patchflux_dsl::Real;

use crate::schemes::Flux;

/// Where and when a law is evaluated. The default is the origin at time 0, for unit tests.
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

    /// The names of the conserved variables, in order.
    fn variables(&self) -> Vec<&str>;

    /// `F` along `axis`.
    fn flux<R: Real>(&self, q: Self::State<R>, at: &Point<R>, axis: usize) -> Self::State<R>;

    /// A bound on the size of every wave's speed along `axis`.
    fn max_speed<R: Real>(&self, q: Self::State<R>, at: &Point<R>, axis: usize) -> R;

    /// The names of the fields that do not evolve, which the problem must have. See [`Point::coefficients`].
    fn coefficients(&self) -> Vec<&str> {
        Vec::new()
    }

    /// `S`, which is stepped explicitly.
    fn source<R: Real>(&self, _q: Self::State<R>, _at: &Point<R>) -> Option<Self::State<R>> {
        None
    }

    /// `R`, which is solved for implicitly in each cell, with a Jacobian that is derived from this text.
    fn stiff_source<R: Real>(&self, _q: Self::State<R>, _at: &Point<R>) -> Option<Self::State<R>> {
        None
    }

    /// `B` along `axis`, applied to a change `dq` in the state and a change `dc` in the coefficients.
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
    fn diffusivity<R: Real>(&self, _w: Self::State<R>, _at: &Point<R>) -> Option<R> {
        None
    }

    /// What curved coordinates add to the sources, over `angles / radius`: the pressure, for a radial momentum.
    /// A law with vectors runs in such coordinates only if it has this.
    fn hoop_stress<R: Real>(
        &self,
        _w: Self::State<R>,
        _gradient: [Self::State<R>; D],
        _at: &Point<R>,
    ) -> Option<Self::State<R>> {
        None
    }

    /// The names of the primitive variables, which are the ones that are given initially and reconstructed.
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
    fn wave_speeds<R: Real>(&self, state: [Self::State<R>; 2], at: &Point<R>, axis: usize) -> [R; 2] {
        let speed = self.max_speed_given(state, at, axis);
        [-speed, speed]
    }

    /// `A(w) dw`, where `∂w/∂t + A ∂w/∂x = 0` is the flux and the product along `axis` in primitive variables.
    /// It is a short cut for the half step of `muscl-hancock`, which otherwise forms each face's flux.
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
    fn own_flux<R: Real>(&self, _sides: [Self::State<R>; 2], _at: &Point<R>, _axis: usize) -> Option<Self::State<R>> {
        None
    }
}
