//! A system of conservation laws whose flux, speed and source are a case's formulas.

use std::sync::Arc;

use patchflux_dsl::{AXIS_NAMES, Expr, Real};

use super::Checked;
use super::formulas::{Group, Role, Rule};
use super::item::Item;
use super::vocabulary::Vocabulary;
use crate::Cell;
use crate::equations::{Requirement, State, System};

pub struct FormulaLaw {
    variables: Vec<String>,
    vectors: Vec<Vec<usize>>,
    /// For each axis.
    fluxes: Vec<Group>,
    speeds: Vec<Group>,
    source: Option<Group>,
    /// Each with the text that it is a part of.
    rules: Vec<(Rule, String)>,
}

impl FormulaLaw {
    pub fn read(
        table: &Item,
        variables: Vec<String>,
        vectors: Vec<Vec<usize>>,
        vocabulary: &Arc<Vocabulary>,
    ) -> Checked<Self> {
        let per_variable = |item: &Item| {
            if item.list().len() != variables.len() {
                return Err(item.mismatch(&format!("a list with a formula for each of {variables:?}")));
            }
            Group::new(vocabulary, Role::Update, item.list().iter().map(Item::formula).collect::<Checked<_>>()?)
        };
        let speed = |item: &Item| match item.list() {
            [bound] => Group::new(vocabulary, Role::State, vec![bound.formula()?]),
            _ => Err(item.mismatch("one formula that bounds every wave's speed")),
        };
        let per_axis = |name: &str, read: &dyn Fn(&Item) -> Checked<Group>| -> Checked<Vec<Group>> {
            let (item, axes) = (table.require(name)?, &AXIS_NAMES[..vocabulary.dimensions]);
            item.entries().map_err(|_| item.mismatch(&format!("given for each axis, as `{name}.x = ...`")))?;
            item.allow(axes, &[])?;
            axes.iter().map(|axis| read(item.require(axis)?)).collect()
        };
        let (fluxes, speeds) = (per_axis("flux", &per_variable)?, per_axis("speed", &speed)?);
        let source = table.get("source").map(per_variable).transpose()?;

        let mut rules = Vec::new();
        for item in table.get("admissible").map_or(&[][..], Item::list) {
            let shown: String = item.text()?.trim().chars().take(200).collect();
            // One rule for each side of an `and`, so that a breakdown names the variable at fault.
            for part in item.formula()?.conjuncts() {
                rules.push((Rule::new(vocabulary, part)?, format!("satisfy `{shown}`")));
            }
        }
        Ok(Self { variables, vectors, fluxes, speeds, source, rules })
    }
}

impl System for FormulaLaw {
    fn dimensions(&self) -> Option<usize> {
        Some(self.fluxes.len())
    }

    fn variables(&self) -> Vec<String> {
        self.variables.clone()
    }

    fn vectors(&self) -> Vec<Vec<usize>> {
        self.vectors.clone()
    }

    fn flux(&self, cell: &Cell, state: &State, axis: usize) -> Vec<Expr> {
        self.fluxes[axis].trace(cell, &state.conserved)
    }

    fn max_speed(&self, cell: &Cell, state: &State, axis: usize) -> Expr {
        self.speeds[axis].trace(cell, &state.conserved)[0].abs()
    }

    fn source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        self.source.as_ref().map(|source| source.trace(cell, &state.conserved))
    }

    fn requirements(&self, cell: &Cell, state: &State) -> Vec<Requirement> {
        let require = |(rule, text): &(Rule, String)| Requirement {
            variable: self.variables[rule.variable].clone(),
            value: state.conserved[rule.variable],
            rule: text.clone(),
            holds: rule.trace(cell, &state.conserved),
        };
        self.rules.iter().map(require).collect()
    }
}
