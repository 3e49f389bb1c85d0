//! Graphs that are built by hand: control flow, the verifier, and expanders from another crate.

use patchflux_codegen_cpp::Cpu;
use patchflux_dsl::{Function, Offset, Op, Precision, Program, Real, Type, Value};
use patchflux_sdfg::graph::{
    BlockBuilder, BoxShape, Boxes, Column, Container, Control, Index, Layout, Memlet, Range, Record, Role, Sdfg,
    Symbol, box_range,
};
use patchflux_sdfg::library::{Expander, Kind, Library, Outcome, Region, Registry, Use};
use patchflux_sdfg::runtime::Backend;
use patchflux_sdfg::{Interpreter, Signature, lower};
use patchflux_tests::harness::{Inputs, run, storage};

const SHAPE: BoxShape = BoxShape { dimensions: 1, largest: [10, 1, 1], whole_rows: true };
const ROW: Symbol = Symbol::other(0);
const COLUMN: Symbol = Symbol::other(1);

fn counting(symbol: Symbol, upper: i64) -> Range {
    Range { symbol, lower: 0.into(), upper: upper.into() }
}

fn element(container: Container, subscripts: &[Index]) -> Memlet {
    Memlet { container, subscripts: subscripts.into() }
}

fn real(number: f64) -> Value {
    Value::new(Type::F64, number)
}

/// If the parameter is positive, `sums[j] = Σ_i matrix[2i, j / 2]`, and otherwise `sums` is filled with -1.
fn check_control_flow(backend: &dyn Backend) {
    let layouts = [Layout::dense(Type::F64, &[6, 10]), Layout::dense(Type::F64, &[19])];
    let mut graph = Sdfg::new("sums", Precision::F64, SHAPE);
    let (matrix, sums) = (graph.array("matrix", &layouts[0]), graph.array("sums", &layouts[1]));
    let parameter = graph.declare("sign", Type::F64, Role::Parameter);
    let is_positive = graph.declare("is_positive", Type::Bool, Role::Uniform);

    let mut test = BlockBuilder::default();
    let compared = [test.constant(real(0.0)), test.read(Memlet::scalar(parameter))];
    let holds = test.apply(Op::Lt, &compared);
    test.write(Memlet::scalar(is_positive), holds, None);
    let (mut add, sum) = (BlockBuilder::default(), element(sums, &[COLUMN.into()]));
    let terms = [sum.clone(), element(matrix, &[Index::from(ROW) * 2, Index::from(COLUMN).quotient(2)])];
    let terms = terms.map(|term| add.read(term));
    let total = add.apply(Op::Add, &terms);
    add.write(sum.clone(), total, None);
    let fill = |number| Library::fill(sum.clone(), real(number), vec![counting(COLUMN, 19)]);
    let summed = vec![fill(0.0), Control::Loop(counting(ROW, 3), vec![add.over(vec![counting(COLUMN, 19)])])];
    graph.body = vec![test.once(), Control::Branch(is_positive, summed, vec![fill(-1.0)])];

    let first = layouts[0].position(&[]) as f64;
    let arrays = layouts.iter().map(|layout| storage(layout, |position| position as f64 - first)).collect();
    let mut inputs = Inputs { arrays, ..Inputs::default() };
    for sign in [1.0, -1.0] {
        inputs.parameters = vec![sign];
        let found = &run(backend, &graph, &inputs).unwrap().arrays[1][layouts[1].position(&[])..][..19];
        let expected: Vec<f64> = (0..19).map(|j| if sign > 0.0 { f64::from(60 + j / 2 * 3) } else { -1.0 }).collect();
        assert_eq!(found, expected);
    }
}

