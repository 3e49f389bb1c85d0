//! Programs on the children of their cells, in rows and in columns that fill no whole number of vectors.

use std::ops::{Add, Mul};

use patchflux_dsl::{Centring, Precision, Program, ReductionKind};
use patchflux_sdfg::graph::{BoxShape, Layout, Record, Sdfg, Turn};
use patchflux_sdfg::runtime::Backend;
use patchflux_sdfg::{Error, Interpreter, Schedule, Signature, Sweep, View, lower_in};
use patchflux_tests::harness::{Inputs, cells_of, launch, position, storage};

use crate::{PRECISIONS, Subject};

const CELLS: [usize; 2] = [21, 19];

/// A child's new value. It is exact on small whole numbers, and long enough to be worth vectors.
fn mixed<T: Copy + Add<Output = T> + Mul<Output = T>>(opposite: T, [right, below]: [T; 2]) -> T {
    (0..8).fold(opposite, |sum, _| sum * right + below)
}

fn layouts(precision: Precision) -> [Layout; 2] {
    [CELLS.map(|cells| 2 * cells), CELLS].map(|cells| Layout::field(precision.real(), 2, 1, &cells, &[2, 2]))
}

fn lowered(precision: Precision, cells: &Record, view: View) -> Result<Sdfg, Error> {
    let program = Program::trace::<2>("mix", |p| {
        let (children, parent) = (p.inputs("fine", 4, Centring::Cell), p.input("coarse"));
        for child in 0..4 {
            p.overwrite(children[child], mixed(children[3 - child], [parent.at(0, 1), parent.at(1, -1)]));
        }
        p.reduce("least", ReductionKind::Minimum, children[1]);
    });
    let shape = BoxShape { dimensions: 2, largest: [0, 1, 2].map(|axis| cells.extent(axis)), whole_rows: false };
    let signature = Signature { precision, shape, patches: 2, layouts: layouts(precision).into() };
    lower_in(&program.unwrap(), &signature, view)
}

fn graph(precision: Precision, cells: &Record) -> Sdfg {
    lowered(precision, cells, View { children: Some(0), ..View::default() }).unwrap()
}

fn check_children(backend: &dyn Backend) {
    let boxes = [([1, 2], [20, 5]), ([3, 0], [5, 19])].map(|([x, y], [end_x, end_y])| Record {
        patch: 1,
        lower: [x, y, 0],
        upper: [end_x, end_y, 1],
        ..Record::default()
    });
    let cases: Vec<_> = PRECISIONS.into_iter().flat_map(|precision| boxes.map(|cells| (precision, cells))).collect();
    let kernels = backend.compile(cases.iter().map(|(precision, cells)| graph(*precision, cells)).collect()).unwrap();
    for ((precision, cells), kernel) in cases.into_iter().zip(kernels) {
        let [fine_layout, coarse_layout] = layouts(precision);
        let fine = storage(&fine_layout, |place| (1 + place % 53) as f64);
        let coarse = storage(&coarse_layout, |place| (1 + place % 3) as f64);
        let (mut wanted, mut least) = (fine.clone(), f64::INFINITY);
        for [x, y, _] in cells_of(&cells) {
            let place = |child: i32| position(&fine_layout, 1, 0, [2 * x + child % 2, 2 * y + child / 2, 0]);
            let around = [[x + 1, y, 0], [x, y - 1, 0]].map(|cell| coarse[position(&coarse_layout, 1, 0, cell)]);
            (0..4).for_each(|child| wanted[place(child)] = mixed(fine[place(3 - child)], around));
            least = least.min(fine[place(1)]);
        }
        let inputs = Inputs { boxes: vec![cells], arrays: vec![fine, coarse], parameters: Vec::new() };
        let found = launch(backend, kernel, &inputs, Sweep::SINGLE).unwrap();
        assert!(found.arrays[0] == wanted && found.results == [least], "{precision} in {cells:?}");
    }
}

pub fn children_are_read_and_written_in_place(subject: Subject) {
    check_children(&*subject.backend(Schedule::default()));
}

#[test]
fn the_interpreter_reads_and_writes_children() {
    check_children(&Interpreter::default());
}

#[test]
fn a_view_without_whole_families_is_refused() {
    let cells = Record { upper: [4, 4, 1], ..Record::default() };
    for (array, axis) in [(1, 0), (2, 0), (0, 1)] {
        let error = lowered(Precision::F64, &cells, View { turn: Turn(axis), children: Some(array) }).unwrap_err();
        assert!(error.to_string().contains("the children of `mix`"), "{error}");
    }
}
