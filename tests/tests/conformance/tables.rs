//! Tables of boxes as a changing mesh makes them: empty, out of order, and in more patches than a kernel was made for.

use std::sync::Arc;

use patchflux_dsl::{Precision, Program, ReductionKind, Type};
use patchflux_sdfg::graph::{BoxShape, Layout, Record};
use patchflux_sdfg::runtime::{Backend, Launch, Scalars, Stage};
use patchflux_sdfg::{Interpreter, Schedule, Signature, Sweep, lower};
use patchflux_tests::harness::{cells_of, position, read, storage, write};

use crate::Subject;

const PATCHES: i32 = 700;

fn check_tables(backend: &dyn Backend) {
    let program = Program::trace::<2>("differences", |p| {
        let u = p.input("u");
        p.output("next", u.at(0, 1) - 2.0 * u.at(1, -1));
        p.reduce("highest", ReductionKind::Maximum, u.here());
        p.reduce("total", ReductionKind::Sum, u.here());
        p.reduce("guard", ReductionKind::Guard, u.here());
    });
    let layout = |patches| Layout::field(Type::F64, patches, 1, &[16, 16], &[1, 1]);
    let shape = BoxShape { dimensions: 2, largest: [16, 16, 1], whole_rows: false };
    let signature = Signature { precision: Precision::F64, shape, patches: 1, layouts: vec![layout(1); 2] };
    let kernel = backend.compile(vec![lower(&program.unwrap(), &signature).unwrap()]).unwrap().remove(0);
    let layout = layout(PATCHES as usize);
    let (u, buffers) =
        (storage(&layout, |place| (place % 101) as f64), [(); 2].map(|()| backend.allocate(&layout).unwrap()));
    write(&buffers[0], &u).unwrap();

    let slivers = [([0, 0], [1, 8]), ([14, 0], [16, 16]), ([3, 15], [11, 16])];
    let in_patch = |number: i32| {
        let patch = number * 337 % PATCHES;
        slivers.map(|([x, y], [end_x, end_y])| Record {
            patch,
            lower: [x, y, 0],
            upper: [end_x, end_y, 1],
            ..Record::default()
        })
    };
    let launch =
        |boxes: Arc<[Record]>| Launch { kernel: kernel.clone(), buffers: buffers.to_vec(), boxes, links: Vec::new() };
    let (none, many) = (launch([].into()), launch((1..PATCHES / 2).flat_map(in_patch).collect()));
    let stages = [Stage { work: none.clone(), ghosts: vec![none.clone()] }, many.clone().into(), none.into()];
    let mut scalars = vec![Scalars::of(kernel.graph()); 4];
    assert_eq!(backend.prepare(&stages, Sweep::SINGLE).unwrap().run(&mut scalars).unwrap(), None);

    let (mut next, mut total) = (vec![0.0; u.len()], 0.0);
    for (patch, [x, y, _]) in many.boxes.iter().flat_map(|record| cells_of(record).map(|cell| (record.patch, cell))) {
        let place = |x, y| position(&layout, patch, 0, [x, y, 0]);
        next[place(x, y)] = u[place(x + 1, y)] - 2.0 * u[place(x, y - 1)];
        total += u[place(x, y)];
    }
    assert!(read(&buffers[1]).unwrap() == next);
    let identities = [f64::NEG_INFINITY, 0.0, 0.0];
    let results: Vec<&[f64]> = scalars.iter().map(|scalars| &scalars.results[..]).collect();
    assert_eq!(results, [identities, identities, [100.0, total, 0.0], identities]);
}

pub fn any_table_of_boxes_is_taken(subject: Subject) {
    check_tables(&*subject.backend(Schedule::default()));
}

#[test]
fn the_interpreter_takes_any_table_of_boxes() {
    check_tables(&Interpreter::default());
}
