//! The grammar of formulas, parsed by precedence climbing.
//!
//! Arithmetic on plain numbers is done here in `f64`, as Rust does for `8.0 / 5.0 * u`. Nothing is reordered.

use std::f64::consts::PI;

use super::term::{self, Arithmetic, COMPARISONS, DERIVATIVES, FUNCTIONS, Function, MISSING_FUNCTIONS, Term};
use super::token::{Token, tokens};
use super::{Fault, MAX_LENGTH, MAX_NESTING};
use crate::suggest;

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
}

/// An operator between two operands, its level, and the loosest level in its right operand.
fn infix(token: Token) -> Option<(Term, Level, Level)> {
    Some(match token {
        Token::Word("or") => (Term::Or, Level::Or, Level::And),
        Token::Word("and") => (Term::And, Level::And, Level::Not),
        Token::Symbol("+") => (Term::Arithmetic(Arithmetic::Add), Level::Sum, Level::Product),
        Token::Symbol("-") => (Term::Arithmetic(Arithmetic::Subtract), Level::Sum, Level::Product),
        Token::Symbol("*") => (Term::Arithmetic(Arithmetic::Multiply), Level::Product, Level::Sign),
        Token::Symbol("/") => (Term::Arithmetic(Arithmetic::Divide), Level::Product, Level::Sign),
        Token::Symbol("^") => (Term::Arithmetic(Arithmetic::Power), Level::Power, Level::Sign),
        Token::Symbol(symbol) => {
            let (_, comparison) = COMPARISONS.into_iter().find(|&(known, _)| known == symbol)?;
            (Term::Compare(symbol, comparison), Level::Comparison, Level::Sum)
        }
        _ => return None,
    })
}

