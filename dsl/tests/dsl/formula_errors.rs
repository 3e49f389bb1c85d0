//! A bad formula is refused at its place, with a way to mend it.

use patchflux_dsl::formula::{MAX_LENGTH, is_name};

use crate::harness::trace;

#[test]
fn mistakes_name_their_column_and_their_cure() {
    let mistakes = [
        ("  ", 1, "the formula is empty"),
        ("u +", 4, "found the end of the formula"),
        ("u ** 2", 3, "write `^`"),
        ("if(u > 0 && v > 0, 1, 0)", 10, "write `and`"),
        ("if(u > 0 AND v > 0, 1, 0)", 10, "lower case"),
        ("if(u = 0, 1, 0)", 6, "write `==`"),
        ("if(u =< 0, 1, 0)", 6, "write `<=`"),
        ("if(0 < u <= 1, 1, 0)", 10, "comparisons do not chain"),
        ("1 − u", 3, "write `-`"),
        ("u # note", 3, "cannot contain `#`"),
        ("2u", 2, "a product needs its `*`"),
        ("0,5*u", 2, "decimals take a point"),
        ("1.2.3", 1, "`1.2.3` is not a number"),
        ("1.0d-3", 1, "`1.0d-3` is not a number"),
        ("1e999", 1, "too large"),
        ("2*(u + sin(v)", 3, "never closed"),
        ("u + v)", 6, "closes nothing"),
        ("1 + min(u)", 5, "given 1 argument, but it is min(a, b)"),
        ("sin()", 1, "given 0 arguments"),
        ("if(u > 0, 1)", 1, "if(condition, a, b)"),
        ("sqr(u)", 1, "did you mean `sqrt`?"),
        ("atan(u)", 1, "write atan2(a, 1)"),
        ("1 + U", 5, "unknown name `U`; did you mean `u`?"),
        ("density", 1, "the choices are `u`, `v`, `pi`"),
        ("2*sin", 3, "written sin(a)"),
        ("e^u", 1, "exp(a)"),
        ("v + u[1]", 5, "2 in 2D: u[1, 0]"),
        ("u[1,0,0]", 1, "2 in 2D: u[1, 0]"),
        ("u[0.5,0]", 3, "whole number"),
        ("u[i+1,j]", 3, "whole number"),
        ("u[1,0", 6, "expected `,` or `]`"),
        ("u[0,65]", 1, "the limit is 64"),
        ("(u + v)[1,0]", 8, "only a name can be shifted"),
        ("u > 0", 1, "the formula must be a number"),
        ("2*(u > 0)", 2, "an operand of `*` must be a number, not a condition; write if(condition, 1, 0)"),
        ("if(u, 1, 0)", 1, "must be a condition, not a number"),
        ("if(u and v > 0, 1, 0)", 6, "an operand of `and` must be a condition"),
        ("if(u > 0, v > 0, 1)", 1, "one arm"),
    ];
    for (text, column, cure) in mistakes {
        let error = trace(text, &[], &[]).expect_err(text);
        assert!(error.message.contains(cure), "{text}: {error}");
        assert_eq!((error.place.line, error.place.column), (1, column), "{text}: {error}");
    }
}

#[test]
fn a_mistake_in_a_definition_points_at_the_definition() {
    let error = trace("a", &[("a", "1 + speed"), ("speed", "2*sped")], &[]).unwrap_err();
    assert_eq!(error.to_string(), "case:3:3: unknown name `sped`; did you mean `speed`?");
}

#[test]
fn a_cycle_is_spelled_out() {
    let error = trace("a", &[("a", "b"), ("b", "1 + c[1,0]"), ("c", "2*b")], &[]).unwrap_err();
    assert_eq!(error.to_string(), "case:4:3: `b` is defined in terms of itself: b -> c -> b");
}

#[test]
fn a_variable_called_not_is_never_misread() {
    let error = trace("if(not - 1 > 0, 1, 0)", &[], &[("not", 2.0)]).unwrap_err();
    assert!(error.message.contains("the name or the operator"), "{error}");
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let error = trace(&"u+".repeat(MAX_LENGTH), &[], &[]).unwrap_err();
    assert!(error.message.contains("longer than 1000000 bytes"), "{error}");
    let error = trace(&("u+".repeat(250_000) + "u"), &[], &[]).unwrap_err();
    assert!(error.message.contains("more than 200000 operations"), "{error}");
}

#[test]
fn nodes_point_at_their_operator() {
    let program = trace("u * v", &[], &[]).unwrap();
    assert_eq!(program.tree.source(program.roots().next().unwrap()).to_string(), "case:1:3");
}

#[test]
fn names_are_what_formulas_can_spell() {
    assert!(["u", "_u2", "ρ"].into_iter().all(is_name));
    assert!(!["", "2u", "a-b", "a b", "a.b", "../u"].into_iter().any(is_name));
}
