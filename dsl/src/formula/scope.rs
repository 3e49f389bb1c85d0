//! Tracing formulas: looking up their names, and telling numbers from conditions.

use rustc_hash::FxHashMap;

use super::Formula;
use super::term::{self, FUNCTIONS, Function, Term};
use crate::{Condition, Error, Expr, Mask, Real, located, reject, suggest};

/// What a name in a formula stands for.
///
/// [`Names`] has an example.
pub enum Meaning<'a> {
    /// A value in the current trace.
    Value(Expr),
    /// A definition: another formula, which is traced once however often it is used.
    Formula(&'a Formula),
    /// A name that exists but cannot be used here, with the message that says why.
    Refused(String),
}

/// The names that formulas may use. Only `pi` needs none.
///
/// ```
/// use patchflux_dsl::formula::{Formula, Meaning, Names, Scope};
///
/// struct Steady;
///
/// impl Names for Steady {
///     fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
///         (name == "speed").then(|| Meaning::Value(3.0.into()))
///     }
///     fn known(&self) -> Vec<&str> {
///         vec!["speed"]
///     }
/// }
/// let slip = Formula::parse("2*sped")?;
/// let traced = patchflux_dsl::Program::trace::<1>("slip", |_| Scope::new(1, &Steady).check(&slip));
/// assert!(traced.unwrap_err().message.contains("did you mean `speed`?"));
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
pub trait Names {
    /// What `name` stands for, or `None` if it is unknown.
    fn meaning(&self, name: &str) -> Option<Meaning<'_>>;

    /// The names to suggest for an unknown one.
    fn known(&self) -> Vec<&str>;

    /// What a derivative such as `d(value)` or `dxx(value)` stands for, or why it cannot be used.
    fn derivative(&self, name: &str, _value: Expr) -> Result<Expr, String> {
        Err(format!("`{name}(...)` has no meaning here"))
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Number(Expr),
    Condition(Mask),
}

/// A formula that is being traced.
struct Frame<'a> {
    formula: &'a Formula,
    /// The name that it defines, if it is a definition.
    name: Option<&'a str>,
    next_term: usize,
}

/// Traces formulas into the current [`Program`](crate::Program). A mistake in one makes that trace fail.
///
/// The [module](super) has an example.
pub struct Scope<'a> {
    dimensions: usize,
    names: &'a dyn Names,
    /// `None` marks a definition that is still being traced.
    values: FxHashMap<&'a str, Option<Operand>>,
    failed: bool,
}

impl<'a> Scope<'a> {
    /// A scope for one trace in so many dimensions.
    pub fn new(dimensions: usize, names: &'a dyn Names) -> Self {
        Self { dimensions, names, values: FxHashMap::default(), failed: false }
    }

    /// The value of a formula that must be a number.
    pub fn number(&mut self, formula: &'a Formula) -> Expr {
        let operand = self.trace(formula);
        operand.number("the formula").unwrap_or_else(|message| located(formula.place.clone(), || reject(message)))
    }

    /// The value of a formula that must be a condition.
    pub fn condition(&mut self, formula: &'a Formula) -> Mask {
        let operand = self.trace(formula);
        let refuse = |message| located(formula.place.clone(), || reject(message).gt(0.0));
        operand.condition("the formula").unwrap_or_else(refuse)
    }

    /// Traces a formula of either kind only to find its mistakes.
    pub fn check(&mut self, formula: &'a Formula) {
        self.trace(formula);
    }

    fn trace(&mut self, formula: &'a Formula) -> Operand {
        // A trace keeps only its first error, so later ones are not worth the search for a suggestion.
        let result = if self.failed { Ok(Operand::Number(Expr::from(f64::NAN))) } else { self.run(formula) };
        result.unwrap_or_else(|error| {
            self.failed = true;
            Operand::Number(located(error.place, || reject(error.message)))
        })
    }

    /// Keeps its own stack of definitions, so that a chain of any length fits.
    fn run(&mut self, formula: &'a Formula) -> Result<Operand, Error> {
        let mut frames = vec![Frame { formula, name: None, next_term: 0 }];
        let mut operands = Operands(Vec::new());
        loop {
            let top = frames.len() - 1;
            let Some((term, place)) = frames[top].formula.terms.get(frames[top].next_term) else {
                let result = operands.pop();
                let Some(name) = frames.pop().and_then(|frame| frame.name) else { return Ok(result) };
                self.values.insert(name, Some(result));
                continue;
            };
            let step = located(place.clone(), || match term {
                Term::Name(name, _) if !matches!(self.values.get(&**name), Some(Some(_))) => {
                    self.look_up(name, &mut frames)
                }
                _ => {
                    frames[top].next_term += 1;
                    self.apply(term, &mut operands).map(|result| operands.0.push(result))
                }
            });
            step.map_err(|message| Error { place: place.clone(), message })?;
        }
    }

