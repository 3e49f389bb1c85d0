//! `[equations]`, and the states that `[initial]` and boundaries give for them.

use std::sync::Arc;

use patchflux_dsl::formula::Formula;
use patchflux_dsl::{Param, suggest};

use super::formulas::{Group, Role};
use super::item::{Item, Value};
use super::law::FormulaLaw;
use super::vocabulary::{Declared, Vocabulary};
use super::{Checked, settings};
use crate::equations::{Euler, Stencil, System, Typed};
use crate::{Formulas, Method};

/// The most variables in a user's equations.
const MAX_VARIABLES: usize = 1000;

#[derive(Clone, Copy)]
enum Name {
    Euler,
    ConservationLaw,
    Stencil,
}

const NAMES: [(&str, Name); 3] =
    [("euler", Name::Euler), ("conservation-law", Name::ConservationLaw), ("stencil", Name::Stencil)];

impl Name {
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Euler => &["name", "gamma"],
            Self::ConservationLaw => &["name", "variables", "flux", "speed", "source", "vectors", "admissible"],
            Self::Stencil => &["name", "update", "vectors"],
        }
    }
}

enum Kind {
    Library(Arc<dyn System>),
    ConservationLaw,
    Stencil,
}

/// Equations whose names are declared. Their formulas can be read once the vocabulary is complete.
pub struct Equations<'a> {
    table: &'a Item,
    kind: Kind,
    /// The variables of `[initial]`.
    variables: Vec<String>,
}

impl<'a> Equations<'a> {
    pub fn read(table: &'a Item, vocabulary: &mut Vocabulary) -> Checked<Self> {
        if table.get("name").is_none() {
            table.allow(&NAMES.map(|(_, name)| name.keys()).concat(), &[])?;
        }
        let name = table.require("name")?.choice(&NAMES, &["mhd", "shallow-water"])?;
        table.allow(name.keys(), &["stiff_source", "nonconservative"])?;
        match name {
            Name::Euler => Self::euler(table, vocabulary),
            Name::ConservationLaw => {
                let list = table.require("variables")?;
                let names = list.list().iter().map(|item| Ok((item.text()?, item))).collect::<Checked<_>>()?;
                Ok(Self { table, kind: Kind::ConservationLaw, variables: declare(list, names, vocabulary)? })
            }
            Name::Stencil => {
                let updates = table.require("update")?;
                let entries = updates.entries().map_err(|_| updates.mismatch("written `update.NAME = formula`"))?;
                let names = entries.iter().map(|(name, item)| (&**name, item)).collect();
                Ok(Self { table, kind: Kind::Stencil, variables: declare(updates, names, vocabulary)? })
            }
        }
    }

    fn euler(table: &'a Item, vocabulary: &mut Vocabulary) -> Checked<Self> {
        let item = table.require("gamma")?;
        let gamma = vocabulary.number_that(item, "above 1", |gamma| gamma > 1.0)?;
        vocabulary.offer("gamma", item, Declared::Parameter(Param::new("gamma", gamma)));
        let system: Arc<dyn System> = match vocabulary.dimensions {
            1 => Arc::new(Typed(Euler::<1>::new(gamma))),
            2 => Arc::new(Typed(Euler::<2>::new(gamma))),
            _ => Arc::new(Typed(Euler::<3>::new(gamma))),
        };
        let variables = system.primitives();
        for name in variables.iter().chain(&system.variables()) {
            if let Some(Declared::Coefficient(formula)) = vocabulary.get(name) {
                let message = format!("the results would hold two fields called `{name}`; rename the coefficient");
                return Err(patchflux_dsl::Error { place: formula.place().clone(), message });
            }
        }
        for (index, name) in variables.iter().enumerate() {
            vocabulary.offer(name, table, Declared::Variable(index));
        }
        Ok(Self { table, kind: Kind::Library(system), variables })
    }

    pub fn is_stencil(&self) -> bool {
        matches!(self.kind, Kind::Stencil)
    }

