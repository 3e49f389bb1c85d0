//! Wraps a box's work in an execution block that keeps its share of each reduction to itself.
//!
//! The share starts at the identity before the work, lives in a register during it, and is joined to the launch's
//! scalar once, after it.

use patchflux_dsl::Offset;

use super::Pipeline;
use crate::Error;
use crate::graph::{BlockBuilder, Container, Control, Execution, Local, Map, Memlet, Node, Sdfg, each_boxes};

pub(super) fn run(graph: &mut Sdfg, _: &Pipeline) -> Result<(), Error> {
    each_boxes(&mut graph.body, &mut |boxes| {
        let (mut before, mut after) = (BlockBuilder::default(), BlockBuilder::default());
        let mut shares = Vec::new();
        each_map(&mut boxes.body, &mut |map| {
            for node in &mut map.block.nodes {
                let Node::Write(memlet, _, Some(combine)) = node else { continue };
                let (Container::Global(global), []) = (memlet.container, &memlet.subscripts[..]) else { continue };
                let known = shares.iter().find(|&&(known, _)| known == (global, *combine)).map(|&(_, share)| share);
                let share = known.unwrap_or_else(|| {
                    let (ty, share) = (graph.globals[global].ty, Container::Local(boxes.locals.len()));
                    boxes.locals.push(Local {
                        ty,
                        axes: 0,
                        halo: Offset::ZERO,
                        storage: None,
                        slot: None,
                        partial: Some(*combine),
                    });
                    shares.push(((global, *combine), share));
                    let (identity, total) = (before.constant(combine.identity(ty)), after.read(Memlet::scalar(share)));
                    before.write(Memlet::scalar(share), identity, None);
                    after.write(memlet.clone(), total, Some(*combine));
                    share
                });
                memlet.container = share;
            }
        });
        if !shares.is_empty() {
            let (before, body, after) = (vec![before.once()], std::mem::take(&mut boxes.body), vec![after.once()]);
            boxes.body.push(Control::Execution(Execution { purpose: "reductions".into(), before, body, after }));
        }
    });
    Ok(())
}

fn each_map(body: &mut [Control], visit: &mut impl FnMut(&mut Map)) {
    for control in body {
        match control {
            Control::Map(map) => visit(map),
            Control::March(march) => march.loops.iter_mut().flatten().for_each(|member| visit(&mut member.map)),
            _ => control.bodies_mut().into_iter().for_each(|inner| each_map(inner, visit)),
        }
    }
}
