//! A typed law as the lists that schemes work on.

use std::array::from_fn;

use patchflux_dsl::{Expr, reject};

use super::{Change, Components, Gradient, Law, Point, Requirement, State, System};
use crate::Cell;
use crate::schemes::{Crossing, Face, Flux};

/// A [`Law`] as a [`System`].
///
/// ```
/// # use patchflux::prelude::*;
/// use patchflux::equations::{Typed, WithTracers};
///
/// let gas = Typed::<_, 2>(Euler::<2>::new(1.4));
/// assert_eq!((gas.vectors(), gas.sharpest_flux()), (vec![vec![1, 2]], Flux::Hllc));
/// assert_eq!(WithTracers::new(std::sync::Arc::new(gas), &["dust"]).primitives(), ["rho", "u", "v", "p", "dust"]);
/// ```
pub struct Typed<L, const D: usize>(pub L);

fn typed<S: Components>(list: &[Expr]) -> S {
    if list.len() == S::COUNT {
        return S::from_list(list);
    }
    let message = format!("the law's state has {} variables, but {} are named or given", S::COUNT, list.len());
    S::from_list(&vec![reject(message); S::COUNT])
}

fn both<S: Components>(state: &State) -> [S; 2] {
    [typed(&state.conserved), typed(&state.primitive)]
}

pub(super) fn owned<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    names.into_iter().map(String::from).collect()
}

impl<L: Law<D>, const D: usize> Typed<L, D> {
    fn point(&self, cell: &Cell) -> Point<Expr> {
        Point {
            position: from_fn(|axis| if axis < D { cell.position(axis) } else { 0.0.into() }),
            time: cell.time(),
            coefficients: self.0.coefficients().into_iter().map(|name| cell.coefficient(name)).collect(),
            angles: cell.coordinates().angles(),
        }
    }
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

    fn coefficients(&self) -> Vec<(String, bool)> {
        self.0.coefficients().into_iter().map(|name| (name.into(), true)).collect()
    }

    fn vectors(&self) -> Vec<Vec<usize>> {
        let arrays =
            |size| L::State::<Expr>::vectors(size).into_iter().map(move |first| (first..first + size).collect());
        // Three entries may be a vector in any dimension, unless they are the whole state.
        let mut vectors: Vec<Vec<usize>> =
            arrays(D).chain(arrays(3).filter(|_| D < 3 && L::State::<Expr>::COUNT > 3)).collect();
        vectors.sort();
        vectors
    }

    fn to_primitive(&self, cell: &Cell, conserved: &[Expr]) -> Vec<Expr> {
        self.0.to_primitive(typed(conserved), &self.point(cell)).into_list()
    }

    fn to_conserved(&self, cell: &Cell, primitive: &[Expr]) -> Vec<Expr> {
        self.0.to_conserved(typed(primitive), &self.point(cell)).into_list()
    }

    fn flux(&self, cell: &Cell, state: &State, axis: usize) -> Vec<Expr> {
        self.0.flux_given(both(state), &self.point(cell), axis).into_list()
    }

    fn max_speed(&self, cell: &Cell, state: &State, axis: usize) -> Expr {
        self.0.max_speed_given(both(state), &self.point(cell), axis)
    }

    fn wave_speeds(&self, cell: &Cell, state: &State, axis: usize) -> [Expr; 2] {
        self.0.wave_speeds(both(state), &self.point(cell), axis)
    }

    fn primitive_rates(&self, cell: &Cell, w: &[Expr], dw: &[Expr], axis: usize) -> Option<Vec<Expr>> {
        self.0.primitive_rates(typed(w), typed(dw), &self.point(cell), axis).map(Components::into_list)
    }

    fn nonconservative(&self, cell: &Cell, state: &State, change: &Change, axis: usize) -> Option<Vec<Expr>> {
        let (dq, dc) = (typed(&change.conserved), self.point(&change.cell).coefficients);
        self.0.nonconservative(typed(&state.conserved), &self.point(cell), dq, &dc, axis).map(Components::into_list)
    }

    fn viscous_flux(&self, cell: &Cell, state: &State, gradient: &Gradient, axis: usize) -> Option<Vec<Expr>> {
        let gradient = from_fn(|axis| typed(&gradient[axis]));
        self.0.viscous_flux(typed(&state.primitive), gradient, &self.point(cell), axis).map(Components::into_list)
    }

    fn diffusivity(&self, cell: &Cell, state: &State, _: usize) -> Option<Expr> {
        self.0.diffusivity(typed(&state.primitive), &self.point(cell))
    }

    fn source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        self.0.source(typed(&state.conserved), &self.point(cell)).map(Components::into_list)
    }

    fn stiff_source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        self.0.stiff_source(typed(&state.conserved), &self.point(cell)).map(Components::into_list)
    }

    fn hoop_stress(&self, cell: &Cell, state: &State, gradient: &Gradient) -> Option<Vec<Expr>> {
        let gradient = from_fn(|axis| typed(&gradient[axis]));
        self.0.hoop_stress(typed(&state.primitive), gradient, &self.point(cell)).map(Components::into_list)
    }

    fn requirements(&self, cell: &Cell, state: &State) -> Vec<Requirement> {
        let names = [self.0.primitives(), self.0.derived_names()].concat();
        let values = [state.primitive.clone(), self.derived(cell, state)].concat();
        let require = |name: &str| {
            let value = match names.iter().zip(&values).find(|(known, _)| **known == name) {
                Some((_, &value)) => value,
                None => reject(format!("`{name}` is to stay positive, but is none of {names:?}")),
            };
            Requirement::positive(name, value)
        };
        self.0.positive().into_iter().map(require).collect()
    }

    fn derived_names(&self) -> Vec<String> {
        owned(self.0.derived_names())
    }

    fn derived(&self, cell: &Cell, state: &State) -> Vec<Expr> {
        self.0.derived(typed(&state.primitive), &self.point(cell))
    }

    fn is_verified(&self) -> bool {
        L::IS_VERIFIED
    }

    fn sharpest_flux(&self) -> Flux {
        L::SHARPEST_FLUX
    }

    fn own_flux(&self, face: &Face) -> Option<Crossing> {
        let sides = face.sides().map(|side| typed(&side.state.primitive));
        let flux = self.0.own_flux(sides, &self.point(&face.cell()), face.axis())?;
        Some(face.sharing_products(self, flux.into_list(), [0.5.into(); 2]))
    }
}
