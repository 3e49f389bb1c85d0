//! The rules for buffers. A backend that wraps the interpreter counts what it is asked for.

use std::sync::{Arc, Mutex, Weak};

use patchflux::mlir::{Counts, Outcome};
use patchflux_sdfg::graph::{Control, Layout, Node, Sdfg};
use patchflux_sdfg::runtime::{Backend, Buffer, Kernel, Scalars, Sequence, Stage, Stop};
use patchflux_sdfg::{Error, Interpreter, Sweep};
use patchflux_tests::random::generator;

use crate::{inputs, parse};

#[derive(Default)]
struct Tally {
    counts: Counts,
    buffers: Vec<Weak<dyn Buffer>>,
    /// The most that were alive at once.
    peak: usize,
}

#[derive(Default)]
struct Counting(Interpreter, Arc<Mutex<Tally>>);

/// A sequence, and for each launch the one value that it writes, if it computes nothing.
struct Counted(Box<dyn Sequence>, Vec<Option<Node>>, Arc<Mutex<Tally>>);

impl Backend for Counting {
    fn name(&self) -> &'static str {
        "counting"
    }

    fn threads(&self) -> usize {
        1
    }

    fn compile(&self, graphs: Vec<Sdfg>) -> Result<Vec<Arc<dyn Kernel>>, Error> {
        self.0.compile(graphs)
    }

    fn allocate(&self, layout: &Layout) -> Result<Arc<dyn Buffer>, Error> {
        let (buffer, tally) = (self.0.allocate(layout)?, &mut *self.1.lock().unwrap());
        tally.buffers.push(Arc::downgrade(&buffer));
        tally.counts.allocations += 1;
        tally.peak = tally.peak.max(tally.buffers.iter().filter(|buffer| buffer.strong_count() > 0).count());
        Ok(buffer)
    }

    fn prepare(&self, stages: &[Stage], sweep: Sweep) -> Result<Box<dyn Sequence>, Error> {
        let moved = |stage: &Stage| {
            let Control::Boxes(boxes) = &stage.work.kernel.graph().body[0] else { return None };
            let Control::Map(map) = &boxes.body[0] else { return None };
            (map.block.nodes.len() == 2).then(|| map.block.nodes[0].clone())
        };
        Ok(Box::new(Counted(self.0.prepare(stages, sweep)?, stages.iter().map(moved).collect(), self.1.clone())))
    }
}

impl Sequence for Counted {
    fn run(&mut self, scalars: &mut [Scalars]) -> Result<Option<Stop>, Error> {
        let counts = &mut self.2.lock().unwrap().counts;
        for moved in self.1.iter() {
            let is_copy = matches!(moved, Some(Node::Read(memlet)) if !memlet.subscripts.is_empty());
            counts.launches += 1;
            counts.copies += u64::from(is_copy);
            counts.fills += u64::from(moved.is_some() && !is_copy);
        }
        self.0.run(scalars)
    }
}

/// Runs a body that takes `%a` and `%b` and returns some `!m`. Gives the most buffers that were alive at once too.
fn outcome(results: usize, body: &str) -> (Outcome, usize) {
    let types = vec!["!m"; results].join(", ");
    let body = body.replace("MATMUL", "linalg.matmul ins(%a, %b : !m, !m)");
    let text = format!(
        "!m = tensor<8x8xf64>\n!p = tensor<6x6xf64>\n!w = tensor<10x10xf64>\nfunc.func @f(%a: !m, %b: !m) -> ({types}) {{\n\
         %one = arith.constant 1.0 : f64\n%e = tensor.empty() : !m\n\
         %c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%c99 = arith.constant 99 : index\n\
         {body} : {types}\n}}"
    );
    let (function, backend) = (parse(&text, None), Counting::default());
    let outcome = function.run(&inputs(&function, "", &mut generator(0)), &backend).unwrap();
    let tally = backend.1.lock().unwrap();
    assert_eq!(Counts { frees: 0, ..outcome.counts }, tally.counts);
    assert!(tally.buffers.iter().all(|buffer| buffer.strong_count() == 0));
    (outcome, tally.peak)
}

/// The allocations, fills, copies and launches.
fn counts(results: usize, body: &str) -> [u64; 4] {
    let Counts { allocations, fills, copies, launches, .. } = outcome(results, body).0.counts;
    [allocations, fills, copies, launches]
}

#[test]
#[ignore = "needs mlir-opt"]
fn a_fill_is_deferred_and_made_again_for_each_consumer() {
    let fill = "%f = linalg.fill ins(%one : f64) outs(%e : !m) -> !m\n";
    assert_eq!(counts(1, &format!("{fill}%r = arith.addf %a, %f : !m\nreturn %r")), [1, 0, 0, 1]);
    let products = "%r = MATMUL outs(%f : !m) -> !m\n%s = MATMUL outs(%f : !m) -> !m\nreturn %r, %s";
    assert_eq!(counts(2, &format!("{fill}{products}")), [4, 2, 0, 4]);
}

