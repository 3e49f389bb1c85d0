//! A hyperbolic system whose flux, speeds and sources are a case's formulas.

use std::sync::Arc;

use patchflux_dsl::{AXIS_NAMES, Expr, Real, with_variables};

use super::Checked;
use super::formulas::{Group, Role, Rule};
use super::item::Item;
use super::vocabulary::Vocabulary;
use crate::Cell;
use crate::equations::{Change, Gradient, Requirement, State, System};
use crate::schemes::Flux;

pub const KEYS: [&str; 14] = [
    "variables",
    "flux",
    "speed",
    "source",
    "stiff_source",
    "nonconservative",
    "viscous_flux",
    "diffusivity",
    "hoop_stress",
    "vectors",
    "admissible",
    "primitives",
    "to_primitive",
    "to_conserved",
];

pub struct FormulaLaw {
    variables: Vec<String>,
    primitives: Vec<String>,
    /// Both lists, one after the other.
    names: Vec<String>,
    vectors: Vec<Vec<usize>>,
    /// To primitive and to conserved variables.
    conversions: Option<[Group; 2]>,
    /// For each axis.
    fluxes: Vec<Group>,
    speeds: Vec<Group>,
    has_signed_speeds: bool,
    products: Vec<Group>,
    viscous_fluxes: Vec<Group>,
    diffusivity: Option<Group>,
    source: Option<Group>,
    stiff_source: Option<Group>,
    hoop_stress: Option<Group>,
    /// Each with the text that it is a part of.
    rules: Vec<(Rule, String)>,
}

/// A list with a formula for each of the `evolved` variables, which may use the `known` ones.
pub fn per_variable(
    item: &Item,
    evolved: &[String],
    known: &[String],
    role: Role,
    vocabulary: &Arc<Vocabulary>,
) -> Checked<Group> {
    if item.list().len() != evolved.len() {
        return Err(item.mismatch(&format!("a list with a formula for each of {evolved:?}")));
    }
    Group::new(vocabulary, role, known, item.list().iter().map(Item::formula).collect::<Checked<_>>()?)
}

impl FormulaLaw {
    pub fn read(
        table: &Item,
        [variables, primitives]: [Vec<String>; 2],
        vectors: Vec<Vec<usize>>,
        vocabulary: &Arc<Vocabulary>,
    ) -> Checked<Self> {
        let names = [variables.clone(), primitives.clone()].concat();
        let list = |item: &Item, role| per_variable(item, &variables, &names, role, vocabulary);
        let optional = |name, role| table.get(name).map(|item| list(item, role)).transpose();
        let speed = |item: &Item| match item.list() {
            bounds @ ([_] | [_, _]) => {
                Group::new(vocabulary, Role::State, &names, bounds.iter().map(Item::formula).collect::<Checked<_>>()?)
            }
            _ => Err(item.mismatch("one formula that bounds every wave's speed, or the slowest and the fastest speed")),
        };
        let per_axis = |name: &str, read: &dyn Fn(&Item) -> Checked<Group>| -> Checked<Vec<Group>> {
            let (item, axes) = (table.require(name)?, &AXIS_NAMES[..vocabulary.dimensions]);
            item.entries().map_err(|_| item.mismatch(&format!("given for each axis, as `{name}.x = ...`")))?;
            item.allow(axes)?;
            axes.iter().map(|axis| read(item.require(axis)?)).collect()
        };
        let lists = |name, role| table.get(name).map_or(Ok(Vec::new()), |_| per_axis(name, &|item| list(item, role)));
        let (fluxes, speeds) = (per_axis("flux", &|item| list(item, Role::Update))?, per_axis("speed", &speed)?);

        let mut conversions = None;
        if ["primitives", "to_primitive", "to_conserved"].iter().any(|key| table.get(key).is_some()) {
            table.require("primitives")?;
            let convert = |key, to, from| per_variable(table.require(key)?, to, from, Role::State, vocabulary);
            conversions = Some([
                convert("to_primitive", &primitives, &variables)?,
                convert("to_conserved", &variables, &primitives)?,
            ]);
        }
        let mut rules = Vec::new();
        for item in table.get("admissible").map_or(&[][..], Item::list) {
            let shown: String = item.text()?.trim().chars().take(200).collect();
            // One rule for each side of an `and`, so that a breakdown names the variable at fault.
            for part in item.formula()?.conjuncts() {
                rules.push((Rule::new(vocabulary, &names, part)?, format!("satisfy `{shown}`")));
            }
        }
        let bound = |item: &Item| Group::new(vocabulary, Role::State, &names, vec![item.formula()?]);
        Ok(Self {
            conversions,
            fluxes,
            speeds,
            has_signed_speeds: table.entries_of("speed")?.iter().any(|(_, item)| item.list().len() == 2),
            products: lists("nonconservative", Role::Product)?,
            viscous_fluxes: lists("viscous_flux", Role::Viscous)?,
            diffusivity: table.get("diffusivity").map(bound).transpose()?,
            source: optional("source", Role::Update)?,
            stiff_source: optional("stiff_source", Role::Update)?,
            hoop_stress: optional("hoop_stress", Role::Viscous)?,
            rules,
            variables,
            primitives,
            names,
            vectors,
        })
    }

