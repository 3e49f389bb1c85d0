//! Attributes, types and locations, and the aliases that stand for them.

use patchflux_dsl::{Source, Value};
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed};
use super::{ValueType, affine};
use crate::graph::Index;
use crate::mlir::array::{count, little_endian};
use crate::mlir::formula::integer;
use crate::mlir::{Array, Element};

/// The most aliases that are followed to find one location.
const MAX_ALIASES: usize = 64;

#[derive(Debug)]
pub(in crate::mlir) enum Attribute {
    /// A scalar, or the one value of all of a tensor's elements.
    Number(Value),
    Elements(Array),
    List(Vec<Attribute>),
    /// An affine map's results.
    Map(Vec<Index>),
    /// A string, or a symbol's name.
    Text(String),
    /// One that no supported operation can use, and why.
    Other(String),
}

impl Attribute {
    pub fn integers(&self) -> Vec<i64> {
        match self {
            Self::Number(value) => vec![integer(*value)],
            _ => self.items().iter().flat_map(Self::integers).collect(),
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }
}

/// What a module's text defines outside the module.
pub(super) struct Glossary<'a> {
    aliases: FxHashMap<&'a str, &'a str>,
    resources: FxHashMap<String, &'a str>,
}

impl<'a> Glossary<'a> {
    pub fn of(text: &'a str) -> Self {
        let aliases =
            text.lines().filter(|line| line.starts_with(['#', '!'])).filter_map(|line| line.split_once(" = "));
        let resource = |line| {
            let mut line = Cursor(line);
            let name = line.name().ok()?;
            line.expect(":").and_then(|()| line.quoted()).ok().map(|blob| (name, blob))
        };
        let resources = text.split_once("\n{-#").map_or("", |(_, resources)| resources).lines().filter_map(resource);
        Self { aliases: aliases.collect(), resources: resources.collect() }
    }

