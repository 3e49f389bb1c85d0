//! Spreads a map over boxes across a group's threads.

use std::collections::{BTreeMap, BTreeSet};

use patchflux_dsl::{MAX_DIMENSIONS, Offset, Type, Value};

use super::builder::Builder;
use super::{Data, Integer, Routine, Spread};
use crate::Error;
use crate::graph::{Atom, Boxes, Column, Control, Index, Map, Memlet, Range, Symbol, accesses, repeated_maps};
use crate::loops::{Base, Definition, Expression, Statement, Test, Variable};
use crate::passes::Transients;
use crate::stencil::map_shape;

/// Further than any tile reaches. A launch that must do nothing moves its tiles' ends back by this.
const BEYOND_A_TILE: i64 = 1 << 20;
/// What a CPU's last cache is taken to hold.
const CACHED_BYTES: usize = 16 << 20;

/// The routine, and the cells below each box that its tiles must cover too.
pub(super) fn routine<'a>(
    mut builder: Builder<'a>,
    boxes: &'a Boxes,
) -> Result<(Routine, [i32; MAX_DIMENSIONS]), Error> {
    (builder.locals, builder.is_parallel) = (&boxes.locals, true);
    let shape = builder.graph.shape;
    let maps: Vec<&Map> = boxes.body.iter().flat_map(Control::maps).collect();
    // Each map's loops over the box, which the threads take the place of, and its others.
    let split = |map: &&Map| {
        let (mut cells, others): (Vec<_>, Vec<_>) =
            map.ranges.iter().cloned().partition(|r| r.symbol.0 < MAX_DIMENSIONS);
        cells.sort_by_key(|range| std::cmp::Reverse(range.symbol));
        let (axes, halo) = map_shape(&Map { ranges: cells, block: Default::default() })?;
        (axes + 1 == 1 << shape.dimensions).then(|| (halo, Map { ranges: others, block: map.block.clone() }))
    };
    let maps = maps.iter().map(split).collect::<Option<Vec<_>>>().filter(|maps| maps.len() == boxes.body.len());
    let Some(mut maps) = maps else {
        let body = for_one_cell(&boxes.body).filter(|_| boxes.locals.is_empty());
        let body = body.ok_or_else(|| builder.refusal("not all its work is in maps or loops over the box"))?;
        define_columns(&mut builder, boxes);
        let work = cells(&mut builder, &body)?;
        return Ok((builder.finish(work, None), [0; MAX_DIMENSIONS]));
    };
    if maps.len() > 1 && crate::stencil::Stencil::read(builder.graph, boxes).is_none() {
        return Err(builder.refusal("its maps over the box form no stencil"));
    }
    let extension = if let [(halo, _)] = &mut maps[..] { std::mem::take(halo) } else { Offset::ZERO };
    define_columns(&mut builder, boxes);

    // Ghosts come in boxes of all shapes, and share no loads.
    let reads_neighbours = |(_, map): &(Offset, Map)| {
        map.block.reads().any(|memlet| memlet.as_field(shape.dimensions).is_some_and(|(_, at)| at != Offset::ZERO))
    };
    let (work, shortcut) = match &maps[..] {
        [only] if !shape.whole_rows && !reads_neighbours(only) => {
            (cells(&mut builder, &[Control::Map(only.1.clone())])?, None)
        }
        _ => Columns::new(&mut builder, boxes).work(&mut builder, &maps)?,
    };
    Ok((builder.finish(work, shortcut), extension.0))
}

/// What `body` does in a box of one cell, if it is only maps and loops whose other ranges do not depend on the box.
fn for_one_cell(body: &[Control]) -> Option<Vec<Control>> {
    let is_fixed = |range: &Range| range.symbol.0 >= MAX_DIMENSIONS && range.count().is_some();
    let mut kept = Vec::new();
    for control in body {
        match control {
            Control::Loop(range, inner) if range.box_axis().is_some() => kept.extend(for_one_cell(inner)?),
            Control::Loop(range, inner) if is_fixed(range) => {
                kept.push(Control::Loop(range.clone(), for_one_cell(inner)?));
            }
            Control::Map(map) => {
                let ranges: Vec<Range> = map.ranges.iter().filter(|r| r.box_axis().is_none()).cloned().collect();
                ranges.iter().all(is_fixed).then_some(())?;
                kept.push(Control::Map(Map { ranges, block: map.block.clone() }));
            }
            _ => return None,
        }
    }
    Some(kept)
}

/// Names the entries of this group's record that may be needed.
fn define_columns(builder: &mut Builder, boxes: &Boxes) {
    let mut indices = Vec::new();
    accesses(&boxes.body, &mut |access| {
        indices.extend(access.memlet.subscripts.iter().cloned());
        indices.extend(access.ranges.iter().flat_map(|range| [range.lower.clone(), range.upper.clone()]));
    });
    indices.extend(repeated_maps(&boxes.body).into_iter().flat_map(|(map, _)| map.block.indices().cloned()));
    let (tiles, first) = (builder.bind(Data::Tiles, Type::I32), builder.integer(Integer::FirstTile));
    let record = (first + Symbol::GROUP) * Column::all().count() as i64;
    for (place, column) in (0..).zip(Column::all()) {
        if indices.iter().any(|index| index.any(&|atom| *atom == Atom::Column(column))) {
            builder
                .variables
                .header
                .push(Statement::Define(Atom::Column(column), Definition::Element(tiles, record.clone() + place)));
        }
    }
}