/// The terms of `text` in postfix order, with their byte offsets.
pub fn parse(text: &str) -> Result<Vec<(Term, usize)>, Fault> {
    if text.len() > MAX_LENGTH {
        return Err((0, format!("the formula is longer than {MAX_LENGTH} bytes, which is the limit")));
    }
    let mut parser = Parser { tokens: tokens(text)?, next: 0, depth: 0, terms: Vec::new() };
    if parser.peek() == Token::End {
        return Err((0, "the formula is empty".into()));
    }
    parser.expression(Level::Or)?;
    match parser.peek() {
        Token::End => Ok(parser.terms),
        Token::Symbol(")") => Err(parser.fault("this `)` closes nothing")),
        Token::Symbol(",") => Err(parser.fault("stray comma: decimals take a point (0.5), and lists take `[` and `]`")),
        _ => Err(parser.missing_operator("an operator")),
    }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, usize)>,
    next: usize,
    depth: usize,
    terms: Vec<(Term, usize)>,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn offset(&self) -> usize {
        self.tokens[self.next].1
    }

    fn accept(&mut self, symbol: &'static str) -> bool {
        let found = self.peek() == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    fn fault(&self, message: impl Into<String>) -> Fault {
        (self.offset(), message.into())
    }

    /// The fault of a token that cannot follow a whole operand.
    fn missing_operator(&self, expected: &str) -> Fault {
        let hint = match self.peek() {
            Token::Word(word) if ["and", "or"].contains(&&*word.to_lowercase()) => "; write it in lower case",
            Token::Word("if") => "; a choice is written if(condition, a, b)",
            Token::Number(_) | Token::Word(_) | Token::Symbol("(") => "; a product needs its `*`",
            Token::Symbol("[") => "; only a name can be shifted, so give this part a name as a definition",
            _ => "",
        };
        self.fault(format!("expected {expected}, found {}{hint}", self.peek()))
    }

    /// Adds a term, or its result if its operands are plain numbers.
    fn emit(&mut self, term: Term, offset: usize) {
        let (operands, value) = match (&self.terms[..], &term) {
            (&[.., (Term::Number(exponent), _)], Term::Arithmetic(Arithmetic::Power)) => {
                self.terms.pop();
                return self.emit(Term::Power(exponent), offset);
            }
            (&[.., (Term::Number(a), _), (Term::Number(b), _)], Term::Arithmetic(operator)) => {
                (2, operator.apply(a, b))
            }
            (&[.., (Term::Number(a), _)], &Term::Power(exponent)) => (1, term::power(a, exponent)),
            (&[.., (Term::Number(a), _)], Term::Negate) => (1, -a),
            _ => return self.terms.push((term, offset)),
        };
        if value.is_finite() {
            self.terms.truncate(self.terms.len() - operands);
            self.terms.push((Term::Number(value), offset));
        } else {
            self.terms.push((term, offset));
        }
    }

    /// Reads an operand and all operators after it that bind at least as tightly as `loosest`.
    fn expression(&mut self, loosest: Level) -> Result<(), Fault> {
        self.operand(loosest)?;
        let mut compared = false;
        while let Some((term, level, right)) = infix(self.peek()).filter(|(_, level, _)| *level >= loosest) {
            if compared && level == Level::Comparison {
                return Err(self.fault("comparisons do not chain; write `a < b and b < c`"));
            }
            compared = level == Level::Comparison;
            let offset = self.offset();
            self.next += 1;
            if level == Level::Power { self.nested(right) } else { self.expression(right) }?;
            self.emit(term, offset);
        }
        Ok(())
    }

    fn nested(&mut self, loosest: Level) -> Result<(), Fault> {
        if self.depth == MAX_NESTING {
            return Err(self.fault(format!(
                "the formula nests more than {MAX_NESTING} deep, which is the limit; split it into definitions"
            )));
        }
        self.depth += 1;
        self.expression(loosest)?;
        self.depth -= 1;
        Ok(())
    }

    fn operand(&mut self, loosest: Level) -> Result<(), Fault> {
        let (token, offset) = self.tokens[self.next];
        if !starts_operand(token) {
            return Err(self.fault(format!("expected a number, a name or `(`, found {token}")));
        }
        self.next += 1;
        let term = match token {
            Token::Number(value) => Term::Number(value),
            Token::Word("not") if loosest <= Level::Not && self.is_negated() => {
                let before_sign = matches!(self.peek(), Token::Symbol("-" | "+"));
                self.nested(Level::Not)?;
                Term::Not { before_sign }
            }
            Token::Word("pi") => Term::Number(PI),
            Token::Word(name) if self.accept("(") => self.call(name, offset)?,
            Token::Word(name) => Term::Name(name.into(), self.shift()?),
            Token::Symbol("-") => self.nested(Level::Sign).map(|()| Term::Negate)?,
            Token::Symbol("+") => return self.nested(Level::Sign),
            _ => return self.nested(Level::Or).and_then(|()| self.close(offset)),
        };
        self.emit(term, offset);
        Ok(())
    }

    /// Whether what follows a `not` is its operand. Otherwise that `not` is a user's name.
    fn is_negated(&self) -> bool {
        match self.peek() {
            Token::Word("and" | "or") => !starts_operand(self.tokens[self.next + 1].0),
            token => starts_operand(token),
        }
    }

    fn close(&mut self, opened: usize) -> Result<(), Fault> {
        if self.accept(")") {
            Ok(())
        } else if self.peek() == Token::End {
            Err((opened, "this `(` is never closed".into()))
        } else {
            Err(self.missing_operator("an operator or `)`"))
        }
    }

    fn call(&mut self, name: &str, offset: usize) -> Result<Term, Fault> {
        let opened = self.tokens[self.next - 1].1;
        let (name, function) = function(name).map_err(|message| (offset, message))?;
        let mut count = 0;
        while (count == 0 && self.peek() != Token::Symbol(")")) || self.accept(",") {
            self.nested(Level::Or)?;
            count += 1;
        }
        self.close(opened)?;
        let parameters = function.parameters();
        if count != parameters.len() {
            let plural = if count == 1 { "" } else { "s" };
            let usage = parameters.join(", ");
            return Err((offset, format!("`{name}` is given {count} argument{plural}, but it is {name}({usage})")));
        }
        Ok(Term::Call(name, function))
    }

    fn shift(&mut self) -> Result<Vec<i32>, Fault> {
        let mut shift = Vec::new();
        while self.accept(if shift.is_empty() { "[" } else { "," }) {
            let sign = if self.accept("-") { -1 } else { 1 };
            self.accept("+");
            let cells = if let Token::Number(number) = self.peek() { term::whole(number) } else { None };
            let rule = "a shift is a whole number of cells from the current one, as in u[-1]";
            shift.push(sign * cells.ok_or_else(|| self.fault(format!("{rule}; found {}", self.peek())))?);
            self.next += 1;
            if self.accept("]") {
                return Ok(shift);
            }
        }
        if shift.is_empty() {
            Ok(shift)
        } else {
            Err(self.fault(format!("expected `,` or `]`, found {}", self.peek())))
        }
    }
}

fn starts_operand(token: Token) -> bool {
    matches!(token, Token::Number(_) | Token::Word(_) | Token::Symbol("(" | "-" | "+"))
}

fn function(name: &str) -> Result<(&'static str, Function), String> {
    let derivatives = DERIVATIVES.map(|name| (name, Function::Derivative));
    FUNCTIONS.into_iter().chain(derivatives).find(|&(known, _)| known == name).ok_or_else(|| {
        let hint = match MISSING_FUNCTIONS.iter().find(|&&(missing, _)| missing == name) {
            Some((_, spelling)) => format!("write {spelling}"),
            None => suggest(name, FUNCTIONS.map(|(known, _)| known)),
        };
        format!("unknown function `{name}`; {hint}")
    })
}
