//! Single operations, functions and reductions.

use patchflux_dsl::Function::{self, *};
use patchflux_dsl::{Offset, Op, Precision, Program, ReductionKind, Type, Value};
use patchflux_sdfg::graph::{BlockBuilder, BoxShape, Boxes, Control, Layout, Memlet, NodeId, Record, Sdfg, box_range};
use patchflux_sdfg::library::{Kind, Library, Operand};
use patchflux_sdfg::{Interpreter, Schedule, Signature, Sweep, lower};
use patchflux_tests::harness::{Inputs, Outputs, launch, position, rounded, run, same_bits, storage};
use patchflux_tests::random::generator;
use rand::Rng;

use crate::{Arithmetic, PRECISIONS, Subject};

/// A row of cells with two arguments in each, and a graph that writes some results for each.
struct Table {
    graph: Sdfg,
    layouts: [Layout; 2],
    arguments: Vec<[f64; 2]>,
}

impl Table {
    fn new(
        precision: Precision,
        arguments: Vec<[f64; 2]>,
        results: usize,
        work: impl FnOnce([Memlet; 2], &dyn Fn(usize) -> Memlet) -> Vec<Control>,
    ) -> Self {
        let shape = BoxShape { dimensions: 1, largest: [arguments.len() as i32, 1, 1], whole_rows: true };
        let layouts = [2, results].map(|fields| Layout::field(precision.real(), 1, fields, &[arguments.len()], &[0]));
        let mut graph = Sdfg::new("table", precision, shape);
        let [from, to] = layouts.each_ref().map(|layout| graph.array("cells", layout));
        let field = |array, component: usize| Memlet::field(array, component as i64, 1, Offset::ZERO);
        let body = work([field(from, 0), field(from, 1)], &|result| field(to, result));
        graph.body.push(Control::Boxes(Boxes { body, ..Boxes::default() }));
        let arguments =
            arguments.into_iter().map(|pair| pair.map(|number| rounded(precision.real(), number))).collect();
        Self { graph, layouts, arguments }
    }

    /// Shows `check` each result's number, its arguments, and its value in the interpreter and on the subject.
    fn compare(&self, subject: Subject, mut check: impl FnMut(usize, [f64; 2], f64, f64)) {
        let mut arrays = self.layouts.each_ref().map(|layout| storage(layout, |_| 0.0));
        for (cell, pair) in (0..).zip(&self.arguments) {
            (0..2).for_each(|side| arrays[0][position(&self.layouts[0], 0, side, [cell, 0, 0])] = pair[side]);
        }
        let boxes = vec![Record { upper: self.graph.shape.largest, ..Record::default() }];
        let inputs = Inputs { boxes, arrays: arrays.into(), parameters: Vec::new() };
        let wanted = run(&Interpreter::default(), &self.graph, &inputs).unwrap();
        let found = run(&*subject.backend(Schedule::default()), &self.graph, &inputs).unwrap();
        for result in 0..self.layouts[1].extents()[1].upper as usize {
            for (cell, &pair) in (0..).zip(&self.arguments) {
                let place = position(&self.layouts[1], 0, result, [cell, 0, 0]);
                check(result, pair, wanted.arrays[1][place], found.arrays[1][place]);
            }
        }
    }
}

/// How many units in the last place `found` lies from `wanted`, where a subnormal number counts as zero.
fn ulps(precision: Precision, wanted: f64, found: f64) -> f64 {
    let smallest = if precision == Precision::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    if same_bits(wanted, found) || wanted.abs() <= smallest && found.abs() <= smallest {
        return 0.0;
    }
    let value = Value::new(precision.real(), wanted.abs());
    let distance = (wanted - found).abs() / (Value { bits: value.bits + 1, ..value }.to_f64() - value.to_f64());
    if distance.is_nan() { f64::INFINITY } else { distance }
}

