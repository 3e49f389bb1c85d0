//! Lowers each closure of a scheduled graph to a function.

use std::collections::{BTreeMap, BTreeSet};

use patchflux_dsl::{Offset, Type, Value};
use rustc_hash::FxHashMap;

use super::row::{Member, Row};
use super::variables::Variables;
use super::{Base, Expression, Function, Statement, Test, Variable};
use crate::graph::{
    Closure, Column, Combine, Container, Control, Index, Map, Memlet, NARROW_CELLS, Passing, Range, Rows, Scope, Sdfg,
    Symbol, X, axes_in, box_range,
};
use crate::{Error, Pipeline};

/// The functions of a graph that `pipeline` has been run on, in the order in which a launch calls them.
pub fn functions(graph: &Sdfg, pipeline: &Pipeline) -> Result<Vec<Function>, Error> {
    let lower = |control: &Control| match control {
        Control::Closure(closure) => Lowering::function(graph, pipeline, closure),
        _ => Err(Error::Invalid(format!("`{}` has not been outlined", graph.name))),
    };
    graph.body.iter().map(lower).collect()
}

/// Where an element lies.
pub(super) struct Location {
    pub base: Base,
    pub ty: Type,
    /// The elements from the base to it, or in a ring to its row's start.
    pub distance: Index,
    /// Its cell and the period, if its row is a ring.
    pub ring: Option<(Index, i64)>,
}

/// What the parts of one function share.
pub(super) struct Lowering<'a> {
    pub graph: &'a Sdfg,
    pub pipeline: &'a Pipeline,
    pub closure: &'a Closure,
    pub scope: Scope<'a>,
    pub lanes: i64,
    pub variables: Variables,
    pub pointers: usize,
    /// The variable that holds each scalar.
    pub scalars: FxHashMap<Container, Variable>,
    /// For each reduction and each further plane of a jammed loop, a share of its own.
    pub shares: BTreeMap<(Container, i64), Variable>,
    /// The arrays that the current march stores past the caches.
    pub streamed: BTreeSet<Container>,
    /// Whether that march has several loops along short rows, where shuffles cost more than loads that split a line.
    pub loads_unaligned: bool,
}

impl<'a> Lowering<'a> {
    fn function(graph: &'a Sdfg, pipeline: &'a Pipeline, closure: &'a Closure) -> Result<Function, Error> {
        let (locals, body, tiling) = match &closure.body[..] {
            [Control::Boxes(boxes)] => (&boxes.locals[..], &boxes.body, boxes.tiling),
            _ => (&[][..], &closure.body, None),
        };
        let (scope, lanes) = (Scope { globals: &graph.globals, locals }, pipeline.lanes(graph));
        let (variables, pointers, scalars, shares, streamed, loads_unaligned) = Default::default();
        let mut lowering = Self {
            graph,
            pipeline,
            closure,
            scope,
            lanes,
            variables,
            pointers,
            scalars,
            shares,
            streamed,
            loads_unaligned,
        };

        let mut returns = Vec::new();
        for (place, capture) in closure.captures.iter().enumerate() {
            let global = &graph.globals[capture.global];
            if capture.passing != Passing::Pointer {
                let scalar = lowering.variables.declare(global.ty, Expression::Captured(place));
                lowering.scalars.insert(Container::Global(capture.global), scalar);
                returns.extend((capture.passing != Passing::Value).then_some(Statement::Return(place, scalar)));
            } else if global.ty == Type::Bool {
                return Err(Error::Invalid(format!(
                    "`{}` is an array of masks, which cannot be compiled",
                    global.name
                )));
            }
        }
        for (number, local) in locals.iter().enumerate().filter(|(_, local)| local.axes == 0) {
            let scalar = lowering.variables.declare(local.ty, Expression::Constant(Value::new(local.ty, 0.0)));
            lowering.scalars.insert(Container::Local(number), scalar);
        }
        let body = lowering.body(body)?;

        let row = lowering.baked_row();
        let Variables { types, sources, header, .. } = lowering.variables;
        let body = [header, body, returns].concat();
        Ok(Function { captures: closure.captures.clone(), tiling, row, types, sources, body })
    }

    /// The reduction of which a container holds a share in each lane.
    pub fn partial(&self, container: Container) -> Option<Combine> {
        if let Container::Local(local) = container { self.scope.locals[local].partial } else { None }
    }

    /// One plane's share of a reduction. With one for all planes, each would wait for the one before.
    pub fn share(&mut self, container: Container, plane: i64) -> Variable {
        let scalar = self.scalars[&container];
        let (ty, Some(combine)) = (self.variables.types[scalar.0], self.partial(container)) else { return scalar };
        self.shares.get(&(container, plane)).copied().unwrap_or_else(|| {
            let share = self.variables.declare(ty, Expression::Constant(combine.identity(ty)));
            self.shares.insert((container, plane), share);
            share
        })
    }

