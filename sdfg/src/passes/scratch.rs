//! Sizes the tiles, and places every transient in one arena by its lifetime, so that a step allocates nothing.
//!
//! A transient of a march keeps only the rows that will still be read, or none if it never leaves the registers.

use patchflux_dsl::{MAX_DIMENSIONS, Offset, Reach, Type};
use rustc_hash::FxHashMap;

use super::Pipeline;
use crate::Error;
use crate::graph::{
    BoxShape, Boxes, Container, Control, LINE_BYTES, Local, March, PLANE_SLACK, Prefetch, ROW_SLACK, Rows, Sdfg, Slot,
    Tiling, accesses, each_boxes,
};

/// Bounds what is kept for a whole tile, along the axis that a march would not otherwise limit.
const LONGEST_MARCH: i32 = 4096;
/// The tile of a body that keeps its transients whole.
const WHOLE_TILE: [i32; MAX_DIMENSIONS] = [256, 8, 8];

pub(super) fn run(graph: &mut Sdfg, pipeline: &Pipeline) -> Result<(), Error> {
    let (shape, lanes) = (graph.shape, pipeline.lanes(graph));
    let real_bytes = graph.precision.real().bytes() as i64;
    // In 1D, threads must be free to share the row, and in 2D, sweeps to cut a long one.
    let keeps_rows = shape.dimensions == 3 || shape.dimensions == 2 && graph.has_short_rows();
    each_boxes(&mut graph.body, &mut |boxes| {
        let march = boxes.body.iter().find_map(|control| match control {
            Control::March(march) => {
                Some((march.jam as i32, march.strip, !march.streamed.is_empty(), march.prefetch == Prefetch::Patch))
            }
            _ => None,
        });
        let (jam, strip, streams, fetches_patch) = march.unwrap_or((1, None, false, false));
        let planner = Planner {
            shape,
            lanes,
            real_bytes,
            whole_planes: pipeline.schedule.whole_planes.unwrap_or(true),
            has_strips: strip.is_some(),
            needs: needs(boxes, lanes),
            windows: windows(boxes, shape),
        };
        let tile = match (march.is_some(), boxes.locals.iter().all(|local| local.axes == 0)) {
            (true, _) => planner.tile(&boxes.locals, pipeline),
            (false, true) => shape.largest,
            (false, false) => std::array::from_fn(|axis| WHOLE_TILE[axis].min(shape.largest[axis])),
        };
        let whole_rows = shape.whole_rows && keeps_rows && tile[0] >= shape.largest[0];
        let scratch_bytes = planner.place(&mut boxes.locals, tile, whole_rows);
        let (strip, streams) = (strip.unwrap_or(tile[0]), streams && whole_rows);
        boxes.tiling = Some(Tiling { tile, strip, whole_rows, jam, streams, fetches_patch, scratch_bytes });
    });
    Ok(())
}

/// What a transient asks of memory.
#[derive(Clone, Default)]
struct Need {
    /// The first and the last of the body's loops during which it must be kept, if it is ever in memory.
    lifetime: Option<[usize; 2]>,
    /// In a march, the offsets at which it is loaded.
    loaded_at: Option<Vec<Offset>>,
    /// Those of them whose loads may come after the current cell's store. Any other row can be replaced in place.
    loaded_late: Vec<Offset>,
    /// The rows before a tile in which it is written.
    early_rows: i32,
    /// The cells before a tile at which its writes start.
    early_cells: i64,
    /// The cells past a tile's last vector at which they end.
    late_cells: i64,
    /// Whether whole rows of it can be rings.
    is_periodic: bool,
}

