//! `[equations]`, and the states that `[initial]` and boundaries give for them.

use std::sync::Arc;

use patchflux_dsl::formula::Formula;
use patchflux_dsl::{AXIS_NAMES, Real, suggest};

use super::Checked;
use super::catalogue::{Build, Catalogue, Constants};
use super::formulas::{Group, Role};
use super::item::{Item, Value};
use super::law::{self, FormulaLaw, per_variable};
use super::vocabulary::{Declared, Vocabulary};
use crate::equations::{Stencil, WithTracers, odd_axes};
use crate::schemes::Differences;
use crate::sides::Outflows;
use crate::{Formulas, Method, StateFormulas};

/// The most variables in a user's equations.
const MAX_VARIABLES: usize = 1000;

#[derive(Clone)]
enum Name {
    Listed(Build),
    ConservationLaw,
    Stencil,
}

enum Kind {
    Listed(Method),
    /// With its conserved and its primitive variables.
    ConservationLaw([Vec<String>; 2]),
    Stencil(Vec<String>),
}

/// Equations whose names are declared. Their formulas can be read once the vocabulary is complete.
pub struct Draft<'a> {
    table: &'a Item,
    kind: Kind,
    tracers: Vec<String>,
}

/// A case's equations, with the default scheme.
pub struct Equations<'a> {
    table: &'a Item,
    pub method: Method,
    /// Whether they come from the catalogue, and not from formulas.
    is_listed: bool,
    pub vocabulary: Arc<Vocabulary>,
}

/// Each value of `name`, with what it stands for and the keys that it takes.
fn systems(catalogue: &Catalogue) -> Vec<(&str, (Name, Vec<&str>))> {
    let listed = catalogue.equations.iter().map(|(name, (keys, build))| {
        (
            &**name,
            (
                Name::Listed(build.clone()),
                keys.iter().map(String::as_str).chain(["source", "stiff_source", "tracers"]).collect(),
            ),
        )
    });
    listed
        .chain([
            ("conservation-law", (Name::ConservationLaw, [&law::KEYS[..], &["tracers", "order"]].concat())),
            ("stencil", (Name::Stencil, vec!["update", "vectors", "staggered", "order"])),
        ])
        .collect()
}

/// The same, with only the keys.
pub fn keys(catalogue: &Catalogue) -> impl Iterator<Item = (&str, Vec<&str>)> {
    systems(catalogue).into_iter().map(|(name, (_, keys))| (name, keys))
}

impl<'a> Draft<'a> {
    pub fn read(table: &'a Item, catalogue: &Catalogue, vocabulary: &mut Vocabulary) -> Checked<Self> {
        let names = systems(catalogue);
        if table.get("name").is_none() {
            table.allow(&names.iter().flat_map(|(_, (_, keys))| keys).chain(&["name"]).copied().collect::<Vec<_>>())?;
        }
        let (name, keys) = table.require("name")?.choice(&names)?;
        table.allow(&[&["name"], &keys[..]].concat())?;
        if let Some(item) = table.get("order") {
            let order = vocabulary.count(item, 2)?.try_into().unwrap_or(usize::MAX);
            vocabulary.differences = Differences::of_order(order).map_err(|error| item.error(error.to_string()))?;
        }
        let kind = match name {
            Name::Listed(build) => {
                Kind::Listed(offer(table, build(&mut Constants { table, vocabulary })?, vocabulary)?)
            }
            Name::ConservationLaw => {
                let variables = declare(table.require("variables")?, &[], vocabulary)?;
                let primitives =
                    table.get("primitives").map(|list| declare(list, &variables, vocabulary)).transpose()?;
                if primitives.as_ref().is_some_and(|primitives| primitives.len() != variables.len()) {
                    return Err(table.require("primitives")?.mismatch(&format!("as many names as {variables:?}")));
                }
                Kind::ConservationLaw([variables.clone(), primitives.unwrap_or(variables)])
            }
            Name::Stencil => {
                let updates = table.require("update")?;
                updates.entries().map_err(|_| updates.mismatch("written `update.NAME = formula`"))?;
                Kind::Stencil(declare(updates, &[], vocabulary)?)
            }
        };
        let tracers = table.get("tracers").filter(|list| !list.list().is_empty());
        Ok(Self { table, kind, tracers: tracers.map_or(Ok(Vec::new()), |list| declare(list, &[], vocabulary))? })
    }

    pub fn is_wave(&self) -> bool {
        matches!(&self.kind, Kind::Listed(method) if method.wave().is_some())
    }

