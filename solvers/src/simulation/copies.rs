//! The graphs that only move values: they fill a store, copy its ghosts and gather samples of it.

use patchflux_dsl::{Offset, Op, Type, Value};
use patchflux_sdfg::graph::{
    BlockBuilder, Boxes, Column, Container, Control, Index, Layout, Local, Memlet, NodeId, Range, Symbol, box_range,
};
use patchflux_sdfg::library::Library;

use super::kernels::{Call, Kernels};

impl Kernels {
    /// A graph that does `work` on each box of one store.
    fn on_store(
        &mut self,
        name: &str,
        store: usize,
        fields: usize,
        work: impl FnOnce(Container, Vec<Range>) -> Boxes,
    ) -> Call {
        let mut graph = self.empty(name);
        let array = graph.array("fields", &self.layout(fields).turned(self.turn));
        graph.body.push(Control::Boxes(work(array, box_range((1 << self.mesh.dimensions()) - 1, Offset::ZERO))));
        Call { graph: self.intern(graph).0, stores: vec![store], parameters: Vec::new(), rate: None }
    }

    /// Sets a store to `value`, which makes its memory real before any step is timed.
    pub(super) fn fill(&mut self, store: usize, fields: usize, value: f64) -> Call {
        let (dimensions, value) = (self.mesh.dimensions(), Value::new(self.precision.real(), value));
        self.on_store("fill", store, fields, |array, ranges| {
            doing(Library::fill(
                Memlet::field(array, FIELD, dimensions, Offset::ZERO),
                value,
                with_fields(ranges, fields),
            ))
        })
    }

    /// Copies the fields `copied`, of a store that has so many `fields`, to cubes of this `width` in a flat array.
    /// A box's `flips` says where. The caller names the two stores.
    pub(super) fn gather(&mut self, fields: usize, copied: &[usize], width: usize, flat: &Layout) -> Call {
        let (dimensions, mut graph) = (self.mesh.dimensions(), self.empty("gather"));
        let (from, to) = (graph.array("fields", &self.layout(fields).turned(self.turn)), graph.array("samples", flat));
        let mut block = BlockBuilder::default();
        for (cube, &field) in (0..).zip(copied) {
            let along = (0..dimensions).rev().map(|axis| Symbol(self.turn.axis(axis)));
            let place = along.fold(Index::from(cube), |place, symbol| place * width as i64 + symbol);
            let value = block.read(Memlet::field(from, Index::from(field as i64), dimensions, Offset::ZERO));
            block.write(
                Memlet { container: to, subscripts: [0.into(), 0.into(), place + Column::Flips].into_iter().collect() },
                value,
                None,
            );
        }
        graph.body.push(Control::Boxes(doing(block.over(box_range((1 << dimensions) - 1, Offset::ZERO)))));
        self.on_scalars(graph, Vec::new())
    }

    /// Copies ghosts. For each field, `odd_axes` has the axes whose mirror images negate it. Boxes that are
    /// `narrow` along the rows are copied with all fields in one turn of the loop, and mirrored down their columns.
    pub(super) fn copy(&mut self, store: usize, odd_axes: &[u8], narrow: bool) -> Call {
        let (dimensions, has_rings) = (self.mesh.dimensions(), self.has_rings);
        let target = |array, field: Index| Memlet::field(array, field, dimensions, Offset::ZERO);
        let source = |container, field: Index| {
            let shift = |axis| if axis == 0 && has_rings { Index::default() } else { Column::Shift(axis).into() };
            let cell = (0..dimensions).map(|axis| shift(axis) + Symbol(axis));
            Memlet { container, subscripts: [Column::Source.into(), field].into_iter().chain(cell).collect() }
        };
        let is_odd = odd_axes.iter().any(|&axes| axes != 0);
        let cell_by_cell = |array, ranges, mirrors: bool| {
            let mut block = BlockBuilder::default();
            for (field, axes) in (0..).zip(odd_axes) {
                let mut value = block.read(source(array, field.into()));
                for axis in (0..dimensions).filter(|axis| mirrors && axes >> axis & 1 == 1) {
                    let flips = is_nonzero(&mut block, Index::from(Column::Flips).quotient(1 << axis).remainder(2));
                    let negated = block.apply(Op::Neg, &[value]);
                    value = block.apply(Op::Select, &[flips, negated, value]);
                }
                block.write(target(array, field.into()), value, None);
            }
            block.over(ranges)
        };
        let (is_on_device, fields) = (self.is_on_device, odd_axes.len());
        let name = if narrow {
            "column_ghosts"
        } else if is_odd {
            "mirror_ghosts"
        } else {
            "copy_ghosts"
        };
        self.on_store(name, store, fields, |array, ranges| {
            let plain = match narrow {
                true => cell_by_cell(array, ranges.clone(), false),
                false => Library::copy(
                    source(array, FIELD.into()),
                    target(array, FIELD.into()),
                    with_fields(ranges.clone(), fields),
                ),
            };
            let mut columns = ranges;
            columns.rotate_right(narrow.into());
            match (is_odd, is_on_device) {
                (false, _) => doing(plain),
                (true, true) => doing(cell_by_cell(array, columns, true)),
                (true, false) => unless_flipped(plain, cell_by_cell(array, columns, true)),
            }
        })
    }
}

fn doing(work: Control) -> Boxes {
    Boxes { body: vec![work], ..Boxes::default() }
}

/// Few boxes are mirror images, and the others are copied much sooner without a look at each value's sign.
fn unless_flipped(plain: Control, mirrored: Control) -> Boxes {
    let (mut test, is_flipped) = (BlockBuilder::default(), Container::Local(0));
    let flips = is_nonzero(&mut test, Column::Flips.into());
    test.write(Memlet::scalar(is_flipped), flips, None);
    let mask = Local { ty: Type::Bool, axes: 0, halo: Offset::ZERO, storage: None, slot: None, partial: None };
    let body = vec![test.once(), Control::Branch(is_flipped, vec![mirrored], vec![plain])];
    Boxes { locals: vec![mask], body, tiling: None }
}

fn is_nonzero(block: &mut BlockBuilder, index: Index) -> NodeId {
    let compared = [block.index(index), block.constant(Value::new(Type::I32, 0.0))];
    block.apply(Op::Ne, &compared)
}

const FIELD: Symbol = Symbol::other(0);

/// The ranges of a box, with one over the fields just outside the row, as they lie in memory.
fn with_fields(mut ranges: Vec<Range>, fields: usize) -> Vec<Range> {
    ranges.insert(ranges.len() - 1, Range { symbol: FIELD, lower: 0.into(), upper: (fields as i64).into() });
    ranges
}