    fn resolve(&self, text: &'a str) -> &'a str {
        self.aliases.get(text).copied().unwrap_or(text)
    }

    /// The first place in a file that a location holds.
    pub fn source(&self, location: &'a str) -> Option<Source> {
        let mut pending = vec![Cursor(location)];
        for _ in 0..MAX_ALIASES {
            let text = pending.last_mut()?;
            let Some(start) = text.0.find(['"', '#']) else {
                pending.pop();
                continue;
            };
            text.0 = &text.0[start..];
            let rest = text.0;
            if text.eat("#") {
                let alias = &rest[..1 + text.word().len()];
                pending.extend(self.aliases.get(alias).map(|text| Cursor(text)));
                continue;
            }
            let file = text.name().ok()?;
            let mut number = || text.eat(":").then(|| text.word().parse().ok())?;
            if let (Some(line), column) = (number(), number()) {
                return Some(Source { file: file.into(), line, column: column.unwrap_or(0) });
            }
        }
        None
    }

    pub fn ty(&self, text: &'a str) -> ValueType {
        let text = self.resolve(text);
        let tensor = || {
            let (mut sizes, mut rest) = (Vec::new(), text.strip_prefix("tensor<")?.strip_suffix('>')?);
            while rest.starts_with(|c: char| c == '?' || c.is_ascii_digit()) {
                let size;
                (size, rest) = rest.split_once('x')?;
                sizes.push(size.parse().ok());
            }
            Some(ValueType::Tensor(sizes, element(rest)?))
        };
        element(text).map(ValueType::Scalar).or_else(tensor).unwrap_or_else(|| ValueType::Other(text.into()))
    }

    pub fn attribute(&self, text: &'a str) -> Attribute {
        self.known_attribute(Cursor(self.resolve(text))).unwrap_or_else(Attribute::Other)
    }

    fn known_attribute(&self, mut text: Cursor<'a>) -> Parsed<Attribute> {
        if text.eat("[") {
            return text.list("]", |text| Ok(self.attribute(text.balanced(b",")))).map(Attribute::List);
        }
        if text.eat("array<") {
            let element = element(text.word()).ok_or("its type is not supported")?;
            text.eat(":");
            let items = text.list(">", |text| number(text.balanced(b","), element).map(Attribute::Number));
            return items.map(Attribute::List);
        }
        if text.eat("affine_map<") {
            return affine::results(&mut text).map(Attribute::Map);
        }
        if text.eat("@") || text.sees("\"") {
            return text.name().map(Attribute::Text);
        }
        let value = text.balanced(b":");
        let implied = Element::Integer(if ["true", "false"].contains(&value) { 1 } else { 64 });
        match if text.eat(":") { self.ty(text.0.trim()) } else { ValueType::Scalar(implied) } {
            ValueType::Scalar(element) => number(value, element).map(Attribute::Number),
            ValueType::Tensor(sizes, element) => self.elements(Cursor(value), &sizes, element),
            ValueType::Other(name) => Err(format!("the type `{name}` is not supported")),
        }
    }

    fn elements(&self, mut text: Cursor, sizes: &[Option<i64>], element: Element) -> Parsed<Attribute> {
        let sizes: Vec<i64> = sizes.iter().flatten().copied().collect();
        let (count, shape): (_, Vec<usize>) = (count(&sizes)? as usize, sizes.iter().map(|&n| n as usize).collect());
        let values = if text.eat("dense_resource<") {
            let name = text.name()?;
            let blob = self.resources.get(&name).ok_or_else(|| format!("the file lacks the resource `{name}`"))?;
            // A blob starts with its alignment.
            unpacked(hexadecimal(blob)?.get(4..).unwrap_or_default(), count, element)
        } else if !text.eat("dense<") {
            return Err("only `dense` and `dense_resource` elements are supported".into());
        } else if text.sees("\"") {
            unpacked(&hexadecimal(text.quoted()?)?, count, element)
        } else {
            let words = text.0.split(['[', ']', ',', ' ', '>']).filter(|word| !word.is_empty());
            words.map(|word| number(word, element)).collect::<Parsed<_>>()?
        };
        match values[..] {
            [only] => Ok(Attribute::Number(only)),
            _ => Array::of_bits(element, &shape, values.iter().map(|value| value.bits))
                .map(Attribute::Elements)
                .map_err(|error| error.to_string()),
        }
    }
}

fn element(text: &str) -> Option<Element> {
    match text {
        "f32" => Some(Element::F32),
        "f64" => Some(Element::F64),
        "index" => Some(Element::Index),
        _ => text.strip_prefix('i')?.parse().ok().filter(|bits| (1..=64).contains(bits)).map(Element::Integer),
    }
}

fn number(text: &str, element: Element) -> Parsed<Value> {
    let bits = match (text, element) {
        ("true" | "false", _) => Some(u64::from(text == "true")),
        _ if let Some(digits) = text.strip_prefix("0x") => u64::from_str_radix(digits, 16).ok(),
        (_, Element::F32) => text.parse().ok().map(|real: f32| real.to_bits().into()),
        (_, Element::F64) => text.parse().ok().map(f64::to_bits),
        _ => text.parse().ok().map(|integer: i128| integer as u64),
    };
    bits.map(|bits| element.value(bits)).ok_or_else(|| Cursor(text).missing("a number"))
}

fn hexadecimal(text: &str) -> Parsed<Vec<u8>> {
    let pairs = text.as_bytes().get(2..).unwrap_or_default().chunks(2);
    let bytes = pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
    bytes.collect::<Option<_>>().ok_or_else(|| Cursor(text).missing("hexadecimal digits"))
}

/// Elements take whole bytes, except that some versions of MLIR pack eight truth values into one.
fn unpacked(bytes: &[u8], count: usize, element: Element) -> Vec<Value> {
    if element == Element::Integer(1) && bytes.len() == count.div_ceil(8) {
        return (0..count).map(|place| element.value((bytes[place / 8] >> (place % 8)).into())).collect();
    }
    bytes.chunks(element.bits().div_ceil(8).into()).map(|bytes| element.value(little_endian(bytes))).collect()
}
