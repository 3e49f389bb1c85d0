//! Lowers a march: the loops over planes and rows, and which maps run in the rows before a tile.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use patchflux_dsl::{MAX_DIMENSIONS, Offset, Value};

use super::function::Lowering;
use super::row::{Member, Row};
use super::{Statement, Test};
use crate::graph::{Block, Column, Container, Index, March, Memlet, Prefetch, RowMap, Symbol};

/// A row to fetch ahead of its use.
#[derive(Clone)]
pub(super) struct Stream {
    pub row: Memlet,
    /// The level of the cache to fetch it to.
    pub level: u8,
    /// If the first is not negative, the row lies past the tile's last, and the march goes on that many rows back
    /// and planes ahead.
    pub turn: Option<(Index, Index, i64)>,
}

impl Lowering<'_> {
    pub fn march(&mut self, march: &March) -> Vec<Statement> {
        let dimensions = self.graph.shape.dimensions;
        let blocks = || march.loops.iter().flatten().map(|member| &member.map.block);
        let is_aligned = self.baked_row().is_some();
        let is_read = |array: &Container| blocks().flat_map(Block::reads).any(|read| read.container == *array);
        let written = blocks().flat_map(Block::writes).map(|memlet| memlet.container);
        self.streamed = written.filter(|array| march.streams && is_aligned && !is_read(array)).collect();
        let halo =
            |axis: usize| march.loops.iter().flatten().map(|member| i64::from(member.halo[axis])).max().unwrap_or(0);
        let sweep = |lowering: &mut Self, planes: i64| {
            let streams = lowering.streams(march, planes);
            let loops = march.loops.iter().zip(streams);
            let rows: Vec<Statement> =
                loops.flat_map(|(members, streams)| lowering.variants(members, planes, &streams)).collect();
            if dimensions < MAX_DIMENSIONS {
                return rows;
            }
            vec![Statement::Loop(Symbol(1), Index::from(Column::Lower(1)) - halo(1), 1, Column::Upper(1).into(), rows)]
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
            let (scalar, zero) = (self.scalars[&container], Value::new(self.types[share.0], 0.0));
            let joined =
                self.partial(container).map(|combine| combine.expression(scalar, share, || self.constant(zero)));
            statements.extend(joined.map(|joined| Statement::Assign(scalar, joined)));
        }
        self.streamed.clear();
        statements
    }

    /// One loop along the row, and cut-down copies of it for the rows and planes before the tile.
    fn variants(&mut self, members: &[RowMap], planes: i64, streams: &[Stream]) -> Vec<Statement> {
        // For each set of maps, how far before the tile it runs along y and z.
        let mut variants: BTreeMap<Vec<usize>, [i32; 2]> = BTreeMap::new();
        for early in [[false, false], [true, false], [false, true], [true, true]] {
            let halo = |member: usize, axis: usize| members[member].halo[1 + axis];
            let runs = |&member: &usize| (0..2).all(|axis| !early[axis] || halo(member, axis) > 0);
            let running: Vec<usize> = (0..members.len()).filter(runs).collect();
            for (axis, &is_early) in early.iter().enumerate() {
                if let Some(widest) = running.iter().map(|&member| halo(member, axis)).max() {
                    let depth = &mut variants.entry(running.clone()).or_default()[axis];
                    *depth = if is_early { widest } else { *depth };
                }
            }
        }
        let mut variants: Vec<_> = variants.into_iter().collect();
        variants.sort_by_key(|(running, _)| Reverse(running.len()));

        let mut statements = Vec::new();
        for (running, depth) in variants.into_iter().rev() {
            let lanes = self.lanes;
            let members: Vec<Member> = (0..planes)
                .flat_map(|plane| running.iter().map(move |&member| (plane, &members[member])))
                .map(|(plane, m)| Member {
                    block: &m.map.block,
                    lead: m.lead,
                    early_vectors: m.early_vectors(lanes),
                    plane,
                })
                .collect();
            let past_start = |axis: usize| Index::from(Symbol(axis)) - Column::Lower(axis) + i64::from(depth[axis - 1]);
            let test = Test::NotNegative((1..self.graph.shape.dimensions).map(past_start).collect());
            statements = vec![Statement::If(test, Row::marching(self, &members, streams), statements)];
        }
        statements
    }

    /// For each loop, the rows that it fetches for later.
    ///
    /// The hardware prefetches a stream only while a loop reads it, so memory would idle during the other loops.
    /// Each takes a share of the streams that matches its share of the work.
    fn streams(&self, march: &March, planes: i64) -> Vec<Vec<Stream>> {
        let dimensions = self.graph.shape.dimensions;
        let mut shares = vec![Vec::new(); march.loops.len()];
        let has_strips = self.has_strips();
        let (ahead, level) = match march.prefetch {
            _ if dimensions == 1 => return shares,
            Prefetch::Off => return shares,
            Prefetch::Row if dimensions == 3 => (Offset::along(1, 1 + i32::from(has_strips)), 1),
            Prefetch::Row => (Offset::along(1, planes as i32), 1),
            Prefetch::Plane => (Offset::along(dimensions - 1, planes as i32), 2),
        };
        // For each field and each layer of the outermost axis that is used, its foremost row.
        let mut foremost: BTreeMap<_, BTreeMap<i32, Offset>> = BTreeMap::new();
        for block in march.loops.iter().flatten().map(|member| &member.map.block) {
            for (memlet, plane) in block.reads().chain(block.writes()).flat_map(|m| (0..planes).map(move |p| (m, p))) {
                let field = memlet.as_field(dimensions).filter(|_| !self.streamed.contains(&memlet.container));
                let Some((component, offset)) = field else { continue };
                let row = Offset([0, offset[1], offset[2]]) + Offset::along(dimensions - 1, plane as i32);
                let known = foremost
                    .entry((memlet.container, component))
                    .or_default()
                    .entry(row[dimensions - 1])
                    .or_insert(row);
                *known = row.max(*known);
            }
        }
        // Only the newest layers come from afar, but strips are too short for the hardware to fetch even the others.
        let layers = if has_strips { usize::MAX } else { planes as usize };
        let turn = (level == 1 && dimensions == 3 && !has_strips).then(|| {
            let halo = march.loops.iter().flatten().map(|member| i64::from(member.halo[1])).max().unwrap_or(0);
            let upper = Index::from(Column::Upper(1));
            (Index::from(Symbol(1)) + 1 - upper.clone(), upper - Column::Lower(1) + halo, planes)
        });
        let streams = foremost.iter().flat_map(|(&(array, component), rows)| {
            let rows = rows
                .values()
                .rev()
                .take(layers)
                .map(move |&row| Memlet::field(array, component, dimensions, row + ahead));
            rows.map(|row| Stream { row, level, turn: turn.clone() })
        });
        let work: Vec<usize> =
            march.loops.iter().map(|l| 1 + l.iter().map(|m| m.map.block.operations()).sum::<usize>()).collect();
        for stream in streams {
            if let Some(idlest) = (0..work.len()).max_by_key(|&number| 1000 * work[number] / (shares[number].len() + 1))
            {
                shares[idlest].push(stream);
            }
        }
        shares
    }
}
