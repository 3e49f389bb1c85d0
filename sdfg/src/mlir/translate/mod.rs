//! Walks through a function with the sizes of its inputs, and queues a loop nest wherever a tensor must be stored.
//!
//! Scalars outside tensors' bodies are worked out on the way, so every shape, offset and branch is known. The queue is
//! run when one of them depends on a tensor's elements, and at the end.

mod arith;
mod buffers;
mod control;
mod integers;
mod linalg;
mod math;
mod shapes;
mod slices;
mod support;
mod tensor;
mod term;

use patchflux_dsl::Value;
use rustc_hash::FxHashMap;

pub(super) use support::{callees, check};

use self::buffers::Buffers;
use self::tensor::Tensor;
use self::term::{Scalar, Tape, Term};
use super::array::count;
use super::formula::{Formula, axes, integer};
use super::launch::Runner;
use super::text::{Block, Definition, Operation, ValueType};
use super::{Array, Outcome};
use crate::Error;

/// The deepest nesting of regions and calls.
const MAX_DEPTH: usize = 200;
/// The most operations for one element, once the loops in its body are written out.
const MAX_BODY: usize = 20_000;
/// A formula with more nodes is stored, and not fused into its consumer.
const MOST_FUSED: usize = 400;
/// The queue is run once it has this many steps.
const MOST_QUEUED: usize = 4096;

/// Runs `function`, which is one of `functions`, on inputs of the types that it takes.
pub(super) fn run<'a>(
    functions: &'a [Operation],
    function: &'a Operation,
    inputs: Vec<Array>,
    runner: Runner<'a>,
) -> Result<Outcome, Error> {
    let (buffers, body) = (Buffers::new(runner, function.source.clone()), &function.regions[0]);
    let (values, tape, sizes, depth) = Default::default();
    let mut translator = Translator { functions, values, buffers, tape, sizes, depth };
    let input = |(array, argument): (Array, &Definition)| match argument.ty {
        ValueType::Scalar(element) => element.value(array.bits(0)).into(),
        _ => translator.buffers.upload(array).into(),
    };
    let inputs = inputs.into_iter().zip(&body.arguments).map(input).collect();
    let results = translator.block(body, inputs)?;

    let Translator { values, mut buffers, .. } = translator;
    drop(values);
    let types = body.operations.last().map_or(&[][..], |end| &end.operand_types);
    let results = results.into_iter().zip(types).map(|(result, ty)| match result {
        Datum::Scalar(_) => Tensor::filled(ty.element(), Vec::new(), result.literal()),
        Datum::Tensor(tensor) => buffers.settle(tensor),
    });
    let results: Vec<Tensor> = results.collect();
    buffers.run()?;
    let download = |tensor: &Tensor| {
        let shape: Vec<usize> = tensor.shape.iter().map(|&size| size as usize).collect();
        match (tensor.view(), tensor.constant()) {
            (Some(view), _) => buffers.runner.storage.download(view, tensor.element, &shape),
            (_, value) => {
                let bits = std::iter::repeat_n(value.map_or(0, |value| integer(value) as u64), tensor.count() as usize);
                Array::of_bits(tensor.element, &shape, bits)
            }
        }
    };
    let results = results.iter().map(download).collect::<Result<_, _>>()?;
    Ok(buffers.runner.finish(results))
}

/// What a value stands for.
#[derive(Clone, Debug)]
enum Datum {
    Scalar(Scalar),
    Tensor(Tensor),
}

impl From<Value> for Datum {
    fn from(value: Value) -> Self {
        Self::Scalar(Scalar::Literal(value))
    }
}

impl From<Term<'_>> for Datum {
    fn from(term: Term) -> Self {
        Self::Scalar(term.scalar)
    }
}

impl From<Tensor> for Datum {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl Datum {
    fn scalar(&self) -> Scalar {
        if let Self::Scalar(scalar) = self { *scalar } else { unreachable!("`mlir-opt` has verified the types") }
    }

    fn tensor(self) -> Tensor {
        if let Self::Tensor(tensor) = self { tensor } else { unreachable!("`mlir-opt` has verified the types") }
    }

    fn literal(&self) -> Value {
        let Scalar::Literal(value) = self.scalar() else { unreachable!("outside a body every scalar is known") };
        value
    }

    fn integer(&self) -> i64 {
        integer(self.literal())
    }
}

type Results = Result<Vec<Datum>, Error>;

struct Translator<'a> {
    functions: &'a [Operation],
    /// The values of the current call that are still needed.
    values: FxHashMap<usize, Datum>,
    buffers: Buffers<'a>,
    tape: Tape,
    /// The sizes of the loops, while the body for one element is being recorded.
    sizes: Option<Vec<i64>>,
    depth: usize,
}

