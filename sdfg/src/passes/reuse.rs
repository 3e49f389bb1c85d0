//! How a march's loops meet the caches: the planes that they take at once, their strips, and what they fetch ahead.

use patchflux_dsl::Offset;
use rustc_hash::FxHashSet;

use super::Pipeline;
use crate::graph::{Block, Container, LINE_BYTES, March, Memlet, Prefetch, RowMap, Sdfg};

/// The most planes in one loop. More save few loads and need many registers.
const MOST_PLANES: i64 = 4;
/// Beyond this many operations in all, a loop has no registers left for another plane.
const MOST_JAMMED_OPERATIONS: usize = 160;
/// Shorter strips than this spend more on their ends than they save.
const SHORTEST_STRIP_LINES: usize = 4;
/// A loop with fewer cycles than this for each field has no time to spare for prefetch instructions.
const CYCLES_TO_PREFETCH: f64 = 3.0;
/// With more than this, arithmetic hides the reading, and only fetching lines that are about to be replaced is left.
const CYCLES_TO_STREAM: f64 = 9.0;
/// A row's ends stay in cache for its ghosts and are not fetched ahead, which in a shorter row costs more than it saves.
const SHORTEST_STREAMED_LINES: usize = 12;

/// The march of `loops`, with what the schedule leaves open chosen for the machine's caches.
pub(super) fn march(graph: &Sdfg, loops: Vec<Vec<RowMap>>, can_strip: bool, pipeline: &Pipeline) -> March {
    let (schedule, machine, dimensions) = (&pipeline.schedule, &pipeline.machine, graph.shape.dimensions);
    let blocks: Vec<&Block> = loops.iter().flatten().map(|member| &member.map.block).collect();
    let line_cells = LINE_BYTES / graph.precision.real().bytes();
    let row_lines = (graph.shape.largest[0] as usize).div_ceil(line_cells) + 1;
    let lines_in_level1 = |planes| machine.level1_bytes / LINE_BYTES / rows(&blocks, dimensions, planes).max(1);

    // Planes can share a loop if all that its maps pass on stays in registers.
    let can_jam = loops.len() == 1 && dimensions > 1 && loops[0].iter().all(|member| member.halo.axes() & !1 == 0);
    let shared = if can_jam { shared_loads(&blocks, dimensions) } else { 0 };
    let operations: usize = blocks.iter().map(|block| block.operations()).sum();
    let most = match shared {
        0 => 1,
        _ if shared > machine.vector_registers => 1,
        _ if shared > machine.vector_registers / 2 => 2,
        _ => ((MOST_JAMMED_OPERATIONS / operations.max(1)) as i64).clamp(1, MOST_PLANES),
    };
    // In 3D a row is used again by the next few rows, and must stay in the first cache. A narrow stencil gives up
    // planes for that, and a wide one, which gains more by them, takes strips.
    let reads = blocks.iter().flat_map(|block| block.reads()).filter_map(|memlet| memlet.as_field(dimensions));
    let is_wide =
        reads.map(|(_, offset)| offset[dimensions - 1]).collect::<FxHashSet<_>>().len() > MOST_PLANES as usize;
    let fits = |planes| dimensions < 3 || lines_in_level1(planes) >= row_lines;
    let planes = if is_wide { most } else { (1..=most).rfind(|&planes| fits(planes)).unwrap_or(1) };
    let jam = schedule.jam.filter(|_| can_jam).map_or(planes, |planes| planes.clamp(1, 8));
    // Strips that are fetched ahead in full need room for that too.
    let strip_lines = (lines_in_level1(jam) / if can_jam { 3 } else { 2 }).max(SHORTEST_STRIP_LINES);
    let needs_strips = !fits(jam) && loops.len() == 1 && (is_wide || !can_jam);
    let even = needs_strips.then(|| (row_lines - 1).div_ceil((row_lines - 1).div_ceil(strip_lines)));
    let asked = schedule.strip.map(|cells| (cells.clamp(1, 1 << 30) as usize).div_ceil(line_cells));
    let strip =
        asked.or(even).filter(|&lines| can_strip && lines + 1 < row_lines).map(|lines| (lines * line_cells) as i32);

    let bytes: usize = graph.globals.iter().filter_map(|global| Some(global.layout()?.used_bytes())).sum();
    let accesses = || blocks.iter().flat_map(|block| block.reads().chain(block.writes()));
    let fields: FxHashSet<_> = accesses().filter_map(|m| Some((m.container, m.as_field(dimensions)?.0))).collect();
    let cycles_a_field = blocks.iter().map(|block| block.cycles()).sum::<f64>() / fields.len() as f64;
    // The hardware keeps up with a lone map as long as the third cache serves it.
    let near = if can_jam { machine.level3_bytes / 2 } else { 2 * machine.level2_bytes };
    let fetches = strip.is_some() || cycles_a_field >= CYCLES_TO_PREFETCH && bytes > near;
    // Small patches come in numbers that are not known yet, and in any order.
    let pools = graph.globals.iter().filter_map(|global| global.layout());
    let patch_bytes: usize =
        pools.filter_map(|pool| Some(pool.extents().first()?.stride as usize * pool.ty().bytes())).sum();
    let is_small = dimensions == 2 && graph.period().is_none() && patch_bytes <= machine.level2_bytes / 4;
    let prefetch = match schedule.prefetch {
        Some(Prefetch::Patch) if !is_small => Prefetch::Row,
        Some(wanted) => wanted,
        None if is_small && graph.shape.whole_rows && cycles_a_field >= CYCLES_TO_PREFETCH => Prefetch::Patch,
        None if fetches => Prefetch::Row,
        None => Prefetch::Off,
    };
    let is_far = dimensions == 3 && bytes > 2 * machine.level3_bytes;
    let streams = schedule.stream.unwrap_or(
        is_far
            && (graph.period().is_some() || row_lines > SHORTEST_STREAMED_LINES)
            && cycles_a_field >= CYCLES_TO_STREAM,
    );
    let is_read = |array| blocks.iter().flat_map(|block| block.reads()).any(|read| read.container == array);
    let written = blocks.iter().flat_map(|block| block.writes()).filter(|memlet| memlet.as_field(dimensions).is_some());
    let streamed = written.map(|memlet| memlet.container).filter(|&array| streams && !is_read(array)).collect();

    March { jam, strip, prefetch, streamed, loops }
}

