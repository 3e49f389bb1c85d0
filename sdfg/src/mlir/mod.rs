//! Runs MLIR functions on tensors, as graphs that take the same passes as any other.
//!
//! `text` reads the operations. `translate` walks through them with the inputs' sizes, decides the buffers, and queues
//! a loop nest for each tensor that must be stored. `launch` makes a graph of each nest and has the backend run it.

mod array;
mod formula;
mod launch;
mod nest;
mod text;
mod translate;

use serde::Serialize;

pub use array::{Array, Element, Number};

use self::text::{Definition, Operation};
use crate::Error;
use crate::graph::Sdfg;
use crate::runtime::Backend;

/// What the names of MLIR's programs may end in, in the order to try: Debian's version 19, or else whichever is installed.
pub const TOOL_SUFFIXES: [&str; 2] = ["-19", ""];
/// Debian's package of those programs.
pub const TOOL_PACKAGE: &str = "mlir-19-tools";

/// A function whose operations and types are all supported.
#[derive(Debug)]
pub struct Function {
    /// Those of its module that have a body.
    functions: Vec<Operation>,
    entry: usize,
}

/// What a run of a [`Function`] gives.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The function's results. A scalar has no axes.
    pub results: Vec<Array>,
    /// The graph of each kernel, before any pass.
    pub graphs: Vec<Sdfg>,
    /// What was done with buffers.
    pub counts: Counts,
    /// The time of the passes and the backend's compiler.
    pub compile_seconds: f64,
    /// The time of planning, tuning and running launches, without the way of inputs and results.
    pub kernel_seconds: f64,
}

/// What a run did with the backend's buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// The buffers that it allocated, those of inputs and constants included.
    pub allocations: u64,
    /// Those that it had freed when the function returned. The others held the results.
    pub frees: u64,
    /// The launches that only wrote a constant.
    pub fills: u64,
    /// The launches that only moved elements.
    pub copies: u64,
    /// All launches.
    pub launches: u64,
}

impl Function {
    /// The function called `wanted` in `text`, whose errors name `file`. This runs `mlir-opt`.
    ///
    /// By default it is `main`, or else the only one that no other calls.
    pub fn parse(file: &str, text: &str, wanted: Option<&str>) -> Result<Self, Error> {
        let mut functions = text::read(file, text)?;
        functions.retain(|function| function.name == "func.func" && !function.regions[0].operations.is_empty());
        let names: Vec<&str> = functions.iter().map(|function| function.text("sym_name")).collect();
        let called: Vec<&str> = functions.iter().flat_map(translate::callees).collect();
        let uncalled: Vec<usize> = (0..names.len()).filter(|&place| !called.contains(&names[place])).collect();
        let named = |wanted: &str| names.iter().position(|name| *name == wanted.trim_start_matches('@'));
        let entry = match (wanted, &uncalled[..]) {
            _ if names.is_empty() => Err("it has no `func.func` with a body".into()),
            (Some(wanted), _) => named(wanted).ok_or(format!("it has no function `{wanted}`, only {names:?}")),
            (None, _) if let Some(main) = named("main").or((names.len() == 1).then_some(0)) => Ok(main),
            (None, &[only]) => Ok(only),
            (None, _) => Err(format!("choose one of its functions, {names:?}, with --function")),
        };
        let entry = entry.map_err(|cause: String| Error::Invalid(format!("{file}: {cause}")))?;
        translate::check(&functions, &functions[entry])?;
        Ok(Self { functions, entry })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.functions[self.entry].text("sym_name")
    }

    /// The type of each argument, as MLIR writes it.
    pub fn argument_types(&self) -> Vec<String> {
        self.functions[self.entry].regions[0].arguments.iter().map(|argument| argument.ty.to_string()).collect()
    }

    /// The type of each result.
    pub fn result_types(&self) -> Vec<String> {
        let end = self.functions[self.entry].regions[0].operations.last();
        end.iter().flat_map(|end| &end.operand_types).map(ToString::to_string).collect()
    }

    /// Refuses `inputs` of another number, type or shape than it takes. The errors call them by `names`, or by number.
    pub fn check_inputs(&self, inputs: &[Array], names: &[String]) -> Result<(), Error> {
        let (function, name) = (&self.functions[self.entry], self.name());
        let arguments = &function.regions[0].arguments;
        if inputs.len() != arguments.len() {
            let (place, types, given) = (&function.source, self.argument_types().join(", "), inputs.len());
            return Err(Error::Invalid(format!("{place}: `@{name}` takes ({types}), but the inputs number {given}")));
        }
        for (number, (input, Definition { ty, source, .. })) in inputs.iter().zip(arguments).enumerate() {
            let (element, given) = (ty.element(), names.get(number).cloned().unwrap_or(format!("input {number}")));
            let cause = if input.element().in_arrays() != element.in_arrays() || !ty.admits(&input.sizes()) {
                format!("is {input}")
            } else if !input.fits(element) {
                format!("has a number of more than {} bits", element.bits())
            } else {
                continue;
            };
            return Err(Error::Invalid(format!(
                "{source}: argument {number} of `@{name}` is {ty}, but {given} {cause}"
            )));
        }
        Ok(())
    }

    /// Runs it on `backend`. Dynamic sizes are those of the `inputs`.
    pub fn run(&self, inputs: &[Array], backend: &dyn Backend) -> Result<Outcome, Error> {
        self.check_inputs(inputs, &[])?;
        let function = &self.functions[self.entry];
        let typed = |(input, argument): (&Array, &Definition)| input.viewed_as(argument.ty.element(), input.shape());
        let inputs = inputs.iter().zip(&function.regions[0].arguments).map(typed).collect();
        translate::run(&self.functions, function, inputs, launch::Runner::new(backend))
    }
}