    /// Whether a CFL number can size the steps.
    pub fn has_speed(&self) -> bool {
        match &self.kind {
            Kind::Listed(method) => method.default_cfl().is_some(),
            kind => matches!(kind, Kind::ConservationLaw(_)),
        }
    }

    pub fn finish(self, vocabulary: Arc<Vocabulary>) -> Checked<Equations<'a>> {
        let (table, is_listed) = (self.table, matches!(self.kind, Kind::Listed(_)));
        let mut method = match self.kind {
            Kind::Listed(method) => method,
            Kind::ConservationLaw(names) => {
                let vectors = vectors(table, &names[0], vocabulary.dimensions)?;
                Method::from_system(FormulaLaw::read(table, names, vectors, &vocabulary)?)
            }
            Kind::Stencil(fields) => {
                let formulas = table.entries_of("update")?.iter().map(|(_, item)| item.formula());
                let group = Group::new(&vocabulary, Role::Update, &fields, formulas.collect::<Checked<_>>()?)?;
                Method::Stencil(Stencil {
                    odd_axes: odd_axes(fields.len(), &vectors(table, &fields, vocabulary.dimensions)?),
                    staggered_axes: staggered_axes(table, &fields, vocabulary.dimensions)?,
                    ..Stencil::of_lists(fields, Arc::new(move |cell, old| group.trace(cell, old)))
                })
            }
        };
        match &mut method {
            _ if self.tracers.is_empty() => {}
            Method::FiniteVolume(system, _) => *system = Arc::new(WithTracers::new(system.clone(), &self.tracers)),
            Method::Stencil(_) => return Err(table.require("tracers")?.key_error("these equations carry no tracers")),
        }
        Ok(Equations { table, method, is_listed, vocabulary })
    }
}

impl Equations<'_> {
    /// Formulas of the solution, which may use any variable.
    pub fn on_state(&self, role: Role, formulas: Vec<Formula>) -> Checked<StateFormulas> {
        Ok(Group::new(&self.vocabulary, role, &self.vocabulary.variables(), formulas)?.on_outputs())
    }

    /// The source that the case adds to listed equations under a `key`.
    pub fn added_source(&self, key: &str) -> Checked<Option<StateFormulas>> {
        let (evolved, known) = (self.method.reported(self.method.evolved_names()), self.vocabulary.variables());
        let Some(item) = self.table.get(key).filter(|_| self.is_listed) else { return Ok(None) };
        let (given, mut auxiliaries) = (
            per_variable(item, &evolved, &known, Role::Update, &self.vocabulary)?.on_outputs(),
            self.method.auxiliaries(),
        );
        auxiliaries.sort_unstable();
        Ok(Some(Arc::new(move |cell, state| {
            let mut rates = given(cell, state);
            auxiliaries.iter().for_each(|&place| rates.insert(place, 0.0.into()));
            rates
        })))
    }

    /// A table with a formula for each primitive variable. The library's vectors may be left out, and are then zero.
    ///
    /// Shallow water takes its surface in the depth's place, and formulas of one's own take the conserved variables too.
    pub fn state(&self, table: &Item, role: Role) -> Checked<Formulas> {
        let (mut names, evolved) = (self.method.initial_names(), self.method.evolved_names());
        let gives = |name: &String| table.get(name).is_some();
        let takes_surface = self.is_listed && names[0] == "h" && self.method.derived_names().contains(&"eta".into());
        let gives_surface = takes_surface && table.get("eta").is_some();
        let gives_conserved = !self.is_listed && evolved.iter().all(gives) && !names.iter().all(gives);
        if gives_surface {
            table.exclude(["h", "eta"])?;
            names[0] = "eta".into();
        } else if gives_conserved {
            names = evolved;
        }
        table.allow(&names.iter().map(String::as_str).chain(takes_surface.then_some("eta")).collect::<Vec<_>>())?;
        let optional = match &self.method {
            _ if !self.is_listed => Vec::new(),
            Method::FiniteVolume(system, _) => [system.vectors().concat(), system.auxiliaries()].concat(),
            Method::Stencil(Stencil { wave: Some(_), .. }) => vec![1],
            Method::Stencil(stencil) => (0..names.len()).filter(|&field| stencil.odd_axes[field] != 0).collect(),
        };
        let formulas = names.iter().enumerate().map(|(index, name)| match table.get(name) {
            None if optional.contains(&index) => Ok(Formula::number(0.0, table.place())),
            _ => table.require(name)?.formula(),
        });
        let group = Group::new(&self.vocabulary, role, &names, formulas.collect::<Checked<_>>()?)?;
        let resting = self.method.wave().filter(|_| role == Role::Initial && table.get(&names[1]).is_none()).cloned();
        Ok(Arc::new(move |cell| {
            let mut values = group.trace(cell, &[]);
            if let Some(wave) = &resting {
                values[1] = values[0] + 0.5 * wave.change(&cell.feeling(Outflows::Across(0)), values[0]);
            }
            if gives_surface {
                values[0] = values[0].minus(cell.coefficient_or("bed", 0.0)).max(0.0);
            }
            if gives_conserved { cell.problem().state(cell, values).primitive } else { values }
        }))
    }
}

