//! Moving shifts down to the fields, so that each cell works out for itself what it needs of other cells.

use std::collections::BTreeSet;

use patchflux_dsl::tree::Storage;
use patchflux_dsl::{Offset, Op};
use rustc_hash::FxHashMap;

use super::{Edge, Kind, Stencil, restrict};
use crate::graph::Control;

impl Stencil {
    /// One map and no transient, unless that would take far more operations.
    pub fn write_for_lone_cells(&self) -> Option<Control> {
        self.unshifted(0, false).map(|alone| alone.write_fused(&vec![false; alone.vertices.len()]))
    }

    /// The same values, with every shift along an axis that is not `kept` moved down to the fields, unless that takes
    /// far more operations. With `queues`, a field that is read in several planes is loaded once.
    pub fn unshifted(&self, kept: u8, queues: bool) -> Option<Self> {
        let across = |offset: Offset| restrict(offset, self.all_axes() & !kept);
        let mut needs = vec![BTreeSet::new(); self.vertices.len()];
        self.sinks.iter().for_each(|(_, edge)| _ = needs[edge.vertex].insert(across(edge.offset)));
        let mut room = 8 * self.vertices.len() + 2000;
        for (place, vertex) in self.vertices.iter().enumerate().rev() {
            room = room.checked_sub(needs[place].len())?;
            for (offset, &edge) in
                needs[place].clone().into_iter().flat_map(|o| vertex.arguments.iter().map(move |e| (o, e)))
            {
                needs[edge.vertex].insert(across(self.shifted(edge, offset).offset));
            }
        }

        let (mut new, mut made) = (Self::new(self.dimensions), FxHashMap::<Edge, Edge>::default());
        let follow = |new: &Self, made: &FxHashMap<Edge, Edge>, edge: Edge| {
            new.shifted(made[&Edge { offset: across(edge.offset), ..edge }], restrict(edge.offset, kept))
        };
        for (place, (vertex, offsets)) in self.vertices.iter().zip(needs).enumerate() {
            let leaf = vertex.is_leaf().then(|| new.add(vertex.kind, Default::default(), vertex.ty, None));
            for offset in offsets {
                let (kind, arguments, storage) = match leaf.map(|leaf| new.shifted(leaf, offset)) {
                    // Only an operation can be stored, so the field takes one that does nothing.
                    Some(field) if queues && matches!(vertex.kind, Kind::Field(..)) => {
                        (Kind::Op(Op::Bitcast(vertex.ty)), [field].into_iter().collect(), Some(Storage::Stored))
                    }
                    Some(leaf) => {
                        made.insert(Edge { vertex: place, offset }, leaf);
                        continue;
                    }
                    None => {
                        let argument = |&edge| follow(&new, &made, self.shifted(edge, offset));
                        (vertex.kind, vertex.arguments.iter().map(argument).collect(), vertex.storage)
                    }
                };
                let edge = new.add(kind, arguments, vertex.ty, vertex.source.clone());
                new.vertices[edge.vertex].storage = storage;
                made.insert(Edge { vertex: place, offset }, edge);
            }
        }
        new.sinks = self.sinks.iter().map(|&(target, edge)| (target, follow(&new, &made, edge))).collect();
        Some(new)
    }
}
