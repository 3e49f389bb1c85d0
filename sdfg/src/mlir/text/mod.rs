//! MLIR's text as a tree of operations. `mlir-opt` verifies it and prints its generic form, which is read here.

mod affine;
mod attribute;
mod cursor;
mod lifetimes;
mod normalise;
mod parse;

use std::fmt;
use std::sync::Arc;

use patchflux_dsl::Source;

pub(super) use attribute::Attribute;

use super::Element;
use crate::Error;

/// The operations of the outermost module of `text`. Locations in that text itself have the file `name`.
pub(super) fn read(name: &str, text: &str) -> Result<Vec<Operation>, Error> {
    let generic = normalise::generic_form(name, text)?;
    let parsed = parse::module(name, text, &generic);
    let mut module = parsed.map_err(|reason| Error::Invalid(format!("{name}: cannot read this MLIR: {reason}")))?;
    lifetimes::mark(&mut module, Vec::new());
    Ok(module.operations)
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ValueType {
    Scalar(Element),
    /// Each size is `None` if it is dynamic.
    Tensor(Vec<Option<i64>>, Element),
    /// One that is not supported, as it was written.
    Other(String),
}

impl ValueType {
    /// The type of a supported scalar, or of a supported tensor's elements.
    pub fn element(&self) -> Element {
        match self {
            Self::Scalar(element) | Self::Tensor(_, element) => *element,
            Self::Other(name) => unreachable!("a function with `{name}` is refused before it runs"),
        }
    }

    pub fn sizes(&self) -> &[Option<i64>] {
        if let Self::Tensor(sizes, _) = self { sizes } else { &[] }
    }

    pub fn admits(&self, shape: &[i64]) -> bool {
        let sizes = self.sizes();
        sizes.len() == shape.len() && sizes.iter().zip(shape).all(|(own, size)| own.is_none_or(|own| own == *size))
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |size: &Option<i64>| size.map_or("?x".into(), |size| format!("{size}x"));
        match self {
            Self::Scalar(element) => element.fmt(f),
            Self::Tensor(sizes, element) => {
                write!(f, "tensor<{}{element}>", sizes.iter().map(size).collect::<String>())
            }
            Self::Other(name) => f.write_str(name),
        }
    }
}

/// A block's argument or an operation's result.
#[derive(Debug)]
pub(super) struct Definition {
    /// The number by which operations take it.
    pub value: usize,
    pub ty: ValueType,
    pub source: Arc<Source>,
    /// How often it is taken. Once from within a region counts as twice.
    pub uses: usize,
}

#[derive(Debug, Default)]
pub(super) struct Block {
    pub arguments: Vec<Definition>,
    pub operations: Vec<Operation>,
}

#[derive(Debug)]
pub(super) struct Operation {
    pub name: String,
    /// What the user called it, if `mlir-opt` has made a `linalg.generic` of that.
    pub alias: Option<String>,
    pub operands: Vec<usize>,
    pub operand_types: Vec<ValueType>,
    pub results: Vec<Definition>,
    pub attributes: Vec<(String, Attribute)>,
    /// The first block of each region. Only branches lead to others, and none is supported.
    pub regions: Vec<Block>,
    pub source: Arc<Source>,
    /// The values that nothing needs once it has taken its operands.
    pub consumed: Vec<usize>,
    /// Those that its regions are the last to need.
    pub outlived: Vec<usize>,
}

impl Operation {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, attribute)| attribute)
    }

    /// An attribute's integers, at any depth.
    pub fn integers(&self, name: &str) -> Vec<i64> {
        self.attribute(name).map(Attribute::integers).unwrap_or_default()
    }

    pub fn integer(&self, name: &str) -> i64 {
        self.integers(name).first().copied().unwrap_or(0)
    }

    /// A string, or a symbol's name.
    pub fn text(&self, name: &str) -> &str {
        if let Some(Attribute::Text(text)) = self.attribute(name) { text } else { "" }
    }

    /// Every operation in its regions, at any depth.
    pub fn nested(&self) -> Vec<&Operation> {
        let inner = self.regions.iter().flat_map(|block| &block.operations);
        inner.flat_map(|operation| [operation].into_iter().chain(operation.nested())).collect()
    }

    /// The error that names it and its place.
    pub fn refusal(&self, cause: impl fmt::Display) -> Error {
        Error::Invalid(format!("{}: `{}`: {cause}", self.source, self.alias.as_ref().unwrap_or(&self.name)))
    }
}
