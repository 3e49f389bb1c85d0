//! Running one graph on any backend, with its arrays as plain numbers.

use std::path::Path;
use std::sync::Arc;

use patchflux_codegen_cpp::Toolchain;
use patchflux_dsl::{Type, Value};
use patchflux_sdfg::cache::Cache;
use patchflux_sdfg::graph::{Layout, Record, Role, Sdfg};
use patchflux_sdfg::runtime::{Backend, Buffer, Kernel, Launch, Scalars, Stop};
use patchflux_sdfg::{Error, Sweep};

/// What a launch is given.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The table.
    pub boxes: Vec<Record>,
    /// Each array's whole storage, indexed by [`Layout::position`].
    pub arrays: Vec<Vec<f64>>,
    /// The parameters.
    pub parameters: Vec<f64>,
}

/// What a launch leaves.
#[derive(Clone, Debug)]
pub struct Outputs {
    /// Each array's whole storage.
    pub arrays: Vec<Vec<f64>>,
    /// The results.
    pub results: Vec<f64>,
    /// The guard that failed, if one did.
    pub stop: Option<Stop>,
}

/// Compiles `graph` and [launches](launch) it.
pub fn run(backend: &dyn Backend, graph: &Sdfg, inputs: &Inputs) -> Result<Outputs, Error> {
    launch(backend, backend.compile(vec![graph.clone()])?.remove(0), inputs, Sweep::SINGLE)
}

/// Launches a kernel twice on the same inputs, so that state left by the first launch would show.
pub fn launch(backend: &dyn Backend, kernel: Arc<dyn Kernel>, inputs: &Inputs, sweep: Sweep) -> Result<Outputs, Error> {
    let graph = &kernel.graph().clone();
    let layouts =
        graph.globals.iter().filter_map(|global| if let Role::Array(l) = &global.role { Some(l) } else { None });
    let buffers = layouts.map(|layout| backend.allocate(layout)).collect::<Result<Vec<_>, _>>()?;
    let launch = Launch { kernel, buffers: buffers.clone(), boxes: inputs.boxes[..].into(), links: Vec::new() };
    let mut sequence = backend.prepare(&[launch.into()], sweep)?;
    let mut scalars = [Scalars { parameters: inputs.parameters.clone(), ..Scalars::of(graph) }];
    let mut launch = || {
        buffers.iter().zip(&inputs.arrays).try_for_each(|(buffer, numbers)| write(buffer, numbers))?;
        sequence.run(&mut scalars)
    };
    launch()?;
    let stop = launch()?;
    let [Scalars { results, .. }] = scalars;
    Ok(Outputs { arrays: buffers.iter().map(read).collect::<Result<_, _>>()?, results, stop })
}

/// Sets a buffer's whole storage.
pub fn write(buffer: &Arc<dyn Buffer>, numbers: &[f64]) -> Result<(), Error> {
    let ty = buffer.layout().ty();
    buffer.access(&mut |bytes| {
        for (element, &number) in bytes.chunks_exact_mut(ty.bytes()).zip(numbers) {
            element.copy_from_slice(&Value::new(ty, number).bits.to_le_bytes()[..ty.bytes()]);
        }
    })
}

/// A buffer's whole storage.
pub fn read(buffer: &Arc<dyn Buffer>) -> Result<Vec<f64>, Error> {
    let (ty, mut numbers) = (buffer.layout().ty(), Vec::new());
    let bits = |element: &[u8]| element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    buffer.read(&mut |bytes| {
        numbers.extend(bytes.chunks_exact(ty.bytes()).map(|element| Value { ty, bits: bits(element) }.to_f64()));
    })?;
    Ok(numbers)
}

/// A layout's whole storage, margins included, with each element made from its position and rounded to its type.
pub fn storage(layout: &Layout, mut element: impl FnMut(usize) -> f64) -> Vec<f64> {
    (0..layout.bytes() / layout.ty().bytes()).map(|position| rounded(layout.ty(), element(position))).collect()
}

/// The value of type `ty` that stands for `number`.
pub fn rounded(ty: Type, number: f64) -> f64 {
    Value::new(ty, number).to_f64()
}

/// Every cell of a box, x fastest.
pub fn cells_of(record: &Record) -> impl Iterator<Item = [i32; 3]> + use<> {
    record.tiles([1; 3]).map(|cell| cell.lower)
}

/// Where one component of a cell lies in a pool of patches.
pub fn position(layout: &Layout, patch: i32, component: usize, [x, y, z]: [i32; 3]) -> usize {
    layout.position(&[patch, component as i32, x, y, z].map(i64::from))
}

/// Whether two numbers have the same bits, or are both NaN.
pub fn same_bits(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// The first place at which two lists of one length do not have the [`same_bits`], and their numbers there.
pub fn first_difference(a: &[f64], b: &[f64]) -> Option<(usize, f64, f64)> {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).position(|(&a, &b)| !same_bits(a, b)).map(|place| (place, a[place], b[place]))
}

/// The compiler in `CXX`, or else `c++`, with more arguments and a kernel cache under `folder`.
pub fn toolchain(arguments: &[&str], folder: &Path) -> Toolchain {
    let compiler = std::env::var("CXX").unwrap_or("c++".into());
    let command: Vec<&str> = compiler.split_whitespace().chain(arguments.iter().copied()).collect();
    Toolchain::new(&command, Cache::under(folder)).expect("the build found a compiler")
}

/// The seeds below `usual`, or those that `PATCHFLUX_SEEDS` gives as in `100..400`.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("PATCHFLUX_SEEDS") else { return 0..usual };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.expect("PATCHFLUX_SEEDS is a range, such as 100..400")
}
