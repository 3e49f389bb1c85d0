//! Lets a box's maps take turns row by row, and decides which of them share a loop along the row.

use patchflux_dsl::Offset;

use super::{Pipeline, reuse};
use crate::Error;
use crate::graph::{Boxes, Container, Control, Local, Map, Memlet, Node, PLANE_SLACK, RowMap, Sdfg, Symbol};
use crate::stencil::{Stencil, map_shape};

/// Up to this many operations, a loop's values mostly fit the registers.
const LOOP_OPERATIONS: usize = 128;
/// Keeps the leads, which add up along a loop, within [`ROW_SLACK`](crate::graph::ROW_SLACK).
const MOST_MAPS_IN_A_LOOP: usize = 8;

pub(super) fn run(graph: &mut Sdfg, pipeline: &Pipeline) -> Result<(), Error> {
    let mut body = std::mem::take(&mut graph.body);
    for control in &mut body {
        match control {
            Control::Boxes(boxes) if can_march(graph, boxes) => schedule(graph, boxes, pipeline),
            _ => {}
        }
    }
    graph.body = body;
    Ok(())
}

/// Whether the maps form a stencil, and each writes its transients whole and at the current cell.
fn can_march(graph: &Sdfg, boxes: &Boxes) -> bool {
    let writes_in_step = |map: &Map| {
        map.block.writes().all(|memlet| match memlet.container {
            Container::Local(local) => {
                let local = &boxes.locals[local];
                map_shape(map) == Some((local.axes, local.halo)) && memlet.offset(local.axes) == Some(Offset::ZERO)
            }
            Container::Global(_) => true,
        })
    };
    // A ring is read in aligned vectors, so its boxes must start on one unless nothing is read along the row.
    let is_aligned = |map: &Map| {
        let mut offsets = map.block.reads().filter_map(|memlet| memlet.as_field(graph.shape.dimensions));
        graph.period().is_none_or(|period| graph.shape.whole_rows && period == i64::from(graph.shape.largest[0]))
            || map_shape(map).is_some_and(|(_, halo)| halo[0] == 0) && offsets.all(|(_, offset)| offset[0] == 0)
    };
    Stencil::read(graph, boxes).is_some_and(|stencil| !stencil.has_children())
        && boxes.body.iter().flat_map(Control::maps).all(|map| writes_in_step(map) && is_aligned(map))
}

fn schedule(graph: &Sdfg, boxes: &mut Boxes, pipeline: &Pipeline) {
    let all_axes = (1 << graph.shape.dimensions) - 1;
    // Maps of fewer axes read no others, so they run first, for the whole tile.
    let mut maps = Vec::new();
    for control in std::mem::take(&mut boxes.body) {
        let Control::Map(map) = control else { unreachable!("a stencil holds only maps") };
        match map_shape(&map) {
            Some((axes, halo)) if axes == all_axes => {
                maps.push(RowMap { map, halo, lead: 0, warm_up: None, is_periodic: false, outlasts_strips: false })
            }
            _ => boxes.body.push(Control::Map(map)),
        }
    }
    let budget = pipeline.schedule.loop_operations.unwrap_or(LOOP_OPERATIONS);
    let mut loops = grouped(just_in_time(maps, boxes.locals.len()), budget);
    choose_leads(&mut loops, graph, boxes.locals.len(), pipeline);
    let can_strip = mark_sources(&mut loops, graph, &boxes.locals, pipeline.lanes(graph));
    boxes.body.push(Control::March(reuse::march(graph, loops, can_strip, pipeline)));
}

fn locals<'a>(memlets: impl Iterator<Item = &'a Memlet>) -> impl Iterator<Item = usize> {
    memlets.filter_map(|memlet| if let Container::Local(local) = memlet.container { Some(local) } else { None })
}