#[test]
fn the_interpreter_runs_loops_branches_and_strided_subscripts() {
    check_control_flow(&Interpreter::default());
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn compiled_code_runs_loops_branches_and_strided_subscripts() {
    check_control_flow(&Cpu::new(1).unwrap());
}

fn field_layout() -> Layout {
    Layout::field(Type::F64, 1, 1, &[10], &[1])
}

/// A graph whose one map over boxes copies the first memlet to the second.
fn copying(memlets: impl FnOnce(Container, Container) -> [Memlet; 2]) -> Sdfg {
    let mut graph = Sdfg::new("copy", Precision::F64, SHAPE);
    let [from, to] = memlets(graph.array("u", &field_layout()), graph.declare("p", Type::F64, Role::Parameter));
    let mut block = BlockBuilder::default();
    let value = block.read(from);
    block.write(to, value, None);
    graph.body.push(Control::Boxes(Boxes { body: vec![block.over(box_range(1, Offset::ZERO))], ..Boxes::default() }));
    graph
}

fn whole_box() -> Inputs {
    let boxes = vec![Record { upper: SHAPE.largest, ..Record::default() }];
    Inputs { boxes, arrays: vec![storage(&field_layout(), |_| 0.5); 2], parameters: Vec::new() }
}

#[test]
fn the_verifier_refuses_races_and_malformed_accesses() {
    let at = |array, cells| Memlet::field(array, 0, 1, Offset::along(0, cells));
    assert!(copying(|u, p| [Memlet::scalar(p), at(u, 0)]).verify().is_ok());
    let faulty = [
        copying(|u, _| [at(u, 1), at(u, 0)]),
        copying(|u, p| [at(u, 0), Memlet::scalar(p)]),
        copying(|u, p| [Memlet::scalar(p), element(u, &[0.into(), 0.into(), 0.into()])]),
        copying(|u, _| [Memlet::scalar(u), at(u, 0)]),
        copying(|u, _| [Memlet::scalar(Container::Local(0)), at(u, 0)]),
        copying(|u, p| [Memlet::scalar(p), Memlet::field(u, ROW, 1, Offset::ZERO)]),
    ];
    for graph in faulty {
        assert!(graph.verify().is_err(), "{graph:?}");
    }
}

#[test]
fn a_launch_that_would_leave_its_array_is_refused() {
    let graph = copying(|u, p| [Memlet::scalar(p), Memlet::field(u, 0, 1, Offset::along(0, 2))]);
    let refusal = run(&Interpreter::default(), &graph, &whole_box()).unwrap_err().to_string();
    assert!(refusal.contains("leaves -1..11"), "{refusal}");
}

#[test]
fn one_stray_box_in_a_long_table_is_refused() {
    let layout = Layout::field(Type::F64, 300, 1, &[10], &[1]);
    let shifted = Index::from(Symbol::X) + Column::Shift(0);
    // Each subscript, and the lowest and highest shift for which it stays within -1..11.
    let subscripts = [
        (shifted.clone(), [-1, 1]),
        (shifted.clone().quotient(2), [-2, 12]),
        (Index::from(Symbol::X).quotient(2) + Column::Shift(0), [-1, 6]),
        (Index::from(Column::Shift(0)) - Symbol::X, [8, 10]),
        (Index::from(Symbol::X).remainder(3) - Index::from(Column::Shift(0)) * 2, [-4, 0]),
        (Index::from(Column::Shift(0)).remainder(7) + Symbol::X, [7, 8]),
    ];
    for (subscript, [lowest, highest]) in subscripts {
        let mut graph = Sdfg::new("copy", Precision::F64, SHAPE);
        let [from, to] = ["from", "to"].map(|name| graph.array(name, &layout));
        let source = element(from, &[Column::Source.into(), 0.into(), subscript.clone()]);
        let body = vec![Library::copy(source, Memlet::field(to, 0, 1, Offset::ZERO), box_range(1, Offset::ZERO))];
        graph.body.push(Control::Boxes(Boxes { body, ..Boxes::default() }));
        let is_taken = |patch, source, shift| {
            let record = |patch, source, shift| Record {
                patch,
                source,
                shift: [shift, 0, 0],
                upper: SHAPE.largest,
                ..Record::default()
            };
            let mut boxes: Vec<Record> = (0..200).map(|patch| record(patch, 299 - patch, lowest)).collect();
            boxes[137] = record(patch, source, shift);
            run(&Interpreter::default(), &graph, &Inputs { boxes, ..Inputs::default() }).is_ok()
        };
        assert!(is_taken(299, 0, highest), "{subscript}");
        let strays = [(300, 0, lowest), (-1, 0, lowest), (299, 300, lowest), (299, -1, lowest)];
        for (patch, source, shift) in strays.into_iter().chain([(299, 0, lowest - 1), (299, 0, highest + 1)]) {
            assert!(!is_taken(patch, source, shift), "{subscript} at {patch}, {source}, {shift}");
        }
    }
}

/// Takes the sine of a small angle to be the angle.
struct SmallAngle(Use);

impl Expander for SmallAngle {
    fn uses(&self, _: &Library) -> Vec<Use> {
        vec![self.0, Use::Write]
    }

    fn expand(&self, node: &Library, region: &mut Region) -> Outcome {
        if node.kind != Kind::Math(Function::Sin) {
            return Outcome::NotApplicable;
        }
        let mut block = BlockBuilder::default();
        let angle = node.operands[0].read(&mut block);
        block.write(node.operands[1].memlet().unwrap().clone(), angle, None);
        region.body.push(block.over(node.ranges.clone()));
        Outcome::Expanded
    }
}

#[test]
fn an_expander_from_another_crate_is_used_and_held_to_its_word() {
    let program = Program::trace::<1>("waves", |p| {
        let u = p.input("u").here();
        p.output("next", u.sin() + u.cos());
    });
    let signature = Signature { precision: Precision::F64, shape: SHAPE, patches: 1, layouts: vec![field_layout(); 2] };
    let graph = lower(&program.unwrap(), &signature).unwrap();
    let result = |register: &dyn Fn(&mut Registry)| {
        let mut registry = Registry::default();
        register(&mut registry);
        run(&Interpreter::new(registry), &graph, &whole_box()).map(|out| out.arrays[1][field_layout().position(&[])])
    };
    let (sine, cosine) = 0.5_f64.sin_cos();
    approx::assert_relative_eq!(result(&|_| {}).unwrap(), sine + cosine);
    let by_kind = result(&|registry| registry.for_kind(&Kind::Math(Function::Sin), SmallAngle(Use::Read)));
    let by_predicate = result(&|registry| registry.when(|_| true, SmallAngle(Use::Read)));
    approx::assert_relative_eq!(by_kind.unwrap(), 0.5 + cosine);
    approx::assert_relative_eq!(by_predicate.unwrap(), 0.5 + cosine);
    let refusal = result(&|registry| registry.when(|_| true, SmallAngle(Use::Skip))).unwrap_err().to_string();
    assert!(refusal.contains("graphs.rs") && refusal.contains("did not declare"), "{refusal}");
}
