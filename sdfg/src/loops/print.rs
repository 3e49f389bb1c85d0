//! The one printer of loops and expressions, for every language of the C family.
//!
//! What has no operator is printed as a call, which the dialect's prelude defines: `ramp`, `load`, `broadcast`,
//! `window`, `store`, `store_first`, `stream`, `prefetch`, `quotient`, `modulo`, `least`,
//! and each [`Op`] under its own name.

use std::fmt;

use patchflux_dsl::{Op, Type, Value};

use super::{Address, Base, Definition, Expression, STRIP, Statement, Test, Variable};
use crate::graph::Index;

/// What differs from one language to the next.
pub trait Dialect {
    /// The type of loop indices.
    const INDEX: &'static str;
    /// What asks for a loop to be written out, before the count.
    const UNROLL: Option<&'static str>;

    /// The type of a variable.
    fn variable_type(&self, ty: Type) -> String;

    /// A literal in every lane, with every bit.
    fn literal(&self, value: Value) -> String;

    /// The type of an element in memory.
    fn element_type(&self, ty: Type) -> String {
        ty.to_string()
    }

    /// The declaration of a variable.
    fn declare(&self, ty: &str, name: &str, value: &str) -> String {
        format!("{ty} {name} = {value}")
    }

    /// The name of some memory.
    fn base(&self, base: Base) -> String {
        base.to_string()
    }

    /// What comes before the body that each of a group's threads runs, in which they set bits of `joined`.
    fn threads(&self, _joined: Option<Variable>) -> String {
        String::new()
    }

    /// The statement at which a group's threads wait for each other.
    fn barrier(&self) -> &str {
        unreachable!("only a device's groups have barriers")
    }

    /// An operation on arguments of `types`, where the usual spelling will not do.
    fn operation(&self, _op: Op, _types: &[Type], _arguments: &[String]) -> Option<String> {
        None
    }
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Capture(place) => write!(f, "array{place}"),
            Self::Scratch => f.write_str("scratch"),
            Self::Group(place) => write!(f, "shared{place}"),
        }
    }
}

/// Statements whose variables have `types`. They expect their memory, and what indices they do not define, in scope.
pub fn print(types: &[Type], body: &[Statement], dialect: &impl Dialect) -> String {
    let mut printer = Printer { types, dialect, text: String::new(), depth: 1 };
    printer.body(body);
    printer.text
}

struct Printer<'a, D> {
    types: &'a [Type],
    dialect: &'a D,
    text: String,
    depth: usize,
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

fn name(variable: &Variable) -> String {
    variable.to_string()
}

/// The call of a prelude function, which may have to be told its result's type or a constant.
fn call(name: &str, given: Option<&str>, arguments: &[String]) -> String {
    format!("{name}{}({})", given.map_or(String::new(), |given| format!("<{given}>")), arguments.join(", "))
}

fn address(Address { pointer, offset }: &Address) -> String {
    format!("p{pointer} + ({offset})")
}

