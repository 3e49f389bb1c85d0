//! Evaluates control flow and blocks. A map's block is evaluated for many cells at once, a node at a time.

use std::cell::Cell;

use patchflux_dsl::{MAX_DIMENSIONS, Type, Value};
use smallvec::SmallVec;

use crate::graph::{
    Boxes, Column, Combine, Container, Control, Index, Local, Map, Memlet, Node, Range, Record, Scope, Sdfg, Symbol,
    accesses, axes_in,
};

/// Boxes are cut to about this many cells, since each transient is kept for a whole box.
const TILE_CELLS: i32 = 1 << 14;

pub(super) struct Machine<'a> {
    graph: &'a Sdfg,
    arrays: Vec<&'a [Cell<u8>]>,
    table: &'a [Record],
    /// The bits of each global scalar.
    pub scalars: Vec<u64>,
    /// The boxes in which a guard failed.
    pub failed: Vec<Record>,
    record: Record,
    symbols: Vec<(Symbol, i64)>,
    locals: &'a [Local],
    /// The bits of each transient's elements, x fastest.
    transients: Vec<Vec<u64>>,
    /// Columns that are free to be used again.
    spare: Vec<Vec<u64>>,
}

/// The symbols that a block is evaluated for at once, each with its first value and its number of values.
type Batch = [(Symbol, i64, usize)];

impl<'a> Machine<'a> {
    pub fn new(graph: &'a Sdfg, arrays: Vec<&'a [Cell<u8>]>, table: &'a [Record]) -> Self {
        let (failed, record, symbols, locals, transients, spare) = Default::default();
        Self {
            graph,
            scalars: vec![0; arrays.len()],
            arrays,
            table,
            failed,
            record,
            symbols,
            locals,
            transients,
            spare,
        }
    }

    pub fn run(&mut self, body: &'a [Control]) {
        for control in body {
            match control {
                Control::Boxes(boxes) => self.boxes(boxes),
                Control::Loop(range, body) => self.repeat(range, &mut |machine| machine.run(body)),
                Control::Branch(mask, then, otherwise) => {
                    let holds = self.read(&Memlet::scalar(*mask), &[])[0] != 0;
                    self.run(if holds { then } else { otherwise });
                }
                Control::Library(node) => unreachable!("`{}` is expanded before it is run", node.kind),
                Control::Map(_) | Control::March(_) | Control::Execution(_) | Control::Closure(_) => {
                    control.maps().into_iter().for_each(|map| self.map(map, &map.ranges));
                    control.bodies().into_iter().for_each(|inner| self.run(inner));
                }
            }
        }
    }

    fn boxes(&mut self, boxes: &'a Boxes) {
        let mut last_use = vec![0; boxes.locals.len()];
        for (place, control) in boxes.body.iter().enumerate() {
            accesses(std::slice::from_ref(control), &mut |access| {
                if let Container::Local(local) = access.memlet.container {
                    last_use[local] = place;
                }
            });
        }
        let mut dead = vec![Vec::new(); boxes.body.len()];
        last_use.iter().enumerate().for_each(|(local, &place)| dead[place].push(local));
        (self.locals, self.transients) = (&boxes.locals, vec![Vec::new(); boxes.locals.len()]);

        for whole in self.table {
            let width = whole.extent(0).min(TILE_CELLS >> (3 * (self.graph.shape.dimensions - 1) + 1));
            let height = whole.extent(1).min(TILE_CELLS / width / whole.extent(2).min(8));
            for tile in whole.tiles([width, height, TILE_CELLS / width / height]) {
                self.record = tile;
                for (control, dead) in boxes.body.iter().zip(&dead) {
                    self.run(std::slice::from_ref(control));
                    self.spare.extend(dead.iter().map(|&local| std::mem::take(&mut self.transients[local])));
                }
            }
        }
        self.locals = &[];
    }

