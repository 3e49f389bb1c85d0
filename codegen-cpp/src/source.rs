//! C++ with explicit vectors: the dialect, and the file around a graph's functions.
//!
//! No variable's name and no parameter's value reaches the text, and of a graph's name only letters and digits do.

use std::fmt::Write;

use patchflux_dsl::{Op, Precision, Type, Value};
use patchflux_sdfg::graph::{Column, Passing, Sdfg};
use patchflux_sdfg::loops::{self, Dialect, Function};

/// The exported name of a graph's function. The prefix keeps it from binding to one of the C library's.
pub(crate) fn symbol(kernel: usize, function: usize) -> String {
    format!("patchflux_kernel{kernel}_closure{function}")
}

/// What every file starts with.
pub(crate) fn prelude(precision: Precision, vector_bytes: usize) -> String {
    let lanes = vector_bytes / precision.real().bytes();
    let list = |item: &dyn Fn(usize) -> String| (0..lanes).map(item).collect::<Vec<_>>().join(", ");
    let mut text = String::new();
    let definitions = [
        ("LANES", lanes.to_string()),
        ("VECTOR_BYTES", vector_bytes.to_string()),
        ("REAL", precision.to_string()),
        ("MASK", precision.bits().to_string()),
        ("X86_SUFFIX", if precision == Precision::F32 { "ps" } else { "pd" }.into()),
        ("IN_EVERY_LANE(a)", list(&|_| "a".into())),
        ("LANES_FROM(a, step)", list(&|lane| format!("a + step * {lane}"))),
    ];
    text.extend(definitions.map(|(name, value)| format!("#define {name} {value}\n")));
    text += include_str!("prelude.hpp");
    let columns: Vec<String> = Column::all().map(|column| column.to_string()).collect();
    text + &format!("\nstruct Record {{ i32 {}; }};\n", columns.join(", "))
}

/// The functions of the file's kernel with this number.
pub(crate) fn kernel(graph: &Sdfg, number: usize, functions: &[Function]) -> String {
    let wide = if has_wide_reals(graph, functions) { include_str!("wide.hpp") } else { "" };
    let mut text = format!("{wide}\nnamespace kernel{number}_{} {{\n", graph.label());
    let dialect = Cpp { precision: graph.precision, has_halves: !wide.is_empty() };
    for (place, function) in functions.iter().enumerate() {
        let head = format!("extern \"C\" void {}", symbol(number, place));
        write_function(&mut text, graph, &dialect, &head, place, function).expect("a string takes any text");
    }
    text + "}\n"
}

/// The same functions as `closure0`, `closure1` and so on, which no other file sees.
pub(crate) fn private_functions(graph: &Sdfg, functions: &[Function]) -> String {
    let (mut text, dialect) = (String::new(), Cpp { precision: graph.precision, has_halves: false });
    for (place, function) in functions.iter().enumerate() {
        let head = format!("static inline void closure{place}");
        write_function(&mut text, graph, &dialect, &head, place, function).expect("a string takes any text");
    }
    text
}

fn has_wide_reals(graph: &Sdfg, functions: &[Function]) -> bool {
    graph.precision == Precision::F32 && functions.iter().any(|function| function.types.contains(&Type::F64))
}

fn write_function(
    text: &mut String,
    graph: &Sdfg,
    dialect: &Cpp,
    head: &str,
    number: usize,
    function: &Function,
) -> std::fmt::Result {
    writeln!(text, "\nstruct Arguments{number} {{")?;
    for (place, capture) in function.captures.iter().enumerate() {
        let ty = match graph.globals[capture.global].ty {
            Type::Bool => "bool".into(),
            ty => ty.to_string(),
        };
        let pointer = if capture.passing == Passing::Pointer { "*" } else { "" };
        writeln!(text, "  alignas(8) {ty}{pointer} capture{place};")?;
    }
    writeln!(text, "}};\n")?;
    writeln!(text, "{head}(Arguments{number}* arguments, const Record* record, char* scratch) {{")?;
    // Copied to locals, because any store might otherwise be taken to change them.
    for (place, _) in function.captures.iter().enumerate().filter(|(_, capture)| capture.passing == Passing::Pointer) {
        writeln!(text, "  auto* const array{place} = arguments->capture{place};")?;
    }
    let body = loops::print(&function.types, &function.body, dialect);
    for column in Column::all().filter(|column| body.contains(&column.to_string())) {
        match (column, function.row) {
            (Column::Lower(0), Some(_)) => writeln!(text, "  const i64 {column} = 0;"),
            (Column::Upper(0), Some(cells)) => writeln!(text, "  const i64 {column} = {cells};"),
            _ => writeln!(text, "  const i64 {column} = record->{column};"),
        }?;
    }
    writeln!(text, "{body}{}}}", if body.contains("stream(") { "  fence();\n" } else { "" })
}

struct Cpp {
    precision: Precision,
    /// Whether the file has `wide.hpp`.
    has_halves: bool,
}

impl Dialect for Cpp {
    const INDEX: &'static str = "i64";
    const UNROLL: Option<&'static str> = Some("#pragma GCC unroll");

    fn variable_type(&self, ty: Type) -> String {
        self.element_type(ty) + "v"
    }

    fn element_type(&self, ty: Type) -> String {
        if ty == Type::Bool { "mask".into() } else { ty.to_string() }
    }

    fn literal(&self, value: Value) -> String {
        let (vector, bits) = (self.variable_type(value.ty), if value.ty.bytes() == 4 { Type::I32 } else { Type::I64 });
        match value.ty {
            Type::Bool => format!("truth<{vector}>({value})"),
            // The shortest decimal text that reads back to the same bits.
            Type::F32 if value.to_f64().is_finite() => format!("broadcast<{vector}>({value}f)"),
            Type::F64 if value.to_f64().is_finite() => format!("broadcast<{vector}>({value})"),
            _ => format!("({vector})broadcast<{bits}v>(({bits}){:#x}ull)", value.bits),
        }
    }

    /// A mask's lanes must be as wide as those of what is compared or selected.
    fn operation(&self, op: Op, types: &[Type], arguments: &[String]) -> Option<String> {
        let bytes =
            types.last().filter(|&&ty| ty != Type::Bool && ty.bytes() != self.precision.real().bytes())?.bytes();
        match (op, arguments) {
            (Op::Lt | Op::Le | Op::Eq | Op::Ne | Op::Select, _) if self.has_halves => {
                Some(format!("wide_{op}({})", arguments.join(", ")))
            }
            (Op::Lt | Op::Le | Op::Eq | Op::Ne, [a, b]) => {
                Some(format!("convert<maskv>({a} {} {b})", loops::operator(op)?))
            }
            (Op::Select, [mask, yes, no]) => Some(format!("convert<i{}v>({mask}) ? {yes} : {no}", 8 * bytes)),
            _ => None,
        }
    }
}
