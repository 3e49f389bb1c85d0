//! WGSL: an entry point for each routine, with bindings of its own.
//!
//! A driver may take every number to be finite, and may regroup sums. So NaN is found by its bits, and each sum and
//! [fence](Op::Fence) goes through a zero that the driver cannot know of.

use patchflux_dsl::{Op, Type, Value};
use patchflux_sdfg::Error;
use patchflux_sdfg::device::{GROUP_THREADS, Module};
use patchflux_sdfg::loops::{Base, Dialect, operator};

const PRELUDE: &str = "\
alias idx = i32;
override group_width: u32 = 1;
override group_height: u32 = 1;
fn modulo(a: idx, n: idx) -> idx { return (a % n + n) % n; }
fn quotient(a: idx, n: idx) -> idx { return (a - modulo(a, n)) / n; }
";

/// A module's text. The group's size is left to the pipeline.
pub fn print(module: &Module) -> Result<String, Error> {
    if module.has_long_indices {
        return Err(Error::Unavailable("WGSL reaches 2³¹ elements of an array; use fewer cells".into()));
    }
    let uses = |ty| module.routines.iter().any(|routine| routine.uses(ty));
    let mut text = format!("{}{PRELUDE}", if uses(Type::F64) { "enable wgpu_f64;\n" } else { "" });
    for (real, bits) in [(Type::F32, Type::I32), (Type::F64, Type::I64)].into_iter().filter(|(real, _)| uses(*real)) {
        let [infinity, magnitude] = [f64::INFINITY, -0.0].map(|number| Value { ty: bits, ..Value::new(real, number) });
        let [infinity, magnitude] =
            [infinity, Value { bits: magnitude.bits - 1, ..magnitude }].map(|v| Wgsl(0).literal(v));
        text += &format!(
            "fn {real}_is_nan(a: {real}) -> bool {{ return (bitcast<{bits}>(a) & {magnitude}) > {infinity}; }}\n"
        );
    }
    for (number, routine) in module.routines.iter().enumerate() {
        let dialect = Wgsl(number);
        text += "\n";
        for (place, binding) in routine.bindings.iter().enumerate() {
            let (access, name) =
                (if binding.is_written { "read_write" } else { "read" }, dialect.base(Base::Capture(place)));
            text += &format!("@group(0) @binding({place}) var<storage, {access}> {name}: array<{}>;\n", binding.ty);
        }
        for (place, ty) in routine.group_arrays.iter().enumerate() {
            text += &format!("var<workgroup> {}: array<{ty}, {GROUP_THREADS}>;\n", dialect.base(Base::Group(place)));
        }
        text += &format!(
            "@compute @workgroup_size(group_width, group_height)\n\
             fn {}(@builtin(workgroup_id) place: vec3<u32>, @builtin(local_invocation_id) lane: vec3<u32>) {{\n  \
             let call = 0i; let group = idx(place.x); let lane_x = idx(lane.x); let lane_y = idx(lane.y);\n  \
             let width = idx(group_width); let height = idx(group_height); let zero = {}[0] >> 31u;\n{}}}\n",
            module.entry(number),
            dialect.base(Base::Capture(0)),
            // WGSL keeps that word for itself.
            routine.print(&dialect).replace("patch", "patch_number"),
        );
    }
    Ok(text)
}

/// The dialect, in the routine with this number.
struct Wgsl(usize);

impl Dialect for Wgsl {
    const INDEX: &'static str = "idx";
    const UNROLL: Option<&'static str> = None;

    fn variable_type(&self, ty: Type) -> String {
        ty.to_string()
    }

    fn declare(&self, ty: &str, name: &str, value: &str) -> String {
        format!("var {name}: {ty} = {value}")
    }

    fn base(&self, base: Base) -> String {
        format!("routine{}_{base}", self.0)
    }

    fn barrier(&self) -> &str {
        "workgroupBarrier()"
    }

    fn literal(&self, value: Value) -> String {
        let is_plain = value.to_f64().is_normal() && value.to_f64().abs() > 1e-37;
        match value.ty {
            Type::Bool => value.to_string(),
            Type::I32 => format!("i32({value})"),
            Type::I64 if value.bits == 1 << 63 => format!("(-{}li - 1li)", i64::MAX),
            Type::I64 => format!("{value}li"),
            Type::F32 if is_plain => format!("{value}f"),
            Type::F64 if is_plain => format!("{value}lf"),
            Type::F32 => format!("bitcast<f32>({} ^ zero)", self.literal(Value { ty: Type::I32, ..value })),
            Type::F64 => format!("bitcast<f64>({} ^ i64(zero))", self.literal(Value { ty: Type::I64, ..value })),
        }
    }

    fn operation(&self, op: Op, types: &[Type], arguments: &[String]) -> Option<String> {
        let ty = types[0];
        let bits = if ty.bytes() == 4 { Type::I32 } else { Type::I64 };
        let fenced = |value: &String| format!("bitcast<{ty}>(bitcast<{bits}>({value}) ^ {bits}(zero))");
        Some(match (op, arguments) {
            (Op::Add | Op::Sub, [a, b]) if ty.is_real() => {
                fenced(&format!("{a} {} {}", operator(op)?, if a == b { fenced(b) } else { b.clone() }))
            }
            (Op::Div | Op::Le | Op::Eq | Op::Ne, [a, b]) if a == b && ty.is_real() => {
                let sign = operator(if op == Op::Ne { Op::Eq } else { op })?;
                format!("{}({a} {sign} {})", if op == Op::Ne { "!" } else { "" }, fenced(b))
            }
            (Op::Not, [a]) if ty == Type::Bool => format!("i32({a}) == zero"),
            (Op::Xor, [a, b]) if ty == Type::Bool => format!("{a} != {b}"),
            (Op::ShiftLeft(count), [a]) => format!("{a} << {count}u"),
            (Op::ShiftRight(count), [a]) => format!("{a} >> {count}u"),
            (Op::Fms, [a, b, c]) => format!("fma({a}, {b}, -{c})"),
            (Op::Fnma, [a, b, c]) => format!("fma(-{a}, {b}, {c})"),
            (Op::Min, [a, b]) => format!("select({b}, {a}, ({a} < {b}) | {ty}_is_nan({a}))"),
            (Op::Max, [a, b]) => format!("select({b}, {a}, ({a} > {b}) | {ty}_is_nan({a}))"),
            (Op::PickLess, [a, b]) => format!("select({b}, {a}, ({} < {b}))", fenced(a)),
            (Op::PickGreater, [a, b]) => format!("select({b}, {a}, ({} > {b}))", fenced(a)),
            (Op::Select, [mask, yes, no]) => format!("select({no}, {yes}, {mask})"),
            (Op::Cast(to), [a]) if ty.is_real() && to.is_integer() => {
                let limit = self.literal(Value::new(ty, 2f64.powi(8 * to.bytes() as i32 - 1)));
                format!("select({}, {to}({a}), (abs({a}) < {limit}))", self.literal(Value::new(to, f64::NEG_INFINITY)))
            }
            (Op::Cast(to), [a]) => format!("{to}({a})"),
            (Op::Bitcast(to), [a]) => format!("bitcast<{to}>({a})"),
            (Op::Fence, [a]) => fenced(a),
            // `!=` is false for NaN under some drivers.
            (Op::Ne, [a, b]) if ty.is_real() => format!("!({a} == {b})"),
            (Op::Lt, [a, b]) => format!("({a} {} {b})", operator(op)?),
            _ => return None,
        })
    }
}
