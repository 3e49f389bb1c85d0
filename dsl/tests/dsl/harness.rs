//! Tracing a formula with given names.

use std::collections::BTreeMap;

use patchflux_dsl::formula::{Formula, Meaning, Names, Scope};
use patchflux_dsl::{Error, Expr, Param, Program, Source};

#[derive(Default)]
pub struct Table {
    pub values: BTreeMap<String, Expr>,
    pub definitions: BTreeMap<String, Formula>,
}

impl Names for Table {
    fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        self.values.get(name).map(|&value| Meaning::Value(value)).or(self.definitions.get(name).map(Meaning::Formula))
    }

    fn known(&self) -> Vec<&str> {
        self.values.keys().chain(self.definitions.keys()).map(String::as_str).collect()
    }
}

/// Parses a formula as if it began the given line of `case`.
pub fn parse(text: &str, line: u32) -> Result<Formula, Error> {
    Formula::parse_located(text, |offset| Source { file: "case".into(), line, column: offset as u32 + 1 })
}

/// Traces `text`, on line 1, in 2D with the fields `u` and `v`. The definitions take the lines after it.
pub fn trace(text: &str, definitions: &[(&str, &str)], parameters: &[(&str, f64)]) -> Result<Program, Error> {
    let formula = parse(text, 1)?;
    let mut table = Table::default();
    for (&(name, text), line) in definitions.iter().zip(2..) {
        table.definitions.insert(name.into(), parse(text, line)?);
    }
    Program::trace::<2>("formula", |p| {
        table.values.extend(["u", "v"].map(|name| (name.into(), p.input(name).here())));
        table.values.extend(parameters.iter().map(|&(name, value)| (name.into(), Param::new(name, value).get())));
        p.output("result", Scope::new(2, &table).number(&formula));
    })
}

/// The value of a program's first result, which must not depend on the cell.
pub fn value(program: &Program) -> f64 {
    program.evaluate(program.roots().next().unwrap(), |_| None).unwrap()
}