    fn repeat(&mut self, range: &Range, body: &mut dyn FnMut(&mut Self)) {
        for value in self.value(&range.lower, &[])..self.value(&range.upper, &[]) {
            self.symbols.push((range.symbol, value));
            body(self);
            self.symbols.pop();
        }
    }

    /// An index's value, where the batch's symbols have their first values.
    fn value(&self, index: &Index, batch: &Batch) -> i64 {
        let bound = || self.symbols.iter().copied().chain(batch.iter().map(|&(symbol, first, _)| (symbol, first)));
        let symbol = |wanted| [bound().find(|(symbol, _)| *symbol == wanted).map_or(0, |(_, value)| value); 2];
        index.bounds(&symbol, &|column| self.record.get(column))[0]
    }

    fn map(&mut self, map: &Map, ranges: &[Range]) {
        let is_rectangular = ranges.iter().all(|outer| {
            ranges.iter().all(|inner| !inner.lower.mentions(outer.symbol) && !inner.upper.mentions(outer.symbol))
        });
        let span = |range: &Range| {
            let first = self.value(&range.lower, &[]);
            (range.symbol, first, (self.value(&range.upper, &[]) - first).max(0) as usize)
        };
        let batch: SmallVec<[_; MAX_DIMENSIONS]> = ranges.iter().map(span).collect();
        match ranges {
            [outer, inner @ ..]
                if !is_rectangular || (!inner.is_empty() && count(&batch) > 8 * TILE_CELLS as usize) =>
            {
                self.repeat(outer, &mut |machine| machine.map(map, inner));
            }
            _ => self.block(map, &batch),
        }
    }

    fn column(&mut self) -> Vec<u64> {
        let mut column = self.spare.pop().unwrap_or_default();
        column.clear();
        column
    }

    fn block(&mut self, map: &Map, batch: &Batch) {
        let scope = Scope { globals: &self.graph.globals, locals: self.locals };
        let types = map.block.types(scope).expect("the graph is verified");
        let mut columns: Vec<Vec<u64>> = Vec::with_capacity(types.len());
        for node in &map.block.nodes {
            let mut column = if let Node::Read(memlet) = node { self.read(memlet, batch) } else { self.column() };
            match node {
                Node::Constant(value) => column.resize(count(batch), value.bits),
                Node::Index(index) => self.runs(index, batch, &mut |first, step, length| {
                    column.extend((0..length as i64).map(|cell| Value::from_bits(Type::I32, first + cell * step).bits));
                }),
                Node::Tasklet(op, arguments) => {
                    column.resize(count(batch), 0);
                    let argument = |place: usize| &columns[arguments.get(place).unwrap_or(&arguments[0]).0][..];
                    op.apply_all(types[arguments[0].0], [0, 1, 2].map(argument), &mut column);
                }
                Node::Read(_) | Node::Write(..) => {}
            }
            columns.push(column);
        }
        for node in &map.block.nodes {
            if let Node::Write(memlet, value, combine) = node {
                self.write(memlet, batch, types[value.0], &columns[value.0], *combine);
            }
        }
        self.spare.extend(columns.into_iter().filter(|column| column.capacity() > 0));
    }

    /// Gives `visit` the index's values over the batch, as runs of a first value, a step and a length.
    fn runs(&self, index: &Index, batch: &Batch, visit: &mut dyn FnMut(i64, i64, usize)) {
        fn walk(first: i64, steps: &[(i64, usize)], visit: &mut dyn FnMut(i64, i64, usize)) {
            match *steps {
                [] => visit(first, 0, 1),
                [(step, length)] => visit(first, step, length),
                [(step, length), ..] => (0..length as i64).for_each(|i| walk(first + i * step, &steps[1..], visit)),
            }
        }
        let steps: Option<SmallVec<[_; MAX_DIMENSIONS]>> =
            batch.iter().map(|&(symbol, _, length)| Some((index.stride(symbol)?, length))).collect();
        match (steps, batch) {
            (None, &[(symbol, first, length), ref inner @ ..]) => {
                (first..first + length as i64)
                    .for_each(|value| self.runs(&index.with(symbol, &value.into()), inner, visit));
            }
            (steps, _) => walk(self.value(index, batch), &steps.unwrap_or_default(), visit),
        }
    }

