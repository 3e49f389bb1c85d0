//! Derivatives from the tree, against difference quotients.

use patchflux_dsl::formula::Scope;
use patchflux_dsl::{Expr, Program, with_variables};

use crate::harness::{Table, parse, value};

fn traced(text: &str, values: &[Expr]) -> Expr {
    let mut table = Table::default();
    table.values.extend(["a", "b"].map(String::from).into_iter().zip(values.iter().copied()));
    Scope::new(1, &table).number(&parse(text, 1).unwrap())
}

fn evaluated(expression: impl Fn() -> Expr) -> f64 {
    value(&Program::trace::<1>("value", |p| p.output("result", expression())).unwrap())
}

#[test]
fn every_operation_has_its_derivative() {
    let formulas = "a + b; a - b; -a*b; a/b; a^3*b^-2; abs(a)^b; 2^b; abs(a*b); sqrt(a*a + b); exp(a*b); log(b + a*a); \
                    sin(a*b); cos(a - b); tan(a/b); tanh(a*b); atan2(a, b); min(a, b*b); max(a*a, b); floor(a)*b; \
                    sign(a)*b; if(a < b, a*b, b/a)";
    for text in formulas.split(';') {
        for (at, variable) in [[0.3, 1.7], [-1.4, 0.6], [2.2, 0.9]].into_iter().flat_map(|at| [(at, 0), (at, 1)]) {
            let partial =
                || with_variables(&at.map(Expr::from), |own| own.partial(&[traced(text, own.values())], variable));
            let [below, above] = [-1e-6, 1e-6].map(|step| {
                let mut moved = at;
                moved[variable] += step;
                evaluated(|| traced(text, &moved.map(Expr::from)))
            });
            let (found, quotient) = (evaluated(|| partial()[0]), (above - below) / 2e-6);
            assert!((found - quotient).abs() < 1e-7 * quotient.abs().max(1.0), "{text} at {at:?}: {found}, {quotient}");
        }
    }
}

#[test]
fn variables_of_equal_value_stay_apart_and_derivatives_nest() {
    let mixed = || {
        let first = |outer: &[Expr]| with_variables(outer, |own| own.partial(&[traced("a^2*b^3", own.values())], 0));
        with_variables(&[2.0.into(); 2], |own| own.partial(&first(own.values()), 1))[0]
    };
    assert_eq!(evaluated(mixed), 6.0 * 2.0 * 4.0);
}
