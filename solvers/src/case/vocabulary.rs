//! The names that a case declares.

use std::collections::BTreeMap;

use patchflux_dsl::formula::{Formula, RESERVED_NAMES, is_name};
use patchflux_dsl::{Error, Param, Source};

use super::Checked;
use super::data::Data;
use super::formulas::{Context, Role};
use super::item::{Item, MAX_COUNT, Value};
use crate::schemes::Differences;

/// What a name was declared as.
pub enum Declared {
    Parameter(Param),
    Definition(Formula),
    Coefficient(Formula),
    Variable,
}

impl Declared {
    fn kind(&self) -> &'static str {
        match self {
            Self::Parameter(_) => "a parameter",
            Self::Definition(_) => "a definition",
            Self::Coefficient(_) => "a coefficient",
            Self::Variable => "a variable",
        }
    }
}

/// Every name that formulas can use, beside the reserved ones.
pub struct Vocabulary {
    pub dimensions: usize,
    /// The step size, unless it follows from a CFL number.
    pub fixed_step: Option<Formula>,
    /// Whether the steps are of one size even without that, which the coefficients then decide.
    pub has_equal_steps: bool,
    /// What `dx(...)` and its like stand for.
    pub differences: Differences,
    pub data: Data,
    names: BTreeMap<String, (Declared, Source)>,
}

impl Vocabulary {
    /// The parameters, definitions and coefficients. The equations add their own names.
    pub fn read(root: &Item, dimensions: usize) -> Checked<Self> {
        let (fixed_step, has_equal_steps, differences, data, names) = Default::default();
        let mut vocabulary = Self { dimensions, fixed_step, has_equal_steps, differences, data, names };
        for (name, item) in root.entries_of("parameters")? {
            let value = vocabulary.evaluate(item, Role::Parameter)?;
            // The prefix keeps users' names apart from the library's scalars.
            vocabulary.declare(name, item, Declared::Parameter(Param::new(&format!("user_{name}"), value)))?;
        }
        vocabulary.data = Data::read(root, &vocabulary)?;
        for (name, item) in root.entries_of("define")? {
            vocabulary.declare(name, item, Declared::Definition(item.formula()?))?;
        }
        for (name, item) in root.entries_of("coefficients")? {
            vocabulary.declare(name, item, Declared::Coefficient(item.formula()?))?;
        }
        Ok(vocabulary)
    }

    /// Adds a name of the user's, which `item` declares.
    pub fn declare(&mut self, name: &str, item: &Item, declared: Declared) -> Checked<()> {
        let message = if !is_name(name) {
            format!("{name:?} cannot be a name; use letters, digits and `_`, with no digit first")
        } else if RESERVED_NAMES.contains(&name) {
            format!("`{name}` has a meaning in every formula; choose a name other than {}", RESERVED_NAMES.join(" "))
        } else if let Some((first, place)) = self.names.get(name) {
            format!("`{name}` is also {} at {place}; rename one of the two", first.kind())
        } else {
            self.offer(name, item, declared);
            return Ok(());
        };
        Err(item.key_error(message))
    }

    /// Adds a name of the library's, unless the user has taken it.
    pub fn offer(&mut self, name: &str, item: &Item, declared: Declared) {
        self.names.entry(name.into()).or_insert((declared, item.place()));
    }

    pub fn get(&self, name: &str) -> Option<&Declared> {
        self.names.get(name).map(|(declared, _)| declared)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.keys().map(String::as_str)
    }

    /// The names of all variables.
    pub fn variables(&self) -> Vec<String> {
        self.names().filter(|name| matches!(self.get(name), Some(Declared::Variable))).map(String::from).collect()
    }

    /// A mistake in the declaration of `name`.
    pub fn error(&self, name: &str, message: String) -> Error {
        Error { place: self.names[name].1.clone(), message }
    }

    /// Finds the mistakes in all definitions, whether or not they are used.
    pub fn check_definitions(&self) -> Checked<()> {
        let variables = self.variables();
        let context = Context::without_cell(self, Role::Product, &variables);
        let program = context.trial(|scope, _| {
            for (declared, _) in self.names.values() {
                if let Declared::Definition(formula) = declared {
                    scope.check(formula);
                }
            }
        });
        program.map(drop)
    }

    /// A finite number, which may be written as a formula of parameters.
    pub fn number(&self, item: &Item) -> Checked<f64> {
        self.evaluate(item, Role::Setting)
    }

    /// A number that `holds` accepts, which a message calls `expected`.
    pub fn number_that(&self, item: &Item, expected: &str, holds: impl Fn(f64) -> bool) -> Checked<f64> {
        Some(self.number(item)?).filter(|&number| holds(number)).ok_or_else(|| item.mismatch(expected))
    }

    /// A whole number that is at least `least`.
    pub fn count(&self, item: &Item, least: u8) -> Checked<u64> {
        let expected = format!("a whole number from {least} to 2^53");
        let is_count = |number: f64| number.fract() == 0.0 && (least.into()..=MAX_COUNT).contains(&number);
        Ok(self.number_that(item, &expected, is_count)? as u64)
    }

    fn evaluate(&self, item: &Item, role: Role) -> Checked<f64> {
        let value = match item.value {
            Value::Number(number) => Some(number),
            Value::Text(_) => {
                let (formula, context) = (item.formula()?, Context::without_cell(self, role, &[]));
                let program = context.trial(|scope, trace| trace.output("value", scope.number(&formula)));
                let program = program.map_err(|Error { place, message }| Error {
                    place,
                    message: format!("`{}` must be a number: {message}", item.key),
                })?;
                program.roots().next().and_then(|root| program.evaluate(root, |_| None))
            }
            _ => return Err(item.mismatch("a number")),
        };
        value.filter(|value| value.is_finite()).ok_or_else(|| item.mismatch("a finite number"))
    }
}
