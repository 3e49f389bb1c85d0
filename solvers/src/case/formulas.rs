//! What the names in a formula mean, which depends on what the formula is for.

use std::cell::OnceCell;
use std::sync::Arc;

use patchflux_dsl::formula::{Formula, Meaning, Names, Scope};
use patchflux_dsl::{AXIS_NAMES, Expr, Mask, Program, Trace};

use super::Checked;
use super::vocabulary::{Declared, Vocabulary};
use crate::Cell;

const SPACING_NAMES: [&str; 3] = ["dx", "dy", "dz"];

/// What a formula is for. Each role may use all that the ones before it may.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Role {
    /// Plain numbers only.
    Parameter,
    /// Parameters too.
    Setting,
    /// Spacings too.
    StepSize,
    /// Positions, coefficients and a fixed step size too.
    Coefficient,
    /// The time and the other variables of its table too.
    Initial,
    Boundary,
    /// A function of the state that is needed before the step size is known.
    State,
    /// The size of the current step too.
    Update,
}

impl Role {
    fn limit(self) -> &'static str {
        match self {
            Self::Parameter => "a parameter cannot use other names; a formula under [define] can",
            Self::Setting => "this setting can use only parameters",
            Self::StepSize => "`time.dt` can use only parameters and the spacings",
            _ => "a coefficient does not change with time or with the solution",
        }
    }
}

/// The names as one role sees them in one trace.
pub struct Context<'a> {
    vocabulary: &'a Vocabulary,
    role: Role,
    /// Without one, whatever varies is a stand-in, which is enough to find mistakes.
    cell: Option<&'a Cell<'a>>,
    /// The formulas of the variables, in `[initial]` and in a boundary's values.
    siblings: &'a [Formula],
    state: &'a [Expr],
    first_variable: OnceCell<usize>,
}

impl<'a> Context<'a> {
    pub fn without_cell(vocabulary: &'a Vocabulary, role: Role, siblings: &'a [Formula]) -> Self {
        Self { vocabulary, role, cell: None, siblings, state: &[], first_variable: OnceCell::new() }
    }

    /// Traces `body` into a program of its own.
    pub fn trial(&'a self, body: impl FnOnce(&mut Scope<'a>, &Trace)) -> Checked<Program> {
        Program::trace_in(self.vocabulary.dimensions, "trial", |trace| body(&mut self.scope(), trace))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::new(self.vocabulary.dimensions, self)
    }

    fn of_cell(&self, value: impl FnOnce(&Cell) -> Expr) -> Meaning<'a> {
        Meaning::Value(self.cell.map_or_else(|| Expr::from(1.0), value))
    }

    /// The first role that may use a name, and its meaning from there on.
    fn look_up(&self, name: &str) -> Option<(Role, Meaning<'a>)> {
        let Vocabulary { dimensions, fixed_step, .. } = self.vocabulary;
        let axis_in = |names: [&str; 3]| names.iter().position(|&known| known == name);
        Some(match (name, axis_in(AXIS_NAMES), axis_in(SPACING_NAMES)) {
            (_, Some(axis), _) | (_, _, Some(axis)) if axis >= *dimensions => {
                (Role::Parameter, Meaning::Refused(format!("there is no `{name}` in a {dimensions}D domain")))
            }
            (_, Some(axis), _) => (Role::Coefficient, self.of_cell(|cell| cell.position(axis))),
            (_, _, Some(axis)) => (Role::StepSize, self.of_cell(|cell| cell.spacing(axis))),
            ("t", ..) if self.role == Role::Initial => (Role::Initial, Meaning::Value(0.0.into())),
            ("t", ..) => (Role::Initial, self.of_cell(|cell| cell.time())),
            ("dt", ..) if self.role == Role::Update => (Role::Update, self.of_cell(|cell| cell.dt())),
            // Steps may shrink to hit the output times, and an older time level must lie one real step back.
            ("dt", ..) if fixed_step.is_some() && self.role != Role::State => {
                (Role::Coefficient, self.of_cell(|cell| cell.dt()))
            }
            ("dt", ..) => {
                let unknown = || Meaning::Refused("`dt` is known here only if `time.dt` fixes it".into());
                (Role::Coefficient, fixed_step.as_ref().map_or_else(unknown, Meaning::Formula))
            }
            _ => match self.vocabulary.get(name)? {
                Declared::Parameter(parameter) => (Role::Setting, Meaning::Value(parameter.get())),
                Declared::Definition(formula) => (Role::Setting, Meaning::Formula(formula)),
                Declared::Coefficient(formula) if self.role == Role::Coefficient => {
                    (Role::Coefficient, Meaning::Formula(formula))
                }
                Declared::Coefficient(_) => (Role::Coefficient, self.of_cell(|cell| cell.coefficient(name))),
                &Declared::Variable(index) if matches!(self.role, Role::Initial | Role::Boundary) => {
                    (Role::Initial, Meaning::Formula(&self.siblings[index]))
                }
                &Declared::Variable(index) => {
                    self.first_variable.get_or_init(|| index);
                    (Role::Initial, self.of_cell(|_| self.state[index]))
                }
            },
        })
    }
}

