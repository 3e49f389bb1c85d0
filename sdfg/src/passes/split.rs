//! Map fission: cuts a map that does the same for many variables into several, each with a few of them.
//!
//! One long loop would spill its values, outgrow a core's store of decoded instructions, and be slow to compile.

use patchflux_dsl::{Offset, Op, Type};
use rustc_hash::FxHashMap;

use super::Pipeline;
use crate::Error;
use crate::graph::{Block, BlockBuilder, Control, Local, Map, Memlet, Node, NodeId, Scope, Sdfg};
use crate::stencil::{Stencil, map_shape};

/// A map with up to so many operations stays whole.
const LONGEST: usize = 400;
/// With a division in so many, it may have twice that, since the other operations hide those.
const OPERATIONS_A_DIVISION: usize = 32;
/// A part ends with the first write after so many.
const PART: usize = 100;
/// A map stays whole too unless it has this many for each value that would pass between its parts.
const OPERATIONS_A_PASSING: usize = 16;

pub(super) fn run(graph: &mut Sdfg, _: &Pipeline) -> Result<(), Error> {
    let (mut body, all_axes) = (std::mem::take(&mut graph.body), (1 << graph.shape.dimensions) - 1);
    let is_long = |map: &&Map| {
        let divisions = map.block.nodes.iter().filter(|node| matches!(node, Node::Tasklet(Op::Div, _))).count();
        let operations = map.block.operations();
        operations > if divisions * OPERATIONS_A_DIVISION >= operations { 2 * LONGEST } else { LONGEST }
    };
    for control in &mut body {
        let Control::Boxes(boxes) = control else { continue };
        if !boxes.body.iter().flat_map(Control::maps).any(|map| is_long(&map)) || Stencil::read(graph, boxes).is_none()
        {
            continue;
        }
        for control in std::mem::take(&mut boxes.body) {
            let long = control.maps().into_iter().find(is_long);
            let cut = long.and_then(|map| Some((map, map_shape(map)?, Cut::of(&map.block)?)));
            let Some((map, shape, cut)) = cut.filter(|(_, (axes, _), _)| *axes == all_axes) else {
                boxes.body.push(control);
                continue;
            };
            let types = map.block.types(Scope { globals: &graph.globals, locals: &boxes.locals });
            let parts = cut.blocks(&types.map_err(|(_, reason)| Error::Invalid(reason))?, shape, &mut boxes.locals);
            boxes.body.extend(parts.into_iter().map(|part| part.over(map.ranges.clone())));
        }
    }
    graph.body = body;
    Ok(())
}

/// A block's nodes, shared out among parts.
struct Cut<'a> {
    block: &'a Block,
    /// Each node's part. What is as cheap to repeat as to pass on has none.
    parts: Vec<Option<usize>>,
    count: usize,
    /// For each node, whether a later part takes it.
    is_passed: Vec<bool>,
}

fn arguments(node: &Node) -> &[NodeId] {
    match node {
        Node::Tasklet(_, arguments) => arguments,
        Node::Write(_, value, _) => std::slice::from_ref(value),
        _ => &[],
    }
}

impl<'a> Cut<'a> {
    /// Each write of a value that nothing else takes joins the current part, with all that it needs and no earlier part
    /// has. The other writes follow their values. There is no cut that would pass too much on.
    fn of(block: &'a Block) -> Option<Self> {
        let nodes = || block.nodes.iter().enumerate();
        // A reduction does not count, since a guard takes every result.
        let (mut is_stored, mut is_taken) = (vec![false; block.nodes.len()], vec![false; block.nodes.len()]);
        for (place, node) in nodes().rev() {
            match node {
                Node::Write(_, value, None) => is_stored[value.0] = true,
                Node::Tasklet(_, arguments) if is_stored[place] || is_taken[place] => {
                    arguments.iter().for_each(|argument| is_taken[argument.0] = true);
                }
                _ => {}
            }
        }
        let write = |(place, node): (usize, &'a Node)| match node {
            Node::Write(memlet, value, _) => Some((place, memlet, value.0)),
            _ => None,
        };
        let (on_the_way, last): (Vec<_>, Vec<_>) = nodes().filter_map(write).partition(|&(.., value)| is_taken[value]);
        let reads: FxHashMap<&Memlet, usize> = nodes()
            .filter_map(|(place, node)| if let Node::Read(memlet) = node { Some((memlet, place)) } else { None })
            .collect();
        let (mut parts, mut count, mut operations) = (vec![None; block.nodes.len()], 1, 0);
        for (place, memlet, value) in last.into_iter().chain(on_the_way) {
            if operations >= PART && parts[value].is_none() {
                (count, operations) = (count + 1, 0);
            }
            let part = parts[value].or(Some(count - 1));
            // Later parts must have the old value of what this one overwrites.
            reads.get(memlet).inspect(|&&read| parts[read] = part);
            let mut needed = vec![place];
            while let Some(place) = needed.pop() {
                if parts[place].is_none() && !arguments(&block.nodes[place]).is_empty() {
                    (parts[place], operations) = (part, operations + 1);
                    needed.extend(arguments(&block.nodes[place]).iter().map(|argument| argument.0));
                }
            }
        }
        let mut is_passed = vec![false; parts.len()];
        for (node, part) in block.nodes.iter().zip(&parts) {
            for &NodeId(argument) in arguments(node) {
                is_passed[argument] |= parts[argument].is_some() && parts[argument] < *part;
            }
        }
        let passings = is_passed.iter().filter(|&&is_passed| is_passed).count();
        (passings * OPERATIONS_A_PASSING <= block.operations()).then_some(Self { block, parts, count, is_passed })
    }

    /// The parts of a map of this `shape`. What passes between them joins the `locals`.
    fn blocks(&self, types: &[Type], (axes, halo): (u8, Offset), locals: &mut Vec<Local>) -> Vec<BlockBuilder> {
        let mut blocks: Vec<BlockBuilder> = (0..self.count).map(|_| BlockBuilder::default()).collect();
        let (mut values, mut passed) = (vec![NodeId(0); self.parts.len()], FxHashMap::default());
        for (place, (node, part)) in self.block.nodes.iter().zip(&self.parts).enumerate() {
            let Some(block) = part.map(|part| &mut blocks[part]) else { continue };
            block.source = self.block.sources[place].clone();
            let mut fetch = |&NodeId(argument): &NodeId| match self.parts[argument] {
                own if own == *part => values[argument],
                Some(_) if self.parts[argument] < *part => block.read(Memlet::clone(&passed[&argument])),
                _ => block.add(self.block.nodes[argument].clone()),
            };
            let taken: Vec<NodeId> = arguments(node).iter().map(&mut fetch).collect();
            match node {
                Node::Write(memlet, _, combine) => block.write(memlet.clone(), taken[0], *combine),
                Node::Tasklet(op, _) => values[place] = block.apply(*op, &taken),
                leaf => values[place] = block.add(leaf.clone()),
            }
            if self.is_passed[place] {
                let transient = Memlet::local(locals.len(), axes, Offset::ZERO);
                locals.push(Local { ty: types[place], axes, halo, storage: None, slot: None, partial: None });
                block.write(transient.clone(), values[place], None);
                passed.insert(place, transient);
            }
        }
        blocks
    }
}
