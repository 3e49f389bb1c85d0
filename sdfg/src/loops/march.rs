//! Lowers a march: the loops over planes and rows, and which maps run in the rows before a tile.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use patchflux_dsl::{MAX_DIMENSIONS, Value};

use super::function::Lowering;
use super::prefetch::Stream;
use super::row::{Member, Row};
use super::{STRIP, Statement, Test};
use crate::graph::{Column, Index, March, Range, RowMap, Symbol, box_range};

/// The most cells along an axis of a box that counts as small.
const SMALL_BOX: i32 = 48;

impl Lowering<'_> {
    pub fn march(&mut self, march: &March) -> Vec<Statement> {
        let dimensions = self.graph.shape.dimensions;
        self.loads_unaligned = march.loops.len() > 1 && self.is_small(0) && self.graph.period().is_none();
        if self.baked_row().is_some() {
            self.streamed = march.streamed.clone();
        }
        let halo =
            |axis: usize| march.loops.iter().flatten().map(|member| i64::from(member.halo[axis])).max().unwrap_or(0);
        let sweep = |lowering: &mut Self, planes: i64| {
            let requests = lowering.streams(march, planes).into_iter().zip(lowering.next_patch(march, planes));
            let mut rows = Vec::new();
            for (members, (streams, next_patch)) in march.loops.iter().zip(requests) {
                rows.extend(next_patch);
                rows.extend(lowering.variants(members, march.strip.is_some(), planes, &streams));
            }
            if dimensions < MAX_DIMENSIONS {
                return rows;
            }
            let [lower, upper] = [Column::Lower, Column::Upper].map(|column| move |axis| Index::from(column(axis)));
            let plane = Statement::Loop(Symbol(1), lower(1) - halo(1), 1, upper(1), rows);
            vec![
                march
                    .strip
                    .map_or(plane.clone(), |cells| Statement::Strips(lower(0), cells.into(), upper(0), vec![plane])),
            ]
        };
        if dimensions == 1 {
            return sweep(self, 1);
        }

        let outermost = self.outermost();
        let [lower, upper] = [Column::Lower, Column::Upper].map(|column| Index::from(column(outermost.0)));
        let mut start = lower + (Index::from(Column::Resume) - 1) * halo(outermost.0);
        let mut statements = Vec::new();
        if march.jam > 1 {
            let end = upper.clone() - (upper.clone() - start.clone()).remainder(march.jam);
            statements.push(Statement::Loop(outermost, start, march.jam, end.clone(), sweep(self, march.jam)));
            start = end;
        }
        statements.push(Statement::Loop(outermost, start, 1, upper, sweep(self, 1)));
        for ((container, _), share) in std::mem::take(&mut self.shares) {
            let (scalar, zero) = (self.scalars[&container], Value::new(self.variables.types[share.0], 0.0));
            let joined = self
                .partial(container)
                .map(|combine| combine.expression(scalar, share, || self.variables.constant(zero)));
            statements.extend(joined.map(|joined| Statement::Assign(scalar, joined)));
        }
        self.streamed.clear();
        statements
    }

    fn is_small(&self, axis: usize) -> bool {
        self.graph.shape.largest[axis] <= SMALL_BOX
    }

    /// One loop along the row, and cut-down copies of it for the rows and planes before the tile.
    fn variants(&mut self, members: &[RowMap], has_strips: bool, planes: i64, streams: &[Stream]) -> Vec<Statement> {
        // For each set of maps, how far before the tile it runs along y and z.
        let mut variants: BTreeMap<Vec<usize>, [i32; 2]> = BTreeMap::new();
        let halo = |member: usize, axis: usize| members[member].halo[1 + axis];
        // Where the rows before a box are much of its work, each halo is worth a copy, so that no map starts too early.
        let is_exact = |axis: usize| self.is_small(1 + axis);
        let depths = |axis: usize| {
            let exact = (0..members.len()).map(|member| halo(member, axis)).filter(|_| is_exact(axis));
            exact.chain([0, 1]).collect::<BTreeSet<i32>>()
        };
        for early in depths(0).into_iter().flat_map(|y| depths(1).into_iter().map(move |z| [y, z])) {
            let runs = |&member: &usize| (0..2).all(|axis| halo(member, axis) >= early[axis]);
            let running: Vec<usize> = (0..members.len()).filter(runs).collect();
            for (axis, &early) in early.iter().enumerate() {
                if let Some(widest) = running.iter().map(|&member| halo(member, axis)).max() {
                    let depth = &mut variants.entry(running.clone()).or_default()[axis];
                    *depth = (*depth).max(if is_exact(axis) || early == 0 { early } else { widest });
                }
            }
        }
        let mut variants: Vec<_> = variants.into_iter().collect();
        variants.sort_by_key(|(running, _)| Reverse(running.len()));

        let mut statements = Vec::new();
        for (running, depth) in variants.into_iter().rev() {
            let running: Vec<&RowMap> = running.iter().map(|&member| &members[member]).collect();
            let past_start = |axis: usize| Index::from(Symbol(axis)) - Column::Lower(axis) + i64::from(depth[axis - 1]);
            let test = Test::NotNegative((1..self.graph.shape.dimensions).map(past_start).collect());
            statements = vec![Statement::If(test, self.row(&running, has_strips, planes, streams), statements)];
        }
        statements
    }

    /// The loop along a row or a strip, after what only the row's first strip has to do.
    fn row(&mut self, maps: &[&RowMap], has_strips: bool, planes: i64, streams: &[Stream]) -> Vec<Statement> {
        let whole = box_range(1, Default::default()).remove(0);
        let [lower, upper] = STRIP.map(Index::from);
        let range = if has_strips { Range { symbol: Symbol::X, lower, upper } } else { whole.clone() };
        let (mut statements, mut members) = (Vec::new(), Vec::new());
        for (plane, map) in (0..planes).flat_map(|plane| maps.iter().map(move |map| (plane, map))) {
            let member =
                Member { block: &map.map.block, lead: map.lead, early_vectors: map.early_vectors(self.lanes), plane };
            // A ring closes only in the last strip, which is too late for the first.
            let is_ring = map.is_periodic && self.baked_row().is_some() && !has_strips;
            let early_vectors =
                map.warm_up.filter(|_| is_ring || has_strips && map.outlasts_strips).unwrap_or(member.early_vectors);
            if !is_ring && early_vectors < member.early_vectors {
                let is_first = Test::NotNegative(vec![whole.lower.clone() - range.lower.clone()]);
                statements.push(Statement::If(
                    is_first,
                    Row::early(self, &[member], &whole, early_vectors),
                    Vec::new(),
                ));
            }
            members.push(Member { early_vectors, ..member });
        }
        statements.extend(Row::marching(self, &members, &range, streams));
        statements
    }
}
