//! Formulas as case files write them. They build the same tree as the operators on [`Expr`](crate::Expr) do.
//!
//! ```
//! use patchflux_dsl::formula::{Formula, Meaning, Names, Scope};
//! use patchflux_dsl::{Expr, Program};
//!
//! struct Heat(Expr);
//!
//! impl Names for Heat {
//!     fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
//!         (name == "u").then_some(Meaning::Value(self.0))
//!     }
//!     fn known(&self) -> Vec<&str> {
//!         vec!["u"]
//!     }
//! }
//!
//! let update = Formula::parse("u + 0.1*(u[-1] - 2*u + u[1])")?;
//! let heat = Program::trace::<1>("heat", |p| {
//!     p.output("next", Scope::new(1, &Heat(p.input("u").here())).number(&update));
//! })?;
//! assert_eq!(heat.ghost_width(), [1, 0, 0]);
//! # Ok::<(), patchflux_dsl::Error>(())
//! ```

mod parse;
mod scope;
mod term;
mod token;

pub use scope::{Meaning, Names, Scope};
use term::Term;

use crate::{Error, Source};

/// The most bytes in one formula.
pub const MAX_LENGTH: usize = 1_000_000;

/// The deepest that brackets, calls, signs and powers may nest. A flat sum or product does not nest.
pub const MAX_NESTING: usize = 500;

/// The only names that a user cannot take.
pub const RESERVED_NAMES: [&str; 9] = ["x", "y", "z", "t", "dx", "dy", "dz", "dt", "pi"];

/// A parsed formula. Its names get their meaning when a [`Scope`] traces it.
///
/// ```
/// use patchflux_dsl::formula::Formula;
///
/// assert_eq!(Formula::parse("rho > 0 and p > 0")?.conjuncts().len(), 2);
/// assert!(Formula::parse("2*(x + 1").is_err());
/// # Ok::<(), patchflux_dsl::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Formula {
    /// Operands come before their operator, so that neither tracing nor dropping recurses.
    terms: Vec<(Term, Source)>,
    place: Source,
}

impl Formula {
    /// Parses `text`. Its nodes and errors point at the calling Rust code.
    #[track_caller]
    pub fn parse(text: &str) -> Result<Self, Error> {
        let caller = Source::caller();
        Self::parse_located(text, |_| caller.clone())
    }

    /// Parses `text`, where `locate` gives the place of each byte offset in it, up to and including its length.
    pub fn parse_located(text: &str, locate: impl Fn(usize) -> Source) -> Result<Self, Error> {
        let terms =
            parse::parse(text).map_err(|(offset, message)| Error { place: locate(offset), message })?.into_iter();
        Ok(Self { terms: terms.map(|(term, offset)| (term, locate(offset))).collect(), place: locate(0) })
    }

    /// The formula that is just `value`.
    pub fn number(value: f64, place: Source) -> Self {
        Self { terms: vec![(Term::Number(value), place.clone())], place }
    }

    /// The formula that is just `name`, which may be one that no text can spell.
    ///
    /// ```
    /// use patchflux_dsl::{Source, formula::Formula};
    ///
    /// assert_eq!(Formula::name("bed (m)", Source::caller()).conjuncts().len(), 1);
    /// ```
    pub fn name(name: &str, place: Source) -> Self {
        Self { terms: vec![(Term::Name(name.into(), Vec::new()), place.clone())], place }
    }

    /// The parts that `and` joins at the top level, in order, or else the whole formula.
    pub fn conjuncts(&self) -> Vec<Self> {
        let (mut parts, mut end, mut missing) = (Vec::new(), self.terms.len(), 0);
        for (index, (term, place)) in self.terms.iter().enumerate().rev() {
            if missing == 0 && matches!(term, Term::And) {
                end = index;
                continue;
            }
            missing = missing.max(1) + term.operand_count() - 1;
            if missing == 0 {
                parts.push(Self { terms: self.terms[index..end].into(), place: place.clone() });
                end = index;
            }
        }
        parts.reverse();
        parts
    }

    /// Where the formula starts.
    pub fn place(&self) -> &Source {
        &self.place
    }
}

/// Whether a formula can spell `text` as a name: letters, digits and `_`, with no digit first.
///
/// ```
/// use patchflux_dsl::formula::is_name;
///
/// assert!(is_name("rho_1") && !is_name("1st"));
/// ```
pub fn is_name(text: &str) -> bool {
    text.starts_with(token::starts_name) && text.chars().all(token::continues_name)
}

/// A byte offset in a formula's text, and what is wrong there.
type Fault = (usize, String);