    /// An element's place in its container's storage, and how many elements a transient has.
    fn address(&self, memlet: &Memlet) -> (Index, usize) {
        let local = match memlet.container {
            Container::Global(global) => {
                let layout = self.graph.globals[global].layout();
                return (layout.map_or(0.into(), |layout| layout.address(&memlet.subscripts)), 0);
            }
            Container::Local(local) => &self.locals[local],
        };
        let (mut address, mut stride) = (Index::default(), 1);
        for (axis, subscript) in axes_in(local.axes).zip(&memlet.subscripts) {
            let lowest = self.record.get(Column::Lower(axis)) - i64::from(local.halo[axis]);
            address = address + (subscript.clone() - lowest) * stride;
            stride *= self.record.get(Column::Upper(axis)) - lowest;
        }
        (address, stride as usize)
    }

    fn read(&mut self, memlet: &Memlet, batch: &Batch) -> Vec<u64> {
        let mut column = self.column();
        self.runs(&self.address(memlet).0, batch, &mut |first, step, length| {
            let places = (0..length as i64).map(|cell| (first + cell * step) as usize);
            match memlet.container {
                Container::Local(local) if step == 1 => {
                    column.extend(&self.transients[local][first as usize..][..length])
                }
                Container::Local(local) => column.extend(places.map(|place| self.transients[local][place])),
                Container::Global(global) if memlet.subscripts.is_empty() => {
                    column.extend(places.map(|_| self.scalars[global]))
                }
                Container::Global(global) => column.extend(places.map(|place| load(self.element(global, place)))),
            }
        });
        column
    }

    fn element(&self, global: usize, place: usize) -> &'a [Cell<u8>] {
        let bytes = self.graph.globals[global].ty.bytes();
        &self.arrays[global][place * bytes..][..bytes]
    }

    fn write(&mut self, memlet: &Memlet, batch: &Batch, ty: Type, mut values: &[u64], combine: Option<Combine>) {
        let (address, size) = self.address(memlet);
        let is_guard = combine == Some(Combine::Guard) && matches!(memlet.container, Container::Global(_));
        if is_guard && values.iter().any(|&bits| !Value { ty, bits }.to_f64().is_finite()) {
            self.failed.push(self.record);
        }
        let joined = |held, bits| combine.map_or(bits, |c| c.apply(Value { ty, bits: held }, Value { ty, bits }).bits);
        // Taken out while `runs` borrows the machine.
        let mut target = match memlet.container {
            Container::Local(local) if self.transients[local].is_empty() => self.column(),
            Container::Local(local) => std::mem::take(&mut self.transients[local]),
            Container::Global(global) => vec![self.scalars[global]],
        };
        target.resize(size.max(1), 0);
        self.runs(&address, batch, &mut |first, step, length| {
            let run = values.split_off(..length).expect("a column has a value for each cell");
            let places = (0..length as i64).map(|cell| (first + cell * step) as usize).zip(run);
            match memlet.container {
                Container::Global(global) if !memlet.subscripts.is_empty() => {
                    for (place, &bits) in places {
                        let element = self.element(global, place);
                        let bytes = joined(load(element), bits).to_le_bytes();
                        element.iter().zip(bytes).for_each(|(cell, byte)| cell.set(byte));
                    }
                }
                _ if step == 1 && combine.is_none() => target[first as usize..][..length].copy_from_slice(run),
                _ => places.for_each(|(place, &bits)| target[place] = joined(target[place], bits)),
            }
        });
        match memlet.container {
            Container::Local(local) => self.transients[local] = target,
            Container::Global(global) => self.scalars[global] = target[0],
        }
    }
}

fn count(batch: &Batch) -> usize {
    batch.iter().map(|(_, _, length)| length).product()
}

fn load(element: &[Cell<u8>]) -> u64 {
    element.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(byte.get()))
}
