//! A patch update as a header for ExaHyPE 2, whose patches keep all of a cell's values together.

use patchflux_dsl::Type;
use patchflux_sdfg::graph::{Container, Control, LINE_BYTES, Layout, Memlet, Node, Sdfg};
use patchflux_sdfg::loops::ScalarC;
use patchflux_sdfg::{Error, Pipeline, Prefetch, Schedule};

use super::Export;
use super::c::fill;
use super::launcher::Launcher;
use super::names::Namer;
use super::shelter::{FOREWORD, sheltered};
use crate::offload;

/// The scalars that differ from patch to patch: the time, the step, the cells' widths and the patch's lower corner.
pub const PATCH_SCALARS: [&str; 8] = ["t", "dt", "dx", "dy", "dz", "corner_x", "corner_y", "corner_z"];

/// Up to this size of a patch, the next one fits a second-level cache beside it.
const FETCHED_BYTES: usize = 256 << 10;

/// What runs the patches of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// The calling thread.
    Serial,
    /// OpenMP's threads.
    OpenMp,
    /// A SYCL queue's device, with a work-group for each.
    Sycl,
}

impl Export<'_> {
    /// The header for a program that reads one array in a cell and in those that share a face with it, writes one array
    /// of as many fields, and finds one maximum. The fields are the `unknowns` and then the `auxiliaries`.
    pub fn exahype(&self, model: Model, unknowns: &[String], auxiliaries: &[String]) -> Result<String, Error> {
        let (graph, mut namer) = (self.graph()?, Namer::new("Parameters"));
        let (mut members, mut values) = (String::new(), Vec::new());
        for scalar in &self.program.scalars {
            values.push(match (PATCH_SCALARS.iter().position(|name| *name == scalar.name), scalar.value) {
                (Some(place), _) => format!("patch.values[{place}]"),
                (None, Some(value)) => {
                    let name = namer.name(&scalar.name);
                    members += &format!("  Real {name} = {};\n", self.literal(value)?);
                    format!("parameters.{name}")
                }
                (None, None) => {
                    return Err(Error::Invalid(format!("ExaHyPE has nothing to give for `{}`", scalar.name)));
                }
            });
        }
        let (includes, update, driver) = match model {
            Model::Serial => ("", self.on_vectors(&graph, &values)?, include_str!("exahype/serial.hpp")),
            Model::OpenMp => {
                ("#include <omp.h>\n", self.on_vectors(&graph, &values)?, include_str!("exahype/openmp.hpp"))
            }
            Model::Sycl => {
                ("#include <sycl/sycl.hpp>\n", self.on_cells(graph.clone(), &values)?, include_str!("exahype/sycl.hpp"))
            }
        };
        let listed = |names: &[String]| names.iter().map(|name| Namer::new("").name(name) + " ").collect::<String>();
        Ok(fill(
            include_str!("exahype/header.hpp"),
            &Namer::new("std sycl exahype2 tarch patchflux main").name(self.name),
            &[
                ("@INCLUDES@", &format!("{includes}{FOREWORD}")),
                ("@REAL@", self.real()),
                ("@DIMENSIONS@", &self.cells.len().to_string()),
                ("@CELLS@", format!("{:?}", graph.shape.largest).trim_matches(['[', ']'])),
                ("@UNKNOWNS@", &format!("{};  // {}", unknowns.len(), listed(unknowns).trim_end())),
                (
                    "@AUXILIARIES@",
                    format!("{};  // {}", auxiliaries.len(), listed(auxiliaries)).trim_end_matches([' ', '/']),
                ),
                ("@MEMBERS@", &members),
                ("@UPDATE@", &sheltered(&update)),
                ("@DRIVER@", driver),
            ],
        ))
    }

    /// The CPU's kernel, between copies to and from its layout.
    fn on_vectors(&self, graph: &Sdfg, parameters: &[String]) -> Result<String, Error> {
        // The copies leave both arrays in cache.
        let schedule = Schedule { stream: Some(false), prefetch: Some(Prefetch::Off), ..self.pipeline.schedule };
        let layout: &Layout = graph.globals[0].layout().expect("the program reads an array");
        // The kernel goes through the halo's rows too, and fetches the next patch's input and this one's output.
        let (values, rows) =
            (layout.extents()[1].upper, self.cells[1..].iter().map(|&n| n as i64 + 2).product::<i64>());
        let whole = [rows * (self.cells[0] as i64 + 2), self.cells.iter().product::<usize>() as i64];
        let per_row = whole.map(|cells| (cells * values + rows - 1) / rows);
        let fetched = if layout.used_bytes() <= FETCHED_BYTES { &per_row[..] } else { &[] };
        let Launcher { text, scratch_bytes } =
            Launcher::of(graph, &Pipeline { schedule, ..self.pipeline.clone() }, fetched)?;
        let stride = |place: usize| layout.extents().get(place).map_or(0, |extent| extent.stride);
        let constants = format!(
            "\nconstexpr std::size_t kKernelBytes = {scratch_bytes}, kArrayBytes = {};\n\
             constexpr i64 kOrigin = {}, kFieldStride = {}, kRowStride = {}, kPlaneStride = {};\n",
            layout.bytes().next_multiple_of(LINE_BYTES),
            layout.position(&[]),
            stride(1),
            stride(3),
            stride(4),
        );
        Ok(text + &constants + &include_str!("exahype/vectors.hpp").replace("@PARAMETERS@", &parameters.join(", ")))
    }

    /// One thread's work, on ExaHyPE's own layout.
    fn on_cells(&self, mut graph: Sdfg, parameters: &[String]) -> Result<String, Error> {
        self.pipeline.run_for_lone_cells(&mut graph)?;
        let (dimensions, real) = (self.cells.len(), self.precision.real());
        let block = match graph.body.last() {
            Some(Control::Boxes(boxes)) if let [Control::Map(map)] = &boxes.body[..] => &map.block,
            _ => return Err(Error::Invalid("the update is too large to be worked out cell by cell".into())),
        };
        let element = |memlet: &Memlet| match (memlet.as_field(dimensions), memlet.container) {
            (Some((field, at)), Container::Global(0)) => {
                format!("in[offset<kHalo>({}, {}, {}) + {field}]", at[0], at[1], at[2])
            }
            (Some((field, _)), _) => format!("out[{field}]"),
            (None, Container::Global(global)) if let Some(value) = parameters.get(global - 2) => value.clone(),
            (None, _) => "largest".into(),
        };
        let mut body = String::new();
        for (place, node) in block.nodes.iter().enumerate() {
            if let Node::Read(memlet) = node {
                body += &format!("  const Real v{place} = {};\n", element(memlet));
            }
        }
        body += &ScalarC::block(&graph, &[], block);
        for node in &block.nodes {
            if let Node::Write(memlet, value, _) = node {
                body += &format!("  {} = v{};\n", element(memlet), value.0);
            }
        }
        let reals = offload::REALS.into_iter().filter(|(ty, _)| *ty == real || *ty == Type::F32);
        let prelude = offload::prelude_for("i32", &reals.collect::<Vec<_>>(), |ty| format!("sycl::bit_cast<{ty}>("));
        Ok(prelude + &include_str!("exahype/cell.hpp").replace("@BODY@", &body))
    }
}
