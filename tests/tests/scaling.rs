//! Deep, wide and huge programs cost no more than their size, and marks steer storage.

use patchflux::dsl::{Expr, Precision, Program, Real, Type};
use patchflux::equations::Stencil;
use patchflux::{Boundary, Form, Mesh, Options, Problem, emit};
use patchflux_codegen_cpp::Cpu;
use patchflux_sdfg::graph::{BoxShape, Layout, Record};
use patchflux_sdfg::runtime::{Backend, Launch, Scalars};
use patchflux_sdfg::{Signature, Sweep, lower};

/// The C++ of all kernels of a 3D stencil.
fn source(fields: usize, update: impl Fn(&[Expr]) -> Vec<Expr> + Send + Sync + 'static) -> String {
    let names = (0..fields).map(|field| format!("u{field}")).collect();
    let stencil = Stencil::of_lists(names, std::sync::Arc::new(move |_, old| update(old)));
    let mesh = Mesh::new(&[0.0; 3], &[1.0; 3], &[45; 3]).unwrap();
    let initial = std::sync::Arc::new(move |_: &patchflux::Cell| vec![Expr::from(0.0); fields]);
    let problem = Problem::new(mesh, patchflux::Method::Stencil(stencil), initial).boundary(Boundary::Outflow);
    emit(&problem, &Options::default(), Form::Cpp).unwrap()
}

fn assert_linear(lines: impl Fn(usize) -> usize, size: usize) {
    let [third, two_thirds, whole] = [1, 2, 3].map(|thirds| lines(size * thirds / 3) as f64);
    assert!(whole - two_thirds < 1.25 * (two_thirds - third), "{third}, {two_thirds}, {whole}");
}

#[test]
fn nested_formulas_lower_in_linear_size() {
    let nested = |depth, x: Expr| (0..depth).fold(x, |x, _| x * x + x);
    // All three depths lie beyond the size up to which a loop is printed twice, for the end of a row.
    assert_linear(|depth| source(1, move |u| vec![nested(depth, u[0])]).lines().count(), 900);
    let neighbours = |x: Expr| (0..3).map(|axis| x.at(axis, -1) + x.at(axis, 1)).sum();
    assert_linear(|depth| source(1, move |u| vec![neighbours(nested(depth, u[0]))]).lines().count(), 60);
    // Each level reads the one below at another cell, so recomputing it would double the work.
    let marching = |depth, x: Expr| (0..depth).fold(x, |x, _| x * x.at(0, 1) + x);
    assert_linear(|depth| source(1, move |u| vec![marching(depth, u[0])]).lines().count(), 60);
}

#[test]
fn systems_of_many_variables_lower_in_linear_size() {
    let mixing = |u: &[Expr]| {
        let mean = u.iter().copied().sum::<Expr>().sqrt();
        u.iter().map(|&own| (0..3).map(|axis| (own * mean).at(axis, 1) - (own * mean).at(axis, -1)).sum()).collect()
    };
    assert_linear(|fields| source(fields, mixing).lines().count(), 59);
}

#[test]
fn a_mark_overrides_the_cost_model() {
    let roots = |mark: fn(Expr) -> Expr| {
        let across = move |value: Expr| mark(value).at(2, -1) + value.at(2, 1);
        let text = source(1, move |u| vec![across(u[0].sqrt().sqrt())]);
        let cheap = source(1, move |u| vec![across(u[0] * u[0])]);
        [text, cheap].map(|text| text.contains("*)scratch"))
    };
    assert_eq!(roots(|value| value), [true, false]);
    assert_eq!(roots(Real::stored), [true, true]);
    assert_eq!(roots(Real::recomputed), [false, false]);
}

#[test]
fn offsets_beyond_32_bits_are_right() {
    let layout = Layout::field(Type::F64, 1, 5, &[1300; 3], &[1; 3]);
    let strides: Vec<i64> = layout.extents().iter().map(|extent| extent.stride).collect();
    let far = layout.position(&[0, 4, 1299, 1299, 1299]) - layout.position(&[]);
    assert_eq!(far as i64, 4 * strides[1] + 1299 * (strides[2] + strides[3] + strides[4]));
    assert!(far > 5 * 1299_usize.pow(3) && layout.bytes() < 5 * 8 * 1300_usize.pow(3) / 10 * 11);
}

/// Memory that is never touched costs nothing. A machine that will not lend this much must say so.
#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn compiled_code_reaches_cells_beyond_32_bits() {
    let cells = [1300, 1300, 2600];
    let layout = Layout::field(Type::F32, 1, 1, &cells, &[0; 3]);
    let corner = layout.position(&[0, 0, 1299, 1299, 2599]);
    assert!(corner > 1 << 32);
    let program = Program::trace::<3>("plane", |p| p.output("u", p.index(2).to_real())).unwrap();
    let shape = BoxShape { dimensions: 3, largest: cells.map(|count| count as i32), whole_rows: true };
    let graph =
        lower(&program, &Signature { precision: Precision::F32, shape, patches: 1, layouts: vec![layout.clone()] });
    let (backend, graph) = (Cpu::new(1).unwrap(), graph.unwrap());
    let buffer = match backend.allocate(&layout) {
        Ok(buffer) => buffer,
        Err(refusal) => return assert!(refusal.to_string().contains("bytes of memory")),
    };
    let mut scalars = [Scalars::of(&graph)];
    let boxes = [Record { lower: [0, 1299, 2599], upper: shape.largest, ..Record::default() }].into();
    let launch = Launch {
        kernel: backend.compile(vec![graph]).unwrap().remove(0),
        buffers: vec![buffer.clone()],
        boxes,
        links: Vec::new(),
    };
    backend.prepare(&[launch.into()], Sweep::SINGLE).unwrap().run(&mut scalars).unwrap();
    buffer.access(&mut |bytes| assert_eq!(bytes[4 * corner..][..4], 2599_f32.to_ne_bytes())).unwrap();
}
