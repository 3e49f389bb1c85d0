//! Regroups a plain sum of one value's neighbours by column, if several columns then have the same partial sum.
//!
//! Each of those is added up once and shifted. Any order of a sum has the same bound on its error.

use std::collections::BTreeMap;

use patchflux_dsl::tree::{Node, NodeId, Tree};
use patchflux_dsl::{Offset, Op, Source};

/// The terms of a sum from left to right: the value that is shifted, and by what.
#[derive(Clone)]
pub(super) struct Neighbours {
    value: NodeId,
    offsets: Vec<Offset>,
}

/// No stencil that is written out has more terms.
const MOST_TERMS: usize = 1024;

impl Neighbours {
    /// The terms of `id`, if it is `a + b + c + ...` and all are shifts of one value.
    pub fn of(tree: &Tree, mut id: NodeId) -> Option<Self> {
        let term = |id| if let Node::Shift(value, offset) = tree[id] { (value, offset) } else { (id, Offset::ZERO) };
        let mut terms = Vec::new();
        while let Node::Op(Op::Add, arguments) = &tree[id] {
            terms.push(term(arguments[1]));
            (terms[0].0 == terms[terms.len() - 1].0 && terms.len() < MOST_TERMS).then_some(())?;
            id = arguments[0];
            if id == terms[0].0 {
                break;
            }
        }
        let (value, first) = term(id);
        let offsets = terms.iter().map(|(_, offset)| *offset).chain([first]).collect();
        (terms.first()?.0 == value && tree.ty(value).is_real()).then_some(Self { value, offsets })
    }

    /// The regrouped sum in `tree`, where `rename` finds the value. There is none if no partial sum would be shared.
    pub fn regrouped(&self, tree: &mut Tree, rename: impl Fn(NodeId) -> NodeId, source: &Source) -> Option<NodeId> {
        let mut columns: BTreeMap<i32, Vec<Offset>> = BTreeMap::new();
        for offset in &self.offsets {
            columns.entry(offset[0]).or_default().push(Offset([0, offset[1], offset[2]]));
        }
        columns.values_mut().for_each(|column| column.sort_unstable());
        let is_shared =
            |column: &Vec<Offset>| column.len() > 1 && columns.values().filter(|c| *c == column).count() > 1;
        columns.values().any(is_shared).then_some(())?;

        let mut sum = |terms: Vec<(NodeId, Offset)>| {
            let terms: Vec<NodeId> = terms.into_iter().map(|(id, by)| tree.add(Node::Shift(id, by), source)).collect();
            terms.into_iter().reduce(|sum, term| tree.add(Node::Op(Op::Add, vec![sum, term]), source))
        };
        let mut partial = |(x, column): (i32, Vec<Offset>)| {
            Some((sum(column.into_iter().map(|offset| (rename(self.value), offset)).collect())?, Offset::along(0, x)))
        };
        let partials = columns.into_iter().map(&mut partial).collect::<Option<_>>()?;
        sum(partials)
    }
}