    /// Finds a name's value, or starts to trace its definition.
    fn look_up(&mut self, name: &'a str, frames: &mut Vec<Frame<'a>>) -> Result<(), String> {
        if self.values.contains_key(name) {
            let mut cycle: Vec<&str> = frames.iter().filter_map(|f| f.name).skip_while(|&own| own != name).collect();
            if cycle.len() > 8 {
                cycle.splice(4..cycle.len() - 3, ["..."]);
            }
            return Err(format!("`{name}` is defined in terms of itself: {} -> {name}", cycle.join(" -> ")));
        }
        let value = match self.names.meaning(name) {
            Some(Meaning::Value(value)) => Some(Operand::Number(value)),
            Some(Meaning::Formula(formula)) => {
                frames.push(Frame { formula, name: Some(name), next_term: 0 });
                None
            }
            Some(Meaning::Refused(reason)) => {
                let user = &frames[0].formula.place;
                let used = frames.get(1).and_then(|frame| frame.name);
                return Err(reason + &used.map_or(String::new(), |used| format!(" (`{used}` is used at {user})")));
            }
            None => return Err(self.unknown(name)),
        };
        self.values.insert(name, value);
        Ok(())
    }

    fn unknown(&self, name: &str) -> String {
        let hint = match FUNCTIONS.iter().find(|&&(function, _)| function == name) {
            Some((_, function)) => format!("the function is written {name}({})", function.parameters().join(", ")),
            None if name == "e" => "write exp(1), or exp(a) for e^a".into(),
            None => suggest(name, self.names.known().into_iter().chain(["pi"])),
        };
        format!("unknown name `{name}`; {hint}")
    }

    fn shifted(&self, name: &str, shift: &[i32]) -> Result<Operand, String> {
        if !shift.is_empty() && shift.len() != self.dimensions {
            let example: Vec<String> =
                (0..self.dimensions).map(|axis| shift.get(axis).unwrap_or(&0).to_string()).collect();
            let (dimensions, example) = (self.dimensions, example.join(", "));
            return Err(format!("a shift has one entry an axis, so {dimensions} in {dimensions}D: {name}[{example}]"));
        }
        Ok(match self.values[name].expect("a name is looked up before it is used") {
            Operand::Number(value) => Operand::Number(value.shifted(shift)),
            Operand::Condition(mask) => Operand::Condition(mask.shifted(shift)),
        })
    }

    fn apply(&self, term: &Term, operands: &mut Operands) -> Result<Operand, String> {
        use Operand::{Condition as Truth, Number};
        Ok(match *term {
            Term::Number(value) => Number(value.into()),
            Term::Name(ref name, ref shift) => self.shifted(name, shift)?,
            Term::Negate => Number(-operands.number("-")?),
            Term::Power(exponent) => Number(term::power(operands.number("^")?, exponent)),
            Term::Arithmetic(operator) => Number(operands.combine(operator.symbol(), |a, b| operator.apply(a, b))?),
            Term::Compare(symbol, comparison) => Truth(operands.combine(symbol, comparison)?),
            Term::And | Term::Or => {
                let is_and = matches!(term, Term::And);
                let word = if is_and { "and" } else { "or" };
                let (b, a) = (operands.condition(word)?, operands.condition(word)?);
                Truth(if is_and { a & b } else { a | b })
            }
            Term::Not { before_sign: true } if self.names.meaning("not").is_some() => {
                return Err(
                    "before a sign, `not` could be the name or the operator; write `(not)` or `not (...)`".into()
                );
            }
            Term::Not { .. } => Truth(!operands.condition("not")?),
            Term::Call(name, Function::Unary(function)) => Number(function(operands.number(name)?)),
            Term::Call(name, Function::Binary(function)) => Number(operands.combine(name, function)?),
            Term::Call(name, Function::Derivative) => Number(self.names.derivative(name, operands.number(name)?)?),
            Term::Call(_, Function::If) => {
                let (no, yes) = (operands.pop(), operands.pop());
                match (operands.pop().condition("the first argument of `if`")?, yes, no) {
                    (test, Number(yes), Number(no)) => Number(test.select(yes, no)),
                    (test, Truth(yes), Truth(no)) => Truth((test & yes) | (!test & no)),
                    _ => return Err("one arm of this `if` is a number and the other is a condition".into()),
                }
            }
        })
    }
}

impl Operand {
    fn number(self, role: impl std::fmt::Display) -> Result<Expr, String> {
        match self {
            Self::Number(value) => Ok(value),
            Self::Condition(_) => Err(format!("{role} must be a number, not a condition; write if(condition, 1, 0)")),
        }
    }

    fn condition(self, role: impl std::fmt::Display) -> Result<Mask, String> {
        match self {
            Self::Condition(mask) => Ok(mask),
            Self::Number(_) => Err(format!("{role} must be a condition, not a number; compare it, as in `a > 0`")),
        }
    }
}

/// The values that wait for their operator.
struct Operands(Vec<Operand>);

impl Operands {
    fn pop(&mut self) -> Operand {
        self.0.pop().expect("the parser puts operands before their operator")
    }

    fn number(&mut self, operator: &str) -> Result<Expr, String> {
        self.pop().number(format_args!("an operand of `{operator}`"))
    }

    fn condition(&mut self, operator: &str) -> Result<Mask, String> {
        self.pop().condition(format_args!("an operand of `{operator}`"))
    }

    fn combine<T>(&mut self, operator: &str, operation: impl FnOnce(Expr, Expr) -> T) -> Result<T, String> {
        let (b, a) = (self.number(operator)?, self.number(operator)?);
        Ok(operation(a, b))
    }
}