impl Names for Context<'_> {
    fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        match self.look_up(name) {
            Some((first_role, meaning)) if self.role >= first_role => Some(meaning),
            // Parameters are read before the other names are known.
            None if self.role != Role::Parameter => None,
            _ => Some(Meaning::Refused(format!("`{name}` is not available, as {}", self.role.limit()))),
        }
    }

    fn known(&self) -> Vec<&str> {
        let axes = ..self.vocabulary.dimensions;
        self.vocabulary.names().chain([&AXIS_NAMES[axes], &["t"], &SPACING_NAMES[axes], &["dt"]].concat()).collect()
    }
}

/// Formulas that are traced together, and in which a trial has found no mistake.
pub struct Group {
    vocabulary: Arc<Vocabulary>,
    role: Role,
    formulas: Vec<Formula>,
}

impl Group {
    /// Formulas that give numbers.
    pub fn new(vocabulary: &Arc<Vocabulary>, role: Role, formulas: Vec<Formula>) -> Checked<Self> {
        Context::without_cell(vocabulary, role, &formulas).trial(|scope, _| {
            for formula in &formulas {
                scope.number(formula);
            }
        })?;
        Ok(Self { vocabulary: vocabulary.clone(), role, formulas })
    }

    pub fn trace(&self, cell: &Cell, state: &[Expr]) -> Vec<Expr> {
        let unbound = Context::without_cell(&self.vocabulary, self.role, &self.formulas);
        let context = Context { cell: Some(cell), state, ..unbound };
        let mut scope = context.scope();
        self.formulas.iter().map(|formula| scope.number(formula)).collect()
    }

    /// The only formula, of a role that reads no state.
    pub fn into_formula(self) -> crate::Formula {
        Arc::new(move |cell| self.trace(cell, &[])[0])
    }
}

/// A condition on the state, in which a trial has found no mistake.
pub struct Rule {
    vocabulary: Arc<Vocabulary>,
    formula: Formula,
    /// The variable to name if the rule is broken: the first that it reads.
    pub variable: usize,
}

impl Rule {
    pub fn new(vocabulary: &Arc<Vocabulary>, formula: Formula) -> Checked<Self> {
        let context = Context::without_cell(vocabulary, Role::State, &[]);
        context.trial(|scope, _| _ = scope.condition(&formula))?;
        let variable = context.first_variable.get().copied().unwrap_or(0);
        Ok(Self { vocabulary: vocabulary.clone(), formula, variable })
    }

    pub fn trace(&self, cell: &Cell, state: &[Expr]) -> Mask {
        let context = Context { cell: Some(cell), state, ..Context::without_cell(&self.vocabulary, Role::State, &[]) };
        context.scope().condition(&self.formula)
    }
}
