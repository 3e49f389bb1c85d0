//! The one printer of loops and expressions, for every language of the C family.
//!
//! What has no operator is printed as a call, which the dialect's prelude defines: `ramp`, `load`, `broadcast`,
//! `window`, `store`, `store_first`, `stream`, `prefetch`, `quotient`, `modulo`, `least`,
//! and each [`Op`] under its own name.

use patchflux_dsl::{Op, Type, Value};

use super::{Address, Base, Expression, Function, STRIP, Statement, Test, Variable};

/// What differs from one language to the next.
pub trait Dialect {
    /// The type of loop indices.
    const INDEX: &'static str;
    /// What asks for a loop to be written out, before the count.
    const UNROLL: &'static str;

    /// The type of a variable.
    fn vector_type(&self, ty: Type) -> String;

    /// The type of an element in memory.
    fn element_type(&self, ty: Type) -> String;

    /// A literal in every lane, with every bit.
    fn literal(&self, value: Value) -> String;

    /// The call of a prelude function that must be told its result's type or a constant.
    fn call(&self, name: &str, given: Option<&str>, arguments: &[String]) -> String;

    /// An entry of the argument record.
    fn capture(&self, place: usize) -> String;

    /// An operation on arguments of `types`, where the usual spelling will not do.
    fn operation(&self, _op: Op, _types: &[Type], _arguments: &[String]) -> Option<String> {
        None
    }
}

/// A function's statements, which expect the record's columns and `scratch` to be in scope.
pub fn print(function: &Function, dialect: &impl Dialect) -> String {
    let mut printer = Printer { function, dialect, text: String::new(), depth: 1 };
    printer.body(&function.body);
    printer.text
}

struct Printer<'a, D> {
    function: &'a Function,
    dialect: &'a D,
    text: String,
    depth: usize,
}

fn name(variable: &Variable) -> String {
    format!("v{}", variable.0)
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
                let ty = self.function.types[variable.0];
                format!("{} {} = {}", dialect.vector_type(ty), name(variable), self.expression(ty, value))
            }
            Statement::Assign(variable, value) => {
                format!("{} = {}", name(variable), self.expression(self.function.types[variable.0], value))
            }
            Statement::Pointer(pointer, ty, base, offset) => {
                let base = if let Base::Capture(place) = base { format!("array{place}") } else { "scratch".into() };
                format!("{0}* p{pointer} = ({0}*){base} + ({offset})", dialect.element_type(*ty))
            }
            Statement::Advance(pointer, elements) => format!("p{pointer} += {elements}"),
            Statement::Stream(to, value) => dialect.call("stream", None, &[address(to), name(value)]),
            Statement::Store(to, value, None) => dialect.call("store", None, &[address(to), name(value)]),
            Statement::Store(to, value, Some(count)) => {
                dialect.call("store_first", None, &[address(to), name(value), count.to_string()])
            }
            Statement::Return(place, value) => format!("{} = {}[0]", dialect.capture(*place), name(value)),
            Statement::Prefetch(at, level) => dialect.call("prefetch", Some(&level.to_string()), &[address(at)]),
            Statement::Loop(symbol, first, step, limit, body) => {
                let opening = format!("for ({} {symbol} = {first}; {symbol} < {limit}; {symbol} += {step})", D::INDEX);
                return self.nested(&opening, body);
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
            Statement::Unroll(times) => return self.line(&format!("{} {times}", D::UNROLL)),
            Statement::Scope(body) => return self.nested("", body),
        };
        self.line(&(line + ";"));
    }

    fn expression(&self, ty: Type, value: &Expression) -> String {
        let dialect = self.dialect;
        let typed = |function, argument: String| dialect.call(function, Some(&dialect.vector_type(ty)), &[argument]);
        let window = |low, high, lane: &i64| dialect.call("window", Some(&lane.to_string()), &[name(low), name(high)]);
        match value {
            Expression::Constant(value) => dialect.literal(*value),
            Expression::Copy(variable) => name(variable),
            Expression::Apply(op, arguments) => self.operation(*op, ty, arguments),
            Expression::Ramp(first, step) => dialect.call("ramp", None, &[first.to_string(), step.to_string()]),
            Expression::Load(from) => typed("load", address(from)),
            Expression::Broadcast(from) => typed("broadcast", format!("*({})", address(from))),
            Expression::Captured(place) => {
                typed(if ty == Type::Bool { "truth" } else { "broadcast" }, dialect.capture(*place))
            }
            Expression::Window(low, high, lane) => window(low, high, lane),
            Expression::Rotate(vector, lanes) => window(vector, vector, lanes),
        }
    }

    fn operation(&self, op: Op, ty: Type, variables: &[Variable]) -> String {
        let arguments: Vec<String> = variables.iter().map(name).collect();
        let types: Vec<Type> = variables.iter().map(|variable| self.function.types[variable.0]).collect();
        if let Some(text) = self.dialect.operation(op, &types, &arguments) {
            return text;
        }
        let typed = |function| self.dialect.call(function, Some(&self.dialect.vector_type(ty)), &arguments);
        match (op, operator(op), &arguments[..]) {
            (_, Some(sign), [a]) => format!("{sign}{a}"),
            (_, Some(sign), [a, b]) => format!("{a} {sign} {b}"),
            (Op::ShiftLeft(count), _, [a]) => format!("{a} << {count}"),
            (Op::ShiftRight(count), _, [a]) => format!("{a} >> {count}"),
            (Op::Select, _, [mask, yes, no]) => format!("{mask} ? {yes} : {no}"),
            (Op::Cast(_), ..) => typed(if types[0].is_real() && ty.is_integer() { "truncate" } else { "convert" }),
            (Op::Bitcast(_), ..) => typed("reinterpret"),
            _ => self.dialect.call(&op.to_string(), None, &arguments),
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
