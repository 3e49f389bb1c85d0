//! Which variables a reflection across one axis negates.
//!
//! A reflection is a symmetry if each normal flux has the opposite parity to its variable. The flux of an even variable
//! then vanishes on a wall. Where several reflections are symmetries, values that keep their sign decide first, and then
//! the vectors that the system declares.

use std::collections::BTreeSet;

use patchflux_dsl::tree::NodeId;
use patchflux_dsl::{Centring, Condition, Expr, Program};

use super::linear::{Equations, Parity};
use super::terms::{ODD, Terms, VARIABLES};
use crate::cell::{complete, mapped};
use crate::equations::{Change, State, System};
use crate::{Cell, Coordinates, Error, Problem};

/// For each variable, whether a reflection negates it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Signs {
    pub conserved: Vec<bool>,
    pub primitive: Vec<bool>,
}

/// The reflection across one axis, and how it was found.
pub(super) struct Reflection {
    pub terms: Terms,
    pub odd: Signs,
    /// Whether another reflection would do as well.
    pub is_ambiguous: bool,
    /// For each primitive variable, whether every symmetry leaves it as it is, as it does a density.
    pub is_scalar: Vec<bool>,
    /// What all symmetries satisfy.
    symmetries: Equations,
    /// What the chosen reflection satisfies.
    chosen: Equations,
}

fn trace(problem: &Problem, system: &dyn System, axis: usize) -> Result<Terms, Error> {
    let (dimensions, count) = (problem.mesh.dimensions(), system.variables().len());
    let program = Program::trace_in(dimensions, "reflection", |trace| {
        let cell = Cell::new(problem, trace);
        let state = State::of_conserved(system, &cell, trace.inputs(VARIABLES, count, Centring::Cell));
        let output = |name: &str, what, values: Option<Vec<Expr>>| {
            trace.outputs(name, &complete(what, values.unwrap_or(vec![0.0.into(); count]), count), Centring::Cell);
        };
        // Only the parities of the change and of the gradient matter, so the state stands in for them.
        let change = Change { conserved: state.conserved.clone(), cell: cell.clone(), distance: cell.spacing(axis) };
        let odd = trace.inputs(ODD, 1, Centring::Cell)[0];
        let slopes = |along| mapped(&state.primitive, |w| if along == axis { w * odd } else { w });
        let gradient: Vec<_> = (0..dimensions).map(slopes).collect();
        output("flux", "flux", Some(system.flux(&cell, &state, axis)));
        output("product", "non-conservative product", system.nonconservative(&cell, &state, &change, axis));
        // A radius has no mirror image, so stresses that divide by it have no parity.
        let is_cartesian = cell.coordinates() == Coordinates::Cartesian;
        let viscous = system.viscous_flux(&cell, &state, &gradient, axis).filter(|_| is_cartesian);
        output("viscous", "viscous flux", viscous);
        output("primitive", "primitive state", Some(state.primitive.clone()));
        let rules = system.requirements(&cell, &state).into_iter().map(|rule| rule.holds.select(1.0, 0.0));
        let invariants: Vec<Expr> = rules.chain([system.max_speed(&cell, &state, axis)]).collect();
        trace.outputs("invariants", &invariants, Centring::Cell);
    })?;
    Ok(Terms::new(program))
}

/// A variable's flux and product.
fn transports(terms: &Terms) -> Vec<[NodeId; 2]> {
    terms.outputs("flux").into_iter().zip(terms.outputs("product")).map(Into::into).collect()
}

/// What must be 0 for some terms of a variable's equation to have the opposite parity to it.
fn opposed(terms: &Terms, variable: usize, roots: &[NodeId]) -> Vec<Parity> {
    roots.iter().flat_map(|&root| terms.conditions(root, &Parity::of_variable(variable).equals(true))).collect()
}

