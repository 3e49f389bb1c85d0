//! A setting with its place, and the ways to read one. Each refuses what does not fit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use patchflux_dsl::formula::Formula;
use patchflux_dsl::{Error, Source, suggest};

use super::Checked;
use super::origin::Origin;

/// Whole numbers up to this one are exact in an `f64`.
pub const MAX_COUNT: f64 = (1u64 << 53) as f64;

pub enum Value {
    Number(f64),
    Text(String),
    Boolean(bool),
    Date,
    List(Vec<Item>),
    /// In the order in which they are written.
    Table(Vec<(String, Item)>),
}

pub struct Item {
    /// The dotted key. A list's entries share the list's, and the top-level table's is empty.
    pub key: String,
    pub value: Value,
    pub origin: Rc<Origin>,
    pub key_offset: usize,
    pub span: Range<usize>,
}

/// The dotted key of `name` in `table`.
pub fn join(table: &str, name: &str) -> String {
    if table.is_empty() { name.into() } else { format!("{table}.{name}") }
}

impl Item {
    pub fn place(&self) -> Source {
        if self.key.is_empty() { self.origin.whole() } else { self.origin.place(self.span.start) }
    }

    /// A mistake in the value.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error { place: self.place(), message: message.into() }
    }

    /// A mistake in the key.
    pub fn key_error(&self, message: impl Into<String>) -> Error {
        Error { place: self.origin.place(self.key_offset), message: message.into() }
    }

    /// The mistake of a value that is not what is `expected`.
    pub fn mismatch(&self, expected: &str) -> Error {
        let found = match &self.value {
            Value::Number(number) if number.abs() < MAX_COUNT => number.to_string(),
            Value::Number(number) => format!("{number:e}"),
            Value::Text(text) => format!("{text:?}"),
            Value::Boolean(truth) => truth.to_string(),
            Value::Date => "a date or a time of day".into(),
            Value::List(list) => format!("a list of {}", list.len()),
            Value::Table(_) => "a table".into(),
        };
        self.error(format!("`{}` must be {expected}, not {found}", self.key))
    }

    pub fn entries(&self) -> Checked<&[(String, Item)]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.mismatch("a table")),
        }
    }

    /// The entries of a table in this one. A missing table has none.
    pub fn entries_of(&self, name: &str) -> Checked<&[(String, Item)]> {
        self.get(name).map_or(Ok(&[]), Self::entries)
    }

    pub fn get(&self, name: &str) -> Option<&Item> {
        let Value::Table(entries) = &self.value else { return None };
        entries.iter().find(|(known, _)| known == name).map(|(_, item)| item)
    }

    pub fn require(&self, name: &str) -> Checked<&Item> {
        self.entries()?;
        self.get(name).ok_or_else(|| match &*self.key {
            "" => self.error(format!("the table [{name}] is missing")),
            table => self.error(format!("`{table}.{name}` is missing")),
        })
    }

    /// Refuses a table with keys beyond the `known` ones.
    pub fn allow(&self, known: &[&str]) -> Checked<()> {
        let Some((name, item)) = self.entries()?.iter().find(|(name, _)| !known.contains(&&**name)) else {
            return Ok(());
        };
        let hint = suggest(name, known.iter().copied());
        Err(item.key_error(match &*self.key {
            "" => format!("unknown table `{name}`; {hint}"),
            table => format!("unknown key `{name}` in [{table}]; {hint}"),
        }))
    }

    /// Refuses a table that has both of two keys.
    pub fn exclude(&self, names: [&str; 2]) -> Checked<()> {
        match names.map(|name| self.get(name)) {
            [Some(first), Some(second)] => {
                Err(second.key_error(format!("`{}` and `{}` are both given; keep one", first.key, second.key)))
            }
            _ => Ok(()),
        }
    }

    /// A list's entries. Any other value is a list of one.
    pub fn list(&self) -> &[Item] {
        match &self.value {
            Value::List(list) => list,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn text(&self) -> Checked<&str> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.mismatch("text in quotes")),
        }
    }

    pub fn boolean(&self) -> Checked<bool> {
        match self.value {
            Value::Boolean(truth) => Ok(truth),
            _ => Err(self.mismatch("true or false, without quotes")),
        }
    }

    /// The choice that this text names, in either letter case.
    pub fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Checked<T> {
        let names = choices.iter().map(|&(name, _)| name);
        let Value::Text(text) = &self.value else {
            return Err(self.mismatch(&format!("one of {:?}", names.collect::<Vec<_>>())));
        };
        let is_meant = |name: &str| name.eq_ignore_ascii_case(text.trim());
        match choices.iter().find(|(name, _)| is_meant(name)) {
            Some((_, choice)) => Ok(choice.clone()),
            None => Err(self.error(format!("unknown value `{text}` for `{}`; {}", self.key, suggest(text, names)))),
        }
    }

    pub fn formula(&self) -> Checked<Formula> {
        if let Some(name) = self.data_name() {
            return Ok(Formula::name(&name, self.place()));
        }
        match &self.value {
            &Value::Number(number) if number.is_finite() => Ok(Formula::number(number, self.place())),
            Value::Number(_) => Err(self.mismatch("a finite number")),
            Value::Text(text) => {
                let offsets = self.origin.offsets_in_string(self.span.clone(), text);
                Formula::parse_located(text, |offset| self.origin.place(offsets[offset]))
            }
            _ => Err(self.mismatch("a number, or a formula in quotes")),
        }
    }

    /// Whether any text in this setting has `name` as a word.
    pub fn mentions(&self, name: &str) -> bool {
        match &self.value {
            Value::Text(text) => text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name),
            Value::List(list) => list.iter().any(|item| item.mentions(name)),
            Value::Table(entries) => entries.iter().any(|(_, item)| item.mentions(name)),
            _ => false,
        }
    }

    /// The place of this setting and of all within it, by dotted key.
    pub fn places(&self) -> BTreeMap<String, Source> {
        let mut places = BTreeMap::from([(self.key.clone(), self.place())]);
        if let Value::Table(entries) = &self.value {
            places.extend(entries.iter().flat_map(|(_, item)| item.places()));
        }
        places
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            &Value::Number(number) if number.fract() == 0.0 && number.abs() <= MAX_COUNT => (number as i64).into(),
            &Value::Number(number) => number.into(),
            Value::Text(text) => text.as_str().into(),
            &Value::Boolean(truth) => truth.into(),
            Value::Date => serde_json::Value::Null,
            Value::List(list) => list.iter().map(Self::to_json).collect(),
            Value::Table(entries) => entries.iter().map(|(name, item)| (name, item.to_json())).collect(),
        }
    }
}
