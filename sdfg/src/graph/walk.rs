//! Visiting the parts of a graph.

use super::{Boxes, Combine, Control, Map, Memlet, Node, Range};

impl Control {
    /// The sequences that lie directly inside, in the order in which they are written.
    pub(crate) fn bodies(&self) -> Vec<&Vec<Control>> {
        match self {
            Self::Map(_) | Self::Library(_) | Self::March(_) => Vec::new(),
            Self::Loop(_, body) => vec![body],
            Self::Branch(_, then, otherwise) => vec![then, otherwise],
            Self::Boxes(boxes) => vec![&boxes.body],
            Self::Execution(block) => vec![&block.before, &block.body, &block.after],
            Self::Closure(closure) => vec![&closure.body],
        }
    }

    pub(crate) fn bodies_mut(&mut self) -> Vec<&mut Vec<Control>> {
        match self {
            Self::Map(_) | Self::Library(_) | Self::March(_) => Vec::new(),
            Self::Loop(_, body) => vec![body],
            Self::Branch(_, then, otherwise) => vec![then, otherwise],
            Self::Boxes(boxes) => vec![&mut boxes.body],
            Self::Execution(block) => vec![&mut block.before, &mut block.body, &mut block.after],
            Self::Closure(closure) => vec![&mut closure.body],
        }
    }

    /// The maps that lie directly inside.
    pub(crate) fn maps(&self) -> Vec<&Map> {
        match self {
            Self::Map(map) => vec![map],
            Self::March(march) => march.loops.iter().flatten().map(|member| &member.map).collect(),
            _ => Vec::new(),
        }
    }
}

/// One use of a container, with the ranges that enclose it, outermost first.
pub(crate) struct Access<'a> {
    pub memlet: &'a Memlet,
    pub writes: bool,
    pub combine: Option<Combine>,
    pub ranges: &'a [&'a Range],
}

/// Visits every read and write of the maps and branches in `body`.
pub(crate) fn accesses(body: &[Control], visit: &mut impl FnMut(Access)) {
    fn walk<'a>(body: &'a [Control], ranges: &mut Vec<&'a Range>, visit: &mut impl FnMut(Access)) {
        for control in body {
            let depth = ranges.len();
            for map in control.maps() {
                ranges.extend(&map.ranges);
                for node in &map.block.nodes {
                    match node {
                        Node::Read(memlet) => visit(Access { memlet, writes: false, combine: None, ranges }),
                        &Node::Write(ref memlet, _, combine) => visit(Access { memlet, writes: true, combine, ranges }),
                        _ => {}
                    }
                }
                ranges.truncate(depth);
            }
            match control {
                Control::Loop(range, _) => ranges.push(range),
                Control::Branch(condition, ..) => {
                    visit(Access { memlet: &Memlet::scalar(*condition), writes: false, combine: None, ranges });
                }
                _ => {}
            }
            control.bodies().into_iter().for_each(|inner| walk(inner, ranges, visit));
            ranges.truncate(depth);
        }
    }
    walk(body, &mut Vec::new(), visit);
}

/// Every map in `body`. One inside loops comes with how often those of them repeat it whose length is a constant.
pub(crate) fn repeated_maps(body: &[Control]) -> Vec<(&Map, Option<f64>)> {
    let mut found = Vec::new();
    for control in body {
        found.extend(control.maps().into_iter().map(|map| (map, None)));
        for (map, times) in control.bodies().into_iter().flat_map(|inner| repeated_maps(inner)) {
            found.push(match control {
                Control::Loop(range, _) => (map, Some(times.unwrap_or(1.0) * range.count().unwrap_or(1) as f64)),
                _ => (map, times),
            });
        }
    }
    found
}

/// Visits every map over boxes in `body`.
pub(crate) fn each_boxes(body: &mut [Control], visit: &mut impl FnMut(&mut Boxes)) {
    for control in body {
        match control {
            Control::Boxes(boxes) => visit(boxes),
            _ => control.bodies_mut().into_iter().for_each(|inner| each_boxes(inner, visit)),
        }
    }
}
