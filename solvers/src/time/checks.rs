//! The rules that written values must meet, once for the guard that watches them and for the message that explains.

use patchflux_dsl::{Condition, Expr, Mask, Real, ReductionKind};

use super::Store;
use super::control::rate_for_sources;
use crate::cell::{Cell, complete};
use crate::equations::{Requirement, State, Stencil};
use crate::schemes::{Side, crossing_rate, larger};
use crate::{Formulas, Method, Problem};

/// The result that holds the largest [`crossing_rate`], or whatever [else](super::control) limits the step more.
pub(crate) const CROSSING_RATE: &str = "crossing_rate";

/// Some of a problem's variables in one cell.
pub(crate) struct Held<'a> {
    problem: &'a Problem,
    /// The values that must be finite, by name.
    finite: Vec<(String, Expr)>,
    /// All variables of finite volumes, or of a stencil's formula.
    state: State,
    condition: Option<Mask>,
    /// What the step that made the values asks of the next one's rate.
    least_rate: Option<Expr>,
}

impl<'a> Held<'a> {
    /// The `values` of some stores.
    pub fn stored(cell: &Cell<'a>, stores: &[(&Store, Vec<Expr>)]) -> Self {
        let problem = cell.problem();
        let names = [problem.evolved_names(), problem.initial_names()];
        let named = |(store, values): &(&Store, Vec<Expr>)| -> Vec<_> {
            let names = store.variables.iter().map(|&variable| names[usize::from(store.primitive)][variable].clone());
            names.zip(values.iter().copied()).collect()
        };
        let state = match (&problem.method, stores) {
            (Method::FiniteVolume(system, _), [(store, values), ..]) => store.state(&**system, cell, values.clone()),
            _ => State::default(),
        };
        Self { problem, finite: stores.iter().flat_map(named).collect(), state, condition: None, least_rate: None }
    }

    /// The state that initial or boundary `formulas` give. A staggered field takes its value at its own place.
    pub fn given(formulas: &Formulas, cell: &Cell<'a>) -> Self {
        let (problem, names) = (cell.problem(), cell.problem().initial_names());
        let at = |cell: &Cell| complete("list of initial or boundary values", formulas(cell), names.len());
        let mut values = at(cell);
        if let Method::Stencil(stencil) = &problem.method {
            for (field, &axes) in stencil.staggered_axes.iter().enumerate().filter(|(_, axes)| **axes != 0) {
                values[field] = at(&cell.staggered(axes))[field];
            }
        }
        let mut finite: Vec<_> = names.into_iter().zip(values.iter().copied()).collect();
        let state = match &problem.method {
            Method::FiniteVolume(system, _) => {
                let state = State::of_primitive(&**system, cell, values);
                finite.extend(problem.evolved_names().into_iter().zip(state.conserved.iter().copied()));
                state
            }
            Method::Stencil(_) => State::of_fields(values),
        };
        Self { problem, finite, state, condition: None, least_rate: None }
    }

    /// The same values, whose guard also fails where `condition` does.
    pub fn provided(self, condition: Mask) -> Self {
        Self { condition: Some(condition), ..self }
    }

    /// The same values, whose rate is no less than `least_rate`.
    pub fn with_least_rate(self, least_rate: Option<Expr>) -> Self {
        Self { least_rate, ..self }
    }

    pub fn into_state(self) -> State {
        self.state
    }

    /// The coefficients, which have no rule but to be finite.
    pub fn coefficients(cell: &Cell<'a>) -> Self {
        let problem = cell.problem();
        let finite = problem.coefficients.iter().map(|(name, formula)| (name.clone(), formula(cell))).collect();
        Self { problem, finite, state: State::default(), condition: None, least_rate: None }
    }

    pub fn values(&self) -> impl Iterator<Item = Expr> {
        self.finite.iter().map(|(_, value)| *value)
    }

    /// What `store` would hold of a [`Held::given`] state.
    pub fn values_for(&self, store: &Store) -> Vec<Expr> {
        let all = if store.primitive { &self.state.primitive } else { &self.state.conserved };
        store.variables.iter().map(|&variable| all[variable]).collect()
    }

    fn rate_and_rules(&self, cell: &Cell, adapts: bool) -> (Option<Expr>, Vec<Requirement>) {
        match &self.problem.method {
            Method::FiniteVolume(system, scheme) if !self.state.conserved.is_empty() => {
                let rate = || {
                    let centre = Side { cell: cell.clone(), state: self.state.clone() };
                    let others = rate_for_sources(&**system, scheme, &centre).into_iter().chain(self.least_rate);
                    others.fold(crossing_rate(&**system, cell, &self.state), |rate, other| larger(other, rate))
                };
                (adapts.then(rate), system.requirements(cell, &self.state))
            }
            Method::Stencil(Stencil { stable_step: Some(step), .. }) if adapts => (Some(1.0 / step(cell)), Vec::new()),
            _ => (None, Vec::new()),
        }
    }

    /// The [`CROSSING_RATE`], unless there is no speed to go by.
    pub fn rate(&self, cell: &Cell) -> Option<Expr> {
        self.rate_and_rules(cell, true).0
    }

    /// One number that is finite only if all the values are. A pressure, say, vouches for all that it is made of.
    fn checksum(&self, rate: Option<Expr>, rules: &[Requirement]) -> Expr {
        let witnesses = rules.iter().map(|rule| rule.value);
        let unproven = self.values().filter(|&value| !witnesses.clone().any(|witness| witness.is_spoilt_by(value)));
        unproven.chain(witnesses.clone()).chain(rate).sum()
    }

    /// Declares the guard and, if the step size `adapts`, the [`CROSSING_RATE`].
    pub fn watch(&self, cell: &Cell, adapts: bool) {
        let (rate, rules) = self.rate_and_rules(cell, adapts);
        let admissible = self.condition.into_iter().fold(Requirement::all(&rules), |all, own| all & own);
        cell.trace().reduce("guard", ReductionKind::Guard, admissible.select(self.checksum(rate, &rules), f64::NAN));
        if let Some(rate) = rate {
            cell.trace().reduce(CROSSING_RATE, ReductionKind::Maximum, rate);
        }
    }

    /// Whether the values are finite and admissible.
    pub fn is_sound(&self, cell: &Cell) -> Mask {
        let (_, rules) = self.rate_and_rules(cell, false);
        Requirement::all(&rules) & self.checksum(None, &rules).abs().lt(f64::INFINITY)
    }

    /// Every rule that [`Held::watch`] guards, the most telling first. An adapting step needs a rate below a limit.
    pub fn rules(&self, cell: &Cell, rate_limit: Option<f64>) -> Vec<Requirement> {
        let below = |variable: &str, value: Expr, limit: f64, rule: &str| Requirement {
            variable: variable.into(),
            value,
            rule: rule.into(),
            holds: value.abs().lt(limit),
            is_bound: true,
        };
        let (rate, rules) = self.rate_and_rules(cell, rate_limit.is_some());
        let finite = self.finite.iter().map(|(name, value)| below(name, *value, f64::INFINITY, "be finite"));
        let slow =
            rate.zip(rate_limit).map(|(rate, limit)| below("speed / spacing", rate, limit, "leave time for a step"));
        let sum = below("the sum of the variables", self.checksum(rate, &rules), f64::INFINITY, "be finite");
        finite.chain(rules).chain(slow).chain([sum]).collect()
    }
}
