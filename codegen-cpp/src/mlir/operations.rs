//! Each [`Op`] on vectors, to the bit.

use patchflux_dsl::{Op, Type, Value};

use super::writer::Writer;

impl Writer {
    /// `op` on `arguments`, of which the last has type `ty`.
    pub fn apply(&mut self, op: Op, ty: Type, arguments: &[&str]) -> String {
        let (vector, listed) = (self.vector(ty), arguments.join(", "));
        let by_type = |real, integer| if ty.is_real() { real } else { integer };
        let name = match (op, arguments) {
            (Op::Fence, [a]) => return a.to_string(),
            (Op::Cast(to) | Op::Bitcast(to), [a]) if to == ty => return a.to_string(),
            (Op::Cast(to), [a]) => return self.cast(a, ty, to),
            (Op::Bitcast(to), [a]) => return self.convert("bitcast", a, ty, to),
            (Op::Neg, [a]) if !ty.is_real() => {
                let zero = self.splat(Value::new(ty, 0.0));
                return self.apply(Op::Sub, ty, &[&zero, a]);
            }
            (Op::Not, [a]) => {
                let ones = self.splat(Value::new(ty, -1.0));
                return self.apply(Op::Xor, ty, &[a, &ones]);
            }
            (Op::ShiftLeft(count) | Op::ShiftRight(count), [a]) => {
                let name = if op == Op::ShiftLeft(count) { "shli" } else { "shrsi" };
                let count = self.splat(Value::new(ty, count.into()));
                return self.value(&format!("arith.{name} {a}, {count} : {vector}"));
            }
            (Op::Fms, [a, b, c]) => {
                let negated = self.apply(Op::Neg, ty, &[c]);
                return self.apply(Op::Fma, ty, &[a, b, &negated]);
            }
            (Op::Fnma, [a, b, c]) => {
                let negated = self.apply(Op::Neg, ty, &[a]);
                return self.apply(Op::Fma, ty, &[&negated, b, c]);
            }
            (Op::PickLess | Op::PickGreater, [a, b]) => {
                let holds = self.apply(Op::Lt, ty, &if op == Op::PickLess { [a, b] } else { [b, a] }.map(|v| *v));
                return self.apply(Op::Select, ty, &[&holds, a, b]);
            }
            // `arith.minimumf` would order the two zeros, which these do not.
            (Op::Min | Op::Max, [a, _]) => {
                let picked = self.apply(if op == Op::Min { Op::PickLess } else { Op::PickGreater }, ty, arguments);
                let is_nan = self.apply(Op::Ne, ty, &[a, a]);
                return self.apply(Op::Select, ty, &[&is_nan, a, &picked]);
            }
            (Op::Select, _) => {
                return self.value(&format!("arith.select {listed} : {}, {vector}", self.vector(Type::Bool)));
            }
            (Op::Neg, _) => "arith.negf",
            (Op::Abs, _) => "math.absf",
            (Op::Sqrt, _) => "math.sqrt",
            (Op::Floor, _) => "math.floor",
            (Op::Fma, _) => "math.fma",
            (Op::Add, _) => by_type("arith.addf", "arith.addi"),
            (Op::Sub, _) => by_type("arith.subf", "arith.subi"),
            (Op::Mul, _) => by_type("arith.mulf", "arith.muli"),
            (Op::Div, _) => by_type("arith.divf", "arith.divsi"),
            (Op::Lt, _) => by_type("arith.cmpf olt,", "arith.cmpi slt,"),
            (Op::Le, _) => by_type("arith.cmpf ole,", "arith.cmpi sle,"),
            (Op::Eq, _) => by_type("arith.cmpf oeq,", "arith.cmpi eq,"),
            (Op::Ne, _) => by_type("arith.cmpf une,", "arith.cmpi ne,"),
            (Op::And, _) => "arith.andi",
            (Op::Or, _) => "arith.ori",
            (Op::Xor, _) => "arith.xori",
            _ => unreachable!("`{op}` does not take {} arguments", arguments.len()),
        };
        self.value(&format!("{name} {listed} : {vector}"))
    }

    /// One of `arith`'s casts.
    pub fn convert(&mut self, name: &str, value: &str, from: Type, to: Type) -> String {
        self.value(&format!("arith.{name} {value} : {} to {}", self.vector(from), self.vector(to)))
    }

    fn cast(&mut self, value: &str, from: Type, to: Type) -> String {
        let name = match (from.is_real(), to.is_real(), to.bytes() > from.bytes()) {
            (true, true, true) => "extf",
            (true, true, false) => "truncf",
            (false, false, true) => "extsi",
            (false, false, false) => "trunci",
            (false, true, _) => "sitofp",
            // NaN, and what does not fit, would be poison.
            (true, false, _) => {
                let limit = 2f64.powi(8 * to.bytes() as i32 - 1);
                let [limit, lowest] = [limit, -limit].map(|number| self.splat(Value::new(from, number)));
                let size = self.apply(Op::Abs, from, &[value]);
                let fits = self.apply(Op::Lt, from, &[&size, &limit]);
                let safe = self.apply(Op::Select, from, &[&fits, value, &lowest]);
                return self.convert("fptosi", &safe, from, to);
            }
        };
        self.convert(name, value, from, to)
    }
}
