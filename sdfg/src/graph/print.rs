//! The printed form of a graph.

use std::fmt::{self, Write};

use super::library::Operand;
use super::{Block, Container, Control, Local, Map, Memlet, Node, NodeId, Range, Role, Rows, Sdfg, Symbol, axes_in};

impl fmt::Display for Sdfg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { graph: self, out: f, depth: 1 };
        writeln!(printer.out, "sdfg {}", self.name)?;
        for global in &self.globals {
            let role = match global.role {
                Role::Array(_) => "array",
                Role::Workspace(_) => "workspace",
                Role::Parameter => "parameter",
                Role::Result => "result",
                Role::Uniform => "uniform",
            };
            let extents = global.layout().map_or(String::new(), |layout| {
                format!("[{}]", list(layout.extents().iter().map(|e| format!("{}..{}", e.lower, e.upper))))
            });
            printer.line(format_args!("{role} {}: {}{extents}", global.name, global.ty))?;
        }
        printer.body(&self.body)
    }
}

impl Sdfg {
    pub(super) fn name_of(&self, container: Container) -> String {
        match container {
            Container::Global(global) => self.globals.get(global).map_or("?".into(), |known| known.name.clone()),
            Container::Local(local) => format!("t{local}"),
        }
    }
}

pub(super) fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn ranges(ranges: &[Range]) -> String {
    list(ranges.iter().map(|range| format!("{} in {}..{}", range.symbol, range.lower, range.upper)))
}

struct Printer<'a> {
    graph: &'a Sdfg,
    out: &'a mut dyn Write,
    depth: usize,
}

impl Printer<'_> {
    fn line(&mut self, text: impl fmt::Display) -> fmt::Result {
        writeln!(self.out, "{:indent$}{text}", "", indent = 2 * self.depth)
    }

    fn section(&mut self, title: impl fmt::Display, inside: impl FnOnce(&mut Self) -> fmt::Result) -> fmt::Result {
        self.line(format_args!("{title}:"))?;
        self.depth += 1;
        inside(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn nested(&mut self, title: impl fmt::Display, body: &[Control]) -> fmt::Result {
        self.section(title, |printer| printer.body(body))
    }

    fn memlet(&self, memlet: &Memlet) -> String {
        match &memlet.subscripts[..] {
            [] => self.graph.name_of(memlet.container),
            subscripts => format!("{}[{}]", self.graph.name_of(memlet.container), list(subscripts)),
        }
    }

    fn body(&mut self, body: &[Control]) -> fmt::Result {
        body.iter().try_for_each(|control| match control {
            Control::Map(map) => self.map(map, ""),
            Control::Library(library) => {
                let operands = list(library.operands.iter().map(|operand| match operand {
                    Operand::Constant(value) => value.to_string(),
                    Operand::Memlet(memlet) => self.memlet(memlet),
                }));
                let over = if library.ranges.is_empty() { "" } else { " for " };
                self.line(format_args!("library {}({operands}){over}{}", library.kind, ranges(&library.ranges)))
            }
            Control::Loop(range, body) => self.nested(format!("loop {}", ranges(std::slice::from_ref(range))), body),
            Control::Branch(condition, then, otherwise) => {
                self.nested(format!("if {}", self.graph.name_of(*condition)), then)?;
                self.nested("else", otherwise)
            }
            Control::Boxes(boxes) => {
                let tiling = boxes.tiling.map_or(String::new(), |tiling| {
                    let tile = &tiling.tile[..self.graph.shape.dimensions];
                    format!(", in tiles of {tile:?} with {} bytes of scratch", tiling.scratch_bytes)
                });
                self.section(format!("map boxes{tiling}"), |printer| {
                    boxes.locals.iter().enumerate().try_for_each(|(number, local)| printer.local(number, local))?;
                    printer.body(&boxes.body)
                })
            }
            Control::Execution(block) => self.section(format!("execution {}", block.purpose), |printer| {
                printer.nested("before", &block.before)?;
                printer.nested("body", &block.body)?;
                printer.nested("after", &block.after)
            }),
            Control::March(march) => self.section(format!("march, {} at a time", march.jam), |printer| {
                march.loops.iter().try_for_each(|members| {
                    printer.section("row loop", |printer| {
                        members.iter().try_for_each(|m| printer.map(&m.map, &format!(", leading by {}", m.lead)))
                    })
                })
            }),
            Control::Closure(closure) => {
                let captures = list(closure.captures.iter().map(|c| self.graph.name_of(Container::Global(c.global))));
                self.nested(format!("closure({captures})"), &closure.body)
            }
        })
    }

    fn local(&mut self, number: usize, local: &Local) -> fmt::Result {
        let extents = list(axes_in(local.axes).map(|axis| format!("{} from {}", Symbol(axis), -local.halo[axis])));
        let storage = local.slot.map_or(String::new(), |slot| match slot.rows {
            Rows::Tile { .. } => format!(", whole at byte {}", slot.start),
            Rows::Planes { count, .. } => format!(", a ring of {count} planes at byte {}", slot.start),
            Rows::Ring { count, .. } => format!(", a ring of {count} rows at byte {}", slot.start),
        });
        self.line(format_args!("transient t{number}: {}[{extents}]{storage}", local.ty))
    }

    fn map(&mut self, map: &Map, remark: &str) -> fmt::Result {
        let title = if map.ranges.is_empty() { "block".into() } else { format!("map {}{remark}", ranges(&map.ranges)) };
        self.section(title, |printer| printer.block(&map.block))
    }

    /// Reads and literals are shown where they are used.
    fn block(&mut self, block: &Block) -> fmt::Result {
        for (place, (node, source)) in block.nodes.iter().zip(&block.sources).enumerate() {
            let operand = |id: &NodeId| match block.nodes.get(id.0) {
                Some(Node::Constant(value)) => value.to_string(),
                Some(Node::Index(index)) => index.to_string(),
                Some(Node::Read(memlet)) => self.memlet(memlet),
                _ => format!("%{}", id.0),
            };
            let text = match node {
                Node::Tasklet(op, arguments) => format!("%{place} = {op}({})", list(arguments.iter().map(operand))),
                Node::Write(memlet, value, combine) => {
                    let how = combine.map_or(String::new(), |combine| format!("{combine:?} ").to_lowercase());
                    format!("{} <- {how}{}", self.memlet(memlet), operand(value))
                }
                _ => continue,
            };
            match source {
                Some(source) => self.line(format_args!("{text:<72} # {source}")),
                None => self.line(text),
            }?;
        }
        Ok(())
    }
}
