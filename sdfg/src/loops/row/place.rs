//! Where an access lies in memory, as a pointer that is set before the loop and an offset from it.

use patchflux_dsl::Type;

use super::{Member, Row};
use crate::graph::{Atom, Index, Memlet, Symbol};
use crate::loops::function::Location;
use crate::loops::{Address, Statement};

/// A vector of memory, as seen from the loop's index.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Place {
    pub pointer: usize,
    /// The elements from the pointer, or in a ring the cells from the index.
    pub offset: i64,
    /// The elements from the pointer to the row's start, and the period, if the row is a ring.
    pub ring: Option<(i64, i64)>,
    /// The elements that it moves by with each step of the index.
    pub stride: i64,
}

impl Place {
    pub fn moved(self, cells: i64) -> Self {
        Self { offset: self.offset + cells, ..self }
    }

    /// Its address when the loop's index is `x`, which may be known to lie in the box.
    pub fn at(self, x: Index, is_inside: bool) -> Address {
        let offset = match self.ring {
            Some((start, _)) if is_inside && self.offset == 0 => x + start,
            Some((start, period)) => (x + self.offset).remainder(period) + start,
            None => x * self.stride + self.offset,
        };
        Address { pointer: self.pointer, offset }
    }
}

impl Row<'_, '_> {
    /// `index` as the member sees it.
    pub(super) fn ahead(&self, member: &Member, index: &Index) -> Index {
        let outermost = self.lowering.outermost();
        index.substitute(&|atom| {
            let &Atom::Symbol(symbol) = atom else { return None };
            let lead = if symbol == Symbol::X { member.lead } else { 0 };
            Some(Index::from(symbol) + lead + if symbol == outermost { member.plane } else { 0 })
        })
    }

    /// An element's type and place, and whether it moves with the loop's index.
    pub(super) fn place(&mut self, member: &Member, memlet: &Memlet) -> (Type, Place, bool) {
        let location = self.lowering.locate(memlet).expect("whatever is not in registers has a slot");
        let (Location { base, ty, .. }, mut index) = (&location, self.ahead(member, &location.distance));
        let (base, ty, mut ring) = (*base, *ty, None);
        if let Some((cell, period)) = location.ring.map(|(cell, period)| (self.ahead(member, &cell), period)) {
            match self.along.and_then(|symbol| cell.offset_from(symbol)) {
                Some(cells) => ring = Some((cells, period)),
                None => index = index + cell.remainder(period),
            }
        }
        let moving = self.along.filter(|&symbol| index.mentions(symbol));
        let stride = moving.and_then(|symbol| index.stride(symbol)).unwrap_or(1);
        if let Some(symbol) = moving {
            index = index - Index::from(symbol) * stride;
        }
        let offset = std::mem::take(&mut index.constant);
        let pointer = *self.pointers.entry((base, ty, index)).or_insert_with_key(|(_, _, index)| {
            self.lowering.pointers += 1;
            self.preamble.push(Statement::Pointer(self.lowering.pointers, ty, base, index.clone()));
            self.lowering.pointers
        });
        let place = match ring {
            Some((cells, period)) => Place { pointer, offset: cells, ring: Some((offset, period)), stride },
            None => Place { pointer, offset, ring: None, stride },
        };
        (ty, place, moving.is_some() || ring.is_some())
    }
}
