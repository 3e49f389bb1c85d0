//! A system of conservation laws as the schemes see it: lists of traced values.

use patchflux_dsl::{Expr, Mask, Real};

use crate::Cell;
use crate::schemes::Flux;

/// One state in both sets of variables. Whatever goes unused costs nothing.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The variables that are stepped.
    pub conserved: Vec<Expr>,
    /// The variables that are reconstructed.
    pub primitive: Vec<Expr>,
}

impl State {
    /// The state `cells` away along `axis`.
    pub fn at(&self, axis: usize, cells: i32) -> Self {
        let shift = |values: &[Expr]| values.iter().map(|value| value.at(axis, cells)).collect();
        Self { conserved: shift(&self.conserved), primitive: shift(&self.primitive) }
    }
}

/// A rule that every state must meet, beyond being finite.
#[derive(Clone, Debug)]
pub struct Requirement {
    /// The variable to name if the rule is broken.
    pub variable: String,
    /// That variable's value.
    pub value: Expr,
    /// The rule, as it follows "it must": `be positive`.
    pub rule: String,
    /// Whether it is met.
    pub holds: Mask,
}

/// `∂q/∂t + ∇·F(q) = S(q)`, with a number of variables that may be known only at run time.
///
/// [`Law`](super::Law) is the typed way to write one. Every list has one entry for each variable.
pub trait System: Send + Sync {
    /// The number of axes that the system is written for, unless it suits any.
    fn dimensions(&self) -> Option<usize> {
        None
    }

    /// The names of the conserved variables.
    fn variables(&self) -> Vec<String>;

    /// The names of the primitive variables.
    fn primitives(&self) -> Vec<String> {
        self.variables()
    }

    /// For each vector, the places of its components, x first. They are the same in both sets of variables.
    fn vectors(&self) -> Vec<Vec<usize>> {
        Vec::new()
    }

    /// The state with these conserved variables.
    fn state_of_conserved(&self, conserved: Vec<Expr>) -> State {
        State { primitive: conserved.clone(), conserved }
    }

    /// The state with these primitive variables.
    fn state_of_primitive(&self, primitive: Vec<Expr>) -> State {
        State { conserved: primitive.clone(), primitive }
    }

    /// The flux along `axis`.
    fn flux(&self, cell: &Cell, state: &State, axis: usize) -> Vec<Expr>;

    /// A bound, not negative, on the size of every wave's speed along `axis`.
    fn max_speed(&self, cell: &Cell, state: &State, axis: usize) -> Expr;

    /// The slowest and the fastest wave's signed speed along `axis`.
    fn wave_speeds(&self, cell: &Cell, state: &State, axis: usize) -> [Expr; 2] {
        let speed = self.max_speed(cell, state, axis).abs();
        [-speed, speed]
    }

    /// The source, if there is one.
    fn source(&self, _cell: &Cell, _state: &State) -> Option<Vec<Expr>> {
        None
    }

    /// What makes a state admissible.
    fn requirements(&self, _cell: &Cell, _state: &State) -> Vec<Requirement> {
        Vec::new()
    }

    /// The HLLC flux between two states, if the system has one.
    fn contact_flux(&self, _left: &State, _right: &State, _axis: usize) -> Option<Vec<Expr>> {
        None
    }

    /// The Riemann solver to use if none is chosen.
    fn sharpest_flux(&self) -> Flux {
        Flux::Rusanov
    }
}
