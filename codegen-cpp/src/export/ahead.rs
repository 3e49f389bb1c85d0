//! Has a kernel ask for other memory while it computes, a little in each row, so that the copies round it need not wait.

use patchflux_sdfg::graph::{Capture, LINE_BYTES, Layout, Passing, Sdfg, Symbol};
use patchflux_sdfg::loops::{Address, Base, Function, Statement};

/// Above the numbers of a function's own pointers.
const FIRST_POINTER: usize = 1 << 20;

/// Gives a scheduled graph one more array for each entry of `per_row`, of which each row fetches so many elements.
pub(super) fn fetch(graph: &mut Sdfg, functions: &mut [Function], per_row: &[i64]) {
    let real = graph.precision.real();
    for (pointer, &elements) in (FIRST_POINTER..).zip(per_row) {
        graph.array("ahead", &Layout::dense(real, &[]));
        let lines = (0..elements).step_by(LINE_BYTES / real.bytes());
        let requests = lines.map(|offset| Statement::Prefetch(Address { pointer, offset: offset.into() }, 2));
        let work: Vec<Statement> = requests.chain([Statement::Advance(pointer, elements.into())]).collect();
        for function in functions.iter_mut().filter(|function| function.tiling.is_some()) {
            add_to_rows(&mut function.body, &work);
            function
                .body
                .insert(0, Statement::Pointer(pointer, real, Base::Capture(function.captures.len()), 0.into()));
            function.captures.push(Capture { global: graph.globals.len() - 1, passing: Passing::Pointer });
        }
    }
}

fn add_to_rows(body: &mut [Statement], work: &[Statement]) {
    for statement in body {
        match statement {
            Statement::Loop(Symbol(1), .., row) => drop(row.splice(..0, work.iter().cloned())),
            Statement::Loop(.., inner) | Statement::Strips(.., inner) => add_to_rows(inner, work),
            _ => {}
        }
    }
}
