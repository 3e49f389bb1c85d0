//! Any program as a C header, which states its arrays' layout, and a C++ source file behind it.

use patchflux_dsl::AXIS_NAMES;
use patchflux_sdfg::Error;
use patchflux_sdfg::graph::{LINE_BYTES, Layout};

use super::Export;
use super::launcher::Launcher;
use super::names::Namer;
use super::shelter::{FOREWORD, sheltered};

impl Export<'_> {
    /// The header and the source file. The source holds a copy of the header, so the two may have any names.
    pub fn c(&self) -> Result<[String; 2], Error> {
        let (graph, program, real) = (self.graph()?, self.program, self.real());
        let Launcher { text: kernel, scratch_bytes } = Launcher::of(&graph, self.pipeline, &[])?;
        let (prefix, mut namer) = (Namer::new("").name(self.name), Namer::new("origin"));
        let arrays: Vec<String> = program.arrays.iter().map(|array| namer.name(&array.name)).collect();
        let scalars: Vec<String> = program.scalars.iter().map(|scalar| namer.name(&scalar.name)).collect();
        let results: Vec<String> = program.reductions.iter().map(|reduction| namer.name(&reduction.name)).collect();

        let (mut layouts, mut members, mut defaults) = (String::new(), String::new(), Vec::new());
        for ((array, name), layout) in
            program.arrays.iter().zip(&arrays).zip(graph.globals.iter().flat_map(|g| g.layout()))
        {
            layouts += &describe(&format!("{prefix}_{name}"), layout);
            members += &match array.values.iter().any(Option::is_some) {
                true => format!("  {real}* {name}; /* written; it may overlap no other array */\n"),
                false => format!("  const {real}* {name};\n"),
            };
            defaults.push("0".into());
        }
        members += "  int origin[3]; /* the number, in the whole grid, of the cell at 0, 0, 0 */\n";
        defaults.push("{0, 0, 0}".into());
        for (scalar, name) in program.scalars.iter().zip(&scalars) {
            members += &format!("  {real} {name};{}\n", if scalar.value.is_none() { " /* no default */" } else { "" });
            defaults.push(self.literal(scalar.value.unwrap_or(0.0))?);
        }
        for (reduction, name) in program.reductions.iter().zip(&results) {
            members +=
                &format!("  {real} {name}; /* a result: the {} */\n", format!("{:?}", reduction.kind).to_lowercase());
            defaults.push("0".into());
        }
        let cells = AXIS_NAMES
            .iter()
            .zip(self.cells)
            .map(|(axis, n)| format!("#define {prefix}_CELLS_{} {n}\n", axis.to_uppercase()));

        // The line more lets the function start its scratch on one.
        let header = fill(
            include_str!("kernel.h"),
            &prefix,
            &[
                ("@CELLS@", &cells.collect::<String>()),
                ("@SCRATCH_BYTES@", &(scratch_bytes + LINE_BYTES).to_string()),
                ("@LAYOUTS@", &layouts),
                ("@MEMBERS@", &members),
                ("@DEFAULTS@", &defaults.join(", ")),
            ],
        );
        let list = |names: &[String], cast: &str| {
            names.iter().map(|name| format!("{cast}arguments->{name}, ")).collect::<String>()
        };
        let stores =
            results.iter().enumerate().map(|(place, name)| format!("  arguments->{name} = results[{place}];\n"));
        let source = fill(
            include_str!("kernel.cpp"),
            &prefix,
            &[
                ("@HEADER@", &header),
                ("@FOREWORD@", FOREWORD),
                ("@KERNEL@", &sheltered(&kernel)),
                ("@ARRAYS@", &list(&arrays, "(real*)")),
                ("@PARAMETERS@", &list(&scalars, "")),
                ("@RESULTS@", &(results.len() + 1).to_string()),
                ("@STORES@", &stores.collect::<String>()),
            ],
        );
        Ok([header, source])
    }
}

/// A template with its blanks filled.
pub(super) fn fill(template: &str, name: &str, blanks: &[(&str, &str)]) -> String {
    blanks.iter().fold(template.replace("@NAME@", name), |text, (blank, filling)| text.replace(blank, filling))
}

/// An array's length, and the function that finds its elements.
fn describe(name: &str, layout: &Layout) -> String {
    let subscripts: Vec<_> = ["field"].iter().chain(&AXIS_NAMES).zip(&layout.extents()[1..]).collect();
    let list = |item: &dyn Fn(&str, i64, i64, i64) -> String, joint: &str| {
        subscripts.iter().map(|(name, e)| item(name, e.lower, e.upper, e.stride)).collect::<Vec<_>>().join(joint)
    };
    format!(
        "\n/* {} */\n#define {name}_LENGTH {}\nstatic inline ptrdiff_t {name}_at({}) {{\n  return {} + {};\n}}\n",
        list(&|name, lower, upper, _| format!("{lower} <= {name} < {upper}"), ", "),
        layout.bytes().next_multiple_of(LINE_BYTES) / layout.ty().bytes(),
        list(&|name, _, _, _| format!("ptrdiff_t {name}"), ", "),
        layout.position(&[]),
        list(&|name, _, _, stride| format!("{stride} * {name}"), " + "),
    )
}