fn special_pairs(subject: Subject) -> Vec<[f64; 2]> {
    let mut values = vec![0.0, 1.0, 0.3, 2.5, 7.0, 3e9, 1e19, 1e-20, f64::INFINITY];
    values.extend([1e-40, 1e-310].into_iter().filter(|_| subject.arithmetic == Arithmetic::Exact));
    let values: Vec<f64> = values.iter().flat_map(|&value| [value, -value]).chain([f64::NAN]).collect();
    values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect()
}

/// Every operation on two reals, on their comparison, and on their whole parts in both sizes.
fn every_operation(block: &mut BlockBuilder, precision: Precision, [a, b]: [NodeId; 2]) -> Vec<(Op, NodeId)> {
    use Op::*;
    let (real, mut results) = (precision.real(), Vec::new());
    let (less, equal) = (block.apply(Lt, &[a, b]), block.apply(Eq, &[a, b]));
    let mut operands = vec![(real, [a, b]), (Type::Bool, [less, equal])];
    for integer in [Type::I32, precision.bits()] {
        operands.push((integer, [a, b].map(|number| block.apply(Cast(integer), &[number]))));
    }
    let [one, zero, addend] = [1.0, 0.0, 0.75].map(|number| block.constant(Value::new(real, number)));
    let ops =
        [Neg, Abs, Sqrt, Floor, Add, Sub, Mul, Div, Fma, Fms, Fnma, Min, Max, PickLess, PickGreater, Lt, Le, Eq, Ne];
    for op in ops.into_iter().chain([And, Or, Xor, Not, ShiftLeft(3), ShiftRight(3), Cast(real), Fence]) {
        for &(ty, [a, b]) in &operands {
            let Some((count, result)) = (1..=3).find_map(|n| Some((n, op.result_type(&[ty; 3][..n])?))) else {
                continue;
            };
            let value = block.apply(op, &[a, b, addend][..count]);
            let value = if result == Type::Bool { block.apply(Select, &[value, one, zero]) } else { value };
            results.push((op, block.apply(Cast(real), &[value])));
        }
    }
    results
}

pub fn every_operation_is_right_on_special_values(subject: Subject) {
    for precision in PRECISIONS {
        let mut block = BlockBuilder::default();
        let placeholders = [0.0, 1.0].map(|number| block.constant(Value::new(precision.real(), number)));
        let ops: Vec<Op> = every_operation(&mut block, precision, placeholders).iter().map(|(op, _)| *op).collect();
        let table = Table::new(precision, special_pairs(subject), ops.len(), |arguments, result| {
            let mut block = BlockBuilder::default();
            let arguments = arguments.map(|memlet| block.read(memlet));
            for (number, (_, value)) in every_operation(&mut block, precision, arguments).into_iter().enumerate() {
                block.write(result(number), value, None);
            }
            vec![block.over(box_range(1, Offset::ZERO))]
        });
        let mut wrong = Vec::new();
        table.compare(subject, |result, pair, wanted, found| {
            let product = rounded(precision.real(), pair[0] * pair[1]);
            let rounded_twice = match ops[result] {
                Op::Fma => product + 0.75,
                Op::Fms => product - 0.75,
                Op::Fnma => 0.75 - product,
                _ => wanted,
            };
            let is_close = subject.arithmetic == Arithmetic::Rounded
                && [wanted, rounded_twice].iter().any(|&wanted| ulps(precision, wanted, found) <= 3.0);
            if !same_bits(wanted, found) && !is_close {
                wrong.push(format!("{} of {pair:?} is {found:?}, not {wanted:?}", ops[result]));
            }
        });
        assert!(wrong.is_empty(), "{precision}, {} faults:\n{}", wrong.len(), wrong[..wrong.len().min(30)].join("\n"));
    }
}

