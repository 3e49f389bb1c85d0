//! What long tables of small boxes cost to prepare and to run: `cargo bench -p patchflux-tests --bench tables`.

use std::time::Instant;

use patchflux_codegen_cpp::Cpu;
use patchflux_dsl::{Offset, Precision, Program, Type};
use patchflux_sdfg::graph::{BoxShape, Boxes, Column, Control, Index, Layout, Memlet, Record, Sdfg, Symbol, box_range};
use patchflux_sdfg::library::Library;
use patchflux_sdfg::runtime::{Backend, Launch, Scalars, Stage};
use patchflux_sdfg::{Error, Signature, Sweep, lower};

const CELLS: i32 = 8;
const SHAPE: BoxShape = BoxShape { dimensions: 2, largest: [CELLS, CELLS, 1], whole_rows: true };

fn layout(patches: i32) -> Layout {
    Layout::field(Type::F64, patches as usize, 1, &[CELLS as usize; 2], &[1; 2])
}

/// A five-point stencil on whole patches, and the copy of its ghosts.
fn graphs() -> Result<Vec<Sdfg>, Box<dyn std::error::Error>> {
    let program = Program::trace::<2>("smooth", |p| {
        let u = p.input("u");
        p.output("next", 0.25 * (u.at(0, -1) + u.at(0, 1) + u.at(1, -1) + u.at(1, 1)));
    })?;
    let signature = Signature { precision: Precision::F64, shape: SHAPE, patches: 1, layouts: vec![layout(1); 2] };
    let mut copy = Sdfg::new("copy", Precision::F64, BoxShape { whole_rows: false, ..SHAPE });
    let container = copy.array("next", &layout(1));
    let shifted = |axis| Index::from(Symbol(axis)) + Column::Shift(axis);
    let source = Memlet { container, subscripts: [Column::Source.into(), 0.into(), shifted(0), shifted(1)][..].into() };
    let body = vec![Library::copy(source, Memlet::field(container, 0, 2, Offset::ZERO), box_range(3, Offset::ZERO))];
    copy.body.push(Control::Boxes(Boxes { body, ..Boxes::default() }));
    Ok(vec![lower(&program, &signature)?, copy])
}

/// The least nanoseconds that `action` takes.
fn best(rounds: i32, mut action: impl FnMut() -> Result<(), Error>) -> Result<f64, Error> {
    (0..rounds).try_fold(f64::INFINITY, |best, _| {
        let started = Instant::now();
        action().map(|()| best.min(started.elapsed().as_secs_f64() * 1e9))
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let backend = Cpu::new(1)?;
    let kernels = backend.compile(graphs()?)?;
    println!("nanoseconds               patches   prepare  a box        run  a box");
    for patches in [1, 300, 10_000, 100_000] {
        let buffers = [backend.allocate(&layout(patches))?, backend.allocate(&layout(patches))?];
        let whole = |patch| Record { patch, upper: SHAPE.largest, ..Record::default() };
        let side = |patch: i32, axis: usize, step: i32| {
            let (layer, mut shift) = (if step < 0 { -1 } else { CELLS }, [0; 3]);
            shift[axis] = -step * CELLS;
            let source = (patch + step * [1, patches.isqrt()][axis]).rem_euclid(patches);
            Record { source, shift, ..whole(patch).along(axis, layer, layer + 1) }
        };
        let sides = (0..patches).flat_map(|patch| [(0, -1), (0, 1), (1, -1), (1, 1)].map(|(a, s)| side(patch, a, s)));
        let launch = |kernel: usize, boxes| Launch {
            kernel: kernels[kernel].clone(),
            buffers: buffers[kernel..].into(),
            boxes,
            links: Vec::new(),
        };
        let (work, ghosts) = (launch(0, (0..patches).map(whole).collect()), launch(1, sides.collect()));
        let stages = [
            ("ghosts alone", ghosts.clone().into()),
            ("a stage with its ghosts", Stage { work, ghosts: vec![ghosts] }),
        ];
        for (name, stage) in stages {
            let boxes = stage.launches().map(|launch| launch.boxes.len()).sum::<usize>() as f64;
            let mut scalars: Vec<Scalars> = stage.launches().map(|launch| Scalars::of(launch.kernel.graph())).collect();
            let (stages, rounds) = ([stage], 10 + 30_000 / patches);
            let prepare = best(rounds, || backend.prepare(&stages, Sweep::SINGLE).map(drop))?;
            let mut sequence = backend.prepare(&stages, Sweep::SINGLE)?;
            let run = best(rounds, || sequence.run(&mut scalars).map(drop))?;
            println!("{name:24} {patches:8} {prepare:9.0} {:6.1} {run:10.0} {:6.1}", prepare / boxes, run / boxes);
        }
    }
    Ok(())
}