/// How many cells of the tile lie beyond this thread's along `axis`. For one axis, that is negative if the gate is shut.
fn cells_left(builder: &Builder, axis: usize, is_gated: bool) -> Index {
    Index::from(Column::Upper(axis))
        - Symbol(axis)
        - 1
        - Index::from(builder.closed) * (i64::from(is_gated) * BEYOND_A_TILE)
}

fn cells(builder: &mut Builder, body: &[Control]) -> Result<Vec<Statement>, Error> {
    let (outermost, mut rest, mut work) = (builder.graph.shape.dimensions - 1, Symbol::LANE_X, Vec::new());
    builder.routine.spread = Spread::Cells;
    for axis in 0..outermost {
        let (extent, next) = (Index::from(Column::Upper(axis)) - Column::Lower(axis), builder.symbol());
        let (passed, lower) = (builder.symbol(), Index::from(Column::Lower(axis)));
        work.extend([
            Statement::Define(next.into(), Definition::Quotient(rest.into(), extent.clone())),
            Statement::Define(passed.into(), Definition::Product(next.into(), extent)),
            Statement::Define(Symbol(axis).into(), Definition::Index(lower + rest - passed)),
        ]);
        rest = next;
    }
    work.push(Statement::Define(
        Symbol(outermost).into(),
        Definition::Index(Index::from(Column::Lower(outermost)) + rest),
    ));
    let is_inside = Test::NotNegative(vec![cells_left(builder, outermost, true)]);
    work.push(Statement::If(is_inside, builder.body(body)?, Vec::new()));
    Ok(work)
}

/// The planes that each thread takes, written out, if it must run no loop.
fn unrolled_depth(builder: &Builder) -> Option<i32> {
    let (graph, device) = (builder.graph, builder.device);
    let bytes: usize = graph.globals.iter().filter_map(|global| Some(global.layout()?.used_bytes())).sum();
    // More planes share more work and more tests, but from memory they are more streams than hardware fetches ahead.
    let is_streamed = graph.shape.dimensions == 3 && bytes > CACHED_BYTES && device.vectorises_branches;
    device.vectorises_threads.then_some(if is_streamed { 1 } else { 8 })
}

/// What threads do, and a shorter way for the groups that pass a test.
type Work = (Vec<Statement>, Option<(Test, Vec<Statement>)>);

/// A thread's transients as it marches.
struct Columns {
    dimensions: usize,
    /// The axes along which threads lie side by side.
    across: usize,
    halo: Offset,
    /// For each transient, its value in this plane and in those before.
    queues: Vec<Vec<Variable>>,
    /// For each transient and lag that other columns read, its array in work-group memory.
    exchanged: BTreeMap<(usize, usize), Base>,
}

impl Columns {
    fn new(builder: &mut Builder, boxes: &Boxes) -> Self {
        let dimensions = builder.graph.shape.dimensions;
        let Transients { lags, exchanged, halo } = Transients::of(boxes, dimensions);
        let queue = |(local, lag): (&crate::graph::Local, usize)| {
            (0..=lag).map(|_| builder.private(Value::new(local.ty, 0.0))).collect()
        };
        let queues = boxes.locals.iter().zip(lags).map(queue).collect();
        builder.routine.group_arrays = exchanged.iter().map(|&(local, _)| boxes.locals[local].ty).collect();
        let exchanged = exchanged.into_iter().zip((0..).map(Base::Group)).collect();
        Self { dimensions, across: (dimensions - 1).max(1), halo, queues, exchanged }
    }

