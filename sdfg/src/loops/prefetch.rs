//! Which rows each of a march's loops asks for ahead of their use.

use std::collections::{BTreeMap, BTreeSet};

use patchflux_dsl::{MAX_DIMENSIONS, Offset};

use super::STRIP;
use super::function::Lowering;
use super::{Address, Statement, Test};
use crate::graph::{Column, Container, Index, LINE_BYTES, March, Memlet, PLANE_SLACK, Prefetch, Symbol, X};

/// Rows so short that one is over before its request is served are fetched this far ahead, along each field.
const BYTES_AHEAD: usize = 1024;

/// Rows to fetch ahead of their use.
#[derive(Clone)]
pub(super) struct Stream {
    /// The first of them.
    pub row: Memlet,
    /// How many follow each other in memory. They are asked for in that order, which the hardware then runs ahead of.
    pub rows: i64,
    /// The level of the cache to fetch it to.
    pub level: u8,
    pub turns: Vec<Turn>,
}

/// Where a march goes on, once the row ahead lies past the tile's last.
#[derive(Clone)]
pub(super) struct Turn {
    /// It is made if none of these is negative.
    pub tests: Vec<Index>,
    /// The cells that it moves along each axis.
    pub cells: [Index; MAX_DIMENSIONS],
}

impl Lowering<'_> {
    /// For each loop, the rows that it fetches for later.
    ///
    /// The hardware prefetches a stream only while a loop reads it, so memory would idle during the other loops.
    /// Each takes a share of the streams that matches its share of the work.
    pub fn streams(&self, march: &March, planes: i64) -> Vec<Vec<Stream>> {
        let dimensions = self.graph.shape.dimensions;
        let mut shares: Vec<Vec<Stream>> = vec![Vec::new(); march.loops.len()];
        // A loop without rolling rows is through a strip's row so soon that the hardware fetches none of its layers in time.
        let is_hasty = march.strip.is_some() && march.loops.iter().flatten().all(|member| member.halo.axes() & !1 == 0);
        let row_bytes = self.graph.shape.largest[0] as usize * self.graph.precision.real().bytes();
        // Rings, which have no ghosts between them, only lose by that.
        let rows_ahead =
            if self.graph.period().is_some() { 1 } else { (BYTES_AHEAD / row_bytes).min(PLANE_SLACK as usize) as i32 };
        let (ahead, level) = match march.prefetch {
            _ if dimensions == 1 => return shares,
            Prefetch::Off | Prefetch::Patch => return shares,
            Prefetch::Row if dimensions == 3 => (Offset::along(1, rows_ahead.max(1 + i32::from(is_hasty))), 1),
            Prefetch::Row => (Offset::along(1, rows_ahead.max(planes as i32)), 1),
            Prefetch::Plane => (Offset::along(dimensions - 1, planes as i32), 2),
        };
        // For each field and each layer of the outermost axis that is used, its foremost row.
        let mut foremost: BTreeMap<_, BTreeMap<i32, Offset>> = BTreeMap::new();
        for block in march.loops.iter().flatten().map(|member| &member.map.block) {
            for (memlet, plane) in block.reads().chain(block.writes()).flat_map(|m| (0..planes).map(move |p| (m, p))) {
                let field = memlet.as_field(dimensions).filter(|_| !self.streamed.contains(&memlet.container));
                let Some((component, offset)) = field else { continue };
                let row = Offset([0, offset[1], offset[2]]) + Offset::along(dimensions - 1, plane as i32);
                let layers = foremost.entry((memlet.container, component)).or_default();
                let known = layers.entry(row[dimensions - 1]).or_insert(row);
                *known = row.max(*known);
            }
        }
        let turns = if level == 1 && dimensions == 3 { turns(march, ahead[1], planes) } else { Vec::new() };
        let work: Vec<usize> =
            march.loops.iter().map(|l| 1 + l.iter().map(|m| m.map.block.operations()).sum::<usize>()).collect();
        // Only the newest layers come from afar.
        let newest = if is_hasty { usize::MAX } else { planes as usize };
        let mut wanted = BTreeSet::new();
        for (&(array, component), layers) in &foremost {
            wanted.extend(layers.values().rev().take(newest).map(|&row| (array, row + ahead, component)));
        }
        let mut counts = vec![0; work.len()];
        for _ in &wanted {
            let idlest = (0..work.len()).max_by_key(|&number| 1000 * work[number] / (counts[number] + 1));
            counts[idlest.unwrap_or(0)] += 1;
        }
        let (mut wanted, is_whole) = (wanted.into_iter(), self.baked_row().is_some() && march.strip.is_none());
        for (share, count) in shares.iter_mut().zip(counts) {
            for (array, row, component) in wanted.by_ref().take(count) {
                let field = |component| Memlet::field(array, component, dimensions, row);
                match share.last_mut() {
                    Some(last) if is_whole && last.row == field(component - last.rows) => last.rows += 1,
                    _ => share.push(Stream { row: field(component), rows: 1, level, turns: turns.clone() }),
                }
            }
        }
        shares
    }

    /// For each loop, its share of the requests by which a march's rows together fetch all of the next patch.
    pub fn next_patch(&mut self, march: &March, planes: i64) -> Vec<Option<Statement>> {
        let (dimensions, loops) = (self.graph.shape.dimensions, march.loops.len());
        if march.prefetch != Prefetch::Patch {
            return vec![None; loops];
        }
        let blocks = march.loops.iter().flatten().map(|member| &member.map.block);
        let fields =
            blocks.flat_map(|block| block.reads().chain(block.writes())).filter(|m| m.as_field(dimensions).is_some());
        let arrays: BTreeSet<Container> = fields.map(|memlet| memlet.container).collect();
        let (row, mut bodies) = (Symbol(1), vec![Vec::new(); loops]);
        for &container in arrays.difference(&self.streamed) {
            let Container::Global(array) = container else { continue };
            let layout = self.graph.globals[array].layout().expect("a field is of an array");
            let (extents, line) = (layout.extents(), (LINE_BYTES / layout.ty().bytes()) as i64);
            let rows = i64::from(self.graph.shape.largest[1]);
            let lines = (extents[0].stride / line + rows - 1) / rows;
            let first = [Column::Source.into(), 0.into(), 0.into(), extents[X + 1].lower.into()];
            let first =
                self.locate(&Memlet { container, subscripts: first.into_iter().collect() }).expect("it is an array");
            let mut requests = 0..lines * planes;
            for (number, body) in bodies.iter_mut().enumerate() {
                self.pointers += 1;
                let start = first.distance.clone() + Index::from(row) * (lines * line);
                body.push(Statement::Pointer(self.pointers, first.ty, first.base, start));
                let (pointer, share) = (self.pointers, requests.clone().count().div_ceil(loops - number));
                let request = |place: i64| Statement::Prefetch(Address { pointer, offset: (place * line).into() }, 2);
                body.extend(requests.by_ref().take(share).map(request));
            }
        }
        let is_inside = || Test::NotNegative(vec![Index::from(row) - Column::Lower(1)]);
        bodies.into_iter().map(|body| Some(Statement::If(is_inside(), body, Vec::new()))).collect()
    }
}

/// To the first row of the next strip, and from the last strip to the next planes.
fn turns(march: &March, rows_ahead: i32, planes: i64) -> Vec<Turn> {
    let [lower, upper] = [Column::Lower, Column::Upper].map(|column| move |axis| Index::from(column(axis)));
    let halo = march.loops.iter().flatten().map(|member| i64::from(member.halo[1])).max().unwrap_or(0);
    let (past, back) = (Index::from(Symbol(1)) + i64::from(rows_ahead) - upper(1), lower(1) - halo - upper(1));
    let Some(strip) = march.strip.map(i64::from) else {
        return vec![Turn { tests: vec![past], cells: [0.into(), back, planes.into()] }];
    };
    let is_last = Index::from(STRIP[1]) - upper(0);
    vec![
        Turn { tests: vec![past.clone()], cells: [strip.into(), back, 0.into()] },
        Turn { tests: vec![past, is_last], cells: [lower(0) - STRIP[0] - strip, 0.into(), planes.into()] },
    ]
}
