//! Formulas build the tree that Rust builds, in linear time.

use std::f64::consts::PI;

use patchflux_dsl::formula::MAX_NESTING;
use patchflux_dsl::tree::{Node, NodeId};
use patchflux_dsl::{Condition, Expr, Program, Real};

use crate::harness::{parse, trace, value};

/// A node with its arguments written out, so that the order of tracing does not show.
fn spelled(program: &Program, id: NodeId) -> String {
    let node: &Node = &program.tree[id];
    let arguments: Vec<String> = node.arguments().iter().map(|&argument| spelled(program, argument)).collect();
    format!("{:?}{arguments:?}", node.with_arguments(|_| NodeId(0))).replace(['"', '\\'], "")
}

#[track_caller]
fn assert_same_tree(text: &str, definitions: &[(&str, &str)], rust: impl FnOnce(Expr, Expr) -> Expr) {
    let expected = Program::trace::<2>("rust", |p| p.output("result", rust(p.input("u").here(), p.input("v").here())));
    let [parsed, expected] = [trace(text, definitions, &[]).unwrap(), expected.unwrap()]
        .map(|program| spelled(&program, program.roots().next().unwrap()));
    assert_eq!(parsed, expected, "{text}");
}

#[test]
fn arithmetic_keeps_the_brackets_and_the_order() {
    assert_same_tree("u + v + 1", &[], |u, v| u + v + 1.0);
    assert_same_tree("u + (v + 1)", &[], |u, v| u + (v + 1.0));
    assert_same_tree("u * 2 * 3 - v / u / 4", &[], |u, v| u * 2.0 * 3.0 - v / u / 4.0);
    assert_same_tree("-205/24*u + sin(2*pi*v)", &[], |u, v| -205.0 / 24.0 * u + (2.0 * PI * v).sin());
    assert_same_tree("0*u - -v", &[], |u, v| 0.0 * u - -v);
}

#[test]
fn powers_take_the_cheapest_operation() {
    assert_same_tree("-u^2", &[], |u, _| -u.powi(2));
    assert_same_tree("u^-3 * v^(5.0)", &[], |u, v| u.powi(-3) * v.powi(5));
    assert_same_tree("u^0.5 + v^(1/2)", &[], |u, v| u.sqrt() + v.sqrt());
    assert_same_tree("u^1.4", &[], |u, _| u.powf(1.4));
    assert_same_tree("2^u^v", &[], |u, v| Expr::from(2.0).powf(u.powf(v)));
}

#[test]
fn shifts_conditions_and_definitions_match() {
    assert_same_tree("u[-1, +2] + v[0,0]", &[], |u, v| u.at(0, -1).at(1, 2) + v);
    assert_same_tree("slope - slope[-1,0]", &[("slope", "u[1,0] - u")], |u, _| {
        let slope = u.at(0, 1) - u;
        slope - slope.at(0, -1)
    });
    assert_same_tree("if(wet[0,1] or not u >= 1 and v != u, u, 0)", &[("wet", "v > 0")], |u, v| {
        (v.gt(0.0).at(1, 1) | (!u.ge(1.0) & v.differs(u))).select(u, 0.0)
    });
}

#[test]
fn functions_and_operator_words_are_free_as_names() {
    let names = [("min", 2.0), ("exp", 3.0), ("yield", 5.0), ("e", 7.0), ("if", 11.0), ("and", 13.0), ("ρ_0", 0.5)];
    let evaluate = |text| value(&trace(text, &[], &names).unwrap());
    assert_eq!(evaluate("min(min, exp) * yield + e"), 17.0);
    assert_eq!(evaluate("if(and > if and not and < 1, if, and) * ρ_0"), 5.5);
    assert_eq!(evaluate("2e1*e"), 140.0);
    assert_eq!(value(&trace("if(not not > 4, not * 2, 0) + (not) - 1", &[], &[("not", 3.0)]).unwrap()), 8.0);
}

#[test]
fn a_long_flat_sum_does_not_nest() {
    let text = vec!["a"; 50_000].join(" + ");
    assert_eq!(value(&trace(&text, &[], &[("a", 0.5)]).unwrap()), 25_000.0);
}

#[test]
fn nesting_works_up_to_its_limit() {
    for (open, close) in [("(", ")"), ("a - abs(", ")"), ("-", ""), ("a^", ""), ("if(a < 0 or a < 1, 0, ", ")")] {
        let nested = |depth| trace(&(open.repeat(depth) + "a" + &close.repeat(depth)), &[], &[("a", 1.0)]);
        assert_eq!(value(&nested(MAX_NESTING).unwrap()), 1.0, "{open}");
        for depth in [MAX_NESTING + 1, 20_000] {
            assert!(nested(depth).unwrap_err().message.contains("nests more than 500 deep"), "{open}");
        }
    }
}

/// Traces the last of `length` definitions, each of which is `step` with `@` for the one before.
fn chain(length: usize, step: &str) -> Program {
    let texts: Vec<_> = (1..=length).map(|n| (format!("d{n}"), step.replace('@', &format!("d{}", n - 1)))).collect();
    let definitions: Vec<(&str, &str)> = texts.iter().map(|(name, text)| (&**name, &**text)).collect();
    trace(&format!("d{length}"), &definitions, &[("d0", 1.0)]).unwrap()
}

#[test]
fn a_long_chain_of_definitions_does_not_recurse() {
    assert_eq!(value(&chain(20_000, "@ + 1")), 20_001.0);
}

#[test]
fn a_definition_is_traced_once() {
    let program = chain(60, "@ + @");
    assert_eq!(value(&program), 2f64.powi(60));
    assert!(program.tree.ids().len() < 70);
}

#[test]
fn only_an_outermost_and_splits_a_condition() {
    let columns = |text| parse(text, 1).unwrap().conjuncts().iter().map(|part| part.place().column).collect::<Vec<_>>();
    assert_eq!(columns("a > 0 and (min(b, c)^2 < 1 and d) and (e or f and g)"), [1, 16, 32, 40]);
    assert_eq!(columns("a and b or c"), [1]);
}