fn needs(boxes: &Boxes, lanes: i64) -> Vec<Need> {
    let whole = |local: &Local| Need { early_cells: local.halo[0].into(), ..Need::default() };
    let mut needs: Vec<Need> = boxes.locals.iter().map(whole).collect();
    let keep = |need: &mut Need, [first, last]: [usize; 2]| {
        need.lifetime = Some(need.lifetime.map_or([first, last], |[from, to]| [from.min(first), to.max(last)]));
    };
    let mut now = 0;
    for control in &boxes.body {
        let Control::March(March { loops, .. }) = control else {
            accesses(std::slice::from_ref(control), &mut |access| match access.memlet.container {
                Container::Local(local) if boxes.locals[local].axes != 0 => keep(&mut needs[local], [now, now]),
                _ => {}
            });
            now += 1;
            continue;
        };
        let mut written_in = FxHashMap::default();
        for members in loops {
            let early_rows = members.iter().map(|member| member.halo[1]).max().unwrap_or(0);
            for member in members {
                for memlet in member.map.block.reads() {
                    let Container::Local(local) = memlet.container else { continue };
                    let (need, offset) =
                        (&mut needs[local], memlet.offset(boxes.locals[local].axes).unwrap_or_default());
                    match (written_in.get(&local), offset.axes() & !1 == 0) {
                        (Some(&written), true) if written == now => continue,
                        (Some(&written), true) => keep(need, [written, now]),
                        // What lasts from row to row must outlast the call too, for a march that resumes.
                        _ => keep(need, [0, usize::MAX]),
                    }
                    let is_same_vector =
                        [need.early_cells, need.late_cells, member.lead + i64::from(offset[0])] == [0; 3];
                    if written_in.get(&local) != Some(&now) || !is_same_vector {
                        need.loaded_late.push(offset);
                    }
                    need.loaded_at.iter_mut().for_each(|offsets| offsets.push(offset));
                }
                for memlet in member.map.block.writes() {
                    let Container::Local(local) = memlet.container else { continue };
                    written_in.insert(local, now);
                    needs[local].loaded_at = Some(Vec::new());
                    needs[local].early_rows = if member.halo[1] > 0 { early_rows } else { 0 };
                    needs[local].early_cells = member.early_vectors(lanes) * lanes - member.lead;
                    needs[local].late_cells = member.lead;
                    needs[local].is_periodic = member.is_periodic;
                }
            }
            now += 1;
        }
    }
    needs
}

/// For each field that the body uses, the offsets at which it does.
fn windows(boxes: &Boxes, shape: BoxShape) -> Vec<Reach> {
    let mut windows: FxHashMap<(Container, i64), Reach> = FxHashMap::default();
    accesses(&boxes.body, &mut |access| {
        if let Some((component, offset)) = access.memlet.as_field(shape.dimensions) {
            let here = Reach::default().shifted(offset);
            windows.entry((access.memlet.container, component)).and_modify(|w| *w = w.union(here)).or_insert(here);
        }
    });
    windows.into_values().collect()
}

fn round_up(number: i64, multiple: i64) -> i64 {
    (number + multiple - 1) / multiple * multiple
}

struct Planner {
    shape: BoxShape,
    lanes: i64,
    real_bytes: i64,
    whole_planes: bool,
    has_strips: bool,
    needs: Vec<Need>,
    windows: Vec<Reach>,
}

impl Planner {
    /// How a transient's rows are numbered in a tile, and how many there are.
    fn rows(&self, local: &Local, need: &Need, tile: [i32; MAX_DIMENSIONS]) -> (Rows, i64) {
        let Some(offsets) = &need.loaded_at else {
            let extent =
                |axis: usize| if local.axes >> axis & 1 == 1 { i64::from(tile[axis] + local.halo[axis]) } else { 1 };
            return (Rows::Tile { plane: extent(1) }, extent(1) * extent(2));
        };
        let plane = if offsets.iter().any(|offset| offset[2] != 0) { i64::from(tile[1] + need.early_rows) } else { 0 };
        if plane > 0 && (self.has_strips || self.whole_planes && offsets.iter().any(|offset| offset[1] != 0)) {
            let count = 1 - offsets.iter().map(|offset| i64::from(offset[2])).min().unwrap_or(0);
            return (Rows::Planes { plane, first_row: need.early_rows.into(), count }, count * plane);
        }
        let age = |offset: &Offset| -plane * i64::from(offset[2]) - i64::from(offset[1]);
        let count = offsets.iter().map(age).chain(need.loaded_late.iter().map(|late| 1 + age(late))).fold(1, i64::max);
        (Rows::Ring { plane, count }, count)
    }

    /// The bytes that pass through the cache between a row's first use and its last.
    fn footprint(&self, locals: &[Local], tile: [i32; MAX_DIMENSIONS]) -> usize {
        let field_rows = |window: &Reach| match (self.shape.dimensions, window.span()) {
            (3, span) => i64::from(span[2] + 1) * i64::from(tile[1] + span[1]),
            (_, span) => i64::from(span[1] + 1),
        };
        let kept =
            locals.iter().zip(&self.needs).filter(|(local, need)| need.lifetime.is_some() && local.axes & 1 == 1);
        let marched = kept.filter(|(_, need)| need.loaded_at.is_some());
        let scratch_rows = marched.map(|(local, need)| self.rows(local, need, tile).1);
        let rows: i64 = self.windows.iter().map(field_rows).chain(scratch_rows).sum();
        (rows * (i64::from(tile[0]) + self.lanes) * self.real_bytes) as usize
    }