/// Offers formulas the variables of listed equations, and refuses the names that would be mistaken for theirs.
fn offer(table: &Item, method: Method, vocabulary: &mut Vocabulary) -> Checked<Method> {
    if let Method::FiniteVolume(system, _) = &method
        && let Some(own) = system.dimensions().filter(|&own| own != vocabulary.dimensions)
    {
        let message = format!("these equations are {own}D, but the domain is {}D", vocabulary.dimensions);
        return Err(table.require("name")?.error(message));
    }
    let variables = [method.initial_names(), method.evolved_names()].concat();
    for name in &variables {
        if let Some(Declared::Coefficient(_)) = vocabulary.get(name) {
            return Err(vocabulary
                .error(name, format!("the results would hold two fields called `{name}`; rename the coefficient")));
        }
    }
    for name in method.coefficient_names() {
        if let Some(Declared::Parameter(_) | Declared::Definition(_)) = vocabulary.get(&name) {
            return Err(
                vocabulary.error(&name, format!("the equations read `{name}` only from [coefficients]; move it there"))
            );
        }
    }
    for name in variables.iter().chain(&method.derived_names()) {
        vocabulary.offer(name, table, Declared::Variable);
    }
    Ok(method)
}

/// Declares the user's variables, which `list` holds as its entries or its keys, but for those that are `shared`.
fn declare(list: &Item, shared: &[String], vocabulary: &mut Vocabulary) -> Checked<Vec<String>> {
    let names: Vec<(&str, &Item)> = match &list.value {
        Value::Table(entries) if list.key.ends_with("update") => {
            entries.iter().map(|(name, item)| (&**name, item)).collect()
        }
        _ => list.list().iter().map(|item| Ok((item.text()?, item))).collect::<Checked<_>>()?,
    };
    if !(1..=MAX_VARIABLES).contains(&names.len()) {
        return Err(list.error(format!("the equations need 1 to {MAX_VARIABLES} variables, not {}", names.len())));
    }
    for (place, &(name, item)) in names.iter().enumerate() {
        if shared.get(place).is_none_or(|same| same != name) {
            vocabulary.declare(name, item, Declared::Variable)?;
        }
    }
    Ok(names.into_iter().map(|(name, _)| name.into()).collect())
}

fn vectors(table: &Item, variables: &[String], dimensions: usize) -> Checked<Vec<Vec<usize>>> {
    let Some(item) = table.get("vectors") else { return Ok(Vec::new()) };
    let is_flat = matches!(item.list().first(), Some(Item { value: Value::Text(_), .. }));
    let mut taken = Vec::new();
    let mut component = |item: &Item| {
        let name = item.text()?;
        let index = variables.iter().position(|known| known == name).ok_or_else(|| {
            item.error(format!("unknown variable `{name}`; {}", suggest(name, variables.iter().map(String::as_str))))
        })?;
        if taken.contains(&index) {
            return Err(item.error(format!("`{name}` is listed twice in `equations.vectors`")));
        }
        taken.push(index);
        Ok(index)
    };
    let vectors = if is_flat { std::slice::from_ref(item) } else { item.list() };
    let read = |vector: &Item| match vector.list() {
        components if (dimensions..=3).contains(&components.len()) => components.iter().map(&mut component).collect(),
        _ => Err(vector.error(format!("a vector in {dimensions}D lists a variable for each axis, and at most 3"))),
    };
    vectors.iter().map(read).collect()
}

fn staggered_axes(table: &Item, fields: &[String], dimensions: usize) -> Checked<Vec<u8>> {
    let Some(staggered) = table.get("staggered") else { return Ok(vec![0; fields.len()]) };
    staggered.allow(&fields.iter().map(String::as_str).collect::<Vec<_>>())?;
    let choices: Vec<(&str, u8)> = AXIS_NAMES.into_iter().zip([1, 2, 4]).take(dimensions).collect();
    let axes = |field: &String| {
        let listed = staggered.get(field).map_or(&[][..], Item::list);
        listed.iter().try_fold(0, |axes, item| Ok(axes | item.choice(&choices)?))
    };
    fields.iter().map(axes).collect()
}