/// The distinct rows of fields and transients that `blocks` touch when they work on some planes at once.
pub(crate) fn rows(blocks: &[&Block], dimensions: usize, planes: i64) -> usize {
    let mut rows: FxHashSet<(Container, i64, [i32; 2])> = FxHashSet::default();
    let offset = |memlet: &Memlet| memlet.offset((1 << dimensions) - 1);
    let reads = || blocks.iter().flat_map(|block| block.reads());
    let across_rows = reads().filter(|memlet| offset(memlet).is_some_and(|offset| offset.axes() & !1 != 0));
    let in_memory: FxHashSet<Container> = across_rows.map(|memlet| memlet.container).collect();
    for memlet in reads().chain(blocks.iter().flat_map(|block| block.writes())) {
        let transient = || Some((0, offset(memlet).filter(|_| in_memory.contains(&memlet.container))?));
        let place = memlet.as_field(dimensions).or_else(transient);
        let Some((component, offset)) = place else { continue };
        let offsets = (0..planes).map(|plane| offset + Offset::along(dimensions - 1, plane as i32));
        rows.extend(offsets.map(|offset| (memlet.container, component, [offset[1], offset[2]])));
    }
    rows.len()
}

/// The loads of one plane that the next one makes too.
fn shared_loads(blocks: &[&Block], dimensions: usize) -> usize {
    let loads: FxHashSet<_> = blocks
        .iter()
        .flat_map(|block| block.reads())
        .filter_map(|m| Some((m.container, m.as_field(dimensions)?)))
        .collect();
    let is_shared = |&&(array, (component, offset)): &&(Container, (i64, Offset))| {
        loads.contains(&(array, (component, offset + Offset::along(dimensions - 1, 1))))
    };
    loads.iter().filter(is_shared).count()
}