impl Reflection {
    pub fn across(problem: &Problem, system: &dyn System, axis: usize) -> Result<Self, Error> {
        let terms = trace(problem, system, axis)?;
        let (transports, invariants) = (transports(&terms), terms.outputs("invariants"));
        let (variables, mut symmetries) = (0..transports.len(), Equations::default());
        // An equation that no reflection keeps is left out, so that it does not spoil the wall for the others.
        let is_symmetric: Vec<bool> =
            variables.clone().map(|n| symmetries.impose(opposed(&terms, n, &transports[n]))).collect();
        let is_coupled: Vec<bool> = variables.clone().map(|n| symmetries.constrains(n)).collect();
        symmetries.prefer(terms.definite(&[transports.as_flattened(), &terms.outputs("primitive")].concat()));
        for &root in &invariants {
            symmetries.impose(terms.conditions(root, &Parity::default()));
        }
        let read_by = |is_reader: &dyn Fn(usize) -> bool| {
            terms.reads(&variables.clone().filter(|&n| is_reader(n)).flat_map(|n| transports[n]).collect::<Vec<_>>())
        };

        // An array of species is no vector: the flux only carries it along.
        let (mut chosen, mut vectors) = (symmetries.clone(), system.vectors());
        let mut is_declared: Vec<bool> = system.odd_axes().iter().map(|axes| axes >> axis & 1 == 1).collect();
        // A case is described before it is validated.
        is_declared.resize(transports.len(), false);
        vectors.retain(|vector| vector.iter().all(|n| variables.contains(n)));
        vectors.extend(variables.clone().filter(|&n| is_declared[n]).map(|n| vec![n]));
        let (mut seen, mut declared) = (BTreeSet::new(), BTreeSet::new());
        for vector in vectors {
            if vector.iter().filter(|&&n| seen.insert(n)).count() == 0 {
                continue;
            }
            let acts = |n: usize| match is_symmetric[n] {
                true => is_coupled[n],
                false => read_by(&|other| !vector.contains(&other)).contains(&n),
            };
            let signs = vector.iter().map(|&n| Parity::of_variable(n).equals(is_declared[n]));
            if vector.iter().all(|&n| !is_declared[n] || acts(n)) && chosen.impose(signs) {
                declared.extend(vector);
            }
        }
        let is_open = |n: &usize| chosen.is_odd(&Parity::of_variable(*n)).is_none();
        let open: Vec<Parity> = variables.clone().filter(is_open).map(Parity::of_variable).collect();
        let is_ambiguous = !chosen.impose(open.clone());
        chosen.prefer(open);

        // An undeclared variable is a vector's component only if it moves a scalar. That of Burgers' equation does not.
        let is_odd = |n: usize| chosen.is_odd(&Parity::of_variable(n)) == Some(true);
        let movers = read_by(&|n| !is_odd(n));
        let is_negated = |n: usize| is_odd(n) && (declared.contains(&n) || is_symmetric[n] && movers.contains(&n));
        let signs: Vec<_> = variables.clone().map(|n| Parity::of_variable(n).equals(is_negated(n))).collect();
        let mut chosen = Equations::default();
        chosen.impose(signs);

        let is_scalar = |root| terms.parity(root).is_some_and(|parity| symmetries.is_odd(parity) == Some(false));
        let is_scalar = terms.outputs("primitive").into_iter().map(is_scalar).collect();
        Ok(Self { odd: signs_of(&terms, &chosen), terms, is_ambiguous, is_scalar, symmetries, chosen })
    }

    /// Whether the normal flux of a variable, or its viscous flux, need not have the opposite parity to it.
    pub fn asymmetric(&self) -> Vec<bool> {
        let fluxes = self.terms.outputs("flux").into_iter().zip(self.terms.outputs("viscous"));
        let is_broken = |condition: &Parity| self.chosen.is_odd(condition) == Some(true);
        fluxes
            .enumerate()
            .map(|(n, roots)| opposed(&self.terms, n, &[roots.0, roots.1]).iter().any(is_broken))
            .collect()
    }

    /// Another symmetry, if there is one that leaves the primitive variables `kept` as they are. It leaves as many as
    /// it can of the `preferred` ones too.
    pub fn keeping(&self, kept: &[usize], preferred: &[usize]) -> Option<Signs> {
        let (primitive, mut other) = (self.terms.outputs("primitive"), self.symmetries.clone());
        let parities = |places: &[usize]| -> Vec<Parity> {
            places.iter().filter_map(|&place| self.terms.parity(primitive[place]).cloned()).collect()
        };
        other.impose(parities(kept)).then(|| {
            other.prefer(parities(preferred).into_iter().chain((0..primitive.len()).map(Parity::of_variable)));
            signs_of(&self.terms, &other)
        })
    }
}

/// The solution of `equations` that decide every unknown.
fn signs_of(terms: &Terms, equations: &Equations) -> Signs {
    let (roots, is_odd) = (terms.outputs("primitive"), |parity: &Parity| equations.is_odd(parity) == Some(true));
    let conserved: Vec<bool> = (0..roots.len()).map(|n| is_odd(&Parity::of_variable(n))).collect();
    let primitive: Vec<bool> = roots.iter().map(|&root| terms.parity(root).is_some_and(is_odd)).collect();
    // The primitive variables may come in another order, but as many of them are odd.
    let count = |signs: &[bool]| signs.iter().filter(|&&is_odd| is_odd).count();
    Signs { primitive: if count(&primitive) == count(&conserved) { primitive } else { conserved.clone() }, conserved }
}