    /// The widest tile, and then the tallest, whose footprint leaves room in the second cache.
    fn tile(&self, locals: &[Local], pipeline: &Pipeline) -> [i32; MAX_DIMENSIONS] {
        /// Below these, the work that is repeated at a tile's edges outweighs the cache's help.
        const SMALLEST: [i32; 2] = [128, 8];
        let BoxShape { dimensions, largest, .. } = self.shape;
        // In eighths of the cache. In 3D, cutting a row costs more than reaching into the third cache does.
        let rooms = if dimensions == 3 { [12, 5] } else { [2, 2] }.map(|part| pipeline.machine.level2_bytes * part / 8);
        let mut tile = [largest[0], largest[1].min(SMALLEST[1]), largest[2].min(LONGEST_MARCH)];
        for axis in 0..dimensions.min(2) {
            let multiple = if axis == 0 { (LINE_BYTES / 4) as i64 } else { 1 };
            let rounded = |cells: i64| round_up(cells, multiple).min(largest[axis].into()) as i32;
            let sizes =
                (1..=i64::from(largest[axis])).map(|pieces| rounded((i64::from(largest[axis]) + pieces - 1) / pieces));
            let within = |room: usize, most: i32| {
                let fits = |&size: &i32| {
                    let mut trial = tile;
                    trial[axis] = size;
                    size <= SMALLEST[axis] || size <= most && self.footprint(locals, trial) <= room
                };
                sizes.clone().find(fits).unwrap_or(largest[axis])
            };
            tile[axis] = match pipeline.schedule.tile[axis] {
                Some(cells) => rounded(cells.max(1).into()),
                None if axis + 1 == dimensions && axis > 0 => largest[axis].min(LONGEST_MARCH),
                None => match within(rooms[axis], i32::MAX) {
                    // So few rows repeat more work at their edges than reaching into the third cache costs.
                    ..12 if axis == 1 => within(4 * pipeline.machine.level2_bytes, 32),
                    size => size,
                },
            };
        }
        tile
    }

    /// Gives each transient that needs memory a slot, and returns the arena's size.
    fn place(&self, locals: &mut [Local], tile: [i32; MAX_DIMENSIONS], whole_rows: bool) -> usize {
        // Rows of one length let rings of one size share their pointers. An odd number of lines spreads them out.
        let beyond = self.needs.iter().map(|need| need.early_cells + need.late_cells).max().unwrap_or(0);
        let row_cells = round_up(tile[0].into(), self.lanes) + beyond;
        let line = LINE_BYTES as i64;
        let row_bytes = |local: &Local| {
            let element = if local.ty == Type::Bool { self.real_bytes } else { local.ty.bytes() as i64 };
            if local.axes & 1 == 1 { ((round_up(row_cells * element, line) / line) | 1) * line } else { element }
        };
        // In the rows and planes before a tile, a map reads further back than its transients go. Only rings count round.
        let overrun = |(local, need): (&Local, &Need)| match self.rows(local, need, tile).0 {
            Rows::Tile { plane } if local.axes & 4 != 0 => (1 + plane) * row_bytes(local),
            _ => row_bytes(local),
        };
        let overrun = locals.iter().zip(&self.needs).map(overrun).max().unwrap_or(0);
        let margin = round_up(ROW_SLACK * 8 + PLANE_SLACK * overrun, line);

        let mut order: Vec<(usize, [usize; 2])> =
            self.needs.iter().enumerate().filter_map(|(local, need)| Some((local, need.lifetime?))).collect();
        order.sort_by_key(|(_, lifetime)| lifetime[0]);
        // Each block of the arena: its start, its size, and the last loop of its latest tenant.
        let mut blocks: Vec<(i64, i64, usize)> = Vec::new();
        let mut end = margin;
        for (number, [first, last]) in order {
            let (local, need) = (&mut locals[number], &self.needs[number]);
            let (row_bytes, first_cell) = (row_bytes(local), if local.axes & 1 == 1 { need.early_cells } else { 0 });
            let (rows, count) = self.rows(local, need, tile);
            // Odd too, or transients of one size could all start in the same cache set.
            let size = ((round_up(count * row_bytes, line) / line) | 1) * line;
            let vacant = blocks.iter().position(|&(_, room, busy_until)| room >= size && busy_until < first);
            let block = vacant.unwrap_or_else(|| {
                blocks.push((end, size, last));
                end += size;
                blocks.len() - 1
            });
            blocks[block].2 = last;
            let period = (whole_rows && need.is_periodic).then_some(tile[0].into());
            let first_cell = if period.is_some() { -need.late_cells } else { first_cell };
            local.slot = Some(Slot { start: blocks[block].0, first_cell, period, row_bytes, rows });
        }
        if blocks.is_empty() { 0 } else { (end + margin) as usize }
    }
}