    fn work(&self, builder: &mut Builder, maps: &[(Offset, Map)]) -> Result<Work, Error> {
        let (outermost, has_barriers) = (self.dimensions - 1, !self.exchanged.is_empty());
        let depth = unrolled_depth(builder).filter(|_| self.dimensions > 1 && !has_barriers);
        let overlap = crate::stencil::restrict(self.halo, (1 << self.across) - 1);
        builder.routine.spread = Spread::Columns { overlap, depth };
        let lower = |axis: usize, halo: Offset| Index::from(Column::Lower(axis)) - i64::from(halo[axis]);
        // Falling rows make a missing barrier show on a CPU too, where a group's threads run in rising order.
        let rising = Index::from(Symbol::LANE_Y);
        let lanes =
            [Symbol::LANE_X.into(), if has_barriers { Index::from(Symbol::HEIGHT) - 1 - rising } else { rising }];
        let place = |axis: usize| Definition::Index(lower(axis, overlap) + lanes[axis].clone());
        let mut work: Vec<_> =
            (0..self.across).map(|axis| Statement::Define(Symbol(axis).into(), place(axis))).collect();
        let in_tile: Vec<Index> = (0..self.across).map(|axis| cells_left(builder, axis, axis == 0)).collect();
        let row = builder.symbol();
        if has_barriers {
            work.push(Statement::Define(row.into(), Definition::Product(lanes[1].clone(), Symbol::WIDTH.into())));
        }

        // Every thread must reach every barrier, so with those each map has a test of its own.
        let is_due = |halo: Offset| {
            let late = (0..self.dimensions).filter(|&axis| halo[axis] < self.halo[axis]);
            let late = late.map(|axis| Index::from(Symbol(axis)) - lower(axis, halo));
            Test::NotNegative(late.chain(in_tile.iter().filter(|_| has_barriers).cloned()).collect())
        };
        let plane = self.plane(builder, maps, Index::from(row) + Symbol::LANE_X, is_due)?;
        let (symbol, first) = (Symbol(outermost), lower(outermost, self.halo));
        let march = match depth {
            _ if self.dimensions == 1 => plane,
            None => vec![Statement::Loop(symbol, first, 1, Column::Upper(outermost).into(), plane)],
            Some(depth) => {
                // A whole tile's threads need no tests, which would become masks on every load.
                let (step, planes) = (builder.symbol(), i64::from(depth + self.halo[outermost]));
                let written_out = |plane: Vec<Statement>| {
                    let body = [vec![Statement::Define(symbol.into(), Definition::Index(first.clone() + step))], plane];
                    vec![Statement::Unroll(planes), Statement::Loop(step, 0.into(), 1, planes.into(), body.concat())]
                };
                let in_box = Test::NotNegative(vec![cells_left(builder, outermost, false)]);
                let tested = written_out(vec![Statement::If(in_box, plane.clone(), Vec::new())]);
                let mut size = [Symbol::WIDTH.into(), Symbol::HEIGHT.into(), Index::default()];
                size[outermost] = i64::from(depth).into();
                let spare = |axis: usize| cells_left(builder, axis, axis == 0) + Symbol(axis) + 1 - Column::Lower(axis);
                let is_whole = Test::NotNegative((0..self.dimensions).map(|a| spare(a) - size[a].clone()).collect());
                let shortcut = [work.clone(), written_out(plane)].concat();
                work.push(Statement::If(Test::NotNegative(in_tile), tested, Vec::new()));
                return Ok((work, builder.device.vectorises_branches.then_some((is_whole, shortcut))));
            }
        };
        work.push(Statement::If(Test::NotNegative(if has_barriers { Vec::new() } else { in_tile }), march, Vec::new()));
        Ok((work, None))
    }

    /// All maps in one plane, for the thread with the number `lane` in its group.
    fn plane(
        &self,
        builder: &mut Builder,
        maps: &[(Offset, Map)],
        lane: Index,
        is_due: impl Fn(Offset) -> Test,
    ) -> Result<Vec<Statement>, Error> {
        let (mut plane, mut unseen) = (Vec::new(), BTreeSet::new());
        let publish = |plane: &mut Vec<Statement>, unseen: &mut BTreeSet<_>, (local, lag): (usize, usize)| {
            if let Some(&array) = self.exchanged.get(&(local, lag)) {
                plane.push(Statement::Put(array, lane.clone(), self.queues[local][lag]));
                unseen.insert((local, lag));
            }
        };
        self.exchanged.keys().filter(|(_, lag)| *lag > 0).for_each(|&key| publish(&mut plane, &mut unseen, key));
        for (halo, map) in maps {
            let place = |memlet: &Memlet| Transients::place(memlet, self.dimensions);
            for memlet in map.block.reads().chain(map.block.writes()) {
                let Some((local, lag, column)) = place(memlet) else { continue };
                let value = if column == Offset::ZERO {
                    Expression::Copy(self.queues[local][lag])
                } else {
                    if unseen.contains(&(local, lag)) {
                        plane.push(Statement::Barrier);
                        unseen.clear();
                    }
                    let neighbour = lane.clone() + Index::from(Symbol::WIDTH) * column[1].into() + i64::from(column[0]);
                    Expression::Element(self.exchanged[&(local, lag)], neighbour)
                };
                builder.transients.insert(memlet.clone(), value);
            }
            plane.push(Statement::If(is_due(*halo), builder.body(&[Control::Map(map.clone())])?, Vec::new()));
            map.block.writes().filter_map(place).for_each(|(local, ..)| publish(&mut plane, &mut unseen, (local, 0)));
        }
        // The next plane's values must wait until these have been read.
        plane.extend((!self.exchanged.is_empty() && self.dimensions > 1).then_some(Statement::Barrier));
        let moves = self.queues.iter().flat_map(|queue| queue.windows(2).rev());
        plane.extend(moves.map(|pair| Statement::Assign(pair[1], Expression::Copy(pair[0]))));
        Ok(plane)
    }
}
