//! Outlining: each map over boxes, and each run of serial work between them, becomes a closure.

use std::collections::BTreeMap;

use super::Pipeline;
use crate::Error;
use crate::graph::Passing::{Partial, Pointer, Updated, Value};
use crate::graph::{Capture, Closure, Container, Control, Sdfg, accesses, each_boxes};

pub(super) fn run(graph: &mut Sdfg, _: &Pipeline) -> Result<(), Error> {
    let is_parallel = |control: &Control| matches!(control, Control::Boxes(_));
    let body = std::mem::take(&mut graph.body);
    for part in body.chunk_by(|a, b| !is_parallel(a) && !is_parallel(b)) {
        let (parallel, mut body) = (is_parallel(&part[0]), part.to_vec());
        let mut refusal = None;
        if !parallel {
            each_boxes(&mut body, &mut |_| refusal = Some("a map over boxes lies inside a loop or a branch"));
        }
        let mut captures = BTreeMap::new();
        accesses(&body, &mut |access| {
            let Container::Global(global) = access.memlet.container else { return };
            let is_array = graph.globals[global].layout().is_some();
            let passing = match access.combine.filter(|_| parallel) {
                Some(_) if is_array => return refusal = Some("boxes join values to an array"),
                Some(combine) => Partial(combine),
                None if is_array => Pointer,
                None if access.writes => Updated,
                None => Value,
            };
            let known = captures.entry(global).or_insert(passing);
            match (*known, passing) {
                (Value, Updated) => *known = Updated,
                (Partial(_), _) | (_, Partial(_)) if *known != passing => {
                    refusal = Some("boxes use an unfinished reduction")
                }
                _ => {}
            }
        });
        if let Some(reason) = refusal {
            return Err(Error::Invalid(format!("`{}` cannot run on threads: {reason}", graph.name)));
        }
        let captures = captures.into_iter().map(|(global, passing)| Capture { global, passing }).collect();
        graph.body.push(Control::Closure(Closure { captures, body }));
    }
    Ok(())
}
