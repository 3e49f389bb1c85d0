//! The graphs that only move values between a patch, its window and its parent.

use std::ops::Range;

use patchflux_dsl::{Offset, Op, Value};
use patchflux_sdfg::graph::{
    BlockBuilder, Boxes, Column, Container, Control, Index, Layout, Memlet, NodeId, Symbol, X, box_range,
};

use crate::simulation::kernels::{Call, Kernels};

/// A store, and its layout.
pub(super) type End = (usize, Layout);

/// What is done in each cell of a box, from one array to another.
struct Body {
    block: BlockBuilder,
    arrays: [Container; 2],
    dimensions: usize,
}

const FROM: usize = 0;
const TO: usize = 1;

impl Body {
    fn at(&self, array: usize, patch: Column, field: usize, cell: impl Fn(usize) -> Index) -> Memlet {
        let outer = [patch.into(), Index::from(field as i64)];
        Memlet {
            container: self.arrays[array],
            subscripts: outer.into_iter().chain((0..self.dimensions).map(cell)).collect(),
        }
    }

    fn here(&self, array: usize, field: usize) -> Memlet {
        self.at(array, Column::Patch, field, |axis| Symbol(axis).into())
    }
}

impl Kernels {
    /// Boxes that are `narrow` in x go down their columns.
    fn between(&mut self, name: &str, ends: [End; 2], narrow: bool, work: impl FnOnce(&mut Body)) -> Call {
        let (dimensions, mut graph) = (self.mesh.dimensions(), self.empty(name));
        let arrays = [graph.array("from", &ends[FROM].1), graph.array("to", &ends[TO].1)];
        let (mut body, mut ranges) = (
            Body { block: BlockBuilder::default(), arrays, dimensions },
            box_range((1 << dimensions) - 1, Offset::ZERO),
        );
        work(&mut body);
        ranges.rotate_right((narrow && !self.is_on_device).into());
        graph.body.push(Control::Boxes(Boxes { body: vec![body.block.over(ranges)], ..Boxes::default() }));
        Call { stores: ends.map(|(store, _)| store).into(), ..self.on_scalars(graph, Vec::new()) }
    }

    /// Copies some fields of boxes from their sources.
    pub(super) fn transfer(&mut self, ends: [End; 2], fields: Range<usize>, narrow: bool) -> Call {
        self.between("transfer", ends, narrow, |body| {
            for field in fields {
                let source =
                    body.at(FROM, Column::Source, field, |axis| Index::from(Symbol(axis)) + Column::Shift(axis));
                let value = body.block.read(source);
                body.block.write(body.here(TO, field), value, None);
            }
        })
    }

    /// Takes the tolls of the fine cells at a face across `axis`, in some `fields`, from the window's.
    pub(super) fn deduct(&mut self, ends: [End; 2], fields: Range<usize>, axis: usize) -> Call {
        let share = Value::new(self.precision.real(), 0.5f64.powi(self.mesh.dimensions() as i32));
        self.between("deduct_tolls", ends, axis == 0, |body| {
            for field in fields {
                let mut tolls: Vec<NodeId> = Vec::new();
                for child in (0..1 << body.dimensions).filter(|child| child >> axis & 1 == 0) {
                    let mut toll = Memlet::child(body.arrays[FROM], field as i64, child, body.dimensions, Offset::ZERO);
                    toll.subscripts[X + axis] = toll.subscripts[X + axis].clone() + Column::Shift(axis);
                    tolls.push(body.block.read(toll));
                }
                while tolls.len() > 1 {
                    tolls = tolls.chunks(2).map(|pair| body.block.apply(Op::Add, pair)).collect();
                }
                let (share, held) = (body.block.constant(share), body.block.read(body.here(TO, field)));
                let paid = body.block.apply(Op::Mul, &[share, tolls[0]]);
                let excess = body.block.apply(Op::Sub, &[held, paid]);
                body.block.write(body.here(TO, field), excess, None);
            }
        })
    }
}
