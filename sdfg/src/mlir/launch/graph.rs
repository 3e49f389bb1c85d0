//! The graph of a form.

use std::sync::Arc;

use patchflux_dsl::{Op, Precision, Source, Type, Value};

use super::form::Form;
use crate::graph::{BlockBuilder, BoxShape, Boxes, Control, Memlet, NodeId, Role, Sdfg};
use crate::library::{Library, Operand};
use crate::math;
use crate::mlir::formula::Node;

/// The names of the graphs that only fill, and only copy.
pub(super) const FILL: &str = "fill";
pub(super) const COPY: &str = "copy";

/// The bits of a literal that one parameter carries, unless it is a real of the graph's precision.
const PIECE_BITS: u8 = 16;

impl Form {
    fn precision(&self) -> Precision {
        let is_double = |node: &Node<Memlet>| match node {
            Node::Literal(Value { ty, .. }) | Node::Read(ty, _) | Node::Op(Op::Cast(ty) | Op::Bitcast(ty), _) => {
                *ty == Type::F64
            }
            _ => false,
        };
        if self.formula.nodes.iter().any(is_double) { Precision::F64 } else { Precision::F32 }
    }

    /// Its graph, in which those literals are parameters that are `open`. Some devices' drivers need `fences`.
    pub fn graph(&self, open: &[bool], needs_fences: bool, source: &Arc<Source>) -> Sdfg {
        let name = match (&self.product, &self.formula.nodes[..]) {
            (Some((kind, _)), _) => kind.to_string(),
            (_, [Node::Literal(_)]) => FILL.into(),
            (_, [Node::Read(..)]) => COPY.into(),
            _ => if self.stencil.is_some() { "stencil" } else { "generic" }.into(),
        };
        let largest = std::array::from_fn(|along| self.cells.get(along).copied().unwrap_or(1));
        let shape = BoxShape { dimensions: self.cells.len(), largest, whole_rows: self.stencil == Some(true) };
        let mut graph = Sdfg::new(&name, self.precision(), shape);
        for (number, layout) in self.layouts.iter().enumerate() {
            graph.array(&format!("tensor{number}"), layout);
        }
        let work = match self.product.clone() {
            Some((kind, [first, second])) => {
                let operands = [first, second, self.writes[0].clone()].map(Operand::Memlet).into();
                Control::Library(Library { kind, ranges: self.ranges.clone(), operands, source: Some(source.clone()) })
            }
            None => {
                let mut block = BlockBuilder::default();
                block.source = Some(source.clone());
                self.compute(&mut block, &mut graph, open, needs_fences);
                let (outer, inner) = self.ranges.split_at(self.ranges.len() - self.unordered);
                outer.iter().rfold(block.over(inner.into()), |body, range| Control::Loop(range.clone(), vec![body]))
            }
        };
        graph.body.push(Control::Boxes(Boxes { body: vec![work], ..Boxes::default() }));
        graph
    }

    fn compute(&self, block: &mut BlockBuilder, graph: &mut Sdfg, open: &[bool], needs_fences: bool) {
        let (mut values, mut open) = (Vec::<(NodeId, Type)>::new(), open.iter());
        for node in &self.formula.nodes {
            let taken = |places: &[usize]| -> (Vec<_>, Vec<_>) { places.iter().map(|&place| values[place]).unzip() };
            values.push(match node {
                Node::Literal(value) if value.ty != Type::Bool && open.next() == Some(&true) => {
                    (parameter(block, graph, value.ty), value.ty)
                }
                Node::Literal(value) => (block.constant(*value), value.ty),
                Node::Position(index) => {
                    let narrow = block.index(index.clone());
                    (block.apply(Op::Cast(Type::I64), &[narrow]), Type::I64)
                }
                Node::Read(ty, memlet) => (block.read(memlet.clone()), *ty),
                Node::Op(op, places) => {
                    let (arguments, types) = taken(places);
                    (block.apply(*op, &arguments), op.result_type(&types).expect("a formula's types agree"))
                }
                Node::Call(function, places) => {
                    let (arguments, types) = taken(places);
                    let precision = if types[0] == Type::F32 { Precision::F32 } else { Precision::F64 };
                    let value = match needs_fences {
                        true => math::expand(&mut math::Fenced(block, precision), *function, precision, &arguments),
                        false => math::expand(block, *function, precision, &arguments),
                    };
                    (value, types[0])
                }
            });
        }
        for (memlet, &root) in self.writes.iter().zip(&self.formula.roots) {
            block.write(memlet.clone(), values[root].0, None);
        }
    }
}

fn pieces(ty: Type) -> impl Iterator<Item = u8> {
    (0..8 * ty.bytes() as u8).step_by(PIECE_BITS.into())
}

/// A value that each launch gives. Devices take only reals of one precision, so any other comes in pieces.
fn parameter(block: &mut BlockBuilder, graph: &mut Sdfg, ty: Type) -> NodeId {
    let real = graph.precision.real();
    let mut next = |block: &mut BlockBuilder| {
        block.read(Memlet::scalar(graph.declare(&format!("scalar{}", graph.globals.len()), real, Role::Parameter)))
    };
    if ty == real {
        return next(block);
    }
    let integer = if ty.bytes() == 4 { Type::I32 } else { Type::I64 };
    let bits = pieces(ty).fold(block.constant(Value::from_bits(integer, 0)), |bits, shift| {
        let piece = next(block);
        let piece = block.apply(Op::Cast(integer), &[piece]);
        let piece = block.apply(Op::ShiftLeft(shift), &[piece]);
        block.apply(Op::Or, &[bits, piece])
    });
    block.apply(Op::Bitcast(ty), &[bits])
}

/// The parameters that give `value` to a graph of this `precision`.
pub(super) fn parameters(value: Value, precision: Precision) -> Vec<f64> {
    match value.ty == precision.real() {
        true => vec![value.to_f64()],
        false => pieces(value.ty).map(|shift| f64::from((value.bits >> shift) as u16)).collect(),
    }
}
