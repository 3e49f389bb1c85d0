//! What the names in a formula mean, which depends on what the formula is for.

use std::cell::OnceCell;
use std::sync::Arc;

use patchflux_dsl::formula::{Formula, Meaning, Names, Scope};
use patchflux_dsl::{AXIS_NAMES, Expr, Mask, Program, Trace};

use super::Checked;
use super::item::Item;
use super::vocabulary::{Declared, Vocabulary};
use crate::Cell;

const SPACING_NAMES: [&str; 3] = ["dx", "dy", "dz"];

/// What a formula is for. Each role may use all the names that the ones before it may.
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
    /// The same, in which `dx(...)` is a component of the gradient that the scheme gives.
    Viscous,
    /// The size of the current step too.
    Update,
    /// The same with `d(...)`, the change along a path.
    Product,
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

/// The derivative of a value along an axis or a path, as the scheme has it.
pub type Slope<'a> = &'a dyn Fn(Expr, usize) -> Result<Expr, String>;

/// The names as one role sees them in one trace.
pub struct Context<'a> {
    vocabulary: &'a Vocabulary,
    role: Role,
    /// Without one, whatever varies is a stand-in, which is enough to find mistakes.
    cell: Option<&'a Cell<'a>>,
    /// The variables that can be used.
    variables: &'a [String],
    /// Their formulas, in `[initial]` and in a boundary's values.
    siblings: &'a [Formula],
    /// Their values, in the later roles.
    state: &'a [Expr],
    slope: Option<Slope<'a>>,
    first_variable: OnceCell<usize>,
}

impl<'a> Context<'a> {
    pub fn without_cell(vocabulary: &'a Vocabulary, role: Role, variables: &'a [String]) -> Self {
        let (cell, siblings, state, slope, first_variable) = Default::default();
        Self { vocabulary, role, cell, variables, siblings, state, slope, first_variable }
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
            ("dt", ..) if self.role >= Role::Update => (Role::Update, self.of_cell(|cell| cell.dt())),
            ("dt", ..) if self.vocabulary.has_equal_steps && self.role >= Role::Initial => {
                (Role::Initial, self.of_cell(|cell| cell.dt()))
            }
            // Steps may shrink to hit the output times, and an older time level must lie one real step back.
            ("dt", ..) if fixed_step.is_some() && self.role < Role::State => {
                (Role::Coefficient, self.of_cell(|cell| cell.dt()))
            }
            ("dt", ..) => {
                let unknown = || Meaning::Refused("`dt` is known here only if `time.dt` fixes it".into());
                (Role::Coefficient, fixed_step.as_ref().map_or_else(unknown, Meaning::Formula))
            }
            _ if let Some((role, read)) = self.vocabulary.data.look_up(name) => match self.role >= role {
                true => (role, self.of_cell(|cell| read(cell, name))),
                false => (self.role, Meaning::Refused(format!("a series is not available, as {}", self.role.limit()))),
            },
            _ => match self.vocabulary.get(name)? {
                Declared::Parameter(parameter) => (Role::Setting, Meaning::Value(parameter.get())),
                Declared::Definition(formula) => (Role::Setting, Meaning::Formula(formula)),
                Declared::Coefficient(formula) if self.role == Role::Coefficient => {
                    (Role::Coefficient, Meaning::Formula(formula))
                }
                Declared::Coefficient(_) => (Role::Coefficient, self.of_cell(|cell| cell.coefficient(name))),
                Declared::Variable => (Role::Initial, self.variable(name)),
            },
        })
    }

    fn variable(&self, name: &str) -> Meaning<'a> {
        match self.variables.iter().position(|known| known == name) {
            None => Meaning::Refused(format!("`{name}` is not known here, but only {}", self.variables.join(", "))),
            Some(index) if self.role < Role::State => Meaning::Formula(&self.siblings[index]),
            Some(index) => {
                self.first_variable.get_or_init(|| index);
                self.of_cell(|_| self.state[index])
            }
        }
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
        let is_usable = |name: &&str| {
            !matches!(self.vocabulary.get(name), Some(Declared::Variable))
                || self.variables.iter().any(|own| own == name)
        };
        self.vocabulary
            .names()
            .filter(is_usable)
            .chain([&AXIS_NAMES[axes], &["t"], &SPACING_NAMES[axes], &["dt"]].concat())
            .collect()
    }

    fn derivative(&self, name: &str, value: Expr) -> Result<Expr, String> {
        let Vocabulary { dimensions, differences, .. } = *self.vocabulary;
        let (axis, kind) = match SPACING_NAMES.iter().position(|&first| name.starts_with(first)) {
            None if self.role == Role::Product => (0, ""),
            None => return Err("`d(...)` belongs in `nonconservative`; a finite difference is `dx(...)`".into()),
            Some(axis) if axis >= dimensions => return Err(format!("there is no `{name}` in a {dimensions}D domain")),
            Some(axis) => (axis, &name[2..]),
        };
        match (self.cell, self.slope) {
            _ if self.role < Role::Coefficient => {
                Err(format!("`{name}(...)` is not available, as {}", self.role.limit()))
            }
            _ if self.role == Role::Viscous && !kind.is_empty() => {
                Err(format!("a viscous flux takes first derivatives only, as `{}(...)`", &name[..2]))
            }
            (None, _) => Ok(value),
            (_, Some(_)) if self.role == Role::Product && name != "d" => {
                Err(format!("in `nonconservative`, write `d(...)` for `{name}(...)`; the key gives the axis"))
            }
            (_, Some(slope)) => slope(value, axis),
            (Some(cell), None) => Ok(match kind {
                "" => differences.first(cell, value, axis),
                "_up" => differences.up(cell, value, axis),
                "_down" => differences.down(cell, value, axis),
                _ => differences.second(cell, value, axis),
            }),
        }
    }
}

