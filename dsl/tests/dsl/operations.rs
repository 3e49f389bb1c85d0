//! The meaning of operations at their edges.

use patchflux_dsl::{Op, Real, Type, Value};

fn apply(op: Op, ty: Type, arguments: &[f64]) -> f64 {
    op.apply(&arguments.iter().map(|&number| Value::new(ty, number)).collect::<Vec<_>>()).unwrap().to_f64()
}

#[test]
fn min_and_max_never_swallow_a_nan() {
    for ty in [Type::F32, Type::F64] {
        for (op, expected) in [(Op::Min, -1.0), (Op::Max, 2.0)] {
            assert_eq!([apply(op, ty, &[-1.0, 2.0]), apply(op, ty, &[2.0, -1.0])], [expected; 2]);
            assert!(apply(op, ty, &[f64::NAN, 1.0]).is_nan() && apply(op, ty, &[1.0, f64::NAN]).is_nan());
        }
    }
    assert!(Real::max(f64::NAN, 1.0).is_nan() && Real::sign(f64::NAN).is_nan());
}

#[test]
fn only_not_equal_holds_for_a_nan() {
    let results = [Op::Lt, Op::Le, Op::Eq, Op::Ne].map(|op| apply(op, Type::F64, &[f64::NAN, f64::NAN]));
    assert_eq!(results, [0.0, 0.0, 0.0, 1.0]);
}

#[test]
fn select_ignores_the_other_arm() {
    let arguments = [Value::new(Type::Bool, 0.0), Value::new(Type::F64, f64::NAN), Value::new(Type::F64, 3.0)];
    assert_eq!(Op::Select.apply(&arguments), Some(arguments[2]));
}

#[test]
fn a_fused_multiply_add_rounds_once() {
    for (ty, small) in [(Type::F32, 2f64.powi(-15)), (Type::F64, 2f64.powi(-30))] {
        assert_eq!(apply(Op::Mul, ty, &[1.0 + small, 1.0 - small]), 1.0);
        assert_eq!(apply(Op::Fma, ty, &[1.0 + small, 1.0 - small, -1.0]), -small * small);
    }
}

#[test]
fn integers_wrap_and_casts_truncate() {
    let lowest = f64::from(i32::MIN);
    assert_eq!(apply(Op::Add, Type::I32, &[i32::MAX.into(), 1.0]), lowest);
    assert_eq!(apply(Op::ShiftRight(1), Type::I32, &[-5.0]), -3.0);
    let casts = [-2.7, 2.7, 3e9, f64::NAN].map(|number| apply(Op::Cast(Type::I32), Type::F64, &[number]));
    assert_eq!(casts, [-2.0, 2.0, lowest, lowest]);
}

#[test]
fn operations_refuse_other_types() {
    assert_eq!(Op::Add.result_type(&[Type::Bool, Type::Bool]), None);
    assert_eq!(Op::Add.result_type(&[Type::F32, Type::F64]), None);
    assert_eq!(Op::Select.result_type(&[Type::F64; 3]), None);
    assert_eq!(Op::Sqrt.apply(&[]), None);
}

#[test]
fn whole_powers_are_exact_where_they_can_be() {
    assert_eq!([0, 1, 5, 10, -2].map(|exponent| Real::powi(-2.0, exponent)), [1.0, -2.0, -32.0, 1024.0, 0.25]);
}