/// Orders the maps so that each comes just before the first that needs it.
fn just_in_time(maps: Vec<RowMap>, local_count: usize) -> Vec<RowMap> {
    let mut writers = vec![None; local_count];
    for (place, member) in maps.iter().enumerate() {
        locals(member.map.block.writes()).for_each(|local| writers[local] = Some(place));
    }
    let writes_globals =
        |member: &RowMap| member.map.block.writes().any(|m| matches!(m.container, Container::Global(_)));
    let mut pending: Vec<(usize, bool)> =
        (0..maps.len()).rev().filter(|&place| writes_globals(&maps[place])).map(|place| (place, false)).collect();
    let mut maps: Vec<Option<RowMap>> = maps.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    while let Some((place, inputs_done)) = pending.pop() {
        match &maps[place] {
            Some(member) if !inputs_done => {
                // The maps with the widest halos come first, and of equal ones that along x.
                let mut inputs: Vec<usize> =
                    locals(member.map.block.reads()).filter_map(|local| writers[local]).collect();
                inputs.sort_by_key(|&input| {
                    maps[input]
                        .as_ref()
                        .map(|input| (std::cmp::Reverse(input.halo.axes().count_ones()), input.halo.axes()))
                });
                pending.push((place, true));
                pending.extend(inputs.into_iter().rev().map(|input| (input, false)));
            }
            _ => ordered.extend(maps[place].take()),
        }
    }
    ordered
}

/// Maps that work along the same axis pass much between them, so they share a loop. So do small ones.
fn grouped(maps: Vec<RowMap>, budget: usize) -> Vec<Vec<RowMap>> {
    let mut loops: Vec<Vec<RowMap>> = Vec::new();
    for next in maps {
        let joins = |members: &&mut Vec<RowMap>| {
            let operations: usize = members.iter().chain([&next]).map(|member| member.map.block.operations()).sum();
            let is_alike = members.iter().all(|member| member.halo.axes() == next.halo.axes());
            // In the rows before a tile, maps with a halo run together, and the narrower ones read too far.
            let overruns = |member: &RowMap| {
                let halos = |axis: usize| [member.halo[axis], next.halo[axis]].map(i64::from);
                (1..3).map(halos).any(|[a, b]| a > 0 && b > 0 && (a - b).abs() > PLANE_SLACK)
            };
            operations <= if is_alike { 2 * budget } else { budget }
                && members.len() < MOST_MAPS_IN_A_LOOP
                && !members.iter().any(overruns)
        };
        match loops.last_mut().filter(joins) {
            Some(members) => members.push(next),
            None => loops.push(vec![next]),
        }
    }
    loops
}

/// Gives each map, readers first, the lead at which a row takes the fewest operations. In a long row that is where the
/// fewest of its loads and of theirs need a shuffle, and in a short one where its halo takes the fewest vectors.
fn choose_leads(loops: &mut [Vec<RowMap>], graph: &Sdfg, local_count: usize, pipeline: &Pipeline) {
    let (lanes, dimensions) = (pipeline.lanes(graph), graph.shape.dimensions);
    let vectors = (i64::from(graph.shape.largest[0]) + lanes - 1) / lanes;
    // In so short a row, one more vector before its start costs more than any shuffles do.
    let is_tiny = vectors <= 2;
    // For each transient, the cells ahead of a loop's index that are read, and that loop if it is the same row.
    let mut readers: Vec<Vec<(i64, Option<usize>)>> = vec![Vec::new(); local_count];
    for (number, members) in loops.iter_mut().enumerate().rev() {
        for member in members.iter_mut().rev() {
            let block = &member.map.block;
            let wanted: Vec<_> = locals(block.writes()).flat_map(|local| readers[local].iter().copied()).collect();
            let in_registers = wanted.iter().filter(|(_, same_row)| *same_row == Some(number));
            let least = in_registers.map(|(cells, _)| *cells).fold(0, i64::max);
            let loads: Vec<i64> = block.reads().filter_map(|m| m.as_field(dimensions)).map(|f| f.1[0].into()).collect();
            let cost = |lead: i64| {
                let misaligned = wanted.iter().map(|(cells, _)| lead - cells).chain(loads.iter().map(|x| lead + x));
                let shuffles = misaligned.filter(|cells| cells % lanes != 0).count() as i64;
                // A ring has no halo to cover.
                let early =
                    if graph.period().is_some() { 0 } else { (lead + i64::from(member.halo[0]) + lanes - 1) / lanes };
                (if is_tiny { early } else { 0 }, (vectors + early) * (block.operations() as i64 + shuffles), lead)
            };
            if member.halo != Offset::ZERO && (graph.period().is_none() || graph.shape.whole_rows) {
                member.lead = (least..least + lanes).min_by_key(|&lead| cost(lead)).unwrap_or(least);
            }
            for memlet in block.reads() {
                if let Container::Local(local) = memlet.container {
                    let axes = memlet.subscripts.len();
                    if let Some(offset) = memlet.offset((1 << dimensions) - 1).filter(|_| axes == dimensions) {
                        let same_row = (offset.axes() & !1 == 0).then_some(number);
                        readers[local].push((member.lead + i64::from(offset[0]), same_row));
                    }
                }
            }
        }
    }
}

