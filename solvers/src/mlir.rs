//! Running MLIR functions on tensors, on any backend. Reading one needs `mlir-opt`.
//!
//! ```no_run
//! use patchflux::mlir::{self, Array, Function};
//!
//! let text = "func.func @square(%x: tensor<?xf64>) -> tensor<?xf64> {
//!     %y = arith.mulf %x, %x : tensor<?xf64>
//!     return %y : tensor<?xf64>
//! }";
//! let function = Function::parse("square.mlir", text, None)?;
//! let outcome = mlir::run(&function, &[Array::new(&[3], &[1.0, 2.0, 3.0])?], &patchflux::Options::default())?;
//! assert_eq!(outcome.results[0].to_vec(), Some(vec![1.0, 4.0, 9.0]));
//! # Ok::<(), patchflux::Error>(())
//! ```

use std::io::{self, Write};
use std::path::Path;

pub use patchflux_sdfg::mlir::{Array, Counts, Element, Function, Number, Outcome};

use crate::data::{file, npy};
use crate::output::array_header;
use crate::{Error, Options, backends};

/// The function called `wanted` in the file at `path`. By default it is `main`, or the only one that no other calls.
pub fn load(path: &Path, wanted: Option<&str>) -> Result<Function, Error> {
    let name = path.display().to_string();
    let bytes = file::read(&name, path)?;
    if bytes.starts_with(b"ML\xefR") {
        return Err(file::refusal(&name, "it is MLIR's bytecode; `mlir-opt` prints that as text"));
    }
    Ok(Function::parse(&name, &encoding_rs::UTF_8.decode(&bytes).0, wanted)?)
}

/// Runs `function` with the backend, threads, schedule and expanders of `options`. Its own types are its precision.
pub fn run(function: &Function, inputs: &[Array], options: &Options) -> Result<Outcome, Error> {
    Ok(function.run(inputs, &*backends::start(options)?)?)
}

/// The array in a `.npy` file, with every bit.
pub fn read_npy(path: &Path) -> Result<Array, Error> {
    let name = path.display().to_string();
    npy::tensor(&name, file::read(&name, path)?)
}

/// Writes `array` as a `.npy` file in C order. An `i1` is a `bool`, and any other integer has a sign.
pub fn write_npy(mut file: impl Write, array: &Array) -> io::Result<()> {
    let header = match (array.element(), array.element().bytes()) {
        (Element::F32, _) => array_header::<f32>,
        (Element::F64, _) => array_header::<f64>,
        (Element::Integer(1), _) => array_header::<bool>,
        (_, 1) => array_header::<i8>,
        (_, 2) => array_header::<i16>,
        (_, 4) => array_header::<i32>,
        _ => array_header::<i64>,
    };
    file.write_all(&header(array.shape())).and_then(|()| file.write_all(array.bytes()))
}