impl<'a> Translator<'a> {
    /// What `block` yields.
    fn block(&mut self, block: &'a Block, arguments: Vec<Datum>) -> Results {
        let Some((end, operations)) = block.operations.split_last() else { return Ok(Vec::new()) };
        if self.depth >= MAX_DEPTH {
            return Err(end.refusal(format!("regions and calls are nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        self.bind(&block.arguments, arguments);
        for operation in operations {
            if self.sizes.is_none() {
                self.buffers.source = operation.source.clone();
            }
            let operands = self.take_operands(operation);
            let results = self.operation(operation, operands)?;
            operation.outlived.iter().for_each(|value| _ = self.values.remove(value));
            for (result, Definition { ty, .. }) in results.iter().zip(&operation.results) {
                match result {
                    Datum::Tensor(Tensor { shape, .. }) if !ty.admits(shape) => {
                        return Err(operation.refusal(format!("its result has the shape {shape:?}, so is no {ty}")));
                    }
                    _ => {}
                }
            }
            self.bind(&operation.results, results);
            match self.sizes {
                Some(_) if self.tape.length() > MAX_BODY => {
                    return Err(operation.refusal(format!("one element takes more than {MAX_BODY} operations")));
                }
                None if self.buffers.queue.steps.len() >= MOST_QUEUED => self.buffers.run()?,
                _ => {}
            }
        }
        self.depth -= 1;
        Ok(self.take_operands(end))
    }

    fn take_operands(&mut self, operation: &Operation) -> Vec<Datum> {
        let operands = operation.operands.iter().map(|value| self.values[value].clone()).collect();
        operation.consumed.iter().for_each(|value| _ = self.values.remove(value));
        operands
    }

    /// A tensor that has one consumer is left to that, which may fuse it or store it where it belongs.
    fn bind(&mut self, definitions: &[Definition], data: Vec<Datum>) {
        let used: Vec<_> = definitions.iter().zip(data).filter(|(definition, _)| definition.uses > 0).collect();
        for (definition, datum) in used {
            let datum = match datum {
                Datum::Tensor(tensor) if definition.uses > 1 || tensor.formula.nodes.len() > MOST_FUSED => {
                    self.buffers.settle(tensor).into()
                }
                _ => datum,
            };
            self.values.insert(definition.value, datum);
        }
    }

    fn operation(&mut self, operation: &'a Operation, operands: Vec<Datum>) -> Results {
        match (support::handler(&operation.name), operands.last()) {
            (Some(handler), _) => handler(self, operation, operands),
            // Only a selection by a scalar is left as an operation on whole tensors.
            (None, Some(Datum::Tensor(_))) => Ok(vec![operands[1 + usize::from(operands[0].integer() == 0)].clone()]),
            (None, _) => self.on_scalars(operation, &operands),
        }
    }

    fn on_scalars(&mut self, operation: &Operation, operands: &[Datum]) -> Results {
        let terms: Vec<Term> = operands.iter().map(|operand| self.tape.term(operand.scalar())).collect();
        let name = operation.name.strip_prefix("arith.").unwrap_or_default();
        if self.sizes.is_none() && arith::is_division(name) && operands[1].integer() == 0 {
            return Err(operation.refusal("it divides by zero"));
        }
        let mut results = support::on_scalars(operation, &terms).expect("the function has been checked");
        if let Some(sizes) = self.sizes.as_ref().filter(|_| results[0].ty().is_integer() && terms[0].ty().is_integer())
            && let Some(index) = arith::as_index(name, &terms, operation.results[0].ty.element(), sizes)
        {
            results[0] = results[0].known_as(index);
        }
        Ok(results.into_iter().map(Datum::from).collect())
    }

    /// Records the body of `operation` for the elements of `sizes`, and gives what it yields.
    ///
    /// Its arguments are the first roots of some formulas, or without any the current element's subscripts.
    fn record(&mut self, operation: &'a Operation, sizes: &[i64], taken: &[Formula]) -> Result<Vec<Scalar>, Error> {
        (self.tape, self.sizes) = (Tape::default(), Some(sizes.into()));
        let arguments = match taken {
            [] => axes(sizes).into_iter().map(|index| self.tape.position(index).into()).collect(),
            _ => taken.iter().map(|formula| self.tape.inline(formula).into()).collect(),
        };
        let yielded = self.block(&operation.regions[0], arguments)?;
        self.sizes = None;
        Ok(yielded.iter().map(Datum::scalar).collect())
    }
}

/// `shape`, if a result of `operation` may have it.
fn allowed(operation: &Operation, shape: Vec<i64>) -> Result<Vec<i64>, Error> {
    count(&shape).map(|_| shape).map_err(|reason| operation.refusal(reason))
}