    pub fn method(&self, scheme: Option<&Item>, vocabulary: &Arc<Vocabulary>) -> Checked<Method> {
        let (variables, vectors) = (self.variables.clone(), self.vectors(vocabulary.dimensions)?);
        let system: Arc<dyn System> = match &self.kind {
            Kind::Library(system) => system.clone(),
            Kind::ConservationLaw => Arc::new(FormulaLaw::read(self.table, variables, vectors, vocabulary)?),
            Kind::Stencil => {
                if let Some((_, setting)) = scheme.map_or(Ok(&[][..]), Item::entries)?.first() {
                    return Err(setting.key_error("a stencil is its own scheme, so [scheme] does not apply to it"));
                }
                let formulas = self.table.entries_of("update")?.iter().map(|(_, item)| item.formula());
                let group = Group::new(vocabulary, Role::Update, formulas.collect::<Checked<_>>()?)?;
                let update = Arc::new(move |cell: &crate::Cell, old: &[_]| group.trace(cell, old));
                return Ok(Method::Stencil(Stencil { fields: variables, vectors, update }));
            }
        };
        let scheme = settings::scheme(scheme, &*system)?;
        Ok(Method::FiniteVolume(system, scheme))
    }

    /// A table with a formula for each variable. The library's velocities may be left out, and are then zero.
    pub fn state(&self, table: &Item, role: Role, vocabulary: &Arc<Vocabulary>) -> Checked<Formulas> {
        table.allow(&self.variables.iter().map(String::as_str).collect::<Vec<_>>(), &[])?;
        let velocities = if let Kind::Library(system) = &self.kind { system.vectors().concat() } else { Vec::new() };
        let formulas = self.variables.iter().enumerate().map(|(index, name)| match table.get(name) {
            None if velocities.contains(&index) => Ok(Formula::number(0.0, table.place())),
            _ => table.require(name)?.formula(),
        });
        let group = Group::new(vocabulary, role, formulas.collect::<Checked<_>>()?)?;
        Ok(Arc::new(move |cell| group.trace(cell, &[])))
    }

    fn vectors(&self, dimensions: usize) -> Checked<Vec<Vec<usize>>> {
        let Some(item) = self.table.get("vectors") else { return Ok(Vec::new()) };
        let is_flat = matches!(item.list().first(), Some(Item { value: Value::Text(_), .. }));
        let mut taken = Vec::new();
        let mut component = |item: &Item| {
            let name = item.text()?;
            let index = self.variables.iter().position(|known| known == name).ok_or_else(|| {
                let hint = suggest(name, self.variables.iter().map(String::as_str));
                item.error(format!("unknown variable `{name}`; {hint}"))
            })?;
            if taken.contains(&index) {
                return Err(item.error(format!("`{name}` is listed twice in `equations.vectors`")));
            }
            taken.push(index);
            Ok(index)
        };
        let vectors = if is_flat { std::slice::from_ref(item) } else { item.list() };
        let read = |vector: &Item| match vector.list() {
            components if (dimensions..=3).contains(&components.len()) => {
                components.iter().map(&mut component).collect()
            }
            _ => Err(vector.error(format!("a vector in {dimensions}D lists a variable for each axis, and at most 3"))),
        };
        vectors.iter().map(read).collect()
    }
}

/// Declares the user's variables, which `list` holds.
fn declare(list: &Item, names: Vec<(&str, &Item)>, vocabulary: &mut Vocabulary) -> Checked<Vec<String>> {
    if !(1..=MAX_VARIABLES).contains(&names.len()) {
        return Err(list.error(format!("the equations need 1 to {MAX_VARIABLES} variables, not {}", names.len())));
    }
    for (index, &(name, item)) in names.iter().enumerate() {
        vocabulary.declare(name, item, Declared::Variable(index))?;
    }
    Ok(names.into_iter().map(|(name, _)| name.into()).collect())
}
