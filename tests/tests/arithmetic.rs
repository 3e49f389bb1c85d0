//! The rewrites that fix a tree's arithmetic hold their stated error bounds, and save what they are meant to.

use patchflux_dsl::{Condition, Expr, Field, Precision, Program, Real, Type};
use patchflux_sdfg::graph::{BoxShape, Layout, Record};
use patchflux_sdfg::{Facts, Interpreter, Pipeline, Signature, lower};
use patchflux_tests::harness::{Inputs, cells_of, position, run, storage};
use patchflux_tests::random::generator;
use rand::Rng;

/// A field's value at an offset from one cell.
type Around<'a> = &'a dyn Fn([i32; 3]) -> f64;

/// Shows `check` the formula's value in each cell of a random field, and gives the flops that a cell takes.
fn evaluate(formula: impl Fn(Field<3>) -> Expr, check: impl Fn(f64, Around)) -> usize {
    let layout = Layout::field(Type::F64, 1, 1, &[16; 3], &[1; 3]);
    let shape = BoxShape { dimensions: 3, largest: [16; 3], whole_rows: true };
    let program = Program::trace::<3>("formula", |p| p.output("value", formula(p.input("u")))).unwrap();
    let signature = Signature { precision: Precision::F64, shape, patches: 1, layouts: vec![layout.clone(); 2] };
    let mut graph = lower(&program, &signature).unwrap();

    let (whole, mut random) = (Record { upper: shape.largest, ..Record::default() }, generator(7));
    let u = storage(&layout, |_| random.random_range(-1.0..1.0) * 2_f64.powi(random.random_range(-8..8)));
    let inputs = Inputs { boxes: vec![whole], arrays: vec![u.clone(); 2], parameters: Vec::new() };
    let values = run(&Interpreter::default(), &graph, &inputs).unwrap().arrays.remove(1);
    for cell in cells_of(&whole) {
        let place = |offset: [i32; 3]| position(&layout, 0, 0, std::array::from_fn(|axis| cell[axis] + offset[axis]));
        check(values[place([0; 3])], &|offset| u[place(offset)]);
    }
    Pipeline::default().run(&mut graph).unwrap();
    Facts::of(&graph).flops
}

#[test]
fn a_product_that_feeds_a_sum_is_rounded_once() {
    evaluate(
        |u| u.at(0, 1) * u.at(1, 1) - u.here(),
        |value, u| assert_eq!(value, u([1, 0, 0]).mul_add(u([0, 1, 0]), -u([0; 3]))),
    );
}

#[test]
fn a_sum_of_two_like_products_keeps_its_symmetry() {
    let squared = |a: Expr| a * a;
    evaluate(
        |u| squared(u.at(0, 1)) + squared(u.at(1, 1)),
        |value, u| assert_eq!(value, u([0, 1, 0]).powi(2) + u([1, 0, 0]).powi(2)),
    );
}

#[test]
fn a_quotient_by_a_shared_divisor_is_within_its_bound() {
    let inexact = std::cell::Cell::new(0);
    evaluate(
        |u| {
            let quotient = |axis| u.at(axis, 1) / u.here();
            (quotient(1) * quotient(1)).lt(0.0).select(Expr::from(0.0), quotient(0))
        },
        |value, u| {
            // The fused residual of a quotient is exact.
            let error = value.mul_add(u([0; 3]), -u([1, 0, 0])) / u([0; 3]);
            assert!(error.abs() <= 1.5 * (value.abs().next_up() - value.abs()), "{value} is off by {error}");
            inexact.set(inexact.get() + usize::from(value != u([1, 0, 0]) / u([0; 3])));
        },
    );
    assert!(inexact.get() > 0, "no reciprocal was shared");
}

#[test]
fn a_box_sum_shares_its_columns_within_the_bound_of_any_order() {
    let offsets = || (0..27).map(|n| [n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1]);
    let flops = evaluate(
        |u| offsets().map(|offset| u.shifted(offset)).reduce(|sum, term| sum + term).unwrap(),
        |value, u| {
            // Every term is a multiple of 2⁻⁶⁴, so integers add them exactly.
            let fixed = |number: f64| (number * 2_f64.powi(64)) as i128;
            let error = (fixed(value) - offsets().map(u).map(fixed).sum::<i128>()) as f64 / 2_f64.powi(64);
            assert!(error.abs() <= 26.0 * f64::EPSILON / 2.0 * offsets().map(u).map(f64::abs).sum::<f64>());
        },
    );
    assert!(flops <= 10, "{flops} additions, where a column takes 8 and a row of columns 2");
}