    fn body(&mut self, body: &[Control]) -> Result<Vec<Statement>, Error> {
        let mut statements = Vec::new();
        for control in body {
            match control {
                Control::Map(map) => statements.push(self.map(map)),
                Control::March(march) => statements.extend(self.march(march)),
                Control::Loop(range, body) => statements.push(counted(range, self.body(body)?)),
                Control::Branch(mask, then, otherwise) => {
                    statements.push(Statement::If(
                        Test::Mask(self.scalars[mask]),
                        self.body(then)?,
                        self.body(otherwise)?,
                    ));
                }
                Control::Execution(block) => {
                    for part in [&block.before, &block.body, &block.after] {
                        statements.extend(self.body(part)?);
                    }
                }
                Control::Library(_) | Control::Boxes(_) | Control::Closure(_) => {
                    return Err(Error::Invalid(format!("`{}` has not been through every pass", self.graph.name)));
                }
            }
        }
        Ok(statements)
    }

    /// A map on its own: vectors along its innermost range if the subscripts allow, and one element at a time if not.
    fn map(&mut self, map: &Map) -> Statement {
        let can_be_narrow = !self.graph.shape.whole_rows;
        let members = [Member { block: &map.block, lead: 0, early_vectors: 0, plane: 0 }];
        let (along, outer) = match map.ranges.split_last() {
            Some((inner, outer)) if Row::can_vectorise(self, &map.block, inner) => (Some(inner), outer),
            _ => (None, &map.ranges[..]),
        };
        let mut nest = |along: Option<&Range>| {
            let row = Statement::Scope(Row::plain(self, &members, along));
            outer.iter().rev().fold(row, |inner, range| counted(range, vec![inner]))
        };
        // Ghosts lie in rows of one or two cells, on which a copy would spend most of its time counting.
        let is_copy = |row: &&Range| {
            map.block.operations() == 0
                && map.block.reads().next().is_some()
                && !outer.is_empty()
                && **row == box_range(1, Offset::ZERO)[0]
        };
        let Some(row) = along.filter(is_copy).filter(|_| can_be_narrow) else { return nest(along) };
        (1..=NARROW_CELLS).rev().fold(nest(along), |wider, cells| {
            let upper = row.lower.clone() + i64::from(cells);
            let fits = Test::NotNegative(vec![upper.clone() - row.upper.clone()]);
            Statement::If(fits, vec![nest(Some(&Range { upper, ..row.clone() }))], vec![wider])
        })
    }

    /// Where an element of an array or of a transient in scratch lies.
    pub fn locate(&self, memlet: &Memlet) -> Option<Location> {
        let number = match memlet.container {
            Container::Global(global) => {
                let layout = self.graph.globals[global].layout()?;
                let capture = self.closure.captures.iter().position(|capture| capture.global == global)?;
                let ring = layout.period().map(|period| (memlet.subscripts[X].clone(), period));
                let around = ring.clone().map_or(0.into(), |(cell, period)| cell.remainder(period));
                let distance = layout.address(&memlet.subscripts) - around;
                return Some(Location { base: Base::Capture(capture), ty: layout.ty(), distance, ring });
            }
            Container::Local(number) => number,
        };
        let local = &self.scope.locals[number];
        let slot = local.slot?;
        let bytes = if local.ty == Type::Bool { self.graph.precision.real() } else { local.ty }.bytes() as i64;
        let (mut absolute, mut relative): ([Index; 3], [Index; 3]) = Default::default();
        for (axis, subscript) in axes_in(local.axes).zip(&memlet.subscripts) {
            let first = if axis == 0 { slot.first_cell } else { local.halo[axis].into() };
            relative[axis] = subscript.clone() - Column::Lower(axis) + first;
            absolute[axis] = subscript.clone();
        }
        let ([cell, row, plane], [_, y, z]) = (relative, absolute);
        let row = match slot.rows {
            Rows::Tile { plane: rows } => plane * rows + row,
            Rows::Planes { plane: rows, first_row, count } => {
                z.remainder(count) * rows + y - Column::Lower(1) + first_row
            }
            Rows::Ring { plane: rows, count } => (z * rows + y).remainder(count),
        };
        let (cell, ring) = match slot.period {
            Some(period) => (0.into(), Some((cell + Column::Lower(0), period))),
            None => (cell, None),
        };
        let distance = row * (slot.row_bytes / bytes) + cell + slot.start / bytes;
        Some(Location { base: Base::Scratch, ty: local.ty, distance, ring })
    }

    /// The length of every row of every tile, if that is one number.
    pub fn baked_row(&self) -> Option<i64> {
        self.closure.tiling()?.whole_rows.then_some(self.graph.shape.largest[0].into())
    }

    /// Whether every row is a whole number of vectors.
    pub fn rows_fill_vectors(&self) -> bool {
        self.graph.shape.whole_rows && i64::from(self.graph.shape.largest[0]) % self.lanes == 0
    }

    /// The symbol of the outermost axis.
    pub fn outermost(&self) -> Symbol {
        Symbol(self.graph.shape.dimensions - 1)
    }
}

pub(super) fn counted(range: &Range, body: Vec<Statement>) -> Statement {
    Statement::Loop(range.symbol, range.lower.clone(), 1, range.upper.clone(), body)
}
