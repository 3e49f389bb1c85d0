//! The loop IR as MLIR, in the dialects `func`, `scf`, `arith`, `math`, `memref` and `vector`.

mod adapter;
mod function;
mod operations;
mod tools;
mod writer;

use patchflux_sdfg::graph::Sdfg;
use patchflux_sdfg::loops;
use patchflux_sdfg::{Error, Pipeline};

pub(crate) use adapter::adapters;
pub(crate) use function::kernel;
pub(crate) use tools::Tools;

/// One module with the functions of graphs that `pipeline` has been run on. Operations carry their source locations.
pub fn print(graphs: &[Sdfg], pipeline: &Pipeline) -> Result<String, Error> {
    let mut text = String::new();
    for (number, graph) in graphs.iter().enumerate() {
        text += &kernel(graph, number, &loops::functions(graph, pipeline)?, pipeline.lanes(graph), true);
    }
    Ok(format!("module {{{text}}}\n"))
}
