//! A graph's vectorised C++ for each width of vector, with a function that takes the driver's place on one patch:
//!
//! ```cpp
//! void launch(real* const* arrays, const real* parameters, real* results, const int* origin, char* scratch);
//! ```

use patchflux_dsl::{AXIS_NAMES, Type};
use patchflux_sdfg::graph::{LINE_BYTES, Passing, Role, Sdfg};
use patchflux_sdfg::loops::{self, Function};
use patchflux_sdfg::{Error, Machine, Pipeline};

use super::ahead;
use crate::source;

/// The preprocessor's line that picks each kind of core, its vectors' bytes and their number.
const CORES: [(&str, usize, usize); 3] =
    [("#if defined(__AVX512F__)", 64, 32), ("#elif defined(__AVX2__)", 32, 16), ("#else", 16, 16)];

pub(super) struct Launcher {
    pub text: String,
    /// The scratch that it needs on any core, which must start on a cache line.
    pub scratch_bytes: usize,
}

impl Launcher {
    /// For a lowered graph, with further arrays to [fetch ahead](ahead::fetch).
    pub fn of(lowered: &Sdfg, pipeline: &Pipeline, fetched: &[i64]) -> Result<Self, Error> {
        let row_bytes = lowered.shape.largest[0] as usize * lowered.precision.real().bytes();
        let mut launcher = Self { text: String::new(), scratch_bytes: 0 };
        for (test, widest, vector_registers) in CORES {
            let vector_bytes = row_bytes.next_power_of_two().clamp(16, widest);
            let machine = Machine { vector_bytes, vector_registers, ..Machine::default() };
            let (pipeline, mut graph) = (Pipeline { machine, device: None, ..pipeline.clone() }, lowered.clone());
            pipeline.run(&mut graph)?;
            let mut functions = loops::functions(&graph, &pipeline)?;
            ahead::fetch(&mut graph, &mut functions, fetched);
            launcher.text += &format!("{test}\n{}", source::prelude(graph.precision, vector_bytes));
            launcher.text += &source::private_functions(&graph, &functions);
            launcher.add_launch(&graph, &functions);
        }
        launcher.text += "#endif\n";
        Ok(launcher)
    }

    fn add_launch(&mut self, graph: &Sdfg, functions: &[Function]) {
        let mut scratch =
            functions.iter().filter_map(|function| Some(function.tiling?.scratch_bytes)).fold(0, usize::max);
        let mut body = String::new();
        let (mut arrays, mut parameters) = (0.., 0..);
        for (number, global) in graph.globals.iter().enumerate() {
            let ty = if global.ty == Type::Bool { "bool".into() } else { global.ty.to_string() };
            body += &match &global.role {
                Role::Array(_) => format!("  {ty}* g{number} = arrays[{}];\n", arrays.next().unwrap_or(0)),
                Role::Parameter => format!("  {ty} g{number} = parameters[{}];\n", parameters.next().unwrap_or(0)),
                Role::Result | Role::Uniform => format!("  {ty} g{number} = 0;\n"),
                Role::Workspace(layout) => {
                    let start = scratch;
                    scratch += layout.bytes().next_multiple_of(LINE_BYTES);
                    format!("  {ty}* g{number} = ({ty}*)(scratch + {start});\n")
                }
            };
        }
        body.extend(functions.iter().enumerate().map(|(number, function)| call(graph, number, function)));
        let results = graph.globals_where(|role| *role == Role::Result);
        body.extend(results.iter().enumerate().map(|(place, number)| format!("  results[{place}] = g{number};\n")));

        self.scratch_bytes = self.scratch_bytes.max(scratch);
        self.text += &format!(
            "\nstatic inline void launch(real* const* arrays, const real* parameters, real* results, const int* origin, \
             char* scratch) {{\n{body}}}\n"
        );
    }
}

/// Calls a function once, or for each tile. One thread does it all, so a reduction's share is its total.
fn call(graph: &Sdfg, number: usize, function: &Function) -> String {
    let captures: Vec<String> = function.captures.iter().map(|capture| format!("g{}", capture.global)).collect();
    let mut text = format!("  Arguments{number} arguments{number} = {{{}}};\n", captures.join(", "));
    if let Some(tiling) = function.tiling {
        let mut sides = String::new();
        for (axis, name) in AXIS_NAMES.iter().enumerate().rev() {
            let (cells, tile) = (graph.shape.largest[axis], tiling.tile[axis]);
            text += &format!("  for (i64 {name} = 0; {name} < {cells}; {name} += {tile})\n");
            sides += &format!(
                "    box.lower_{name} = {name}, box.upper_{name} = least({name} + {tile}, {cells}), \
                 box.origin_{name} = origin[{axis}];\n"
            );
        }
        text += &format!(
            "  {{\n    Record box = {{}};\n{sides}    closure{number}(&arguments{number}, &box, scratch);\n  }}\n"
        );
    } else {
        text += &format!("  closure{number}(&arguments{number}, nullptr, nullptr);\n");
    }
    for (place, capture) in function.captures.iter().enumerate() {
        if let Passing::Updated | Passing::Partial(_) = capture.passing {
            text += &format!("  g{} = arguments{number}.capture{place};\n", capture.global);
        }
    }
    text
}