#[test]
#[ignore = "needs mlir-opt"]
fn a_shared_destination_is_copied_unless_all_of_it_is_overwritten() {
    let shared = "%d = arith.mulf %a, %b : !m\n";
    // The second is the last to need it.
    let products = "%r = MATMUL outs(%d : !m) -> !m\n%s = MATMUL outs(%d : !m) -> !m\nreturn %r, %s";
    assert_eq!(counts(2, &format!("{shared}{products}")), [4, 0, 1, 4]);
    let part = "%p = tensor.extract_slice %b[0, 0] [6, 6] [1, 1] : !m to !p
        %r = tensor.insert_slice %p into %a[1, 1] [6, 6] [1, 1] : !p into !m\n";
    assert_eq!(counts(1, &format!("{part}return %r")), [2, 0, 1, 1]);
    assert_eq!(counts(2, &format!("{part}return %r, %a")), [3, 0, 2, 2]);
    let overwritten = "%r = linalg.add ins(%a, %b : !m, !m) outs(%d : !m) -> !m\nreturn %r, %d";
    assert_eq!(counts(2, &format!("{shared}{overwritten}")), [3, 0, 0, 2]);
}

#[test]
#[ignore = "needs mlir-opt"]
fn a_dead_input_is_reused_in_place() {
    let squares = "%x = arith.mulf %a, %a : !m\n%y = arith.mulf %x, %x : !m\n%r = arith.mulf %y, %y : !m\n";
    assert_eq!(counts(1, &format!("{squares}return %r")), [1, 0, 0, 3]);
    assert_eq!(counts(2, &format!("{squares}return %r, %a")), [2, 0, 0, 3]);
    // Not where other elements of it are read.
    let turned = "%t = linalg.transpose ins(%a : !m) outs(%e : !m) permutation = [1, 0]\n%r = arith.subf %a, %t : !m\n";
    assert_eq!(counts(1, &format!("{turned}return %r")), [2, 0, 0, 1]);
}

#[test]
#[ignore = "needs mlir-opt"]
fn slices_transposes_and_reshapes_are_views() {
    let views = "%t = linalg.transpose ins(%a : !m) outs(%e : !m) permutation = [1, 0]
        %all = tensor.collapse_shape %b [[0, 1]] : !m into tensor<64xf64>
        %half = tensor.extract_slice %all[1] [32] [2] : tensor<64xf64> to tensor<32xf64>
        %right = tensor.expand_shape %half [[0, 1]] output_shape [4, 8] : tensor<32xf64> into tensor<4x8xf64>
        %left = tensor.extract_slice %t[0, 3] [8, 4] [1, 1] : !m to tensor<8x4xf64>
        %r = linalg.matmul ins(%left, %right : tensor<8x4xf64>, tensor<4x8xf64>) outs(%e : !m) -> !m
        return %r, %t";
    assert_eq!(counts(2, views), [3, 1, 0, 2]);
}

#[test]
#[ignore = "needs mlir-opt"]
fn every_temporary_is_freed_and_no_result_is() {
    // Each product has another shape, so that no buffer can serve twice.
    let (mut body, mut last) = (String::new(), ("%a".to_owned(), 8));
    for rows in [9, 10, 11, 12, 13, 8] {
        let (left, ty) = (format!("tensor<{rows}x{}xf64>", last.1), format!("tensor<{rows}x8xf64>"));
        body += &format!("%l{rows} = tensor.splat %one : {left}\n%z{rows} = tensor.splat %one : {ty}\n");
        let inputs = format!("%l{rows}, {} : {left}, tensor<{}x8xf64>", last.0, last.1);
        body += &format!("%p{rows} = linalg.matmul ins({inputs}) outs(%z{rows} : {ty}) -> {ty}\n");
        last = (format!("%p{rows}"), rows);
    }
    let (Outcome { counts, results, .. }, peak) = outcome(1, &(body + "return %p8"));
    assert_eq!((counts.allocations, counts.frees), (6, 5));
    assert!(peak <= 3, "{peak}");
    assert!(results[0].to_vec::<f64>().unwrap().iter().all(|sum| sum.abs() > 1.0));
}

#[test]
#[ignore = "needs mlir-opt"]
fn a_time_loop_takes_turns_between_two_buffers() {
    let in_loop = |body: &str| {
        format!(
            "%r = scf.for %t = %c0 to %c99 step %c1 iter_args(%u = %a) -> !m {{\n{body}\nscf.yield %n : !m\n}}\nreturn %r"
        )
    };
    let interior = "%x = tensor.extract_slice %u[0, 1] [6, 6] [1, 1] : !m to !p
        %y = tensor.extract_slice %u[2, 1] [6, 6] [1, 1] : !m to !p
        %s = arith.subf %x, %y : !p
        %n = tensor.insert_slice %s into %u[1, 1] [6, 6] [1, 1] : !p into !m";
    assert_eq!(counts(1, &in_loop(interior)), [2, 0, 1, 100]);
    // The input is a third, until it has been padded.
    let padded =
        "%p = tensor.pad %u low[1, 1] high[1, 1] { ^bb0(%i: index, %j: index): tensor.yield %one : f64 } : !m to !w
        %x = tensor.extract_slice %p[0, 1] [8, 8] [1, 1] : !w to !m
        %y = tensor.extract_slice %p[2, 1] [8, 8] [1, 1] : !w to !m
        %n = arith.subf %x, %y : !m";
    assert_eq!(counts(1, &in_loop(padded)), [3, 2, 1, 102]);

    // Neither a moving slice nor a changing scalar calls for a kernel a turn.
    let moving = "%k = affine.apply affine_map<(t) -> (t mod 3)>(%t)
        %i = arith.index_cast %t : index to i32
        %time = arith.sitofp %i : i32 to f64
        %s = tensor.splat %time : !p
        %n = tensor.insert_slice %s into %u[%k, 1] [6, 6] [1, 1] : !p into !m";
    let (moved, _) = outcome(1, &in_loop(moving));
    assert_eq!((moved.graphs.len(), moved.counts.allocations, moved.counts.launches), (1, 1, 99));
}
