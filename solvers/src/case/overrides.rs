//! `--set KEY=VALUE`.

use std::rc::Rc;

use patchflux_dsl::{Error, suggest};

use super::item::{Item, Value, join};
use super::origin::Origin;
use super::{Checked, document};

/// More parts than any key has.
const MAX_KEY_PARTS: usize = 16;

/// Keys that say one thing in two ways. Setting one replaces the other, unless the file has both.
const ALTERNATIVES: [[&str; 2]; 3] =
    [["time.end", "time.steps"], ["time.cfl", "time.dt"], ["output.every", "output.times"]];

/// The tables whose keys the user chooses, so that a misspelt one is not unknown.
const OPEN_TABLES: [&str; 3] = ["parameters", "define", "coefficients"];

/// Gives the names that are new and that no formula uses, each with the mistake that it is unless the equations read it.
pub fn apply<'a>(root: &mut Item, overrides: &'a [String]) -> Checked<Vec<(&'a str, Error)>> {
    let mut new_names = Vec::new();
    for option in overrides {
        let (key, text) = option.split_once('=').unwrap_or((option, ""));
        let origin = Rc::new(Origin::option(key.trim(), text.trim()));
        let path: Vec<&str> = key.split('.').map(|name| name.trim().trim_matches(['"', '\''])).collect();
        if origin.text.is_empty() || path.contains(&"") || path.len() > MAX_KEY_PARTS {
            let message = "this takes a dotted key and a value, as in `--set time.end=0.5`".into();
            return Err(Error { place: origin.whole(), message });
        }
        if let [table, name] = path[..]
            && OPEN_TABLES.contains(&table)
            && root.get(table).and_then(|table| table.get(name)).is_none()
        {
            let hint = suggest(name, root.entries_of(table)?.iter().map(|(known, _)| &**known));
            let message = format!("[{table}] has no `{name}`, and no formula would use it; {hint}");
            new_names.push((name, Error { place: origin.whole(), message }));
        }
        insert(root, &path, value(&origin, &path.join("."))?);
    }
    new_names.retain(|(name, _)| !root.mentions(name));
    Ok(new_names)
}

fn item(origin: &Rc<Origin>, key: &str, value: Value) -> Item {
    Item { key: key.into(), value, origin: origin.clone(), key_offset: 0, span: 0..0 }
}

/// A TOML value, or else text whose quotes a shell may have taken: `hllc`, `0.1*dx` or `[png,npy]`.
fn value(origin: &Rc<Origin>, key: &str) -> Checked<Item> {
    let text = &origin.text;
    let unquoted = |text: &str| item(origin, key, Value::Text(text.trim().into()));
    let list = text.strip_prefix('[').and_then(|list| list.strip_suffix(']'));
    document::parse_value(origin, key).or_else(|error| match list {
        Some(list) if !list.contains(['[', '(', '{', '"', '\'']) => {
            Ok(item(origin, key, Value::List(list.split(',').map(unquoted).collect())))
        }
        _ if text.starts_with(['[', '{', '"', '\'']) => Err(Error {
            message: format!("{}; put the whole KEY=VALUE in single quotes to keep it from the shell", error.message),
            ..error
        }),
        _ => Ok(unquoted(text)),
    })
}

fn insert(target: &mut Item, path: &[&str], new: Item) {
    let Some((&name, rest)) = path.split_first() else { return *target = new };
    let Value::Table(entries) = &mut target.value else {
        *target = item(&new.origin, &target.key, Value::Table(Vec::new()));
        return insert(target, path, new);
    };
    let index = entries.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
        let key = join(&target.key, name);
        if let Some(pair) = ALTERNATIVES.iter().find(|pair| pair.contains(&&*key)) {
            entries.retain(|(_, other)| other.origin.is_option() || !pair.contains(&&*other.key));
        }
        entries.push((name.into(), item(&new.origin, &key, Value::Table(Vec::new()))));
        entries.len() - 1
    });
    insert(&mut entries[index].1, rest, new);
}
