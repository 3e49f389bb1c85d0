//! The supported operations, and the check that a function has no others.

use super::term::{Tape, Term};
use super::{Datum, Results, Translator, arith, math};
use crate::Error;
use crate::mlir::text::{Attribute, Operation, ValueType};

type Handler<'a> = fn(&mut Translator<'a>, &'a Operation, Vec<Datum>) -> Results;

/// What translates an operation, unless it works on scalars alone or is not supported.
pub(super) fn handler<'a>(name: &str) -> Option<Handler<'a>> {
    Some(match name {
        "arith.constant" => Translator::constant,
        "cf.assert" => Translator::assert,
        "func.call" => Translator::call,
        "scf.for" => Translator::for_loop,
        "scf.if" => Translator::branch,
        "scf.while" => Translator::while_loop,
        "linalg.generic" | "linalg.map" => Translator::generic,
        "linalg.index" => Translator::loop_index,
        "linalg.softmax" => Translator::softmax,
        "tensor.empty" | "tensor.splat" | "tensor.generate" => Translator::generate,
        "bufferization.alloc_tensor" => Translator::generate,
        "bufferization.dealloc_tensor" => |_, _, _| Ok(Vec::new()),
        "tensor.from_elements" => Translator::gather_elements,
        "tensor.dim" | "tensor.rank" => Translator::measure,
        "tensor.cast" => |_, _, operands| Ok(operands),
        "tensor.collapse_shape" | "tensor.expand_shape" | "tensor.reshape" => Translator::reshape,
        "tensor.pack" | "linalg.pack" => Translator::pack,
        "tensor.unpack" | "linalg.unpack" => Translator::unpack,
        "tensor.extract" => Translator::extract,
        "tensor.insert" => Translator::insert,
        "tensor.extract_slice" => Translator::extract_slice,
        "tensor.insert_slice" => Translator::insert_slice,
        "tensor.pad" => Translator::pad,
        "tensor.concat" => Translator::concatenate,
        _ => return None,
    })
}

const TERMINATORS: [&str; 5] = ["func.return", "scf.yield", "scf.condition", "linalg.yield", "tensor.yield"];

/// The results of an operation of `arith` or `math` on scalars, if it is supported.
pub(super) fn on_scalars<'t>(operation: &Operation, operands: &[Term<'t>]) -> Option<Vec<Term<'t>>> {
    match operation.name.split_once('.').filter(|_| !operands.is_empty() && !operation.results.is_empty())? {
        ("arith", name) => arith::apply(name, operation, operands),
        ("math", name) => math::apply(name, operation, operands).map(|result| vec![result]),
        _ => None,
    }
}

/// The names of the functions that `function` calls.
pub(in crate::mlir) fn callees(function: &Operation) -> impl Iterator<Item = &str> {
    function.nested().into_iter().filter(|operation| operation.name == "func.call").map(|call| call.text("callee"))
}

/// Refuses the first operation or type that is not supported, in `entry` or in any of `functions` that it calls.
pub(in crate::mlir) fn check(functions: &[Operation], entry: &Operation) -> Result<(), Error> {
    // Each function, and whether it is called for each element of a tensor.
    let mut reached = vec![(entry, false)];
    for next in 0.. {
        let Some(&(function, is_in_body)) = reached.get(next) else { break };
        check_regions(function, is_in_body, &mut |call, is_in_body| {
            let name = call.text("callee");
            let callee = functions.iter().find(|function| function.text("sym_name") == name);
            let callee =
                callee.ok_or_else(|| call.refusal(format!("the function `{name}` has no body in this file")))?;
            if !reached.iter().any(|&known| std::ptr::eq(known.0, callee) && known.1 == is_in_body) {
                reached.push((callee, is_in_body));
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn check_regions(
    outer: &Operation,
    is_in_body: bool,
    on_call: &mut dyn FnMut(&Operation, bool) -> Result<(), Error>,
) -> Result<(), Error> {
    for block in &outer.regions {
        for operation in &block.operations {
            check_operation(operation, is_in_body)?;
            if operation.name == "func.call" {
                on_call(operation, is_in_body)?;
            }
            check_regions(operation, is_in_body || !operation.name.starts_with("scf."), on_call)?;
        }
        block.arguments.iter().try_for_each(|argument| check_type(outer, &argument.ty))?;
    }
    Ok(())
}

fn check_type(operation: &Operation, ty: &ValueType) -> Result<(), Error> {
    let ValueType::Other(name) = ty else { return Ok(()) };
    let supported = "f32, f64, i1 to i64, index, and ranked tensors of those";
    Err(operation.refusal(format!("the type `{name}` is not supported; the types are {supported}")))
}

fn check_operation(operation: &Operation, is_in_body: bool) -> Result<(), Error> {
    let (name, results) = (operation.name.as_str(), || operation.results.iter().map(|result| &result.ty));
    let unsupported = || Error::Invalid(format!("{}: the operation `{name}` is not supported", operation.source));
    let is_scalar = |ty: &ValueType| matches!(ty, ValueType::Scalar(_));
    let is_listed = handler(name).is_some() || TERMINATORS.contains(&name);
    if !is_listed && !name.starts_with("arith.") && !name.starts_with("math.") {
        return Err(unsupported());
    }
    operation.operand_types.iter().chain(results()).try_for_each(|ty| check_type(operation, ty))?;
    if is_in_body && (!results().all(is_scalar) || ["scf.while", "cf.assert"].contains(&name)) {
        return Err(operation.refusal("it is not supported in the body for a tensor's element"));
    }
    let needed = ["value", "indexing_maps"].into_iter().filter_map(|name| operation.attribute(name));
    for attribute in needed.flat_map(|attribute| attribute.items().iter().chain([attribute])) {
        if let Attribute::Other(reason) = attribute {
            return Err(operation.refusal(reason));
        }
    }
    if is_listed || name == "arith.select" && is_scalar(&operation.operand_types[0]) {
        return Ok(());
    }
    let tape = Tape::default();
    let zeros: Vec<Term> = operation.operand_types.iter().map(|ty| tape.literal(ty.element().value(0))).collect();
    on_scalars(operation, &zeros).filter(|_| results().all(is_scalar)).map(drop).ok_or_else(unsupported)
}