impl<D: Dialect> Printer<'_, D> {
    fn line(&mut self, line: &str) {
        self.text.extend(std::iter::repeat_n("  ", self.depth).chain([line, "\n"]));
    }

    fn nested(&mut self, opening: &str, body: &[Statement]) {
        self.line(format!("{opening} {{").trim_start());
        self.depth += 1;
        self.body(body);
        self.depth -= 1;
        self.line("}");
    }

    fn body(&mut self, body: &[Statement]) {
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        let dialect = self.dialect;
        let line = match statement {
            Statement::Let(variable, value) => {
                let ty = self.types[variable.0];
                dialect.declare(&dialect.variable_type(ty), &name(variable), &self.expression(ty, value))
            }
            Statement::Assign(variable, value) => {
                format!("{} = {}", name(variable), self.expression(self.types[variable.0], value))
            }
            Statement::Pointer(pointer, ty, base, offset) => {
                format!("{0}* p{pointer} = ({0}*){base} + ({offset})", dialect.element_type(*ty))
            }
            Statement::Advance(pointer, elements) => format!("p{pointer} += {elements}"),
            Statement::Stream(to, value) => call("stream", None, &[address(to), name(value)]),
            Statement::Store(to, value, None) => call("store", None, &[address(to), name(value)]),
            Statement::Store(to, value, Some(count)) => {
                call("store_first", None, &[address(to), name(value), count.to_string()])
            }
            Statement::Scatter(to, stride, value, count) => {
                call("scatter", Some(&stride.to_string()), &[address(to), name(value), count.to_string()])
            }
            Statement::Return(place, value) => format!("arguments->capture{place} = {}[0]", name(value)),
            Statement::Prefetch(at, level) => call("prefetch", Some(&level.to_string()), &[address(at)]),
            Statement::Loop(symbol, first, step, limit, body) => {
                let start = dialect.declare(D::INDEX, &symbol.to_string(), &first.to_string());
                return self.nested(&format!("for ({start}; {symbol} < {limit}; {symbol} += {step})"), body);
            }
            Statement::Strips(first, step, limit, body) => {
                let ([start, end], index) = (STRIP, D::INDEX);
                let opening = format!(
                    "for ({index} {start} = {first}, {end}; {end} = least({start} + {step}, {limit}), {start} < {limit}; \
                     {start} += {step})"
                );
                return self.nested(&opening, body);
            }
            Statement::If(test, then, otherwise) => {
                let conditions: Vec<String> = match test {
                    Test::NotNegative(indices) => indices.iter().map(|index| format!("{index} >= 0")).collect(),
                    Test::Mask(mask) => vec![format!("{}[0]", name(mask))],
                    Test::Holds(mask) => vec![name(mask)],
                };
                self.nested(
                    &if conditions.is_empty() { String::new() } else { format!("if ({})", conditions.join(" && ")) },
                    then,
                );
                if !otherwise.is_empty() {
                    self.nested("else", otherwise);
                }
                return;
            }
            Statement::Unroll(times) => return D::UNROLL.map_or((), |unroll| self.line(&format!("{unroll} {times}"))),
            Statement::Define(atom, definition) => {
                let value = match definition {
                    Definition::Index(index) => index.to_string(),
                    Definition::Product(a, b) => format!("({a}) * ({b})"),
                    Definition::Quotient(a, b) => format!("({a}) / ({b})"),
                    Definition::Element(base, index) => format!("{}({}[{index}])", D::INDEX, dialect.base(*base)),
                };
                dialect.declare(D::INDEX, &Index::from(atom.clone()).to_string(), &value)
            }
            Statement::Put(base, index, value) => format!("{}[{index}] = {}", dialect.base(*base), name(value)),
            Statement::Threads(body, joined) => return self.nested(&dialect.threads(*joined), body),
            Statement::Barrier => dialect.barrier().into(),
            Statement::Scope(body) => return self.nested("", body),
        };
        self.line(&(line + ";"));
    }

    fn expression(&self, ty: Type, value: &Expression) -> String {
        let dialect = self.dialect;
        let typed = |function, argument: String| call(function, Some(&dialect.variable_type(ty)), &[argument]);
        let shuffle = |way, low, high, lane: &i64| call(way, Some(&lane.to_string()), &[name(low), name(high)]);
        match value {
            Expression::Constant(value) => dialect.literal(*value),
            Expression::Copy(variable) => name(variable),
            Expression::Apply(op, arguments) => self.operation(*op, ty, arguments),
            Expression::Ramp(first, step) => call("ramp", None, &[first.to_string(), step.to_string()]),
            Expression::Load(from) => typed("load", address(from)),
            Expression::Gather(from, stride, count) => typed("gather", format!("{}, {stride}, {count}", address(from))),
            Expression::Broadcast(from) => typed("broadcast", format!("*({})", address(from))),
            Expression::Captured(place) => {
                typed(if ty == Type::Bool { "truth" } else { "broadcast" }, format!("arguments->capture{place}"))
            }
            Expression::Window(low, high, lane) => shuffle("window", low, high, lane),
            Expression::Alternate(low, high, lane) => shuffle("alternate", low, high, lane),
            Expression::Rotate(vector, lanes) => shuffle("window", vector, vector, lanes),
            Expression::Element(base, index) => format!("{}[{index}]", dialect.base(*base)),
            Expression::Integer(index) => format!("i32({index})"),
        }
    }

    fn operation(&self, op: Op, ty: Type, variables: &[Variable]) -> String {
        let arguments: Vec<String> = variables.iter().map(name).collect();
        let types: Vec<Type> = variables.iter().map(|variable| self.types[variable.0]).collect();
        if op == Op::Bitcast(types[0]) || op == Op::Cast(types[0]) {
            return arguments.concat();
        }
        if let Some(text) = self.dialect.operation(op, &types, &arguments) {
            return text;
        }
        let typed = |function| call(function, Some(&self.dialect.variable_type(ty)), &arguments);
        match (op, operator(op), &arguments[..]) {
            (_, Some(sign), [a]) => format!("{sign}{a}"),
            (_, Some(sign), [a, b]) => format!("{a} {sign} {b}"),
            (Op::ShiftLeft(count), _, [a]) => format!("{a} << {count}"),
            (Op::ShiftRight(count), _, [a]) => format!("{a} >> {count}"),
            (Op::Select, _, [mask, yes, no]) => format!("{mask} ? {yes} : {no}"),
            (Op::Fence, _, [a]) => a.clone(),
            (Op::Cast(_), ..) => typed(if types[0].is_real() && ty.is_integer() { "truncate" } else { "convert" }),
            (Op::Bitcast(_), ..) => typed("reinterpret"),
            _ => call(&op.to_string(), None, &arguments),
        }
    }
}

/// An operation's sign in C, if it has one.
pub fn operator(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Neg | Op::Sub => "-",
        Op::Add => "+",
        Op::Mul => "*",
        Op::Div => "/",
        Op::Lt => "<",
        Op::Le => "<=",
        Op::Eq => "==",
        Op::Ne => "!=",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        Op::Not => "~",
        _ => return None,
    })
}
