//! From TOML text to [`Item`]s.

use std::rc::Rc;

use patchflux_dsl::Error;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Checked;
use super::item::{Item, Value, join};
use super::origin::Origin;

/// The top-level table of a case file.
pub fn parse(origin: &Rc<Origin>) -> Checked<Item> {
    let table = DeTable::parse(&origin.text).map_err(|error| syntax_error(origin, &error))?;
    Ok(convert(origin, "", 0, Spanned::new(0..0, DeValue::Table(table.into_inner()))))
}

/// The single TOML value that `origin` holds, as the setting `key`.
pub fn parse_value(origin: &Rc<Origin>, key: &str) -> Checked<Item> {
    Ok(convert(origin, key, 0, DeValue::parse(&origin.text).map_err(|error| syntax_error(origin, &error))?))
}

fn syntax_error(origin: &Origin, error: &toml::de::Error) -> Error {
    let place = error.span().map_or_else(|| origin.whole(), |span| origin.place(span.start));
    Error { place, message: format!("not valid TOML: {}", error.message()) }
}

fn convert(origin: &Rc<Origin>, key: &str, key_offset: usize, parsed: Spanned<DeValue>) -> Item {
    let span = parsed.span();
    let value = match parsed.into_inner() {
        DeValue::String(text) => Value::Text(text.into()),
        DeValue::Integer(integer) => match i64::from_str_radix(integer.as_str(), integer.radix()) {
            Ok(whole) => Value::Number(whole as f64),
            Err(_) if integer.radix() == 10 => Value::Number(integer.as_str().parse().unwrap_or(f64::NAN)),
            Err(_) => Value::Number(f64::INFINITY),
        },
        DeValue::Float(real) => Value::Number(real.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Boolean(truth) => Value::Boolean(truth),
        DeValue::Datetime(_) => Value::Date,
        DeValue::Array(list) => {
            Value::List(list.into_iter().map(|entry| convert(origin, key, entry.span().start, entry)).collect())
        }
        DeValue::Table(table) => {
            let mut entries: Vec<_> = table.into_iter().collect();
            entries.sort_by_key(|(name, _)| name.span().start);
            let entries = entries.into_iter().map(|(name, entry)| {
                let item = convert(origin, &join(key, name.get_ref()), name.span().start, entry);
                (name.into_inner().into(), item)
            });
            Value::Table(entries.collect())
        }
    };
    Item { key: key.into(), value, origin: origin.clone(), key_offset, span }
}