/// Formulas that are traced together, and in which a trial has found no mistake.
pub struct Group {
    vocabulary: Arc<Vocabulary>,
    role: Role,
    variables: Vec<String>,
    formulas: Vec<Formula>,
}

impl Group {
    /// Formulas that give numbers, and may use `variables`. In `[initial]` and boundaries, they are those variables'.
    pub fn new(
        vocabulary: &Arc<Vocabulary>,
        role: Role,
        variables: &[String],
        formulas: Vec<Formula>,
    ) -> Checked<Self> {
        let group = Self { vocabulary: vocabulary.clone(), role, variables: variables.into(), formulas };
        group.context().trial(|scope, _| group.formulas.iter().for_each(|formula| _ = scope.number(formula)))?;
        Ok(group)
    }

    fn context(&self) -> Context<'_> {
        Context { siblings: &self.formulas, ..Context::without_cell(&self.vocabulary, self.role, &self.variables) }
    }

    /// The formulas' values, if the variables have the values `state`.
    pub fn trace(&self, cell: &Cell, state: &[Expr]) -> Vec<Expr> {
        self.trace_with(cell, state, None)
    }

    pub fn trace_with(&self, cell: &Cell, state: &[Expr], slope: Option<Slope>) -> Vec<Expr> {
        let context = Context { cell: Some(cell), state, slope, ..self.context() };
        let mut scope = context.scope();
        self.formulas.iter().map(|formula| scope.number(formula)).collect()
    }

    /// The only formula, of a role that reads no state.
    pub fn into_formula(self) -> crate::Formula {
        Arc::new(move |cell| self.trace(cell, &[])[0])
    }

    /// Formulas on the values of any of a problem's output variables.
    pub fn on_outputs(self) -> crate::StateFormulas {
        Arc::new(move |cell, state| self.trace(cell, &cell.problem().outputs(&self.variables, cell, state)))
    }
}

/// A setting that may change with place and time: a number, a formula, or a series from a file.
pub fn signal(vocabulary: &Arc<Vocabulary>, item: &Item) -> Checked<crate::Formula> {
    Ok(Group::new(vocabulary, Role::Boundary, &[], vec![item.formula()?])?.into_formula())
}

/// A condition on the state, in which a trial has found no mistake.
pub struct Rule {
    vocabulary: Arc<Vocabulary>,
    formula: Formula,
    /// The variable to name if the rule is broken: the first that it reads.
    pub variable: usize,
}

impl Rule {
    pub fn new(vocabulary: &Arc<Vocabulary>, variables: &[String], formula: Formula) -> Checked<Self> {
        let context = Context::without_cell(vocabulary, Role::State, variables);
        context.trial(|scope, _| _ = scope.condition(&formula))?;
        let variable = context.first_variable.get().copied().unwrap_or(0);
        Ok(Self { vocabulary: vocabulary.clone(), formula, variable })
    }

    pub fn trace(&self, cell: &Cell, variables: &[String], state: &[Expr]) -> Mask {
        let unbound = Context::without_cell(&self.vocabulary, Role::State, variables);
        Context { cell: Some(cell), state, ..unbound }.scope().condition(&self.formula)
    }
}
