//! LLVM IR that calls the lowered functions from an argument record, as the driver gives it to the C++ ones.

use std::fmt::Write;

use patchflux_dsl::Type;
use patchflux_sdfg::graph::{Passing, Sdfg};
use patchflux_sdfg::loops::Function;

use super::function;
use super::writer::scalar;
use crate::source;

/// An entry point for each function of a module's only kernel.
pub(crate) fn adapters(graph: &Sdfg, functions: &[Function]) -> String {
    let mut text = String::new();
    for (number, function) in functions.iter().enumerate() {
        write_adapter(&mut text, graph, number, function).expect("a string takes any text");
    }
    text
}

fn llvm_type(ty: Type) -> String {
    match ty {
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        _ => scalar(ty),
    }
}

/// A flat memref's two pointers, offset, size and stride. No function asks for the size.
fn descriptor(pointer: &str) -> String {
    format!("ptr {pointer}, ptr {pointer}, i64 0, i64 0, i64 1")
}

fn write_adapter(text: &mut String, graph: &Sdfg, number: usize, function: &Function) -> std::fmt::Result {
    writeln!(text, "\ndefine void @{}(ptr %arguments, ptr %box, ptr %scratch) {{", source::symbol(0, number))?;
    let (mut arguments, mut results) = (Vec::new(), Vec::new());
    for (place, capture) in function.captures.iter().enumerate() {
        let is_array = capture.passing == Passing::Pointer;
        let ty = if is_array { "ptr".into() } else { llvm_type(graph.globals[capture.global].ty) };
        writeln!(text, "  %word{place} = getelementptr i64, ptr %arguments, i64 {place}")?;
        writeln!(text, "  %capture{place} = load {ty}, ptr %word{place}")?;
        arguments.push(if is_array {
            descriptor(&format!("%capture{place}"))
        } else {
            format!("{ty} %capture{place}")
        });
        results.extend((!is_array && capture.passing != Passing::Value).then_some((place, ty)));
    }
    arguments.extend(function.tiling.iter().flat_map(|_| ["%box", "%scratch"].map(descriptor)));

    let call = format!("@{}({}) noinline", function::symbol(graph, 0, number), arguments.join(", "));
    let all = format!("{{ {} }}", results.iter().map(|(_, ty)| ty.as_str()).collect::<Vec<_>>().join(", "));
    match &results[..] {
        [] => writeln!(text, "  call void {call}")?,
        [(place, ty)] => writeln!(text, "  %result{place} = call {ty} {call}")?,
        _ => {
            writeln!(text, "  %results = call {all} {call}")?;
            for (member, (place, _)) in results.iter().enumerate() {
                writeln!(text, "  %result{place} = extractvalue {all} %results, {member}")?;
            }
        }
    }
    for (place, ty) in &results {
        if ty == "i1" {
            writeln!(text, "  %byte{place} = zext i1 %result{place} to i8\n  store i8 %byte{place}, ptr %word{place}")?;
        } else {
            writeln!(text, "  store {ty} %result{place}, ptr %word{place}")?;
        }
    }
    // Stores past the caches are not ordered with others.
    if function.tiling.is_some_and(|tiling| tiling.streams) {
        writeln!(text, "  fence seq_cst")?;
    }
    writeln!(text, "  ret void\n}}")
}
