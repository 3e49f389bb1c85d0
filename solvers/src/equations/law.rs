//! Conservation laws with typed states, written once for tracing and for plain `f64`.

use patchflux_dsl::{Expr, Real, reject};

use super::{Components, Requirement, State, System};
use crate::Cell;
use crate::schemes::Flux;

/// A place and a time.
#[derive(Clone, Copy, Debug)]
pub struct Point<R, const D: usize> {
    /// The coordinates, x first.
    pub position: [R; D],
    /// The time.
    pub time: R,
}

/// `∂q/∂t + ∇·F(q) = S(q, x, t)` in `D` dimensions. Only the names, the flux and a speed are required.
///
/// `q` is always a state in conserved variables, and `w` the same state in primitive ones.
pub trait Law<const D: usize>: Send + Sync + 'static {
    /// The variables, as a [`Components`] tuple such as `(R, [R; D])`.
    type State<R: Real>: Copy;

    /// The Riemann solver to use if none is chosen.
    const SHARPEST_FLUX: Flux = Flux::Rusanov;

    /// The names of the conserved variables, in order.
    fn variables(&self) -> Vec<&str>;

    /// The flux along `axis`.
    fn flux<R: Real>(&self, q: Self::State<R>, axis: usize) -> Self::State<R>;

    /// A bound on the size of every wave's speed along `axis`.
    fn max_speed<R: Real>(&self, q: Self::State<R>, axis: usize) -> R;

    /// The source, if there is one.
    fn source<R: Real>(&self, _q: Self::State<R>, _at: Point<R, D>) -> Option<Self::State<R>> {
        None
    }

    /// The names of the primitive variables, which are the ones that are given initially and reconstructed.
    fn primitives(&self) -> Vec<&str> {
        self.variables()
    }

    /// The names of the primitive variables that must stay above zero.
    fn positive(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Converts to primitive variables.
    fn to_primitive<R: Real>(&self, q: Self::State<R>) -> Self::State<R> {
        q
    }

    /// Converts to conserved variables.
    fn to_conserved<R: Real>(&self, w: Self::State<R>) -> Self::State<R> {
        w
    }

    /// [`Law::flux`] where the primitive variables are known too. Override it to save converting back.
    fn flux_given<R: Real>(&self, q: Self::State<R>, _w: Self::State<R>, axis: usize) -> Self::State<R> {
        self.flux(q, axis)
    }

    /// [`Law::max_speed`] where the primitive variables are known too.
    fn max_speed_given<R: Real>(&self, q: Self::State<R>, _w: Self::State<R>, axis: usize) -> R {
        self.max_speed(q, axis).abs()
    }

    /// The slowest and the fastest wave's signed speed, for HLL.
    fn wave_speeds<R: Real>(&self, q: Self::State<R>, w: Self::State<R>, axis: usize) -> [R; 2] {
        let speed = self.max_speed_given(q, w, axis);
        [-speed, speed]
    }

    /// The HLLC flux between the primitive states on the left and the right of a face, if the law has one.
    fn contact_flux<R: Real>(&self, _sides: [Self::State<R>; 2], _axis: usize) -> Option<Self::State<R>> {
        None
    }
}

/// A [`Law`] as a [`System`].
pub struct Typed<L, const D: usize>(pub L);

fn typed<S: Components>(list: &[Expr]) -> S {
    if list.len() == S::COUNT {
        return S::from_list(list);
    }
    let message = format!("the law's state has {} variables, but {} are named or given", S::COUNT, list.len());
    S::from_list(&vec![reject(message); S::COUNT])
}

fn owned(names: Vec<&str>) -> Vec<String> {
    names.into_iter().map(String::from).collect()
}

impl<L: Law<D, State<Expr>: Components>, const D: usize> System for Typed<L, D> {
    fn dimensions(&self) -> Option<usize> {
        Some(D)
    }

    fn variables(&self) -> Vec<String> {
        owned(self.0.variables())
    }

    fn primitives(&self) -> Vec<String> {
        owned(self.0.primitives())
    }

    fn vectors(&self) -> Vec<Vec<usize>> {
        L::State::<Expr>::vectors(D).into_iter().map(|first| (first..first + D).collect()).collect()
    }

    fn state_of_conserved(&self, conserved: Vec<Expr>) -> State {
        State { primitive: self.0.to_primitive::<Expr>(typed(&conserved)).into_list(), conserved }
    }

    fn state_of_primitive(&self, primitive: Vec<Expr>) -> State {
        State { conserved: self.0.to_conserved::<Expr>(typed(&primitive)).into_list(), primitive }
    }

    fn flux(&self, _: &Cell, state: &State, axis: usize) -> Vec<Expr> {
        self.0.flux_given::<Expr>(typed(&state.conserved), typed(&state.primitive), axis).into_list()
    }

    fn max_speed(&self, _: &Cell, state: &State, axis: usize) -> Expr {
        self.0.max_speed_given(typed(&state.conserved), typed(&state.primitive), axis)
    }

    fn wave_speeds(&self, _: &Cell, state: &State, axis: usize) -> [Expr; 2] {
        self.0.wave_speeds(typed(&state.conserved), typed(&state.primitive), axis)
    }

    fn source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        let at = Point { position: std::array::from_fn(|axis| cell.position(axis)), time: cell.time() };
        self.0.source(typed(&state.conserved), at).map(Components::into_list)
    }

    fn requirements(&self, _: &Cell, state: &State) -> Vec<Requirement> {
        let names = self.0.primitives();
        let require = |name: &str| {
            let value = match names.iter().zip(&state.primitive).find(|(known, _)| **known == name) {
                Some((_, &value)) => value,
                None => reject(format!("`{name}` is to stay positive, but is none of the primitives {names:?}")),
            };
            Requirement { variable: name.into(), value, rule: "be positive".into(), holds: value.gt(0.0) }
        };
        self.0.positive().into_iter().map(require).collect()
    }

    fn contact_flux(&self, left: &State, right: &State, axis: usize) -> Option<Vec<Expr>> {
        self.0.contact_flux::<Expr>([left, right].map(|side| typed(&side.primitive)), axis).map(Components::into_list)
    }

    fn sharpest_flux(&self) -> Flux {
        L::SHARPEST_FLUX
    }
}
