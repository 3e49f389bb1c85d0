//! The dialect of C in which devices' threads work on scalars. OpenCL, SYCL and OpenMP differ only in a prelude.
//!
//! That defines the types `i32` to `f64`, `u32`, `u64` and `idx`, each also as a conversion; `as_i32` to `as_f64`;
//! and `fabs`, `sqrt`, `floor` and `fma`.

use patchflux_dsl::{Op, Type, Value};

use super::{Dialect, Expression, Statement, Variable, operator, print};
use crate::graph::{Block, Local, Node, Scope, Sdfg};

/// Scalar C.
pub struct ScalarC {
    /// See [`Dialect::barrier`].
    pub barrier: &'static str,
    /// See [`Dialect::threads`].
    pub threads: fn(Option<Variable>) -> String,
}

impl ScalarC {
    /// A verified block's values, with node `n` in the variable `vn`. Its reads and writes are left to the caller.
    pub fn block(graph: &Sdfg, locals: &[Local], block: &Block) -> String {
        let types = block.types(Scope { globals: &graph.globals, locals }).expect("the graph is verified");
        let statement = |(place, node): (usize, &Node)| {
            let value = match node {
                Node::Constant(value) => Expression::Constant(*value),
                Node::Index(index) => Expression::Integer(index.clone()),
                Node::Tasklet(op, arguments) => {
                    Expression::Apply(*op, arguments.iter().map(|a| Variable(a.0)).collect())
                }
                Node::Read(_) | Node::Write(..) => return None,
            };
            Some(Statement::Let(Variable(place), value))
        };
        let body: Vec<Statement> = block.nodes.iter().enumerate().filter_map(statement).collect();
        print(&types, &body, &Self { barrier: "", threads: |_| String::new() })
    }

    /// The integer functions that subscripts use, each after `qualifier`.
    pub fn index_functions(qualifier: &str) -> String {
        format!(
            "{qualifier} idx modulo(idx a, idx n) {{ return (a % n + n) % n; }}\n\
             {qualifier} idx quotient(idx a, idx n) {{ return (a - modulo(a, n)) / n; }}\n"
        )
    }
}

impl Dialect for ScalarC {
    const INDEX: &'static str = "idx";
    const UNROLL: Option<&'static str> = Some("#pragma unroll");

    fn variable_type(&self, ty: Type) -> String {
        ty.to_string()
    }

    fn barrier(&self) -> &str {
        self.barrier
    }

    fn threads(&self, joined: Option<Variable>) -> String {
        (self.threads)(joined)
    }

    fn literal(&self, value: Value) -> String {
        let bits =
            if value.ty.bytes() == 4 { format!("i32({:#x}u)", value.bits) } else { format!("i64({:#x}u)", value.bits) };
        match value.ty {
            Type::Bool => value.to_string(),
            Type::I32 | Type::I64 if value.to_f64().abs() < 1e9 => value.to_string(),
            Type::I32 | Type::I64 => bits,
            Type::F32 if value.to_f64().is_finite() => format!("{value}f"),
            Type::F64 if value.to_f64().is_finite() => value.to_string(),
            real => format!("as_{real}({bits})"),
        }
    }

    fn operation(&self, op: Op, types: &[Type], arguments: &[String]) -> Option<String> {
        let ty = types[0];
        // Only unsigned integers wrap.
        let unsigned = |value: &String| format!("u{}({value})", 8 * ty.bytes());
        Some(match (op, arguments) {
            (Op::Neg, [a]) if ty.is_integer() => format!("{ty}(-{})", unsigned(a)),
            (Op::Add | Op::Sub | Op::Mul, [a, b]) if ty.is_integer() => {
                format!("{ty}({} {} {})", unsigned(a), operator(op)?, unsigned(b))
            }
            (Op::ShiftLeft(count), [a]) => format!("{ty}({} << {count})", unsigned(a)),
            (Op::Not, [a]) if ty == Type::Bool => format!("!{a}"),
            (Op::Abs, [a]) => format!("fabs({a})"),
            (Op::Fms, [a, b, c]) => format!("fma({a}, {b}, -{c})"),
            (Op::Fnma, [a, b, c]) => format!("fma(-{a}, {b}, {c})"),
            (Op::Min, [a, b]) => format!("(({a} < {b}) | ({a} != {a})) ? {a} : {b}"),
            (Op::Max, [a, b]) => format!("(({a} > {b}) | ({a} != {a})) ? {a} : {b}"),
            (Op::PickLess, [a, b]) => format!("{a} < {b} ? {a} : {b}"),
            (Op::PickGreater, [a, b]) => format!("{a} > {b} ? {a} : {b}"),
            (Op::Cast(to), [a]) if ty.is_real() && to.is_integer() => {
                let limit = self.literal(Value::new(ty, 2f64.powi(8 * to.bytes() as i32 - 1)));
                format!("fabs({a}) < {limit} ? {to}({a}) : {}", self.literal(Value::new(to, f64::NEG_INFINITY)))
            }
            (Op::Cast(to), [a]) => format!("{to}({a})"),
            (Op::Bitcast(to), [a]) => format!("as_{to}({a})"),
            _ => return None,
        })
    }
}
