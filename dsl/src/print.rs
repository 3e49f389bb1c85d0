//! The printed form of a syntax tree: one line an operation, with the place that wrote it.

use std::fmt;

use crate::tree::{Node, NodeId};
use crate::{AXIS_NAMES, Program};

impl Program {
    fn field_name(&self, array: usize, component: usize) -> String {
        match &self.arrays[array] {
            array if array.values.len() == 1 => array.name.clone(),
            array => format!("{}.{component}", array.name),
        }
    }

    fn operand(&self, id: NodeId) -> String {
        match self.tree[id] {
            Node::Literal(value) => value.to_string(),
            Node::Scalar(scalar) => self.scalars[scalar].name.clone(),
            Node::Field { array, component } => self.field_name(array, component),
            Node::Index(axis) => format!("index.{}", AXIS_NAMES[axis]),
            Node::Shift(inner, offset) => format!("{}{:?}", self.operand(inner), &offset.0[..self.dimensions]),
            Node::Op(..) | Node::Call(..) | Node::Solve(..) => format!("%{}", id.0),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "program {}: {}D, ghosts {:?}",
            self.name,
            self.dimensions,
            &self.ghost_width()[..self.dimensions]
        )?;
        for (id, _) in self.tree.ids().zip(self.footprints()).filter(|(_, footprint)| footprint.is_some()) {
            let name = match &self.tree[id] {
                Node::Op(op, _) => op.to_string(),
                Node::Call(function, _) => function.to_string(),
                Node::Solve(unknown, _) => format!("solve.{unknown}"),
                _ => continue,
            };
            let arguments: Vec<String> = self.tree[id].arguments().iter().map(|&a| self.operand(a)).collect();
            let line = format!("%{} = {name}({})", id.0, arguments.join(", "));
            writeln!(f, "  {line:<56} # {}", self.tree.source(id))?;
        }
        for (index, array) in self.arrays.iter().enumerate() {
            for (component, value) in array.values.iter().enumerate() {
                if let Some(value) = value {
                    writeln!(f, "  {} <- {}", self.field_name(index, component), self.operand(*value))?;
                }
            }
        }
        for reduction in &self.reductions {
            let kind = format!("{:?}", reduction.kind).to_lowercase();
            writeln!(f, "  {} <- {kind} of {}", reduction.name, self.operand(reduction.value))?;
        }
        Ok(())
    }
}