/// Describes the maps that read no other of the march, and tells whether planes may be worked through in strips.
///
/// Before a strip's start, any other map computes from half-filled registers, which must not reach a later plane.
fn mark_sources(loops: &mut [Vec<RowMap>], graph: &Sdfg, all: &[Local], lanes: i64) -> bool {
    let all_axes = (1 << graph.shape.dimensions) - 1;
    // For each marched transient, its reads: their loop, their offset, and their map's lead and early vectors.
    let mut reads: Vec<Vec<(usize, Offset, i64, i64)>> = vec![Vec::new(); all.len()];
    for (number, member) in loops.iter().enumerate().flat_map(|(n, members)| members.iter().map(move |m| (n, m))) {
        for memlet in member.map.block.reads() {
            if let (Container::Local(local), Some(offset)) = (memlet.container, memlet.offset(all_axes)) {
                reads[local].push((number, offset, member.lead, member.early_vectors(lanes)));
            }
        }
    }
    let is_for_later_planes = |local: usize| reads[local].iter().any(|(_, offset, ..)| offset[2] != 0);
    let mut can_strip = graph.shape.dimensions == 3;
    for (number, member) in
        loops.iter_mut().enumerate().flat_map(|(n, members)| members.iter_mut().map(move |m| (n, m)))
    {
        let block = &member.map.block;
        if locals(block.reads()).any(|local| all[local].axes == all_axes) {
            can_strip &= member.early_vectors(lanes) == 0 || !locals(block.writes()).any(is_for_later_planes);
            continue;
        }
        let is_forwarded =
            |&&(reader, offset, ..): &&(usize, Offset, i64, i64)| reader == number && offset.axes() & !1 == 0;
        let forwarded = locals(block.writes()).flat_map(|local| &reads[local]).filter(is_forwarded);
        let needs = forwarded
            .map(|(_, offset, lead, early)| early + (member.lead - lead - i64::from(offset[0]) + lanes - 1) / lanes);
        member.warm_up = Some(needs.max().unwrap_or(0).min(member.early_vectors(lanes)));
        member.outlasts_strips = locals(block.writes())
            .all(|local| is_for_later_planes(local) || reads[local].iter().all(|read| is_forwarded(&read)));
        let repeats = |node: &Node| match node {
            Node::Index(index) => !index.mentions(Symbol::X),
            Node::Read(Memlet { container: Container::Local(local), .. }) => all[*local].axes & 1 == 0,
            Node::Read(Memlet { container: Container::Global(global), .. }) => {
                graph.globals[*global].layout().is_none_or(|layout| layout.period() == graph.period())
            }
            _ => true,
        };
        member.is_periodic = graph.period() == Some(graph.shape.largest[0].into()) && block.nodes.iter().all(repeats);
    }
    can_strip
}