pub fn each_function_is_within_its_stated_error(subject: Subject) {
    const FUNCTIONS: [Function; 8] = [Exp, Log, Sin, Cos, Tan, Tanh, Atan2, Pow];
    let random = &mut generator(4);
    let mut number = || random.random_range(-1.0..1.0) * 2_f64.powi(random.random_range(-12..20));
    let arguments: Vec<[f64; 2]> =
        (0..4000).map(|_| [number(), number() / 1e4]).chain(special_pairs(subject)).collect();
    for precision in PRECISIONS {
        let table = Table::new(precision, arguments.clone(), FUNCTIONS.len(), |arguments, result| {
            let call = |(number, function)| {
                let taken = arguments[..if matches!(function, Atan2 | Pow) { 2 } else { 1 }].iter().cloned();
                let operands = taken.chain([result(number)]).map(Operand::Memlet).collect();
                let (kind, ranges) = (Kind::Math(function), box_range(1, Offset::ZERO));
                Control::Library(Library { kind, ranges, operands, source: None })
            };
            FUNCTIONS.into_iter().enumerate().map(call).collect()
        });
        // The interpreter's own values are held to the host's library where they are made.
        let allowed = if subject.arithmetic == Arithmetic::Exact { 0.0 } else { 4.0 };
        table.compare(subject, |result, pair, wanted, found| {
            let function = FUNCTIONS[result];
            assert!(
                ulps(precision, wanted, found) <= allowed,
                "{function} of {pair:?} is {found:?}, not {wanted:?}, in {precision}"
            );
        });
    }
}

pub fn reductions_find_one_cell_in_many(subject: Subject) {
    use ReductionKind::*;
    let (cells, patches, backend) = ([301, 203], 3, subject.backend(Schedule::default()));
    let shape = BoxShape { dimensions: 2, largest: [301, 203, 1], whole_rows: true };
    let program = Program::trace::<2>("reductions", |p| {
        let u = p.input("u").here();
        [Maximum, Minimum, Sum, Guard].into_iter().for_each(|kind| p.reduce(&format!("{kind:?}"), kind, u));
    });
    let layout = Layout::field(Type::F64, patches, 1, &cells, &[0; 2]);
    let signature = Signature { precision: Precision::F64, shape, patches, layouts: vec![layout.clone()] };
    let kernel = backend.compile(vec![lower(&program.unwrap(), &signature).unwrap()]).unwrap().remove(0);
    let boxes: Vec<Record> = (0..3).map(|patch| Record { patch, upper: shape.largest, ..Record::default() }).collect();
    let others = (3 * 301 * 203 - 1) as f64;
    for (patch, cell) in [(0, [0, 0, 0]), (1, [150, 77, 0]), (2, [300, 202, 0])] {
        let with = |odd: f64| -> Outputs {
            let u = storage(&layout, |place| if place == position(&layout, patch, 0, cell) { odd } else { 1.0 });
            let inputs = Inputs { boxes: boxes.clone(), arrays: vec![u], parameters: Vec::new() };
            launch(&*backend, kernel.clone(), &inputs, Sweep::SINGLE).unwrap()
        };
        assert_eq!(with(2.5).results, [2.5, 1.0, others + 2.5, 0.0]);
        assert_eq!(with(-0.25).results, [1.0, -0.25, others - 0.25, 0.0]);
        let (spoilt, unbounded) = (with(f64::NAN), with(f64::INFINITY));
        assert!(spoilt.stop.is_some() && spoilt.results[3].is_nan() && unbounded.stop.is_some());
        assert!(!subject.kind.has_devices() || spoilt.results[..2].iter().all(|extreme| extreme.is_nan()));
    }
}

pub fn brackets_are_kept(subject: Subject) {
    for precision in PRECISIONS {
        let table = Table::new(precision, vec![[0.3, 1e30], [7.0, -1e30]], 1, |arguments, result| {
            let mut block = BlockBuilder::default();
            let [small, large] = arguments.map(|memlet| block.read(memlet));
            let sum = block.apply(Op::Add, &[small, large]);
            let rest = block.apply(Op::Sub, &[sum, large]);
            block.write(result(0), rest, None);
            vec![block.over(box_range(1, Offset::ZERO))]
        });
        table.compare(subject, |_, _, _, found| assert_eq!(found, 0.0));
    }
}