    /// `group`, in which `dx(...)` follows from the primitive variables' `gradient` by the chain rule.
    fn with_gradient(&self, group: &Group, cell: &Cell, state: &State, gradient: &Gradient) -> Vec<Expr> {
        let (count, dimensions) = (self.variables.len(), cell.dimensions());
        with_variables(&[&state.primitive, &cell.positions(), cell.coefficients()].concat(), |variables| {
            let (primitive, cell) = split(variables.values(), count, cell);
            let slope = |value: Expr, axis: usize| {
                let mut coefficients = count + dimensions..variables.values().len();
                if coefficients.any(|coefficient| !variables.partial(&[value], coefficient)[0].is_zero()) {
                    return Err("a viscous flux has no derivative of a coefficient; take it out of the brackets".into());
                }
                let direction =
                    (0..dimensions + cell.coefficients().len()).map(|other| f64::from(other == axis).into());
                Ok(variables.along(&[value], &gradient[axis].iter().copied().chain(direction).collect::<Vec<_>>())[0])
            };
            group.trace_with(&cell, &both(&State::of_primitive(self, &cell, primitive)), Some(&slope))
        })
    }
}

fn both(state: &State) -> Vec<Expr> {
    [&state.conserved[..], &state.primitive].concat()
}

/// The first `count` of `values`, and `cell` with the others as its position and its coefficients.
fn split<'a>(values: &[Expr], count: usize, cell: &Cell<'a>) -> (Vec<Expr>, Cell<'a>) {
    let (position, coefficients) = values[count..].split_at(cell.dimensions());
    (values[..count].into(), cell.with_position(position.into()).with_coefficients(coefficients.into()))
}

impl System for FormulaLaw {
    fn dimensions(&self) -> Option<usize> {
        Some(self.fluxes.len())
    }

    fn variables(&self) -> Vec<String> {
        self.variables.clone()
    }

    fn primitives(&self) -> Vec<String> {
        self.primitives.clone()
    }

    fn vectors(&self) -> Vec<Vec<usize>> {
        self.vectors.clone()
    }

    fn to_primitive(&self, cell: &Cell, conserved: &[Expr]) -> Vec<Expr> {
        self.conversions.as_ref().map_or_else(|| conserved.into(), |[forward, _]| forward.trace(cell, conserved))
    }

    fn to_conserved(&self, cell: &Cell, primitive: &[Expr]) -> Vec<Expr> {
        self.conversions.as_ref().map_or_else(|| primitive.into(), |[_, back]| back.trace(cell, primitive))
    }

    fn flux(&self, cell: &Cell, state: &State, axis: usize) -> Vec<Expr> {
        self.fluxes[axis].trace(cell, &both(state))
    }

    fn max_speed(&self, cell: &Cell, state: &State, axis: usize) -> Expr {
        let speeds = self.speeds[axis].trace(cell, &both(state));
        speeds[1..].iter().fold(speeds[0].abs(), |largest, speed| largest.max(speed.abs()))
    }

    fn wave_speeds(&self, cell: &Cell, state: &State, axis: usize) -> [Expr; 2] {
        match self.speeds[axis].trace(cell, &both(state))[..] {
            [left, right] => [left.min(right), left.max(right)],
            _ => [-self.max_speed(cell, state, axis), self.max_speed(cell, state, axis)],
        }
    }

    fn nonconservative(&self, cell: &Cell, state: &State, change: &Change, axis: usize) -> Option<Vec<Expr>> {
        let product = self.products.get(axis)?;
        let distances: Vec<Expr> =
            (0..cell.dimensions()).map(|own| if own == axis { change.distance } else { 0.0.into() }).collect();
        let rates = [&change.conserved, &distances, change.cell.coefficients()].concat();
        Some(with_variables(&[&state.conserved, &cell.positions(), cell.coefficients()].concat(), |variables| {
            let (conserved, cell) = split(variables.values(), self.variables.len(), cell);
            let slope = |value: Expr, _| Ok(variables.along(&[value], &rates)[0]);
            product.trace_with(&cell, &both(&State::of_conserved(self, &cell, conserved)), Some(&slope))
        }))
    }

    fn viscous_flux(&self, cell: &Cell, state: &State, gradient: &Gradient, axis: usize) -> Option<Vec<Expr>> {
        Some(self.with_gradient(self.viscous_fluxes.get(axis)?, cell, state, gradient))
    }

    fn diffusivity(&self, cell: &Cell, state: &State, _: usize) -> Option<Expr> {
        Some(self.diffusivity.as_ref()?.trace(cell, &both(state))[0].abs())
    }

    fn source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        Some(self.source.as_ref()?.trace(cell, &both(state)))
    }

    fn stiff_source(&self, cell: &Cell, state: &State) -> Option<Vec<Expr>> {
        Some(self.stiff_source.as_ref()?.trace(cell, &both(state)))
    }

    /// A source may be the user's own way to turn the vectors.
    fn hoop_stress(&self, cell: &Cell, state: &State, gradient: &Gradient) -> Option<Vec<Expr>> {
        match &self.hoop_stress {
            Some(stress) => Some(self.with_gradient(stress, cell, state, gradient)),
            None => self.source.as_ref().map(|_| vec![0.0.into(); self.variables.len()]),
        }
    }

    fn requirements(&self, cell: &Cell, state: &State) -> Vec<Requirement> {
        let values = both(state);
        let require = |(rule, text): &(Rule, String)| Requirement {
            variable: self.names[rule.variable].clone(),
            value: values[rule.variable],
            rule: text.clone(),
            holds: rule.trace(cell, &self.names, &values),
            is_bound: false,
        };
        self.rules.iter().map(require).collect()
    }

    fn sharpest_flux(&self) -> Flux {
        if self.has_signed_speeds { Flux::Hll } else { Flux::Rusanov }
    }
}
